"""The tables that stand for lists in a sweep: ranges of numbers, and every set of links."""

import math
from itertools import combinations
from typing import Any, Literal

import numpy as np

from qcompile.circuits.angles import parse_angle
from qcompile.circuits.links import Pair, crossing_pairs, link_pairs, parallel_pairs
from qcompile.errors import InputError
from qcompile.settings import Count, Settings, Whole

MOST_POINTS = 200_000
_STEP_ROUNDING = 1e-9  # so that a stop which rounding puts just out of reach is included
_MOST_STEPS = 1e12  # keeps a count finite
_DIGITS = 15


def require_few(count: int) -> None:
    """Refuse a sweep of that many points if it is over the limit."""
    if count > MOST_POINTS:
        raise InputError(
            f"the sweep has more than {MOST_POINTS:,} points, which is the limit: "
            "split it into several"
        )


class Range(Settings):
    """From `start` to `stop`, both included: `count` evenly spaced values, or steps of `step`."""

    start: int | float | str = 0
    stop: int | float | str
    count: Count | None = None
    step: int | float | str = 1

    def values(self) -> list[Any]:
        """Whole numbers if the bounds and all values are, and otherwise floats."""
        start = parse_angle(self.start, "a range's bound")
        stop = parse_angle(self.stop, "a range's bound")
        step = parse_angle(self.step, "a range's bound")
        if self.count:
            require_few(self.count)
            values = np.linspace(start, stop, self.count)
        elif step:
            steps = math.floor(min((stop - start) / step + _STEP_ROUNDING, _MOST_STEPS))
            require_few(steps + 1)
            values = start + step * np.arange(max(steps + 1, 0))
        else:
            return []
        has_whole_bounds = isinstance(self.start, int) and isinstance(self.stop, int)
        if has_whole_bounds and (values % 1 == 0).all():
            return [int(value) for value in values]
        return [float(f"{value:.{_DIGITS}g}") for value in values]


class EveryLinking(Settings):
    """Every parallel mask, or every choice of `count` arbitrary links, beside those of `base`."""

    every: Literal["parallel", "arbitrary"]
    count: Whole | list[Whole] | None = None
    base: str | list[Any] = "none"

    def values(self, modules: list[int]) -> list[Any]:
        """Each as a value of `model.links`."""
        base_pairs = set(link_pairs(modules, self.base))
        base: list[Any] = []
        if base_pairs:
            base = [self.base] if isinstance(self.base, str) else self.base

        if self.every == "arbitrary":
            pairs = [pair for pair in crossing_pairs(modules) if pair not in base_pairs]
            return [[*base, *map(list, choice)] for choice in self._choices(pairs)]
        pairs = parallel_pairs(modules)
        masks = [_mask(choice, pairs) for choice in self._choices(pairs)]
        return [[*base, mask] for mask in masks] if base else list(masks)

    def _choices(self, pairs: list[Pair]) -> list[tuple[Pair, ...]]:
        if isinstance(self.count, int):
            counts = [self.count]
        elif self.count:
            counts = self.count
        elif self.every == "parallel":
            counts = list(range(len(pairs) + 1))
        else:
            raise InputError(
                "a sweep over arbitrary links needs their number, as in "
                '{every = "arbitrary", count = 2}'
            )
        require_few(sum(math.comb(len(pairs), count) for count in counts))
        return [choice for count in counts for choice in combinations(pairs, count)]


def _mask(chosen: tuple[Pair, ...], pairs: list[Pair]) -> str:
    digits = "".join("1" if pair in chosen else "0" for pair in pairs)
    return f"parallel:{digits}"
