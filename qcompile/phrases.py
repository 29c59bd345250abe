"""Settings and lists of names, as people read them in messages and tables."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

_MOST_LISTED = 10


def describe(changes: Mapping[str, Any]) -> str:
    """Keys with their values, as in "model.reach=1, run.shots=100"."""
    return ", ".join(f"{key}={value_text(value)}" for key, value in changes.items())


def listing(names: Sequence[str]) -> str:
    """The names as in "a, b and c". Of many, only the first are given."""
    shown = list(names[:_MOST_LISTED])
    if len(names) > len(shown):
        shown.append(f"{len(names) - len(shown):,} more")
    *others, last = shown
    return f"{', '.join(others)} and {last}" if others else last


def value_text(value: Any) -> str:
    """A setting's value: text as it is, a number to six digits, and anything else as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value:.6g}"
    return json.dumps(value)
