"""Circuits that take qubits from 0 to a given state."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import DiagonalGate, Initialize, StatePreparation, UCRYGate
from qiskit.quantum_info import Statevector

from qcompile.errors import InputError

# Two states that are closer than this differ only by rounding.
_TOLERANCE = 1e-7


def checked_preparation(gate: StatePreparation) -> QuantumCircuit:
    """Return Qiskit's definition of the gate if it makes the right state, or else a longer one.

    Qiskit's synthesis goes wrong, with no error, for some states whose amplitudes span many orders
    of magnitude.
    """
    lists_amplitudes = len(gate.params) == 1 << gate.num_qubits
    if not lists_amplitudes:  # A label or a number names a product state.
        return gate.definition

    amplitudes = np.array(gate.params, complex)
    is_inverse = gate.name.endswith("_dg")
    try:
        forward = gate.definition.inverse() if is_inverse else gate.definition
        distance = np.linalg.norm(Statevector(forward).data - amplitudes)
        if distance < _TOLERANCE:
            return gate.definition
    except ValueError:  # For such states Qiskit may also find its own matrices not unitary.
        pass

    forward = _by_rotations(amplitudes, gate.num_qubits)
    return forward.inverse() if is_inverse else forward


def is_raw_feature_vector(operation: Any) -> bool:
    """Return whether this is the gate of qiskit-machine-learning's `raw_feature_vector`."""
    # It is known by its class's name, since importing that package is slow.
    kind = type(operation)
    if kind.__name__ != "ParameterizedInitialize":
        return False
    return kind.__module__.startswith("qiskit_machine_learning.")


def normalised_initialisation(values: Sequence[Any], gate_name: str) -> Initialize:
    """Return the instruction that prepares the state with these amplitudes, scaled to norm 1.

    It stands in for the definition of `raw_feature_vector`, which fails on a norm that is nearly 1,
    as rows in float32 have.

    Raises
    ------
    InputError
        If the amplitudes make no state. The message names `gate_name`.
    """
    amplitudes = np.array([complex(value) for value in values])
    if not 0 < np.linalg.norm(amplitudes) < np.inf:
        raise InputError(
            f"the gate {gate_name!r} got amplitudes that are all 0 or not finite, "
            "which make no state"
        )
    return Initialize(amplitudes, normalize=True)


def _by_rotations(amplitudes: np.ndarray, qubits: int) -> QuantumCircuit:
    """Prepare the magnitudes with controlled Y rotations, and then the phases.

    Each qubit, from the highest down, splits the weight that the qubits above it have left.
    """
    circuit = QuantumCircuit(qubits)
    for target in reversed(range(qubits)):
        # The axes are the qubits above the target, the target, and the qubits below it.
        grouped = amplitudes.reshape(-1, 2, 1 << target)
        norms = np.linalg.norm(grouped, axis=2)
        angles = 2 * np.arctan2(norms[:, 1], norms[:, 0])
        rotations = UCRYGate(angles.tolist())
        circuit.compose(rotations.definition, range(target, qubits), inplace=True)

    phases = np.exp(1j * np.angle(amplitudes))
    circuit.compose(DiagonalGate(phases.tolist()).definition, inplace=True)
    return circuit
