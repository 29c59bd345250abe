"""What a dask worker does. Workers share no disk: each gets the data once, and returns files."""

import secrets
import shutil
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import distributed

from qcompile import __version__
from qcompile.errors import RunError
from qcompile.machine import one_blas_thread, work_alone
from qcompile.runner.point import Point
from qcompile.runner.prepared_run import PreparedRun
from qcompile.runner.workspace import Given, Workspace, data_name
from qcompile.spec.tables import Spec
from qcompile.store.atomic import atomic_file
from qcompile.store.files import Store, StoredFile
from qcompile.store.runs import Ending

_USABLE_MEMORY = 0.6  # of a worker's limit
_ANY_NUMBER = 1 << 20
_REPLACED_FOLDERS = ("analyses", "fits")
_FOLDERS_THAT_PAID_RUNS_USE = ("fits", "values")

Files = dict[StoredFile, bytes]


class Finished(NamedTuple):
    """What a worker sends back for some points."""

    endings: list[tuple[int, Ending]]  # with each point's index
    files: Files
    seconds: float


class Supplies(distributed.WorkerPlugin):
    """The data, circuits and backends of a run. dask also hands them to workers that join later."""

    def __init__(self, prepared: PreparedRun, indices: list[int]) -> None:
        workspace = prepared.workspace
        facts = {}
        wanted = {}
        for index in indices:
            settings = prepared.points[index].spec.data
            name = data_name(settings)
            facts[name] = workspace.facts(settings)
            counts = prepared.checked[index].component_counts
            for count in counts:
                is_the_models = count == counts[0]
                wanted[name, count, is_the_models] = settings
        preprocessings = {
            (name, count): workspace.preprocessing(settings, count, stored=is_the_models)
            for (name, count, is_the_models), settings in wanted.items()
        }
        offline_backends = {
            key: backend
            for key, backend in workspace.backends.items()
            if not (backend.chip and backend.chip.is_live)
        }

        self.name = f"qrun-{secrets.token_hex(6)}"
        self.version = __version__
        self.memory = max(1, *(prepared.checked[index].memory for index in indices))
        self.given = Given(
            facts=facts,
            preprocessings=preprocessings,
            circuit_files=workspace.circuit_files,
            backends=offline_backends,
            begun_in_format_1=workspace.begun_in_format_1,
        )

    def setup(self, worker: Any) -> None:
        """Called on each worker, which then takes no more points at once than its memory holds."""
        limit = worker.memory_manager.memory_limit
        points_at_once = int(_USABLE_MEMORY * limit) // self.memory if limit else _ANY_NUMBER
        self.room = threading.Semaphore(max(1, points_at_once))


def work(supplies_name: str, points: list[tuple[int, Spec]], given_files: Files) -> Finished:
    """Run points on a worker, in a store of their own that starts with the given files."""
    worker = distributed.get_worker()
    supplies = worker.plugins[supplies_name]
    if supplies.version != __version__:
        raise RunError(wrong_version(worker.address, __version__, supplies.version))
    work_alone()
    started = time.perf_counter()
    # It lies in dask's own scratch folder, which is cleared even after a worker was killed.
    folder = Path(tempfile.mkdtemp(prefix="qrun-", dir=worker.local_directory)).resolve()
    try:
        with supplies.room, one_blas_thread():
            workspace = Workspace(Store(folder), supplies.given)
            add_files(workspace.store, given_files)
            endings = [(index, Point(spec, workspace).run_in_sweep()) for index, spec in points]
        new_files = {}
        for path in folder.rglob("*.*"):
            file = path.relative_to(folder).parts
            if path.parent.name != "locks" and file not in given_files:
                new_files[file] = path.read_bytes()
        return Finished(endings, new_files, time.perf_counter() - started)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def add_files(store: Store, files: Files) -> None:
    """Put another store's files into this one. Of an acquisition's, those that are whole stay."""
    # A JSON file vouches for its neighbours, so it comes after them.
    for file in sorted(files, key=lambda file: file[-1].endswith(".json")):
        folder = file[0]
        if folder in _REPLACED_FOLDERS or not store.is_whole(*file):
            durable = folder in _FOLDERS_THAT_PAID_RUNS_USE
            with atomic_file(store.path(*file), durable=durable) as stream:
                stream.write(files[file])


def wrong_version(worker: str, theirs: object, ours: str) -> str:
    """The message for a worker that has another version of qcompile."""
    return (
        f"the worker {worker} has qcompile {theirs}, and this machine has {ours}: install the "
        "same version on every worker"
    )
