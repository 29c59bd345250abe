"""Reads a sheet's cells as numbers or as labels, and says exactly where one is wrong."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from qcompile.data import numerals
from qcompile.data.decimal_mark import decimal_mark
from qcompile.data.limits import LARGEST_VALUE
from qcompile.data.rows import Schema
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError

# A whole number that fits in 64 bits, with any decimals of zero.
_WHOLE_NUMBER = re.compile(r"(?P<digits>0|-?[1-9][0-9]{0,17})([.,]0+)?")
# The start of a number of 100 or more, such as `950` or `1.200,5`.
_HUNDREDS_OR_MORE = "-?(?:[0-9]{3}|[0-9]+[^0-9][0-9]{3}[^0-9])"
_MARK_BETWEEN_DIGITS = re.compile("[0-9][.,][0-9]")
_MOST_QUOTED_CHARACTERS = 40


class Numbers(NamedTuple):
    """Columns of a sheet as numbers."""

    values: np.ndarray  # (rows, columns)
    decimal: str  # the decimal mark that they were read with


def read_numbers(sheet: Sheet, columns: list[int], like: Schema | None = None) -> Numbers:
    """Return these columns as finite numbers.

    `like` is the schema of the training table that the rows go with, if any. It helps to settle
    the decimal mark.

    Raises
    ------
    InputError
        Naming the row and the column of a cell that is empty, is no number, or is ambiguous.
    """
    decimal = decimal_mark(sheet, columns, like)
    read_again = None
    if sheet.text and sheet.decimal is None and decimal == ",":
        # The parser assumed a decimal point, and so took 1.200 for 1.2.
        read_again = sheet.text.typed_columns(columns).loc[sheet.cells.index]

    values = np.empty((len(sheet.cells), len(columns)), order="F")
    for index, column in enumerate(columns):
        cells = sheet.cells[column] if read_again is None else read_again[column]
        numbers = cells
        if read_again is not None or sheet.is_text(column):
            numbers = _parse_numbers(cells, decimal, sheet.stored_as_number.get(column))
        values[:, index] = numbers.to_numpy(float, na_value=np.nan)
        is_usable = np.abs(values[:, index]) < LARGEST_VALUE  # A NaN fails this comparison too.
        if not is_usable.all():
            raise _not_a_number_error(sheet, column, cells, is_usable, decimal)
    return Numbers(np.ascontiguousarray(values), decimal)


def _parse_numbers(cells: pd.Series, decimal: str, stored_as_number: pd.Series | None) -> pd.Series:
    """Return a column of text as numbers, with NaN for each cell that is none."""
    plain = cells.str.lower().replace(numerals.TRUTH_VALUES)
    plain = plain.str.replace("\N{MINUS SIGN}", "-")

    text = plain
    is_grouped = _has_separated_thousands(plain, decimal)
    if is_grouped.any():
        ungrouped = text.str.replace(numerals.separator_pattern(decimal), "", regex=True)
        text = text.mask(is_grouped, ungrouped)
    if decimal == ",":
        # A point that is still there is a typo, so it is spelled out to keep it from parsing.
        text = text.str.replace(".", "point").str.replace(",", ".")
    if stored_as_number is not None:  # Python wrote those cells' text, with a decimal point.
        text = text.mask(stored_as_number, plain)
    return pd.to_numeric(text, errors="coerce")


def _has_separated_thousands(text: pd.Series, decimal: str) -> pd.Series:
    """Return, for each cell, whether it is a number with its thousands separated."""
    is_grouped = text.str.fullmatch(numerals.grouped_pattern(decimal), na=False)
    if not is_grouped.any():
        return is_grouped

    thousands_mark = numerals.OTHER_MARK[decimal]
    is_ambiguous = text.str.fullmatch(numerals.ambiguous_pattern(thousands_mark), na=False)
    others = text[~is_ambiguous]
    has_fractions = others.str.contains(decimal, regex=False).any()
    has_hundreds = others.str.match(_HUNDREDS_OR_MORE).any()
    if has_fractions and not has_hundreds:
        # Among nothing but small fractions such as 1,5, a 1.234 is as likely a typo, so it must
        # not parse.
        return is_grouped & ~is_ambiguous
    return is_grouped


def _not_a_number_error(
    sheet: Sheet, column: int, cells: pd.Series, is_usable: np.ndarray, decimal: str
) -> InputError:
    """Return the error for the first of a column's cells that gave no usable number."""
    row = int(cells.index[is_usable.argmin()])
    if pd.isna(cells[row]):
        return sheet.missing_value_error(row, column)
    cell = str(cells[row])
    if cell.lower() in numerals.MISSING_WORDS:
        return sheet.missing_value_error(row, column, word=cell)

    if is_usable.any() or _MARK_BETWEEN_DIGITS.search(cell):
        way_out = f"Write a finite number with {decimal!r} before the decimals, and no unit"
    else:
        way_out = (
            "The column is text: pick the features with data.columns, "
            "or make it the label with data.label"
        )
    quoted = repr(cell[:_MOST_QUOTED_CHARACTERS])
    return InputError(f"{sheet.cell_name(row, column)}: {quoted} is not a number. {way_out}")


def read_labels(sheet: Sheet, column: int) -> np.ndarray:
    """Return a column as whole numbers if it holds nothing else, and otherwise as typed text.

    Raises
    ------
    InputError
        Naming the row of an empty cell.
    """
    is_empty = sheet.cells[column].isna()
    if is_empty.any():
        raise sheet.missing_value_error(int(is_empty.idxmax()), column)
    name_of_row, typed_names = pd.factorize(sheet.as_typed(column))
    names = [_tidy_label(str(name)) for name in typed_names]
    whole_numbers = _as_whole_numbers(names, sheet.decimal or ".")
    classes = np.array(names) if whole_numbers is None else whole_numbers
    return classes[name_of_row]


def _tidy_label(name: str) -> str:
    """Return the label with single spaces, and with one form for each accented letter."""
    words = unicodedata.normalize("NFC", name).split()
    return " ".join(words)


def _as_whole_numbers(names: list[str], decimal: str) -> np.ndarray | None:
    """Return the labels as integers, if all are whole numbers that can be read one way only."""
    digits = []
    for name in names:
        match = _WHOLE_NUMBER.fullmatch(name)
        if not match:
            return None
        digits.append(match["digits"])

    # 1.000 is the class 1 only where every label has decimals. Beside 1 or 500, it is a thousand.
    ambiguous = re.compile(numerals.ambiguous_pattern(numerals.EITHER_MARK))
    could_be_thousands = any(ambiguous.fullmatch(name) for name in names)
    all_have_decimals = all(decimal in name for name in names)
    if could_be_thousands and not all_have_decimals:
        return None
    return np.array(digits, np.int64)
