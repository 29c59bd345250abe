"""Which points of a sweep a classical control holds for."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from qcompile.phrases import value_text

_NAMES = {
    "pca": "no reservoir, {features} components",
    "fourier": "{features} random Fourier features",
}
_LEAST_LIKELY_FIRST = ("model", "controls", "train", "run", "data")


def control_name(control: Mapping[str, Any]) -> str:
    """As tables and legends call it."""
    return _NAMES[control["control"]].format(**control)


def deciding_keys(results: Sequence[Mapping[str, Any]], swept: Iterable[str]) -> list[str]:
    """Those of the swept keys that change a control. Each result also holds its point's value of each key."""
    keys = list(swept)
    for key in sorted(keys, key=lambda key: _LEAST_LIKELY_FIRST.index(key.partition(".")[0])):
        others = [other for other in keys if other != key]
        if _settle_every_control(results, others):
            keys = others
    return keys


def _settle_every_control(results: Sequence[Mapping[str, Any]], keys: list[str]) -> bool:
    seen: dict[tuple[str, ...], Any] = {}
    for result in results:
        place = [value_text(result[key]) for key in keys]
        for control in result.get("controls", ()):
            if seen.setdefault((control_name(control), *place), control) != control:
                return False
    return True
