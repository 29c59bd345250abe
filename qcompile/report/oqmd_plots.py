"""Plots of an OQMD study, after the paper's figures."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from qcompile.report import plots
from qcompile.report.plots import COLOURS, GREY, Plot
from qcompile.report.run_plots import fit_curves
from qcompile.study import statistics
from qcompile.study.fit_study import CNOTS, CODE, Fit, accuracies, arms, grouped, picked, study_of

_OPTIMIZER = "train.optimizer"
_ARMS = ("control", "OQMD")
_BEST_FITS = 3


def _ladder(fits: list[Fit], figure: Any) -> None:
    study = study_of(fits, [CNOTS])
    rungs = sorted(study["contrasts"], key=lambda rung: rung["group"][CNOTS])
    cnots, (left, right) = [rung["group"][CNOTS] for rung in rungs], figure.subplots(1, 2)
    for name, colour in zip(_ARMS, COLOURS, strict=False):
        means, intervals, peaks = ([rung[name.lower()][key] for rung in rungs] for key in ("mean", "interval", "peak"))
        left.errorbar(
            cnots,
            100 * np.array(means),
            plots.error_bars(means, intervals),
            fmt="o-",
            capsize=3,
            color=colour,
            label=name,
        )
        left.plot(cnots, 100 * np.array(peaks), "^", mfc="none", color=colour, label=f"{name}, peak")
    gains, line = [rung["mean_gain"] for rung in rungs], study["ladder"]["mean_gain"]
    right.errorbar(
        cnots,
        100 * np.array(gains),
        plots.error_bars(gains, [rung["interval"] for rung in rungs]),
        fmt="o",
        capsize=3,
        color=COLOURS[2],
    )
    right.plot(
        cnots, 100 * (line["intercept"] + line["slope"] * np.array(cnots)), "--", color=GREY, label="least squares"
    )
    left.set(xlabel="CNOTs", ylabel="test accuracy, %", xticks=cnots)
    right.set(xlabel="CNOTs", ylabel="mean gain, points", xticks=cnots)
    figure.legend(loc="outside upper center", ncols=5)


def _distributions(fits: list[Fit], figure: Any) -> None:
    left, right = figure.subplots(1, 2, width_ratios=(2, 1))
    samples = [100 * np.array(accuracies(arm)) for arm in arms(fits)]
    # Accuracies lie on a grid of one test row, so bins hold a whole number of its steps.
    step, low, high = 100 / np.sum(fits[0]["confusion"]), min(map(np.min, samples)), max(map(np.max, samples))
    width = step * max(1, round((high - low) / step / 25))
    for name, sample in zip(_ARMS, samples, strict=True):
        bins = np.arange(low - step / 2, high + 1.01 * width, width)
        left.hist(
            sample,
            bins,
            weights=np.full(len(sample), 100 / len(sample)),
            histtype="step",
            lw=1.5,
            label=f"{name}, {len(sample)} fits",
        )
    left.set(xlabel="test accuracy, %", ylabel="share of fits, %")
    figure.legend(loc="outside upper center", ncols=2)
    right.boxplot(samples, tick_labels=_ARMS, showmeans=True, widths=0.5)
    right.set(ylabel="test accuracy, %")


def _by_code(fits: list[Fit], figure: Any) -> None:
    found = [
        (group[CODE], statistics.summary(accuracies(members)), picked(members))
        for group, members in grouped(fits, [CODE])
    ]
    codes, summaries, picks = zip(*sorted(found, key=lambda entry: entry[1]["mean"]), strict=True)
    means, axes = [summary["mean"] for summary in summaries], figure.add_subplot(ylabel="test accuracy, %")
    axes.bar(
        codes,
        100 * np.array(means),
        yerr=plots.error_bars(means, [summary["interval"] for summary in summaries]),
        capsize=2,
        color=COLOURS[5],
        label="mean",
    )
    axes.plot(codes, [100 * summary["peak"] for summary in summaries], "^", color=COLOURS[1], label="peak")
    axes.plot(codes, [100 * fit["accuracy"] for fit in picks], "o", ms=4, color="black", label="picked by loss")
    figure.legend(loc="outside upper center", ncols=3)


def _by_code_and_optimizer(fits: list[Fit], figure: Any) -> None:
    codes, optimizers = (list(dict.fromkeys(fit[key] for fit in fits)) for key in (CODE, _OPTIMIZER))
    means = np.full((len(optimizers), len(codes)), np.nan)
    for group, members in grouped(fits, [_OPTIMIZER, CODE]):
        means[optimizers.index(group[_OPTIMIZER]), codes.index(group[CODE])] = 100 * np.mean(accuracies(members))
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


def oqmd_plots(fits: list[Fit], classes: list[Any]) -> list[Plot]:
    """The detailed plots are for the rungs with the most fits, which in the paper are the two factorials."""
    found, wide = [], (7.2, 3.2)

    def add(title: str, draw: Callable[..., None], members: list[Fit], note: str = "") -> None:
        found.append(Plot(title, partial(draw, members), note, wide))

    rungs = grouped(fits, [CNOTS])
    if sum(all(arms(members)) for _, members in rungs) > 1:
        add("The ladder", _ladder, fits, "Means with 95% intervals: Student's on the left, Welch's on the right.")
    for group, members in sorted(sorted(rungs, key=lambda rung: -len(rung[1]))[:2], key=lambda rung: rung[0][CNOTS]):
        at, codes, optimizers = (
            f", {group[CNOTS]} CNOTs",
            len(grouped(members, [CODE])),
            len(grouped(members, [_OPTIMIZER])),
        )
        if all(arms(members)):
            add("Control against OQMD" + at, _distributions, members)
        if codes > 1:
            add("By rotation code" + at, _by_code, members, "Bars are means with 95% intervals.")
        if codes > 1 and optimizers > 1:
            add("Mean accuracy by code and optimiser" + at, _by_code_and_optimizer, members)
    add("The spread of Δ", _improvements, fits, "Δ is a fit's best watched test accuracy less that at its start.")
    best = [*sorted(fits, key=lambda fit: (-fit["accuracy"], fit["loss"]))[: _BEST_FITS - 1], picked(fits)]
    note = "The last is the fit with the lowest training loss. The others are picked on test rows."
    found.append(
        Plot("The best fits' curves", lambda figure: fit_curves(figure, best, list(map(_name, best))), note, wide)
    )
    found.append(Plot("The best fits' confusion matrices", partial(_confusions, best, classes), note, (9, 3.2)))
    return found
