"""What was run and what it counted, kept in a store so that no shot is taken twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.device import Device, Options, Origin, Prepared
from qcompile.engine.fingerprint import fingerprint
from qcompile.engine.rewriting import storable
from qcompile.store.files import DamagedFileError, Store, StoredFile
from qcompile.store.ledger import Ledger

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_DESCRIPTION = "acquisition.json"
_CIRCUIT = "circuit.qpy"
_COMPILED = "compiled.qpy"
_COUNTS = "counts"
RESTORE_OR_PAY = (
    "Restore it from a copy of the store, or pay for new counts with another run.repeat"
)


class Acquisition:
    """The stored form of one request to a backend.

    Its folder holds a description, the circuit as the model wrote it, the circuit as it was
    compiled for a device, and the counts in chunks of rows. To *pin* an acquisition is to store all
    but the counts. From then on every row runs with the same calibration and compiled circuit.

    Parameters
    ----------
    store
        The store that holds the folder, or will.
    key
        The hash of all that decides the counts, which names the folder.
    """

    def __init__(self, store: Store, key: str) -> None:
        self.store = store
        self.key = key
        self.folder = ("acquisitions", key)

    def __repr__(self) -> str:
        return f"<Acquisition {self.key} in {self.store.root}>"

    def pin(
        self,
        identity: dict[str, Any],
        circuit: QuantumCircuit,
        values: np.ndarray,
        prepared: Prepared,
        paid: bool,
    ) -> None:
        """Store the request, its device and its compiled circuit, or mend those that are stored.

        Parameters
        ----------
        identity
            All that decides the counts.
        circuit, values
            The request, as the model wrote it.
        prepared
            What really runs.
        paid
            Whether a real device runs it. Its files are then flushed to disk, and its counts are
            never dropped.
        """
        description = self._find_description()
        was_pinned = bool(description)
        self._pin_values(identity, values, paid, was_pinned)

        circuits = {_CIRCUIT: circuit}
        if prepared.device:
            circuits[_COMPILED] = prepared.circuit
        if description:
            lacking = [name for name in circuits if not self._has_circuit(name, description)]
            description_holds = _COMPILED not in lacking or self.ran(prepared.circuit)
        else:
            lacking = list(circuits)
            description_holds = False

        if not description_holds and not paid:
            # They may come from another calibration or compiled circuit than the one being pinned.
            self._drop_counts()
        for name in lacking:
            self.store.write_circuit(storable(circuits[name]), *self.folder, name, durable=paid)
        if description_holds:
            return

        description = {
            **identity,
            "rows": len(values),
            "parameters": [parameter.name for parameter in circuit.parameters],
            **_device_entries(prepared),
            "checksums": {name: self.store.checksum(*self.folder, name) for name in circuits},
        }
        self.store.write_json(description, *self.folder, _DESCRIPTION, durable=paid)

    def _pin_values(
        self, identity: dict[str, Any], values: np.ndarray, paid: bool, was_pinned: bool
    ) -> None:
        """Store the values, in a file that all acquisitions of the same values share."""
        file = _values_file(identity)
        # A simulator may have left the same values without flushing them.
        must_flush = paid and not was_pinned
        if must_flush or not self.store.is_whole(*file):
            self.store.write_arrays({"values": values}, *file, durable=paid or was_pinned)

    def _drop_counts(self) -> None:
        for name in self.store.names(*self.folder, _COUNTS):
            self.store.remove(*self.folder, _COUNTS, name)

    def _find_description(self) -> dict[str, Any] | None:
        """Return the description, or None if it is absent or damaged."""
        return self.store.find_json(*self.folder, _DESCRIPTION)

    def _has_circuit(self, name: str, description: dict[str, Any]) -> bool:
        """Tell whether the circuit file of this name can be read."""
        # A checksum that agrees saves parsing, which would be most of the check of a large sweep.
        expected = description.get("checksums", {}).get(name)
        if expected is not None and expected == self.store.checksum(*self.folder, name):
            return True
        return self.store.is_whole(*self.folder, name)

    def is_begun(self) -> bool:
        """Tell whether the request is pinned."""
        return self._find_description() is not None

    def is_paid_for(self) -> bool:
        """Tell whether any of its rows were ever sent to a real device."""
        return bool(Ledger(self.store).attempts(self.key))

    def is_whole(self) -> bool:
        """Tell whether its files can all be read, and every row has the counts that it asks for."""
        description = self._find_description()
        if not description or not self.store.is_whole(*_values_file(description)):
            return False
        circuits = [_CIRCUIT, _COMPILED] if "device" in description else [_CIRCUIT]
        if not all(self._has_circuit(name, description) for name in circuits):
            return False
        if not description["shots"]:
            return True  # Exact outcomes are not stored.
        return len(self.counted_rows()) == description["rows"]

    def ran(self, compiled: QuantumCircuit) -> bool:
        """Tell whether this compiled circuit is known to be the pinned one, gate for gate."""
        return self.description().get("compiled") == fingerprint(compiled)

    def description(self) -> dict[str, Any]:
        """Read the request's identity and shape, with its device if it has one."""
        way_out = (
            f"it holds a real device's calibration, which nothing can rebuild. {RESTORE_OR_PAY}"
        )
        with self._way_out_if_paid_for(way_out):
            return self.store.read_json(*self.folder, _DESCRIPTION)

    def device(self) -> Device | None:
        """Read the pinned device with its calibration, or return None if the backend had none."""
        document = self.description().get("device")
        return Device.from_json(document) if document else None

    def prepared(self) -> Prepared:
        """Read the circuit that really ran, with its device."""
        device = self.device()
        if not device:
            return Prepared(self.circuit())
        description = self.description()
        way_out = (
            "a real device ran it, so a submit rebuilds it only if compiling gives the same "
            f"circuit. {RESTORE_OR_PAY}"
        )
        with self._way_out_if_paid_for(way_out):
            compiled = self.store.read_circuit(*self.folder, _COMPILED)
        placement = description["placement"]
        return Prepared(
            circuit=compiled,
            device=device,
            placement=None if placement is None else tuple(placement),
            origin=Origin(description["circuit"], tuple(description["parameters"])),
            options=_compiling_options(description["backend"]),
        )

    @contextmanager
    def _way_out_if_paid_for(self, way_out: str) -> Iterator[None]:
        """Replace a damaged file's usual advice, which promises a rebuild, if a device was paid."""
        try:
            yield
        except DamagedFileError as error:
            if self.is_paid_for():
                raise error.with_way_out(way_out) from error
            raise

    def circuit(self) -> QuantumCircuit:
        """Read the circuit as the model wrote it."""
        return self.store.read_circuit(*self.folder, _CIRCUIT)

    def values(self) -> np.ndarray:
        """Read the values of the circuit's parameters, as (rows, parameters)."""
        file = _values_file(self.description())
        return self.store.read_arrays(*file)["values"]

    def save_counts(
        self,
        rows: np.ndarray,
        width: int,
        places: np.ndarray,
        counts: np.ndarray,
        durable: bool = False,
    ) -> None:
        """Store one chunk of counts as compressed sparse rows, in a file named by its first row.

        Parameters
        ----------
        rows
            Which of the request's rows the chunk holds.
        width
            The number of possible outcomes, which is a power of two.
        places
            The sorted indices of the outcomes that occurred, in the flat (rows, width) array.
        counts
            How often each of those occurred.
        durable
            Whether to flush the file to disk.
        """
        first_place_of_row = np.arange(len(rows) + 1) * width
        last_outcome = width - 1
        chunk = {
            "rows": rows,
            "width": np.array(width),
            "starts": np.searchsorted(places, first_place_of_row),
            "outcomes": (places & last_outcome).astype(np.min_scalar_type(last_outcome)),
            "counts": counts.astype(np.min_scalar_type(counts.max())),
        }
        self.store.write_arrays(chunk, *self.folder, _COUNTS, f"{rows[0]:09}.npz", durable=durable)

    def counted_rows(self) -> np.ndarray:
        """Return the sorted numbers of the rows that have counts."""
        rows_by_chunk = [rows for rows, _ in self.sparse_chunks()]
        if not rows_by_chunk:
            return np.zeros(0, int)
        return np.unique(np.concatenate(rows_by_chunk, dtype=int))

    def sparse_chunks(self) -> Iterator[tuple[np.ndarray, csr_array]]:
        """Yield each chunk's row numbers and sparse counts.

        A damaged chunk is passed over, so its rows count as not yet run.
        """
        from scipy.sparse import csr_array

        for name in self.store.names(*self.folder, _COUNTS):
            chunk = self.store.find_arrays(*self.folder, _COUNTS, name)
            if not chunk:
                continue
            entries = chunk["counts"].astype(np.uint32)
            columns = chunk["outcomes"].astype(np.int64)
            shape = (len(chunk["rows"]), int(chunk["width"]))
            counts = csr_array((entries, columns, chunk["starts"]), shape=shape)
            counts.check_format()
            yield chunk["rows"], counts

    def counts(self) -> Any:
        """Read all counts as one SciPy sparse array of (rows, outcomes).

        A row that has not run is empty. The result is None if no row has run, or if the request
        was for exact outcomes.
        """
        from scipy.sparse import csr_array, vstack

        description = self.description()
        chunks = list(self.sparse_chunks())
        if not description["shots"] or not chunks:
            return None
        stored_rows = np.concatenate([rows for rows, _ in chunks])
        blocks = [counts for _, counts in chunks]
        empty_row = csr_array((1, blocks[0].shape[1]), dtype=np.uint32)
        stacked = vstack([*blocks, empty_row], "csr")

        # A row takes its first copy in the stack, or else the empty row at the end.
        rows, first_copies = np.unique(stored_rows, return_index=True)
        places = np.full(description["rows"], -1)
        places[rows] = first_copies
        return stacked[places]


def _values_file(identity: dict[str, Any]) -> StoredFile:
    return "values", f"{identity['values']}.npz"


def _compiling_options(backend: dict[str, Any]) -> Options:
    """Recover them from a backend's identity, which holds only the options that were changed."""
    qubits = backend.get("qubits")
    return Options(
        qubits=tuple(qubits) if qubits else None,
        effort=backend.get("effort", Options.effort),
        fractional=backend.get("fractional", Options.fractional),
    )


def _device_entries(prepared: Prepared) -> dict[str, Any]:
    """Return what a description says of the device and of the circuit that was compiled for it."""
    if not prepared.device:
        return {}
    return {
        "device": prepared.device.to_json(),
        "placement": prepared.placement,
        "compiled": fingerprint(prepared.circuit),
    }
