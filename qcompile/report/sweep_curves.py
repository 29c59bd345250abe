"""The curves of a sweep's plots: means with a band over the seeds, for a model and its controls."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qcompile.circuits.angles import parse_angle
from qcompile.phrases import value_text
from qcompile.report.controls import control_name, deciding_keys
from qcompile.report.plots import GREY, short_label, whole_ticks

# A point's result, together with its value of each of the spec's dotted keys.
Result = dict[str, Any]

# These keys only repeat an experiment with other random draws.
SEED_KEYS = ("model.seed", "run.seed", "data.seed", "run.repeat")
_ANGLE_KEYS = {"model.theta_c", "model.theta_j", "model.rx"}

_MOST_LEVEL_LETTERS = 40  # With more in all the labels of an axis, they are turned upright.
_CURVE_STYLE: dict[str, Any] = {"markersize": 3, "linewidth": 1.2}
_CONTROL_STYLES: tuple[dict[str, Any], ...] = (
    {"linestyle": "--", "marker": "s"},
    {"linestyle": ":", "marker": "^"},
    {"linestyle": "-.", "marker": "x"},
)
_LEVEL_SHADES = (GREY, "#222222", "#B0B0B0")
_BAND_OPACITY = 0.18
_CONTROL_BAND_OPACITY = 0.07


class Band(NamedTuple):
    """The mean of some results, and how far a plot's band reaches on each side of it."""

    mean: float
    deviation: float


class Series(NamedTuple):
    """The results that make one line of a plot, with the line's name and colour."""

    label: str
    results: list[Result]
    colour: Any


def grouped(results: list[Result], name_of: Callable[[Result], Any]) -> dict[Any, list[Result]]:
    """Return the results under the names that `name_of` gives them, in order of appearance."""
    groups: dict[Any, list[Result]] = {}
    for result in results:
        groups.setdefault(name_of(result), []).append(result)
    return groups


def settings_label(keys: list[str], result: Result) -> str:
    """Return a legend's name for the result's values of these keys, such as "shots=100, rx=0.5"."""
    settings = []
    for key in keys:
        if result[key] is not None:
            _, _, name = key.partition(".")
            settings.append(f"{name}={short_label(value_text(result[key]))}")
    return ", ".join(settings)


def _number(result: Result, key: str) -> float | None:
    """Return the result's value of a key, an angle in units of π, or None if it is no number."""
    value = result[key]
    if key in _ANGLE_KEYS:
        return parse_angle(value) / np.pi
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return value if is_number else None


def is_mostly_numeric(results: list[Result], key: str) -> bool:
    """Return whether the key's values have an order, as shots do even with "exact" among them."""
    numeric = [result for result in results if _number(result, key) is not None]
    return len(numeric) > len(results) / 2


def _percentages(results: list[Result]) -> list[float]:
    """Return the accuracies in percent. A control that several points share counts once."""
    if "control" not in results[0]:
        return [100 * result["accuracy"] for result in results]
    draws = set()
    for result in results:
        seeds = tuple(result.get(key) for key in SEED_KEYS)
        draws.add((result["accuracy"], seeds))
    return [100 * accuracy for accuracy, _ in sorted(draws)]


def accuracy_band(results: list[Result]) -> Band:
    """Return the mean accuracy in percent, and its standard deviation between the results."""
    percentages = _percentages(results)
    deviation = np.std(percentages, ddof=1) if len(percentages) > 1 else 0
    return Band(float(np.mean(percentages)), float(deviation))


def entropy_band(results: list[Result]) -> Band:
    """Return the mean entropy in bits, and its standard deviation between test rows."""
    pairs = [[result["entropy"], result["entropy_sd"]] for result in results]
    entropy, deviation = np.mean(pairs, axis=0)
    return Band(entropy, deviation)


@dataclass(frozen=True)
class SweptAxis:
    """An x axis for the values of one swept key.

    Attributes
    ----------
    key : str
        The dotted key.
    categories : list of str or None
        The values as text, which stand side by side in this order, or None if all are numbers.
    is_ordered : bool
        Whether the values have an order, so that a line may join them.
    is_whole : bool
        Whether they are all whole numbers, such as counts of layers.
    """

    key: str
    categories: list[str] | None
    is_ordered: bool
    is_whole: bool

    @classmethod
    def of(cls, results: list[Result], key: str) -> SweptAxis:
        """Return the axis that has a place for each result's value of the key."""
        if all(_number(result, key) is not None for result in results):
            categories = None
        else:
            categories = list(dict.fromkeys(value_text(result[key]) for result in results))
        is_whole = key not in _ANGLE_KEYS and all(type(result[key]) is int for result in results)
        return cls(key, categories, is_mostly_numeric(results, key), is_whole)

    def place(self, result: Result) -> Any:
        """Return the x coordinate of a result."""
        if self.categories:
            return self.categories.index(value_text(result[self.key]))
        return _number(result, self.key)

    def add_axes(self, figure: Figure, ylabel: str) -> Axes:
        """Add labelled axes to the figure, and return them."""
        xlabel = f"{self.key} / π" if self.key in _ANGLE_KEYS else self.key
        axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
        if self.categories:
            unset = value_text(None)
            labels = ["default" if name == unset else short_label(name) for name in self.categories]
            is_crowded = len("".join(labels)) > _MOST_LEVEL_LETTERS
            axes.set_xticks(range(len(labels)), labels, rotation=90 if is_crowded else 0)
        elif self.is_whole:
            whole_ticks(axes)
        return axes

    def draw_curve(
        self,
        axes: Axes,
        series: Series,
        band_of: Callable[[list[Result]], Band],
        opacity: float = _BAND_OPACITY,
        **style: Any,
    ) -> None:
        """Draw the mean at each place, with a band or, if the places have no order, with bars.

        `band_of` measures the results at one place. `opacity` is that of the band, and `style`
        goes to matplotlib's `plot`.
        """
        results_at = grouped(series.results, self.place)
        places = sorted(results_at)
        bands = [band_of(results_at[place]) for place in places]
        means, deviations = np.array(bands).T
        lows = np.clip(means - deviations, 0, 100)
        highs = np.clip(means + deviations, 0, 100)

        usual_style = {**_CURVE_STYLE, "marker": "o", "linestyle": "-" if self.is_ordered else ""}
        colour = series.colour
        axes.plot(places, means, color=colour, label=series.label or None, **(usual_style | style))
        if self.is_ordered and len(places) > 1:
            axes.fill_between(places, lows, highs, color=colour, alpha=opacity, linewidth=0)
        else:
            axes.vlines(places, lows, highs, color=colour, alpha=2 * opacity, linewidth=5)


def controls_of(results: list[Result]) -> dict[str, list[Result]]:
    """Return the results that have each control, with the control's scores in place of theirs."""
    scored = []
    for result in results:
        scored += [result | control for control in result.get("controls", ())]
    return grouped(scored, control_name)


def draw_control_curves(
    axes: Axes, x_axis: SweptAxis, lines: list[Series], other_keys: list[str]
) -> None:
    """Draw each control's accuracy along the swept axis.

    A control that differs between the `lines` is drawn in the colour of each, and any other once,
    in grey. `other_keys` are the swept keys in which the lines differ.
    """
    results = [result for line in lines for result in line.results]
    seed_keys = [key for key in SEED_KEYS if key in results[0]]
    all_keys = dict.fromkeys([x_axis.key, *other_keys, *seed_keys])
    differs_by_line = any(key in other_keys for key in deciding_keys(results, all_keys))
    controls_by_line = [controls_of(line.results) for line in lines]

    for (name, scored), style in zip(controls_of(results).items(), cycle(_CONTROL_STYLES)):
        curves = []
        for line, controls in zip(lines, controls_by_line, strict=True):
            if name in controls:
                curves.append(Series("", controls[name], line.colour))
        every_line_has_it = len(curves) == len(lines)
        if every_line_has_it and not differs_by_line:
            curves = [Series("", scored, GREY)]
        for curve in curves:
            x_axis.draw_curve(axes, curve, accuracy_band, _CONTROL_BAND_OPACITY, **style)
        # An empty line gives the control one key in the legend, whatever its colours.
        axes.plot([], [], color=GREY, label=name, **_CURVE_STYLE, **style)


def draw_control_levels(axes: Axes, results: list[Result], swept: list[str]) -> None:
    """Draw a level line, with a band over the seeds, for each control and setting that changes it.

    A control that would take too many lines is drawn as one band, over its whole range.
    """
    keys = [key for key in deciding_keys(results, swept) if key not in SEED_KEYS]
    for (name, scored), style in zip(controls_of(results).items(), cycle(_CONTROL_STYLES)):
        by_setting = grouped(scored, partial(settings_label, keys))
        distinct_bands = {accuracy_band(members) for members in by_setting.values()}
        if len(distinct_bands) == 1:
            by_setting = {"": scored}

        if len(by_setting) > len(_LEVEL_SHADES):
            _draw_range(axes, scored, f"{name}: its range")
            continue
        for (setting, members), shade in zip(by_setting.items(), _LEVEL_SHADES, strict=False):
            label = f"{name}\n{setting}".strip()
            _draw_level(axes, Series(label, members, shade), style["linestyle"])


def _draw_range(axes: Axes, results: list[Result], label: str) -> None:
    percentages = _percentages(results)
    low, high = min(percentages), max(percentages)
    axes.axhspan(low, high, color=GREY, alpha=_BAND_OPACITY, linewidth=0, label=label)


def _draw_level(axes: Axes, series: Series, linestyle: str) -> None:
    mean, deviation = accuracy_band(series.results)
    low, high = mean - deviation, mean + deviation
    axes.axhline(mean, color=series.colour, linestyle=linestyle, linewidth=1, label=series.label)
    axes.axhspan(low, high, color=series.colour, alpha=_CONTROL_BAND_OPACITY, linewidth=0)
