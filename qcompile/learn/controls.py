"""Classical stand-ins for the reservoir's outcomes. The same readout on them shows what the quantum part earned."""

from collections.abc import Iterator

import numpy as np

from qcompile.learn.standardize import Features, chunks_of
from qcompile.machine import one_blas_thread, slices

_CELLS_A_CHUNK = 1 << 21


def without_reservoir(values: np.ndarray) -> Features:
    """The scaled components go straight to the readout, as in the paper's Table 2."""
    return Features(chunks_of(values), values.shape[1], are_outcomes=False)


def fourier_features(
    values: np.ndarray, count: int, training: np.ndarray, seed: int | None
) -> Features:
    """`count` random features of an RBF kernel whose width is set by the total variance of the rows `training`."""
    from sklearn.kernel_approximation import RBFSampler

    variance = float(values[training].var(axis=0).sum())
    generator = np.random.RandomState(np.random.MT19937(seed))
    sampler = RBFSampler(
        gamma=0.5 / max(variance, 1e-12), n_components=count, random_state=generator
    )
    sampler.fit(values[training])

    def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in slices(len(values), 1 + _CELLS_A_CHUNK // count):
            with one_blas_thread():
                block = sampler.transform(values[rows])
            yield np.arange(rows.start, rows.stop), block

    return Features(chunks, count, are_outcomes=False)
