"""One kind of table for the terminal, for pages and for CSV, and the ways its cells show numbers.

Each function that makes a cell passes None through, which leaves the cell empty.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qcompile.phrases import value_text

# A cell under each column's name: a plain value, a `Shown`, or None for an empty cell.
Row = dict[str, Any]


@dataclass(frozen=True)
class Shown:
    """A cell that holds a value and the text that people read for it. CSV gets the value."""

    value: Any
    text: str

    def __str__(self) -> str:
        return self.text


def _value_of(cell: Any) -> Any:
    return cell.value if isinstance(cell, Shown) else cell


def _text_of(cell: Any) -> str:
    return "" if cell is None else str(cell)


@dataclass(frozen=True)
class Table:
    """Rows under a title, with a note that is shown below them."""

    title: str
    rows: list[Row]
    note: str = ""

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns that have a value in some row, in the order that they appear."""
        names = []
        for row in self.rows:
            names += [name for name, cell in row.items() if cell is not None]
        return list(dict.fromkeys(names))

    def cells(self, most_rows: int | None = None) -> list[list[str]]:
        """Return the text of each cell, a list for each row, for at most `most_rows` rows."""
        return [self._texts(row) for row in self.rows[:most_rows]]

    def values(self) -> list[Row]:
        """Return the rows with each cell's unrounded value in place of its text."""
        return [self._values(row) for row in self.rows]

    def is_numeric(self, column: str) -> bool:
        """Return whether the column holds only numbers, which are aligned to the right."""
        values = (_value_of(row.get(column)) for row in self.rows)
        return all(value is None or isinstance(value, int | float) for value in values)

    def _texts(self, row: Row) -> list[str]:
        return [_text_of(row.get(column)) for column in self.columns]

    def _values(self, row: Row) -> Row:
        return {column: _value_of(row.get(column)) for column in self.columns}


def nonempty(tables: Iterable[Table]) -> list[Table]:
    """Return the tables that have rows."""
    return [table for table in tables if table.rows]


def percent(share: float | None) -> Shown | None:
    """Show a share between 0 and 1 as a percentage, such as "95.00%"."""
    return None if share is None else Shown(share, f"{100 * share:.2f}%")


def percentage_points(difference: float | None) -> Shown | None:
    """Show a difference between two shares in signed percentage points, such as "+1.50"."""
    return None if difference is None else Shown(difference, f"{100 * difference:+.2f}")


def plus_minus(deviation: float | None) -> Shown | None:
    """Show the standard deviation of a share in percentage points, such as "±0.30"."""
    return None if deviation is None else Shown(deviation, f"±{100 * deviation:.2f}")


def three_figures(number: float | None) -> Shown | None:
    """Show a number to three significant figures."""
    return None if number is None else Shown(number, f"{number:.3g}")


def interval(ends: Sequence[float] | None) -> Shown | None:
    """Show the two ends of an interval of shares as percentages, such as "91.00 to 97.50"."""
    if ends is None:
        return None
    low, high = ends
    return Shown(ends, f"{100 * low:.2f} to {100 * high:.2f}")


def setting_cells(settings: Mapping[str, Any]) -> Row:
    """Return a cell for each of a spec's keys. A key that is not set reads "default"."""
    return {
        key: Shown(value, "default" if value is None else value_text(value))
        for key, value in settings.items()
    }


def minute_text(timestamp: str) -> str:
    """Shorten an ISO 8601 timestamp to its date, hour and minute, such as "2026-03-01 14:05"."""
    return timestamp[: len("YYYY-MM-DDThh:mm")].replace("T", " ")


def shortened(text: str, longest: int) -> str:
    """Return the text, cut to end in an ellipsis if it has more than `longest` characters."""
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
