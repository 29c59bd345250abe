"""What an OQMD classifier minimises: exactly on the engine, or from a backend's outcomes.

A point is the circuit's weights, followed by the learned decoder's table if there is one. Losses are in bits a row.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import scipy.optimize
from scipy.special import log_softmax

from qcompile.backends.base import Backend, Job
from qcompile.circuits.oqmd import OQMDParts
from qcompile.engine.adjoint import CrossEntropy, TrainableCircuit
from qcompile.engine.adjoint_kernels import LEAST_PROBABILITY
from qcompile.engine.rewriting import OwnAngles, in_simple_gates

DECODERS = ("learned", "modulo")
# Probabilities are small, so the table's entries must be large. Scaled by this, they move at the angles' pace.
_GAIN = 4.0
_TABLE_ITERATIONS = 200


@dataclass(frozen=True)
class Decoder:
    """Outcomes to classes. Modulo sums the outcomes k with k mod classes = c. Learned takes softmax(p @ table)."""

    learned: bool
    outcomes: int
    classes: int
    weights: int  # the circuit's, which come first in a point
    penalty: float  # on the table's mean square, against the loss summed over the rows

    @cached_property
    def _modulo(self) -> np.ndarray:
        return np.eye(self.classes)[np.arange(self.outcomes) % self.classes].ravel()

    @cached_property
    def gain(self) -> float:
        return _GAIN * math.sqrt(self.outcomes)

    def start(self, seed: int | None) -> np.ndarray:
        table = np.zeros(self.outcomes * self.classes * self.learned)
        return np.concatenate([np.random.default_rng(seed).random(self.weights), table])

    def split(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The circuit's weights, and the flat table."""
        return (
            (point[: self.weights], self.gain * point[self.weights :])
            if self.learned
            else (point, self._modulo)
        )

    def log_probabilities(self, outcomes: np.ndarray, table: np.ndarray) -> np.ndarray:
        scores = outcomes @ table.reshape(self.outcomes, self.classes)
        return (
            log_softmax(scores, axis=-1)
            if self.learned
            else np.log(np.maximum(scores, LEAST_PROBABILITY))
        )

    def total(self, loss: float, table: np.ndarray, rows: int) -> float:
        """From a loss in nats summed over the rows."""
        return (loss + self.penalty * (table @ table) / self.outcomes if self.learned else loss) / (
            rows * math.log(2)
        )

    def total_gradient(
        self, by_weights: np.ndarray, by_table: np.ndarray, table: np.ndarray, rows: int
    ) -> np.ndarray:
        if self.learned:
            by_weights = np.concatenate(
                [by_weights, self.gain * (by_table + 2 * self.penalty / self.outcomes * table)]
            )
        return by_weights / (rows * math.log(2))

    def best_table(
        self, outcomes: np.ndarray, labels: np.ndarray, start: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The least loss on these outcomes, and the table's part of the point that has it. No circuit runs."""
        rows, truth = len(labels), np.eye(self.classes)[labels]

        def with_gradient(entries: np.ndarray) -> tuple[float, np.ndarray]:
            table = self.gain * entries
            logs = self.log_probabilities(outcomes, table)
            by_table = (outcomes.T @ (np.exp(logs) - truth)).ravel()
            loss = self.total(-float(np.vdot(logs, truth)), table, rows)
            return loss, self.total_gradient(np.zeros(0), by_table, table, rows)

        options = {"maxiter": _TABLE_ITERATIONS}
        found = scipy.optimize.minimize(
            with_gradient, start, method="L-BFGS-B", jac=True, tol=1e-6, options=options
        )
        return float(found.fun), found.x


def with_each(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Values for a circuit of inputs and then weights: all rows of inputs for each row of weights."""
    return np.hstack([np.tile(inputs, (len(weights), 1)), np.repeat(weights, len(inputs), axis=0)])


class ExactObjective:
    def __init__(
        self, circuit: TrainableCircuit, inputs: np.ndarray, labels: np.ndarray, decoder: Decoder
    ) -> None:
        self._decoder, self.labels = decoder, labels
        self._engine = CrossEntropy(circuit, inputs, labels, decoder.classes, decoder.learned)

    def loss(self, point: np.ndarray) -> float:
        weights, table = self._decoder.split(point)
        return self._decoder.total(self._engine.loss(weights, table), table, len(self.labels))

    def losses(self, points: np.ndarray) -> list[float]:
        return [self.loss(point) for point in np.ascontiguousarray(points)]

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        (weights, table), rows = self._decoder.split(point), len(self.labels)
        loss, by_weights, by_table = self._engine.with_gradient(weights, table)
        return self._decoder.total(loss, table, rows), self._decoder.total_gradient(
            by_weights, by_table, table, rows
        )

    def predictions(self, point: np.ndarray) -> np.ndarray:
        return self._engine.scores(*self._decoder.split(point)).argmax(axis=1)


class MeasuredObjective:
    """Each loss, pair of losses or parameter-shift gradient is one call to the backend."""

    def __init__(
        self,
        parts: OQMDParts,
        values: np.ndarray,
        labels: np.ndarray,
        decoder: Decoder,
        backend: Backend,
        shots: int | None,
        seed: int | None,
    ) -> None:
        self._own = OwnAngles(
            in_simple_gates(parts.trainable, from_zero=False), parts.trainable.parameters, "θ"
        )
        self.angle_count = len(self._own.parameters)
        self.circuit = parts.feature_map.compose(self._own.circuit).measure_all(inplace=False)
        self._values, self._labels, self._decoder, self._backend, self._shots = (
            values,
            labels,
            decoder,
            backend,
            shots,
        )
        generator = np.random.default_rng(seed)
        self._seeds: Iterator[int] = (int(generator.integers(1 << 62)) for _ in count())

    def job(self, angles: np.ndarray) -> Job:
        """Every training row, with each row of angles in turn."""
        return self._backend.job(
            self.circuit, with_each(self._values, angles), self._shots, next(self._seeds)
        )

    def _outcomes(self, angles: np.ndarray) -> np.ndarray:
        return self.job(angles).array().reshape(len(angles), len(self._values), -1)

    def _loss(self, outcomes: np.ndarray, table: np.ndarray) -> float:
        logs = self._decoder.log_probabilities(outcomes, table)[
            np.arange(len(outcomes)), self._labels
        ]
        return self._decoder.total(-float(logs.sum()), table, len(outcomes))

    def losses(self, points: np.ndarray) -> list[float]:
        weights, tables = zip(*map(self._decoder.split, points), strict=True)
        return list(map(self._loss, self._outcomes(self._own.angles(np.array(weights))), tables))

    def loss(self, point: np.ndarray) -> float:
        return self.losses(point[None])[0]

    def with_best_table(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and the point once the learned table is fitted to the point's weights. It takes one call."""
        weights, entries = np.split(point, [self._decoder.weights])
        outcomes = self._outcomes(self._own.angles(weights[None]))[0].astype(float)
        loss, entries = self._decoder.best_table(outcomes, self._labels, entries)
        return loss, np.concatenate([weights, entries])

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, table = self._decoder.split(point)
        angles = self._own.angles(weights[None])
        shifts = np.eye(angles.size) * math.pi / 2
        outcomes = self._outcomes(np.vstack([angles, angles + shifts, angles - shifts]))
        centre, (raised, lowered) = outcomes[0], np.split(outcomes[1:], 2)
        chances, truth = (
            np.exp(self._decoder.log_probabilities(centre, table)),
            np.eye(self._decoder.classes)[self._labels],
        )
        # A class that no shot showed still had a chance of about one in the shots.
        slopes = (
            chances - truth
            if self._decoder.learned
            else -truth / np.maximum(chances, 1 / (self._shots or 1e10))
        )
        by_angle = (
            np.einsum("ark,rk->a", raised - lowered, slopes @ table.reshape(centre.shape[1], -1).T)
            / 2
        )
        by_weights, by_table = (
            self._own.angles.gradient(weights[None], by_angle[None])[0],
            (centre.T @ slopes).ravel(),
        )
        return self._loss(centre, table), self._decoder.total_gradient(
            by_weights, by_table, table, len(centre)
        )
