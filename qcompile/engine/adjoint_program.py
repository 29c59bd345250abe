"""Lowers the trained part of a circuit to the steps and tables that `adjoint_kernels` runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from qcompile.engine.adjoint_gates import (
    DATA_PIECE,
    GENERATOR_SIZE,
    PIECE_SIZE,
    SHARED_PIECE,
    SPAN_SIZE,
)
from qcompile.engine.adjoint_kernels import KEEP_STATE, OBSERVE_PARITY, OBSERVE_TURN
from qcompile.engine.amplitudes import STRIDE
from qcompile.engine.fusion import Factor, Kind, Operation, idle_turn, spin_product
from qcompile.engine.program import Program, ProgramWriter, Register
from qcompile.engine.schedule import take_batch
from qcompile.engine.tape import Tape

Batch = list[Operation]

# Beyond this many bytes, copies of the state fall out of cache, and it is undone instead.
_MOST_KEPT_BYTES = 1 << 22


@dataclass(frozen=True)
class GateTable:
    """The turns and parities of a circuit, in the three groups that `adjoint_gates` describes.

    Attributes
    ----------
    gates
        The shared gates, the row factors and the row gates.
    first_row_factor, first_row_gate
        Where the second and third groups begin.
    spans, pieces, generators
        How the row gates are made of the others.
    """

    gates: list[Operation]
    first_row_factor: int
    first_row_gate: int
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
    # The kernel itself inverts a gate with factors, so its inverse here only reserves the place.
    inverse = {
        operation: replace(operation, matrix=operation.matrix.conj().T)
        for operation in applied + table.gates
    }
    writer = ProgramWriter(table.gates + [inverse[gate] for gate in table.gates])

    qubits = list(range(qubit_count))
    if from_zero:
        state = _product_state(first_turns, writer)
        batches.insert(0, first_turns)
    else:
        state = writer.register(qubits)
    # The adjoint follows the state, as if one more qubit chose between them.
    adjoint = writer.register(qubits)
    state_and_adjoint = Register(state.start, [*qubits, qubit_count])

    trained = [_trained(batch, tape) for batch in batches]
    keeps_copies = _should_keep_copies(batches, trained, table, state.size)
    observed = [state] * len(batches)  # where the backward pass finds the state after each batch
    for index, batch in enumerate(batches):
        if batch is not first_turns:
            writer.apply(batch, state)
        if keeps_copies and trained[index] and batch is not batches[-1]:
            observed[index] = writer.register(qubits)
            writer.mark(KEEP_STATE, observed[index], trained[index][0])
    forward_steps = len(writer.steps)

    undone = adjoint if keeps_copies else state_and_adjoint
    first_trained = next((index for index, gates in enumerate(trained) if gates), len(batches))
    for index in reversed(range(first_trained, len(batches))):
        for gate in trained[index]:
            code = OBSERVE_TURN if gate.kind is Kind.TURN else OBSERVE_PARITY
            writer.mark(code, observed[index], gate)
        if index > first_trained:
            writer.apply([inverse[operation] for operation in reversed(batches[index])], undone)

    program = writer.finish(np.float64, 0)
    return AdjointProgram(program, forward_steps, state.start, table, last_permutations)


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


def _product_state(turns: Sequence[Operation], writer: ProgramWriter) -> Register:
    """Write the steps that join the turns' states, by halves, so that only the last is large."""
    if len(turns) == 1:
        return writer.fresh_qubit(turns[0])
    half = len(turns) // 2
    low = _product_state(turns[:half], writer)
    high = _product_state(turns[half:], writer)
    return writer.join(low, high)


def _batches(pending: list[Operation], qubit_count: int) -> list[Batch]:
    """Empty `pending` into batches of one kind.

    A batch's turns are observed together, which is right only while no two are on one qubit.
    """
    batches: list[Batch] = []
    while taken := take_batch(pending, lambda operation: True, qubit_count):
        batches.append([])
        for operation in taken:
            is_repeated = any(other.qubits == operation.qubits for other in batches[-1])
            if operation.kind is Kind.TURN and is_repeated:
                batches.append([])
            batches[-1].append(operation)
    return batches


def _trained(batch: Batch, tape: Tape) -> list[Operation]:
    """Return the operations that depend on a weight."""
    return [operation for operation in batch if not tape.trained.isdisjoint(_slots(operation))]


def _slots(operation: Operation) -> list[int]:
    return [factor.column for factor in operation.factors]


def _should_keep_copies(
    batches: Sequence[Batch], trained: Sequence[Batch], table: GateTable, state_size: int
) -> bool:
    """Whether to copy the state after each trained batch, and not undo the gates on it."""
    if table.first_row_gate == len(table.gates):
        # The two ways round differently, and stored fits of such circuits must be reproducible.
        return False
    copies = sum(1 for gates in trained if gates)
    if copies * state_size * STRIDE * np.dtype(np.float64).itemsize > _MOST_KEPT_BYTES:
        return False
    # A run of permutations loses the phase that it gives |0…0⟩. If it also moves that state, its
    # inverse loses another phase, which is harmless only if the state and the adjoint share it.
    permutations = [gate for batch in batches for gate in batch if gate.kind is Kind.MONOMIAL]
    return all(abs(gate.matrix[0, 0]) > 0.5 for gate in permutations)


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
        first_row_factor=len(shared),
        first_row_gate=len(shared) + len(row_factors),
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
