"""Reads any Qiskit circuit as fixed matrices, symbolic rotations and final measurements."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ControlFlowOp, Instruction, ParameterExpression
from qiskit.circuit.exceptions import CircuitError

from qcompile.errors import InputError

_IDLE = {"barrier", "delay", "id", "global_phase"}
_AXES = {"rx": "x", "ry": "y", "rz": "z", "p": "z", "u1": "z", "rzz": "z"}
# These mean their matrix: their definitions are long, or only approximate it.
_MATRIX_DEFINED = {"unitary", "hamiltonian", "PauliEvolution"}
_WIDEST_EXPONENTIAL = 10


class Fixed(NamedTuple):
    """A gate with no free parameter. Its first qubit is the lowest bit of the matrix's indices."""

    qubits: tuple[int, ...]
    matrix: np.ndarray


class Rotation(NamedTuple):
    """exp(−i·angle·P/2), where P is the Pauli `axis` on each of the qubits."""

    qubits: tuple[int, ...]
    axis: str
    angle: ParameterExpression


Gate = Fixed | Rotation


class NotUnitaryError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"the circuit has {cause}, and only unitary gates with final measurements run exactly or on the native "
            "engine: use backend='aer' with shots"
        )


@dataclass(frozen=True)
class GateList:
    """A circuit up to a global phase."""

    gates: list[Gate]
    measured: dict[int, int]  # classical bit → qubit
    bits: int


def read_gates(circuit: QuantumCircuit) -> GateList:
    """A circuit with no measurement is measured whole."""
    gates: list[Gate] = []
    measured: dict[int, int] = {}
    finished: set[int] = set()
    for item in _walk(circuit, range(circuit.num_qubits), range(circuit.num_clbits)):
        if isinstance(item, dict):
            measured |= item
            finished.update(item.values())
        elif not finished.isdisjoint(item.qubits):
            raise NotUnitaryError("a gate after a measurement")
        else:
            gates.append(item)
    if not measured:
        return GateList(gates, {qubit: qubit for qubit in range(circuit.num_qubits)}, circuit.num_qubits)
    return GateList(gates, measured, circuit.num_clbits)


def rotation_matrix(axis: str, angle: float) -> np.ndarray:
    pauli = {"x": [[0, 1], [1, 0]], "y": [[0, -1j], [1j, 0]], "z": [[1, 0], [0, -1]]}[axis]
    return math.cos(angle / 2) * np.eye(2) - 1j * math.sin(angle / 2) * np.array(pauli)


def is_symbolic(value: object) -> bool:
    return isinstance(value, ParameterExpression) and bool(value.parameters)


def _walk(circuit: QuantumCircuit, qubits: Sequence[int], clbits: Sequence[int]) -> Iterator[Gate | dict[int, int]]:
    place = dict(zip(circuit.qubits + circuit.clbits, [*qubits, *clbits], strict=True))
    for instruction in circuit.data:
        name, on = instruction.name, tuple([place[qubit] for qubit in instruction.qubits])
        standard = instruction.is_standard_gate()
        # A user's own gate may borrow a standard name.
        if name in _IDLE and (standard or name in ("barrier", "delay")):
            continue
        if name == "measure":
            yield {place[instruction.clbits[0]]: on[0]}
        elif standard and not instruction.is_parameterized():
            yield _fixed(on, instruction.matrix, name)
        elif standard and name in _AXES:
            yield Rotation(on, _AXES[name], instruction.params[0])
        elif standard and name == "u":
            theta, phi, lam = instruction.params
            for axis, angle in ("z", lam), ("y", theta), ("z", phi):
                yield (
                    Rotation(on, axis, angle) if is_symbolic(angle) else Fixed(on, rotation_matrix(axis, float(angle)))
                )
        elif (matrix := own_matrix(instruction.operation)) is not None:
            yield _fixed(on, matrix, name)
        else:
            yield from _walk(definition_of(instruction.operation), on, [place[bit] for bit in instruction.clbits])


def _fixed(qubits: tuple[int, ...], matrix: np.ndarray, name: str) -> Fixed:
    if not np.isfinite(matrix.sum()):
        raise InputError(f"the circuit's {name} gate has an angle that is not a finite number")
    return Fixed(qubits, matrix)


def own_matrix(operation: Any) -> np.ndarray | None:
    if not hasattr(operation, "to_matrix") or any(map(is_symbolic, getattr(operation, "params", ()))):
        return None
    by_matrix = operation.name == "unitary" or (
        operation.num_qubits <= (_WIDEST_EXPONENTIAL if operation.name in _MATRIX_DEFINED else 3)
    )
    try:
        return np.asarray(operation.to_matrix(), complex) if by_matrix or _is_opaque(operation) else None
    except CircuitError:  # Qiskit's way to say that a gate has a definition only.
        return None


def _is_opaque(operation: Any) -> bool:
    return isinstance(operation, Instruction) and operation.definition is None


def definition_of(operation: Any) -> QuantumCircuit:
    if isinstance(operation, ControlFlowOp) or operation.name == "store":
        raise NotUnitaryError(f"control flow ({operation.name})")
    if operation.name == "reset":
        raise NotUnitaryError("a reset")
    if _is_opaque(operation):
        raise InputError(f"the gate {operation.name!r} has no definition and no matrix: give it one, or remove it")
    if isinstance(operation, Instruction):
        return operation.definition
    from qiskit import transpile  # Cliffords and annotated operations are defined by their synthesis.

    alone = QuantumCircuit(operation.num_qubits)
    alone.append(operation, alone.qubits)
    return transpile(alone, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False)


def outcome_bits(circuit: QuantumCircuit) -> int:
    """The classical bits, or the qubits of a circuit that measures nothing."""
    return circuit.num_clbits if measures(circuit) else circuit.num_qubits


def measures(circuit: QuantumCircuit) -> bool:
    return "measure" in circuit.count_ops() or any(
        instruction.clbits and any(map(measures, _bodies(instruction.operation))) for instruction in circuit.data
    )


def _bodies(operation: Instruction) -> Sequence[QuantumCircuit]:
    if isinstance(operation, ControlFlowOp):
        return operation.blocks
    return [] if operation.definition is None else [operation.definition]
