"""Takes from a sheet the features and the labels to train on."""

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

_MOST_NAMED_COLUMNS = 5  # in a message


def labelled_rows(
    sheet: Sheet, label: str | int | None, chosen: Sequence[str | int] | None
) -> Rows:
    """Return the rows of a training table.

    Parameters
    ----------
    sheet
        The table.
    label
        The key data.label: the label's column, by name or by number from 1. The default is the
        last column.
    chosen
        The key data.columns: the features' columns. The default is all but the label, ids, and
        columns that repeat the label.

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
    if not chosen:
        label_was_named = label is not None
        return _rows_with_default_features(sheet, columns, label_column, labels, label_was_named)

    values, decimal = read_numbers(sheet, features)
    schema = _schema(sheet, columns, features, label_column, decimal)
    return Rows(values, labels, schema, cautions=sheet.cautions)


def _rows_with_default_features(
    sheet: Sheet,
    columns: Columns,
    label_column: int,
    labels: np.ndarray,
    label_was_named: bool,
) -> Rows:
    """Return rows whose features are all columns but the label, its other forms, and ids."""
    # Ids and recoded labels may be text, so they are left out before the numbers are read.
    others = _without(columns.all, [label_column])
    ids = [column for column in others if is_identifier(sheet, column)]
    features = _without(others, ids)
    leaks = recoded_labels(sheet, features, one_spelling(labels).labels)
    if leaks == features:  # Then each class is one pattern, and the table is meant as a lookup.
        leaks = []
    features = _without(features, leaks)
    values, decimal = read_numbers(sheet, features)

    siblings = one_hot_siblings(sheet, features, values, label_column, labels)
    if siblings:
        if not label_was_named:
            raise _one_hot_label_error(sheet, label_column, siblings)
        is_sibling = np.isin(features, siblings)
        values = np.ascontiguousarray(values[:, ~is_sibling])
        features = _without(features, siblings)

    if not features:
        raise InputError(
            f"{sheet.source} has no feature column beside its label, "
            f"{sheet.column_name(label_column)}"
        )
    if not label_was_named:
        refuse_label_first(sheet, columns, features, values, labels)

    schema = _schema(sheet, columns, features, label_column, decimal)
    notes = _left_out_notes(sheet, ids, sorted(leaks + siblings))
    cautions = sheet.cautions + _rising_column_cautions(sheet, features, values)
    return Rows(values, labels, schema, notes, cautions=cautions)


def _without(columns: list[int], unwanted: list[int]) -> list[int]:
    return sorted(set(columns) - set(unwanted))


def _schema(
    sheet: Sheet, columns: Columns, features: list[int], label_column: int, decimal: str
) -> Schema:
    """Return the schema by which other tables are read to match this one."""
    names = [columns.name(column) for column in features]
    are_distinct = all(names) and len(set(names)) == len(names)
    positions = [*features, label_column]
    unused = _without(columns.all, positions)
    return Schema(
        width=len(features),
        columns=names if sheet.header and are_distinct else None,
        label_name=columns.name(label_column),
        positions=positions,
        left_out=[columns.name(column) or f"column {column + 1}" for column in unused],
        headings=names if sheet.header and not are_distinct else None,
        decimal_comma=decimal == ",",
    )


def _listed(sheet: Sheet, columns: list[int]) -> str:
    """Return the names of the first few columns, and a count of the rest, for a message."""
    names = ", ".join(sheet.column_name(column) for column in columns[:_MOST_NAMED_COLUMNS])
    if len(columns) > _MOST_NAMED_COLUMNS:
        return f"{names} and {len(columns) - _MOST_NAMED_COLUMNS} more"
    return names


def _left_out_notes(sheet: Sheet, ids: list[int], leaks: list[int]) -> list[str]:
    """Return notes that say why these columns are not features."""
    notes = [
        f"column {sheet.column_name(column)} looks like an index or id, so it is not a feature "
        "(data.columns overrides this)"
        for column in ids
    ]
    if leaks:
        notes.append(
            f"the label is repeated in another form by {_listed(sheet, leaks)}, "
            "which no model may learn from (data.columns overrides this)"
        )
    return notes


def _rising_column_cautions(sheet: Sheet, features: list[int], values: np.ndarray) -> list[str]:
    """Return a caution for each feature that could be an id with gaps."""
    return [
        f"column {sheet.column_name(column)} holds whole numbers that rise from row to row. "
        "If it is an id or a time, it can give the label away: leave it out with data.columns"
        for column, numbers in zip(features, values.T, strict=True)
        if always_rises(numbers)
    ]


def _one_hot_label_error(sheet: Sheet, label_column: int, siblings: list[int]) -> InputError:
    return InputError(
        f"{sheet.source}: the last column, {sheet.column_name(label_column)}, "
        f"is one of a one-hot set with {_listed(sheet, siblings)}. "
        "Replace the set by one column of class names, or name the label with data.label: "
        "a column of the set is then learned against the rest"
    )
