"""Labels for new rows, from a stored model."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qcompile.backends.registry import get_backend
from qcompile.data.settings import READING_DEFAULTS
from qcompile.data.sources import read_source
from qcompile.errors import InputError
from qcompile.runner.record import RunLike, load_point
from qcompile.store.files import StoreLike


class Predictions(NamedTuple):
    labels: np.ndarray
    files: list[str] | None  # where each row is an image
    ids: dict[str, list[Any]]  # otherwise the file's id column, or "row", which counts from 1
    notes: list[str]

    def rows(self) -> list[dict[str, Any]]:
        """Each label with what joins it to its row."""
        columns = (
            ({"file": self.files} if self.files else {})
            | {"label": self.labels.tolist()}
            | self.ids
        )
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def predict(
    run: RunLike,
    file: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    backend: str | None = None,
    budget: float | None = None,
    store: StoreLike = None,
) -> Predictions:
    """A label for each row of a file or, if it has its own split, each test row. `overrides` say how to read it.

    The result's `notes` say if rows lie far outside the training range, or if an id had shifted the columns.
    """
    point = load_point(run, store)
    if strays := [key for key in overrides or {} if key not in READING_DEFAULTS]:
        raise InputError(
            f"{strays[0]} cannot change for a stored model: only {', '.join(READING_DEFAULTS)} can"
        )
    settings = point.spec.at(READING_DEFAULTS | dict(overrides or {})).data
    rows, test_rows = read_source(os.fspath(file), settings, point.schema, labelled=False)
    rows = test_rows or rows
    # A real device keeps its counts in the run's store, so that the same file is never paid for twice.
    chosen = get_backend(backend, budget=budget, store=point.record.store) if backend else None
    if chosen and not chosen.is_paid:
        # A simulator keeps nothing, so the store may be read-only.
        chosen = chosen.with_store(None)
    ids = {} if rows.names else rows.ids or {"row": list(range(1, len(rows.features) + 1))}
    notes = rows.notes + rows.cautions + point.schema.range_cautions(rows.features)
    return Predictions(point.model_on(chosen).predict(rows.features), rows.names, ids, notes)
