"""The OQMD paper's statistics. What a sample cannot tell, such as the normality of a constant, is None."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

_CONFIDENCE = 0.95
_MOST_FOR_SHAPIRO = 5000


def _is_constant(values: np.ndarray) -> bool:
    return bool(np.ptp(values) < 1e-12)


def _within(interval: Sequence[float], lowest: float) -> list[float]:
    """Student's intervals know no bounds, but an accuracy and a gain in accuracy do."""
    return [max(lowest, float(interval[0])), min(1.0, float(interval[1]))]


def wilson(accuracy: float, rows: int) -> list[float]:
    """Wilson's interval for an accuracy on that many rows."""
    interval = stats.binomtest(round(accuracy * rows), rows).proportion_ci(
        _CONFIDENCE, method="wilson"
    )
    return [float(interval.low), float(interval.high)]


def wilson_interval(right: np.ndarray) -> list[float]:
    """The same, from whether each row was right."""
    return wilson(float(right.mean()), len(right))


def mean_interval(accuracies: Sequence[float]) -> list[float] | None:
    """Student's, cut off at 0 and 1."""
    values = np.asarray(accuracies, float)
    if len(values) < 2:
        return None
    mean = values.mean()
    if _is_constant(values):
        return _within((mean, mean), 0.0)
    return _within(stats.t.interval(_CONFIDENCE, len(values) - 1, mean, stats.sem(values)), 0.0)


def summary(accuracies: Sequence[float]) -> dict[str, Any]:
    """The mode is the lowest of the commonest values."""
    values = np.asarray(accuracies, float)
    varies = not _is_constant(values)
    return {
        "fits": len(values),
        "peak": float(values.max()),
        "mean": float(values.mean()),
        "median": float(np.median(values)),
        "mode": float(stats.mode(values.round(12)).mode),
        "sd": float(values.std(ddof=1)) if varies else 0.0,
        "interval": mean_interval(accuracies),
        "shapiro_p": float(stats.shapiro(values[:_MOST_FOR_SHAPIRO]).pvalue)
        if varies and len(values) > 2
        else None,
    }


def contrast(control: Sequence[float], treated: Sequence[float]) -> dict[str, Any]:
    """Welch's interval for the gain in the mean, and the two-sided Mann–Whitney U with its rank-biserial r."""
    first, second = np.asarray(control, float), np.asarray(treated, float)
    gain, interval = float(second.mean() - first.mean()), None
    if min(len(first), len(second)) > 1:
        variances = np.array(
            [0 if _is_constant(values) else stats.sem(values) ** 2 for values in (first, second)]
        )
        interval = [gain, gain]
        if variances.any():
            freedom = (
                variances.sum() ** 2 / (variances**2 / [len(first) - 1, len(second) - 1]).sum()
            )
            interval = _within(
                stats.t.interval(_CONFIDENCE, freedom, gain, np.sqrt(variances.sum())), -1.0
            )
    pairs = len(first) * len(second)
    u, p = (
        (pairs / 2, 1.0)
        if _is_constant(np.concatenate([first, second]))
        else stats.mannwhitneyu(second, first)
    )
    return {
        "mean_gain": gain,
        "interval": interval,
        "peak_gain": float(second.max() - first.max()),
        "u": float(u),
        "p": float(p),
        "effect_size": float(2 * u / pairs - 1),
    }


def against_chance(accuracy: float, rows: int, chance: float) -> float:
    """The one-sided binomial p of doing at least this well by guessing."""
    return float(stats.binom.sf(round(accuracy * rows) - 1, rows, chance))


def trend(x: Sequence[float], y: Sequence[float]) -> dict[str, float | None] | None:
    """The least-squares line and Pearson's r."""
    if _is_constant(np.asarray(x, float)):
        return None
    if _is_constant(np.asarray(y, float)):
        return {"slope": 0.0, "intercept": float(y[0]), "r": None, "p": None}
    line = stats.linregress(x, y)
    p = float(line.pvalue) if len(x) > 2 else None
    return {
        "slope": float(line.slope),
        "intercept": float(line.intercept),
        "r": float(line.rvalue),
        "p": p,
    }
