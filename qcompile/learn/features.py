"""Feature maps, which turn a backend's outcomes into the columns that a readout learns from."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from qcompile import progress
from qcompile.backends.base import Job
from qcompile.backends.misreading import mitigated
from qcompile.backends.outcomes import Outcomes
from qcompile.learn.standardize import Chunks, Features, chunks_of
from qcompile.machine import large_empty


class FeatureMap(ABC):
    """A rule from outcomes of any kind to columns of numbers."""

    @abstractmethod
    def width(self, bits: int) -> int:
        """How many columns it makes of outcomes of that many bits."""

    @abstractmethod
    def columns(self, outcomes: Outcomes) -> np.ndarray:
        """The (rows, width) features of a block of outcomes."""


@dataclass(frozen=True)
class WholeDistribution(FeatureMap):
    """One column for each outcome, with its probability or frequency.

    With `flip_rates`, the chance that each bit is misread, those readout errors are undone first.
    """

    flip_rates: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def width(self, bits: int) -> int:
        return 1 << bits

    def columns(self, outcomes: Outcomes) -> np.ndarray:
        return mitigated(outcomes.distribution(), self.flip_rates)


def features_of(job: Job, feature_map: FeatureMap, rows: np.ndarray | None = None) -> Features:
    """A job's features, as a stream that can be read many times.

    The job runs only once, unless running it again is quicker than keeping its features. With
    `rows`, the stream has only those rows, and a real device is sent nothing.
    """
    width = feature_map.width(job.width.bit_length() - 1)

    def mapped(blocks: Iterable[Outcomes]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for outcomes in blocks:
            yield outcomes.rows, feature_map.columns(outcomes)

    def stream() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return mapped(job.chunks() if rows is None else job.chunks_of(rows))

    chunks = stream if rows is not None or job.is_cheap else _kept(stream, job, width)
    return Features(chunks, width, are_outcomes=True, shots=job.shots)


def _kept(stream: Chunks, job: Job, width: int) -> Chunks:
    """Read the stream now, into memory or a scratch file."""
    row_count = len(job.values)
    kept = large_empty((row_count, width), np.float32, "the outcomes")
    with progress.task(f"Running on {job.backend.name}", row_count) as advance:
        for rows, block in stream():
            kept[rows] = block
            advance(len(rows))
    return chunks_of(kept)
