"""What a backend returns for some rows: exact probabilities, or counts of shots.

A feature map (`qcompile.learn.features`) turns either into a readout's columns.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Outcomes(ABC):
    """The outcomes of some rows of a job. A job's blocks of rows may come in any order."""

    rows: np.ndarray  # which rows of the job's values these are

    @abstractmethod
    def distribution(self) -> np.ndarray:
        """Each row's chance or frequency of every outcome, as (rows, 2^bits)."""


@dataclass(frozen=True)
class Probabilities(Outcomes):
    """Outcomes that a simulator computed exactly."""

    probabilities: np.ndarray  # (rows, 2^bits)

    def distribution(self) -> np.ndarray:
        return self.probabilities


@dataclass(frozen=True)
class Counts(Outcomes):
    """Outcomes that were sampled, by a simulator or a device."""

    counts: np.ndarray  # (rows, 2^bits)

    def distribution(self) -> np.ndarray:
        return frequencies(self.counts)


def frequencies(counts: np.ndarray) -> np.ndarray:
    """Each row of counts as float32 shares of its shots."""
    shots = counts.sum(axis=1, keepdims=True, dtype=np.uint32)
    return np.divide(counts, shots, dtype=np.float32)
