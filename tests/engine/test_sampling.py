import numpy as np
import pytest
from scipy.stats import chisquare

from qcompile.engine.sampling import row_streams, sample_counts, sample_shots


@pytest.mark.parametrize("outcomes", [2, 7, 32, 33])
def test_counts_are_those_of_the_listed_shots_and_fit_the_chances(outcomes):
    chances = np.random.default_rng(outcomes).dirichlet(np.ones(outcomes) * 5, 3)
    streams = row_streams(chances, 0)
    counts = sample_counts(chances, streams, 5000)
    listed = [np.bincount(row, minlength=outcomes) for row in sample_shots(chances, streams, 5000)]
    np.testing.assert_array_equal(counts, listed)
    assert chisquare(counts.ravel(), 5000 * chances.ravel()).pvalue > 1e-3
