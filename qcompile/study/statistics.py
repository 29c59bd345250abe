"""The OQMD paper's statistics. What a sample cannot tell, such as the normality of a constant, is None."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

_CONFIDENCE = 0.95
_MOST_FOR_SHAPIRO = 5000


def _is_constant(values: np.ndarray) -> bool:
    return bool(np.ptp(values) < 1e-12)


def summary(sample: Sequence[float]) -> dict[str, Any]:
    """The mode is the lowest of the commonest values, and the interval is Student's for the mean."""
    values = np.asarray(sample, float)
    mean, varies = float(values.mean()), not _is_constant(values)
    interval = stats.t.interval(_CONFIDENCE, len(values) - 1, mean, stats.sem(values)) if varies else (mean, mean)
    return {
        "fits": len(values),
        "peak": float(values.max()),
        "mean": mean,
        "median": float(np.median(values)),
        "mode": float(stats.mode(values.round(12)).mode),
        "sd": float(values.std(ddof=1)) if varies else 0.0,
        "interval": [float(end) for end in interval] if len(values) > 1 else None,
        "shapiro_p": float(stats.shapiro(values[:_MOST_FOR_SHAPIRO]).pvalue) if varies and len(values) > 2 else None,
    }


def contrast(control: Sequence[float], treated: Sequence[float]) -> dict[str, Any]:
    """Welch's interval for the gain in the mean, and the two-sided Mann–Whitney U with its rank-biserial r."""
    first, second = np.asarray(control, float), np.asarray(treated, float)
    gain, interval = float(second.mean() - first.mean()), None
    if min(len(first), len(second)) > 1:
        variances = np.array([0 if _is_constant(values) else stats.sem(values) ** 2 for values in (first, second)])
        interval = [gain, gain]
        if variances.any():
            freedom = variances.sum() ** 2 / (variances**2 / [len(first) - 1, len(second) - 1]).sum()
            interval = [float(end) for end in stats.t.interval(_CONFIDENCE, freedom, gain, np.sqrt(variances.sum()))]
    pairs = len(first) * len(second)
    u, p = (pairs / 2, 1.0) if _is_constant(np.concatenate([first, second])) else stats.mannwhitneyu(second, first)
    return {
        "mean_gain": gain,
        "interval": interval,
        "peak_gain": float(second.max() - first.max()),
        "u": float(u),
        "p": float(p),
        "effect_size": float(2 * u / pairs - 1),
    }


def wilson(accuracy: float, rows: int) -> list[float]:
    """Wilson's interval for an accuracy on that many rows."""
    interval = stats.binomtest(round(accuracy * rows), rows).proportion_ci(_CONFIDENCE, method="wilson")
    return [float(interval.low), float(interval.high)]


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
    return {"slope": float(line.slope), "intercept": float(line.intercept), "r": float(line.rvalue), "p": p}
