"""Arithmetic on the indices of basis states, for the tables that the kernels read."""

from collections.abc import Sequence

import numpy as np

from qcompile.engine.fusion import Operation


def subset_sums(terms: Sequence[int]) -> np.ndarray:
    """Return an array whose entry k is the sum of the terms that k's binary digits pick.

    Given the place value of each of some qubits, that is the index of each of their basis states.
    """
    sums = np.zeros(1 << len(terms), np.int64)
    for digit, term in enumerate(terms):
        done = 1 << digit
        sums[done : 2 * done] = sums[:done] + term
    return sums


def follow_basis_states(
    monomials: Sequence[Operation], qubits: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return where a run of monomial gates sends each basis state of `qubits`, and with what phase.

    Returns
    -------
    images : numpy.ndarray
        The basis state that each one becomes.
    phases : numpy.ndarray
        The phase that each one gains, relative to that of |0…0⟩.
    """
    images = np.arange(1 << len(qubits))
    phases = np.ones(len(images), complex)
    for gate in monomials:
        positions = [qubits.index(qubit) for qubit in gate.qubits]
        # Each state meets the column of the gate's matrix that its values of those qubits spell.
        digits = (((images >> position) & 1) << digit for digit, position in enumerate(positions))
        columns = sum(digits)
        if gate.diagonal:
            phases *= gate.matrix.diagonal()[columns]
            continue
        row_of_column = np.abs(gate.matrix).argmax(axis=0)
        phase_of_column = gate.matrix[row_of_column, np.arange(len(row_of_column))]
        phases *= phase_of_column[columns]
        offsets = subset_sums([1 << position for position in positions])
        flipped_bits = offsets ^ offsets[row_of_column]
        images ^= flipped_bits[columns]
    phases /= phases[0]
    return images, phases


def swaps_for(images: np.ndarray) -> list[int]:
    """Return pairs of places, flattened, whose swaps in turn carry each k to `images[k]`."""
    swaps = []
    destinations = images.tolist()
    displaced = np.flatnonzero(images != np.arange(len(images)))
    for start in displaced.tolist():
        # Each swap sends what lies at `start` to its destination, until the cycle closes.
        while destinations[start] != start:
            target = destinations[start]
            swaps += [start, target]
            destinations[start] = destinations[target]
            destinations[target] = target
    return swaps
