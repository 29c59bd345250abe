"""CIFAR-10's binary batches: each record is a label, then the red, green and blue planes of a 32 × 32 image."""

import re
from pathlib import Path

import numpy as np

from qcompile.data.rows import Rows, from_arrays
from qcompile.errors import InputError

UNPACKED_FOLDER = "cifar-10-batches-bin"
_RECORD = 1 + 3 * 32 * 32
_TEST_BATCH = "test_batch.bin"
_ALL_BATCHES = (*(f"data_batch_{number}.bin" for number in range(1, 6)), _TEST_BATCH)
_RECORDS_A_BATCH = 10_000


def batch_folder(folder: Path) -> Path | None:
    """The folder that holds the batches: this one, or the one that the archive unpacks into it."""
    return next(
        (
            place
            for place in (folder, folder / UNPACKED_FOLDER)
            if any(place.glob("data_batch_*.bin"))
        ),
        None,
    )


def is_whole(folder: Path) -> bool:
    """Whether the folder holds all of CIFAR-10's own batches, at their full size."""
    paths = [folder / name for name in _ALL_BATCHES]
    return all(
        path.is_file() and path.stat().st_size == _RECORDS_A_BATCH * _RECORD for path in paths
    )


def _records_in(path: Path) -> int:
    size = path.stat().st_size
    if not size or size % _RECORD:
        raise InputError(
            f"{path} is cut off: its {size:,} bytes are not whole records of {_RECORD}. Fetch it again"
        )
    return size // _RECORD


def read_batches(paths: list[Path]) -> Rows:
    """The records of these files, one after another."""
    batches = [np.fromfile(path, np.uint8, _records_in(path) * _RECORD) for path in paths]
    records = np.concatenate(batches).reshape(-1, _RECORD)
    return from_arrays(
        paths[0], records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]
    )


def read_cifar_folder(folder: Path) -> tuple[Rows, Rows | None]:
    """The training rows, and the test rows if there is a test batch.

    Raises
    ------
    InputError
        If a batch is missing or cut off.
    """
    training = sorted(folder.glob("data_batch_*.bin"))
    test = [folder / _TEST_BATCH] if (folder / _TEST_BATCH).exists() else []
    records = {path.name: _records_in(path) for path in training + test}
    for name, expected in _expected_records(folder, records).items():
        if name not in records:
            raise InputError(
                f"{folder} lacks {name}, so it is only partly there: unpack or copy it again"
            )
        if records[name] < expected:
            raise InputError(
                f"{folder / name} is cut off: it has {records[name]:,} of {expected:,} records. Unpack or copy it again"
            )
    return read_batches(training), read_batches(test) if test else None


def _expected_records(folder: Path, records: dict[str, int]) -> dict[str, int]:
    """The batches that must be there, each with its least number of records. No batch says how long it is."""
    # An unpacking that stopped in its first batch has left nothing to know it by but the folder's name.
    stopped_early = folder.name == UNPACKED_FOLDER and _TEST_BATCH not in records
    if stopped_early or _RECORDS_A_BATCH in records.values():
        return dict.fromkeys(_ALL_BATCHES, _RECORDS_A_BATCH)
    # Other data in this format has no gap in its batches, and only the last may be short.
    matches = (re.fullmatch(r"data_batch_([1-9][0-9]{0,3})\.bin", name) for name in records)
    numbered = {int(match[1]): records[match[0]] for match in matches if match}
    before_the_last = range(1, max(numbered, default=0))
    return {f"data_batch_{number}.bin": max(numbered.values()) for number in before_the_last}
