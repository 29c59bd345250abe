"""Decides which barriers and delays are part of what a circuit means.

Those are its fences, which no gate may cross. Every delay is one. A barrier that only measurements
follow is not, since `measure_all` puts such a barrier into nearly every circuit.
"""

from collections.abc import Hashable, Iterable, Sequence


def fence_positions(operations: Sequence[tuple[str, Iterable[Hashable]]]) -> set[int]:
    """Return the positions of the fences among operations, each given as a name and its qubits."""
    fences = set()
    unfinished: set[Hashable] = set()  # qubits on which more than measurements is still to come
    for position in reversed(range(len(operations))):
        name, qubits = operations[position]
        is_needed_barrier = name == "barrier" and not unfinished.isdisjoint(qubits)
        if name == "delay" or is_needed_barrier:
            fences.add(position)
        if name not in ("measure", "barrier", "id"):
            unfinished.update(qubits)
    return fences
