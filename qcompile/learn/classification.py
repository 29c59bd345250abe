"""The task of telling classes apart, and its metrics."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from scipy.stats import binomtest
from scipy.stats.contingency import crosstab

from qcompile.errors import InputError
from qcompile.learn.task import Task, Validation, copies_of_all_rows
from qcompile.strata import stratified_order

CONFIDENCE = 0.95  # of every interval
_WORST_LOSS = 2.5  # A row that is plainly wrong counts no more than this, in nats.


class Metrics(NamedTuple):
    """How good some predictions of classes are."""

    accuracy: float
    balanced_accuracy: float  # with each class that occurs weighing the same


@dataclass(frozen=True, kw_only=True)
class Classification(Task):
    """A task whose targets are class numbers: positions in `classes`.

    `classes` are the labels of the training rows, sorted. A class that only held-out rows have is
    numbered after them, so that no prediction matches it.
    """

    classes: np.ndarray

    @classmethod
    def of_labels(
        cls,
        training: np.ndarray,
        held_out: np.ndarray | None = None,
        copies: np.ndarray | None = None,
    ) -> Classification:
        """The task for the training rows' labels, followed by those of any held-out rows.

        `copies` is what `find_copies` gives for the training rows.
        """
        classes, targets = np.unique(training, return_inverse=True)
        if len(classes) < 2:
            raise InputError(
                f"the training rows have one class only, {classes.tolist()[0]!r}: "
                "a classifier needs two"
            )
        if held_out is not None:
            targets = np.concatenate([targets, _class_numbers(held_out, classes)])
        held_out_rows = np.arange(len(training), len(targets))
        return cls(
            classes=classes,
            targets=targets.astype(np.int64),
            training=np.arange(len(training)),
            held_out=held_out_rows,
            copies=copies_of_all_rows(copies, len(held_out_rows)),
        )

    def balanced_order(self, rows: np.ndarray) -> np.ndarray:
        return stratified_order(self.targets[rows], 0)

    def strata(self) -> np.ndarray:
        """The training rows of a class are one kind, and its held-out rows another."""
        return 2 * self.targets + self.is_training.astype(int)

    def validation(self, scores: np.ndarray) -> Validation:
        """The accuracy and the cross-entropy, from (rows, classes) log-probabilities."""
        truth = self.held_out_targets
        log_chances = log_softmax(scores, axis=1)[np.arange(len(truth)), truth]
        loss = -float(log_chances.clip(-_WORST_LOSS).mean())
        return Validation(metrics_of(scores.argmax(axis=1), truth).accuracy, loss)


def _class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Number labels by their places in `classes`, and unknown ones after those."""
    names, name_of_row = np.unique(labels, return_inverse=True)
    number_of = {name: number for number, name in enumerate(classes.tolist())}
    for name in names.tolist():
        number_of.setdefault(name, len(number_of))
    numbers = np.array([number_of[name] for name in names.tolist()], np.int64)
    return numbers[name_of_row]


def metrics_of(predictions: np.ndarray, truth: np.ndarray) -> Metrics:
    """Score predicted class numbers against the true ones.

    scikit-learn's metrics give the same, but checking their input takes them longer than an epoch
    of training on a small table.
    """
    is_right = predictions == truth
    class_sizes = np.bincount(truth)
    row_weights = 1 / (class_sizes[truth] * np.count_nonzero(class_sizes))
    return Metrics(float(is_right.mean()), float(row_weights[is_right].sum()))


def confusion_matrix(predictions: np.ndarray, truth: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """How many rows of each true class (down) got each prediction (across)."""
    return crosstab(truth, predictions, levels=(classes, classes)).count


def wilson_interval(accuracy: float, rows: int) -> list[float]:
    """Wilson's 95% interval for an accuracy that was measured on that many rows."""
    test = binomtest(round(accuracy * rows), rows)
    interval = test.proportion_ci(CONFIDENCE, method="wilson")
    return [float(interval.low), float(interval.high)]
