"""A reservoir's keys in a spec. The page on specs gives their meanings."""

from typing import Annotated, Any, Literal

from pydantic import Field

from qcompile.learn.names import ReadoutName
from qcompile.models.settings import OwnCircuitSettings, PointSettings
from qcompile.phrases import listing
from qcompile.settings import Angle, Count, Positive, Seed, Settings, Whole, or_word

# The arguments of reservoir_circuit that a user's circuit replaces.
BUILT_IN_KEYS = ("modules", "dynamics", "alpha", "theta_j", "reach", "links", "theta_c", "rx")
_BUILT_IN_ONLY = (*BUILT_IN_KEYS, "entropy")


class ReservoirSettings(OwnCircuitSettings):
    """The [model] table."""

    modules: list[Count] = Field(default_factory=lambda: [5, 5])
    dynamics: Literal["zz", "cue"] = "zz"
    seed: Seed = 0
    alpha: float = 1.5
    theta_j: Angle = "2*pi"
    reach: Annotated[Whole | None, or_word("all")] = None
    links: str | list[Any] = "parallel"
    theta_c: Angle = "pi/4"
    rx: Angle = "pi/4"
    spread: Annotated[Positive | None, or_word("none")] = None
    entropy: bool = False

    def unread_keys(self) -> dict[str, str]:
        if self.circuit is not None:
            why = "is for the built-in reservoir, which model.circuit replaces: remove one of them"
            return {f"model.{name}": why for name in _BUILT_IN_ONLY}
        why = "is for your own circuit: remove it, or name the circuit's file in model.circuit"
        changed = self.model_dump(include=set(_BUILT_IN_ONLY), exclude_defaults=True)
        if changed:
            why += f" and remove {listing([f'model.{name}' for name in changed])}"
        return dict.fromkeys(["model.inputs", "model.input_range"], why)


class ReadoutSettings(Settings):
    """The [train] table."""

    readout: ReadoutName = "auto"
    runs: Annotated[int, Field(ge=1, le=1000)] = 3
    epochs: Annotated[int, Field(ge=1, le=10**6)] = 100
    window: Count = 20
    batch: Count = 100
    rate: Annotated[Positive | None, or_word("auto")] = None
    mitigate: bool = False
    device_rows: Annotated[Whole | None, or_word("all")] = None


class ControlSettings(Settings):
    """The [controls] table."""

    pca: bool | Count | list[Count] = False
    fourier: bool = False


ReservoirTables = PointSettings[ReservoirSettings, ReadoutSettings, ControlSettings]
