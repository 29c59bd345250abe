"""The noiseless simulators: their probabilities, their shots and their stored counts."""

import numpy as np
import pytest
from helpers import random_circuit, random_values, randomly_measured, statevector_outcomes
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import (
    CPhaseGate,
    CRXGate,
    CRYGate,
    CRZGate,
    CU1Gate,
    CU3Gate,
    efficient_su2,
)
from scipy.stats import chisquare

from qcompile import InputError, execute, get_backend
from qcompile.backends.native import NativeRunner


@pytest.mark.parametrize("seed", range(16))
def test_native_aer_and_statevector_agree_bit_order_included(seed):
    circuit = randomly_measured(random_circuit(100 + seed, 2 + seed % 5, 30), seed)
    values = random_values(circuit, 3)
    for backend in "native", "aer":
        np.testing.assert_allclose(
            execute(circuit, values, backend), statevector_outcomes(circuit, values), atol=1e-6
        )


@pytest.mark.parametrize(
    "gate", [CPhaseGate, CRXGate, CRYGate, CRZGate, CU1Gate, lambda a: CU3Gate(a, 2 * a, 0.3)]
)
def test_aer_binds_the_gates_that_it_would_run_with_angle_zero(gate):
    circuit = QuantumCircuit(2)
    circuit.ry(1.0, [0, 1])
    circuit.append(gate(Parameter("a")), [0, 1])
    circuit.h([0, 1])
    np.testing.assert_allclose(
        execute(circuit, [[1.3]], "aer"), statevector_outcomes(circuit, [[1.3]]), atol=1e-6
    )


@pytest.mark.parametrize("backend", ["native", "aer"])
def test_shots_follow_the_distribution(backend):
    circuit = efficient_su2(4, reps=1)
    values = random_values(circuit, 4)
    shots = 200_000
    expected = statevector_outcomes(circuit, values) * shots
    counts = (execute(circuit, values, backend, shots=shots, seed=1).astype(float) * shots).round()
    assert chisquare(counts, expected, axis=1).pvalue.min() > 1e-3


def test_impossible_outcomes_are_never_drawn():
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.cx(0, 2)
    assert np.flatnonzero(execute(circuit, shots=100_000, seed=0)[0]).tolist() == [0, 5]


@pytest.mark.parametrize("backend", ["native", "aer"])
def test_shots_depend_on_the_seed_and_never_on_the_chunks(backend):
    circuit = efficient_su2(5, reps=1)
    values = np.repeat(random_values(circuit, 1), 30, axis=0)
    whole = execute(circuit, values, backend, shots=100, seed=7)
    chunks = get_backend(backend).job(circuit, values, 100, 7).chunks(rows_a_chunk=7)
    np.testing.assert_array_equal(np.concatenate([chunk.distribution() for chunk in chunks]), whole)
    assert len(np.unique(whole, axis=0)) == 30
    assert not np.array_equal(execute(circuit, values, backend, shots=100, seed=8), whole)


def test_two_calls_with_one_seed_share_no_noise():
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("a"), 0)
    first, second = (
        execute(circuit, np.full((2000, 1), a), shots=50, seed=0)[:, 0] for a in (1.5, 1.5001)
    )
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1


def with_reset():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.reset(0)
    return circuit, [0.5, 0, 0.5, 0]


def with_a_condition():
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.measure(0, 0)
    with circuit.if_test((0, 0)):
        circuit.x(1)
    circuit.measure(1, 1)
    return circuit, [0, 0.5, 0.5, 0]


@pytest.mark.parametrize("build", [with_reset, with_a_condition])
def test_what_the_engine_cannot_run_is_sent_to_aer_with_shots(build):
    circuit, expected = build()
    for backend in "native", "aer":
        with pytest.raises(InputError, match="backend='aer' with shots"):
            execute(circuit, backend=backend)
    np.testing.assert_allclose(
        execute(circuit, backend="aer", shots=4000, seed=0), [expected], atol=0.03
    )


def test_stored_counts_are_not_taken_again_and_a_damaged_chunk_is(store, monkeypatch):
    circuit = efficient_su2(3, reps=1)
    values = random_values(circuit, 20)
    backend = get_backend("native", store=store)
    first = np.concatenate(
        [chunk.distribution() for chunk in backend.job(circuit, values, 50, 3).chunks(5)]
    )
    next(store.glob("acquisitions/*/counts/000000010.npz")).write_bytes(b"PK damaged")
    rows_run = []
    counts = NativeRunner.counts
    monkeypatch.setattr(
        NativeRunner,
        "counts",
        lambda self, v, *rest: rows_run.append(len(v)) or counts(self, v, *rest),
    )
    np.testing.assert_array_equal(execute(circuit, values, backend, shots=50, seed=3), first)
    assert rows_run == [5]


def test_an_unknown_backend_names_the_nearest():
    with pytest.raises(InputError, match="did you mean 'native'"):
        get_backend("nativ")
