"""Where a run's files lie, and how a run is found from what the user typed."""

from pathlib import Path
from typing import TypedDict

from qcompile.errors import InputError
from qcompile.store.files import Store, StoredFile

_MANIFEST = "manifest.json"


class Ending(TypedDict, total=False):
    """How a point ended, as its `point_file` holds it."""

    analysis: str  # the key of its results
    acquisition: str  # the key of what it ran, or has begun to run
    partial: str  # is there if the analysis used only some of the rows
    error: str


def manifest_file(run: str) -> StoredFile:
    """A run's spec, state and points."""
    return "runs", run, _MANIFEST


def point_file(key: str) -> StoredFile:
    """How a point ended. It is named by what decides the point, so runs share it."""
    return "points", f"{key}.json"


def data_files(key: str) -> list[StoredFile]:
    """The description of a data set's facts, and their arrays."""
    return _document_and_arrays("data", key)


def analysis_files(key: str) -> list[StoredFile]:
    """A point's results, and its model."""
    return _document_and_arrays("analyses", key)


def fit_files(key: str) -> list[StoredFile]:
    """The histories of a circuit's training, and its weights."""
    return _document_and_arrays("fits", key)


def preprocessing_file(key: str) -> StoredFile:
    """The fitted standardisation and projection, with all rows' components."""
    return "encodings", f"{key}.npz"


def circuit_file(key: str) -> StoredFile:
    """A user's circuit, as its file had it."""
    return "circuits", f"{key}.qpy"


def _document_and_arrays(folder: str, key: str) -> list[StoredFile]:
    return [(folder, f"{key}.json"), (folder, f"{key}.npz")]


def split_point(name: str) -> tuple[str, int | None]:
    """A run's name, and K if the name is RUN:K, which means point K of a sweep."""
    run, colon, index = name.rpartition(":")
    if colon and index.isdecimal():
        return run, int(index)
    return name, None


def manifests(store: Store) -> dict[str, Path]:
    """The path of each run's manifest, by the run's id."""
    paths = {run: store.path(*manifest_file(run)) for run in store.names("runs")}
    return {run: path for run, path in paths.items() if path.exists()}


def find_run(store: Store, name: str) -> tuple[Store, str]:
    """A run's store and id, from an id, its start, "last", or the path of a run's folder."""
    folder = Path(name.removesuffix(_MANIFEST)).resolve()
    if folder.parent.name == "runs" and (folder / _MANIFEST).exists():
        return Store(folder.parent.parent), folder.name
    runs = manifests(store)
    if name == "last" and runs:
        return store, max(runs, key=lambda run: runs[run].stat().st_mtime_ns)
    found = [run for run in runs if name and run.startswith(name)]
    if len(found) != 1:
        problem = f"{len(found)} runs start with" if found else "no run is called"
        raise InputError(f"{problem} {name!r} in {store.root}: see qrun list, or pass --store")
    return store, found[0]
