"""Plots of a reservoir sweep, after the paper's figures."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps

from qcompile.phrases import value_text
from qcompile.report.plots import COLOURS, Plot, whole_ticks
from qcompile.report.sweep_curves import (
    REALISATIONS,
    Abscissa,
    Result,
    Series,
    accuracy_and_band,
    by_keys,
    controls_of,
    draw_control_curves,
    draw_control_levels,
    entropy_and_band,
    grouped,
    is_mostly_numeric,
)
from qcompile.runner.record import Record
from qcompile.spec.tables import dotted

# The paper's accuracies in %, on the whole data sets.
_PAPER_BASELINES = {
    "fashion": {"chain of 10": 86.43, "[5,5], no link": 85.27},
    "mnist": {"chain of 10": 97.04, "[5,5], no link": 95.45},
    "cifar": {"chain of 10": 46.25, "[5,5], no link": 42.90},
}
_MOST_SERIES, _MOST_CATEGORIES, _MOST_NUMBERS = 12, 40, 1000
_ACCURACY = "accuracy η, %"
_PAPER_STYLES = ((0, (8, 3)), (0, (8, 3, 1, 3)))
_DOTS = {"ls": "", "marker": "o", "ms": 3.5}


def _paper_lines(source: str) -> dict[str, float]:
    name = Path(source.removeprefix("tfds:")).name.lower().replace("_", "-")
    return next((lines for key, lines in _PAPER_BASELINES.items() if name.startswith(key)), {})


def _series(results: list[Result], *names: Callable[[Result], str]) -> list[Series]:
    """By the first of the ways to name them that makes few enough lines, or else as one."""
    for name in *names, lambda result: "":
        if len(groups := grouped(results, name)) <= _MOST_SERIES:
            break
    colours = (
        COLOURS
        if len(groups) <= len(COLOURS)
        else colormaps["viridis"](np.linspace(0, 0.92, len(groups)))
    )
    return [
        Series(label, members, colour)
        for (label, members), colour in zip(groups.items(), colours, strict=False)
    ]


def _by_links(result: Result) -> str:
    return f"{result['links']} link" + "s" * (result["links"] != 1)


def _by_connection(result: Result) -> str:
    return (
        ""
        if len(result["model.modules"]) < 3
        else "connected: "
        if result["connected"]
        else "disconnected: "
    )


def _finish(figure: Any, axes: Any, source: str | None = None) -> None:
    """Add the paper's accuracies on `source`, if it has any, and the legend."""
    for (label, value), style in zip(
        _paper_lines(source or "").items(), _PAPER_STYLES, strict=False
    ):
        axes.axhline(value, color="black", ls=style, lw=0.7, label=f"paper: {label}")
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right upper", handlelength=3)


def _against_key(
    results: list[Result], key: str, varied: list[str], figure: Any, entropy: bool = False
) -> None:
    abscissa = Abscissa.of(results, key)
    axes = abscissa.axes(figure, "entropy, bits" if entropy else _ACCURACY)
    others = [other for other in varied if other != key]
    lines = _series(results, partial(by_keys, others), _by_links)
    if len(lines) == 1 and not lines[0].label and not entropy and controls_of(results):
        lines = [lines[0]._replace(label="reservoir")]
    for line in lines:
        abscissa.curve(axes, line, entropy_and_band if entropy else accuracy_and_band)
    if not entropy:
        draw_control_curves(axes, abscissa, lines, others)
    _finish(figure, axes, None if entropy else results[0]["data.source"])


def _scatter(axes: Any, results: list[Result], key: str, **style: Any) -> None:
    axes.plot(
        [found[key] for found in results], [100 * found["accuracy"] for found in results], **style
    )


def _best_mean(results: list[Result], swept: list[str]) -> float:
    """The accuracy of the best setting, as a mean over its seeds, which is how the controls beside it are drawn."""
    keys = [key for key in swept if key not in REALISATIONS]
    settings = grouped(results, lambda result: tuple(value_text(result[key]) for key in keys))
    return max(accuracy_and_band(seeds)[0] for seeds in settings.values())


def _against_links(results: list[Result], swept: list[str], figure: Any) -> None:
    axes = figure.add_subplot(xlabel="links", ylabel=_ACCURACY)
    for label, members, colour in _series(results, _by_connection):
        at = grouped(members, lambda result: result["links"])
        best = [_best_mean(at[links], swept) for links in sorted(at)]
        _scatter(axes, members, "links", **_DOTS, alpha=0.35, color=colour, label=f"{label}each")
        axes.plot(sorted(at), best, marker="^", color=colour, label=f"{label}best")
    whole_ticks(axes)
    draw_control_levels(axes, results, swept)
    _finish(figure, axes, results[0]["data.source"])


def _against_entropy(results: list[Result], swept: list[str], figure: Any) -> None:
    axes = figure.add_subplot(xlabel="entropy, bits", ylabel=_ACCURACY)
    for label, members, colour in _series(
        sorted(results, key=lambda result: result["links"]), _by_links
    ):
        _scatter(axes, members, "entropy", **_DOTS, alpha=0.7, color=colour, label=label)
    draw_control_levels(axes, results, swept)
    _finish(figure, axes, results[0]["data.source"])


def _drawings(
    results: list[Result], swept: list[str]
) -> Iterator[tuple[str, Callable[[Any], None], str]]:
    """The title, drawing and note of each plot that suits the results on one data set."""
    counts = {key: len({value_text(result[key]) for result in results}) for key in swept}
    varied = [key for key in swept if counts[key] > 1]
    varied = [key for key in varied if key not in REALISATIONS] or varied
    numeric = [key for key in varied if is_mostly_numeric(results, key)]
    key = max(numeric or varied, key=counts.__getitem__, default=None)
    if key and counts[key] <= (_MOST_NUMBERS if numeric else _MOST_CATEGORIES):
        note = "A band is one standard deviation over the points that share a place, such as several seeds."
        if controls_of(results):
            note += " Broken lines are the controls, each in the colour of the line it belongs to, or grey for all."
        if _paper_lines(results[0]["data.source"]):
            note += " The paper's lines are for the whole data set."
        yield f"Accuracy against {key}", partial(_against_key, results, key, varied), note
    if len({result["links"] for result in results}) > 1:
        note = (
            "The best setting is picked on test rows, as in the paper, by its mean over any seeds."
        )
        yield "Accuracy against the number of links", partial(_against_links, results, swept), note
    measured = [result for result in results if "entropy" in result]
    if measured and "model.theta_c" in varied:
        draw = partial(_against_key, measured, "model.theta_c", varied, entropy=True)
        yield "Entropy against θ_c", draw, "A band is one standard deviation over the test rows."
    if len(measured) > 1:
        yield "Accuracy against entropy", partial(_against_entropy, measured, swept), ""


def sweep_plots(record: Record) -> list[Plot]:
    base, swept = dict(dotted(record.spec)), list(record.swept_defaults)
    everything = [
        base | point.changes | point.result for point in record.points if "links" in point.result
    ]
    sources = grouped(everything, lambda result: result["data.source"])
    return [
        Plot(title + f", {Path(source).name}" * (len(sources) > 1), draw, note, (7.2, 3.8))
        for source, results in sources.items()
        for title, draw, note in _drawings(results, swept)
    ]
