"""Writes CSV whose text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any

from qcompile.formula_guard import guarded
from qcompile.phrases import value_text


def csv_text(rows: Iterable[Mapping[str, Any]]) -> str:
    """Return the rows as CSV, under a header that has every key of any row.

    Lists and dicts are written as JSON. Text that a spreadsheet would run as a formula is guarded.
    """
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([_cell(column) for column in columns])
    for row in rows:
        writer.writerow([_cell(row.get(column)) for column in columns])
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = value_text(value)
    return guarded(value) if isinstance(value, str) else value
