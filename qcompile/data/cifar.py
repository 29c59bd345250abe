"""CIFAR-10's binary batches: each record is a label, then the red, green and blue planes of a 32 × 32 image."""

from pathlib import Path

import numpy as np

from qcompile.data.rows import Rows, from_arrays
from qcompile.errors import InputError

_RECORD = 1 + 3 * 32 * 32


def batch_folder(folder: Path) -> Path | None:
    return next(
        (place for place in (folder, folder / "cifar-10-batches-bin") if any(place.glob("data_batch_*.bin"))), None
    )


def read_batches(paths: list[Path]) -> Rows:
    for path in paths:
        if not (size := path.stat().st_size) or size % _RECORD:
            raise InputError(
                f"{path} is cut off: its {size:,} bytes are not whole records of {_RECORD}. Fetch it again"
            )
    records = np.concatenate([np.fromfile(path, np.uint8).reshape(-1, _RECORD) for path in paths])
    return from_arrays(paths[0], records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0])


def read_cifar_folder(folder: Path) -> tuple[Rows, Rows | None]:
    test = folder / "test_batch.bin"
    return read_batches(sorted(folder.glob("data_batch_*.bin"))), read_batches([test]) if test.exists() else None
