"""Gate counts of a circuit."""

from collections.abc import Iterator
from dataclasses import dataclass

from qiskit import QuantumCircuit

_NOT_GATES = {"barrier", "delay", "measure", "reset", "global_phase"}


@dataclass(frozen=True)
class Cost:
    two_qubit: int
    one_qubit: int
    depth: int
    two_qubit_depth: int
    parameters: int


def dense_two_qubit_gates(qubits: int) -> int:
    """What Qiskit's Shannon decomposition needs for a general unitary, with full coupling."""
    return (22 * 4**qubits - 72 * 2**qubits + 80) // 48 if qubits > 2 else 3


def _gates(circuit: QuantumCircuit, qubits: list[int]) -> Iterator[tuple[list[int], int]]:
    """Each gate's qubits, and how many gates it stands for."""
    for instruction in circuit.data:
        on = [qubits[circuit.find_bit(qubit).index] for qubit in instruction.qubits]
        if instruction.name in _NOT_GATES:
            continue
        if instruction.name == "unitary" and len(on) > 1:
            yield on, dense_two_qubit_gates(len(on))
        elif len(on) > 2:
            yield from _gates(instruction.operation.definition, on)
        else:
            yield on, 1


def cost_of(circuit: QuantumCircuit) -> Cost:
    counts = [0, 0]
    depths = [[0] * circuit.num_qubits for _ in range(2)]
    for qubits, count in _gates(circuit, list(range(circuit.num_qubits))):
        counts[len(qubits) > 1] += count
        for depth in depths[: 1 + (len(qubits) > 1)]:
            reached = max(depth[qubit] for qubit in qubits) + count
            for qubit in qubits:
                depth[qubit] = reached
    return Cost(counts[1], counts[0], max(depths[0]), max(depths[1]), circuit.num_parameters)
