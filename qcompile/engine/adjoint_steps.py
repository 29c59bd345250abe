"""The steps that the adjoint pass adds to those of `kernels`, and the loop that runs both kinds.

To observe a gate is to add to its sums A and B, which `adjoint_gates` describes, from the state ψ
and the adjoint λ just after it. A layer is some turns on different qubits, which cost less
together than one by one.

Each of these steps is a head, followed by its members. Both have the fields (code, register's
start, register's size, mask of the gate's qubits, gate).
"""

import numpy as np

from qcompile.engine.amplitudes import (
    STRIDE,
    Amplitude,
    Pair,
    add_times,
    conjugate,
    get,
    put,
    times,
)
from qcompile.engine.gate_kernels import is_odd, next_without
from qcompile.engine.kernels import STEP_SIZE, run_steps
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    advance,
    below,
    broadcast,
    inlined,
    load,
    negated,
    step,
    store,
)

_CODE, _START, _SIZE, _MASK, _GATE = range(5)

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
    return advance(work, fields[_START] * STRIDE)


@inlined
def _sums_of(sums: Pointer, fields: Pointer) -> Pointer:
    return advance(sums, 2 * fields[_GATE] * STRIDE)


@inlined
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
        difference = broadcast(0.0)
        for index in range(bit):
            zero, one = load(terms, index * LANES), load(terms, (index + bit) * LANES)
            difference += zero - one
            store(terms, index * LANES, zero + one)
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
    size = head[_SIZE]
    block = min(size, _BLOCK)
    for first in range(0, size, block):
        for index in range(first, first + block):
            _, term = times(conjugate(get(adjoint, index)), get(state, index))
            store(spare, index * LANES, term)
        for member in range(members):
            turn = _member(head, member)
            if not first & turn[_MASK]:
                _add_b(state, adjoint, first, first + block, turn[_MASK], _sums_of(sums, turn))
    _fold_by_bit(spare, size)
    for member in range(members):
        turn = _member(head, member)
        real, imaginary = get(_sums_of(sums, turn), 0)
        put(_sums_of(sums, turn), 0, (real, imaginary + load(spare, turn[_MASK] * LANES)))


@inlined
def _sheared(tangent: Amplitude, zero: Amplitude, one: Amplitude) -> Pair:
    """Apply [[1, −t*], [t, 1]] for the complex tangent t."""
    opposite = negated(tangent[0]), tangent[1]
    return add_times(zero, opposite, one), add_times(one, tangent, zero)


@inlined
def _shear(state: Pointer, size: int, bit: int, tangent: Amplitude) -> None:
    index = 0
    while index < size:
        zero, one = _sheared(tangent, get(state, index), get(state, index + bit))
        put(state, index, zero)
        put(state, index + bit, one)
        index = next_without(index, bit)


@inlined
def _shear_two(state: Pointer, size: int, bit: int, other_bit: int, tangents: Pointer) -> None:
    """Two shears for one trip through the cache."""
    tangent, other_tangent = get(tangents, 0), get(tangents, 1)
    index = 0
    while index < size:
        other = index + other_bit
        a, b = _sheared(tangent, get(state, index), get(state, index + bit))
        c, d = _sheared(tangent, get(state, other), get(state, other + bit))
        a, c = _sheared(other_tangent, a, c)
        put(state, index, a)
        put(state, other, c)
        b, d = _sheared(other_tangent, b, d)
        put(state, index + bit, b)
        put(state, other + bit, d)
        index = next_without(index, bit | other_bit)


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
    size = head[_SIZE]
    low_size = 1
    while 4 * low_size * low_size <= size:
        low_size *= 2
    high_size = size // (2 * low_size)
    tangents = spare
    low = advance(tangents, members * STRIDE)
    high = advance(low, low_size * STRIDE)

    for index in range(low_size + high_size):
        put(low, index, (broadcast(1.0), broadcast(0.0)))
    for member in range(members):
        turn = _member(head, member)
        a, b = get(work, 2 * turn[_GATE]), get(work, 2 * turn[_GATE] + 1)
        nudge = below(a[0] * a[0] + a[1] * a[1], _LEAST_ENTRY**2) * (2 * _LEAST_ENTRY)
        a = a[0] + nudge, a[1]
        scale = 1.0 / (a[0] * a[0] + a[1] * a[1])
        real, imaginary = times(a, b)
        put(tangents, member, (real * scale, imaginary * scale))
        if turn[_MASK] < low_size:
            _multiply_by_bit(low, low_size, turn[_MASK], a)
        else:
            _multiply_by_bit(high, high_size, turn[_MASK] // low_size, a)

    for member in range(0, members - 1, 2):
        bit, other_bit = _member(head, member)[_MASK], _member(head, member + 1)[_MASK]
        _shear_two(state, size, bit, other_bit, advance(tangents, member * STRIDE))
    if members % 2:
        _shear(state, size, _member(head, members - 1)[_MASK], get(tangents, members - 1))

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
    low = _register(work, _member(head, 0))
    high = _register(work, _member(head, 1))
    low_adjoint = _register(work, _member(head, 2))
    high_adjoint = _register(work, _member(head, 3))
    low_size = _member(head, 0)[_SIZE]
    high_size = _member(head, 1)[_SIZE]
    zero = broadcast(0.0), broadcast(0.0)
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
    code = head[_CODE]
    register = _register(work, head)
    size = head[_SIZE]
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
                _observe_turn(state, register, size, gate[_MASK], _sums_of(sums, gate))
            else:
                _observe_parity(state, register, size, gate[_MASK], _sums_of(sums, gate))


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
        if head[_CODE] >= 0:
            while end < last and steps[end * STEP_SIZE] >= 0:
                end += 1
            run_steps(steps, position, end, integers, numbers, work, spare, whole_tile)
        else:
            while end < last and steps[end * STEP_SIZE] == MEMBER:
                end += 1
            _run_own_step(head, end - position - 1, work, spare, sums)
        position = end
