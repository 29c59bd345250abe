"""Picks the label's column, and refuses to take the last one when the table points to another."""

import numpy as np

from qcompile.data.columns import Columns, plain_name
from qcompile.data.header import LABEL_NAMES
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError

# These head labels more often than features, but not so surely that the name alone decides.
_LIKELY_LABEL_NAMES = LABEL_NAMES | {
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
_SAMPLED_ROWS = 1_000
_MOST_CLASSES = 20  # in a first column that could be the label
_SIGNIFICANCE = 0.001
_TREES = 50
# Skill is the share of a constant guess's errors that a model avoids.
_NO_SKILL = 0.1
_CLEAR_SKILL = 0.3


def find_label(sheet: Sheet, columns: Columns, label: str | int | None, features: list[int]) -> int:
    """Return the position of the column that `label` names, or else of the last column.

    Raises
    ------
    InputError
        If no label is named, and a column other than the last or the chosen `features` is called
        like one.
    """
    if label is not None:
        return columns.find(label)
    last = columns.all[-1]
    called_label = [
        column
        for column in columns.all
        if plain_name(columns.name(column)) in LABEL_NAMES and column not in features
    ]
    if called_label and last not in called_label:
        raise _other_label_error(sheet, last, called_label[0])
    return last


def refuse_label_first(
    sheet: Sheet,
    columns: Columns,
    feature_columns: list[int],
    features: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Raise an `InputError` if the first feature, and not the last column, behaves as a label does.

    It does if it has few values, and the other columns predict it but not the last column. Under a
    heading such as `survived`, it is enough that they predict it better than a last column of
    numbers.

    Parameters
    ----------
    sheet, columns
        The table.
    feature_columns
        The positions of the features.
    features, labels
        The values of those columns, and of the last column.
    """
    first = feature_columns[0]
    last = columns.all[-1]
    first_is_named = plain_name(columns.name(first)) in _LIKELY_LABEL_NAMES
    last_is_named = plain_name(columns.name(last)) in _LIKELY_LABEL_NAMES
    last_is_numbers = labels.dtype.kind == "i"
    is_in_doubt = (last_is_numbers or first_is_named) and not last_is_named
    if not is_in_doubt or len(labels) < _FEWEST_ROWS or len(feature_columns) < 2:
        return

    generator = np.random.default_rng(0)
    sample = generator.choice(len(labels), min(len(labels), _SAMPLED_ROWS), replace=False)
    rows = features[sample]
    first_values = rows[:, 0]
    last_values = labels[sample]
    if not _could_be_label_instead(first_values, last_values):
        return
    if not first_is_named and _some_mean_differs(rows, last_values):
        return

    first_skill = _skill(rows[:, 1:], first_values)
    skill_needed_of_first = _NO_SKILL if first_is_named else _CLEAR_SKILL
    if first_skill < skill_needed_of_first:
        return
    skill_needed_of_last = first_skill if first_is_named and last_is_numbers else _NO_SKILL
    if _skill(rows, last_values) < skill_needed_of_last:
        value_count = len(np.unique(first_values))
        reason = f", as it has {value_count} values and the other columns predict it better"
        raise _other_label_error(sheet, last, first, reason)


def _could_be_label_instead(first_values: np.ndarray, last_values: np.ndarray) -> bool:
    """Return whether the first column has a few whole values, and no more than the last has."""
    first_classes = len(np.unique(first_values))
    last_classes = len(np.unique(last_values))
    # With hardly two rows to a value, the split refuses the last column anyway.
    if 2 * last_classes > len(last_values):
        return False
    has_few_values = 2 <= first_classes <= min(last_classes, _MOST_CLASSES)
    has_fractions = (first_values % 1).any()
    return has_few_values and not has_fractions


def _some_mean_differs(features: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether any column's mean depends on the class, by analysis of variance.

    This is far quicker than a forest, and settles most tables.
    """
    from scipy.stats import f_oneway

    varying = features[:, np.ptp(features, axis=0) > 0]
    rows_by_class = [varying[labels == name] for name in np.unique(labels)]
    p_values = f_oneway(*rows_by_class).pvalue
    corrected = p_values * len(p_values)  # Bonferroni's correction for testing every column
    return bool((corrected < _SIGNIFICANCE).any())


def _skill(features: np.ndarray, labels: np.ndarray) -> float:
    """Return the skill of a small random forest, on the rows that each tree has not seen."""
    from sklearn.ensemble import RandomForestClassifier

    _, class_of_row = np.unique(labels, return_inverse=True)
    largest = np.finfo(np.float32).max / features.size  # Trees work in float32.
    forest = RandomForestClassifier(n_estimators=_TREES, oob_score=True, random_state=0)
    forest.fit(features.clip(-largest, largest), class_of_row)
    guessing_accuracy = np.bincount(class_of_row).max() / len(class_of_row)
    return float((forest.oob_score_ - guessing_accuracy) / (1 - guessing_accuracy))


def _other_label_error(sheet: Sheet, last: int, other: int, reason: str = "") -> InputError:
    return InputError(
        f"{sheet.source}: the label is the last column, {sheet.column_name(last)}, "
        f"unless data.label says otherwise, but column {sheet.column_name(other)} "
        f"looks like it{reason}: set data.label to the one you mean"
    )
