"""Commands on stored runs."""

from pathlib import Path
from typing import Any

import click

from qcompile.errors import InputError
from qrun.display import showing_progress
from qrun.options import budget_option, json_option, output_file, store_option
from qrun.output import print_json, print_tables, printable, say, write_file


@click.command("list")
@store_option
@json_option
def list_runs(store: Path | None, as_json: bool) -> None:
    """List the stored runs, newest first.

    \b
    Example:
      qrun list --store results/
    """
    from qcompile.study.record import stored_runs

    runs = sorted((record.summary() for record in stored_runs(store)), key=lambda run: run["created"])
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
        | {"accuracy": percent(run["accuracy"]), "created, UTC": run["created"][:16].replace("T", " ")}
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
            | {"estimate, s": figure(job["estimate"]), "usage, s": figure(job["usage"]), "error": job["error"]}
            for job in found["jobs"]
        ]
        budget = "" if found["budget"] is None else f", of a budget of {found['budget']:g}"
        print_tables([Table("Jobs", rows, f"{found['qpu_seconds']:.1f} QPU seconds are spent or reserved{budget}.")])
    if found["state"] not in ("done", "running"):
        say(f"Go on with: qrun resume {found['id']}")


@click.command()
@click.argument("run", default="last")
@store_option
@json_option
def status(run: str, store: Path | None, as_json: bool) -> None:
    """Show how a run stands, with its jobs on a device.

    \b
    Example:
      qrun status 3f2a
    """
    from qcompile.study import jobs
    from qcompile.study.record import load_run

    with showing_progress():
        found = jobs.status(load_run(run, store))
    _print_status(found, as_json)


@click.command()
@click.argument("run")
@store_option
@json_option
def cancel(run: str, store: Path | None, as_json: bool) -> None:
    """Cancel a run's jobs on a device, and end its budget. Counts that are paid for are kept.

    \b
    Example:
      qrun cancel 3f2a && qrun resume 3f2a --partial
    """
    from qcompile.study import jobs
    from qcompile.study.record import load_run

    with showing_progress():
        found = jobs.cancel(load_run(run, store))
    _print_status(found, as_json)


@click.command()
@click.argument("run")
@click.option("--fits", is_flag=True, help="One row for each OQMD fit, in place of each point.")
@click.option("--output", "-o", type=output_file, help="[default: standard output]")
@store_option
def export(run: str, fits: bool, output: Path | None, store: Path | None) -> None:
    """Write a run's results as CSV.

    \b
    Example:
      qrun export last -o results.csv
    """
    from qcompile.report.csv_text import csv_text
    from qcompile.study.record import load_run

    if not (rows := load_run(run, store).rows(fits)):
        raise InputError(f"run {run} has no {'OQMD fits' if fits else 'results'} to export")
    if output:
        write_file(output, csv_text(rows))
    else:
        say(csv_text(rows).rstrip("\n"))


@click.command()
@click.argument("run")
@click.argument("file", type=click.Path())
@click.option("--backend", metavar="NAME", help="Run the circuit here, in place of the run's own simulator.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="data.encoding, data.header or data.sheet for this file.",
)
@click.option("--output", "-o", type=output_file, help="Write the labels as CSV.")
@budget_option
@store_option
@json_option
def predict(
    run: str,
    file: str,
    backend: str | None,
    settings: tuple[str, ...],
    output: Path | None,
    budget: float | None,
    store: Path | None,
    as_json: bool,
) -> None:
    """Print a label for each row of FILE, from the model of RUN (or RUN:K, for point K of a sweep).

    \b
    Example:
      qrun predict last new-rows.csv
    """
    from qcompile.study.record import load_point
    from qcompile.study.spec import parse_setting

    point = load_point(run, store)
    if output and output.resolve() == Path(file).resolve():
        raise InputError(f"--output would overwrite {file}: choose another name")
    with showing_progress():
        from qcompile.study.predict import predict_file

        labels, files, notes = predict_file(point, file, backend, budget, dict(map(parse_setting, settings)))
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)
    rows = [({"file": files[row]} if files else {}) | {"label": label} for row, label in enumerate(labels.tolist())]
    if output:
        from qcompile.report.csv_text import csv_text

        write_file(output, csv_text(rows))
    if as_json:
        print_json({"id": point.record.id, "labels": labels.tolist()} | ({"files": files} if files else {}))
    elif not output:
        say("\n".join("\t".join(map(str, row.values())) for row in rows))
