"""Standardisation and the softmax readout's epochs on a GPU.

A batch is too small to fill a GPU, so an epoch is one launch for all runs. Each block owns a strip of one run's
features, with their weights. The blocks meet twice a batch: when their strips are scored, and when those are added up.
"""

import math

from numba import cuda, float32

from qcompile.gpu import GpuArray, inlined, kernel
from qcompile.learn.softmax_kernels import CLASS_BLOCK
from qcompile.learn.standardize import CLIP, FEATURE_BLOCK

# What a block keeps in shared memory: a tile of features, and the weights or the errors of some classes.
TILE_ROWS = 128
_TILE_SHAPE = TILE_ROWS, FEATURE_BLOCK + 1  # The odd length spreads a column over the memory's banks.
_TILE_CLASSES = 2 * CLASS_BLOCK
_FACTORS_SHAPE = _TILE_CLASSES, TILE_ROWS
_IN_FLIGHT = 16  # loads that a thread starts before it waits for any


@kernel
def add_moments(block: GpuArray, counted: GpuArray, moments: GpuArray) -> None:
    """Add to moments[1] and [2] the deviations from moments[0], and their squares."""
    values = cuda.local.array(_IN_FLIGHT, "float64")
    for column in range(cuda.grid(1), block.shape[1], cuda.gridsize(1)):
        origin, total, square = moments[0, column], moments[1, column], moments[2, column]
        for first in range(0, len(block), _IN_FLIGHT):
            for ahead in range(_IN_FLIGHT):
                row = min(first + ahead, len(block) - 1)
                values[ahead] = (block[row, column] - origin) * (counted[row] & (first + ahead == row))
            for ahead in range(_IN_FLIGHT):
                total += values[ahead]
                square += values[ahead] * values[ahead]
        moments[1, column], moments[2, column] = total, square


@kernel
def pack(block: GpuArray, rows: GpuArray, mean: GpuArray, scale: GpuArray, out: GpuArray) -> None:
    row = cuda.blockIdx.x
    for column in range(cuda.threadIdx.x, out.shape[1], cuda.blockDim.x):
        value = (block[row, column] - mean[column]) * scale[column] if column < len(mean) else 0.0
        out[rows[row], column] = float32(max(-CLIP, min(value, CLIP)))


@inlined
def _load_tile(tile: GpuArray, features: GpuArray, order: GpuArray, first: int, rows: int, left: int) -> None:
    values = cuda.local.array(_IN_FLIGHT, "float32")
    cuda.syncthreads()
    for item in range(cuda.threadIdx.x, (rows + _IN_FLIGHT - 1) // _IN_FLIGHT * FEATURE_BLOCK, cuda.blockDim.x):
        top, column = item // FEATURE_BLOCK * _IN_FLIGHT, item % FEATURE_BLOCK
        for ahead in range(_IN_FLIGHT):
            values[ahead] = features[order[first + min(top + ahead, rows - 1)], left + column]
        for ahead in range(_IN_FLIGHT):
            tile[top + ahead, column] = values[ahead]


@inlined
def _load_factors(factors: GpuArray, source: GpuArray, label: int, left: int, count: int) -> int:
    """`count` columns of some classes, and zeros after them. Returns how many blocks of classes those are."""
    classes = min(_TILE_CLASSES, len(source) - label)
    cuda.syncthreads()
    for item in range(cuda.threadIdx.x, classes * TILE_ROWS, cuda.blockDim.x):
        row, column = item // TILE_ROWS, item % TILE_ROWS
        factors[row, column] = source[label + row, left + column] if column < count else float32(0)
    cuda.syncthreads()
    return classes // CLASS_BLOCK


@inlined
def _score(
    tile: GpuArray, factors: GpuArray, features: GpuArray, order: GpuArray, first: int, count: int,
    weights: GpuArray, low: int, high: int, scores: GpuArray,
) -> None:  # fmt: skip
    """The (classes, rows) scores of `count` rows from order[first] on, by the features from `low` to `high`."""
    sums = cuda.local.array(CLASS_BLOCK, "float32")
    for top in range(0, count, TILE_ROWS):
        rows = min(TILE_ROWS, count - top)
        for left in range(low, high, FEATURE_BLOCK):
            _load_tile(tile, features, order, first + top, rows, left)
            for label in range(0, len(weights), _TILE_CLASSES):
                blocks = _load_factors(factors, weights, label, left, FEATURE_BLOCK)
                for item in range(cuda.threadIdx.x, blocks * TILE_ROWS, cuda.blockDim.x):
                    own, row = item // TILE_ROWS * CLASS_BLOCK, item % TILE_ROWS
                    if row >= rows:
                        continue
                    for k in range(CLASS_BLOCK):
                        sums[k] = float32(0) if left == low else scores[label + own + k, top + row]
                    for column in range(FEATURE_BLOCK):
                        for k in range(CLASS_BLOCK):
                            sums[k] += tile[row, column] * factors[own + k, column]
                    for k in range(CLASS_BLOCK):
                        scores[label + own + k, top + row] = sums[k]


@inlined
def _to_errors(
    scores: GpuArray, classes: int, labels: GpuArray, order: GpuArray, first: int, count: int, errors: GpuArray
) -> None:
    """The loss's gradient by each score."""
    for row in range(cuda.threadIdx.x, count, cuda.blockDim.x):
        truth, highest, norm = labels[order[first + row]], scores[0, row], float32(0)
        for label in range(1, classes):
            highest = max(highest, scores[label, row])
        for label in range(classes):
            norm += float32(math.exp(scores[label, row] - highest))
        for label in range(len(errors)):
            share = float32(math.exp(scores[label, row] - highest)) / norm if label < classes else float32(0)
            errors[label, row] = (share - float32(label == truth)) / float32(count)


@inlined
def _descend(values: GpuArray, squares: GpuArray, index: int, gradient: float, rate: float) -> None:
    square = squares[index] + gradient * gradient
    squares[index] = square
    values[index] -= rate * gradient / float32(math.sqrt(square))


@inlined
def _update(
    tile: GpuArray, factors: GpuArray, features: GpuArray, order: GpuArray, first: int, count: int, errors: GpuArray,
    low: int, high: int, weights: GpuArray, squares: GpuArray, gradients: GpuArray, rate: float,
) -> None:  # fmt: skip
    """A batch of several tiles keeps its sums in `gradients` until the last."""
    sums = cuda.local.array(CLASS_BLOCK, "float32")
    for left in range(low, high, FEATURE_BLOCK):
        for top in range(0, count, TILE_ROWS):
            rows = min(TILE_ROWS, count - top)
            if high - low > FEATURE_BLOCK or count > TILE_ROWS:  # Otherwise scoring left this tile in place.
                _load_tile(tile, features, order, first + top, rows, left)
            for label in range(0, len(weights), _TILE_CLASSES):
                blocks = _load_factors(factors, errors, label, top, rows)
                for item in range(cuda.threadIdx.x, blocks * FEATURE_BLOCK, cuda.blockDim.x):
                    own, column = item // FEATURE_BLOCK * CLASS_BLOCK, item % FEATURE_BLOCK
                    for k in range(CLASS_BLOCK):
                        sums[k] = gradients[label + own + k, left + column] if top else float32(0)
                    for group in range(0, rows, _IN_FLIGHT):
                        for ahead in range(_IN_FLIGHT):
                            for k in range(CLASS_BLOCK):
                                sums[k] += tile[group + ahead, column] * factors[own + k, group + ahead]
                    for k in range(CLASS_BLOCK):
                        if top + rows < count:
                            gradients[label + own + k, left + column] = sums[k]
                        else:
                            _descend(weights[label + own + k], squares[label + own + k], left + column, sums[k], rate)


@kernel
def train_epoch(
    features: GpuArray, orders: GpuArray, labels: GpuArray, rate: float, strip: int, weights: GpuArray,
    weight_squares: GpuArray, bias: GpuArray, bias_squares: GpuArray, gradients: GpuArray, parts: GpuArray,
    scores: GpuArray,
) -> None:  # fmt: skip
    """`parts` is (runs, strips, classes, batch): each strip's scores, and later its copy of the errors."""
    tile = cuda.shared.array(_TILE_SHAPE, "float32")
    factors = cuda.shared.array(_FACTORS_SHAPE, "float32")
    (runs, strips, _, batch), classes, grid = parts.shape, bias.shape[1], cuda.cg.this_grid()
    for first in range(0, orders.shape[1], batch):
        count = min(batch, orders.shape[1] - first)
        for item in range(cuda.blockIdx.x, runs * strips, cuda.gridDim.x):
            run, own = divmod(item, strips)
            low, high = own * strip, min((own + 1) * strip, features.shape[1])
            _score(tile, factors, features, orders[run], first, count, weights[run], low, high, parts[run, own])
        grid.sync()
        for item in range(cuda.blockIdx.x, runs * classes, cuda.gridDim.x):
            run, label = divmod(item, classes)
            for row in range(cuda.threadIdx.x, count, cuda.blockDim.x):
                total = bias[run, label]
                for group in range(0, strips, _IN_FLIGHT):
                    for ahead in range(_IN_FLIGHT):
                        own = min(group + ahead, strips - 1)
                        total += parts[run, own, label, row] * float32(own == group + ahead)
                scores[run, label, row] = total
        grid.sync()
        for item in range(cuda.blockIdx.x, runs * strips, cuda.gridDim.x):
            run, own = divmod(item, strips)
            errors, low, high = parts[run, own], own * strip, min((own + 1) * strip, features.shape[1])
            _to_errors(scores[run], classes, labels, orders[run], first, count, errors)
            if runs * strips > cuda.gridDim.x:  # The block has scored another strip since.
                _load_tile(tile, features, orders[run], first, min(count, TILE_ROWS), low)
            _update(
                tile, factors, features, orders[run], first, count, errors, low, high, weights[run],
                weight_squares[run], gradients[run], float32(rate),
            )  # fmt: skip
            # The last threads are the least busy.
            for label in range(cuda.blockDim.x - 1 - cuda.threadIdx.x, 0 if own else classes, cuda.blockDim.x):
                gradient = float32(0)
                for row in range(count):
                    gradient += errors[label, row]
                _descend(bias[run], bias_squares[run], label, gradient, float32(rate))


@kernel
def score_rows(features: GpuArray, rows: GpuArray, weights: GpuArray, scores: GpuArray) -> None:
    """`scores` is (runs, tiles, classes, rows of a tile), without the bias."""
    tile = cuda.shared.array(_TILE_SHAPE, "float32")
    factors = cuda.shared.array(_FACTORS_SHAPE, "float32")
    number, run = cuda.blockIdx.x, cuda.blockIdx.y
    count = min(TILE_ROWS, len(rows) - number * TILE_ROWS)
    _score(
        tile, factors, features, rows, number * TILE_ROWS, count, weights[run], 0, features.shape[1],
        scores[run, number],
    )  # fmt: skip
