"""Reads the table in a text, Excel or Parquet file."""

from pathlib import Path

import pandas as pd

from qcompile.data.delimited import Delimited
from qcompile.data.rows import require_file_size, require_size
from qcompile.data.sheets import SAMPLE_ROWS, Sheet, find_header, strip_text
from qcompile.errors import InputError

_EXCEL = {".xlsx", ".xlsm", ".xls", ".ods"}


def read_sheet(path: Path, encoding: str = "utf-8", header: bool | None = None, sheet: str | None = None) -> Sheet:
    """`header` says whether the first full row names the columns, where its cells do not show that."""
    require_file_size(path, growth=6)
    if path.suffix.lower() in (".parquet", ".pq"):
        found = _read_parquet(path)
    elif path.suffix.lower() in _EXCEL:
        found = _read_excel(path, header, sheet)
    else:
        found = Delimited(path, encoding, header).sheet()
    strip_text(found.cells)
    filled = found.cells.notna()
    used = [column for column in found.cells if (found.header and found.header[column]) or filled[column].any()]
    found.cells = found.cells.loc[filled.any(axis=1), used]
    require_size(path, len(found.cells), len(used), 8)
    return found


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
    names, skipped = find_header(
        path, [[str(cell).strip() for cell in row] for row in cells[:SAMPLE_ROWS].values], header
    )
    cells.index += 1
    return Sheet(path, names, cells.iloc[skipped:].copy())
