"""IDX files, the format of MNIST and Fashion-MNIST, gzipped or not."""

import gzip
import math
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from qcompile.data.rows import Rows, from_arrays, require_size
from qcompile.errors import InputError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NAME = re.compile(
    r"(?:^|[-_])(train|t10k|test)[-_](images|labels)[-._]idx[0-9]-ubyte(?:\.gz)?$", re.IGNORECASE
)
_TEST_FILE_BEGUN = re.compile(r"(t10k|test)[-_](images|labels)[-._]idx", re.IGNORECASE)


def is_idx(path: Path) -> bool:
    return bool(
        re.search(r"(idx[0-9]?-ubyte|\.idx)(\.gz)?$", path.name, re.IGNORECASE)
    ) and not path.name.startswith(".")


def read_idx(path: Path) -> np.ndarray:
    cut_off = f"{path} is cut off or damaged"
    try:
        with path.open("rb") as raw:
            # Browsers unpack a download and keep its name, so the first bytes decide.
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            magic = file.read(4)
            if (
                len(magic) < 4
                or magic[:2] != b"\0\0"
                or magic[2] not in _TYPES
                or not 0 < magic[3] <= 8
            ):
                raise InputError(
                    f"{path} is not an IDX file: it starts with {magic!r}. Fetch it again"
                )
            header = file.read(4 * magic[3])
            if len(header) < 4 * magic[3]:
                raise InputError(f"{cut_off}: it ends inside its header. Fetch it again")
            shape, dtype = np.frombuffer(header, ">u4").tolist(), np.dtype(_TYPES[magic[2]])
            require_size(path, shape[0], math.prod(shape[1:]), dtype.itemsize)
            array = np.empty(shape, dtype)
            size = file.readinto(array.reshape(-1).view(np.uint8).data) + len(file.read(1))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{cut_off} ({error}). Fetch it again") from error
    if size != array.nbytes:
        found = f"{size:,}" if size < array.nbytes else "more"
        raise InputError(
            f"{cut_off}: its header promises {array.nbytes:,} bytes, and it has {found}. Fetch it again"
        )
    return array.astype(dtype.newbyteorder("="), copy=False)


def read_idx_folder(folder: Path) -> tuple[Rows, Rows | None]:
    """The training rows, and the test rows if the data set has any.

    Raises
    ------
    InputError
        If a file is missing or cut off, or the folder holds two data sets.
    """
    files: dict[tuple[str, str], Path] = {}
    for path in sorted(filter(is_idx, folder.iterdir())):
        if path.is_file() and (match := _NAME.search(path.name)):
            known = files.setdefault(
                (match[1].lower().replace("t10k", "test"), match[2].lower()), path
            )
            if known.name[: match.start()] != path.name[: match.start()]:
                raise InputError(
                    f"{folder} holds two data sets, {known.name} and {path.name}: give each its own folder"
                )

    def part(name: str) -> Rows:
        for kind, axes in ("images", 3), ("labels", 1):
            if (name, kind) not in files:
                raise InputError(
                    f"{folder} lacks {name.replace('test', 't10k')}-{kind}-idx{axes}-ubyte, gzipped or not: "
                    "fetch or unpack it"
                )
        return from_arrays(
            files[name, "images"], read_idx(files[name, "images"]), read_idx(files[name, "labels"])
        )

    training = part("train")
    # An unfinished download of a test file counts too: a split in its place would give a score on other rows.
    visible = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    if any(map(_TEST_FILE_BEGUN.search, visible)):
        return training, part("test")
    caution = f"{folder} has no test files (t10k-images and t10k-labels): if the data set has some, fetch them too"
    return replace(training, cautions=[caution]), None
