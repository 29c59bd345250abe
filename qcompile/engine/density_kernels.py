"""Runs the steps of `Densities` on tiles of rows, one in each lane."""

import numpy as np

from qcompile.engine.amplitudes import cosine_and_sine
from qcompile.engine.kernels import next_without
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    advance,
    kernel,
    like,
    load,
    pointer,
    spread,
    step,
    store,
)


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
def _turn_pair(
    state: Pointer, size: int, low: int, high: int, matrix: Pointer, old: Pointer
) -> None:
    """One 16 × 16 matrix for all lanes, on two digits. Four rows at a time share each load, and fit any registers."""
    low_apart, high_apart = low * LANES, high * LANES
    base = 0
    while base < size:
        at = advance(state, base * LANES)
        for entry in range(16):
            store(old, entry * LANES, load(at, entry % 4 * low_apart + entry // 4 * high_apart))
        for high_digit in range(4):
            rows = advance(matrix, 64 * high_digit)
            a = b = c = d = like(state, 0.0)
            for entry in range(16):
                value = load(old, entry * LANES)
                a += value * rows[entry]
                b += value * rows[16 + entry]
                c += value * rows[32 + entry]
                d += value * rows[48 + entry]
            out = advance(at, high_digit * high_apart)
            store(out, 0, a)
            store(out, low_apart, b)
            store(out, 2 * low_apart, c)
            store(out, 3 * low_apart, d)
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
                _turn_pair(
                    state, size, stride, other, advance(pointer(pairs), 256 * index), product
                )
                continue
            for entry in range(16):
                store(product, entry * LANES, spread(1.0 * (entry % 5 == 0)))
            for number in range(index, index + steps[position, 3]):
                cosine, sine = cosine_and_sine(
                    load(pointer(angles), number * angles.shape[1] + start) * 0.5
                )
                cosine, sine = cosine * cosine - sine * sine, 2 * cosine * sine
                for entry in range(16):
                    parts = advance(pointer(factors), 48 * number + entry)
                    store(factor, entry * LANES, cosine * parts[16] + sine * parts[32] + parts[0])
                _turn(product, 16, 4, factor)
            _turn(state, size, stride, product)
        for outcome in range(len(sources)):
            store(
                pointer(out), outcome * out.shape[1] + start, load(state, sources[outcome] * LANES)
            )
