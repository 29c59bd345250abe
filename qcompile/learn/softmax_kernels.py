"""One epoch of softmax regression by Adagrad: forward pass, gradient and update, while the batch is in cache.

Both matrix products keep a tile of sums in registers: five classes by one block of vectors. So weights are (classes
padded to 5, features padded to the largest block), and scores are (classes, rows padded to a vector).
"""

import math

import numpy as np

from qcompile.engine.blocks import (
    BLOCK_LANES,
    BLOCK_VECTORS,
    add_totals,
    load_block,
    load_rows,
    repeated,
)
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    advance,
    inlined,
    kernel,
    larger,
    like,
    load,
    over_root,
    pointer,
    power_of_two,
    prefetch,
    rounded,
    spread,
    step,
    store,
    total,
)
from qcompile.engine.sampling import uniform

CLASS_BLOCK = 5

_EXP2 = tuple(math.log(2) ** k / math.factorial(k) for k in reversed(range(8)))
# Smaller probabilities are raised to 2 to this power: the processor is very slow on subnormal products.
_LEAST_EXPONENT = -40.0


@inlined
def _strip(width: int) -> int:
    """The features worked at a time. Five rows of weights this long stay in the first-level cache.

    Two batches must stay in the second, where the strips of very long rows crowd into the same sets.
    """
    return 1024 if width <= 4096 else 512


@step
def _set_to_bias(scores: Pointer, stride: int, bias: Pointer, classes: int) -> None:
    for label in range(classes):
        for row in range(0, stride, LANES):
            store(scores, label * stride + row, spread(bias[label]))


@step
def _score(
    features: Pointer, width: int, first: int, starts: Pointer, rows: int, weights: Pointer, classes: int,
    scores: Pointer, stride: int, wanted: Pointer,
) -> None:  # fmt: skip
    """Add the scores of the strip from `first` on. Meanwhile the `wanted` rows are fetched: their next strip, if any.

    `starts` and `wanted` hold where each row begins, and may be read a block's rows past `rows`.
    """
    zero = repeated(like(weights, 0.0))
    last = min(first + _strip(width), width)
    ahead = advance(features, _strip(width) * (last < width))
    for label in range(0, classes, CLASS_BLOCK):
        w = advance(weights, label * width)
        for row in range(0, rows, BLOCK_VECTORS):
            offsets = advance(starts, row)
            fetched = advance(wanted, row + label % 2)  # Two blocks of classes share the fetching.
            a = b = c = d = e = zero
            at = first
            while at < last:
                for other in range(0, BLOCK_VECTORS, 2):
                    prefetch(advance(ahead, fetched[other]), at)
                x = load_rows(features, offsets, at)
                a += x * repeated(load(w, at))
                b += x * repeated(load(w, at + width))
                c += x * repeated(load(w, at + 2 * width))
                d += x * repeated(load(w, at + 3 * width))
                e += x * repeated(load(w, at + 4 * width))
                at += LANES
            out = advance(scores, label * stride + row)
            add_totals(out, a)
            add_totals(advance(out, stride), b)
            add_totals(advance(out, 2 * stride), c)
            add_totals(advance(out, 3 * stride), d)
            add_totals(advance(out, 4 * stride), e)


@inlined
def _exp(value: Vector) -> Vector:
    exponent = larger(value * (1 / math.log(2)), _LEAST_EXPONENT)
    whole = rounded(exponent)
    result = whole * 0.0
    for coefficient in _EXP2:
        result = result * (exponent - whole) + coefficient
    return result * power_of_two(whole)


@step
def _to_shares(scores: Pointer, stride: int, classes: int, rows: int) -> None:
    """Turn scores into softmax probabilities divided by the number of rows."""
    for row in range(0, rows, LANES):
        highest = load(scores, row)
        for label in range(1, classes):
            highest = larger(highest, load(scores, label * stride + row))
        norm = like(scores, 0.0)
        for label in range(classes):
            value = _exp(load(scores, label * stride + row) - highest)
            store(scores, label * stride + row, value)
            norm += value
        share = (1 / rows) / norm
        for label in range(classes):
            store(scores, label * stride + row, load(scores, label * stride + row) * share)


@inlined
def _descend(weights: Pointer, squares: Pointer, at: int, gradient: Vector, rate: float) -> None:
    # Keras's ε of 1e-7 is left out: beside an accumulator of at least 0.1 it is below float32's rounding.
    square = load_block(squares, at) + gradient * gradient
    store(squares, at, square)
    store(weights, at, load_block(weights, at) - over_root(gradient, square) * rate)


@step
def _update(
    features: Pointer, width: int, left: int, starts: Pointer, rows: int, errors: Pointer, stride: int, classes: int,
    weights: Pointer, squares: Pointer, rate: float,
) -> None:  # fmt: skip
    """Step a strip's weights down the gradient. Meanwhile the next batch, which follows in `starts`, is fetched."""
    zero = repeated(like(weights, 0.0))
    for first in range(left, min(left + _strip(width), width), BLOCK_LANES):
        here = advance(features, first)
        for label in range(0, classes, CLASS_BLOCK):
            error = advance(errors, label * stride)
            ahead = advance(here, label % 2 * (BLOCK_LANES // 2))
            a = b = c = d = e = zero
            for row in range(rows):
                prefetch(ahead, starts[rows + row])
                x = load_block(here, starts[row])
                a += x * error[row]
                b += x * error[row + stride]
                c += x * error[row + 2 * stride]
                d += x * error[row + 3 * stride]
                e += x * error[row + 4 * stride]
            at = label * width + first
            _descend(weights, squares, at, a, rate)
            _descend(weights, squares, at + width, b, rate)
            _descend(weights, squares, at + 2 * width, c, rate)
            _descend(weights, squares, at + 3 * width, d, rate)
            _descend(weights, squares, at + 4 * width, e, rate)


@kernel
def shuffle(order: np.ndarray, stream: np.uint64) -> None:
    for last in range(len(order) - 1, 0, -1):
        other = int(uniform(stream, last) * (last + 1))
        order[last], order[other] = order[other], order[last]


@kernel
def train_epoch(
    features: np.ndarray, starts: np.ndarray, labels: np.ndarray, classes: int, batch: int, rate: float,
    weights: np.ndarray, weight_squares: np.ndarray, bias: np.ndarray, bias_squares: np.ndarray, both: np.ndarray,
) -> None:  # fmt: skip
    """Rows begin at `starts` in the flat features, in the order of `labels`. `starts` has batch + 4 spare entries.

    A strip of weights takes one batch's step and then scores the next batch, while it is in cache. So `both` holds two
    batches' scores.
    """
    width, stride = weights.shape[1], both.shape[2]
    rows: int | np.int64 = np.int64(
        0
    )  # With a plain 0, numba would compile the update a second time for that value.
    for first in range(0, len(labels) + batch, batch):
        errors, scores = pointer(both[first // batch % 2]), both[1 - first // batch % 2]
        before, places = (
            advance(pointer(starts), max(0, first - batch)),
            advance(pointer(starts), first),
        )
        stepped, rows = rows, min(batch, len(labels) - first)
        _set_to_bias(pointer(scores), stride, pointer(bias), classes)
        for left in range(0, width, _strip(width)):
            if stepped:
                _update(
                    pointer(features), width, left, before, stepped, errors, stride, classes, pointer(weights),
                    pointer(weight_squares), rate,
                )  # fmt: skip
            _score(
                pointer(features), width, left, places, rows, pointer(weights), classes, pointer(scores), stride,
                before if left + _strip(width) < width else advance(places, rows * (not left)),
            )  # fmt: skip
        if rows <= 0:
            return
        _to_shares(pointer(scores), stride, classes, rows)
        for row in range(rows):
            scores[labels[first + row], row] -= np.float32(1 / rows)
        for label in range(len(scores)):
            for row in range(rows if label < classes else 0, stride):
                scores[label, row] = 0
        for label in range(classes):
            sums = like(pointer(scores), 0.0)
            for row in range(0, rows, LANES):
                sums += load(pointer(scores), label * stride + row)
            gradient = total(sums)
            bias_squares[label] += gradient * gradient
            bias[label] -= rate * gradient / math.sqrt(bias_squares[label])


@kernel
def score_rows(
    features: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill the (rows, classes) array `out`. `starts` has a tile and four spare entries."""
    width, stride, classes = weights.shape[1], scores.shape[1], out.shape[1]
    for first in range(0, len(out), stride):
        rows, places = min(stride, len(out) - first), advance(pointer(starts), first)
        _set_to_bias(pointer(scores), stride, pointer(bias), classes)
        for left in range(0, width, _strip(width)):
            _score(
                pointer(features), width, left, places, rows, pointer(weights), classes, pointer(scores), stride,
                advance(places, rows * (_strip(width) >= width)),
            )  # fmt: skip
        for row in range(rows):
            for label in range(classes):
                out[first + row, label] = scores[label, row]
