"""Writes to the name that a user gave, be it a file, a symbolic link, a pipe or a device."""

import os
import shutil
from pathlib import Path
from typing import BinaryIO

from qcompile.report.file_names import descriptor_of, is_stream
from qcompile.store.atomic import atomic_file, cannot_write


def write_output(path: Path, content: bytes) -> None:
    """Write the content to `path`, or to where it leads if it is a symbolic link.

    A regular file is replaced only by a whole one, and keeps its permissions.

    Raises
    ------
    RunError
        If the system refuses the write.
    """
    if is_stream(path):
        _write_stream(path, content)
    else:
        _replace_file(Path(os.path.realpath(path)), content)


def _replace_file(target: Path, content: bytes) -> None:
    with atomic_file(target) as file:
        # The permissions come first, so that private content is never open to others.
        if target.exists():
            shutil.copymode(target, file.name)
        file.write(content)


def _write_stream(path: Path, content: bytes) -> None:
    try:
        with _open_stream(path) as stream:
            stream.write(content)
    except BrokenPipeError:
        raise  # The reader has had enough, as `head` does, which is no error.
    except OSError as error:
        raise cannot_write(path, error) from error


def _open_stream(path: Path) -> BinaryIO:
    descriptor = descriptor_of(path)
    if descriptor is None:
        return path.open("wb")
    # Opening /dev/stdout anew would wipe a file that the shell appends to.
    return os.fdopen(os.dup(descriptor), "wb")
