"""A table's header and cells, wherever they came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qcompile.data.rows import require_size
from qcompile.errors import InputError
from qcompile.formula_guard import GUARDED, unguarded

if TYPE_CHECKING:
    from qcompile.data.delimited import Delimited


@dataclass
class Sheet:
    """A table as its file has it, before any column is a feature or the label."""

    source: Path | str
    header: list[str] | None
    cells: Any  # a DataFrame whose columns are positions, and whose index is the row numbers a spreadsheet shows
    decimal: str | None = None  # the decimal mark, if the user gave it or the first rows prove it
    text: "Delimited | None" = None
    cautions: list[str] = field(default_factory=list)
    # For a column of mixed cells, as a workbook has: which were stored as numbers, and so can be read one way only.
    stored_as_number: dict[int, Any] = field(default_factory=dict)

    def column_name(self, column: int) -> str:
        """For a message: the heading in quotes, or else the number from 1."""
        return repr(self.header[column]) if self.header and self.header[column] else str(column + 1)

    def place(self, row: int, column: int) -> str:
        """For a message: the file, the row and the column."""
        return f"{self.source}, row {row}, column {self.column_name(column)}"

    def is_text(self, column: int) -> bool:
        """Whether the column's cells are held as text, whatever they say."""
        return self.cells[column].dtype.kind not in "fiub"

    def as_typed(self, column: int) -> Any:
        """A column before anything in it was taken for a number, so that a class called 01 stays that."""
        if self.text is None or self.is_text(column):
            return self.cells[column]
        return self.text.typed_columns([column])[column].loc[self.cells.index]

    def missing(self, row: int, column: int, typed: str = "") -> InputError:
        """The error for a cell with no value. If the cell is absent because its row is short, that is raised."""
        if self.text:
            self.text.refuse_ragged(only_row=row)
        return InputError(
            f"{self.place(row, column)}: the value is missing{typed}. Fill it in or remove the row"
        )

    def tidy_text(self) -> None:
        """Make text of every column that is not all numbers, without padding or a guard against formulas."""
        self.header = self.header and [unguarded(name) for name in self.header]
        for column in self.cells.select_dtypes(exclude=["number", "bool"]):
            cells = self.cells[column]
            if cells.dtype == object and self.text is None:
                self.stored_as_number[column] = cells.map(type) != str  # noqa: E721 - compares cell by cell
            text = cells.astype(str).str.strip()
            if text.str.startswith("'").any():
                text = text.str.replace(GUARDED, r"\1", regex=True)
            self.cells[column] = text.where(cells.notna() & (text != ""))


def frame_sheet(frame: Any) -> Sheet:
    """A DataFrame, with its rows numbered from 0 and none dropped. Columns that are only numbered are no header."""
    named = any(isinstance(name, str) for name in frame.columns)
    cells = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    require_size("the DataFrame", len(cells), len(cells.columns), 8)
    sheet = Sheet(
        "the DataFrame", [str(name).strip() for name in frame.columns] if named else None, cells
    )
    sheet.tidy_text()
    return sheet
