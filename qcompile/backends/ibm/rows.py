"""The order in which an acquisition's rows go to a device, and which of them have been sent or counted."""

from functools import cached_property
from typing import Any

import numpy as np

from qcompile.backends.acquisition import RESTORE_OR_PAY
from qcompile.backends.base import Job
from qcompile.errors import RunError
from qcompile.store.files import DamagedFileError
from qcompile.store.ledger import Attempt, Ledger, State
from qcompile.strata import stratified_order

_ORDER_FILE = "chunks.npz"
_UNDER_WAY = (State.SENDING, State.SENT, State.DONE)


class RowOrder:
    """Each job holds a stretch of one order. Kinds of row take turns, so drift is no label and any job is fair."""

    def __init__(self, job: Job) -> None:
        assert job.acquisition
        self._job = job
        self._acquisition = job.acquisition
        self._file = (*job.acquisition.folder, _ORDER_FILE)

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        """The `order`, fixed at the first send, and the `size` of every job that format 1 knows only by its number."""
        strata = np.zeros(len(self._job.values)) if self._job.strata is None else self._job.strata
        if not self._acquisition.is_paid_for():
            return {"order": stratified_order(strata, 0)}
        try:
            return self._acquisition.store.read_arrays(*self._file)
        except DamagedFileError as error:
            order = stratified_order(strata, 0)
            # A first chunk with the same rows in the same order shows that this is the order that was sent.
            for rows, _ in self._acquisition.sparse_chunks():
                if np.array_equal(rows, order[: len(rows)]):
                    attempts = Ledger(self._acquisition.store).attempts(self._acquisition.key)
                    size = (
                        {}
                        if all(attempt.rows for attempt in attempts)
                        else {"size": np.array(len(rows))}
                    )
                    return {"order": order} | size
            raise error.with_way_out(
                f"it says which rows each job on the device holds, and no stored counts show that. {RESTORE_OR_PAY}"
            ) from error

    @cached_property
    def counted(self) -> np.ndarray:
        """Whether each row has its counts."""
        counted = np.zeros(len(self._job.values), bool)
        counted[self._acquisition.counted_rows()] = True
        return counted

    def pin(self) -> None:
        """Store the order, unless it is stored."""
        store = self._acquisition.store
        if not (self._acquisition.is_paid_for() and store.is_whole(*self._file)):
            store.write_arrays(self._arrays, *self._file, durable=True)

    def _places(self, attempt: Attempt) -> slice:
        if attempt.rows:
            return slice(attempt.start, attempt.start + attempt.rows)
        size = int(self._arrays["size"])
        return slice(attempt.chunk * size, (attempt.chunk + 1) * size)

    def rows_of(self, attempt: Attempt) -> np.ndarray:
        """The rows that an attempt holds."""
        return self._arrays["order"][self._places(attempt)]

    def unsent(self, attempts: list[Attempt]) -> np.ndarray:
        """Marks the places in the order that need a job. A finished job's lost counts need only be fetched again."""
        unsent = ~self.counted[self._arrays["order"]]
        for attempt in attempts:
            if attempt.state in _UNDER_WAY:
                unsent[self._places(attempt)] = False
        return unsent

    def is_wanted(self, attempt: Attempt, attempts: list[Attempt]) -> bool:
        """Whether no other job has any of the attempt's rows."""
        return bool(self.unsent(attempts)[self._places(attempt)].all())

    def save_counts(self, attempt: Attempt, result: Any, shots: int) -> None:
        """Store a job's result. Raises `RunError` unless it has the rows, shots and bits that were asked for."""
        rows = self.rows_of(attempt)
        circuit = self._job.prepared.circuit
        outcomes = np.zeros((len(rows), shots), np.int64)
        for register in circuit.cregs:
            bits = (
                result[0].data[register.name]
                if len(result) == 1 and register.name in result[0].data
                else None
            )
            if bits is None or (bits.size, bits.num_shots, bits.num_bits) != (
                *outcomes.shape,
                len(register),
            ):
                raise RunError(
                    f"job {attempt.job} returned {bits}, where {outcomes.shape} shots of {len(register)} bits "
                    "were asked for"
                )
            packed = bits.array.reshape(*outcomes.shape, -1)
            for index, clbit in enumerate(register):
                bit = (
                    packed[..., -1 - index // 8] >> index % 8 & 1
                )  # Bit 0 is the lowest bit of the last byte.
                outcomes |= bit.astype(np.int64) << circuit.find_bit(clbit).index
        outcomes += np.arange(len(rows))[:, None] * self._job.width
        self._acquisition.save_counts(
            rows, self._job.width, *np.unique(outcomes, return_counts=True), durable=True
        )
        self.counted[rows] = True


def stretches(marks: np.ndarray) -> list[range]:
    """The runs of marked places."""
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).tolist()
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
