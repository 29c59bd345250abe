"""The reservoir paper's classifier: one softmax layer, trained by Adagrad as Keras does it.

This module owns the arrays, and pads and aligns them. `softmax_kernels` does the arithmetic.
"""

import math
from dataclasses import dataclass

import numpy as np

from qcompile.engine.lanes import LANES
from qcompile.learn import softmax_kernels
from qcompile.learn.softmax_kernels import CLASS_BLOCK, MOST_TILE_ROWS
from qcompile.learn.standardize import FEATURE_BLOCK, padded
from qcompile.machine import aligned_full

_FIRST_ACCUMULATOR = 0.1  # Where Keras starts Adagrad's sums of squared gradients.
_SCORING_BATCH = 64

# The paper's rate is 0.05 at 10 qubits. At 15 it is 0.002, which is 0.04 times as much.
_PAPER_RATE = 0.05
_PAPER_QUBITS = 10
_RATE_FALL = 0.04
_QUBITS_PER_FALL = 5
_HIGHEST_RATE = 0.5


def default_rate(features: int) -> float:
    """Return the learning rate for that many features.

    It follows the power law through the paper's 0.05 at 2^10 features and 0.002 at 2^15, and is
    never above 0.5.
    """
    falls = (math.log2(features) - _PAPER_QUBITS) / _QUBITS_PER_FALL
    return min(_HIGHEST_RATE, _PAPER_RATE * _RATE_FALL**falls)


def glorot_limit(features: int, classes: int) -> float:
    """Return the bound of Glorot's uniform distribution, from which the first weights are drawn."""
    return math.sqrt(6 / (features + classes))


def _row_starts(features: np.ndarray, rows: np.ndarray, batch: int) -> np.ndarray:
    """Return where each of these rows begins in the flat features.

    Zeros follow, because the kernels read a batch and a tile ahead.
    """
    starts = np.zeros(len(rows) + batch + MOST_TILE_ROWS, np.int64)
    np.multiply(rows, features.shape[1], out=starts[: len(rows)])
    return starts


@dataclass
class SoftmaxLayer:
    """A linear layer that scores features as `Standardizer.pack` writes them.

    Attributes
    ----------
    weights : ndarray of float32, shape (padded classes, padded features)
        The weights, padded with zeros for the kernels.
    bias : ndarray of float32, shape (classes,)
        Each class's bias.
    """

    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, bias: np.ndarray) -> SoftmaxLayer:
        """Return a layer with copies of these unpadded (classes, features) weights and the bias."""
        classes, features = weights.shape
        padded_shape = (padded(classes, CLASS_BLOCK), padded(features, FEATURE_BLOCK))
        padded_weights = aligned_full(padded_shape, 0)
        padded_weights[:classes, :features] = weights
        return cls(padded_weights, np.array(bias, np.float32))

    def scores(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the (rows, classes) scores before the softmax, of these row numbers or of all."""
        if rows is None:
            rows = np.arange(len(features))
        starts = _row_starts(features, rows, _SCORING_BATCH)
        scratch = aligned_full((len(self.weights), _SCORING_BATCH), 0)
        scores = np.empty((len(rows), len(self.bias)), np.float32)
        softmax_kernels.score_rows(features, starts, self.weights, self.bias, scratch, scores)
        return scores


class SoftmaxTraining:
    """One training run of a softmax layer, from Glorot-uniform weights and a bias of zero.

    Parameters
    ----------
    width : int
        The number of features, without padding.
    classes : int
        The number of classes.
    batch : int
        The rows behind each step.
    rate : float
        Adagrad's learning rate.
    generator : numpy.random.Generator
        Draws the first weights and each epoch's order.

    Attributes
    ----------
    layer : SoftmaxLayer
        The layer, which each epoch changes in place.
    """

    def __init__(
        self, width: int, classes: int, batch: int, rate: float, generator: np.random.Generator
    ) -> None:
        limit = glorot_limit(width, classes)
        first_weights = generator.uniform(-limit, limit, (classes, width))
        self.layer = SoftmaxLayer.of(first_weights, np.zeros(classes))
        self._weight_squares = aligned_full(self.layer.weights.shape, _FIRST_ACCUMULATOR)
        self._bias_squares = aligned_full(self.layer.bias.shape, _FIRST_ACCUMULATOR)
        self._batch = batch
        self._rate = rate
        self._generator = generator

    def epoch(self, features: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        """Train once on each of the row numbers `rows`, in a new random order.

        `labels` has a class number for every row of the features.
        """
        order = rows.copy()
        stream = self._generator.integers(1 << 63, dtype=np.uint64)
        softmax_kernels.shuffle(order, stream)

        layer = self.layer
        batch = min(self._batch, len(rows))
        scratch = aligned_full((2, len(layer.weights), padded(batch, LANES)), 0)
        softmax_kernels.train_epoch(
            features,
            _row_starts(features, order, batch),
            labels[order],
            len(layer.bias),
            batch,
            self._rate,
            layer.weights,
            self._weight_squares,
            layer.bias,
            self._bias_squares,
            scratch,
        )

    def scores(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the (rows, classes) scores of these row numbers, as the layer stands."""
        return self.layer.scores(features, rows)
