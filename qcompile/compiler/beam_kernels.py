"""The kernels of the beam search for a parity network.

The search grows networks one move at a time. At each level it scores every move from every state
that it holds, and keeps the best few distinct results: the beam. `beam_state` describes states and
moves, and `beam_scores` the score. Kernels allocate nothing, so `beam.Patch` gives them all their
working arrays.
"""

import numpy as np

from qcompile.compiler.beam_scores import (
    PAIR,
    WORST_SCORE,
    add_spans,
    fill_slopes,
    list_summands,
    score_moves,
    sum_slopes,
)
from qcompile.compiler.beam_state import (
    DEPTH,
    MOVES_PER_COUPLER,
    PARTS,
    PENDING,
    PENDING_CZ,
    apply_move,
    is_done,
)
from qcompile.compiler.bits import count_bits, lowest_bit
from qcompile.engine.lanes import Pointer, advance, inlined, kernel, pointer, step

LARGEST_PATCH = 20  # wires. The table of gathering costs has a row for each set of them.
BUCKETS = 512
_BUCKET_BITS = 7  # Scores that differ only in this many low bits rank alike.
_RANKED_PER_PLACE = 5  # in the beam, since many moves lead to a state that has been seen
_NOT_CONNECTED = 127  # more than any span, and still an int8
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D


@kernel
def fill_spans(neighbours: np.ndarray, spans: np.ndarray) -> None:
    """Write the span of each set of wires, which is the size of its smallest connected superset."""
    spans[0] = 0
    for wires in range(1, len(spans)):
        # Flood the set from its lowest wire.
        reached = 0
        frontier = wires & -wires
        while frontier:
            reached |= frontier & -frontier
            adjacent = neighbours[lowest_bit(frontier)] & wires
            frontier = (frontier | adjacent) & ~reached
        spans[wires] = count_bits(wires) if reached == wires else _NOT_CONNECTED
    for wire in range(len(neighbours)):
        for wires in range(len(spans)):
            spans[wires] = min(spans[wires], spans[wires | (1 << wire)])


@kernel
def replay(state: np.ndarray, moves: np.ndarray, fractional: np.ndarray, path: np.ndarray) -> int:
    """Make the path's moves, strike from it those of no use, and return how many are left."""
    size = len(fractional)
    couplers = len(moves) // MOVES_PER_COUPLER
    length = 0
    for index in range(len(path)):
        move = np.int64(path[index])
        if apply_move(pointer(state), size, move, pointer(moves), couplers, pointer(fractional)):
            path[length] = path[index]
            length += 1
    return length


@step
def _rank(
    scores: Pointer, count: int, lowest: int, wanted: int, starts: Pointer, order: Pointer
) -> int:
    """Bucket-sort the indices of about the `wanted` lowest scores into `order`. Return how many."""
    for bucket in range(BUCKETS + 1):
        starts[bucket] = 0
    for index in range(count):
        bucket = (scores[index] - lowest) >> _BUCKET_BITS
        if bucket < BUCKETS:
            starts[bucket] += 1

    # Turn the buckets' sizes into their starts, until there are enough.
    taken = 0
    buckets_taken = 0
    while buckets_taken < BUCKETS and taken < wanted:
        bucket_size = starts[buckets_taken]
        starts[buckets_taken] = taken
        taken += bucket_size
        buckets_taken += 1

    for index in range(count):
        bucket = (scores[index] - lowest) >> _BUCKET_BITS
        if bucket < buckets_taken:
            order[starts[bucket]] = index
            starts[bucket] += 1
    return taken


@inlined
def _is_new(state: Pointer, size: int, seen: Pointer, seen_size: int) -> bool:
    """Note the state in the hash table `seen`, and return whether it was missing there."""
    code = 0
    for index in range(size):
        pending = state[PENDING * size + index] << LARGEST_PATCH
        pending_cz = state[PENDING_CZ * size + index] << (2 * LARGEST_PATCH)
        code = code * _HASH_MULTIPLIER + (state[index] ^ pending ^ pending_cz)
        code ^= code >> 29
    place = ((code * _HASH_MULTIPLIER) >> 32) & (seen_size - 1)
    if seen[place] == np.int32(code):
        return False
    seen[place] = np.int32(code)
    return True


@kernel
def search(
    moves: np.ndarray,
    spans: np.ndarray,
    costs: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    slope_slots: np.ndarray,
    slope_rows_used: np.ndarray,
    fractional: np.ndarray,
    weights: np.ndarray,
    path: np.ndarray,
    length: int,
    states: np.ndarray,
    history: np.ndarray,
    seen: np.ndarray,
    scores: np.ndarray,
    order: np.ndarray,
    scratch: np.ndarray,
    summands: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Search on from `states[0, 0]`, which the first `length` moves of `path` reach.

    Parameters
    ----------
    moves, spans, costs, values
        The patch's tables: its moves, each set of wires' span and gathering cost, and a summand's
        value at each cost.
    slopes, slope_slots, slope_rows_used
        The cache of slopes, which outlasts the call: its rows, each key's offset there plus one (0
        if it has no row), and the number of rows in use.
    fractional
        Each variable's partners that one fractional gate may couple it to.
    weights
        The score's weights, as the rows that `beam_scores` lists.
    path, length
        The moves so far, with room for the longest network that is wanted, and their number.
    states
        Two beams of states, which take turns as parents and children.
    history, seen, scores, order, scratch, summands, sums
        Working space, in which `seen` starts as zeros.

    Returns
    -------
    int
        The length of the network found, with its moves in `path` and its last state in
        `states[0, 0]`. It is −1 if `path` filled up first.
    """
    size = len(fractional)
    move_count = len(moves)
    couplers = move_count // MOVES_PER_COUPLER
    beam = states.shape[1]
    state_size = states.shape[2]
    width = slopes.shape[1]
    depth_index = PARTS * size + DEPTH
    move_table = pointer(moves)
    # Scoring and ranking never overlap, so they share the scratch space.
    corrections = pointer(scratch)
    reaches = advance(pointer(scratch), size)
    bucket_starts = pointer(scratch)

    first = pointer(states)
    if is_done(first, size):
        return length
    alive = 1
    for level in range(len(path) - length):
        parents = advance(first, (level % 2) * beam * state_size)
        children = advance(first, ((level + 1) % 2) * beam * state_size)

        # 1. Score every move from every parent.
        lowest = WORST_SCORE
        for parent in range(alive):
            state = advance(parents, parent * state_size)
            count, constant = list_summands(
                state,
                size,
                pointer(weights),
                pointer(costs),
                pointer(values),
                pointer(summands),
                corrections,
                reaches,
            )

            # Replace each summand's key with the offset of its slopes. A full cache starts afresh.
            if slope_rows_used[0] + count > len(slopes):
                slope_rows_used[0] = 0
                for index in range(len(slope_slots)):
                    slope_slots[index] = 0
            for index in range(count):
                key = summands[2 * index]
                if not slope_slots[key]:
                    offset = slope_rows_used[0] * width
                    row = advance(pointer(slopes), offset)
                    fill_slopes(
                        key, pointer(costs), pointer(values), move_table, couplers, row, width
                    )
                    slope_slots[key] = offset + 1
                    slope_rows_used[0] += 1
                summands[2 * index] = slope_slots[key] - 1

            sum_slopes(pointer(summands), count, pointer(slopes), width, pointer(sums))
            add_spans(
                state,
                size,
                move_table,
                couplers,
                pointer(weights),
                pointer(spans),
                reaches,
                corrections,
                pointer(sums),
            )
            lowest_here = score_moves(
                state,
                size,
                move_table,
                couplers,
                pointer(fractional),
                pointer(weights),
                constant,
                pointer(sums),
                corrections,
                values[1, PAIR],
                advance(pointer(scores), parent * move_count),
            )
            lowest = min(lowest, lowest_here)

        # 2. Make the best moves, until the beam is full of new states.
        scored = alive * move_count
        wanted = _RANKED_PER_PLACE * beam
        ranked = _rank(pointer(scores), scored, lowest, wanted, bucket_starts, pointer(order))
        alive = 0
        best = -1  # the shallowest child that is done
        for rank in range(ranked):
            parent = order[rank] // move_count
            move = order[rank] % move_count
            child = advance(children, alive * state_size)
            for index in range(state_size):
                child[index] = parents[parent * state_size + index]
            apply_move(child, size, move, move_table, couplers, pointer(fractional))
            if not _is_new(child, size, pointer(seen), len(seen)):
                continue
            history[level, alive] = order[rank]
            if is_done(child, size) and (
                best < 0 or child[depth_index] < children[best * state_size + depth_index]
            ):
                best = alive
            alive += 1
            if alive == beam:
                break

        # 3. If a child is done, follow its parents back to read off the path.
        if best >= 0:
            for index in range(state_size):
                first[index] = children[best * state_size + index]
            for earlier in range(level, -1, -1):
                choice = history[earlier, best]
                path[length + earlier] = choice % move_count
                best = choice // move_count
            return length + level + 1
    return -1
