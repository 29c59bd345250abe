"""Decides between a decimal point and a decimal comma, where a table's first rows prove neither."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from qcompile.data.numerals import EITHER_MARK, OTHER_MARK, ambiguous_pattern, proven_decimal
from qcompile.data.rows import Schema
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError

_MARK_NAMES = {".": "point", ",": "comma"}
_MOST_PROVING_CELLS = 1_000  # in a column
_WHOLE_BELOW_A_THOUSAND = "-?[1-9][0-9]{1,2}"
_UNSEPARATED_THOUSANDS = "-?[0-9]{4,}"

# Cells of text, by the position of their column.
_CellsByColumn = dict[int, pd.Series]


@dataclass(frozen=True)
class _AmbiguousColumn:
    """A column with numbers such as `1,200`, which can be read two ways."""

    column: int
    mark: str  # the point or comma in those numbers
    numbers: pd.Series
    # Whether its other numbers are such as `950`, which is just what separated thousands leave.
    beside_wholes: bool

    @property
    def shows_thousands(self) -> bool:
        """Whether the mark must separate thousands.

        Whoever pads 1.2 to `1,200` also pads 950 to `950,000`. So beside `950`, zeros at the end
        are no padding.
        """
        return self.beside_wholes and bool(self.numbers.str.endswith("0").any())


def decimal_mark(sheet: Sheet, columns: list[int], like: Schema | None) -> str:
    """Return the mark before the decimals in these columns. The other one separates thousands.

    One number that can be read one way only decides for all. Failing that, `1,200` beside `950` is
    1200, and a point is a decimal one unless something speaks against it.

    Parameters
    ----------
    sheet, columns
        The table, and the positions of its columns of numbers.
    like
        The schema of the training table that the rows go with, if any. Its decimal commas, or the
        mark that it was given, settle what the rows leave open.

    Raises
    ------
    InputError
        If a number could still be read two ways.
    """
    if sheet.decimal:
        return sheet.decimal
    typed = _typed_cells(sheet, columns)
    marked = {}
    for column, cells in typed.items():
        marked[column] = _with_a_mark(_stored_as_text(sheet, column, cells))
    proven = proven_decimal(_unambiguous_cells(marked))
    if proven:
        return proven

    separator = sheet.text.separator if sheet.text else None
    # Where commas separate the cells, a point is a decimal one.
    doubtful_marks = [","] if separator == "," else [",", "."]
    ambiguous = _ambiguous_columns(typed, marked, doubtful_marks)
    for found in ambiguous:
        if found.shows_thousands:
            return OTHER_MARK[found.mark]
    if ambiguous and like and like.given_decimal:
        return like.given_decimal

    trained_with_comma = like is not None and like.decimal_comma
    # Spreadsheets write semicolons where decimals take a comma.
    comma_is_expected = trained_with_comma or separator == ";"
    for found in ambiguous:
        if found.mark == "," and trained_with_comma:
            return ","
        if found.mark == "," or found.beside_wholes or comma_is_expected:
            raise _ambiguous_error(sheet, found)
    return "."


def _typed_cells(sheet: Sheet, columns: list[int]) -> _CellsByColumn:
    """Return the text of those columns whose values may depend on the mark."""
    typed = {column: sheet.cells[column] for column in columns if sheet.is_text(column)}
    if sheet.text is None:
        return typed
    # The parser took every point for a decimal one. If that is in doubt, the columns in which it
    # found fractions are read again.
    fractions = [column for column in columns if sheet.cells[column].dtype.kind == "f"]
    has_marked_text = any(len(_with_a_mark(cells)) for cells in typed.values())
    if fractions and (has_marked_text or sheet.text.may_group_with_points()):
        typed.update(sheet.text.typed_columns(fractions).items())
    return typed


def _with_a_mark(cells: pd.Series) -> pd.Series:
    """Return the cells that have a point or a comma."""
    return cells[cells.str.contains(f"[{EITHER_MARK}]", na=False)]


def _stored_as_text(sheet: Sheet, column: int, cells: pd.Series) -> pd.Series:
    """Return a column's cells without those that a workbook stored as numbers."""
    is_number = sheet.stored_as_number.get(column)
    return cells if is_number is None else cells[~is_number]


def _unambiguous_cells(marked: _CellsByColumn) -> Iterator[str]:
    """Yield cells that may prove a mark, from however far down their columns."""
    for cells in marked.values():
        is_ambiguous = cells.str.fullmatch(ambiguous_pattern(EITHER_MARK))
        yield from cells[~is_ambiguous].iloc[:_MOST_PROVING_CELLS]


def _ambiguous_columns(
    typed: _CellsByColumn, marked: _CellsByColumn, marks: list[str]
) -> list[_AmbiguousColumn]:
    """Return the columns with ambiguous numbers, once for each of these marks that they have."""
    found = []
    for column, cells in marked.items():
        for mark in marks:
            numbers = cells[cells.str.fullmatch(ambiguous_pattern(mark))]
            if len(numbers):
                beside_wholes = _wholes_stop_below_a_thousand(typed[column])
                found.append(_AmbiguousColumn(column, mark, numbers, beside_wholes))
    return found


def _wholes_stop_below_a_thousand(cells: pd.Series) -> bool:
    """Return whether the cells have numbers such as `950`, and none such as `1200`."""
    has_small = cells.str.fullmatch(_WHOLE_BELOW_A_THOUSAND, na=False).any()
    has_large = cells.str.fullmatch(_UNSEPARATED_THOUSANDS, na=False).any()
    return bool(has_small and not has_large)


def _ambiguous_error(sheet: Sheet, found: _AmbiguousColumn) -> InputError:
    row = found.numbers.index[0]
    number = found.numbers.iloc[0]
    return InputError(
        f"{sheet.source}, row {row}, column {found.column + 1}: "
        f"the {_MARK_NAMES[found.mark]} in {number!r} could mark decimals or thousands. "
        f"Set data.decimal to {found.mark!r} for decimals, "
        f"or to {OTHER_MARK[found.mark]!r} for thousands"
    )
