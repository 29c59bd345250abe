"""Turns a table's columns into a few values from 0 to 1, which a circuit takes as its inputs.

Long tails are drawn in first. The rows are then projected onto their principal components, and
each component is scaled.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.special

from qcompile.learn.tails import Tails
from qcompile.machine import one_blas_thread, slices, thread_map

_MOST_COLUMNS_FOR_SCATTER = 3072
_COLUMNS_PER_LEADING_AXIS = 10  # The leading axes are the first tenth.

# The rows that a thread takes at a time. They set the order of sums, and so a result's last bits.
_SCATTER_BLOCK_CELLS = 1 << 21
_FEWEST_SCATTER_BLOCK_ROWS = 1024
_PROJECTED_BLOCK_CELLS = 1 << 18
_FEWEST_PROJECTED_BLOCK_ROWS = 64
_PROJECTED_ROWS_MULTIPLE = 4

_STORED_FIELDS = ("mean", "axes", "low", "span", "deviation")


def _axes_from_scatter(
    features: np.ndarray, centre: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues of the scatter matrix, and their eigenvectors as rows.

    The matrix is summed a block of rows at a time, where scikit-learn would copy all as floats.
    """
    rows, columns = features.shape

    def scatter_of(block: slice) -> np.ndarray:
        centred = np.subtract(features[block], centre, dtype=centre.dtype)
        return centred.T @ centred

    block_rows = max(_FEWEST_SCATTER_BLOCK_ROWS, _SCATTER_BLOCK_CELLS // columns)
    block_scatters = thread_map(scatter_of, slices(rows, block_rows))
    scatter = sum(block_scatters, np.zeros((columns, columns)))
    largest = (columns - count, columns - 1)
    eigenvalues, eigenvectors = scipy.linalg.eigh(scatter, subset_by_index=largest)
    return eigenvalues[::-1], eigenvectors.T[::-1]


def _axes_from_svd(
    features: np.ndarray, centre: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the same as `_axes_from_scatter`, for rows that are too wide for that matrix."""
    from sklearn.decomposition import PCA

    with np.errstate(invalid="ignore"):  # Constant rows make its shares of the variance 0/0.
        centred = np.subtract(features, centre, dtype=centre.dtype)
        analysis = PCA(count, copy=False, random_state=0).fit(centred)
    return analysis.singular_values_**2, analysis.components_.astype(float)


def _principal_axes(features: np.ndarray, mean: np.ndarray, count: int) -> np.ndarray:
    """Return scikit-learn's first `count` components, less those along which no row varies."""
    rows, columns = features.shape
    count = min(count, rows, columns)

    # Bytes have few digits, so float32 holds their leading components.
    are_bytes = features.itemsize == 1
    are_leading = _COLUMNS_PER_LEADING_AXIS * count <= columns
    precision = np.float32 if are_bytes and are_leading else np.float64
    centre = mean.astype(precision)
    if columns <= min(rows, _MOST_COLUMNS_FOR_SCATTER):
        eigenvalues, axes = _axes_from_scatter(features, centre, count)
    else:
        eigenvalues, axes = _axes_from_svd(features, centre, count)

    # Scaling would blow an axis that holds only rounding up to an input's whole range.
    rounding = 4 * np.sqrt(columns) * np.finfo(precision).eps * eigenvalues[0]
    varying = np.count_nonzero(eigenvalues > rounding)
    axes = axes[: max(1, varying)]

    # As in scikit-learn, each axis points so that its largest entry is positive.
    largest_entries = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
    return axes * np.sign(largest_entries)[:, None]


def _project(features: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the centred rows' components along the axes or, with no axes, the centred rows."""
    if not axes.size:
        return features - mean

    def project_block(block: slice) -> np.ndarray:
        return (features[block] - mean) @ axes.T

    block_rows = max(_FEWEST_PROJECTED_BLOCK_ROWS, _PROJECTED_BLOCK_CELLS // features.shape[1])
    block_rows -= block_rows % _PROJECTED_ROWS_MULTIPLE
    with one_blas_thread():
        blocks = list(thread_map(project_block, slices(len(features), block_rows)))
    return np.concatenate(blocks)


@dataclass(frozen=True)
class Projection:
    """The map from a table's rows to scaled components. It is fitted on training rows alone.

    Attributes
    ----------
    mean : ndarray, shape (columns,)
        Each column's mean, once the tails are drawn in.
    axes : ndarray, shape (components, columns)
        The principal axes. The array is empty if the columns are used as they are.
    low, span, deviation : ndarray, shape (components,)
        Each component's least value, range and standard deviation.
    tails : Tails
        The map that draws in long tails, before all else.
    """

    mean: np.ndarray
    axes: np.ndarray
    low: np.ndarray
    span: np.ndarray
    deviation: np.ndarray
    tails: Tails

    @classmethod
    def fit(
        cls, features: np.ndarray, components: int | None, keep_tails: bool = False
    ) -> tuple[Projection, np.ndarray]:
        """Fit a projection to the training rows.

        Parameters
        ----------
        features : ndarray, shape (rows, columns)
            The training rows.
        components : int or None
            The most principal components to keep. None keeps the columns themselves.
        keep_tails : bool
            Whether long tails are left as they are.

        Returns
        -------
        projection : Projection
            The fitted projection.
        components : ndarray, shape (rows, components)
            These rows' components, not yet scaled.
        """
        tails = Tails.none() if keep_tails else Tails.fit(features)
        features = tails.drawn_in(features)
        mean = features.mean(axis=0, dtype=float)
        if components is None:
            axes = np.zeros((0, 0))
        else:
            with one_blas_thread():
                axes = _principal_axes(features, mean, components)

        projected = _project(features, mean, axes)
        projection = cls(
            mean=mean,
            axes=axes,
            low=projected.min(axis=0),
            span=np.ptp(projected, axis=0),
            deviation=projected.std(axis=0),
            tails=tails,
        )
        return projection, projected

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the named arrays to store, from which `from_arrays` makes the projection again."""
        arrays = {name: getattr(self, name) for name in _STORED_FIELDS}
        if len(self.tails.columns):
            arrays["tail_columns"] = self.tails.columns
            arrays["tail_knots"] = self.tails.knots
            arrays["tail_images"] = self.tails.images
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Projection:
        """Return the projection whose `arrays()` were stored. Other names are ignored."""
        tails = Tails.none()
        if "tail_columns" in arrays:
            tails = Tails(arrays["tail_columns"], arrays["tail_knots"], arrays["tail_images"])
        stored = {name: arrays[name] for name in _STORED_FIELDS}
        return cls(**stored, tails=tails)

    def components(self, features: np.ndarray) -> np.ndarray:
        """Return the components of any rows, not yet scaled."""
        return _project(self.tails.drawn_in(features), self.mean, self.axes)

    def scaled(
        self, components: np.ndarray, spread: float | None = None, precision: type = np.float32
    ) -> np.ndarray:
        """Scale components to values from 0 to 1.

        Parameters
        ----------
        components : ndarray, shape (rows, components)
            What `components` or `fit` returned.
        spread : float or None
            None maps the training rows' range onto 0 to 1, and clips what lies outside it. A
            number gives Φ(spread · component / deviation), where Φ is the normal distribution
            function. That uses more of the range.
        precision : type
            The type of the result. Rounding to float32 hides the last bits, which differ with how
            the rows are grouped.
        """
        # A constant component is divided by infinity, so that it stays constant on new rows.
        varies = self.span > 0
        if spread is None:
            span = np.where(varies, self.span, np.inf)
            values = np.clip((components - self.low) / span, 0, 1)
        else:
            deviation = np.where(varies, self.deviation, np.inf)
            values = scipy.special.ndtr(spread * components / deviation)
        return values.astype(precision)


def repeated_to(values: np.ndarray, width: int) -> np.ndarray:
    """Return `width` columns. If `values` has fewer, its columns repeat in order."""
    columns = np.arange(width) % values.shape[1]
    return values[:, columns]
