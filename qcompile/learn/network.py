"""A readout for counts: the few directions that stand above the shot noise, then one hidden layer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from qcompile import progress
from qcompile.learn.classification import Classification
from qcompile.learn.projection import Projection
from qcompile.learn.standardize import Features, counting
from qcompile.learn.training import Evaluation, Schedule, train
from qcompile.machine import one_blas_thread, slices

MOST_DIRECTIONS = 80
HIDDEN_UNITS = 384
_FEWEST_DIRECTIONS = 12
_CELLS_FOR_DIRECTIONS = 1 << 26
_BATCH, _MOST_STEPS, _RATE, _DECAY = 256, 7_000, 0.008, 0.2


@dataclass(frozen=True)
class NetworkReadout:
    centre: np.ndarray
    directions: np.ndarray  # (outcomes, directions)
    hidden: np.ndarray  # each layer's last row is its bias
    output: np.ndarray

    def scores(self, block: np.ndarray) -> np.ndarray:
        return _forward(self.hidden, self.output, (block - self.centre) @ self.directions)[1]

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "NetworkReadout":
        return cls(*(arrays[field.name] for field in fields(cls)))


def _forward(
    hidden: np.ndarray, output: np.ndarray, inputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    active = inputs @ hidden[:-1]
    np.maximum(np.add(active, hidden[-1], out=active), 0, out=active)
    return active, active @ output[:-1] + output[-1]


class _Run:
    """AdamW with a cosine decay. Each epoch adds the shot noise once more, so that no row's own noise is learned."""

    def __init__(
        self, noise: np.ndarray, classes: int, steps: int, generator: np.random.Generator
    ) -> None:
        shapes = (len(noise) + 1, HIDDEN_UNITS), (HIDDEN_UNITS + 1, classes)
        self.layers = [
            (generator.standard_normal(shape) / math.sqrt(shape[0])).astype(np.float32)
            for shape in shapes
        ]
        self._moments = [np.zeros((2, *shape), np.float32) for shape in shapes]
        self._noise, self._steps, self._step, self._generator = noise, steps, 0, generator

    def epoch(self, features: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        order = self._generator.permutation(rows)
        noisy = features[order] + self._noise * self._generator.standard_normal(
            (len(order), len(self._noise)), np.float32
        )
        for batch in slices(len(order), _BATCH):
            active, errors = _forward(self.layers[0], self.layers[1], inputs := noisy[batch])
            np.exp(np.maximum(errors - errors.max(axis=1, keepdims=True), -30), out=errors)
            errors /= errors.sum(axis=1, keepdims=True)
            errors[np.arange(len(errors)), labels[order[batch]]] -= 1
            inner = errors @ self.layers[1][:-1].T
            inner *= active > 0
            self._step += 1
            rate = _RATE * (1 + math.cos(math.pi * self._step / (self._steps + 1))) / 2
            for layer, (mean, square), before, after in zip(
                self.layers, self._moments, (inputs, active), (inner, errors), strict=True
            ):
                gradient = (
                    np.vstack([before.T @ after, after.sum(axis=0)]) + 1e-12
                )  # The offset keeps idle units from subnormals.
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                layer *= 1 - rate * _DECAY
                layer -= (
                    rate
                    * math.sqrt(1 - 0.99**self._step)
                    / (1 - 0.9**self._step)
                    * mean
                    / (np.sqrt(square) + 1e-6)
                )

    def scores(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return _forward(self.layers[0], self.layers[1], features[rows])[1]


class NetworkTrainer:
    """Finds the directions once, for any number of trainings."""

    def __init__(self, features: Features, labels: Classification) -> None:
        chunks, width = features.chunks, features.width
        with (
            progress.task(
                "Finding the features' main directions", 2 * len(labels.targets)
            ) as advance,
            one_blas_thread(),
        ):
            counted, rows = (
                counting(chunks, advance),
                labels.fair_sample(max(500, _CELLS_FOR_DIRECTIONS // width)),
            )
            place, sample = np.full(len(labels.targets), -1), np.empty((len(rows), width), np.float32)
            place[rows] = np.arange(len(rows))
            for numbers, block in counted():
                sample[place[numbers][place[numbers] >= 0]] = block[place[numbers] >= 0]
            self._centre = sample.mean(axis=0, dtype=float).astype(np.float32)
            weights = np.ones(width, np.float32)
            if features.are_outcomes:
                # Divided by the root of its mean, every outcome has the same shot noise: a variance of 1/shots.
                weights /= np.sqrt(np.maximum(self._centre, 0) + 0.01 / width)
            projection = Projection.fit(
                np.multiply(sample, weights, out=sample), MOST_DIRECTIONS, keep_tails=True
            )[0]
            noise = 1 / math.sqrt(features.shots or math.inf)
            kept = max(
                _FEWEST_DIRECTIONS,
                np.count_nonzero(projection.deviation > noise * (1 + math.sqrt(width / len(rows)))),
            )
            scale = 1 / max(float(np.sqrt(np.mean(projection.deviation[:kept] ** 2))), 1e-12)
            self._directions = (scale * weights[:, None] * projection.axes[:kept].T).astype(
                np.float32
            )
            self._noise = np.full(self._directions.shape[1], scale * noise, np.float32)
            self._features = np.zeros((len(labels.targets), len(self._noise)), np.float32)
            for numbers, block in counted():
                self._features[numbers] = (block - self._centre) @ self._directions

    def fit(self, labels: Classification, schedule: Schedule) -> tuple[NetworkReadout, Evaluation | None]:
        """Many rows take fewer epochs than the schedule's, and the window shrinks with them."""
        batches = math.ceil(len(labels.training) / _BATCH)
        epochs = min(schedule.epochs, math.ceil(_MOST_STEPS / batches))
        schedule = replace(
            schedule, epochs=epochs, window=max(1, schedule.window * epochs // schedule.epochs)
        )
        runs = [
            _Run(self._noise, len(labels.classes), epochs * batches, generator)
            for generator in schedule.generators(schedule.runs if len(labels.held_out) else 1)
        ]
        with one_blas_thread():
            evaluation = train(runs, self._features, labels, schedule)
        return NetworkReadout(
            self._centre, self._directions, runs[0].layers[0], runs[0].layers[1]
        ), evaluation
