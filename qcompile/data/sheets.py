"""A table's header and cells, whether they came from a text file, a workbook or a DataFrame."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from qcompile.data.delimited import DelimitedText
from qcompile.data.limits import require_size
from qcompile.errors import InputError
from qcompile.formula_guard import GUARDED, unguarded


@dataclass(frozen=True)
class Sheet:
    """A table as its file has it, before any column is a feature or the label.

    `tidy_sheet` makes one.

    Attributes
    ----------
    source
        What messages call the table.
    header
        The heading of each column, or None if the table has no header.
    cells
        The cells. Columns are labelled by their positions in the file, from 0, and rows by the
        numbers that a spreadsheet shows. A column holds either numbers or text.
    decimal
        The decimal mark, if the user gave it or the first rows prove it.
    text
        The text that the cells were parsed from, if they came from a text file.
    cautions
        Remarks on rows at the top that were not read as data, and might be.
    stored_as_number
        For each column of mixed cells, as a workbook has, which cells were stored as numbers.
        Those can be read one way only.
    """

    source: Path | str
    header: list[str] | None
    cells: pd.DataFrame
    decimal: str | None
    text: DelimitedText | None
    cautions: list[str]
    stored_as_number: dict[int, pd.Series]

    def heading(self, column: int) -> str:
        """Return the column's heading, which is empty if it has none."""
        return self.header[column] if self.header else ""

    def column_name(self, column: int) -> str:
        """Return what messages call a column: its heading in quotes, or else its number from 1."""
        heading = self.heading(column)
        return repr(heading) if heading else str(column + 1)

    def cell_name(self, row: int, column: int) -> str:
        """Return what messages call a cell: its file, its row and its column."""
        return f"{self.source}, row {row}, column {self.column_name(column)}"

    def is_text(self, column: int) -> bool:
        """Return whether the column's cells are held as text, whatever they say."""
        return holds_text(self.cells[column])

    def as_typed(self, column: int) -> pd.Series:
        """Return a column as it was before anything in it was taken for a number.

        This keeps a class called `01` from becoming `1`.
        """
        if self.text is None or self.is_text(column):
            return self.cells[column]
        typed = self.text.typed_columns([column])[column]
        return typed.loc[self.cells.index]

    def missing_value_error(self, row: int, column: int, word: str | None = None) -> InputError:
        """Return the error for a cell that is empty, or holds a `word` such as `NA`.

        Raises
        ------
        InputError
            If the cell is absent because its row is too short, which is then the fault to report.
        """
        if self.text:
            self.text.refuse_short_row(row)
        found = f" ({word})" if word else ""
        return InputError(
            f"{self.cell_name(row, column)}: the value is missing{found}. "
            "Fill it in or remove the row"
        )


def holds_text(cells: pd.Series) -> bool:
    """Return whether a column's type is other than numbers or truth values."""
    return cells.dtype.kind not in "fiub"


def tidy_sheet(
    source: Path | str,
    header: list[str] | None,
    cells: pd.DataFrame,
    decimal: str | None = None,
    text: DelimitedText | None = None,
    cautions: Sequence[str] = (),
) -> Sheet:
    """Return a sheet in which every column that is not all numbers is text.

    The text has no padding and no guard against formulas, and an empty cell is NaN. The arguments
    are the fields of a `Sheet`. The sheet takes over `cells`, whose columns are replaced in place.
    """
    if header:
        header = [unguarded(name) for name in header]
    stored_as_number = {}
    for column in cells.select_dtypes(exclude=["number", "bool"]):
        original = cells[column]
        if original.dtype == object and text is None:
            stored_as_number[column] = original.map(type).ne(str)
        cells[column] = _tidy_text(original)
    return Sheet(source, header, cells, decimal, text, list(cautions), stored_as_number)


def _tidy_text(cells: pd.Series) -> pd.Series:
    text = cells.astype(str).str.strip()
    if text.str.startswith("'").any():
        text = text.str.replace(GUARDED, r"\1", regex=True)
    is_filled = cells.notna() & (text != "")
    return text.where(is_filled)


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    """Return a DataFrame as a sheet, with its rows numbered from 0 and none of them dropped.

    If its columns are only numbered, the sheet has no header.
    """
    source = "the DataFrame"
    row_count, column_count = frame.shape
    require_size(source, row_count, column_count)
    has_names = any(isinstance(name, str) for name in frame.columns)
    header = [str(name).strip() for name in frame.columns] if has_names else None
    cells = frame.set_axis(range(column_count), axis="columns").reset_index(drop=True)
    return tidy_sheet(source, header, cells)
