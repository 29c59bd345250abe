"""Runs the steps of `Densities` on tiles of rows, one in each lane."""

import numpy as np

from qcompile.engine.amplitudes import cosine_and_sine
from qcompile.engine.kernels import next_without
from qcompile.engine.lanes import LANES, Pointer, advance, kernel, like, load, pointer, spread, step, store


@step
def _turn(state: Pointer, size: int, stride: int, matrix: Pointer) -> None:
    """Each lane's own 4 × 4 matrix, on one digit."""
    base = 0
    while base < size:
        at, apart = advance(state, base * LANES), stride * LANES
        old = load(at, 0), load(at, apart), load(at, 2 * apart), load(at, 3 * apart)
        for row in range(4):
            value = old[0] * load(matrix, 4 * row * LANES)
            for column in range(1, 4):
                value += old[column] * load(matrix, (4 * row + column) * LANES)
            store(at, row * apart, value)
        base = next_without(base, 3 * stride)


@step
def _turn_pair(state: Pointer, size: int, low: int, high: int, matrix: Pointer, old: Pointer) -> None:
    base = 0
    while base < size:
        for entry in range(16):
            store(old, entry * LANES, load(state, (base + entry % 4 * low + entry // 4 * high) * LANES))
        for row in range(16):
            value = like(state, 0.0)
            for entry in range(16):
                value += load(old, entry * LANES) * matrix[16 * row + entry]
            store(state, (base + row % 4 * low + row // 4 * high) * LANES, value)
        base = next_without(base, 3 * low + 3 * high)


@kernel
def run_rows(
    steps: np.ndarray, pairs: np.ndarray, factors: np.ndarray, starts: np.ndarray, sources: np.ndarray,
    angles: np.ndarray, first: int, last: int, room: np.ndarray, spare: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """`angles` is (factors, rows), and `out` is (outcomes, rows)."""
    state, size = pointer(room), len(room) // LANES
    product = pointer(spare)
    factor = advance(product, 16 * LANES)
    for start in range(first, last, LANES):
        for index in range(size):
            store(state, index * LANES, spread(0.0))
        for index in starts:
            store(state, index * LANES, spread(1.0))
        for position in range(len(steps)):
            stride, other, index = steps[position, 0], steps[position, 1], steps[position, 2]
            if other:
                _turn_pair(state, size, stride, other, advance(pointer(pairs), 256 * index), product)
                continue
            for entry in range(16):
                store(product, entry * LANES, spread(1.0 * (entry % 5 == 0)))
            for number in range(index, index + steps[position, 3]):
                cosine, sine = cosine_and_sine(load(pointer(angles), number * angles.shape[1] + start) * 0.5)
                cosine, sine = cosine * cosine - sine * sine, 2 * cosine * sine
                for entry in range(16):
                    parts = advance(pointer(factors), 48 * number + entry)
                    store(factor, entry * LANES, cosine * parts[16] + sine * parts[32] + parts[0])
                _turn(product, 16, 4, factor)
            _turn(state, size, stride, product)
        for outcome in range(len(sources)):
            store(pointer(out), outcome * out.shape[1] + start, load(state, sources[outcome] * LANES))
