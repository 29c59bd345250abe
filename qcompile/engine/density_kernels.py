"""The kernel that runs the steps of `densities.Densities` on tiles of rows, one in each lane.

A state is a vector for each Pauli string. Its index has a base-4 digit for each qubit, and a
qubit's `stride` is the place value of that digit.
"""

import numpy as np

from qcompile.engine.amplitudes import cosine_and_sine
from qcompile.engine.gate_kernels import next_without
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    advance,
    broadcast,
    inlined,
    kernel,
    like,
    load,
    pointer,
    step,
    store,
)

# The fields of a step. One on a pair applies the matrix INDEX. One on a single qubit has
# NO_STRIDE for the other, and applies the product of FACTOR_COUNT factors, from INDEX on.
_STRIDE, _OTHER_STRIDE, _INDEX, _FACTOR_COUNT = range(4)
NO_STRIDE = 0

_QUBIT_MATRIX_SIZE = 4 * 4
_PAIR_MATRIX_SIZE = 16 * 16
SPARE_VECTORS = 2 * _QUBIT_MATRIX_SIZE

# A factor is the matrix A + cos θ·B + sin θ·C, and is stored as A, B and C.
_CONSTANT_PART = 0
_COSINE_PART = _QUBIT_MATRIX_SIZE
_SINE_PART = 2 * _QUBIT_MATRIX_SIZE
_FACTOR_SIZE = 3 * _QUBIT_MATRIX_SIZE


@step
def _apply_to_qubit(state: Pointer, size: int, stride: int, matrix: Pointer) -> None:
    """Apply each lane's own 4 × 4 matrix to one digit."""
    apart = stride * LANES
    base = 0
    while base < size:
        group = advance(state, base * LANES)
        old = load(group, 0), load(group, apart), load(group, 2 * apart), load(group, 3 * apart)
        for row in range(4):
            value = old[0] * load(matrix, 4 * row * LANES)
            for column in range(1, 4):
                value += old[column] * load(matrix, (4 * row + column) * LANES)
            store(group, row * apart, value)
        base = next_without(base, 3 * stride)


@step
def _apply_to_pair(
    state: Pointer, size: int, low_stride: int, high_stride: int, matrix: Pointer, old: Pointer
) -> None:
    """Apply one 16 × 16 matrix to two digits, in all lanes. `old` is room for 16 vectors.

    Four rows at a time share each load, and fit any processor's registers.
    """
    low_apart = low_stride * LANES
    high_apart = high_stride * LANES
    base = 0
    while base < size:
        group = advance(state, base * LANES)
        for column in range(16):
            position = (column % 4) * low_apart + (column // 4) * high_apart
            store(old, column * LANES, load(group, position))
        for high_digit in range(4):
            rows = advance(matrix, 4 * 16 * high_digit)
            sum0 = sum1 = sum2 = sum3 = like(state, 0.0)
            for column in range(16):
                value = load(old, column * LANES)
                sum0 += value * rows[column]
                sum1 += value * rows[16 + column]
                sum2 += value * rows[2 * 16 + column]
                sum3 += value * rows[3 * 16 + column]
            out = advance(group, high_digit * high_apart)
            store(out, 0, sum0)
            store(out, low_apart, sum1)
            store(out, 2 * low_apart, sum2)
            store(out, 3 * low_apart, sum3)
        base = next_without(base, 3 * low_stride + 3 * high_stride)


@inlined
def _write_identity(matrix: Pointer) -> None:
    """Write the 4 × 4 identity in each lane."""
    for entry in range(_QUBIT_MATRIX_SIZE):
        on_diagonal = entry % 5 == 0
        store(matrix, entry * LANES, broadcast(1.0 if on_diagonal else 0.0))


@inlined
def _write_factor(matrix: Pointer, factor: Pointer, angle: Vector) -> None:
    """Write a factor's 4 × 4 matrix for each lane's angle."""
    # The half angle's cosine and sine share an unknown sign, which doubling cancels.
    half_cosine, half_sine = cosine_and_sine(angle * 0.5)
    cosine = half_cosine * half_cosine - half_sine * half_sine
    sine = 2 * half_cosine * half_sine
    for entry in range(_QUBIT_MATRIX_SIZE):
        parts = advance(factor, entry)
        value = cosine * parts[_COSINE_PART] + sine * parts[_SINE_PART] + parts[_CONSTANT_PART]
        store(matrix, entry * LANES, value)


@kernel
def run_rows(
    steps: np.ndarray,
    pair_matrices: np.ndarray,
    factors: np.ndarray,
    initial_ones: np.ndarray,
    sources: np.ndarray,
    angles: np.ndarray,
    first_row: int,
    end_row: int,
    work: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the outcome probabilities of the rows from `first_row` up to `end_row`.

    Parameters
    ----------
    steps, pair_matrices, factors
        The steps, and the two tables that they point into.
    initial_ones
        The entries of the state that start as 1. The others start as 0.
    sources
        The entry of the final state that holds each outcome's probability.
    angles
        The (factors, rows) angles, padded to whole tiles of rows.
    work, spare
        Room for a state, and for SPARE_VECTORS vectors.
    out
        The (outcomes, rows) result, padded like the angles.
    """
    state = pointer(work)
    size = len(work) // LANES
    product = pointer(spare)
    factor_matrix = advance(product, _QUBIT_MATRIX_SIZE * LANES)
    for row in range(first_row, end_row, LANES):
        for index in range(size):
            store(state, index * LANES, broadcast(0.0))
        for index in initial_ones:
            store(state, index * LANES, broadcast(1.0))

        for position in range(len(steps)):
            stride = steps[position, _STRIDE]
            other_stride = steps[position, _OTHER_STRIDE]
            index = steps[position, _INDEX]
            if other_stride != NO_STRIDE:
                matrix = advance(pointer(pair_matrices), index * _PAIR_MATRIX_SIZE)
                _apply_to_pair(state, size, stride, other_stride, matrix, pointer(spare))
                continue
            _write_identity(product)
            for number in range(index, index + steps[position, _FACTOR_COUNT]):
                angle = load(pointer(angles), number * angles.shape[1] + row)
                factor = advance(pointer(factors), number * _FACTOR_SIZE)
                _write_factor(factor_matrix, factor, angle)
                # A matrix is a state of two digits, and a product acts on the higher one.
                _apply_to_qubit(product, _QUBIT_MATRIX_SIZE, 4, factor_matrix)
            _apply_to_qubit(state, size, stride, product)

        for outcome in range(len(sources)):
            probability = load(state, sources[outcome] * LANES)
            store(pointer(out), outcome * out.shape[1] + row, probability)
