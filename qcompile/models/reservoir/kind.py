"""The kind `model.kind = "reservoir"`."""

from qcompile.models.kinds import ModelKind
from qcompile.models.reservoir.settings import ControlSettings, ReadoutSettings, ReservoirSettings


def _reservoir_model() -> type:
    from qcompile.models.reservoir.model import ReservoirModel

    return ReservoirModel


KINDS = [
    ModelKind("reservoir", _reservoir_model, ReservoirSettings, ReadoutSettings, ControlSettings),
]
