"""A run's jobs on a real device: how they stand, and cancelling them."""

from contextlib import suppress
from dataclasses import asdict
from functools import cache
from typing import Any

from qcompile.errors import InputError, RunError
from qcompile.runner.record import Record
from qcompile.store.ledger import Attempt, Ledger, State

_OUT = (State.SENDING, State.SENT)


def _attempts(record: Record, ledger: Ledger) -> list[Attempt]:
    """Its own, and those of other runs for acquisitions that it shares."""
    if not record.store.names("ledger"):
        return []
    return ledger.attempts_with(record.acquisitions())


def _tracker(ledger: Ledger) -> Any:
    from qcompile.backends.ibm.attempts import Tracker
    from qcompile.backends.ibm.service import Service

    return Tracker(Service(), ledger)


def status(record: Record) -> dict[str, Any]:
    """The service is asked only about jobs that are out or unbilled. Nothing is changed but bills that have come."""
    ledger = Ledger(record.store, account=record.id)
    attempts = _attempts(record, ledger)
    tracker = cache(
        lambda: _tracker(ledger)
    )  # One login serves, and none is made unless it is needed.
    with suppress(
        InputError, RunError
    ):  # With no account, or no store to write to, the estimates stand.
        for attempt in attempts:
            if attempt.usage is None and attempt.ended:
                tracker().refresh(attempt)
    jobs = [asdict(attempt) for attempt in attempts]
    for job, attempt in zip(jobs, attempts, strict=True):
        if attempt.state == State.SENT:
            job["service_status"] = tracker().status(attempt)
    summary = record.summary() | {
        "failed": len(record.failures) if record.manifest["state"] != "done" else 0
    }
    return summary | (
        {"jobs": jobs, "qpu_seconds": ledger.spent(), "budget": ledger.granted()} if jobs else {}
    )


def cancel(record: Record) -> dict[str, Any]:
    """Cancel the jobs that are out and end the run's budget. Counts that have come, or are ready, are kept."""
    if record.state == "done":
        raise InputError(f"run {record.id} is done, so there is nothing to cancel")
    if record.state == "running":
        raise InputError(
            f"run {record.id} is running in another process: stop that with Ctrl-C, then cancel"
        )
    ledger = Ledger(record.store, account=record.id)
    with record.store.lock(record.id):
        ledger.revoke()
        if out := [
            attempt for attempt in _attempts(record, ledger) if attempt.state in (*_OUT, State.LOST)
        ]:
            tracker = _tracker(ledger)
            for attempt in out:
                if attempt.state == State.SENT:
                    tracker.cancel(attempt)
                else:
                    tracker.reconcile(attempt, wanted=False)
        cancelled = record.manifest | {"state": "cancelled"}
        record.store.write_json(cancelled, "runs", record.id, "manifest.json", durable=True)
    return status(Record(record.store, record.id))
