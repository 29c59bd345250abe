"""A beam search for a network of CNOTs in which every owed pair's parity appears on some wire.

A state is one row of integers, in seven parts of one entry for each wire or variable:

    parity   the variables whose XOR each wire holds
    inverse  the wires whose XOR gives each variable: a pair is paid once its two sets differ in one wire
    owed     each variable's partners whose angle needs their parity on a wire
    owed CZ  its partners in the quadratic form of π/4 couplings
    cared    its partners whose parity with it no wire has held, or must: on any other pair a CZ is free
    uses     the variables whose `inverse` has each wire
    time     each wire's two-qubit depth

and then the depth and the extra cost so far. Move 2e is a CNOT along coupler e, move 2e + 1 the CNOT back, and move
2·couplers + e a diagonal gate there. Every score is a whole number below 2^24, even where floats carry it, so each
machine finds the same network.
"""

import numpy as np

from qcompile.compiler.bits import count_bits, lowest_bit
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    advance,
    inlined,
    kernel,
    like,
    load,
    pointer,
    step,
    store,
)

PARTS = 7
DEPTH, EXTRA = 0, 1  # after the parts
SLOPE_BLOCK = 2 * LANES  # It only pads, so the search is the same on every processor.
# Rows of `weights`, indexed by how many pairs a variable still owes or, for clutter, by how many variables a wire holds
# beyond its first. The last row holds the single weights.
PAIR_WEIGHT, CZ_WEIGHT, ALONE_WEIGHT, CLUTTER, SPAN_WEIGHT, SINGLE_WEIGHTS = range(6)
UNFINISHED, IDLE, DEEPER, CZ_BONUS, OWING = range(5)
BUCKETS = 512
_NEVER = 1 << 30
_MIX = 0x2545F4914F6CDD1D


@kernel
def fill_spans(neighbours: np.ndarray, spans: np.ndarray) -> None:
    """For each set of wires, the size of its smallest connected superset."""
    spans[0] = 0
    for wires in range(1, len(spans)):
        reached, fresh = 0, wires & -wires
        while fresh:
            reached |= fresh & -fresh
            fresh = (fresh | neighbours[lowest_bit(fresh)] & wires) & ~reached
        spans[wires] = count_bits(wires) if reached == wires else 127
    for wire in range(len(neighbours)):
        for wires in range(len(spans)):
            spans[wires] = min(spans[wires], spans[wires | 1 << wire])


@inlined
def _toggled(variable: int, first: int, second: int, clique: bool) -> int:
    """A variable's partners whose CZ flips under a CZ between two parities, or under an S on the first."""
    if clique:
        return first & ~(1 << variable)
    return (second if first >> variable & 1 else 0) ^ (first if second >> variable & 1 else 0)


@step
def _gain(owed_cz: Pointer, cared: Pointer, first: int, second: int, clique: bool) -> int:
    """Twice the number of CZs that this pays, net."""
    gain, members = 0, first | second
    while members:
        variable = lowest_bit(members)
        members &= members - 1
        flipped = _toggled(variable, first, second, clique) & cared[variable]
        gain += 2 * count_bits(flipped & owed_cz[variable]) - count_bits(flipped)
    return gain


@step
def _toggle_if_it_pays(
    owed_cz: Pointer, cared: Pointer, first: int, second: int, clique: bool
) -> bool:
    if _gain(owed_cz, cared, first, second, clique) <= 0:
        return False
    members = first | second
    while members:
        variable = lowest_bit(members)
        members &= members - 1
        owed_cz[variable] ^= _toggled(variable, first, second, clique) & cared[variable]
    return True


@inlined
def _partner(partners: Pointer, parity: int) -> int:
    """If the parity is one of the listed pairs, its higher variable's bit. Otherwise 0."""
    higher = parity & (parity - 1)
    return 0 if higher & (higher - 1) else partners[lowest_bit(parity)] & higher


@inlined
def _pay(owed: Pointer, parity: int) -> bool:
    higher = _partner(owed, parity)
    if higher:
        owed[lowest_bit(parity)] ^= higher
        owed[lowest_bit(higher)] ^= parity ^ higher
    return higher != 0


@inlined
def _debts(state: Pointer, size: int) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    return (
        advance(state, 2 * size),
        advance(state, 3 * size),
        advance(state, 4 * size),
        advance(state, 6 * size),
    )


@step
def _apply(
    state: Pointer, size: int, move: int, moves: Pointer, couplers: int, direct: Pointer
) -> bool:
    """Make a move, and pay what it allows. A diagonal move that pays nothing is not made."""
    control, target = moves[3 * move], moves[3 * move + 1]
    first, second = np.int64(state[control]), np.int64(state[target])
    owed, owed_cz, cared, time = _debts(state, size)
    if move >= 2 * couplers:
        paid = _partner(direct, first ^ second) and _pay(owed, first ^ second)
        if not (paid or _toggle_if_it_pays(owed_cz, cared, first, second, np.bool_(False))):
            return False
    else:
        state[target] = first ^ second
        state[5 * size + control] ^= state[5 * size + target]
        for variable in range(size, 2 * size):
            state[variable] ^= (state[variable] >> target & 1) << control
        _pay(owed, first ^ second)
        if _pay(cared, first ^ second):
            _pay(owed_cz, first ^ second)
        # S gates on both parities and on their XOR make a CZ, so a CNOT brings one for free.
        for clique in range(2):
            _toggle_if_it_pays(
                owed_cz, cared, first ^ second * clique, second * (1 - clique), clique == 1
            )
    time[control] = time[target] = max(time[control], time[target]) + 1
    time[size + DEPTH] = max(time[size + DEPTH], time[target])
    time[size + EXTRA] += moves[3 * move + 2]
    return True


@step
def _slope_row(
    wires: int, kind: int, costs: Pointer, values: Pointer, moves: Pointer, couplers: int, slots: Pointer,
    slopes: Pointer, width: int, used: Pointer,
) -> int:  # fmt: skip
    """Work out what each CNOT adds to the value of a set of wires, and after those the value itself."""
    start, here = used[0] * width, values[2 * costs[wires] + kind]
    for move in range(width):
        slopes[start + move] = 0
    for move in range(2 * couplers):
        if wires >> moves[3 * move + 1] & 1:
            slopes[start + move] = values[2 * costs[wires ^ 1 << moves[3 * move]] + kind] - here
    slopes[start + 2 * couplers] = here
    slots[2 * wires + kind] = start + 1
    used[0] += 1
    return start + 1


@step
def _list_terms(
    state: Pointer, size: int, weights: Pointer, costs: Pointer, values: Pointer, terms: Pointer, shifts: Pointer,
    reaches: Pointer,
) -> tuple[int, int]:  # fmt: skip
    """Write (set of wires and kind, weight) for each owed pair and each variable. Returns their number, and a constant.

    `shifts` gets what each variable's terms change by when it pays one pair, since their weights then change.
    `reaches` gets the wires that all its owed pairs need.
    """
    inverse, (owed, owed_cz, _, _) = advance(state, size), _debts(state, size)
    single, alone = advance(weights, SINGLE_WEIGHTS * size), advance(weights, ALONE_WEIGHT * size)
    count = constant = 0
    for variable in range(size):
        shifts[variable], reaches[variable] = -values[2], 0
        partners = (owed[variable] | owed_cz[variable]) & ((1 << variable) - 1)
        debts = count_bits(owed[variable] | owed_cz[variable])
        terms[2 * count], terms[2 * count + 1] = 2 * inverse[variable] + 1, alone[debts]
        count += 1
        while partners:
            other = lowest_bit(partners)
            partners &= partners - 1
            wires, row = (
                inverse[variable] ^ inverse[other],
                advance(weights, (owed_cz[variable] >> other & 1) * size),
            )
            terms[2 * count], terms[2 * count + 1] = (
                2 * wires,
                row[debts] + row[count_bits(owed[other] | owed_cz[other])],
            )
            shifts[variable] += values[2 * costs[wires]]
            shifts[other] += values[2 * costs[wires]]
            reaches[variable] |= wires
            reaches[other] |= wires
            count += 1
    for variable in range(size):
        debts = count_bits(owed[variable] | owed_cz[variable])
        fewer = max(0, debts - 1)
        constant += (debts > 0) * single[UNFINISHED] + debts * single[OWING]
        shifts[variable] *= weights[fewer] - weights[debts]
        shifts[variable] += (alone[fewer] - alone[debts]) * values[2 * costs[inverse[variable]] + 1]
        shifts[variable] -= (debts == 1) * single[UNFINISHED] + single[OWING]
    return count, constant


@step
def _add_spans(
    state: Pointer, size: int, moves: Pointer, couplers: int, weights: Pointer, spans: Pointer, reaches: Pointer,
    shifts: Pointer, sums: Pointer,
) -> None:  # fmt: skip
    """Add, as slopes, the span of each variable's reach: the stretch of the chip that it still has to cross."""
    (owed, owed_cz, _, _), uses = _debts(state, size), advance(state, 5 * size)
    for variable in range(size):
        partners, reach = np.int64(owed[variable] | owed_cz[variable]), np.int64(reaches[variable])
        weight, here = weights[count_bits(partners)], spans[reach]
        if not weight:
            continue
        sums[2 * couplers] += np.float32(weight * here)
        shifts[variable] += (weights[count_bits(partners) - 1] - weight) * here
        for coupler in range(couplers):
            low, high = moves[6 * coupler], moves[6 * coupler + 1]
            users = np.int64(uses[low] ^ uses[high])  # of the control, after a CNOT either way
            needed = np.int64((users ^ -(users >> variable & 1)) & partners != 0)
            sums[2 * coupler] += np.float32(
                weight * (spans[reach & ~(1 << low) | needed << low] - here)
            )
            sums[2 * coupler + 1] += np.float32(
                weight * (spans[reach & ~(1 << high) | needed << high] - here)
            )


@step
def _score_moves(
    state: Pointer, size: int, moves: Pointer, couplers: int, direct: Pointer, weights: Pointer, base: int,
    sums: Pointer, shifts: Pointer, paid_value: int, scores: Pointer,
) -> int:  # fmt: skip
    """Each move's score, from `sums`, the weighted slopes. Returns the least."""
    owed, owed_cz, cared, time = _debts(state, size)
    single, least = advance(weights, SINGLE_WEIGHTS * size), _NEVER
    clutter = advance(weights, CLUTTER * size - 1)
    base += np.int64(sums[2 * couplers]) + time[size + EXTRA]
    for wire in range(size):
        base += clutter[count_bits(state[wire])]
    for coupler in range(couplers):
        low, high = moves[6 * coupler], moves[6 * coupler + 1]
        first, second = np.int64(state[low]), np.int64(state[high])
        depth = max(time[size + DEPTH], max(time[low], time[high]) + 1)
        here = (
            base
            + moves[6 * coupler + 2]
            + single[DEEPER] * depth
            + single[IDLE] * abs(time[low] - time[high])
        )
        partners, members = 0, first
        while members:
            partners |= owed_cz[lowest_bit(members)]
            members &= members - 1
        gain = _gain(owed_cz, cared, first, second, np.bool_(False)) if partners & second else 0
        angled = _partner(owed, first ^ second)
        paid = angled | _partner(owed_cz, first ^ second)
        ends = (
            (lowest_bit(first ^ second), lowest_bit(paid))
            if paid
            else (lowest_bit(first), lowest_bit(second))
        )
        shift = shifts[ends[0]] + shifts[ends[1]]
        diagonal, cnot = _NEVER, here + clutter[count_bits(first ^ second)] + (shift if paid else 0)
        if gain > 0 or angled & _partner(direct, first ^ second):
            # CZs that a wider parity pays are valued as if they joined its first variables.
            worth = -shift
            for variable in ends:
                worth += (
                    weights[CZ_WEIGHT * size + count_bits(owed[variable] | owed_cz[variable])]
                    * paid_value
                )
            diagonal = here - (
                max(gain, 2) * worth * single[CZ_BONUS] >> 9
            )  # The bonus is in 256ths.
            cnot -= max(0, gain - 2 * (paid != angled)) * worth // 2
        scores[2 * couplers + coupler] = diagonal
        scores[2 * coupler] = cnot - clutter[count_bits(second)] + np.int64(sums[2 * coupler])
        scores[2 * coupler + 1] = (
            cnot - clutter[count_bits(first)] + np.int64(sums[2 * coupler + 1])
        )
        least = min(least, min(diagonal, min(scores[2 * coupler], scores[2 * coupler + 1])))
    return least


@step
def _best_first(
    scores: Pointer,
    count: int,
    least: int,
    shift: int,
    wanted: int,
    starts: Pointer,
    order: Pointer,
) -> int:
    """Bucket-sort about the `wanted` best candidates into `order`. Returns their number."""
    for bucket in range(BUCKETS + 1):
        starts[bucket] = 0
    for index in range(count):
        bucket = (scores[index] - least) >> shift
        if bucket < BUCKETS:
            starts[bucket] += 1
    taken = last = 0
    while last < BUCKETS and taken < wanted:
        starts[last], taken = taken, taken + starts[last]
        last += 1
    for index in range(count):
        bucket = (scores[index] - least) >> shift
        if bucket < last:
            order[starts[bucket]] = index
            starts[bucket] += 1
    return taken


@inlined
def _is_done(state: Pointer, size: int) -> bool:
    left = 0
    for wire in range(size):
        left |= state[wire] & (state[wire] - 1) | state[2 * size + wire] | state[3 * size + wire]
    return left == 0


@kernel
def replay(state: np.ndarray, moves: np.ndarray, direct: np.ndarray, path: np.ndarray) -> int:
    """Make the path's moves. Those that are no longer of use are struck from it, and the number left is returned."""
    length = 0
    for index in range(len(path)):
        if _apply(
            pointer(state),
            len(direct),
            np.int64(path[index]),
            pointer(moves),
            len(moves) // 3,
            pointer(direct),
        ):
            path[length] = path[index]
            length += 1
    return length


@kernel
def search(
    moves: np.ndarray, spans: np.ndarray, costs: np.ndarray, values: np.ndarray, slots: np.ndarray, slopes: np.ndarray,
    used: np.ndarray, direct: np.ndarray, weights: np.ndarray, shift: int, path: np.ndarray, length: int,
    states: np.ndarray, history: np.ndarray, seen: np.ndarray, scores: np.ndarray, order: np.ndarray,
    starts: np.ndarray, terms: np.ndarray, sums: np.ndarray,
) -> int:  # fmt: skip
    """From states[0, 0], which the first `length` moves of `path` reach, search on until `path` is full.

    Returns the length found, with the moves in `path` and the last state in states[0, 0], or −1.
    """
    size, couplers, beam, row = len(direct), len(moves) // 3, states.shape[1], states.shape[2]
    table, rzz, width = pointer(moves), pointer(direct), slopes.shape[1]
    first = pointer(states)
    if _is_done(first, size):
        return length
    alive, shifts, reaches = 1, pointer(starts), advance(pointer(starts), size)
    for level in range(len(path) - length):
        parents, children = (
            advance(first, level % 2 * beam * row),
            advance(first, (level + 1) % 2 * beam * row),
        )
        least = _NEVER
        for parent in range(alive):
            state = advance(parents, parent * row)
            count, base = _list_terms(
                state,
                size,
                pointer(weights),
                pointer(costs),
                pointer(values),
                pointer(terms),
                shifts,
                reaches,
            )
            if used[0] + count > len(slopes):
                used[0] = 0
                for index in range(len(slots)):
                    slots[index] = 0
            for term in range(count):
                key = terms[2 * term]
                terms[2 * term] = (slots[key] or _slope_row(
                    key >> 1, key & 1, pointer(costs), pointer(values), table, couplers, pointer(slots),
                    pointer(slopes), width, pointer(used),
                )) - 1  # fmt: skip
            for block in range(0, width, SLOPE_BLOCK):
                low = high = like(pointer(sums), 0.0)
                for term in range(count):
                    low += load(pointer(slopes), terms[2 * term] + block) * terms[2 * term + 1]
                    high += (
                        load(pointer(slopes), terms[2 * term] + block + LANES) * terms[2 * term + 1]
                    )
                store(pointer(sums), block, low)
                store(pointer(sums), block + LANES, high)
            _add_spans(
                state, size, table, couplers, advance(pointer(weights), SPAN_WEIGHT * size), pointer(spans), reaches,
                shifts, pointer(sums),
            )  # fmt: skip
            least = min(least, _score_moves(
                state, size, table, couplers, rzz, pointer(weights), base, pointer(sums), shifts, values[1, 0],
                advance(pointer(scores), parent * len(moves)),
            ))  # fmt: skip
        ranked = _best_first(
            pointer(scores),
            alive * len(moves),
            least,
            shift,
            5 * beam,
            pointer(starts),
            pointer(order),
        )
        alive, best = 0, -1
        for rank in range(ranked):
            parent, move = order[rank] // len(moves), order[rank] % len(moves)
            child = advance(children, alive * row)
            for index in range(row):
                child[index] = parents[parent * row + index]
            _apply(child, size, move, table, couplers, rzz)
            code = 0
            for wire in range(size):
                code = code * _MIX + (
                    child[wire] ^ child[2 * size + wire] << 20 ^ child[3 * size + wire] << 40
                )
                code ^= code >> 29
            place = (code * _MIX >> 32) & (len(seen) - 1)
            if seen[place] == np.int32(code):
                continue
            seen[place] = np.int32(code)
            history[level, alive] = order[rank]
            if _is_done(child, size) and (
                best < 0
                or child[PARTS * size + DEPTH] < children[best * row + PARTS * size + DEPTH]
            ):
                best = alive
            alive += 1
            if alive == beam:
                break
        if best >= 0:
            for index in range(row):
                first[index] = children[best * row + index]
            for back in range(level, -1, -1):
                best, path[length + back] = (
                    history[back, best] // len(moves),
                    history[back, best] % len(moves),
                )
            return length + level + 1
    return -1
