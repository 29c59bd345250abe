"""A folder of JSON, NumPy and QPY files. Each is written whole or not at all, and reading one runs no code."""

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

FORMAT = 2  # Encodings may hold tail maps, which a reader of format 1 would pass over.
QPY_VERSION = 17
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
# NumPy and zipfile parse a header before they check it, so a wrong byte there raises whatever the parser met.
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
_REMEMBERED_CHECKS = 4096

# A file's place in a store: its folders, then its name.
StoredFile = tuple[str, ...]


class DamagedFileError(RunError):
    """A stored file cannot be read. The way out promises a rebuild unless the caller, who knows better, gives one."""

    def __init__(
        self, path: Path, cause: object, way_out: str = "submit the run again to rebuild it"
    ) -> None:
        self.path = path
        self.cause = " ".join(str(cause).split())[:80]
        super().__init__(f"{path} is missing or damaged ({self.cause}): {way_out}")

    def with_way_out(self, way_out: str) -> "DamagedFileError":
        """The same damage, for a file that another submit may not rebuild."""
        return DamagedFileError(self.path, self.cause, way_out)


class Store:
    def __init__(self, root: "str | os.PathLike[str] | Store | None" = None) -> None:
        given = root.root if isinstance(root, Store) else root
        self.root: Path = Path(
            given or os.environ.get("QRUN_STORE") or platformdirs.user_data_dir("qrun")
        ).expanduser()
        self.root = self.root.resolve()

    def path(self, *parts: str) -> Path:
        """Names may come from someone else's record, so none may lead outside the store."""
        for part in parts:
            if not isinstance(part, str) or not _NAME.fullmatch(part):
                raise InputError(f"{part!r} is not a name that the store {self.root} could hold")
        path = os.path.join(self.root, *parts)  # noqa: PTH118 - several times quicker, and sweeps call this often
        if os.path.realpath(path) != path:
            raise InputError(
                f"{path} is reached through a symbolic link, which a store may not hold: copy the files"
            )
        return Path(path)

    def names(self, *folder: str) -> list[str]:
        path = self.path(*folder)
        return (
            sorted(entry.name for entry in os.scandir(path) if _NAME.fullmatch(entry.name))
            if path.is_dir()
            else []
        )

    def write_json(self, document: Mapping[str, Any], *parts: str, durable: bool = False) -> None:
        with atomic_file(self.path(*parts), durable) as file:
            file.write(json.dumps({"format": FORMAT, **document}, allow_nan=False).encode())

    def read_json(self, *parts: str) -> dict[str, Any]:
        path = self.path(*parts)
        try:
            document = json.loads(path.read_bytes())
            version = int(document.pop("format"))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedFileError(path, error) from error
        if version > FORMAT:
            raise InputError(
                f"{path} has record format {version}, and this release reads up to {FORMAT}: upgrade qcompile"
            )
        return document

    def find_json(self, *parts: str) -> dict[str, Any] | None:
        """For what can be made again: a damaged file counts as absent."""
        try:
            return self.read_json(*parts)
        except DamagedFileError:
            return None

    def write_arrays(self, arrays: Mapping[str, Any], *parts: str, durable: bool = False) -> None:
        with atomic_file(self.path(*parts), durable) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def read_arrays(self, *parts: str) -> dict[str, np.ndarray]:
        path = self.path(*parts)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
        except _ARRAY_DAMAGE as error:
            raise DamagedFileError(path, error) from error

    def find_arrays(self, *parts: str) -> dict[str, np.ndarray] | None:
        try:
            return self.read_arrays(*parts)
        except DamagedFileError:
            return None

    def write_circuit(self, circuit: "QuantumCircuit", *parts: str, durable: bool = False) -> None:
        from qiskit import qpy

        from qcompile.store.qpy_delays import with_delays_noted

        with atomic_file(self.path(*parts), durable) as file:
            qpy.dump(with_delays_noted(circuit), file, version=QPY_VERSION)

    def read_circuit(self, *parts: str) -> "QuantumCircuit":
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
        """Whether a JSON, NumPy or QPY file can be read. One that many points share is read once while it stays."""
        try:
            status = self.path(*parts).stat()
        except OSError:
            return False
        return _is_readable(self.root, parts, (status.st_ino, status.st_size, status.st_mtime_ns))

    def checksum(self, *parts: str) -> int | None:
        """The CRC-32 of a file's bytes, or None if there is no such file."""
        path = self.path(*parts)
        return zlib.crc32(path.read_bytes()) if path.is_file() else None

    def remove(self, *parts: str, durable: bool = False) -> None:
        """Delete a file, if it is there. After a `durable` removal, no power cut brings it back."""
        path = self.path(*parts)
        path.unlink(missing_ok=True)
        if durable:
            flush_folders(path)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Held by one process at a time. The system frees it if that process dies."""
        import filelock

        path = self.path("locks", f"{name}.lock")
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
        import filelock

        path = self.path("locks", f"{name}.lock")
        if not path.exists():
            return False
        try:
            with filelock.FileLock(path, blocking=False):
                return False
        except OSError as error:
            return isinstance(error, filelock.Timeout)


@lru_cache(_REMEMBERED_CHECKS)
def _is_readable(root: Path, parts: StoredFile, stamp: tuple[int, ...]) -> bool:
    """The stamp changes with the file, so that no answer outlives it."""
    store = Store(root)
    readers = {".json": store.read_json, ".npz": store.read_arrays, ".qpy": store.read_circuit}
    try:
        readers[Path(parts[-1]).suffix](*parts)
    except DamagedFileError:
        return False
    return True


StoreLike = Store | str | os.PathLike[str] | None
