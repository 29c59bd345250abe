"""What a run stores of its data."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qcompile.data.dataset import Dataset
from qcompile.data.ranges import Ranges
from qcompile.data.rows import Schema
from qcompile.learn.classification import Classification
from qcompile.learn.tails import long_tailed_columns
from qcompile.phrases import listing
from qcompile.store.files import Store
from qcompile.store.keys import array_key, key_of
from qcompile.store.runs import data_files


@dataclass(frozen=True)
class DataFacts:
    """All that a point needs of its data but the columns, which only the preprocessing reads."""

    arrays: dict[str, np.ndarray]  # the rows' labels and ids, and the training columns' ranges
    description: dict[str, Any]

    @classmethod
    def stored(cls, store: Store, key: str) -> DataFacts | None:
        """The facts under that key, or None if either of their files is missing or damaged."""
        description_file, arrays_file = data_files(key)
        description = store.find_json(*description_file)
        arrays = store.find_arrays(*arrays_file)
        return cls(arrays, description) if description and arrays else None

    def save(self, store: Store) -> None:
        """Store and flush them, since a run finds its paid counts again only through its facts."""
        description_file, arrays_file = data_files(self.key)
        store.write_arrays(self.arrays, *arrays_file, durable=True)
        store.write_json(self.description, *description_file, durable=True)

    @cached_property
    def task(self) -> Classification:
        """The labels of the training rows, with those of the test rows held out."""
        return Classification.of_labels(
            self.arrays["train_labels"], self.arrays["test_labels"], self.arrays.get("train_copies")
        )

    @property
    def key(self) -> str:
        """Names the data with its split."""
        return str(self.description["key"])

    @property
    def column_count(self) -> int:
        """How many columns the rows have, less the label and any that are left out."""
        return int(self.description["schema"]["width"])

    @property
    def long_tailed(self) -> list[int]:
        """The positions of the columns whose tails the preprocessing draws in."""
        return self.description.get("long_tailed", [])


def facts_of(dataset: Dataset, keep_tails: bool = False) -> DataFacts:
    """The facts of a data set. Their key names stored fits, and tells `resume` if data changed.

    With `keep_tails`, no column counts as long-tailed, as in the records of format 1.
    """
    train = dataset.train
    test = dataset.test
    schema = dataset.schema
    identity = {
        "features": dataset.features_key,
        "labels": dataset.labels_key,
        "ids": array_key(train.ids, test.ids),
        "schema": schema.identity(),
        "classes": np.unique(train.labels).tolist(),
        "train_rows": len(train.ids),
        "test_rows": len(test.ids),
        "notes": dataset.notes,
    }
    long_tailed = [] if keep_tails else long_tailed_columns(train.features).tolist()
    if long_tailed:  # Such data gives the circuit other values than a run without tail maps had.
        identity["long_tailed"] = long_tailed
    # Anything new belongs here, since a change to the identity parts stored runs from their data.
    beside_the_identity = {
        "notes": dataset.notes + dataset.cautions + _tail_notes(long_tailed, schema),
        "left_out": schema.left_out,
        "headings": schema.headings,
        "decimal_comma": schema.decimal_comma,
        "white_levels": schema.white_levels,
        "key": key_of(**identity),
    }
    return DataFacts(_row_arrays(dataset), identity | beside_the_identity)


def _row_arrays(dataset: Dataset) -> dict[str, np.ndarray]:
    train = dataset.train
    test = dataset.test
    ranges = Ranges.of(train.features, pixels=dataset.schema.image_shape is not None)
    # Checksums let two runs be compared row by row once the source is gone.
    test_rows = np.ascontiguousarray(test.features, np.float32)
    arrays = {
        "train_labels": train.labels,
        "test_labels": test.labels,
        "train_ids": train.ids,
        "test_ids": test.ids,
        "test_checksums": np.array([zlib.crc32(row) for row in test_rows], np.uint32),
        "train_low": ranges.low,
        "train_high": ranges.high,
    }
    if train.copies is not None:
        arrays["train_copies"] = train.copies
    return arrays


def _tail_notes(long_tailed: list[int], schema: Schema) -> list[str]:
    if not long_tailed:
        return []
    if schema.columns:
        names = [repr(schema.columns[column]) for column in long_tailed]
    else:
        positions = schema.positions or range(schema.width)
        names = [str(positions[column] + 1) for column in long_tailed]
    columns = f"column {names[0]}" if len(names) == 1 else f"columns {listing(names)}"
    return [
        "outliers or long tails are drawn in, so that they do not squeeze the other rows together, "
        f"in {columns}"
    ]
