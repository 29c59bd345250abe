"""Classical features that stand in for a reservoir's outcomes.

The same readout is trained on them, and the difference in accuracy is what the circuit earned.
"""

from collections.abc import Iterator

import numpy as np

from qcompile.learn.standardize import Features, chunks_of
from qcompile.machine import one_blas_thread, slices

_CELLS_PER_CHUNK = 1 << 21
_LEAST_VARIANCE = 1e-12  # Constant rows still get a kernel of some width.


def without_reservoir(values: np.ndarray) -> Features:
    """Return the scaled components themselves as features, as in the reservoir paper's Table 2."""
    return Features(chunks_of(values), values.shape[1], are_outcomes=False)


def fourier_features(
    values: np.ndarray, count: int, training: np.ndarray, seed: int | None
) -> Features:
    """Return random Fourier features of an RBF kernel, which are made a chunk at a time.

    Parameters
    ----------
    values : ndarray, shape (rows, components)
        The scaled components of all rows.
    count : int
        The number of features.
    training : ndarray of int
        The numbers of the training rows. Their total variance sets the kernel's width.
    seed : int or None
        Seeds the random frequencies and phases.
    """
    from sklearn.kernel_approximation import RBFSampler

    training_values = values[training]
    variance = float(training_values.var(axis=0).sum())
    gamma = 0.5 / max(variance, _LEAST_VARIANCE)
    generator = np.random.RandomState(np.random.MT19937(seed))
    sampler = RBFSampler(gamma=gamma, n_components=count, random_state=generator)
    sampler.fit(training_values)

    def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rows_per_chunk = 1 + _CELLS_PER_CHUNK // count
        for rows in slices(len(values), rows_per_chunk):
            with one_blas_thread():
                block = sampler.transform(values[rows])
            yield np.arange(rows.start, rows.stop), block

    return Features(chunks, count, are_outcomes=False)
