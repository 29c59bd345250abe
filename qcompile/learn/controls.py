"""Classical stand-ins for the reservoir, scored by the same readout, to show what the quantum part earned."""

import numpy as np

from qcompile.learn.labels import Labels
from qcompile.learn.linear import LinearReadout
from qcompile.learn.standardize import Chunks, chunks_of
from qcompile.learn.training import Evaluation, Schedule
from qcompile.machine import one_blas_thread, slices


def _evaluated(chunks: Chunks, labels: Labels, schedule: Schedule) -> Evaluation:
    evaluation = LinearReadout.fit(chunks, labels, schedule)[1]
    assert evaluation
    return evaluation


def without_reservoir(values: np.ndarray, labels: Labels, schedule: Schedule) -> Evaluation:
    """The scaled components go straight to the readout, as in the paper's Table 2."""
    return _evaluated(chunks_of(values), labels, schedule)


def fourier_features(values: np.ndarray, count: int, labels: Labels, schedule: Schedule) -> Evaluation:
    """`count` random features of an RBF kernel whose width is set by the training rows' total variance."""
    from sklearn.kernel_approximation import RBFSampler

    training = values[labels.training]
    gamma = 0.5 / max(float(training.var(axis=0).sum()), 1e-12)
    sampler = RBFSampler(
        gamma=gamma, n_components=count, random_state=np.random.RandomState(np.random.MT19937(schedule.seed))
    )
    sampler.fit(training)
    blocks = slices(len(values), 1 + (1 << 21) // count)
    with one_blas_thread():
        return _evaluated(
            lambda: ((np.arange(rows.start, rows.stop), sampler.transform(values[rows])) for rows in blocks),
            labels,
            schedule,
        )
