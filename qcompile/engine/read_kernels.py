"""Writes a state's outcomes as rows of the result."""

from qcompile.engine.amplitudes import get
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    advance,
    inlined,
    like,
    load,
    spread,
    step,
    store,
    total,
    transpose,
)

# What is written.
PROBABILITIES, REAL_PARTS, IMAGINARY_PARTS = range(3)
_SUMMED_IN_SINGLE = 16  # amplitudes. Longer sums go on in float64.


@inlined
def _squared_norm(state: Pointer, size: int) -> Vector:
    norm = spread(0.0)
    for first in range(0, size, _SUMMED_IN_SINGLE):
        reals = imaginaries = like(state, 0.0)
        for index in range(first, min(size, first + _SUMMED_IN_SINGLE)):
            real, imaginary = get(state, index)
            reals += real * real
            imaginaries += imaginary * imaginary
        norm += reals + imaginaries
    return norm


@inlined
def _outcome(
    state: Pointer, sources: Pointer, outcome: int, summed: int, what: int, scale: Vector
) -> Vector:
    real, imaginary = get(state, sources[outcome * summed])
    if what != PROBABILITIES:
        return real if what == REAL_PARTS else imaginary
    probability = real * real + imaginary * imaginary
    if summed > 1:
        for entry in range(outcome * summed + 1, (outcome + 1) * summed):
            real, imaginary = get(state, sources[entry])
            probability += real * real + imaginary * imaginary
    return probability * scale


@step
def read(
    state: Pointer, size: int, sources: Pointer, summed: int, what: int, spare: Pointer,
    out: Pointer, width: int, rows: int, lane: int,
) -> None:  # fmt: skip
    """Write each outcome, the sum over its `summed` sources. Dividing by the norm removes rounding's drift.

    With a negative `lane`, each lane is one of `rows` rows. Otherwise the state is that one row's.
    """
    norm = _squared_norm(state, size)
    outcomes = size // summed
    if lane >= 0:
        scale = like(state, 1.0 / total(norm))
        row_start = advance(out, lane * width)
        for outcome in range(outcomes):
            store(
                row_start, outcome * LANES, _outcome(state, sources, outcome, summed, what, scale)
            )
        return
    scale = like(state, 1.0 / norm)
    for first in range(0, outcomes, LANES):
        for place in range(min(LANES, outcomes - first)):
            store(
                spare, place * LANES, _outcome(state, sources, first + place, summed, what, scale)
            )
        transpose(spare)
        for row in range(rows):
            store(out, row * width + first, load(spare, row * LANES))
