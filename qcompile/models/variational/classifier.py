"""Any trainable circuit as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile.backends.base import Backend, Job
from qcompile.backends.outcomes import Outcomes
from qcompile.backends.registry import get_backend
from qcompile.circuits.own import CircuitLike, InputRange, OwnCircuit, input_bounds
from qcompile.circuits.parameters import Inputs, describe_parameters, vectors_of
from qcompile.errors import InputError, unknown, whole_number
from qcompile.learn.estimator import CircuitClassifier, EvalSet
from qcompile.learn.inputs import InputMap, component_count
from qcompile.learn.optimizers import FROM_LOSSES_ALONE, optimizer_name
from qcompile.learn.projection import Projection
from qcompile.learn.training_data import TrainingData
from qcompile.models.notes import say_once
from qcompile.models.variational.decoder import Decoder
from qcompile.models.variational.fits import Fit, load_fits, save_fits
from qcompile.models.variational.objectives import with_each
from qcompile.models.variational.settings import DEFAULT_PENALTY, DecoderName
from qcompile.models.variational.training import Training

_NO_WEIGHTS = (
    "all of the circuit's parameters take data, so only the decoder is trained. To train some of "
    "them, name only the others in inputs (model.inputs)"
)


class VariationalClassifier(CircuitClassifier):
    """Train the weights of any circuit, and a decoder from its outcomes to classes.

    Data and weights may come in any order, and share an angle, as in `ry(w * x + b)`, so a circuit
    can upload its data many times.

    Parameters
    ----------
    circuit : QuantumCircuit or path
        A parameterised circuit. One that measures nothing is measured whole.
    inputs : str, ParameterVector, list or None
        The parameters that take the data, or their names. None means the circuit's only vector.
        All other parameters are trained.
    input_range : pair of angles
        What the inputs get for the least and the greatest training value of a column.
    projection : {"auto", "pca", "columns"}
        "auto" takes the columns as they are if the circuit has an input for each, and otherwise
        principal components. If there are fewer columns than inputs, they repeat in order.
    layers : int
        How often the circuit repeats. Each layer gets the same data, and weights of its own.
    decoder : {"learned", "modulo"}
        "learned" trains a table from outcomes to classes together with the weights. "modulo"
        gives outcome k to class k mod classes.
    penalty : float
        Holds back the learned table: this times its squares, over the number of outcomes, is added
        to the summed loss.
    optimizer : str
        "L-BFGS-B", "CG", "SLSQP", "TNC", "COBYLA", "Powell", "ADAM" or "SPSA".
    iterations : int
        The most steps of the optimiser.
    seeds : int
        How many starts to train from. The one with the lowest training loss is kept.
    monitor : int
        Steps between the entries of each start's history.
    train_backend, train_shots
        Where the training runs. By default it is exact, with adjoint gradients. Anywhere else,
        gradients come from the parameter-shift rule.
    backend, layout, shots
        Where predictions run: see `execute`.
    seed : int or None
        Start k begins from `seed + k`. It also drives simulated shots.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    circuit_ : QuantumCircuit
        The circuit that runs. Its parameters are the inputs x, and then the weights.
    weights_ : ndarray
        The trained weights, in the order of `circuit.parameters`, layer after layer.
    table_ : ndarray
        The decoder's (outcomes × classes) table, flattened.
    loss_ : float
        The training loss, in bits a row.
    n_iter_ : int
        The steps that the kept start took.
    fits_ : list of Fit
        Each start's history.

    Examples
    --------
    >>> import qcompile
    >>> from qiskit import QuantumCircuit
    >>> from qiskit.circuit import ParameterVector
    >>> from sklearn.datasets import make_circles
    >>> x, w, b = ParameterVector("x", 2), ParameterVector("w", 2), ParameterVector("b", 2)
    >>> layer = QuantumCircuit(2)
    >>> for qubit in range(2):
    ...     _ = layer.ry(w[qubit] * x[qubit] + b[qubit], qubit)
    >>> _ = layer.cz(0, 1)
    >>> X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    >>> model = qcompile.VariationalClassifier(layer, inputs="x", layers=3).fit(X[:100], y[:100])
    >>> model.score(X[100:], y[100:]) > 0.95
    True
    """

    circuit: CircuitLike | None
    inputs: Inputs
    input_range: InputRange
    projection: str
    layers: int
    decoder: str
    penalty: float
    optimizer: str
    iterations: int
    seeds: int
    monitor: int
    train_backend: str | Backend
    train_shots: int | None

    def __init__(
        self,
        circuit: CircuitLike | None = None,
        inputs: Inputs = None,
        *,
        input_range: InputRange = (0, "pi"),
        projection: str = "auto",
        layers: int = 1,
        decoder: str = "learned",
        penalty: float = DEFAULT_PENALTY,
        optimizer: str = "L-BFGS-B",
        iterations: int = 200,
        seeds: int = 1,
        monitor: int = 50,
        train_backend: str | Backend = "native",
        train_shots: int | None = None,
        backend: str | Backend = "native",
        layout: Any = None,
        shots: int | None = None,
        seed: int | None = 0,
    ) -> None:
        self._keep_arguments(locals())

    def fit(
        self, X: ArrayLike | TrainingData, y: ArrayLike | None = None, eval_set: EvalSet = None
    ) -> Self:
        """Train from each start, and keep the one with the lowest training loss.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            The training rows.
        y : array-like of shape (rows,)
            Their labels.
        eval_set : (X, y), optional
            Rows whose exact accuracy joins each history in `fits_`. They never steer the training.

        Returns
        -------
        self

        Raises
        ------
        RunError
            If a start ends with a higher loss than it began with.
        """
        data = self._training_data(X, y, eval_set)
        classes = data.task.classes
        if data.circuit is None:
            data = replace(data, circuit=self.build_circuit(data.column_count, len(classes)))
            for note in self.circuit_notes(data.circuit):
                say_once(note)
        fits = self._stored_or_new_fits(data)

        best = min(fits, key=lambda fit: fit.loss)
        self.fits_ = fits
        self.n_iter_ = best.steps[-1]
        input_map, _ = self._projected(data)
        return self._keep_point(data.circuit, input_map, classes, best.point, best.loss)

    def build_circuit(self, columns: int, classes: int) -> QuantumCircuit:
        """The circuit for a table of that shape, once every argument is found valid."""
        optimizer_name(self.optimizer)
        for name in "iterations", "seeds", "monitor":
            whole_number(name, getattr(self, name))
        if self.decoder not in get_args(DecoderName):
            raise unknown("decoder", self.decoder, get_args(DecoderName))
        if not isinstance(self.penalty, Real) or not 0 <= float(self.penalty) < np.inf:
            raise InputError(f"penalty must be a number of at least 0, not {self.penalty!r}")
        self._input_range()
        return self._trainable_circuit(columns, classes)

    def circuit_notes(self, circuit: QuantumCircuit) -> list[str]:
        """What the user should know of the circuit that `build_circuit` gave."""
        assert self.circuit is not None
        own = OwnCircuit.of(self.circuit, self.inputs)
        notes = own.notes(circuit, "trained")
        return notes if own.others else [*notes, _NO_WEIGHTS]

    def start_count(self, circuit: QuantumCircuit) -> int:
        """How many starts are trained. With no weights, all would be the same."""
        return self.seeds if circuit.num_parameters > input_count(circuit) else 1

    def component_count(self, circuit: QuantumCircuit, columns: int) -> int | None:
        """How many principal components the circuit takes, or None for the columns themselves."""
        return component_count(self.projection, input_count(circuit), columns, prefer_pca=False)

    def decoder_for(self, circuit: QuantumCircuit, classes: int) -> Decoder:
        """The decoder from that circuit's outcomes to that many classes."""
        return Decoder(
            learned=self.decoder == "learned",
            outcomes=2**circuit.num_clbits,
            classes=classes,
            weights=circuit.num_parameters - input_count(circuit),
            penalty=self.penalty,
        )

    def trains_exactly(self) -> bool:
        """Whether losses and gradients come from the adjoint pass, and not from outcomes."""
        return get_backend(self.train_backend).name == "native" and not self.train_shots

    def trains_in_rounds(self) -> bool:
        """Whether the optimiser moves only the weights, and the table is fitted between rounds."""
        return self.decoder == "learned" and optimizer_name(self.optimizer) in FROM_LOSSES_ALONE

    def training(self, data: TrainingData) -> Training:
        """The training that `fit` does on these rows, so that it can be priced beforehand."""
        input_map, components = self._projected(data)
        knows_rounds = not (data.checkpoint and data.checkpoint.by_format_1_rules)
        return Training(
            circuit=data.circuit,
            inputs=input_map.values(components),
            task=data.task,
            decoder=self.decoder_for(data.circuit, len(data.task.classes)),
            optimizer=optimizer_name(self.optimizer),
            iterations=self.iterations,
            monitor=self.monitor,
            backend=get_backend(self.train_backend),
            shots=self.train_shots,
            is_exact=self.trains_exactly(),
            in_rounds=knows_rounds and self.trains_in_rounds(),
        )

    def held_out_job(self, data: TrainingData, points: Sequence[np.ndarray]) -> Job:
        """The held-out rows with each point's weights in turn, as one job for `backend`."""
        task = data.task
        input_map, components = self._projected(data)
        decoder = self.decoder_for(data.circuit, len(task.classes))
        weights = [decoder.split(point)[0] for point in points]
        inputs = input_map.values(components[task.held_out])
        job = self._weighted_job(data.circuit, inputs, weights, self.seed)
        return replace(job, strata=np.tile(task.held_out_targets, len(points)))

    def component_scores(self, components: np.ndarray, seed: int | None) -> np.ndarray:
        def score(outcomes: Outcomes) -> np.ndarray:
            return self.decoder_.log_probabilities(outcomes.distribution(), self.table_)

        inputs = self.input_map_.values(components)
        job = self._weighted_job(self.circuit_, inputs, [self.weights_], seed)
        return self._scores_from(job, score)

    def restore(self, projection: Projection, arrays: Mapping[str, np.ndarray]) -> Self:
        """Become the fitted model whose "classes", "point" and "loss" were stored."""
        classes = arrays["classes"]
        circuit = self.build_circuit(len(projection.mean), len(classes))
        input_map = self._input_map(circuit, projection)
        return self._keep_point(circuit, input_map, classes, arrays["point"], float(arrays["loss"]))

    def _trainable_circuit(self, columns: int, classes: int) -> QuantumCircuit:
        """A measured circuit with the inputs x and then weights, of which stage one has none."""
        if self.circuit is None:
            raise InputError(
                "a variational model trains a circuit of yours: pass it as circuit (model.circuit, "
                "a QPY or OpenQASM file). OQMD (model.kind=oqmd) has built-in ones"
            )
        own = OwnCircuit.of(self.circuit, self.inputs)
        circuit = own.as_trainable(self.layers)
        if self.decoder == "learned":
            return circuit
        if not own.others:
            raise InputError(
                f"the circuit has the parameters {describe_parameters(own.circuit)}, which all "
                "take data, so nothing is left to train: name only some in inputs (model.inputs), "
                "or use the learned decoder"
            )
        outcomes = 2**circuit.num_clbits
        if classes > outcomes:
            raise InputError(
                f"{classes} classes are more than the circuit's {outcomes} outcomes, which the "
                "modulo decoder deals out: measure more qubits, or use the learned decoder"
            )
        return circuit

    def _input_range(self) -> tuple[float, float]:
        return input_bounds(self.input_range)

    def _input_map(self, circuit: QuantumCircuit, projection: Projection) -> InputMap:
        return InputMap(projection, input_count(circuit), self._input_range(), precision=np.float64)

    def _stored_or_new_fits(self, data: TrainingData) -> list[Fit]:
        fits = load_fits(data.checkpoint) if data.checkpoint else []
        if fits:
            return fits
        starts = self.start_count(data.circuit)
        seeds: list[int | None] = [None] * starts
        if self.seed is not None:
            first = whole_number("seed", self.seed, least=0)
            seeds = list(range(first, first + starts))
        fits = self.training(data).fits(seeds)
        if data.checkpoint:
            save_fits(data.checkpoint, fits)
        return fits

    def _keep_point(
        self,
        circuit: QuantumCircuit,
        input_map: InputMap,
        classes: np.ndarray,
        point: np.ndarray,
        loss: float,
    ) -> Self:
        self.decoder_ = self.decoder_for(circuit, len(classes))
        self.weights_, self.table_ = self.decoder_.split(point)
        self.loss_ = loss
        self._keep_fitted(circuit, input_map, classes)
        return self

    def _weighted_job(
        self,
        circuit: QuantumCircuit,
        inputs: np.ndarray,
        weights: Sequence[np.ndarray],
        seed: int | None,
    ) -> Job:
        job = self._job(circuit, with_each(inputs, np.array(weights)), seed)
        # A learned table is large, and would magnify float32's rounding.
        return job if job.shots else replace(job, precision=np.float64)


def input_count(circuit: QuantumCircuit) -> int:
    """How many of a trainable circuit's parameters take data."""
    return len(vectors_of(circuit).get("x", ()))
