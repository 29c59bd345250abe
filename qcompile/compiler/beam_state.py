"""A state of the beam search for a parity network, and the moves that change it.

The search runs on a patch of `size` wires. The logical qubits there are its *variables*, and a
variable's *partners* are those that it is coupled to. Sets of either are bit masks.

A state is one row of integers: seven parts with an entry for each wire or variable, and then the
network's depth and its extra cost so far.

PARITY
    For each wire, the variables whose XOR it holds.
INVERSE
    For each variable, the wires whose XOR gives it. A pair's parity is on a wire once its two sets
    differ in only that wire. The CNOTs that it takes to XOR a set of wires onto one of them are the
    set's *gathering cost*.
PENDING
    For each variable, the partners at a general angle whose parity with it has yet to appear.
PENDING_CZ
    For each variable, its partners in what is left of the quadratic form of π/4 couplings.
TRACKED
    For each variable, those with which a CZ matters. Once a pair's parity has been on a wire, or if
    it must be, an S gate there makes or undoes the pair's CZ for free.
USERS
    For each wire, the variables whose INVERSE has it.
TIME
    For each wire, its two-qubit depth.

Move 2e is a CNOT along coupler e, move 2e + 1 is the CNOT back, and move 2·couplers + e is a
diagonal gate there. The table `moves` has a row for each: its control, its target, and its extra
cost, which is what it adds to the score for being dearer than the patch's cheapest move.

The kernels of `beam_kernels` call these functions, so delete numba's cache after editing them.
"""

import numpy as np

from qcompile.compiler.bits import count_bits, lowest_bit
from qcompile.engine.lanes import Pointer, advance, inlined, step

PARTS = 7
PARITY, INVERSE, PENDING, PENDING_CZ, TRACKED, USERS, TIME = range(PARTS)
TOTALS = 2
DEPTH, EXTRA_COST = range(TOTALS)  # after the parts

MOVE_COLUMNS = 3
CONTROL, TARGET, MOVE_COST = range(MOVE_COLUMNS)
MOVES_PER_COUPLER = 3


@inlined
def _flipped_partners(variable: int, first: int, second: int, is_s_gate: bool) -> int:
    """Return the variables whose CZ with this one is flipped by a gate on parities.

    The gate is a CZ between `first` and `second` or, if `is_s_gate`, an S on `first`.
    """
    if is_s_gate:
        return first & ~(1 << variable)
    through_first = second if first >> variable & 1 else 0
    through_second = first if second >> variable & 1 else 0
    return through_first ^ through_second


@step
def cz_gain(pending_cz: Pointer, tracked: Pointer, first: int, second: int, is_s_gate: bool) -> int:
    """Return twice the number by which a CZ or an S on parities would lower the pending CZs."""
    gain = 0
    members = first | second
    while members:
        variable = lowest_bit(members)
        members &= members - 1
        flipped = _flipped_partners(variable, first, second, is_s_gate) & tracked[variable]
        gain += 2 * count_bits(flipped & pending_cz[variable]) - count_bits(flipped)
    return gain


@step
def _flip_if_it_gains(
    pending_cz: Pointer, tracked: Pointer, first: int, second: int, is_s_gate: bool
) -> bool:
    """Apply a CZ or an S on parities if that leaves fewer CZs pending. Return whether it did."""
    if cz_gain(pending_cz, tracked, first, second, is_s_gate) <= 0:
        return False
    members = first | second
    while members:
        variable = lowest_bit(members)
        members &= members - 1
        flipped = _flipped_partners(variable, first, second, is_s_gate) & tracked[variable]
        pending_cz[variable] ^= flipped
    return True


@inlined
def listed_pair(partners: Pointer, parity: int) -> int:
    """Return the higher variable's bit if the parity is a pair that `partners` lists, else 0."""
    higher = parity & (parity - 1)
    if higher & (higher - 1):  # It has three variables or more.
        return 0
    return partners[lowest_bit(parity)] & higher


@inlined
def _remove_pair(partners: Pointer, parity: int) -> bool:
    """Take the parity out of `partners` if it is a pair listed there. Return whether it was."""
    higher = listed_pair(partners, parity)
    if higher:
        partners[lowest_bit(parity)] ^= higher
        partners[lowest_bit(higher)] ^= parity ^ higher
    return higher != 0


@step
def apply_move(
    state: Pointer, size: int, move: int, moves: Pointer, couplers: int, fractional: Pointer
) -> bool:
    """Make a move, and apply every term that it allows. Return whether the move was made.

    A diagonal move that applies nothing is not made. `fractional` has each variable's partners
    that one fractional gate may couple it to.
    """
    control = moves[MOVE_COLUMNS * move + CONTROL]
    target = moves[MOVE_COLUMNS * move + TARGET]
    first = np.int64(state[control])
    second = np.int64(state[target])
    parity = first ^ second
    pending = advance(state, PENDING * size)
    pending_cz = advance(state, PENDING_CZ * size)
    tracked = advance(state, TRACKED * size)
    # numba would compile a function anew for each literal that it is called with.
    cz_gate = np.bool_(False)
    s_gate = np.bool_(True)

    if move >= 2 * couplers:
        is_rzz = listed_pair(fractional, parity) != 0 and _remove_pair(pending, parity)
        if not is_rzz and not _flip_if_it_gains(pending_cz, tracked, first, second, cz_gate):
            return False
    else:
        state[target] = parity
        state[USERS * size + control] ^= state[USERS * size + target]
        for index in range(INVERSE * size, (INVERSE + 1) * size):
            state[index] ^= (state[index] >> target & 1) << control
        _remove_pair(pending, parity)
        if _remove_pair(tracked, parity):
            _remove_pair(pending_cz, parity)
        # S gates on both parities and on their XOR make a CZ, so a CNOT brings one for free.
        _flip_if_it_gains(pending_cz, tracked, first, second, cz_gate)
        _flip_if_it_gains(pending_cz, tracked, parity, np.int64(0), s_gate)

    time = advance(state, TIME * size)
    totals = advance(state, PARTS * size)
    time[control] = time[target] = max(time[control], time[target]) + 1
    totals[DEPTH] = max(totals[DEPTH], time[target])
    totals[EXTRA_COST] += moves[MOVE_COLUMNS * move + MOVE_COST]
    return True


@inlined
def is_done(state: Pointer, size: int) -> bool:
    """Return whether no term is pending and each variable is alone on a wire."""
    left = 0
    for index in range(size):
        further_variables = state[index] & (state[index] - 1)
        pending = state[PENDING * size + index] | state[PENDING_CZ * size + index]
        left |= further_variables | pending
    return left == 0
