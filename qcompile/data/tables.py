"""Takes features and labels from a sheet, and says exactly where a cell is wrong."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from qcompile.data.rows import LARGEST_VALUE, Rows, Schema
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError, unknown

_LABEL_NAMES = {"label", "class", "target"}
_ID_NAME = re.compile(r"(.*[ _.-])?(id|uuid)|index|idx|row|no\.?|#|unnamed: [0-9]+")
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})([.,]0+)?")
_SHORTEST_INDEX = 10


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


class _Columns:
    """Finds columns by name, in any case, or by number, counting from 1."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._by_name = sheet, dict[str, list[int]]()
        self.all: list[int] = list(sheet.cells.columns)
        for column in self.all if sheet.header else ():
            self._by_name.setdefault(_plain(self.name(column)), []).append(column)

    def name(self, column: int) -> str:
        return self._sheet.header[column] if self._sheet.header else str(column + 1)

    def find(self, name: str | int) -> int:
        found = self._by_name.get(_plain(str(name)), [])
        found = [column for column in found if self.name(column) == name] or found
        if len(found) > 1:
            raise InputError(f"{self._sheet.source} has {len(found)} columns called {name!r}: rename them")
        if found:
            return found[0]
        if (isinstance(name, int) or not self._sheet.header) and str(name).isdecimal() and int(name) - 1 in self.all:
            return int(name) - 1
        raise InputError(f"{self._sheet.source}: {unknown('column', name, map(self.name, self.all))}")


def _is_identifier(sheet: Sheet, column: int) -> bool:
    cells = sheet.cells[column]
    if sheet.header and (_ID_NAME.fullmatch(name := _plain(sheet.header[column])) or (not name and cells.is_unique)):
        return True
    head = pd.to_numeric(cells[:_SHORTEST_INDEX], errors="coerce").to_numpy(float)
    if len(head) < _SHORTEST_INDEX or (np.diff(head) != 1).any():
        return False
    return bool((np.diff(pd.to_numeric(cells, errors="coerce")) >= 1).all())


def _missing(sheet: Sheet, row: int, column: int, typed: str = "") -> InputError:
    if sheet.text:
        sheet.text.refuse_ragged(only_row=row)
    return InputError(f"{sheet.place(row, column)}: the value is missing{typed}. Fill it in or remove the row")


def _numbers(sheet: Sheet, columns: list[int]) -> np.ndarray:
    features = np.empty((len(sheet.cells), len(columns)), order="F")
    for place, column in enumerate(columns):
        cells = values = sheet.cells[column]
        if cells.dtype.kind not in "fiub":
            text = cells.str.lower().replace({"true": "1", "false": "0"}).str.replace("−", "-")
            if sheet.decimal == ",":  # A point is then a thousands separator or a slip, so it must not parse.
                text = text.str.replace(".", "point").str.replace(",", ".")
            values = pd.to_numeric(text, errors="coerce")
        features[:, place] = values.to_numpy(float, na_value=np.nan)
        if (bad := ~(np.abs(features[:, place]) < LARGEST_VALUE)).any():
            row = int(cells.index[bad.argmax()])
            if pd.isna(cell := cells[row]) or str(cell).lower() in _MISSING:
                raise _missing(sheet, row, column, "" if pd.isna(cell) else f" ({cell})")
            way_out = (
                "The column is text: pick the features with data.columns, or make it the label with data.label"
                if bad.all() and not re.search("[0-9][.,][0-9]", str(cell))
                else (
                    f"Write a finite number with {sheet.decimal!r} before the decimals, and no unit or "
                    "thousands separator"
                )
            )
            raise InputError(f"{sheet.place(row, column)}: {str(cell)[:40]!r} is not a number. {way_out}")
    return np.ascontiguousarray(features)


def _labels(sheet: Sheet, column: int) -> np.ndarray:
    if (empty := sheet.cells[column].isna()).any():
        raise _missing(sheet, int(empty.idxmax()), column)
    places, found = pd.factorize(sheet.as_typed(column))
    names = [" ".join(unicodedata.normalize("NFC", str(name)).split()) for name in found]
    wholes = [match[1] for name in names if (match := _WHOLE.fullmatch(name))]
    return (np.array(wholes, np.int64) if len(wholes) == len(names) else np.array(names))[places]


def _label_column(sheet: Sheet, columns: _Columns, label: str | int | None, features: list[int]) -> int:
    if label is not None:
        return columns.find(label)
    last = columns.all[-1]
    likely = [
        column for column in columns.all if _plain(columns.name(column)) in _LABEL_NAMES and column not in features
    ]
    if likely and last not in likely:
        raise InputError(
            f"{sheet.source}: the label is the last column, {sheet.column_name(last)}, unless data.label says "
            f"otherwise, but column {sheet.column_name(likely[0])} looks like it: set data.label to the one you mean"
        )
    return last


def labelled_rows(sheet: Sheet, label: str | int | None, chosen: Sequence[str | int] | None) -> Rows:
    columns, notes = _Columns(sheet), []
    features = [columns.find(name) for name in chosen or ()]
    label_column = _label_column(sheet, columns, label, features)
    if label_column in features:
        raise InputError(f"data.columns names the label column, {sheet.column_name(label_column)}: leave it out")
    for column in () if chosen else columns.all:
        if column != label_column and _is_identifier(sheet, column):
            notes.append(
                f"column {sheet.column_name(column)} looks like an index or id, so it is not a feature "
                "(data.columns overrides this)"
            )
        elif column != label_column:
            features.append(column)
    if not features:
        raise InputError(f"{sheet.source} has no feature column beside its label, {sheet.column_name(label_column)}")
    names = [columns.name(column) for column in features]
    named = sheet.header and all(names) and len(set(names)) == len(names)
    schema = Schema(len(features), names if named else None, columns.name(label_column), [*features, label_column])
    return Rows(_numbers(sheet, features), _labels(sheet, label_column), schema, notes)


def matching_rows(sheet: Sheet, like: Schema, labelled: bool) -> Rows:
    """The same features as a model was trained on: by name if both tables have names, else by position."""
    columns = _Columns(sheet)
    *trained, label = like.positions or [*range(like.width), like.width]
    if like.columns and sheet.header:
        features = [columns.find(name) for name in like.columns]
        label = columns.find(like.label_name or columns.all[-1] + 1) if labelled else label
    elif len(columns.all) == like.width and not labelled:
        features = columns.all
    elif columns.all[-1] == max(*trained, label) and {*trained, label} <= {*columns.all}:
        features = trained
    else:
        raise InputError(f"{sheet.source} has {len(columns.all)} columns, and the model has {like.width} features")
    if labelled:
        return Rows(_numbers(sheet, features), _labels(sheet, label), like)
    others = [
        column
        for column in sorted(set(columns.all) - set(features))
        if columns.name(column) != like.label_name and _plain(columns.name(column)) not in _LABEL_NAMES
    ]
    return Rows(_numbers(sheet, features), None, like, ids=_ids(sheet, others))


def _ids(sheet: Sheet, columns: list[int]) -> dict[str, list[Any]]:
    """The first of these columns that is an id and tells all rows apart, as it was typed."""
    for column in columns:
        if _is_identifier(sheet, column) and (ids := sheet.as_typed(column)).is_unique and ids.notna().all():
            return {(sheet.header and sheet.header[column]) or "id": ids.tolist()}
    return {}
