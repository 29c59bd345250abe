"""Reads the data sets of tensorflow-datasets, which is an optional extra."""

import contextlib
import sys
from typing import Any

import numpy as np

from qcompile import progress
from qcompile.data.rows import Rows, SourceRows, from_arrays
from qcompile.errors import InputError


def read_tfds(name: str) -> SourceRows:
    """Return the rows of a data set's "train" split, and those of its "test" split if it has one.

    Raises
    ------
    InputError
        If the extra is not installed, or the data set cannot be prepared or is not labelled.
    """
    splits = _open_splits(name)
    if "train" not in splits or not splits["train"].dataset_info.supervised_keys:
        found = ", ".join(map(str, splits))
        raise InputError(f"tfds:{name} needs a 'train' split and supervised keys; it has {found}")
    rows = _read_split(name, splits["train"])
    test_rows = _read_split(name, splits["test"]) if "test" in splits else None
    return SourceRows(rows, test_rows)


def _open_splits(name: str) -> dict[str, Any]:
    """Return the data set's splits by name, preparing it first if need be."""
    try:
        import tensorflow_datasets
    except ImportError as error:
        raise InputError(
            f"tfds:{name} needs the tfds extra: run pip install '.[tfds]' in qcompile's checkout"
        ) from error
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return tensorflow_datasets.data_source(name)
    except Exception as error:  # The library's errors have no common class.
        cause, _, _ = str(error).strip().partition("\n")
        raise InputError(
            f"tfds:{name} is not prepared, and preparing it failed ({cause}). "
            "That takes the network and, for most data sets, TensorFlow: "
            f"run 'tfds build {name} --file_format=array_record', or set TFDS_DATA_DIR"
        ) from error


def _read_split(name: str, split: Any) -> Rows:
    feature_key, label_key = split.dataset_info.supervised_keys[:2]
    features = []
    labels = []
    with progress.task(f"Reading tfds:{name}", len(split)) as advance:
        for example in split:
            features.append(np.asarray(example[feature_key]))
            labels.append(example[label_key])
            advance(1)
    shapes = {example.shape for example in features}
    if len(shapes) > 1:
        raise InputError(
            f"the examples of tfds:{name} differ in shape: resize them, and save them as .npz"
        )
    return from_arrays(f"tfds:{name}", np.array(features), np.array(labels))
