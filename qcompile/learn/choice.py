"""Trains the readout of a reservoir or a control. On counts, "auto" first picks its kind on validation rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from qcompile import progress
from qcompile.learn.labels import Labels
from qcompile.learn.linear import LinearReadout, LinearTrainer
from qcompile.learn.network import NetworkReadout, NetworkTrainer
from qcompile.learn.standardize import Features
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
    validation: dict[str, float] = field(
        default_factory=dict
    )  # each kind's accuracy, where there was a choice


def readout_kinds(setting: str, shots: int | None) -> tuple[str, ...]:
    """The kinds that `train.readout` leaves to choose from. On exact outcomes, "auto" is the paper's softmax."""
    if setting != "auto":
        return (setting,)
    return KINDS if shots else KINDS[:1]


def train_readout(
    kinds: Sequence[str], features: Features, labels: Labels, schedule: Schedule
) -> Trained:
    """Train the kind that does best on validation rows. With too few rows to tell, that is the first."""
    linear = cache(
        lambda: LinearTrainer(
            features.chunks, labels, _PROBABILITY_NOISE if features.are_outcomes else 0
        )
    )
    network = cache(lambda: NetworkTrainer(features, labels))

    def fit(kind: str, labels: Labels, schedule: Schedule) -> tuple[Readout, Evaluation | None]:
        if kind == "network":
            return network().fit(labels, schedule)
        return linear().fit(labels, schedule, _SLOW_PACE if kind == "slow-softmax" else 1)

    validation: dict[str, float] = {}
    if len(kinds) > 1 and len(labels.training) >= _FEWEST_ROWS_TO_CHOOSE:
        held_back = labels.for_validation(_VALIDATION_SHARE, _MOST_VALIDATION_ROWS)
        once = replace(schedule, runs=1)
        linear(), network()  # made here, before the threads share them
        slowest_first = kinds[::-1]
        with progress.task("Choosing a readout on validation rows"):
            trials = thread_map(lambda kind: fit(kind, held_back, once)[1], slowest_first)
            validation = {
                kind: trial.eta for kind, trial in zip(slowest_first, trials, strict=True) if trial
            }
    best = max(kinds, key=lambda kind: validation.get(kind, 0))
    return Trained(best, *fit(best, labels, schedule), validation)


def stored_readout(arrays: Mapping[str, np.ndarray]) -> Trained:
    kind = str(arrays["readout"])
    return Trained(
        kind, (NetworkReadout if kind == "network" else LinearReadout).from_arrays(arrays)
    )
