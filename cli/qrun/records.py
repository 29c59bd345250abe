"""The commands that show how runs stand, and cancel them."""

from collections.abc import Mapping, Sequence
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

    summaries = [record.summary() for record in stored_runs(store)]
    summaries.sort(key=lambda summary: summary["created"])
    summaries.reverse()
    if as_json:
        print_json({"runs": summaries})
    elif summaries:
        _print_runs(summaries)
    else:
        say("No runs are stored yet. Start one with qrun submit.")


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
    from qcompile.runner import device_jobs
    from qcompile.runner.record import load_run

    with showing_progress():
        run_status = device_jobs.status(load_run(run, store))
    _print_status(run_status, as_json)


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
    from qcompile.runner import device_jobs
    from qcompile.runner.record import load_run

    with showing_progress():
        run_status = device_jobs.cancel(load_run(run, store))
    _print_status(run_status, as_json)


def _print_status(run_status: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(run_status)
        return
    _print_runs([run_status])
    if run_status.get("jobs"):
        _print_runtime_jobs(run_status)
    if run_status["state"] not in ("done", "running"):
        say(f"Go on with: qrun resume {run_status['id']}")


def _print_runs(summaries: Sequence[Mapping[str, Any]]) -> None:
    from qcompile.report.table import Table, minute_text, percent

    rows = [
        {
            "id": summary["id"],
            "state": summary["state"],
            "model": summary["model"],
            "backend": Path(summary["backend"]).name,
            "data": Path(summary["data"]).name,
            "points": f"{summary['ended']}/{summary['points']}",
            "accuracy": percent(summary["accuracy"]),
            "created, UTC": minute_text(summary["created"]),
        }
        for summary in summaries
    ]
    print_tables([Table("Runs", rows)], titled=False)


def _print_runtime_jobs(run_status: Mapping[str, Any]) -> None:
    from qcompile.report.table import Table, three_figures

    rows = [
        {
            "job": attempt["job"],
            "device": attempt["device"],
            "chunk": attempt["chunk"],
            "state": attempt["state"],
            "service says": attempt.get("service_status"),
            "estimate, s": three_figures(attempt["estimate"]),
            "usage, s": three_figures(attempt["usage"]),
            "error": attempt["error"],
        }
        for attempt in run_status["jobs"]
    ]
    spending = f"{run_status['qpu_seconds']:.1f} QPU seconds are spent or reserved"
    if run_status["budget"] is not None:
        spending += f", of a budget of {run_status['budget']:g}"
    print_tables([Table("Jobs", rows, note=f"{spending}.")])
