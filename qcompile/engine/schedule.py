"""Orders operations into batches, and decides when registers join and which qubits lie in lanes.

Each qubit starts as a register of its own, and registers join only when a gate spans them. While
registers are small, a step runs on a whole tile of rows, one in each lane. A state of more than
TILE_QUBITS qubits is finished a row at a time, with a few of its qubits in the lanes.
"""

import math
from collections.abc import Callable, Iterable, Sequence

from numpy.typing import DTypeLike

from qcompile.engine.fusion import Kind, Operation, idle_turn
from qcompile.engine.lanes import LANE_BITS, LANES
from qcompile.engine.program import PARITY_TABLE_QUBITS, Program, ProgramWriter, Register

# A tile of 12 qubits is 32 kB a lane, which stays in a core's second-level cache.
TILE_QUBITS = 12

_MONOMIAL_TABLE_QUBITS = 12
_LOOKAHEAD = 1024  # operations


def take_batch(
    pending: list[Operation], allowed: Callable[[Operation], bool], width: int
) -> list[Operation]:
    """Remove and return operations of one kind that can run next. There may be none.

    An operation can run ahead of those that it commutes with: they share no qubit, or both are
    diagonal.

    Parameters
    ----------
    pending : list of Operation
        What has yet to run, in time order.
    allowed : callable
        Has the last word on each operation: one that it accepts is in the batch.
    width : int
        The number of qubits in the state.
    """
    # A batch of these kinds becomes a table, which must span only a few qubits.
    most_qubits = {
        Kind.MONOMIAL: _MONOMIAL_TABLE_QUBITS,
        Kind.PARITY: max(2, min(PARITY_TABLE_QUBITS, width - 4)),
    }
    batch: list[Operation] = []
    batch_qubits: set[int] = set()
    skipped: list[Operation] = []
    closed_to_mixing: set[int] = set()  # qubits that a skipped operation touches
    closed_to_all: set[int] = set()  # qubits on which a skipped operation is not diagonal

    def fits_batch(operation: Operation) -> bool:
        if not batch:
            return True
        if operation.kind is not batch[0].kind:
            return False
        return len(batch_qubits.union(operation.qubits)) <= most_qubits.get(operation.kind, width)

    for operation in pending[:_LOOKAHEAD]:
        qubits = operation.qubits
        closed = closed_to_all if operation.diagonal else closed_to_mixing
        if closed.isdisjoint(qubits) and fits_batch(operation) and allowed(operation):
            batch.append(operation)
            batch_qubits.update(qubits)
            continue
        skipped.append(operation)
        closed_to_mixing.update(qubits)
        if not operation.diagonal:
            closed_to_all.update(qubits)
            if len(closed_to_all) == width:
                break
    examined = len(batch) + len(skipped)
    pending[:examined] = skipped
    return batch


def columns_per_read(kept_qubits: int) -> int:
    """Return how many columns of the result one read fills. The kernel writes whole vectors."""
    return max(1 << kept_qubits, LANES)


def lower(
    operations: Sequence[Operation], kept: Sequence[int], reads: Sequence[int], precision: DTypeLike
) -> Program:
    """Return the program that runs the operations from |0…0⟩, and then reads the state.

    Parameters
    ----------
    operations : sequence of Operation
        The circuit, in time order.
    kept : sequence of int
        The qubits that are read, from the lowest bit of an outcome up.
    reads : sequence of int
        The quantities of `read_kernels` to write, side by side, in each row of the result.
    precision : dtype
        float32 or float64.
    """
    first_turns, pending = _split_off_first_turns(operations, kept)
    later_gates = [operation for operation in pending if operation.factors]
    writer = ProgramWriter([*first_turns.values(), *later_gates])
    registers = {qubit: writer.fresh_qubit(first_turns[qubit]) for qubit in sorted(first_turns)}
    width = len(registers)

    # Small groups go first, so that as much as possible is done before the state grows.
    group_counts = (3, 2, 1) if width > TILE_QUBITS else (2, 1)
    for groups in group_counts:
        limit = min(math.ceil(width / groups), TILE_QUBITS)
        _run_on_tile(pending, registers, limit, writer)

    widest_gate = max((len(operation.qubits) for operation in pending), default=0)
    leaves_lanes_no_room = widest_gate > width - 2 * LANE_BITS + 1
    if width <= TILE_QUBITS or leaves_lanes_no_room:
        _run_on_tile(pending, registers, width, writer)
        state = _joined(registers.values(), writer)
        tile_steps = len(writer.steps)
        kept_in_register = kept
    else:
        low, high = _two_halves(registers.values(), writer)
        tile_steps = len(writer.steps)
        state = _run_on_row(pending, low, high, list(kept[:LANE_BITS]), writer)
        kept_in_register = kept[LANE_BITS:]

    for number, quantity in enumerate(reads):
        writer.read(state, kept_in_register, quantity, number * columns_per_read(len(kept)))
    return writer.finish(precision, tile_steps)


def _split_off_first_turns(
    operations: Sequence[Operation], kept: Sequence[int]
) -> tuple[dict[int, Operation], list[Operation]]:
    """Return the turn that each qubit starts with, which may be idle, and the other operations."""
    first_turns: dict[int, Operation] = {}
    others = []

    def start_idle(qubits: Sequence[int]) -> None:
        for qubit in qubits:
            if qubit not in first_turns:
                first_turns[qubit] = idle_turn(qubit)

    for operation in operations:
        if operation.kind is Kind.TURN and operation.qubits[0] not in first_turns:
            first_turns[operation.qubits[0]] = operation
        else:
            others.append(operation)
            start_idle(operation.qubits)
    start_idle(kept)
    return first_turns, others


def _joined(registers: Iterable[Register], writer: ProgramWriter) -> Register:
    """Join registers, which may repeat. The smallest go first, so only the last join is large."""
    parts = list(dict.fromkeys(registers))
    while len(parts) > 1:
        smallest, second, *rest = sorted(parts, key=lambda register: register.size)
        parts = [writer.join(second, smallest), *rest]
    return parts[0]


def _two_halves(registers: Iterable[Register], writer: ProgramWriter) -> tuple[Register, Register]:
    """Join registers, which may repeat, into two of similar size. The larger is returned first."""

    def qubit_count(half: list[Register]) -> int:
        return sum(len(register.qubits) for register in half)

    larger: list[Register] = []
    smaller: list[Register] = []
    for register in sorted(dict.fromkeys(registers), key=lambda register: -register.size):
        smaller.append(register)
        if qubit_count(smaller) > qubit_count(larger):
            larger, smaller = smaller, larger
    return _joined(larger, writer), _joined(smaller, writer)


def _run_on_tile(
    pending: list[Operation], registers: dict[int, Register], limit: int, writer: ProgramWriter
) -> None:
    """Apply all that can run while no register grows beyond `limit` qubits.

    What runs leaves `pending`, and `registers` follows each qubit to its new register.
    """
    # The qubits that will share each qubit's register once the batch in hand has run.
    groups = {qubit: frozenset(register.qubits) for qubit, register in registers.items()}

    def join_if_small(operation: Operation) -> bool:
        group = groups[operation.qubits[0]]
        if group.issuperset(operation.qubits):
            return True
        joined = group.union(*(groups[qubit] for qubit in operation.qubits))
        if len(joined) > limit:
            return False
        groups.update(dict.fromkeys(joined, joined))
        return True

    while pending:
        batch = take_batch(pending, join_if_small, len(registers))
        if not batch:
            break
        by_group: dict[frozenset[int], list[Operation]] = {}
        for operation in batch:
            by_group.setdefault(groups[operation.qubits[0]], []).append(operation)
        for group, operations in by_group.items():
            register = _joined([registers[qubit] for qubit in sorted(group)], writer)
            registers.update(dict.fromkeys(group, register))
            writer.apply(operations, register)


def _next_lanes(qubits: list[int], pending: list[Operation], last_lanes: list[int]) -> list[int]:
    """Choose which of the qubits go into the lanes: those that are needed latest.

    Among equals, it prefers `last_lanes`, which must end up there.
    """
    uses = (qubit for operation in pending[:_LOOKAHEAD] for qubit in operation.qubits)
    by_first_use = list(dict.fromkeys(uses))

    def urgency(qubit: int) -> tuple[int, bool]:
        wait = by_first_use.index(qubit) if qubit in by_first_use else len(by_first_use)
        return -wait, qubit not in last_lanes

    chosen = sorted(qubits, key=urgency)[:LANE_BITS]
    return last_lanes if set(chosen) == set(last_lanes) else chosen


def _run_on_row(
    pending: list[Operation],
    low: Register,
    high: Register,
    last_lanes: list[int],
    writer: ProgramWriter,
) -> Register:
    """Join two halves into one row's state, apply all that is pending to it, and return it.

    It ends with the qubits `last_lanes` in the lanes, in that order.
    """
    lanes = _next_lanes(low.qubits, pending, last_lanes)
    state = writer.join(writer.take_lane(low, lanes), high)
    width = len(state.qubits) + LANE_BITS

    def avoids_lanes(operation: Operation) -> bool:
        return set(operation.qubits) <= set(state.qubits)

    while pending:
        batch = take_batch(pending, avoids_lanes, width)
        if batch:
            writer.apply(batch, state)
            continue
        next_lanes = _next_lanes(state.qubits, pending, last_lanes)
        writer.exchange(state, next_lanes, lanes)
        lanes = next_lanes

    if lanes == last_lanes:
        return state
    if set(lanes) & set(last_lanes):
        # An exchange replaces all of the lanes' qubits, so those that must return leave first.
        others = [qubit for qubit in state.qubits if qubit not in last_lanes][:LANE_BITS]
        writer.exchange(state, others, lanes)
        lanes = others
    writer.exchange(state, last_lanes, lanes)
    return state
