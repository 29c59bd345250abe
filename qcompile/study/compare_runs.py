"""A comparison of runs as users name them."""

from typing import Any

from qcompile.errors import InputError
from qcompile.store.files import StoreLike
from qcompile.study import compare as comparing
from qcompile.study.record import RunLike, load_point


def compare(*runs: RunLike, store: StoreLike = None) -> dict[str, Any]:
    """Each run's stored model against the first's, as `qrun compare --json` gives it."""
    if not runs:
        raise InputError("there is nothing to compare: pass one run or more")
    return comparing.compare([load_point(run, store) for run in runs])
