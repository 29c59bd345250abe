"""Reads NumPy's .npz and .npy files."""

import itertools
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qcompile.data.limits import require_memory_to_read
from qcompile.data.rows import Rows, SourceRows, from_arrays
from qcompile.errors import InputError

# What the arrays may be called, in order of preference.
_FEATURE_NAMES = ("x", "data", "features", "images", "arr_0")
_LABEL_NAMES = ("y", "target", "labels", "label", "arr_1")
# The forms that such a name takes in each part of a split.
_TRAINING_FORMS = ("{}_train", "train_{}", "{}")
_TEST_FORMS = ("{}_test", "test_{}")


def read_arrays(path: Path) -> SourceRows:
    """Return the rows in a NumPy file, and its test rows if it has a split of its own.

    Raises
    ------
    InputError
        If the file is damaged, holds Python objects, or has no array that is named as features are.
    """
    arrays = _load(path)
    rows = _find_rows(path, arrays, _TRAINING_FORMS)
    if rows is None:
        found = ", ".join(arrays) or "nothing"
        raise InputError(
            f"{path} holds {found}: name the arrays X and y, or X_train, y_train, X_test and y_test"
        )
    return SourceRows(rows, _find_rows(path, arrays, _TEST_FORMS))


def _load(path: Path) -> dict[str, np.ndarray]:
    """Return the file's arrays by their names in lower case. That of a .npy file is called x."""
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"x": loaded}
            unpacked_size = sum(member.file_size for member in loaded.zip.infolist())
            require_memory_to_read(path, 2 * unpacked_size)
            return {name.lower(): np.asarray(loaded[name]) for name in loaded.files}
    except InputError:  # It is a ValueError too, and already has its message.
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it is damaged or holds Python objects" if "pickle" in str(error) else str(error)
        raise InputError(
            f"cannot read {path} ({cause}): save numbers or text with numpy.savez"
        ) from error


def _find_rows(path: Path, arrays: dict[str, np.ndarray], forms: Sequence[str]) -> Rows | None:
    """Return the rows whose arrays are named in one of these forms, if there are any."""
    features = _find_array(arrays, _FEATURE_NAMES, forms)
    if features is None:
        return None
    labels = _find_array(arrays, _LABEL_NAMES, forms)
    return from_arrays(path, features, labels)


def _find_array(
    arrays: dict[str, np.ndarray], names: Sequence[str], forms: Sequence[str]
) -> np.ndarray | None:
    """Return the array under the first of these names that is there, in any of these forms."""
    for name, form in itertools.product(names, forms):
        key = form.format(name)
        if key in arrays:
            return arrays[key]
    return None
