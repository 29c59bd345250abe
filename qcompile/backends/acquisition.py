"""What was run and what it counted, in a store, so that no shot is taken twice."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qcompile.engine.fingerprint import fingerprint
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.keys import key_of


class Acquisition:
    def __init__(self, store: Store, key: str) -> None:
        self.store, self.key = store, key
        self.folder = ("acquisitions", key)

    @classmethod
    def open(
        cls, store: Store, circuit: QuantumCircuit, values: np.ndarray, backend: dict[str, Any], shots: int | None,
        seed: int | None,
    ) -> "Acquisition":  # fmt: skip
        """The acquisition that these decide, which is begun if it is new."""
        identity = {
            "circuit": fingerprint(circuit),
            "values": store.keep_arrays(values=values),
            "backend": backend,
            "shots": shots,
            "seed": seed if shots else None,
        }
        acquisition = cls(store, key_of(**identity))
        if not store.find_json(*acquisition.folder, "acquisition.json"):
            store.write_circuit(circuit, *acquisition.folder, "circuit.qpy")
            shape = {"rows": len(values), "parameters": [parameter.name for parameter in circuit.parameters]}
            store.write_json(identity | shape, *acquisition.folder, "acquisition.json")
        return acquisition

    def description(self) -> dict[str, Any]:
        return self.store.read_json(*self.folder, "acquisition.json")

    def circuit(self) -> QuantumCircuit:
        return self.store.read_circuit(*self.folder, "circuit.qpy")

    def values(self) -> np.ndarray:
        return self.store.kept_arrays(self.description()["values"])["values"]

    def save_counts(self, rows: np.ndarray, counts: np.ndarray, durable: bool = False) -> None:
        """One chunk, as compressed sparse rows. Its first row names it."""
        places = np.flatnonzero(counts)
        width = counts.shape[1]
        chunk = {
            "rows": rows,
            "width": np.array(width),
            "starts": np.searchsorted(places, np.arange(len(rows) + 1) * width),
            "outcomes": (places & (width - 1)).astype(np.min_scalar_type(width - 1)),
            "counts": counts.ravel()[places].astype(np.min_scalar_type(counts.max())),
        }
        self.store.write_arrays(chunk, *self.folder, "counts", f"{rows[0]:09}.npz", durable=durable)

    def sparse_chunks(self) -> Iterator[tuple[np.ndarray, Any]]:
        """Each whole chunk's rows and counts. A damaged one is passed over, so its rows count as not yet run."""
        from scipy.sparse import csr_array

        for name in self.store.names(*self.folder, "counts"):
            if chunk := self.store.find_arrays(*self.folder, "counts", name):
                parts = chunk["counts"].astype(np.uint32), chunk["outcomes"].astype(np.int64), chunk["starts"]
                counts = csr_array(parts, shape=(len(chunk["rows"]), int(chunk["width"])))
                counts.check_format()
                yield chunk["rows"], counts

    def counts(self) -> Any:
        """All rows in order, as a SciPy sparse array. None where the outcomes were exact."""
        from scipy.sparse import vstack

        description = self.description()
        if not description["shots"]:
            return None
        chunks = list(self.sparse_chunks())
        rows, first = np.unique(np.concatenate([np.zeros(0, int), *(rows for rows, _ in chunks)]), return_index=True)
        if len(rows) < description["rows"]:
            raise DamagedFileError(
                self.store.path(*self.folder, "counts"), f"{description['rows'] - len(rows)} rows lack counts"
            )
        return vstack([counts for _, counts in chunks], "csr")[first]
