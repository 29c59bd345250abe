"""Trains a reservoir's readout. On counts, "auto" first picks its kind on validation rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from qcompile import progress
from qcompile.learn.labels import Labels
from qcompile.learn.linear import LinearReadout, LinearTrainer
from qcompile.learn.network import NetworkReadout, NetworkTrainer
from qcompile.learn.standardize import Chunks
from qcompile.learn.training import Evaluation, Schedule
from qcompile.machine import thread_map

KINDS = ("softmax", "slow-softmax", "network")
READOUTS = ("auto", *KINDS)
# An outcome that can never happen still gets about 1e-15 from rounding.
_PROBABILITY_NOISE = 1e-12
_SLOW_PACE = 0.2
_VALIDATION_SHARE, _MOST_VALIDATION_ROWS, _FEWEST_ROWS_TO_CHOOSE = 0.2, 10_000, 20

Readout = LinearReadout | NetworkReadout


@dataclass(frozen=True)
class Trained:
    kind: str
    readout: Readout
    evaluation: Evaluation | None = None
    validation: dict[str, float] = field(default_factory=dict)  # each kind's accuracy, where there was a choice


def train_readout(
    kind: str, chunks: Chunks, width: int, shots: int | None, labels: Labels, schedule: Schedule
) -> Trained:
    linear = cache(lambda: LinearTrainer(chunks, labels, _PROBABILITY_NOISE))
    network = cache(lambda: NetworkTrainer(chunks, labels, width, shots))

    def fit(kind: str, labels: Labels, schedule: Schedule) -> tuple[Readout, Evaluation | None]:
        if kind == "network":
            return network().fit(labels, schedule)
        return linear().fit(labels, schedule, _SLOW_PACE if kind == "slow-softmax" else 1)

    validation: dict[str, float] = {}
    if kind == "auto" and shots and len(labels.training) >= _FEWEST_ROWS_TO_CHOOSE:
        held_back, once = labels.for_validation(_VALIDATION_SHARE, _MOST_VALIDATION_ROWS), replace(schedule, runs=1)
        linear(), network()
        with progress.task("Choosing a readout on validation rows"):
            trials = thread_map(lambda kind: fit(kind, held_back, once)[1], KINDS[::-1])
            validation = {kind: trial.eta for kind, trial in zip(KINDS[::-1], trials, strict=True) if trial}
    if kind == "auto":
        kind = max(KINDS, key=lambda kind: validation.get(kind, 0))
    return Trained(kind, *fit(kind, labels, schedule), validation)


def stored_readout(arrays: Mapping[str, np.ndarray]) -> Trained:
    kind = str(arrays["readout"])
    return Trained(kind, (NetworkReadout if kind == "network" else LinearReadout).from_arrays(arrays))
