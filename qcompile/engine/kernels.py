"""The kernels that run a lowered program on tiles of rows, as many as a vector has lanes.

A register of k qubits is 2^k amplitudes in the work array. While it is small, each lane of an amplitude belongs to one
row of the tile. A large state is run a row at a time, and its lanes hold a few of its qubits, on which no step acts
until EXCHANGE trades them for others. So the same steps serve both.
"""

import numpy as np

from qcompile.engine.amplitudes import (
    STRIDE,
    Amplitude,
    Pair,
    add_times,
    conjugate,
    cosine_and_sine,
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
    kernel,
    like,
    load,
    pointer,
    spread,
    step,
    store,
    transpose,
)
from qcompile.engine.read_kernels import read

# A step is (code, register's start, register's size, four arguments).
JOIN, TAKE_LANE, TURN, TURN_TWO, PARITY, SCALE, SCALE_BY, FILL, PERMUTE, DENSE, EXCHANGE, READ = (
    range(12)
)
ROTATE, ROTATE_THREE = 12, 13
STEP_SIZE = 7
FACTOR_SIZE = 10  # a factor is (column, scale, rest, moved)


@inlined
def next_without(index: int, mask: int) -> int:
    """The next index that has none of the mask's bits."""
    return ((index | mask) + 1) & ~mask


@inlined
def is_odd(bits: int) -> int:
    for shift in (32, 16, 8, 4, 2, 1):
        bits ^= bits >> shift
    return bits & 1


@inlined
def _factor_value(factor: Pointer, rest: Vector, moved: Vector) -> Pair:
    """A factor's two constant gates, weighted and added."""
    return (
        (rest * factor[2] + moved * factor[6], rest * factor[3] + moved * factor[7]),
        (rest * factor[4] + moved * factor[8], rest * factor[5] + moved * factor[9]),
    )


@step
def _make_gates(
    work: Pointer, factors: Pointer, bounds: Pointer, gates: int, angles: Pointer
) -> None:
    """Multiply out each one-qubit gate's factors, in float64. Gate g lands in amplitudes 2g and 2g + 1."""
    one, zero = spread(1.0), spread(0.0)
    for gate in range(gates):
        product = (one, zero), (zero, zero)
        for index in range(bounds[gate], bounds[gate + 1]):
            factor = advance(factors, index * FACTOR_SIZE)
            cosine, sine = one, zero
            if factor[0] >= 0:
                cosine, sine = cosine_and_sine(
                    load(angles, int(factor[0]) * LANES) * (factor[1] / 2)
                )
            product = turned(_factor_value(factor, cosine, sine), product[0], product[1])
        put(work, 2 * gate, product[0])
        put(work, 2 * gate + 1, product[1])


@inlined
def _gate(work: Pointer, gate: int, lane: int) -> Pair:
    return get_for(work, 2 * gate, lane), get_for(work, 2 * gate + 1, lane)


@step
def _join(state: Pointer, size: int, low: Pointer, low_size: int, high: Pointer, lane: int) -> None:
    for upper in range(size // low_size):
        factor = get_for(high, upper, lane)
        for lower in range(low_size):
            put(state, upper * low_size + lower, times(factor, get(low, lower)))


@step
def _take_lane(state: Pointer, size: int, source: Pointer, offsets: Pointer, lane: int) -> None:
    """Copy one row's register, in the order of `offsets`, whose lowest qubits go into the lanes."""
    for index in range(size * LANES):
        target = index // LANES * STRIDE + index % LANES
        state[target] = source[offsets[index] * STRIDE + lane]
        state[target + LANES] = source[offsets[index] * STRIDE + LANES + lane]


@inlined
def _turn(state: Pointer, size: int, bit: int, gate: Pair) -> None:
    index = 0
    while index < size:
        zero, one = turned(gate, get(state, index), get(state, index + bit))
        put(state, index, zero)
        put(state, index + bit, one)
        index = next_without(index, bit)


@inlined
def _turn_two(
    state: Pointer, size: int, bit: int, gate: Pair, other_bit: int, other_gate: Pair
) -> None:
    """Two gates for one trip through the cache."""
    index = 0
    while index < size:
        other = index + other_bit
        a, b = turned(gate, get(state, index), get(state, index + bit))
        c, d = turned(gate, get(state, other), get(state, other + bit))
        a, c = turned(other_gate, a, c)
        b, d = turned(other_gate, b, d)
        put(state, index, a)
        put(state, index + bit, b)
        put(state, other, c)
        put(state, other + bit, d)
        index = next_without(index, bit | other_bit)


@inlined
def _rotated(zero: Vector, one: Vector, cosine: Vector, sine: Vector) -> tuple[Vector, Vector]:
    return zero * cosine - one * sine, zero * sine + one * cosine


@inlined
def _sheared(zero: Vector, one: Vector, tangent: Vector) -> tuple[Vector, Vector]:
    """A rotation divided by its cosine, which halves the arithmetic."""
    return zero - one * tangent, one + zero * tangent


@step
def _rotate(state: Pointer, size: int, bit: int, numbers: Pointer) -> None:
    """A Y rotation. It is real, so it treats real and imaginary parts alike, as vectors of their own."""
    cosine, sine = get_number(numbers, 0)
    apart = bit * STRIDE
    at = 0
    while at < size * STRIDE:
        zero, one = _rotated(load(state, at), load(state, at + apart), cosine, sine)
        store(state, at, zero)
        store(state, at + apart, one)
        at = next_without(at, apart | LANES - 1)


@step
def _rotate_three(
    state: Pointer, size: int, first_bit: int, second_bit: int, third_bit: int, numbers: Pointer
) -> None:
    """Three Y rotations for one trip through the cache. The third is scaled by the other two's cosines."""
    first_tangent, second_tangent = get_number(numbers, 0)
    cosine, sine = get_number(numbers, 1)
    first, second, third = first_bit * STRIDE, second_bit * STRIDE, third_bit * STRIDE
    at = 0
    while at < size * STRIDE:
        low, high = advance(state, at), advance(state, at + third)
        a, b = _sheared(load(low, 0), load(low, first), first_tangent)
        c, d = _sheared(load(low, second), load(low, first + second), first_tangent)
        e, f = _sheared(load(high, 0), load(high, first), first_tangent)
        g, h = _sheared(load(high, second), load(high, first + second), first_tangent)
        a, c = _sheared(a, c, second_tangent)
        b, d = _sheared(b, d, second_tangent)
        e, g = _sheared(e, g, second_tangent)
        f, h = _sheared(f, h, second_tangent)
        for offset, zero, one in ((0, a, e), (first, b, f), (second, c, g), (first + second, d, h)):
            zero, one = _rotated(zero, one, cosine, sine)
            store(low, offset, zero)
            store(high, offset, one)
        at = next_without(at, first | second | third | LANES - 1)


@inlined
def _parity(state: Pointer, size: int, mask: int, even: Amplitude) -> None:
    for index in range(size):
        put(
            state,
            index,
            times(conjugate(even) if is_odd(index & mask) else even, get(state, index)),
        )


@inlined
def _scale(
    state: Pointer,
    size: int,
    mask: int,
    offsets: Pointer,
    count: int,
    phases: Pointer,
    by_lane: bool,
) -> None:
    base = 0
    while base < size:
        for entry in range(count):
            index, phase = (
                base + offsets[entry],
                get(phases, entry) if by_lane else get_number(phases, entry),
            )
            put(state, index, times(phase, get(state, index)))
        base = next_without(base, mask)


@step
def _permute(state: Pointer, size: int, mask: int, swaps: Pointer, count: int) -> None:
    base = 0
    while base < size:
        for entry in range(count):
            first, second = base + swaps[2 * entry], base + swaps[2 * entry + 1]
            moved = get(state, first)
            put(state, first, get(state, second))
            put(state, second, moved)
        base = next_without(base, mask)


@step
def _dense(
    state: Pointer,
    size: int,
    mask: int,
    offsets: Pointer,
    count: int,
    matrix: Pointer,
    spare: Pointer,
) -> None:
    """Four rows of the matrix at a time, which keeps the multipliers busy."""
    zero = like(state, 0.0), like(state, 0.0)
    base = 0
    while base < size:
        for entry in range(count):
            put(spare, entry, get(state, base + offsets[entry]))
        for row in range(0, count, 4):
            a = b = c = d = zero
            for entry in range(count):
                value, at = get(spare, entry), row * count + entry
                a = add_times(a, get_number(matrix, at), value)
                b = add_times(b, get_number(matrix, at + count), value)
                c = add_times(c, get_number(matrix, at + 2 * count), value)
                d = add_times(d, get_number(matrix, at + 3 * count), value)
            put(state, base + offsets[row], a)
            put(state, base + offsets[row + 1], b)
            put(state, base + offsets[row + 2], c)
            put(state, base + offsets[row + 3], d)
        base = next_without(base, mask)


@step
def _exchange(state: Pointer, size: int, mask: int, offsets: Pointer, spare: Pointer) -> None:
    base = 0
    while base < size:
        for part in range(0, STRIDE, LANES):
            for entry in range(LANES):
                store(spare, entry * LANES, load(state, (base + offsets[entry]) * STRIDE + part))
            transpose(spare)
            for entry in range(LANES):
                store(state, (base + offsets[entry]) * STRIDE + part, load(spare, entry * LANES))
        base = next_without(base, mask)


@step
def run_steps(
    steps: Pointer,
    first: int,
    last: int,
    integers: Pointer,
    numbers: Pointer,
    work: Pointer,
    spare: Pointer,
    lane: int,
) -> None:
    """Every step but READ. `lane` is the row whose large state is in hand, or negative for the whole tile."""
    for position in range(first, last):
        fields = advance(steps, position * STEP_SIZE)
        code, state, size = fields[0], advance(work, fields[1] * STRIDE), fields[2]
        a, b, c, d = fields[3], fields[4], fields[5], fields[6]
        if code == JOIN:
            _join(state, size, advance(work, a * STRIDE), b, advance(work, c * STRIDE), lane)
        elif code == TAKE_LANE:
            _take_lane(state, size, advance(work, a * STRIDE), advance(integers, b), lane)
        elif code == TURN:
            _turn(state, size, a, _gate(work, b, lane))
        elif code == TURN_TWO:
            _turn_two(state, size, a, _gate(work, b, lane), c, _gate(work, d, lane))
        elif code == ROTATE:
            _rotate(state, size, a, advance(numbers, b))
        elif code == ROTATE_THREE:
            _rotate_three(state, size, a, b, c, advance(numbers, d))
        elif code == PARITY:
            _parity(state, size, a, get_for(work, 2 * b, lane))
        elif code == SCALE:
            _scale(state, size, a, advance(integers, b), c, advance(numbers, d), False)
        elif code == SCALE_BY:
            _scale(state, size, a, advance(integers, b), c, advance(work, d * STRIDE), True)
        elif code == FILL:
            for index in range(size):
                put(state, index, (like(state, 1.0), like(state, 0.0)))
        elif code == PERMUTE:
            _permute(state, size, a, advance(integers, b), c)
        elif code == DENSE:
            _dense(state, size, a, advance(integers, b), c, advance(numbers, d), spare)
        elif code == EXCHANGE:
            _exchange(state, size, a, advance(integers, b), spare)


@kernel
def run_rows(
    steps: np.ndarray, tile_steps: int, integers: np.ndarray, numbers: np.ndarray, factors: np.ndarray,
    bounds: np.ndarray, values: np.ndarray, angles: np.ndarray, work: np.ndarray, spare: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Run the first `tile_steps` steps once a tile, and any others once a row. The steps end with their READs."""
    rows, columns = values.shape
    width = out.shape[1]
    reads = len(steps)
    while reads and steps[reads - 1, 0] == READ:
        reads -= 1
    by_row = tile_steps < reads
    for start in range(0, rows, LANES):
        count = min(LANES, rows - start)
        for lane in range(count):
            for column in range(columns):
                angles[column, lane] = values[start + lane, column]
        _make_gates(
            pointer(work), pointer(factors), pointer(bounds), len(bounds) - 1, pointer(angles)
        )
        for lane in range(-1, count if by_row else 0):
            first, last = (0, tile_steps) if lane < 0 else (tile_steps, reads)
            run_steps(
                pointer(steps),
                first,
                last,
                pointer(integers),
                pointer(numbers),
                pointer(work),
                pointer(spare),
                lane,
            )
            for position in range(reads, len(steps) if last == reads else reads):
                fields = advance(pointer(steps), position * STEP_SIZE)
                read(
                    advance(pointer(work), fields[1] * STRIDE), fields[2], advance(pointer(integers), fields[3]),
                    fields[4], fields[5], pointer(spare), advance(pointer(out), start * width + fields[6]), width,
                    count, lane,
                )  # fmt: skip
