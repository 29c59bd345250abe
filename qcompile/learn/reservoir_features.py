"""The modular reservoir as a scikit-learn transformer."""

import logging
from collections.abc import Sequence
from functools import cache
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qcompile.backends.base import Backend, Job
from qcompile.backends.registry import get_backend
from qcompile.circuits.couplings import idle_coupling_notes
from qcompile.circuits.links import Links
from qcompile.circuits.reservoir import reservoir_circuit
from qcompile.errors import InputError
from qcompile.learn.estimator import Estimator
from qcompile.learn.projection import Projection, repeated_to

_CIRCUIT_KEYS = ("dynamics", "alpha", "theta_j", "reach", "links", "theta_c", "rx")


@cache
def _say_once(note: str) -> None:
    """Once in a process, since a grid search fits the same model many times."""
    logging.getLogger("qcompile").warning("qcompile: %s", note)


class ReservoirFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """PCA to 2n components, scaling, and the reservoir: each row becomes its 2^n outcome probabilities.

    The arguments are those of `reservoir_circuit` (with `circuit_seed` for its seed) and of `execute`. `spread=None`
    scales by min-max; a number s scales by Φ(s·c/σ). Follow it with a `StandardScaler` for most classifiers.
    """

    def __init__(
        self,
        modules: Sequence[int] = (5, 5),
        *,
        dynamics: str = "zz",
        alpha: float = 1.5,
        theta_j: float | str = "2*pi",
        reach: int | None = None,
        links: Links = "parallel",
        theta_c: float | str = "pi/4",
        rx: float | str = "pi/4",
        spread: float | None = None,
        circuit_seed: int = 0,
        backend: str | Backend = "native",
        layout: Any = None,
        shots: int | None = None,
        seed: int | None = 0,
    ) -> None:
        self._keep_arguments(locals())

    def build_circuit(self) -> QuantumCircuit:
        if self.spread is not None and not (
            isinstance(self.spread, Real) and 0 < float(self.spread) < np.inf
        ):
            raise InputError(
                f"spread must be a positive number, or None for min-max scaling, not {self.spread!r}"
            )
        settings = {name: getattr(self, name) for name in _CIRCUIT_KEYS}
        return reservoir_circuit(self.modules, seed=self.circuit_seed, **settings)

    def circuit_to_fit(self) -> QuantumCircuit:
        """The circuit, after logging a warning if its modules or links have no effective coupling."""
        circuit = self.build_circuit()
        for note in idle_coupling_notes(circuit):
            _say_once(note)
        return circuit

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        features = validate_data(
            self, X, dtype=[np.float64, np.float32, np.uint8], ensure_min_samples=2
        )
        circuit = self.circuit_to_fit()
        return self.adopt(circuit, Projection.fit(features, circuit.num_parameters)[0])

    def adopt(self, circuit: QuantumCircuit, projection: Projection) -> Self:
        """Become fitted with parts that were made or stored elsewhere."""
        self.circuit_, self.projection_ = circuit, projection
        self.n_features_in_, self._n_features_out = len(projection.mean), 1 << circuit.num_qubits
        return self

    def job(self, components: np.ndarray, seed: int | None) -> Job:
        values = repeated_to(
            self.projection_.scaled(components, self.spread), self.circuit_.num_parameters
        )
        return get_backend(self.backend, layout=self.layout).job(
            self.circuit_, values, self.shots, seed
        )

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        features = validate_data(self, X, dtype=[np.float64, np.float32, np.uint8], reset=False)
        return self.job(self.projection_.components(features), self.seed).array()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
