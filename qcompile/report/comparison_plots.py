"""Plots of a comparison of runs, as `qcompile.compare` returns it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from qcompile.report.plots import TEST_ACCURACY_LABEL, Plot, error_bars, short_label

_MARGIN = 0.05  # on each side of the intervals, as a share of their whole range
_WIDTH = 5.6  # in inches, as the heights are
_AXIS_HEIGHT = 1
_ROW_HEIGHT = 0.45


class _Score(NamedTuple):
    """One row of a plot."""

    name: str
    accuracy: float
    interval: Sequence[float]


class _Panel(NamedTuple):
    """The content of one plot."""

    title: str
    note: str
    scores: list[_Score]


def comparison_plots(comparison: Mapping[str, Any]) -> list[Plot]:
    """Plot each run's accuracy, and the steps by which each noisy run lost some.

    All the plots have one scale, so that equal gaps look equal.
    """
    panels = [_runs_panel(comparison["runs"])]
    panels += [_loss_panel(loss) for loss in comparison["losses"]]
    limits = _common_limits(panels)

    plots = []
    for title, note, scores in panels:
        size = (_WIDTH, _AXIS_HEIGHT + _ROW_HEIGHT * len(scores))
        plots.append(Plot(title, partial(_draw_scores, scores, limits), note, size))
    return plots


def _runs_panel(runs: Sequence[Mapping[str, Any]]) -> _Panel:
    scores = []
    for run in runs:
        name = f"{run['run']}\n{short_label(run['backend'])}, {run['readout']}"
        scores.append(_Score(name, run["accuracy"], run["interval"]))
    note = "Each stored model, with its backend, its readout and a 95% interval."
    return _Panel("Accuracy", note, scores)


def _loss_panel(loss: Mapping[str, Any]) -> _Panel:
    test_rows = loss["test_rows"]
    note = (
        f"With the {loss['readout']} readout, and 95% intervals. "
        f"One of the {test_rows:,} test rows is {100 / test_rows:.2g} points. "
        "The table below tests each change, paired by row."
    )
    scores = [
        _Score(step["step"], step["accuracy"], step["accuracy_interval"]) for step in loss["steps"]
    ]
    return _Panel(f"From exact to {loss['device']}, for {loss['run']}", note, scores)


def _common_limits(panels: list[_Panel]) -> tuple[float, float]:
    """Return limits, in percent, that hold every interval of every panel."""
    intervals = [score.interval for panel in panels for score in panel.scores]
    ends = 100 * np.array(intervals)
    margin = _MARGIN * np.ptp(ends)
    return ends.min() - margin, ends.max() + margin


def _draw_scores(scores: list[_Score], limits: tuple[float, float], figure: Figure) -> None:
    names, accuracies, intervals = zip(*scores, strict=True)
    rows = range(len(scores))
    percentages = 100 * np.array(accuracies)
    # The first row is on top, with room above it for its number.
    top_down = (len(scores) - 0.5, -0.7)
    axes = figure.add_subplot(xlabel=TEST_ACCURACY_LABEL, xlim=limits, ylim=top_down)
    axes.errorbar(percentages, rows, xerr=error_bars(accuracies, intervals), fmt="o", capsize=3)
    axes.set_yticks(rows, names)
    for row, percentage in enumerate(percentages):
        axes.annotate(
            f"{percentage:.1f}",
            (percentage, row),
            xytext=(0, 6),
            textcoords="offset points",
            ha="center",
        )
