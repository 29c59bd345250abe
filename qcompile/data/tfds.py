"""Data sets of tensorflow-datasets, an optional extra."""

import contextlib
import sys
from typing import Any

import numpy as np

from qcompile import progress
from qcompile.data.rows import Rows, from_arrays
from qcompile.errors import InputError


def read_tfds(name: str) -> tuple[Rows, Rows | None]:
    try:
        import tensorflow_datasets
    except ImportError as error:
        raise InputError(
            f"tfds:{name} needs the tfds extra: run pip install '.[tfds]' in qcompile's checkout"
        ) from error
    try:
        with contextlib.redirect_stdout(sys.stderr):
            splits = tensorflow_datasets.data_source(name)
    except Exception as error:  # It has no common error class.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"tfds:{name} is not prepared, and preparing it failed ({cause}). That takes the network and, for most "
            f"data sets, TensorFlow: run 'tfds build {name} --file_format=array_record', or set TFDS_DATA_DIR"
        ) from error
    if "train" not in splits or not splits["train"].dataset_info.supervised_keys:
        raise InputError(
            f"tfds:{name} needs a 'train' split and supervised keys; it has {', '.join(map(str, splits))}"
        )
    return _rows(name, splits["train"]), _rows(name, splits["test"]) if "test" in splits else None


def _rows(name: str, split: Any) -> Rows:
    feature, label = split.dataset_info.supervised_keys[:2]
    features, labels = [], []
    with progress.task(f"Reading tfds:{name}", len(split)) as advance:
        for example in split:
            features.append(np.asarray(example[feature]))
            labels.append(example[label])
            advance(1)
    if len({example.shape for example in features}) > 1:
        raise InputError(
            f"the examples of tfds:{name} differ in shape: resize them, and save them as .npz"
        )
    return from_arrays(f"tfds:{name}", np.array(features), np.array(labels))
