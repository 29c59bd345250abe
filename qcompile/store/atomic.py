"""Writes a file whole or not at all, and flushes it to disk if it must survive a power cut."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from qcompile.errors import RunError


@contextmanager
def atomic_file(path: Path, durable: bool = False) -> Iterator[IO[bytes]]:
    """Open a binary file for writing, which takes its name only once it is whole.

    Parameters
    ----------
    path
        Where the file will be. Missing folders are made, and any earlier file is replaced.
    durable
        Whether to wait until the file is on disk, so that it survives a power cut.

    Raises
    ------
    RunError
        If the system refuses the write. No partial file is left.
    """
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
        if durable:
            flush_folders(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def flush_folders(path: Path) -> None:
    """Make a file's name, or its removal, survive a power cut.

    A name is on disk only once its folder is, and so on upwards. Any of those folders may be new,
    even if another write made it, so all are flushed as far as this user could have changed them.
    """
    if sys.platform == "win32":  # It cannot open a folder.
        return
    for folder in path.parents:
        if not os.access(folder, os.R_OK | os.W_OK):
            break
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        if folder.is_mount():
            break


def cannot_write(path: Path, error: OSError) -> RunError:
    """Return the error for a write that the system refused, with the way out."""
    return RunError(
        f"cannot write {path}: {error.strerror}. Make room or choose another folder, then run again"
    )
