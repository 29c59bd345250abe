"""The statistics that the OQMD paper gives for samples of accuracies.

Every result can be written as JSON. Intervals are [low, high] lists at 95% confidence. What a
sample cannot tell, such as the normality of a constant, is None.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from scipy import stats

from qcompile.learn.classification import CONFIDENCE

_FEWEST_FOR_SHAPIRO = 3
_MOST_FOR_SHAPIRO = 5000  # SciPy's p is not accurate for more.
_DIGITS = 12  # Accuracies that differ only after this many decimals are the same.


class Summary(TypedDict):
    """A description of one sample of accuracies."""

    fits: int  # the size of the sample
    peak: float
    mean: float
    median: float
    mode: float  # the lowest of the commonest values
    sd: float
    interval: list[float] | None  # Student's, for the mean
    shapiro_p: float | None  # small if the sample is not normal


class Contrast(TypedDict):
    """How much more accurate a treated sample is than its control."""

    mean_gain: float
    interval: list[float] | None  # Welch's, for the mean gain
    peak_gain: float
    u: float  # Mann–Whitney's U: the pairs that the treated sample wins, with half for a tie
    p: float  # two-sided, from U
    effect_size: float  # the rank-biserial r, from −1 to 1


class Trend(TypedDict):
    """A least-squares line."""

    slope: float
    intercept: float
    r: float | None  # Pearson's
    p: float | None  # two-sided, against a slope of 0


def _is_constant(values: np.ndarray) -> bool:
    return bool(np.ptp(values) < 10.0**-_DIGITS)


def _clipped(interval: Sequence[float], lowest: float) -> list[float]:
    """Cut an interval off at `lowest` and 1, the bounds of an accuracy or of a gain in accuracy."""
    low, high = interval
    return [max(lowest, float(low)), min(1.0, float(high))]


def _student_interval(values: np.ndarray) -> Sequence[float]:
    """Return Student's interval for the mean of values that vary."""
    return stats.ttest_1samp(values, popmean=0).confidence_interval(CONFIDENCE)


def mean_interval(accuracies: Sequence[float]) -> list[float] | None:
    """Return Student's t interval for the mean accuracy, or None for fewer than two accuracies.

    An accuracy lies between 0 and 1, so the interval is cut off there.
    """
    values = np.asarray(accuracies, float)
    if len(values) < 2:
        return None
    if _is_constant(values):
        mean = values.mean()
        return _clipped((mean, mean), lowest=0.0)
    return _clipped(_student_interval(values), lowest=0.0)


def summary(accuracies: Sequence[float]) -> Summary:
    """Describe a sample of one or more accuracies."""
    values = np.asarray(accuracies, float)
    varies = not _is_constant(values)
    shapiro_p = None
    if varies and len(values) >= _FEWEST_FOR_SHAPIRO:
        shapiro_p = float(stats.shapiro(values[:_MOST_FOR_SHAPIRO]).pvalue)
    return Summary(
        fits=len(values),
        peak=float(values.max()),
        mean=float(values.mean()),
        median=float(np.median(values)),
        mode=float(stats.mode(values.round(_DIGITS)).mode),
        sd=float(values.std(ddof=1)) if varies else 0.0,
        interval=mean_interval(accuracies),
        shapiro_p=shapiro_p,
    )


def _welch_interval(control: np.ndarray, treated: np.ndarray) -> list[float] | None:
    """Return Welch's interval for the gain in the mean, or None if a sample has just one value."""
    if min(len(control), len(treated)) < 2:
        return None
    if _is_constant(control) and _is_constant(treated):
        gain = float(treated.mean() - control.mean())
        return [gain, gain]

    # SciPy warns about a constant sample. Beside one, Welch's interval is Student's for the other.
    if _is_constant(control):
        interval = _student_interval(treated - control.mean())
    elif _is_constant(treated):
        interval = _student_interval(treated.mean() - control)
    else:
        welch = stats.ttest_ind(treated, control, equal_var=False)
        interval = welch.confidence_interval(CONFIDENCE)
    return _clipped(interval, lowest=-1.0)


def contrast(control: Sequence[float], treated: Sequence[float]) -> Contrast:
    """Compare two independent samples of accuracies, by Welch's t and Mann–Whitney's U."""
    control_values = np.asarray(control, float)
    treated_values = np.asarray(treated, float)
    pairs = len(control) * len(treated)
    if _is_constant(np.concatenate([control_values, treated_values])):
        u = pairs / 2  # Every pair is a tie.
        p = 1.0
    else:
        u, p = stats.mannwhitneyu(treated_values, control_values)
    return Contrast(
        mean_gain=float(treated_values.mean() - control_values.mean()),
        interval=_welch_interval(control_values, treated_values),
        peak_gain=float(treated_values.max() - control_values.max()),
        u=float(u),
        p=float(p),
        effect_size=float(2 * u / pairs - 1),
    )


def against_chance(accuracy: float, rows: int, chance: float) -> float:
    """Return the probability of at least this accuracy on that many rows by guessing.

    `chance` is the probability that one guess is right.
    """
    right = round(accuracy * rows)
    return float(stats.binomtest(right, rows, chance, alternative="greater").pvalue)


def trend(x: Sequence[float], y: Sequence[float]) -> Trend | None:
    """Return the least-squares line of y against x, or None if x is constant."""
    if _is_constant(np.asarray(x, float)):
        return None
    if _is_constant(np.asarray(y, float)):
        return Trend(slope=0.0, intercept=float(y[0]), r=None, p=None)
    line = stats.linregress(x, y)
    return Trend(
        slope=float(line.slope),
        intercept=float(line.intercept),
        r=float(line.rvalue),
        p=float(line.pvalue) if len(x) > 2 else None,  # Any two points lie on a line.
    )
