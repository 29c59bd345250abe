"""Which barriers and delays are part of what a circuit means: its fences, which no gate may cross.

A barrier that only measurements follow is none, since `measure_all` puts one into nearly every circuit.
"""

from collections.abc import Hashable, Iterable, Sequence


def fence_positions(operations: Sequence[tuple[str, Iterable[Hashable]]]) -> set[int]:
    """Which of the operations, each a name and its qubits, are fences."""
    fences = set()
    unfinished: set[Hashable] = set()  # qubits on which more than measurements is still to come
    for position in reversed(range(len(operations))):
        name, qubits = operations[position]
        if name == "delay" or (name == "barrier" and not unfinished.isdisjoint(qubits)):
            fences.add(position)
        if name not in ("measure", "barrier", "id"):
            unfinished.update(qubits)
    return fences
