"""A spec's values as people read them."""

import json
from collections.abc import Mapping
from typing import Any


def describe(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value_text(value)}" for key, value in changes.items())


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.6g}" if isinstance(value, float) else json.dumps(value)
