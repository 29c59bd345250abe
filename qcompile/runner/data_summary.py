"""What a stored run learned from, so that a wrong label or a lopsided class is seen at once."""

import json
from collections import Counter
from typing import Any, TypedDict

import numpy as np

from qcompile.store.files import Store
from qcompile.store.runs import data_files


class ClassSize(TypedDict):
    """A class, and how many rows it has on each side of the split."""

    label: str | int
    train_rows: int
    test_rows: int


class DataSummary(TypedDict):
    """One data set with its split."""

    label: str | None  # the column's heading or number; None if the source is no table file
    classes: list[ClassSize]
    train_rows: int
    test_rows: int
    features: int
    columns: list[str] | None  # their headings or numbers; None for arrays and images
    image_shape: list[int] | None
    left_out: list[str] | None  # None if the record does not say
    commonest_class: str | int  # of the training rows
    commonest_class_accuracy: float  # of always guessing it, on the test rows
    points: list[int]  # those with a result on this data


def _columns(description: dict[str, Any]) -> list[str] | None:
    """The columns' headings, with its number from 1 for a column that has none."""
    schema = description["schema"]
    if schema["columns"] or not schema["positions"]:
        return schema["columns"]
    headings = description.get("headings") or [""] * schema["width"]
    return [
        heading or str(position + 1)
        for heading, position in zip(headings, schema["positions"], strict=False)
    ]


def _summary(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> DataSummary:
    schema = description["schema"]
    training = Counter(arrays["train_labels"].tolist())
    test = Counter(arrays["test_labels"].tolist())
    commonest = max(sorted(training), key=lambda name: training[name])
    return DataSummary(
        label=schema["label_name"],
        classes=[
            ClassSize(label=name, train_rows=training[name], test_rows=test[name])
            for name in sorted(training | test)
        ],
        train_rows=training.total(),
        test_rows=test.total(),
        features=schema["width"],
        columns=_columns(description),
        image_shape=schema["image_shape"],
        left_out=description.get("left_out") if schema["positions"] else [],
        commonest_class=commonest,
        commonest_class_accuracy=test[commonest] / test.total(),
        points=[],
    )


def data_summaries(store: Store, points_of_key: dict[str, list[int]]) -> list[DataSummary]:
    """A summary for each of the data keys that the store has, given the points that use each.

    Splits that differ only in which rows they drew, as in a sweep over data.seed, share one.
    """
    summaries: dict[str, DataSummary] = {}
    for key, points in points_of_key.items():
        description_file, arrays_file = data_files(key)
        description = store.find_json(*description_file)
        arrays = store.find_arrays(*arrays_file)
        if description and arrays:  # Data is stored when its first point begins.
            summary = _summary(description, arrays)
            shared = summaries.setdefault(json.dumps(summary), summary)
            shared["points"] = sorted(shared["points"] + points)
    return list(summaries.values())
