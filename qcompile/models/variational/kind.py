"""The kinds `model.kind = "oqmd"` and `"variational"`."""

from qcompile.models.kinds import ModelKind
from qcompile.models.variational.settings import (
    OptimizerSettings,
    OQMDSettings,
    VariationalSettings,
)


def _oqmd_model() -> type:
    from qcompile.models.variational.oqmd_model import OQMDModel

    return OQMDModel


def _own_circuit_model() -> type:
    from qcompile.models.variational.own_model import OwnCircuitModel

    return OwnCircuitModel


KINDS = [
    ModelKind("oqmd", _oqmd_model, OQMDSettings, OptimizerSettings, has_fit_study=True),
    ModelKind("variational", _own_circuit_model, VariationalSettings, OptimizerSettings),
]
