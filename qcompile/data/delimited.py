"""Text tables: finds their separator and decimal mark, and parses them."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from qcompile.data.header import SAMPLE_ROWS, filled_cells, find_header
from qcompile.data.numerals import is_number, proven_decimal
from qcompile.data.rows import require_size
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_CHARACTERS = 1 << 22
_SAMPLE_NUMBERS = 5_000


class Delimited:
    def __init__(self, path: Path, encoding: str, header: bool | None) -> None:
        self._path, self._content = path, path.read_bytes()
        try:
            text = self._content.decode(encoding)
        except LookupError as error:
            raise InputError(
                f"unknown data.encoding {encoding!r}: use a name such as 'cp1252' or 'utf-16'"
            ) from error
        except UnicodeDecodeError as error:
            *above, line = error.object[: error.start].split(b"\n")
            column = 1 + max(line.count(separator.encode()) for separator in _SEPARATORS[:-1])
            raise InputError(
                f"{path}, row {len(above) + 1}, column {column}, is not {encoding}: save the file as UTF-8, or name "
                "its encoding with the key data.encoding, such as 'cp1252' or 'utf-16'"
            ) from error
        if "\0" in text[:_SAMPLE_CHARACTERS]:
            raise InputError(
                f"{path} is not {encoding} text: pass a table, or name its encoding with data.encoding"
            )
        self._text = text.removeprefix("\ufeff")
        self._content = self._text.encode()
        self.separator = max(_SEPARATORS, key=self._numeric_share)
        self._sample = list(islice(self._rows(self.separator, _SAMPLE_CHARACTERS), SAMPLE_ROWS))
        start = find_header(path, self._sample, header)
        self._header = start.header
        self._skipped = start.rows_above
        self._cautions = start.cautions
        widths = Counter(len(row) for row in self._sample[self._skipped :] if any(row))
        usual_width = widths.most_common(1)[0][0] if widths else 0
        if self._header and self._header[0] == "#" and len(self._header) == usual_width + 1:
            self._header = self._header[1:]  # NumPy writes its header as a comment.
        self._width = max(len(self._header or ()), usual_width)

    def _rows(self, separator: str, characters: int | None = None) -> Iterator[list[str]]:
        try:
            for row in csv.reader(
                io.StringIO(self._text[:characters], None),
                delimiter=separator,
                skipinitialspace=True,
            ):
                yield [cell.strip() for cell in row]
        except (
            csv.Error
        ):  # A cell longer than any number: the separator is another, or a quote is not closed.
            return

    def _numeric_share(self, separator: str) -> tuple[float, int]:
        rows = [
            filled_cells(row) for row in islice(self._rows(separator, _SAMPLE_CHARACTERS // 8), 50)
        ]
        cells = [cell for row in rows if len(row) > 1 for cell in row]
        clean = sum(is_number(cell) for cell in cells) - sum(
            other in cell for cell in cells for other in "\t;|"
        )
        return clean / max(len(cells), sum(map(bool, rows)), 1), len(cells)

    def _proven_decimal(self) -> str | None:
        """What the first rows prove. The last column has no say, since it is usually the label."""
        cells = (cell for row in self._sample[self._skipped :] for cell in row[: self._width - 1])
        marked = (cell for cell in cells if "," in cell or "." in cell)
        return proven_decimal(islice(marked, _SAMPLE_NUMBERS))

    def may_group_with_points(self) -> bool:
        """Whether any point in the file could separate thousands. It is far quicker than reading the cells as text."""
        return self.separator != "," and bool(re.search(rb"\.[0-9]{3}", self._content))

    def typed_columns(self, columns: list[int]) -> Any:
        """These columns as a DataFrame of text, with any empty rows."""
        cells = self._parse(".", usecols=sorted(set(columns)), dtype=str)
        return cells.apply(lambda column: column.str.strip())

    def _parse(self, decimal: str, **options: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter(
                "error", pd.errors.ParserWarning
            )  # It warns when it cuts a long row short.
            cells = pd.read_csv(
                io.BytesIO(self._content),
                sep=self.separator,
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
        for number, row in islice(
            enumerate(self._rows(self.separator), 1), self._skipped, only_row
        ):
            if any(row) and (
                len(row) < self._width if number == only_row else len(row) > self._width
            ):
                raise InputError(
                    f"{self._path}, row {number}, column {min(len(row), self._width) + 1}: the row is ragged, with "
                    f"{len(row)} cells where the others have {self._width}"
                )

    def sheet(self, decimal: str | None) -> Sheet:
        """The whole table. `decimal` is its decimal mark, if the user gave one."""
        require_size(self._path, max(1, self._content.count(b"\n") - self._skipped), self._width, 8)
        decimal = decimal or self._proven_decimal()
        try:
            # The last column stays as typed, since it is usually the label.
            cells = self._parse(decimal or ".", dtype={self._width - 1: str})
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            self.refuse_ragged()
            raise InputError(
                f"{self._path} is not a table ({str(error).strip()}): look for an unclosed quote"
            ) from error
        header = self._header and self._header + [""] * (self._width - len(self._header))
        if (
            header
            and self._header
            and len(self._header) == self._width - 1
            and cells[self._width - 1].notna().any()
        ):
            header = ["", *self._header]  # R writes row names with no heading for them.
        return Sheet(self._path, header, cells, decimal, self, self._cautions)
