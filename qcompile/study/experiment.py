"""One point of a run: what each kind of model must provide, and how its analysis is stored."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, ClassVar, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qcompile import __version__
from qcompile.backends.base import Backend, Job
from qcompile.compiler.cost import cost_of
from qcompile.learn.estimator import Classifier
from qcompile.learn.projection import Projection
from qcompile.store.keys import key_of
from qcompile.study.spec import Spec
from qcompile.study.workbench import Encoding, Workbench


class Analysis(NamedTuple):
    result: dict[str, Any]  # what a record's results show
    details: dict[str, Any]  # what only reports need
    arrays: dict[str, np.ndarray]  # the fitted model, and its "predictions" for the test rows as class numbers


@cache
def library_versions() -> dict[str, str]:
    return {"qcompile": __version__} | {
        name: version(name) for name in ("qiskit", "numba", "numpy", "scipy", "scikit-learn")
    }


class Experiment(ABC):
    own_keys: ClassVar[frozenset[str]]  # the spec's keys that only this kind of model reads

    def __init__(self, spec: Spec, bench: Workbench) -> None:
        self.spec, self.bench = spec, bench

    @staticmethod
    @abstractmethod
    def estimator(spec: Spec, backend: Backend | str) -> Classifier:
        """Unfitted."""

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
    def check(self) -> None:
        """Raise for whatever would stop this point, without running or storing anything."""

    @property
    @abstractmethod
    def job(self) -> Job:
        """What the backend runs."""

    @abstractmethod
    def analyse(self) -> Analysis: ...

    @cached_property
    def backend(self) -> Backend:
        return self.bench.backend(self.spec.run)

    @property
    def labels(self) -> Any:
        return self.bench.facts(self.spec.data).labels

    @cached_property
    def encoding(self) -> Encoding:
        return self.bench.encoding(self.spec.data, self.component_count)

    def cost(self) -> dict[str, Any]:
        return asdict(cost_of(self.circuit))

    def analysis_settings(self) -> dict[str, Any]:
        """What decides the analysis, beside the acquisition and the data."""
        return {
            "train": self.spec.train.model_dump(),
            "seed": self.spec.run.seed,
            "controls": self.spec.controls.model_dump(),
        }

    def run(self) -> str:
        """Store the analysis, unless it is there, and return its key."""
        store, acquisition = self.bench.store, self.job.acquisition
        assert acquisition
        links = {
            "acquisition": acquisition.key,
            "data": self.bench.keep_facts(self.bench.facts(self.spec.data)),
            "encoding": self.encoding.key,
        }
        key = key_of(**links, **self.analysis_settings(), version=__version__)
        if not (store.find_json("analyses", f"{key}.json") and store.find_arrays("analyses", f"{key}.npz")):
            result, details, arrays = self.analyse()
            store.write_arrays(arrays, "analyses", f"{key}.npz")
            document = {"result": result | {"cost": self.cost()}, "details": details, "spec": self.spec.model_dump()}
            store.write_json(links | document | {"versions": library_versions()}, "analyses", f"{key}.json")
        return key
