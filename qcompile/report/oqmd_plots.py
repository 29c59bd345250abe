"""Plots of an OQMD study, after the paper's figures."""

from functools import partial
from typing import Any

import numpy as np

from qcompile.analysis import statistics
from qcompile.analysis.fit_study import CNOTS, CODE, Fit, accuracies, arms, grouped, picked
from qcompile.report import plots
from qcompile.report.page import Part, Remark
from qcompile.report.plots import COLOURS, GREY, Plot
from qcompile.report.run_plots import fit_curves, fit_curves_note
from qcompile.report.study_tables import DELTA_NOTE
from qcompile.report.tables import percent

_OPTIMIZER = "train.optimizer"
_ARMS = ("control", "OQMD")
_DETAILED_RUNGS, _BEST_FITS, _MOST_BINS = 2, 3, 25
_WIDE = (5.8, 3.2)  # Two fit side by side on the page.
_BOX_NOTE = "A box spans the quartiles. Its line is the median, its green triangle the mean, and circles are outliers."


def _means(
    axes: Any, places: Any, means: list[float], intervals: list[Any], fmt: str = "o", **style: Any
) -> None:
    axes.errorbar(
        places,
        100 * np.array(means),
        plots.error_bars(means, intervals),
        fmt=fmt,
        capsize=3,
        **style,
    )


def _ladder(rungs: list[dict[str, Any]], line: dict[str, float], figure: Any) -> None:
    rungs = sorted(rungs, key=lambda rung: rung["group"][CNOTS])
    cnots, (left, right) = np.array([rung["group"][CNOTS] for rung in rungs]), figure.subplots(1, 2)
    for name, colour, side in zip(_ARMS, COLOURS, (-1, 1), strict=False):
        means, intervals, peaks = (
            [rung[name.lower()][key] for rung in rungs] for key in ("mean", "interval", "peak")
        )
        places = cnots + 0.015 * side * np.ptp(cnots)  # apart, or equal arms would hide each other
        _means(left, places, means, intervals, "o-", ms=4, color=colour, label=name)
        left.plot(
            places, 100 * np.array(peaks), "^", mfc="none", color=colour, label=f"{name}, peak"
        )
    _means(
        right,
        cnots,
        [rung["mean_gain"] for rung in rungs],
        [rung["interval"] for rung in rungs],
        color=COLOURS[2],
    )
    right.plot(
        cnots,
        100 * (line["intercept"] + line["slope"] * cnots),
        "--",
        color=GREY,
        label="least squares",
    )
    left.set(xlabel="CNOTs", ylabel="test accuracy, %", xticks=cnots)
    right.set(xlabel="CNOTs", ylabel="mean gain, points", xticks=cnots)
    plots.legend_above(figure, 5)


def _distributions(fits: list[Fit], figure: Any) -> None:
    left, right = figure.subplots(1, 2, width_ratios=(2, 1))
    samples = [100 * np.array(accuracies(arm)) for arm in arms(fits)]
    # Accuracies lie on a grid of one test row, so bins hold a whole number of its steps.
    step, low, high = (
        100 / np.sum(fits[0]["confusion"]),
        min(map(np.min, samples)),
        max(map(np.max, samples)),
    )
    width = step * max(1, round((high - low) / step / _MOST_BINS))
    edges = np.arange(low - step / 2, high + width, width)
    centres = edges[:-1] + width / 2
    for name, sample, side in zip(_ARMS, samples, (-1, 1), strict=True):
        shares = 100 * np.histogram(sample, edges)[0] / len(sample)
        places = centres + 0.2 * side * width
        left.bar(
            places[shares > 0], shares[shares > 0], 0.4 * width, label=f"{name}, {len(sample)} fits"
        )
    if len(centres) <= 6:
        left.set_xticks(centres, [f"{centre:.4g}" for centre in centres])
    left.set(xlabel="test accuracy, %", ylabel="share of fits, %")
    plots.legend_above(figure, 2)
    right.boxplot(samples, tick_labels=_ARMS, showmeans=True, widths=0.5)
    right.set(ylabel="test accuracy, %")


def _by_code(fits: list[Fit], figure: Any) -> None:
    groups = sorted(grouped(fits, [CODE]), key=lambda entry: float(np.mean(accuracies(entry[1]))))
    codes, samples = (
        [group[CODE] for group, _ in groups],
        [accuracies(members) for _, members in groups],
    )
    axes = figure.add_subplot(ylabel="test accuracy, %", xlim=(-0.5, len(codes) - 0.5))
    means = [float(np.mean(sample)) for sample in samples]
    _means(
        axes,
        codes,
        means,
        list(map(statistics.mean_interval, samples)),
        color=COLOURS[0],
        label="mean",
    )
    axes.plot(
        codes,
        [100 * max(sample) for sample in samples],
        "^",
        ms=8,
        mfc="none",
        color=COLOURS[1],
        label="peak",
    )
    picks = [100 * picked(members)["accuracy"] for _, members in groups]
    axes.plot(codes, picks, "x", color="black", label="picked by loss")
    plots.legend_above(figure, 3)


def _by_code_and_optimizer(fits: list[Fit], figure: Any) -> None:
    codes, optimizers = (
        list(dict.fromkeys(fit[key] for fit in fits)) for key in (CODE, _OPTIMIZER)
    )
    means = np.full((len(optimizers), len(codes)), np.nan)
    for group, members in grouped(fits, [_OPTIMIZER, CODE]):
        means[optimizers.index(group[_OPTIMIZER]), codes.index(group[CODE])] = 100 * np.mean(
            accuracies(members)
        )
    plots.heat_map(figure.add_subplot(), means, optimizers, codes, digits=1)


def _improvements(fits: list[Fit], figure: Any) -> None:
    groups = grouped(fits, [_OPTIMIZER])
    axes = figure.add_subplot(ylabel="Δ, points")
    axes.boxplot(
        [[100 * fit["improvement"] for fit in members] for _, members in groups],
        tick_labels=[group[_OPTIMIZER] for group, _ in groups],
        showmeans=True,
    )


def _name(fit: Fit) -> str:
    return f"{fit[CNOTS]} CNOTs, {fit[CODE]}, {fit[_OPTIMIZER]}, seed {fit['seed']}"


def _confusions(fits: list[Fit], classes: list[Any], figure: Any) -> None:
    for fit, axes in zip(fits, figure.subplots(1, len(fits), squeeze=False)[0], strict=True):
        counts = np.array(fit["confusion"])
        plots.confusion(axes, counts, [*classes, *["other"] * len(counts)][: len(counts)])
        axes.set_title(f"{_name(fit)}: {100 * fit['accuracy']:.1f}%", size=7)


def _rung_plots(cnots: int, fits: list[Fit]) -> list[Plot]:
    codes, optimizers = (len({fit[key] for fit in fits}) for key in (CODE, _OPTIMIZER))
    candidates = [
        (all(arms(fits)), "Control against OQMD", _distributions, _BOX_NOTE),
        (
            codes > 1,
            "By rotation code",
            _by_code,
            "Means have 95% intervals. The peak is picked on test rows.",
        ),
        (
            codes > 1 and optimizers > 1,
            "Mean accuracy by code and optimiser",
            _by_code_and_optimizer,
            "Test accuracy, in %.",
        ),
    ]
    return [
        Plot(f"{title}, {cnots} CNOTs", partial(draw, fits), note, _WIDE)
        for applies, title, draw, note in candidates
        if applies
    ]


def _rung_parts(fits: list[Fit]) -> list[Part]:
    """Of the rungs whose fits differ, those with the most fits (the paper's two factorials), then the widest spread."""
    rungs = {group[CNOTS]: members for group, members in grouped(fits, [CNOTS])}
    drawable = {
        cnots: found for cnots in sorted(rungs) if (found := _rung_plots(cnots, rungs[cnots]))
    }
    varied = [cnots for cnots in drawable if len(set(accuracies(rungs[cnots]))) > 1]
    drawn = sorted(
        varied, key=lambda cnots: (-len(rungs[cnots]), -np.std(accuracies(rungs[cnots])))
    )[:_DETAILED_RUNGS]
    parts: list[Part] = [plot for cnots in sorted(drawn) for plot in drawable[cnots]]
    reasons: dict[str, list[str]] = {}
    for cnots in sorted(set(rungs) - set(drawn)) if drawable else ():
        if cnots in varied:
            reason = f"only the {_DETAILED_RUNGS} rungs with the most fits, and then the widest spread, are drawn"
        elif cnots in drawable:
            reason = f"every fit scored {percent(rungs[cnots][0]['accuracy'])}"
        else:
            reason = "there is only one rotation code"
        reasons.setdefault(reason, []).append(str(cnots))
    if reasons:
        lines = [
            f"At {', '.join(left_out)} CNOTs: {reason}." for reason, left_out in reasons.items()
        ]
        parts.append(
            Remark(
                "Rungs without plots of their own",
                "\n".join([*lines, "The tables have every rung."]),
            )
        )
    return parts


def oqmd_study_parts(fits: list[Fit], study: dict[str, Any], classes: list[Any]) -> list[Part]:
    """`study` is `study_of(fits)`."""
    parts: list[Part] = []
    if line := study["ladder"].get("mean_gain"):
        note = "Means with 95% intervals: Student's on the left, Welch's on the right."
        parts.append(Plot("The ladder", partial(_ladder, study["contrasts"], line), note, _WIDE))
    parts.append(
        Plot("The spread of Δ", partial(_improvements, fits), f"{DELTA_NOTE} {_BOX_NOTE}", _WIDE)
    )
    chosen = picked(fits)
    others = sorted(
        (fit for fit in fits if fit is not chosen), key=lambda fit: (-fit["accuracy"], fit["loss"])
    )
    best = [chosen, *others][:_BEST_FITS]
    note = "The first is the fit with the lowest training loss. The others are picked on test rows, so they flatter."
    curves = partial(fit_curves, best, names=list(map(_name, best)))
    return [
        *parts,
        *_rung_parts(fits),
        Plot("The best fits' curves", curves, f"{note} {fit_curves_note(best)}", _WIDE),
        Plot(
            "The best fits' confusion matrices", partial(_confusions, best, classes), note, (9, 3.2)
        ),
    ]
