"""Takes the features and the labels to train on from a sheet."""

from collections.abc import Sequence

import numpy as np

from qcompile.data.cells import read_labels, read_numbers
from qcompile.data.columns import Columns
from qcompile.data.identifiers import always_rises, is_identifier
from qcompile.data.label_column import find_label, refuse_label_first
from qcompile.data.leaks import one_hot_siblings, recoded_labels
from qcompile.data.rows import Rows, Schema
from qcompile.data.sheets import Sheet
from qcompile.data.spellings import one_spelling
from qcompile.errors import InputError

_MOST_NAMED = 5


def _without(columns: list[int], unwanted: list[int]) -> list[int]:
    return sorted(set(columns) - set(unwanted))


def _names(sheet: Sheet, columns: list[int]) -> str:
    named = ", ".join(map(sheet.column_name, columns[:_MOST_NAMED]))
    return (
        named if len(columns) <= _MOST_NAMED else f"{named} and {len(columns) - _MOST_NAMED} more"
    )


def _notes(sheet: Sheet, ids: list[int], leaks: list[int]) -> list[str]:
    notes = [
        f"column {sheet.column_name(column)} looks like an index or id, so it is not a feature "
        "(data.columns overrides this)"
        for column in ids
    ]
    if leaks:
        notes.append(
            f"the label is repeated in another form by {_names(sheet, leaks)}, which no model may learn from "
            "(data.columns overrides this)"
        )
    return notes


def _one_hot_label(sheet: Sheet, label_column: int, siblings: list[int]) -> InputError:
    return InputError(
        f"{sheet.source}: the last column, {sheet.column_name(label_column)}, is one of a one-hot set with "
        f"{_names(sheet, siblings)}. Replace the set by one column of class names, or name the label with data.label: "
        "a column of the set is then learned against the rest"
    )


def _schema(
    sheet: Sheet, columns: Columns, features: list[int], label_column: int, decimal: str
) -> Schema:
    names = [columns.name(column) for column in features]
    named = sheet.header and all(names) and len(set(names)) == len(names)
    positions = [*features, label_column]
    left_out = [
        columns.name(column) or f"column {column + 1}"
        for column in _without(columns.all, positions)
    ]
    return Schema(
        len(features),
        names if named else None,
        columns.name(label_column),
        positions,
        left_out=left_out,
        headings=names if sheet.header and not named else None,
        decimal_comma=decimal == ",",
    )


def labelled_rows(
    sheet: Sheet, label: str | int | None, chosen: Sequence[str | int] | None
) -> Rows:
    """The rows of a training table. `label` and `chosen` are the keys data.label and data.columns.

    With no columns chosen, the features are all but the label, ids, and columns that repeat the label.

    Raises
    ------
    InputError
        For a faulty cell, or if no label is named and the last column does not seem to be it.
    """
    columns = Columns(sheet)
    features = [columns.find(name) for name in chosen or ()]
    label_column = find_label(sheet, columns, label, features)
    if label_column in features:
        raise InputError(
            f"data.columns names the label column, {sheet.column_name(label_column)}: leave it out"
        )
    labels = read_labels(sheet, label_column)
    if chosen:
        values, decimal = read_numbers(sheet, features)
        return Rows(
            values,
            labels,
            _schema(sheet, columns, features, label_column, decimal),
            cautions=sheet.cautions,
        )

    others = _without(columns.all, [label_column])
    ids = [column for column in others if is_identifier(sheet, column)]
    features = _without(others, ids)
    leaks = recoded_labels(sheet, features, one_spelling(labels).labels)
    if leaks == features:  # Then each class is one pattern, and the table is meant as a lookup.
        leaks = []
    features = _without(features, leaks)
    values, decimal = read_numbers(sheet, features)

    siblings = one_hot_siblings(sheet, features, values, label_column, labels)
    if siblings and label is None:
        raise _one_hot_label(sheet, label_column, siblings)
    if siblings:
        values = np.ascontiguousarray(values[:, ~np.isin(features, siblings)])
        features = _without(features, siblings)
    if not features:
        raise InputError(
            f"{sheet.source} has no feature column beside its label, {sheet.column_name(label_column)}"
        )
    if label is None:
        refuse_label_first(sheet, columns, features, values, labels)
    schema = _schema(sheet, columns, features, label_column, decimal)
    notes = _notes(sheet, ids, sorted(leaks + siblings))
    cautions = [
        f"column {sheet.column_name(column)} holds whole numbers that rise from row to row. If it is an id or a time, "
        "it can give the label away: leave it out with data.columns"
        for column, numbers in zip(features, values.T, strict=True)
        if always_rises(numbers)
    ]
    return Rows(values, labels, schema, notes, cautions=sheet.cautions + cautions)
