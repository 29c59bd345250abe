"""What was run and what it counted, in a store, so that no shot is taken twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.device import Device, Options, Origin, Prepared
from qcompile.engine.fingerprint import fingerprint
from qcompile.engine.rewriting import storable
from qcompile.store.files import DamagedFileError, Store, StoredFile
from qcompile.store.ledger import Ledger

_DESCRIPTION = "acquisition.json"
_CIRCUIT = "circuit.qpy"
_COMPILED = "compiled.qpy"
RESTORE_OR_PAY = (
    "Restore it from a copy of the store, or pay for new counts with another run.repeat"
)


class Acquisition:
    """The folder of one request to a backend: the request, any device and compiled circuit, and the counts."""

    def __init__(self, store: Store, key: str) -> None:
        self.store, self.key = store, key
        self.folder = ("acquisitions", key)

    def pin(
        self,
        identity: dict[str, Any],
        circuit: QuantumCircuit,
        values: np.ndarray,
        prepared: Prepared,
        paid: bool,
    ) -> None:
        """Store the request, the device with its calibration and the compiled circuit, or mend those stored.

        Parameters
        ----------
        identity
            All that decides the counts.
        circuit, values
            The request, as the model wrote it.
        prepared
            What really runs.
        paid
            Whether a real device runs it. Its files are flushed to disk, and its counts are never dropped.
        """
        description = self.store.find_json(*self.folder, _DESCRIPTION)
        values_file = _values_file(identity)
        # A simulator may have left the same values without flushing them.
        if (paid and not description) or not self.store.is_whole(*values_file):
            self.store.write_arrays(
                {"values": values}, *values_file, durable=paid or bool(description)
            )
        circuits = {_CIRCUIT: circuit} | ({_COMPILED: prepared.circuit} if prepared.device else {})
        lacking = [
            name for name in circuits if not (description and self._has_circuit(name, description))
        ]
        goes_on = bool(description) and (_COMPILED not in lacking or self.ran(prepared.circuit))
        if not goes_on and not paid:
            self._drop_counts()  # They may come from another calibration or compiled circuit than is pinned now.
        for name in lacking:
            self.store.write_circuit(storable(circuits[name]), *self.folder, name, durable=paid)
        if not goes_on:
            request = {
                "rows": len(values),
                "parameters": [parameter.name for parameter in circuit.parameters],
            }
            checksums = {name: self.store.checksum(*self.folder, name) for name in circuits}
            description = identity | request | _pinned_device(prepared) | {"checksums": checksums}
            self.store.write_json(description, *self.folder, _DESCRIPTION, durable=paid)

    def _drop_counts(self) -> None:
        for name in self.store.names(*self.folder, "counts"):
            self.store.remove(*self.folder, "counts", name)

    def _has_circuit(self, name: str, description: dict[str, Any]) -> bool:
        """A checksum that agrees saves parsing the circuit, which would be most of the check of a large sweep."""
        expected = description.get("checksums", {}).get(name)
        if expected is not None and expected == self.store.checksum(*self.folder, name):
            return True
        return self.store.is_whole(*self.folder, name)

    def is_begun(self) -> bool:
        """Whether the request is pinned."""
        return self.store.find_json(*self.folder, _DESCRIPTION) is not None

    def is_paid_for(self) -> bool:
        """Whether a job for it was ever sent to a real device."""
        return bool(Ledger(self.store).attempts(self.key))

    def is_whole(self) -> bool:
        """Whether the request's files can all be read, and every row has the counts that it asks for."""
        description = self.store.find_json(*self.folder, _DESCRIPTION)
        if not description or not self.store.is_whole(*_values_file(description)):
            return False
        circuits = [_CIRCUIT, _COMPILED] if "device" in description else [_CIRCUIT]
        if not all(self._has_circuit(name, description) for name in circuits):
            return False
        return not description["shots"] or len(self.counted_rows()) == description["rows"]

    def ran(self, compiled: QuantumCircuit) -> bool:
        """Whether this compiled circuit is known to be the one that was pinned, gate for gate."""
        return self.description().get("compiled") == fingerprint(compiled)

    def device(self) -> Device | None:
        """The pinned device with its calibration, or None where there was no chip."""
        document = self.description().get("device")
        return Device.from_json(document) if document else None

    def prepared(self) -> Prepared:
        """The circuit that really ran, with its device."""
        if not (device := self.device()):
            return Prepared(self.circuit())
        description = self.description()
        placement = description["placement"]
        origin = Origin(description["circuit"], tuple(description["parameters"]))
        with self.if_paid_for(
            f"a real device ran it, so a submit rebuilds it only if compiling gives the same circuit. {RESTORE_OR_PAY}"
        ):
            compiled = self.store.read_circuit(*self.folder, _COMPILED)
        return Prepared(
            compiled,
            device,
            placement and tuple(placement),
            origin,
            _compiling_options(description["backend"]),
        )

    def description(self) -> dict[str, Any]:
        """The request's identity and shape, with any device."""
        with self.if_paid_for(
            f"it holds a real device's calibration, which nothing can rebuild. {RESTORE_OR_PAY}"
        ):
            return self.store.read_json(*self.folder, _DESCRIPTION)

    @contextmanager
    def if_paid_for(self, way_out: str) -> Iterator[None]:
        """Gives damage that is met inside this way out, if a real device was paid, in place of a promised rebuild."""
        try:
            yield
        except DamagedFileError as error:
            if self.is_paid_for():
                raise error.with_way_out(way_out) from error
            raise

    def circuit(self) -> QuantumCircuit:
        """The circuit as the model wrote it."""
        return self.store.read_circuit(*self.folder, _CIRCUIT)

    def values(self) -> np.ndarray:
        """The circuit's values, as (rows, parameters)."""
        return self.store.read_arrays(*_values_file(self.description()))["values"]

    def save_counts(
        self,
        rows: np.ndarray,
        width: int,
        places: np.ndarray,
        counts: np.ndarray,
        durable: bool = False,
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
        return np.unique(
            np.concatenate([np.zeros(0, int), *(rows for rows, _ in self.sparse_chunks())])
        )

    def sparse_chunks(self) -> Iterator[tuple[np.ndarray, Any]]:
        """Each whole chunk's rows and counts. A damaged one is passed over, so its rows count as not yet run."""
        from scipy.sparse import csr_array

        for name in self.store.names(*self.folder, "counts"):
            if chunk := self.store.find_arrays(*self.folder, "counts", name):
                parts = (
                    chunk["counts"].astype(np.uint32),
                    chunk["outcomes"].astype(np.int64),
                    chunk["starts"],
                )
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


def _values_file(identity: dict[str, Any]) -> StoredFile:
    return "values", f"{identity['values']}.npz"


def _compiling_options(backend: dict[str, Any]) -> Options:
    """From a backend's identity, which holds only the options that were changed."""
    qubits = backend.get("qubits")
    effort = backend.get("effort", Options.effort)
    return Options(
        tuple(qubits) if qubits else None, effort, backend.get("fractional", Options.fractional)
    )


def _pinned_device(prepared: Prepared) -> dict[str, Any]:
    if not prepared.device:
        return {}
    compiled = fingerprint(prepared.circuit)
    return {
        "device": prepared.device.to_json(),
        "placement": prepared.placement,
        "compiled": compiled,
    }
