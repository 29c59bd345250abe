"""The interface of every backend: a circuit and rows of values in, a stream of outcomes out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile.backends.acquisition import Acquisition
from qcompile.backends.device import DEFAULT_SHOTS, Device, Options, Prepared, prepare
from qcompile.backends.naming import (
    PaidAcquisitions,
    acquisition_for,
    changed_options,
    deciding_options,
)
from qcompile.backends.outcomes import Counts, Outcomes, Probabilities
from qcompile.engine.angles import values_for
from qcompile.engine.fingerprint import fingerprint
from qcompile.engine.gates import outcome_bits
from qcompile.engine.sampling import row_streams, sample_counts
from qcompile.errors import InputError, whole_number
from qcompile.machine import require_memory, slices
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.keys import array_key

if TYPE_CHECKING:
    from qcompile.backends.pricing import Price

MOST_SHOTS = 10**9
_CHUNK_OUTCOMES = 1 << 22


class Runner:
    """One circuit, made ready for one simulator."""

    rows_a_call: int | None = None  # for simulators so slow that progress should show sooner
    cheap = False  # whether running again beats keeping the probabilities

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        raise InputError("this backend gives counts only: set shots")

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        return sample_counts(self.probabilities(values), streams, shots)


class Backend(ABC):
    is_paid = False

    def __init__(
        self,
        name: str,
        chip: "ChipSource | None",
        options: Options,
        store: Store | None,
        place: str | None = None,
    ) -> None:
        """`name` is as the user typed it. `place` is the same for every way to name this engine and device."""
        self.name, self.chip, self.options, self.store = name, chip, options, store
        self.place = place or name
        self.paid_acquisitions = PaidAcquisitions()

    def __repr__(self) -> str:
        return f"get_backend({self.name!r})"

    def __deepcopy__(self, memo: object) -> "Backend":
        return self  # Clones of an estimator share their backend, and so its budget.

    @property
    def default_shots(self) -> int | None:
        return self.chip.shots if self.chip else None

    def identity(self) -> dict[str, Any]:
        """What, of the backend, decides the counts. That is never a device's calibration, or a name's spelling."""
        device = self.place.partition(":")[2] if self.chip else None
        options = deciding_options(self.options, device, self.is_paid)
        return {"name": self.place, **options} | (self.chip.identity if self.chip else {})

    def identity_as_typed(self) -> dict[str, Any]:
        """What names OQMD's weights, and the acquisitions of format 1."""
        chip = self.chip.as_typed if self.chip else {}
        return {"name": self.name, **changed_options(self.options)} | chip

    def prepare(self, circuit: QuantumCircuit) -> Prepared:
        """The circuit as it runs on today's chip."""
        return self.prepare_for(circuit, self.chip.device(circuit) if self.chip else None)

    def prepare_for(self, circuit: QuantumCircuit, device: Device | None) -> Prepared:
        """The chip's pinned compilation if it is one of this circuit, and otherwise a new one for that device."""
        pinned = self.chip.pinned if self.chip else None
        if pinned and pinned.stands_for(circuit):
            return pinned
        return prepare(circuit, device, self.options)

    def job(
        self, circuit: QuantumCircuit, values: ArrayLike | None, shots: int | None, seed: int | None
    ) -> "Job":
        """Checks the request. Nothing runs, and nothing is stored, until the job's outcomes are read."""
        if not isinstance(circuit, QuantumCircuit) or not circuit.num_qubits:
            raise InputError(
                f"the circuit must be a QuantumCircuit with at least one qubit, not {circuit!r}"
            )
        shots = self.default_shots if shots is None else whole_number("shots", shots)
        if shots and shots > MOST_SHOTS:
            raise InputError(
                f"{shots} shots are more than the limit of {MOST_SHOTS}: leave shots out for exact results"
            )
        if seed is not None:
            seed = whole_number("the seed", seed, least=0)
        elif (
            shots and not self.is_paid
        ):  # Unseeded simulations differ each time, but a paid one is not repeated unasked.
            seed = int(np.random.default_rng().integers(1 << 62))
        return Job(self, circuit, checked_values(circuit, values), shots, seed)

    @abstractmethod
    def run(self, job: "Job", rows: np.ndarray, rows_a_chunk: int) -> Iterator[Outcomes]:
        """Run the rows that the job's acquisition lacks, and save each chunk of counts there as it ends."""

    def is_cheap(self, job: "Job") -> bool:
        return False

    def send(self, job: "Job", wait: bool) -> None:  # noqa: B027
        """Put all of the job's rows in the queue, on a backend that has one. It may have to `wait` for a pilot job."""

    def fetch(self, job: "Job") -> None:  # noqa: B027
        """Store what has finished of the job, on a backend that has a queue, and start nothing."""

    def mend(self, job: "Job") -> None:
        """Make the stored request whole. Counts that are lacking are left to `run`."""
        job.pin()

    def price(self, job: "Job", tried: int = 0) -> "Price":
        """What the job would still cost, after a job of `tried` rows. A simulated device is priced as the real one."""
        from qcompile.backends.pricing import Price, Tariff

        if job.shots and self.default_shots:
            return Tariff(job.prepared, job.shots, self.options).price(len(job.values), tried)
        return Price(executions=len(job.values) * (job.shots or 0))


class ChipSource(ABC):
    """Where a backend's chip comes from. It may be asked late, since a pinned acquisition needs no chip."""

    is_live = False  # whether it needs the user's account

    def __init__(self) -> None:
        self.shots: int | None = DEFAULT_SHOTS
        self.identity: dict[
            str, Any
        ] = {}  # what decides an acquisition beside the name, such as a file's content
        self.place = ""  # what follows the engine in the backend's one name
        self.pinned: Prepared | None = (
            None  # a compiled circuit that it runs in place of compiling that one again
        )

    @cached_property
    def as_typed(self) -> dict[str, Any]:
        """What stands for `identity` beside the name as typed."""
        return {}

    @abstractmethod
    def device(self, circuit: QuantumCircuit) -> Device: ...


class Simulator(Backend):
    @abstractmethod
    def runner(self, job: "Job") -> Runner: ...

    def is_cheap(self, job: "Job") -> bool:
        return not job.shots and job.runner.cheap

    def run(self, job: "Job", rows: np.ndarray, rows_a_chunk: int) -> Iterator[Outcomes]:
        for part in slices(len(rows), min(rows_a_chunk, job.runner.rows_a_call or rows_a_chunk)):
            chosen = rows[part]
            values = job.prepared_values[part if len(rows) == len(job.values) else chosen]
            if not job.shots:
                yield Probabilities(chosen, job.runner.probabilities(values))
                continue
            counts = job.runner.counts(values, job.streams[chosen], job.shots)
            if job.acquisition:
                job.acquisition.save_counts(
                    chosen, job.width, places := np.flatnonzero(counts), counts.ravel()[places]
                )
            yield Counts(chosen, counts)


@dataclass
class Job:
    backend: Backend
    circuit: QuantumCircuit
    values: np.ndarray
    shots: int | None
    seed: int | None
    strata: np.ndarray | None = (
        None  # a number for each row's kind: a device takes the kinds in turn
    )
    precision: type | None = (
        None  # np.float64 asks the engine for exact outcomes with all their digits
    )

    @cached_property
    def width(self) -> int:
        return 1 << outcome_bits(self.circuit)

    @cached_property
    def streams(self) -> np.ndarray:
        return row_streams(self.values, self.seed)

    @cached_property
    def identity(self) -> dict[str, Any]:
        request = {
            "circuit": fingerprint(self.circuit),
            "values": array_key(self.values),
            "shots": self.shots,
        }
        draws_its_shots = self.shots and not self.backend.is_paid
        return request | {
            "backend": self.backend.identity(),
            "seed": self.seed if draws_its_shots else None,
        }

    @cached_property
    def acquisition(self) -> Acquisition | None:
        return acquisition_for(self, self.backend.store) if self.backend.store else None

    @cached_property
    def prepared(self) -> Prepared:
        """What the acquisition pinned, if it has begun, and otherwise the circuit compiled for today's chip."""
        acquisition = self.acquisition
        if not (self.backend.chip and acquisition):
            return self.backend.prepare(self.circuit)
        paid_for = self.backend.is_paid and acquisition.is_paid_for()
        if not (paid_for or acquisition.is_begun()):
            return self.backend.prepare(self.circuit)
        device = acquisition.device()
        try:
            return acquisition.prepared()
        except DamagedFileError:
            compiled_again = self.backend.prepare_for(self.circuit, device)
            if paid_for and not acquisition.ran(compiled_again.circuit):
                raise
            return compiled_again

    @cached_property
    def prepared_values(self) -> np.ndarray:
        circuit = self.prepared.circuit
        return (
            self.values
            if circuit is self.circuit
            else values_for(circuit, self.circuit.parameters, self.values)
        )

    @cached_property
    def runner(self) -> Runner:
        assert isinstance(self.backend, Simulator)
        return self.backend.runner(self)

    @property
    def is_cheap(self) -> bool:
        """Whether reading the chunks twice beats keeping them."""
        return self.backend.is_cheap(self)

    def pin(self) -> None:
        """Store the request, or mend its stored files, if the backend has a store."""
        if self.acquisition:
            self.acquisition.pin(
                self.identity, self.circuit, self.values, self.prepared, self.backend.is_paid
            )

    def mend(self) -> None:
        """Write the acquisition's damaged files again, as far as that costs no QPU time."""
        self.backend.mend(self)

    def stored_chunks(
        self, missing: np.ndarray, rows_a_chunk: int | None = None
    ) -> Iterator[Outcomes]:
        """What the store has of the rows that `missing` marks. Their marks are cleared."""
        for rows, counts in (
            self.acquisition.sparse_chunks() if self.shots and self.acquisition else ()
        ):
            fresh = np.flatnonzero(missing[rows])
            missing[rows] = False
            for part in slices(len(fresh), rows_a_chunk or self._usual_chunk):
                yield Counts(rows[fresh[part]], counts[fresh[part]].toarray())

    @property
    def _usual_chunk(self) -> int:
        return max(1, _CHUNK_OUTCOMES // self.width)

    def chunks(self, rows_a_chunk: int | None = None) -> Iterator[Outcomes]:
        if (
            not self.backend.is_paid
        ):  # A device pins its calibration only when something is about to be sent.
            self.pin()
        missing = np.ones(len(self.values), bool)
        yield from self.stored_chunks(missing, rows_a_chunk)
        if missing.any():
            yield from self.backend.run(
                self, np.flatnonzero(missing), rows_a_chunk or self._usual_chunk
            )

    def chunks_of(self, rows: np.ndarray) -> Iterator[Outcomes]:
        """Only these rows. A device has run them already; a simulator may run them now."""
        missing = np.isin(np.arange(len(self.values)), rows)
        yield from self.stored_chunks(missing)
        if missing.any() and not self.backend.is_paid:
            yield from self.backend.run(self, np.flatnonzero(missing), self._usual_chunk)

    def array(self, advance: Callable[[int], object] = lambda rows: None) -> np.ndarray:
        rows = len(self.values)
        what = f"the outcomes, {rows} rows of 2^{self.width.bit_length() - 1},"
        require_memory(
            4 * rows * self.width, what, "pass fewer rows at a time, or measure fewer qubits"
        )
        result = None
        for chunk in self.chunks(rows if rows and self.is_cheap else None):
            advance(len(chunk.rows))
            if result is None and np.array_equal(chunk.rows, np.arange(rows)):
                result = chunk.distribution()
                continue
            result = np.empty((rows, self.width), np.float32) if result is None else result
            result[chunk.rows] = chunk.distribution()
        return np.empty((0, self.width), np.float32) if result is None else result


def checked_values(circuit: QuantumCircuit, values: ArrayLike | None) -> np.ndarray:
    """Finite float64 (rows, parameters). A flat list is one row, and so is None for a circuit with no parameter."""
    count = circuit.num_parameters
    try:
        given = np.asarray([] if values is None else values)
        matrix = np.atleast_2d(
            given.astype(
                np.float64, casting="unsafe" if given.dtype == object else "same_kind", copy=False
            )
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the values must be a (rows, {count}) array of real numbers: {error}"
        ) from error
    if matrix.ndim != 2 or matrix.shape[1] != count:
        raise InputError(
            f"the circuit has {count} parameters, so the values must be (rows, {count}), not {given.shape}"
        )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        name = circuit.parameters[int(column)].name
        raise InputError(
            f"row {row} of the values has {matrix[row, column]} for {name}: every value must be finite"
        )
    return matrix
