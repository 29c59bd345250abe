"""The paper's classifier: one softmax layer, trained by Adagrad as Keras does it."""

import math
from dataclasses import dataclass

import numpy as np

from qcompile.engine.lanes import LANES
from qcompile.learn import softmax_kernels
from qcompile.learn.softmax_kernels import CLASS_BLOCK
from qcompile.learn.standardize import FEATURE_BLOCK, padded
from qcompile.machine import aligned_full

FIRST_ACCUMULATOR = 0.1
_SCORED_AT_ONCE = 64


def default_rate(features: int) -> float:
    """The power law through the paper's 0.05 at 2^10 features and 0.002 at 2^15, up to 0.5."""
    return min(0.5, 0.05 * 0.04 ** ((math.log2(features) - 10) / 5))


def glorot_limit(features: int, classes: int) -> float:
    """The largest weight that training starts from."""
    return math.sqrt(6 / (features + classes))


def _row_starts(features: np.ndarray, rows: np.ndarray, spare: int) -> np.ndarray:
    starts = np.zeros(len(rows) + spare, np.int64)
    np.multiply(rows, features.shape[1], out=starts[: len(rows)])
    return starts


@dataclass
class SoftmaxLayer:
    """Reads features as `Standardizer.pack` writes them."""

    weights: np.ndarray  # padded for the kernels
    bias: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, bias: np.ndarray) -> "SoftmaxLayer":
        classes, features = weights.shape
        room = aligned_full((padded(classes, CLASS_BLOCK), padded(features, FEATURE_BLOCK)), 0)
        room[:classes, :features] = weights
        return cls(room, np.array(bias, np.float32))

    def scores(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        rows = np.arange(len(features)) if rows is None else rows
        out = np.empty((len(rows), len(self.bias)), np.float32)
        spare = aligned_full((len(self.weights), _SCORED_AT_ONCE), 0)
        softmax_kernels.score_rows(
            features,
            _row_starts(features, rows, _SCORED_AT_ONCE + 4),
            self.weights,
            self.bias,
            spare,
            out,
        )
        return out


class SoftmaxTraining:
    """One run, from Glorot-uniform weights and zero bias."""

    def __init__(
        self, width: int, classes: int, batch: int, rate: float, generator: np.random.Generator
    ) -> None:
        limit = glorot_limit(width, classes)
        self.layer = SoftmaxLayer.of(
            generator.uniform(-limit, limit, (classes, width)), np.zeros(classes)
        )
        self._squares = [
            aligned_full(part.shape, FIRST_ACCUMULATOR)
            for part in (self.layer.weights, self.layer.bias)
        ]
        self._batch, self._rate, self._generator = batch, rate, generator

    def epoch(self, features: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        """One pass over `rows` in a new order. `labels` has a class number for each row of the features."""
        order, batch, layer = rows.copy(), min(self._batch, len(rows)), self.layer
        softmax_kernels.shuffle(order, self._generator.integers(1 << 63, dtype=np.uint64))
        scores = aligned_full((2, len(layer.weights), padded(batch, LANES)), 0)
        softmax_kernels.train_epoch(
            features,
            _row_starts(features, order, batch + 4),
            labels[order],
            len(layer.bias),
            batch,
            self._rate,
            layer.weights,
            self._squares[0],
            layer.bias,
            self._squares[1],
            scores,
        )

    def scores(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.layer.scores(features, rows)
