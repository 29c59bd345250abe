"""The settings that all kinds of model have in common, and those of one point of a run.

This module and each folder's settings import nothing heavy, so a spec is checked at once.
"""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from qcompile.backends.settings import RunSettings
from qcompile.data.settings import DataSettings
from qcompile.learn.names import ProjectionName
from qcompile.settings import Angle, Count, Settings, or_word

# Keys that records of format 1 lack. At their defaults they stay out of the names of stored files,
# so that weights and counts that were paid for are still found.
_LATER_KEYS = frozenset(
    ["model.layers", "model.projection", "model.circuit", "model.inputs", "model.input_range"]
)


def _as_list(value: Any) -> Any:
    """Read a list that was typed without inner quotes, as a shell makes of [0,"pi"]."""
    if not isinstance(value, str):
        return value
    if value.startswith("[") and value.endswith("]"):
        return [item.strip() for item in value[1:-1].split(",")]
    return [item.strip() for item in value.split(",")] if "," in value else value


class ModelSettings(Settings):
    """The [model] table. Each kind of model adds its own keys."""

    kind: str = "reservoir"

    def unread_keys(self) -> dict[str, str]:
        """Those of this kind's keys that the other settings leave with no effect, each with why."""
        return {}


class LayeredSettings(ModelSettings):
    """For a circuit that can be repeated, and takes its data from any projection."""

    layers: Count = 1
    projection: ProjectionName = "auto"


class OwnCircuitSettings(LayeredSettings):
    """For a model that can take a user's circuit."""

    circuit: Annotated[str | None, or_word("none")] = None
    inputs: Annotated[str | list[str] | None, BeforeValidator(_as_list)] = None
    input_range: Annotated[list[Angle], BeforeValidator(_as_list)] = Field(default=[0.0, "pi"])

    @field_validator("circuit", mode="before")
    @classmethod
    def _require_a_file(cls, value: Any) -> Any:
        if hasattr(value, "num_qubits"):
            raise ValueError(
                "model.circuit names a file, so that the run can be repeated: save the circuit "
                "with qiskit.qpy.dump, or pass it to an estimator"
            )
        return value


class NoKeys(Settings):
    """A table that a kind of model does not read."""


@dataclass(frozen=True)
class PointSettings[ModelTable: ModelSettings, TrainTable: Settings, ControlsTable: Settings]:
    """The tables of a spec at one point. Three of them depend on the kind of model."""

    data: DataSettings
    model: ModelTable
    train: TrainTable
    run: RunSettings
    controls: ControlsTable

    def model_keys(self) -> dict[str, Any]:
        """The [model], [train] and [controls] keys that decide this point, with their values."""
        left_out = {"model.kind", *self.model.unread_keys()}
        values = {}
        for table_name in "model", "train", "controls":
            table = getattr(self, table_name)
            for name, value in table:
                key = f"{table_name}.{name}"
                if key not in left_out and not _is_later_default(table, name, key):
                    values[key] = value
        return values


def _is_later_default(table: Settings, name: str, key: str) -> bool:
    if key not in _LATER_KEYS:
        return False
    default = type(table).model_fields[name].get_default(call_default_factory=True)
    return bool(getattr(table, name) == default)
