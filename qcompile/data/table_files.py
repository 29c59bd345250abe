"""Reads the table in a text, Excel or Parquet file."""

from pathlib import Path

import pandas as pd

from qcompile.data.delimited import Delimited
from qcompile.data.header import SAMPLE_ROWS, find_header
from qcompile.data.rows import require_file_size, require_size
from qcompile.data.settings import DataSettings
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError

_EXCEL = {".xlsx", ".xlsm", ".xls", ".ods"}


def read_sheet(path: Path, settings: DataSettings) -> Sheet:
    """The table in a file, without its empty rows and columns. Of the settings, it uses those on how to read."""
    require_file_size(path, growth=6)
    if path.suffix.lower() in (".parquet", ".pq"):
        found = _read_parquet(path, settings.decimal)
    elif path.suffix.lower() in _EXCEL:
        found = _read_excel(path, settings.header, settings.sheet, settings.decimal)
    else:
        found = Delimited(path, settings.encoding, settings.header).sheet(settings.decimal)
    found.tidy_text()
    filled = found.cells.notna()
    used = [
        column
        for column in found.cells
        if (found.header and found.header[column]) or filled[column].any()
    ]
    found.cells = found.cells.loc[filled.any(axis=1), used]
    require_size(path, len(found.cells), len(used), 8)
    return found


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"cannot read {path} ({str(error).partition(chr(10))[0]}): save it again as CSV, .xlsx or Parquet"
    )


def _read_parquet(path: Path, decimal: str | None) -> Sheet:
    import pyarrow.parquet

    try:
        facts = pyarrow.parquet.read_metadata(path)
        require_size(path, facts.num_rows, facts.num_columns, 8)
        cells = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise _unreadable(path, error) from error
    header = [str(name).strip() for name in cells.columns]
    numbered = cells.set_axis(range(len(header)), axis=1).set_axis(range(1, len(cells) + 1))
    return Sheet(path, header, numbered, decimal)


def _read_excel(path: Path, header: bool | None, name: str | None, decimal: str | None) -> Sheet:
    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except Exception as error:  # Each workbook format fails in its own way.
        raise _unreadable(path, error) from error
    filled = [title for title, cells in sheets.items() if cells.size]
    if (name is None and len(filled) > 1) or (name is not None and name not in filled):
        raise InputError(
            f"{path} has the sheets {', '.join(map(repr, filled))}: choose one with the key data.sheet"
        )
    cells = sheets[name or filled[0]] if filled else pd.DataFrame()
    first_rows = [[str(cell).strip() for cell in row] for row in cells[:SAMPLE_ROWS].values]
    start = find_header(path, first_rows, header)
    cells.index += 1
    return Sheet(
        path, start.header, cells.iloc[start.rows_above :].copy(), decimal, cautions=start.cautions
    )
