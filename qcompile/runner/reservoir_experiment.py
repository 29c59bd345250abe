"""A reservoir as a point of a run, with its entropy and controls."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from scipy.cluster.hierarchy import DisjointSet

from qcompile import progress
from qcompile.backends.base import Backend, Job
from qcompile.circuits.couplings import idle_coupling_notes
from qcompile.circuits.links import link_pairs
from qcompile.engine.entropy import entanglement_entropy
from qcompile.errors import InputError
from qcompile.learn import controls
from qcompile.learn.choice import Trained, readout_kinds, train_readout
from qcompile.learn.labels import Labels
from qcompile.learn.projection import Projection
from qcompile.learn.reservoir import ReservoirClassifier, feature_bytes, require_room_for
from qcompile.learn.reservoir_features import ReservoirFeatures
from qcompile.learn.softmax import SoftmaxTraining
from qcompile.learn.standardize import FEATURE_BLOCK, padded
from qcompile.machine import thread_count
from qcompile.phrases import listing
from qcompile.runner.experiment import Analysis, Experiment, Validation, running_seconds, timed
from qcompile.spec.tables import Spec
from qcompile.store.keys import array_key

_MODEL_KEYS = (
    "modules",
    "dynamics",
    "alpha",
    "theta_j",
    "reach",
    "links",
    "theta_c",
    "rx",
    "spread",
)
_TRAIN_KEYS = ("readout", "runs", "epochs", "window", "batch", "rate", "mitigate", "device_rows")


def _scores(trained: Trained) -> dict[str, Any]:
    """How a readout did on the test rows, and how its kind was chosen."""
    evaluation = trained.evaluation
    assert evaluation
    scores = {
        "accuracy": evaluation.eta,
        "spread": evaluation.spread,
        "balanced_accuracy": evaluation.balanced_accuracy,
        "readout": trained.kind,
    }
    return scores | ({"readout_validation": trained.validation} if trained.validation else {})


class ReservoirExperiment(Experiment):
    width_key = "model.modules"
    own_keys = frozenset(
        [f"model.{name}" for name in (*_MODEL_KEYS, "seed", "entropy")]
        + [f"train.{name}" for name in _TRAIN_KEYS]
        + ["controls.pca", "controls.fourier"]
    )

    @staticmethod
    def estimator(spec: Spec, backend: Backend | str) -> ReservoirClassifier:
        model = {name: getattr(spec.model, name) for name in _MODEL_KEYS}
        train = {name: getattr(spec.train, name) for name in _TRAIN_KEYS}
        return ReservoirClassifier(
            **model,
            **train,
            circuit_seed=spec.model.seed,
            backend=backend,
            shots=spec.run.shots,
            seed=spec.run.seed,
        )

    @classmethod
    def restore(
        cls,
        spec: Spec,
        backend: Backend | str,
        circuit: QuantumCircuit,
        projection: Projection,
        arrays: dict[str, np.ndarray],
    ) -> ReservoirClassifier:
        return cls.estimator(spec, backend).restore(circuit, projection, arrays)

    @cached_property
    def classifier(self) -> ReservoirClassifier:
        return self.estimator(self.spec, self.backend)

    @cached_property
    def circuit(self) -> QuantumCircuit:
        return self.bench.circuit(
            self.spec.model.model_dump_json(), self.classifier.unfitted_features().build_circuit
        )

    @property
    def component_count(self) -> int:
        return self.circuit.num_parameters

    @cached_property
    def features(self) -> ReservoirFeatures:
        return self.classifier.unfitted_features().adopt(self.circuit, self.encoding.projection)

    @cached_property
    def job(self) -> Job:
        return self.classifier.job(self.features, self.encoding.components, self.labels)

    @property
    def _is_cheap(self) -> bool:
        return self.backend.name == "native" and not self.spec.run.shots

    def _require_noise(self) -> None:
        """A real device is noisy, and is not asked."""
        train, chip = self.spec.train, self.backend.chip
        given = {
            "train.mitigate": train.mitigate,
            "train.device_rows": train.device_rows is not None,
        }
        keys = [key for key, is_given in given.items() if is_given]
        if not keys or (chip and (chip.is_live or chip.device(self.circuit).noisy)):
            return
        backend = f"run.backend={self.spec.run.backend}"
        if self.spec.run.layout:
            backend += " with a run.layout"
        raise InputError(
            f"there is no device's noise on {backend}: remove {listing(keys)}, or name a device, as in native:fez"
        )

    def check_model(self) -> None:
        self._require_noise()
        sizes = (
            self.circuit.num_qubits,
            len(self.labels.codes),
            len(self.labels.classes),
            self.classifier.schedule().runs,
        )
        self.bench.once(
            ("room", *sizes, self._is_cheap), partial(require_room_for, *sizes, self._is_cheap)
        )

    def notes(self) -> list[str]:
        return idle_coupling_notes(self.circuit)

    def memory(self) -> int:
        return feature_bytes(self.circuit.num_qubits, len(self.labels.codes), self._is_cheap)

    def estimate_seconds(self) -> float:
        schedule, width, rows = (
            self.classifier.schedule(),
            self.job.width,
            len(self.labels.training),
        )
        sample = min(rows, max(100, (1 << 23) // width))
        run = SoftmaxTraining(
            width, len(self.labels.classes), schedule.batch, 0.01, np.random.default_rng(0)
        )
        features, order = (
            np.zeros((sample, padded(width, FEATURE_BLOCK)), np.uint16),
            np.arange(sample),
        )
        epoch = timed(lambda: run.epoch(features, order, self.labels.codes)) * rows / sample
        # Choosing a readout on counts costs about four more runs, and scoring and standardising about a third more.
        runs_each = schedule.runs + 4 * (len(self._readout_kinds) > 1)
        runs = runs_each * (1 + self.spec.controls.fourier)
        return 1.35 * epoch * schedule.epochs * runs / min(thread_count(), runs) + running_seconds(
            self.job
        ) * (1 + self._is_cheap)

    def validate(
        self, labels: Labels, share: float, backend: Backend, shots: int | None
    ) -> Validation:
        epochs = max(4, round(share * self.spec.train.epochs))
        kind = (
            self.spec.train.readout
            if self.spec.train.readout != "auto"
            else "network"
            if shots
            else "softmax"
        )
        settings = {
            "epochs": epochs,
            "window": max(1, epochs // 4),
            "runs": 1,
            "readout": kind,
            "mitigate": False,
            "device_rows": None,
        }
        classifier = self.estimator(self.spec, backend).set_params(shots=shots, **settings)
        features = classifier.unfitted_features().adopt(self.circuit, self.encoding.projection)
        job = classifier.job(features, self.encoding.components, labels)
        evaluation = classifier.fit_job(features, job, self.encoding.components, labels).evaluation_
        return Validation.of(evaluation.scores, labels.codes[labels.held_out], evaluation.eta)

    def analyse(self, counted: np.ndarray | None = None) -> Analysis:
        classifier = self.classifier.fit_job(
            self.features, self.job, self.encoding.components, self.labels, counted
        )
        evaluation = classifier.evaluation_
        result = _scores(classifier.trained_) | {"model_accuracy": evaluation.model_accuracy}
        result |= self._links()
        if self.spec.model.entropy and len(self.spec.model.modules) > 1:
            result |= self._entropy()
        if found := self._controls():
            result["controls"] = found
        details = {"epochs": evaluation.epochs, "curves": evaluation.curves.round(6).tolist()}
        arrays = classifier.arrays() | {
            "predictions": evaluation.predictions,
            "job_rows": classifier.scored_rows_,
        }
        arrays["tested"] = classifier.scored_rows_ - (
            len(self.job.values) - len(self.labels.held_out)
        )
        return Analysis(result, details, arrays)

    def _links(self) -> dict[str, Any]:
        modules, pairs = (
            self.circuit.metadata["modules"],
            link_pairs(self.spec.model.modules, self.spec.model.links),
        )
        module_of = {qubit: number for number, qubits in enumerate(modules) for qubit in qubits}
        joined = DisjointSet(range(len(modules)))
        for low, high in pairs:
            joined.merge(module_of[low], module_of[high])
        return {"links": len(pairs), "connected": joined.n_subsets == 1}

    def _entropy(self) -> dict[str, Any]:
        """Of the ideal state, whatever the backend. With more than two modules, their mean."""
        modules = self.circuit.metadata["modules"]
        values = self.job.values[-len(self.labels.held_out) :]
        entropies = entanglement_entropy(
            self.circuit, values, modules[:1] if len(modules) == 2 else modules
        )
        result = {
            "entropy": float(entropies.mean()),
            "entropy_sd": float(entropies.mean(axis=1).std()),
        }
        by_module = [
            {"entropy": float(column.mean()), "entropy_sd": float(column.std())}
            for column in entropies.T
        ]
        return result | ({"entropy_by_module": by_module} if len(modules) > 2 else {})

    def _control_counts(self) -> list[int]:
        wanted = self.spec.controls.pca
        return [self.component_count] if wanted is True else np.atleast_1d(wanted or []).tolist()

    def encoding_counts(self) -> list[int | None]:
        return list(dict.fromkeys([self.component_count, *self._control_counts()]))

    def _controls(self) -> list[dict[str, Any]]:
        """Each gets the reservoir's rows, scaling, schedule and choice of readouts. Points share those that agree."""
        wanted = [("pca", count, None) for count in self._control_counts()]
        fourier = (
            [("fourier", self.component_count, self.job.width)]
            if self.spec.controls.fourier
            else []
        )
        labels = self.classifier.used_labels_
        terms = (
            self.facts.key,
            array_key(labels.training, labels.held_out),
            self.spec.model.spread,
            self.classifier.schedule(),
            self._readout_kinds,
        )
        return [
            self.bench.once((*control, *terms), partial(self._control, *control[:2]))
            for control in (*wanted, *fourier)
        ]

    @property
    def _readout_kinds(self) -> tuple[str, ...]:
        return readout_kinds(
            self.spec.train.readout, self.spec.run.shots or self.backend.default_shots
        )

    def _control(self, kind: str, count: int) -> dict[str, Any]:
        labels, schedule = self.classifier.used_labels_, self.classifier.schedule()
        with progress.task(f"Training the {kind} control"):
            encoding = self.bench.encoding(
                self.spec.data, count, stored=count == self.component_count
            )
            values = encoding.projection.scaled(encoding.components, self.spec.model.spread)
            if kind == "pca":
                features = controls.without_reservoir(values)
            else:
                features = controls.fourier_features(
                    values, self.job.width, labels.training, schedule.seed
                )
            trained = train_readout(self._readout_kinds, features, labels, schedule)
        return {"control": kind, "features": features.width, **_scores(trained)}
