"""A table's header and cells, wherever they came from."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qcompile.data.rows import require_size
from qcompile.errors import InputError

if TYPE_CHECKING:
    from qcompile.data.delimited import Delimited

SAMPLE_ROWS = 500
_NUMBER = re.compile(r"[+\-−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")


@dataclass
class Sheet:
    source: Path | str
    header: list[str] | None
    cells: Any  # a DataFrame whose columns are positions, and whose index is the row numbers a spreadsheet shows
    decimal: str = "."
    text: "Delimited | None" = None

    def column_name(self, column: int) -> str:
        return repr(self.header[column]) if self.header and self.header[column] else str(column + 1)

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, row {row}, column {self.column_name(column)}"

    def as_typed(self, column: int) -> Any:
        """A column before anything in it was taken for a number, so that a class called 01 stays that."""
        if self.text is None or self.cells[column].dtype.kind not in "fiub":
            return self.cells[column]
        return self.text.parse(self.decimal, usecols=[column], dtype=str)[column].loc[self.cells.index]


def frame_sheet(frame: Any) -> Sheet:
    """A DataFrame, with its rows numbered from 0 and none dropped. Columns that are only numbered are no header."""
    named = any(isinstance(name, str) for name in frame.columns)
    cells = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    require_size("the DataFrame", len(cells), len(cells.columns), 8)
    strip_text(cells)
    return Sheet("the DataFrame", [str(name).strip() for name in frame.columns] if named else None, cells)


def strip_text(cells: Any) -> None:
    for column in cells.select_dtypes(exclude=["number", "bool"]):
        stripped = cells[column].astype(str).str.strip()
        cells[column] = stripped.where(cells[column].notna() & (stripped != ""))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def filled_cells(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def find_header(path: Path, rows: list[list[str]], header: bool | None) -> tuple[list[str] | None, int]:
    """The column names, and how many rows lie above the data. Short rows of text above them are a title."""
    counts = [len(filled_cells(row)) for row in rows]
    if not any(counts):
        raise InputError(f"{path} is empty")
    usual = max(Counter(filter(None, counts)).items(), key=lambda item: item[0] * item[1])[0]
    first = next(
        index
        for index, row in enumerate(rows)
        if counts[index] >= usual or sum(map(is_number, row)) > 1 or counts[index] == usual - 1 > (row[:1] != [""]) * 2
    )
    cells = filled_cells(rows[first])
    if header is None:
        words = [cell for cell in cells if not is_number(cell) and cell.lower() not in ("nan", "na", "?")]
        numbers = [cell for cell in cells if is_number(cell)]
        # pandas names columns 0, 1, 2… if nobody else does.
        counted = len(numbers) > 2 and numbers == [str(number) for number in range(len(numbers))]
        header = not numbers or len(words) > 1 or counted
    return (rows[first], first + 1) if header else (None, first)
