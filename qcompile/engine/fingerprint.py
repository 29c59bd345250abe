"""A hash of what a circuit does, whatever the machine and however Qiskit writes the circuit down.

Counts that were paid for are found by it, so a circuit of gates and final measurements must keep
its fingerprint in every release.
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

# Linear algebra differs between machines in the last few bits, so numbers are rounded.
_DECIMALS = 8
# Its multiples cover a unit interval evenly, and never repeat.
_GOLDEN_RATIO = 0.6180339887498949
# The sizes of the three probes: small, negative and large.
_PROBE_SCALES = (0.9, -0.7, 11.0)
# Starts a fixed gate in the hashed structure. Its sign sets it apart from any qubit's index.
_FIXED_GATE_MARK = -1

# A fixed value for each parameter, at which symbolic angles are evaluated.
_Probe = dict[Parameter, float]


def fingerprint(circuit: QuantumCircuit) -> str:
    """Return a hash of the circuit's gates, measurements, resets, control flow, delays, barriers.

    Symbolic angles count by their values at three fixed settings of the parameters. Names do not
    count, nor does a reset of a fresh qubit, or a barrier that only measurements follow.
    """
    probes = _probes(circuit.parameters)
    try:
        steps = _without_idle_barriers(read_steps(circuit))
        return _of_gates_alone(circuit, steps, probes) or _of_every_step(circuit, steps, probes)
    except NeedsValuesError:
        bound = [fingerprint(circuit.assign_parameters(probe)) for probe in probes]
        return key_of(parameters=circuit.num_parameters, bound=bound)


def _probes(parameters: Sequence[Parameter]) -> list[_Probe]:
    """Return the three probes. In each of them, no two parameters have the same value."""
    fractions = _golden_fraction(np.arange(1, len(parameters) + 1))
    probes = []
    for scale in _PROBE_SCALES:
        values = (fractions * scale).tolist()
        probes.append(dict(zip(parameters, values, strict=True)))
    return probes


def _with_loop_counter(probes: list[_Probe], counter: Parameter | None) -> list[_Probe]:
    """Return the probes for the body of a loop, where its counter is one more parameter."""
    if counter is None:
        return probes
    fraction = _golden_fraction(len(probes[0]) + 1)
    return [
        probe | {counter: fraction * scale}
        for probe, scale in zip(probes, _PROBE_SCALES, strict=True)
    ]


def _golden_fraction(position: int | np.ndarray) -> Any:
    """Return a number between 0 and 1 for the parameter at each position, counted from 1."""
    return position * _GOLDEN_RATIO % 1


def _without_idle_barriers(steps: list[Step]) -> list[Step]:
    """Drop the barriers that only measurements follow, such as that of `measure_all`."""
    barriers = (
        index
        for index, step in enumerate(steps)
        if isinstance(step, Event) and step.role is Role.BARRIER
    )
    first_barrier = next(barriers, len(steps))
    kept = steps[:first_barrier]
    rest = steps[first_barrier:]

    names = [step.role.name.lower() if isinstance(step, Event) else "gate" for step in rest]
    fences = fence_positions([(name, step.qubits) for name, step in zip(names, rest, strict=True)])
    for position, step in enumerate(rest):
        if names[position] != "barrier" or position in fences:
            kept.append(step)
    return kept


def _of_gates_alone(
    circuit: QuantumCircuit, steps: Sequence[Step], probes: list[_Probe]
) -> str | None:
    """Hash a circuit that is only gates and final measurements. Return None for any other."""
    if any(isinstance(step, Event) and step.role is not Role.MEASURE for step in steps):
        return None
    try:
        unitary = gate_list(circuit, steps)
    except NotUnitaryError:
        return None

    header = [circuit.num_parameters, unitary.bits]
    for bit, qubit in sorted(unitary.measured.items()):
        header += [bit, qubit]
    digest = _Digest(header)
    for gate in unitary.gates:
        digest.add_gate(gate, probes)
    return digest.key()


def _of_every_step(circuit: QuantumCircuit, steps: Sequence[Step], probes: list[_Probe]) -> str:
    """Hash any circuit, with each event in its place among the gates."""
    digest = _Digest([circuit.num_parameters, outcome_bits(circuit)])
    digest.add_steps(steps, probes)
    return digest.key()


class _Digest:
    """Collects what is hashed.

    That is whole numbers for the structure, which start with `header`; the gates' complex numbers;
    and some facts about each event.
    """

    def __init__(self, header: list[int]) -> None:
        self._structure = list(header)
        self._numbers = [np.zeros(0, complex)]
        self._events: list[Any] = []

    def key(self) -> str:
        """Return the hash of all that was added."""
        structure = np.array(self._structure, "<i8")
        numbers = np.concatenate(self._numbers).view(float)
        rounded = numbers.round(_DECIMALS) + 0.0  # Adding 0 turns −0 into 0.
        if not self._events:
            return array_key(structure, rounded)
        events = np.frombuffer(json.dumps(self._events).encode(), np.uint8)
        return array_key(structure, rounded, events)

    def add_gate(self, gate: Gate, probes: list[_Probe]) -> None:
        """Add a fixed gate by its matrix, or a rotation by its angle at each probe."""
        if isinstance(gate, Fixed):
            self._structure += [_FIXED_GATE_MARK, *gate.qubits]
            self._numbers.append(gate.matrix.ravel())
        else:
            axis_mark = -ord(gate.axis)
            self._structure += [axis_mark, *gate.qubits]
            self._numbers.append(np.array([gate.angle.bind_all(probe) for probe in probes]))

    def add_steps(self, steps: Sequence[Step], probes: list[_Probe]) -> None:
        """Add gates and events in their order."""
        for step in steps:
            if isinstance(step, Event):
                self._add_event(step, probes)
            else:
                self.add_gate(step, probes)

    def _add_event(self, event: Event, probes: list[_Probe]) -> None:
        operation = event.instruction.operation
        qubits = sorted(event.qubits) if event.role is Role.BARRIER else event.qubits
        self._add_facts(event.role.name, qubits, event.clbits)
        if event.role is Role.DELAY or isinstance(operation, BoxOp):
            self._add_facts(_duration_of(operation, probes))
        if event.role is Role.CONTROL_FLOW:
            self._add_facts(operation.name, classical_part(operation, event.bit_indices))
        if isinstance(operation, ControlFlowOp):
            self._add_blocks(operation, probes)

    def _add_blocks(self, operation: ControlFlowOp, probes: list[_Probe]) -> None:
        if isinstance(operation, ForLoopOp):
            _indices, counter, _body = operation.params
            probes = _with_loop_counter(probes, counter)
        for block in operation.blocks:
            self.add_steps(read_steps(block, from_zero=False), probes)
            self._add_facts("end")

    def _add_facts(self, *facts: Any) -> None:
        # The length of the structure so far places the event among the gates.
        self._events.append([len(self._structure), *facts])


def _duration_of(operation: Any, probes: list[_Probe]) -> list[str]:
    """Return the unit of a delay or box, and its duration: one at each probe if it is symbolic."""
    duration = operation.duration
    if duration is None or operation.unit == "expr":
        return [str(duration)]
    values = [duration]
    if is_symbolic(duration):
        values = [duration.bind_all(probe) for probe in probes]

    unit = "s" if operation.unit in UNIT_SECONDS else operation.unit
    scale = UNIT_SECONDS.get(operation.unit, 1.0)
    # Twelve digits hide the rounding of a change of unit.
    return [unit, *(f"{float(value) * scale:.12g}" for value in values)]
