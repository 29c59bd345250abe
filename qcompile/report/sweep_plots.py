"""Plots of a reservoir sweep, after the paper's figures."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qcompile.phrases import value_text
from qcompile.report.plots import COLOURS, TEST_ACCURACY_LABEL, Plot, whole_ticks
from qcompile.report.sweep_curves import (
    SEED_KEYS,
    Result,
    Series,
    SweptAxis,
    accuracy_band,
    controls_of,
    draw_control_curves,
    draw_control_levels,
    entropy_band,
    grouped,
    is_mostly_numeric,
    settings_label,
)
from qcompile.runner.stored_point import StoredPoint

# The paper's accuracies in %, on the whole data sets, under the start of each data set's name.
_PAPER_ACCURACIES = {
    "fashion": {"chain of 10": 86.43, "[5,5], no link": 85.27},
    "mnist": {"chain of 10": 97.04, "[5,5], no link": 95.45},
    "cifar": {"chain of 10": 46.25, "[5,5], no link": 42.90},
}
_PAPER_DASHES = ((0, (8, 3)), (0, (8, 3, 1, 3)))

_MOST_SERIES = 12
# A key with more values than these gets no plot.
_MOST_CATEGORIES = 40
_MOST_NUMBERS = 1000

_LINK_ANGLE = "model.theta_c"
_CIRCUIT = "model.circuit"
_ENTROPY_LABEL = "entropy, bits"
_SIZE = (7.2, 3.8)


def sweep_plots(points: list[StoredPoint], swept: list[str]) -> list[Plot]:
    """Return the plots that suit these points of a sweep, a set for each source of data."""
    all_results = [{**point.settings, **point.result} for point in points]
    _shorten_circuit_paths(all_results)
    by_source = grouped(all_results, lambda result: result["data.source"])

    plots = []
    for source, results in by_source.items():
        ending = f", {Path(source).name}" if len(by_source) > 1 else ""
        for plot in _plots_of_one_source(results, swept):
            plots.append(replace(plot, title=plot.title + ending))
    return plots


def _shorten_circuit_paths(results: list[Result]) -> None:
    """Name circuit files from their common folder on, since a label has room only for a little."""
    with_files = [result for result in results if result.get(_CIRCUIT) not in (None, "none")]
    if with_files:
        folder = os.path.commonpath([Path(result[_CIRCUIT]).parent for result in with_files])
        for result in with_files:
            result[_CIRCUIT] = str(Path(result[_CIRCUIT]).relative_to(folder))


def _plots_of_one_source(results: list[Result], swept: list[str]) -> Iterator[Plot]:
    varied = _varied_keys(results, swept)
    key = _key_for_the_x_axis(results, varied)
    if key:
        draw = partial(_draw_accuracy_against_key, results, key, varied)
        yield Plot(f"Accuracy against {key}", draw, _accuracy_note(results), _SIZE)

    with_links = [result for result in results if "links" in result]
    if len({result["links"] for result in with_links}) > 1:
        draw = partial(_draw_accuracy_against_links, with_links, swept)
        note = (
            "The best setting is picked on test rows, as in the paper, by its mean over any seeds."
        )
        yield Plot("Accuracy against the number of links", draw, note, _SIZE)

    with_entropy = [result for result in results if "entropy" in result]
    if with_entropy and _LINK_ANGLE in varied:
        draw = partial(_draw_entropy_against_key, with_entropy, _LINK_ANGLE, varied)
        note = "A band is one standard deviation over the test rows."
        yield Plot("Entropy against θ_c", draw, note, _SIZE)
    if len(with_entropy) > 1:
        draw = partial(_draw_accuracy_against_entropy, with_entropy, swept)
        yield Plot("Accuracy against entropy", draw, size=_SIZE)


def _value_count(results: list[Result], key: str) -> int:
    return len({value_text(result[key]) for result in results})


def _varied_keys(results: list[Result], swept: list[str]) -> list[str]:
    """Return the keys that take several values. Seeds are among them only if nothing else is."""
    varied = [key for key in swept if _value_count(results, key) > 1]
    without_seeds = [key for key in varied if key not in SEED_KEYS]
    return without_seeds or varied


def _key_for_the_x_axis(results: list[Result], varied: list[str]) -> str | None:
    """Return the key with the most values, a numeric one if possible, unless it has too many."""
    if not varied:
        return None
    numeric = [key for key in varied if is_mostly_numeric(results, key)]
    key = max(numeric or varied, key=partial(_value_count, results))
    most_values = _MOST_NUMBERS if numeric else _MOST_CATEGORIES
    return key if _value_count(results, key) <= most_values else None


def _accuracy_note(results: list[Result]) -> str:
    note = (
        "A band is one standard deviation over the points that share a place, "
        "such as several seeds."
    )
    if controls_of(results):
        note += (
            " Broken lines are the controls, each in the colour of the line it belongs to, "
            "or grey for all."
        )
    if _paper_accuracies(results):
        note += " The paper's lines are for the whole data set."
    return note


def _draw_accuracy_against_key(
    results: list[Result], key: str, varied: list[str], figure: Figure
) -> None:
    x_axis = SweptAxis.of(results, key)
    axes = x_axis.add_axes(figure, TEST_ACCURACY_LABEL)
    other_keys = [other for other in varied if other != key]
    lines = _split_into_series(results, partial(settings_label, other_keys), _links_label)
    # A lone line needs a name only to tell it from the controls.
    if len(lines) == 1 and not lines[0].label and controls_of(results):
        lines = [lines[0]._replace(label="reservoir")]
    for line in lines:
        x_axis.draw_curve(axes, line, accuracy_band)
    draw_control_curves(axes, x_axis, lines, other_keys)
    _draw_paper_accuracies(axes, results)
    _add_legend(figure, axes)


def _draw_entropy_against_key(
    results: list[Result], key: str, varied: list[str], figure: Figure
) -> None:
    x_axis = SweptAxis.of(results, key)
    axes = x_axis.add_axes(figure, _ENTROPY_LABEL)
    other_keys = [other for other in varied if other != key]
    for line in _split_into_series(results, partial(settings_label, other_keys), _links_label):
        x_axis.draw_curve(axes, line, entropy_band)
    _add_legend(figure, axes)


def _draw_accuracy_against_links(results: list[Result], swept: list[str], figure: Figure) -> None:
    axes = figure.add_subplot(xlabel="links", ylabel=TEST_ACCURACY_LABEL)
    for prefix, members, colour in _split_into_series(results, _connection_prefix):
        results_at = grouped(members, lambda result: result["links"])
        link_counts = sorted(results_at)
        best = [_best_mean_accuracy(results_at[links], swept) for links in link_counts]
        _draw_dots(axes, Series(f"{prefix}each", members, colour), "links", opacity=0.35)
        axes.plot(link_counts, best, marker="^", color=colour, label=f"{prefix}best")
    whole_ticks(axes)
    draw_control_levels(axes, results, swept)
    _draw_paper_accuracies(axes, results)
    _add_legend(figure, axes)


def _best_mean_accuracy(results: list[Result], swept: list[str]) -> float:
    """Return the accuracy of the best setting, as a mean over its seeds like the controls'."""
    keys = [key for key in swept if key not in SEED_KEYS]
    by_setting = grouped(results, lambda result: tuple(value_text(result[key]) for key in keys))
    return max(accuracy_band(repeats).mean for repeats in by_setting.values())


def _draw_accuracy_against_entropy(results: list[Result], swept: list[str], figure: Figure) -> None:
    axes = figure.add_subplot(xlabel=_ENTROPY_LABEL, ylabel=TEST_ACCURACY_LABEL)
    fewest_links_first = sorted(results, key=lambda result: result["links"])
    for series in _split_into_series(fewest_links_first, _links_label):
        _draw_dots(axes, series, "entropy", opacity=0.7)
    draw_control_levels(axes, results, swept)
    _draw_paper_accuracies(axes, results)
    _add_legend(figure, axes)


def _split_into_series(results: list[Result], *labellers: Callable[[Result], str]) -> list[Series]:
    """Split the results by the first labeller that makes few enough series, or else not at all."""
    groups = {"": results}
    for label_of in labellers:
        candidate = grouped(results, label_of)
        if len(candidate) <= _MOST_SERIES:
            groups = candidate
            break

    colours: Iterable[Any]
    if len(groups) <= len(COLOURS):
        colours = COLOURS
    else:
        # The end of the scale is a yellow that is too pale to see on white.
        colours = colormaps["viridis"](np.linspace(0, 0.92, len(groups)))
    return [
        Series(label, members, colour)
        for (label, members), colour in zip(groups.items(), colours, strict=False)
    ]


def _links_label(result: Result) -> str:
    links = result.get("links")
    if links is None:
        return ""
    return "1 link" if links == 1 else f"{links} links"


def _connection_prefix(result: Result) -> str:
    """Say whether the links join all the modules. Of two modules, any link does."""
    if len(result["model.modules"]) <= 2:
        return ""
    return "connected: " if result["connected"] else "disconnected: "


def _draw_dots(axes: Axes, series: Series, x_key: str, opacity: float) -> None:
    """Draw a dot for each result's accuracy."""
    axes.plot(
        [result[x_key] for result in series.results],
        [100 * result["accuracy"] for result in series.results],
        linestyle="",
        marker="o",
        markersize=3.5,
        alpha=opacity,
        color=series.colour,
        label=series.label,
    )


def _paper_accuracies(results: list[Result]) -> dict[str, float]:
    """Return the paper's accuracies on the results' data set, if its name is one of the paper's."""
    if not any("links" in result for result in results):  # They are of the built-in reservoir.
        return {}
    source = results[0]["data.source"].removeprefix("tfds:")
    name = Path(source).name.lower()
    for start, accuracies in _PAPER_ACCURACIES.items():
        if name.startswith(start):
            return accuracies
    return {}


def _draw_paper_accuracies(axes: Axes, results: list[Result]) -> None:
    accuracies = _paper_accuracies(results)
    for (model, accuracy), dashes in zip(accuracies.items(), _PAPER_DASHES, strict=False):
        label = f"paper: {model}"
        axes.axhline(accuracy, color="black", linestyle=dashes, linewidth=0.7, label=label)


def _add_legend(figure: Figure, axes: Axes) -> None:
    handles, _ = axes.get_legend_handles_labels()
    if handles:
        figure.legend(loc="outside right upper", handlelength=3)
