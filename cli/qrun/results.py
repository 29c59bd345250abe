"""Prints a record."""

from typing import TYPE_CHECKING

import click

from qrun.output import print_json, print_table, say

if TYPE_CHECKING:
    from qcompile.study.record import Record

_MOST_ROWS = 100


def print_record(record: "Record", as_json: bool) -> None:
    if as_json:
        print_json(record.to_json())
        return
    from qcompile.report import tables
    from qcompile.study.sweep import describe

    summary = record.summary()
    say(
        f"Run {record.id}, {record.state} in {record.manifest['seconds']['total']:.1f} s: {summary['model']} on {summary['data']}, backend {summary['backend']}"
    )
    for note in record.manifest["notes"]:
        say(f"Note: {note}")
    if rows := tables.result_rows(record):
        say()
        print_table(rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        say(f"...and {len(rows) - _MOST_ROWS:,} more points: see qrun export {record.id}")
    if controls := tables.control_rows(record):
        print_table(controls, "Classical controls, with the same readout")
    elif rows and summary["model"] == "reservoir":
        say("\nAdd --controls to see what the reservoir earned over classical features.")
    for failure in record.failures[:_MOST_ROWS]:
        say(f"Failed at {describe(failure['point'])}: {failure['error']}")


def finish(record: "Record", as_json: bool) -> None:
    """Print the record, and exit with 1 if a point failed."""
    print_record(record, as_json)
    if record.failures:
        click.echo(
            f"Error: {len(record.failures)} points failed. Try them again with qrun resume {record.id}", err=True
        )
        raise click.exceptions.Exit(1)
