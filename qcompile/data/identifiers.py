"""Tells columns that name or count rows from columns that measure something."""

import re

import numpy as np
import pandas as pd

from qcompile.data.columns import plain_name
from qcompile.data.numerals import TRUTH_VALUES
from qcompile.data.sheets import Sheet, holds_text

# The three kinds of heading are matched against `_heading_words`.
# This kind marks an id even if its values repeat, as a patient's does over several visits.
_ID_HEADING = re.compile(r"(.* )?(id|uuid|guid)|(id|uuid|guid) .*|(.* )?identifier|unnamed: [0-9]+")
_COUNTER = "(index|idx|no|nr|num|number|#|key|code|id)"
_COUNTED_THING = (
    "(row|record|serial|sample|case|subject|patient|customer|user|passenger|"
    "participant|respondent|account|order|ticket|item)"
)
# These kinds can also head a measurement: nitric oxide is NO, and a plant grows in a row.
_COUNTER_HEADING = re.compile(f"{_COUNTER}|row|serial|s[lr]? ?no|{_COUNTED_THING}( ?{_COUNTER})+")
_COUNTED_THING_HEADING = re.compile(_COUNTED_THING)

_WORD_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])|[_.-]")
_WHOLE_IN_THOUSANDS = "[1-9][0-9]{0,2}(?:[.,][0-9]{3})*|0"
_SHORTEST_INDEX = 10  # In fewer rows, a measurement can count up by chance.


def is_identifier(sheet: Sheet, column: int) -> bool:
    """Return whether a column is an index or an id, by its values and its heading.

    A running number is one under any heading. A heading such as `PassengerId` is enough unless the
    values have fractions. A heading such as `No`, `index` or `patient` needs values that tell the
    rows apart.
    """
    if sheet.header and _is_headed_as_identifier(sheet, column):
        return True
    return _is_running_number(sheet.cells[column])


def always_rises(numbers: np.ndarray) -> bool:
    """Return whether these are whole numbers that rise from row to row, as ids with gaps do.

    A table may as well be sorted by a measurement, so this is no proof of an id.
    """
    head = numbers[:_SHORTEST_INDEX]
    if len(head) < _SHORTEST_INDEX or (np.diff(head) <= 0).any():
        return False
    return bool((np.diff(numbers) > 0).all()) and not _has_fractions(numbers)


def could_name_rows(cells: pd.Series) -> bool:
    """Return whether the cells are whole numbers or text, and no two are alike."""
    return not _has_fractions(_rough_numbers(cells)) and cells.is_unique


def _is_headed_as_identifier(sheet: Sheet, column: int) -> bool:
    """Return whether the column's heading is that of an id, and its values bear that out."""
    cells = sheet.cells[column]
    heading = sheet.heading(column)
    if not heading and cells.is_unique:
        return True

    words = _heading_words(heading)
    # pandas gives its index no heading, and that of several tables joined end to end repeats.
    is_unnamed_index = not words and column == sheet.cells.columns[0]
    is_named_as_id = is_unnamed_index or _ID_HEADING.fullmatch(words)
    if is_named_as_id and not _has_fractions(_rough_numbers(cells)):
        return True
    if _COUNTER_HEADING.fullmatch(words) and _is_no_measurement(cells):
        return True
    return bool(_COUNTED_THING_HEADING.fullmatch(words)) and could_name_rows(cells)


def _heading_words(heading: str) -> str:
    """Return `passenger id` for `PassengerId`, `passengerID` or `passenger_id`."""
    return plain_name(_WORD_BOUNDARY.sub(" ", heading))


def _rough_numbers(cells: pd.Series) -> np.ndarray:
    """Return the cells as numbers, with NaN for text.

    Only whether they are whole matters here, so either decimal mark will do.
    """
    if holds_text(cells):
        marks_separate_thousands = cells.str.fullmatch(_WHOLE_IN_THOUSANDS).all()
        new_mark = "" if marks_separate_thousands else "."
        text = cells.str.replace("[.,]", new_mark, regex=True)
        text = text.str.lower().replace(TRUTH_VALUES)
        cells = pd.to_numeric(text, errors="coerce")
    return cells.to_numpy(float, na_value=np.nan)


def _has_fractions(numbers: np.ndarray) -> bool:
    finite = numbers[np.isfinite(numbers)]
    return bool((finite % 1).any())


def _is_running_number(cells: pd.Series) -> bool:
    """Return whether the cells count up, with gaps only further down, or are a shuffled count."""
    # The first rows rule out most columns, so that few are converted whole.
    head = _rough_numbers(cells.iloc[:_SHORTEST_INDEX])
    distinct_in_head = np.unique(head[np.isfinite(head)])
    if len(distinct_in_head) < _SHORTEST_INDEX:
        return False

    head_counts_up = (np.diff(head) == 1).all()
    if head_counts_up and (np.diff(_rough_numbers(cells)) >= 1).all():
        return True
    return not _has_fractions(head) and _is_shuffled_count(_rough_numbers(cells))


def _is_shuffled_count(numbers: np.ndarray) -> bool:
    """Return whether the numbers would count up in ones if they were sorted."""
    spans_the_rows = numbers.max() - numbers.min() == len(numbers) - 1
    return bool(spans_the_rows and (np.diff(np.sort(numbers)) == 1).all())


def _is_no_measurement(cells: pd.Series) -> bool:
    """Return whether the cells are text, mostly count up, or tell all rows apart."""
    numbers = _rough_numbers(cells)
    is_text = np.isnan(numbers).all()
    # The index of several tables that were joined end to end repeats, but still counts up.
    steps_of_one = np.count_nonzero(np.diff(numbers) == 1)
    mostly_counts_up = 2 * steps_of_one >= len(numbers)
    return bool(is_text or mostly_counts_up or could_name_rows(cells))
