"""Reads any Qiskit circuit as fixed matrices, symbolic rotations and final measurements."""

import cmath
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Bit, CircuitInstruction, ControlFlowOp, ParameterExpression

from qcompile.engine.meaning import (
    LEAVE_QUBITS_FRESH,
    NotUnitaryError,
    Role,
    definition_of,
    is_symbolic,
    own_matrix,
    role_of,
)
from qcompile.errors import InputError

_AXES = {"rx": "x", "ry": "y", "rz": "z", "p": "z", "u1": "z", "rzz": "z"}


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


class Event(NamedTuple):
    """What is not a gate: a measurement, reset, barrier or delay, or control flow."""

    qubits: tuple[int, ...]
    clbits: tuple[int, ...]
    role: Role
    instruction: CircuitInstruction
    place: Mapping[Bit, int]  # the index of each bit that the instruction can name
    inside: str | None  # the outermost instruction whose definition holds it

    def described(self, what: str) -> str:
        """Words for the event, with the name under which the user knows it."""
        return what if self.inside is None else f"{what} in {self.inside!r}"


Step = Gate | Event


@dataclass(frozen=True)
class GateList:
    """A circuit up to a global phase."""

    gates: list[Gate]
    measured: dict[int, int]  # classical bit → qubit
    bits: int


def read_gates(circuit: QuantumCircuit, *, from_zero: bool = True) -> GateList:
    """The gates and final measurements of a circuit. One with no measurement is measured whole.

    Pass `from_zero=False` for a part that follows other gates, where no qubit is fresh.
    """
    return gate_list(circuit, read_steps(circuit, from_zero=from_zero))


def read_steps(circuit: QuantumCircuit, *, from_zero: bool = True) -> list[Step]:
    """All that a circuit does, in order, with definitions written out. Resets of fresh qubits do nothing."""
    steps = list(_walk(circuit, range(circuit.num_qubits), range(circuit.num_clbits), None))
    has_resets = any(isinstance(step, Event) and step.role is Role.RESET for step in steps)
    return _without_fresh_resets(steps) if has_resets and from_zero else steps


def _without_fresh_resets(steps: Sequence[Step]) -> list[Step]:
    used: set[int] = set()
    kept = []
    for step in steps:
        role = step.role if isinstance(step, Event) else Role.STANDARD
        if role is Role.RESET and step.qubits[0] not in used:
            continue
        if role not in LEAVE_QUBITS_FRESH:
            used.update(step.qubits)
        kept.append(step)
    return kept


def gate_list(circuit: QuantumCircuit, steps: Sequence[Step]) -> GateList:
    """The circuit's steps as gates and final measurements. Raises `NotUnitaryError` if they are more than that."""
    gates: list[Gate] = []
    measured: dict[int, int] = {}
    finished: dict[int, Event] = {}  # qubit → its measurement
    for step in steps:
        if not isinstance(step, Event):
            if finished and not finished.keys().isdisjoint(step.qubits):
                measurement = next(finished[qubit] for qubit in step.qubits if qubit in finished)
                raise NotUnitaryError(measurement.described("a gate after a measurement"))
            gates.append(step)
        elif step.role is Role.MEASURE:
            measured[step.clbits[0]] = step.qubits[0]
            finished[step.qubits[0]] = step
        elif step.role is Role.RESET:
            raise NotUnitaryError(step.described("a reset"))
        elif step.role is Role.CONTROL_FLOW:
            raise NotUnitaryError(step.described(f"control flow ({step.instruction.name})"))
    if not measured:
        return GateList(
            gates, {qubit: qubit for qubit in range(circuit.num_qubits)}, circuit.num_qubits
        )
    return GateList(gates, measured, circuit.num_clbits)


def rotation_matrix(axis: str, angle: float) -> np.ndarray:
    pauli = {"x": [[0, 1], [1, 0]], "y": [[0, -1j], [1j, 0]], "z": [[1, 0], [0, -1]]}[axis]
    return math.cos(angle / 2) * np.eye(2) - 1j * math.sin(angle / 2) * np.array(pauli)


def _walk(
    circuit: QuantumCircuit, qubits: Sequence[int], clbits: Sequence[int], inside: str | None
) -> Iterator[Step]:
    place = dict(zip(circuit.qubits + circuit.clbits, [*qubits, *clbits], strict=True))
    for instruction in circuit.data:
        role = role_of(instruction)
        if role is Role.IDENTITY:
            continue
        name = instruction.name
        on = tuple([place[qubit] for qubit in instruction.qubits])
        standard = role is Role.STANDARD
        if standard and not instruction.is_parameterized():
            yield _fixed(on, instruction.matrix, name)
        elif standard and name in _AXES:
            yield Rotation(on, _AXES[name], instruction.params[0])
        elif standard and name == "u":
            theta, phi, lam = instruction.params
            for axis, angle in ("z", lam), ("y", theta), ("z", phi):
                yield (
                    Rotation(on, axis, angle)
                    if is_symbolic(angle)
                    else Fixed(on, rotation_matrix(axis, float(angle)))
                )
        else:
            bits = tuple([place[bit] for bit in instruction.clbits])
            if not standard and role is not Role.DEFINED:
                yield Event(on, bits, role, instruction, place, inside)
                continue
            matrix = own_matrix(instruction.operation)
            if matrix is None:
                yield from _walk(definition_of(instruction.operation), on, bits, inside or name)
            else:
                yield _fixed(on, matrix, name)


def _fixed(qubits: tuple[int, ...], matrix: np.ndarray, name: str) -> Fixed:
    # This runs for every gate of every fingerprint, and costs less than NumPy's sum and isfinite.
    if not cmath.isfinite(np.vdot(matrix, matrix)):
        raise InputError(f"the circuit's {name} gate has an angle that is not a finite number")
    return Fixed(qubits, matrix)


def outcome_bits(circuit: QuantumCircuit) -> int:
    """The classical bits, or the qubits of a circuit that measures nothing."""
    return circuit.num_clbits if measures(circuit) else circuit.num_qubits


def measures(circuit: QuantumCircuit) -> bool:
    """Whether there is a measurement anywhere in the circuit."""
    if not circuit.num_clbits:
        return False
    # Measurements mostly come last.
    return any(
        _measures(instruction) for instruction in reversed(circuit.data) if instruction.clbits
    )


def _measures(instruction: CircuitInstruction) -> bool:
    role = role_of(instruction)
    if role is Role.DEFINED:
        return measures(definition_of(instruction.operation))
    if isinstance(instruction.operation, ControlFlowOp):
        return any(measures(block) for block in instruction.operation.blocks)
    return role is Role.MEASURE
