"""Shots under noise, one trajectory in each lane.

A circuit is a list of operations: runs of one-qubit gates, and controlled phases. Noise acts at numbered sites, each
with a chance that does not depend on the state. Shots that meet no event share one state. The others are sorted by
their first event and start, a vector at a time, from that shared state as it stands just before it.

Damping does depend on the state, so its site marks a candidate, with the chance γ. A candidate decays with the qubit's
chance of being 1; every other shot takes the no-decay operator. That is exactly the damping channel.
"""

import math

import numpy as np

from qcompile.engine.amplitudes import STRIDE, add_times, conjugate, get, get_number, put, times
from qcompile.engine.kernels import next_without
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    advance,
    below,
    inlined,
    kernel,
    like,
    load,
    pointer,
    spread,
    step,
    store,
)
from qcompile.engine.noise import DAMPING, DEPHASING
from qcompile.engine.sampling import mixed, uniform

# An operation is (first item, item after its last, qubit, other qubit or −1, site after its last).
OPERATION_SIZE = 5
# An item is (kind, site or −1), with a matrix. A symbolic rotation's matrix is made for each row.
MATRIX_SIZE = 8

Matrix = tuple[complex, complex, complex, complex]


@inlined
def _read_matrix(numbers: Pointer, index: int) -> Matrix:
    at = advance(numbers, index * MATRIX_SIZE)
    return (
        complex(at[0], at[1]),
        complex(at[2], at[3]),
        complex(at[4], at[5]),
        complex(at[6], at[7]),
    )


@inlined
def _write_matrix(numbers: Pointer, stride: int, matrix: Matrix) -> None:
    for entry in range(4):
        numbers[2 * entry * stride], numbers[(2 * entry + 1) * stride] = (
            matrix[entry].real,
            matrix[entry].imag,
        )


@step
def _product(x: Matrix, y: Matrix) -> Matrix:
    return (
        x[0] * y[0] + x[1] * y[2],
        x[0] * y[1] + x[1] * y[3],
        x[2] * y[0] + x[3] * y[2],
        x[2] * y[1] + x[3] * y[3],
    )


@step
def _pauli(code: int) -> Matrix:
    """X if the code's low bit is set, times Z if its high bit is."""
    sign = complex(1 - (code & 2))
    return (0j, sign, 1 + 0j, 0j) if code & 1 else (1 + 0j, 0j, 0j, sign)


@inlined
def _first_above(values: Pointer, count: int, limit: float) -> int:
    """The first index whose value exceeds the limit, or `count`."""
    low = 0
    while count > 1:
        half = count // 2
        low += half if values[low + half - 1] <= limit else 0
        count -= half
    return low + (count == 1 and values[low] <= limit)


@inlined
def _draw(streams: Pointer, lane: int) -> float:
    streams[lane] = mixed(streams[lane] + np.uint64(0x9E3779B97F4A7C15))
    return np.int64(streams[lane] >> np.uint64(11)) * 2.0**-53


@inlined
def _next_site(hazards: Pointer, sites: int, passed: int, chance: float) -> int:
    """The first site after the first `passed` that has an event. `hazards` sums −ln(1 − chance) over the sites."""
    if (
        hazards[passed] + chance >= hazards[sites]
    ):  # −ln(1 − x) ≥ x, so most shots need no logarithm.
        return sites
    return _first_above(advance(hazards, 1), sites, hazards[passed] - math.log(1 - chance))


@step
def _apply_run(state: Pointer, size: int, bit: int, matrix: Pointer) -> None:
    a, b, c, d = get(matrix, 0), get(matrix, 1), get(matrix, 2), get(matrix, 3)
    index = 0
    while index < size:
        zero, one = get(state, index), get(state, index + bit)
        put(state, index, add_times(times(a, zero), b, one))
        put(state, index + bit, add_times(times(c, zero), d, one))
        index = next_without(index, bit)


@step
def _apply_phase(state: Pointer, size: int, mask: int, phase: Pointer) -> None:
    real, imaginary = get_number(phase, 0)
    factor, index = (like(state, real), like(state, imaginary)), 0
    while index < size:
        put(state, index + mask, times(factor, get(state, index + mask)))
        index = next_without(index, mask)


@step
def _reduce(state: Pointer, size: int, bit: int, density: Pointer) -> None:
    """One qubit's density matrix in each lane: ρ00, ρ11, and the two parts of ρ01."""
    low = high = real = imaginary = like(state, 0.0)
    index = 0
    while index < size:
        zero, one = get(state, index), get(state, index + bit)
        low += zero[0] * zero[0] + zero[1] * zero[1]
        high += one[0] * one[0] + one[1] * one[1]
        real, imaginary = add_times((real, imaginary), zero, conjugate(one))
        index = next_without(index, bit)
    put(density, 0, (low, high))
    put(density, 1, (real, imaginary))


@step
def _weight(left: complex, right: complex, density: Pointer) -> float:
    """The squared norm of one row of a matrix, applied to a lane's state."""
    cross = left * right.conjugate() * complex(density[2 * LANES], density[3 * LANES])
    return abs(left) ** 2 * density[0] + abs(right) ** 2 * density[LANES] + 2 * cross.real


@step
def _spread_matrix(lanes: Pointer, fused: Pointer, operation: int) -> None:
    for part in range(MATRIX_SIZE):
        store(lanes, part * LANES, spread(fused[operation * MATRIX_SIZE + part]))


@step
def _advance_shared(
    state: Pointer,
    size: int,
    operations: Pointer,
    first: int,
    last: int,
    fused: Pointer,
    lanes: Pointer,
) -> None:
    for operation in range(first, last):
        fields = advance(operations, operation * OPERATION_SIZE)
        if fields[3] < 0:
            _spread_matrix(lanes, fused, operation)
            _apply_run(state, size, 1 << fields[2], lanes)
        else:
            _apply_phase(
                state,
                size,
                1 << fields[2] | 1 << fields[3],
                advance(fused, operation * MATRIX_SIZE),
            )


@step
def _advance_tile(
    state: Pointer, size: int, operations: Pointer, first: int, last: int, items: Pointer, matrices: Pointer,
    fused: Pointer, hazards: Pointer, sites: int, upcoming: Pointer, streams: Pointer, paulis: Pointer, lanes: Pointer,
) -> None:  # fmt: skip
    """`upcoming` is each lane's next site with an event. `paulis` holds errors until their qubit's next run."""
    density = advance(lanes, MATRIX_SIZE * LANES)
    for operation in range(first, last):
        fields = advance(operations, operation * OPERATION_SIZE)
        qubit, other, reduced = fields[2], fields[3], False
        if other >= 0:
            _advance_shared(state, size, operations, operation, operation + 1, fused, lanes)
            for lane in range(LANES):
                if upcoming[lane] < fields[4]:
                    error = 1 + int(15 * _draw(streams, lane))
                    paulis[qubit * LANES + lane] ^= error & 3
                    paulis[other * LANES + lane] ^= error >> 2
                    upcoming[lane] = _next_site(hazards, sites, fields[4], _draw(streams, lane))
            continue
        _spread_matrix(lanes, fused, operation)
        for lane in range(LANES):
            if upcoming[lane] >= fields[4] and not paulis[qubit * LANES + lane]:
                continue
            matrix = _pauli(paulis[qubit * LANES + lane])
            paulis[qubit * LANES + lane] = 0
            for item in range(fields[0], fields[1]):
                kind, site, factor = (
                    items[2 * item],
                    items[2 * item + 1],
                    _read_matrix(matrices, item),
                )
                if site == upcoming[lane]:
                    chance = _draw(streams, lane)
                    upcoming[lane] = _next_site(hazards, sites, site + 1, _draw(streams, lane))
                    if kind != DAMPING:
                        factor = _pauli(2 if kind == DEPHASING else 1 + int(3 * chance))
                    else:
                        if not reduced:
                            _reduce(state, size, 1 << qubit, density)
                            reduced = True
                        low = _weight(matrix[0], matrix[1], advance(density, lane))
                        high = _weight(matrix[2], matrix[3], advance(density, lane))
                        if chance * (low + high) < high:
                            factor = 0j, complex(1 / math.sqrt(high)), 0j, 0j
                        else:  # Normalising here keeps long, lossy circuits from underflowing.
                            scale = 1 / math.sqrt(low + high * abs(factor[3]) ** 2)
                            factor = factor[0] * scale, 0j, 0j, factor[3] * scale
                matrix = _product(factor, matrix)
            _write_matrix(advance(lanes, lane), LANES, matrix)
        _apply_run(state, size, 1 << qubit, lanes)


@step
def _measure_tile(state: Pointer, size: int, limits: Pointer) -> None:
    """Turn each lane's uniform number into its outcome: how many partial sums lie at or below it."""
    running = outcome = norm = spread(0.0)
    for index in range(size):
        real, imaginary = get(state, index)
        norm = norm + (real * real + imaginary * imaginary)
    limit = norm * load(limits, 0)
    for index in range(size - 1):
        real, imaginary = get(state, index)
        running = running + (real * real + imaginary * imaginary)
        outcome += 1.0 - below(limit, running)
    store(limits, 0, outcome)


@inlined
def _record(
    outcome: int,
    streams: Pointer,
    lane: int,
    read: Pointer,
    flips: Pointer,
    count: int,
    counts: Pointer,
) -> None:
    """`read` has each measurement's qubit and bit, and `flips` the hazards of misreading them."""
    result, flipped = 0, _next_site(flips, count, 0, _draw(streams, lane))
    for index in range(count):
        result |= (outcome >> read[2 * index] & 1) << read[2 * index + 1]
    while flipped < count:
        result ^= 1 << read[2 * flipped + 1]
        flipped = _next_site(flips, count, flipped + 1, _draw(streams, lane))
    counts[result] += 1


@kernel
def run_shots(
    operations: np.ndarray, items: np.ndarray, rotations: np.ndarray, hazards: np.ndarray, read: np.ndarray,
    flips: np.ndarray, angles: np.ndarray, row_streams: np.ndarray, first_shot: int, counts: np.ndarray,
    matrices: np.ndarray, fused: np.ndarray, states: np.ndarray, lanes: np.ndarray, cumulative: np.ndarray,
    waiting: np.ndarray, heads: np.ndarray, tile: np.ndarray, streams: np.ndarray, limits: np.ndarray,
) -> None:  # fmt: skip
    """Add len(waiting) shots of each row to `counts`. `rotations` has the item and the axis of each angle."""
    size, sites, total, program = (
        len(cumulative),
        len(hazards) - 1,
        len(operations),
        pointer(operations),
    )
    shared, state = pointer(states), advance(pointer(states), size * STRIDE)
    upcoming, paulis, random = pointer(tile), advance(pointer(tile), LANES), pointer(streams)
    for row in range(len(angles)):
        for index in range(len(rotations)):
            cosine, sine = (
                complex(math.cos(angles[row, index] / 2)),
                complex(math.sin(angles[row, index] / 2)),
            )
            turn = (cosine - 1j * sine, 0j, 0j, cosine + 1j * sine)
            if rotations[index, 1] < 2:
                turn = (
                    (cosine, -sine, sine, cosine)
                    if rotations[index, 1]
                    else (cosine, -1j * sine, -1j * sine, cosine)
                )
            _write_matrix(advance(pointer(matrices), rotations[index, 0] * MATRIX_SIZE), 1, turn)
        for operation in range(total):
            matrix = _pauli(0)
            for item in range(operations[operation, 0], operations[operation, 1]):
                matrix = _product(_read_matrix(pointer(matrices), item), matrix)
            _write_matrix(advance(pointer(fused), operation * MATRIX_SIZE), 1, matrix)
        # Chain the shots by the site of their first event. The last chain is of those that have none.
        for site in range(sites + 1):
            heads[site] = -1
        for shot in range(len(waiting)):
            site = _next_site(
                pointer(hazards), sites, 0, uniform(row_streams[row], 2 * (first_shot + shot))
            )
            waiting[shot], heads[site] = heads[site], shot
        for index in range(size * STRIDE):
            shared[index] = index < LANES
        reached = filled = operation = 0
        for site in range(sites + 1):
            while operation < total and operations[operation, 4] <= site:
                operation += 1
            shot = heads[site] if site < sites else -1
            while shot >= 0 or (site == sites and filled):
                if shot >= 0:
                    if not filled:
                        _advance_shared(
                            shared,
                            size,
                            program,
                            reached,
                            operation,
                            pointer(fused),
                            pointer(lanes),
                        )
                        reached = operation
                    upcoming[filled] = site
                    streams[filled] = mixed(
                        row_streams[row] ^ mixed(np.uint64(2 * (first_shot + shot) + 1))
                    )
                    filled, shot = filled + 1, waiting[shot]
                if filled == LANES or site == sites:
                    for lane in range(filled, LANES):
                        upcoming[lane] = sites
                    for index in range(size):
                        put(state, index, get(shared, index))
                    _advance_tile(
                        state, size, program, reached, total, pointer(items), pointer(matrices), pointer(fused),
                        pointer(hazards), sites, upcoming, random, paulis, pointer(lanes),
                    )  # fmt: skip
                    for lane in range(LANES):
                        limits[lane] = _draw(random, lane)
                    _measure_tile(state, size, pointer(limits))
                    for lane in range(filled):
                        out = advance(pointer(counts), row * counts.shape[1])
                        _record(
                            int(limits[lane]),
                            random,
                            lane,
                            pointer(read),
                            pointer(flips),
                            len(read),
                            out,
                        )
                    filled = 0
        _advance_shared(shared, size, program, reached, total, pointer(fused), pointer(lanes))
        running = 0.0
        for index in range(size):
            running += (
                np.float64(shared[index * STRIDE]) ** 2
                + np.float64(shared[index * STRIDE + LANES]) ** 2
            )
            cumulative[index] = running
        shot = heads[sites]
        while shot >= 0:
            streams[0] = mixed(row_streams[row] ^ mixed(np.uint64(2 * (first_shot + shot) + 1)))
            outcome = _first_above(pointer(cumulative), size - 1, _draw(random, 0) * running)
            out = advance(pointer(counts), row * counts.shape[1])
            _record(outcome, random, 0, pointer(read), pointer(flips), len(read), out)
            shot = waiting[shot]
