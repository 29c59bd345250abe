"""One epoch of softmax regression by Adagrad: forward pass, gradient and update, while the batch is in cache.

Both matrix products work on 5 × 4 vectors of sums, which with their operands just fill AVX-512's 32 registers. So
weights are (classes padded to 5, features padded to 64), and scores are (classes, rows padded to 16).
"""

import math

import numpy as np

from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    add_totals,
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
Four = tuple[Vector, Vector, Vector, Vector]

_EXP2 = tuple(math.log(2) ** k / math.factorial(k) for k in reversed(range(8)))
# Smaller probabilities are raised to 2 to this power: the processor is very slow on subnormal products.
_LEAST_EXPONENT = -40.0


@inlined
def _add_scaled(sums: Four, values: Four, factor: Vector) -> Four:
    return (
        sums[0] + values[0] * factor,
        sums[1] + values[1] * factor,
        sums[2] + values[2] * factor,
        sums[3] + values[3] * factor,
    )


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

    `starts` and `wanted` hold where each row begins, and may be read three places past `rows`.
    """
    zero, last = like(weights, 0.0), min(first + _strip(width), width)
    for label in range(0, classes, CLASS_BLOCK):
        w, ahead = advance(weights, label * width), advance(features, _strip(width) * (last < width))
        for row in range(0, rows, 4):
            x0, x1 = advance(features, starts[row]), advance(features, starts[row + 1])
            x2, x3 = advance(features, starts[row + 2]), advance(features, starts[row + 3])
            y0, y1 = advance(ahead, wanted[row + label % 2]), advance(ahead, wanted[row + label % 2 + 2])
            a = b = c = d = e = (zero, zero, zero, zero)
            at = first
            while at < last:
                prefetch(y0, at)
                prefetch(y1, at)
                x = load(x0, at), load(x1, at), load(x2, at), load(x3, at)
                a = _add_scaled(a, x, load(w, at))
                b = _add_scaled(b, x, load(w, at + width))
                c = _add_scaled(c, x, load(w, at + 2 * width))
                d = _add_scaled(d, x, load(w, at + 3 * width))
                e = _add_scaled(e, x, load(w, at + 4 * width))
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
    square = load(squares, at) + gradient * gradient
    store(squares, at, square)
    store(weights, at, load(weights, at) - over_root(gradient, square) * rate)


@inlined
def _descend_four(weights: Pointer, squares: Pointer, at: int, gradients: Four, rate: float) -> None:
    _descend(weights, squares, at, gradients[0], rate)
    _descend(weights, squares, at + LANES, gradients[1], rate)
    _descend(weights, squares, at + 2 * LANES, gradients[2], rate)
    _descend(weights, squares, at + 3 * LANES, gradients[3], rate)


@step
def _update(
    features: Pointer, width: int, left: int, starts: Pointer, rows: int, errors: Pointer, stride: int, classes: int,
    weights: Pointer, squares: Pointer, rate: float,
) -> None:  # fmt: skip
    """Step a strip's weights down the gradient. Meanwhile the next batch, which follows in `starts`, is fetched."""
    zero = like(weights, 0.0)
    for first in range(left, min(left + _strip(width), width), 4 * LANES):
        for label in range(0, classes, CLASS_BLOCK):
            error = advance(errors, label * stride)
            here, ahead = advance(features, first), advance(features, first + label % 2 * 2 * LANES)
            a = b = c = d = e = (zero, zero, zero, zero)
            for row in range(rows):
                prefetch(ahead, starts[rows + row])
                at = starts[row]
                x = load(here, at), load(here, at + LANES), load(here, at + 2 * LANES), load(here, at + 3 * LANES)
                a = _add_scaled(a, x, spread(error[row]))
                b = _add_scaled(b, x, spread(error[row + stride]))
                c = _add_scaled(c, x, spread(error[row + 2 * stride]))
                d = _add_scaled(d, x, spread(error[row + 3 * stride]))
                e = _add_scaled(e, x, spread(error[row + 4 * stride]))
            at = label * width + first
            _descend_four(weights, squares, at, a, rate)
            _descend_four(weights, squares, at + width, b, rate)
            _descend_four(weights, squares, at + 2 * width, c, rate)
            _descend_four(weights, squares, at + 3 * width, d, rate)
            _descend_four(weights, squares, at + 4 * width, e, rate)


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
    width, stride, rows = weights.shape[1], both.shape[2], 0
    for first in range(0, len(labels) + batch, batch):
        errors, scores = pointer(both[first // batch % 2]), both[1 - first // batch % 2]
        before, places = advance(pointer(starts), max(0, first - batch)), advance(pointer(starts), first)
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
    features: np.ndarray, starts: np.ndarray, weights: np.ndarray, bias: np.ndarray, scores: np.ndarray, out: np.ndarray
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
