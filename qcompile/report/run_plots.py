"""Plots of one point of a run, and of a search's finalists."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from qcompile.models.results import StartReport
from qcompile.report.plots import (
    COLOURS,
    GREY,
    TEST_ACCURACY_LABEL,
    Plot,
    draw_confusion,
    legend_above,
    whole_ticks,
)
from qcompile.runner.record import Record
from qcompile.runner.stored_point import StoredPoint

_MOST_CURVES = 50
_MOST_NAMED_CURVES = 6
_LEAST_OPACITY = 0.4
# A solid line through fewer steps would pass for the path between them.
_FEWEST_STEPS_FOR_A_LINE = 6


def learning_plots(point: StoredPoint) -> list[Plot]:
    """Plot whatever curves a point's training left: of a circuit's starts, or a readout's runs."""
    plots = []
    if point.starts:
        plots.append(_starts_plot(point.starts))
    if "curves" in point.details:
        note = "The first run is the stored model, and η is the accuracy in the results."
        plots.append(Plot("Learning curves", partial(_draw_readout_curves, point), note))
    return plots


def _starts_plot(fits: Sequence[StartReport]) -> Plot:
    if len(fits) <= _MOST_CURVES:
        drawn = "each start"
    else:
        drawn = f"each of the first {_MOST_CURVES} starts"
    note = f"One curve for {drawn}. {fit_curves_note(fits)}"
    return Plot("Learning curves", partial(draw_fit_curves, fits), note)


def _curve_style(steps: Sequence[int]) -> dict[str, Any]:
    if len(steps) < _FEWEST_STEPS_FOR_A_LINE:
        return {"linewidth": 1, "linestyle": ":", "marker": "o", "markersize": 5}
    return {"linewidth": 1, "marker": ".", "markersize": 3}


def _draw_readout_curves(point: StoredPoint, figure: Figure) -> None:
    axes = figure.add_subplot(xlabel="epoch", ylabel=TEST_ACCURACY_LABEL)
    epochs = point.details["epochs"]
    for number, accuracies in enumerate(point.details["curves"][:_MOST_CURVES], start=1):
        label = f"run {number}" if number <= _MOST_NAMED_CURVES else None
        axes.plot(epochs, 100 * np.array(accuracies), label=label, **_curve_style(epochs))
    axes.axhline(100 * point.result["accuracy"], color=GREY, linestyle="--", linewidth=1, label="η")
    whole_ticks(axes)
    legend_above(figure, columns=4)


def draw_fit_curves(
    fits: Sequence[Mapping[str, Any]], figure: Figure, names: Sequence[str] | None = None
) -> None:
    """Draw the training loss and the test accuracy of each fit, step by step, side by side.

    With `names`, each fit has its own colour and a key in the legend. Without, all are drawn alike.
    """
    loss_axes, accuracy_axes = figure.subplots(1, 2)
    for number, fit in enumerate(fits[:_MOST_CURVES]):
        history = fit["history"]
        steps = history["steps"]
        style = _curve_style(steps)
        if names:
            label = names[number]
            style["color"] = COLOURS[number]
        else:
            label = None
            style["color"] = COLOURS[0]
            style["alpha"] = max(_LEAST_OPACITY, 1 / len(fits))
        loss_axes.plot(steps, history["loss"], label=label, **style)
        accuracy_axes.plot(steps, 100 * np.array(history["accuracy"]), **style)

    loss_axes.set(xlabel="step", ylabel="training loss, bits")
    accuracy_axes.set(xlabel="step", ylabel=TEST_ACCURACY_LABEL)
    whole_ticks(loss_axes)
    whole_ticks(accuracy_axes)
    if names:
        legend_above(figure, columns=2)


def fit_curves_note(fits: Sequence[Mapping[str, Any]]) -> str:
    """Return the note for `draw_fit_curves`, which says how to get more steps if there are few."""
    note = "Training never sees the test accuracy."
    fewest_steps = min(len(fit["history"]["steps"]) for fit in fits)
    if fewest_steps < _FEWEST_STEPS_FOR_A_LINE:
        note += (
            " Only the dots were recorded: the start, every train.monitor steps, and the end. "
            "For fuller curves, submit with --set train.monitor=1."
        )
    return note


def confusion_counts(point: StoredPoint) -> tuple[np.ndarray, list[Any]]:
    """Return the stored model's confusion matrix on the test rows, and its classes in order.

    The matrix has a row for each true class. The classes are all those of training or test rows.
    """
    # scikit-learn could count these, but it is slow to import, and the page has no other need.
    truth = point.truth
    predictions = point.predictions
    all_labels = np.concatenate([truth, predictions, point.arrays["classes"]])
    classes, codes = np.unique(all_labels, return_inverse=True)
    true_codes = codes[: len(truth)]
    predicted_codes = codes[len(truth) : 2 * len(truth)]
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (true_codes, predicted_codes), 1)
    return counts, classes.tolist()


def confusion_plot(point: StoredPoint) -> Plot:
    """Plot the stored model's confusion matrix on the test rows."""

    def draw(figure: Figure) -> None:
        counts, classes = confusion_counts(point)
        draw_confusion(figure.add_subplot(), counts, classes)

    return Plot("Confusion matrix", draw, "The stored model, on the test rows.", size=(4.4, 3.8))


def front_plot(record: Record) -> Plot:
    """Plot the accuracy of a search's finalists against their numbers of two-qubit gates."""
    results = sorted(record.results, key=lambda result: result["cost"]["two_qubit"])
    gates = [result["cost"]["two_qubit"] for result in results]
    on_validation = [100 * result["validation_accuracy"] for result in results]
    on_test = [100 * result["accuracy"] for result in results]

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot(xlabel="two-qubit gates", ylabel="accuracy, %")
        axes.plot(
            gates,
            on_validation,
            "o-",
            drawstyle="steps-post",
            label="validation rows, while searching",
        )
        axes.plot(gates, on_test, "s", label="test rows, after refitting")
        whole_ticks(axes)
        legend_above(figure, columns=2)

    return Plot("Accuracy against two-qubit gates", draw)
