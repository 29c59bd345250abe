"""Labels for new rows, from a stored model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qcompile.backends.registry import get_backend
from qcompile.data.rows import Schema
from qcompile.data.sources import read_source
from qcompile.errors import InputError
from qcompile.study.record import StoredPoint

_READING_KEYS: dict[str, Any] = {"data.encoding": "utf-8", "data.header": None, "data.sheet": None}


class Predictions(NamedTuple):
    labels: np.ndarray
    files: list[str] | None  # where each row is an image
    notes: list[str]


def predict_file(
    point: StoredPoint,
    source: str,
    backend: str | None = None,
    budget: float | None = None,
    reading: Mapping[str, Any] | None = None,
) -> Predictions:
    """Of a source with its own split, the test rows. `reading` holds the keys that say how to read this file."""
    if strays := [key for key in reading or {} if key not in _READING_KEYS]:
        raise InputError(f"{strays[0]} cannot change for a stored model: only {', '.join(_READING_KEYS)} can")
    settings = point.spec.at(_READING_KEYS | dict(reading or {})).data
    rows, test_rows = read_source(source, settings, Schema(**point.data["schema"]), labelled=False)
    rows = test_rows or rows
    # A real device keeps its counts in the run's store, so that the same file is never paid for twice.
    chosen = get_backend(backend, budget=budget, store=point.record.store) if backend else None
    return Predictions(point.model_on(chosen).predict(rows.features), rows.names, rows.notes)
