"""The paper's readout: standardisation, then one softmax layer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qcompile import progress
from qcompile.learn.labels import Labels
from qcompile.learn.softmax import SoftmaxLayer, SoftmaxTraining, default_rate, glorot_limit
from qcompile.learn.standardize import Chunks, Standardizer, counting
from qcompile.learn.training import Evaluation, Schedule, train

_LEAST_REACH = 3  # times the largest starting weight


def _least_rate(width: int, labels: Labels, schedule: Schedule) -> float:
    """The rate at which training can still undo its random start. Adagrad moves a weight up to 2·rate·√steps."""
    largest_start = glorot_limit(width, len(labels.classes))
    steps = schedule.epochs * math.ceil(len(labels.training) / schedule.batch)
    return _LEAST_REACH * largest_start / (2 * math.sqrt(steps))


@dataclass(frozen=True)
class LinearReadout:
    standardizer: Standardizer
    layer: SoftmaxLayer

    @classmethod
    def fit(
        cls, chunks: Chunks, labels: Labels, schedule: Schedule
    ) -> tuple["LinearReadout", Evaluation | None]:
        return LinearTrainer(chunks, labels).fit(labels, schedule)

    def scores(self, block: np.ndarray) -> np.ndarray:
        return self.layer.scores(self.standardizer.pack(block))

    def arrays(self) -> dict[str, np.ndarray]:
        weights = self.layer.weights[: len(self.layer.bias), : len(self.standardizer.mean)]
        return {**vars(self.standardizer), "weights": weights, "bias": self.layer.bias}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "LinearReadout":
        # The kernels check no index, so a stored model's shapes are checked here.
        mean = arrays["mean"].astype(float).ravel()
        weights = arrays["weights"].reshape(len(arrays["bias"]), len(mean))
        standardizer = Standardizer(mean, arrays["scale"].astype(float).reshape(mean.shape))
        return cls(standardizer, SoftmaxLayer.of(weights, arrays["bias"].ravel()))


class LinearTrainer:
    """Standardises once, for any number of trainings."""

    def __init__(self, chunks: Chunks, labels: Labels, noise: float = 0.0) -> None:
        with progress.task("Standardising the features", 2 * len(labels.codes)) as advance:
            counted = counting(chunks, advance)
            self._standardizer = Standardizer.fit(counted, labels.is_training, noise)
            self._features = self._standardizer.pack_all(counted, len(labels.codes))

    def fit(
        self, labels: Labels, schedule: Schedule, pace: float = 1.0
    ) -> tuple[LinearReadout, Evaluation | None]:
        """`pace` lowers the rate, but not so far that the random start would decide the result.

        Further runs serve η alone, so without held-out rows there is one.
        """
        width = len(self._standardizer.mean)
        full_rate = schedule.rate or default_rate(width)
        least_rate = min(full_rate, _least_rate(width, labels, schedule))
        rate = max(pace * full_rate, least_rate)
        runs = [
            SoftmaxTraining(width, len(labels.classes), schedule.batch, rate, generator)
            for generator in schedule.generators(schedule.runs if len(labels.held_out) else 1)
        ]
        evaluation = train(runs, self._features, labels, schedule)
        return LinearReadout(self._standardizer, runs[0].layer), evaluation
