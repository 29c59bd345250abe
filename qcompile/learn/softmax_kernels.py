"""The numba kernels that train and apply one softmax layer.

Training has two matrix products for each batch: features times weights give the scores, and errors
times features give the gradient. Both, and the Adagrad step, are done while the batch is in cache.

- A *tile* is the sums that a product keeps in registers: five classes by one block of vectors.
- A *strip* is the run of features that is worked at a time, so that its weights stay in cache.
- A row's *errors* are its softmax probabilities less its one-hot label, over the batch's size.
  They are the gradient of the mean cross-entropy with respect to the scores.

So that every tile is whole, weights have the shape (classes padded to five, features padded to the
largest block), and scores have the shape (padded classes, rows padded to a vector). A `stride` is
the length of one class's scores. The rows of a batch are not copied together: `starts` holds where
each begins in the flat features. No index is checked.

`plain_epoch` in `tests/learn/test_readout.py` is the same training in a few lines of NumPy.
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
    broadcast,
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
    step,
    store,
    total,
)
from qcompile.engine.sampling import uniform

CLASS_BLOCK = 5  # The classes in a tile.
MOST_TILE_ROWS = 4  # The rows in a tile of scores, on the processor with the most registers.

# Five classes' weights for a strip stay in the first-level cache. Two batches must stay in the
# second, where the strips of very wide rows crowd into the same sets, so those get shorter strips.
_STRIP = 1024
_SHORT_STRIP = 512
_WIDEST_FOR_FULL_STRIP = 4096

# The Taylor series of 2^x, highest power first.
_EXP2_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in reversed(range(8)))
# No exponential is less than 2 to this power: the processor is very slow on subnormal products.
_LEAST_EXPONENT = -40.0


@inlined
def _strip(width: int) -> int:
    """Return the length of a strip, for rows of `width` features."""
    return _STRIP if width <= _WIDEST_FOR_FULL_STRIP else _SHORT_STRIP


@step
def _set_to_bias(scores: Pointer, stride: int, bias: Pointer, classes: int) -> None:
    """Start every row's score for each class at that class's bias."""
    for label in range(classes):
        for row in range(0, stride, LANES):
            store(scores, label * stride + row, broadcast(bias[label]))


@step
def _score(
    features: Pointer,
    width: int,
    strip_start: int,
    starts: Pointer,
    rows: int,
    weights: Pointer,
    classes: int,
    scores: Pointer,
    stride: int,
    prefetch_starts: Pointer,
) -> None:
    """Add one strip's part of the product of features and weights to the scores.

    Meanwhile the rows that begin at `prefetch_starts` are brought into cache: their next strip, or
    this one if it is the last. Both lists of starts may be read a tile's rows past `rows`.
    """
    zero = repeated(like(weights, 0.0))
    strip_end = min(strip_start + _strip(width), width)
    prefetch_shift = _strip(width) if strip_end < width else 0
    prefetch_base = advance(features, prefetch_shift)
    for label in range(0, classes, CLASS_BLOCK):
        tile_weights = advance(weights, label * width)
        for row in range(0, rows, BLOCK_VECTORS):
            tile_starts = advance(starts, row)
            # Blocks of classes share the prefetching: one takes even rows, and the next odd ones.
            tile_prefetches = advance(prefetch_starts, row + label % 2)
            sum0 = sum1 = sum2 = sum3 = sum4 = zero
            column = strip_start
            while column < strip_end:
                for other in range(0, BLOCK_VECTORS, 2):
                    prefetch(advance(prefetch_base, tile_prefetches[other]), column)
                values = load_rows(features, tile_starts, column)
                sum0 += values * repeated(load(tile_weights, column))
                sum1 += values * repeated(load(tile_weights, column + width))
                sum2 += values * repeated(load(tile_weights, column + 2 * width))
                sum3 += values * repeated(load(tile_weights, column + 3 * width))
                sum4 += values * repeated(load(tile_weights, column + 4 * width))
                column += LANES
            tile_scores = advance(scores, label * stride + row)
            add_totals(tile_scores, sum0)
            add_totals(advance(tile_scores, stride), sum1)
            add_totals(advance(tile_scores, 2 * stride), sum2)
            add_totals(advance(tile_scores, 3 * stride), sum3)
            add_totals(advance(tile_scores, 4 * stride), sum4)


@inlined
def _exp(value: Vector) -> Vector:
    """Return e^value for values up to 0, as a whole power of two times a series for the rest."""
    exponent = larger(value * (1 / math.log(2)), _LEAST_EXPONENT)
    whole = rounded(exponent)
    fraction = exponent - whole
    series = whole * 0.0
    for coefficient in _EXP2_SERIES:
        series = series * fraction + coefficient
    return series * power_of_two(whole)


@step
def _to_probabilities(scores: Pointer, stride: int, classes: int, rows: int) -> None:
    """Replace the scores by their softmax probabilities, divided by the number of rows."""
    for row in range(0, rows, LANES):
        highest = load(scores, row)
        for label in range(1, classes):
            highest = larger(highest, load(scores, label * stride + row))

        norm = like(scores, 0.0)
        for label in range(classes):
            exponential = _exp(load(scores, label * stride + row) - highest)
            store(scores, label * stride + row, exponential)
            norm += exponential

        factor = (1 / rows) / norm
        for label in range(classes):
            exponential = load(scores, label * stride + row)
            store(scores, label * stride + row, exponential * factor)


@inlined
def _adagrad_step(
    weights: Pointer, squares: Pointer, index: int, gradient: Vector, rate: float
) -> None:
    """Move one block of weights, and add the squared gradient to its accumulators."""
    # Keras's ε of 1e-7 is left out: beside an accumulator of at least 0.1, it is about as small
    # as float32's rounding.
    square = load_block(squares, index) + gradient * gradient
    store(squares, index, square)
    store(weights, index, load_block(weights, index) - over_root(gradient, square) * rate)


@step
def _update(
    features: Pointer,
    width: int,
    strip_start: int,
    starts: Pointer,
    rows: int,
    errors: Pointer,
    stride: int,
    classes: int,
    weights: Pointer,
    squares: Pointer,
    rate: float,
) -> None:
    """Find one batch's gradient for one strip of the weights, and take the Adagrad step.

    Meanwhile the same strip of the next batch, whose rows follow in `starts`, is brought into
    cache.
    """
    zero = repeated(like(weights, 0.0))
    strip_end = min(strip_start + _strip(width), width)
    for column in range(strip_start, strip_end, BLOCK_LANES):
        tile_features = advance(features, column)
        for label in range(0, classes, CLASS_BLOCK):
            tile_errors = advance(errors, label * stride)
            # Blocks of classes share the prefetching: each takes one half of the tile's columns.
            half = label % 2
            prefetch_base = advance(tile_features, half * (BLOCK_LANES // 2))
            sum0 = sum1 = sum2 = sum3 = sum4 = zero
            for row in range(rows):
                prefetch(prefetch_base, starts[rows + row])
                values = load_block(tile_features, starts[row])
                sum0 += values * tile_errors[row]
                sum1 += values * tile_errors[row + stride]
                sum2 += values * tile_errors[row + 2 * stride]
                sum3 += values * tile_errors[row + 3 * stride]
                sum4 += values * tile_errors[row + 4 * stride]
            index = label * width + column
            _adagrad_step(weights, squares, index, sum0, rate)
            _adagrad_step(weights, squares, index + width, sum1, rate)
            _adagrad_step(weights, squares, index + 2 * width, sum2, rate)
            _adagrad_step(weights, squares, index + 3 * width, sum3, rate)
            _adagrad_step(weights, squares, index + 4 * width, sum4, rate)


@kernel
def shuffle(order: np.ndarray, stream: np.uint64) -> None:
    """Shuffle `order` in place (Fisher–Yates), with the random numbers that `stream` seeds."""
    for last in range(len(order) - 1, 0, -1):
        other = int(uniform(stream, last) * (last + 1))
        order[last], order[other] = order[other], order[last]


@kernel
def train_epoch(
    features: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    classes: int,
    batch: int,
    rate: float,
    weights: np.ndarray,
    weight_squares: np.ndarray,
    bias: np.ndarray,
    bias_squares: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Train the weights and the bias in place, on each row once.

    A strip of weights takes the previous batch's step and then scores this batch, while it is in
    cache. So the weights lag one batch behind, and the loop ends with a turn that has no rows.

    Parameters
    ----------
    features : ndarray of uint16
        The rows, as the bits of float16.
    starts : ndarray of int64
        Where each row begins in the flat features, in the order of training. It is followed by
        `batch + MOST_TILE_ROWS` spare entries.
    labels : ndarray of int
        Each row's class number, in the same order.
    classes, batch, rate
        The number of classes, the rows in a batch, and Adagrad's learning rate.
    weights, bias : ndarray of float32
        The layer. The weights are padded.
    weight_squares, bias_squares : ndarray of float32
        Adagrad's sums of squared gradients, in the same shapes.
    scratch : ndarray of float32, shape (2, padded classes, padded batch)
        Room for this batch's scores and the previous one's errors. The halves take turns.
    """
    width = weights.shape[1]
    stride = scratch.shape[2]
    flat_features = pointer(features)
    flat_weights = pointer(weights)
    # With a plain 0, numba would compile the update a second time for that value.
    previous_rows: int | np.int64 = np.int64(0)

    for first in range(0, len(labels) + batch, batch):
        rows = min(batch, len(labels) - first)
        batch_starts = advance(pointer(starts), first)
        previous_starts = advance(pointer(starts), max(0, first - batch))
        turn = first // batch % 2
        previous_errors = pointer(scratch[turn])
        scores = scratch[1 - turn]
        flat_scores = pointer(scores)

        # Take the previous batch's step, and score this batch.
        _set_to_bias(flat_scores, stride, pointer(bias), classes)
        for strip_start in range(0, width, _strip(width)):
            if previous_rows:
                _update(
                    flat_features,
                    width,
                    strip_start,
                    previous_starts,
                    previous_rows,
                    previous_errors,
                    stride,
                    classes,
                    flat_weights,
                    pointer(weight_squares),
                    rate,
                )
            if strip_start + _strip(width) < width:
                prefetch_starts = previous_starts  # The next strip's step reads these first.
            elif strip_start == 0:
                prefetch_starts = advance(batch_starts, rows)  # One strip: the next batch is next.
            else:
                prefetch_starts = batch_starts  # These are in cache, so nothing is fetched.
            _score(
                flat_features,
                width,
                strip_start,
                batch_starts,
                rows,
                flat_weights,
                classes,
                flat_scores,
                stride,
                prefetch_starts,
            )
        if rows <= 0:
            return

        # Turn the scores into errors. Those of the padding are 0, so that they move no weight.
        _to_probabilities(flat_scores, stride, classes, rows)
        for row in range(rows):
            scores[labels[first + row], row] -= np.float32(1 / rows)
        for label in range(len(scores)):
            padding_start = rows if label < classes else 0
            for row in range(padding_start, stride):
                scores[label, row] = 0

        # The bias takes its step at once. Its gradient is the sum of the errors.
        for label in range(classes):
            sums = like(flat_scores, 0.0)
            for row in range(0, rows, LANES):
                sums += load(flat_scores, label * stride + row)
            gradient = total(sums)
            bias_squares[label] += gradient * gradient
            bias[label] -= rate * gradient / math.sqrt(bias_squares[label])
        previous_rows = rows


@kernel
def score_rows(
    features: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill the (rows, classes) array `out` with the scores of the rows that begin at `starts`.

    `scratch` has the shape (padded classes, batch), which sets how many rows are scored at a time.
    `starts` is followed by `batch + MOST_TILE_ROWS` spare entries.
    """
    width = weights.shape[1]
    stride = scratch.shape[1]
    classes = out.shape[1]
    for first in range(0, len(out), stride):
        rows = min(stride, len(out) - first)
        batch_starts = advance(pointer(starts), first)
        # What is read next is these rows' next strip or, if they have just one, the next batch.
        rows_ahead = rows if _strip(width) >= width else 0
        prefetch_starts = advance(batch_starts, rows_ahead)

        _set_to_bias(pointer(scratch), stride, pointer(bias), classes)
        for strip_start in range(0, width, _strip(width)):
            _score(
                pointer(features),
                width,
                strip_start,
                batch_starts,
                rows,
                pointer(weights),
                classes,
                pointer(scratch),
                stride,
                prefetch_starts,
            )
        for row in range(rows):
            for label in range(classes):
                out[first + row, label] = scratch[label, row]
