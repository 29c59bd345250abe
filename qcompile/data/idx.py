"""Reads IDX files, the format of MNIST and Fashion-MNIST, gzipped or not.

A file starts with four "magic" bytes: two zeros, a code for the type of its values, and its number
of axes. The length of each axis follows in four bytes, and then the values. All are big-endian.
"""

import gzip
import io
import math
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from qcompile.data.limits import require_size
from qcompile.data.rows import Rows, SourceRows, from_arrays
from qcompile.errors import InputError

_GZIP_MAGIC = b"\x1f\x8b"
_MAGIC_BYTES = 4
_TYPE_OF_CODE = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MOST_AXES = 8
_AXIS_LENGTH = np.dtype(">u4")

_IDX_ENDING = re.compile(r"(idx[0-9]?-ubyte|\.idx)(\.gz)?$", re.IGNORECASE)
# The end of the name of one of a data set's four files. What comes before it names the data set.
_DATA_SET_FILE = re.compile(
    r"(?:^|[-_])(?P<part>train|t10k|test)[-_](?P<kind>images|labels)[-._]idx[0-9]-ubyte(?:\.gz)?$",
    re.IGNORECASE,
)
# A test file, whatever ending an unfinished download has given it.
_ANY_TEST_FILE = re.compile(r"(t10k|test)[-_](images|labels)[-._]idx", re.IGNORECASE)
_AXES_OF_KIND = {"images": 3, "labels": 1}

# A data set's files by part ("train" or "t10k") and kind ("images" or "labels").
_Files = dict[tuple[str, str], Path]


def is_idx(path: Path) -> bool:
    """Return whether the path is named like an IDX file, and is not hidden."""
    return bool(_IDX_ENDING.search(path.name)) and not path.name.startswith(".")


def read_idx(path: Path) -> np.ndarray:
    """Return the array in an IDX file, in this machine's byte order.

    Raises
    ------
    InputError
        If the file is not IDX, is cut off or damaged, or is too large.
    """
    try:
        with path.open("rb") as raw:
            # Browsers unpack a download and keep its name, so the first bytes decide.
            is_gzipped = raw.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
            file = gzip.GzipFile(fileobj=raw) if is_gzipped else raw
            shape, dtype = _read_header(path, file)
            require_size(path, shape[0], math.prod(shape[1:]), dtype.itemsize)
            array = _read_values(path, file, shape, dtype)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise _damaged_error(path, f" ({error})") from error
    return array.astype(dtype.newbyteorder("="), copy=False)


def _damaged_error(path: Path, detail: str) -> InputError:
    return InputError(f"{path} is cut off or damaged{detail}. Fetch it again")


def _is_idx_magic(magic: bytes) -> bool:
    if len(magic) < _MAGIC_BYTES or not magic.startswith(b"\0\0"):
        return False
    type_code, axes = magic[2:]
    return type_code in _TYPE_OF_CODE and 0 < axes <= _MOST_AXES


def _read_header(path: Path, file: io.BufferedIOBase) -> tuple[list[int], np.dtype]:
    """Read up to the values, and return their shape and type."""
    magic = file.read(_MAGIC_BYTES)
    if not _is_idx_magic(magic):
        raise InputError(f"{path} is not an IDX file: it starts with {magic!r}. Fetch it again")
    type_code, axes = magic[2:]
    shape_size = axes * _AXIS_LENGTH.itemsize
    shape_bytes = file.read(shape_size)
    if len(shape_bytes) < shape_size:
        raise _damaged_error(path, ": it ends inside its header")
    shape = np.frombuffer(shape_bytes, _AXIS_LENGTH).tolist()
    return shape, np.dtype(_TYPE_OF_CODE[type_code])


def _read_values(
    path: Path, file: io.BufferedIOBase, shape: list[int], dtype: np.dtype
) -> np.ndarray:
    """Read the rest of the file, which must fill an array of this shape exactly."""
    array = np.empty(shape, dtype)
    array_bytes = array.reshape(-1).view(np.uint8)
    size = file.readinto(array_bytes.data)
    size += len(file.read(1))  # One byte more shows that the file is too long.
    if size != array.nbytes:
        found = f"{size:,}" if size < array.nbytes else "more"
        raise _damaged_error(
            path, f": its header promises {array.nbytes:,} bytes, and it has {found}"
        )
    return array


def read_idx_folder(folder: Path) -> SourceRows:
    """Return the training rows in a folder of IDX files, and the test rows if it has any.

    Raises
    ------
    InputError
        If a file is missing or cut off, or the folder holds two data sets.
    """
    files = _find_files(folder)
    training = _read_part(folder, files, "train")
    # An unfinished download of a test file counts too: a split in its place would give a score on
    # other rows.
    visible_names = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    if any(_ANY_TEST_FILE.search(name) for name in visible_names):
        return SourceRows(training, _read_part(folder, files, "t10k"))
    caution = (
        f"{folder} has no test files (t10k-images and t10k-labels): "
        "if the data set has some, fetch them too"
    )
    return SourceRows(replace(training, cautions=[caution]))


def _find_files(folder: Path) -> _Files:
    """Return the data set's files. Of one that is there both gzipped and not, the first is kept."""
    files: _Files = {}
    for path in sorted(filter(is_idx, folder.iterdir())):
        match = _DATA_SET_FILE.search(path.name)
        if not match or not path.is_file():
            continue
        part = match["part"].lower().replace("test", "t10k")
        kind = match["kind"].lower()
        first = files.setdefault((part, kind), path)
        data_set_name = path.name[: match.start()]
        if not first.name.startswith(data_set_name):
            raise InputError(
                f"{folder} holds two data sets, {first.name} and {path.name}: "
                "give each its own folder"
            )
    return files


def _read_part(folder: Path, files: _Files, part: str) -> Rows:
    """Return the images and labels of the part "train" or "t10k"."""
    for kind, axes in _AXES_OF_KIND.items():
        if (part, kind) not in files:
            raise InputError(
                f"{folder} lacks {part}-{kind}-idx{axes}-ubyte, gzipped or not: fetch or unpack it"
            )
    images = read_idx(files[part, "images"])
    labels = read_idx(files[part, "labels"])
    return from_arrays(files[part, "images"], images, labels)
