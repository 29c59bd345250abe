"""The commands that use a finished run: its results and its model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qcompile
from qcompile.errors import InputError
from qrun import completion
from qrun.display import showing_progress
from qrun.options import (
    budget_option,
    fixed_format_option,
    html_option,
    json_option,
    parse_settings,
    refuse_overwriting,
    run_argument,
    store_option,
)
from qrun.output import (
    announce_page,
    print_csv,
    print_json,
    print_notes,
    print_tables,
    say,
    write_csv,
    write_page,
)

if TYPE_CHECKING:
    from qcompile.runner.predict import Predictions


@click.command()
@run_argument("runs", metavar="RUN...", nargs=-1, required=True)
@html_option
@store_option
@json_option
def compare(runs: tuple[str, ...], html: Path | None, store: Path | None, as_json: bool) -> None:
    """Set runs on the same data side by side, each against the first.

    For a run on a device or under its noise, it also splits the loss into steps. RUN:K names point
    K of a sweep.

    \b
    Example:
      qrun compare 3f2a 9c41 --html comparison.html
    """
    from qcompile.report.comparison_tables import comparison_tables

    with showing_progress():
        comparison = qcompile.compare(*runs, store=store)
        if html:
            from qcompile.report.pages import comparison_page

            write_page(comparison_page(comparison), html)
    if as_json:
        print_json(comparison)
    else:
        print_tables(comparison_tables(comparison))


@click.command()
@run_argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option(
    "--by",
    multiple=True,
    metavar="KEY",
    help=(
        "A key of the spec, cnots or seed. Repeatable. "
        "[default: cnots, model.rotations, and whatever else tells the circuits apart]"
    ),
)
@store_option
@json_option
def stats(runs: tuple[str, ...], by: tuple[str, ...], store: Path | None, as_json: bool) -> None:
    """Give the OQMD paper's statistics for any grouping of fits.

    \b
    Example:
      qrun stats last --by train.optimizer
    """
    from qcompile.analysis.fit_study import fits_of, study_of
    from qcompile.report.oqmd_tables import statistics_tables

    records = [qcompile.load_run(run, store) for run in runs]
    study = study_of(fits_of(point for record in records for point in record.points), by)
    if as_json:
        print_json(study)
    else:
        print_tables(statistics_tables(study))


@click.command()
@run_argument(default="last")
@fixed_format_option("--output", "-o", file_format="HTML", help="[default: report-ID.html]")
@store_option
@json_option
def report(run: str, output: Path | None, store: Path | None, as_json: bool) -> None:
    """Write a run's report as one HTML file.

    It opens offline, and its plots and tables go in a folder beside it. RUN:K shows point K of a
    sweep in detail.

    \b
    Example:
      qrun report last -o report.html
    """
    with showing_progress():
        record, path, folder = qcompile.write_report(run, output, store=store)
    announce_page(path, folder)
    if as_json:
        print_json({"id": record.id, "state": record.state, "report": str(path)})


@click.command()
@run_argument()
@click.option("--fits", is_flag=True, help="One row for each start of a trained circuit.")
@fixed_format_option("--output", "-o", file_format="CSV", help="[default: standard output]")
@store_option
def export(run: str, fits: bool, output: Path | None, store: Path | None) -> None:
    """Write a run's results as CSV.

    \b
    Example:
      qrun export last -o results.csv
    """
    rows = qcompile.load_run(run, store).rows(fits)
    if not rows:
        wanted = "trained circuits" if fits else "results"
        raise InputError(f"run {run} has no {wanted} to export")
    if output:
        write_csv(rows, output)
    else:
        print_csv(rows)


@click.command()
@run_argument()
@click.argument("file", type=click.Path())
@click.option(
    "--backend",
    metavar="NAME",
    shell_complete=completion.backends,
    help="Run the circuit here, in place of the run's own simulator.",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    shell_complete=completion.reading_keys,
    help="data.encoding, data.header, data.sheet or data.decimal for this file.",
)
@fixed_format_option("--output", "-o", file_format="CSV", help="Write the labels as CSV.")
@click.option("--ids", is_flag=True, help="In that CSV, add each row's id or number.")
@budget_option
@store_option
@json_option
def predict(
    run: str,
    file: str,
    backend: str | None,
    settings: tuple[str, ...],
    output: Path | None,
    ids: bool,
    budget: float | None,
    store: Path | None,
    as_json: bool,
) -> None:
    """Print a label for each row of FILE, from the model of RUN.

    RUN:K names point K of a sweep.

    \b
    Example:
      qrun predict last new-rows.csv
    """
    from qcompile.runner.record import load_point

    point = load_point(run, store)
    refuse_overwriting(output, Path(file))
    with showing_progress():
        overrides = parse_settings(settings)
        predictions = qcompile.predict(point, file, overrides, backend=backend, budget=budget)
    print_notes(predictions.notes, on_stderr=True)

    if output:
        written = predictions if ids else predictions._replace(ids={})
        write_csv(written.rows(), output)
    if as_json:
        _print_labels_as_json(point.run_id, predictions)
    elif not output:
        _print_labels(predictions)


def _print_labels_as_json(run_id: str, predictions: Predictions) -> None:
    document: dict[str, Any] = {"id": run_id, "labels": predictions.labels.tolist()}
    if predictions.files:
        document["files"] = predictions.files
    print_json(document)


def _print_labels(predictions: Predictions) -> None:
    """Print a label on each line, after the name of its file if the rows are images."""
    labels = predictions.labels.tolist()
    if predictions.files:
        lines = [f"{file}\t{label}" for file, label in zip(predictions.files, labels, strict=True)]
    else:
        lines = [str(label) for label in labels]
    say("\n".join(lines))
