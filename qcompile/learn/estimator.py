"""What our scikit-learn classifiers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qcompile import progress
from qcompile.backends.base import Job
from qcompile.copies import find_copies
from qcompile.errors import InputError
from qcompile.learn.labels import Labels
from qcompile.learn.training import Evaluation

EvalSet = tuple[ArrayLike, ArrayLike] | None


def prediction_seed(seed: int | None) -> int | None:
    """Another seed than in fit, so that even a training row gets fresh shots."""
    return None if seed is None else seed + (1 << 32)


class Estimator(BaseEstimator):
    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """scikit-learn reads an estimator's arguments from its signature, and wants each kept under its own name."""
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = getattr(self, "shots", None) is not None
        return tags


class Classifier(ClassifierMixin, Estimator, ABC):
    classes_: np.ndarray
    _accepted_types: Any = (np.float64, np.float32, np.uint8)

    @abstractmethod
    def _scores(self, features: np.ndarray) -> np.ndarray:
        """(rows, classes) log-probabilities, up to a constant for each row."""

    def _checked_fit(
        self, X: ArrayLike, y: ArrayLike, eval_set: EvalSet
    ) -> tuple[list[np.ndarray], Labels]:
        """The training features, then any held-out ones, and the labels of both."""
        features, targets = validate_data(self, X, y, dtype=list(self._accepted_types))
        check_classification_targets(targets)
        copies = find_copies(features, targets)
        if eval_set is None:
            return [features], Labels.of(targets, copies=copies)
        pair: Any = eval_set[0] if isinstance(eval_set, list) and len(eval_set) == 1 else eval_set
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError("eval_set must be one pair (X, y) of rows to score")
        held_out, truth = validate_data(self, *pair, dtype=list(self._accepted_types), reset=False)
        return [features, held_out], Labels.of(targets, truth, copies)

    def _checked_scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "classes_")
        return self._scores(validate_data(self, X, dtype=list(self._accepted_types), reset=False))

    def _scored(self, job: Job, score: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        scores = np.empty((len(job.values), len(self.classes_)))
        with progress.task("Predicting", len(scores)) as advance:
            for chunk in job.chunks():
                rows, outcomes = chunk.rows, chunk.distribution()
                scores[rows] = score(outcomes)
                advance(len(rows))
        return scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self._checked_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return softmax(self._checked_scores(X).astype(float), axis=1)


class ReportsEta:
    """After a fit with rows to score: η, its spread over runs, and the balanced η. Otherwise None."""

    evaluation_: Evaluation | None

    @property
    def eta_(self) -> float | None:
        return self.evaluation_.eta if self.evaluation_ else None

    @property
    def eta_spread_(self) -> float | None:
        return self.evaluation_.spread if self.evaluation_ else None

    @property
    def balanced_accuracy_(self) -> float | None:
        return self.evaluation_.balanced_accuracy if self.evaluation_ else None
