"""What a run needs to know of a model, beyond its estimator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from qiskit import QuantumCircuit
from sklearn.base import clone

from qcompile.backends.base import Backend, Job
from qcompile.backends.settings import RunSettings
from qcompile.data.settings import DataSettings
from qcompile.engine.gates import is_unitary
from qcompile.errors import InputError
from qcompile.learn.classification import Classification
from qcompile.learn.estimator import CircuitClassifier
from qcompile.learn.projection import Projection
from qcompile.learn.task import Validation
from qcompile.learn.training_data import Checkpoint, Projected, TrainingData
from qcompile.models.results import Analysis, Changes, Result
from qcompile.models.settings import PointSettings
from qcompile.models.timing import running_seconds
from qcompile.store.files import Store


class PlannedJob(NamedTuple):
    """A job that a point would run, and how often."""

    job: Job
    times: int = 1


class CircuitFile(NamedTuple):
    """A user's circuit, with the name of its content."""

    key: str
    circuit: QuantumCircuit


@dataclass(frozen=True)
class StoredModel:
    """What a record holds of a fitted model."""

    circuit: QuantumCircuit
    projection: Projection
    arrays: Mapping[str, np.ndarray]  # those of its `Analysis`


class DataDescription(Protocol):
    """What is known of a data set without its columns."""

    @property
    def key(self) -> str: ...

    @property
    def column_count(self) -> int: ...

    @property
    def task(self) -> Classification: ...


class SharedWork(Protocol):
    """What the points of a run share. The runner's `Workspace` provides and documents it."""

    store: Store
    begun_in_format_1: bool

    def once[Made](self, key: Hashable, make: Callable[[], Made]) -> Made: ...

    def facts(self, settings: DataSettings) -> DataDescription: ...

    def preprocessing(
        self, settings: DataSettings, count: int | None, stored: bool = True
    ) -> Projected: ...

    def backend(self, settings: RunSettings, stored: bool = True) -> Backend: ...

    def circuit_file(self, path: str) -> CircuitFile: ...

    def recent_circuit(
        self, key: Hashable, build: Callable[[], QuantumCircuit]
    ) -> QuantumCircuit: ...


class Model[Tables: PointSettings, Fitted: CircuitClassifier](ABC):
    """A kind of model, at the settings of one point.

    It makes the estimator, says what that will run, and reads a result from it once it is fitted.
    A subclass provides the abstract members. With those, sweeps, backends, plans, `predict`,
    `compare` and reports all work, and the other members refine them.

    Parameters
    ----------
    settings, shared
        The point's tables, and the work that it shares with other points.
    backend
        Runs the circuit in place of the backend that the settings name.
    checkpoint_key
        Names trained weights to use in place of those that the settings lead to.
    """

    # How a budget is spent: on all rows, or on test rows alone because training runs elsewhere.
    runs_training_rows: ClassVar[bool] = True

    def __init__(
        self,
        settings: Tables,
        shared: SharedWork,
        backend: Backend | None = None,
        checkpoint_key: str | None = None,
    ) -> None:
        self.settings = settings
        self.shared = shared
        self._given_backend = backend
        self._given_checkpoint_key = checkpoint_key

    # What every model provides.

    @abstractmethod
    def make_estimator(self, backend: Backend | str) -> Fitted:
        """A new estimator with the point's settings, which predicts on that backend."""

    @property
    @abstractmethod
    def circuit(self) -> QuantumCircuit:
        """The measured circuit, as it is written."""

    @property
    @abstractmethod
    def component_count(self) -> int | None:
        """How many principal components the model takes, or None for the columns as they are."""

    @property
    @abstractmethod
    def job(self) -> Job:
        """What the backend runs to score this point. Its outcomes are the point's acquisition."""

    @abstractmethod
    def analyse(self, counted_rows: np.ndarray | None = None) -> Analysis:
        """Fit and score the estimator: on all of the job's rows, or only on those with counts."""

    @abstractmethod
    def restore(self, stored: StoredModel, backend: Backend | str) -> Fitted:
        """The fitted estimator of a stored analysis, which predicts on that backend."""

    # What the runner gives to every model.

    @cached_property
    def backend(self) -> Backend:
        """The backend that scores the point."""
        return self._given_backend or self.shared.backend(self.settings.run)

    @property
    def shots(self) -> int | None:
        """The shots for each row, or None for exact outcomes."""
        return self.settings.run.shots or self.backend.default_shots

    @property
    def takes_shots(self) -> bool:
        """Whether any of the point's jobs is sampled."""
        return bool(self.shots)

    @cached_property
    def estimator(self) -> Fitted:
        """The point's estimator, which `fit` fits."""
        return self.make_estimator(self.backend)

    @cached_property
    def facts(self) -> DataDescription:
        """The point's data set, less its columns."""
        return self.shared.facts(self.settings.data)

    @cached_property
    def data(self) -> TrainingData:
        """The training rows, with the test rows held out."""
        # The model holds on to its projection, since the run keeps only the latest few.
        projected = cache(partial(self.shared.preprocessing, self.settings.data))
        return TrainingData(self.facts.task, self.facts.column_count, projected, self.circuit)

    @property
    def circuit_file(self) -> CircuitFile | None:
        """The user's circuit, if the model has a `model.circuit`."""
        path = getattr(self.settings.model, "circuit", None)
        return None if path is None else self.shared.circuit_file(path)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The model's own settings as they name stored files, with a circuit by its content."""
        keys = self.settings.model_keys()
        if self.circuit_file:
            keys["model.circuit"] = self.circuit_file.key
        return keys

    def once_for_circuit[Made](self, name: str, make: Callable[[], Made]) -> Made:
        """Find something about the circuit once, for all points with the same [model] table."""
        return self.shared.once((name, self.settings.model.model_dump_json()), make)

    @property
    def has_exact_outcomes(self) -> bool:
        """Whether the circuit is gates and final measurements."""
        return self.once_for_circuit("unitary", partial(is_unitary, self.circuit))

    def fit(self, counted_rows: np.ndarray | None = None) -> Fitted:
        """Fit the point's estimator, by the `fit` that users call."""
        data = self.data  # It is copied only if need be, since it remembers the point's job.
        if counted_rows is not None or self.checkpoint:
            data = replace(data, counted_rows=counted_rows, checkpoint=self.checkpoint)
        return self.estimator.fit(data)

    # Checks and plans.

    @property
    def width_key(self) -> str:
        """The key that sets the number of qubits, for the message when they are too many."""
        return "model.circuit" if self.circuit_file else "model.kind"

    def check(self) -> None:  # noqa: B027 - a model need have no check of its own
        """Raise for whatever would stop this point, without running or storing anything."""

    def notes(self) -> list[str]:
        """What the user should know of this model, found without running it."""
        return []

    def backends(self) -> dict[str, Backend]:
        """All that the point uses, by the key that names each. The one that scores it is first."""
        return {"run.backend": self.backend}

    def component_counts(self) -> list[int | None]:
        """Those of every projection that the point needs, the model's own first."""
        return [self.component_count]

    @property
    def checkpoint(self) -> Checkpoint | None:
        """Where a circuit's trained weights are kept, since they decide what the job runs."""
        return None

    def planned_jobs(self) -> list[PlannedJob]:
        """The jobs that running would make, found without training. The scoring job is first."""
        return [PlannedJob(self.job)]

    def memory(self) -> int:
        """Roughly the most bytes that this point takes."""
        return 4 * self.facts.task.row_count * 2**self.circuit.num_clbits

    def estimate_seconds(self) -> float:
        """The time on this machine, from timing a little of the work. A device's is not in it."""
        return sum(running_seconds(job) * times for job, times in self.planned_jobs())

    def compile_report(self) -> dict[str, Any]:
        """What `qrun compile` says of the model, beside its circuit's costs."""
        return {}

    # Choosing between models, on validation rows.

    def validate(
        self, task: Classification, effort: float, backend: Backend, shots: int | None
    ) -> Validation:
        """Train on the task's training rows, and judge on its held-out ones.

        `effort` is the share of the usual training that is worth spending, from 0 to 1.
        """
        estimator = clone(self.estimator).set_params(backend=backend, shots=shots)
        return self._validated(estimator, task)

    def _validated(self, estimator: Fitted, task: Classification) -> Validation:
        training_only = replace(task, held_out=task.held_out[:0])
        estimator.fit(replace(self.data, task=training_only))
        components = self.data.projected(self.component_count).components[task.held_out]
        return task.validation(estimator.component_scores(components, self.settings.run.seed))

    def search_candidates(self, generator: np.random.Generator) -> list[Changes]:
        """What a search tries first, where the spec has no sweep. The cheapest comes first."""
        raise InputError(
            f"a {self.settings.model.kind} model has no settings of its own to search: "
            "list them in the spec's [sweep]"
        )

    def search_neighbours(
        self, changes: Changes, generator: np.random.Generator
    ) -> Iterator[Changes]:
        """What a search tries next, near a candidate that did well."""
        return iter(())

    @property
    def test_passes(self) -> int:
        """How often the job runs each test row."""
        return 1

    def settings_for_few_shots(self) -> list[Changes]:
        """Other settings that may learn more from a small budget."""
        return []

    # Comparing stored runs.

    def readout_name(self, result: Result) -> str | None:
        """What turned a stored result's outcomes into classes, if the model has a choice."""
        return None

    def repeating(self, result: Result, noisy: bool) -> Changes:
        """The settings that repeat just the stored training of a result, on another backend."""
        return {}
