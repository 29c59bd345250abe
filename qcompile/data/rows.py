"""Rows as every reader returns them, and the schema that describes them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

import numpy as np

from qcompile.data.limits import LARGEST_VALUE, require_size
from qcompile.data.pixel_scale import WhiteLevels
from qcompile.data.ranges import Ranges
from qcompile.errors import InputError


class SchemaIdentity(TypedDict):
    """The fields of a `Schema` that go into the data's key.

    One field more would part every stored run from its data.
    """

    width: int
    columns: list[str] | None
    label_name: str | None
    positions: list[int] | None
    image_shape: list[int] | None


@dataclass(frozen=True)
class Schema:
    """What a source's rows look like, so that a test file or new rows can be read to match.

    Attributes
    ----------
    width
        The number of features.
    columns
        The features' names, if each has one of its own.
    label_name
        The name of a table's label column.
    positions
        The positions in a table, from 0, of the features and then of the label. None if the source
        is not a table.
    image_shape
        The shape of one image, if the features are pixels.
    left_out
        The names of a table's columns that are neither features nor the label.
    headings
        The features' headings, where a blank or repeated one leaves `columns` unset.
    decimal_comma
        Whether a table's numbers were read with a comma before their decimals.
    given_decimal
        A stored model's data.decimal.
    white_levels
        The values that are white in images of more than 8 bits.
    ranges
        The ranges of a stored model's training rows.
    """

    width: int
    columns: list[str] | None = None
    label_name: str | None = None
    positions: list[int] | None = None
    image_shape: list[int] | None = None
    # The rest is no part of `identity`.
    left_out: list[str] = field(default_factory=list)
    headings: list[str] | None = None
    decimal_comma: bool = False
    given_decimal: str | None = None
    white_levels: WhiteLevels = field(default_factory=dict)
    ranges: Ranges | None = None

    @classmethod
    def stored(cls, description: dict[str, Any]) -> Schema:
        """Return the schema in a record's description of its data.

        A record of format 1 may lack all but the fields of `identity`.
        """
        return cls(
            **description["schema"],
            left_out=description.get("left_out", []),
            headings=description.get("headings"),
            decimal_comma=description.get("decimal_comma", False),
            white_levels=description.get("white_levels", {}),
        )

    def identity(self) -> SchemaIdentity:
        """Return the fields that go into the data's key."""
        return SchemaIdentity(
            width=self.width,
            columns=self.columns,
            label_name=self.label_name,
            positions=self.positions,
            image_shape=self.image_shape,
        )

    def range_cautions(self, features: np.ndarray) -> list[str]:
        """Return a caution if the training range is known and new rows lie far outside it."""
        if self.ranges is None:
            return []
        return self.ranges.cautions(features, self.columns)


@dataclass(frozen=True)
class Rows:
    """The rows that a reader found in one file or folder.

    Attributes
    ----------
    features
        An array of shape (rows, columns).
    labels
        A whole number or a text for each row, or None if the rows have no labels.
    schema
        What the rows look like.
    notes
        What the reader decided that the user should know. Notes go into the data's key, so none
        can be added or reworded for data that reads the same.
    names
        The name of each row, where each is a file.
    ids
        A table's id column, under its heading.
    cautions
        Remarks for the user that do not go into the data's key.
    """

    features: np.ndarray
    labels: np.ndarray | None
    schema: Schema
    notes: list[str] = field(default_factory=list)
    names: list[str] | None = None
    ids: dict[str, list[Any]] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)


class SourceRows(NamedTuple):
    """All that a source holds: its rows, and its test rows if it has a split of its own."""

    rows: Rows
    test_rows: Rows | None = None


def from_arrays(source: object, features: np.ndarray, labels: np.ndarray | None) -> Rows:
    """Check arrays of features and labels, and return them as flat rows.

    Features with more than two axes, or of bytes, are taken for images. `source` is what messages
    call the arrays' origin.

    Raises
    ------
    InputError
        If the features are not rows of finite numbers, or there is not one label for each row.
    """
    if features.ndim < 2 or features.dtype.kind not in "fiub":
        raise InputError(
            f"the features in {source} are {features.dtype} of shape {features.shape}: "
            "give rows of numbers"
        )
    require_size(source, len(features), features[:1].size, cell_bytes=1)
    if labels is not None:
        labels = _checked_labels(source, labels)
        if len(labels) != len(features):
            raise InputError(
                f"{source} has {len(features)} rows of features and {len(labels)} labels"
            )

    flat = features.reshape(len(features), -1)
    if flat.dtype not in (np.uint8, np.float32):
        flat = flat.astype(float, copy=False)
    if flat.dtype.kind == "f":
        _require_finite(source, flat)

    are_images = features.ndim > 2 or flat.dtype == np.uint8
    image_shape = list(features.shape[1:]) if are_images else None
    return Rows(flat, labels, Schema(width=flat.shape[1], image_shape=image_shape))


def _checked_labels(source: object, labels: np.ndarray) -> np.ndarray:
    """Return the labels as one whole number or text for each row."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(
            f"the labels in {source} have shape {labels.shape}: "
            "give one label a row, not one-hot rows"
        )
    if labels.dtype.kind == "f":
        is_not_whole = ~np.isfinite(labels) | (labels != labels.round())
        if is_not_whole.any():
            row = is_not_whole.argmax()
            raise InputError(
                f"{source}, row {row}: the label {labels[row]} is neither a whole number nor text"
            )
    if labels.dtype.kind in "fiu":
        return labels.astype(np.int64)
    if labels.dtype.kind in "bSU":
        return labels.astype(str)
    raise InputError(
        f"the labels in {source} are of type {labels.dtype}: they must be whole numbers or text"
    )


def _require_finite(source: object, features: np.ndarray) -> None:
    """Raise an `InputError` at the first value that is NaN, infinite or too large to square."""
    largest_size = max(float(features.max()), -float(features.min()))
    if largest_size < LARGEST_VALUE:  # A NaN fails this comparison too.
        return
    is_usable = np.abs(features, dtype=float) < LARGEST_VALUE
    row, column = np.argwhere(~is_usable)[0]
    raise InputError(
        f"{source}, row {row}, column {column}: the value is {features[row, column]}. "
        "Fill it in or remove the row"
    )
