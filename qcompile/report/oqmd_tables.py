"""The statistics of many OQMD fits, as tables.

A fit is one training from one random start. The control is the same circuit without OQMD's
rotations, and the ladder is a series of circuits with more and more CNOTs.
"""

from collections.abc import Mapping
from typing import Any

from qcompile.report.table import (
    Row,
    Table,
    interval,
    nonempty,
    percent,
    percentage_points,
    plus_minus,
    setting_cells,
    three_figures,
)

DELTA_NOTE = "Δ is a fit's best watched test accuracy less that at its start, in points."
_ACCURACY_NOTE = (
    "The peak is picked on test rows, so it flatters; picked by loss is the fit with the lowest "
    "training loss. The interval is Student's for the mean, cut off at 0 and 100%. A small "
    "Shapiro p says that the accuracies are not normal, so the interval is rough."
)
_TRAINING_NOTE = (
    f"{DELTA_NOTE} The rest are shares of the fits.\n"
    "Above chance: better than always naming the commonest class, with a binomial p below 0.001.\n"
    "Predict all classes: every class is predicted for at least one test row.\n"
    "Overfit: test accuracy ended more than 5 points below its best watched value."
)
_CONTRAST_NOTE = (
    "The control has no rotations. Gains are in points, and the added one-qubit gates and "
    "parameters are those of the rotations. U and p are Mann–Whitney's, two-sided, and the effect "
    "size is rank-biserial."
)


def statistics_tables(study: Mapping[str, Any]) -> list[Table]:
    """Return tables of each group of fits, of OQMD against its control, and of the ladder's trend.

    `study` is what `qcompile.analysis.fit_study.study_of` returns.
    """
    accuracy_rows = [_accuracy_row(group) for group in study["groups"]]
    training_rows = [_training_row(group) for group in study["groups"]]
    contrast_rows = [_contrast_row(contrast) for contrast in study["contrasts"]]
    trend_rows = [_trend_row(name, line) for name, line in study["ladder"].items() if line]
    tables = [
        Table("Test accuracy of the fits", accuracy_rows, _ACCURACY_NOTE),
        Table("How the fits trained", training_rows, _TRAINING_NOTE),
        Table("OQMD against its control", contrast_rows, _CONTRAST_NOTE),
        Table("Least-squares lines over the ladder", trend_rows),
    ]
    return nonempty(tables)


def _accuracy_row(group: Mapping[str, Any]) -> Row:
    return {
        **setting_cells(group["group"]),
        "fits": group["fits"],
        "peak": percent(group["peak"]),
        "picked by loss": percent(group["picked_by_loss"]),
        "mean": percent(group["mean"]),
        "median": percent(group["median"]),
        "mode": percent(group["mode"]),
        "SD": plus_minus(group["sd"]),
        "95% interval": interval(group["interval"]),
        "Shapiro p": three_figures(group["shapiro_p"]),
    }


def _training_row(group: Mapping[str, Any]) -> Row:
    return {
        **setting_cells(group["group"]),
        "mean Δ": percentage_points(group["improvement"]),
        "above chance": percent(group["above_chance"]),
        "predict all classes": percent(group["all_classes"]),
        "overfit": percent(group["overfit"]),
    }


def _contrast_row(contrast: Mapping[str, Any]) -> Row:
    control = contrast["control"]
    oqmd = contrast["oqmd"]
    gain_picked_by_loss = oqmd["picked_by_loss"] - control["picked_by_loss"]
    return {
        **setting_cells(contrast["group"]),
        "control": percent(control["mean"]),
        "OQMD": percent(oqmd["mean"]),
        "mean gain": percentage_points(contrast["mean_gain"]),
        "Welch 95%": interval(contrast["interval"]),
        "U": round(contrast["u"]),
        "p": three_figures(contrast["p"]),
        "effect size": three_figures(contrast["effect_size"]),
        "peak gain": percentage_points(contrast["peak_gain"]),
        "gain picked by loss": percentage_points(gain_picked_by_loss),
        "peak gain per added gate": percentage_points(contrast["peak_gain_per_gate"]),
        "peak gain per added parameter": percentage_points(contrast["peak_gain_per_parameter"]),
    }


def _trend_row(name: str, line: Mapping[str, Any]) -> Row:
    return {
        "of": name.replace("_", " "),
        "points per CNOT": percentage_points(line["slope"]),
        "at no CNOT": percentage_points(line["intercept"]),
        "Pearson r": three_figures(line["r"]),
        "p": three_figures(line["p"]),
    }
