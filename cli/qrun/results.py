"""Prints a record."""

from typing import TYPE_CHECKING

import click

from qrun.output import print_json, print_tables, say

if TYPE_CHECKING:
    from qcompile.runner.record import Record


def _qpu_text(record: "Record") -> str:
    from qcompile.store.ledger import Ledger

    if "qpu" not in record.manifest["seconds"]:
        return ""
    ledger = Ledger(record.store, account=record.id)
    billed = f" and {ledger.spent() - ledger.reserved():.0f} QPU seconds"
    return (
        f"{billed} billed, with {ledger.reserved():.0f} reserved" if ledger.reserved() else billed
    )


def _print_record(record: "Record") -> None:
    from qcompile.report.data_tables import data_tables
    from qcompile.report.tables import record_tables

    summary, seconds = record.summary(), record.manifest["seconds"]
    say(
        f"Run {record.id}, {record.state} after {seconds['total']:.1f} s{_qpu_text(record)}: {summary['model']} on "
        f"{summary['data']}, backend {summary['backend']}"
    )
    for note in record.manifest["notes"]:
        say(f"Note: {note}")
    print_tables([*data_tables(record), *record_tables(record)])
    for result in record.results:
        if "counted_rows" in result:
            say(
                f"Training and testing used only the {result['counted_rows']:,} rows that have counts."
            )
    if record.state == "waiting":
        say(
            f"The device has the jobs: see qrun status {record.id}. qrun resume {record.id} collects them, and sends "
            "any that wait for a pilot job's bill"
        )
    elif (
        len(record.points) == 1
        and summary["model"] == "reservoir"
        and "controls" not in record.results[0]
    ):
        say(
            "\nAdd --controls to a submit to see what the reservoir earned over classical features."
        )
    elif sum(result.get("starts", 0) for result in record.results) > 1:
        say(f"\nFor the paper's statistics: qrun stats {record.id}")


def finish(record: "Record", as_json: bool) -> None:
    """Print the record, and exit with 1 if a point failed."""
    if as_json:
        print_json(record.to_json())
    else:
        _print_record(record)
    if record.failures:
        click.echo(
            f"Error: {len(record.failures)} points failed. Try them again with qrun resume {record.id}",
            err=True,
        )
        raise click.exceptions.Exit(1)
