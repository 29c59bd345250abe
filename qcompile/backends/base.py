"""The interface of every backend: a circuit and rows of values in, a stream of outcomes out.

`Backend.job` checks a request and returns it as a `Job`. Reading the job's outcomes compiles the
circuit, takes what the store already has, and asks `Backend.run` for the other rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile.backends.acquisition import Acquisition
from qcompile.backends.chip_source import ChipSource
from qcompile.backends.device import Device, Options, Prepared, prepare
from qcompile.backends.naming import changed_options, deciding_options
from qcompile.backends.outcomes import Counts, Outcomes, Probabilities
from qcompile.backends.values import checked_values
from qcompile.engine.angles import values_for
from qcompile.engine.fingerprint import fingerprint
from qcompile.engine.gates import outcome_bits
from qcompile.engine.sampling import row_streams, sample_counts
from qcompile.errors import InputError, whole_number
from qcompile.machine import require_memory, slices
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.keys import array_key, key_of
from qcompile.store.ledger import Ledger

if TYPE_CHECKING:
    from qcompile.backends.pricing import Billing, Price

MOST_SHOTS = 10**9
SEED_LIMIT = 1 << 62  # Seeds that are drawn at random lie below this.
_OUTCOMES_A_CHUNK = 1 << 22


class Backend(ABC):
    """A simulator or a real device, with the options that it runs circuits with.

    Attributes
    ----------
    name
        As the user typed it.
    chip
        The source of the chip that circuits are compiled for, or None if they run as they are.
    options
        How circuits are compiled and run.
    store
        Where counts are kept, or None.
    place
        The standard name, which is the same for every way to spell this engine and device.
    is_paid
        Whether this is a real device, whose runs cost QPU time.
    """

    is_paid = False

    def __init__(
        self,
        name: str,
        chip: ChipSource | None,
        options: Options,
        store: Store | None,
        place: str | None = None,
    ) -> None:
        self.name = name
        self.chip = chip
        self.options = options
        self.store = store
        self.place = place or name

    def __repr__(self) -> str:
        return f"get_backend({self.name!r})"

    def __deepcopy__(self, memo: object) -> Self:
        return self  # Clones of an estimator share their backend, and so its budget.

    def with_store(self, store: Store | None) -> Self:
        """Return a shallow copy of a simulator that keeps its counts in this store, or nowhere."""
        backend = copy(self)
        backend.store = store
        return backend

    def with_chip(self, chip: ChipSource) -> Self:
        """Return a shallow copy of a simulator that compiles for this chip."""
        backend = copy(self)
        backend.chip = chip
        return backend

    def charged_to(self, ledger: Ledger) -> Self:
        """Return a copy of a real device that books on this ledger, and so shares its budget.

        A simulator costs nothing, and returns itself.
        """
        return self

    def detached(self) -> AbstractContextManager[None]:
        """Return a context in which a real device raises `Detached` instead of waiting.

        It does nothing on a simulator.
        """
        return nullcontext()

    @property
    def default_shots(self) -> int | None:
        """The shots of a job that names none, or None if such a job is exact."""
        return self.chip.shots if self.chip else None

    def identity(self) -> dict[str, Any]:
        """Return what, of the backend, decides the counts.

        That is never a device's calibration of the day, or the spelling of a name.
        """
        device = self.place.partition(":")[2] if self.chip else None
        identity = {"name": self.place, **deciding_options(self.options, device, self.is_paid)}
        if self.chip:
            identity.update(self.chip.identity)
        return identity

    def identity_as_typed(self) -> dict[str, Any]:
        """Return the identity that names OQMD's weights, and the acquisitions of store format 1."""
        identity = {"name": self.name, **changed_options(self.options)}
        if self.chip:
            identity.update(self.chip.as_typed)
        return identity

    def acquisition_for(self, job: Job, store: Store) -> Acquisition:
        """Return where the job's counts are stored or will be, which may be under an older key."""
        named = Acquisition(store, key_of(**job.identity))
        as_typed = Acquisition(store, key_of(**job.identity_as_typed()))
        if as_typed.key != named.key and as_typed.is_begun():
            return as_typed
        return named

    def prepare(self, circuit: QuantumCircuit) -> Prepared:
        """Return the circuit as it runs on today's chip."""
        device = self.chip.device(circuit) if self.chip else None
        return self.prepare_for(circuit, device)

    def prepare_for(self, circuit: QuantumCircuit, device: Device | None) -> Prepared:
        """Compile the circuit for that device, unless the backend holds a compilation of it."""
        pinned = self.chip.pinned if self.chip else None
        if pinned and pinned.stands_for(circuit):
            return pinned
        return prepare(circuit, device, self.options)

    def job(
        self, circuit: QuantumCircuit, values: ArrayLike | None, shots: int | None, seed: int | None
    ) -> Job:
        """Check a request, and return it as a job. The arguments are those of `execute`.

        Nothing runs, and nothing is stored, until the job's outcomes are read.
        """
        if not isinstance(circuit, QuantumCircuit) or not circuit.num_qubits:
            raise InputError(
                f"the circuit must be a QuantumCircuit with at least one qubit, not {circuit!r}"
            )
        shots = self.default_shots if shots is None else whole_number("shots", shots)
        if shots and shots > MOST_SHOTS:
            raise InputError(
                f"{shots} shots are more than the limit of {MOST_SHOTS}: leave shots out for exact "
                "results"
            )
        if seed is not None:
            seed = whole_number("the seed", seed, least=0)
        elif shots and not self.is_paid:
            # Unseeded simulations differ each time, but a paid run is not repeated unasked.
            seed = int(np.random.default_rng().integers(SEED_LIMIT))
        return Job(self, circuit, checked_values(circuit, values), shots, seed)

    @abstractmethod
    def run(self, job: Job, rows: np.ndarray, rows_a_chunk: int) -> Iterator[Outcomes]:
        """Run these rows of the job, and save each chunk of counts in its acquisition."""

    def is_cheap(self, job: Job) -> bool:
        """Tell whether running the job twice beats keeping its outcomes."""
        return False

    def send(self, job: Job, wait: bool) -> None:  # noqa: B027
        """Put all of the job's rows in the queue, on a backend that has one.

        A pilot's bill may have to come first. Unless `wait` is true, that raises `Detached`.
        """

    def fetch(self, job: Job) -> None:  # noqa: B027
        """Store what has finished of the job, on a backend that has a queue, and start nothing."""

    def mend(self, job: Job) -> None:
        """Make the stored request whole. Counts that are lacking are left to `run`."""
        job.pin()

    def price(self, job: Job, tried: int = 0) -> Price:
        """Return what the job would still cost. A simulated device is priced as the real one.

        `tried` is the most rows in an earlier request of the same kind, which serves as the pilot.
        """
        from qcompile.backends.pricing import Price, Tariff

        rows = len(job.values)
        if job.shots and self.default_shots:
            return Tariff(job.prepared, job.shots, self.options).price(rows, tried)
        return Price(executions=rows * (job.shots or 0))

    def billing(self, job: Job) -> Billing:
        """Return who would pay for the job on a real device. A simulator raises `InputError`."""
        raise InputError(f"{self.name} is a simulator, so no instance pays for it")


class Runner:
    """One circuit, made ready for one simulator. A subclass gives probabilities, counts or both."""

    rows_a_call: int | None = None  # a limit, for simulators so slow that progress must show sooner
    cheap = False  # whether running again beats keeping the probabilities

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Return each row's chance of every outcome, as (rows, 2^bits)."""
        raise InputError("this backend gives counts only: set shots")

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        """Return each row's counts as (rows, 2^bits), drawn from that row's random stream."""
        return sample_counts(self.probabilities(values), streams, shots)


class Simulator(Backend):
    """A backend that runs on this machine. A subclass only has to make a job's `Runner`."""

    @abstractmethod
    def runner(self, job: Job) -> Runner:
        """Make the job's prepared circuit ready to run."""

    def is_cheap(self, job: Job) -> bool:
        return not job.shots and job.runner.cheap

    def run(self, job: Job, rows: np.ndarray, rows_a_chunk: int) -> Iterator[Outcomes]:
        runner = job.runner
        if runner.rows_a_call:
            rows_a_chunk = min(rows_a_chunk, runner.rows_a_call)
        runs_every_row = len(rows) == len(job.values)
        for part in slices(len(rows), rows_a_chunk):
            chosen = rows[part]
            values = job.prepared_values[part if runs_every_row else chosen]  # A slice is no copy.
            if not job.shots:
                yield Probabilities(chosen, runner.probabilities(values))
                continue
            counts = runner.counts(values, job.streams[chosen], job.shots)
            if job.acquisition:
                places = np.flatnonzero(counts)
                job.acquisition.save_counts(chosen, job.width, places, counts.ravel()[places])
            yield Counts(chosen, counts)


@dataclass
class Job:
    """A request to run one circuit on one backend for many rows of values.

    `Backend.job` makes one, and `array` or `chunks` runs it.
    """

    backend: Backend
    circuit: QuantumCircuit  # as the model wrote it
    values: np.ndarray  # (rows, parameters)
    shots: int | None  # for each row, or None for exact outcomes
    seed: int | None
    strata: np.ndarray | None = None  # each row's kind: a real device takes the kinds in turn
    precision: type | None = None  # np.float64 asks the engine for exact outcomes with all digits

    def __repr__(self) -> str:
        return (
            f"Job(backend={self.backend.name!r}, qubits={self.circuit.num_qubits}, "
            f"rows={len(self.values)}, shots={self.shots})"
        )

    @cached_property
    def width(self) -> int:
        """The number of possible outcomes."""
        return 1 << outcome_bits(self.circuit)

    @cached_property
    def streams(self) -> np.ndarray:
        """Each row's own random stream, so that its shots do not depend on how rows are chunked."""
        return row_streams(self.values, self.seed)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides the counts. Its hash is the key of the job's acquisition."""
        draws_its_shots = self.shots and not self.backend.is_paid
        return {
            "circuit": fingerprint(self.circuit),
            "values": array_key(self.values),
            "shots": self.shots,
            "backend": self.backend.identity(),
            "seed": self.seed if draws_its_shots else None,
        }

    def identity_as_typed(self) -> dict[str, Any]:
        """Return store format 1's identity: the backend as typed, and the seed even on a device."""
        return {
            **self.identity,
            "backend": self.backend.identity_as_typed(),
            "seed": self.seed if self.shots else None,
        }

    @cached_property
    def acquisition(self) -> Acquisition | None:
        """Where the counts are stored or will be, or None if the backend has no store."""
        store = self.backend.store
        return self.backend.acquisition_for(self, store) if store else None

    @cached_property
    def prepared(self) -> Prepared:
        """What the acquisition pinned if it has begun, or else the circuit compiled for today."""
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
                raise  # Paid counts must not be mixed with those of another circuit.
            return compiled_again

    @cached_property
    def prepared_values(self) -> np.ndarray:
        """The values, with a column for each parameter of the prepared circuit."""
        compiled = self.prepared.circuit
        if compiled is self.circuit:
            return self.values
        return values_for(compiled, self.circuit.parameters, self.values)

    @cached_property
    def runner(self) -> Runner:
        """The prepared circuit, made ready for the job's simulator."""
        assert isinstance(self.backend, Simulator)
        return self.backend.runner(self)

    @property
    def is_cheap(self) -> bool:
        """Whether reading the chunks twice beats keeping them."""
        return self.backend.is_cheap(self)

    @property
    def _usual_chunk_rows(self) -> int:
        return max(1, _OUTCOMES_A_CHUNK // self.width)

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
        """Yield what the store has of the rows that `missing` marks, and clear their marks."""
        if not (self.shots and self.acquisition):
            return
        for rows, counts in self.acquisition.sparse_chunks():
            wanted = np.flatnonzero(missing[rows])
            missing[rows] = False
            for part in slices(len(wanted), rows_a_chunk or self._usual_chunk_rows):
                chosen = wanted[part]
                yield Counts(rows[chosen], counts[chosen].toarray())

    def chunks(self, rows_a_chunk: int | None = None) -> Iterator[Outcomes]:
        """Yield the outcomes of every row: first the stored ones, and then the rest as they run."""
        # A real device pins its calibration only when something is about to be sent.
        if not self.backend.is_paid:
            self.pin()
        missing = np.ones(len(self.values), bool)
        yield from self.stored_chunks(missing, rows_a_chunk)
        if missing.any():
            rows = np.flatnonzero(missing)
            yield from self.backend.run(self, rows, rows_a_chunk or self._usual_chunk_rows)

    def chunks_of(self, rows: np.ndarray) -> Iterator[Outcomes]:
        """Yield the outcomes of only these rows. A real device gives just those that it has run."""
        missing = np.isin(np.arange(len(self.values)), rows)
        yield from self.stored_chunks(missing)
        if missing.any() and not self.backend.is_paid:
            yield from self.backend.run(self, np.flatnonzero(missing), self._usual_chunk_rows)

    def array(self, advance: Callable[[int], object] = lambda rows: None) -> np.ndarray:
        """Return each row's chance or frequency of every outcome, as (rows, 2^bits).

        `advance` is called with the number of rows in each chunk, as it arrives.
        """
        rows = len(self.values)
        bits = self.width.bit_length() - 1
        require_memory(
            np.float32().nbytes * rows * self.width,
            f"the outcomes, {rows} rows of 2^{bits},",
            "pass fewer rows at a time, or measure fewer qubits",
        )
        rows_a_chunk = rows if rows and self.is_cheap else None
        result = None
        for chunk in self.chunks(rows_a_chunk):
            advance(len(chunk.rows))
            if result is None:
                if np.array_equal(chunk.rows, np.arange(rows)):
                    result = chunk.distribution()  # It is the whole result, and needs no copy.
                    continue
                result = np.empty((rows, self.width), np.float32)
            result[chunk.rows] = chunk.distribution()
        if result is None:
            return np.empty((0, self.width), np.float32)
        return result
