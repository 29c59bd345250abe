"""The reservoir paper's readout as a scikit-learn classifier, for features from anywhere."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qcompile.learn.estimator import Classifier, EvalSet, ReportsEta
from qcompile.learn.linear import LinearReadout
from qcompile.learn.standardize import chunks_of
from qcompile.learn.training import Schedule


class SoftmaxReadout(ReportsEta, Classifier):
    """Standardisation and one softmax layer, trained by Adagrad on reshuffled batches.

    `fit(X, y, eval_set=(X_test, y_test))` trains `runs` times and sets `eta_`, the mean accuracy on those rows over the
    last `window` of the `epochs`. The first run is the model. `rate=None` chooses the rate by the number of features.
    """

    _accepted_types = (np.float64, np.float32)

    def __init__(
        self,
        *,
        runs: int = 3,
        epochs: int = 100,
        window: int = 20,
        batch: int = 100,
        rate: float | None = None,
        seed: int | None = 0,
    ) -> None:
        self.runs, self.epochs, self.window, self.batch, self.rate, self.seed = (
            runs,
            epochs,
            window,
            batch,
            rate,
            seed,
        )

    def fit(self, X: ArrayLike, y: ArrayLike, eval_set: EvalSet = None) -> Self:
        schedule = Schedule(**self.get_params())
        parts, labels = self._checked_fit(X, y, eval_set)
        self.readout_, self.evaluation_ = LinearReadout.fit(chunks_of(*parts), labels, schedule)
        self.classes_ = labels.classes
        return self

    def _scores(self, features: np.ndarray) -> np.ndarray:
        return np.concatenate([self.readout_.scores(block) for _, block in chunks_of(features)()])
