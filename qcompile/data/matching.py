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


def _trained_positions(like: Schema) -> list[int]:
    """Of the features, and then of the label."""
    return like.positions or list(range(like.width + 1))


def _by_position(
    columns: list[int], like: Schema, labelled: bool, shift: int = 0
) -> list[int] | None:
    """The features, if the columns are those alone, or lie as in the training table but `shift` places further."""
    if len(columns) == like.width and not labelled:
        return columns
    positions = [position + shift for position in _trained_positions(like)]
    if not set(positions) <= set(columns):
        return None
    ends_with_those_used = columns[-1] == max(positions)
    has_those_left_out = len(columns) == len(positions) + len(like.left_out)
    return positions[:-1] if ends_with_those_used or has_those_left_out else None


def _misfit(sheet: Sheet, features: list[int], like: Schema) -> float:
    """How many cells would lie far outside the training range, if these columns were the features."""
    try:
        values = read_numbers(sheet, features, like).values
    except InputError:
        return math.inf
    return like.ranges.far_cells(values).sum() if like.ranges else 0


def _past_an_id(sheet: Sheet, columns: list[int], like: Schema) -> list[int] | None:
    """The features, if the first column is an id that has pushed them one place to the right."""
    first = columns[0]
    unshifted = _by_position(columns, like, labelled=False) or columns[: like.width]
    if first not in unshifted or len(unshifted) < like.width:
        return None
    is_id = is_identifier(sheet, first)
    # In a few rows a feature looks like an id too, so the training ranges have the last word.
    if not is_id and not could_name_rows(sheet.cells[first]):
        return None
    misfit = _misfit(sheet, unshifted, like)
    shifted = _by_position(columns[1:], like, labelled=False, shift=1)
    if shifted:
        shifted_misfit = _misfit(sheet, shifted, like)
        fits_better = shifted_misfit <= misfit if is_id else 2 * shifted_misfit < misfit
        return shifted if fits_better else None
    if is_id and misfit and len(columns) == like.width:
        raise InputError(
            f"{sheet.source}: column {sheet.column_name(first)} looks like an index or id, which leaves "
            f"{like.width - 1} columns for the model's {like.width} features: add the one that is missing"
        )
    return None


def _refuse_moved_columns(
    sheet: Sheet, columns: Columns, features: list[int], like: Schema
) -> None:
    """Where some training headings were blank or repeated, the others still show if the order has changed."""
    if not (like.headings and sheet.header):
        return
    present = {plain_name(name) for name in sheet.header if name}
    for heading, column in zip(like.headings, features, strict=True):
        if plain_name(heading) in present and plain_name(heading) != plain_name(
            columns.name(column)
        ):
            raise InputError(
                f"{sheet.source} has column {sheet.column_name(column)} in the place of {heading!r}. The training "
                "table had a blank or repeated heading, so columns are matched by position: keep its order, or give "
                "each of its columns a name and train again"
            )


def _ids(sheet: Sheet, column: int) -> dict[str, list[Any]]:
    """The column as it was typed, under its heading, if it tells all rows apart."""
    ids = sheet.as_typed(column)
    if not ids.is_unique or ids.isna().any():
        return {}
    return {(sheet.header and sheet.header[column]) or "id": ids.tolist()}


def _first_ids(
    sheet: Sheet, columns: Columns, features: list[int], like: Schema
) -> dict[str, list[Any]]:
    for column in sorted(set(columns.all) - set(features)):
        name = columns.name(column)
        is_label = name == like.label_name or plain_name(name) in LABEL_NAMES
        ids = _ids(sheet, column) if not is_label and is_identifier(sheet, column) else {}
        if ids:
            return ids
    return {}


def matching_rows(sheet: Sheet, like: Schema, labelled: bool) -> Rows:
    """The same features as a model was trained on: by name if both tables have names, else by position.

    Rows that are not `labelled` may start with an id that the training table lacked.

    Raises
    ------
    InputError
        For a faulty cell, or a column that is missing.
    """
    columns = Columns(sheet)
    label = _trained_positions(like)[-1]
    shifted = None
    features: list[int] | None
    if like.columns and sheet.header:
        features = [columns.find(name, needed_by="the model") for name in like.columns]
        label = columns.find(like.label_name or columns.all[-1] + 1) if labelled else label
    else:
        shifted = None if labelled else _past_an_id(sheet, columns.all, like)
        features = shifted or _by_position(columns.all, like, labelled)
    if features is None:
        raise InputError(
            f"{sheet.source} has {len(columns.all)} columns, and the model has {like.width} features"
        )
    _refuse_moved_columns(sheet, columns, features, like)

    values = read_numbers(sheet, features, like).values
    if labelled:
        return Rows(values, read_labels(sheet, label), like, cautions=sheet.cautions)
    if not shifted:
        return Rows(
            values,
            None,
            like,
            ids=_first_ids(sheet, columns, features, like),
            cautions=sheet.cautions,
        )
    first = columns.all[0]
    caution = f"column {sheet.column_name(first)} looks like an index or id, so the features are taken from after it"
    return Rows(values, None, like, ids=_ids(sheet, first), cautions=[*sheet.cautions, caution])
