"""Commands that use a finished run: its results and its model."""

from pathlib import Path

import click

import qcompile
from qcompile.errors import InputError
from qrun import completion
from qrun.display import showing_progress
from qrun.options import (
    budget_option,
    holding,
    html_option,
    json_option,
    output_file,
    refuse_overwriting,
    run_argument,
    store_option,
)
from qrun.output import (
    announce_page,
    print_csv,
    print_json,
    print_tables,
    printable,
    say,
    write_csv,
    write_page,
)


@click.command()
@run_argument("runs", metavar="RUN...", nargs=-1, required=True)
@html_option
@store_option
@json_option
def compare(runs: tuple[str, ...], html: Path | None, store: Path | None, as_json: bool) -> None:
    """Set runs on the same data side by side, each against the first.

    For a run on a device or under its noise, it also splits the loss into steps. RUN:K names point K of a sweep.

    \b
    Example:
      qrun compare 3f2a 9c41 --html comparison.html
    """
    with showing_progress():
        from qcompile.report.study_tables import comparison_tables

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
    default=["cnots", "model.rotations"],
    show_default=True,
    help="A key of the spec, cnots or seed. Repeatable.",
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
    from qcompile.report.study_tables import statistics_tables
    from qcompile.runner.record import load_run

    study = study_of(fits_of([load_run(run, store) for run in runs]), by)
    if as_json:
        print_json(study)
    else:
        print_tables(statistics_tables(study))


@click.command()
@run_argument(default="last")
@click.option(
    "--output", "-o", type=output_file, callback=holding("HTML"), help="[default: report-ID.html]"
)
@store_option
@json_option
def report(run: str, output: Path | None, store: Path | None, as_json: bool) -> None:
    """Write a run's report as one HTML file.

    It opens offline, and its plots and tables go in a folder beside it. RUN:K shows point K of a sweep in detail.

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
@click.option("--fits", is_flag=True, help="One row for each OQMD fit, in place of each point.")
@click.option(
    "--output", "-o", type=output_file, callback=holding("CSV"), help="[default: standard output]"
)
@store_option
def export(run: str, fits: bool, output: Path | None, store: Path | None) -> None:
    """Write a run's results as CSV.

    \b
    Example:
      qrun export last -o results.csv
    """
    if not (rows := qcompile.load_run(run, store).rows(fits)):
        raise InputError(f"run {run} has no {'OQMD fits' if fits else 'results'} to export")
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
@click.option(
    "--output", "-o", type=output_file, callback=holding("CSV"), help="Write the labels as CSV."
)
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
    from qcompile.spec.tables import parse_setting

    point = load_point(run, store)
    refuse_overwriting(output, Path(file))
    with showing_progress():
        found = qcompile.predict(
            point, file, dict(map(parse_setting, settings)), backend=backend, budget=budget
        )
    for note in found.notes:
        click.echo(f"Note: {printable(note)}", err=True)
    labels, files = found.labels.tolist(), found.files
    if output:
        write_csv((found if ids else found._replace(ids={})).rows(), output)
    if as_json:
        print_json({"id": point.record.id, "labels": labels} | ({"files": files} if files else {}))
    elif not output:
        say(
            "\n".join(
                f"{files[row]}\t{label}" if files else str(label)
                for row, label in enumerate(labels)
            )
        )
