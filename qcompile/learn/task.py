"""A task says what a model is to learn: the targets, how rows are split, and how answers score."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

_NOT_A_COPY = -1


class Validation(NamedTuple):
    """How a model did on rows that were held back from its training."""

    score: float  # the task's main metric, where higher is better
    loss: float  # steadier than the score on few rows


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """The targets of some rows, and which of those rows train and which are held out.

    Attributes
    ----------
    targets
        One for each row.
    training, held_out
        Row numbers. A training row that is listed twice weighs twice.
    copies
        Training rows that are copies of one row share a number here. None if no row is a copy.
    """

    targets: np.ndarray
    training: np.ndarray
    held_out: np.ndarray
    copies: np.ndarray | None = None

    @abstractmethod
    def balanced_order(self, rows: np.ndarray) -> np.ndarray:
        """Positions in `rows`, in a fixed order of which any beginning is a fair sample."""

    @abstractmethod
    def strata(self) -> np.ndarray:
        """A number for each row's kind. A device takes the kinds in turn."""

    @abstractmethod
    def validation(self, scores: np.ndarray) -> Validation:
        """Judge a model by its scores for the held-out rows."""

    @property
    def row_count(self) -> int:
        """How many rows there are, in either part or in none."""
        return len(self.targets)

    @property
    def is_training(self) -> np.ndarray:
        """For each row, whether it trains."""
        return np.bincount(self.training, minlength=self.row_count) > 0

    @property
    def held_out_targets(self) -> np.ndarray:
        """The right answers for the held-out rows."""
        return self.targets[self.held_out]

    def fair_sample(self, count: int) -> np.ndarray:
        """That many of the training rows. A smaller sample lies inside a larger one."""
        rows = np.unique(self.training)
        return rows[self.balanced_order(rows)[:count]]

    def with_training_sample(self, count: int) -> Self:
        """The same task with at most `count` training rows."""
        return replace(self, training=self.fair_sample(count))

    def for_validation(self, share: float, most: int, fold: int = 0) -> Self:
        """Hold out some training rows in place of the test rows, which then play no part.

        Parameters
        ----------
        share, most
            The share of the training rows to hold out, and about the most rows that this may be.
        fold
            Folds, numbered from 0, have no row in common. Copies of a row are in the same fold.
        """
        rows = np.unique(self.training)
        group_of_row = rows if self.copies is None else self.copies[rows]
        groups, first_positions = np.unique(group_of_row, return_index=True)
        # Taken from the end of the order, so that each kind of row keeps a training row.
        ordered_groups = groups[self.balanced_order(rows[first_positions])][::-1]

        most_groups = most * len(groups) // len(rows)
        fold_size = max(1, min(most_groups, int(share * len(groups))))
        held_out_groups = ordered_groups[fold * fold_size : (fold + 1) * fold_size]
        held_out = rows[np.isin(group_of_row, held_out_groups)]
        training = self.training[~np.isin(self.training, held_out)]
        return replace(self, training=training, held_out=held_out)

    def of_rows(self, training: np.ndarray, held_out: np.ndarray) -> Self:
        """The task of only these rows, numbered afresh with the training rows first."""
        rows = np.concatenate([training, held_out])
        numbers = np.arange(len(rows))
        return replace(
            self,
            targets=self.targets[rows],
            training=numbers[: len(training)],
            held_out=numbers[len(training) :],
            copies=None if self.copies is None else self.copies[rows],
        )

    def followed_by(self, other: Self) -> Self:
        """With the other task's training rows numbered after these rows, in neither part yet."""
        targets = np.concatenate([self.targets, other.targets[other.training]])
        if self.copies is None or other.copies is None:
            return replace(self, targets=targets, copies=None)
        copies = np.concatenate([self.copies, other.copies[other.training]])
        return replace(self, targets=targets, copies=copies)


def copies_of_all_rows(training_copies: np.ndarray | None, held_out: int) -> np.ndarray | None:
    """Extend what `find_copies` gave for the training rows over that many held-out rows."""
    if training_copies is None:
        return None
    return np.concatenate([training_copies, np.full(held_out, _NOT_A_COPY)])
