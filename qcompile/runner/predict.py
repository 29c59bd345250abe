"""Labels for new rows, from a stored model."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qcompile.backends.base import Backend
from qcompile.backends.registry import get_backend
from qcompile.data.settings import READING_DEFAULTS
from qcompile.data.sources import read_source
from qcompile.errors import InputError
from qcompile.runner.record import RunLike, load_point
from qcompile.store.files import Store, StoreLike

_LABELS_IN_REPR = 6


class Predictions(NamedTuple):
    """What `predict` returns.

    Attributes
    ----------
    labels : ndarray
        One for each row.
    files : list of str or None
        Where each row is an image, its file.
    ids : dict
        Otherwise the file's id column by its name, or "row", which counts from 1.
    notes : list of str
        Whether rows lie far outside the training range, or an id had shifted the columns.
    """

    labels: np.ndarray
    files: list[str] | None
    ids: dict[str, list[Any]]
    notes: list[str]

    def __repr__(self) -> str:
        labels = np.array2string(self.labels, threshold=_LABELS_IN_REPR, separator=", ")
        return f"Predictions({len(self.labels)} rows, labels={labels}, notes={self.notes})"

    def rows(self) -> list[dict[str, Any]]:
        """Each label with what joins it to its row, as a DataFrame takes them."""
        columns: dict[str, list[Any]] = {"file": self.files} if self.files else {}
        columns["label"] = self.labels.tolist()
        columns |= self.ids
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
    """Label each row of a file with a stored model. Of a file with its own split, the test rows.

    Parameters
    ----------
    run : Record, StoredPoint or str
        A run, one point of a sweep, or a name as on the command line.
    file : path or str
        A table, a folder of images, or anything else that `data.source` takes.
    overrides : dict, optional
        How to read it: `data.encoding`, `data.header`, `data.sheet` or `data.decimal`.
    backend : str, optional
        Where the circuit runs. The default is a simulator with the run's own noise and shots.
    budget : float, optional
        The most QPU seconds, if that is a real device.
    store : path, optional
        Where records live.

    Returns
    -------
    Predictions
        The `labels`, with `notes` on rows that look unlike the training rows.

    Raises
    ------
    InputError
        If the file lacks the columns that the model was trained on.

    Examples
    --------
    >>> import qcompile
    >>> record = qcompile.submit(None, {"data.source": "iris", "model.modules": [2, 2]})
    >>> qcompile.predict(record, "iris").rows()[0]
    {'label': 'setosa', 'row': 1}
    """
    if not isinstance(file, str | os.PathLike):
        raise InputError(
            "predict reads a file. For an array or a DataFrame, call record.model.predict, or "
            "record.point(k).model.predict in a sweep"
        )
    point = load_point(run, store)
    overrides = dict(overrides or {})
    for key in overrides:
        if key not in READING_DEFAULTS:
            raise InputError(
                f"{key} cannot change for a stored model: only {', '.join(READING_DEFAULTS)} can"
            )
    settings = point.spec.at(READING_DEFAULTS | overrides).data
    all_rows, test_rows = read_source(os.fspath(file), settings, point.schema, labelled=False)
    rows = test_rows or all_rows

    chosen = _backend_for(backend, budget, point.store) if backend else None
    labels = point.model_on(chosen).predict(rows.features)
    ids = {}
    if not rows.names:
        ids = rows.ids or {"row": list(range(1, len(labels) + 1))}
    notes = rows.notes + rows.cautions + point.schema.range_cautions(rows.features)
    return Predictions(labels, rows.names, ids, notes)


def _backend_for(name: str, budget: float | None, store: Store) -> Backend:
    """A real device keeps its counts in the run's store, so that no file is paid for twice.

    A simulator keeps nothing, so the store may be read-only.
    """
    backend = get_backend(name, budget=budget, store=store)
    return backend if backend.is_paid else backend.with_store(None)
