"""From a circuit's outcomes to classes, and the loss that training minimises.

A *point* is what an optimiser moves: the circuit's weights, followed by the entries of the learned
decoder's table if there is one. Losses are in bits a row.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.optimize
from scipy.special import log_softmax

from qcompile.engine.adjoint_kernels import LEAST_PROBABILITY

# Probabilities are small, so the table must be large. With this gain on a point's entries, they
# move at the pace of the angles.
_GAIN = 4.0
_TABLE_ITERATIONS = 200
_TABLE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Decoder:
    """A table of (outcomes, classes), kept flat, and how its products with outcomes are read.

    The learned decoder takes softmax(probabilities @ table). The paper's, modulo, gives class c
    the sum of the outcomes k with k mod classes = c.
    """

    learned: bool
    outcomes: int
    classes: int
    weights: int  # the circuit's, which come first in a point
    penalty: float  # on the table's mean square, against the loss summed over the rows

    @cached_property
    def gain(self) -> float:
        """The table is this times a point's entries for it."""
        return _GAIN * math.sqrt(self.outcomes)

    @cached_property
    def _modulo_table(self) -> np.ndarray:
        class_of_outcome = np.arange(self.outcomes) % self.classes
        return np.eye(self.classes)[class_of_outcome].ravel()

    def start(self, seed: int | None) -> np.ndarray:
        """The point where training begins: weights from 0 to 1, and a table of zeros."""
        weights = np.random.default_rng(seed).random(self.weights)
        if not self.learned:
            return weights
        return np.concatenate([weights, np.zeros(self.outcomes * self.classes)])

    def split(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A point's weights for the circuit, and its table."""
        if not self.learned:
            return point, self._modulo_table
        return point[: self.weights], self.gain * point[self.weights :]

    def log_probabilities(self, distributions: np.ndarray, table: np.ndarray) -> np.ndarray:
        """The logarithm of each class's probability, for each row's distribution of outcomes."""
        scores = distributions @ table.reshape(self.outcomes, self.classes)
        if self.learned:
            return log_softmax(scores, axis=-1)
        return np.log(np.maximum(scores, LEAST_PROBABILITY))

    def loss(self, cross_entropy: float, table: np.ndarray, rows: int) -> float:
        """The loss, from a cross-entropy in nats that is summed over the rows."""
        if self.learned:
            cross_entropy += self.penalty * (table @ table) / self.outcomes
        return cross_entropy / (rows * math.log(2))

    def gradient(
        self, by_weights: np.ndarray, by_table: np.ndarray, table: np.ndarray, rows: int
    ) -> np.ndarray:
        """The gradient of `loss` by a point, from the cross-entropy's by weights and table."""
        by_point = by_weights
        if self.learned:
            with_penalty = by_table + 2 * self.penalty / self.outcomes * table
            by_point = np.concatenate([by_weights, self.gain * with_penalty])
        return by_point / (rows * math.log(2))

    def best_table(
        self, distributions: np.ndarray, targets: np.ndarray, start: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The least loss on fixed outcomes, and the table's entries of the point that has it."""
        rows = len(targets)
        one_hot = np.eye(self.classes)[targets]

        def with_gradient(entries: np.ndarray) -> tuple[float, np.ndarray]:
            table = self.gain * entries
            logs = self.log_probabilities(distributions, table)
            by_table = (distributions.T @ (np.exp(logs) - one_hot)).ravel()
            loss = self.loss(-float(np.vdot(logs, one_hot)), table, rows)
            return loss, self.gradient(np.zeros(0), by_table, table, rows)

        found = scipy.optimize.minimize(
            with_gradient,
            start,
            method="L-BFGS-B",
            jac=True,
            tol=_TABLE_TOLERANCE,
            options={"maxiter": _TABLE_ITERATIONS},
        )
        return float(found.fun), found.x
