"""A circuit as the compiler reads it: ZZ couplings, one-qubit gates, and whatever else is left."""

import cmath
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import CZGate, PhaseGate, RZGate, RZZGate

from qcompile.engine.fence_rule import fence_positions
from qcompile.engine.fusion import affecting
from qcompile.engine.meaning import definition_of, is_symbolic, own_matrix, unambiguous

QUARTER_TURN = math.pi / 2
_TURN_TOLERANCE = 1e-9  # in quarter turns
_DIAGONAL_TOLERANCE = 1e-12
_PHASE_GATES = {"rz", "p", "u1"}
_KEPT_AS_WRITTEN = {"measure", "barrier", "delay", "cx"}


class Coupling(NamedTuple):
    """The phase exp(i·angle) on the states in which two qubits differ.

    That is `rzz(angle)` but for a global phase. The lower qubit comes first.
    """

    qubits: tuple[int, ...]
    angle: Any
    diagonal: bool = True


class OtherStep(NamedTuple):
    """Any step but a coupling: a Qiskit operation, with the indices of its bits."""

    qubits: tuple[int, ...]
    operation: Any
    clbits: tuple[int, ...] = ()
    diagonal: bool = False


Step = Coupling | OtherStep


def quarter_turns(angle: Any) -> int | None:
    """Return the angle in quarter turns, from 0 to 3, or None if it is no whole number of them."""
    if is_symbolic(angle):
        return None
    turns = float(angle) / QUARTER_TURN
    nearest = round(turns)
    return nearest % 4 if abs(turns - nearest) < _TURN_TOLERANCE else None


def cz_count(angle: Any) -> int:
    """Return the CZs that a coupling of this angle takes by itself on a coupler: 0, 1 or 2."""
    turns = quarter_turns(angle)
    return 2 if turns is None else turns % 2


def is_dense(step: Step) -> bool:
    """Return whether the step is a gate on three or more qubits that is given by its matrix."""
    return isinstance(step, OtherStep) and len(step.qubits) > 2 and step.operation.name == "unitary"


def _phase_step(qubit: int, angle: Any) -> OtherStep:
    return OtherStep((qubit,), PhaseGate(angle), diagonal=True)


@dataclass(frozen=True)
class Steps:
    """A sequence of steps on `width` qubits. It equals its circuit, global phase included."""

    width: int
    items: list[Step]
    global_phase: Any = 0.0

    @classmethod
    def of(cls, circuit: QuantumCircuit) -> Steps:
        """Read a circuit, with its composite gates opened and its couplings recognised.

        Raises
        ------
        NotUnitaryError
            For control flow, and for any reset, since the steps may follow other gates.
        """
        circuit = unambiguous(circuit, from_zero=False)
        reader = _Reader()
        steps = reader.read(circuit, range(circuit.num_qubits), range(circuit.num_clbits))
        items = reader.join_cnot_pairs(steps)
        return cls(circuit.num_qubits, items, reader.global_phase)

    def for_outcomes(self, measured: Iterable[int]) -> Steps:
        """Return only the gates that can change the outcomes of the `measured` qubits.

        A phase on |0⟩, or just before measurement, cannot. Fences stay, and nothing is known across
        one: its qubits may be in any state after it, and count as read before it.
        """
        operations = [(_name_of(step), step.qubits) for step in self.items]
        fences = fence_positions(operations)
        fenced = [qubit for position in fences for qubit in self.items[position].qubits]

        gates: list[Step] = []
        active: set[int] = set()  # the qubits that may have left |0⟩
        for position, step in enumerate(self.items):
            if _name_of(step) in ("measure", "barrier") and position not in fences:
                continue
            if not step.diagonal:
                active.update(step.qubits)
            acted_on = [qubit for qubit in step.qubits if qubit in active]
            if isinstance(step, Coupling) and len(acted_on) == 1:
                gates.append(_phase_step(acted_on[0], step.angle))
            elif acted_on:
                gates.append(step)
        return Steps(self.width, affecting(gates, [*measured, *fenced]))

    def append_to(self, circuit: QuantumCircuit, wires: Sequence[int]) -> None:
        """Append the steps, with qubit q on `wires[q]` and each coupling in its cheapest form."""
        circuit.global_phase += self.global_phase
        for step in self.items:
            on = [wires[qubit] for qubit in step.qubits]
            if isinstance(step, OtherStep):
                circuit.append(step.operation, on, step.clbits, copy=False)
                continue
            turns = quarter_turns(step.angle)
            if turns is None:
                circuit.global_phase += step.angle / 2
                circuit.append(RZZGate(step.angle), on, copy=False)
            elif turns:
                circuit.p(turns * QUARTER_TURN, on)
                if turns % 2:
                    circuit.append(CZGate(), on, copy=False)


def _name_of(step: Step) -> str:
    return step.operation.name if isinstance(step, OtherStep) else "rzz"


class _Reader:
    """Turns instructions into steps, and sums the global phase that the steps leave out."""

    def __init__(self) -> None:
        self.global_phase: Any = 0.0

    def read(
        self, circuit: QuantumCircuit, qubits: Sequence[int], clbits: Sequence[int]
    ) -> Iterator[Step]:
        """Yield the steps of a circuit whose bits have these indices in the outermost one."""
        self.global_phase += circuit.global_phase
        index_of = dict(zip(circuit.qubits + circuit.clbits, [*qubits, *clbits], strict=True))
        for instruction in circuit.data:
            on = tuple(index_of[qubit] for qubit in instruction.qubits)
            bits = tuple(index_of[bit] for bit in instruction.clbits)
            operation = instruction.operation
            name = operation.name
            is_standard = instruction.is_standard_gate()
            diagonal = _diagonal_of(operation) if on and name not in _KEPT_AS_WRITTEN else None

            if is_standard and name == "rzz":
                self.global_phase -= operation.params[0] / 2
                yield Coupling(tuple(sorted(on)), operation.params[0])
            elif diagonal is not None and len(on) == 2:
                yield from self._split_diagonal(on, np.angle(diagonal).tolist())
            elif len(on) == 1 and (is_standard or name == "unitary"):
                is_phase = diagonal is not None or name in _PHASE_GATES
                yield OtherStep(on, operation, diagonal=is_phase)
            elif name in _KEPT_AS_WRITTEN or (name == "unitary" and len(on) > 2):
                yield OtherStep(on, operation, bits)
            else:
                yield from self.read(definition_of(operation), on, bits)

    def _split_diagonal(self, qubits: tuple[int, ...], phases: list[float]) -> Iterator[Step]:
        """Yield a diagonal two-qubit gate as a phase on each qubit and one coupling."""
        neither, first, second, both = phases  # by which qubits are 1
        angle = (first + second - both - neither) / 2
        self.global_phase += neither
        yield _phase_step(qubits[0], first - neither - angle)
        yield _phase_step(qubits[1], second - neither - angle)
        yield Coupling(tuple(sorted(qubits)), angle)

    def join_cnot_pairs(self, steps: Iterable[Step]) -> list[Step]:
        """Replace each two equal CNOTs that have only phases between them with a coupling."""
        result: list[Step | None] = []  # None marks a step that went into a coupling.
        # For each qubit, the positions of its last gate that is more than a phase on it, and of
        # the phases since.
        last_gate: dict[int, int] = {}
        phases_since: dict[int, list[int]] = {}
        for step in steps:
            if len(step.qubits) == 1 and step.diagonal:
                phases_since.setdefault(step.qubits[0], []).append(len(result))
                result.append(step)
                continue
            if _repeats_a_cnot(step, result, last_gate):
                control, target = step.qubits
                result[last_gate[control]] = None
                angle = 0.0
                for position in phases_since[target]:
                    phase = result[position]
                    assert isinstance(phase, OtherStep)
                    angle += self._relative_phase(phase.operation)
                    result[position] = None
                step = Coupling(tuple(sorted(step.qubits)), angle)
            for qubit in step.qubits:
                last_gate[qubit] = len(result)
                phases_since[qubit] = []
            result.append(step)
        return [step for step in result if step is not None]

    def _relative_phase(self, operation: Any) -> Any:
        """Return a diagonal gate's phase on |1⟩ over |0⟩. The rest goes to the global phase."""
        if operation.name in _PHASE_GATES:
            if isinstance(operation, RZGate):
                self.global_phase -= operation.params[0] / 2
            return operation.params[0]
        on_zero, on_one = map(cmath.phase, operation.to_matrix().diagonal())
        self.global_phase += on_zero
        return on_one - on_zero


def _diagonal_of(operation: Any) -> np.ndarray | None:
    """Return the diagonal of the operation's matrix, if it has a fixed and diagonal one."""
    matrix = own_matrix(operation)
    if matrix is None:
        return None
    diagonal = matrix.diagonal()
    largest_elsewhere = np.abs(matrix - np.diag(diagonal)).max()
    return diagonal if largest_elsewhere < _DIAGONAL_TOLERANCE else None


def _repeats_a_cnot(step: Step, earlier: list[Step | None], last_gate: dict[int, int]) -> bool:
    """Return whether the step is a CNOT, and the last gate on both its qubits is the same one."""
    if _name_of(step) != "cx":
        return False
    control, target = step.qubits
    position = last_gate.get(control)
    if position is None or position != last_gate.get(target):
        return False
    previous = earlier[position]
    return previous is not None and _name_of(previous) == "cx" and previous.qubits == step.qubits
