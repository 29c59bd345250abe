"""Reads a sheet's cells as numbers or as labels, and says exactly where one is wrong."""

import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qcompile.data import numerals
from qcompile.data.decimal_mark import decimal_mark
from qcompile.data.rows import LARGEST_VALUE, Schema
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})([.,]0+)?")


class Numbers(NamedTuple):
    """Columns of a sheet as numbers."""

    values: np.ndarray  # (rows, columns)
    decimal: str  # the mark that they were read with


def _separated_thousands(text: Any, decimal: str) -> Any:
    """Which cells are numbers with their thousands separated."""
    grouped = text.str.fullmatch(numerals.grouped_pattern(decimal), na=False)
    if not grouped.any():
        return grouped
    # Among nothing but small fractions such as 1,5, a 1.234 is as likely a slip of the finger, so it must not parse.
    two_way = text.str.fullmatch(numerals.two_way_pattern(numerals.OTHER_MARK[decimal]), na=False)
    others = text[~two_way]
    has_fractions = others.str.contains(decimal, regex=False).any()
    has_hundreds = others.str.match("-?(?:[0-9]{3}|[0-9]+[^0-9][0-9]{3}[^0-9])").any()
    return grouped & ~two_way if has_fractions and not has_hundreds else grouped


def _parsed(cells: Any, decimal: str, stored_as_number: Any) -> Any:
    """A column of text as numbers, with NaN for what is none."""
    plain = cells.str.lower().replace(numerals.TRUTH_VALUES).str.replace("−", "-")
    text = plain
    grouped = _separated_thousands(plain, decimal)
    if grouped.any():
        text = text.mask(
            grouped, text.str.replace(numerals.separator_pattern(decimal), "", regex=True)
        )
    if decimal == ",":  # A point that is still there is a slip, so it must not parse.
        text = text.str.replace(".", "point").str.replace(",", ".")
    if stored_as_number is not None:
        text = text.mask(stored_as_number, plain)
    return pd.to_numeric(text, errors="coerce")


def _not_a_number(
    sheet: Sheet, column: int, cells: Any, bad: np.ndarray, decimal: str
) -> InputError:
    row = int(cells.index[bad.argmax()])
    if pd.isna(cells[row]):
        return sheet.missing(row, column)
    cell = str(cells[row])
    if cell.lower() in numerals.MISSING_WORDS:
        return sheet.missing(row, column, f" ({cell})")
    if bad.all() and not re.search("[0-9][.,][0-9]", cell):
        way_out = "The column is text: pick the features with data.columns, or make it the label with data.label"
    else:
        way_out = f"Write a finite number with {decimal!r} before the decimals, and no unit"
    return InputError(f"{sheet.place(row, column)}: {cell[:40]!r} is not a number. {way_out}")


def read_numbers(sheet: Sheet, columns: list[int], like: Schema | None = None) -> Numbers:
    """These columns as finite numbers. See `decimal_mark` for `like`.

    Raises
    ------
    InputError
        Naming the row and the column of a cell that is empty, is no number, or could be two numbers.
    """
    decimal = decimal_mark(sheet, columns, like)
    read_again: Any = {}
    if sheet.text and sheet.decimal is None and decimal == ",":  # The parser took 1.200 for 1.2.
        read_again = sheet.text.typed_columns(columns).loc[sheet.cells.index]
    features = np.empty((len(sheet.cells), len(columns)), order="F")
    for place, column in enumerate(columns):
        cells = read_again.get(column, sheet.cells[column])
        is_text = column in read_again or sheet.is_text(column)
        values = _parsed(cells, decimal, sheet.stored_as_number.get(column)) if is_text else cells
        features[:, place] = values.to_numpy(float, na_value=np.nan)
        bad = ~(np.abs(features[:, place]) < LARGEST_VALUE)
        if bad.any():
            raise _not_a_number(sheet, column, cells, bad, decimal)
    return Numbers(np.ascontiguousarray(features), decimal)


def _whole_numbers(names: list[str], decimal: str) -> list[str] | None:
    """The labels without their decimals of zero, if all of them are whole numbers that can be read one way only."""
    matches = [match for match in map(_WHOLE.fullmatch, names) if match]
    if len(matches) < len(names):
        return None
    # 1.000 is the class 1 only where every label has decimals. Beside 1 or 500, it is a thousand.
    could_be_thousands = any(re.fullmatch(numerals.two_way_pattern(".,"), name) for name in names)
    if could_be_thousands and not all(decimal in name for name in names):
        return None
    return [match[1] for match in matches]


def read_labels(sheet: Sheet, column: int) -> np.ndarray:
    """A column as whole numbers if it holds nothing else, and otherwise as the text that was typed.

    Raises
    ------
    InputError
        Naming the row of an empty cell.
    """
    empty = sheet.cells[column].isna()
    if empty.any():
        raise sheet.missing(int(empty.idxmax()), column)
    places, found = pd.factorize(sheet.as_typed(column))
    names = [" ".join(unicodedata.normalize("NFC", str(name)).split()) for name in found]
    wholes = _whole_numbers(names, sheet.decimal or ".")
    classes = np.array(names) if wholes is None else np.array(wholes, np.int64)
    return classes[places]
