"""The kernels that each make one pass over a register, for the steps of a program.

Each takes the register's amplitudes, `state`, and their number, `size`, and works in place. A
qubit is named by its `bit`, which is the value of its binary digit in an amplitude's index, and a
`mask` is the sum of several such bits. `offsets` lists the indices of basis states of the mask's
qubits, with every other qubit at 0.
"""

from qcompile.engine.amplitudes import (
    STRIDE,
    Amplitude,
    Pair,
    add_times,
    conjugate,
    get,
    get_for,
    get_number,
    put,
    times,
    turned,
)
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    advance,
    inlined,
    like,
    load,
    step,
    store,
    transpose,
)

_WITHIN_VECTOR = LANES - 1  # the bits of a float's position that choose its lane


@inlined
def next_without(index: int, mask: int) -> int:
    """Return the next index that has none of the mask's bits."""
    return ((index | mask) + 1) & ~mask


@inlined
def is_odd(bits: int) -> int:
    """Return 1 if an odd number of the bits are set, and otherwise 0."""
    for shift in (32, 16, 8, 4, 2, 1):
        bits ^= bits >> shift
    return bits & 1


@step
def join(state: Pointer, size: int, low: Pointer, low_size: int, high: Pointer, lane: int) -> None:
    """Write the tensor product of two registers. `lane` chooses the row of the `high` one."""
    for high_index in range(size // low_size):
        factor = get_for(high, high_index, lane)
        for low_index in range(low_size):
            put(state, high_index * low_size + low_index, times(factor, get(low, low_index)))


@step
def take_lane(state: Pointer, size: int, source: Pointer, offsets: Pointer, lane: int) -> None:
    """Copy one row's register in the order of `offsets`, whose lowest qubits go into the lanes."""
    for index in range(size * LANES):
        target = (index // LANES) * STRIDE + index % LANES
        origin = offsets[index] * STRIDE + lane
        state[target] = source[origin]
        state[target + LANES] = source[origin + LANES]


@inlined
def fill_with_ones(state: Pointer, size: int) -> None:
    """Set every amplitude to 1, which starts a table of phases."""
    for index in range(size):
        put(state, index, (like(state, 1.0), like(state, 0.0)))


@inlined
def turn(state: Pointer, size: int, bit: int, gate: Pair) -> None:
    """Apply a one-qubit gate."""
    index = 0
    while index < size:
        zero, one = turned(gate, get(state, index), get(state, index + bit))
        put(state, index, zero)
        put(state, index + bit, one)
        index = next_without(index, bit)


@inlined
def turn_two(
    state: Pointer, size: int, bit: int, gate: Pair, other_bit: int, other_gate: Pair
) -> None:
    """Apply one-qubit gates to two qubits, for one trip through the cache."""
    index = 0
    while index < size:
        # The digits in these names are the values of the other qubit and of the first.
        other = index + other_bit
        x00, x01 = turned(gate, get(state, index), get(state, index + bit))
        x10, x11 = turned(gate, get(state, other), get(state, other + bit))
        x00, x10 = turned(other_gate, x00, x10)
        x01, x11 = turned(other_gate, x01, x11)
        put(state, index, x00)
        put(state, index + bit, x01)
        put(state, other, x10)
        put(state, other + bit, x11)
        index = next_without(index, bit | other_bit)


@inlined
def _rotated(zero: Vector, one: Vector, cosine: Vector, sine: Vector) -> tuple[Vector, Vector]:
    """Return two values after a real rotation."""
    new_zero = zero * cosine - one * sine
    new_one = zero * sine + one * cosine
    return new_zero, new_one


@inlined
def _sheared(zero: Vector, one: Vector, tangent: Vector) -> tuple[Vector, Vector]:
    """Return two values after a rotation divided by its cosine, which halves the arithmetic."""
    new_zero = zero - one * tangent
    new_one = one + zero * tangent
    return new_zero, new_one


@step
def rotate(state: Pointer, size: int, bit: int, numbers: Pointer) -> None:
    """Apply a Y rotation, whose cosine and sine are in `numbers`.

    It is real, so it treats real and imaginary parts alike, as vectors of their own.
    """
    cosine, sine = get_number(numbers, 0)
    apart = bit * STRIDE
    position = 0
    while position < size * STRIDE:
        zero = load(state, position)
        one = load(state, position + apart)
        zero, one = _rotated(zero, one, cosine, sine)
        store(state, position, zero)
        store(state, position + apart, one)
        position = next_without(position, apart | _WITHIN_VECTOR)


@step
def rotate_three(
    state: Pointer, size: int, first_bit: int, second_bit: int, third_bit: int, numbers: Pointer
) -> None:
    """Apply Y rotations to three qubits, for one trip through the cache.

    `numbers` holds the tangents of the first two. The third's cosine and sine follow, each
    multiplied by the cosines of the first two.
    """
    first_tangent, second_tangent = get_number(numbers, 0)
    cosine, sine = get_number(numbers, 1)
    first = first_bit * STRIDE
    second = second_bit * STRIDE
    third = third_bit * STRIDE
    position = 0
    while position < size * STRIDE:
        # The digits in these names are the values of the third, the second and the first qubit.
        low = advance(state, position)
        high = advance(state, position + third)
        x000, x001 = _sheared(load(low, 0), load(low, first), first_tangent)
        x010, x011 = _sheared(load(low, second), load(low, first + second), first_tangent)
        x100, x101 = _sheared(load(high, 0), load(high, first), first_tangent)
        x110, x111 = _sheared(load(high, second), load(high, first + second), first_tangent)

        x000, x010 = _sheared(x000, x010, second_tangent)
        x001, x011 = _sheared(x001, x011, second_tangent)
        x100, x110 = _sheared(x100, x110, second_tangent)
        x101, x111 = _sheared(x101, x111, second_tangent)

        for offset, zero, one in (
            (0, x000, x100),
            (first, x001, x101),
            (second, x010, x110),
            (first + second, x011, x111),
        ):
            zero, one = _rotated(zero, one, cosine, sine)
            store(low, offset, zero)
            store(high, offset, one)
        position = next_without(position, first | second | third | _WITHIN_VECTOR)


@inlined
def phase_by_parity(state: Pointer, size: int, mask: int, even: Amplitude) -> None:
    """Multiply by the phase `even` where the mask's qubits have even parity, else its conjugate."""
    for index in range(size):
        phase = conjugate(even) if is_odd(index & mask) else even
        put(state, index, times(phase, get(state, index)))


@inlined
def scale(
    state: Pointer,
    size: int,
    mask: int,
    offsets: Pointer,
    count: int,
    phases: Pointer,
    by_lane: bool,
) -> None:
    """Multiply `count` basis states of the mask's qubits by their phases.

    With `by_lane`, each phase is an amplitude. Otherwise it is one number for all lanes.
    """
    base = 0
    while base < size:
        for entry in range(count):
            index = base + offsets[entry]
            phase = get(phases, entry) if by_lane else get_number(phases, entry)
            put(state, index, times(phase, get(state, index)))
        base = next_without(base, mask)


@step
def permute(state: Pointer, size: int, mask: int, swaps: Pointer, count: int) -> None:
    """Swap `count` pairs of basis states of the mask's qubits. `swaps` lists their offsets."""
    base = 0
    while base < size:
        for entry in range(count):
            first = base + swaps[2 * entry]
            second = base + swaps[2 * entry + 1]
            moved = get(state, first)
            put(state, first, get(state, second))
            put(state, second, moved)
        base = next_without(base, mask)


@step
def multiply_by_matrix(
    state: Pointer,
    size: int,
    mask: int,
    offsets: Pointer,
    count: int,
    matrix: Pointer,
    spare: Pointer,
) -> None:
    """Apply a `count` × `count` matrix to the mask's qubits.

    It takes four rows of the matrix at a time, which keeps the multipliers busy.
    """
    zero = like(state, 0.0), like(state, 0.0)
    base = 0
    while base < size:
        for column in range(count):
            put(spare, column, get(state, base + offsets[column]))
        for row in range(0, count, 4):
            sum0 = sum1 = sum2 = sum3 = zero
            for column in range(count):
                value = get(spare, column)
                entry = row * count + column
                sum0 = add_times(sum0, get_number(matrix, entry), value)
                sum1 = add_times(sum1, get_number(matrix, entry + count), value)
                sum2 = add_times(sum2, get_number(matrix, entry + 2 * count), value)
                sum3 = add_times(sum3, get_number(matrix, entry + 3 * count), value)
            put(state, base + offsets[row], sum0)
            put(state, base + offsets[row + 1], sum1)
            put(state, base + offsets[row + 2], sum2)
            put(state, base + offsets[row + 3], sum3)
        base = next_without(base, mask)


@step
def exchange(state: Pointer, size: int, mask: int, offsets: Pointer, spare: Pointer) -> None:
    """Trade the mask's qubits for those in the lanes, by transposing squares of vectors."""
    base = 0
    while base < size:
        for part in range(0, STRIDE, LANES):  # the real parts, then the imaginary parts
            for entry in range(LANES):
                position = (base + offsets[entry]) * STRIDE + part
                store(spare, entry * LANES, load(state, position))
            transpose(spare)
            for entry in range(LANES):
                position = (base + offsets[entry]) * STRIDE + part
                store(state, position, load(spare, entry * LANES))
        base = next_without(base, mask)
