"""The paper's readout: standardisation, then one softmax layer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qcompile import progress
from qcompile.learn.labels import Labels
from qcompile.learn.softmax import SoftmaxLayer, SoftmaxTraining, default_rate
from qcompile.learn.standardize import Chunks, Standardizer, counting
from qcompile.learn.training import Evaluation, Schedule, train


@dataclass(frozen=True)
class LinearReadout:
    standardizer: Standardizer
    layer: SoftmaxLayer

    @classmethod
    def fit(
        cls, chunks: Chunks, labels: Labels, schedule: Schedule, noise: float = 0.0
    ) -> tuple["LinearReadout", Evaluation | None]:
        """Further runs serve η alone, so without held-out rows there is one."""
        with progress.task("Standardising the features", 2 * len(labels.codes)) as advance:
            counted = counting(chunks, advance)
            standardizer = Standardizer.fit(counted, labels.is_training, noise)
            features = standardizer.pack_all(counted, len(labels.codes))
        width = len(standardizer.mean)
        runs = [
            SoftmaxTraining(width, len(labels.classes), schedule.batch, schedule.rate or default_rate(width), generator)
            for generator in schedule.generators(schedule.runs if len(labels.held_out) else 1)
        ]
        evaluation = train(runs, features, labels.codes, labels.training, labels.held_out, schedule)
        return cls(standardizer, runs[0].layer), evaluation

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
