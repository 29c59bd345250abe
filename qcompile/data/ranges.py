"""The values that a model was trained on, for telling when new rows are unlike them."""

from dataclasses import dataclass

import numpy as np

# A value is far outside a range if it misses it by this share of its width. In a normally
# distributed column, that is about 6 standard deviations from the mean.
_MARGIN = 0.5


@dataclass(frozen=True)
class Ranges:
    """The least and the greatest training value of each column.

    Images have a single pair of values for all their pixels.
    """

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, pixels: bool) -> Ranges:
        """Return the ranges of these rows.

        If the features are `pixels` they share one range, since a corner that is dark in training
        may well be lit later.
        """
        axis = None if pixels else 0
        low = np.array(features.min(axis), float, ndmin=1)
        high = np.array(features.max(axis), float, ndmin=1)
        return cls(low, high)

    def far_cells(self, features: np.ndarray) -> np.ndarray:
        """Return, for each value, whether it lies far outside its column's range.

        A column that never varied has no scale to judge by, so none of its values does.
        """
        width = self.high - self.low
        margin = np.where(width > 0, _MARGIN * width, np.inf)
        return (features < self.low - margin) | (features > self.high + margin)

    def cautions(self, features: np.ndarray, names: list[str] | None) -> list[str]:
        """Return a caution if any of these rows has a value far outside its range.

        It counts such rows and quotes the first such value, by its column's name if `names` has it.
        """
        is_far = self.far_cells(features)
        far_rows = np.flatnonzero(is_far.any(axis=1))
        if not len(far_rows):
            return []
        row = far_rows[0]
        column = is_far[row].argmax()
        name = repr(names[column]) if names else f"feature {column + 1}"
        low = np.broadcast_to(self.low, features.shape[1])[column]
        high = np.broadcast_to(self.high, features.shape[1])[column]
        return [
            f"{len(far_rows):,} of {len(features):,} rows lie far outside the training range, "
            f"so their labels are guesses: in data row {row + 1}, {name} is "
            f"{features[row, column]:g}, where training had about {low:g} to {high:g}. "
            "Check the units and the order of the columns"
        ]
