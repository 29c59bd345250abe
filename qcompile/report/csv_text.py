"""CSV whose text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any

from qcompile.formula_guard import guarded
from qcompile.phrases import value_text


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = value_text(value)
    return guarded(value) if isinstance(value, str) else value


def csv_text(rows: Iterable[Mapping[str, Any]]) -> str:
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()
