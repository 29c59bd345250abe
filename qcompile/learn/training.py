"""Trains several runs of a readout on all cores, and scores them as the reservoir paper does."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Protocol

import numpy as np

from qcompile import progress
from qcompile.errors import InputError, whole_number
from qcompile.learn.labels import Labels
from qcompile.machine import thread_count, thread_map

_CURVE_STEP = 5


@dataclass(frozen=True)
class Schedule:
    runs: int = 3
    epochs: int = 100
    window: int = 20
    batch: int = 100
    rate: float | None = None
    seed: int | None = 0

    def __post_init__(self) -> None:
        for name in "runs", "epochs", "window", "batch":
            whole_number(name, getattr(self, name))
        if self.seed is not None:
            whole_number("seed", self.seed, least=0)
        if self.rate is not None and not (isinstance(self.rate, Real) and 0 < self.rate <= 1e6):
            raise InputError(
                f"rate must be a positive number, or None to choose it by size, not {self.rate!r}"
            )

    def generators(self, runs: int) -> list[np.random.Generator]:
        return np.random.default_rng(self.seed).spawn(runs)

    @property
    def scored_epochs(self) -> list[int]:
        """The window, and enough epochs before it to draw a curve."""
        epochs = range(1, self.epochs + 1)
        return [
            epoch
            for epoch in epochs
            if epoch > self.epochs - self.window or epoch == 1 or not epoch % _CURVE_STEP
        ]


class Run(Protocol):
    def epoch(self, features: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None: ...

    def scores(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Evaluation:
    """How a readout did on held-out rows, which never steer its training."""

    eta: float  # mean accuracy over the last `window` epochs and over the runs
    spread: float  # standard deviation of η between runs
    balanced_accuracy: float  # as η, with every class weighing the same
    scores: (
        np.ndarray
    )  # (rows, classes), from the model that is kept: the first run, after its last epoch
    model_accuracy: float
    epochs: list[int]
    curves: np.ndarray  # (runs, epochs) accuracies

    @property
    def predictions(self) -> np.ndarray:
        return self.scores.argmax(axis=1)


def train(
    runs: Sequence[Run], features: np.ndarray, labelled: Labels, schedule: Schedule
) -> Evaluation | None:
    """Threads take turns at the runs, an epoch at a time."""
    labels, training, held_out = labelled.codes, labelled.training, labelled.held_out
    scored = {
        epoch: column
        for column, epoch in enumerate(schedule.scored_epochs if len(held_out) else ())
    }
    truth = labels[held_out]
    sizes = np.bincount(truth)
    balanced_weights = 1 / (sizes[truth] * np.count_nonzero(sizes))
    accuracies = np.zeros((2, len(runs), len(scored)))
    last_scores = [np.zeros((0, 0))] * len(runs)
    waiting, stopped = deque((number, 1) for number in range(len(runs))), threading.Event()

    def work(_: int) -> None:
        while not stopped.is_set():
            try:
                number, epoch = waiting.popleft()
            except IndexError:
                return
            runs[number].epoch(features, training, labels)
            if epoch in scored:
                last_scores[number] = runs[number].scores(features, held_out)
                right = last_scores[number].argmax(axis=1) == truth
                accuracies[:, number, scored[epoch]] = right.mean(), balanced_weights[right].sum()
            advance(1)
            if epoch < schedule.epochs:
                waiting.append((number, epoch + 1))

    with progress.task("Training the readout", len(runs) * schedule.epochs) as advance:
        try:
            list(thread_map(work, range(min(thread_count(), len(runs)))))
        finally:
            stopped.set()
    if not scored:
        return None
    etas, balanced = accuracies[:, :, -schedule.window :].mean(axis=2)
    spread = float(etas.std(ddof=1)) if len(runs) > 1 else 0.0
    return Evaluation(
        float(etas.mean()),
        spread,
        float(balanced.mean()),
        last_scores[0],
        float(accuracies[0, 0, -1]),
        list(scored),
        accuracies[0],
    )
