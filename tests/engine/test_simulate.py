import numpy as np
import pytest
from helpers import random_circuit, random_values, randomly_measured, statevector_outcomes
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter, ParameterVector
from qiskit.circuit.library import (
    MCXGate,
    PauliEvolutionGate,
    QFTGate,
    RYGate,
    StatePreparation,
    efficient_su2,
    qaoa_ansatz,
    zz_feature_map,
)
from qiskit.quantum_info import (
    SparsePauliOp,
    Statevector,
    entropy,
    partial_trace,
    random_clifford,
    random_unitary,
)

from qcompile import InputError, execute, reservoir_circuit
from qcompile.engine.entropy import entanglement_entropy
from qcompile.engine.simulate import StateSimulation


def assert_matches_statevector(circuit, rows=2, checked=2):
    values = random_values(circuit, rows)
    found = execute(circuit, values)
    assert found.dtype == np.float32
    np.testing.assert_allclose(
        found[-checked:], statevector_outcomes(circuit, values[-checked:]), atol=1e-6, rtol=0
    )
    return found


@pytest.mark.parametrize("seed", range(48))
def test_random_small_circuits(seed):
    circuit = random_circuit(seed, qubits=1 + seed % 8, gates=10 + 2 * seed)
    assert_matches_statevector(
        randomly_measured(circuit, seed) if seed % 3 else circuit, rows=1 + seed
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_with_qubits_in_the_lanes(seed):
    circuit = random_circuit(seed, qubits=13 + seed % 3, gates=90)
    assert_matches_statevector(
        randomly_measured(circuit, seed) if seed % 2 else circuit, rows=18, checked=1
    )


def library_gates():
    circuit = QuantumCircuit(6)
    angle = Parameter("a")
    circuit.append(StatePreparation(Statevector(random_unitary(8, seed=1).data[0])), [4, 0, 2])
    circuit.append(QFTGate(5), [1, 0, 5, 3, 2])
    circuit.append(MCXGate(4, ctrl_state=5), [0, 1, 2, 3, 4])
    circuit.append(random_clifford(3, seed=2), [5, 1, 3])
    circuit.append(RYGate(angle).control(2, annotated=True), [0, 5, 2])
    circuit.append(PauliEvolutionGate(SparsePauliOp("XYZI"), 0.4), [3, 2, 1, 0])
    circuit.append(efficient_su2(3, reps=1).to_gate(), [5, 4, 0])
    circuit.barrier()
    circuit.delay(10, 0)
    return circuit


def wide_unitary_in_a_large_state():
    circuit = efficient_su2(13, reps=1)
    circuit.unitary(random_unitary(128, seed=0), [12, 0, 5, 3, 8, 1, 10])
    return circuit


@pytest.mark.parametrize(
    "build",
    [
        library_gates,
        wide_unitary_in_a_large_state,
        lambda: reservoir_circuit([5, 5, 5]),
        lambda: reservoir_circuit([14]),
        lambda: reservoir_circuit([7, 3, 4], dynamics="cue", links=["boundary:2", [0, 13]]),
        lambda: reservoir_circuit([4, 5, 4], links="none"),
        lambda: zz_feature_map(9),
        lambda: zz_feature_map(13, reps=2, entanglement="circular"),
        lambda: qaoa_ansatz(
            SparsePauliOp(["ZZIIII", "ZIZIIZ", "IIIZZI", "ZIIIIZ"], [1, 0.3, -2, 0.5]), reps=2
        ),
    ],
)
def test_circuits_that_users_bring(build):
    circuit = build()
    values = random_values(circuit, 1)
    expected = statevector_outcomes(circuit, values)
    np.testing.assert_allclose(
        execute(circuit, values), expected, atol=1e-6 if circuit.num_qubits < 9 else 2e-7
    )


@pytest.mark.parametrize("layers", [8, 15, 16, 17, 400])
def test_rounding_does_not_pile_up_in_deep_circuits(layers):
    circuit = QuantumCircuit(2)
    angles = ParameterVector("a", 2)
    for _ in range(layers):
        circuit.rx(angles[0], 0)
        circuit.ry(angles[1], 1)
        circuit.rzz(0.1, 0, 1)
    assert_matches_statevector(circuit, rows=100 if layers < 100 else 3, checked=100)


def test_a_rows_result_does_not_depend_on_its_neighbours():
    circuit = reservoir_circuit([4, 4])
    values = random_values(circuit, 9000)
    np.testing.assert_array_equal(
        execute(circuit, values)[4321:4330], execute(circuit, values[4321:4330])
    )


def test_idle_qubits_of_a_large_chip_cost_nothing():
    circuit = QuantumCircuit(156, 2)
    circuit.ry(Parameter("a"), 100)
    circuit.cx(100, 7)
    circuit.measure([7, 100], [0, 1])
    np.testing.assert_allclose(execute(circuit, [[np.pi / 3]]), [[0.75, 0, 0, 0.25]], atol=1e-6)


def test_no_rows_and_no_parameters():
    assert execute(efficient_su2(2, reps=0), np.zeros((0, 4))).shape == (0, 4)
    circuit = QuantumCircuit(2)
    circuit.x(1)
    assert execute(circuit).tolist() == [[0, 0, 1, 0]]
    assert execute(circuit, np.zeros((3, 0))).shape == (3, 4)


@pytest.mark.parametrize("qubits", [2, 6, 13])
def test_states_equal_qiskits_up_to_a_phase(qubits):
    circuit = random_circuit(qubits, qubits, 60)
    values = random_values(circuit, 2)
    for state, row in zip(StateSimulation(circuit).states(values), values, strict=True):
        expected = Statevector(circuit.assign_parameters(row)).data
        assert abs(np.vdot(state, expected)) == pytest.approx(1, abs=1e-5)


def test_entropy_equals_qiskits():
    circuit = reservoir_circuit([2, 3, 2], theta_c=0.5)
    values = random_values(circuit, 3)
    groups = [[0, 1], [2, 3, 4], [5, 6], [0, 1, 2, 3, 4]]
    states = [
        Statevector(circuit.remove_final_measurements(False).assign_parameters(row))
        for row in values
    ]
    expected = [[entropy(partial_trace(state, group)) for group in groups] for state in states]
    np.testing.assert_allclose(entanglement_entropy(circuit, values, groups), expected, atol=1e-5)


def test_bad_values_are_named():
    circuit = efficient_su2(2, reps=0)
    with pytest.raises(InputError, match=r"row 1 .* nan for θ\[2\]"):
        execute(circuit, [[0, 0, 0, 0], [0, 0, np.nan, 0]])
    with pytest.raises(InputError, match=r"\(rows, 4\), not \(2, 3\)"):
        execute(circuit, np.zeros((2, 3)))
    with pytest.raises(InputError, match="real numbers"):
        execute(circuit, [[1j, 0, 0, 0]])
    logarithm = QuantumCircuit(1)
    logarithm.rx(Parameter("a").log(), 0)
    with pytest.raises(InputError, match=r"log\(a\) is not a finite real number for row 1"):
        execute(logarithm, [[1], [-1]])


def test_a_gate_with_no_definition_is_named():
    circuit = QuantumCircuit(2)
    circuit.append(Gate("mystery", 2, []), [0, 1])
    with pytest.raises(InputError, match="'mystery' has no definition"):
        execute(circuit)


def test_a_job_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"would need 4\.4 TB"):
        execute(reservoir_circuit([5] * 8), np.zeros((1, 80)))
