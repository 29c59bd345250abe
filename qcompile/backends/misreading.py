"""Readout errors on outcome distributions: applied, or undone."""

import numpy as np


def misread(outcomes: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The (rows, 2^bits) distributions after bit k flips with the chance rates[k]."""
    for bit, rate in enumerate(rates.astype(outcomes.dtype)):
        pairs = outcomes.reshape(-1, 2, 1 << bit)
        outcomes = (pairs + rate * (pairs[:, ::-1] - pairs)).reshape(outcomes.shape)
    return outcomes


def mitigated(outcomes: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The inverse of `misread`. Entries may come out negative."""
    return misread(outcomes, -rates / (1 - 2 * rates))
