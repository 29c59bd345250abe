"""Lowers the trained part of a circuit to the steps and tables that `adjoint_kernels` runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from qcompile.engine import adjoint_steps
from qcompile.engine.adjoint_gates import (
    DATA_PIECE,
    GENERATOR_SIZE,
    PIECE_SIZE,
    SHARED_PIECE,
    SPAN_SIZE,
)
from qcompile.engine.amplitudes import STRIDE
from qcompile.engine.fusion import Factor, Kind, Operation, idle_turn, spin_product
from qcompile.engine.program import Program, ProgramWriter, Register
from qcompile.engine.schedule import take_batch
from qcompile.engine.tape import Tape
from qcompile.machine import slices

Batch = list[Operation]

# Beyond this many bytes, copies of the state fall out of cache, and it is undone instead.
_MOST_KEPT_BYTES = 1 << 22
# Fewer turns than this do not repay a layer's pass for the diagonals.
_LEAST_TURNS_A_LAYER = 6


@dataclass(frozen=True)
class GateTable:
    """The turns and parities of a circuit, in the three groups that `adjoint_gates` describes.

    Attributes
    ----------
    gates
        The shared gates, the row factors and the row gates.
    shared_gates, row_factors
        The sizes of the first two groups.
    spans, pieces, generators
        How the row gates are made of the others.
    """

    gates: list[Operation]
    shared_gates: int
    row_factors: int
    spans: np.ndarray
    pieces: np.ndarray
    generators: np.ndarray


@dataclass(frozen=True)
class AdjointProgram:
    """A circuit's forward and backward steps.

    Attributes
    ----------
    program
        The steps, with the tables that they read.
    forward_steps
        How many of the steps make the final state. The others are the backward pass.
    cost
        The number of operations on a state that the steps amount to.
    state_start
        Where the state lies in the work array, in amplitudes. Its adjoint follows it.
    table
        The gates that the steps name by number.
    last_permutations
        The fixed gates at the end that only permute basis states and change their phases. They have
        no steps, since renumbering the outcomes does the same.
    """

    program: Program
    forward_steps: int
    cost: int
    state_start: int
    table: GateTable
    last_permutations: list[Operation]


def lower_with_adjoint(
    operations: Sequence[Operation], qubit_count: int, tape: Tape, *, from_zero: bool
) -> AdjointProgram:
    """Return the program for some fused operations, whose columns are slots of the tape.

    With `from_zero`, which needs two qubits or more, the steps make the first state as a product of
    one-qubit states. Otherwise they expect to find it in place.
    """
    pending = list(operations)
    first_turns = _take_first_turns(pending, qubit_count) if from_zero else []
    batches = _batches(pending, qubit_count)
    last_permutations: list[Operation] = []
    while batches and batches[-1][0].kind is Kind.MONOMIAL:
        last_permutations = batches.pop() + last_permutations

    applied = first_turns + [operation for batch in batches for operation in batch]
    table = _gate_table([operation for operation in applied if operation.factors], tape)
    writer = _AdjointWriter(table, tape, qubit_count, first_turns, batches)
    return writer.program(last_permutations)


class _AdjointWriter:
    """Writes the forward steps and then the backward ones.

    Where no gate differs from row to row, each turn is applied, undone and observed by itself. The
    quicker ways round differently, and the stored fits of such circuits must be reproducible.
    """

    def __init__(
        self,
        table: GateTable,
        tape: Tape,
        qubit_count: int,
        first_turns: Batch,
        batches: list[Batch],
    ) -> None:
        self._table = table
        self._tape = tape
        self._qubits = list(range(qubit_count))
        self._first_turns = first_turns
        self._batches = batches
        self._trained = [_trained(batch, tape) for batch in batches]
        self._in_layers = table.row_factors > 0
        self._heads = 0
        # The kernel itself inverts a gate with factors, so this only reserves the inverse's place.
        self._inverses = {gate: replace(gate) for gate in table.gates}
        self._writer = ProgramWriter([*table.gates, *self._inverses.values()])

        self._halves: list[Register] = []
        if first_turns:
            self._halves = self._product_halves(first_turns)
            self._state = self._writer.join(*self._halves)
        else:
            self._state = self._writer.register(self._qubits)
        self._adjoint = self._writer.register(self._qubits)

    def program(self, last_permutations: list[Operation]) -> AdjointProgram:
        keeps_copies = self._should_keep_copies()
        observed = self._write_forward(keeps_copies)
        forward_steps = len(self._writer.steps)
        self._write_backward(observed, keeps_copies)
        return AdjointProgram(
            program=self._writer.finish(np.float64, 0),
            forward_steps=forward_steps,
            cost=len(self._writer.steps) - self._heads,
            state_start=self._state.start,
            table=self._table,
            last_permutations=last_permutations,
        )

    def _product_halves(self, turns: Batch) -> list[Register]:
        """Write the steps that make the states of the turns' lower and upper half from |0…0⟩."""
        middle = len(turns) // 2
        return [self._product(turns[:middle]), self._product(turns[middle:])]

    def _product(self, turns: Batch) -> Register:
        if len(turns) == 1:
            return self._writer.fresh_qubit(turns[0])
        return self._writer.join(*self._product_halves(turns))

    def _should_keep_copies(self) -> bool:
        """Whether to copy the state after each trained batch, and not undo the gates on it."""
        copies = sum(1 for gates in self._trained if gates)
        state_bytes = self._state.size * STRIDE * np.dtype(np.float64).itemsize
        if not self._in_layers or copies * state_bytes > _MOST_KEPT_BYTES:
            return False
        # A run of permutations loses the phase that it gives |0…0⟩. If it moves that state, its
        # inverse loses another phase, which is harmless only if the state and the adjoint share it.
        runs = [batch for batch in self._batches if batch[0].kind is Kind.MONOMIAL]
        return all(np.abs(gate.matrix[:, 0]).argmax() == 0 for run in runs for gate in run)

    def _write_forward(self, keeps_copies: bool) -> list[Register]:
        """Return where the backward pass will find the state after each batch."""
        observed = []
        for batch, trained in zip(self._batches, self._trained, strict=True):
            self._apply(batch, self._state)
            if keeps_copies and trained and batch is not self._batches[-1]:
                copy = self._writer.register(self._qubits)
                self._own_step(adjoint_steps.COPY, self._state, [(copy, trained[0])])
                observed.append(copy)
            else:
                observed.append(self._state)
        return observed

    def _write_backward(self, observed: list[Register], keeps_copies: bool) -> None:
        # The adjoint follows the state, as if one more qubit chose between them.
        both = Register(self._state.start, [*self._qubits, len(self._qubits)])
        undone = self._adjoint if keeps_copies else both
        trained_first_turns = _trained(self._first_turns, self._tape)
        left = len(trained_first_turns) + sum(map(len, self._trained))
        for index in reversed(range(len(self._batches))):
            self._observe(self._trained[index], observed[index], self._adjoint)
            left -= len(self._trained[index])
            if not left:
                return
            self._apply([self._inverse(gate) for gate in reversed(self._batches[index])], undone)
        if not keeps_copies:
            self._observe(trained_first_turns, self._state, self._adjoint)
        elif trained_first_turns:
            self._observe_halves(trained_first_turns)

    def _observe_halves(self, turns: Batch) -> None:
        """Observe the first turns on the halves of the product state, which are far smaller."""
        adjoints = [self._writer.register(half.qubits) for half in self._halves]
        members = [
            (register, self._first_turns[register.qubits[0]])
            for register in self._halves + adjoints
        ]
        self._own_step(adjoint_steps.SPLIT_ADJOINT, self._adjoint, members)
        for half, adjoint in zip(self._halves, adjoints, strict=True):
            self._observe([turn for turn in turns if turn.qubits[0] in half.qubits], half, adjoint)

    def _inverse(self, gate: Operation) -> Operation:
        if gate.factors:
            return self._inverses[gate]
        return replace(gate, matrix=gate.matrix.conj().T)

    def _apply(self, batch: Batch, register: Register) -> None:
        is_layer = batch[0].kind is Kind.TURN and len(batch) >= _LEAST_TURNS_A_LAYER
        if not (is_layer and self._in_layers):
            self._writer.apply(batch, register)
            return
        for part in slices(len(batch), adjoint_steps.MOST_TURNS_A_LAYER):
            members = [(register, turn) for turn in batch[part]]
            self._own_step(adjoint_steps.TURN_LAYER, register, members)

    def _observe(self, gates: Batch, state: Register, adjoint: Register) -> None:
        if not gates:
            return
        if gates[0].kind is Kind.PARITY:
            code = adjoint_steps.OBSERVE_PARITIES
        elif self._in_layers and len(gates) > 1:
            code = adjoint_steps.OBSERVE_LAYER
        else:
            code = adjoint_steps.OBSERVE_TURNS
        self._own_step(code, adjoint, [(state, gate) for gate in gates])

    def _own_step(
        self, code: int, head: Register, members: Sequence[tuple[Register, Operation]]
    ) -> None:
        """Write a step of `adjoint_steps`. Each mark names a gate, though not each is read."""
        self._heads += 1
        self._writer.mark(code, head, members[0][1])
        for register, gate in members:
            self._writer.mark(adjoint_steps.MEMBER, register, gate)


def _take_first_turns(pending: list[Operation], qubit_count: int) -> list[Operation]:
    """Remove and return the turn with which each qubit begins, or an idle one if it has none."""
    first: dict[int, Operation] = {}
    for operation in pending:
        for qubit in operation.qubits:
            if qubit not in first:
                first[qubit] = operation if operation.kind is Kind.TURN else idle_turn(qubit)
    turns = [first.get(qubit) or idle_turn(qubit) for qubit in range(qubit_count)]
    pending[:] = [operation for operation in pending if operation not in turns]
    return turns


def _batches(pending: list[Operation], qubit_count: int) -> list[Batch]:
    """Empty `pending` into batches of one kind.

    A batch's turns are observed together, which is right only while no two are on one qubit.
    """
    batches: list[Batch] = []
    while taken := take_batch(pending, lambda operation: True, qubit_count):
        batches.append([])
        for operation in taken:
            earlier = (other.qubits for other in batches[-1])
            if operation.kind is Kind.TURN and operation.qubits in earlier:
                batches.append([])
            batches[-1].append(operation)
    return batches


def _trained(batch: Batch, tape: Tape) -> list[Operation]:
    """Return the operations that depend on a weight."""
    return [operation for operation in batch if not tape.trained.isdisjoint(_slots(operation))]


def _slots(operation: Operation) -> list[int]:
    return [factor.column for factor in operation.factors]


def _gate_table(gates: Sequence[Operation], tape: Tape) -> GateTable:
    """Sort the gates into shared and row gates, and cut the row gates into pieces."""
    shared = [gate for gate in gates if tape.varying.isdisjoint(_slots(gate))]
    row_gates = [gate for gate in gates if not tape.varying.isdisjoint(_slots(gate))]
    row_factors: dict[Factor, Operation] = {}  # One that recurs in several layers is made once.
    pieces: list[Operation] = []
    spans = []
    for gate in row_gates:
        first = len(pieces)
        for varies, run in groupby(gate.factors, lambda factor: factor.column in tape.varying):
            if varies:
                for factor in run:
                    pieces.append(row_factors.setdefault(factor, replace(gate, factors=[factor])))
            else:
                shared.append(replace(gate, factors=list(run)))
                pieces.append(shared[-1])
        trained = _trained(pieces[first:], tape)
        first_trained = pieces.index(trained[0], first) if trained else len(pieces)
        spans.append((first, first_trained, len(pieces)))

    ordered = [*shared, *row_factors.values(), *row_gates]
    number_of = {gate: number for number, gate in enumerate(ordered)}
    piece_entries = [(number_of[piece], _gradient_slot(piece, tape)) for piece in pieces]
    generators = [_generator(piece.factors[0]) for piece in pieces]
    return GateTable(
        gates=ordered,
        shared_gates=len(shared),
        row_factors=len(row_factors),
        spans=np.array(spans, np.int64).reshape(-1, SPAN_SIZE),
        pieces=np.array(piece_entries, np.int64).reshape(-1, PIECE_SIZE),
        generators=np.array(generators, np.float64).reshape(-1, GENERATOR_SIZE),
    )


def _gradient_slot(piece: Operation, tape: Tape) -> int:
    """Return the slot to which a piece adds its gradient, or the mark of why it has none."""
    slot = piece.factors[0].column
    if slot not in tape.varying:
        return SHARED_PIECE
    return slot if slot in tape.trained else DATA_PIECE


def _generator(factor: Factor) -> tuple[float, float, float]:
    """Return scale·moved·rest⁻¹, as `adjoint_gates` reads it."""
    rest_inverse = factor.rest[0].conjugate(), -factor.rest[1]
    a, b = spin_product(factor.moved, rest_inverse)
    return factor.scale * a.imag, factor.scale * b.real, factor.scale * b.imag
