"""Work that the points of a run share, each piece done once: reading, splitting, PCA, backends."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend
from qcompile.backends.registry import get_backend
from qcompile.backends.settings import RunSettings
from qcompile.data.dataset import Dataset, read_parts, split
from qcompile.data.rows import Rows
from qcompile.data.settings import DataSettings
from qcompile.models.base import CircuitFile
from qcompile.runner.circuit_files import read_circuit_file, stored_circuit
from qcompile.runner.facts import DataFacts, facts_of
from qcompile.runner.preprocessing import Preprocessing
from qcompile.runner.stored_data import same_rows
from qcompile.store.files import Store
from qcompile.store.keys import key_of
from qcompile.store.ledger import Ledger
from qcompile.store.runs import preprocessing_file

_SPLIT_KEYS = {"test_size", "seed", "train_rows", "test_rows", "standardize"}
_KEPT_IN_MEMORY = 4  # of each kind of large thing
_KEPT_CIRCUITS = 64


def data_name(settings: DataSettings) -> str:
    """A [data] table as text that can key a dict."""
    return settings.model_dump_json()


@dataclass(frozen=True)
class Given:
    """What a workspace takes as it is, from a stored run or from the machine that sends it work.

    With its facts given, a source is read only for a preprocessing that is neither given nor
    stored, and only for the facts' rows.
    """

    facts: Mapping[str, DataFacts] = field(default_factory=dict)  # by `data_name`
    # by `data_name` and the number of components
    preprocessings: Mapping[tuple[str, int | None], Preprocessing] = field(default_factory=dict)
    circuit_keys: Mapping[str, str] = field(default_factory=dict)  # of stored circuits, by path
    circuit_files: Mapping[str, CircuitFile] = field(default_factory=dict)  # by path
    backends: Mapping[Hashable, Backend] = field(default_factory=dict)
    begun_in_format_1: bool = False


class Workspace:
    """What the points of a run share. One that is `read_only` stores nothing that it fits."""

    def __init__(self, store: Store, given: Given | None = None, read_only: bool = False) -> None:
        self._given = given or Given()
        self._read_only = read_only
        self.store = store
        self.ledger = Ledger(store)
        self.begun_in_format_1 = self._given.begun_in_format_1
        self.circuit_files = dict(self._given.circuit_files)
        self.backends = {
            key: backend.with_store(store if backend.store else None)
            for key, backend in self._given.backends.items()
        }
        self._facts = dict(self._given.facts)
        self._made: dict[Hashable, Any] = {}
        self._circuits: dict[Hashable, QuantumCircuit] = {}
        self._rows = lru_cache(_KEPT_IN_MEMORY)(self._read)
        self._dataset = lru_cache(_KEPT_IN_MEMORY)(self._split)
        self._preprocessing = lru_cache(_KEPT_IN_MEMORY)(self._find_or_fit)

    def once[Made](self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Make something small the first time that a point asks for it."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def recent_circuit(self, key: Hashable, build: Callable[[], QuantumCircuit]) -> QuantumCircuit:
        """Like `once`, but only recent circuits are kept, as a sweep may make many large ones."""
        circuit = self._circuits.pop(key) if key in self._circuits else build()
        self._circuits[key] = circuit
        if len(self._circuits) > _KEPT_CIRCUITS:
            oldest = next(iter(self._circuits))
            del self._circuits[oldest]
        return circuit

    def circuit_file(self, path: str) -> CircuitFile:
        """A user's circuit: the one that a stored run had, or else what the file holds."""
        if path not in self.circuit_files:
            key = self._given.circuit_keys.get(path)
            file = stored_circuit(self.store, key, path) if key else read_circuit_file(path)
            self.circuit_files[path] = file
        return self.circuit_files[path]

    def dataset(self, settings: DataSettings) -> Dataset:
        """The rows, read from their source and split."""
        return self._dataset(data_name(settings))

    def facts(self, settings: DataSettings) -> DataFacts:
        """The data's labels, split and description."""
        name = data_name(settings)
        if name not in self._facts:
            self._facts[name] = facts_of(self.dataset(settings))
        return self._facts[name]

    def preprocessing(
        self, settings: DataSettings, count: int | None, stored: bool = True
    ) -> Preprocessing:
        """The data in that many components, or in its own columns for None.

        It is stored when first fitted, so that no later library's rounding changes what a paid
        acquisition ran.
        """
        name = data_name(settings)
        given = self._given.preprocessings.get((name, count))
        return given or self._preprocessing(name, count, stored)

    def has_preprocessing(self, settings: DataSettings, count: int | None) -> bool:
        """Whether the store holds that preprocessing, so that it needs no source."""
        key = self._preprocessing_key(settings, count)
        return self.store.is_whole(*preprocessing_file(key))

    def backend(self, settings: RunSettings, stored: bool = True) -> Backend:
        """The backend of a [run] table. A simulator keeps its counts only if they are `stored`.

        All real devices of a run share its ledger, and so its budget.
        """
        options = settings.model_dump(exclude={"backend", "shots", "seed"})
        key = settings.backend, str(options), stored
        if key not in self.backends:
            backend = get_backend(settings.backend, store=self.store, **options)
            if backend.is_paid:
                backend = backend.charged_to(self.ledger)
            elif not stored:
                backend = backend.with_store(None)
            self.backends[key] = backend
        return self.backends[key]

    def _read(self, reading_settings: str) -> tuple[Rows, Rows | None]:
        with progress.task("Reading the data"):
            return read_parts(DataSettings.model_validate_json(reading_settings))

    def _split(self, name: str) -> Dataset:
        settings = DataSettings.model_validate_json(name)
        if name in self._given.facts:
            with progress.task("Reading the data"):
                return same_rows(settings, self._given.facts[name])
        rows, test_rows = self._rows(settings.model_dump_json(exclude=_SPLIT_KEYS))
        return split(rows, test_rows, settings)

    def _preprocessing_key(self, settings: DataSettings, count: int | None) -> str:
        facts = self.facts(settings)
        identity = {"features": facts.description["features"], "components": count}
        if facts.long_tailed:
            identity["long_tailed"] = facts.long_tailed
        return key_of(**identity)

    def _find_or_fit(self, name: str, count: int | None, stored: bool) -> Preprocessing:
        settings = DataSettings.model_validate_json(name)
        key = self._preprocessing_key(settings, count)
        arrays = self.store.find_arrays(*preprocessing_file(key))
        if arrays:
            return Preprocessing.from_arrays(key, arrays)
        long_tailed = np.array(self.facts(settings).long_tailed, np.int64)
        with progress.task("Fitting the preprocessing"):
            preprocessing = Preprocessing.fit(key, self._dataset(name), count, long_tailed)
        if stored and not self._read_only:
            self.store.write_arrays(preprocessing.arrays(), *preprocessing_file(key), durable=True)
        return preprocessing
