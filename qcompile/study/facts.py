"""What a run stores of its data."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qcompile.data.dataset import Dataset
from qcompile.data.ranges import Ranges
from qcompile.learn.labels import Labels
from qcompile.store.keys import array_key, key_of


@dataclass(frozen=True)
class DataFacts:
    """All that a point needs of its data but the features, which only PCA reads."""

    arrays: dict[str, np.ndarray]  # labels and ids of the training and the test rows, and the training columns' ranges
    description: dict[str, Any]

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(self.arrays["train_labels"], self.arrays["test_labels"], self.arrays.get("train_copies"))

    @property
    def key(self) -> str:
        return str(self.description["key"])

    @property
    def columns(self) -> int:
        return int(self.description["schema"]["width"])


def facts_of(dataset: Dataset) -> DataFacts:
    """The facts of a data set, under a key that names stored fits and tells `resume` that the data is the same."""
    train, test = dataset.train, dataset.test
    arrays = {"train_labels": train.labels, "test_labels": test.labels, "train_ids": train.ids, "test_ids": test.ids}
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
    # Anything new belongs here, since a change to the identity parts every stored run from its data.
    beside_the_key = {
        "notes": dataset.notes + dataset.cautions,
        "left_out": dataset.schema.left_out,
        "decimal_comma": dataset.schema.decimal_comma,
        "white_levels": dataset.schema.white_levels,
    }
    return DataFacts(arrays, identity | beside_the_key | {"key": key_of(**identity)})
