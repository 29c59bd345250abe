"""Finds columns that are the label in another form, from which a model would learn nothing but to copy."""

import re

import numpy as np
import pandas as pd

from qcompile.data.numerals import TRUTH_VALUES
from qcompile.data.sheets import Sheet

# In fewer rows, or fewer outside the commonest class, a true feature can follow the label by chance.
_FEWEST_ROWS = 20
_FEWEST_OTHER_ROWS = 5
_SCREENED_ROWS = 100
# The `class_` of `class_2`. Flags such as `is_male` and `is_pregnant` share a start, but not a variable.
_STEM = re.compile(r"(?!(?:is|has)[_ .]).+[_ .=]", re.IGNORECASE)


def _has_enough_rows(codes: np.ndarray) -> bool:
    other_rows = len(codes) - np.bincount(codes).max()
    return len(codes) >= _FEWEST_ROWS and other_rows >= _FEWEST_OTHER_ROWS


def _decided_by_class(sheet: Sheet, columns: list[int], codes: np.ndarray) -> dict[int, np.ndarray]:
    """The columns that have one value in each class, each with those values, numbered."""
    first_rows = np.unique(codes, return_index=True)[1]
    # A few rows rule out nearly every column, so that a large table is not gone through again.
    screened = np.linspace(0, len(codes) - 1, _SCREENED_ROWS).astype(int)
    cells = sheet.cells.iloc[screened][columns].to_numpy(na_value=np.nan)
    expected = sheet.cells.iloc[first_rows[codes[screened]]][columns].to_numpy(na_value=np.nan)
    decided = {}
    for column in np.array(columns)[(cells == expected).all(axis=0)].tolist():
        values = pd.factorize(sheet.cells[column])[0]
        of_class = values[first_rows]
        if (values == of_class[codes]).all():
            decided[column] = of_class
    return decided


def recoded_labels(sheet: Sheet, columns: list[int], labels: np.ndarray) -> list[int]:
    """Those of the columns that rename the classes one for one, or that together are the label's one-hot form.

    A column that only marks some classes, as feathers mark birds, is a good feature and is not among them.
    """
    codes, classes = pd.factorize(labels)
    if not columns or not _has_enough_rows(codes) or 2 * len(classes) > len(codes):
        return []
    copies = []
    marked_class = {}
    for column, of_class in _decided_by_class(sheet, columns, codes).items():
        classes_with_value = np.unique(of_class, return_counts=True)[1]
        if len(classes_with_value) == len(classes):
            copies.append(column)
        elif len(classes_with_value) == 2 and classes_with_value.min() == 1:
            odd_value = np.unique(of_class)[classes_with_value.argmin()]
            marked_class[column] = int(np.argmax(of_class == odd_value))
    # One-hot columns often leave out a class, which the others imply.
    if len(set(marked_class.values())) >= len(classes) - 1:
        copies += marked_class
    return sorted(copies)


def _ones(labels: np.ndarray) -> np.ndarray | None:
    """Which rows have the label 1 or true, if the only other label is 0 or false."""
    codes, classes = pd.factorize(labels)
    digits = [TRUTH_VALUES.get(str(name).lower(), str(name)) for name in classes]
    if sorted(digits) != ["0", "1"] or not _has_enough_rows(codes):
        return None
    return codes == digits.index("1")


def _exact_cover(rows: np.ndarray, flags: dict[int, np.ndarray]) -> list[int]:
    """Columns, taken in order, that between them are 1 once in each of these rows and nowhere else. Or none."""
    uncovered = rows.copy()
    cover = []
    for column, flag in flags.items():
        if not (flag & ~uncovered).any():
            cover.append(column)
            uncovered &= ~flag
    return [] if uncovered.any() else cover


def _named_alike(sheet: Sheet, columns: list[int], label_column: int) -> list[int]:
    stem = _STEM.match(sheet.header[label_column]) if sheet.header else None
    if not sheet.header or not stem:
        return []
    return [column for column in columns if sheet.header[column].startswith(stem[0])]


def one_hot_siblings(
    sheet: Sheet, columns: list[int], features: np.ndarray, label_column: int, labels: np.ndarray
) -> list[int]:
    """If the label is one column of a one-hot set, as `class_2` is, the other columns of the set.

    `features` holds the values of `columns`.
    """
    top = features[:_SCREENED_ROWS]
    places = np.flatnonzero(((top == 0) | (top == 1)).all(axis=0)).tolist()
    ones = _ones(labels) if places else None
    if ones is None:
        return []
    flags = {}
    for place in sorted(places, key=lambda place: abs(columns[place] - label_column)):
        is_one = features[:, place] == 1
        if is_one.any() and (is_one | (features[:, place] == 0)).all():
            flags[columns[place]] = is_one

    # The names give away even a set that lacks one of its columns.
    alike = _named_alike(sheet, columns, label_column)
    if alike and all(column in flags for column in alike):
        ones_in_row = sum((flags[column] for column in alike), ones.astype(int))
        if ones_in_row.max() == 1:
            return alike
    # If other columns complete the set in the label's place, it is a one-hot feature that decides the label.
    if _exact_cover(ones, flags):
        return []
    return sorted(_exact_cover(~ones, flags))
