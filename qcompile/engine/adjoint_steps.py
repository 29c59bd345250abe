"""The steps that the adjoint pass adds to those of `kernels`, and the loop that runs both kinds.

To observe a gate is to add to its sums A and B, which `adjoint_gates` describes, from the state ψ
and the adjoint λ just after it. A layer is some turns on different qubits, which cost less
together than one by one.

Each of these steps is a head, followed by its members. Both have the fields (code, register's
start, register's size, mask of the gate's qubits, gate).
"""

import numpy as np

from qcompile.engine.amplitudes import STRIDE, Amplitude, add_times, conjugate, get, put, times
from qcompile.engine.kernels import STEP_SIZE, is_odd, next_without, run_steps
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    advance,
    below,
    inlined,
    load,
    negated,
    spread,
    step,
    store,
)

# The codes are negative, to tell them from those of `kernels`.
MEMBER = -1
# These three have the adjoint as their head, and as members the gates, each with its state.
OBSERVE_TURNS = -2
OBSERVE_PARITIES = -3
OBSERVE_LAYER = -4
TURN_LAYER = -5  # The head is the register, and the members are the turns.
COPY = -6  # The head is the source, and the member is the target.
SPLIT_ADJOINT = -7  # The head is the adjoint. The members are two halves, then their adjoints.

# A layer divides by each turn's a, which is kept from being smaller than this. Amplitudes thus grow
# at most 1e17-fold with each turn, and float64 has room for this many.
_LEAST_ENTRY = 1e-17
MOST_TURNS_A_LAYER = 16
# In amplitudes: 8 kB of a state, so that a few such blocks stay in the first-level cache.
_BLOCK = 8192 // (8 * STRIDE)


@inlined
def _member(head: Pointer, index: int) -> Pointer:
    return advance(head, (1 + index) * STEP_SIZE)


@inlined
def _register(work: Pointer, fields: Pointer) -> Pointer:
    return advance(work, fields[1] * STRIDE)


@inlined
def _sums_of(sums: Pointer, fields: Pointer) -> Pointer:
    return advance(sums, 2 * fields[4] * STRIDE)


@step
def copy_state(source: Pointer, target: Pointer, size: int) -> None:
    """Copy `size` amplitudes."""
    for index in range(size):
        put(target, index, get(source, index))


@step
def _observe_turn(state: Pointer, adjoint: Pointer, size: int, bit: int, sums: Pointer) -> None:
    a = get(sums, 0)
    b = get(sums, 1)
    index = 0
    while index < size:
        zero, one = get(state, index), get(state, index + bit)
        zero_adjoint, one_adjoint = get(adjoint, index), get(adjoint, index + bit)
        a = add_times(a, conjugate(zero_adjoint), zero)
        a = add_times(a, one_adjoint, conjugate(one))
        b = add_times(b, conjugate(one_adjoint), zero)
        b = add_times(b, zero_adjoint, (negated(one[0]), one[1]))
        index = next_without(index, bit)
    put(sums, 0, a)
    put(sums, 1, b)


@step
def _observe_parity(state: Pointer, adjoint: Pointer, size: int, mask: int, sums: Pointer) -> None:
    """A rotation of the parity of some qubits is diagonal, so it has no B."""
    a = get(sums, 0)
    for index in range(size):
        if is_odd(index & mask):
            a = add_times(a, get(adjoint, index), conjugate(get(state, index)))
        else:
            a = add_times(a, get(state, index), conjugate(get(adjoint, index)))
    put(sums, 0, a)


@inlined
def _fold_by_bit(terms: Pointer, size: int) -> None:
    """Leave in the vector at each power of two the sum of all, negated where they have that bit."""
    bit = size // 2
    while bit:
        difference = spread(0.0)
        for index in range(bit):
            clear, set_ = load(terms, index * LANES), load(terms, (index + bit) * LANES)
            difference += clear - set_
            store(terms, index * LANES, clear + set_)
        store(terms, bit * LANES, difference)
        bit //= 2


@inlined
def _add_b(
    state: Pointer, adjoint: Pointer, first: int, last: int, bit: int, sums: Pointer
) -> None:
    """Add to B what the pairs give whose lower amplitude is from `first` up to `last`."""
    real, imaginary = get(sums, 1)
    index = first
    while index < last:
        zero, one_adjoint = get(state, index), get(adjoint, index + bit)
        lowered = times(conjugate(one_adjoint), zero)
        one, zero_adjoint = get(state, index + bit), get(adjoint, index)
        both = add_times(lowered, zero_adjoint, (negated(one[0]), one[1]))
        real += both[0]
        imaginary += both[1]
        index = next_without(index, bit)
    put(sums, 1, (real, imaginary))


@step
def _observe_layer(
    head: Pointer, members: int, work: Pointer, spare: Pointer, sums: Pointer
) -> None:
    """Observe turns at about half the cost: Re A moves no angle, and all Im A share their terms."""
    adjoint = _register(work, head)
    state = _register(work, _member(head, 0))
    size = head[2]
    block = min(size, _BLOCK)
    for first in range(0, size, block):
        for index in range(first, first + block):
            store(spare, index * LANES, times(conjugate(get(adjoint, index)), get(state, index))[1])
        for member in range(members):
            turn = _member(head, member)
            if not first & turn[3]:
                _add_b(state, adjoint, first, first + block, turn[3], _sums_of(sums, turn))
    _fold_by_bit(spare, size)
    for member in range(members):
        turn = _member(head, member)
        a = _sums_of(sums, turn)
        store(a, LANES, load(a, LANES) + load(spare, turn[3] * LANES))


@inlined
def _shear(state: Pointer, size: int, bit: int, tangent: Amplitude) -> None:
    """Apply [[1, −t*], [t, 1]] for the complex tangent t."""
    opposite = negated(tangent[0]), tangent[1]
    index = 0
    while index < size:
        zero, one = get(state, index), get(state, index + bit)
        put(state, index, add_times(zero, opposite, one))
        put(state, index + bit, add_times(one, tangent, zero))
        index = next_without(index, bit)


@inlined
def _multiply_by_bit(table: Pointer, size: int, bit: int, entry: Amplitude) -> None:
    """Multiply by `entry`, or by its conjugate where the index has the bit."""
    for index in range(size):
        put(table, index, times(conjugate(entry) if index & bit else entry, get(table, index)))


@step
def _turn_layer(head: Pointer, members: int, work: Pointer, spare: Pointer) -> None:
    """Apply turns as diag(a, a*) times a shear, which has half the arithmetic of a turn.

    The diagonals of all the turns are applied in one pass. Their product for a basis state is that
    of two short tables, for its low and its high bits, and its complement's is the conjugate.
    """
    state = _register(work, head)
    size = head[2]
    low_size = 1
    while 4 * low_size * low_size <= size:
        low_size *= 2
    high_size = size // (2 * low_size)
    tangents = spare
    low = advance(tangents, members * STRIDE)
    high = advance(low, low_size * STRIDE)

    for index in range(low_size + high_size):
        put(low, index, (spread(1.0), spread(0.0)))
    for member in range(members):
        turn = _member(head, member)
        a, b = get(work, 2 * turn[4]), get(work, 2 * turn[4] + 1)
        is_too_small = below(a[0] * a[0] + a[1] * a[1], _LEAST_ENTRY**2)
        a = a[0] + is_too_small * (2 * _LEAST_ENTRY), a[1]
        scale = 1.0 / (a[0] * a[0] + a[1] * a[1])
        real, imaginary = times(a, b)
        put(tangents, member, (real * scale, imaginary * scale))
        if turn[3] < low_size:
            _multiply_by_bit(low, low_size, turn[3], a)
        else:
            _multiply_by_bit(high, high_size, turn[3] // low_size, a)

    block = min(size, 2 * _BLOCK)
    for first in range(0, size, block):
        for member in range(members):
            bit = _member(head, member)[3]
            if bit < block:
                _shear(advance(state, first * STRIDE), block, bit, get(tangents, member))
    for member in range(members):
        bit = _member(head, member)[3]
        if bit >= block:
            _shear(state, size, bit, get(tangents, member))

    for upper in range(high_size):
        for lower in range(low_size):
            entry = times(get(high, upper), get(low, lower))
            index = upper * low_size + lower
            complement = size - 1 - index
            put(state, index, times(entry, get(state, index)))
            put(state, complement, times(conjugate(entry), get(state, complement)))


@step
def _split_adjoint(head: Pointer, work: Pointer) -> None:
    """Write the adjoints of the two halves of a product state, from that of the whole."""
    adjoint = _register(work, head)
    low, high = _register(work, _member(head, 0)), _register(work, _member(head, 1))
    low_adjoint, high_adjoint = _register(work, _member(head, 2)), _register(work, _member(head, 3))
    low_size, high_size = _member(head, 0)[2], _member(head, 1)[2]
    zero = spread(0.0), spread(0.0)
    for lower in range(low_size):
        put(low_adjoint, lower, zero)
    for upper in range(high_size):
        high_conjugate = conjugate(get(high, upper))
        by_high = zero
        for lower in range(low_size):
            entry = get(adjoint, upper * low_size + lower)
            by_high = add_times(by_high, conjugate(get(low, lower)), entry)
            put(low_adjoint, lower, add_times(get(low_adjoint, lower), high_conjugate, entry))
        put(high_adjoint, upper, by_high)


@inlined
def _run_own_step(
    head: Pointer, members: int, work: Pointer, spare: Pointer, sums: Pointer
) -> None:
    code = head[0]
    register = _register(work, head)
    size = head[2]
    if code == TURN_LAYER:
        _turn_layer(head, members, work, spare)
    elif code == OBSERVE_LAYER:
        _observe_layer(head, members, work, spare, sums)
    elif code == COPY:
        copy_state(register, _register(work, _member(head, 0)), size)
    elif code == SPLIT_ADJOINT:
        _split_adjoint(head, work)
    else:
        for member in range(members):
            gate = _member(head, member)
            state = _register(work, gate)
            if code == OBSERVE_TURNS:
                _observe_turn(state, register, size, gate[3], _sums_of(sums, gate))
            else:
                _observe_parity(state, register, size, gate[3], _sums_of(sums, gate))


@step
def run_adjoint_steps(
    steps: Pointer,
    first: int,
    last: int,
    integers: Pointer,
    numbers: Pointer,
    work: Pointer,
    spare: Pointer,
    sums: Pointer,
) -> None:
    """Run the steps from `first` up to `last` on a tile.

    `spare` has room for a state and for `MOST_TURNS_A_LAYER` more amplitudes.
    """
    whole_tile = np.int64(-1)
    position = first
    while position < last:
        head = advance(steps, position * STEP_SIZE)
        end = position + 1
        if head[0] >= 0:
            while end < last and steps[end * STEP_SIZE] >= 0:
                end += 1
            run_steps(steps, position, end, integers, numbers, work, spare, whole_tile)
        else:
            while end < last and steps[end * STEP_SIZE] == MEMBER:
                end += 1
            _run_own_step(head, end - position - 1, work, spare, sums)
        position = end
