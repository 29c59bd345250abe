"""Commands that compare, test and report stored runs."""

from pathlib import Path

import click

from qrun.display import showing_progress
from qrun.options import html_option, json_option, output_file, store_option
from qrun.output import print_json, print_tables, write_page


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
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
    from qcompile.study.record import load_point

    points = [load_point(run, store) for run in runs]
    with showing_progress():
        from qcompile.report.study_tables import comparison_tables
        from qcompile.study import compare as comparing

        comparison = comparing.compare(points)
        if html:
            from qcompile.report.pages import comparison_page

            write_page(comparison_page(comparison), html)
    if as_json:
        print_json(comparison)
    else:
        print_tables(comparison_tables(comparison))


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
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
    """The OQMD paper's statistics, over any grouping of the runs' fits.

    \b
    Example:
      qrun stats last --by train.optimizer
    """
    from qcompile.report.study_tables import statistics_tables
    from qcompile.study.fit_study import fits_of, study_of
    from qcompile.study.record import load_run

    study = study_of(fits_of([load_run(run, store) for run in runs]), by)
    if as_json:
        print_json(study)
    else:
        print_tables(statistics_tables(study))


@click.command()
@click.argument("run", default="last")
@click.option("--output", "-o", type=output_file, help="[default: report-ID.html]")
@store_option
@json_option
def report(run: str, output: Path | None, store: Path | None, as_json: bool) -> None:
    """Write a run's report: one HTML file that opens offline, with its plots and tables in a folder beside it.

    RUN:K shows point K of a sweep in detail.

    \b
    Example:
      qrun report last -o report.html
    """
    from qcompile.store.runs import split_point
    from qcompile.study.record import load_run

    name, index = split_point(run)
    record = load_run(name, store)
    output = output or Path(f"report-{record.id}.html")
    with showing_progress():
        from qcompile.report.pages import run_page

        write_page(run_page(record, index), output)
    if as_json:
        print_json({"id": record.id, "state": record.state, "report": str(output)})
