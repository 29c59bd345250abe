"""Whether one classifier beats another on the same rows."""

from typing import TypedDict

import numpy as np
from scipy import stats

from qcompile.learn.classification import CONFIDENCE


class PairedDifference(TypedDict):
    """The second classifier's accuracy less the first's."""

    difference: float
    interval: list[float]
    p: float  # McNemar's, exact


def paired(first: np.ndarray, second: np.ndarray) -> PairedDifference:
    """Compare two classifiers by whether each got each row right.

    The 95% interval is Agresti and Min's, which keeps a width when the two never differ.
    """
    gained = int((second & ~first).sum())
    lost = int((first & ~second).sum())
    rows = len(first)
    # Their method adds half a row to each of the four kinds of pair.
    padded_rows = rows + 2
    centre = (gained - lost) / padded_rows
    quantile = stats.norm.ppf((1 + CONFIDENCE) / 2)
    margin = quantile * np.sqrt(gained + lost + 1 - (gained - lost) * centre) / padded_rows
    p = stats.binomtest(gained, gained + lost).pvalue if gained + lost else 1.0
    return PairedDifference(
        difference=(gained - lost) / rows,
        interval=[max(-1.0, float(centre - margin)), min(1.0, float(centre + margin))],
        p=float(p),
    )
