"""Link schemes: which pairs of qubits join a reservoir's modules."""

import re
from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise
from numbers import Integral
from typing import Any

import numpy as np

from qcompile.errors import InputError, whole_number

Pair = tuple[int, int]
Links = str | Sequence[Any]

MOST_QUBITS = 1000


def module_qubits(modules: Sequence[int]) -> list[range]:
    if isinstance(modules, str) or np.ndim(modules) != 1 or not len(modules):
        raise InputError(f"modules must be a list of sizes such as [5, 5], not {modules!r}")
    bounds = [0, *accumulate(whole_number("a module's size", size) for size in modules)]
    if bounds[-1] > MOST_QUBITS:
        raise InputError(f"the modules have {bounds[-1]} qubits, and the limit is {MOST_QUBITS}")
    return [range(start, stop) for start, stop in pairwise(bounds)]


def parallel_pairs(modules: Sequence[int]) -> list[Pair]:
    """Qubit k of each module with qubit k of the next, in the order of a mask's digits."""
    return [
        pair
        for left, right in pairwise(module_qubits(modules))
        for pair in zip(left, right, strict=False)
    ]


def crossing_pairs(modules: Sequence[int]) -> list[Pair]:
    """Every pair of qubits from two different modules."""
    return sorted(
        (a, b)
        for left, right in combinations(module_qubits(modules), 2)
        for a in left
        for b in right
    )


def link_pairs(modules: Sequence[int], links: Links) -> list[Pair]:
    """The sorted set of pairs that a scheme, a pair, or a list of schemes and pairs names."""
    items: Any = [links] if isinstance(links, str) or _is_pair(links) else links
    if not isinstance(items, Sequence | np.ndarray):
        raise _not_a_link(links)
    pairs: set[Pair] = set()
    for item in items:
        pairs.update(
            _scheme(modules, item) if isinstance(item, str) else [_checked_pair(modules, item)]
        )
    return sorted(pairs)


def _is_pair(item: Any) -> bool:
    return (
        isinstance(item, Sequence | np.ndarray)
        and len(item) == 2
        and all(isinstance(qubit, Integral) and not isinstance(qubit, bool) for qubit in item)
    )


def _not_a_link(item: object) -> InputError:
    return InputError(
        f"{item!r} is not a link: use 'none', 'parallel', 'parallel:10110', 'boundary:2', or a pair such as [0, 9]"
    )


def _checked_pair(modules: Sequence[int], item: Any) -> Pair:
    if not _is_pair(item):
        raise _not_a_link(item)
    low, high = sorted(map(int, item))
    qubits = module_qubits(modules)
    if low < 0 or high >= qubits[-1].stop:
        raise InputError(
            f"the link [{low}, {high}] names qubit {low if low < 0 else high}, and modules {list(modules)} have "
            f"qubits 0 to {qubits[-1].stop - 1}"
        )
    if any(low in module and high in module for module in qubits):
        raise InputError(
            f"the link [{low}, {high}] lies inside one module of {list(modules)}: a link joins two"
        )
    return low, high


def _scheme(modules: Sequence[int], text: str) -> list[Pair]:
    name, colon, argument = (part.strip() for part in text.lower().partition(":"))
    if name == "none" and not colon:
        return []
    if name == "boundary" and re.fullmatch("[0-9]{1,9}", argument):
        return [(low, high) for low, high in crossing_pairs(modules) if high - low <= int(argument)]
    if name == "parallel" and not colon:
        return parallel_pairs(modules)
    if name == "parallel" and re.fullmatch("[01]+", argument):
        pairs = parallel_pairs(modules)
        if len(argument) != len(pairs):
            raise InputError(
                f"the mask in {text!r} has {len(argument)} digits, and modules {list(modules)} need {len(pairs)}: "
                "one for each one-to-one pair of neighbouring modules"
            )
        return [pair for pair, digit in zip(pairs, argument, strict=True) if digit == "1"]
    raise _not_a_link(text)
