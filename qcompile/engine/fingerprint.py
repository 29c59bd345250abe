"""A hash of what a circuit does, which does not change with the machine or with Qiskit's way of writing it down.

It names acquisitions of paid counts, so a circuit of gates and final measurements must keep its value in every release.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import BoxOp, ControlFlowOp, ForLoopOp, Parameter

from qcompile.engine.classical import classical_part
from qcompile.engine.fence_rule import fence_positions
from qcompile.engine.gates import Event, Fixed, Gate, Step, gate_list, outcome_bits, read_steps
from qcompile.engine.meaning import (
    UNIT_SECONDS,
    NeedsValuesError,
    NotUnitaryError,
    Role,
    is_symbolic,
)
from qcompile.store.keys import array_key, key_of

_DECIMALS = 8  # Linear algebra differs between machines in the last few bits.
_GOLDEN_RATIO = (
    0.6180339887498949  # Its multiples spread evenly over a unit interval, and never repeat.
)
_SCALES = (0.9, -0.7, 11.0)

Point = dict[Parameter, float]


def fingerprint(circuit: QuantumCircuit) -> str:
    """A hash of the circuit's gates, measurements, later resets, control flow, delays and barriers.

    Symbolic angles count by their values at three fixed points: small, negative and large. Names do not count, and
    neither does a barrier that only measurements follow.
    """
    spots = np.arange(1, circuit.num_parameters + 1) * _GOLDEN_RATIO % 1
    points = [
        dict(zip(circuit.parameters, (spots * scale).tolist(), strict=True)) for scale in _SCALES
    ]
    try:
        steps = read_steps(circuit)
        return _of_gates_alone(circuit, steps, points) or _of_every_step(circuit, steps, points)
    except NeedsValuesError:
        bound = [fingerprint(circuit.assign_parameters(point)) for point in points]
        return key_of(parameters=circuit.num_parameters, bound=bound)


def _of_gates_alone(
    circuit: QuantumCircuit, steps: Sequence[Step], points: list[Point]
) -> str | None:
    """The hash of a circuit that is only gates and final measurements, or None for any other."""
    idle_barriers = _idle_barriers(steps)
    for index, step in enumerate(steps):
        if isinstance(step, Event) and step.role is not Role.MEASURE and index not in idle_barriers:
            return None
    try:
        gates = gate_list(circuit, steps)
    except NotUnitaryError:
        return None
    digest = _Digest([circuit.num_parameters, gates.bits])
    for bit, qubit in sorted(gates.measured.items()):
        digest.structure += [bit, qubit]
    for gate in gates.gates:
        digest.add_gate(gate, points)
    return digest.key()


def _of_every_step(circuit: QuantumCircuit, steps: Sequence[Step], points: list[Point]) -> str:
    digest = _Digest([circuit.num_parameters, outcome_bits(circuit)])
    idle_barriers = _idle_barriers(steps)
    digest.add_steps(
        [step for index, step in enumerate(steps) if index not in idle_barriers], points
    )
    return digest.key()


def _idle_barriers(steps: Sequence[Step]) -> set[int]:
    """The indices of the barriers that only measurements follow on their qubits, such as that of `measure_all`."""
    barriers = [
        index
        for index, step in enumerate(steps)
        if isinstance(step, Event) and step.role is Role.BARRIER
    ]
    first = min(barriers, default=len(steps))
    named = [
        (step.role.name.lower() if isinstance(step, Event) else "gate", step.qubits)
        for step in steps[first:]
    ]
    return set(barriers) - {first + position for position in fence_positions(named)}


class _Digest:
    """What is hashed: whole numbers for the structure, the gates' complex numbers, and a record of each event."""

    def __init__(self, structure: list[int]) -> None:
        self.structure = structure
        self._numbers = [np.zeros(0, complex)]
        self._events: list[Any] = []

    def key(self) -> str:
        numbers = np.concatenate(self._numbers).view(float)
        arrays = [
            np.array(self.structure, "<i8"),
            numbers.round(_DECIMALS) + 0.0,
        ]  # Adding 0 turns −0 into 0.
        if self._events:
            arrays.append(np.frombuffer(json.dumps(self._events).encode(), np.uint8))
        return array_key(*arrays)

    def add_gate(self, gate: Gate, points: list[Point]) -> None:
        if isinstance(gate, Fixed):
            self.structure += [-1, *gate.qubits]
            self._numbers.append(gate.matrix.ravel())
        else:
            self.structure += [-ord(gate.axis), *gate.qubits]
            self._numbers.append(np.array([gate.angle.bind_all(point) for point in points]))

    def add_steps(self, steps: Sequence[Step], points: list[Point]) -> None:
        for step in steps:
            if isinstance(step, Event):
                self._add_event(step, points)
            else:
                self.add_gate(step, points)

    def _note(self, *facts: Any) -> None:
        """The length of the structure so far places the event among the gates."""
        self._events.append([len(self.structure), *facts])

    def _add_event(self, event: Event, points: list[Point]) -> None:
        operation = event.instruction.operation
        qubits = sorted(event.qubits) if event.role is Role.BARRIER else event.qubits
        self._note(event.role.name, qubits, event.clbits)
        if event.role is Role.DELAY or isinstance(operation, BoxOp):
            self._note(_length_of(operation, points))
        if event.role is Role.CONTROL_FLOW:
            self._note(operation.name, classical_part(operation, event.place))
        if not isinstance(operation, ControlFlowOp):
            return
        if isinstance(operation, ForLoopOp):
            points = _with_counter(points, operation.params[1])
        for block in operation.blocks:
            self.add_steps(read_steps(block, from_zero=False), points)
            self._note("end")


def _length_of(operation: Any, points: list[Point]) -> list[Any]:
    """The unit and length of a delay or box. Twelve digits hide the rounding of a change of unit."""
    length = operation.duration
    if length is None or operation.unit == "expr":
        return [str(length)]
    lengths = [length.bind_all(point) for point in points] if is_symbolic(length) else [length]
    unit = "s" if operation.unit in UNIT_SECONDS else operation.unit
    scale = UNIT_SECONDS.get(operation.unit, 1.0)
    return [unit, *(f"{float(value) * scale:.12g}" for value in lengths)]


def _with_counter(points: list[Point], counter: Parameter | None) -> list[Point]:
    """Inside a loop, its counter is one more parameter."""
    if counter is None:
        return points
    spot = (len(points[0]) + 1) * _GOLDEN_RATIO % 1
    return [point | {counter: spot * scale} for point, scale in zip(points, _SCALES, strict=True)]
