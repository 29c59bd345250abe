"""Fences: the barriers and delays that the compiler keeps, and that no gate may cross.

The circuits here have been through `unambiguous`, so names can be trusted and no fence hides in a
composite gate.
"""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from qiskit import QuantumCircuit

from qcompile.engine.fence_rule import fence_positions

IDLE = ("barrier", "delay")


def with_only_fences(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit with no barrier but its fences. One with no fence stays as it is."""
    fences = _fences_of(circuit)
    if not fences:
        return circuit
    result = circuit.copy_empty_like()
    for position, instruction in enumerate(circuit.data):
        if instruction.name != "barrier" or position in fences:
            result._append(instruction)
    return result


def has_fences(circuit: QuantumCircuit) -> bool:
    """Return whether the circuit has a delay, or a barrier that more than measurements follow."""
    return bool(_fences_of(circuit))


def measures_before_a_fence(circuit: QuantumCircuit) -> bool:
    """Return whether a fence follows some measurement, which then cannot be moved to the end."""
    fences = _fences_of(circuit)
    measured: set[Hashable] = set()
    for position, instruction in enumerate(circuit.data):
        if instruction.name == "measure":
            measured.update(instruction.qubits)
        elif position in fences and not measured.isdisjoint(instruction.qubits):
            return True
    return False


def fence_counts(circuit: QuantumCircuit) -> Counter[tuple[Any, ...]]:
    """Return how many barriers of each width, and delays of each length, the circuit has."""
    return Counter(
        (instruction.name, len(instruction.qubits), *instruction.params)
        for instruction in circuit.data
        if instruction.name in IDLE
    )


def _fences_of(circuit: QuantumCircuit) -> set[int]:
    operations = [(instruction.name, instruction.qubits) for instruction in circuit.data]
    return fence_positions(operations)
