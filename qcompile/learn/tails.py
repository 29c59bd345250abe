"""Keeps outliers and heavy tails from squeezing a column's other values into a sliver of an angle.

A column's *bulk* is the middle 80% of its values, and its *stretch* is its whole range over the
width of its bulk. A normal column has a stretch of about 3. A table is left as it is unless one of
its columns is stretched tenfold. Then each long-tailed column is mapped to about a normal
distribution, which keeps the order of its values.
"""

from dataclasses import dataclass

import numpy as np
import scipy.special

_WILD_STRETCH = 10
_LONG_STRETCH = 4  # In a table that has a wild column, milder tails are drawn in too.
_TAIL_SHARE = 0.1  # The share of the values on each side of the bulk.
_FEWEST_VALUES = 10  # Fewer values cannot tell a tail from a bulk.
_SAMPLED_ROWS = 4096
_NORMAL_SCORES = np.linspace(-3, 3, 61)  # A map has a knot at the quantile of each.
_LINEAR_SHARE = 0.2  # How much of a mapped value comes from the value itself, and not its rank.
_DEVIATIONS_IN_BULK = 2 * scipy.special.ndtri(1 - _TAIL_SHARE)  # For a normal column.


@dataclass(frozen=True)
class Tails:
    """A rising, piecewise linear map for each long-tailed column.

    A map is flat beyond its first and last knot.

    Attributes
    ----------
    columns : ndarray of int
        The numbers of the columns that are mapped.
    knots : ndarray, shape (columns, knots)
        The values at which each map bends.
    images : ndarray, shape (columns, knots)
        What each knot becomes.
    """

    columns: np.ndarray
    knots: np.ndarray
    images: np.ndarray

    @classmethod
    def none(cls) -> Tails:
        """Return the map that changes nothing."""
        return cls(np.zeros(0, np.int64), np.zeros((0, 0)), np.zeros((0, 0)))

    @classmethod
    def fit(cls, features: np.ndarray) -> Tails:
        """Find the long-tailed columns of these training rows, and fit a map to each."""
        return cls.of_columns(features, long_tailed_columns(features))

    @classmethod
    def of_columns(cls, features: np.ndarray, columns: np.ndarray) -> Tails:
        """Fit a map to each of these columns of the training rows, which makes it about normal."""
        if not len(columns):
            return cls.none()
        maps = [_normal_map(features[:, column]) for column in columns]
        knots = np.array([column_knots for column_knots, _ in maps])
        images = np.array([column_images for _, column_images in maps])

        # An earlier scaler has shrunk the bulk to make room for the tail, and PCA would then pass
        # the column over. So each column gets its former deviation back, up to that of the widest.
        deviations = cls(columns, knots, images).drawn_in(features).std(axis=0)
        former = features[:, columns].std(axis=0, dtype=float)
        wanted = np.minimum(former, deviations.max())
        present = np.maximum(deviations[columns], np.finfo(float).tiny)
        growth = wanted / present
        return cls(columns, knots, images * growth[:, None])

    def drawn_in(self, features: np.ndarray) -> np.ndarray:
        """Return the rows with their tails drawn in. With no map, they are not even copied."""
        if not len(self.columns):
            return features
        mapped = features.astype(float)
        for column, knots, images in zip(self.columns, self.knots, self.images, strict=True):
            mapped[:, column] = np.interp(features[:, column], knots, images)
        return mapped


def long_tailed_columns(features: np.ndarray) -> np.ndarray:
    """Return the numbers of the columns whose tails `Tails.fit` draws in."""
    if features.itemsize == 1:  # Bytes, such as pixels, have no room for a tail.
        return np.zeros(0, np.int64)
    bulks = _bulk_widths(_sample_of(features))
    ranges = features.max(axis=0).astype(float) - features.min(axis=0)
    stretches = ranges / bulks
    has_wild_column = stretches.max() > _WILD_STRETCH
    if not has_wild_column:
        return np.zeros(0, np.int64)
    return np.flatnonzero(stretches > _LONG_STRETCH)


def _sample_of(features: np.ndarray) -> np.ndarray:
    """Return few enough rows to sort quickly. The same table always gives the same ones."""
    if len(features) <= _SAMPLED_ROWS:
        return features
    chosen = np.random.default_rng(0).choice(len(features), _SAMPLED_ROWS, replace=False)
    return features[chosen]


def _at_ranks(ordered: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return one value of each sorted column, from that column's own rank."""
    return ordered[ranks, np.arange(ordered.shape[1])]


def _bulk_widths(rows: np.ndarray) -> np.ndarray:
    """Return the width of each column's bulk, or infinity if it has too few values to tell a tail.

    Values equal to the median are not counted, so that a column that is mostly 0 is judged by its
    other values.
    """
    ordered = np.sort(rows, axis=0)
    median = ordered[len(ordered) // 2]
    below = np.count_nonzero(ordered < median, axis=0)
    above = np.count_nonzero(ordered > median, axis=0)
    counted = below + above

    trimmed = (_TAIL_SHARE * counted).astype(int)
    bulk_top = _at_ranks(ordered, -1 - trimmed).astype(float)
    widths = bulk_top - _at_ranks(ordered, trimmed)
    is_measurable = (counted >= _FEWEST_VALUES) & (widths > 0)
    widths = np.where(is_measurable, widths, np.inf)
    return np.minimum(widths, _widths_beside_codes(ordered))


def _widths_beside_codes(ordered: np.ndarray) -> np.ndarray:
    """Return the width of each sorted column's bulk once its codes are set aside.

    A code such as −999 for a missing value may fill more rows than the bulk leaves out. The least
    or greatest value is taken for a code if it lies far from all the inner values, which are those
    between the two. A column with no code gets infinity.
    """
    least = ordered[0]
    greatest = ordered[-1]
    at_least = np.count_nonzero(ordered == least, axis=0)
    at_greatest = np.count_nonzero(ordered == greatest, axis=0)
    inner = len(ordered) - at_least - at_greatest

    # The ranks of the first and last inner value. With too few, both are 0, and so is the width.
    are_enough = inner >= max(_FEWEST_VALUES, _TAIL_SHARE * len(ordered))
    first = np.where(are_enough, at_least, 0)
    last = np.where(are_enough, at_least + inner - 1, 0)

    trimmed = (_TAIL_SHARE * (last - first)).astype(int)
    bulk_top = _at_ranks(ordered, last - trimmed).astype(float)
    widths = bulk_top - _at_ranks(ordered, first + trimmed)

    gap_below = _at_ranks(ordered, first) - least.astype(float)
    gap_above = greatest - _at_ranks(ordered, last).astype(float)
    has_code = (widths > 0) & (np.maximum(gap_below, gap_above) > _WILD_STRETCH * widths)
    return np.where(has_code, widths, np.inf)


def _normal_map(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the knots and the images of one column's map.

    The knots are quantiles. An image is mostly its knot's normal score, in the units of the bulk.
    Ranks alone would close a gap between two clusters, so a share of the clipped value is kept.
    """
    levels = scipy.special.ndtr(_NORMAL_SCORES)
    knots = np.quantile(values.astype(float), levels, method="nearest")

    # Equal knots must have one image, so they share the mean of their scores.
    _, tie_of_knot, tie_sizes = np.unique(knots, return_inverse=True, return_counts=True)
    tie_scores = np.bincount(tie_of_knot, _NORMAL_SCORES) / tie_sizes
    by_rank = tie_scores[tie_of_knot]

    bulk_width = _bulk_widths(_sample_of(values[:, None]))[0]
    deviation = bulk_width / _DEVIATIONS_IN_BULK
    standardised = (knots - np.median(knots)) / deviation
    by_value = np.clip(standardised, _NORMAL_SCORES[0], _NORMAL_SCORES[-1])

    scores = (1 - _LINEAR_SHARE) * by_rank + _LINEAR_SHARE * by_value
    return knots, deviation * scores
