"""Finds the models with the best accuracy for their two-qubit gates, and stores them as a run."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import tomli_w

from qcompile.analysis.halving import Halving
from qcompile.errors import InputError, whole_number
from qcompile.runner.prepared_run import ID_LENGTH, PreparedRun
from qcompile.runner.record import Record
from qcompile.runner.submit import RunOptions, execute_run
from qcompile.runner.workspace import Workspace
from qcompile.spec.loading import SpecLike, load_spec
from qcompile.spec.tables import by_table
from qcompile.store.files import Store, StoreLike
from qcompile.store.keys import key_of

_MOST_FINALISTS = 6


def search(
    spec: SpecLike = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    max_two_qubit: int | None = None,
    store: StoreLike = None,
) -> Record:
    """Find the most accurate models for their two-qubit gates, on validation rows.

    It tries a reservoir's links and θ_c, OQMD's rungs and codes, or the layers and input range of
    your own circuit. If the spec has a sweep, it tries those points instead.

    Parameters
    ----------
    spec, overrides, store
        See `submit`. With a layout or a device, gates are counted after compiling for it.
    max_two_qubit : int, optional
        The most two-qubit gates that a model may have.

    Returns
    -------
    Record
        Up to six points from the front of accuracy against gates, the best on validation rows
        first. Only these are refitted on all training rows and scored on the test rows.

    Raises
    ------
    InputError
        If no candidate fits in `max_two_qubit`, or the spec names a real device.

    Examples
    --------
    >>> import qcompile
    >>> spec = {"data.source": "iris", "model.modules": [2, 2], "sweep.model.layers": [1, 2, 3]}
    >>> record = qcompile.search(None, spec, max_two_qubit=8)
    >>> record.point().result["cost"]["two_qubit"] <= 8
    True
    """
    started = time.perf_counter()
    prepared = PreparedRun(load_spec(spec, overrides), Workspace(Store(store)))
    if prepared.paid:
        raise InputError(
            "a search runs hundreds of circuits, so never on a real device: use its noise, as in "
            "native:fez@live"
        )
    most_gates: float = math.inf
    if max_two_qubit is not None:
        most_gates = whole_number("max_two_qubit", max_two_qubit, least=0)
    halving = Halving(prepared, most_gates)
    front = halving.front()

    places = np.linspace(0, len(front) - 1, min(len(front), _MOST_FINALISTS))
    finalists = [front[round(place)] for place in places]
    cases = [finalist.changes for finalist in finalists]
    final_run = PreparedRun(replace(prepared.spec, sweep={"cases": cases}), prepared.workspace)
    extras = {
        "search": {"max_two_qubit": max_two_qubit, "rounds": halving.round_sizes},
        "annotations": {
            str(index): {"validation_accuracy": finalist.validation.score}
            for index, finalist in enumerate(finalists)
        },
    }
    run_id = key_of(run=final_run.id, **extras)[:ID_LENGTH]
    return execute_run(final_run, run_id, RunOptions(), started, extras)


def winner_spec(record: Record) -> str:
    """The spec of a search's winner as TOML, with only what it reads and is not a default."""
    spec = record.point(0).spec
    unread = {*spec.model.unread_keys(), *spec.other_keys}
    settings = {key: value for key, value in spec.changed_keys().items() if key not in unread}
    return tomli_w.dumps(by_table(settings))
