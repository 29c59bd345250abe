"""A reservoir as a point of a run, with its entropy and controls."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from scipy.cluster.hierarchy import DisjointSet

from qcompile import progress
from qcompile.backends.base import Backend, Job
from qcompile.circuits.links import link_pairs
from qcompile.engine.entropy import entanglement_entropy
from qcompile.learn import controls
from qcompile.learn.projection import Projection
from qcompile.learn.reservoir import ReservoirClassifier, ReservoirFeatures, require_room_for
from qcompile.learn.training import Evaluation
from qcompile.study.experiment import Analysis, Experiment
from qcompile.study.spec import Spec
from qcompile.study.workbench import Encoding

_MODEL_KEYS = ("modules", "dynamics", "alpha", "theta_j", "reach", "links", "theta_c", "rx", "spread")
_TRAIN_KEYS = ("readout", "runs", "epochs", "window", "batch", "rate")


def _accuracies(evaluation: Evaluation) -> dict[str, float]:
    return {"accuracy": evaluation.eta, "spread": evaluation.spread, "balanced_accuracy": evaluation.balanced_accuracy}


class ReservoirExperiment(Experiment):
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
            **model, **train, circuit_seed=spec.model.seed, backend=backend, shots=spec.run.shots, seed=spec.run.seed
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
        return self.bench.circuit(self.spec.model.model_dump_json(), self.classifier.unfitted_features().build_circuit)

    @property
    def component_count(self) -> int:
        return self.circuit.num_parameters

    @cached_property
    def features(self) -> ReservoirFeatures:
        return self.classifier.unfitted_features().adopt(self.circuit, self.encoding.projection)

    @cached_property
    def job(self) -> Job:
        return self.features.job(self.encoding.components, self.spec.run.seed)

    def check(self) -> None:
        qubits = self.circuit.num_qubits
        require_room_for(qubits, len(self.labels.codes), len(self.labels.classes), self.classifier.schedule().runs)

    def analysis_settings(self) -> dict[str, Any]:
        return super().analysis_settings() | self.spec.model.model_dump(include={"entropy", "modules"})

    def analyse(self) -> Analysis:
        classifier = self.classifier.fit_job(self.features, self.job, self.labels)
        evaluation = classifier.evaluation_
        assert evaluation
        result: dict[str, Any] = _accuracies(evaluation) | {"model_accuracy": evaluation.model_accuracy}
        result |= self._links()
        if self.spec.model.entropy and len(self.spec.model.modules) > 1:
            result |= self._entropy()
        if found := self._controls():
            result["controls"] = found
        details = {"epochs": evaluation.epochs, "curves": evaluation.curves.round(6).tolist()}
        arrays = classifier.readout_.arrays() | {"classes": classifier.classes_, "predictions": evaluation.predictions}
        return Analysis(result, details, arrays)

    def _links(self) -> dict[str, Any]:
        modules, pairs = self.circuit.metadata["modules"], link_pairs(self.spec.model.modules, self.spec.model.links)
        module_of = {qubit: number for number, qubits in enumerate(modules) for qubit in qubits}
        joined = DisjointSet(range(len(modules)))
        for low, high in pairs:
            joined.merge(module_of[low], module_of[high])
        return {"links": len(pairs), "connected": joined.n_subsets == 1}

    def _entropy(self) -> dict[str, Any]:
        """Of the ideal state, whatever the backend. With more than two modules, their mean."""
        modules = self.circuit.metadata["modules"]
        values = self.job.values[self.labels.held_out]
        entropies = entanglement_entropy(self.circuit, values, modules[:1] if len(modules) == 2 else modules)
        result = {"entropy": float(entropies.mean()), "entropy_sd": float(entropies.mean(axis=1).std())}
        by_module = [{"entropy": float(column.mean()), "entropy_sd": float(column.std())} for column in entropies.T]
        return result | ({"entropy_by_module": by_module} if len(modules) > 2 else {})

    def _controls(self) -> list[dict[str, Any]]:
        wanted = self.spec.controls
        counts = [self.component_count] if wanted.pca is True else np.atleast_1d(wanted.pca or []).tolist()
        kinds = [("pca", count) for count in counts] + [("fourier", self.component_count)] * wanted.fourier
        shared = (self.bench.facts(self.spec.data).key, self.classifier.schedule())
        return [
            self.bench.once(
                (kind, count, kind == "fourier" and self.job.width, *shared), partial(self._control, kind, count)
            )
            for kind, count in kinds
        ]

    def _control(self, kind: str, count: int) -> dict[str, Any]:
        with progress.task(f"Training the {kind} control"):
            encoding = (
                self.encoding
                if count == self.component_count
                else Encoding.fit("", self.bench.dataset(self.spec.data), count)
            )
            values, schedule = encoding.projection.scaled(encoding.components), self.classifier.schedule()
            if kind == "pca":
                size, evaluation = values.shape[1], controls.without_reservoir(values, self.labels, schedule)
            else:
                size, evaluation = (
                    self.job.width,
                    controls.fourier_features(values, self.job.width, self.labels, schedule),
                )
        return {"control": kind, "features": size, **_accuracies(evaluation)}
