"""Connects to a dask cluster or starts one, and deals a run's points out to its workers."""

import gc
import logging
import os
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
from qcompile.runner.prepared_run import PreparedRun
from qcompile.runner.worker import Files, Finished, Supplies, add_files, work, wrong_version
from qcompile.store.runs import Ending, fit_files

CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 60
_POLL_SECONDS = 2
_TASK_SECONDS = 0.5  # Short points travel together, up to about this much work.
_MOST_POINTS_A_TASK = 64
_TASKS_A_THREAD = 2  # that are sent ahead, so that no thread waits for its next
_SHARES_A_THREAD = 4  # of the points that are left, so that the threads end together
_PACE_MEMORY = 0.8  # A slow point keeps the tasks small for a while.
_STANDARD_ERROR = 2
_KILLED = "it stopped every worker that tried it, perhaps for want of memory"


class Cluster:
    """A dask client whose workers have our version."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def run(
        self, prepared: PreparedRun, indices: list[int], seconds_a_point: float | None
    ) -> Iterator[tuple[int, Ending]]:
        """Give each point's index as it ends, once its files are in the store."""
        with progress.task("Sending the data to the workers"):
            supplies = Supplies(prepared, indices)
            self._client.register_plugin(supplies, name=supplies.name)
        try:
            yield from self._deal_out(prepared, supplies.name, indices, seconds_a_point)
            self._client.unregister_worker_plugin(supplies.name)
        except (OSError, distributed.CancelledError) as error:
            raise RunError(f"the connection to the scheduler was lost ({error})") from error

    def _deal_out(
        self,
        prepared: PreparedRun,
        supplies_name: str,
        indices: list[int],
        seconds_a_point: float | None,
    ) -> Iterator[tuple[int, Ending]]:
        waiting = indices[::-1]
        running: dict[Any, list[int]] = {}  # each future's points
        last_seen_worker = time.monotonic()
        while waiting or running:
            threads = sum(self._client.nthreads().values())
            if threads:
                last_seen_worker = time.monotonic()
            elif time.monotonic() - last_seen_worker > _NO_WORKER_SECONDS:
                raise RunError(
                    f"the cluster has had no worker for {_NO_WORKER_SECONDS} s: start some"
                )
            threads = max(threads, 1)

            while waiting and len(running) < _TASKS_A_THREAD * threads:
                size = _batch_size(len(waiting), threads, seconds_a_point)
                batch = [waiting.pop() for _ in range(size)]
                points = [(index, prepared.points[index].spec) for index in batch]
                task = partial(work, supplies_name, points, _stored_weights(prepared, batch))
                running[self._client.submit(task, pure=False)] = batch

            for future in _finished(list(running)):
                finished = _result(future, running.pop(future))
                latest_pace = finished.seconds / len(finished.endings)
                seconds_a_point = max(latest_pace, _PACE_MEMORY * (seconds_a_point or 0))
                add_files(prepared.store, finished.files)
                yield from finished.endings


@contextmanager
def connect(scheduler: str | None, workers: int) -> Iterator[Cluster]:
    """Connect to a scheduler, or else to that many new one-thread processes on this machine."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    doing = f"Connecting to {scheduler}" if scheduler else f"Starting {workers} workers"
    with ExitStack() as stack:
        with progress.task(doing):
            try:
                if scheduler:
                    connection = distributed.Client(scheduler, timeout=CONNECT_SECONDS)
                else:
                    connection = _local_client(workers)
                client = stack.enter_context(connection)
                client.wait_for_workers(1, timeout=3 * CONNECT_SECONDS)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"no dask scheduler with a worker answers at {scheduler or 'this machine'} "
                    f"({error}): check the address, and that `dask scheduler` and `dask worker` run"
                ) from None
            _require_our_version(client)
        yield Cluster(client)


def _batch_size(points_left: int, threads: int, seconds_a_point: float | None) -> int:
    by_time = int(_TASK_SECONDS / (seconds_a_point or 1))
    by_share = points_left // (_SHARES_A_THREAD * threads)
    return max(1, min(_MOST_POINTS_A_TASK, by_time, by_share))


def _stored_weights(prepared: PreparedRun, indices: list[int]) -> Files:
    """The trained weights that a worker must go on from, since paid counts may depend on them."""
    store = prepared.store
    files: Files = {}
    for index in indices:
        checkpoint = prepared.model(index).checkpoint
        weight_files = fit_files(checkpoint.key) if checkpoint else []
        if all(store.is_whole(*file) for file in weight_files):
            files |= {file: store.path(*file).read_bytes() for file in weight_files}
    return files


def _finished(futures: list[Any]) -> set[Any]:
    """Those that end soon. It returns without any now and then, so that lost workers are seen."""
    try:
        return distributed.wait(futures, timeout=_POLL_SECONDS, return_when="FIRST_COMPLETED").done
    except TimeoutError:
        return set()


def _result(future: Any, batch: list[int]) -> Finished:
    try:
        return future.result()
    except distributed.KilledWorker:
        endings = [(index, Ending(error=_KILLED)) for index in batch]
        return Finished(endings, files={}, seconds=1.0)


def _require_our_version(client: Any) -> None:
    # A lambda travels by value, so it also runs on a worker that has another version or none.
    versions = client.run(lambda: __import__("qcompile").__version__, on_error="return")
    for worker, version in versions.items():
        if version != __version__:
            found = "missing" if isinstance(version, Exception) else version
            raise InputError(wrong_version(worker, found, __version__))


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
        # Scanning the libraries' million objects would cost each worker a second at its start,
        # and another at its end.
        client.run(gc.set_threshold, 200_000, 20, 100)
        yield client
        with suppress(OSError):  # A worker may have died.
            client.run(gc.freeze)


def _local_cluster(workers: int) -> Any:
    # Ctrl-C reaches the workers too, and each would print a traceback. Their real errors come
    # back with their tasks.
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
def _without_standard_error() -> Iterator[None]:
    """Close off standard error. Processes that start inside keep it so."""
    saved = os.dup(_STANDARD_ERROR)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        yield
    finally:
        os.dup2(saved, _STANDARD_ERROR)
        os.close(saved)
