"""Plots of many OQMD fits, after the paper's figures.

A fit is one training from one random start, and its code names the axes of OQMD's rotations. The
two arms are the control, which has no rotations, and OQMD. The ladder is a series of circuits with
more and more CNOTs, and each number of CNOTs is one of its rungs.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qcompile.analysis import statistics
from qcompile.analysis.fit_study import CNOTS, CODE, Fit, accuracies, arms, grouped, picked
from qcompile.report.oqmd_tables import DELTA_NOTE
from qcompile.report.page import Part, Remark
from qcompile.report.plots import (
    COLOURS,
    GREY,
    TEST_ACCURACY_LABEL,
    Plot,
    draw_confusion,
    draw_heat_map,
    error_bars,
    legend_above,
)
from qcompile.report.run_plots import draw_fit_curves, fit_curves_note
from qcompile.report.table import percent

_OPTIMIZER = "train.optimizer"
_ARM_NAMES = ("control", "OQMD")
_ARM_SIDES = (-1, 1)  # Each arm is drawn a little to one side, or equal arms would hide each other.
_DETAILED_RUNGS = 2
_BEST_FITS = 3
_AIMED_BINS = 25
_MOST_LABELLED_BINS = 6
_HALF_PAGE = (5.8, 3.2)  # Two plots of this size fit side by side.
_BOX_NOTE = (
    "A box spans the quartiles. "
    "Its line is the median, its green triangle the mean, and circles are outliers."
)


def oqmd_study_parts(fits: list[Fit], study: Mapping[str, Any], classes: list[Any]) -> list[Part]:
    """Return the plots that a page shows for many OQMD fits.

    Parameters
    ----------
    fits : list of Fit
        The fits, each with its settings.
    study : mapping
        Their statistics, from `qcompile.analysis.fit_study.study_of`.
    classes : list
        The names of the classes, in the order of each fit's confusion matrix.
    """
    parts: list[Part] = []
    trend = study["ladder"].get("mean_gain")
    if trend:
        draw_ladder = partial(_draw_ladder, study["contrasts"], trend)
        note = "Means with 95% intervals: Student's on the left, Welch's on the right."
        parts.append(Plot("The ladder", draw_ladder, note, _HALF_PAGE))

    note = f"{DELTA_NOTE} {_BOX_NOTE}"
    parts.append(Plot("The spread of Δ", partial(_draw_improvements, fits), note, _HALF_PAGE))
    return [*parts, *_rung_parts(fits), *_best_fit_plots(fits, classes)]


def _draw_means(
    axes: Axes, places: Any, means: list[float], intervals: list[Any], **style: Any
) -> None:
    """Draw shares as percentages, each with a bar for its interval."""
    axes.errorbar(places, 100 * np.array(means), error_bars(means, intervals), capsize=3, **style)


def _draw_ladder(
    contrasts: Sequence[Mapping[str, Any]], trend: Mapping[str, float], figure: Figure
) -> None:
    """Draw each arm's accuracy at each rung on the left, and OQMD's gain on the right."""
    rungs = sorted(contrasts, key=lambda rung: rung["group"][CNOTS])
    cnots = np.array([rung["group"][CNOTS] for rung in rungs])
    left, right = figure.subplots(1, 2)

    for name, side, colour in zip(_ARM_NAMES, _ARM_SIDES, COLOURS, strict=False):
        summaries = [rung[name.lower()] for rung in rungs]
        means = [summary["mean"] for summary in summaries]
        intervals = [summary["interval"] for summary in summaries]
        peaks = [100 * summary["peak"] for summary in summaries]
        places = cnots + 0.015 * side * np.ptp(cnots)
        _draw_means(left, places, means, intervals, fmt="o-", ms=4, color=colour, label=name)
        left.plot(places, peaks, "^", mfc="none", color=colour, label=f"{name}, peak")

    gains = [rung["mean_gain"] for rung in rungs]
    gain_intervals = [rung["interval"] for rung in rungs]
    fitted_gains = trend["intercept"] + trend["slope"] * cnots
    _draw_means(right, cnots, gains, gain_intervals, fmt="o", color=COLOURS[2])
    right.plot(cnots, 100 * fitted_gains, "--", color=GREY, label="least squares")

    left.set(xlabel="CNOTs", ylabel=TEST_ACCURACY_LABEL, xticks=cnots)
    right.set(xlabel="CNOTs", ylabel="mean gain, points", xticks=cnots)
    legend_above(figure, columns=5)


def _draw_improvements(fits: list[Fit], figure: Figure) -> None:
    """Draw a box for each optimiser, of how much its fits gained in training."""
    optimizers = []
    samples = []
    for settings, members in grouped(fits, [_OPTIMIZER]):
        optimizers.append(settings[_OPTIMIZER])
        samples.append([100 * fit["improvement"] for fit in members])
    axes = figure.add_subplot(ylabel="Δ, points")
    axes.boxplot(samples, tick_labels=optimizers, showmeans=True)


def _rung_parts(fits: list[Fit]) -> list[Part]:
    """Return plots of a few rungs whose fits differ, and a remark that names the other rungs."""
    fits_at = {settings[CNOTS]: members for settings, members in grouped(fits, [CNOTS])}
    rungs = sorted(fits_at)
    plots_at = {cnots: _rung_plots(cnots, fits_at[cnots]) for cnots in rungs}
    drawable = [cnots for cnots in rungs if plots_at[cnots]]
    if not drawable:
        return []

    def interest(cnots: int) -> tuple[int, float]:
        # Where the paper's study is run, the rungs with the most fits are its two factorials.
        return len(fits_at[cnots]), float(np.std(accuracies(fits_at[cnots])))

    varied = [cnots for cnots in drawable if len(set(accuracies(fits_at[cnots]))) > 1]
    drawn = sorted(varied, key=interest, reverse=True)[:_DETAILED_RUNGS]

    parts: list[Part] = []
    left_out_because: dict[str, list[int]] = {}
    for cnots in rungs:
        if cnots in drawn:
            parts += plots_at[cnots]
            continue
        if cnots in varied:
            reason = (
                f"only the {_DETAILED_RUNGS} rungs with the most fits, "
                "and then the widest spread, are drawn"
            )
        elif cnots in drawable:
            reason = f"every fit scored {percent(fits_at[cnots][0]['accuracy'])}"
        else:
            reason = "there is only one rotation code"
        left_out_because.setdefault(reason, []).append(cnots)

    if left_out_because:
        parts.append(_left_out_remark(left_out_because))
    return parts


def _left_out_remark(left_out_because: Mapping[str, list[int]]) -> Remark:
    lines = []
    for reason, rungs in left_out_because.items():
        lines.append(f"At {', '.join(map(str, rungs))} CNOTs: {reason}.")
    lines.append("The tables have every rung.")
    return Remark("Rungs without plots of their own", "\n".join(lines))


def _distinct(fits: list[Fit], key: str) -> list[Any]:
    """Return the values that the fits have for a key, in the order that they appear."""
    return list(dict.fromkeys(fit[key] for fit in fits))


def _rung_plots(cnots: int, fits: list[Fit]) -> list[Plot]:
    """Return each plot for which the fits of one rung have something to compare."""
    controls, with_rotations = arms(fits)
    has_several_codes = len(_distinct(fits, CODE)) > 1
    has_several_optimizers = len(_distinct(fits, _OPTIMIZER)) > 1

    plots = []
    if controls and with_rotations:
        title = f"Control against OQMD, {cnots} CNOTs"
        plots.append(Plot(title, partial(_draw_arms, fits), _BOX_NOTE, _HALF_PAGE))
    if has_several_codes:
        title = f"By rotation code, {cnots} CNOTs"
        note = "Means have 95% intervals. The peak is picked on test rows."
        plots.append(Plot(title, partial(_draw_by_code, fits), note, _HALF_PAGE))
    if has_several_codes and has_several_optimizers:
        title = f"Mean accuracy by code and optimiser, {cnots} CNOTs"
        draw = partial(_draw_by_code_and_optimizer, fits)
        plots.append(Plot(title, draw, "Test accuracy, in %.", _HALF_PAGE))
    return plots


def _draw_arms(fits: list[Fit], figure: Figure) -> None:
    """Draw the accuracies of the two arms as a histogram on the left, and as boxes on the right."""
    left, right = figure.subplots(1, 2, width_ratios=(2, 1))
    samples = [100 * np.array(accuracies(arm)) for arm in arms(fits)]
    test_rows = int(np.sum(fits[0]["confusion"]))
    edges, width = _bins(np.concatenate(samples), test_rows)
    centres = edges[:-1] + width / 2

    for name, side, sample in zip(_ARM_NAMES, _ARM_SIDES, samples, strict=True):
        counts, _ = np.histogram(sample, edges)
        shares = 100 * counts / len(sample)
        places = centres + 0.2 * side * width
        filled = counts > 0
        left.bar(places[filled], shares[filled], 0.4 * width, label=f"{name}, {len(sample)} fits")
    if len(centres) <= _MOST_LABELLED_BINS:
        left.set_xticks(centres, [f"{centre:.4g}" for centre in centres])
    left.set(xlabel=TEST_ACCURACY_LABEL, ylabel="share of fits, %")
    legend_above(figure, columns=2)

    right.boxplot(samples, tick_labels=_ARM_NAMES, showmeans=True, widths=0.5)
    right.set(ylabel=TEST_ACCURACY_LABEL)


def _bins(percentages: np.ndarray, test_rows: int) -> tuple[np.ndarray, float]:
    """Return the edges and the width of a histogram's bins for these accuracies.

    Accuracies lie on a grid whose step is one test row, so a bin holds a whole number of steps.
    """
    step = 100 / test_rows
    low, high = percentages.min(), percentages.max()
    steps_in_a_bin = max(1, round((high - low) / step / _AIMED_BINS))
    width = step * steps_in_a_bin
    return np.arange(low - step / 2, high + width, width), width


def _draw_by_code(fits: list[Fit], figure: Figure) -> None:
    """Draw each rotation code's mean, peak and picked accuracy, from the lowest mean upwards."""
    fits_of = {settings[CODE]: members for settings, members in grouped(fits, [CODE])}
    mean_of = {code: float(np.mean(accuracies(members))) for code, members in fits_of.items()}
    codes = sorted(fits_of, key=lambda code: mean_of[code])

    means = [mean_of[code] for code in codes]
    samples = [accuracies(fits_of[code]) for code in codes]
    intervals = [statistics.mean_interval(sample) for sample in samples]
    peaks = [100 * max(sample) for sample in samples]
    picks = [100 * picked(fits_of[code])["accuracy"] for code in codes]

    axes = figure.add_subplot(ylabel=TEST_ACCURACY_LABEL, xlim=(-0.5, len(codes) - 0.5))
    _draw_means(axes, codes, means, intervals, fmt="o", color=COLOURS[0], label="mean")
    axes.plot(codes, peaks, "^", ms=8, mfc="none", color=COLOURS[1], label="peak")
    axes.plot(codes, picks, "x", color="black", label="picked by loss")
    legend_above(figure, columns=3)


def _draw_by_code_and_optimizer(fits: list[Fit], figure: Figure) -> None:
    optimizers = _distinct(fits, _OPTIMIZER)
    codes = _distinct(fits, CODE)
    means = np.full((len(optimizers), len(codes)), np.nan)
    for settings, members in grouped(fits, [_OPTIMIZER, CODE]):
        row = optimizers.index(settings[_OPTIMIZER])
        column = codes.index(settings[CODE])
        means[row, column] = 100 * np.mean(accuracies(members))
    draw_heat_map(figure.add_subplot(), means, optimizers, codes, decimals=1)


def _best_fit_plots(fits: list[Fit], classes: list[Any]) -> list[Plot]:
    """Plot the fit with the lowest training loss, beside the most accurate of the others."""
    lowest_loss = picked(fits)
    others = [fit for fit in fits if fit is not lowest_loss]
    others.sort(key=lambda fit: (-fit["accuracy"], fit["loss"]))
    best = [lowest_loss, *others][:_BEST_FITS]

    note = (
        "The first is the fit with the lowest training loss. "
        "The others are picked on test rows, so they flatter."
    )
    draw_curves = partial(draw_fit_curves, best, names=[_fit_name(fit) for fit in best])
    draw_confusions = partial(_draw_confusions, best, classes)
    return [
        Plot("The best fits' curves", draw_curves, f"{note} {fit_curves_note(best)}", _HALF_PAGE),
        Plot("The best fits' confusion matrices", draw_confusions, note, size=(9, 3.2)),
    ]


def _fit_name(fit: Fit) -> str:
    return f"{fit[CNOTS]} CNOTs, {fit[CODE]}, {fit[_OPTIMIZER]}, seed {fit['seed']}"


def _draw_confusions(fits: list[Fit], classes: list[Any], figure: Figure) -> None:
    [all_axes] = figure.subplots(1, len(fits), squeeze=False)
    for fit, axes in zip(fits, all_axes, strict=True):
        counts = np.array(fit["confusion"])
        # Test labels that no training row has are counted after the named classes.
        names = classes[: len(counts)]
        names += ["other"] * (len(counts) - len(names))
        draw_confusion(axes, counts, names)
        axes.set_title(f"{_fit_name(fit)}: {100 * fit['accuracy']:.1f}%", size=7)
