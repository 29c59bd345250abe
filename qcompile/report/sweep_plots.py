"""Plots of a reservoir sweep, after the paper's figures."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps

from qcompile.circuits.angles import parse_angle
from qcompile.report.plots import COLOURS, GREY, Plot, short
from qcompile.study.record import Record
from qcompile.study.spec import dotted
from qcompile.study.values import value_text

Result = dict[str, Any]

# The paper's accuracies in %, on the whole data sets.
_PAPER_BASELINES = {
    "fashion": {"chain of 10": 86.43, "[5,5], no link": 85.27},
    "mnist": {"chain of 10": 97.04, "[5,5], no link": 95.45},
    "cifar": {"chain of 10": 46.25, "[5,5], no link": 42.90},
}
_ANGLES = {"model.theta_c", "model.theta_j", "model.rx"}
_REALISATIONS = {"model.seed", "run.seed", "data.seed"}
_MOST_SERIES, _MOST_CATEGORIES = 12, 40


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


def _series(results: list[Result], keys: list[str]) -> list[tuple[str, list[Result], Any]]:
    """By the other swept keys. Where those make too many lines, links count only by their number."""

    def by_keys(result: Result) -> str:
        return ", ".join(
            f"{key.partition('.')[2]}={short(value_text(result[key]))}" for key in keys if result[key] is not None
        )

    for name in by_keys, lambda result: f"{result['links']} links", lambda result: "":
        if len(groups := _groups(results, name)) <= _MOST_SERIES:
            break
    colours = COLOURS if len(groups) <= len(COLOURS) else colormaps["viridis"](np.linspace(0, 0.92, len(groups)))
    return [(label, members, colour) for (label, members), colour in zip(groups.items(), colours, strict=False)]


def _finish(figure: Any, axes: Any, baselines: dict[str, float]) -> None:
    for (label, value), style in zip(baselines.items(), ("--", ":", "-.", (0, (5, 5)), (0, (1, 4))), strict=False):
        axes.axhline(value, color=GREY, ls=style, lw=1, label=label)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right upper")


def _against_key(results: list[Result], key: str, others: list[str], entropy: bool) -> Callable[[Any], None]:
    def draw(figure: Any) -> None:
        axes = figure.add_subplot(
            xlabel=key + " / π" * (key in _ANGLES), ylabel="entropy, bits" if entropy else "accuracy η, %"
        )
        numeric = not any(isinstance(_position(key, result[key]), str) for result in results)
        for label, members, colour in _series(results, others):
            at = _groups(
                members, lambda result: _position(key, result[key]) if numeric else short(value_text(result[key]))
            )
            places = sorted(at) if numeric else list(at)
            values = [
                [found["entropy"] if entropy else 100 * found["accuracy"] for found in at[place]] for place in places
            ]
            means, widths = np.array([np.mean(each) for each in values]), np.array([np.std(each) for each in values])
            if entropy:
                widths = np.array([np.mean([found["entropy_sd"] for found in at[place]]) for place in places])
            axes.plot(places, means, "o-" if numeric else "o", ms=3, lw=1.2, color=colour, label=label or None)
            if numeric:
                axes.fill_between(places, means - widths, means + widths, color=colour, alpha=0.15, lw=0)
        axes.tick_params("x", labelrotation=0 if numeric else 90)
        _finish(figure, axes, {} if entropy else _baselines(results[0]))

    return draw


def _against_links(results: list[Result]) -> Callable[[Any], None]:
    def draw(figure: Any) -> None:
        axes = figure.add_subplot(xlabel="links", ylabel="accuracy η, %")
        marked = len(results[0]["model.modules"]) > 2
        groups = _groups(
            results, lambda result: "" if not marked else "connected: " if result["connected"] else "disconnected: "
        )
        for (label, members), colour in zip(groups.items(), COLOURS, strict=False):
            best = {
                links: 100 * max(found["accuracy"] for found in each)
                for links, each in sorted(_groups(members, lambda result: result["links"]).items())
            }
            axes.plot(
                [found["links"] for found in members],
                [100 * found["accuracy"] for found in members],
                "o",
                ms=3,
                alpha=0.35,
                color=colour,
                label=f"{label}each",
            )
            axes.plot(list(best), list(best.values()), "^-", color=colour, label=f"{label}best")
        axes.xaxis.get_major_locator().set_params(integer=True)
        _finish(figure, axes, _baselines(results[0]))

    return draw


def _against_entropy(results: list[Result]) -> Callable[[Any], None]:
    def draw(figure: Any) -> None:
        axes = figure.add_subplot(xlabel="entropy, bits", ylabel="accuracy η, %")
        for label, members, colour in _series(
            sorted(results, key=lambda result: result["links"]), ["model.link count"]
        ):
            axes.plot(
                [found["entropy"] for found in members],
                [100 * found["accuracy"] for found in members],
                "o",
                ms=3.5,
                alpha=0.7,
                color=colour,
                label=label,
            )
        _finish(figure, axes, _baselines(results[0]))

    return draw


def sweep_plots(record: Record) -> list[Plot]:
    base = dict(dotted(record.spec))
    everything = [base | point.changes | point.result for point in record.points if "links" in point.result]
    swept = list(dict.fromkeys(key for changes in record.manifest["points"] for key in changes))
    plots, size, sources = [], (7.2, 3.8), _groups(everything, lambda result: result["data.source"])
    for source, results in sources.items():
        suffix = f", {Path(source).name}" * (len(sources) > 1)
        counts = {key: len({value_text(result[key]) for result in results}) for key in swept}
        varying = [key for key in swept if counts[key] > 1]
        axes = [key for key in varying if key not in _REALISATIONS] or varying
        numeric = [
            key
            for key in axes
            if sum(not isinstance(_position(key, result[key]), str) for result in results) > len(results) / 2
        ]
        if axes and counts[key := max(numeric or axes, key=counts.__getitem__)] <= (
            1000 if numeric else _MOST_CATEGORIES
        ):
            note = (
                "A band is one standard deviation over the points that share a place. The paper's lines are for "
                "the whole data set."
            )
            plots.append(
                Plot(
                    f"Accuracy against {key}{suffix}",
                    _against_key(results, key, [other for other in axes if other != key], False),
                    note,
                    size,
                )
            )
        if len({result["links"] for result in results}) > 1:
            plots.append(
                Plot(
                    f"Accuracy against the number of links{suffix}",
                    _against_links(results),
                    "The best is picked on test rows, as in the paper.",
                    size,
                )
            )
        measured = [result | {"model.link count": result["links"]} for result in results if "entropy" in result]
        if measured and "model.theta_c" in axes:
            draw = _against_key(measured, "model.theta_c", [other for other in axes if other != "model.theta_c"], True)
            plots.append(
                Plot(f"Entropy against θ_c{suffix}", draw, "A band is one standard deviation over the test rows.", size)
            )
        if len(measured) > 1:
            plots.append(Plot(f"Accuracy against entropy{suffix}", _against_entropy(measured), size=size))
    return plots
