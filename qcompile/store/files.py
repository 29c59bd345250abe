"""A folder of JSON, NumPy and QPY files. Each is written whole or not at all, and reading one runs no code."""

import json
import os
import re
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import platformdirs

from qcompile import progress
from qcompile.errors import InputError, RunError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

FORMAT = 1
QPY_VERSION = 17
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


class DamagedFileError(RunError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is missing or damaged ({' '.join(str(cause).split())[:80]}): submit the run again to rebuild it"
        )


@contextmanager
def atomic_file(path: Path, durable: bool = False) -> Iterator[IO[bytes]]:
    """A file that takes its name only once it is whole. A `durable` one also survives a power cut."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def _cannot_write(path: Path, error: OSError) -> RunError:
    return RunError(f"cannot write {path}: {error.strerror}. Make room or choose another folder, then run again")


class Store:
    def __init__(self, root: "str | os.PathLike[str] | Store | None" = None) -> None:
        given = root.root if isinstance(root, Store) else root
        self.root: Path = Path(given or os.environ.get("QRUN_STORE") or platformdirs.user_data_dir("qrun")).expanduser()
        self.root = self.root.resolve()

    def path(self, *parts: str) -> Path:
        """Names may come from someone else's record, so none may lead outside the store."""
        for part in parts:
            if not isinstance(part, str) or not _NAME.fullmatch(part):
                raise InputError(f"{part!r} is not a name that the store {self.root} could hold")
        path = os.path.join(self.root, *parts)  # noqa: PTH118 - several times quicker, and sweeps call this often
        if os.path.realpath(path) != path:
            raise InputError(f"{path} is reached through a symbolic link, which a store may not hold: copy the files")
        return Path(path)

    def names(self, *folder: str) -> list[str]:
        path = self.path(*folder)
        return sorted(entry.name for entry in os.scandir(path) if _NAME.fullmatch(entry.name)) if path.is_dir() else []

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

    def write_arrays(self, arrays: Mapping[str, Any], *parts: str, durable: bool = False, keep: bool = False) -> None:
        """With `keep`, the name is a hash of the content, so a file that is there is left."""
        if keep and self.path(*parts).exists():
            return
        with atomic_file(self.path(*parts), durable) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def read_arrays(self, *parts: str) -> dict[str, np.ndarray]:
        path = self.path(*parts)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
        except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
            raise DamagedFileError(path, error) from error

    def find_arrays(self, *parts: str) -> dict[str, np.ndarray] | None:
        try:
            return self.read_arrays(*parts)
        except DamagedFileError:
            return None

    def write_circuit(self, circuit: "QuantumCircuit", *parts: str, durable: bool = False) -> None:
        from qiskit import qpy

        with atomic_file(self.path(*parts), durable) as file:
            qpy.dump(circuit, file, version=QPY_VERSION)

    def read_circuit(self, *parts: str) -> "QuantumCircuit":
        from qiskit import qpy

        path = self.path(*parts)
        try:
            with path.open("rb") as file:
                return qpy.load(file)[0]
        except Exception as error:  # QPY raises whatever its parser met.
            raise DamagedFileError(path, error) from error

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
            raise _cannot_write(path, error) from error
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


StoreLike = Store | str | os.PathLike[str] | None
