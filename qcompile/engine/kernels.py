"""The kernels that run a lowered program on tiles of sixteen rows.

A register of k qubits is 2^k amplitudes in the work array. While it is small, each lane of an amplitude belongs to one
row of the tile. A large state is run a row at a time, and its lanes hold four of its qubits, on which no step acts
until EXCHANGE trades them for four others. So the same steps serve both.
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
    total,
    transpose,
)

# A step is (code, register's start, register's size, four arguments).
JOIN, TAKE_LANE, TURN, TURN_TWO, PARITY, SCALE, SCALE_BY, FILL, PERMUTE, DENSE, EXCHANGE, READ = range(12)
STEP_SIZE = 7
# What READ writes.
PROBABILITIES, REAL_PARTS, IMAGINARY_PARTS = range(3)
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
def _make_gates(work: Pointer, factors: Pointer, bounds: Pointer, gates: int, angles: Pointer) -> None:
    """Multiply out each one-qubit gate's factors, in float64. Gate g lands in amplitudes 2g and 2g + 1."""
    one, zero = spread(1.0), spread(0.0)
    for gate in range(gates):
        product = (one, zero), (zero, zero)
        for index in range(bounds[gate], bounds[gate + 1]):
            factor = advance(factors, index * FACTOR_SIZE)
            cosine, sine = one, zero
            if factor[0] >= 0:
                cosine, sine = cosine_and_sine(load(angles, int(factor[0]) * LANES) * (factor[1] / 2))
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
def _take_lane(state: Pointer, size: int, source: Pointer, lane: int) -> None:
    """Copy one row's register, with its lowest four qubits in the lanes."""
    for index in range(size * LANES):
        target = index // LANES * STRIDE + index % LANES
        state[target] = source[index * STRIDE + lane]
        state[target + LANES] = source[index * STRIDE + LANES + lane]


@inlined
def _turn(state: Pointer, size: int, bit: int, gate: Pair) -> None:
    index = 0
    while index < size:
        zero, one = turned(gate, get(state, index), get(state, index + bit))
        put(state, index, zero)
        put(state, index + bit, one)
        index = next_without(index, bit)


@inlined
def _turn_two(state: Pointer, size: int, bit: int, gate: Pair, other_bit: int, other_gate: Pair) -> None:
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
def _parity(state: Pointer, size: int, mask: int, even: Amplitude) -> None:
    for index in range(size):
        put(state, index, times(conjugate(even) if is_odd(index & mask) else even, get(state, index)))


@inlined
def _scale(state: Pointer, size: int, mask: int, offsets: Pointer, count: int, phases: Pointer, by_lane: bool) -> None:
    base = 0
    while base < size:
        for entry in range(count):
            index, phase = base + offsets[entry], get(phases, entry) if by_lane else get_number(phases, entry)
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
def _dense(state: Pointer, size: int, mask: int, offsets: Pointer, count: int, matrix: Pointer, spare: Pointer) -> None:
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
def _read(
    state: Pointer, size: int, sources: Pointer, summed: int, what: int, spare: Pointer,
    out: Pointer, width: int, rows: int, lane: int,
) -> None:  # fmt: skip
    """Write each outcome, the sum over its `summed` sources. Dividing by the norm removes rounding's drift."""
    norm = spread(0.0)
    for index in range(size):
        real, imaginary = get(state, index)
        norm = norm + (real * real + imaginary * imaginary)
    scale = like(state, 1.0 / (norm if lane < 0 else spread(total(norm))))
    for outcome in range(size // summed):
        value = like(state, 0.0)
        for entry in range(outcome * summed, (outcome + 1) * summed):
            real, imaginary = get(state, sources[entry])
            if what == PROBABILITIES:
                value += (real * real + imaginary * imaginary) * scale
            else:
                value = real if what == REAL_PARTS else imaginary
        if lane >= 0:
            store(out, lane * width + outcome * LANES, value)
            continue
        store(spare, outcome % LANES * LANES, value)
        if outcome % LANES == LANES - 1 or outcome == size // summed - 1:
            transpose(spare)
            for row in range(rows):
                store(out, row * width + outcome // LANES * LANES, load(spare, row * LANES))


@step
def run_steps(
    steps: Pointer, first: int, last: int, integers: Pointer, numbers: Pointer, work: Pointer, spare: Pointer, lane: int
) -> None:
    """Every step but READ. `lane` is the row whose large state is in hand, or negative for the whole tile."""
    for position in range(first, last):
        fields = advance(steps, position * STEP_SIZE)
        code, state, size = fields[0], advance(work, fields[1] * STRIDE), fields[2]
        a, b, c, d = fields[3], fields[4], fields[5], fields[6]
        if code == JOIN:
            _join(state, size, advance(work, a * STRIDE), b, advance(work, c * STRIDE), lane)
        elif code == TAKE_LANE:
            _take_lane(state, size, advance(work, a * STRIDE), lane)
        elif code == TURN:
            _turn(state, size, a, _gate(work, b, lane))
        elif code == TURN_TWO:
            _turn_two(state, size, a, _gate(work, b, lane), c, _gate(work, d, lane))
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
        _make_gates(pointer(work), pointer(factors), pointer(bounds), len(bounds) - 1, pointer(angles))
        for lane in range(-1, count if by_row else 0):
            first, last = (0, tile_steps) if lane < 0 else (tile_steps, reads)
            run_steps(
                pointer(steps), first, last, pointer(integers), pointer(numbers), pointer(work), pointer(spare), lane
            )
            for read in range(reads, len(steps) if last == reads else reads):
                _read(
                    advance(pointer(work), steps[read, 1] * STRIDE), steps[read, 2],
                    advance(pointer(integers), steps[read, 3]), steps[read, 4], steps[read, 5], pointer(spare),
                    advance(pointer(out), start * width + steps[read, 6]), width, count, lane,
                )  # fmt: skip
