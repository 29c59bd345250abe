"""A folder of JSON, NumPy and QPY files.

Each file is written whole or not at all, and reading one runs no code.
"""

import json
import os
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import platformdirs

from qcompile import progress
from qcompile.errors import InputError, RunError
from qcompile.store.atomic import atomic_file, cannot_write, flush_folders

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

# The format that every JSON file states. In format 2, stored preprocessing may hold tail maps,
# which a reader of format 1 would pass over.
FORMAT = 2
QPY_VERSION = 17

_VALID_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_LONGEST_CAUSE = 80  # characters of a parser's complaint that a message quotes
_REMEMBERED_CHECKS = 4096

_JSON_DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError)
# NumPy and zipfile parse a header before they check it, so a wrong byte there raises whatever the
# parser met.
_ARRAY_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    TypeError,
    RuntimeError,
    SyntaxError,
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
)

# A file's place in a store: its folders, then its name.
StoredFile = tuple[str, ...]


class DamagedFileError(RunError):
    """A stored file is missing, or cannot be read.

    Parameters
    ----------
    path
        The file.
    cause
        What went wrong, as an exception or in words.
    way_out
        What the user can do. The default promises a rebuild, so a caller who knows better gives
        another.
    """

    def __init__(
        self, path: Path, cause: object, way_out: str = "submit the run again to rebuild it"
    ) -> None:
        self.path = path
        one_line = " ".join(str(cause).split())
        self.cause = one_line[:_LONGEST_CAUSE]
        self._way_out = way_out
        super().__init__(f"{path} is missing or damaged ({self.cause}): {way_out}")

    def __reduce__(self) -> tuple[type, tuple[Path, str, str]]:
        # By default, unpickling would pass only the message to __init__.
        return type(self), (self.path, self.cause, self._way_out)

    def with_way_out(self, way_out: str) -> DamagedFileError:
        """Return the same error with other advice, for a file that a submit may not rebuild."""
        return DamagedFileError(self.path, self.cause, way_out)


class Store:
    """The folder that holds runs, counts and all else that is kept between processes.

    Methods take a file's place as `*parts`: its folders, and then its name. A `read_` method raises
    `DamagedFileError` for a missing or damaged file. A `find_` method returns None instead, which
    suits what can be made again. A write or removal that is `durable` survives a power cut.

    Parameters
    ----------
    root
        The folder, or a store on it. The default is the variable QRUN_STORE, or else qrun's folder
        among the user's data. It is made on the first write.

    Attributes
    ----------
    root
        The folder's absolute path.
    """

    def __init__(self, root: str | os.PathLike[str] | Store | None = None) -> None:
        given = root.root if isinstance(root, Store) else root
        folder = given or os.environ.get("QRUN_STORE") or platformdirs.user_data_dir("qrun")
        self.root: Path = Path(folder).expanduser().resolve()

    def path(self, *parts: str) -> Path:
        """Return the path of a file or folder in the store, whether or not it exists.

        Raises
        ------
        InputError
            If a part is not a plain name, or is a symbolic link. Names may come from someone else's
            record, so none may lead outside the store.
        """
        for part in parts:
            if not isinstance(part, str) or not _VALID_NAME.fullmatch(part):
                raise InputError(f"{part!r} is not a name that the store {self.root} could hold")
        # This is several times quicker than pathlib, and sweeps call it often.
        path = os.path.join(self.root, *parts)  # noqa: PTH118
        if os.path.realpath(path) != path:
            raise InputError(
                f"{path} is reached through a symbolic link, which a store may not hold: "
                "copy the files"
            )
        return Path(path)

    def names(self, *folder: str) -> list[str]:
        """Return the sorted names in a folder, without files that are still being written."""
        path = self.path(*folder)
        if not path.is_dir():
            return []
        return sorted(entry.name for entry in os.scandir(path) if _VALID_NAME.fullmatch(entry.name))

    def write_json(self, document: Mapping[str, Any], *parts: str, durable: bool = False) -> None:
        """Write a document, with this release's format under the key "format"."""
        with atomic_file(self.path(*parts), durable) as file:
            text = json.dumps({"format": FORMAT, **document}, allow_nan=False)
            file.write(text.encode())

    def read_json(self, *parts: str) -> dict[str, Any]:
        """Return a document without its key "format". A newer format raises `InputError`."""
        path = self.path(*parts)
        try:
            document = json.loads(path.read_bytes())
            version = int(document.pop("format"))
        except _JSON_DAMAGE as error:
            raise DamagedFileError(path, error) from error
        if version > FORMAT:
            raise InputError(
                f"{path} has record format {version}, and this release reads up to {FORMAT}: "
                "upgrade qcompile"
            )
        return document

    def find_json(self, *parts: str) -> dict[str, Any] | None:
        """Return a document, or None if its file is missing or damaged."""
        try:
            return self.read_json(*parts)
        except DamagedFileError:
            return None

    def write_arrays(self, arrays: Mapping[str, Any], *parts: str, durable: bool = False) -> None:
        """Write named arrays as an uncompressed .npz file."""
        with atomic_file(self.path(*parts), durable) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def read_arrays(self, *parts: str) -> dict[str, np.ndarray]:
        """Return the arrays of an .npz file, by name."""
        path = self.path(*parts)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
        except _ARRAY_DAMAGE as error:
            raise DamagedFileError(path, error) from error

    def find_arrays(self, *parts: str) -> dict[str, np.ndarray] | None:
        """Return the arrays of an .npz file, or None if it is missing or damaged."""
        try:
            return self.read_arrays(*parts)
        except DamagedFileError:
            return None

    def write_circuit(self, circuit: QuantumCircuit, *parts: str, durable: bool = False) -> None:
        """Write a circuit as a QPY file, keeping the units of its delays."""
        from qiskit import qpy

        from qcompile.store.qpy_delays import with_delays_noted

        with atomic_file(self.path(*parts), durable) as file:
            qpy.dump(with_delays_noted(circuit), file, version=QPY_VERSION)

    def read_circuit(self, *parts: str) -> QuantumCircuit:
        """Return the circuit that `write_circuit` wrote."""
        from qiskit import qpy

        from qcompile.store.qpy_delays import restore_delays

        path = self.path(*parts)
        try:
            with path.open("rb") as file:
                circuit = qpy.load(file)[0]
        except Exception as error:  # QPY raises whatever its parser met.
            raise DamagedFileError(path, error) from error
        restore_delays(circuit)
        return circuit

    def is_whole(self, *parts: str) -> bool:
        """Return whether a JSON, NumPy or QPY file exists and can be read.

        The answer is remembered until the file changes, since many points of a sweep may share it.
        """
        try:
            status = self.path(*parts).stat()
        except OSError:
            return False
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        return _is_readable(self.root, parts, stamp)

    def checksum(self, *parts: str) -> int | None:
        """Return the CRC-32 of a file's bytes, or None if there is no such file."""
        path = self.path(*parts)
        return zlib.crc32(path.read_bytes()) if path.is_file() else None

    def remove(self, *parts: str, durable: bool = False) -> None:
        """Delete a file, if it is there."""
        path = self.path(*parts)
        path.unlink(missing_ok=True)
        if durable:
            flush_folders(path)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold the lock of this name, waiting first for any other process that has it.

        The system frees a lock if its process dies.
        """
        import filelock

        path = self._lock_path(name)
        lock = filelock.FileLock(path)
        try:
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                with progress.task("Waiting for another process that has the same work"):
                    lock.acquire()
        except OSError as error:
            raise cannot_write(path, error) from error
        try:
            yield
        finally:
            lock.release()

    def is_locked(self, name: str) -> bool:
        """Return whether some process holds the lock of this name."""
        import filelock

        path = self._lock_path(name)
        if not path.exists():
            return False
        try:
            with filelock.FileLock(path, blocking=False):
                return False
        except filelock.Timeout:
            return True
        except OSError:  # The store may be read-only.
            return False

    def _lock_path(self, name: str) -> Path:
        return self.path("locks", f"{name}.lock")


# Whatever a `Store` can be made from.
StoreLike = Store | str | os.PathLike[str] | None


@lru_cache(_REMEMBERED_CHECKS)
def _is_readable(root: Path, parts: StoredFile, stamp: tuple[int, ...]) -> bool:
    """Try to read a file. `stamp` changes with the file, so that no cached answer outlives it."""
    store = Store(root)
    readers = {".json": store.read_json, ".npz": store.read_arrays, ".qpy": store.read_circuit}
    read = readers[Path(parts[-1]).suffix]
    try:
        read(*parts)
    except DamagedFileError:
        return False
    return True
