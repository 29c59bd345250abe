"""A source, split into training and test rows."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from qcompile.copies import count_repeats, find_copies
from qcompile.data.rows import MOST_CLASSES, Rows, Schema
from qcompile.data.settings import DataSettings
from qcompile.data.sources import read_source
from qcompile.data.spellings import one_spelling, spelled_like
from qcompile.errors import InputError
from qcompile.store.keys import array_key
from qcompile.strata import held_out_groups, stratified_order

_FEWEST_TO_TELL_MEASUREMENTS = 20  # rows


@dataclass(frozen=True)
class Part:
    features: np.ndarray
    labels: np.ndarray
    ids: np.ndarray  # row numbers in the source, from 0
    copies: np.ndarray | None = (
        None  # Copies of one row share a number. None if the source has no copies.
    )

    def take(self, rows: np.ndarray) -> "Part":
        copies = None if self.copies is None else self.copies[rows]
        return Part(self.features[rows], self.labels[rows], self.ids[rows], copies)


@dataclass(frozen=True)
class Dataset:
    train: Part
    test: Part
    schema: Schema
    standardize: bool  # whether columns are standardised before PCA
    notes: list[str]
    cautions: list[str] = field(default_factory=list)  # notes that are no part of the data's key

    @cached_property
    def features_key(self) -> str:
        return array_key(self.train.features, self.test.features, np.array(self.standardize))

    @cached_property
    def labels_key(self) -> str:
        return array_key(self.train.labels, self.test.labels)


def read_parts(settings: DataSettings) -> tuple[Rows, Rows | None]:
    rows, test = read_source(settings.source, settings)
    if rows.schema.positions is None and (settings.columns or settings.label is not None):
        raise InputError(
            f"data.columns and data.label pick from a table file, and {settings.source} is not one"
        )
    if settings.test_source:
        first, second = read_source(settings.test_source, settings, rows.schema)
        test = second or first
    return _with_one_spelling(rows, test)


def _with_one_spelling(rows: Rows, test: Rows | None) -> tuple[Rows, Rows | None]:
    training = one_spelling(_part(rows).labels)
    cautions = rows.cautions + training.cautions
    rows = replace(
        rows, labels=training.labels, notes=rows.notes + training.notes, cautions=cautions
    )
    if test is None:
        return rows, None
    tested = spelled_like(_part(test).labels, training)
    return rows, replace(test, labels=tested.labels, notes=test.notes + tested.notes)


def split(rows: Rows, test_rows: Rows | None, settings: DataSettings) -> Dataset:
    train = _part(rows)
    classes, sizes = np.unique(train.labels, return_counts=True)
    if len(classes) < 2:
        raise InputError(
            f"{settings.source} has one class only, {classes.tolist()[0]!r}: a classifier needs two. Check data.label"
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{settings.source} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Check data.label"
        )
    train = replace(train, copies=find_copies(train.features, train.labels))
    notes = list(rows.notes)
    cautions = list(rows.cautions)
    if test_rows:
        notes += test_rows.notes
        cautions += test_rows.cautions
        test = _part(test_rows)
        if train.labels.dtype.kind != test.labels.dtype.kind:
            train, test = (replace(part, labels=part.labels.astype(str)) for part in (train, test))
        if not np.isin(test.labels, train.labels).any():
            raise InputError(
                f"no test label, such as {test.labels.tolist()[0]!r}, is a class of {settings.source}"
            )
    else:
        notes += _copies_notes(train)
        train, test = map(train.take, _stratified_split(train, classes, sizes, settings))
    if settings.train_rows and settings.train_rows < len(classes):
        raise InputError(
            f"data.train_rows is {settings.train_rows}, and each of the {len(classes)} classes needs a row"
        )
    train, test = (
        _subset(train, settings.train_rows, settings.seed),
        _subset(test, settings.test_rows, settings.seed),
    )
    if test_rows:
        cautions += _repeats_cautions(train, test)
    return Dataset(
        train, test, rows.schema, is_standardized(rows.schema, settings), notes, cautions
    )


def is_standardized(schema: Schema, settings: DataSettings) -> bool:
    """As data.standardize says, or else for tables and not for images."""
    return schema.image_shape is None if settings.standardize is None else settings.standardize


def load_dataset(settings: DataSettings) -> Dataset:
    return split(*read_parts(settings), settings)


def _part(rows: Rows) -> Part:
    assert rows.labels is not None
    return Part(rows.features, rows.labels, np.arange(len(rows.labels)))


def _copies_notes(part: Part) -> list[str]:
    if part.copies is None:
        return []
    count = len(part.copies) - len(np.unique(part.copies))
    return [
        f"{count:,} of {len(part.copies):,} rows are copies of others, so each stays with its original in the split"
    ]


def _repeats_cautions(train: Part, test: Part) -> list[str]:
    """A split that the user made stays as it is."""
    count = count_repeats(test.features, train.features)
    if not count:
        return []
    return [
        f"{count:,} of the {len(test.labels):,} test rows repeat a training row. If they are copies, the accuracy "
        "flatters the model: remove them from the test rows"
    ]


def _stratified_split(
    part: Part, classes: np.ndarray, sizes: np.ndarray, settings: DataSettings
) -> list[np.ndarray]:
    """The numbers of the training rows and of the test rows."""
    from sklearn.model_selection import train_test_split

    labels = part.labels
    if 2 * len(classes) > len(labels) >= _FEWEST_TO_TELL_MEASUREMENTS:
        raise InputError(
            f"the label has {len(classes):,} values in the {len(labels):,} rows of {settings.source}, as a measurement "
            "would, and classes are needed: name their column with data.label, such as data.label=1 for the first"
        )
    if sizes.min() < 2:
        raise InputError(
            f"the class {classes.tolist()[sizes.argmin()]!r} has one row in {settings.source}, too few to split: add "
            "rows, remove it, or check data.label and data.header"
        )
    size = settings.test_size
    count = size if isinstance(size, int) else math.ceil(size * len(labels))
    least, most = len(classes), len(labels) - len(classes)
    if not least <= count <= most:
        way_out = (
            f"set it to {least}" if least == most else f"choose a count from {least} to {most}"
        )
        raise InputError(
            f"data.test_size {size} takes {count} of {len(labels)} rows, and both parts need a row of each of the "
            f"{len(classes)} classes: {way_out}"
        )
    if part.copies is None:
        return train_test_split(
            np.arange(len(labels)), test_size=size, stratify=labels, random_state=settings.seed
        )
    is_test = held_out_groups(labels, part.copies, count, settings.seed)
    if not is_test.any():
        raise InputError(
            f"{settings.source} has too few rows to split, once copies of a row count as one: add rows"
        )
    return [np.flatnonzero(~is_test), np.flatnonzero(is_test)]


def _subset(part: Part, count: int | None, seed: int) -> Part:
    if count is None or count >= len(part.labels):
        return part
    return part.take(np.sort(stratified_order(part.labels, seed)[:count]))
