"""Prints tables and JSON. Users' text is shown as text: no markup, no control characters."""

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
    from qcompile.report.tables import Table

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MOST_ROWS = 200
_PIPE_WIDTH = 10_000  # Only a terminal's width may fold a cell.


def printable(text: object) -> str:
    return _CONTROL.sub("\ufffd", str(text))


def say(text: object = "") -> None:
    click.echo(printable(text))


def print_json(document: Mapping[str, Any]) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def print_tables(tables: Iterable["Table"], titled: bool = True) -> None:
    import rich.table
    from rich import box
    from rich.console import Console
    from rich.text import Text

    for table in tables:
        grid = rich.table.Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for column in table.columns:
            grid.add_column(
                Text(printable(column)),
                justify="right" if table.is_numeric(column) else "left",
                overflow="fold",
            )
        for row in table.cells(_MOST_ROWS):
            grid.add_row(*(Text(printable(cell)) for cell in row))
        if titled:
            say(f"\n{table.title}")
        Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(grid)
        if len(table.rows) > _MOST_ROWS:
            say(
                f"...and {len(table.rows) - _MOST_ROWS:,} more rows: --json and qrun export give them all"
            )
        if table.note:
            say(table.note)


def print_csv(rows: Iterable[Mapping[str, Any]]) -> None:
    from qcompile.report.csv_text import csv_text

    say(csv_text(rows).rstrip("\n"))


def write_csv(rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    from qcompile.report.csv_text import csv_text

    write_file(path, csv_text(rows))


def write_page(page: "Page", path: Path) -> None:
    announce_page(path, page.write(path))


def announce_page(path: Path, folder: Path | None) -> None:
    beside = f", with its plots and tables in {folder}" if folder else ""
    click.echo(printable(f"Wrote {path}{beside}"), err=True)


def write_plot(plot: "Plot", path: Path) -> None:
    kind = (
        path.suffix.lower().removeprefix(".") or "svg"
    )  # A pipe or device has no suffix, and may be a terminal.
    write_file(path, plot.files([kind])[kind])


def write_file(path: Path, content: str | bytes) -> None:
    from qcompile.report.output_files import write_output

    write_output(path, content.encode() if isinstance(content, str) else content)
    click.echo(f"Wrote {printable(path)}", err=True)
