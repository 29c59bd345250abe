"""Reads CIFAR-10's binary batches.

A batch is a file of records. Each record is one byte for the label, and then the red, green and
blue planes of a 32 × 32 image.
"""

import math
import re
from pathlib import Path

import numpy as np

from qcompile.data.rows import Rows, SourceRows, from_arrays
from qcompile.errors import InputError

UNPACKED_FOLDER = "cifar-10-batches-bin"

_PLANES_SHAPE = (3, 32, 32)
_RECORD_BYTES = 1 + math.prod(_PLANES_SHAPE)
_TRAINING_BATCHES = "data_batch_*.bin"
_NUMBERED_BATCH = re.compile(r"data_batch_([1-9][0-9]{0,3})\.bin")
_TEST_BATCH = "test_batch.bin"
# What CIFAR-10 itself holds. Other data in its format may have other batches, of other sizes.
_OFFICIAL_BATCHES = (*(f"data_batch_{number}.bin" for number in range(1, 6)), _TEST_BATCH)
_OFFICIAL_BATCH_RECORDS = 10_000


def batch_folder(folder: Path) -> Path | None:
    """Return the folder that holds the batches, or None if there are none.

    It is `folder` itself, or the one inside it that CIFAR-10's archive unpacks to.
    """
    for candidate in (folder, folder / UNPACKED_FOLDER):
        if any(candidate.glob(_TRAINING_BATCHES)):
            return candidate
    return None


def is_whole(folder: Path) -> bool:
    """Return whether the folder holds all of CIFAR-10's own batches, at their full size."""
    full_size = _OFFICIAL_BATCH_RECORDS * _RECORD_BYTES
    paths = [folder / name for name in _OFFICIAL_BATCHES]
    return all(path.is_file() and path.stat().st_size == full_size for path in paths)


def read_batches(paths: list[Path]) -> Rows:
    """Return the records of these files, one after another.

    Raises
    ------
    InputError
        If a file is empty or ends inside a record.
    """
    batches = [np.fromfile(path, np.uint8, _count_records(path) * _RECORD_BYTES) for path in paths]
    records = np.concatenate(batches).reshape(-1, _RECORD_BYTES)
    labels = records[:, 0]
    planes = records[:, 1:].reshape(-1, *_PLANES_SHAPE)
    images = np.moveaxis(planes, 1, -1)  # Colour is the last axis of every reader's images.
    return from_arrays(paths[0], images, labels)


def read_cifar_folder(folder: Path) -> SourceRows:
    """Return the training rows in a folder of batches, and the test rows if it has a test batch.

    Raises
    ------
    InputError
        If a batch is missing or cut off.
    """
    training_paths = sorted(folder.glob(_TRAINING_BATCHES))
    test_paths = [folder / _TEST_BATCH] if (folder / _TEST_BATCH).exists() else []
    _require_all_batches(folder, training_paths + test_paths)
    rows = read_batches(training_paths)
    test_rows = read_batches(test_paths) if test_paths else None
    return SourceRows(rows, test_rows)


def _count_records(path: Path) -> int:
    size = path.stat().st_size
    if not size or size % _RECORD_BYTES:
        raise InputError(
            f"{path} is cut off: its {size:,} bytes are not whole records of {_RECORD_BYTES}. "
            "Fetch it again"
        )
    return size // _RECORD_BYTES


def _require_all_batches(folder: Path, paths: list[Path]) -> None:
    """Raise an `InputError` if these batches show that one is missing or cut off."""
    records = {path.name: _count_records(path) for path in paths}
    for name, expected in _expected_records(folder, records).items():
        if name not in records:
            raise InputError(
                f"{folder} lacks {name}, so it is only partly there: unpack or copy it again"
            )
        if records[name] < expected:
            raise InputError(
                f"{folder / name} is cut off: it has {records[name]:,} of {expected:,} records. "
                "Unpack or copy it again"
            )


def _expected_records(folder: Path, records: dict[str, int]) -> dict[str, int]:
    """Return the batches that must be there, each with its least number of records.

    No batch says how long it is, so this goes by `records`, the sizes of those that were found.
    """
    # An unpacking that stopped in its first batch can be known only by the folder's name.
    stopped_early = folder.name == UNPACKED_FOLDER and _TEST_BATCH not in records
    if stopped_early or _OFFICIAL_BATCH_RECORDS in records.values():
        return dict.fromkeys(_OFFICIAL_BATCHES, _OFFICIAL_BATCH_RECORDS)

    # Other data in this format has no gap in its batches, and only the last may be short.
    last_number = 0
    most_records = 0
    for name, count in records.items():
        match = _NUMBERED_BATCH.fullmatch(name)
        if match:
            last_number = max(last_number, int(match[1]))
            most_records = max(most_records, count)
    return {f"data_batch_{number}.bin": most_records for number in range(1, last_number)}
