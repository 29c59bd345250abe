"""NumPy's .npz and .npy files."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from qcompile.data.rows import Rows, from_arrays
from qcompile.errors import InputError
from qcompile.machine import require_memory

_FEATURE_NAMES = ("x", "data", "features", "images", "arr_0")
_LABEL_NAMES = ("y", "target", "labels", "label", "arr_1")


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"x": loaded}
            unpacked = sum(member.file_size for member in loaded.zip.infolist())
            require_memory(2 * unpacked, f"reading {path}", "pass a part of it")
            return {name.lower(): np.asarray(loaded[name]) for name in loaded.files}
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it is damaged or holds Python objects" if "pickle" in str(error) else error
        raise InputError(
            f"cannot read {path} ({cause}): save numbers or text with numpy.savez"
        ) from error


def read_arrays(path: Path) -> tuple[Rows, Rows | None]:
    """The rows, and the test rows if the file has a split of its own."""
    arrays = _load(path)

    def part(*patterns: str) -> Rows | None:
        features, labels = (
            next(
                (
                    arrays[key]
                    for name in names
                    for form in patterns
                    if (key := form.format(name)) in arrays
                ),
                None,
            )
            for names in (_FEATURE_NAMES, _LABEL_NAMES)
        )
        return None if features is None else from_arrays(path, features, labels)

    rows = part("{}_train", "train_{}", "{}")
    if rows is None:
        raise InputError(
            f"{path} holds {', '.join(arrays) or 'nothing'}: name the arrays X and y, or X_train, y_train, "
            "X_test and y_test"
        )
    return rows, part("{}_test", "test_{}")
