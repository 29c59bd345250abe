"""Measures the entanglement between a group of qubits and the rest."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.engine.simulate import StateSimulation
from qcompile.machine import one_blas_thread, slices, thread_count, thread_map

_AMPLITUDES_AT_ONCE = 1 << 21
_LEAST_EIGENVALUE = 1e-300  # Rounding can leave one at or below 0, which has no logarithm.


def entanglement_entropy(
    circuit: QuantumCircuit, values: np.ndarray, groups: Sequence[Sequence[int]]
) -> np.ndarray:
    """Return the von Neumann entropy of each group of qubits, just before measurement.

    Parameters
    ----------
    circuit : QuantumCircuit
        The circuit that makes the state.
    values : numpy.ndarray
        The (rows, parameters) values of its parameters.
    groups : sequence of sequences of int
        The qubits of each group.

    Returns
    -------
    numpy.ndarray
        The (rows, groups) entropies, in bits.
    """
    simulation = StateSimulation(circuit)
    width = circuit.num_qubits

    def entropies(states: np.ndarray) -> np.ndarray:
        tensor = states.astype(complex).reshape(len(states), *[2] * width)
        return np.stack([_group_entropy(tensor, group) for group in groups], axis=1)

    result = np.empty((len(values), len(groups)))
    rows_at_once = max(1, _AMPLITUDES_AT_ONCE >> width)
    with progress.task("Measuring entanglement", len(values)) as advance, one_blas_thread():
        for part in slices(len(values), rows_at_once):
            states = simulation.states(values[part])
            shares = np.array_split(states, min(len(states), thread_count()))
            result[part] = np.concatenate(list(thread_map(entropies, shares)))
            advance(len(states))
    return result


def _group_entropy(tensor: np.ndarray, group: Sequence[int]) -> np.ndarray:
    """Return each row's entropy of a group of qubits.

    The tensor has an axis for the rows, and then one for each qubit, ending with qubit 0.
    """
    group_axes = [tensor.ndim - 1 - qubit for qubit in group]
    group_first = np.moveaxis(tensor, group_axes, range(1, len(group) + 1))
    matrices = group_first.reshape(len(tensor), 1 << len(group), -1)
    # Both sides have the same entropy, and the smaller is quicker.
    if matrices.shape[1] > matrices.shape[2]:
        matrices = matrices.swapaxes(1, 2)
    densities = matrices @ matrices.conj().swapaxes(1, 2)
    eigenvalues = np.linalg.eigvalsh(densities).clip(_LEAST_EIGENVALUE)
    eigenvalues /= eigenvalues.sum(axis=1, keepdims=True)
    return -(eigenvalues * np.log2(eigenvalues)).sum(axis=1)
