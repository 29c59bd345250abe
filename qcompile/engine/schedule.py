"""Orders operations into batches, and decides when registers join and which qubits lie in the lanes."""

import math
from collections.abc import Callable, Iterable, Sequence

from numpy.typing import DTypeLike

from qcompile.engine.fusion import Kind, Operation, idle_turn
from qcompile.engine.lanes import LANE_BITS
from qcompile.engine.program import PARITY_TABLE_QUBITS, Program, ProgramWriter, Register

# A tile of 12 qubits is 32 kB a lane, which stays in a core's second-level cache.
TILE_QUBITS = 12
_TABLE_QUBITS = 12
_LOOKAHEAD = 1024


def take_batch(
    pending: list[Operation], allowed: Callable[[Operation], bool], width: int
) -> list[Operation]:
    """Remove and return the allowed operations of one kind that can run next, on a state of `width` qubits."""
    batch: list[Operation] = []
    left: list[Operation] = []
    held: set[int] = set()  # qubits that something left behind mixes
    phased: set[int] = set()  # qubits that something left behind touches: only phases may pass
    touched: set[int] = set()
    limits = {
        Kind.MONOMIAL: _TABLE_QUBITS,
        Kind.PARITY: max(2, min(PARITY_TABLE_QUBITS, width - 4)),
    }
    for operation in pending[:_LOOKAHEAD]:
        qubits = operation.qubits
        if (
            (not batch or operation.kind is batch[0].kind)
            and (held if operation.diagonal else phased).isdisjoint(qubits)
            and (not batch or len(touched.union(qubits)) <= limits.get(operation.kind, width))
            and allowed(operation)
        ):
            batch.append(operation)
            touched.update(qubits)
            continue
        left.append(operation)
        phased.update(qubits)
        if not operation.diagonal:
            held.update(qubits)
            if len(held) == width:
                break
    pending[: len(batch) + len(left)] = left
    return batch


def lower(
    operations: Sequence[Operation], kept: Sequence[int], reads: Sequence[int], precision: DTypeLike
) -> Program:
    """The program that runs the operations from |0…0⟩, then reads the qubits `kept` once for each of `reads`."""
    first: dict[int, Operation] = {}
    pending = []
    for operation in operations:
        if operation.kind is Kind.TURN and operation.qubits[0] not in first:
            first[operation.qubits[0]] = operation
            continue
        pending.append(operation)
        first.update({qubit: idle_turn(qubit) for qubit in operation.qubits if qubit not in first})
    first.update({qubit: idle_turn(qubit) for qubit in kept if qubit not in first})
    writer = ProgramWriter(
        [*first.values(), *(operation for operation in pending if operation.factors)]
    )
    registers = {qubit: writer.fresh_qubit(first[qubit]) for qubit in sorted(first)}
    width = len(registers)

    # Small groups go first, so that as much as possible is done before the state grows.
    for parts in (3, 2, 1) if width > TILE_QUBITS else (2, 1):
        _run_on_tile(pending, registers, min(math.ceil(width / parts), TILE_QUBITS), writer)
    widest = max((len(operation.qubits) for operation in pending), default=0)
    if (
        width <= TILE_QUBITS or widest > width - 2 * LANE_BITS + 1
    ):  # Such a gate leaves the lanes nowhere to go.
        _run_on_tile(pending, registers, width, writer)
        state = _joined(registers.values(), writer)
        tile_steps, lanes = len(writer.steps), []
    else:
        low, high = _two_halves(registers.values(), writer)
        tile_steps = len(writer.steps)
        lanes = _next_lanes(low.qubits, pending, list(kept[:LANE_BITS]))
        state = writer.join(writer.take_lane(low, lanes), high)
        lanes = _run_on_row(pending, state, lanes, list(kept), writer)
    for number, what in enumerate(reads):
        writer.read(state, kept[len(lanes) :], what, number * max(1 << len(kept), 1 << LANE_BITS))
    return writer.finish(precision, tile_steps)


def _joined(registers: Iterable[Register], writer: ProgramWriter) -> Register:
    """Joined smallest first, so that only the last join is large."""
    parts = list(dict.fromkeys(registers))
    while len(parts) > 1:
        parts.sort(key=lambda register: register.size)
        parts[:2] = [writer.join(parts[1], parts[0])]
    return parts[0]


def _two_halves(registers: Iterable[Register], writer: ProgramWriter) -> tuple[Register, Register]:
    halves: list[list[Register]] = [[], []]
    for register in sorted(dict.fromkeys(registers), key=lambda register: -register.size):
        halves[1].append(register)
        halves.sort(key=lambda half: -sum(len(register.qubits) for register in half))
    return _joined(halves[0], writer), _joined(halves[1], writer)


def _run_on_tile(
    pending: list[Operation], registers: dict[int, Register], limit: int, writer: ProgramWriter
) -> None:
    """Apply all that can run while no register grows beyond `limit` qubits."""
    groups = {qubit: frozenset(register.qubits) for qubit, register in registers.items()}

    def join_if_small(operation: Operation) -> bool:
        group = groups[operation.qubits[0]]
        if not group.issuperset(operation.qubits):
            group = group.union(*(groups[qubit] for qubit in operation.qubits))
            if len(group) > limit:
                return False
            groups.update(dict.fromkeys(group, group))
        return True

    while batch := take_batch(pending, join_if_small, len(registers)):
        by_group: dict[frozenset[int], list[Operation]] = {}
        for operation in batch:
            by_group.setdefault(groups[operation.qubits[0]], []).append(operation)
        for group, operations in by_group.items():
            register = _joined((registers[qubit] for qubit in sorted(group)), writer)
            registers.update(dict.fromkeys(group, register))
            writer.apply(operations, register)


def _next_lanes(qubits: list[int], pending: list[Operation], last_lanes: list[int]) -> list[int]:
    """Of these qubits, those that are needed latest. Among equals, those that must end in the lanes go first."""
    needed = list(
        dict.fromkeys(qubit for operation in pending[:_LOOKAHEAD] for qubit in operation.qubits)
    )

    def urgency(qubit: int) -> tuple[int, bool]:
        wait = needed.index(qubit) if qubit in needed else len(needed)
        return -wait, qubit not in last_lanes

    chosen = sorted(qubits, key=urgency)[:LANE_BITS]
    return last_lanes if set(chosen) == set(last_lanes) else chosen


def _run_on_row(
    pending: list[Operation],
    state: Register,
    lanes: list[int],
    kept: list[int],
    writer: ProgramWriter,
) -> list[int]:
    """Apply the rest to one row's state, and end with the lowest kept qubits in the lanes."""
    last_lanes = kept[:LANE_BITS]

    def park(qubits: list[int]) -> list[int]:
        writer.exchange(state, qubits, lanes)
        return qubits

    while pending:
        if batch := take_batch(
            pending,
            lambda operation: set(operation.qubits) <= set(state.qubits),
            len(state.qubits) + LANE_BITS,
        ):
            writer.apply(batch, state)
            continue
        lanes = park(_next_lanes(state.qubits, pending, last_lanes))
    if lanes != last_lanes:
        if set(lanes) & set(last_lanes):
            lanes = park([qubit for qubit in state.qubits if qubit not in last_lanes][:LANE_BITS])
        lanes = park(last_lanes)
    return lanes
