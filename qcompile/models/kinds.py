"""The values of `model.kind`. Each folder here names its own in `kind.py`."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from qcompile.models.settings import ModelSettings, NoKeys
from qcompile.settings import Settings

if TYPE_CHECKING:
    from qcompile.models.base import Model


@dataclass(frozen=True)
class ModelKind:
    """One kind of model, and the classes of its three tables of a spec.

    `load` gives its `Model`. That is a function, so that a spec is read before Qiskit is imported.
    A kind that `has_fit_study` is reported by the OQMD paper's statistics, and not as a sweep.
    """

    name: str
    load: Callable[[], type[Model]]
    model: type[ModelSettings]
    train: type[Settings] = NoKeys
    controls: type[Settings] = NoKeys
    has_fit_study: bool = False

    @property
    def tables(self) -> dict[str, type[Settings]]:
        """Its tables by name."""
        return {"model": self.model, "train": self.train, "controls": self.controls}

    @property
    def has_controls(self) -> bool:
        """Whether it can be scored beside classical controls."""
        return self.controls is not NoKeys

    @cached_property
    def keys(self) -> list[str]:
        """Its dotted keys, such as "model.links"."""
        return [
            f"{table_name}.{name}"
            for table_name, table in self.tables.items()
            for name in table.model_fields
        ]


@cache
def model_kinds() -> dict[str, ModelKind]:
    """Every kind, by name. A kind that is defined elsewhere joins by being added to this dict."""
    kinds = {}
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.ispkg:
            for kind in import_module(f"{__package__}.{module.name}.kind").KINDS:
                kinds[kind.name] = kind
    return kinds
