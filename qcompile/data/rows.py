"""Rows as a reader gives them, and the limits on their size."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qcompile.data.pixel_scale import WhiteLevels
from qcompile.data.ranges import Ranges
from qcompile.errors import InputError
from qcompile.machine import require_memory

MOST_ROWS = 10_000_000
MOST_COLUMNS = 200_000
MOST_CLASSES = 1_000
LARGEST_FILE = 16 * 10**9
LARGEST_VALUE = 1e100  # Its square must not overflow.


@dataclass(frozen=True)
class Schema:
    """What a source's rows look like, so that a test file or new rows can be read to match."""

    width: int
    columns: list[str] | None = None  # the features' names
    label_name: str | None = None
    positions: list[int] | None = None  # of the features in a table, then of the label
    image_shape: list[int] | None = None  # set for pixels, which are never standardised
    # The rest is no part of `identity`.
    left_out: list[str] = field(
        default_factory=list
    )  # a table's columns that are neither features nor the label
    headings: list[str] | None = (
        None  # the features', where a blank or repeated one leaves `columns` unset
    )
    decimal_comma: bool = False
    given_decimal: str | None = None  # a stored model's data.decimal
    white_levels: WhiteLevels = field(default_factory=dict)  # of images with more than 8 bits
    ranges: Ranges | None = None  # of a stored model's training rows

    @classmethod
    def stored(cls, description: dict[str, Any]) -> "Schema":
        """The schema in a record's description of its data. Format 1 may lack all but the `identity`."""
        return cls(
            **description["schema"],
            left_out=description.get("left_out", []),
            headings=description.get("headings"),
            decimal_comma=description.get("decimal_comma", False),
            white_levels=description.get("white_levels", {}),
        )

    def identity(self) -> dict[str, Any]:
        """The fields that go into the data's key. One more would part every stored run from its data."""
        return {
            name: getattr(self, name)
            for name in ("width", "columns", "label_name", "positions", "image_shape")
        }

    def range_cautions(self, features: np.ndarray) -> list[str]:
        """Says so if any of these new rows lie far outside the training range, where that is known."""
        return self.ranges.cautions(features, self.columns) if self.ranges else []


@dataclass(frozen=True)
class Rows:
    features: np.ndarray  # (rows, columns)
    labels: np.ndarray | None  # whole numbers or text
    schema: Schema
    notes: list[str] = field(
        default_factory=list
    )  # what the reader decided that the user should know
    names: list[str] | None = None  # of the rows, where each is a file
    ids: dict[str, list[Any]] = field(
        default_factory=dict
    )  # a table's id column, under its heading
    # Notes go into the data's key, so they cannot be added or reworded for data that reads the same. These do not.
    cautions: list[str] = field(default_factory=list)


def require_size(source: object, rows: int, columns: int, bytes_a_cell: int) -> None:
    if not rows or not columns:
        raise InputError(f"{source} holds no data: it has {rows} rows of {columns} columns")
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has {rows:,} rows of {columns:,} columns, and the limits are {MOST_ROWS:,} rows and "
            f"{MOST_COLUMNS:,} columns: pass a part of it"
        )
    require_memory(2 * rows * columns * bytes_a_cell, f"reading {source}", "pass a part of it")


def require_file_size(path: Path, growth: int) -> None:
    """`growth` is how many times its size the file takes to read."""
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise InputError(
            f"{path} has {size / 1e9:.0f} GB, and the limit is {LARGEST_FILE // 10**9} GB: pass a part of it"
        )
    require_memory(growth * size, f"reading {path}", "pass a part of it")


def tidy_labels(source: object, labels: np.ndarray) -> np.ndarray:
    """One whole number or text for each row."""
    labels = labels[:, 0] if labels.ndim == 2 and labels.shape[1] == 1 else labels
    if labels.ndim != 1:
        raise InputError(
            f"the labels in {source} have shape {labels.shape}: give one label a row, not one-hot rows"
        )
    if (
        labels.dtype.kind == "f"
        and (odd := np.flatnonzero(~np.isfinite(labels) | (labels != labels.round()))).size
    ):
        raise InputError(
            f"{source}, row {odd[0]}: the label {labels[odd[0]]} is neither a whole number nor text"
        )
    if labels.dtype.kind not in "fiubSU":
        raise InputError(
            f"the labels in {source} are of type {labels.dtype}: they must be whole numbers or text"
        )
    return labels.astype(np.int64 if labels.dtype.kind in "fiu" else str)


def from_arrays(source: object, features: np.ndarray, labels: np.ndarray | None) -> Rows:
    """More than two axes, or bytes, mean images."""
    if features.ndim < 2 or features.dtype.kind not in "fiub":
        raise InputError(
            f"the features in {source} are {features.dtype} of shape {features.shape}: give rows of numbers"
        )
    require_size(source, len(features), features[:1].size, 1)
    if labels is not None and len(labels := tidy_labels(source, labels)) != len(features):
        raise InputError(f"{source} has {len(features)} rows of features and {len(labels)} labels")
    flat = features.reshape(len(features), -1)
    if flat.dtype not in (np.uint8, np.float32):
        flat = flat.astype(float, copy=False)
    if flat.dtype.kind == "f" and not max(float(flat.max()), -float(flat.min())) < LARGEST_VALUE:
        row, column = np.argwhere(~(np.abs(flat, dtype=float) < LARGEST_VALUE))[0]
        raise InputError(
            f"{source}, row {row}, column {column}: the value is {flat[row, column]}. Fill it in or remove the row"
        )
    pixels = features.ndim > 2 or flat.dtype == np.uint8
    return Rows(
        flat,
        labels,
        Schema(flat.shape[1], image_shape=list(features.shape[1:]) if pixels else None),
    )
