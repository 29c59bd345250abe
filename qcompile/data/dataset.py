"""Splits a source into training and test rows."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from qcompile.copies import count_repeats, find_copies
from qcompile.data.limits import MOST_CLASSES
from qcompile.data.rows import Rows, Schema, SourceRows
from qcompile.data.settings import DataSettings
from qcompile.data.sources import read_source
from qcompile.data.spellings import one_spelling, spelled_like
from qcompile.errors import InputError
from qcompile.store.keys import array_key
from qcompile.strata import held_out_groups, stratified_order

# In fewer rows than this, a label with many values may still name classes.
_FEWEST_ROWS_OF_A_MEASUREMENT = 20


@dataclass(frozen=True)
class Part:
    """The training rows or the test rows of a data set.

    Attributes
    ----------
    features
        An array of shape (rows, columns).
    labels
        A whole number or a text for each row.
    ids
        Each row's number in its source, from 0.
    copies
        A number for each row, which copies of one row share. None if the source has no copies.
    """

    features: np.ndarray
    labels: np.ndarray
    ids: np.ndarray
    copies: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Part:
        """Return the rows at these positions."""
        copies = None if self.copies is None else self.copies[rows]
        return Part(self.features[rows], self.labels[rows], self.ids[rows], copies)


@dataclass(frozen=True)
class Dataset:
    """The rows that a model is trained and tested on.

    Attributes
    ----------
    train, test
        The two parts.
    schema
        What the rows look like.
    standardize
        Whether columns are standardised before PCA.
    notes
        What reading and splitting decided that the user should know. They go into the data's key.
    cautions
        Remarks for the user that do not go into the data's key.
    """

    train: Part
    test: Part
    schema: Schema
    standardize: bool
    notes: list[str]
    cautions: list[str] = field(default_factory=list)

    @cached_property
    def features_key(self) -> str:
        """A hash of both parts' features, and of whether they are standardised."""
        return array_key(self.train.features, self.test.features, np.array(self.standardize))

    @cached_property
    def labels_key(self) -> str:
        """A hash of both parts' labels."""
        return array_key(self.train.labels, self.test.labels)


def load_dataset(settings: DataSettings) -> Dataset:
    """Read and split the data that a spec's [data] table describes."""
    rows, test_rows = read_parts(settings)
    return split(rows, test_rows, settings)


def read_parts(settings: DataSettings) -> SourceRows:
    """Return the rows of data.source, and any test rows that it or data.test_source has.

    Labels that differ only in case are given one spelling.

    Raises
    ------
    InputError
        If a source cannot be read, or the settings pick columns from one that is not a table.
    """
    rows, test_rows = read_source(settings.source, settings)
    is_table = rows.schema.positions is not None
    picks_columns = settings.columns or settings.label is not None
    if picks_columns and not is_table:
        raise InputError(
            f"data.columns and data.label pick from a table file, and {settings.source} is not one"
        )
    if settings.test_source:
        test_source = read_source(settings.test_source, settings, like=rows.schema)
        test_rows = test_source.test_rows or test_source.rows
    return _with_one_spelling(rows, test_rows)


def split(rows: Rows, test_rows: Rows | None, settings: DataSettings) -> Dataset:
    """Return the training and test parts, cut to the sizes that the settings ask for.

    Without `test_rows`, a stratified share of `rows` is held out, and copies of a row stay
    together. A split that the user made stays as it is.

    Raises
    ------
    InputError
        If the labels are not classes that can be learned, or a part would lack a class.
    """
    classes, class_sizes = np.unique(_labels_of(rows), return_counts=True)
    _require_class_count(classes, settings.source)
    whole = _as_part(rows, copies=find_copies(rows.features, _labels_of(rows)))

    if test_rows is None:
        _require_splittable(classes, class_sizes, settings.source)
        train, test = _stratified_split(whole, len(classes), settings)
        notes = rows.notes + _copies_notes(whole)
    else:
        train, test = _with_comparable_labels(whole, _as_part(test_rows), settings.source)
        notes = rows.notes + test_rows.notes

    if settings.train_rows and settings.train_rows < len(classes):
        raise InputError(
            f"data.train_rows is {settings.train_rows}, "
            f"and each of the {len(classes)} classes needs a row"
        )
    train = _subset(train, settings.train_rows, settings.seed)
    test = _subset(test, settings.test_rows, settings.seed)

    cautions = list(rows.cautions)
    if test_rows is not None:
        cautions += test_rows.cautions + _repeats_cautions(train, test)
    standardize = is_standardized(rows.schema, settings)
    return Dataset(train, test, rows.schema, standardize, notes, cautions)


def is_standardized(schema: Schema, settings: DataSettings) -> bool:
    """Return whether columns are standardised before PCA.

    Unless data.standardize says otherwise, those of a table are, and pixels are not.
    """
    if settings.standardize is not None:
        return settings.standardize
    return schema.image_shape is None


def _labels_of(rows: Rows) -> np.ndarray:
    assert rows.labels is not None  # `read_source` refuses rows without them.
    return rows.labels


def _as_part(rows: Rows, copies: np.ndarray | None = None) -> Part:
    labels = _labels_of(rows)
    return Part(rows.features, labels, np.arange(len(labels)), copies)


def _with_one_spelling(rows: Rows, test_rows: Rows | None) -> SourceRows:
    """Return the rows with one spelling for each class, and with notes on what was joined."""
    training = one_spelling(_labels_of(rows))
    rows = replace(
        rows,
        labels=training.labels,
        notes=rows.notes + training.notes,
        cautions=rows.cautions + training.cautions,
    )
    if test_rows is not None:
        test = spelled_like(_labels_of(test_rows), training)
        test_rows = replace(test_rows, labels=test.labels, notes=test_rows.notes + test.notes)
    return SourceRows(rows, test_rows)


def _require_class_count(classes: np.ndarray, source: str) -> None:
    if len(classes) < 2:
        raise InputError(
            f"{source} has one class only, {classes.tolist()[0]!r}: a classifier needs two. "
            "Check data.label"
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{source} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            "Check data.label"
        )


def _with_comparable_labels(train: Part, test: Part, source: str) -> tuple[Part, Part]:
    """Return the parts of a given split with labels of one type. They must share a class."""
    if train.labels.dtype.kind != test.labels.dtype.kind:
        train = replace(train, labels=train.labels.astype(str))
        test = replace(test, labels=test.labels.astype(str))
    if not np.isin(test.labels, train.labels).any():
        example = test.labels.tolist()[0]
        raise InputError(f"no test label, such as {example!r}, is a class of {source}")
    return train, test


def _require_splittable(classes: np.ndarray, class_sizes: np.ndarray, source: str) -> None:
    """Raise an `InputError` unless each class has a row for each of the two parts."""
    row_count = int(class_sizes.sum())
    has_too_many_values = 2 * len(classes) > row_count
    if has_too_many_values and row_count >= _FEWEST_ROWS_OF_A_MEASUREMENT:
        raise InputError(
            f"the label has {len(classes):,} values in the {row_count:,} rows of {source}, "
            "as a measurement would, and classes are needed: "
            "name their column with data.label, such as data.label=1 for the first"
        )
    if class_sizes.min() < 2:
        rarest = classes.tolist()[class_sizes.argmin()]
        raise InputError(
            f"the class {rarest!r} has one row in {source}, too few to split: "
            "add rows, remove it, or check data.label and data.header"
        )


def _count_test_rows(test_size: int | float, row_count: int, class_count: int) -> int:
    """Return data.test_size as a count, which must leave both parts a row of each class."""
    count = test_size if isinstance(test_size, int) else math.ceil(test_size * row_count)
    least = class_count
    most = row_count - class_count
    if least <= count <= most:
        return count
    way_out = f"set it to {least}" if least == most else f"choose a count from {least} to {most}"
    raise InputError(
        f"data.test_size {test_size} takes {count} of {row_count} rows, "
        f"and both parts need a row of each of the {class_count} classes: {way_out}"
    )


def _stratified_split(whole: Part, class_count: int, settings: DataSettings) -> tuple[Part, Part]:
    """Return training and test parts with the classes in proportion, and no copies in both."""
    from sklearn.model_selection import train_test_split

    row_count = len(whole.labels)
    test_count = _count_test_rows(settings.test_size, row_count, class_count)
    if whole.copies is None:
        train_rows, test_rows = train_test_split(
            np.arange(row_count),
            test_size=settings.test_size,
            stratify=whole.labels,
            random_state=settings.seed,
        )
        return whole.take(train_rows), whole.take(test_rows)

    is_test = held_out_groups(whole.labels, whole.copies, test_count, settings.seed)
    if not is_test.any():
        raise InputError(
            f"{settings.source} has too few rows to split, once copies of a row count as one: "
            "add rows"
        )
    return whole.take(np.flatnonzero(~is_test)), whole.take(np.flatnonzero(is_test))


def _subset(part: Part, count: int | None, seed: int) -> Part:
    """Return a stratified sample of `count` rows, in the order that they had."""
    if count is None or count >= len(part.labels):
        return part
    chosen = stratified_order(part.labels, seed)[:count]
    return part.take(np.sort(chosen))


def _copies_notes(part: Part) -> list[str]:
    """Return a note that counts the rows which are copies, if there are any."""
    if part.copies is None:
        return []
    row_count = len(part.copies)
    copy_count = row_count - len(np.unique(part.copies))
    return [
        f"{copy_count:,} of {row_count:,} rows are copies of others, "
        "so each stays with its original in the split"
    ]


def _repeats_cautions(train: Part, test: Part) -> list[str]:
    """Return a caution if test rows that the user chose repeat training rows."""
    count = count_repeats(test.features, train.features)
    if not count:
        return []
    return [
        f"{count:,} of the {len(test.labels):,} test rows repeat a training row. "
        "If they are copies, the accuracy flatters the model: remove them from the test rows"
    ]
