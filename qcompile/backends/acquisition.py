"""What was run and what it counted, in a store, so that no shot is taken twice."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.device import Device, Prepared
from qcompile.store.files import DamagedFileError, Store


class Acquisition:
    def __init__(self, store: Store, key: str) -> None:
        self.store, self.key = store, key
        self.folder = ("acquisitions", key)

    def begin(self, identity: dict[str, Any], circuit: QuantumCircuit, values: np.ndarray, prepared: Prepared) -> None:
        """Pin the request, the device with its calibration, and the compiled circuit, unless they are pinned."""
        if self.is_begun():
            return
        pinned, durable = {}, prepared.device is not None
        self.store.write_arrays({"values": values}, "values", f"{identity['values']}.npz", keep=True)
        self.store.write_circuit(circuit, *self.folder, "circuit.qpy", durable=durable)
        if prepared.device:
            self.store.write_circuit(prepared.circuit, *self.folder, "compiled.qpy", durable=durable)
            pinned = {"device": prepared.device.to_json(), "placement": prepared.placement}
        shape = {"rows": len(values), "parameters": [parameter.name for parameter in circuit.parameters]}
        self.store.write_json(identity | shape | pinned, *self.folder, "acquisition.json", durable=durable)

    def mend(self, circuit: QuantumCircuit, values: np.ndarray) -> None:
        """Write the request's own files again if they are damaged."""
        try:
            self.circuit(), self.values()
        except DamagedFileError:
            self.store.write_arrays({"values": values}, "values", f"{self.description()['values']}.npz")
            self.store.write_circuit(circuit, *self.folder, "circuit.qpy")

    def is_begun(self) -> bool:
        return self.store.find_json(*self.folder, "acquisition.json") is not None

    def device(self) -> Device | None:
        document = self.description().get("device")
        return Device.from_json(document) if document else None

    def prepared(self) -> Prepared:
        if not (device := self.device()):
            return Prepared(self.circuit())
        placement = self.description()["placement"]
        return Prepared(self.store.read_circuit(*self.folder, "compiled.qpy"), device, placement and tuple(placement))

    def description(self) -> dict[str, Any]:
        return self.store.read_json(*self.folder, "acquisition.json")

    def circuit(self) -> QuantumCircuit:
        return self.store.read_circuit(*self.folder, "circuit.qpy")

    def values(self) -> np.ndarray:
        return self.store.read_arrays("values", f"{self.description()['values']}.npz")["values"]

    def save_counts(
        self, rows: np.ndarray, width: int, places: np.ndarray, counts: np.ndarray, durable: bool = False
    ) -> None:
        """One chunk, from its counts at sorted `places` of the flat (rows, width) array. Its first row names it."""
        chunk = {
            "rows": rows,
            "width": np.array(width),
            "starts": np.searchsorted(places, np.arange(len(rows) + 1) * width),
            "outcomes": (places & (width - 1)).astype(np.min_scalar_type(width - 1)),
            "counts": counts.astype(np.min_scalar_type(counts.max())),
        }
        self.store.write_arrays(chunk, *self.folder, "counts", f"{rows[0]:09}.npz", durable=durable)

    def counted_rows(self) -> np.ndarray:
        return np.unique(np.concatenate([np.zeros(0, int), *(rows for rows, _ in self.sparse_chunks())]))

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
        """A SciPy sparse array with every row in order, empty where a row has not run. None for exact outcomes."""
        from scipy.sparse import csr_array, vstack

        description, chunks = self.description(), list(self.sparse_chunks())
        if not description["shots"] or not chunks:
            return None
        rows, first = np.unique(np.concatenate([rows for rows, _ in chunks]), return_index=True)
        places = np.full(description["rows"], -1)
        places[rows] = first
        nothing = csr_array((1, chunks[0][1].shape[1]), dtype=np.uint32)
        return vstack([*(counts for _, counts in chunks), nothing], "csr")[places]
