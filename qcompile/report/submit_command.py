"""Writes a spec as the `qrun submit` command that runs it."""

import json
import shlex
from typing import Any

import tomli_w

from qcompile.spec.tables import Spec


def submit_command(spec: dict[str, Any]) -> str:
    """Return a shell command for a stored spec, with a line for each key that is not a default."""
    settings = Spec.from_document(spec).changed_keys()
    for key, values in spec["sweep"].items():
        settings[f"sweep.{key}"] = values

    lines = ["qrun submit"]
    for key, value in settings.items():
        setting = f"{key}={_inline_toml(value)}"
        lines.append(f"--set {shlex.quote(setting)}")
    return " \\\n  ".join(lines)


def _inline_toml(value: Any) -> str:
    """Write a value as TOML on one line, which `tomli_w` does not do for lists and tables."""
    if isinstance(value, dict):
        pairs = [f"{json.dumps(key)} = {_inline_toml(inner)}" for key, inner in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_inline_toml(item) for item in value) + "]"
    assignment = tomli_w.dumps({"value": value})
    return assignment.removeprefix("value = ").strip()
