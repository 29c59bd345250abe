"""The OQMD fits of one or more records, grouped and tested as the paper does.

A *fit* is one training from one start. Its *code* names the rotations that OQMD adds before the
measurement, and a *control* is a fit with none. The *ladder* is the gain of OQMD over its controls
as the circuit's CNOTs grow in number, and each number of CNOTs is a *rung* of it.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

from qcompile.analysis import statistics
from qcompile.circuits.oqmd import CONTROL
from qcompile.errors import InputError, unknown
from qcompile.phrases import value_text
from qcompile.runner.stored_point import StoredPoint

# A fit's measures, with its point's settings. Any of these keys can group fits, so they are open.
Fit = dict[str, Any]
CODE = "model.rotations"
CNOTS = "cnots"

_OTHER_CIRCUIT_KEYS = (
    "model.circuit",
    "model.inputs",
    "model.input_range",
    "model.projection",
    "model.layers",
)
_SIGNIFICANT_P = 0.001
_OWN_CIRCUIT = "own circuit"  # the code of a fit that is neither OQMD nor its control


class Group(NamedTuple):
    """The fits that have the same values for some keys, and those keys with their values."""

    settings: dict[str, Any]
    fits: list[Fit]


class FitSummary(statistics.Summary):
    """A description of some fits' test accuracies, and of how they trained."""

    picked_by_loss: float  # the accuracy of the fit with the lowest training loss
    picked_chance_p: float  # the probability that guessing does as well as that fit
    above_chance: float  # the share of the fits that are significantly better than guessing
    improvement: float  # the mean rise from a fit's first accuracy to its best
    all_classes: float  # the share of the fits that predict every class for some row
    overfit: float  # the share of the fits that ended well below their best accuracy


class GroupSummary(FitSummary):
    """The description of one group, with the settings that its fits share."""

    group: dict[str, Any]


class GroupContrast(statistics.Contrast):
    """How one group's fits with rotations compare with its controls."""

    group: dict[str, Any]
    peak_gain_per_gate: float | None  # None if the rotations add no one-qubit gate
    peak_gain_per_parameter: float | None  # None if they add no weight
    control: FitSummary
    oqmd: FitSummary


class Study(TypedDict):
    """All the statistics of some fits."""

    groups: list[GroupSummary]
    contrasts: list[GroupContrast]
    # The trends of "peak_gain" and "mean_gain". There are none with fewer than two rungs.
    ladder: dict[str, statistics.Trend | None]


def _fits_of_point(point: StoredPoint) -> list[Fit]:
    """Return a point's fits, each with the point's settings and its circuit's size."""
    shared = point.settings
    if point.kind.has_fit_study:
        code = shared[CODE]
        shared[CODE] = CONTROL if code.lower() == CONTROL else code.upper()
    else:
        shared[CODE] = _OWN_CIRCUIT

    cost = point.result["written_cost"]
    shared[CNOTS] = cost["two_qubit"]
    shared["one_qubit"] = cost["one_qubit"]
    shared["weights"] = point.analysis["result"].get("weights")
    return [{**shared, **fit} for fit in point.starts]


def fits_of(points: Iterable[StoredPoint]) -> list[Fit]:
    """Return every fit of the points' circuits. A point that several records share counts once.

    Raises
    ------
    InputError
        If there is none.
    """
    fits = []
    seen_keys = set()
    for point in points:
        if point.starts and point.key not in seen_keys:
            seen_keys.add(point.key)
            fits += _fits_of_point(point)
    if not fits:
        raise InputError(
            "there are no trained circuits here: these statistics are for runs with "
            "model.kind=oqmd or variational"
        )
    return fits


def grouped(fits: list[Fit], keys: Sequence[str]) -> list[Group]:
    """Group the fits by their values for `keys`, in the order in which each group first appears.

    Raises
    ------
    InputError
        If the fits have no such key.
    """
    for key in keys:
        if not any(key in fit for fit in fits):
            raise unknown("key to group by", key, fits[0])

    groups: dict[str, Group] = {}
    for fit in fits:
        settings = {key: fit.get(key) for key in keys}
        name = value_text(list(settings.values()))  # A value may be a list, which has no hash.
        if name not in groups:
            groups[name] = Group(settings, [])
        groups[name].fits.append(fit)
    return list(groups.values())


def accuracies(fits: list[Fit]) -> list[float]:
    """Return each fit's accuracy on the test rows."""
    return [fit["accuracy"] for fit in fits]


def arms(fits: list[Fit]) -> tuple[list[Fit], list[Fit]]:
    """Split the fits into the controls and those with rotations."""
    control = [fit for fit in fits if fit[CODE] == CONTROL]
    treated = [fit for fit in fits if fit[CODE] not in (CONTROL, _OWN_CIRCUIT)]
    return control, treated


def picked(fits: list[Fit]) -> Fit:
    """Return the fit with the lowest training loss, which is the one that a user could pick.

    The peak accuracy is picked on test rows, and so flatters.
    """
    return min(fits, key=lambda fit: fit["loss"])


def _mean_of(fits: list[Fit], key: str) -> float:
    return float(np.mean([fit[key] for fit in fits]))


def _score_and_chance(fit: Fit) -> tuple[float, int, float]:
    """Return a fit's accuracy, its number of test rows, and the accuracy of chance.

    Chance is always naming the commonest class.
    """
    class_sizes = [sum(row) for row in fit["confusion"]]
    rows = sum(class_sizes)
    return fit["accuracy"], rows, max(class_sizes) / rows


def _share_above_chance(fits: list[Fit]) -> float:
    """Return the share of the fits that do significantly better than guessing."""
    # Thousands of fits have only a few different scores, so each score is tested once.
    scores = [_score_and_chance(fit) for fit in fits]
    p_values = {score: statistics.against_chance(*score) for score in set(scores)}
    return float(np.mean([p_values[score] < _SIGNIFICANT_P for score in scores]))


def _summary(fits: list[Fit]) -> FitSummary:
    best = picked(fits)
    return {
        **statistics.summary(accuracies(fits)),
        "picked_by_loss": best["accuracy"],
        "picked_chance_p": statistics.against_chance(*_score_and_chance(best)),
        "above_chance": _share_above_chance(fits),
        "improvement": _mean_of(fits, "improvement"),
        "all_classes": _mean_of(fits, "all_classes"),
        "overfit": _mean_of(fits, "overfit"),
    }


def _gain_per(key: str, gain: float, control: list[Fit], treated: list[Fit]) -> float | None:
    """Return the gain over what the rotations add to the count `key`, or None if they add none."""
    added = _mean_of(treated, key) - _mean_of(control, key)
    return gain / added if added > 0 else None


def _contrasts(fits: list[Fit], keys: Sequence[str]) -> list[GroupContrast]:
    """Compare OQMD with its control in each group that has both."""
    contrasts: list[GroupContrast] = []
    for group in grouped(fits, keys):
        control, treated = arms(group.fits)
        if not control or not treated:
            continue
        contrast = statistics.contrast(accuracies(control), accuracies(treated))
        peak_gain = contrast["peak_gain"]
        contrasts.append(
            {
                "group": group.settings,
                **contrast,
                "peak_gain_per_gate": _gain_per("one_qubit", peak_gain, control, treated),
                "peak_gain_per_parameter": _gain_per("weights", peak_gain, control, treated),
                "control": _summary(control),
                "oqmd": _summary(treated),
            }
        )
    return contrasts


def _ladder(rungs: list[GroupContrast]) -> dict[str, statistics.Trend | None]:
    """Fit a line to each kind of gain against the number of CNOTs."""
    if len(rungs) < 2:
        return {}
    cnots = [rung["group"][CNOTS] for rung in rungs]
    return {
        "peak_gain": statistics.trend(cnots, [rung["peak_gain"] for rung in rungs]),
        "mean_gain": statistics.trend(cnots, [rung["mean_gain"] for rung in rungs]),
    }


def _circuit_keys(fits: list[Fit]) -> list[str]:
    """Return the paper's two keys, and any others in which the fits' circuits differ."""
    has_oqmd = any(fit[CODE] != _OWN_CIRCUIT for fit in fits)
    keys = [CNOTS, CODE] if has_oqmd else [CNOTS]
    for key in _OTHER_CIRCUIT_KEYS:
        if len({value_text(fit[key]) for fit in fits if key in fit}) > 1:
            keys.append(key)
    return keys


def study_of(fits: list[Fit], by: Sequence[str] = ()) -> Study:
    """Work out the paper's statistics.

    Parameters
    ----------
    fits : list of dict
        What `fits_of` returned.
    by : sequence of str
        The keys to group the fits by. By default they are those that tell their circuits apart.

    Returns
    -------
    Study
        A description of each group, OQMD against its control within the groups of all keys but the
        code, and the ladder.

    Raises
    ------
    InputError
        If the fits lack one of the keys.
    """
    by = by or _circuit_keys(fits)
    contrast_keys = [key for key in by if key != CODE]
    contrasts = _contrasts(fits, contrast_keys)
    rungs = contrasts if contrast_keys == [CNOTS] else _contrasts(fits, [CNOTS])
    groups: list[GroupSummary] = [
        {"group": group.settings, **_summary(group.fits)} for group in grouped(fits, by)
    ]
    return Study(groups=groups, contrasts=contrasts, ladder=_ladder(rungs))
