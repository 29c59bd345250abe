"""Tells columns that name or count rows from columns that measure something."""

import re
from typing import Any

import numpy as np
import pandas as pd

from qcompile.data.columns import plain_name
from qcompile.data.numerals import TRUTH_VALUES
from qcompile.data.sheets import Sheet

# Both match a heading's words. The first kind is an id even if it repeats, as a patient's does over visits.
_ID_NAME = re.compile(r"(.* )?(id|uuid|guid)|(id|uuid|guid) .*|(.* )?identifier|unnamed: [0-9]+")
# The second kind can also be a measurement: nitric oxide is NO, and a plant grows in a row.
_COUNTER = "(index|idx|no|nr|num|number|#|key|code|id)"
_COUNTED = (
    "(row|record|serial|sample|case|subject|patient|customer|user|passenger|"
    "participant|respondent|account|order|ticket|item)"
)
_COUNTER_NAME = re.compile(f"{_COUNTER}|row|serial|s[lr]? ?no|{_COUNTED}( ?{_COUNTER})+")
_SHORTEST_INDEX = 10
_WHOLE_IN_THOUSANDS = "[1-9][0-9]{0,2}(?:[.,][0-9]{3})*|0"


def _words(heading: str) -> str:
    """`passenger id` for `PassengerId`, `passengerID` or `passenger_id`."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])|[_.-]", " ", heading)
    return plain_name(spaced)


def _numbers(cells: Any) -> np.ndarray:
    """With NaN for text. Only whether they are whole matters, so either decimal mark will do."""
    if cells.dtype.kind not in "fiub":
        only_separates_thousands = cells.str.fullmatch(_WHOLE_IN_THOUSANDS).all()
        text = cells.str.replace("[.,]", "" if only_separates_thousands else ".", regex=True)
        cells = pd.to_numeric(text.str.lower().replace(TRUTH_VALUES), errors="coerce")
    return cells.to_numpy(float, na_value=np.nan)


def _has_fractions(numbers: np.ndarray) -> bool:
    return bool((numbers[np.isfinite(numbers)] % 1).any())


def _is_running_number(cells: Any) -> bool:
    """Whether the cells count up, with gaps only further down, or are such a count with its rows shuffled."""
    head = _numbers(cells.iloc[:_SHORTEST_INDEX])
    if len(np.unique(head[np.isfinite(head)])) < _SHORTEST_INDEX:
        return False
    if (np.diff(head) == 1).all() and (np.diff(_numbers(cells)) >= 1).all():
        return True
    if _has_fractions(head):
        return False
    numbers = _numbers(cells)
    spans_the_rows = numbers.max() - numbers.min() == len(numbers) - 1
    return bool(spans_the_rows and (np.diff(np.sort(numbers)) == 1).all())


def always_rises(numbers: np.ndarray) -> bool:
    """Whether these could be ids with gaps. A table may as well be sorted by a measurement, so that settles nothing."""
    head = numbers[:_SHORTEST_INDEX]
    if len(head) < _SHORTEST_INDEX or (np.diff(head) <= 0).any():
        return False
    return bool((np.diff(numbers) > 0).all()) and not _has_fractions(numbers)


def could_name_rows(cells: Any) -> bool:
    """Whether the cells are whole numbers or text, and no two are alike."""
    return not _has_fractions(_numbers(cells)) and cells.is_unique


def _is_no_measurement(cells: Any) -> bool:
    numbers = _numbers(cells)
    is_text = np.isnan(numbers).all()
    # The index of several tables that were joined end to end repeats, but still counts up.
    mostly_counts_up = 2 * np.count_nonzero(np.diff(numbers) == 1) >= len(numbers)
    return bool(is_text or mostly_counts_up or could_name_rows(cells))


def is_identifier(sheet: Sheet, column: int) -> bool:
    """Whether a column is an index or an id, by its values and its heading.

    A running number is one under any heading. A heading such as `PassengerId` is enough unless the values have
    fractions. A heading such as `No`, `index` or `patient` needs values that tell the rows apart.
    """
    cells = sheet.cells[column]
    if sheet.header:
        name = _words(sheet.header[column])
        if not sheet.header[column] and cells.is_unique:
            return True
        # pandas gives its index no heading, and that of several tables joined end to end repeats.
        is_unnamed_index = not name and column == sheet.cells.columns[0]
        if (is_unnamed_index or _ID_NAME.fullmatch(name)) and not _has_fractions(_numbers(cells)):
            return True
        if _COUNTER_NAME.fullmatch(name) and _is_no_measurement(cells):
            return True
        if re.fullmatch(_COUNTED, name) and could_name_rows(cells):
            return True
    return _is_running_number(cells)
