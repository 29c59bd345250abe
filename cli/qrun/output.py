"""Prints text, tables and JSON, and writes files.

Users' text is shown as text: markup is not read, and control characters are replaced.
"""

import json
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from qcompile.report.page import Page
    from qcompile.report.plots import Plot
    from qcompile.report.table import Table

FAILED_STATUS = 1
BAD_INPUT_STATUS = 2

_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # all but tab and newline
_MOST_ROWS = 200
_PIPE_WIDTH = 10_000  # Only a terminal's width may fold a cell.


def _printable(text: str) -> str:
    return _CONTROL_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text)


def say(text: str) -> None:
    """Print a line on standard output."""
    click.echo(_printable(text))


def say_on_stderr(text: str) -> None:
    """Print a line on standard error, where it stays out of any JSON or CSV that is printed."""
    click.echo(_printable(text), err=True)


def print_notes(notes: Iterable[str], *, on_stderr: bool = False) -> None:
    """Print each of the library's notes to the user on a line of its own."""
    for note in notes:
        click.echo(_printable(f"Note: {note}"), err=on_stderr)


def print_json(document: Mapping[str, Any]) -> None:
    """Print one JSON object on standard output."""
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def print_tables(tables: Iterable[Table], titled: bool = True) -> None:
    """Print each table with its note, and under its title if `titled`. A long one is cut short."""
    for table in tables:
        if titled:
            say(f"\n{table.title}")
        _print_cells(table)
        rows_left_out = len(table.rows) - _MOST_ROWS
        if rows_left_out > 0:
            say(f"...and {rows_left_out:,} more rows: --json and qrun export give them all")
        if table.note:
            say(table.note)


def _print_cells(table: Table) -> None:
    import rich.table
    from rich import box
    from rich.console import Console
    from rich.text import Text

    grid = rich.table.Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    # rich would read markup in a plain string, but not in a `Text`.
    for column in table.columns:
        grid.add_column(
            Text(_printable(column)),
            justify="right" if table.is_numeric(column) else "left",
            overflow="fold",
        )
    for row in table.cells(_MOST_ROWS):
        cells = [Text(_printable(cell)) for cell in row]
        grid.add_row(*cells)
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    Console(width=width).print(grid)


def print_csv(rows: Iterable[Mapping[str, Any]]) -> None:
    """Print the rows as CSV on standard output."""
    from qcompile.report.csv_text import csv_text

    say(csv_text(rows).rstrip("\n"))


def write_csv(rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    """Write the rows to a CSV file, and say so."""
    from qcompile.report.csv_text import csv_text

    write_file(path, csv_text(rows))


def write_page(page: Page, path: Path) -> None:
    """Write an HTML page and the folder of its plots and tables, and say so."""
    folder = page.write(path)
    announce_page(path, folder)


def announce_page(path: Path, folder: Path | None) -> None:
    """Say where a page was written, and where its plots and tables were, if anywhere."""
    beside = f", with its plots and tables in {folder}" if folder else ""
    say_on_stderr(f"Wrote {path}{beside}")


def write_plot(plot: Plot, path: Path) -> None:
    """Write a plot in the format that the name's suffix gives, and say so."""
    # A pipe or a device has no suffix, and may be a terminal, so it gets a format that is text.
    file_format = path.suffix.lower().removeprefix(".") or "svg"
    contents = plot.files([file_format])
    write_file(path, contents[file_format])


def write_file(path: Path, content: str | bytes) -> None:
    """Write bytes, or text as UTF-8, to a file, a pipe or a device, and say so."""
    from qcompile.report.output_files import write_output

    write_output(path, content.encode() if isinstance(content, str) else content)
    say_on_stderr(f"Wrote {path}")
