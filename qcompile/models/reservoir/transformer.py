"""A reservoir as a scikit-learn transformer."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qcompile.backends.base import Backend
from qcompile.backends.registry import get_backend
from qcompile.circuits.couplings import idle_coupling_notes
from qcompile.circuits.links import Links
from qcompile.circuits.own import CircuitLike, InputRange, OwnCircuit, input_bounds
from qcompile.circuits.parameters import Inputs
from qcompile.circuits.reservoir import reservoir_circuit
from qcompile.errors import InputError
from qcompile.learn.estimator import COLUMN_TYPES, SignatureEstimator
from qcompile.learn.inputs import UNIT_RANGE, InputMap, component_count
from qcompile.learn.projection import Projection
from qcompile.models.notes import say_once
from qcompile.models.reservoir.settings import BUILT_IN_KEYS


class Reservoir(SignatureEstimator):
    """The circuit and its inputs, which the transformer and the classifier make in the same way."""

    circuit: CircuitLike | None
    inputs: Inputs
    input_range: InputRange
    projection: str
    layers: int
    spread: float | None
    circuit_seed: int

    def build_circuit(self) -> QuantumCircuit:
        """The measured circuit, whose parameters all take data."""
        self._input_range()  # A wrong scaling is refused before any data is read.
        if self.circuit is not None:
            own = OwnCircuit.of(self.circuit, self.inputs)
            return own.as_reservoir(self.layers, self.circuit_seed)
        arguments = self._arguments(BUILT_IN_KEYS)
        if isinstance(arguments["modules"], QuantumCircuit):
            raise InputError("the first argument is modules: pass your circuit as circuit=...")
        return reservoir_circuit(**arguments, layers=self.layers, seed=self.circuit_seed)

    def component_count(self, circuit: QuantumCircuit, columns: int) -> int | None:
        """How many principal components the circuit takes, or None for the columns themselves."""
        return component_count(self.projection, circuit.num_parameters, columns, prefer_pca=True)

    def circuit_notes(self, circuit: QuantumCircuit) -> list[str]:
        """What the user should know of the circuit that `build_circuit` gave."""
        if self.circuit is None:
            return idle_coupling_notes(circuit)
        return OwnCircuit.of(self.circuit, self.inputs).notes(circuit, "drawn at random")

    def _circuit_to_fit(self) -> QuantumCircuit:
        """The circuit, after logging any notes on it."""
        circuit = self.build_circuit()
        for note in self.circuit_notes(circuit):
            say_once(note)
        if self.circuit is None and self.inputs is not None:
            say_once("inputs has no effect, since no circuit is given and the built-in one runs")
        return circuit

    def _input_map(self, circuit: QuantumCircuit, projection: Projection) -> InputMap:
        return InputMap(projection, circuit.num_parameters, self._input_range(), self.spread)

    def _input_range(self) -> tuple[float, float]:
        spread = self.spread
        if spread is not None and not (isinstance(spread, Real) and 0 < float(spread) < np.inf):
            raise InputError(
                f"spread must be a positive number, or None for min-max scaling, not {spread!r}"
            )
        return UNIT_RANGE if self.circuit is None else input_bounds(self.input_range)


class ReservoirFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Reservoir):
    """Turn each row into the outcome probabilities of a quantum reservoir.

    The rows are projected, scaled and given to a fixed circuit: the modular reservoir, or your
    own. Most classifiers need a `StandardScaler` after this step.

    Parameters
    ----------
    modules, dynamics, alpha, theta_j, reach, links, theta_c, rx
        The built-in circuit: see `reservoir_circuit`. They have no effect with `circuit`.
    circuit : QuantumCircuit, path or None
        Your own parameterised circuit. One that measures nothing is measured whole.
    inputs : str, ParameterVector, list or None
        The parameters of `circuit` that take the data, or their names. None means its only
        vector. Each other parameter is drawn once, uniformly from 0 to 2π.
    input_range : pair of angles
        What `circuit` gets for the least and the greatest training value of a column.
    projection : {"auto", "pca", "columns"}
        "pca", which "auto" means here, takes one principal component for each input. "columns"
        takes the columns as they are. If there are fewer than inputs, they repeat in order.
    layers : int
        How often the whole circuit repeats, with the same inputs and the same dynamics.
    spread : float or None
        None scales a component by its range. A number s scales it by Φ(s·c/σ).
    circuit_seed : int
        Draws the random modules, or the other parameters of `circuit`.
    backend, layout, shots, seed
        Where the circuit runs: see `execute`.

    Attributes
    ----------
    circuit_ : QuantumCircuit
        The circuit that runs, with its inputs as the vector x.
    input_map_ : InputMap
        The fitted projection and scaling.

    Examples
    --------
    >>> import qcompile
    >>> from sklearn.datasets import load_iris
    >>> X, _ = load_iris(return_X_y=True)
    >>> qcompile.ReservoirFeatures([3, 3]).fit_transform(X).shape
    (150, 64)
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
        circuit: CircuitLike | None = None,
        inputs: Inputs = None,
        input_range: InputRange = (0, "pi"),
        projection: str = "auto",
        layers: int = 1,
        spread: float | None = None,
        circuit_seed: int = 0,
        backend: str | Backend = "native",
        layout: Any = None,
        shots: int | None = None,
        seed: int | None = 0,
    ) -> None:
        self._keep_arguments(locals())

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the projection and its scaling. No circuit runs.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            The training rows.
        y : ignored

        Returns
        -------
        self
        """
        columns = validate_data(self, X, dtype=list(COLUMN_TYPES), ensure_min_samples=2)
        circuit = self._circuit_to_fit()
        projection, _ = Projection.fit(columns, self.component_count(circuit, columns.shape[1]))
        self.input_map_ = self._input_map(circuit, projection)
        self.circuit_ = circuit
        self._n_features_out = 1 << circuit.num_clbits
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Run the circuit for each row.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Rows with the columns that it was fitted on.

        Returns
        -------
        ndarray of shape (rows, 2^bits)
            Float32 probabilities, or frequencies if there are shots.
        """
        check_is_fitted(self, "circuit_")
        columns = validate_data(self, X, dtype=list(COLUMN_TYPES), reset=False)
        values = self.input_map_.values(self.input_map_.projection.components(columns))
        backend = get_backend(self.backend, layout=self.layout)
        return backend.job(self.circuit_, values, self.shots, self.seed).array()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
