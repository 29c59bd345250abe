"""Expands a spec's [sweep] into its points."""

import json
import math
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any, Literal, NamedTuple

import numpy as np

from qcompile.circuits.angles import parse_angle
from qcompile.circuits.links import crossing_pairs, link_pairs, parallel_pairs
from qcompile.errors import InputError
from qcompile.phrases import describe, listing
from qcompile.settings import Count, Settings
from qcompile.spec.tables import Spec, Whole, dotted

MOST_POINTS = 200_000


class Point(NamedTuple):
    changes: dict[str, Any]  # the swept keys' values
    spec: Spec


class _Range(Settings):
    """From `start` to `stop`, both included: `count` evenly spaced values, or steps of `step`."""

    start: int | float | str = 0
    stop: int | float | str
    count: Count | None = None
    step: int | float | str = 1

    def values(self) -> list[Any]:
        start, stop, step = (
            parse_angle(value, "a range's bound") for value in (self.start, self.stop, self.step)
        )
        count = self.count or (
            math.floor(min((stop - start) / step + 1e-9, 1e12)) + 1 if step else 0
        )
        _require_few(count)
        values = (
            np.linspace(start, stop, count)
            if self.count
            else start + step * np.arange(max(count, 0))
        )
        whole = (
            isinstance(self.start, int) and isinstance(self.stop, int) and (values % 1 == 0).all()
        )
        return [int(value) if whole else float(f"{value:.15g}") for value in values]


class _EveryLinking(Settings):
    """Every parallel mask, or every choice of `count` arbitrary links beside those of `base`."""

    every: Literal["parallel", "arbitrary"]
    count: Whole | list[Whole] | None = None
    base: str | list[Any] = "none"

    def values(self, modules: list[int]) -> list[Any]:
        taken = set(link_pairs(modules, self.base))
        parallel = self.every == "parallel"
        pairs = (
            parallel_pairs(modules)
            if parallel
            else [pair for pair in crossing_pairs(modules) if pair not in taken]
        )
        counts = (
            [self.count]
            if isinstance(self.count, int)
            else self.count or range(len(pairs) + 1 if parallel else 0)
        )
        if not counts:
            raise InputError(
                'a sweep over arbitrary links needs their number, as in {every = "arbitrary", count = 2}'
            )
        _require_few(sum(math.comb(len(pairs), count) for count in counts))
        base = [] if not taken else [self.base] if isinstance(self.base, str) else self.base
        choices = [choice for count in counts for choice in combinations(pairs, count)]
        if not parallel:
            return [[*base, *map(list, choice)] for choice in choices]
        masks = [
            "parallel:" + "".join("01"[pair in choice] for pair in pairs) for choice in choices
        ]
        return [[*base, mask] for mask in masks] if base else list(masks)


def _require_few(count: int) -> None:
    if count > MOST_POINTS:
        raise InputError(
            f"the sweep has more than {MOST_POINTS:,} points, which is the limit: split it into several"
        )


def _values(key: str, given: Any, spec: Spec, changes: dict[str, Any]) -> list[Any]:
    try:
        if isinstance(given, Mapping) and key == "model.links":
            given = _EveryLinking.checked(given).values(spec.at(changes).model.modules)
        elif isinstance(given, Mapping):
            given = _Range.checked(given).values()
    except InputError as error:
        raise InputError(f"in the sweep over {key}: {error}") from None
    if not isinstance(given, list) or not given:
        raise InputError(
            f"the sweep over {key} is {given!r}: give it a list of one or more values, or a range"
        )
    return given


def which_points(points: Sequence[Point], indices: Sequence[int]) -> str:
    """Names some points of a sweep, with what they have in common, as in "points 1 and 3, where model.reach=1"."""

    def is_shared(key: str, value: Any, among: Sequence[Point]) -> bool:
        return all(key in point.changes and point.changes[key] == value for point in among)

    chosen = [points[index] for index in indices]
    telling = {
        key: value
        for key, value in chosen[0].changes.items()
        if is_shared(key, value, chosen) and not is_shared(key, value, points)
    }
    numbers = listing([str(index) for index in indices])
    named = f"point {numbers}" if len(indices) == 1 else f"points {numbers}"
    return f"{named}, where {describe(telling)}" if telling else named


def points_of(spec: Spec) -> list[Point]:
    """Each case with each value of each list, the last list fastest. With no sweep, there is one point."""
    axes = dict(spec.sweep)
    cases = axes.pop("cases", [{}])
    if (
        not isinstance(cases, list)
        or not cases
        or not all(isinstance(case, Mapping) for case in cases)
    ):
        raise InputError(
            'the sweep\'s cases must be a list of one or more tables, such as [{"run.shots" = 100}]'
        )
    cases = [dict(dotted(case)) for case in cases]
    known = set(Spec.dotted_keys()) - {"sweep"}
    for key in [*axes, *(key for case in cases for key in case)]:
        if key not in known:
            raise Spec.unknown_key(key)
        if key in axes and any(key in case for case in cases):
            raise InputError(f"the sweep sets {key} both as a list and in a case: keep one")
    # Which links there are depends on the modules, so they expand last. Inside a case they may expand too.
    every_linking = (
        axes.pop("model.links") if isinstance(axes.get("model.links"), Mapping) else None
    )
    lists = [_values(key, given, spec, {}) for key, given in axes.items()]
    _require_few(len(cases) * math.prod(map(len, lists)))
    points: dict[str, dict[str, Any]] = {}
    for case, values in product(cases, product(*lists)):
        changes = case | dict(zip(axes, values, strict=True))
        expanded = [changes]
        if isinstance(linking := every_linking or changes.get("model.links"), Mapping):
            others = {key: value for key, value in changes.items() if key != "model.links"}
            expanded = [
                others | {"model.links": links}
                for links in _values("model.links", linking, spec, others)
            ]
        points.update({json.dumps(point, sort_keys=True, default=str): point for point in expanded})
        _require_few(len(points))
    return [Point(changes, spec.at(changes)) for changes in points.values()]
