"""Runs a spec and stores its record, a point at a time."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from qcompile import __version__
from qcompile.backends.pricing import Billing, Price
from qcompile.errors import Detached, InputError
from qcompile.runner.dispatch import Dispatch
from qcompile.runner.prepared_run import PreparedRun, billing_of
from qcompile.runner.record import Record, load_run
from qcompile.runner.resuming import prepared_again, require_encodings
from qcompile.spec.tables import SpecLike, load_spec
from qcompile.store.files import Store, StoreLike
from qcompile.store.ledger import OverBudgetError

# Shown the run, its price and a budget that would cover it; says whether to go ahead.
Approve = Callable[[PreparedRun, Price, float], bool]


@dataclass(frozen=True)
class How:
    """What changes how a run goes, and never what it finds."""

    budget: float | None = None  # QPU seconds, for the whole run with all its resumes
    approve: Approve | None = None  # asked when a real device has no budget
    detach: bool = False  # return once the device has the jobs
    partial: bool = False  # analyse the counts that there are, and send nothing
    workers: int | None = 1  # local processes; None lets the sweep's pace decide
    scheduler: str | None = None  # a dask scheduler's address


def submit(
    spec: SpecLike = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    store: StoreLike = None,
    again: bool = False,
    **how: Any,
) -> Record:
    """Run a spec (a TOML file, or its tables as a dict) and return its record. See `How` for the other keywords.

    What the store already holds is not run again, so the same call resumes a run that was cut short. `again` repeats a
    finished run as a new record.
    """
    started, prepared = time.perf_counter(), PreparedRun(load_spec(spec, overrides), Store(store))
    while again and _has_ended(prepared):
        prepared = PreparedRun(
            load_spec(prepared.spec, {"run.repeat": prepared.spec.run.repeat + 1}),
            prepared.store,
            prepared.bench,
        )
    return execute_run(prepared, prepared.id, How(**how), started)


def _has_ended(prepared: PreparedRun) -> bool:
    """Whether the run has ended or, if it is new, would only reuse counts that another run paid for."""
    manifest = prepared.store.find_json("runs", prepared.id, "manifest.json")
    if manifest:
        return manifest["state"] in ("done", "cancelled")
    return bool(prepared.paid) and not prepared.unpaid_jobs()


def resume(run: str, *, store: StoreLike = None, **how: Any) -> Record:
    """Go on with a stored run, within the budget that it was given unless there is a new one.

    It keeps its stored split and values, and reads its source only for what is not stored. See `How` for the keywords.
    """
    started, record = time.perf_counter(), load_run(run, store)
    options = How(**how)
    prepared = prepared_again(record)
    if (
        not options.partial
    ):  # A point that never began has no counts to analyse, and may fail alone.
        require_encodings(prepared)
    return execute_run(prepared, record.id, options, started)


def _arrange_budget(prepared: PreparedRun, run: str, how: How) -> None:
    """Nothing is sent unless the whole run fits in a budget that the user gave."""
    ledger = prepared.bench.ledger
    if how.budget is not None and not (math.isfinite(how.budget) and how.budget >= 0):
        raise InputError(f"the budget must be a number of QPU seconds, not {how.budget!r}")
    ledger.account = run
    ledger.budget = ledger.granted() if how.budget is None else how.budget
    unpaid = [] if how.partial else prepared.unpaid_jobs()
    price = sum((job_price for _, job_price in unpaid), Price())
    has_begun = bool(
        ledger.attempts()
    )  # Then the results of its jobs are worth fetching, whatever the rest costs.
    if unpaid and not has_begun:
        _require_instance_time(billing_of(unpaid), price)
    if unpaid and not ledger.has_left(price.least_budget):
        offer = math.ceil(ledger.spent() + price.advised_budget)
        if how.budget is None and how.approve:
            if not how.approve(prepared, price, offer):
                raise InputError("the plan was declined, so nothing was sent")
            ledger.budget = offer
        elif not has_begun:
            needs = f"this needs room for {price.least_budget} QPU seconds"
            raise ledger.refusal(needs, price.least_budget, price.advised_budget)
    if ledger.budget is not None:
        ledger.grant(ledger.budget)


def _require_instance_time(billing: list[Billing], price: Price) -> None:
    limits = {payer["instance"]: payer["seconds_left"] for payer in billing}
    seconds = [left for left in limits.values() if left is not None]
    if len(seconds) == len(limits) and sum(seconds) < price.least_budget:
        raise InputError(
            f"this needs room for {price.least_budget} QPU seconds, and your IBM instance has "
            f"{sum(seconds):.0f} left: use fewer rows or shots, or another run.instance"
        )


def _stop_of_the_whole_run(
    error: OverBudgetError, prepared: PreparedRun, run: str
) -> OverBudgetError:
    """The error knows only of the acquisition that met it, and a sweep or a training has more."""
    ledger = prepared.bench.ledger
    unpaid = prepared.unpaid_jobs()
    rest = sum((price for _, price in unpaid), Price())
    if len(unpaid) > 1 and not ledger.has_left(rest.least_budget):
        needs = f"what was bought is stored, and the rest of the run would take up to {rest.least_budget} QPU seconds"
        error = ledger.refusal(needs, rest.least_budget, rest.advised_budget)
    error.add_note(f"Go on with qrun resume {run} --budget SECONDS")
    trains_on_device = any(
        backend.is_paid
        for index in prepared.paid
        for backend in prepared.experiment(index).backends()[1:]
    )
    if ledger.spent() and not trains_on_device:
        error.add_note(f"To use the rows that are stored: qrun resume {run} --partial")
    return error


def execute_run(
    prepared: PreparedRun,
    run: str,
    how: How,
    started: float,
    extras: Mapping[str, Any] | None = None,
) -> Record:
    store = prepared.store
    dispatch = Dispatch(prepared, how.workers, how.scheduler)
    with store.lock(run), dispatch.connected():
        if prepared.paid:
            _arrange_budget(prepared, run, how)
        for facts in prepared.facts.values():
            prepared.bench.keep_facts(facts)
        earlier = store.find_json("runs", run, "manifest.json") or {}
        prepared.inherit_paid_acquisitions(earlier.get("keys", []))
        beginning = {
            "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "begun_by": __version__,
        }
        manifest = (earlier or beginning) | dict(extras or {})
        manifest |= {
            "id": run,
            "spec": prepared.spec.model_dump(),
            "notes": prepared.notes,
            "data": list(prepared.facts),
        }
        manifest |= {"points": [point.changes for point in prepared.points], "keys": prepared.keys}

        def save(state: str, **more: Any) -> None:
            total = earlier.get("seconds", {}).get("total", 0) + time.perf_counter() - started
            seconds = (
                earlier["seconds"] if earlier.get("state") == "done" else {"total": round(total, 3)}
            )
            if prepared.paid:
                seconds = seconds | {"qpu": prepared.bench.ledger.spent()}
            changing = {"state": state, "seconds": seconds, **more}
            store.write_json(
                manifest | changing, "runs", run, "manifest.json", durable=bool(prepared.paid)
            )

        save("running")
        try:
            dispatch.run(how.detach, how.partial)
        except Detached:
            save("waiting")
            return Record(store, run)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(
                f"Interrupted. What had ended is stored: go on with qrun resume {run}"
            )
            save("interrupted")
            raise
        except OverBudgetError as error:
            save("failed")
            raise _stop_of_the_whole_run(error, prepared, run) from None
        except Exception as error:
            error.add_note(f"Go on with qrun resume {run}")
            save("failed")
            raise
        record = Record(store, run)
        single = (
            record.results[0]["accuracy"]
            if len(prepared.points) == len(record.points) == 1
            else None
        )
        save(
            "failed"
            if record.failures
            else "partial"
            if how.partial and prepared.waiting()
            else "done",
            accuracy=single,
        )
    return Record(store, run)
