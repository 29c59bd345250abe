"""The reservoir paper's readout as a scikit-learn classifier, for features from anywhere."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qcompile.learn.estimator import Classifier, EvalSet, ReportsEta
from qcompile.learn.linear import LinearTrainer
from qcompile.learn.standardize import chunks_of
from qcompile.learn.training import Schedule


class SoftmaxReadout(ReportsEta, Classifier):
    """Standardisation and one softmax layer, trained by Adagrad on reshuffled batches.

    Parameters
    ----------
    runs : int
        How many times to train when there are rows to score. The first run is the model.
    epochs : int
        Passes over the training rows.
    window : int
        How many of the last epochs `eta_` averages over.
    batch : int
        Rows in each step.
    rate : float or None
        Adagrad's learning rate. None chooses it by the number of features.
    seed : int or None
        Drives the starting weights and the shuffling.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    eta_, eta_spread_, balanced_accuracy_ : float or None
        After a fit with an `eval_set`: the mean accuracy on those rows over the runs and the
        window, its standard deviation between runs, and the mean with classes weighing the same.

    Examples
    --------
    >>> import qcompile
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> readout = qcompile.SoftmaxReadout().fit(X[::2], y[::2], eval_set=(X[1::2], y[1::2]))
    >>> readout.eta_ > 0.9
    True
    """

    _column_types = (np.float64, np.float32)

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
        self._keep_arguments(locals())

    def fit(self, X: ArrayLike, y: ArrayLike, eval_set: EvalSet = None) -> Self:
        """Train the layer.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The training rows.
        y : array-like of shape (rows,)
            Their labels.
        eval_set : (X, y), optional
            Rows to score after the epochs. They never steer the training.

        Returns
        -------
        self
        """
        schedule = Schedule(**self.get_params())
        parts, task = self._checked_rows(X, y, eval_set)
        trainer = LinearTrainer(chunks_of(*parts), task)
        self.readout_, self.evaluation_ = trainer.fit(task, schedule)
        self.classes_ = task.classes
        return self

    def _scores(self, columns: np.ndarray) -> np.ndarray:
        chunks = chunks_of(columns)
        return np.concatenate([self.readout_.scores(block) for _, block in chunks()])
