"""Takes from a sheet the columns that a model was trained on."""

import math
from typing import Any

from qcompile.data.cells import read_labels, read_numbers
from qcompile.data.columns import Columns, plain_name
from qcompile.data.header import LABEL_NAMES
from qcompile.data.identifiers import could_name_rows, is_identifier
from qcompile.data.rows import Rows, Schema
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError

# An id column's cells under its heading, as `Rows.ids` holds them. It is empty if there is none.
_Ids = dict[str, list[Any]]


def matching_rows(sheet: Sheet, like: Schema, labelled: bool) -> Rows:
    """Return a table's rows with the same features as a model was trained on.

    Columns are matched by name if both tables have names, and otherwise by position.

    Parameters
    ----------
    sheet
        The table of test rows or new rows.
    like
        The schema of the training table.
    labelled
        Whether to read labels too. Rows without them may start with an id that the training table
        lacked.

    Raises
    ------
    InputError
        For a faulty cell, or a column that is missing.
    """
    columns = Columns(sheet)
    if like.columns and sheet.header:
        features = [columns.find(name, needed_by="the model") for name in like.columns]
        if not labelled:
            return _unlabelled_rows(sheet, columns, features, like)
        last_column_number = columns.all[-1] + 1
        label_column = columns.find(like.label_name or last_column_number)
        return _labelled_rows(sheet, features, label_column, like)

    shifted = None if labelled else _features_after_an_id(sheet, columns.all, like)
    positions = shifted or _features_by_position(columns.all, like, labelled)
    if positions is None:
        raise InputError(
            f"{sheet.source} has {len(columns.all)} columns, "
            f"and the model has {like.width} features"
        )
    _refuse_moved_columns(sheet, positions, like)
    if labelled:
        label_column = _trained_positions(like)[-1]
        return _labelled_rows(sheet, positions, label_column, like)
    if shifted:
        return _rows_after_an_id(sheet, columns.all[0], shifted, like)
    return _unlabelled_rows(sheet, columns, positions, like)


def _labelled_rows(sheet: Sheet, features: list[int], label_column: int, like: Schema) -> Rows:
    values = read_numbers(sheet, features, like).values
    labels = read_labels(sheet, label_column)
    return Rows(values, labels, like, cautions=sheet.cautions)


def _unlabelled_rows(sheet: Sheet, columns: Columns, features: list[int], like: Schema) -> Rows:
    values = read_numbers(sheet, features, like).values
    ids = _find_ids(sheet, columns, features, like)
    return Rows(values, labels=None, schema=like, ids=ids, cautions=sheet.cautions)


def _rows_after_an_id(sheet: Sheet, id_column: int, features: list[int], like: Schema) -> Rows:
    """Return unlabelled rows whose features an id has shifted, with a caution that says so."""
    values = read_numbers(sheet, features, like).values
    ids = _ids_in(sheet, id_column)
    caution = (
        f"column {sheet.column_name(id_column)} looks like an index or id, "
        "so the features are taken from after it"
    )
    return Rows(values, labels=None, schema=like, ids=ids, cautions=[*sheet.cautions, caution])


def _trained_positions(like: Schema) -> list[int]:
    """Return the positions of the training table's features, and then that of its label."""
    return like.positions or list(range(like.width + 1))


def _features_by_position(
    columns: list[int], like: Schema, labelled: bool, shift: int = 0
) -> list[int] | None:
    """Return the features among these columns, or None if the columns do not suit the model.

    They suit it if they are the features alone, or if they lie as in the training table but
    `shift` places further right.
    """
    if len(columns) == like.width and not labelled:
        return columns
    positions = [position + shift for position in _trained_positions(like)]
    if not set(positions) <= set(columns):
        return None
    ends_with_those_used = columns[-1] == max(positions)
    has_those_left_out = len(columns) == len(positions) + len(like.left_out)
    if ends_with_those_used or has_those_left_out:
        return positions[:-1]  # The last is the label's.
    return None


def _features_after_an_id(sheet: Sheet, columns: list[int], like: Schema) -> list[int] | None:
    """Return the features, if the first column is an id that has pushed them one place right.

    Raises
    ------
    InputError
        If an id has taken the place of a feature.
    """
    first = columns[0]
    unshifted = _features_by_position(columns, like, labelled=False) or columns[: like.width]
    if first not in unshifted or len(unshifted) < like.width:
        return None
    is_id = is_identifier(sheet, first)
    if not is_id and not could_name_rows(sheet.cells[first]):
        return None

    # In a few rows a feature looks like an id too, so the training ranges have the last word.
    far_if_unshifted = _count_far_cells(sheet, unshifted, like)
    shifted = _features_by_position(columns[1:], like, labelled=False, shift=1)
    if shifted:
        far_if_shifted = _count_far_cells(sheet, shifted, like)
        fits_as_well = far_if_shifted <= far_if_unshifted
        fits_far_better = 2 * far_if_shifted < far_if_unshifted
        if fits_far_better or (is_id and fits_as_well):
            return shifted
        return None
    if is_id and far_if_unshifted and len(columns) == like.width:
        raise InputError(
            f"{sheet.source}: column {sheet.column_name(first)} looks like an index or id, "
            f"which leaves {like.width - 1} columns for the model's {like.width} features: "
            "add the one that is missing"
        )
    return None


def _count_far_cells(sheet: Sheet, features: list[int], like: Schema) -> float:
    """Return how many cells would lie far outside the training range, with these as the features.

    The count is infinite if the columns are not all numbers.
    """
    try:
        values = read_numbers(sheet, features, like).values
    except InputError:
        return math.inf
    if like.ranges is None:
        return 0
    return like.ranges.far_cells(values).sum()


def _refuse_moved_columns(sheet: Sheet, features: list[int], like: Schema) -> None:
    """Raise an `InputError` if the headings show that the order of the columns has changed.

    Where some training headings were blank or repeated, the others still show it.
    """
    if not like.headings or not sheet.header:
        return
    present = {plain_name(name) for name in sheet.header if name}
    for heading, column in zip(like.headings, features, strict=True):
        expected = plain_name(heading)
        if expected in present and expected != plain_name(sheet.header[column]):
            raise InputError(
                f"{sheet.source} has column {sheet.column_name(column)} in the place of "
                f"{heading!r}. The training table had a blank or repeated heading, "
                "so columns are matched by position: keep its order, "
                "or give each of its columns a name and train again"
            )


def _find_ids(sheet: Sheet, columns: Columns, features: list[int], like: Schema) -> _Ids:
    """Return the first id column that tells all rows apart, and is no feature or label."""
    for column in sorted(set(columns.all) - set(features)):
        name = columns.name(column)
        is_label = name == like.label_name or plain_name(name) in LABEL_NAMES
        if is_label or not is_identifier(sheet, column):
            continue
        ids = _ids_in(sheet, column)
        if ids:
            return ids
    return {}


def _ids_in(sheet: Sheet, column: int) -> _Ids:
    """Return the column as it was typed, under its heading, if it tells all rows apart."""
    ids = sheet.as_typed(column)
    if not ids.is_unique or ids.isna().any():
        return {}
    heading = sheet.heading(column) or "id"
    return {heading: ids.tolist()}
