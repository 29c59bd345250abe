"""Prints tables and JSON. Users' text is shown as text: no markup, no control characters."""

import json
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 10_000  # Only a terminal's width may fold a cell.


def printable(text: object) -> str:
    return _CONTROL.sub("\ufffd", str(text))


def say(text: object = "") -> None:
    click.echo(printable(text))


def print_json(document: Mapping[str, Any]) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def print_table(rows: Iterable[Mapping[str, Any]], title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        numeric = all(re.fullmatch(r"[-+±0-9.,e%]*", str(row.get(column, ""))) for row in rows)
        table.add_column(Text(printable(column)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(row.get(column, ""))) for column in columns))
    if title:
        say(f"\n{title}")
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(table)


def write_file(path: Path, content: str | bytes) -> None:
    from qcompile.store.files import atomic_file

    with atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    click.echo(f"Wrote {printable(path)}", err=True)
