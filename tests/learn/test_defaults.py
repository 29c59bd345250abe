"""scikit-learn needs each signature spelled out, so a default stands in several places. They must agree."""

from inspect import signature

import pytest

import qcompile
from qcompile.learn.training import Schedule
from qcompile.spec.tables import Spec

SPEC = Spec()
MODEL = dict(SPEC.model) | {"circuit_seed": SPEC.model.seed, "modules": tuple(SPEC.model.modules)}
TRAIN = dict(SPEC.train) | {"train_backend": SPEC.train.backend, "train_shots": SPEC.train.shots}
RUN = {name: getattr(SPEC.run, name) for name in ("backend", "layout", "shots", "seed")}
# The spec leaves the penalty to the estimator, and a circuit alone has no data to count qubits by.
OWN = {"penalty", "qubits", "ansatz"}


@pytest.mark.parametrize(
    "function",
    [
        qcompile.ReservoirClassifier,
        qcompile.ReservoirFeatures,
        qcompile.OQMDClassifier,
        qcompile.SoftmaxReadout,
        qcompile.reservoir_circuit,
        qcompile.oqmd_circuit,
        Schedule,
    ],
)
def test_defaults_are_the_specs(function):
    defaults = {
        name: found.default
        for name, found in signature(function).parameters.items()
        if name not in OWN
    }
    assert defaults == {name: (MODEL | TRAIN | RUN)[name] for name in defaults}
