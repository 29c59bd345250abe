"""Plots of one point, of a search's front and of a comparison."""

from typing import Any

import numpy as np

from qcompile.report import plots
from qcompile.report.plots import COLOURS, Plot
from qcompile.study.record import Record, StoredPoint

_MOST_CURVES = 50


def fit_curves(figure: Any, fits: list[dict[str, Any]], names: list[str] | None = None) -> None:
    loss, accuracy = figure.subplots(1, 2)
    for number, fit in enumerate(fits[:_MOST_CURVES]):
        style = (
            {"label": names[number], "marker": "o", "ms": 3}
            if names
            else {"color": COLOURS[0], "alpha": max(0.25, 1 / len(fits)), "marker": "."}
        )
        loss.plot(fit["history"]["steps"], fit["history"]["loss"], **style)
        accuracy.plot(fit["history"]["steps"], 100 * np.array(fit["history"]["accuracy"]), **style | {"label": None})
    loss.set(xlabel="step", ylabel="training loss, bits")
    accuracy.set(xlabel="step", ylabel="test accuracy, %")
    if names:
        figure.legend(loc="outside upper center", ncols=2)


def learning_plot(point: StoredPoint) -> Plot:
    details = point.details
    if "fits" in details:
        return Plot(
            "Learning curves",
            lambda figure: fit_curves(figure, details["fits"]),
            "One line for each start. Test accuracy is watched, never used.",
        )

    def draw(figure: Any) -> None:
        axes = figure.add_subplot(xlabel="epoch", ylabel="test accuracy, %")
        for number, curve in enumerate(details["curves"][:_MOST_CURVES]):
            axes.plot(
                details["epochs"],
                100 * np.array(curve),
                marker=".",
                ms=3,
                lw=1,
                label=f"run {number + 1}" if number < 6 else None,
            )
        axes.axhline(100 * point.result["accuracy"], color=plots.GREY, ls="--", lw=1, label="η")
        axes.legend(loc="lower right")

    return Plot("Learning curves", draw, "The first run is the stored model.")


def confusion_counts(point: StoredPoint) -> tuple[np.ndarray, list[Any]]:
    classes, codes = np.unique(
        np.concatenate([point.truth, point.predictions, point.arrays["classes"]]), return_inverse=True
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
        axes.plot(gates, [100 * result["accuracy"] for result in results], "s", label="test rows, after refitting")
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.legend()

    return Plot("Accuracy against two-qubit gates", draw)


def _intervals(axes: Any, names: list[str], rows: list[dict[str, Any]]) -> None:
    values = [row["accuracy"] for row in rows]
    axes.errorbar(
        100 * np.array(values),
        range(len(rows)),
        xerr=plots.error_bars(values, [row["interval"] for row in rows]),
        fmt="o",
        capsize=3,
    )
    axes.set_yticks(range(len(rows)), names)
    axes.set(xlabel="test accuracy, %", ylim=(len(rows) - 0.5, -0.5))


def comparison_plots(comparison: dict[str, Any]) -> list[Plot]:
    runs = comparison["runs"]
    names = [f"{run['run']}\n{plots.short(run['backend'])}" for run in runs]
    found = [
        Plot(
            "Accuracy",
            lambda figure: _intervals(figure.add_subplot(), names, runs),
            "With 95% intervals.",
            (5.6, 1.2 + 0.5 * len(runs)),
        )
    ]
    for loss in comparison["losses"]:

        def draw(figure: Any, steps: list[dict[str, Any]] = loss["steps"]) -> None:
            axes, values = figure.add_subplot(ylabel="test accuracy, %"), [100 * step["accuracy"] for step in steps]
            axes.plot([step["step"] for step in steps], values, "o-")
            axes.margins(0.15)
            for place, value in enumerate(values):
                axes.annotate(f"{value:.1f}", (place, value), (4, 6), textcoords="offset points")

        found.append(Plot(f"From exact to {loss['device']}, for {loss['run']}", draw))
    return found
