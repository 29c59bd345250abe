"""The interface of every backend: a circuit and rows of values in, a stream of outcomes out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile.backends.acquisition import Acquisition
from qcompile.engine.gates import outcome_bits
from qcompile.engine.sampling import row_streams, sample_counts
from qcompile.errors import InputError, whole_number
from qcompile.machine import require_memory, slices
from qcompile.store.files import Store

MOST_SHOTS = 10**9
_CHUNK_OUTCOMES = 1 << 22


class Chunk(NamedTuple):
    rows: np.ndarray  # which rows of the values these are; chunks may come in any order
    outcomes: np.ndarray  # float32 probabilities or frequencies


class Runner(ABC):
    """One circuit, made ready for one simulator."""

    rows_a_call: int | None = None  # for simulators so slow that progress should show sooner
    cheap = False  # whether running again beats keeping the probabilities

    @abstractmethod
    def probabilities(self, values: np.ndarray) -> np.ndarray: ...

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        return sample_counts(self.probabilities(values), streams, shots)


class Backend(ABC):
    default_shots: int | None = None

    def __init__(self, name: str, store: Store | None = None) -> None:
        self.name, self.store = name, store

    def __repr__(self) -> str:
        return f"get_backend({self.name!r})"

    def __deepcopy__(self, memo: object) -> "Backend":
        return self  # Clones of an estimator share their backend, and so its budget.

    def identity(self) -> dict[str, Any]:
        """What, of the backend, decides an acquisition."""
        return {"name": self.name}

    def job(self, circuit: QuantumCircuit, values: ArrayLike | None, shots: int | None, seed: int | None) -> "Job":
        """Checks the request. Nothing runs until the job's outcomes are read."""
        if not isinstance(circuit, QuantumCircuit) or not circuit.num_qubits:
            raise InputError(f"the circuit must be a QuantumCircuit with at least one qubit, not {circuit!r}")
        shots = self.default_shots if shots is None else whole_number("shots", shots)
        if shots and shots > MOST_SHOTS:
            raise InputError(
                f"{shots} shots are more than the limit of {MOST_SHOTS}: leave shots out for exact results"
            )
        seed = None if seed is None else whole_number("the seed", seed, least=0)
        return Job(self, circuit, checked_values(circuit, values), shots, seed)

    @abstractmethod
    def run(self, job: "Job", rows: np.ndarray, rows_a_chunk: int) -> Iterator[Chunk]:
        """Run the rows that the job's acquisition lacks, and save each chunk of counts there as it ends."""

    def is_cheap(self, job: "Job") -> bool:
        return False


class Simulator(Backend):
    @abstractmethod
    def runner(self, job: "Job") -> Runner: ...

    def is_cheap(self, job: "Job") -> bool:
        return not job.shots and job.runner.cheap

    def run(self, job: "Job", rows: np.ndarray, rows_a_chunk: int) -> Iterator[Chunk]:
        for part in slices(len(rows), min(rows_a_chunk, job.runner.rows_a_call or rows_a_chunk)):
            chosen = rows[part]
            values = job.values[part] if len(rows) == len(job.values) else job.values[chosen]
            if not job.shots:
                yield Chunk(chosen, job.runner.probabilities(values))
                continue
            counts = job.runner.counts(values, job.streams[chosen], job.shots)
            if job.acquisition:
                job.acquisition.save_counts(chosen, counts)
            yield Chunk(chosen, frequencies(counts))


@dataclass
class Job:
    backend: Backend
    circuit: QuantumCircuit
    values: np.ndarray
    shots: int | None
    seed: int | None

    @cached_property
    def width(self) -> int:
        return 1 << outcome_bits(self.circuit)

    @cached_property
    def streams(self) -> np.ndarray:
        return row_streams(self.values, self.seed)

    @cached_property
    def runner(self) -> Runner:
        assert isinstance(self.backend, Simulator)
        return self.backend.runner(self)

    @cached_property
    def acquisition(self) -> Acquisition | None:
        """Unseeded shots are meant to differ each time, so they get a seed of their own."""
        if not self.backend.store:
            return None
        if self.seed is None:
            self.seed = int(np.random.default_rng().integers(1 << 62))
        identity = self.backend.identity()
        return Acquisition.open(self.backend.store, self.circuit, self.values, identity, self.shots, self.seed)

    @property
    def is_cheap(self) -> bool:
        """Whether reading the chunks twice beats keeping them."""
        return self.backend.is_cheap(self)

    def chunks(self, rows_a_chunk: int | None = None) -> Iterator[Chunk]:
        step = rows_a_chunk or max(1, _CHUNK_OUTCOMES // self.width)
        missing = np.ones(len(self.values), bool)
        for rows, counts in self.acquisition.sparse_chunks() if self.shots and self.acquisition else ():
            fresh = np.flatnonzero(missing[rows])
            missing[rows] = False
            for part in slices(len(fresh), step):
                yield Chunk(rows[fresh[part]], frequencies(counts[fresh[part]].toarray()))
        if missing.any():
            yield from self.backend.run(self, np.flatnonzero(missing), step)

    def array(self, advance: Callable[[int], object] = lambda rows: None) -> np.ndarray:
        rows = len(self.values)
        what = f"the outcomes, {rows} rows of 2^{self.width.bit_length() - 1},"
        require_memory(4 * rows * self.width, what, "pass fewer rows at a time, or measure fewer qubits")
        result = None
        for chunk in self.chunks(rows if rows and self.is_cheap else None):
            advance(len(chunk.rows))
            if result is None and np.array_equal(chunk.rows, np.arange(rows)):
                result = chunk.outcomes
                continue
            result = np.empty((rows, self.width), np.float32) if result is None else result
            result[chunk.rows] = chunk.outcomes
        return np.empty((0, self.width), np.float32) if result is None else result


def frequencies(counts: np.ndarray) -> np.ndarray:
    return np.divide(counts, counts.sum(axis=1, keepdims=True, dtype=np.uint32), dtype=np.float32)


def checked_values(circuit: QuantumCircuit, values: ArrayLike | None) -> np.ndarray:
    """Finite float64 (rows, parameters). A flat list is one row, and so is None for a circuit with no parameter."""
    count = circuit.num_parameters
    try:
        given = np.asarray([] if values is None else values)
        matrix = np.atleast_2d(
            given.astype(np.float64, casting="unsafe" if given.dtype == object else "same_kind", copy=False)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"the values must be a (rows, {count}) array of real numbers: {error}") from error
    if matrix.ndim != 2 or matrix.shape[1] != count:
        raise InputError(
            f"the circuit has {count} parameters, so the values must be (rows, {count}), not {given.shape}"
        )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        name = circuit.parameters[int(column)].name
        raise InputError(f"row {row} of the values has {matrix[row, column]} for {name}: every value must be finite")
    return matrix
