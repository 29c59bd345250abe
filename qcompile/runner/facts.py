"""What a run stores of its data."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qcompile.data.dataset import Dataset
from qcompile.data.ranges import Ranges
from qcompile.data.rows import Schema
from qcompile.learn.labels import Labels
from qcompile.learn.tails import long_tailed_columns
from qcompile.phrases import listing
from qcompile.store.keys import array_key, key_of


@dataclass(frozen=True)
class DataFacts:
    """All that a point needs of its data but the features, which only PCA reads."""

    arrays: dict[
        str, np.ndarray
    ]  # labels and ids of the training and the test rows, and the training columns' ranges
    description: dict[str, Any]

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(
            self.arrays["train_labels"], self.arrays["test_labels"], self.arrays.get("train_copies")
        )

    @property
    def key(self) -> str:
        return str(self.description["key"])

    @property
    def columns(self) -> int:
        return int(self.description["schema"]["width"])

    @property
    def long_tailed(self) -> list[int]:
        """The columns whose tails the encoding draws in, by their places among the features."""
        return self.description.get("long_tailed", [])


def _tail_notes(long_tailed: list[int], schema: Schema) -> list[str]:
    if not long_tailed:
        return []
    if schema.columns:
        names = [repr(schema.columns[column]) for column in long_tailed]
    else:
        places = schema.positions or range(schema.width)
        names = [str(places[column] + 1) for column in long_tailed]
    columns = f"column {names[0]}" if len(names) == 1 else f"columns {listing(names)}"
    return [
        f"outliers or long tails are drawn in, so that they do not squeeze the other rows together, in {columns}"
    ]


def facts_of(dataset: Dataset, keep_tails: bool = False) -> DataFacts:
    """The facts of a data set, under a key that names stored fits and tells `resume` that the data is the same.

    With `keep_tails`, no column counts as long-tailed, as in the records of format 1.
    """
    train, test = dataset.train, dataset.test
    arrays = {
        "train_labels": train.labels,
        "test_labels": test.labels,
        "train_ids": train.ids,
        "test_ids": test.ids,
    }
    # These let two runs be compared row by row once the source is gone.
    arrays["test_checksums"] = np.array(
        [zlib.crc32(row) for row in np.ascontiguousarray(test.features, np.float32)], np.uint32
    )
    ranges = Ranges.of(train.features, pixels=dataset.schema.image_shape is not None)
    arrays |= {"train_low": ranges.low, "train_high": ranges.high}
    if train.copies is not None:
        arrays["train_copies"] = train.copies
    identity = {
        "features": dataset.features_key,
        "labels": dataset.labels_key,
        "ids": array_key(train.ids, test.ids),
        "schema": dataset.schema.identity(),
        "classes": np.unique(train.labels).tolist(),
        "train_rows": len(train.ids),
        "test_rows": len(test.ids),
        "notes": dataset.notes,
    }
    long_tailed = [] if keep_tails else long_tailed_columns(train.features).tolist()
    if (
        long_tailed
    ):  # Such data gives the circuit other values than a stored run without tail maps had.
        identity["long_tailed"] = long_tailed
    # Anything new belongs here, since a change to the identity parts every stored run from its data.
    beside_the_key = {
        "notes": dataset.notes + dataset.cautions + _tail_notes(long_tailed, dataset.schema),
        "left_out": dataset.schema.left_out,
        "headings": dataset.schema.headings,
        "decimal_comma": dataset.schema.decimal_comma,
        "white_levels": dataset.schema.white_levels,
    }
    return DataFacts(arrays, identity | beside_the_key | {"key": key_of(**identity)})
