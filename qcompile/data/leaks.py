"""Finds columns that are the label in another form, from which a model would only learn to copy."""

import re

import numpy as np
import pandas as pd

from qcompile.data.numerals import TRUTH_VALUES
from qcompile.data.sheets import Sheet

# In fewer rows, or fewer outside the commonest class, a true feature can follow the label by
# chance.
_FEWEST_ROWS = 20
_FEWEST_OTHER_ROWS = 5
# A few rows rule out nearly every column, so that a large table is not gone through again.
_SCREENED_ROWS = 100
# The `class_` of `class_2`. Flags such as `is_male` and `is_pregnant` share a start too, but are
# not one variable.
_STEM = re.compile(r"(?!(?:is|has)[_ .]).+[_ .=]", re.IGNORECASE)

# For columns of zeros and ones, by position: whether each row has a one.
_Flags = dict[int, np.ndarray]


def recoded_labels(sheet: Sheet, columns: list[int], labels: np.ndarray) -> list[int]:
    """Return the columns that rename the classes one for one, or are the label's one-hot form.

    A column that only marks some classes, as feathers mark birds, is a good feature and is not
    among them.
    """
    class_of_row, classes = pd.factorize(labels)
    has_too_many_classes = 2 * len(classes) > len(labels)
    if not columns or not _has_enough_rows(class_of_row) or has_too_many_classes:
        return []

    leaks = []
    marked_class = {}  # for each column that sets one class apart from all others, that class
    for column, value_of_class in _decided_by_class(sheet, columns, class_of_row).items():
        values, classes_with_value = np.unique(value_of_class, return_counts=True)
        if len(values) == len(classes):
            leaks.append(column)
        elif len(values) == 2 and classes_with_value.min() == 1:
            rare_value = values[classes_with_value.argmin()]
            marked_class[column] = int(np.argmax(value_of_class == rare_value))
    # One-hot columns often leave out a class, which the others imply.
    if len(set(marked_class.values())) >= len(classes) - 1:
        leaks.extend(marked_class.keys())
    return sorted(leaks)


def one_hot_siblings(
    sheet: Sheet,
    columns: list[int],
    features: np.ndarray,
    label_column: int,
    labels: np.ndarray,
) -> list[int]:
    """Return the other columns of a one-hot set, if the label is one of it, as `class_2` is.

    `features` holds the values of `columns`, and `labels` those of `label_column`.
    """
    top = features[:_SCREENED_ROWS]
    starts_as_flag = ((top == 0) | (top == 1)).all(axis=0)
    candidates = np.flatnonzero(starts_as_flag).tolist()
    if not candidates:
        return []
    label_is_one = _as_flag(labels)
    if label_is_one is None:
        return []

    nearest_first = sorted(candidates, key=lambda index: abs(columns[index] - label_column))
    flags: _Flags = {}
    for index in nearest_first:
        is_one = features[:, index] == 1
        is_zero = features[:, index] == 0
        if is_one.any() and (is_one | is_zero).all():
            flags[columns[index]] = is_one

    # The names give away even a set that lacks one of its columns.
    named_alike = _with_label_stem(sheet, columns, label_column)
    if named_alike and all(column in flags for column in named_alike):
        sibling_flags = [flags[column] for column in named_alike]
        ones_in_row = np.count_nonzero([label_is_one, *sibling_flags], axis=0)
        if ones_in_row.max() == 1:
            return named_alike
    # If other columns complete the set in the label's place, it is a one-hot feature that decides
    # the label.
    if _exact_cover(label_is_one, flags):
        return []
    return sorted(_exact_cover(~label_is_one, flags))


def _has_enough_rows(class_of_row: np.ndarray) -> bool:
    """Return whether a column that follows these classes can hardly do so by chance."""
    row_count = len(class_of_row)
    other_rows = row_count - int(np.bincount(class_of_row).max())
    return row_count >= _FEWEST_ROWS and other_rows >= _FEWEST_OTHER_ROWS


def _decided_by_class(
    sheet: Sheet, columns: list[int], class_of_row: np.ndarray
) -> dict[int, np.ndarray]:
    """Return the columns that have one value in each class, each with those values, numbered."""
    _, first_row_of_class = np.unique(class_of_row, return_index=True)
    screened_rows = np.linspace(0, len(class_of_row) - 1, _SCREENED_ROWS).astype(int)
    reference_rows = first_row_of_class[class_of_row[screened_rows]]
    screened = sheet.cells.iloc[screened_rows][columns].to_numpy(na_value=np.nan)
    expected = sheet.cells.iloc[reference_rows][columns].to_numpy(na_value=np.nan)
    passes_screen = (screened == expected).all(axis=0)

    decided = {}
    for column in np.array(columns)[passes_screen].tolist():
        value_of_row, _ = pd.factorize(sheet.cells[column])
        value_of_class = value_of_row[first_row_of_class]
        if (value_of_row == value_of_class[class_of_row]).all():
            decided[column] = value_of_class
    return decided


def _as_flag(labels: np.ndarray) -> np.ndarray | None:
    """Return which rows have the label 1 or true, if the only other label is 0 or false."""
    class_of_row, classes = pd.factorize(labels)
    digits = [TRUTH_VALUES.get(str(name).lower(), str(name)) for name in classes]
    if sorted(digits) != ["0", "1"] or not _has_enough_rows(class_of_row):
        return None
    return class_of_row == digits.index("1")


def _with_label_stem(sheet: Sheet, columns: list[int], label_column: int) -> list[int]:
    """Return the columns whose headings start as the label's does: `class_1` for `class_2`."""
    stem = _STEM.match(sheet.heading(label_column))
    if not stem:
        return []
    return [column for column in columns if sheet.heading(column).startswith(stem[0])]


def _exact_cover(is_wanted: np.ndarray, flags: _Flags) -> list[int]:
    """Return columns that between them are 1 once in each wanted row, and nowhere else.

    They are taken greedily, in order. The list is empty if that leaves a row uncovered.
    """
    is_uncovered = is_wanted.copy()
    cover = []
    for column, is_one in flags.items():
        marks_other_rows = (is_one & ~is_uncovered).any()
        if not marks_other_rows:
            cover.append(column)
            is_uncovered &= ~is_one
    return [] if is_uncovered.any() else cover
