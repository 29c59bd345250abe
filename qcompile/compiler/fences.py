"""Fences: the barriers and delays that the compiler keeps, and that no gate may cross.

A barrier that only measurements follow is no fence, since `measure_all` puts one into nearly every circuit.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ControlFlowOp

IDLE = ("barrier", "delay")


def fence_positions(operations: Sequence[tuple[str, Iterable[Hashable]]]) -> set[int]:
    """Which of the operations, each a name and its qubits, are fences."""
    fences = set()
    unfinished: set[Hashable] = set()  # qubits on which more than measurements is still to come
    for position in reversed(range(len(operations))):
        name, qubits = operations[position]
        if name == "measure" or (name == "barrier" and unfinished.isdisjoint(qubits)):
            continue
        if name in IDLE:
            fences.add(position)
        unfinished.update(qubits)
    return fences


def with_only_fences(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit with its fences out of any composite gate, and no other barrier. One with no fence stays as it is."""
    opened = _opened(circuit)
    fences = _fences_of(opened)
    if not fences:
        return circuit
    result = opened.copy_empty_like()
    for position, instruction in enumerate(opened.data):
        if instruction.name != "barrier" or position in fences:
            result._append(instruction)
    return result


def has_fences(circuit: QuantumCircuit) -> bool:
    """Whether there is a fence outside the circuit's composite gates."""
    return bool(_fences_of(circuit))


def measures_before_a_fence(circuit: QuantumCircuit) -> bool:
    """Then its measurements cannot all be moved to the end."""
    fences = _fences_of(circuit)
    measured: set[Hashable] = set()
    for position, instruction in enumerate(circuit.data):
        if instruction.name == "measure":
            measured.update(instruction.qubits)
        elif position in fences and not measured.isdisjoint(instruction.qubits):
            return True
    return False


def fence_counts(circuit: QuantumCircuit) -> Counter[tuple[Any, ...]]:
    """How many barriers of each width, and delays of each length, there are."""
    idle = [instruction for instruction in circuit.data if instruction.name in IDLE]
    return Counter((instruction.name, len(instruction.qubits), *instruction.params) for instruction in idle)


def _fences_of(circuit: QuantumCircuit) -> set[int]:
    return fence_positions([(instruction.name, instruction.qubits) for instruction in circuit.data])


def _opened(circuit: QuantumCircuit) -> QuantumCircuit:
    """With each composite gate that holds a barrier or a delay replaced by its definition."""
    if not any(map(_hides_idling, circuit.data)):
        return circuit
    result = circuit.copy_empty_like()
    for instruction in circuit.data:
        if _hides_idling(instruction):
            inner = _opened(instruction.operation.definition)
            result.compose(inner, instruction.qubits, instruction.clbits, inplace=True)
        else:
            result._append(instruction)
    return result


def _hides_idling(instruction: CircuitInstruction) -> bool:
    if instruction.is_control_flow():
        return False
    parts = [part for body in inner_circuits(instruction) for part in body.data]
    return any(part.name in IDLE or _hides_idling(part) for part in parts)


def inner_circuits(instruction: CircuitInstruction) -> Sequence[QuantumCircuit]:
    """The bodies of control flow, or the definition of a composite gate."""
    # Asking a unitary for its definition would synthesise it.
    if instruction.is_standard_gate() or instruction.name == "unitary":
        return []
    operation = instruction.operation
    if isinstance(operation, ControlFlowOp):
        return operation.blocks
    definition = getattr(operation, "definition", None)
    return [] if definition is None else [definition]
