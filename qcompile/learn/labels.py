"""Labels of training rows followed by held-out rows, as class numbers."""

from dataclasses import dataclass

import numpy as np

from qcompile.errors import InputError


@dataclass(frozen=True)
class Labels:
    classes: np.ndarray  # of the training rows, sorted
    codes: np.ndarray  # A class that only held-out rows have is numbered after them, so no prediction matches it.
    training_rows: int

    @classmethod
    def of(cls, training: np.ndarray, held_out: np.ndarray | None = None) -> "Labels":
        classes, codes = np.unique(training, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"the training rows have one class only, {classes.tolist()[0]!r}: a classifier needs two")
        if held_out is not None:
            names, places = np.unique(held_out, return_inverse=True)
            number = {name: code for code, name in enumerate(classes.tolist())}
            for name in names.tolist():
                number.setdefault(name, len(number))
            codes = np.concatenate([codes, np.array([number[name] for name in names.tolist()], np.int64)[places]])
        return cls(classes, codes.astype(np.int64), len(training))

    @property
    def is_training(self) -> np.ndarray:
        return np.arange(len(self.codes)) < self.training_rows

    @property
    def training(self) -> np.ndarray:
        return np.arange(self.training_rows)

    @property
    def held_out(self) -> np.ndarray:
        return np.arange(self.training_rows, len(self.codes))
