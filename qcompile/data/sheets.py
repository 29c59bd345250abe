"""Finds the table in a CSV, Excel or Parquet file: its separator, its header and its cells."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from qcompile.data.rows import require_file_size, require_size
from qcompile.errors import InputError

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_ROWS = 500
_SAMPLE_CHARACTERS = 1 << 22
_NUMBER = re.compile(r"[+\-−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_EXCEL = {".xlsx", ".xlsm", ".xls", ".ods"}


@dataclass
class Sheet:
    source: Path | str
    header: list[str] | None
    cells: Any  # a DataFrame whose columns are positions, and whose index is the row numbers a spreadsheet shows
    decimal: str = "."
    text: "_Delimited | None" = None

    def column_name(self, column: int) -> str:
        return repr(self.header[column]) if self.header and self.header[column] else str(column + 1)

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, row {row}, column {self.column_name(column)}"

    def as_typed(self, column: int) -> Any:
        """A column before anything in it was taken for a number, so that a class called 01 stays that."""
        if self.text is None or self.cells[column].dtype.kind not in "fiub":
            return self.cells[column]
        return self.text.parse(self.decimal, usecols=[column], dtype=str)[column].loc[self.cells.index]


def read_sheet(path: Path, encoding: str = "utf-8", header: bool | None = None, sheet: str | None = None) -> Sheet:
    """`header` says whether the first full row names the columns, where its cells do not show that."""
    require_file_size(path, growth=6)
    if path.suffix.lower() in (".parquet", ".pq"):
        found = _read_parquet(path)
    elif path.suffix.lower() in _EXCEL:
        found = _read_excel(path, header, sheet)
    else:
        found = _Delimited(path, encoding, header).sheet()
    _strip_text(found.cells)
    filled = found.cells.notna()
    used = [column for column in found.cells if (found.header and found.header[column]) or filled[column].any()]
    found.cells = found.cells.loc[filled.any(axis=1), used]
    require_size(path, len(found.cells), len(used), 8)
    return found


def frame_sheet(frame: Any) -> Sheet:
    """A DataFrame, with its rows numbered from 0 and none dropped. Columns that are only numbered are no header."""
    named = any(isinstance(name, str) for name in frame.columns)
    cells = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    require_size("the DataFrame", len(cells), len(cells.columns), 8)
    _strip_text(cells)
    return Sheet("the DataFrame", [str(name).strip() for name in frame.columns] if named else None, cells)


def _strip_text(cells: Any) -> None:
    for column in cells.select_dtypes(exclude=["number", "bool"]):
        stripped = cells[column].astype(str).str.strip()
        cells[column] = stripped.where(cells[column].notna() & (stripped != ""))


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _find_header(path: Path, rows: list[list[str]], header: bool | None) -> tuple[list[str] | None, int]:
    """The column names, and how many rows lie above the data. Short rows of text above them are a title."""
    counts = [len(_filled(row)) for row in rows]
    if not any(counts):
        raise InputError(f"{path} is empty")
    usual = max(Counter(filter(None, counts)).items(), key=lambda item: item[0] * item[1])[0]
    first = next(
        index
        for index, row in enumerate(rows)
        if counts[index] >= usual or sum(map(_is_number, row)) > 1 or counts[index] == usual - 1 > (row[:1] != [""]) * 2
    )
    cells = _filled(rows[first])
    if header is None:
        words = [cell for cell in cells if not _is_number(cell) and cell.lower() not in ("nan", "na", "?")]
        numbers = [cell for cell in cells if _is_number(cell)]
        # pandas names columns 0, 1, 2… if nobody else does.
        counted = len(numbers) > 2 and numbers == [str(number) for number in range(len(numbers))]
        header = not numbers or len(words) > 1 or counted
    return (rows[first], first + 1) if header else (None, first)


class _Delimited:
    def __init__(self, path: Path, encoding: str, header: bool | None) -> None:
        self._path, self._content = path, path.read_bytes()
        try:
            text = self._content.decode(encoding)
        except LookupError as error:
            raise InputError(f"unknown data.encoding {encoding!r}: use a name such as 'cp1252' or 'utf-16'") from error
        except UnicodeDecodeError as error:
            *above, line = error.object[: error.start].split(b"\n")
            column = 1 + max(line.count(separator.encode()) for separator in _SEPARATORS[:-1])
            raise InputError(
                f"{path}, row {len(above) + 1}, column {column}, is not {encoding}: save the file as UTF-8, or name "
                "its encoding with the key data.encoding, such as 'cp1252' or 'utf-16'"
            ) from error
        if "\0" in text[:_SAMPLE_CHARACTERS]:
            raise InputError(f"{path} is not {encoding} text: pass a table, or name its encoding with data.encoding")
        self._text = text.removeprefix("\ufeff")
        self._content = self._text.encode()
        self._separator = max(_SEPARATORS, key=self._numeric_share)
        self._sample = list(islice(self._rows(self._separator, _SAMPLE_CHARACTERS), _SAMPLE_ROWS))
        self._header, self._skipped = _find_header(path, self._sample, header)
        widths = Counter(len(row) for row in self._sample[self._skipped :] if any(row))
        self._width = max([len(self._header or ()), *(width for width, _ in widths.most_common(1))])

    def _rows(self, separator: str, characters: int | None = None) -> Iterator[list[str]]:
        try:
            for row in csv.reader(
                io.StringIO(self._text[:characters], None), delimiter=separator, skipinitialspace=True
            ):
                yield [cell.strip() for cell in row]
        except csv.Error:  # A cell longer than any number: the separator is another, or a quote is not closed.
            return

    def _numeric_share(self, separator: str) -> tuple[float, int]:
        rows = [_filled(row) for row in islice(self._rows(separator, _SAMPLE_CHARACTERS // 8), 50)]
        cells = [cell for row in rows if len(row) > 1 for cell in row]
        clean = sum(_is_number(cell) for cell in cells) - sum(other in cell for cell in cells for other in "\t;|")
        return clean / max(len(cells), sum(map(bool, rows)), 1), len(cells)

    def _decimal(self) -> str:
        cells = [
            (row, column, cell)
            for row, texts in enumerate(self._sample[self._skipped :], self._skipped + 1)
            for column, cell in enumerate(texts, 1)
            if ("," in cell or "." in cell) and _is_number(cell)
        ]
        commas = [found for found in cells if "," in found[2]]
        if 2 * len(commas) <= len(cells):
            return "."
        if self._separator != ";" and all(_THOUSANDS.fullmatch(cell) for _, _, cell in commas):
            row, column, cell = commas[0]
            raise InputError(
                f"{self._path}, row {row}, column {column}: the comma in {cell!r} could mark decimals or thousands. "
                "Save numbers with a decimal point and no thousands separator"
            )
        return ","

    def parse(self, decimal: str, **options: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # It warns when it cuts a long row short.
            cells = pd.read_csv(
                io.BytesIO(self._content),
                sep=self._separator,
                decimal=decimal,
                header=None,
                names=range(self._width),
                index_col=False,
                skiprows=self._skipped,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                **options,
            )
        cells.index += self._skipped + 1
        return cells

    def refuse_ragged(self, only_row: int | None = None) -> None:
        for number, row in islice(enumerate(self._rows(self._separator), 1), self._skipped, only_row):
            if any(row) and (len(row) < self._width if number == only_row else len(row) > self._width):
                raise InputError(
                    f"{self._path}, row {number}, column {min(len(row), self._width) + 1}: the row is ragged, with "
                    f"{len(row)} cells where the others have {self._width}"
                )

    def sheet(self) -> Sheet:
        require_size(self._path, max(1, self._content.count(b"\n") - self._skipped), self._width, 8)
        decimal = self._decimal()
        try:
            cells = self.parse(decimal)
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            self.refuse_ragged()
            raise InputError(
                f"{self._path} is not a table ({str(error).strip()}): look for an unclosed quote"
            ) from error
        header = self._header and self._header + [""] * (self._width - len(self._header))
        if header and self._header and len(self._header) == self._width - 1 and cells[self._width - 1].notna().any():
            header = ["", *self._header]  # R writes row names with no heading for them.
        return Sheet(self._path, header, cells, decimal, self)


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"cannot read {path} ({str(error).partition(chr(10))[0]}): save it again as CSV, .xlsx or Parquet"
    )


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    try:
        facts = pyarrow.parquet.read_metadata(path)
        require_size(path, facts.num_rows, facts.num_columns, 8)
        cells = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise _unreadable(path, error) from error
    header = [str(name).strip() for name in cells.columns]
    return Sheet(path, header, cells.set_axis(range(len(header)), axis=1).set_axis(range(1, len(cells) + 1)))


def _read_excel(path: Path, header: bool | None, name: str | None) -> Sheet:
    try:
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except Exception as error:  # Each workbook format fails in its own way.
        raise _unreadable(path, error) from error
    filled = [title for title, cells in sheets.items() if cells.size]
    if (name is None and len(filled) > 1) or (name is not None and name not in filled):
        raise InputError(f"{path} has the sheets {', '.join(map(repr, filled))}: choose one with the key data.sheet")
    cells = sheets[name or filled[0]] if filled else pd.DataFrame()
    names, skipped = _find_header(
        path, [[str(cell).strip() for cell in row] for row in cells[:_SAMPLE_ROWS].values], header
    )
    cells.index += 1
    return Sheet(path, names, cells.iloc[skipped:].copy())
