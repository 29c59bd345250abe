"""A run's jobs on a real device: how they stand, and cancelling them."""

from contextlib import suppress
from dataclasses import asdict
from functools import cache
from typing import TYPE_CHECKING, Any, NotRequired, cast

from qcompile.errors import InputError, RunError
from qcompile.runner.record import Record, Summary
from qcompile.store.ledger import Attempt, Ledger, State
from qcompile.store.runs import manifest_file

if TYPE_CHECKING:
    from qcompile.backends.ibm.attempts import Tracker

_MAY_BE_OUT = (State.SENDING, State.SENT, State.LOST)


class Status(Summary):
    """How a run stands. The last three fields are there if it has used a real device."""

    failed: int  # points
    jobs: NotRequired[list[dict[str, Any]]]  # each `Attempt`, with "service_status" while it is out
    qpu_seconds: NotRequired[float]
    budget: NotRequired[float | None]


def status(record: Record) -> Status:
    """How a run stands. Nothing is changed, but that bills which have come are stored."""
    ledger = Ledger(record.store, account=record.id)
    attempts = _attempts(record, ledger)

    @cache
    def tracker() -> Tracker:
        """One login serves, and none is made unless a job is out or unbilled."""
        return _log_in(ledger)

    # With no account, or no store to write to, the estimates stand.
    with suppress(InputError, RunError):
        for attempt in attempts:
            if attempt.usage is None and attempt.ended:
                tracker().refresh(attempt)
    jobs = []
    for attempt in attempts:
        job = asdict(attempt)
        if attempt.state == State.SENT:
            job["service_status"] = tracker().status(attempt)
        jobs.append(job)

    found = cast(Status, record.summary())
    found["failed"] = 0 if record.manifest["state"] == "done" else len(record.failures)
    if jobs:
        found["jobs"] = jobs
        found["qpu_seconds"] = ledger.spent()
        found["budget"] = ledger.granted()
    return found


def cancel(record: Record) -> Status:
    """Cancel the jobs that are out, and end the run's budget. Counts that are ready are kept."""
    if record.state == "done":
        raise InputError(f"run {record.id} is done, so there is nothing to cancel")
    if record.state == "running":
        raise InputError(
            f"run {record.id} is running in another process: stop that with Ctrl-C, then cancel"
        )
    ledger = Ledger(record.store, account=record.id)
    with record.store.lock(record.id):
        ledger.revoke()
        out = [attempt for attempt in _attempts(record, ledger) if attempt.state in _MAY_BE_OUT]
        if out:
            _cancel_all(out, _log_in(ledger))
        cancelled = record.manifest | {"state": "cancelled"}
        record.store.write_json(cancelled, *manifest_file(record.id), durable=True)
    return status(Record(record.store, record.id))


def _cancel_all(attempts: list[Attempt], tracker: Tracker) -> None:
    for attempt in attempts:
        if attempt.state == State.SENT:
            tracker.cancel(attempt)
        else:  # The service may have the job, though we never learned its id.
            tracker.reconcile(attempt, wanted=False)


def _attempts(record: Record, ledger: Ledger) -> list[Attempt]:
    """The run's own, and those of other runs for acquisitions that it shares."""
    if not record.store.names("ledger"):
        return []
    return ledger.attempts_with(record.acquisitions())


def _log_in(ledger: Ledger) -> Tracker:
    from qcompile.backends.ibm.attempts import Tracker
    from qcompile.backends.ibm.service import Service

    return Tracker(Service(), ledger)
