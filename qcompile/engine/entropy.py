"""Entanglement between a group of qubits and the rest."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.engine.simulate import StateSimulation
from qcompile.machine import one_blas_thread, slices, thread_count, thread_map

_AMPLITUDES_AT_ONCE = 1 << 21


def entanglement_entropy(
    circuit: QuantumCircuit, values: np.ndarray, groups: Sequence[Sequence[int]]
) -> np.ndarray:
    """The (rows, groups) von Neumann entropies, in bits, of each group's qubits just before measurement."""
    simulation, width = StateSimulation(circuit), circuit.num_qubits

    def entropies(states: np.ndarray) -> np.ndarray:
        tensor = states.astype(complex).reshape(len(states), *[2] * width)
        return np.stack(
            [_entropy(tensor, [width - qubit for qubit in group]) for group in groups], axis=1
        )

    result = np.empty((len(values), len(groups)))
    with progress.task("Measuring entanglement", len(values)) as advance, one_blas_thread():
        for part in slices(len(values), max(1, _AMPLITUDES_AT_ONCE >> width)):
            states = simulation.states(values[part])
            shares = np.array_split(states, min(len(states), thread_count()))
            result[part] = np.concatenate(list(thread_map(entropies, shares)))
            advance(len(states))
    return result


def _entropy(tensor: np.ndarray, axes: list[int]) -> np.ndarray:
    matrices = np.moveaxis(tensor, axes, range(1, len(axes) + 1)).reshape(
        len(tensor), 1 << len(axes), -1
    )
    if (
        matrices.shape[1] > matrices.shape[2]
    ):  # Both sides have the same entropy, and the smaller is quicker.
        matrices = matrices.swapaxes(1, 2)
    weights = np.linalg.eigvalsh(matrices @ matrices.conj().swapaxes(1, 2)).clip(1e-300)
    weights /= weights.sum(axis=1, keepdims=True)
    return -(weights * np.log2(weights)).sum(axis=1)
