"""Finds where a table starts: below any title, and with or without a row of column names."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from qcompile.data.numerals import MISSING_WORDS, TRUTH_VALUES, is_number
from qcompile.errors import InputError

LABEL_NAMES = {"label", "class", "target"}
SAMPLE_ROWS = 500
_COMPARED_ROWS = 20  # This many show whether a column holds numbers.
_FAILED_NUMBER = re.compile(r"[+-]?inf(inity)?|#[a-z/0]+[!?]", re.IGNORECASE)  # such as #DIV/0!

Row = list[str]


@dataclass(frozen=True)
class Start:
    """How a table starts."""

    header: Row | None
    rows_above: int  # above the data: the title, empty rows and the header
    cautions: list[str]  # about rows that were not read as data, and might be


def filled_cells(row: Row) -> list[str]:
    """The cells that are not empty."""
    return [cell for cell in row if cell]


def _is_value(cell: str) -> bool:
    """Whether the cell could be a feature's value."""
    return is_number(cell) or cell.lower() in TRUTH_VALUES


def _is_gap(cell: str) -> bool:
    """Whether the cell stands where a value is missing."""
    return cell.lower() in MISSING_WORDS or bool(_FAILED_NUMBER.fullmatch(cell))


def _is_word(cell: str, column: int, below: list[Row]) -> bool:
    """Whether the cell is text that is no value. `True` is a value only in a column of such."""
    if cell.lower() in TRUTH_VALUES:
        return not any(other.lower() in TRUTH_VALUES for other in _column(below, column))
    return bool(cell) and not is_number(cell) and not _is_gap(cell)


def _form(word: str) -> str:
    """The same for `s07` and `S112`, which are two values of one column."""
    return re.sub("[0-9]+", "0", word.casefold())


@dataclass(frozen=True)
class _Cells:
    """The kinds of cell in a row, counted. Its words are judged by the columns below them."""

    values: int
    words: int
    words_over_values: int  # as a feature's name is
    words_seen_below: int  # as a label or an id is

    @classmethod
    def of(cls, row: Row, below: list[Row]) -> "_Cells":
        words = {column: cell for column, cell in enumerate(row) if _is_word(cell, column, below)}
        over_values = 0
        seen_below = 0
        for column, word in words.items():
            top = _column(below[:_COMPARED_ROWS], column)
            if 2 * sum(map(_is_value, top)) > len(top):
                over_values += 1
            elif _form(word) in map(_form, _column(below, column)):
                seen_below += 1
        values = sum(_is_value(cell) for column, cell in enumerate(row) if column not in words)
        return cls(values, len(words), over_values, seen_below)


def _column(rows: list[Row], column: int) -> list[str]:
    return filled_cells([row[column] for row in rows if column < len(row)])


def _usual_width(rows: list[Row]) -> int:
    """The number of filled cells in a row of the table. Wide rows count for more, so a long title cannot win."""
    rows_of_width = Counter(len(filled_cells(row)) for row in rows)
    return max(rows_of_width, key=lambda width: width * rows_of_width[width])


def _is_full(row: Row, usual_width: int) -> bool:
    """Whether the row has too much in it to be a title."""
    width = len(filled_cells(row))
    if width >= usual_width or sum(map(is_number, row)) > 1:
        return True
    if not width or width != usual_width - 1:
        return False
    # A header is one name short over an index. pandas leaves the first cell empty there, and R leaves it out, which
    # differs from a title only if several names remain.
    return not row[0] or width > 2


def _is_header(row: Row, cells: _Cells) -> bool:
    numbers = [cell for cell in row if is_number(cell)]
    if not cells.values:
        return bool(cells.words_over_values) or not cells.words_seen_below
    if not numbers:
        return cells.words_over_values > cells.values + cells.words_seen_below
    # A header can hold numbers: years or wavelengths, or the 0, 1, 2… that pandas gives to columns with no name.
    if cells.words_seen_below and cells.words_seen_below >= cells.words_over_values:
        return False
    counts_from_zero = len(numbers) > 2 and numbers == [
        str(number) for number in range(len(numbers))
    ]
    names_the_label = any(cell.lower() in LABEL_NAMES for cell in row)
    return counts_from_zero or names_the_label or cells.words > 1


def _is_incomplete_data(row: Row, below: list[Row]) -> bool:
    """Whether a short row is data with empty cells, and not a title."""
    if any(row) and all(_is_value(cell) or _is_gap(cell) for cell in filled_cells(row)):
        return True
    cells = _Cells.of(row, below)
    return not cells.words_over_values and bool(cells.values or cells.words_seen_below)


def _quoted(row: Row) -> str:
    return repr(", ".join(filled_cells(row))[:40])


def find_header(path: Path, rows: list[Row], header: bool | None) -> Start:
    """Find the column names and the first row of data among a table's first `rows`, whose cells are stripped text.

    `header` says whether the first full row names the columns. With None, its cells decide. Whatever lies above a
    header is a title. With no header, a short row at the top is data if its cells suit their columns.
    """
    if not any(map(any, rows)):
        raise InputError(f"{path} is empty")
    usual_width = _usual_width(rows)
    first_full = next(index for index, row in enumerate(rows) if _is_full(row, usual_width))
    row = rows[first_full]
    if header:
        return Start(row, first_full + 1, [])
    cells = _Cells.of(row, rows[first_full + 1 :])
    if header is None and _is_header(row, cells):
        is_in_doubt = cells.values or cells.words_seen_below >= cells.words_over_values
        caution = (
            f"row {first_full + 1} of {path.name}, {_quoted(row)}, is taken for the column names "
            "(data.header=false reads it as data)"
        )
        return Start(row, first_full + 1, [caution] if is_in_doubt else [])

    incomplete = (
        index for index in range(first_full) if _is_incomplete_data(rows[index], rows[first_full:])
    )
    first_data = next(incomplete, first_full)
    title = [row for row in rows[:first_data] if any(row)]
    if not title:
        return Start(None, first_data, [])
    caution = f"the data of {path.name} starts at row {first_data + 1}: {_quoted(title[-1])} is taken for a title"
    return Start(None, first_data, [caution])
