"""Writes to the name that a user gave, whether that is a file, a symbolic link, a pipe or a device."""

import os
import shutil
from pathlib import Path

from qcompile.report.file_names import descriptor_of, is_stream
from qcompile.store.atomic import atomic_file, cannot_write


def write_output(path: Path, content: bytes) -> None:
    """Write through any symbolic link. A regular file is replaced only by a whole one, and keeps its permissions.

    Raises
    ------
    RunError
        If the system refuses the write.
    """
    if is_stream(path):
        _write_stream(path, content)
        return
    target = Path(os.path.realpath(path))
    with atomic_file(target) as file:
        if target.exists():
            shutil.copymode(
                target, file.name
            )  # First, so that private content is never open to others.
        file.write(content)


def _write_stream(path: Path, content: bytes) -> None:
    descriptor = descriptor_of(path)
    try:
        # Opening /dev/stdout anew would wipe a file that the shell appends to.
        with (
            path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream
        ):
            stream.write(content)
    except BrokenPipeError:
        raise  # The reader has had enough, as `head` does, which is no error.
    except OSError as error:
        raise cannot_write(path, error) from error
