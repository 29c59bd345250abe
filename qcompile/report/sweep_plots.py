"""Plots of a reservoir sweep, after the paper's figures."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps

from qcompile.circuits.angles import parse_angle
from qcompile.report.plots import COLOURS, GREY, Plot, short, whole_ticks
from qcompile.study.record import Record
from qcompile.study.spec import dotted
from qcompile.study.values import value_text

Result = dict[str, Any]
Series = tuple[str, list[Result], Any]  # a label, its results and its colour

# The paper's accuracies in %, on the whole data sets.
_PAPER_BASELINES = {
    "fashion": {"chain of 10": 86.43, "[5,5], no link": 85.27},
    "mnist": {"chain of 10": 97.04, "[5,5], no link": 95.45},
    "cifar": {"chain of 10": 46.25, "[5,5], no link": 42.90},
}
_ANGLES = {"model.theta_c", "model.theta_j", "model.rx"}
_REALISATIONS = {"model.seed", "run.seed", "data.seed"}
_MOST_SERIES, _MOST_CATEGORIES, _MOST_NUMBERS = 12, 40, 1000
_ACCURACY = "accuracy η, %"
_DOTS = {"ls": "", "marker": "o", "ms": 3.5}


def _baselines(result: Result) -> dict[str, float]:
    name = Path(result["data.source"].removeprefix("tfds:")).name.lower()
    known = next((lines for key, lines in _PAPER_BASELINES.items() if name.replace("_", "-").startswith(key)), {})
    lines = {f"paper: {label}": value for label, value in known.items()}
    return lines | {
        f"control: {control['control']} {control['features']}": 100 * control["accuracy"]
        for control in result.get("controls", ())
    }


def _position(key: str, value: Any) -> Any:
    if key in _ANGLES:
        return parse_angle(value) / np.pi
    return value if isinstance(value, int | float) and not isinstance(value, bool) else short(value_text(value))


def _groups(results: list[Result], name: Callable[[Result], Any]) -> dict[Any, list[Result]]:
    groups: dict[Any, list[Result]] = {}
    for result in results:
        groups.setdefault(name(result), []).append(result)
    return groups


def _series(results: list[Result], *names: Callable[[Result], str]) -> list[Series]:
    """By the first of the ways to name them that makes few enough lines, or else as one."""
    for name in *names, lambda result: "":
        if len(groups := _groups(results, name)) <= _MOST_SERIES:
            break
    colours = COLOURS if len(groups) <= len(COLOURS) else colormaps["viridis"](np.linspace(0, 0.92, len(groups)))
    return [(label, members, colour) for (label, members), colour in zip(groups.items(), colours, strict=False)]


def _by_keys(keys: list[str], result: Result) -> str:
    return ", ".join(
        f"{key.partition('.')[2]}={short(value_text(result[key]))}" for key in keys if result[key] is not None
    )


def _by_links(result: Result) -> str:
    return f"{result['links']} link" + "s" * (result["links"] != 1)


def _by_connection(result: Result) -> str:
    return "" if len(result["model.modules"]) < 3 else "connected: " if result["connected"] else "disconnected: "


def _finish(figure: Any, axes: Any, baselines: dict[str, float]) -> None:
    for (label, value), style in zip(baselines.items(), ("--", ":", "-.", (0, (5, 5)), (0, (1, 4))), strict=False):
        axes.axhline(value, color=GREY, ls=style, lw=1, label=label)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right upper")


def _against_key(results: list[Result], key: str, varied: list[str], figure: Any, entropy: bool = False) -> None:
    axes = figure.add_subplot(xlabel=key + " / π" * (key in _ANGLES), ylabel="entropy, bits" if entropy else _ACCURACY)
    numeric = not any(isinstance(_position(key, result[key]), str) for result in results)
    others = [other for other in varied if other != key]
    for label, members, colour in _series(results, partial(_by_keys, others), _by_links):
        at = _groups(members, lambda result: _position(key, result[key]) if numeric else short(value_text(result[key])))
        places = sorted(at) if numeric else list(at)
        values = [[found["entropy"] if entropy else 100 * found["accuracy"] for found in at[place]] for place in places]
        means, widths = np.array([np.mean(each) for each in values]), np.array([np.std(each) for each in values])
        if entropy:
            widths = np.array([np.mean([found["entropy_sd"] for found in at[place]]) for place in places])
        axes.plot(places, means, "o-" if numeric else "o", ms=3, lw=1.2, color=colour, label=label or None)
        if numeric:
            axes.fill_between(places, means - widths, means + widths, color=colour, alpha=0.15, lw=0)
    axes.tick_params("x", labelrotation=0 if numeric else 90)
    _finish(figure, axes, {} if entropy else _baselines(results[0]))


def _scatter(axes: Any, results: list[Result], key: str, **style: Any) -> None:
    axes.plot([found[key] for found in results], [100 * found["accuracy"] for found in results], **style)


def _against_links(results: list[Result], figure: Any) -> None:
    axes = figure.add_subplot(xlabel="links", ylabel=_ACCURACY)
    for label, members, colour in _series(results, _by_connection):
        at = _groups(members, lambda result: result["links"])
        best = [max(at[links], key=lambda result: result["accuracy"]) for links in sorted(at)]
        _scatter(axes, members, "links", **_DOTS, alpha=0.35, color=colour, label=f"{label}each")
        _scatter(axes, best, "links", marker="^", color=colour, label=f"{label}best")
    whole_ticks(axes)
    _finish(figure, axes, _baselines(results[0]))


def _against_entropy(results: list[Result], figure: Any) -> None:
    axes = figure.add_subplot(xlabel="entropy, bits", ylabel=_ACCURACY)
    for label, members, colour in _series(sorted(results, key=lambda result: result["links"]), _by_links):
        _scatter(axes, members, "entropy", **_DOTS, alpha=0.7, color=colour, label=label)
    _finish(figure, axes, _baselines(results[0]))


def _drawings(results: list[Result], swept: list[str]) -> Iterator[tuple[str, Callable[[Any], None], str]]:
    """The title, drawing and note of each plot that suits the results on one data set."""
    counts = {key: len({value_text(result[key]) for result in results}) for key in swept}
    varied = [key for key in swept if counts[key] > 1]
    varied = [key for key in varied if key not in _REALISATIONS] or varied
    numeric = [
        key
        for key in varied
        if sum(not isinstance(_position(key, result[key]), str) for result in results) > len(results) / 2
    ]
    key = max(numeric or varied, key=counts.__getitem__, default=None)
    if key and counts[key] <= (_MOST_NUMBERS if numeric else _MOST_CATEGORIES):
        note = (
            "A band is one standard deviation over the points that share a place. The paper's lines are for "
            "the whole data set."
        )
        yield f"Accuracy against {key}", partial(_against_key, results, key, varied), note
    if len({result["links"] for result in results}) > 1:
        note = "The best is picked on test rows, as in the paper."
        yield "Accuracy against the number of links", partial(_against_links, results), note
    measured = [result for result in results if "entropy" in result]
    if measured and "model.theta_c" in varied:
        draw = partial(_against_key, measured, "model.theta_c", varied, entropy=True)
        yield "Entropy against θ_c", draw, "A band is one standard deviation over the test rows."
    if len(measured) > 1:
        yield "Accuracy against entropy", partial(_against_entropy, measured), ""


def sweep_plots(record: Record) -> list[Plot]:
    base, swept = dict(dotted(record.spec)), list(record.swept_defaults)
    everything = [base | point.changes | point.result for point in record.points if "links" in point.result]
    sources = _groups(everything, lambda result: result["data.source"])
    return [
        Plot(title + f", {Path(source).name}" * (len(sources) > 1), draw, note, (7.2, 3.8))
        for source, results in sources.items()
        for title, draw, note in _drawings(results, swept)
    ]
