"""The kernels that run a program on tiles of rows. A tile has as many rows as a vector has lanes.

A register of k qubits is 2^k amplitudes in the work array. While it is small, each lane of an
amplitude belongs to one row of the tile. A large state is run a row at a time, and its lanes hold
a few of its qubits, on which no step acts until EXCHANGE trades them for others. So the same steps
serve both.

A step is seven integers: its code, its register's start and size, and up to four arguments.

============  ==============================================================================
Code          Arguments
============  ==============================================================================
JOIN          the low register's start and size, the high register's start
TAKE_LANE     the source register's start, offsets
TURN          bit, gate
TURN_TWO      bit, gate, other bit, other gate
ROTATE        bit, numbers
ROTATE_THREE  three bits, numbers
PARITY        mask, gate
SCALE         mask, offsets, count, numbers
SCALE_BY      mask, offsets, count, the start of a register of phases
FILL          none
PERMUTE       mask, offsets, count of swaps
DENSE         mask, offsets, count, numbers
EXCHANGE      mask, offsets
READ          offsets, amplitudes summed for an outcome, quantity, first column of the result
============  ==============================================================================

"Offsets" and "numbers" are positions in the program's two tables, and a "gate" is the number of a
gate whose value is worked out for each tile. `gate_kernels` says what the steps do with them.
"""

import numpy as np

from qcompile.engine import gate_kernels
from qcompile.engine.amplitudes import (
    ALL_LANES,
    STRIDE,
    Pair,
    cosine_and_sine,
    get_for,
    put,
    turned,
)
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    advance,
    broadcast,
    inlined,
    kernel,
    load,
    pointer,
    step,
)
from qcompile.engine.read_kernels import read

JOIN = 0
TAKE_LANE = 1
TURN = 2
TURN_TWO = 3
PARITY = 4
SCALE = 5
SCALE_BY = 6
FILL = 7
PERMUTE = 8
DENSE = 9
EXCHANGE = 10
READ = 11
ROTATE = 12
ROTATE_THREE = 13

# Where each field of a step lies.
STEP_CODE, STEP_START, STEP_AMPLITUDES, STEP_ARGUMENTS = range(4)
STEP_SIZE = 7

# Where each field of a `fusion.Factor` lies. Its two constant gates take four floats each.
FACTOR_COLUMN = 0
FACTOR_SCALE = 1
FACTOR_REST = 2
FACTOR_MOVED = 6
FACTOR_SIZE = 10


@inlined
def _factor_value(factor: Pointer, cosine: Vector, sine: Vector) -> Pair:
    """Return the gate cosine·rest + sine·moved, from a factor's two constant gates."""
    rest = advance(factor, FACTOR_REST)
    moved = advance(factor, FACTOR_MOVED)
    a = cosine * rest[0] + sine * moved[0], cosine * rest[1] + sine * moved[1]
    b = cosine * rest[2] + sine * moved[2], cosine * rest[3] + sine * moved[3]
    return a, b


@step
def _make_gates(
    work: Pointer, factors: Pointer, bounds: Pointer, gates: int, angles: Pointer
) -> None:
    """Multiply out each gate's factors, in float64. Gate g lands in amplitudes 2g and 2g + 1."""
    one = broadcast(1.0)
    zero = broadcast(0.0)
    for gate in range(gates):
        a = one, zero
        b = zero, zero
        for index in range(bounds[gate], bounds[gate + 1]):
            factor = advance(factors, index * FACTOR_SIZE)
            cosine, sine = one, zero
            if factor[FACTOR_COLUMN] >= 0:
                values = load(angles, int(factor[FACTOR_COLUMN]) * LANES)
                cosine, sine = cosine_and_sine(values * (factor[FACTOR_SCALE] / 2))
            a, b = turned(_factor_value(factor, cosine, sine), a, b)
        put(work, 2 * gate, a)
        put(work, 2 * gate + 1, b)


@inlined
def _gate(work: Pointer, gate: int, lane: int) -> Pair:
    """Return the value that `_make_gates` left for a gate."""
    return get_for(work, 2 * gate, lane), get_for(work, 2 * gate + 1, lane)


@inlined
def _arguments(fields: Pointer) -> tuple[int, int, int, int]:
    """Return a step's four arguments."""
    arguments = advance(fields, STEP_ARGUMENTS)
    return arguments[0], arguments[1], arguments[2], arguments[3]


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
    """Run the steps from `first` up to, but not including, `last`. None of them may be a READ.

    `lane` is the row whose large state is in hand, or ALL_LANES for the whole tile.
    """
    for position in range(first, last):
        fields = advance(steps, position * STEP_SIZE)
        code = fields[STEP_CODE]
        state = advance(work, fields[STEP_START] * STRIDE)
        size = fields[STEP_AMPLITUDES]
        a, b, c, d = _arguments(fields)  # The module's docstring lists their meanings.
        if code == JOIN:
            low = advance(work, a * STRIDE)
            high = advance(work, c * STRIDE)
            gate_kernels.join(state, size, low, b, high, lane)
        elif code == TAKE_LANE:
            source = advance(work, a * STRIDE)
            gate_kernels.take_lane(state, size, source, advance(integers, b), lane)
        elif code == TURN:
            gate_kernels.turn(state, size, a, _gate(work, b, lane))
        elif code == TURN_TWO:
            gate_kernels.turn_two(state, size, a, _gate(work, b, lane), c, _gate(work, d, lane))
        elif code == ROTATE:
            gate_kernels.rotate(state, size, a, advance(numbers, b))
        elif code == ROTATE_THREE:
            gate_kernels.rotate_three(state, size, a, b, c, advance(numbers, d))
        elif code == PARITY:
            even_phase = get_for(work, 2 * b, lane)
            gate_kernels.phase_by_parity(state, size, a, even_phase)
        elif code == SCALE:
            fixed_phases = advance(numbers, d)
            gate_kernels.scale(state, size, a, advance(integers, b), c, fixed_phases, False)
        elif code == SCALE_BY:
            phases_by_lane = advance(work, d * STRIDE)
            gate_kernels.scale(state, size, a, advance(integers, b), c, phases_by_lane, True)
        elif code == FILL:
            gate_kernels.fill_with_ones(state, size)
        elif code == PERMUTE:
            gate_kernels.permute(state, size, a, advance(integers, b), c)
        elif code == DENSE:
            matrix = advance(numbers, d)
            gate_kernels.multiply_by_matrix(state, size, a, advance(integers, b), c, matrix, spare)
        elif code == EXCHANGE:
            gate_kernels.exchange(state, size, a, advance(integers, b), spare)


@kernel
def run_rows(
    steps: np.ndarray,
    tile_steps: int,
    integers: np.ndarray,
    numbers: np.ndarray,
    factors: np.ndarray,
    bounds: np.ndarray,
    values: np.ndarray,
    angles: np.ndarray,
    work: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run a program for each row of values, and write what its last steps READ to `out`.

    Parameters
    ----------
    steps, tile_steps, integers, numbers, factors, bounds
        The fields of a `program.Program`.
    values
        The (rows, columns) values that the factors refer to.
    angles
        Room for one tile's values, as (columns, LANES).
    work, spare
        The room that `Program.workspace` gives.
    out
        The result, with a row for each row of values.
    """
    rows, columns = values.shape
    out_width = out.shape[1]
    gates = len(bounds) - 1
    first_read = len(steps)
    while first_read and steps[first_read - 1, STEP_CODE] == READ:
        first_read -= 1
    has_row_steps = tile_steps < first_read

    for first_row in range(0, rows, LANES):
        tile_rows = min(LANES, rows - first_row)
        for lane in range(tile_rows):
            for column in range(columns):
                angles[column, lane] = values[first_row + lane, column]
        _make_gates(pointer(work), pointer(factors), pointer(bounds), gates, pointer(angles))

        # The first round runs the whole tile's steps, and each further round those of one row.
        for lane in range(ALL_LANES, tile_rows if has_row_steps else 0):
            first = 0 if lane < 0 else tile_steps
            last = tile_steps if lane < 0 else first_read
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
            if last != first_read:
                continue
            for position in range(first_read, len(steps)):
                fields = advance(pointer(steps), position * STEP_SIZE)
                sources, summed, quantity, first_column = _arguments(fields)
                read(
                    advance(pointer(work), fields[STEP_START] * STRIDE),
                    fields[STEP_AMPLITUDES],
                    advance(pointer(integers), sources),
                    summed,
                    quantity,
                    pointer(spare),
                    advance(pointer(out), first_row * out_width + first_column),
                    out_width,
                    tile_rows,
                    lane,
                )
