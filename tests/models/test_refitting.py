"""A stored model that is fitted again with new settings is the model that those describe."""

import numpy as np
import pytest
from qiskit.circuit import ParameterVector
from sklearn.base import clone
from sklearn.datasets import load_iris

import qcompile
from qcompile import OQMDClassifier, ReservoirClassifier, execute, get_backend
from qcompile.backends import base

X, Y = load_iris(return_X_y=True)
RESERVOIR = {
    "data.source": "iris",
    "model.modules": [2, 1],
    "train.epochs": 20,
    "train.readout": "softmax",
}
OQMD = {"data.source": "iris", "model.kind": "oqmd", "train.iterations": 20}
ON_A_LAYOUT = {"run.layout": "line:5"}
ON_A_DEVICE = {"run.backend": "native:guadalupe", "run.qubits": [10, 12, 13, 14], "run.shots": 200}


@pytest.mark.parametrize("cloned", [False, True])
@pytest.mark.parametrize(
    ("settings", "kind", "changes"),
    [
        (RESERVOIR, ReservoirClassifier, {"theta_c": 0.3, "rx": 1.2}),
        (RESERVOIR, ReservoirClassifier, {"modules": [2, 2]}),
        (OQMD, OQMDClassifier, {"rotations": "XYX"}),
        (OQMD, OQMDClassifier, {"ansatz_reps": 1, "qubits": 3}),
    ],
    ids=["angles", "modules", "rotations", "ansatz"],
)
def test_new_settings_run_their_own_circuit(settings, kind, changes, cloned):
    stored = qcompile.submit(settings | ON_A_LAYOUT).model[-1]
    refitted = (clone(stored) if cloned else stored).set_params(**changes).fit(X, Y)
    uncompiled = kind(**refitted.get_params() | {"backend": "native"}).fit(X, Y)
    np.testing.assert_allclose(refitted.predict_proba(X), uncompiled.predict_proba(X), atol=0.01)


def test_a_new_circuit_is_compiled_with_the_runs_options():
    stored = qcompile.submit(RESERVOIR | ON_A_DEVICE).model[-1]
    circuit = stored.set_params(modules=[2, 2]).fit(X, Y).circuit_
    assert sorted(stored.backend.prepare(circuit).placement) == ON_A_DEVICE["run.qubits"]
    values = np.full(circuit.num_parameters, 0.3)
    device = get_backend("native:guadalupe", qubits=ON_A_DEVICE["run.qubits"])
    np.testing.assert_array_equal(
        *(execute(circuit, values, each, seed=1) for each in (stored.backend, device))
    )


def test_the_same_gates_under_other_names_are_compiled_afresh():
    stored = qcompile.submit(RESERVOIR | ON_A_LAYOUT).model[-1]
    renamed = stored.circuit_.assign_parameters(ParameterVector("other", 6))
    values = np.linspace(0, 1, 6)
    np.testing.assert_allclose(
        execute(renamed, values, stored.backend), execute(renamed, values), atol=1e-5
    )


@pytest.mark.parametrize("settings", [RESERVOIR, OQMD], ids=["reservoir", "oqmd"])
def test_the_same_circuit_stays_pinned(monkeypatch, settings):
    stored = qcompile.submit(settings | ON_A_DEVICE).model[-1]
    monkeypatch.delattr(base, "prepare")
    assert stored.set_params(seed=1).fit(X, Y).score(X, Y) > 0.7


def test_a_stored_model_trains_again_where_its_run_trained():
    settings = {
        "run.backend": "native:manila",
        "train.backend": "native:manila",
        "train.iterations": 3,
    }
    record = qcompile.submit(OQMD | settings | {"train.optimizer": "COBYLA"})
    assert not record.model[-1].trains_exactly()
    assert qcompile.submit(OQMD | ON_A_DEVICE).model[-1].trains_exactly()


def test_a_new_scaling_waits_for_the_next_fit():
    model = ReservoirClassifier([2, 1], epochs=20).fit(X, Y)
    chances = model.predict_proba(X)
    np.testing.assert_array_equal(model.set_params(spread=2.0).predict_proba(X), chances)
    assert np.abs(model.fit(X, Y).predict_proba(X) - chances).max() > 0.05


def test_simulated_rows_come_from_the_qubits_that_the_device_ran():
    settings = RESERVOIR | ON_A_DEVICE | {"train.device_rows": 0}
    qcompile.submit(settings, {"run.qubits": [0, 1, 2]})
    after_another, alone = (
        qcompile.submit(settings, store=store).point() for store in (None, "empty")
    )
    assert after_another.details == alone.details
