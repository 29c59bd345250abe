"""Work that the points of a run share, each piece done once: reading, splitting, PCA and backends."""

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend
from qcompile.backends.registry import get_backend
from qcompile.data.dataset import Dataset, read_parts, split
from qcompile.data.settings import DataSettings
from qcompile.store.files import Store
from qcompile.store.keys import key_of
from qcompile.store.ledger import Ledger
from qcompile.study.encoding import Encoding
from qcompile.study.facts import DataFacts, facts_of
from qcompile.study.spec import RunSettings

Shared = TypeVar("Shared")

_SPLIT_KEYS = {"test_size", "seed", "train_rows", "test_rows", "standardize"}
_KEPT_IN_MEMORY = 4  # of each kind of large thing
_KEPT_CIRCUITS = 64


class Workbench:
    def __init__(self, store: Store) -> None:
        self.store, self.ledger, self.devices = store, Ledger(store), list[Any]()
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
        rows, test_rows = self._parts(settings.model_dump_json(exclude=_SPLIT_KEYS))
        return split(rows, test_rows, settings)

    def dataset(self, settings: DataSettings) -> Dataset:
        return self._dataset(settings.model_dump_json())

    def facts(self, settings: DataSettings) -> DataFacts:
        return self.once(("facts", settings.model_dump_json()), lambda: facts_of(self.dataset(settings)))

    def keep_facts(self, facts: DataFacts) -> str:
        def write() -> None:
            self.store.write_arrays(facts.arrays, "data", f"{facts.key}.npz")
            self.store.write_json(facts.description, "data", f"{facts.key}.json")

        self.once(("kept", facts.key), write)
        return facts.key

    def encoding(self, settings: DataSettings, count: int | None, stored: bool = True) -> Encoding:
        """Stored when first fitted, so that no later library's rounding changes what a paid acquisition ran."""
        text = settings.model_dump_json()
        return self._shared.get(("encoding", text, count)) or self._encoding(text, count, stored)

    def _find_encoding(self, text: str, count: int | None, stored: bool) -> Encoding:
        key = key_of(
            features=self.facts(DataSettings.model_validate_json(text)).description["features"], components=count
        )
        if arrays := self.store.find_arrays("encodings", f"{key}.npz"):
            return Encoding.from_arrays(key, arrays)
        with progress.task("Fitting the preprocessing"):
            encoding = Encoding.fit(key, self._dataset(text), count)
        if stored:
            self.store.write_arrays(encoding.arrays(), "encodings", f"{key}.npz", durable=True)
        return encoding

    def backend(self, settings: RunSettings, stored: bool = True) -> Backend:
        """All real devices of a run share its ledger, and so its budget."""
        options = settings.model_dump(exclude={"backend", "shots", "seed"})

        def make() -> Backend:
            backend = get_backend(settings.backend, store=self.store, **options)
            if backend.is_paid:
                backend.ledger = self.ledger  # type: ignore[attr-defined]
                self.devices.append(backend)
            elif not stored:
                backend.store = None
            return backend

        return self.once(("backend", settings.backend, str(options), stored), make)

    def adopt(self, settings: DataSettings, facts: DataFacts, encodings: Mapping[int | None, Encoding]) -> None:
        """Take the data's facts and encodings as given, so that its source is never read."""
        text = settings.model_dump_json()
        self._shared |= {("facts", text): facts} | {
            ("encoding", text, count): found for count, found in encodings.items()
        }

    def backends(self) -> dict[Hashable, Backend]:
        return {key: value for key, value in self._shared.items() if isinstance(value, Backend)}
