"""Finds where a table starts: below any title, and with or without a row of column names."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from qcompile.data.numerals import MISSING_WORDS, TRUTH_VALUES, is_number
from qcompile.errors import InputError

LABEL_NAMES = {"label", "class", "target"}  # headings that mark a column as the label
SAMPLE_ROWS = 500  # how many of a table's first rows `find_header` needs

_COMPARED_ROWS = 20  # This many show whether a column holds numbers.
_FEWEST_NAMES_OVER_AN_INDEX = 3
_FEWEST_NUMBERED_HEADINGS = 3
_MOST_QUOTED_CHARACTERS = 40
_FAILED_NUMBER = re.compile(r"[+-]?inf(inity)?|#[a-z/0]+[!?]", re.IGNORECASE)  # such as #DIV/0!

Row = list[str]


@dataclass(frozen=True)
class TableStart:
    """How a table starts.

    Attributes
    ----------
    header
        The column names, or None if the table has none.
    rows_above
        The number of rows above the data: the title, empty rows and the header.
    cautions
        Remarks on rows that were not read as data, and might be.
    """

    header: Row | None
    rows_above: int
    cautions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _CellCounts:
    """How many cells of each kind a row has. Its words are judged by the columns below them."""

    values: int  # numbers and truth values
    words: int
    words_over_values: int  # as a feature's name is
    words_seen_below: int  # as a label or an id is


def find_header(path: Path, rows: list[Row], header: bool | None) -> TableStart:
    """Find a table's column names and its first row of data.

    Whatever lies above a header is a title. With no header, a short row at the top is data if its
    cells suit their columns.

    Parameters
    ----------
    path
        The table's file, for messages.
    rows
        The table's first rows, whose cells are stripped text.
    header
        Whether the first full row names the columns. With None, its cells decide.

    Raises
    ------
    InputError
        If every cell is empty.
    """
    if not any(any(row) for row in rows):
        raise InputError(f"{path} is empty")
    usual_width = _usual_width(rows)
    first_full = next(index for index, row in enumerate(rows) if _is_full(row, usual_width))
    row = rows[first_full]
    row_number = first_full + 1
    if header:
        return TableStart(row, rows_above=row_number)

    counts = _count_cells(row, below=rows[row_number:])
    if header is False or not _is_header(row, counts):
        return _start_without_header(path, rows, first_full)

    cautions = []
    could_be_data = counts.values or counts.words_seen_below >= counts.words_over_values
    if could_be_data:
        cautions.append(
            f"row {row_number} of {path.name}, {_quoted(row)}, is taken for the column names "
            "(data.header=false reads it as data)"
        )
    return TableStart(row, rows_above=row_number, cautions=cautions)


def filled_cells(row: Row) -> list[str]:
    """Return the cells that are not empty."""
    return [cell for cell in row if cell]


def _start_without_header(path: Path, rows: list[Row], first_full: int) -> TableStart:
    """Return a start at the first full row, or at a shorter row of data above it."""
    first_data = first_full
    for index in range(first_full):
        if _is_incomplete_data(rows[index], below=rows[first_full:]):
            first_data = index
            break

    cautions = []
    title_rows = [row for row in rows[:first_data] if any(row)]
    if title_rows:
        cautions.append(
            f"the data of {path.name} starts at row {first_data + 1}: "
            f"{_quoted(title_rows[-1])} is taken for a title"
        )
    return TableStart(header=None, rows_above=first_data, cautions=cautions)


def _usual_width(rows: list[Row]) -> int:
    """Return the number of filled cells in a row of the table.

    Wide rows count for more, so that a title of many lines cannot win.
    """
    rows_of_width = Counter(len(filled_cells(row)) for row in rows)
    return max(rows_of_width, key=lambda width: width * rows_of_width[width])


def _is_full(row: Row, usual_width: int) -> bool:
    """Return whether the row has too much in it to be a title."""
    width = len(filled_cells(row))
    if width >= usual_width or len(_numbers_in(row)) > 1:
        return True
    if not width or width != usual_width - 1:
        return False
    # A header is one name short over an index. pandas leaves the first cell empty there. R leaves
    # it out, which differs from a title only if several names remain.
    starts_empty = not row[0]
    return starts_empty or width >= _FEWEST_NAMES_OVER_AN_INDEX


def _is_header(row: Row, counts: _CellCounts) -> bool:
    """Return whether a table's first full row is more like column names than like data."""
    if not counts.values:
        return counts.words_over_values > 0 or counts.words_seen_below == 0
    numbers = _numbers_in(row)
    if not numbers:  # Its values are `True` or `False`, which can be names too.
        return counts.words_over_values > counts.values + counts.words_seen_below
    if counts.words_seen_below and counts.words_seen_below >= counts.words_over_values:
        return False

    # A header can hold numbers: years or wavelengths, or the 0, 1, 2… that pandas gives to columns
    # with no name.
    zero_upwards = [str(number) for number in range(len(numbers))]
    counts_from_zero = len(numbers) >= _FEWEST_NUMBERED_HEADINGS and numbers == zero_upwards
    names_the_label = any(cell.lower() in LABEL_NAMES for cell in row)
    return counts_from_zero or names_the_label or counts.words > 1


def _is_incomplete_data(row: Row, below: list[Row]) -> bool:
    """Return whether a short row is data with empty cells, and not a title."""
    cells = filled_cells(row)
    if cells and all(_is_value(cell) or _marks_missing_value(cell) for cell in cells):
        return True
    counts = _count_cells(row, below)
    if counts.words_over_values:
        return False
    return counts.values > 0 or counts.words_seen_below > 0


def _count_cells(row: Row, below: list[Row]) -> _CellCounts:
    values = 0
    words = 0
    words_over_values = 0
    words_seen_below = 0
    for column, cell in enumerate(row):
        if _is_word(cell, column, below):
            words += 1
            if _holds_values(below[:_COMPARED_ROWS], column):
                words_over_values += 1
            elif _is_seen_below(cell, column, below):
                words_seen_below += 1
        elif _is_value(cell):
            values += 1
    return _CellCounts(values, words, words_over_values, words_seen_below)


def _is_value(cell: str) -> bool:
    """Return whether the cell could be a feature's value."""
    return is_number(cell) or cell.lower() in TRUTH_VALUES


def _marks_missing_value(cell: str) -> bool:
    return cell.lower() in MISSING_WORDS or bool(_FAILED_NUMBER.fullmatch(cell))


def _is_word(cell: str, column: int, below: list[Row]) -> bool:
    """Return whether the cell is text that is no value.

    `True` and `False` are values only in a column that has more of them.
    """
    if cell.lower() in TRUTH_VALUES:
        return not any(other.lower() in TRUTH_VALUES for other in _column_cells(below, column))
    return bool(cell) and not is_number(cell) and not _marks_missing_value(cell)


def _holds_values(rows: list[Row], column: int) -> bool:
    """Return whether most of the column's filled cells are values."""
    cells = _column_cells(rows, column)
    values = [cell for cell in cells if _is_value(cell)]
    return 2 * len(values) > len(cells)


def _is_seen_below(word: str, column: int, below: list[Row]) -> bool:
    """Return whether the word comes again in its column, in any case and with any digits."""
    form = _word_form(word)
    return any(_word_form(cell) == form for cell in _column_cells(below, column))


def _word_form(word: str) -> str:
    """Return the same text for `s07` and `S112`, which are two values of one column."""
    return re.sub("[0-9]+", "0", word.casefold())


def _column_cells(rows: list[Row], column: int) -> list[str]:
    """Return the filled cells of one column."""
    return filled_cells([row[column] for row in rows if column < len(row)])


def _numbers_in(row: Row) -> list[str]:
    return [cell for cell in row if is_number(cell)]


def _quoted(row: Row) -> str:
    """Return the start of the row in quotes, for a message."""
    text = ", ".join(filled_cells(row))
    return repr(text[:_MOST_QUOTED_CHARACTERS])
