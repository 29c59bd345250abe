"""Work that the points of a run share, each piece done once: reading, splitting, PCA and backends."""

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend
from qcompile.backends.registry import get_backend
from qcompile.data.dataset import Dataset, read_parts, split
from qcompile.data.settings import DataSettings
from qcompile.runner.facts import DataFacts, facts_of
from qcompile.runner.preprocessing import Encoding
from qcompile.runner.stored_data import same_rows
from qcompile.spec.tables import RunSettings
from qcompile.store.files import Store
from qcompile.store.keys import key_of
from qcompile.store.ledger import Ledger
from qcompile.store.runs import data_files, encoding_file

Shared = TypeVar("Shared")

_SPLIT_KEYS = {"test_size", "seed", "train_rows", "test_rows", "standardize"}
_KEPT_IN_MEMORY = 4  # of each kind of large thing
_KEPT_CIRCUITS = 64


class Workbench:
    """What the points of a run share.

    One that is `read_only` stores nothing that it fits. One that is `begun_without_rounds` serves a stored run whose
    optimisers moved a learned decoder's table together with the angles.
    """

    def __init__(
        self, store: Store, read_only: bool = False, begun_without_rounds: bool = False
    ) -> None:
        self.store, self.ledger, self.devices = store, Ledger(store), list[Any]()
        self.begun_without_rounds = begun_without_rounds
        self._read_only = read_only
        self._adopted: dict[str, DataFacts] = {}
        self._shared: dict[Hashable, Any] = {}
        self._circuits: dict[str, QuantumCircuit] = {}
        self._parts = lru_cache(_KEPT_IN_MEMORY)(self._read)
        self._dataset = lru_cache(_KEPT_IN_MEMORY)(self._split)
        self._encoding = lru_cache(_KEPT_IN_MEMORY)(self._find_encoding)

    def once(self, key: Hashable, make: Callable[[], Shared]) -> Shared:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def circuit(self, settings: str, build: Callable[[], QuantumCircuit]) -> QuantumCircuit:
        """Only recent circuits are kept, as a sweep over random modules makes many large ones."""
        self._circuits[settings] = circuit = self._circuits.pop(settings, None) or build()
        if len(self._circuits) > _KEPT_CIRCUITS:
            del self._circuits[next(iter(self._circuits))]
        return circuit

    def _read(self, settings: str) -> Any:
        with progress.task("Reading the data"):
            return read_parts(DataSettings.model_validate_json(settings))

    def _split(self, text: str) -> Dataset:
        settings = DataSettings.model_validate_json(text)
        if text in self._adopted:
            with progress.task("Reading the data"):
                return same_rows(settings, self._adopted[text])
        rows, test_rows = self._parts(settings.model_dump_json(exclude=_SPLIT_KEYS))
        return split(rows, test_rows, settings)

    def dataset(self, settings: DataSettings) -> Dataset:
        return self._dataset(settings.model_dump_json())

    def facts(self, settings: DataSettings) -> DataFacts:
        return self.once(
            ("facts", settings.model_dump_json()), lambda: facts_of(self.dataset(settings))
        )

    def keep_facts(self, facts: DataFacts) -> None:
        """Flushed, since a run that has paid for counts finds them again only through its facts."""
        description_file, arrays_file = data_files(facts.key)
        self.store.write_arrays(facts.arrays, *arrays_file, durable=True)
        self.store.write_json(facts.description, *description_file, durable=True)

    def encoding(self, settings: DataSettings, count: int | None, stored: bool = True) -> Encoding:
        """Stored when first fitted, so that no later library's rounding changes what a paid acquisition ran."""
        text = settings.model_dump_json()
        return self._shared.get(("encoding", text, count)) or self._encoding(text, count, stored)

    def _encoding_key(self, settings: DataSettings, count: int | None) -> str:
        facts = self.facts(settings)
        tails = {"long_tailed": facts.long_tailed} if facts.long_tailed else {}
        return key_of(features=facts.description["features"], components=count, **tails)

    def has_encoding(self, settings: DataSettings, count: int | None) -> bool:
        """Whether the store holds that encoding, so that it needs no source."""
        return self.store.is_whole(*encoding_file(self._encoding_key(settings, count)))

    def _find_encoding(self, text: str, count: int | None, stored: bool) -> Encoding:
        settings = DataSettings.model_validate_json(text)
        key = self._encoding_key(settings, count)
        if arrays := self.store.find_arrays(*encoding_file(key)):
            return Encoding.from_arrays(key, arrays)
        long_tailed = np.array(self.facts(settings).long_tailed, np.int64)
        with progress.task("Fitting the preprocessing"):
            encoding = Encoding.fit(key, self._dataset(text), count, long_tailed)
        if stored and not self._read_only:
            self.store.write_arrays(encoding.arrays(), *encoding_file(key), durable=True)
        return encoding

    def backend(self, settings: RunSettings, stored: bool = True) -> Backend:
        """All real devices of a run share its ledger, and so its budget."""
        options = settings.model_dump(exclude={"backend", "shots", "seed"})

        def make() -> Backend:
            backend = get_backend(settings.backend, store=self.store, **options)
            if backend.is_paid:
                backend = backend.charged_to(self.ledger)
                self.devices.append(backend)
            elif not stored:
                backend = backend.with_store(None)
            return backend

        return self.once(("backend", settings.backend, str(options), stored), make)

    def adopt(
        self, settings: DataSettings, facts: DataFacts, encodings: Mapping[int | None, Encoding]
    ) -> None:
        """Take the data's facts and encodings as given.

        The source is then read only for an encoding that is neither given nor stored, and only for the facts' rows.
        """
        text = settings.model_dump_json()
        self._adopted[text] = facts
        self._shared["facts", text] = facts
        for count, encoding in encodings.items():
            self._shared["encoding", text, count] = encoding

    def backends(self) -> dict[Hashable, Backend]:
        return {key: value for key, value in self._shared.items() if isinstance(value, Backend)}
