"""The paper's readout: standardisation, then one softmax layer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qcompile import progress
from qcompile.learn.classification import Classification
from qcompile.learn.softmax import SoftmaxLayer, SoftmaxTraining, default_rate, glorot_limit
from qcompile.learn.standardize import Chunks, Standardizer, counting
from qcompile.learn.training import Evaluation, Schedule, train

_LEAST_REACH = 3  # times the largest starting weight


def _least_rate(width: int, task: Classification, schedule: Schedule) -> float:
    """The rate at which training can still undo its random start.

    Adagrad moves a weight by up to 2·rate·√steps.
    """
    largest_start = glorot_limit(width, len(task.classes))
    steps = schedule.epochs * math.ceil(len(task.training) / schedule.batch)
    return _LEAST_REACH * largest_start / (2 * math.sqrt(steps))


@dataclass(frozen=True)
class LinearReadout:
    """A trained softmax layer, with the standardisation of its features."""

    standardizer: Standardizer
    layer: SoftmaxLayer

    def scores(self, block: np.ndarray) -> np.ndarray:
        """The (rows, classes) logits of a block of features."""
        return self.layer.scores(self.standardizer.pack(block))

    def arrays(self) -> dict[str, np.ndarray]:
        """What `from_arrays` takes, without the padding that this processor's kernels need."""
        class_count = len(self.layer.bias)
        width = len(self.standardizer.mean)
        return {
            "mean": self.standardizer.mean,
            "scale": self.standardizer.scale,
            "weights": self.layer.weights[:class_count, :width],
            "bias": self.layer.bias,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> LinearReadout:
        """A stored readout."""
        # The kernels check no index, so a stored model's shapes are checked here.
        mean = arrays["mean"].astype(float).ravel()
        scale = arrays["scale"].astype(float).reshape(mean.shape)
        weights = arrays["weights"].reshape(len(arrays["bias"]), len(mean))
        return cls(Standardizer(mean, scale), SoftmaxLayer.of(weights, arrays["bias"].ravel()))


class LinearTrainer:
    """Standardises features once, for any number of trainings on them.

    A feature whose standard deviation is below `noise` counts as constant.
    """

    def __init__(self, chunks: Chunks, task: Classification, noise: float = 0.0) -> None:
        with progress.task("Standardising the features", 2 * task.row_count) as advance:
            counted = counting(chunks, advance)
            self._standardizer = Standardizer.fit(counted, task.is_training, noise)
            self._features = self._standardizer.pack_all(counted, task.row_count)

    def fit(
        self, task: Classification, schedule: Schedule, pace: float = 1.0
    ) -> tuple[LinearReadout, Evaluation | None]:
        """Train on the task's training rows, and evaluate on any held-out ones.

        `pace` lowers the rate, but not so far that the random start would decide the result.
        """
        width = len(self._standardizer.mean)
        full_rate = schedule.rate or default_rate(width)
        least_rate = min(full_rate, _least_rate(width, task, schedule))
        rate = max(pace * full_rate, least_rate)
        run_count = schedule.runs if len(task.held_out) else 1  # Further runs serve η alone.
        runs = [
            SoftmaxTraining(width, len(task.classes), schedule.batch, rate, generator)
            for generator in schedule.generators(run_count)
        ]
        evaluation = train(runs, self._features, task, schedule)
        return LinearReadout(self._standardizer, runs[0].layer), evaluation
