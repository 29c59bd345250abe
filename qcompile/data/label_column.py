"""Picks the label's column, and refuses to take the last one when the table points to another."""

import numpy as np

from qcompile.data.columns import Columns, plain_name
from qcompile.data.header import LABEL_NAMES
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError

# These are labels more often than features, but not so surely that the name alone decides.
_OUTCOME_NAMES = LABEL_NAMES | {
    "y",
    "outcome",
    "result",
    "diagnosis",
    "species",
    "category",
    "survived",
    "churn",
}
_FEWEST_ROWS = 50
_MOST_ROWS = 1_000
_MOST_CLASSES = 20
_SIGNIFICANCE = 0.001
# Skill is the share of a constant guess's errors that a model avoids.
_NO_SKILL = 0.1
_CLEAR_SKILL = 0.3


def _not_the_last(sheet: Sheet, last: int, other: int, reason: str = "") -> InputError:
    return InputError(
        f"{sheet.source}: the label is the last column, {sheet.column_name(last)}, unless data.label says "
        f"otherwise, but column {sheet.column_name(other)} looks like it{reason}: set data.label to the one you mean"
    )


def find_label(sheet: Sheet, columns: Columns, label: str | int | None, features: list[int]) -> int:
    """The column that `label` names, or else the last.

    Raises
    ------
    InputError
        If no label is named, and a column other than the last or the chosen `features` is called like one.
    """
    if label is not None:
        return columns.find(label)
    last = columns.all[-1]
    likely = [
        column
        for column in columns.all
        if plain_name(columns.name(column)) in LABEL_NAMES and column not in features
    ]
    if likely and last not in likely:
        raise _not_the_last(sheet, last, likely[0])
    return last


def _skill(features: np.ndarray, classes: np.ndarray) -> float:
    """Of a small forest, on the rows that each tree has not seen."""
    from sklearn.ensemble import RandomForestClassifier

    codes = np.unique(classes, return_inverse=True)[1]
    largest = np.finfo(np.float32).max / features.size  # Trees work in float32.
    forest = RandomForestClassifier(50, oob_score=True, random_state=0).fit(
        features.clip(-largest, largest), codes
    )
    guessing = np.bincount(codes).max() / len(codes)
    return float((forest.oob_score_ - guessing) / (1 - guessing))


def _some_mean_differs(features: np.ndarray, classes: np.ndarray) -> bool:
    """Whether any column's mean depends on the class. It is far quicker than a forest, and settles most tables."""
    from scipy.stats import f_oneway

    varying = features[:, np.ptp(features, axis=0) > 0]
    p_values = f_oneway(*(varying[classes == name] for name in np.unique(classes))).pvalue
    return bool((p_values * len(p_values) < _SIGNIFICANCE).any())


def refuse_label_first(
    sheet: Sheet,
    columns: Columns,
    feature_columns: list[int],
    features: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Raise an `InputError` if the first feature, and not the last column, behaves as a label does.

    It does if it has few values, and the other columns predict it but not the last column. Under a heading such as
    `survived`, it is enough that they predict it better than a last column of numbers.
    `features` and `labels` hold the table as read so far.
    """
    first = feature_columns[0]
    last = columns.all[-1]
    is_named_as_outcome = plain_name(columns.name(first)) in _OUTCOME_NAMES
    last_is_numbers = labels.dtype.kind == "i"
    is_in_doubt = (last_is_numbers or is_named_as_outcome) and plain_name(
        columns.name(last)
    ) not in _OUTCOME_NAMES
    if not is_in_doubt or len(labels) < _FEWEST_ROWS or len(feature_columns) < 2:
        return
    sample = np.random.default_rng(0).choice(
        len(labels), min(len(labels), _MOST_ROWS), replace=False
    )
    rows = features[sample]
    last_values = labels[sample]
    first_values = rows[:, 0]
    first_classes = len(np.unique(first_values))
    last_classes = len(np.unique(last_values))
    could_be_classes = (
        2 <= first_classes <= min(last_classes, _MOST_CLASSES) and not (first_values % 1).any()
    )
    # With hardly two rows to a value, the split refuses the last column anyway.
    if not could_be_classes or 2 * last_classes > len(rows):
        return

    if not is_named_as_outcome and _some_mean_differs(rows, last_values):
        return
    first_skill = _skill(rows[:, 1:], first_values)
    if first_skill < (_NO_SKILL if is_named_as_outcome else _CLEAR_SKILL):
        return
    if _skill(rows, last_values) < (
        first_skill if is_named_as_outcome and last_is_numbers else _NO_SKILL
    ):
        reason = f", as it has {first_classes} values and the other columns predict it better"
        raise _not_the_last(sheet, last, first, reason)
