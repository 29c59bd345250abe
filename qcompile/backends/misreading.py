"""Readout errors on distributions of outcomes: applied, or undone."""

import numpy as np


def misread(outcomes: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Return the (rows, 2^bits) distributions after each bit k flips with the chance `rates[k]`."""
    for bit, rate in enumerate(rates.astype(outcomes.dtype)):
        pairs = outcomes.reshape(-1, 2, 1 << bit)  # The middle axis is this bit's value.
        flipped = pairs[:, ::-1]
        outcomes = (pairs + rate * (flipped - pairs)).reshape(outcomes.shape)
    return outcomes


def mitigated(outcomes: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Return the distributions that `misread` would turn into these. Entries may be negative."""
    # The inverse of a flip is again a flip, with a negative rate.
    inverse_rates = -rates / (1 - 2 * rates)
    return misread(outcomes, inverse_rates)
