"""Trains several runs of a readout on all cores, and scores them as the reservoir paper does."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Protocol

import numpy as np

from qcompile import progress
from qcompile.errors import InputError, whole_number
from qcompile.learn.classification import Classification, Metrics, metrics_of
from qcompile.machine import thread_count, thread_map

_CURVE_STEP = 5  # epochs between the points of a learning curve
_HIGHEST_RATE = 1e6


@dataclass(frozen=True)
class Schedule:
    """How a readout is trained. The fields are the spec's [train] keys of the same names."""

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
        if self.rate is None:
            return
        if not (isinstance(self.rate, Real) and 0 < self.rate <= _HIGHEST_RATE):
            raise InputError(
                f"rate must be a positive number, or None to choose it by size, not {self.rate!r}"
            )

    def generators(self, runs: int) -> list[np.random.Generator]:
        """An independent source of random numbers for each of that many runs."""
        return np.random.default_rng(self.seed).spawn(runs)

    @property
    def scored_epochs(self) -> list[int]:
        """The epochs of the window, and enough before it to draw a curve. They count from 1."""
        last_before_window = self.epochs - self.window
        return [
            epoch
            for epoch in range(1, self.epochs + 1)
            if epoch > last_before_window or epoch == 1 or epoch % _CURVE_STEP == 0
        ]


class Run(Protocol):
    """One training of a readout, from one random start."""

    def epoch(self, features: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        """Learn from each of these rows once."""

    def scores(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The (rows, classes) scores of these rows."""


@dataclass(frozen=True)
class Evaluation:
    """How a readout did on held-out rows, which never steer its training.

    The model that is kept is the first run, after its last epoch.
    """

    eta: float  # the mean accuracy over the last `window` epochs and over the runs
    eta_deviation: float  # its standard deviation between the runs
    balanced_accuracy: float  # as η, with every class weighing the same
    model_accuracy: float  # of the model that is kept
    scores: np.ndarray = field(repr=False)  # (rows, classes), from that model
    epochs: list[int] = field(repr=False)  # those that were scored
    curves: np.ndarray = field(repr=False)  # (runs, epochs) accuracies

    @property
    def predictions(self) -> np.ndarray:
        """The kept model's class number for each held-out row."""
        return self.scores.argmax(axis=1)


def train(
    runs: Sequence[Run], features: np.ndarray, task: Classification, schedule: Schedule
) -> Evaluation | None:
    """Train the runs in place, and evaluate them if the task has held-out rows.

    Threads take turns at the runs, an epoch at a time, so three runs keep two cores busy.
    """
    scored_epochs = schedule.scored_epochs if len(task.held_out) else []
    column_of_epoch = {epoch: column for column, epoch in enumerate(scored_epochs)}
    truth = task.held_out_targets
    metrics = np.zeros((len(Metrics._fields), len(runs), len(scored_epochs)))
    last_scores = [np.zeros((0, 0))] * len(runs)
    waiting = deque((number, 1) for number in range(len(runs)))
    stopped = threading.Event()

    def take_turns(_thread: int) -> None:
        while not stopped.is_set():
            try:
                number, epoch = waiting.popleft()
            except IndexError:
                return
            runs[number].epoch(features, task.training, task.targets)
            if epoch in column_of_epoch:
                last_scores[number] = runs[number].scores(features, task.held_out)
                predictions = last_scores[number].argmax(axis=1)
                metrics[:, number, column_of_epoch[epoch]] = metrics_of(predictions, truth)
            advance(1)
            if epoch < schedule.epochs:
                waiting.append((number, epoch + 1))

    with progress.task("Training the readout", len(runs) * schedule.epochs) as advance:
        try:
            list(thread_map(take_turns, range(min(thread_count(), len(runs)))))
        finally:
            stopped.set()
    if not scored_epochs:
        return None

    etas, balanced_etas = metrics[:, :, -schedule.window :].mean(axis=2)
    accuracies = metrics[0]
    return Evaluation(
        eta=float(etas.mean()),
        eta_deviation=deviation_between(etas),
        balanced_accuracy=float(balanced_etas.mean()),
        model_accuracy=float(accuracies[0, -1]),
        scores=last_scores[0],
        epochs=scored_epochs,
        curves=accuracies,
    )


def deviation_between(accuracies: np.ndarray) -> float:
    """The standard deviation of several trainings' accuracies, or 0 for a single one."""
    return float(accuracies.std(ddof=1)) if len(accuracies) > 1 else 0.0
