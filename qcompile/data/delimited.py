"""Parses text tables such as CSV, whose separator and decimal mark it finds for itself."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from qcompile.data.header import SAMPLE_ROWS, Row, filled_cells, find_header
from qcompile.data.limits import require_size
from qcompile.data.numerals import is_number, proven_decimal
from qcompile.errors import InputError

# A cell seldom holds one of these, so a cell that does shows that the row was split wrongly.
_SURE_SEPARATORS = ("\t", ";", "|")
_SEPARATORS_BUT_SPACE = (*_SURE_SEPARATORS, ",")
_SEPARATORS = (*_SEPARATORS_BUT_SPACE, " ")  # Of two that suit a table equally, the first wins.

# How much of a file's start is read to find its header, its separator and its decimal mark.
_SAMPLE_CHARACTERS = 1 << 22
_SEPARATOR_SAMPLE_CHARACTERS = 1 << 19
_SEPARATOR_SAMPLE_ROWS = 50
_DECIMAL_SAMPLE_CELLS = 5_000


class ParsedTable(NamedTuple):
    """The whole of a text table. Its fields mean what those of a `Sheet` do."""

    header: list[str] | None
    cells: pd.DataFrame
    decimal: str | None


class DelimitedText:
    """The text of a table's file, which can be parsed whole or read again column by column.

    Parameters
    ----------
    path
        The file.
    charset
        The name of its charset, as the key data.encoding gives it.
    header
        Whether it has a row of column names. With None, its cells decide.

    Attributes
    ----------
    separator
        The character between cells.
    cautions
        Remarks on rows at the top that were not read as data, and might be.

    Raises
    ------
    InputError
        If the file is empty, or is not text in that charset.
    """

    def __init__(self, path: Path, charset: str, header: bool | None) -> None:
        self._path = path
        self._text = _decode(path, charset)
        self._utf8 = self._text.encode()
        self.separator = _find_separator(self._text)

        first_rows = _split_rows(self._text[:_SAMPLE_CHARACTERS], self.separator)
        sample = list(islice(first_rows, SAMPLE_ROWS))
        start = find_header(path, sample, header)
        self.cautions = start.cautions
        self._rows_above = start.rows_above
        self._first_data_rows = sample[start.rows_above :]

        data_width = _commonest_width(self._first_data_rows)
        self._header = _without_comment_sign(start.header, data_width)
        self._width = max(len(self._header or ()), data_width)

    def parse(self, decimal: str | None) -> ParsedTable:
        """Return the whole table. `decimal` is its decimal mark, if the user gave one.

        Raises
        ------
        InputError
            If the table is too large, or has a row that is too long or an unclosed quote.
        """
        data_lines = self._utf8.count(b"\n") - self._rows_above
        require_size(self._path, max(1, data_lines), self._width)
        decimal = decimal or self._proven_decimal()
        last_column = self._width - 1
        try:
            # The last column stays as it was typed, since it is usually the label.
            cells = self._read_csv(decimal or ".", dtype={last_column: str})
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            self._refuse_long_rows()
            raise InputError(
                f"{self._path} is not a table ({str(error).strip()}): look for an unclosed quote"
            ) from error
        return ParsedTable(self._full_header(cells[last_column]), cells, decimal)

    def typed_columns(self, columns: list[int]) -> pd.DataFrame:
        """Return these columns as the text that was typed, with any empty rows."""
        cells = self._read_csv(".", usecols=sorted(set(columns)), dtype=str)
        return cells.apply(lambda column: column.str.strip())

    def may_group_with_points(self) -> bool:
        """Return whether any point in the file could separate thousands.

        This is far quicker than reading the cells as text.
        """
        return self.separator != "," and bool(re.search(rb"\.[0-9]{3}", self._utf8))

    def refuse_short_row(self, number: int) -> None:
        """Raise an `InputError` if the row with this number, from 1, has too few cells."""
        rows = _split_rows(self._text, self.separator)
        row = next(islice(rows, number - 1, None), [])
        if any(row) and len(row) < self._width:
            raise self._ragged_error(number, row)

    def _refuse_long_rows(self) -> None:
        """Raise an `InputError` at the first row of data that has too many cells."""
        numbered_rows = enumerate(_split_rows(self._text, self.separator), start=1)
        for number, row in islice(numbered_rows, self._rows_above, None):
            if any(row) and len(row) > self._width:
                raise self._ragged_error(number, row)

    def _ragged_error(self, number: int, row: Row) -> InputError:
        column = min(len(row), self._width) + 1
        return InputError(
            f"{self._path}, row {number}, column {column}: the row is ragged, "
            f"with {len(row)} cells where the others have {self._width}"
        )

    def _proven_decimal(self) -> str | None:
        """Return the decimal mark that the first rows prove, if they prove one."""
        return proven_decimal(islice(self._first_marked_cells(), _DECIMAL_SAMPLE_CELLS))

    def _first_marked_cells(self) -> Iterator[str]:
        """Yield the first rows' cells that have a point or a comma."""
        for row in self._first_data_rows:
            # The last column has no say, since it is usually the label.
            for cell in row[: self._width - 1]:
                if "," in cell or "." in cell:
                    yield cell

    def _full_header(self, last_cells: pd.Series) -> list[str] | None:
        """Return the header with a heading, if only a blank one, for every column."""
        if not self._header:
            return None
        missing_headings = self._width - len(self._header)
        if missing_headings == 1 and last_cells.notna().any():
            return ["", *self._header]  # R writes row names with no heading for them.
        return self._header + [""] * missing_headings

    def _read_csv(self, decimal: str, **options: Any) -> pd.DataFrame:
        """Return the rows below the header, indexed by their numbers in the file, from 1."""
        with warnings.catch_warnings():
            # pandas only warns when it cuts a long row short.
            warnings.simplefilter("error", pd.errors.ParserWarning)
            cells = pd.read_csv(
                io.BytesIO(self._utf8),
                sep=self.separator,
                decimal=decimal,
                header=None,
                names=range(self._width),
                index_col=False,
                skiprows=self._rows_above,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                **options,
            )
        cells.index += self._rows_above + 1
        return cells


def _decode(path: Path, charset: str) -> str:
    """Return the file's text, without any byte-order mark."""
    content = path.read_bytes()
    try:
        text = content.decode(charset)
    except LookupError as error:
        raise InputError(
            f"unknown data.encoding {charset!r}: use a name such as 'cp1252' or 'utf-16'"
        ) from error
    except UnicodeDecodeError as error:
        *lines_above, line = error.object[: error.start].split(b"\n")
        cells_before = max(line.count(separator.encode()) for separator in _SEPARATORS_BUT_SPACE)
        raise InputError(
            f"{path}, row {len(lines_above) + 1}, column {cells_before + 1}, is not {charset}: "
            "save the file as UTF-8, or name its encoding with the key data.encoding, "
            "such as 'cp1252' or 'utf-16'"
        ) from error
    if "\0" in text[:_SAMPLE_CHARACTERS]:
        raise InputError(
            f"{path} is not {charset} text: pass a table, or name its encoding with data.encoding"
        )
    return text.removeprefix("\ufeff")


def _split_rows(text: str, separator: str) -> Iterator[Row]:
    """Yield the text's rows, each as a list of stripped cells."""
    lines = io.StringIO(text, newline=None)
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield [cell.strip() for cell in row]
    except csv.Error:
        # A cell is longer than any number: the separator is another, or a quote is not closed.
        return


def _find_separator(text: str) -> str:
    """Return the separator that turns the most of the first rows into numbers."""
    sample = text[:_SEPARATOR_SAMPLE_CHARACTERS]
    return max(_SEPARATORS, key=lambda separator: _separator_score(sample, separator))


def _separator_score(text: str, separator: str) -> tuple[float, int]:
    """Return the share of cells that are numbers and, to break a tie, the number of cells."""
    filled_rows = 0
    cells = []
    for row in islice(_split_rows(text, separator), _SEPARATOR_SAMPLE_ROWS):
        filled = filled_cells(row)
        if filled:
            filled_rows += 1
        if len(filled) > 1:  # A row that the separator does not split shows nothing.
            cells += filled

    numbers = [cell for cell in cells if is_number(cell)]
    penalty = 0
    for other in _SURE_SEPARATORS:
        penalty += len([cell for cell in cells if other in cell])
    share = (len(numbers) - penalty) / max(len(cells), filled_rows, 1)
    return share, len(cells)


def _commonest_width(rows: list[Row]) -> int:
    """Return how many cells, empty or not, most rows have. It is 0 if no row has a filled cell."""
    rows_of_width = Counter(len(row) for row in rows if any(row))
    return max(rows_of_width, key=lambda width: rows_of_width[width], default=0)


def _without_comment_sign(header: Row | None, data_width: int) -> Row | None:
    """Return the header without the `#` that NumPy writes before it."""
    if header and header[0] == "#" and len(header) == data_width + 1:
        return header[1:]
    return header
