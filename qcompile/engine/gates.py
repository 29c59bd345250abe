"""Reads any Qiskit circuit as fixed matrices, symbolic rotations and final measurements."""

import cmath
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Bit, CircuitInstruction, ControlFlowOp, ParameterExpression

from qcompile.engine.meaning import (
    FreshQubits,
    NeedsValuesError,
    NotUnitaryError,
    Role,
    definition_of,
    is_symbolic,
    own_matrix,
    role_of,
)
from qcompile.errors import InputError

# The standard gates that are one Pauli rotation, up to a global phase.
_ROTATION_AXES = {"rx": "x", "ry": "y", "rz": "z", "p": "z", "u1": "z", "rzz": "z"}
_PAULI_MATRICES = {
    "x": np.array([[0, 1], [1, 0]]),
    "y": np.array([[0, -1j], [1j, 0]]),
    "z": np.array([[1, 0], [0, -1]]),
}


class Fixed(NamedTuple):
    """A gate with no free parameter. Its first qubit is the lowest bit of the matrix's indices."""

    qubits: tuple[int, ...]
    matrix: np.ndarray


class Rotation(NamedTuple):
    """The gate exp(−i·angle·P/2), where P is the Pauli `axis` on each of the qubits."""

    qubits: tuple[int, ...]
    axis: str
    angle: ParameterExpression


Gate = Fixed | Rotation


class Event(NamedTuple):
    """A step that is not a gate: a measurement, reset, barrier or delay, or control flow."""

    qubits: tuple[int, ...]
    clbits: tuple[int, ...]
    role: Role
    instruction: CircuitInstruction
    bit_indices: Mapping[Bit, int]  # of each bit that the instruction can name
    inside: str | None  # the name of the outermost instruction whose definition holds it

    def described(self, what: str) -> str:
        """Return the words `what`, with the name under which the user knows the event."""
        return what if self.inside is None else f"{what} in {self.inside!r}"


Step = Gate | Event


@dataclass(frozen=True)
class GateList:
    """A circuit of gates and final measurements, up to a global phase.

    Attributes
    ----------
    gates
        The gates, in the order in which they act.
    measured
        For each classical bit that is written, the qubit that it is read from.
    bits
        The number of bits in an outcome.
    """

    gates: list[Gate]
    measured: dict[int, int]
    bits: int


def read_gates(circuit: QuantumCircuit, *, from_zero: bool = True) -> GateList:
    """Return the gates and final measurements of a circuit.

    Parameters
    ----------
    circuit
        If it has no measurement, all its qubits are measured.
    from_zero
        Whether the qubits start in 0. Pass False for a part that follows other gates.

    Raises
    ------
    NotUnitaryError
        If the circuit has control flow, a reset of a used qubit, or a gate after a measurement.
    """
    return gate_list(circuit, read_steps(circuit, from_zero=from_zero))


def read_steps(circuit: QuantumCircuit, *, from_zero: bool = True) -> list[Step]:
    """Return all that a circuit does, in order, with definitions written out.

    With `from_zero`, the qubits start in 0, and a reset before a qubit's first gate is left out.
    """
    qubits = range(circuit.num_qubits)
    clbits = range(circuit.num_clbits)
    steps = list(_walk(circuit, qubits, clbits, inside=None))
    has_resets = any(isinstance(step, Event) and step.role is Role.RESET for step in steps)
    if has_resets and from_zero:
        return _without_idle_resets(steps, FreshQubits(qubits))
    return steps


def gate_list(circuit: QuantumCircuit, steps: Sequence[Step]) -> GateList:
    """Sort a circuit's steps into gates and final measurements, dropping barriers and delays.

    Raises
    ------
    NotUnitaryError
        If the steps hold control flow, a reset, or a gate after a measurement.
    """
    gates: list[Gate] = []
    measured: dict[int, int] = {}
    measurements: dict[int, Event] = {}  # by qubit
    for step in steps:
        if not isinstance(step, Event):
            if measurements and not measurements.keys().isdisjoint(step.qubits):
                qubit = next(qubit for qubit in step.qubits if qubit in measurements)
                raise NotUnitaryError(measurements[qubit].described("a gate after a measurement"))
            gates.append(step)
        elif step.role is Role.MEASURE:
            measured[step.clbits[0]] = step.qubits[0]
            measurements[step.qubits[0]] = step
        elif step.role is Role.RESET:
            raise NotUnitaryError(step.described("a reset"))
        elif step.role is Role.CONTROL_FLOW:
            raise NotUnitaryError(step.described(f"control flow ({step.instruction.name})"))

    if measured:
        return GateList(gates, measured, circuit.num_clbits)
    every_qubit = {qubit: qubit for qubit in range(circuit.num_qubits)}
    return GateList(gates, every_qubit, circuit.num_qubits)


def rotation_matrix(axis: str, angle: float) -> np.ndarray:
    """Return the matrix of exp(−i·angle·P/2), where P is the Pauli "x", "y" or "z"."""
    return math.cos(angle / 2) * np.eye(2) - 1j * math.sin(angle / 2) * _PAULI_MATRICES[axis]


def require_unitary(circuit: QuantumCircuit) -> None:
    """Raise a `NotUnitaryError` unless the circuit is gates and final measurements."""
    try:
        read_gates(circuit)
    except NeedsValuesError:  # Such a circuit is run row by row, and any values show its form.
        read_gates(circuit.assign_parameters([1.0] * circuit.num_parameters))


def is_unitary(circuit: QuantumCircuit) -> bool:
    """Return whether the circuit is gates and final measurements, and so has exact outcomes."""
    try:
        require_unitary(circuit)
    except NotUnitaryError:
        return False
    return True


def outcome_bits(circuit: QuantumCircuit) -> int:
    """Return the number of classical bits, or of qubits if the circuit measures nothing."""
    return circuit.num_clbits if measures(circuit) else circuit.num_qubits


def measures(circuit: QuantumCircuit) -> bool:
    """Return whether the circuit has a measurement, even inside a definition or control flow."""
    if not circuit.num_clbits:
        return False
    last_first = reversed(circuit.data)  # Measurements mostly come last.
    return any(_has_measurement(instruction) for instruction in last_first if instruction.clbits)


def _has_measurement(instruction: CircuitInstruction) -> bool:
    role = role_of(instruction)
    if role is Role.DEFINED:
        return measures(definition_of(instruction.operation))
    if isinstance(instruction.operation, ControlFlowOp):
        return any(measures(block) for block in instruction.operation.blocks)
    return role is Role.MEASURE


def _without_idle_resets(steps: Sequence[Step], fresh: FreshQubits) -> list[Step]:
    kept = []
    for step in steps:
        role = step.role if isinstance(step, Event) else Role.STANDARD
        if not fresh.is_idle_reset(role, step.qubits):
            fresh.record(role, step.qubits)
            kept.append(step)
    return kept


def _walk(
    circuit: QuantumCircuit,
    outer_qubits: Sequence[int],
    outer_clbits: Sequence[int],
    inside: str | None,
) -> Iterator[Step]:
    """Yield the steps of a circuit, or of the definition of the instruction called `inside`.

    `outer_qubits` and `outer_clbits` are the indices that its bits have in the outermost circuit.
    """
    bits = circuit.qubits + circuit.clbits
    bit_indices = dict(zip(bits, [*outer_qubits, *outer_clbits], strict=True))
    for instruction in circuit.data:
        role = role_of(instruction)
        if role is Role.IDENTITY:
            continue
        name = instruction.name
        qubits = tuple([bit_indices[qubit] for qubit in instruction.qubits])
        is_standard = role is Role.STANDARD

        if is_standard and not instruction.is_parameterized():
            yield _checked_fixed(qubits, instruction.matrix, name)
        elif is_standard and name in _ROTATION_AXES:
            yield Rotation(qubits, _ROTATION_AXES[name], instruction.params[0])
        elif is_standard and name == "u":
            yield from _euler_rotations(qubits, *instruction.params)
        else:
            clbits = tuple([bit_indices[clbit] for clbit in instruction.clbits])
            if not is_standard and role is not Role.DEFINED:
                yield Event(qubits, clbits, role, instruction, bit_indices, inside)
                continue
            matrix = own_matrix(instruction.operation)
            if matrix is None:
                definition = definition_of(instruction.operation)
                yield from _walk(definition, qubits, clbits, inside or name)
            else:
                yield _checked_fixed(qubits, matrix, name)


def _euler_rotations(qubits: tuple[int, ...], theta: Any, phi: Any, lam: Any) -> Iterator[Gate]:
    """Yield the three rotations of a U gate, each of whose angles is a number or symbolic."""
    for axis, angle in ("z", lam), ("y", theta), ("z", phi):
        if is_symbolic(angle):
            yield Rotation(qubits, axis, angle)
        else:
            yield Fixed(qubits, rotation_matrix(axis, float(angle)))


def _checked_fixed(qubits: tuple[int, ...], matrix: np.ndarray, name: str) -> Fixed:
    # This runs for every gate of every fingerprint, and costs less than NumPy's sum and isfinite.
    if not cmath.isfinite(np.vdot(matrix, matrix)):
        raise InputError(f"the circuit's {name} gate has an angle that is not a finite number")
    return Fixed(qubits, matrix)
