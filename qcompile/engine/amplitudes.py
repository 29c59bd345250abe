"""Complex arithmetic on vectors, for the kernels.

An amplitude is a pair of vectors, the real parts and then the imaginary parts, so it holds one
complex number in each lane. A one-qubit gate is the pair of amplitudes (a, b) of the matrix
[[a, −b*], [b, a*]]: global phases are never kept.
"""

import math

from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    broadcast,
    inlined,
    load,
    negated,
    rounded,
    store,
)

Amplitude = tuple[Vector, Vector]
Pair = tuple[Amplitude, Amplitude]

STRIDE = 2 * LANES  # floats from one amplitude to the next

# In place of a lane's number, this says that each lane belongs to a row of its own.
ALL_LANES = -1

_PI_REMAINDER = 1.2246467991473532e-16  # π − math.pi

# Taylor coefficients, highest first. On ±π/2 the first term left out is below 1e-17.
_TERMS = 11
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in reversed(range(_TERMS)))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(_TERMS)))


@inlined
def get(state: Pointer, index: int) -> Amplitude:
    """Return the amplitude `index` of a state."""
    real = load(state, index * STRIDE)
    imaginary = load(state, index * STRIDE + LANES)
    return real, imaginary


@inlined
def put(state: Pointer, index: int, value: Amplitude) -> None:
    """Write the amplitude `index` of a state."""
    real, imaginary = value
    store(state, index * STRIDE, real)
    store(state, index * STRIDE + LANES, imaginary)


@inlined
def get_number(numbers: Pointer, index: int) -> Amplitude:
    """Return the complex number `index` of an array of floats, in every lane."""
    real = broadcast(numbers[2 * index])
    imaginary = broadcast(numbers[2 * index + 1])
    return real, imaginary


@inlined
def get_for(state: Pointer, index: int, lane: int) -> Amplitude:
    """Return one lane of an amplitude in every lane or, for ALL_LANES, the amplitude itself."""
    if lane < 0:
        return get(state, index)
    real = broadcast(state[index * STRIDE + lane])
    imaginary = broadcast(state[index * STRIDE + LANES + lane])
    return real, imaginary


@inlined
def times(x: Amplitude, y: Amplitude) -> Amplitude:
    """Return x·y."""
    real = x[0] * y[0] - x[1] * y[1]
    imaginary = x[0] * y[1] + x[1] * y[0]
    return real, imaginary


@inlined
def add_times(start: Amplitude, x: Amplitude, y: Amplitude) -> Amplitude:
    """Return start + x·y, in an order that makes four fused multiply-adds."""
    real = start[0] + x[0] * y[0] - x[1] * y[1]
    imaginary = start[1] + x[0] * y[1] + x[1] * y[0]
    return real, imaginary


@inlined
def conjugate(x: Amplitude) -> Amplitude:
    """Return the complex conjugate of x."""
    return x[0], negated(x[1])


@inlined
def turned(gate: Pair, zero: Amplitude, one: Amplitude) -> Pair:
    """Return the amplitudes of |0⟩ and |1⟩ after a one-qubit gate.

    Given the pair of an earlier gate in place of those amplitudes, it returns the gates' product.
    """
    a, b = gate
    a_times_zero = times(a, zero)
    minus_b_conjugate = negated(b[0]), b[1]
    new_zero = add_times(a_times_zero, minus_b_conjugate, one)
    new_one = add_times(times(b, zero), conjugate(a), one)
    return new_zero, new_one


@inlined
def cosine_and_sine(angle: Vector) -> tuple[Vector, Vector]:
    """Return an angle's cosine and sine in float64, up to a sign that they share.

    In a rotation that sign is a global phase.
    """
    multiples_of_pi = rounded(angle * (1 / math.pi))
    reduced = angle - multiples_of_pi * math.pi - multiples_of_pi * _PI_REMAINDER
    square = reduced * reduced
    cosine = sine = broadcast(0.0)
    for term in range(_TERMS):
        cosine = cosine * square + _COSINE[term]
        sine = sine * square + _SINE[term]
    return cosine, sine * reduced
