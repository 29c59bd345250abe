"""What a search tries for the built-in reservoir: sets of links, and then their angle."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from qcompile.circuits.angles import parse_angle
from qcompile.circuits.links import Pair, crossing_pairs, link_pairs, parallel_pairs
from qcompile.models.reservoir.settings import ReservoirSettings
from qcompile.models.results import Changes

_BOUNDARY_REACHES = (1, 2, 3)
_MOST_OF_A_KIND = 32
_RANDOM_SETS = 8  # of each size
_MOST_RANDOM_LINKS = 8
_OTHER_ANGLES = ("3*pi/16", "5*pi/16")


def link_candidates(modules: list[int], generator: np.random.Generator) -> list[Changes]:
    """No links, the paper's schemes, single links, parallel masks and random sets."""
    crossing = crossing_pairs(modules)
    parallel = parallel_pairs(modules)
    link_sets: list[Sequence[Pair]] = [[], parallel]
    link_sets += [link_pairs(modules, f"boundary:{reach}") for reach in _BOUNDARY_REACHES]

    singles = sorted(generator.permutation(len(crossing))[:_MOST_OF_A_KIND])
    link_sets += [[crossing[index]] for index in singles]

    if 2 ** len(parallel) <= _MOST_OF_A_KIND:
        for count in range(len(parallel)):
            link_sets += combinations(parallel, count)
    else:
        for _ in range(_MOST_OF_A_KIND):
            count = int(generator.integers(2, len(parallel)))
            link_sets.append(_scattered(parallel, count, generator))

    most_links = min(len(crossing), max(_MOST_RANDOM_LINKS, len(parallel)))
    for count in range(2, most_links + 1):
        link_sets += [_scattered(crossing, count, generator) for _ in range(_RANDOM_SETS)]
    return [_linked(pairs) for pairs in link_sets]


def link_neighbours(
    settings: ReservoirSettings, changes: Changes, generator: np.random.Generator
) -> Iterator[Changes]:
    """Near a promising set of links: one link moved, one added, and other values of θ_c."""
    pairs = link_pairs(settings.modules, changes["model.links"])
    if not pairs:
        return
    unlinked = [pair for pair in crossing_pairs(settings.modules) if pair not in pairs]
    if unlinked:
        for dropped in 1, 0:
            kept = [pairs[index] for index in generator.permutation(len(pairs))[dropped:]]
            added = unlinked[generator.integers(len(unlinked))]
            yield _linked([*kept, added])
    for angle in _OTHER_ANGLES:
        if not math.isclose(parse_angle(angle), parse_angle(settings.theta_c)):
            yield changes | {"model.theta_c": angle}


def _linked(pairs: Iterable[Pair]) -> Changes:
    links = [[int(low), int(high)] for low, high in sorted(pairs)]
    return {"model.links": links or "none"}


def _scattered(pairs: list[Pair], count: int, generator: np.random.Generator) -> list[Pair]:
    """Random links that share as few qubits as they can, since those entangle the most."""
    chosen: list[Pair] = []

    def shared_qubits(pair: Pair) -> int:
        return sum(len({*pair} & {*other}) for other in chosen)

    left = [pairs[index] for index in generator.permutation(len(pairs))]
    for _ in range(count):
        best = min(left, key=shared_qubits)
        left.remove(best)
        chosen.append(best)
    return chosen
