"""Prints a run's record, at the end of a command that ran it."""

from typing import TYPE_CHECKING

import click

from qrun.output import FAILED_STATUS, print_json, print_notes, print_tables, say, say_on_stderr

if TYPE_CHECKING:
    from qcompile.runner.record import Record


def finish(record: Record, as_json: bool) -> None:
    """Print the record, and exit with status 1 if any of its points failed."""
    if as_json:
        print_json(record.to_json())
    else:
        _print_record(record)
    if record.failures:
        say_on_stderr(
            f"Error: {len(record.failures)} points failed. "
            f"Try them again with qrun resume {record.id}"
        )
        raise click.exceptions.Exit(FAILED_STATUS)


def _print_record(record: Record) -> None:
    from qcompile.report.data_tables import data_tables
    from qcompile.report.result_tables import record_tables

    say(_headline(record))
    print_notes(record.manifest["notes"])
    print_tables([*data_tables(record), *record_tables(record)])
    for result in record.results:
        if "counted_rows" in result:
            rows = result["counted_rows"]
            say(f"Training and testing used only the {rows:,} rows that have counts.")
    _suggest_next_step(record)


def _headline(record: Record) -> str:
    summary = record.summary()
    seconds = record.manifest["seconds"]
    time_taken = f"{seconds['total']:.1f} s"
    if "qpu" in seconds:
        time_taken += f" and {_qpu_time_text(record)}"
    return (
        f"Run {record.id}, {record.state} after {time_taken}: "
        f"{summary['model']} on {summary['data']}, backend {summary['backend']}"
    )


def _qpu_time_text(record: Record) -> str:
    from qcompile.store.ledger import Ledger

    ledger = Ledger(record.store, account=record.id)
    reserved = ledger.reserved()
    billed = ledger.spent() - reserved
    if reserved:
        return f"{billed:.0f} QPU seconds billed, with {reserved:.0f} reserved"
    return f"{billed:.0f} QPU seconds"


def _suggest_next_step(record: Record) -> None:
    if record.state == "waiting":
        say(
            f"The device has the jobs: see qrun status {record.id}. qrun resume {record.id} "
            "collects them, and sends any that wait for a pilot job's bill"
        )
        return

    points = record.points
    could_have_controls = len(points) == 1 and points[0].kind.has_controls
    if could_have_controls and "controls" not in points[0].result:
        say(
            "\nAdd --controls to a submit to see what the reservoir earned over classical features."
        )
    elif record.studied_fit_count > 1:
        say(f"\nFor the paper's statistics: qrun stats {record.id}")
