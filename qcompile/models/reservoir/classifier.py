"""A reservoir with its readout, as a scikit-learn classifier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile.backends.base import Backend, Job
from qcompile.backends.outcomes import Outcomes
from qcompile.backends.registry import rehearsal
from qcompile.circuits.links import Links
from qcompile.circuits.own import CircuitLike, InputRange
from qcompile.circuits.parameters import Inputs
from qcompile.errors import InputError, whole_number
from qcompile.learn.choice import TrainedReadout, readout_kinds, train_readout
from qcompile.learn.classification import Classification
from qcompile.learn.estimator import CircuitClassifier, EvalSet, ReportsEta, prediction_seed
from qcompile.learn.features import WholeDistribution, features_of
from qcompile.learn.projection import Projection
from qcompile.learn.standardize import Features
from qcompile.learn.training import Evaluation, Schedule
from qcompile.learn.training_data import TrainingData
from qcompile.models.reservoir.room import require_room_for
from qcompile.models.reservoir.transformer import Reservoir

_DEVICE_SHARE = 0.25  # of the training weight that a few device rows are raised to
_MOST_REPEATS = 10


class ReservoirClassifier(ReportsEta, Reservoir, CircuitClassifier):
    """A quantum reservoir and a trained readout, with the outcomes streamed between them.

    Parameters
    ----------
    modules, dynamics, alpha, theta_j, reach, links, theta_c, rx
        The built-in circuit: see `reservoir_circuit`. They have no effect with `circuit`.
    circuit, inputs, input_range, projection, layers, spread, circuit_seed
        Your own circuit, and how the data enters: see `ReservoirFeatures`.
    readout : {"auto", "softmax", "slow-softmax", "network"}
        "auto" is the paper's softmax on exact outcomes. On counts it is the kind that does best on
        validation rows.
    runs, epochs, window, batch, rate
        How the readout is trained: see `SoftmaxReadout`.
    mitigate : bool
        Undo a device's readout errors first.
    device_rows : int or None
        The backend runs only this many training rows, and all of them are also simulated under
        its noise.
    backend, layout, shots
        Where the circuit runs: see `execute`.
    seed : int or None
        Drives simulated shots and the training.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    circuit_ : QuantumCircuit
        The circuit that runs, with its inputs as the vector x.
    readout_kind_ : str
        The kind of readout that was trained.
    eta_, eta_spread_, balanced_accuracy_ : float or None
        After a fit with an `eval_set`: see `SoftmaxReadout`.

    Examples
    --------
    >>> import qcompile
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = qcompile.ReservoirClassifier([3, 3]).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.85
    True

    Any parameterised circuit can be the reservoir:

    >>> from qiskit.circuit.library import efficient_su2
    >>> model = qcompile.ReservoirClassifier(circuit=efficient_su2(4, reps=1), input_range=(0, 1))
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85
    True
    """

    readout: str
    mitigate: bool
    device_rows: int | None
    _holds_back_rows = True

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
        readout: str = "auto",
        runs: int = 3,
        epochs: int = 100,
        window: int = 20,
        batch: int = 100,
        rate: float | None = None,
        mitigate: bool = False,
        device_rows: int | None = None,
        backend: str | Backend = "native",
        layout: Any = None,
        shots: int | None = None,
        seed: int | None = 0,
    ) -> None:
        self._keep_arguments(locals())

    def fit(
        self, X: ArrayLike | TrainingData, y: ArrayLike | None = None, eval_set: EvalSet = None
    ) -> Self:
        """Run the circuit for every row, and train the readout on the outcomes.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            The training rows.
        y : array-like of shape (rows,)
            Their labels.
        eval_set : (X, y), optional
            Rows to score during the training, which they never steer. They run on the backend too.

        Returns
        -------
        self
        """
        schedule = self.schedule()
        data = self._data_with_circuit(X, y, eval_set)
        job = self.fitting_job(data)
        if (self.mitigate or self.device_rows is not None) and not job.prepared.is_noisy:
            raise InputError(
                "mitigate and device_rows need a backend with a device's noise, such as native:fez"
            )
        feature_map = WholeDistribution()
        if self.mitigate:
            feature_map = WholeDistribution(job.prepared.bit_flip_rates())

        # The job may have only some of the data's rows, and numbers them afresh. `job_task` is in
        # the job's numbers, and `job_rows` takes those back to the data's.
        job_rows, job_task = self._rows_to_run(data.task)
        if data.counted_rows is not None:
            job_task = self._with_counts(job_task, data.counted_rows)
        features = features_of(job, feature_map, data.counted_rows)
        trained_rows = job_rows[job_task.training]
        input_map, components = self._projected(data)
        if self.device_rows is not None:
            trained_rows = data.task.training
            simulation = self._simulation(job, input_map.values(components[trained_rows]))
            simulated = features_of(simulation, feature_map)
            # The simulated rows are numbered on from the job's.
            features, job_task = _joined(features, job_task, simulated, data.task)

        kinds = readout_kinds(self.readout, job.shots)
        self.trained_ = train_readout(kinds, features, job_task, schedule)
        self.feature_map_ = feature_map
        self.scored_job_rows_ = job_task.held_out
        self.task_ = replace(data.task, training=trained_rows, held_out=job_rows[job_task.held_out])
        self._keep_fitted(job.circuit, input_map, data.task.classes)
        return self

    def fitting_job(self, data: TrainingData) -> Job:
        """What `fit` runs on the backend, so that it can be priced or queued beforehand."""
        return data.once(self, partial(self._new_fitting_job, data))

    def runs_twice(self) -> bool:
        """Whether `fit` computes the outcomes twice, as that is quicker than keeping them."""
        name = self.backend.name if isinstance(self.backend, Backend) else self.backend
        return name == "native" and not self.shots

    def schedule(self) -> Schedule:
        """How the readout is trained, once the arguments for that are found valid."""
        readout_kinds(self.readout, self.shots)
        return Schedule(**self._arguments(field.name for field in fields(Schedule)))

    @property
    def evaluation_(self) -> Evaluation | None:  # type: ignore[override]
        """How the readout did on the held-out rows, if there were any."""
        return self.trained_.evaluation

    @property
    def readout_kind_(self) -> str:
        """The kind of readout that was trained."""
        return self.trained_.kind

    def component_scores(self, components: np.ndarray, seed: int | None) -> np.ndarray:
        def score(outcomes: Outcomes) -> np.ndarray:
            return self.trained_.readout.scores(self.feature_map_.columns(outcomes))

        job = self._job(self.circuit_, self.input_map_.values(components), seed)
        return self._scores_from(job, score)

    def arrays(self) -> dict[str, np.ndarray]:
        """What was learned, as `restore` takes it."""
        own = {"classes": self.classes_, "flip_rates": self.feature_map_.flip_rates}
        return self.trained_.arrays() | own

    def restore(
        self, circuit: QuantumCircuit, projection: Projection, arrays: Mapping[str, np.ndarray]
    ) -> Self:
        """Become the fitted model whose `arrays()` were stored."""
        self.trained_ = TrainedReadout.from_arrays(arrays)
        self.feature_map_ = WholeDistribution(arrays["flip_rates"])
        self._keep_fitted(circuit, self._input_map(circuit, projection), arrays["classes"])
        return self

    def _data_with_circuit(
        self, X: ArrayLike | TrainingData, y: ArrayLike | None, eval_set: EvalSet
    ) -> TrainingData:
        """The rows to fit. A run has built the circuit and checked for room before it began."""
        data = self._training_data(X, y, eval_set)
        if data.circuit is not None:
            return data
        circuit = self._circuit_to_fit()
        sizes = circuit.num_clbits, data.task.row_count, len(data.task.classes)
        require_room_for(*sizes, self.schedule().runs, self.runs_twice())
        return replace(data, circuit=circuit)

    def _new_fitting_job(self, data: TrainingData) -> Job:
        input_map, components = self._projected(data)
        rows, task = self._rows_to_run(data.task)
        job = self._job(data.circuit, input_map.values(components[rows]), self.seed)
        return replace(job, strata=task.strata())

    def _rows_to_run(self, task: Classification) -> tuple[np.ndarray, Classification]:
        """The rows of the data that the backend runs, and their task."""
        training = task.training
        if self.device_rows is not None:
            training = task.fair_sample(whole_number("device_rows", self.device_rows, least=0))
        return np.concatenate([training, task.held_out]), task.of_rows(training, task.held_out)

    def _with_counts(self, task: Classification, counted_rows: np.ndarray) -> Classification:
        """What is left of the task in a run that was cut short."""
        training = np.intersect1d(task.training, counted_rows)
        held_out = np.intersect1d(task.held_out, counted_rows)
        can_train = len(training) or self.device_rows is not None
        if not (can_train and len(held_out)):
            raise InputError(
                "the rows with counts include no training or no test row: resume the run"
            )
        return replace(task, training=training, held_out=held_out)

    def _simulation(self, job: Job, values: np.ndarray) -> Job:
        """A job for these values under the calibration that a device's job has."""
        simulator = rehearsal(job.prepared, "native", job.backend.store)
        own_seed = prediction_seed(prediction_seed(self.seed))  # neither fit's nor predict's
        return simulator.job(job.circuit, values, job.shots, own_seed)


def _joined(
    measured: Features, measured_task: Classification, simulated: Features, task: Classification
) -> tuple[Features, Classification]:
    """A device's few rows, repeated to give them weight, and then all simulated training rows."""
    first_simulated = measured_task.row_count

    def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        yield from measured.chunks()
        for rows, block in simulated.chunks():
            yield first_simulated + rows, block

    simulated_count = len(task.training)
    wanted_weight = _DEVICE_SHARE / (1 - _DEVICE_SHARE) * simulated_count
    repeats = int(np.clip(wanted_weight / max(1, len(measured_task.training)), 1, _MOST_REPEATS))
    measured_rows = np.tile(measured_task.training, repeats)
    simulated_rows = first_simulated + np.arange(simulated_count)
    training = np.concatenate([measured_rows, simulated_rows])
    joined_task = replace(measured_task.followed_by(task), training=training)
    return replace(measured, chunks=chunks), joined_task
