"""Checks of the GPU path. `test_gpu.py` runs them in numba-cuda's simulator; on a GPU, run `pytest` on this file."""

import os
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from helpers import random_circuit, random_values, randomly_measured, statevector_outcomes
from qiskit import QuantumCircuit
from qiskit.circuit.library import efficient_su2, zz_feature_map
from sklearn.datasets import load_iris, make_classification

import qcompile
from qcompile import gpu

SIMULATED = bool(os.environ.get("NUMBA_ENABLE_CUDASIM"))


@pytest.fixture(autouse=True)
def on_gpu(monkeypatch):
    monkeypatch.setenv("QRUN_GPU", "1")
    if SIMULATED:  # It starts a thread for each of the GPU's, and runs one block at a time.
        sys.setswitchinterval(1e-5)
        monkeypatch.setattr(gpu, "MOST_THREADS", 2)
        monkeypatch.setattr(gpu, "kernel", gpu.cuda().jit)  # It knows no limit on registers.
        monkeypatch.setattr(gpu, "most_blocks", lambda *arguments: 1)


def on_processor(work):
    qcompile.use_gpu(False)
    try:
        return work()
    finally:
        qcompile.use_gpu()


def agrees_with_qiskit(circuit, rows):
    values = random_values(circuit, rows)
    np.testing.assert_allclose(qcompile.execute(circuit, values), statevector_outcomes(circuit, values), atol=1e-6)


@pytest.mark.parametrize("qubits", [1, 2, 4, 6] if SIMULATED else range(1, 18))
@pytest.mark.parametrize("seed", range(2 if SIMULATED else 4))
def test_random_circuits(qubits, seed):
    circuit = random_circuit(seed, qubits, 30 if SIMULATED else 90)
    agrees_with_qiskit(randomly_measured(circuit, seed) if seed % 2 else circuit, 2)


@pytest.mark.parametrize("size", [3] if SIMULATED else [3, 5, 8])
def test_usual_circuits(size):
    for circuit in (
        qcompile.reservoir_circuit([size, size]),
        qcompile.reservoir_circuit([size, 2], dynamics="cue"),
        efficient_su2(2 * size, reps=20 if size == 5 else 2),
        zz_feature_map(2 * size, reps=2),
        QuantumCircuit(size),
    ):
        agrees_with_qiskit(circuit, 2)


def test_rows_do_not_depend_on_their_block(monkeypatch):
    circuit = qcompile.reservoir_circuit([2, 2])
    whole = qcompile.execute(circuit, values := random_values(circuit, 7))
    monkeypatch.setattr("qcompile.engine.gpu_simulation._AMPLITUDES_AT_ONCE", 100)
    np.testing.assert_array_equal(qcompile.execute(circuit, values), whole)


SHAPES = [(40, 70, 3, 16, 2), (150, 6, 11, 140, 1)]
LARGE_SHAPES = [(3000, 1024, 10, 100, 3), (700, 40_000, 10, 100, 3), (900, 200, 37, 300, 5), (300, 100, 2, 1, 700)]


@pytest.mark.parametrize(("rows", "columns", "classes", "batch", "runs"), SHAPES + LARGE_SHAPES * (not SIMULATED))
def test_readout_is_the_processors(rows, columns, classes, batch, runs):
    X, y = make_classification(
        rows + 20, columns, n_informative=6, n_redundant=0, n_classes=classes, n_clusters_per_class=1, random_state=0
    )
    X[:, 1] = 3

    def fit():
        readout = qcompile.SoftmaxReadout(epochs=2, runs=runs, batch=batch)
        return readout.fit(X[:rows], y[:rows], (X[rows:], y[rows:]))

    ours, expected = fit(), on_processor(fit)
    for name, values in expected.readout_.arrays().items():
        np.testing.assert_allclose(ours.readout_.arrays()[name], values, atol=2e-5, err_msg=name)
    np.testing.assert_allclose(ours.evaluation_.scores, expected.evaluation_.scores, atol=2e-3)
    assert ours.evaluation_.curves.shape == (runs, 2)
    assert ours.eta_ == pytest.approx(expected.eta_, abs=0.002)


@pytest.mark.parametrize("settings", [{}, {"readout": "network"}, {"shots": 50, "readout": "softmax"}])
def test_classifier_is_the_processors(settings):
    X, y = (part[:: 10 if SIMULATED else 1] for part in load_iris(return_X_y=True))

    def chances():
        return qcompile.ReservoirClassifier([1, 2], epochs=2, **settings).fit(X, y).predict_proba(X[::5])

    np.testing.assert_allclose(chances(), on_processor(chances), atol=5e-3)


def test_a_state_too_large_is_refused(monkeypatch):
    if SIMULATED:  # Its memory has no end.
        context = Mock(get_memory_info=lambda: Mock(free=10**9))
        monkeypatch.setattr(gpu.cuda(), "current_context", lambda: context)
    circuit = QuantumCircuit(40, 1).compose(efficient_su2(40, entanglement="linear", reps=1))
    circuit.measure(39, 0)
    with pytest.raises(qcompile.InputError, match=r"40 qubits would need .* TB on the GPU"):
        qcompile.execute(circuit, random_values(circuit, 1))
