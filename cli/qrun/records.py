"""Commands that show how runs stand, and cancel them."""

from pathlib import Path
from typing import Any

import click

from qrun.display import showing_progress
from qrun.options import json_option, run_argument, store_option
from qrun.output import print_json, print_tables, say


@click.command("list")
@store_option
@json_option
def list_runs(store: Path | None, as_json: bool) -> None:
    """List the stored runs, newest first.

    \b
    Example:
      qrun list --store results/
    """
    from qcompile.runner.record import stored_runs

    runs = sorted(
        (record.summary() for record in stored_runs(store)), key=lambda run: run["created"]
    )
    if as_json:
        print_json({"runs": runs[::-1]})
    elif not runs:
        say("No runs are stored yet. Start one with qrun submit.")
    else:
        _print_runs(runs)


def _print_runs(runs: list[dict[str, Any]]) -> None:
    from qcompile.report.tables import Table, percent

    rows = [
        {name: run[name] for name in ("id", "state", "model")}
        | {
            "backend": Path(run["backend"]).name,
            "data": Path(run["data"]).name,
            "points": f"{run['ended']}/{run['points']}",
        }
        | {
            "accuracy": percent(run["accuracy"]),
            "created, UTC": run["created"][:16].replace("T", " "),
        }
        for run in runs
    ]
    print_tables([Table("Runs", rows[::-1])], titled=False)


def _print_status(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    from qcompile.report.tables import Table, figure

    _print_runs([found])
    if found.get("jobs"):
        rows = [
            {
                "job": job["job"],
                "device": job["device"],
                "chunk": job["chunk"],
                "state": job["state"],
                "service says": job.get("service_status"),
            }
            | {
                "estimate, s": figure(job["estimate"]),
                "usage, s": figure(job["usage"]),
                "error": job["error"],
            }
            for job in found["jobs"]
        ]
        budget = "" if found["budget"] is None else f", of a budget of {found['budget']:g}"
        print_tables(
            [
                Table(
                    "Jobs",
                    rows,
                    f"{found['qpu_seconds']:.1f} QPU seconds are spent or reserved{budget}.",
                )
            ]
        )
    if found["state"] not in ("done", "running"):
        say(f"Go on with: qrun resume {found['id']}")


@click.command()
@run_argument(default="last")
@store_option
@json_option
def status(run: str, store: Path | None, as_json: bool) -> None:
    """Show how a run stands, with its jobs on a device.

    \b
    Example:
      qrun status 3f2a
    """
    from qcompile.runner import device_jobs as jobs
    from qcompile.runner.record import load_run

    with showing_progress():
        found = jobs.status(load_run(run, store))
    _print_status(found, as_json)


@click.command()
@run_argument()
@store_option
@json_option
def cancel(run: str, store: Path | None, as_json: bool) -> None:
    """Cancel a run's jobs on a device, and end its budget. Counts that are paid for are kept.

    \b
    Example:
      qrun cancel 3f2a && qrun resume 3f2a --partial
    """
    from qcompile.runner import device_jobs as jobs
    from qcompile.runner.record import load_run

    with showing_progress():
        found = jobs.cancel(load_run(run, store))
    _print_status(found, as_json)
