"""The modular reservoir as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qcompile import progress
from qcompile.backends.base import Backend, Job
from qcompile.backends.registry import get_backend
from qcompile.circuits.links import Links
from qcompile.circuits.reservoir import reservoir_circuit
from qcompile.errors import InputError, unknown
from qcompile.learn.estimator import Classifier, EvalSet, ReportsEta
from qcompile.learn.labels import Labels
from qcompile.learn.linear import LinearReadout
from qcompile.learn.projection import Projection, repeated_to
from qcompile.learn.standardize import Chunks, chunks_of
from qcompile.learn.training import Schedule
from qcompile.machine import large_empty, require_memory, require_room

READOUTS = ("auto", "softmax")
# An outcome that can never happen still gets about 1e-15 from rounding.
PROBABILITY_NOISE = 1e-12
_CIRCUIT_KEYS = ("dynamics", "alpha", "theta_j", "reach", "links", "theta_c", "rx")


class ReservoirFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """PCA to 2n components, scaling, and the reservoir: each row becomes its 2^n outcome probabilities.

    The arguments are those of `reservoir_circuit` (with `circuit_seed` for its seed) and of `execute`. `spread=None`
    scales by min-max; a number s scales by Φ(s·c/σ). Follow it with a `StandardScaler` for most classifiers.
    """

    def __init__(
        self, modules: Sequence[int] = (5, 5), *, dynamics: str = "zz", alpha: float = 1.5,
        theta_j: float | str = "2*pi", reach: int | None = None, links: Links = "parallel",
        theta_c: float | str = "pi/4", rx: float | str = "pi/4", spread: float | None = None, circuit_seed: int = 0,
        backend: str | Backend = "native", shots: int | None = None, seed: int | None = 0,
    ) -> None:  # fmt: skip
        self.modules, self.dynamics, self.alpha, self.theta_j, self.reach = modules, dynamics, alpha, theta_j, reach
        self.links, self.theta_c, self.rx, self.spread, self.circuit_seed = links, theta_c, rx, spread, circuit_seed
        self.backend, self.shots, self.seed = backend, shots, seed

    def build_circuit(self) -> QuantumCircuit:
        if self.spread is not None and not (isinstance(self.spread, Real) and 0 < self.spread < np.inf):
            raise InputError(f"spread must be a positive number, or None for min-max scaling, not {self.spread!r}")
        settings = {name: getattr(self, name) for name in _CIRCUIT_KEYS}
        return reservoir_circuit(self.modules, seed=self.circuit_seed, **settings)

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        features = validate_data(self, X, dtype=[np.float64, np.float32, np.uint8], ensure_min_samples=2)
        circuit = self.build_circuit()
        return self.adopt(circuit, Projection.fit(features, circuit.num_parameters)[0])

    def adopt(self, circuit: QuantumCircuit, projection: Projection) -> Self:
        """Become fitted with parts that were made or stored elsewhere."""
        self.circuit_, self.projection_ = circuit, projection
        self.n_features_in_, self._n_features_out = len(projection.mean), 1 << circuit.num_qubits
        return self

    def job(self, components: np.ndarray, seed: int | None) -> Job:
        values = repeated_to(self.projection_.scaled(components, self.spread), self.circuit_.num_parameters)
        return get_backend(self.backend).job(self.circuit_, values, self.shots, seed)

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        features = validate_data(self, X, dtype=[np.float64, np.float32, np.uint8], reset=False)
        return self.job(self.projection_.components(features), self.seed).array()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        tags.non_deterministic = self.shots is not None
        return tags


def require_room_for(qubits: int, rows: int, classes: int, runs: int) -> None:
    """Refuse, before anything runs, a job whose features or readout cannot fit."""
    way_out = "use fewer qubits or rows"
    require_room(2 * rows << qubits, f"the features of {rows} rows on {qubits} qubits", way_out)
    require_memory((8 * runs * (classes + 4) + 64) << qubits, f"the readout for {qubits} qubits", way_out)


def rereadable(job: Job) -> Chunks:
    """The job's chunks, to be read more than once and run only once unless that is the quicker way."""
    if job.is_cheap:
        return job.chunks
    outcomes = large_empty((len(job.values), job.width), np.float32, "the outcomes")
    with progress.task(f"Running on {job.backend.name}", len(job.values)) as advance:
        for rows, block in job.chunks():
            outcomes[rows] = block
            advance(len(rows))
    return chunks_of(outcomes)


class ReservoirClassifier(ReportsEta, Classifier):
    """`ReservoirFeatures` and a readout, with the outcomes streamed from one to the other.

    It takes the arguments of `ReservoirFeatures` and of `SoftmaxReadout`. `fit(X, y, eval_set=(X_test, y_test))` also
    sets `eta_`, `eta_spread_` and `balanced_accuracy_`.
    """

    def __init__(
        self, modules: Sequence[int] = (5, 5), *, dynamics: str = "zz", alpha: float = 1.5,
        theta_j: float | str = "2*pi", reach: int | None = None, links: Links = "parallel",
        theta_c: float | str = "pi/4", rx: float | str = "pi/4", spread: float | None = None, circuit_seed: int = 0,
        readout: str = "auto", runs: int = 3, epochs: int = 100, window: int = 20, batch: int = 100,
        rate: float | None = None, backend: str | Backend = "native", shots: int | None = None, seed: int | None = 0,
    ) -> None:  # fmt: skip
        # scikit-learn reads the arguments from this signature, and wants each kept under its own name.
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    def _settings(self, names: Any) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def unfitted_features(self) -> ReservoirFeatures:
        return ReservoirFeatures(**self._settings(ReservoirFeatures._get_param_names()))

    def schedule(self) -> Schedule:
        if self.readout not in READOUTS:
            raise unknown("readout", self.readout, READOUTS)
        return Schedule(**self._settings(field.name for field in fields(Schedule)))

    def fit(self, X: ArrayLike, y: ArrayLike, eval_set: EvalSet = None) -> Self:
        features, schedule = self.unfitted_features(), self.schedule()
        circuit = features.build_circuit()
        (training, *held_out), labels = self._checked_fit(X, y, eval_set)
        require_room_for(circuit.num_qubits, len(labels.codes), len(labels.classes), schedule.runs)
        projection, components = Projection.fit(training, circuit.num_parameters)
        components = np.concatenate([components, *map(projection.components, held_out)])
        return self.fit_job(features.adopt(circuit, projection), features.job(components, schedule.seed), labels)

    def fit_job(self, features: ReservoirFeatures, job: Job, labels: Labels) -> Self:
        """Train the readout on a job's outcomes: one row for each of the labels."""
        self.readout_, self.evaluation_ = LinearReadout.fit(rereadable(job), labels, self.schedule(), PROBABILITY_NOISE)
        self.features_, self.classes_, self.n_features_in_ = features, labels.classes, features.n_features_in_
        return self

    def _scores(self, features: np.ndarray) -> np.ndarray:
        # Another seed than in fit, so that even a training row gets fresh shots.
        seed = None if self.seed is None else self.seed + (1 << 32)
        reservoir = self.unfitted_features().adopt(self.features_.circuit_, self.features_.projection_)
        job = reservoir.job(reservoir.projection_.components(features), seed)
        scores = np.empty((len(features), len(self.classes_)), np.float32)
        with progress.task("Predicting", len(features)) as advance:
            for rows, block in job.chunks():
                scores[rows] = self.readout_.scores(block)
                advance(len(rows))
        return scores

    def restore(self, circuit: QuantumCircuit, projection: Projection, arrays: Mapping[str, np.ndarray]) -> Self:
        """Become the fitted model whose `readout_.arrays()` and classes were stored."""
        self.features_, self.n_features_in_ = self.unfitted_features().adopt(circuit, projection), len(projection.mean)
        self.readout_, self.classes_, self.evaluation_ = LinearReadout.from_arrays(arrays), arrays["classes"], None
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.shots is not None
        return tags
