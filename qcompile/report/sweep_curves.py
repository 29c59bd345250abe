"""The curves of a sweep's plots: means with a band over the seeds, for the reservoir and for its controls."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from qcompile.circuits.angles import parse_angle
from qcompile.phrases import value_text
from qcompile.report.controls import control_name, deciding_keys
from qcompile.report.plots import GREY, short

Result = dict[str, Any]  # a point's settings and its result
Measure = Callable[
    [list[Result]], tuple[float, float]
]  # the mean of some results, and half the width of their band

# Keys that only draw the same experiment again.
REALISATIONS = ("model.seed", "run.seed", "data.seed", "run.repeat")
_ANGLES = {"model.theta_c", "model.theta_j", "model.rx"}
_LEVEL_LETTERS = 40  # With more in all the labels of an axis, they are turned upright.
_CONTROL_STYLES = (
    {"ls": "--", "marker": "s"},
    {"ls": ":", "marker": "^"},
    {"ls": "-.", "marker": "x"},
)
_LEVEL_SHADES = (GREY, "#222222", "#B0B0B0")
_BAND, _CONTROL_BAND = 0.18, 0.07  # opacities


class Series(NamedTuple):
    label: str
    results: list[Result]
    colour: Any


def grouped(results: list[Result], name: Callable[[Result], Any]) -> dict[Any, list[Result]]:
    """The results under their names, in the order of first appearance."""
    groups: dict[Any, list[Result]] = {}
    for result in results:
        groups.setdefault(name(result), []).append(result)
    return groups


def by_keys(keys: list[str], result: Result) -> str:
    """A legend's name for the result's values of these keys."""
    return ", ".join(
        f"{key.partition('.')[2]}={short(value_text(result[key]))}"
        for key in keys
        if result[key] is not None
    )


def _number(key: str, value: Any) -> float | None:
    if key in _ANGLES:
        return parse_angle(value) / np.pi
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def is_mostly_numeric(results: list[Result], key: str) -> bool:
    """Whether the key's values have an order, as shots do even with "exact" among them."""
    numbers = sum(_number(key, result[key]) is not None for result in results)
    return numbers > len(results) / 2


def _percentages(results: list[Result]) -> list[float]:
    if "control" not in results[0]:
        return [100 * result["accuracy"] for result in results]
    # Points that share a control are one draw of it.
    draws = {(result["accuracy"], *(result[key] for key in REALISATIONS)) for result in results}
    return [100 * accuracy for accuracy, *_ in sorted(draws)]


def accuracy_and_band(results: list[Result]) -> tuple[float, float]:
    """The mean accuracy in percent, and the standard deviation between the results."""
    percentages = _percentages(results)
    deviation = np.std(percentages, ddof=1) if len(percentages) > 1 else 0
    return float(np.mean(percentages)), float(deviation)


def entropy_and_band(results: list[Result]) -> tuple[float, float]:
    """The mean entropy, and its standard deviation between test rows."""
    entropy, deviation = np.mean(
        [[result["entropy"], result["entropy_sd"]] for result in results], axis=0
    )
    return entropy, deviation


@dataclass(frozen=True)
class Abscissa:
    """Where each value of a swept key lies. Values that are not all numbers stand side by side, in their order."""

    key: str
    categories: list[str] | None
    is_ordered: bool

    @classmethod
    def of(cls, results: list[Result], key: str) -> "Abscissa":
        is_numeric = all(_number(key, result[key]) is not None for result in results)
        categories = (
            None
            if is_numeric
            else list(dict.fromkeys(value_text(result[key]) for result in results))
        )
        return cls(key, categories, is_mostly_numeric(results, key))

    def place(self, result: Result) -> Any:
        value = result[self.key]
        return (
            self.categories.index(value_text(value))
            if self.categories
            else _number(self.key, value)
        )

    def axes(self, figure: Any, ylabel: str) -> Any:
        axes = figure.add_subplot(
            xlabel=f"{self.key} / π" if self.key in _ANGLES else self.key, ylabel=ylabel
        )
        if self.categories:
            labels = ["default" if name == "null" else short(name) for name in self.categories]
            axes.set_xticks(
                range(len(labels)),
                labels,
                rotation=90 if len("".join(labels)) > _LEVEL_LETTERS else 0,
            )
        return axes

    def curve(
        self, axes: Any, series: Series, measure: Measure, opacity: float = _BAND, **style: Any
    ) -> None:
        """The mean at each place, with a band or, where the places have no order, with bars."""
        at = grouped(series.results, self.place)
        places = sorted(at)
        means, widths = np.array([measure(at[place]) for place in places]).T
        lows, highs = np.clip([means - widths, means + widths], 0, 100)
        style = {"marker": "o", "ls": "-" if self.is_ordered else ""} | style
        axes.plot(
            places, means, color=series.colour, label=series.label or None, ms=3, lw=1.2, **style
        )
        if self.is_ordered and len(places) > 1:
            axes.fill_between(places, lows, highs, color=series.colour, alpha=opacity, lw=0)
        else:
            axes.vlines(places, lows, highs, color=series.colour, alpha=2 * opacity, lw=5)


def controls_of(results: list[Result]) -> dict[str, list[Result]]:
    """For each control, the results that have it, with its accuracy in place of the reservoir's."""
    return grouped(
        [result | control for result in results for control in result.get("controls", ())],
        control_name,
    )


def draw_control_curves(
    axes: Any, abscissa: Abscissa, lines: list[Series], other_keys: list[str]
) -> None:
    """A control that differs between the lines is drawn in the colour of each, and any other once, in grey."""
    results = [result for line in lines for result in line.results]
    deciding = deciding_keys(results, dict.fromkeys([abscissa.key, *other_keys, *REALISATIONS]))
    differs = bool(set(deciding) & set(other_keys))
    by_line = [controls_of(line.results) for line in lines]
    for (name, scored), style in zip(controls_of(results).items(), cycle(_CONTROL_STYLES)):
        curves = [
            Series("", own[name], line.colour)
            for line, own in zip(lines, by_line, strict=True)
            if name in own
        ]
        if not differs and len(curves) == len(lines):
            curves = [Series("", scored, GREY)]
        for curve in curves:
            abscissa.curve(axes, curve, accuracy_and_band, _CONTROL_BAND, **style)
        axes.plot([], [], color=GREY, ms=3, lw=1.2, label=name, **style)


def draw_control_levels(axes: Any, results: list[Result], swept: list[str]) -> None:
    """A level line for each control and each setting that changes it, with a band over the seeds."""
    keys = [key for key in deciding_keys(results, swept) if key not in REALISATIONS]
    for (name, scored), style in zip(controls_of(results).items(), cycle(_CONTROL_STYLES)):
        settings = grouped(scored, partial(by_keys, keys))
        if len({accuracy_and_band(members) for members in settings.values()}) == 1:
            settings = {"": scored}
        if len(settings) > len(_LEVEL_SHADES):
            percentages = _percentages(scored)
            axes.axhspan(
                min(percentages),
                max(percentages),
                color=GREY,
                alpha=_BAND,
                lw=0,
                label=f"{name}: its range",
            )
            continue
        for (setting, members), shade in zip(settings.items(), _LEVEL_SHADES, strict=False):
            mean, width = accuracy_and_band(members)
            axes.axhline(
                mean, color=shade, ls=style["ls"], lw=1, label=f"{name}\n{setting}".strip()
            )
            axes.axhspan(mean - width, mean + width, color=shade, alpha=_CONTROL_BAND, lw=0)
