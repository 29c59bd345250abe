"""Principal components, scaled to the range of an encoding's angles."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.special

from qcompile.learn.tails import Tails
from qcompile.machine import one_blas_thread, slices, thread_map

_WIDEST_COVARIANCE = 3072
_CELLS_AT_ONCE = 1 << 21
_STORED_FIELDS = ("mean", "axes", "low", "span", "deviation")


def _row_blocks(features: np.ndarray) -> list[slice]:
    return slices(len(features), max(1024, _CELLS_AT_ONCE // features.shape[1]))


def _principal_axes(features: np.ndarray, mean: np.ndarray, count: int) -> np.ndarray:
    """scikit-learn's components, signs included, less those along which the rows do not vary."""
    rows, columns = features.shape
    count = min(count, rows, columns)
    # Bytes have few digits, so float32 holds their leading components.
    precision = np.float32 if features.itemsize == 1 and 10 * count <= columns else np.float64
    centre = mean.astype(precision)
    if columns <= min(
        rows, _WIDEST_COVARIANCE
    ):  # A block at a time, where scikit-learn would copy all rows as floats.

        def scatter(block: slice) -> np.ndarray:
            centred = np.subtract(features[block], centre, dtype=precision)
            return centred.T @ centred

        covariance = sum(thread_map(scatter, _row_blocks(features)), np.zeros((columns, columns)))
        variances, vectors = scipy.linalg.eigh(
            covariance, subset_by_index=(columns - count, columns - 1)
        )
        variances, axes = variances[::-1], vectors.T[::-1]
    else:
        from sklearn.decomposition import PCA

        with np.errstate(invalid="ignore"):
            analysis = PCA(count, copy=False, random_state=0).fit(
                np.subtract(features, centre, dtype=precision)
            )
        variances, axes = analysis.singular_values_**2, analysis.components_.astype(float)
    axes = axes[
        : max(
            1,
            np.count_nonzero(
                variances > 4 * np.sqrt(columns) * np.finfo(precision).eps * variances[0]
            ),
        )
    ]
    return axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]


def _components(features: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    if not axes.size:
        return features - mean
    with one_blas_thread():
        blocks = slices(len(features), max(16, _CELLS_AT_ONCE // 32 // features.shape[1]) * 4)
        return np.concatenate(
            list(thread_map(lambda block: (features[block] - mean) @ axes.T, blocks))
        )


@dataclass(frozen=True)
class Projection:
    """Fitted on training rows alone."""

    mean: np.ndarray
    axes: np.ndarray  # (components, columns); empty where the columns are used as they are
    low: np.ndarray
    span: np.ndarray
    deviation: np.ndarray
    tails: Tails  # drawn in before all else

    @classmethod
    def fit(
        cls, features: np.ndarray, components: int | None, keep_tails: bool = False
    ) -> tuple["Projection", np.ndarray]:
        """The projection onto at most that many components (None keeps the columns), and these rows' components."""
        tails = Tails.none() if keep_tails else Tails.fit(features)
        features = tails.drawn_in(features)
        mean = features.mean(axis=0, dtype=float)
        with one_blas_thread():
            axes = (
                np.zeros((0, 0))
                if components is None
                else _principal_axes(features, mean, components)
            )
        projected = _components(features, mean, axes)
        low, span = projected.min(axis=0), np.ptp(projected, axis=0)
        return cls(mean, axes, low, span, projected.std(axis=0), tails), projected

    def arrays(self) -> dict[str, np.ndarray]:
        """What `from_arrays` takes."""
        arrays = {name: getattr(self, name) for name in _STORED_FIELDS}
        if len(self.tails.columns):
            arrays |= {f"tail_{name}": array for name, array in vars(self.tails).items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Projection":
        """A stored projection."""
        tails = Tails.none()
        if "tail_columns" in arrays:
            tails = Tails(arrays["tail_columns"], arrays["tail_knots"], arrays["tail_images"])
        return cls(**{name: arrays[name] for name in _STORED_FIELDS}, tails=tails)

    def components(self, features: np.ndarray) -> np.ndarray:
        return _components(self.tails.drawn_in(features), self.mean, self.axes)

    def scaled(
        self, components: np.ndarray, spread: float | None = None, precision: type = np.float32
    ) -> np.ndarray:
        """Values from 0 to 1: min-max and clip, or Φ(spread·c/σ), which uses more of the range."""
        varies = self.span > 0
        if spread is None:
            values = np.clip((components - self.low) / np.where(varies, self.span, np.inf), 0, 1)
        else:
            values = scipy.special.ndtr(
                spread * components / np.where(varies, self.deviation, np.inf)
            )
        return values.astype(
            precision
        )  # Rounding hides the last bits, which differ with how rows are grouped.


def repeated_to(values: np.ndarray, width: int) -> np.ndarray:
    """With fewer columns than the circuit has angles, the columns repeat in order."""
    return values[:, np.arange(width) % values.shape[1]]
