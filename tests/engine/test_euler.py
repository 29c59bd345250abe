from itertools import pairwise

import numpy as np
import pytest
from helpers import random_values, randomly_measured, statevector_outcomes
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector, random_unitary

from qcompile import execute
from qcompile.engine import kernels
from qcompile.engine.simulate import Simulation, StateSimulation

ANGLES = [np.pi / 4, -2.0, np.pi / 2, np.pi - 3e-3, np.pi - 1e-9, np.pi, 1e-9, 5.0]


def fixed_layers(seed, qubits):
    """Layers of fixed one-qubit gates, between gates that may or may not take their phases."""
    rng = np.random.default_rng(seed)
    data = ParameterVector("x", qubits)
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits):
        circuit.ry(data[qubit], qubit)
    pair_gates = [
        lambda a, b: circuit.rzz(rng.normal(), a, b),
        lambda a, b: circuit.rzz(data[a], a, b),
        lambda a, b: circuit.cx(a, b),
        lambda a, b: circuit.unitary(random_unitary(4, seed=rng), [a, b]),
    ]
    single_gates = [
        lambda qubit: circuit.rx(rng.choice(ANGLES), qubit),
        lambda qubit: circuit.ry(rng.choice(ANGLES), qubit),
        lambda qubit: circuit.u(*rng.normal(size=3), qubit),
        lambda qubit: circuit.h(qubit),
    ]
    for _ in range(3):
        order = rng.permutation(qubits).tolist()
        for pair in pairwise(order):
            rng.choice(pair_gates)(*pair)
        for qubit in range(qubits):
            rng.choice(single_gates)(qubit)
    return circuit


@pytest.mark.parametrize("seed", range(26))
def test_layers_of_fixed_gates_equal_qiskits(seed):
    circuit = fixed_layers(seed, qubits=2 + seed % 13)
    values = random_values(circuit, 1, seed)
    measured = randomly_measured(circuit, seed) if seed % 2 else circuit
    np.testing.assert_allclose(
        execute(measured, values), statevector_outcomes(measured, values), atol=1e-6
    )
    expected = Statevector(circuit.assign_parameters(values[0])).data
    found = StateSimulation(circuit, np.float64).states(values)[0]
    np.testing.assert_allclose(found * np.vdot(found, expected), expected, atol=1e-12)


def test_a_fixed_layer_between_couplings_needs_no_general_turn():
    circuit = QuantumCircuit(6)
    circuit.h(range(6))
    for _ in range(3):
        for qubit in range(6):
            circuit.rzz(0.4, qubit, (qubit + 1) % 6)
        circuit.rx(0.7, range(6))
    codes = set(Simulation(circuit).program.steps[:, 0].tolist())
    assert kernels.ROTATE_THREE in codes
    assert not codes & {kernels.TURN, kernels.TURN_TWO}
