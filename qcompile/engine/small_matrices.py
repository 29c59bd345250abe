"""Complex 2 × 2 matrices inside kernels, held as tuples of their four entries, row by row."""

import math

from qcompile.engine.lanes import Pointer, advance, inlined, step

Matrix = tuple[complex, complex, complex, complex]
MATRIX_SIZE = 8  # floats

# A Pauli operator's code has a bit for X and a bit for Z, so codes multiply by exclusive or.
PAULI_I = 0
PAULI_X = 1
PAULI_Z = 2

AXES = "xyz"  # A rotation's axis is its position here.
_X_AXIS = AXES.index("x")
_Y_AXIS = AXES.index("y")


@inlined
def read_matrix(numbers: Pointer, index: int) -> Matrix:
    """Return the matrix `index` of an array of floats."""
    parts = advance(numbers, index * MATRIX_SIZE)
    return (
        complex(parts[0], parts[1]),
        complex(parts[2], parts[3]),
        complex(parts[4], parts[5]),
        complex(parts[6], parts[7]),
    )


@inlined
def write_matrix(numbers: Pointer, stride: int, matrix: Matrix) -> None:
    """Write a matrix as eight floats that lie `stride` apart."""
    for entry in range(4):
        numbers[2 * entry * stride] = matrix[entry].real
        numbers[(2 * entry + 1) * stride] = matrix[entry].imag


@step
def matrix_product(x: Matrix, y: Matrix) -> Matrix:
    """Return x·y."""
    return (
        x[0] * y[0] + x[1] * y[2],
        x[0] * y[1] + x[1] * y[3],
        x[2] * y[0] + x[3] * y[2],
        x[2] * y[1] + x[3] * y[3],
    )


@step
def pauli(code: int) -> Matrix:
    """Return the Pauli operator with a code: I, X, Z, or X·Z, which is Y up to a phase."""
    sign = complex(-1 if code & PAULI_Z else 1)
    if code & PAULI_X:
        return 0j, sign, 1 + 0j, 0j
    return 1 + 0j, 0j, 0j, sign


@inlined
def rotation(axis: int, angle: float) -> Matrix:
    """Return the rotation by an angle about one of the AXES."""
    cosine = complex(math.cos(angle / 2))
    sine = complex(math.sin(angle / 2))
    if axis == _X_AXIS:
        return cosine, -1j * sine, -1j * sine, cosine
    if axis == _Y_AXIS:
        return cosine, -sine, sine, cosine
    return cosine - 1j * sine, 0j, 0j, cosine + 1j * sine
