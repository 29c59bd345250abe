"""Plots of one point, of a search's front and of a comparison."""

from functools import partial
from typing import Any

import numpy as np

from qcompile.report import plots
from qcompile.report.plots import COLOURS, Plot
from qcompile.runner.record import Record, StoredPoint

_MOST_CURVES, _MOST_NAMED_CURVES = 50, 6
_FEWEST_FOR_A_LINE = 6


def _curve_style(steps: list[int]) -> dict[str, Any]:
    """A solid line through a few records would pass for the path between them."""
    few = len(steps) < _FEWEST_FOR_A_LINE
    return {"lw": 1} | ({"ls": ":", "marker": "o", "ms": 5} if few else {"marker": ".", "ms": 3})


def fit_curves_note(fits: list[dict[str, Any]]) -> str:
    note = "Training never sees the test accuracy."
    if min(len(fit["history"]["steps"]) for fit in fits) < _FEWEST_FOR_A_LINE:
        note += (
            " Only the dots were recorded: the start, every train.monitor steps, and the end. For fuller curves, "
            "submit with --set train.monitor=1."
        )
    return note


def fit_curves(fits: list[dict[str, Any]], figure: Any, names: list[str] | None = None) -> None:
    loss, accuracy = figure.subplots(1, 2)
    for number, history in enumerate(fit["history"] for fit in fits[:_MOST_CURVES]):
        style = _curve_style(history["steps"])
        style |= (
            {"color": COLOURS[number]}
            if names
            else {"color": COLOURS[0], "alpha": max(0.4, 1 / len(fits))}
        )
        loss.plot(history["steps"], history["loss"], label=names and names[number], **style)
        accuracy.plot(history["steps"], 100 * np.array(history["accuracy"]), **style)
    for axes, label in (loss, "training loss, bits"), (accuracy, "test accuracy, %"):
        axes.set(xlabel="step", ylabel=label)
        plots.whole_ticks(axes)
    if names:
        plots.legend_above(figure, 2)


def learning_plot(point: StoredPoint) -> Plot:
    details = point.details
    if fits := details.get("fits"):
        drawn = (
            "each start"
            if len(fits) <= _MOST_CURVES
            else f"each of the first {_MOST_CURVES} starts"
        )
        return Plot(
            "Learning curves",
            partial(fit_curves, fits),
            f"One curve for {drawn}. {fit_curves_note(fits)}",
        )

    def draw(figure: Any) -> None:
        axes = figure.add_subplot(xlabel="epoch", ylabel="test accuracy, %")
        for number, curve in enumerate(details["curves"][:_MOST_CURVES]):
            label = f"run {number + 1}" if number < _MOST_NAMED_CURVES else None
            axes.plot(
                details["epochs"],
                100 * np.array(curve),
                label=label,
                **_curve_style(details["epochs"]),
            )
        axes.axhline(100 * point.result["accuracy"], color=plots.GREY, ls="--", lw=1, label="η")
        plots.whole_ticks(axes)
        plots.legend_above(figure, 4)

    return Plot(
        "Learning curves",
        draw,
        "The first run is the stored model, and η is the accuracy in the results.",
    )


def confusion_counts(point: StoredPoint) -> tuple[np.ndarray, list[Any]]:
    classes, codes = np.unique(
        np.concatenate([point.truth, point.predictions, point.arrays["classes"]]),
        return_inverse=True,
    )
    truth, guesses = codes[: 2 * len(point.truth)].reshape(2, -1)
    return np.bincount(truth * len(classes) + guesses, minlength=len(classes) ** 2).reshape(
        len(classes), -1
    ), classes.tolist()


def confusion_plot(point: StoredPoint) -> Plot:
    return Plot(
        "Confusion matrix",
        lambda figure: plots.confusion(figure.add_subplot(), *confusion_counts(point)),
        "The stored model, on the test rows.",
        (4.4, 3.8),
    )


def front_plot(record: Record) -> Plot:
    results = sorted(record.results, key=lambda result: result["cost"]["two_qubit"])

    def draw(figure: Any) -> None:
        axes, gates = (
            figure.add_subplot(xlabel="two-qubit gates", ylabel="accuracy, %"),
            [result["cost"]["two_qubit"] for result in results],
        )
        axes.plot(
            gates,
            [100 * result["validation_accuracy"] for result in results],
            "o-",
            drawstyle="steps-post",
            label="validation rows, while searching",
        )
        axes.plot(
            gates,
            [100 * result["accuracy"] for result in results],
            "s",
            label="test rows, after refitting",
        )
        plots.whole_ticks(axes)
        plots.legend_above(figure, 2)

    return Plot("Accuracy against two-qubit gates", draw)


def _intervals_plot(
    title: str, note: str, rows: list[tuple[str, float, list[float]]], limits: tuple[float, float]
) -> Plot:
    """Each row is a name, an accuracy and its interval."""
    names, values, intervals = zip(*rows, strict=True)

    def draw(figure: Any) -> None:
        axes = figure.add_subplot(
            xlabel="test accuracy, %", xlim=limits, ylim=(len(rows) - 0.5, -0.7)
        )
        errors = plots.error_bars(values, intervals)
        axes.errorbar(100 * np.array(values), range(len(rows)), xerr=errors, fmt="o", capsize=3)
        axes.set_yticks(range(len(rows)), names)
        for place, value in enumerate(values):
            axes.annotate(
                f"{100 * value:.1f}",
                (100 * value, place),
                (0, 6),
                textcoords="offset points",
                ha="center",
            )

    return Plot(title, draw, note, (5.6, 1 + 0.45 * len(rows)))


def comparison_plots(comparison: dict[str, Any]) -> list[Plot]:
    runs = [
        (
            f"{run['run']}\n{plots.short(run['backend'])}, {run['readout']}",
            run["accuracy"],
            run["interval"],
        )
        for run in comparison["runs"]
    ]
    panels = [
        ("Accuracy", "Each stored model, with its backend, its readout and a 95% interval.", runs)
    ]
    for loss in comparison["losses"]:
        note = (
            f"With the {loss['readout']} readout, and 95% intervals. One of the {loss['test_rows']:,} test rows is "
            f"{100 / loss['test_rows']:.2g} points. The table below tests each change, paired by row."
        )
        steps = [
            (step["step"], step["accuracy"], step["accuracy_interval"]) for step in loss["steps"]
        ]
        panels.append((f"From exact to {loss['device']}, for {loss['run']}", note, steps))
    # One scale for all, so that equal gaps look equal.
    ends = 100 * np.array([interval for _, _, rows in panels for _, _, interval in rows])
    margin = 0.05 * np.ptp(ends)
    return [_intervals_plot(*panel, (ends.min() - margin, ends.max() + margin)) for panel in panels]
