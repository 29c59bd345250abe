"""What a run stores of its data."""

import zlib
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qcompile.data.dataset import Dataset
from qcompile.learn.labels import Labels
from qcompile.store.keys import array_key, key_of


@dataclass(frozen=True)
class DataFacts:
    """All that a point needs of its data but the features, which only PCA reads."""

    arrays: dict[str, np.ndarray]  # labels and ids of the training and the test rows
    description: dict[str, Any]

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(self.arrays["train_labels"], self.arrays["test_labels"])

    @property
    def key(self) -> str:
        return str(self.description["key"])

    @property
    def columns(self) -> int:
        return int(self.description["schema"]["width"])


def facts_of(dataset: Dataset) -> DataFacts:
    train, test = dataset.train, dataset.test
    arrays = {"train_labels": train.labels, "test_labels": test.labels, "train_ids": train.ids, "test_ids": test.ids}
    # These let two runs be compared row by row once the source is gone.
    arrays["test_checksums"] = np.array(
        [zlib.crc32(row) for row in np.ascontiguousarray(test.features, np.float32)], np.uint32
    )
    description = {
        "features": dataset.features_key,
        "labels": dataset.labels_key,
        "ids": array_key(train.ids, test.ids),
        "schema": asdict(dataset.schema),
        "classes": np.unique(train.labels).tolist(),
        "train_rows": len(train.ids),
        "test_rows": len(test.ids),
        "notes": dataset.notes,
    }
    return DataFacts(arrays, description | {"key": key_of(**description)})
