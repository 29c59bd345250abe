"""Commands on stored runs."""

from pathlib import Path

import click

from qcompile.errors import InputError
from qrun.display import showing_progress
from qrun.options import json_option, output_file, store_option
from qrun.output import print_json, print_table, printable, say, write_file


@click.command("list")
@store_option
@json_option
def list_runs(store: Path | None, as_json: bool) -> None:
    """List the stored runs, oldest first.

    \b
    Example:
      qrun list --store results/
    """
    from qcompile.study.record import stored_runs

    runs = sorted((record.summary() for record in stored_runs(store)), key=lambda run: run["created"])
    if as_json:
        print_json({"runs": runs})
    elif not runs:
        say("No runs are stored yet. Start one with qrun submit.")
    else:
        from qcompile.report.tables import percent

        print_table(
            {name: run[name] for name in ("id", "state", "model", "backend")}
            | {"data": Path(run["data"]).name, "points": f"{run['ended']}/{run['points']}"}
            | {"accuracy": percent(run["accuracy"]), "created, UTC": run["created"][:16].replace("T", " ")}
            for run in runs
        )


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
@store_option
@json_option
def predict(
    run: str,
    file: str,
    backend: str | None,
    settings: tuple[str, ...],
    output: Path | None,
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

        labels, files, notes = predict_file(point, file, backend, dict(map(parse_setting, settings)))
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
