"""Reads the table in a text, Excel or Parquet file into a sheet."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from qcompile.data.delimited import DelimitedText
from qcompile.data.header import SAMPLE_ROWS, find_header
from qcompile.data.limits import require_file_size, require_size
from qcompile.data.settings import DataSettings
from qcompile.data.sheets import Sheet, tidy_sheet
from qcompile.errors import InputError

_PARQUET_SUFFIXES = {".parquet", ".pq"}
_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
_MEMORY_GROWTH = 6  # Reading a table takes about this many times its file's size.


def read_sheet(path: Path, settings: DataSettings) -> Sheet:
    """Return the table in a file, without its empty rows and columns.

    Of the settings, it uses data.encoding, data.header, data.sheet and data.decimal.

    Raises
    ------
    InputError
        If the file is too large, is empty, or cannot be read as a table.
    """
    require_file_size(path, _MEMORY_GROWTH)
    suffix = path.suffix.lower()
    if suffix in _PARQUET_SUFFIXES:
        sheet = _read_parquet(path, settings)
    elif suffix in _WORKBOOK_SUFFIXES:
        sheet = _read_workbook(path, settings)
    else:
        sheet = _read_text(path, settings)
    sheet = _without_empty_rows_and_columns(sheet)
    row_count, column_count = sheet.cells.shape
    require_size(path, row_count, column_count)
    return sheet


def _without_empty_rows_and_columns(sheet: Sheet) -> Sheet:
    """Return the rows that have a filled cell, and the columns that have one or a heading."""
    is_filled = sheet.cells.notna()
    rows = is_filled.any(axis="columns")
    columns = [column for column in sheet.cells if sheet.heading(column) or is_filled[column].any()]
    return replace(sheet, cells=sheet.cells.loc[rows, columns])


def _read_text(path: Path, settings: DataSettings) -> Sheet:
    text = DelimitedText(path, settings.encoding, settings.header)
    table = text.parse(settings.decimal)
    return tidy_sheet(path, table.header, table.cells, table.decimal, text, text.cautions)


def _read_parquet(path: Path, settings: DataSettings) -> Sheet:
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(path)
        require_size(path, metadata.num_rows, metadata.num_columns)
        cells = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise _unreadable_error(path, error) from error
    header = [str(name).strip() for name in cells.columns]
    cells = cells.set_axis(range(len(header)), axis="columns")
    cells = cells.set_axis(range(1, len(cells) + 1), axis="index")
    return tidy_sheet(path, header, cells, settings.decimal)


def _read_workbook(path: Path, settings: DataSettings) -> Sheet:
    cells = _read_worksheet(path, settings.sheet)
    first_rows = []
    for row in cells[:SAMPLE_ROWS].to_numpy():
        first_rows.append([str(cell).strip() for cell in row])
    start = find_header(path, first_rows, settings.header)
    cells.index += 1  # as the spreadsheet numbers its rows
    data_cells = cells.iloc[start.rows_above :].copy()
    return tidy_sheet(path, start.header, data_cells, settings.decimal, cautions=start.cautions)


def _read_worksheet(path: Path, name: str | None) -> pd.DataFrame:
    """Return every cell of the worksheet with that name, or else of the only one that has any."""
    try:
        worksheets = pd.read_excel(
            path,
            sheet_name=None,
            header=None,
            dtype=object,
            na_filter=False,
            engine="calamine",
        )
    except Exception as error:  # Each workbook format fails in its own way.
        raise _unreadable_error(path, error) from error

    filled_names = [title for title, cells in worksheets.items() if cells.size]
    if name in filled_names:
        return worksheets[name]
    if name is None and len(filled_names) == 1:
        return worksheets[filled_names[0]]
    if name is None and not filled_names:
        return pd.DataFrame()
    choices = ", ".join(map(repr, filled_names))
    raise InputError(f"{path} has the sheets {choices}: choose one with the key data.sheet")


def _unreadable_error(path: Path, error: Exception) -> InputError:
    cause, _, _ = str(error).partition("\n")
    return InputError(f"cannot read {path} ({cause}): save it again as CSV, .xlsx or Parquet")
