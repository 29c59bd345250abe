"""Where a run's files lie, and how a run is found from what the user typed."""

from pathlib import Path

from qcompile.errors import InputError
from qcompile.store.files import Store, StoredFile


def point_file(key: str) -> StoredFile:
    """How a point ended. It is named by what decides the point, so every run that has that point shares it."""
    return "points", f"{key}.json"


def data_files(key: str) -> list[StoredFile]:
    """The description of a data set's facts, and their arrays."""
    return _pair("data", key)


def analysis_files(key: str) -> list[StoredFile]:
    """A point's results, and its model."""
    return _pair("analyses", key)


def fit_files(key: str) -> list[StoredFile]:
    """The histories of a circuit's training, and its weights."""
    return _pair("fits", key)


def encoding_file(key: str) -> StoredFile:
    """The fitted preprocessing, with all rows' components."""
    return "encodings", f"{key}.npz"


def _pair(folder: str, key: str) -> list[StoredFile]:
    return [(folder, f"{key}.json"), (folder, f"{key}.npz")]


def split_point(name: str) -> tuple[str, int | None]:
    """RUN:K names point K of a sweep."""
    run, colon, index = name.rpartition(":")
    return (run, int(index)) if colon and index.isdecimal() else (name, None)


def manifests(store: Store) -> dict[str, Path]:
    """By the ids of the store's runs."""
    paths = {run: store.path("runs", run, "manifest.json") for run in store.names("runs")}
    return {run: path for run, path in paths.items() if path.exists()}


def find_run(store: Store, name: str) -> tuple[Store, str]:
    """From an id, the start of one, "last", or the path of a run's folder in any store."""
    folder = Path(name.removesuffix("manifest.json")).resolve()
    if folder.parent.name == "runs" and (folder / "manifest.json").exists():
        return Store(folder.parent.parent), folder.name
    runs = manifests(store)
    if name == "last" and runs:
        return store, max(runs, key=lambda run: runs[run].stat().st_mtime_ns)
    found = [run for run in runs if name and run.startswith(name)]
    if len(found) != 1:
        problem = f"{len(found)} runs start with" if found else "no run is called"
        raise InputError(f"{problem} {name!r} in {store.root}: see qrun list, or pass --store")
    return store, found[0]
