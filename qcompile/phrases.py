"""A spec's values as people read them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

_MOST_LISTED = 10


def describe(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value_text(value)}" for key, value in changes.items())


def listing(names: Sequence[str]) -> str:
    """The names as in "a, b and c". Of many, only the first are given."""
    shown = list(names[:_MOST_LISTED])
    if len(names) > len(shown):
        shown.append(f"{len(names) - len(shown):,} more")
    *others, last = shown
    return f"{', '.join(others)} and {last}" if others else last


def value_text(value: Any) -> str:
    return (
        value
        if isinstance(value, str)
        else f"{value:.6g}"
        if isinstance(value, float)
        else json.dumps(value)
    )
