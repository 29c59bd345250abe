"""Labels of training rows followed by held-out rows, as class numbers."""

from dataclasses import dataclass, replace

import numpy as np

from qcompile.errors import InputError
from qcompile.strata import stratified_order


@dataclass(frozen=True)
class Labels:
    classes: np.ndarray  # of the training rows, sorted
    codes: (
        np.ndarray
    )  # A class that only held-out rows have is numbered after them, so no prediction matches it.
    training: np.ndarray  # row numbers; a row that is listed twice weighs twice
    held_out: np.ndarray
    copies: np.ndarray | None = (
        None  # Training rows that are copies of one row share a number. None if none are.
    )

    @classmethod
    def of(
        cls,
        training: np.ndarray,
        held_out: np.ndarray | None = None,
        copies: np.ndarray | None = None,
    ) -> "Labels":
        """From the labels of both kinds of row, and what `find_copies` gives for the training rows."""
        classes, codes = np.unique(training, return_inverse=True)
        if len(classes) < 2:
            raise InputError(
                f"the training rows have one class only, {classes.tolist()[0]!r}: a classifier needs two"
            )
        if held_out is not None:
            names, places = np.unique(held_out, return_inverse=True)
            number = {name: code for code, name in enumerate(classes.tolist())}
            for name in names.tolist():
                number.setdefault(name, len(number))
            codes = np.concatenate(
                [codes, np.array([number[name] for name in names.tolist()], np.int64)[places]]
            )
        held_out_rows = np.arange(len(training), len(codes))
        if copies is not None:
            copies = np.concatenate([copies, np.full(len(held_out_rows), -1)])
        return cls(classes, codes.astype(np.int64), np.arange(len(training)), held_out_rows, copies)

    @property
    def is_training(self) -> np.ndarray:
        return np.bincount(self.training, minlength=len(self.codes)) > 0

    def fair_sample(self, count: int) -> np.ndarray:
        """That many of the training rows, with the classes in proportion. A smaller sample lies inside a larger one."""
        rows = np.unique(self.training)
        return rows[stratified_order(self.codes[rows], 0)[:count]]

    def for_validation(self, share: float, most: int, fold: int = 0) -> "Labels":
        """With some of the training rows held out in place of the test rows, which then play no part.

        Copies of one row are held out together. Folds, numbered from 0, have no row in common.
        """
        rows = np.unique(self.training)
        groups = rows if self.copies is None else self.copies[rows]
        names, first_places = np.unique(groups, return_index=True)
        # From the end, so that each class keeps a training row.
        order = names[stratified_order(self.codes[rows[first_places]], 0)][::-1]
        most_groups = most * len(names) // len(rows)
        size = max(1, min(most_groups, int(share * len(order))))
        held_out = rows[np.isin(groups, order[fold * size : (fold + 1) * size])]
        return replace(
            self, training=self.training[~np.isin(self.training, held_out)], held_out=held_out
        )

    def of_rows(self, training: np.ndarray, held_out: np.ndarray) -> tuple[np.ndarray, "Labels"]:
        """Those rows, and their labels numbered afresh."""
        rows = np.concatenate([training, held_out])
        copies = None if self.copies is None else self.copies[rows]
        numbers = np.arange(len(rows))
        return rows, Labels(
            self.classes,
            self.codes[rows],
            numbers[: len(training)],
            numbers[len(training) :],
            copies,
        )

    def followed_by(self, other: "Labels") -> "Labels":
        """With the other's training rows numbered after these rows, as neither training nor held-out rows yet."""
        codes = np.concatenate([self.codes, other.codes[other.training]])
        if self.copies is None or other.copies is None:
            return replace(self, codes=codes, copies=None)
        return replace(
            self, codes=codes, copies=np.concatenate([self.copies, other.copies[other.training]])
        )
