"""Keeps outliers and heavy tails from squeezing a column's other values into a sliver of an angle's range.

A column's bulk is the middle 80% of its values, and its stretch is its whole range over the bulk's. A normal column has
a stretch of about 3. A table is left as it is unless one of its columns is stretched tenfold.
"""

from dataclasses import dataclass

import numpy as np
import scipy.special

_WILD_STRETCH = 10
_LONG_STRETCH = 4  # In a table that has a wild column, milder tails are drawn in too.
_TAIL_SHARE = 0.1
_FEWEST_VALUES = 10
_SAMPLED_ROWS = 4096
_NORMAL_SCORES = np.linspace(-3, 3, 61)
_LINEAR_SHARE = 0.2
_DEVIATIONS_IN_BULK = 2 * scipy.special.ndtri(1 - _TAIL_SHARE)


@dataclass(frozen=True)
class Tails:
    """A rising, piecewise linear map for each long-tailed column. It is flat beyond its first and last knot."""

    columns: np.ndarray
    knots: np.ndarray  # (columns, knots)
    images: np.ndarray  # what each knot becomes

    @classmethod
    def none(cls) -> "Tails":
        """The map that changes nothing."""
        return cls(np.zeros(0, np.int64), np.zeros((0, 0)), np.zeros((0, 0)))

    @classmethod
    def fit(cls, features: np.ndarray) -> "Tails":
        """Find the long-tailed columns of these training rows, and map each to about a normal distribution."""
        return cls.of_columns(features, long_tailed_columns(features))

    @classmethod
    def of_columns(cls, features: np.ndarray, columns: np.ndarray) -> "Tails":
        """Map each of these columns of the training rows to about a normal distribution."""
        if not len(columns):
            return cls.none()
        maps = [_normal_map(features[:, column]) for column in columns]
        knots = np.array([knots for knots, _ in maps])
        images = np.array([images for _, images in maps])

        # A scaler before us has shrunk the bulk to make room for the tail, and PCA would then pass the column over.
        # So each column gets its former deviation back, up to that of the widest one.
        deviations = cls(columns, knots, images).drawn_in(features).std(axis=0)
        former = features[:, columns].std(axis=0, dtype=float)
        growth = np.minimum(former, deviations.max()) / np.maximum(
            deviations[columns], np.finfo(float).tiny
        )
        return cls(columns, knots, images * growth[:, None])

    def drawn_in(self, features: np.ndarray) -> np.ndarray:
        """The rows with their tails drawn in. With no long-tailed column, they are not even copied."""
        if not len(self.columns):
            return features
        mapped = features.astype(float)
        for column, knots, images in zip(self.columns, self.knots, self.images, strict=True):
            mapped[:, column] = np.interp(features[:, column], knots, images)
        return mapped


def long_tailed_columns(features: np.ndarray) -> np.ndarray:
    """The numbers of the columns whose tails `Tails.fit` draws in. Bytes, such as pixels, have no room for a tail."""
    if features.itemsize == 1:
        return np.zeros(0, np.int64)
    bulks = _bulk_widths(_sample_of(features))
    ranges = features.max(axis=0).astype(float) - features.min(axis=0)
    stretches = ranges / bulks
    return np.flatnonzero((stretches > _LONG_STRETCH) & (stretches.max() > _WILD_STRETCH))


def _sample_of(features: np.ndarray) -> np.ndarray:
    if len(features) <= _SAMPLED_ROWS:
        return features
    return features[np.random.default_rng(0).choice(len(features), _SAMPLED_ROWS, replace=False)]


def _bulk_widths(rows: np.ndarray) -> np.ndarray:
    """Infinite for a column with too few values to tell a tail.

    Values equal to the median are not counted, so that a column that is mostly 0 is judged by its other values.
    """
    ordered = np.sort(rows, axis=0)
    median = ordered[len(ordered) // 2]
    below = np.count_nonzero(ordered < median, axis=0)
    above = np.count_nonzero(ordered > median, axis=0)
    trimmed = (_TAIL_SHARE * (below + above)).astype(int)
    columns = np.arange(ordered.shape[1])
    widths = ordered[-1 - trimmed, columns].astype(float) - ordered[trimmed, columns]
    widths = np.where((below + above >= _FEWEST_VALUES) & (widths > 0), widths, np.inf)
    return np.minimum(widths, _widths_beside_codes(ordered))


def _widths_beside_codes(ordered: np.ndarray) -> np.ndarray:
    """The bulk of each sorted column's other values, if its least or greatest lies far from all of them, or infinity.

    A code such as −999 for a missing value may fill more rows than the bulk leaves out.
    """
    columns = np.arange(ordered.shape[1])
    first = np.count_nonzero(ordered == ordered[0], axis=0)
    others = len(ordered) - first - np.count_nonzero(ordered == ordered[-1], axis=0)
    are_enough = others >= max(_FEWEST_VALUES, _TAIL_SHARE * len(ordered))
    first = np.where(are_enough, first, 0)
    last = np.where(are_enough, first + others - 1, 0)
    trimmed = (_TAIL_SHARE * (last - first)).astype(int)
    widths = ordered[last - trimmed, columns].astype(float) - ordered[first + trimmed, columns]
    gaps = np.maximum(
        ordered[first, columns] - ordered[0].astype(float),
        ordered[-1] - ordered[last, columns].astype(float),
    )
    return np.where((widths > 0) & (gaps > _WILD_STRETCH * widths), widths, np.inf)


def _normal_map(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column's quantiles, and for each mostly its normal score, in the units of the bulk.

    Ranks alone would close a gap between two clusters, so a share of the clipped value itself is kept.
    """
    knots = np.quantile(values.astype(float), scipy.special.ndtr(_NORMAL_SCORES), method="nearest")
    _, tie, tie_sizes = np.unique(knots, return_inverse=True, return_counts=True)
    by_rank = (np.bincount(tie, _NORMAL_SCORES) / tie_sizes)[tie]
    deviation = _bulk_widths(_sample_of(values[:, None]))[0] / _DEVIATIONS_IN_BULK
    by_value = np.clip(
        (knots - np.median(knots)) / deviation, _NORMAL_SCORES[0], _NORMAL_SCORES[-1]
    )
    return knots, deviation * ((1 - _LINEAR_SHARE) * by_rank + _LINEAR_SHARE * by_value)
