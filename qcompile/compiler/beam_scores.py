"""The score by which the beam search ranks moves: an estimate of the work left after each.

The score is mostly a sum of weight × value over *summands*, one for each pending pair and one for
each variable, which must end alone on a wire. A summand's value grows with the gathering cost of
its set of wires. Smaller parts count unfinished variables, wide parities, depth, dear couplers, and
the stretch of the chip that each variable must still cross. `weights.Weights` names every
coefficient, and `beam_state` describes a state.

No move is made in order to score it. A summand's *slopes*, what each CNOT would add to its value,
depend only on its set of wires and its kind. They are cached as one row, so that a weighted sum of
rows scores all the CNOTs at once. Every score is a whole number below 2^24, even where floats carry
it, so each machine finds the same network.

The kernels of `beam_kernels` call these functions, so delete numba's cache after editing them.
"""

import numpy as np

from qcompile.compiler.beam_state import (
    CONTROL,
    DEPTH,
    EXTRA_COST,
    INVERSE,
    MOVE_COLUMNS,
    MOVE_COST,
    PARTS,
    PENDING,
    PENDING_CZ,
    TARGET,
    TIME,
    TRACKED,
    USERS,
    cz_gain,
    listed_pair,
)
from qcompile.compiler.bits import count_bits, lowest_bit
from qcompile.engine.lanes import LANES, Pointer, advance, inlined, like, load, step, store

SLOPE_BLOCK = 2 * LANES  # It only pads the rows, so the search is the same on every processor.
WORST_SCORE = 1 << 30

# The kinds of summand. A summand's key is 2·wires + kind, and its value is values[2·cost + kind].
PAIR, RESTORE = range(2)

# The rows of `weights`, each of `size` entries. They are indexed by a variable's number of pending
# pairs, but for WIDTH_PENALTY, which goes by how many variables a wire holds beyond its first.
PAIR_WEIGHT, CZ_WEIGHT, RESTORE_WEIGHT, WIDTH_PENALTY, SPAN_WEIGHT, SCALARS = range(6)
# The entries of the last row.
SCALAR_COUNT = 5
UNFINISHED, IDLE, PER_LAYER, CZ_BONUS, PENDING_END = range(SCALAR_COUNT)
WEIGHT_BITS = 8  # Weights are in 256ths.

_COUPLER_STRIDE = 2 * MOVE_COLUMNS  # from one coupler's first CNOT to the next's, in `moves`


@step
def list_summands(
    state: Pointer,
    size: int,
    weights: Pointer,
    costs: Pointer,
    values: Pointer,
    summands: Pointer,
    corrections: Pointer,
    reaches: Pointer,
) -> tuple[int, int]:
    """Write each summand's key and weight. Return their number, and the score's constant part.

    Two more things are written for each variable. `corrections` gets what the score changes by,
    beyond the slopes, when one of its pairs is applied, since the weights of its other summands
    then change. `reaches` gets the wires that its pending pairs need between them.
    """
    inverse = advance(state, INVERSE * size)
    pending = advance(state, PENDING * size)
    pending_cz = advance(state, PENDING_CZ * size)
    pair_weights = advance(weights, PAIR_WEIGHT * size)
    restore_weights = advance(weights, RESTORE_WEIGHT * size)
    scalars = advance(weights, SCALARS * size)

    count = 0
    for variable in range(size):
        # This sums the values of its pairs, less that of the one applied, which is a CNOT away.
        corrections[variable] = -values[2 + PAIR]
        reaches[variable] = 0
        partners = pending[variable] | pending_cz[variable]
        pairs = count_bits(partners)
        summands[2 * count] = 2 * inverse[variable] + RESTORE
        summands[2 * count + 1] = restore_weights[pairs]
        count += 1

        lower_partners = partners & ((1 << variable) - 1)
        while lower_partners:
            other = lowest_bit(lower_partners)
            lower_partners &= lower_partners - 1
            wires = inverse[variable] ^ inverse[other]
            row = CZ_WEIGHT if pending_cz[variable] >> other & 1 else PAIR_WEIGHT
            by_pairs = advance(weights, row * size)
            pairs_of_other = count_bits(pending[other] | pending_cz[other])
            summands[2 * count] = 2 * wires + PAIR
            summands[2 * count + 1] = by_pairs[pairs] + by_pairs[pairs_of_other]
            count += 1

            value = values[2 * costs[wires] + PAIR]
            corrections[variable] += value
            corrections[other] += value
            reaches[variable] |= wires
            reaches[other] |= wires

    constant = 0
    for variable in range(size):
        pairs = count_bits(pending[variable] | pending_cz[variable])
        unfinished = scalars[UNFINISHED] if pairs > 0 else 0
        constant += unfinished + pairs * scalars[PENDING_END]

        fewer = max(0, pairs - 1)
        restore_value = values[2 * costs[inverse[variable]] + RESTORE]
        finishing = unfinished if pairs == 1 else 0
        corrections[variable] *= pair_weights[fewer] - pair_weights[pairs]
        corrections[variable] += (restore_weights[fewer] - restore_weights[pairs]) * restore_value
        corrections[variable] -= finishing + scalars[PENDING_END]
    return count, constant


@step
def fill_slopes(
    key: int,
    costs: Pointer,
    values: Pointer,
    moves: Pointer,
    couplers: int,
    row: Pointer,
    width: int,
) -> None:
    """Write what each CNOT adds to the value of a summand, and after those the value itself."""
    wires = key >> 1
    kind = key & 1
    value = values[2 * costs[wires] + kind]
    for move in range(width):
        row[move] = 0
    for move in range(2 * couplers):
        if wires >> moves[MOVE_COLUMNS * move + TARGET] & 1:
            wires_after = wires ^ (1 << moves[MOVE_COLUMNS * move + CONTROL])
            row[move] = values[2 * costs[wires_after] + kind] - value
    row[2 * couplers] = value


@inlined
def sum_slopes(summands: Pointer, count: int, slopes: Pointer, width: int, sums: Pointer) -> None:
    """Write the weighted sum of rows of `slopes`. Each summand is a row's offset and its weight."""
    for block in range(0, width, SLOPE_BLOCK):
        low = high = like(sums, 0.0)
        for index in range(count):
            start = summands[2 * index] + block
            weight = summands[2 * index + 1]
            low += load(slopes, start) * weight
            high += load(slopes, start + LANES) * weight
        store(sums, block, low)
        store(sums, block + LANES, high)


@step
def add_spans(
    state: Pointer,
    size: int,
    moves: Pointer,
    couplers: int,
    weights: Pointer,
    spans: Pointer,
    reaches: Pointer,
    corrections: Pointer,
    sums: Pointer,
) -> None:
    """Add to `sums` the span of each variable's reach: the stretch that it still has to cross."""
    pending = advance(state, PENDING * size)
    pending_cz = advance(state, PENDING_CZ * size)
    users = advance(state, USERS * size)
    span_weights = advance(weights, SPAN_WEIGHT * size)
    for variable in range(size):
        partners = np.int64(pending[variable] | pending_cz[variable])
        pairs = count_bits(partners)
        weight = span_weights[pairs]
        if not weight:
            continue
        reach = np.int64(reaches[variable])
        span = spans[reach]
        sums[2 * couplers] += np.float32(weight * span)
        corrections[variable] += (span_weights[pairs - 1] - weight) * span

        for coupler in range(couplers):
            low = moves[_COUPLER_STRIDE * coupler + CONTROL]
            high = moves[_COUPLER_STRIDE * coupler + TARGET]
            # After a CNOT either way, these variables use its control. A pair needs that wire if
            # just one of its two variables does.
            new_users = np.int64(users[low] ^ users[high])
            all_if_user = -(new_users >> variable & 1)
            unlike_partners = (new_users ^ all_if_user) & partners
            needed = np.int64(unlike_partners != 0)
            reach_forward = (reach & ~(1 << low)) | (needed << low)
            reach_back = (reach & ~(1 << high)) | (needed << high)
            sums[2 * coupler] += np.float32(weight * (spans[reach_forward] - span))
            sums[2 * coupler + 1] += np.float32(weight * (spans[reach_back] - span))


@step
def score_moves(
    state: Pointer,
    size: int,
    moves: Pointer,
    couplers: int,
    fractional: Pointer,
    weights: Pointer,
    constant: int,
    sums: Pointer,
    corrections: Pointer,
    near_pair_value: int,
    scores: Pointer,
) -> int:
    """Write each move's score, given the weighted slopes in `sums`. Return the lowest.

    `near_pair_value` is the value of a pair that is one CNOT away.
    """
    pending = advance(state, PENDING * size)
    pending_cz = advance(state, PENDING_CZ * size)
    tracked = advance(state, TRACKED * size)
    time = advance(state, TIME * size)
    totals = advance(state, PARTS * size)
    scalars = advance(weights, SCALARS * size)
    cz_weights = advance(weights, CZ_WEIGHT * size)
    width_penalty = advance(weights, WIDTH_PENALTY * size - 1)  # by a parity's number of variables

    state_score = constant + np.int64(sums[2 * couplers]) + totals[EXTRA_COST]
    for wire in range(size):
        state_score += width_penalty[count_bits(state[wire])]

    lowest = WORST_SCORE
    for coupler in range(couplers):
        low = moves[_COUPLER_STRIDE * coupler + CONTROL]
        high = moves[_COUPLER_STRIDE * coupler + TARGET]
        first = np.int64(state[low])
        second = np.int64(state[high])
        parity = first ^ second

        # What any gate on this coupler costs.
        depth = max(totals[DEPTH], max(time[low], time[high]) + 1)
        wait = abs(time[low] - time[high])
        shared = state_score + moves[_COUPLER_STRIDE * coupler + MOVE_COST]
        shared += scalars[PER_LAYER] * depth + scalars[IDLE] * wait

        # What a CZ between the two parities would apply.
        cz_partners = 0
        members = first
        while members:
            cz_partners |= pending_cz[lowest_bit(members)]
            members &= members - 1
        gain = 0
        if cz_partners & second:
            gain = cz_gain(pending_cz, tracked, first, second, np.bool_(False))

        # What a CNOT would apply, by putting their XOR on a wire.
        general_pair = listed_pair(pending, parity)
        applied_pair = general_pair | listed_pair(pending_cz, parity)
        if applied_pair:
            ends = (lowest_bit(parity), lowest_bit(applied_pair))
        else:
            # CZs that wider parities apply are valued as if they joined their first variables.
            ends = (lowest_bit(first), lowest_bit(second))
        correction = corrections[ends[0]] + corrections[ends[1]]
        cnot = shared + width_penalty[count_bits(parity)]
        if applied_pair:
            cnot += correction

        diagonal = WORST_SCORE
        if gain > 0 or general_pair & listed_pair(fractional, parity):
            worth = -correction  # of one term
            for variable in ends:
                pairs = count_bits(pending[variable] | pending_cz[variable])
                worth += cz_weights[pairs] * near_pair_value
            # A gain counts each term twice, hence one bit more than the weight's own.
            bonus = (max(gain, 2) * worth * scalars[CZ_BONUS]) >> (WEIGHT_BITS + 1)
            diagonal = shared - bonus
            gain_in_slopes = 2 if applied_pair != general_pair else 0
            cnot -= max(0, gain - gain_in_slopes) * worth // 2

        forward = 2 * coupler
        back = forward + 1
        scores[2 * couplers + coupler] = diagonal
        scores[forward] = cnot - width_penalty[count_bits(second)] + np.int64(sums[forward])
        scores[back] = cnot - width_penalty[count_bits(first)] + np.int64(sums[back])
        lowest_cnot = min(scores[forward], scores[back])
        lowest = min(lowest, min(diagonal, lowest_cnot))
    return lowest
