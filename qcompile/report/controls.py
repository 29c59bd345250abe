"""Names the classical controls, and finds which points of a sweep share one.

A control is a readout trained without the circuit, on the same rows, to show what the circuit adds.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from qcompile.phrases import value_text

_NAMES = {
    "pca": "no reservoir, {features} components",
    "fourier": "{features} random Fourier features",
}
# The tables of a spec, from the least likely to change a control to the most likely.
_LEAST_LIKELY_FIRST = ("model", "controls", "train", "run", "data")


def control_name(control: Mapping[str, Any]) -> str:
    """Return the name that tables and legends give to an entry of a result's `controls`."""
    return _NAMES[control["control"]].format(**control)


def deciding_keys(results: Sequence[Mapping[str, Any]], swept: Iterable[str]) -> list[str]:
    """Return those of the swept keys that change a control.

    Keys are dropped one at a time, as long as those that are left still tell all different controls
    apart. Of two keys that vary together, the one that is likelier to matter is kept.

    Parameters
    ----------
    results : sequence of mappings
        Each point's result, which also holds that point's value of each swept key.
    swept : iterable of str
        The dotted keys that the sweep sets, such as "run.shots".
    """
    keys = list(swept)
    for candidate in sorted(keys, key=_likelihood_rank):
        others = [key for key in keys if key != candidate]
        if _decide_every_control(others, results):
            keys = others
    return keys


def _likelihood_rank(key: str) -> int:
    table, _, _ = key.partition(".")
    return _LEAST_LIKELY_FIRST.index(table)


def _decide_every_control(keys: list[str], results: Sequence[Mapping[str, Any]]) -> bool:
    """Return whether points that agree on these keys always have equal controls."""
    first_seen: dict[tuple[str, ...], Any] = {}
    for result in results:
        values = [value_text(result[key]) for key in keys]
        for control in result.get("controls", ()):
            first = first_seen.setdefault((control_name(control), *values), control)
            if first != control:
                return False
    return True
