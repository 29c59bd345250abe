"""Circuits that take 0 to a given state."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import DiagonalGate, StatePreparation, UCRYGate
from qiskit.quantum_info import Statevector

_ROUNDING = 1e-7


def checked_preparation(gate: StatePreparation) -> QuantumCircuit:
    """Qiskit's definition of the gate if that makes the right state, and otherwise a longer one that does.

    Qiskit's synthesis goes wrong, with no error, for some states whose amplitudes span many orders of magnitude.
    """
    if len(gate.params) != 1 << gate.num_qubits:  # A label or a number names a product state.
        return gate.definition
    amplitudes = np.array(gate.params, complex)
    is_inverse = gate.name.endswith("_dg")
    try:
        forward = gate.definition.inverse() if is_inverse else gate.definition
        if np.linalg.norm(Statevector(forward).data - amplitudes) < _ROUNDING:
            return gate.definition
    except ValueError:  # For such states it may also find that its own matrices are not unitary.
        pass
    forward = _by_rotations(amplitudes, gate.num_qubits)
    return forward.inverse() if is_inverse else forward


def _by_rotations(amplitudes: np.ndarray, qubits: int) -> QuantumCircuit:
    """Each qubit, from the highest down, splits the weight that the ones above it have left. The phases come last."""
    circuit = QuantumCircuit(qubits)
    for target in reversed(range(qubits)):
        halves = np.linalg.norm(amplitudes.reshape(-1, 2, 1 << target), axis=2)
        angles = 2 * np.arctan2(halves[:, 1], halves[:, 0])
        circuit.compose(UCRYGate(angles.tolist()).definition, range(target, qubits), inplace=True)
    phases = np.exp(1j * np.angle(amplitudes))
    circuit.compose(DiagonalGate(phases.tolist()).definition, inplace=True)
    return circuit
