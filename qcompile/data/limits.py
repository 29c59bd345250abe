"""The limits on the size of data, which readers check before they take the memory."""

from pathlib import Path

from qcompile.errors import InputError
from qcompile.machine import require_memory

MOST_ROWS = 10_000_000
MOST_COLUMNS = 200_000
MOST_CLASSES = 1_000
LARGEST_VALUE = 1e100  # Its square must not overflow.

_GIGABYTE = 10**9
_MOST_GIGABYTES = 16  # in a file
_FLOAT_BYTES = 8
_WAY_OUT = "pass a part of it"


def require_memory_to_read(source: object, size: int) -> None:
    """Raise an `InputError` unless the `size` bytes that reading `source` takes are free."""
    require_memory(size, f"reading {source}", _WAY_OUT)


def require_size(source: object, rows: int, columns: int, cell_bytes: int = _FLOAT_BYTES) -> None:
    """Raise an `InputError` if data is empty, is over the limits, or will not fit in memory twice.

    `source` is what the message calls the data, and `cell_bytes` is the size of one value.
    """
    if not rows or not columns:
        raise InputError(f"{source} holds no data: it has {rows} rows of {columns} columns")
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has {rows:,} rows of {columns:,} columns, and the limits are "
            f"{MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns: {_WAY_OUT}"
        )
    require_memory_to_read(source, 2 * rows * columns * cell_bytes)


def require_file_size(path: Path, growth: int) -> None:
    """Raise an `InputError` if a file is over the limit, or too large to read into memory.

    `growth` is how many times its own size the file takes to read.
    """
    size = path.stat().st_size
    if size > _MOST_GIGABYTES * _GIGABYTE:
        raise InputError(
            f"{path} has {size / _GIGABYTE:.0f} GB, and the limit is {_MOST_GIGABYTES} GB: "
            f"{_WAY_OUT}"
        )
    require_memory_to_read(path, growth * size)
