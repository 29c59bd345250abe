"""The modular reservoir as a scikit-learn classifier."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend, Job
from qcompile.backends.misreading import mitigated
from qcompile.backends.registry import rehearsal
from qcompile.circuits.links import Links
from qcompile.errors import InputError, unknown, whole_number
from qcompile.learn.choice import READOUTS, readout_kinds, stored_readout, train_readout
from qcompile.learn.estimator import Classifier, EvalSet, ReportsEta, prediction_seed
from qcompile.learn.labels import Labels
from qcompile.learn.projection import Projection
from qcompile.learn.reservoir_features import ReservoirFeatures
from qcompile.learn.standardize import Chunks, Features, chunks_of
from qcompile.learn.training import Schedule
from qcompile.machine import large_empty, require_memory, require_room

_DEVICE_SHARE = 0.25  # of the training weight that a few device rows are raised to
_MOST_REPEATS = 10


def feature_bytes(qubits: int, rows: int, cheap: bool) -> int:
    """Standardised features take 16 bits, and outcomes that are costly to run again 32 more."""
    return (2 if cheap else 6) * rows << qubits


def require_room_for(qubits: int, rows: int, classes: int, runs: int, cheap: bool) -> None:
    """Refuse, before anything runs or is paid for, a job whose features or readout cannot fit."""
    way_out = "use fewer qubits or rows"
    require_room(
        feature_bytes(qubits, rows, cheap),
        f"the features of {rows} rows on {qubits} qubits",
        way_out,
    )
    require_memory(
        (8 * runs * (classes + 4) + 64) << qubits, f"the readout for {qubits} qubits", way_out
    )


def _rereadable(job: Job) -> Chunks:
    """The job's chunks, to be read more than once and run only once, unless running again is the quicker way."""
    if job.is_cheap:
        return lambda: ((chunk.rows, chunk.distribution()) for chunk in job.chunks())
    outcomes = large_empty((len(job.values), job.width), np.float32, "the outcomes")
    with progress.task(f"Running on {job.backend.name}", len(job.values)) as advance:
        for chunk in job.chunks():
            rows, block = chunk.rows, chunk.distribution()
            outcomes[rows] = block
            advance(len(rows))
    return chunks_of(outcomes)


class ReservoirClassifier(ReportsEta, Classifier):
    """`ReservoirFeatures` and a readout, with the outcomes streamed from one to the other.

    It takes the arguments of `ReservoirFeatures` and of `SoftmaxReadout`. `fit(X, y, eval_set=(X_test, y_test))` also
    sets `eta_`, `eta_spread_` and `balanced_accuracy_`.

    `readout="auto"` is the paper's softmax on exact outcomes and, on counts, the kind that does best on validation
    rows: see `readout_kind_`. `mitigate` undoes a device's readout errors first. With `device_rows`, the backend runs
    only that many training rows, and all of them are also simulated under its noise.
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

    def _settings(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def unfitted_features(self) -> ReservoirFeatures:
        return ReservoirFeatures(**self._settings(ReservoirFeatures._get_param_names()))

    def schedule(self) -> Schedule:
        if self.readout not in READOUTS:
            raise unknown("readout", self.readout, READOUTS)
        return Schedule(**self._settings(field.name for field in fields(Schedule)))

    def fit(self, X: ArrayLike, y: ArrayLike, eval_set: EvalSet = None) -> Self:
        features, schedule = self.unfitted_features(), self.schedule()
        circuit = features.circuit_to_fit()
        (training, *held_out), labels = self._checked_fit(X, y, eval_set)
        cheap = self.backend == "native" and not self.shots
        require_room_for(
            circuit.num_qubits, len(labels.codes), len(labels.classes), schedule.runs, cheap
        )
        projection, components = Projection.fit(training, circuit.num_parameters)
        components = np.concatenate([components, *map(projection.components, held_out)])
        features.adopt(circuit, projection)
        return self.fit_job(features, self.job(features, components, labels), components, labels)

    def _run_rows(self, labels: Labels) -> tuple[np.ndarray, Labels]:
        """The rows that the backend runs, and their labels."""
        if self.device_rows is None:
            return labels.of_rows(labels.training, labels.held_out)
        return labels.of_rows(
            labels.fair_sample(whole_number("device_rows", self.device_rows, least=0)),
            labels.held_out,
        )

    def job(self, features: ReservoirFeatures, components: np.ndarray, labels: Labels) -> Job:
        rows, run = self._run_rows(labels)
        return replace(
            features.job(components[rows], self.seed), strata=2 * run.codes + run.is_training
        )

    def fit_job(
        self,
        features: ReservoirFeatures,
        job: Job,
        components: np.ndarray,
        labels: Labels,
        counted: np.ndarray | None = None,
    ) -> Self:
        """Train the readout on the job's outcomes or, for a run that was cut short, on its `counted` rows alone."""
        noisy = job.prepared.device is not None and job.prepared.device.noisy
        if (self.mitigate or self.device_rows is not None) and not noisy:
            raise InputError(
                "mitigate and device_rows need a backend with a device's noise, such as native:fez"
            )
        run_rows, run = self._run_rows(labels)
        if counted is None:
            chunks = _rereadable(job)
        else:
            run = replace(
                run,
                training=np.intersect1d(run.training, counted),
                held_out=np.intersect1d(run.held_out, counted),
            )
            chunks = lambda: (
                (chunk.rows, chunk.distribution()) for chunk in job.chunks_of(counted)
            )
        if counted is not None and not (
            len(run.held_out) and (len(run.training) or self.device_rows is not None)
        ):
            raise InputError(
                "the rows with counts include no training or no test row: resume the run"
            )
        self.scored_rows_ = run.held_out
        trained_rows = run_rows[run.training] if self.device_rows is None else labels.training
        self.used_labels_ = replace(labels, training=trained_rows, held_out=run_rows[run.held_out])
        if self.device_rows is not None:
            chunks, run = self._with_rehearsal(
                features.job(components[labels.training], self.seed), job, chunks, run, labels
            )
        self.flip_rates_ = job.prepared.bit_flip_rates() if self.mitigate else np.zeros(0)
        corrected: Chunks = lambda: (
            (rows, mitigated(block, self.flip_rates_)) for rows, block in chunks()
        )  # noqa: E731
        outcomes = Features(corrected, job.width, are_outcomes=True, shots=job.shots)
        self.trained_ = train_readout(
            readout_kinds(self.readout, job.shots), outcomes, run, self.schedule()
        )
        self.features_, self.classes_, self.n_features_in_ = (
            features,
            labels.classes,
            features.n_features_in_,
        )
        return self

    def _with_rehearsal(
        self, training: Job, job: Job, chunks: Chunks, run: Labels, labels: Labels
    ) -> tuple[Chunks, Labels]:
        """Adds every training row, simulated under the job's calibration, and repeats the device's few."""
        simulator = rehearsal(job.prepared, "native", job.backend.store)
        simulated = _rereadable(
            simulator.job(
                job.circuit, training.values, job.shots, prediction_seed(prediction_seed(self.seed))
            )
        )
        start, count = len(run.codes), len(labels.training)
        repeats = int(
            np.clip(
                _DEVICE_SHARE / (1 - _DEVICE_SHARE) * count / max(1, len(run.training)),
                1,
                _MOST_REPEATS,
            )
        )

        def both() -> Iterable[tuple[np.ndarray, np.ndarray]]:
            yield from chunks()
            yield from ((start + rows, block) for rows, block in simulated())

        return both, replace(
            run.followed_by(labels),
            training=np.concatenate([np.tile(run.training, repeats), start + np.arange(count)]),
        )

    @property
    def evaluation_(self) -> Any:  # type: ignore[override]
        return self.trained_.evaluation

    @property
    def readout_kind_(self) -> str:
        return self.trained_.kind

    def _scores(self, features: np.ndarray) -> np.ndarray:
        reservoir = self.unfitted_features().adopt(
            self.features_.circuit_, self.features_.projection_
        )
        # The backend and the shots may change after a fit, but the readout knows only the scaling that it had.
        reservoir.set_params(spread=self.features_.spread)
        job = reservoir.job(reservoir.projection_.components(features), prediction_seed(self.seed))
        return self._scored(
            job,
            lambda outcomes: self.trained_.readout.scores(mitigated(outcomes, self.flip_rates_)),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        own = {
            "classes": self.classes_,
            "readout": np.array(self.trained_.kind),
            "flip_rates": self.flip_rates_,
        }
        return self.trained_.readout.arrays() | own

    def restore(
        self, circuit: QuantumCircuit, projection: Projection, arrays: Mapping[str, np.ndarray]
    ) -> Self:
        """Become the fitted model whose `arrays()` were stored."""
        self.features_, self.n_features_in_ = (
            self.unfitted_features().adopt(circuit, projection),
            len(projection.mean),
        )
        self.trained_, self.classes_, self.flip_rates_ = (
            stored_readout(arrays),
            arrays["classes"],
            arrays["flip_rates"],
        )
        return self
