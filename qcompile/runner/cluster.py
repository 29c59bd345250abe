"""Runs points on dask workers. They share no disk: each gets the data once, and sends back the files that it made."""

import gc
import logging
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import dask
import distributed

from qcompile import __version__, progress
from qcompile.errors import InputError, RunError
from qcompile.machine import one_blas_thread, work_alone
from qcompile.runner.dispatch import ended
from qcompile.runner.models import experiment_for
from qcompile.runner.prepared_run import PreparedRun
from qcompile.runner.workspace import Workbench
from qcompile.spec.tables import Spec
from qcompile.store.atomic import atomic_file
from qcompile.store.files import Store, StoredFile

CONNECT_SECONDS = 10
_TASK_SECONDS = 0.5  # Short points travel together, up to about this much work.
_MOST_POINTS_A_TASK = 64
_NO_WORKER_SECONDS = 60
_STANDARD_ERROR = 2
_SHARED_WITH_PAID_RUNS = ("fits", "values")

Files = dict[StoredFile, bytes]
Finished = tuple[list[tuple[int, dict[str, str]]], Files, float]


class _Supplies(distributed.WorkerPlugin):
    """The data and backends of one run. dask also hands it to workers that join or restart later."""

    def __init__(self, prepared: PreparedRun, indices: list[int]) -> None:
        self.name, self.version, self.memory = f"qrun-{secrets.token_hex(6)}", __version__, 1
        self.begun_without_rounds = prepared.bench.begun_without_rounds
        self.data: dict[str, tuple[Any, Any, dict[int | None, Any]]] = {}
        shapes = {}
        for spec in (prepared.points[index].spec for index in indices):
            model = spec.model
            shapes[
                spec.data.model_dump_json(),
                model.kind,
                str(model.modules),
                model.qubits,
                str(spec.controls.pca),
            ] = spec
        for (text, *_), spec in shapes.items():
            experiment = experiment_for(spec, prepared.bench)
            encodings = self.data.setdefault(text, (spec.data, experiment.facts, {}))[2]
            for count in experiment.encoding_counts():
                encodings[count] = prepared.bench.encoding(
                    spec.data, count, stored=count == experiment.component_count
                )
            self.memory = max(self.memory, experiment.memory())
        self.backends = {
            key: backend
            for key, backend in prepared.bench.backends().items()
            if not (backend.chip and backend.chip.is_live)
        }

    def setup(self, worker: Any) -> None:
        limit = worker.memory_manager.memory_limit
        self.room = threading.Semaphore(
            max(1, int(0.6 * limit) // self.memory) if limit else 1 << 20
        )

    def bench(self, store: Store) -> Workbench:
        bench = Workbench(store, begun_without_rounds=self.begun_without_rounds)
        for settings, facts, encodings in self.data.values():
            bench.adopt(settings, facts, encodings)
        for key, backend in self.backends.items():
            bench.once(key, partial(backend.with_store, store if backend.store else None))
        return bench


def _pinned_files(prepared: PreparedRun, indices: list[int]) -> Files:
    """What these points have stored that a worker must go on from, since paid counts may depend on it."""
    files: Files = {}
    for index in indices:
        pinned = prepared.experiment(index).pinned_files()
        if all(prepared.store.is_whole(*file) for file in pinned):
            files |= {file: prepared.store.path(*file).read_bytes() for file in pinned}
    return files


def _keep(store: Store, files: Files) -> None:
    """Put files from another store into this one. Of an acquisition's, those that are whole here stay."""
    # A JSON file vouches for its neighbours, so it comes after them.
    for file in sorted(files, key=lambda file: file[-1].endswith(".json")):
        folder = file[0]
        if folder in ("analyses", "fits") or not store.is_whole(*file):
            with atomic_file(store.path(*file), durable=folder in _SHARED_WITH_PAID_RUNS) as stream:
                stream.write(files[file])


def _work(name: str, points: list[tuple[int, Spec]], given: Files) -> Finished:
    worker = distributed.get_worker()
    supplies = worker.plugins[name]
    if supplies.version != __version__:
        raise RunError(_wrong_version(worker.address, __version__, supplies.version))
    work_alone()
    started = time.perf_counter()
    # In dask's own scratch folder, which it clears even after a worker was killed.
    folder = Path(tempfile.mkdtemp(prefix="qrun-", dir=worker.local_directory)).resolve()
    try:
        with supplies.room, one_blas_thread():
            bench = supplies.bench(Store(folder))
            _keep(bench.store, given)
            ends = [(index, ended(experiment_for(spec, bench))) for index, spec in points]
        made = {
            path.relative_to(folder).parts: path
            for path in folder.rglob("*.*")
            if path.parent.name != "locks"
        }
        files = {file: path.read_bytes() for file, path in made.items() if file not in given}
        return ends, files, time.perf_counter() - started
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _wrong_version(worker: str, theirs: object, ours: str) -> str:
    return (
        f"the worker {worker} has qcompile {theirs}, and this machine has {ours}: install the same version on "
        "every worker"
    )


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def run(
        self, prepared: PreparedRun, indices: list[int], seconds_a_point: float | None
    ) -> Iterator[tuple[int, dict[str, str]]]:
        """Each point as it ends, once its files are in the store."""
        with progress.task("Sending the data to the workers"):
            self._client.register_plugin(
                supplies := _Supplies(prepared, indices), name=supplies.name
            )
        running: dict[Any, list[int]] = {}
        waiting, last_seen = indices[::-1], time.monotonic()
        try:
            while waiting or running:
                threads = sum(self._client.nthreads().values())
                last_seen = time.monotonic() if threads else last_seen
                if time.monotonic() - last_seen > _NO_WORKER_SECONDS:
                    raise RunError(
                        f"the cluster has had no worker for {_NO_WORKER_SECONDS} s: start some"
                    )
                while waiting and len(running) < 2 * max(threads, 1):
                    size = min(
                        _MOST_POINTS_A_TASK,
                        int(_TASK_SECONDS / (seconds_a_point or 1)),
                        len(waiting) // (4 * max(threads, 1)),
                    )
                    batch = [waiting.pop() for _ in range(max(1, size))]
                    points = [(index, prepared.points[index].spec) for index in batch]
                    task = partial(_work, supplies.name, points, _pinned_files(prepared, batch))
                    running[self._client.submit(task, pure=False)] = batch
                try:
                    finished = distributed.wait(
                        list(running), timeout=2, return_when="FIRST_COMPLETED"
                    ).done
                except TimeoutError:
                    continue
                for future in finished:
                    ends, files, seconds = self._result(future, running.pop(future))
                    seconds_a_point = max(seconds / len(ends), 0.8 * (seconds_a_point or 0))
                    _keep(prepared.store, files)
                    yield from ends
            self._client.unregister_worker_plugin(supplies.name)
        except (OSError, distributed.CancelledError) as error:
            raise RunError(f"the connection to the scheduler was lost ({error})") from error

    @staticmethod
    def _result(future: Any, batch: list[int]) -> Finished:
        try:
            return future.result()
        except distributed.KilledWorker:
            return (
                [
                    (
                        index,
                        {
                            "error": "it stopped every worker that tried it, perhaps for want of memory"
                        },
                    )
                    for index in batch
                ],
                {},
                1.0,
            )


@contextmanager
def _without_standard_error() -> Iterator[None]:
    """Processes that start inside keep it so."""
    saved = os.dup(_STANDARD_ERROR)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        yield
    finally:
        os.dup2(saved, _STANDARD_ERROR)
        os.close(saved)


def _local_cluster(workers: int) -> Any:
    # Ctrl-C reaches the workers too, and each would print a traceback. Their real errors come back with their tasks.
    with _without_standard_error():
        return distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        )


@contextmanager
def _local_client(workers: int) -> Iterator[Any]:
    unwatched = {
        "distributed.worker.profile.enabled": False,
        "distributed.admin.system-monitor.gil.enabled": False,
    }
    with (
        dask.config.set(unwatched),
        _local_cluster(workers) as cluster,
        distributed.Client(cluster) as client,
    ):
        # Scanning the libraries' million objects would cost each worker a second at its start and another at its end.
        client.run(gc.set_threshold, 200_000, 20, 100)
        yield client
        with suppress(OSError):  # A worker may have died.
            client.run(gc.freeze)


@contextmanager
def connect(scheduler: str | None, workers: int) -> Iterator[Cluster]:
    """To a scheduler, or else to that many new one-thread processes on this machine."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        with progress.task(
            f"Connecting to {scheduler}" if scheduler else f"Starting {workers} workers"
        ):
            try:
                if scheduler:
                    client = stack.enter_context(
                        distributed.Client(scheduler, timeout=CONNECT_SECONDS)
                    )
                else:
                    client = stack.enter_context(_local_client(workers))
                client.wait_for_workers(1, timeout=3 * CONNECT_SECONDS)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"no dask scheduler with a worker answers at {scheduler or 'this machine'} ({error}): check the "
                    "address, and that `dask scheduler` and `dask worker` run"
                ) from None
            # A lambda travels by value, so it also runs on a worker that has another version or none.
            versions = client.run(lambda: __import__("qcompile").__version__, on_error="return")
        for worker, version in versions.items():
            if version != __version__:
                raise InputError(
                    _wrong_version(
                        worker,
                        "missing" if isinstance(version, Exception) else version,
                        __version__,
                    )
                )
        yield Cluster(client)
