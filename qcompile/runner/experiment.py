"""One point of a run: what each kind of model must provide, and how its analysis is stored."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, cached_property, partial
from importlib.metadata import version
from typing import Any, ClassVar, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from scipy.special import log_softmax

from qcompile import __version__
from qcompile.analysis.statistics import wilson
from qcompile.backends.base import Backend, Job
from qcompile.backends.device import Device
from qcompile.compiler.cost import cost_of
from qcompile.errors import InputError
from qcompile.learn.estimator import Classifier
from qcompile.learn.labels import Labels
from qcompile.learn.projection import Projection
from qcompile.phrases import listing
from qcompile.runner.facts import DataFacts
from qcompile.runner.preprocessing import Encoding
from qcompile.runner.workspace import Workbench
from qcompile.spec.tables import Spec
from qcompile.store.files import StoredFile
from qcompile.store.keys import key_of
from qcompile.store.runs import analysis_files

_WORST_LOSS = 2.5  # A row that is plainly wrong counts no more than this, in nats.


class Analysis(NamedTuple):
    result: dict[str, Any]  # what a record's results show
    details: dict[str, Any]  # what only reports need
    arrays: dict[
        str, np.ndarray
    ]  # the fitted model, and its "predictions" for the test rows "tested", from "job_rows"


class Validation(NamedTuple):
    accuracy: float
    loss: float  # cross-entropy, which is steadier than accuracy on few rows

    @classmethod
    def of(
        cls, scores: np.ndarray, truth: np.ndarray, accuracy: float | None = None
    ) -> "Validation":
        loss = -float(
            log_softmax(scores, axis=1)[np.arange(len(truth)), truth].clip(-_WORST_LOSS).mean()
        )
        return cls(
            float((scores.argmax(axis=1) == truth).mean()) if accuracy is None else accuracy, loss
        )


@cache
def library_versions() -> dict[str, str]:
    return {"qcompile": __version__} | {
        name: version(name) for name in ("qiskit", "numba", "numpy", "scipy", "scikit-learn")
    }


class Experiment(ABC):
    own_keys: ClassVar[frozenset[str]]  # the spec's keys that only this kind of model reads
    width_key: ClassVar[str]  # the one that sets its circuit's number of qubits

    def __init__(self, spec: Spec, bench: Workbench) -> None:
        self.spec, self.bench = spec, bench

    @classmethod
    @abstractmethod
    def restore(
        cls,
        spec: Spec,
        backend: Backend | str,
        circuit: QuantumCircuit,
        projection: Projection,
        arrays: dict[str, np.ndarray],
    ) -> Classifier:
        """The fitted estimator of a stored analysis."""

    @property
    @abstractmethod
    def circuit(self) -> QuantumCircuit: ...

    @property
    @abstractmethod
    def component_count(self) -> int | None:
        """How many principal components the model wants, or None for the columns as they are."""

    @abstractmethod
    def check_model(self) -> None:
        """Raise for whatever would stop this point, without running or storing anything."""

    @property
    @abstractmethod
    def job(self) -> Job:
        """What the backend runs."""

    @abstractmethod
    def analyse(self, counted: np.ndarray | None = None) -> Analysis:
        """From all of the job's rows, or only from those `counted`."""

    @abstractmethod
    def validate(
        self, labels: Labels, share: float, backend: Backend, shots: int | None
    ) -> Validation:
        """Train on the labels' training rows, with that share of the usual effort, and score their held-out rows."""

    @abstractmethod
    def memory(self) -> int:
        """Roughly the most bytes that this point takes."""

    @abstractmethod
    def estimate_seconds(self) -> float:
        """On this machine, from timing a small part of the work. A device's own time is not in it."""

    def planned_jobs(self) -> list[tuple[Job, int]]:
        """The jobs that running would make, each with how often, found without training anything."""
        return [(self.job, 1)]

    def encoding_counts(self) -> list[int | None]:
        return [self.component_count]

    def notes(self) -> list[str]:
        """What the user should know of this point's model, found without running it."""
        return []

    def pinned_files(self) -> list[StoredFile]:
        """Stored files beside the encoding that decide the job's values, and so must never be made again if whole."""
        return []

    def backends(self) -> list[Backend]:
        return [self.backend]

    @cached_property
    def backend(self) -> Backend:
        return self.bench.backend(self.spec.run)

    @cached_property
    def facts(self) -> DataFacts:
        return self.bench.facts(self.spec.data)

    @property
    def labels(self) -> Labels:
        return self.facts.labels

    @cached_property
    def encoding(self) -> Encoding:
        return self.bench.encoding(self.spec.data, self.component_count)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The [model], [train] and [controls] keys that this kind reads."""
        return {
            key: getattr(getattr(self.spec, key.partition(".")[0]), key.partition(".")[2])
            for key in self.own_keys
        }

    @cached_property
    def key(self) -> str:
        """Names the point by all that decides it, with no work done."""
        backends = [backend.identity() for backend in self.backends()]
        run = self.spec.run.shots or self.backend.default_shots, self.spec.run.seed
        return key_of(
            settings=self.settings,
            data=self.facts.key,
            backends=backends,
            run=run,
            version=__version__,
        )

    def check(self) -> None:
        """Also that the circuit fits, where the chip is known without asking a service."""
        self.check_model()
        for backend in self.backends():
            if backend.chip and not backend.chip.is_live:
                fits = partial(self._require_fits, backend, backend.chip.device(self.circuit))
                self.bench.once(("fits", id(backend), self.circuit.num_qubits), fits)
            elif not backend.chip:
                backend.prepare(self.circuit)

    def _require_fits(self, backend: Backend, device: Device) -> None:
        """The layout says what is wrong, and this adds which keys disagree."""
        try:
            device.require_fits(self.circuit, backend.options)
        except InputError as error:
            if backend is not self.backend:
                chip_keys = ["train.backend"]
            else:
                chip_keys = ["run.layout" if self.spec.run.layout else "run.backend"]
            if backend.options.qubits:
                chip_keys.append("run.qubits")
            raise InputError(f"{error} (see {listing([self.width_key, *chip_keys])})") from None

    def _costs(self) -> dict[str, Any]:
        written = self.bench.once(
            ("cost", self.job.identity["circuit"], str(self.circuit.metadata)),
            lambda: asdict(cost_of(self.circuit)),
        )
        prepared = self.job.prepared
        compiled = (
            asdict(cost_of(prepared.circuit, prepared.device.layout))
            if prepared.device
            else written
        )
        return {"cost": compiled, "written_cost": written} | (
            {"device": prepared.device.name} if prepared.device else {}
        )

    def _from_counts(self, accuracy: float, rows: int) -> dict[str, Any]:
        """Wilson's 95% interval covers both which rows were drawn and which shots."""
        if not self.job.shots:
            return {}
        return {"shots": self.job.shots, "interval": wilson(accuracy, rows)}

    def run(self, what_there_is: bool = False) -> dict[str, str]:
        """Store the analysis, unless it is there. With `what_there_is`, use only the rows that have counts."""
        store, job, acquisition = self.bench.store, self.job, self.job.acquisition
        assert acquisition
        links = {
            "acquisition": acquisition.key,
            "data": self.facts.key,
            "encoding": self.encoding.key,
        }
        job.mend()
        if what_there_is:
            job.backend.fetch(job)
        counted = acquisition.counted_rows() if job.shots else np.arange(len(job.values))
        if what_there_is and not len(counted):
            raise InputError(
                "no job of this run has returned counts yet, so there is nothing to analyse"
            )
        cut_short = (
            {"counted_rows": len(counted)}
            if what_there_is and len(counted) < len(job.values)
            else {}
        )
        key = key_of(
            **links,
            **cut_short,
            settings=self.settings,
            seed=self.spec.run.seed,
            version=__version__,
        )
        results_file, model_file = analysis_files(key)
        if store.is_whole(*results_file) and store.is_whole(*model_file):
            if (
                len(counted) < len(job.values) and not what_there_is
            ):  # A damaged chunk is made good.
                deque(job.chunks(), maxlen=0)
        else:
            result, details, arrays = self.analyse(counted if cut_short else None)
            store.write_arrays(arrays, *model_file)
            result |= (
                self._from_counts(result["accuracy"], len(arrays["tested"]))
                | cut_short
                | self._costs()
            )
            document = {
                "result": result,
                "details": details,
                "spec": self.spec.model_dump(),
                "versions": library_versions(),
            }
            store.write_json(links | document, *results_file)
        return {"analysis": key, "acquisition": acquisition.key} | (
            {"partial": "yes"} if cut_short else {}
        )


def timed(work: Callable[[], object]) -> float:
    """Seconds for the second call, since the first may compile."""
    work()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def running_seconds(job: Job) -> float:
    """What a simulator would take for the job, from ever more of its rows until they take a while."""
    if job.backend.is_paid:
        return 0.0
    rows = min(2, len(job.values))
    while True:
        values, streams = job.prepared_values[:rows], job.streams[:rows]
        seconds = timed(
            partial(job.runner.counts, values, streams, job.shots)
            if job.shots
            else partial(job.runner.probabilities, values)
        )
        if seconds > 0.01 or rows == len(job.values):
            return seconds * len(job.values) / rows
        rows = min(8 * rows, len(job.values))
