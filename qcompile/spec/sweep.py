"""Expands a spec's [sweep] into its points."""

import json
import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from qcompile.errors import InputError
from qcompile.models.results import Changes
from qcompile.phrases import describe, listing
from qcompile.spec.ranges import EveryLinking, Range, require_few
from qcompile.spec.tables import Spec, dotted, kinds_with, known_keys, unknown_spec_key

_LINKS = "model.links"


class SweepPoint(NamedTuple):
    """One point of a sweep."""

    changes: Changes  # the swept keys' values
    spec: Spec


def points_of(spec: Spec) -> list[SweepPoint]:
    """Each case with each value of each list, the last list fastest. No sweep is one point."""
    axes = dict(spec.sweep)
    cases = _cases(axes.pop("cases", [{}]))
    _require_valid_keys(axes, cases)
    # Which links there are depends on the modules, so they expand last.
    every_linking = axes.pop(_LINKS) if isinstance(axes.get(_LINKS), Mapping) else None
    lists = [_values(key, given, spec) for key, given in axes.items()]
    require_few(len(cases) * math.prod(map(len, lists)))

    distinct: dict[str, Changes] = {}
    for case, values in product(cases, product(*lists)):
        changes = case | dict(zip(axes, values, strict=True))
        for point in _with_each_linking(changes, every_linking, spec):
            distinct[json.dumps(point, sort_keys=True, default=str)] = point
        require_few(len(distinct))
    return [SweepPoint(changes, spec.at(changes)) for changes in distinct.values()]


def refuse_idle_keys(spec: Spec, points: Sequence[SweepPoint]) -> None:
    """Refuse a key that was changed or swept, if no point reads it."""
    given = set(spec.changed_keys()).union(*(point.changes for point in points))
    read_keys: set[str] = set()
    unread_because: dict[str, str] = {}
    for point in points:
        unread = point.spec.model.unread_keys()
        read_keys |= set(point.spec.kind.keys) - unread.keys()
        unread_because |= unread

    idle = sorted(key for key in given - read_keys if kinds_with(key))
    if not idle:
        return
    key, *others = idle
    why = unread_because.get(key) or _belongs_to_another_kind(key, given & read_keys)
    also = f". Nothing here reads {listing(others)} either" if others else ""
    raise InputError(f"{key} {why}{also}")


def which_points(points: Sequence[SweepPoint], indices: Sequence[int]) -> str:
    """Name some points with what sets them apart, as in "points 1 and 3, where model.reach=1"."""

    def is_shared(key: str, value: Any, among: Sequence[SweepPoint]) -> bool:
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


def _belongs_to_another_kind(key: str, keys_in_use: set[str]) -> str:
    owners = kinds_with(key)
    # The kind that would need the fewest other keys removed is the likeliest to be meant.
    meant = min(owners, key=lambda kind: len(keys_in_use - set(kind.keys)))
    in_the_way = sorted(keys_in_use - set(meant.keys))
    and_remove = f" and remove {listing(in_the_way)}" if in_the_way else ""
    return (
        f"is a key of {listing([kind.name for kind in owners])} models, and would do nothing "
        f"here: remove it, or set model.kind={meant.name}{and_remove}"
    )


def _cases(given: Any) -> list[Changes]:
    is_list_of_tables = isinstance(given, list) and all(isinstance(case, Mapping) for case in given)
    if not given or not is_list_of_tables:
        raise InputError(
            'the sweep\'s cases must be a list of one or more tables, such as [{"run.shots" = 100}]'
        )
    return [dict(dotted(case)) for case in given]


def _require_valid_keys(axes: Mapping[str, Any], cases: list[Changes]) -> None:
    known = set(known_keys())
    keys_of_cases = [key for case in cases for key in case]
    for key in [*axes, *keys_of_cases]:
        if key not in known:
            raise unknown_spec_key(key)
        if key in axes and key in keys_of_cases:
            raise InputError(f"the sweep sets {key} both as a list and in a case: keep one")


def _with_each_linking(changes: Changes, every_linking: Any, spec: Spec) -> list[Changes]:
    """Expand a table for the links, whether the sweep has it or this point's case."""
    linking = every_linking or changes.get(_LINKS)
    if not isinstance(linking, Mapping):
        return [changes]
    others = {key: value for key, value in changes.items() if key != _LINKS}
    # Whatever the point's kind, links are those between a reservoir's modules.
    reservoir = spec.at(others | {"model.kind": kinds_with(_LINKS)[0].name})
    return [others | {_LINKS: links} for links in _values(_LINKS, linking, reservoir)]


def _values(key: str, given: Any, spec: Spec) -> list[Any]:
    """The values that a key takes, from its list or from the table that stands for one."""
    try:
        if isinstance(given, Mapping) and key == _LINKS:
            given = EveryLinking.checked(given).values(spec.model.modules)
        elif isinstance(given, Mapping):
            given = Range.checked(given).values()
    except InputError as error:
        raise InputError(f"in the sweep over {key}: {error}") from None
    if not isinstance(given, list) or not given:
        raise InputError(
            f"the sweep over {key} is {given!r}: give it a list of one or more values, or a range"
        )
    return given
