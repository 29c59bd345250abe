"""The order in which an acquisition's rows go to a device, and which are sent or counted."""

from functools import cached_property
from typing import Any

import numpy as np
from qiskit import ClassicalRegister
from qiskit.primitives import BitArray

from qcompile.backends.acquisition import RESTORE_OR_PAY
from qcompile.backends.base import Job
from qcompile.errors import RunError
from qcompile.store.files import DamagedFileError
from qcompile.store.ledger import Attempt, Ledger, State
from qcompile.strata import stratified_order

_ORDER_FILE = "chunks.npz"
_UNDER_WAY = (State.SENDING, State.SENT, State.DONE)


class RowOrder:
    """One fixed order of a job's rows, of which each attempt holds a stretch.

    The kinds of row take turns in it. So a device's drift cannot pass for a label, and the rows of
    any runtime job are a fair sample. A *place* is a position in this order.
    """

    def __init__(self, job: Job) -> None:
        assert job.acquisition
        self._job = job
        self._acquisition = job.acquisition
        self._file = (*job.acquisition.folder, _ORDER_FILE)

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        """The content of the order's file, which is fixed when the first rows are sent.

        It has the `order`. Store format 1 knows an attempt only by its number, so there it also has
        the `size` of every attempt.
        """
        if not self._acquisition.is_paid_for():
            return {"order": self._new_order()}
        try:
            return self._acquisition.store.read_arrays(*self._file)
        except DamagedFileError as error:
            rebuilt = self._rebuilt_arrays()
            if rebuilt:
                return rebuilt
            raise error.with_way_out(
                "it says which rows each job on the device holds, and no stored counts show that. "
                f"{RESTORE_OR_PAY}"
            ) from error

    def _new_order(self) -> np.ndarray:
        strata = self._job.strata
        if strata is None:
            strata = np.zeros(len(self._job.values))
        return stratified_order(strata, 0)

    def _rebuilt_arrays(self) -> dict[str, np.ndarray] | None:
        """Make the order again, if the stored counts show that it is the one that was sent."""
        order = self._new_order()
        for rows, _ in self._acquisition.sparse_chunks():
            is_first_chunk = np.array_equal(rows, order[: len(rows)])
            if not is_first_chunk:
                continue
            attempts = Ledger(self._acquisition.store).attempts(self._acquisition.key)
            if all(attempt.rows for attempt in attempts):
                return {"order": order}
            return {"order": order, "size": np.array(len(rows))}
        return None

    @cached_property
    def counted(self) -> np.ndarray:
        """Whether each row has its counts."""
        counted = np.zeros(len(self._job.values), bool)
        counted[self._acquisition.counted_rows()] = True
        return counted

    def pin(self) -> None:
        """Store the order, unless rows have been sent by a stored order that is whole."""
        store = self._acquisition.store
        if not (self._acquisition.is_paid_for() and store.is_whole(*self._file)):
            store.write_arrays(self._arrays, *self._file, durable=True)

    def _places(self, attempt: Attempt) -> slice:
        if attempt.rows:
            return slice(attempt.start, attempt.start + attempt.rows)
        size = int(self._arrays["size"])  # The attempt is of store format 1.
        return slice(attempt.chunk * size, (attempt.chunk + 1) * size)

    def rows_of(self, attempt: Attempt) -> np.ndarray:
        """Return the rows that an attempt holds."""
        return self._arrays["order"][self._places(attempt)]

    def unsent(self, attempts: list[Attempt]) -> np.ndarray:
        """Mark the places whose rows have to be sent.

        Those of a finished attempt do not, even if its counts were lost: they are fetched again.
        """
        unsent = ~self.counted[self._arrays["order"]]
        for attempt in attempts:
            if attempt.state in _UNDER_WAY:
                unsent[self._places(attempt)] = False
        return unsent

    def is_wanted(self, attempt: Attempt, attempts: list[Attempt]) -> bool:
        """Tell whether none of the attempt's rows is counted, or held by one of the others."""
        return bool(self.unsent(attempts)[self._places(attempt)].all())

    def save_counts(self, attempt: Attempt, result: Any, shots: int) -> None:
        """Count the shots in an attempt's result, and store the counts durably.

        Raises
        ------
        RunError
            Unless the result has the rows, shots and bits that were asked for.
        """
        rows = self.rows_of(attempt)
        circuit = self._job.prepared.circuit
        width = self._job.width
        outcomes = np.zeros((len(rows), shots), np.min_scalar_type((1 << circuit.num_clbits) - 1))
        for register in circuit.cregs:
            bit_array = _checked_bits(result, register, outcomes.shape, attempt)
            bits = bit_array.to_bool_array(order="little").reshape(*outcomes.shape, -1)
            for index, clbit in enumerate(register):
                digit = circuit.find_bit(clbit).index
                outcomes |= bits[..., index].astype(outcomes.dtype) << digit

        flat_outcomes = outcomes.astype(np.int64)  # indices into the flat (rows, width) array
        flat_outcomes += np.arange(len(rows))[:, None] * width
        seen, counts = np.unique(flat_outcomes, return_counts=True)
        self._acquisition.save_counts(rows, width, seen, counts, durable=True)
        self.counted[rows] = True


def _checked_bits(
    result: Any, register: ClassicalRegister, shape: tuple[int, ...], attempt: Attempt
) -> BitArray:
    """Return a register's shots from a result, which must have this shape of (rows, shots)."""
    bits = None
    if len(result) == 1 and register.name in result[0].data:
        bits = result[0].data[register.name]
    if bits is None or (bits.size, bits.num_shots) != shape or bits.num_bits != len(register):
        raise RunError(
            f"job {attempt.job} returned {bits}, where {shape} shots of {len(register)} bits "
            "were asked for"
        )
    return bits


def stretches(marks: np.ndarray) -> list[range]:
    """Return the runs of consecutive marked places."""
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).tolist()
    starts = edges[::2]
    stops = edges[1::2]
    return [range(start, stop) for start, stop in zip(starts, stops, strict=True)]
