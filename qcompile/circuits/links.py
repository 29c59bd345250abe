"""Link schemes, which say what pairs of qubits join a reservoir's modules.

Modules are given by their sizes, and qubits are numbered through them in order. The schemes are:

    none            no links
    parallel        qubit k of each module with qubit k of the next
    parallel:10110  those of the parallel pairs whose digit in the mask is 1
    boundary:2      all pairs from different modules whose numbers differ by at most 2
"""

import re
from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise, product
from numbers import Integral
from typing import Any

import numpy as np

from qcompile.errors import InputError, whole_number

# Two qubits, the lower one first.
Pair = tuple[int, int]
# A scheme, a pair, or a list of schemes and pairs.
Links = str | Sequence[Any]

MOST_QUBITS = 1000


def module_qubits(modules: Sequence[int]) -> list[range]:
    """Return the qubits of each module, given the modules' sizes.

    Raises
    ------
    InputError
        If `modules` is not a list of positive whole numbers, or they add up to too many qubits.
    """
    if isinstance(modules, str) or np.ndim(modules) != 1 or len(modules) == 0:
        raise InputError(f"modules must be a list of sizes such as [5, 5], not {modules!r}")
    sizes = [whole_number("a module's size", size) for size in modules]
    if sum(sizes) > MOST_QUBITS:
        raise InputError(f"the modules have {sum(sizes)} qubits, and the limit is {MOST_QUBITS}")
    bounds = accumulate(sizes, initial=0)
    return [range(start, stop) for start, stop in pairwise(bounds)]


def parallel_pairs(modules: Sequence[int]) -> list[Pair]:
    """Return qubit k of each module with qubit k of the next, in the order of a mask's digits."""
    pairs: list[Pair] = []
    for left, right in pairwise(module_qubits(modules)):
        pairs.extend(zip(left, right, strict=False))
    return pairs


def crossing_pairs(modules: Sequence[int]) -> list[Pair]:
    """Return every pair of qubits from two different modules, sorted."""
    pairs: list[Pair] = []
    for left, right in combinations(module_qubits(modules), 2):
        pairs.extend(product(left, right))
    return sorted(pairs)


def link_pairs(modules: Sequence[int], links: Links) -> list[Pair]:
    """Return the pairs of qubits that `links` names, sorted and each once.

    Parameters
    ----------
    modules
        The size of each module.
    links
        A scheme such as "parallel", a pair such as [0, 9], or a list of schemes and pairs.

    Raises
    ------
    InputError
        If a scheme is unknown or does not fit the modules, or a pair does not join two modules.
    """
    is_single = isinstance(links, str) or _is_pair(links)
    items: Any = [links] if is_single else links
    if not isinstance(items, Sequence | np.ndarray):
        raise _not_a_link(links)

    pairs: set[Pair] = set()
    for item in items:
        if isinstance(item, str):
            pairs.update(_scheme_pairs(modules, item))
        else:
            pairs.add(_checked_pair(modules, item))
    return sorted(pairs)


def _is_pair(item: Any) -> bool:
    """Return whether the item is two whole numbers."""
    if not isinstance(item, Sequence | np.ndarray) or len(item) != 2:
        return False
    return all(isinstance(qubit, Integral) and not isinstance(qubit, bool) for qubit in item)


def _not_a_link(item: object) -> InputError:
    return InputError(
        f"{item!r} is not a link: use 'none', 'parallel', 'parallel:10110', 'boundary:2', "
        "or a pair such as [0, 9]"
    )


def _checked_pair(modules: Sequence[int], item: Any) -> Pair:
    """Return the item as a pair, if it names qubits of two different modules."""
    if not _is_pair(item):
        raise _not_a_link(item)
    low, high = sorted(map(int, item))
    qubits_by_module = module_qubits(modules)
    last_qubit = qubits_by_module[-1][-1]
    if low < 0 or high > last_qubit:
        missing = low if low < 0 else high
        raise InputError(
            f"the link [{low}, {high}] names qubit {missing}, and modules {list(modules)} have "
            f"qubits 0 to {last_qubit}"
        )
    if any(low in qubits and high in qubits for qubits in qubits_by_module):
        raise InputError(
            f"the link [{low}, {high}] lies inside one module of {list(modules)}: a link joins two"
        )
    return low, high


def _scheme_pairs(modules: Sequence[int], scheme: str) -> list[Pair]:
    name, colon, argument = (part.strip() for part in scheme.lower().partition(":"))
    if name == "none" and not colon:
        return []
    if name == "parallel" and not colon:
        return parallel_pairs(modules)
    if name == "parallel" and re.fullmatch("[01]+", argument):
        return _masked_pairs(modules, argument, scheme)
    if name == "boundary" and re.fullmatch("[0-9]{1,9}", argument):
        reach = int(argument)
        return [(low, high) for low, high in crossing_pairs(modules) if high - low <= reach]
    raise _not_a_link(scheme)


def _masked_pairs(modules: Sequence[int], mask: str, scheme: str) -> list[Pair]:
    """Return the parallel pairs whose digit is 1. `scheme` is the text that a message quotes."""
    pairs = parallel_pairs(modules)
    if len(mask) != len(pairs):
        raise InputError(
            f"the mask in {scheme!r} has {len(mask)} digits, and modules {list(modules)} need "
            f"{len(pairs)}: one for each one-to-one pair of neighbouring modules"
        )
    return [pair for pair, digit in zip(pairs, mask, strict=True) if digit == "1"]
