"""Complex arithmetic on vectors, for the kernels. An amplitude is a pair of vectors: real parts, imaginary parts.

A one-qubit gate is the pair of amplitudes (a, b) of the matrix [[a, −b*], [b, a*]]: global phases are never kept.
"""

import math

from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    inlined,
    load,
    negated,
    rounded,
    spread,
    store,
)

Amplitude = tuple[Vector, Vector]
Pair = tuple[Amplitude, Amplitude]

STRIDE = 2 * LANES  # floats from one amplitude to the next

_PI_REMAINDER = 1.2246467991473532e-16  # π − math.pi
# Taylor coefficients, highest first. On ±π/2 the first term left out is below 1e-17.
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in reversed(range(11)))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(11)))


@inlined
def get(state: Pointer, index: int) -> Amplitude:
    return load(state, index * STRIDE), load(state, index * STRIDE + LANES)


@inlined
def put(state: Pointer, index: int, value: Amplitude) -> None:
    store(state, index * STRIDE, value[0])
    store(state, index * STRIDE + LANES, value[1])


@inlined
def get_number(numbers: Pointer, index: int) -> Amplitude:
    """The complex number `index` of an array of floats, in every lane."""
    return spread(numbers[2 * index]), spread(numbers[2 * index + 1])


@inlined
def get_for(state: Pointer, index: int, lane: int) -> Amplitude:
    """An amplitude as it lies, or, if `lane` is not negative, that lane's value in every lane."""
    if lane < 0:
        return get(state, index)
    return spread(state[index * STRIDE + lane]), spread(state[index * STRIDE + LANES + lane])


@inlined
def times(x: Amplitude, y: Amplitude) -> Amplitude:
    return x[0] * y[0] - x[1] * y[1], x[0] * y[1] + x[1] * y[0]


@inlined
def add_times(start: Amplitude, x: Amplitude, y: Amplitude) -> Amplitude:
    return start[0] + x[0] * y[0] - x[1] * y[1], start[1] + x[0] * y[1] + x[1] * y[0]


@inlined
def conjugate(x: Amplitude) -> Amplitude:
    return x[0], negated(x[1])


@inlined
def turned(gate: Pair, zero: Amplitude, one: Amplitude) -> Pair:
    """A one-qubit gate applied to the amplitudes of 0 and 1. Applied to another gate, it gives their product."""
    a, b = gate
    return add_times(times(a, zero), (negated(b[0]), b[1]), one), add_times(
        times(b, zero), conjugate(a), one
    )


@inlined
def cosine_and_sine(angle: Vector) -> tuple[Vector, Vector]:
    """Both in float64, up to a sign they share, which is a global phase in a rotation."""
    half_turns = rounded(angle * (1 / math.pi))
    rest = angle - half_turns * math.pi - half_turns * _PI_REMAINDER
    square = rest * rest
    cosine = sine = spread(0.0)
    for term in range(len(_SINE)):
        cosine = cosine * square + _COSINE[term]
        sine = sine * square + _SINE[term]
    return cosine, sine * rest
