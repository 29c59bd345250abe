"""What our scikit-learn estimators have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qcompile import progress
from qcompile.backends.base import Backend, Job
from qcompile.backends.outcomes import Outcomes
from qcompile.backends.registry import get_backend
from qcompile.copies import find_copies
from qcompile.errors import InputError
from qcompile.learn.classification import Classification
from qcompile.learn.inputs import InputMap
from qcompile.learn.projection import Projection
from qcompile.learn.training import Evaluation
from qcompile.learn.training_data import TrainingData

EvalSet = tuple[ArrayLike, ArrayLike] | None

# Bytes stay bytes, since images are eight times as large in float64.
COLUMN_TYPES = (np.float64, np.float32, np.uint8)
_PREDICTION_SEED_OFFSET = 1 << 32


def prediction_seed(seed: int | None) -> int | None:
    """Another seed than in fit, so that even a training row gets fresh shots."""
    return None if seed is None else seed + _PREDICTION_SEED_OFFSET


class SignatureEstimator(BaseEstimator):
    """A scikit-learn estimator that keeps its arguments without listing them a second time."""

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of `__init__` under its own name, as scikit-learn requires."""
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def _arguments(self, names: Iterable[str]) -> dict[str, Any]:
        """Some of the arguments, by name."""
        return {name: getattr(self, name) for name in names}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = getattr(self, "shots", None) is not None
        return tags


class Classifier(ClassifierMixin, SignatureEstimator, ABC):
    """A classifier that predicts from scores, and checks its input as scikit-learn's own do."""

    classes_: np.ndarray
    _column_types: tuple[type, ...] = COLUMN_TYPES
    _holds_back_rows = False  # for validation, where copies of a row must stay together

    @abstractmethod
    def _scores(self, columns: np.ndarray) -> np.ndarray:
        """The (rows, classes) log-probabilities, up to a constant for each row."""

    def _checked_rows(
        self, X: ArrayLike, y: ArrayLike | None, eval_set: EvalSet
    ) -> tuple[list[np.ndarray], Classification]:
        """The columns of the training rows, then those of any held-out rows, and their task."""
        column_types = list(self._column_types)
        training, labels = validate_data(self, X, y, dtype=column_types)
        check_classification_targets(labels)
        copies = find_copies(training, labels) if self._holds_back_rows else None
        if eval_set is None:
            return [training], Classification.of_labels(labels, copies=copies)

        # XGBoost and LightGBM have taught users to put the pair in a list.
        is_wrapped = isinstance(eval_set, list) and len(eval_set) == 1
        pair: Any = eval_set[0] if is_wrapped else eval_set
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError("eval_set must be one pair (X, y) of rows to score")
        held_out, held_out_labels = validate_data(self, *pair, dtype=column_types, reset=False)
        return [training, held_out], Classification.of_labels(labels, held_out_labels, copies)

    def _checked_scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "classes_")
        columns = validate_data(self, X, dtype=list(self._column_types), reset=False)
        return self._scores(columns)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict a class for each row.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
            Labels from `classes_`.
        """
        best = self._checked_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Give each row's probability of each class.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            The columns follow `classes_`.
        """
        scores = self._checked_scores(X)
        return softmax(scores.astype(float), axis=1)


class CircuitClassifier(Classifier):
    """A classifier that projects each row, runs a circuit on it, and scores the outcomes."""

    backend: str | Backend
    layout: Any
    shots: int | None
    seed: int | None
    circuit_: QuantumCircuit
    input_map_: InputMap

    @abstractmethod
    def component_scores(self, components: np.ndarray, seed: int | None) -> np.ndarray:
        """The (rows, classes) scores of rows that are already projected, with shots from `seed`."""

    def component_count(self, circuit: QuantumCircuit, columns: int) -> int | None:
        """How many principal components the circuit takes, or None for the columns themselves."""
        return circuit.num_parameters

    def _training_data(
        self, X: ArrayLike | TrainingData, y: ArrayLike | None, eval_set: EvalSet
    ) -> TrainingData:
        """The arguments of `fit` in one form, whether a user or a run gave them."""
        if isinstance(X, TrainingData):
            return X
        parts, task = self._checked_rows(X, y, eval_set)
        return TrainingData.of_arrays(task, *parts)

    def _projected(self, data: TrainingData) -> tuple[InputMap, np.ndarray]:
        """The map to the inputs of the data's circuit, and the components of all rows."""
        projected = data.projected(self.component_count(data.circuit, data.column_count))
        return self._input_map(data.circuit, projected.projection), projected.components

    def _input_map(self, circuit: QuantumCircuit, projection: Projection) -> InputMap:
        """By default every parameter takes data, from 0 to 1."""
        return InputMap(projection, circuit.num_parameters)

    def _keep_fitted(
        self, circuit: QuantumCircuit, input_map: InputMap, classes: np.ndarray
    ) -> None:
        """Set what every fitted model has. It comes last in a fit, so a failure changes nothing."""
        self.circuit_ = circuit
        self.input_map_ = input_map
        self.classes_ = classes
        self.n_features_in_ = input_map.column_count

    def _job(self, circuit: QuantumCircuit, values: np.ndarray, seed: int | None) -> Job:
        backend = get_backend(self.backend, layout=self.layout)
        return backend.job(circuit, values, self.shots, seed)

    def _scores(self, columns: np.ndarray) -> np.ndarray:
        components = self.input_map_.projection.components(columns)
        return self.component_scores(components, prediction_seed(self.seed))

    def _scores_from(self, job: Job, score: Callable[[Outcomes], np.ndarray]) -> np.ndarray:
        """Run a job, and score its outcomes a block at a time."""
        scores = np.empty((len(job.values), len(self.classes_)))
        with progress.task("Predicting", len(scores)) as advance:
            for outcomes in job.chunks():
                scores[outcomes.rows] = score(outcomes)
                advance(len(outcomes.rows))
        return scores


class ReportsEta:
    """The reservoir paper's figures after a fit that had rows to score, and otherwise None."""

    evaluation_: Evaluation | None

    @property
    def eta_(self) -> float | None:
        """η: the accuracy on the held-out rows, averaged over the runs and their last epochs."""
        return self.evaluation_.eta if self.evaluation_ else None

    @property
    def eta_spread_(self) -> float | None:
        """The standard deviation of η between the runs."""
        return self.evaluation_.eta_deviation if self.evaluation_ else None

    @property
    def balanced_accuracy_(self) -> float | None:
        """η with every class weighing the same."""
        return self.evaluation_.balanced_accuracy if self.evaluation_ else None
