"""The kernel that writes a state's probabilities or amplitudes as rows of the result."""

from qcompile.engine.amplitudes import get
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    advance,
    broadcast,
    inlined,
    like,
    load,
    step,
    store,
    total,
    transpose,
)

# The quantities that can be written.
PROBABILITIES, REAL_PARTS, IMAGINARY_PARTS = range(3)

# This many amplitudes are summed in the state's own precision. Longer sums go on in float64.
_SHORT_SUM = 16


@inlined
def _squared_norm(state: Pointer, size: int) -> Vector:
    """Return each lane's sum of squared magnitudes, in float64."""
    norm = broadcast(0.0)
    for first in range(0, size, _SHORT_SUM):
        real_squares = imaginary_squares = like(state, 0.0)
        for index in range(first, min(size, first + _SHORT_SUM)):
            real, imaginary = get(state, index)
            real_squares += real * real
            imaginary_squares += imaginary * imaginary
        norm += real_squares + imaginary_squares
    return norm


@inlined
def _outcome_value(
    state: Pointer, sources: Pointer, outcome: int, summed: int, quantity: int, scale: Vector
) -> Vector:
    """Return one outcome's probability times `scale`, or one part of its amplitude."""
    first = outcome * summed
    real, imaginary = get(state, sources[first])
    if quantity != PROBABILITIES:
        return real if quantity == REAL_PARTS else imaginary
    probability = real * real + imaginary * imaginary
    if summed > 1:
        for entry in range(first + 1, (outcome + 1) * summed):
            real, imaginary = get(state, sources[entry])
            probability += real * real + imaginary * imaginary
    return probability * scale


@step
def read(
    state: Pointer,
    size: int,
    sources: Pointer,
    summed: int,
    quantity: int,
    spare: Pointer,
    out: Pointer,
    out_width: int,
    rows: int,
    lane: int,
) -> None:
    """Write a quantity for each outcome. Probabilities are normalised, to remove rounding's drift.

    Parameters
    ----------
    state, size
        The state and its number of amplitudes.
    sources, summed
        For each outcome in turn, `sources` lists the `summed` amplitudes that add up to it.
    quantity
        PROBABILITIES, REAL_PARTS or IMAGINARY_PARTS.
    spare
        Room for LANES vectors.
    out, out_width
        Where the tile's first row is written, and the distance from one row to the next.
    rows
        The number of rows in the tile.
    lane
        The row that the whole state belongs to, or ALL_LANES if each lane is a row.
    """
    norm = _squared_norm(state, size)
    outcomes = size // summed
    if lane >= 0:
        scale = like(state, 1.0 / total(norm))
        row_start = advance(out, lane * out_width)
        for outcome in range(outcomes):
            value = _outcome_value(state, sources, outcome, summed, quantity, scale)
            store(row_start, outcome * LANES, value)
        return

    # A vector holds one outcome of several rows, and the result needs several outcomes of one row.
    scale = like(state, 1.0 / norm)
    for first in range(0, outcomes, LANES):
        for place in range(min(LANES, outcomes - first)):
            value = _outcome_value(state, sources, first + place, summed, quantity, scale)
            store(spare, place * LANES, value)
        transpose(spare)
        for row in range(rows):
            store(out, row * out_width + first, load(spare, row * LANES))
