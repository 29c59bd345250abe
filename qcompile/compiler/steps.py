"""A circuit as the compiler reads it: ZZ couplings, one-qubit gates, and whatever else is left."""

import cmath
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import CZGate, PhaseGate, RZGate, RZZGate

from qcompile.engine.fence_rule import fence_positions
from qcompile.engine.fusion import affecting
from qcompile.engine.meaning import definition_of, is_symbolic, own_matrix, unambiguous

QUARTER_TURN = math.pi / 2
_EXACT = 1e-9
_PHASE_GATES = {"rz", "p", "u1"}
_KEPT = {"measure", "barrier", "delay", "cx"}


class Coupling(NamedTuple):
    """The phase exp(i·angle) on the states in which the two qubits differ: `rzz(angle)` but for a global phase."""

    qubits: tuple[int, ...]
    angle: Any
    diagonal: bool = True


class Other(NamedTuple):
    qubits: tuple[int, ...]
    operation: Any
    clbits: tuple[int, ...] = ()
    diagonal: bool = False


Step = Coupling | Other


def quarter_turns(angle: Any) -> int | None:
    """The angle in quarter turns, from 0 to 3, if it is a whole number of them."""
    if is_symbolic(angle):
        return None
    turns = float(angle) / QUARTER_TURN
    return round(turns) % 4 if abs(turns - round(turns)) < _EXACT else None


def direct_cost(angle: Any) -> int:
    """The CZs that a coupling takes by itself, on a coupler."""
    turns = quarter_turns(angle)
    return 2 if turns is None else turns % 2


def phase_step(qubit: int, angle: Any) -> Other:
    return Other((qubit,), PhaseGate(angle), diagonal=True)


def is_dense(step: Step) -> bool:
    return isinstance(step, Other) and len(step.qubits) > 2 and step.operation.name == "unitary"


@dataclass
class Steps:
    """Equal to its circuit, global phase included."""

    width: int
    items: list[Step] = field(default_factory=list)
    phase: Any = 0.0

    @classmethod
    def of(cls, circuit: QuantumCircuit) -> "Steps":
        """Raises `NotUnitaryError` for any reset, since steps may follow other gates."""
        circuit = unambiguous(circuit, from_zero=False)
        steps = cls(circuit.num_qubits)
        steps.items = _with_cnot_pairs_joined(
            steps, steps._read(circuit, range(circuit.num_qubits), range(circuit.num_clbits))
        )
        return steps

    def _read(
        self, circuit: QuantumCircuit, qubits: Sequence[int], clbits: Sequence[int]
    ) -> Iterator[Step]:
        self.phase += circuit.global_phase
        place = dict(zip(circuit.qubits + circuit.clbits, [*qubits, *clbits], strict=True))
        for instruction in circuit.data:
            on, bits = (
                tuple(place[bit] for bit in part)
                for part in (instruction.qubits, instruction.clbits)
            )
            operation, standard = instruction.operation, instruction.is_standard_gate()
            matrix = None if operation.name in _KEPT or not on else own_matrix(operation)
            diagonal = matrix is not None and bool(
                np.abs(matrix - np.diag(matrix.diagonal())).max() < 1e-12
            )
            if standard and operation.name == "rzz":
                self.phase -= operation.params[0] / 2
                yield Coupling(tuple(sorted(on)), operation.params[0])
            elif diagonal and matrix is not None and len(on) == 2:
                yield from self._diagonal(on, np.angle(matrix.diagonal()).tolist())
            elif len(on) == 1 and (standard or operation.name == "unitary"):
                yield Other(on, operation, (), diagonal or operation.name in _PHASE_GATES)
            elif operation.name in _KEPT or (operation.name == "unitary" and len(on) > 2):
                yield Other(on, operation, bits)
            else:
                yield from self._read(definition_of(operation), on, bits)

    def _diagonal(self, qubits: tuple[int, ...], phases: list[float]) -> Iterator[Step]:
        none, first, second, both = phases
        angle = (first + second - both - none) / 2
        self.phase += none
        yield from (
            phase_step(qubit, alone - none - angle)
            for qubit, alone in zip(qubits, (first, second), strict=True)
        )
        yield Coupling(tuple(sorted(qubits)), angle)

    def for_outcomes(self, measured: Iterable[int]) -> "Steps":
        """Only the gates that can change the outcomes: none that act on |0⟩ or just before measurement by a phase.

        Fences stay, and nothing is known across one: its qubits may be in any state after it, and are read before it.
        """
        names = [step.operation.name if isinstance(step, Other) else "rzz" for step in self.items]
        fences = fence_positions(
            [(name, step.qubits) for name, step in zip(names, self.items, strict=True)]
        )
        fenced = [qubit for position in fences for qubit in self.items[position].qubits]
        gates, mixed = [], set[int]()
        for position, step in enumerate(self.items):
            if names[position] in ("measure", "barrier") and position not in fences:
                continue
            if not step.diagonal:
                mixed.update(step.qubits)
            if live := [qubit for qubit in step.qubits if qubit in mixed]:
                gates.append(
                    phase_step(live[0], step.angle)
                    if isinstance(step, Coupling) and len(live) == 1
                    else step
                )
        return Steps(self.width, affecting(gates, [*measured, *fenced]))

    def append_to(self, circuit: QuantumCircuit, wires: Sequence[int]) -> None:
        """With each coupling in its cheapest form."""
        circuit.global_phase += self.phase
        for step in self.items:
            on = [wires[qubit] for qubit in step.qubits]
            if isinstance(step, Other):
                circuit.append(step.operation, on, step.clbits, copy=False)
            elif (turns := quarter_turns(step.angle)) is None:
                circuit.global_phase += step.angle / 2
                circuit.append(RZZGate(step.angle), on, copy=False)
            elif turns:
                circuit.p(turns * QUARTER_TURN, on)
                if turns % 2:
                    circuit.append(CZGate(), on, copy=False)


def _phase_angle(steps: Steps, operation: Any) -> Any:
    """The phase that a diagonal gate puts on 1. What it puts on both states goes to the global phase."""
    if operation.name in _PHASE_GATES:
        steps.phase -= operation.params[0] / 2 if isinstance(operation, RZGate) else 0
        return operation.params[0]
    zero, one = map(cmath.phase, operation.to_matrix().diagonal())
    steps.phase += zero
    return one - zero


def _with_cnot_pairs_joined(steps: Steps, items: Iterable[Step]) -> list[Step]:
    """Two equal CNOTs with only phases between them are a coupling."""
    result: list[Step | None] = []
    opened: dict[
        int, int
    ] = {}  # qubit → the index of its last gate that is more than a phase on it
    phases: dict[int, list[int]] = {}  # qubit → the indices of the phases since
    for step in items:
        if len(step.qubits) == 1 and step.diagonal:
            phases.setdefault(step.qubits[0], []).append(len(result))
        elif (
            isinstance(step, Other)
            and step.operation.name == "cx"
            and _closes(step, result, opened)
        ):
            result[opened[step.qubits[0]]], angle = None, 0.0
            for index in phases.pop(step.qubits[1], []):
                angle += _phase_angle(steps, result[index][1])  # type: ignore[index]
                result[index] = None
            step = Coupling(tuple(sorted(step.qubits)), angle)
        if len(step.qubits) > 1 or not step.diagonal:
            for qubit in step.qubits:
                opened[qubit], phases[qubit] = len(result), []
        result.append(step)
    return [step for step in result if step is not None]


def _closes(cnot: Other, earlier: list[Step | None], opened: dict[int, int]) -> bool:
    control, target = (opened.get(qubit) for qubit in cnot.qubits)
    first = earlier[control] if control is not None and control == target else None
    return isinstance(first, Other) and first.operation.name == "cx" and first.qubits == cnot.qubits
