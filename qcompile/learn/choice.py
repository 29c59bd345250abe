"""Trains the readout of a reservoir or a control, and picks its kind on validation rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import get_args

import numpy as np

from qcompile import progress
from qcompile.errors import unknown
from qcompile.learn.classification import Classification
from qcompile.learn.linear import LinearReadout, LinearTrainer
from qcompile.learn.names import ReadoutName
from qcompile.learn.network import NetworkReadout, NetworkTrainer
from qcompile.learn.standardize import Features
from qcompile.learn.training import Evaluation, Schedule
from qcompile.machine import thread_map

READOUTS = get_args(ReadoutName)
KINDS = tuple(name for name in READOUTS if name != "auto")
# An outcome that can never happen still gets about 1e-15 from rounding.
_PROBABILITY_NOISE = 1e-12
_SLOW_PACE = 0.2  # of the usual rate
_VALIDATION_SHARE = 0.2
_MOST_VALIDATION_ROWS = 10_000
_FEWEST_ROWS_TO_CHOOSE = 20

Readout = LinearReadout | NetworkReadout


@dataclass(frozen=True)
class TrainedReadout:
    """A readout, with how it did and how its kind was chosen."""

    kind: str
    readout: Readout = field(repr=False)
    evaluation: Evaluation | None = None
    validation: dict[str, float] = field(default_factory=dict)  # each kind's accuracy, if tried

    def arrays(self) -> dict[str, np.ndarray]:
        """What `from_arrays` takes."""
        return self.readout.arrays() | {"readout": np.array(self.kind)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> TrainedReadout:
        """A stored readout, which has no evaluation."""
        kind = str(arrays["readout"])
        readout_class = NetworkReadout if kind == "network" else LinearReadout
        return cls(kind, readout_class.from_arrays(arrays))


def readout_kinds(setting: str, shots: int | None) -> tuple[str, ...]:
    """The kinds that `train.readout` leaves to choose from.

    "auto" is the paper's softmax on exact outcomes, and any kind on counts.
    """
    if setting not in READOUTS:
        raise unknown("readout", setting, READOUTS)
    if setting != "auto":
        return (setting,)
    return KINDS if shots else ("softmax",)


def train_readout(
    kinds: Sequence[str], features: Features, task: Classification, schedule: Schedule
) -> TrainedReadout:
    """Train the kind that does best on validation rows, or the first if too few rows can tell."""

    @cache
    def linear_trainer() -> LinearTrainer:
        noise = _PROBABILITY_NOISE if features.are_outcomes else 0
        return LinearTrainer(features.chunks, task, noise)

    @cache
    def network_trainer() -> NetworkTrainer:
        return NetworkTrainer(features, task)

    def fit(kind: str, on: Classification, by: Schedule) -> tuple[Readout, Evaluation | None]:
        if kind == "network":
            return network_trainer().fit(on, by)
        pace = _SLOW_PACE if kind == "slow-softmax" else 1
        return linear_trainer().fit(on, by, pace)

    accuracy_of: dict[str, float] = {}
    if len(kinds) > 1 and len(task.training) >= _FEWEST_ROWS_TO_CHOOSE:
        # Both are made here, before the threads share them.
        linear_trainer()
        network_trainer()
        held_back = task.for_validation(_VALIDATION_SHARE, _MOST_VALIDATION_ROWS)
        one_run = replace(schedule, runs=1)
        slowest_first = kinds[::-1]
        with progress.task("Choosing a readout on validation rows"):
            trials = thread_map(lambda kind: fit(kind, held_back, one_run), slowest_first)
            for kind, (_, evaluation) in zip(slowest_first, trials, strict=True):
                assert evaluation
                accuracy_of[kind] = evaluation.eta

    best_kind = max(kinds, key=lambda kind: accuracy_of.get(kind, 0))
    readout, evaluation = fit(best_kind, task, schedule)
    return TrainedReadout(best_kind, readout, evaluation, accuracy_of)
