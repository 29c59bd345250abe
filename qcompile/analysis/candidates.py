"""What a search tries, where the spec's own sweep does not say."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from qcompile.circuits.angles import parse_angle
from qcompile.circuits.links import Pair, crossing_pairs, link_pairs, parallel_pairs
from qcompile.circuits.oqmd import CONTROL, ROTATION_CODES, RUNGS
from qcompile.spec.tables import Spec

Changes = dict[str, Any]

_MOST_OF_A_KIND = 32
_RANDOM_SETS = 8  # of each size
_MOST_RANDOM_LINKS = 8
_OTHER_ANGLES = ("3*pi/16", "5*pi/16")


def _linked(pairs: Any) -> Changes:
    return {"model.links": [[int(low), int(high)] for low, high in sorted(pairs)] or "none"}


def _some(choices: list[Any], generator: np.random.Generator) -> list[Any]:
    return [
        choices[index] for index in sorted(generator.permutation(len(choices))[:_MOST_OF_A_KIND])
    ]


def _spread_out(pairs: list[Pair], count: int, generator: np.random.Generator) -> list[Pair]:
    """Random links that share as few qubits as they can, since those entangle the most."""
    chosen: list[Pair] = []
    left = [pairs[index] for index in generator.permutation(len(pairs))]
    for _ in range(count):
        chosen.append(min(left, key=lambda pair: sum(len({*pair} & {*other}) for other in chosen)))
        left.remove(chosen[-1])
    return chosen


def first_candidates(spec: Spec, generator: np.random.Generator) -> list[Changes]:
    """The cheapest comes first."""
    if spec.model.kind == "oqmd":
        keys = ("model.feature_map", "model.feature_reps", "model.ansatz_reps")
        return [
            dict(zip(keys, rung, strict=True)) | {"model.rotations": code}
            for rung in RUNGS.values()
            for code in (CONTROL, *ROTATION_CODES)
        ]
    modules = spec.model.modules
    crossing, parallel = crossing_pairs(modules), parallel_pairs(modules)
    sets: list[Any] = [
        [],
        parallel,
        *(link_pairs(modules, f"boundary:{reach}") for reach in (1, 2, 3)),
    ]
    sets += _some([[pair] for pair in crossing], generator)
    if 2 ** len(parallel) <= _MOST_OF_A_KIND:
        sets += [
            choice for count in range(len(parallel)) for choice in combinations(parallel, count)
        ]
    else:
        sets += [
            _spread_out(parallel, int(generator.integers(2, len(parallel))), generator)
            for _ in range(_MOST_OF_A_KIND)
        ]
    sizes = range(2, min(len(crossing), max(_MOST_RANDOM_LINKS, len(parallel))) + 1)
    sets += [
        _spread_out(crossing, count, generator) for count in sizes for _ in range(_RANDOM_SETS)
    ]
    return [_linked(pairs) for pairs in sets]


def neighbours(spec: Spec, changes: Changes, generator: np.random.Generator) -> Iterator[Changes]:
    """Of a promising reservoir: a link moved, a link added, and other values of θ_c."""
    if spec.model.kind == "oqmd":
        return
    pairs = link_pairs(spec.model.modules, changes["model.links"])
    if free := [pair for pair in crossing_pairs(spec.model.modules) if pair not in pairs]:
        for dropped in (True, False) if pairs else ():
            kept = [pairs[index] for index in generator.permutation(len(pairs))[dropped:]]
            yield _linked([*kept, free[generator.integers(len(free))]])
    for angle in _OTHER_ANGLES if pairs else ():
        if not math.isclose(parse_angle(angle), parse_angle(spec.model.theta_c)):
            yield changes | {"model.theta_c": angle}
