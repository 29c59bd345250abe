"""The values that a model was trained on, for telling when new rows are unlike them."""

from dataclasses import dataclass

import numpy as np

_MARGIN = 0.5  # of a range's width: about 6 standard deviations from the mean of a normal column


@dataclass(frozen=True)
class Ranges:
    """The least and the greatest training value of each column, or one pair for all the pixels of images."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, pixels: bool) -> "Ranges":
        """The ranges of these rows. Pixels share one, since a corner that is dark in training may well be lit later."""
        axis = None if pixels else 0
        return cls(
            np.array(features.min(axis), float, ndmin=1),
            np.array(features.max(axis), float, ndmin=1),
        )

    def far_cells(self, features: np.ndarray) -> np.ndarray:
        """Which values lie far outside their range. A column that never varied has no scale to judge by."""
        width = self.high - self.low
        margin = np.where(width > 0, _MARGIN * width, np.inf)
        return (features < self.low - margin) | (features > self.high + margin)

    def cautions(self, features: np.ndarray, names: list[str] | None) -> list[str]:
        """Says how many rows have a value far outside its range, with the first such value, if there is any."""
        far = self.far_cells(features)
        far_rows = np.flatnonzero(far.any(axis=1))
        if not len(far_rows):
            return []
        row = far_rows[0]
        column = far[row].argmax()
        name = repr(names[column]) if names else f"feature {column + 1}"
        low, high = np.broadcast_to([self.low, self.high], (2, features.shape[1]))[:, column]
        return [
            f"{len(far_rows):,} of {len(features):,} rows lie far outside the training range, so their labels are "
            f"guesses: in data row {row + 1}, {name} is {features[row, column]:g}, where training had about {low:g} "
            f"to {high:g}. Check the units and the order of the columns"
        ]
