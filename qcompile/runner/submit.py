"""Runs a spec and stores its record, a point at a time."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from qcompile import __version__
from qcompile.errors import Detached, InputError
from qcompile.runner.budget import Approve, arrange_budget, for_the_whole_run
from qcompile.runner.circuit_files import save_circuit
from qcompile.runner.dispatch import Dispatch
from qcompile.runner.prepared_run import PreparedRun
from qcompile.runner.record import Record, load_run
from qcompile.runner.resuming import prepared_again, require_preprocessings
from qcompile.runner.workspace import Workspace
from qcompile.spec.loading import SpecLike, load_spec
from qcompile.store.files import Store, StoreLike
from qcompile.store.ledger import OverBudgetError
from qcompile.store.runs import manifest_file


@dataclass(frozen=True)
class RunOptions:
    """What changes how a run goes, and never what it finds. `submit` describes each."""

    budget: float | None = None
    approve: Approve | None = None
    detach: bool = False
    partial: bool = False
    workers: int | None = 1
    scheduler: str | None = None


def submit(
    spec: SpecLike = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    store: StoreLike = None,
    again: bool = False,
    **options: Any,
) -> Record:
    """Run a spec, and store its record.

    What the store already holds is not run again, so the same call resumes a run that was cut
    short.

    Parameters
    ----------
    spec : path, dict or None
        A TOML file, or its tables. None means the defaults.
    overrides : dict, optional
        Dotted keys with new values, such as `{"model.links": "none"}`. A key that starts with
        "sweep." takes a list.
    store : path, optional
        Where records live. The default is `QRUN_STORE`, or else your data folder.
    again : bool
        Repeat a finished run as a new record, with new shots.
    budget : float, optional
        The most QPU seconds that a real device may take, for the whole run with all its resumes.
    approve : callable, optional
        Asked when a real device has no budget. It gets the run, its price and a budget that would
        cover that, and returns whether to go ahead.
    detach : bool
        Return once the device has the jobs.
    partial : bool
        Analyse the counts that there are, and send nothing.
    workers : int or None
        Processes for a sweep on this machine, by default 1. None lets the sweep's pace decide.
    scheduler : str, optional
        The address of a dask scheduler to run a sweep on.

    Returns
    -------
    Record
        The run, with its `results` and its fitted `model`.

    Raises
    ------
    InputError
        If the spec or the data is not valid, or a real device has no budget that covers the run.
    RunError
        If valid work could not be finished.

    Examples
    --------
    >>> import qcompile
    >>> record = qcompile.submit({"data": {"source": "iris"}, "model": {"modules": [3, 3]}})
    >>> record.state, record.results[0]["accuracy"] > 0.85
    ('done', True)
    """
    started = time.perf_counter()
    run_options = RunOptions(**options)
    prepared = PreparedRun(load_spec(spec, overrides), Workspace(Store(store)))
    while again and _has_ended(prepared):
        next_repeat = {"run.repeat": prepared.spec.run.repeat + 1}
        prepared = PreparedRun(load_spec(prepared.spec, next_repeat), prepared.workspace)
    return execute_run(prepared, prepared.id, run_options, started)


def resume(run: str, *, store: StoreLike = None, **options: Any) -> Record:
    """Go on with a stored run that was detached, interrupted or failed.

    It keeps its stored split, values and circuits, and reads its source only for what is not
    stored.

    Parameters
    ----------
    run : str
        An id, its first characters, "last", or the path of a run's folder.
    store : path, optional
        Where records live.
    budget : float, optional
        Replaces the total that the run was given.
    approve, detach, partial, workers, scheduler
        See `submit`.

    Returns
    -------
    Record
        The run as it then stands.

    Raises
    ------
    InputError
        If there is no such run, or it needs its data and that has changed.

    Examples
    --------
    >>> import qcompile
    >>> record = qcompile.submit(None, {"data.source": "iris", "model.modules": [2, 2]})
    >>> qcompile.resume(record.id).results == record.results
    True
    """
    started = time.perf_counter()
    run_options = RunOptions(**options)
    record = load_run(run, store)
    prepared = prepared_again(record)
    # For a partial analysis, a point that never began has no counts, and may fail alone.
    if not run_options.partial:
        require_preprocessings(prepared)
    return execute_run(prepared, record.id, run_options, started)


def execute_run(
    prepared: PreparedRun,
    run: str,
    options: RunOptions,
    started: float,
    extras: Mapping[str, Any] | None = None,
) -> Record:
    """Run the points that the store lacks, as the record called `run`.

    `started` is the `perf_counter` from which its time counts, and `extras` join its manifest.
    """
    store = prepared.store
    dispatch = Dispatch(prepared, options.workers, options.scheduler)
    with store.lock(run), dispatch.connected():
        if prepared.paid:
            arrange_budget(prepared, run, options.budget, options.approve, not options.partial)
        for facts in prepared.facts.values():
            facts.save(store)
        for file in prepared.workspace.circuit_files.values():
            save_circuit(store, file)
        manifest = _Manifest(prepared, run, started, extras or {})
        prepared.inherit_paid_acquisitions(manifest.earlier.get("keys", []))

        manifest.save("running")
        try:
            dispatch.run(options.detach, options.partial)
        except Detached:
            manifest.save("waiting")
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(
                f"Interrupted. What had ended is stored: go on with qrun resume {run}"
            )
            manifest.save("interrupted")
            raise
        except OverBudgetError as error:
            manifest.save("failed")
            raise for_the_whole_run(error, prepared, run) from None
        except Exception as error:
            # Wrong input stays wrong, but a device's account or limits may change.
            if prepared.paid or not isinstance(error, InputError):
                error.add_note(f"Go on with qrun resume {run}")
            manifest.save("failed")
            raise
        else:
            manifest.save_ending(options.partial)
    return Record(store, run)


class _Manifest:
    """Writes a run's manifest whenever its state changes."""

    def __init__(
        self, prepared: PreparedRun, run: str, started: float, extras: Mapping[str, Any]
    ) -> None:
        self._prepared = prepared
        self._run = run
        self._started = started
        self.earlier = prepared.store.find_json(*manifest_file(run)) or {}
        created = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._document = {
            **(self.earlier or {"created": created, "begun_by": __version__}),
            **extras,
            "id": run,
            "spec": prepared.spec.document(),
            "notes": prepared.notes,
            "data": list(prepared.facts),
            "points": [point.changes for point in prepared.points],
            "keys": prepared.keys,
        }
        circuit_files = prepared.workspace.circuit_files
        if circuit_files:
            self._document["circuits"] = {path: file.key for path, file in circuit_files.items()}

    def save(self, state: str, **more: Any) -> None:
        document = self._document | {"state": state, "seconds": self._seconds(), **more}
        is_paid = bool(self._prepared.paid)
        self._prepared.store.write_json(document, *manifest_file(self._run), durable=is_paid)

    def save_ending(self, is_partial: bool) -> None:
        """Save the state once every point has had its turn."""
        record = Record(self._prepared.store, self._run)
        if record.failures:
            state = "failed"
        elif is_partial and self._prepared.waiting():
            state = "partial"
        else:
            state = "done"
        is_one_result = len(self._prepared.points) == len(record.points) == 1
        self.save(state, accuracy=record.results[0]["accuracy"] if is_one_result else None)

    def _seconds(self) -> dict[str, float]:
        """Resumes add up, until the run is done."""
        seconds = dict(self.earlier.get("seconds", {}))
        if self.earlier.get("state") != "done":
            total = seconds.get("total", 0) + time.perf_counter() - self._started
            seconds = {"total": round(total, 3)}
        if self._prepared.paid:
            seconds["qpu"] = self._prepared.workspace.ledger.spent()
        return seconds


def _has_ended(prepared: PreparedRun) -> bool:
    """Whether the run has ended or, if it is new, would only reuse counts that were paid for."""
    manifest = prepared.store.find_json(*manifest_file(prepared.id))
    if manifest:
        return manifest["state"] in ("done", "cancelled")
    return bool(prepared.paid) and not prepared.unpaid_jobs()
