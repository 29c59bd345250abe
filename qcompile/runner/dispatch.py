"""Decides where each point of a run is worked: here, or on dask workers.

Points that need an IBM account always stay here.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qcompile import progress
from qcompile.backends.acquisition import Acquisition
from qcompile.errors import Detached, RunError, whole_number
from qcompile.machine import free_memory, thread_count
from qcompile.runner.prepared_run import Condition, PreparedRun
from qcompile.store.files import DamagedFileError
from qcompile.store.ledger import OverBudgetError
from qcompile.store.runs import Ending, point_file

if TYPE_CHECKING:
    from qcompile.runner.cluster import Cluster

_CLUSTER_START = 6.0  # seconds, mostly the workers' imports
_CLUSTER_OVERHEAD = 0.15  # of the time that a point takes here
_SECONDS_TO_JUDGE = 1.0
_WORKER_MEMORY = 500 << 20
_USABLE_MEMORY = 0.8  # of what is free


@dataclass
class _Pace:
    """How long the points that ran here took."""

    points: int = 0
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0

    @contextmanager
    def timing_a_point(self) -> Iterator[None]:
        wall_start = time.perf_counter()
        cpu_start = time.process_time()
        yield
        self.points += 1
        self.wall_seconds += time.perf_counter() - wall_start
        self.cpu_seconds += time.process_time() - cpu_start

    @property
    def seconds_a_point(self) -> float | None:
        return self.wall_seconds / self.points if self.points else None

    def repays_a_cluster(self, points_left: int, workers: int) -> bool:
        """Whether that many one-thread workers would end the rest sooner, their start included."""
        if self.wall_seconds <= _SECONDS_TO_JUDGE:
            return False
        here = points_left * self.wall_seconds / self.points
        on_workers = points_left * self.cpu_seconds / self.points / workers
        return _CLUSTER_START + _CLUSTER_OVERHEAD * here + on_workers < here


class Dispatch:
    """Works through a run's points, and stores how each one ends.

    `workers` is how many local processes to use, or None to let the sweep's pace decide.
    """

    def __init__(self, prepared: PreparedRun, workers: int | None, scheduler: str | None) -> None:
        self._prepared = prepared
        self._scheduler = scheduler
        self._workers = None if workers is None else whole_number("workers", workers)
        self._is_sweep = len(prepared.points) > 1
        self._cluster: Cluster | None = None
        self._connections = ExitStack()

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Hold any cluster open. A scheduler is reached first, so a dead one leaves no record."""
        with self._connections:
            if self._scheduler:
                self._connect(workers=0)
            yield

    def run(self, detach: bool, partial: bool) -> None:
        """Run what the store lacks. Raises `Detached` if points are left waiting for a device."""
        prepared = self._prepared
        # A single point always goes through its files, which makes good any that are damaged.
        waiting = self._mend_and_list_waiting() if self._is_sweep else [0]
        paid = [index for index in waiting if index in prepared.paid]
        for index in paid:
            self._refuse_to_pay_twice(index)
        if self._is_sweep and not partial:
            self._send(paid, wait=not detach)

        with_account = [index for index in waiting if prepared.checked[index].needs_account]
        offline = [index for index in waiting if not prepared.checked[index].needs_account]
        task = progress.task if len(waiting) > 1 else progress.silent
        with task("Running the sweep", len(waiting)) as advance:
            self._run_offline(deque(offline), advance)
            with self._devices_detached(detach or partial):
                self._run_with_account(with_account, partial, advance)

    def _connect(self, workers: int) -> None:
        from qcompile.runner.cluster import connect

        self._cluster = self._connections.enter_context(connect(self._scheduler, workers))

    @contextmanager
    def _devices_detached(self, detach: bool) -> Iterator[None]:
        """If `detach`, real devices raise `Detached` inside this, where they would wait."""
        with ExitStack() as stack:
            if detach:
                for backend in self._prepared.workspace.backends.values():
                    stack.enter_context(backend.detached())
            yield

    def _mend_and_list_waiting(self) -> list[int]:
        """Mend the simulated points that need no training, and list the points left to run."""
        prepared = self._prepared
        waiting = []
        for index in prepared.distinct():
            condition = prepared.condition(index)
            if condition is Condition.DAMAGED and not prepared.checked[index].needs_account:
                with progress.task("Rebuilding damaged files"):
                    self._run_here(index)
            # A real device has more files to mend than the condition covers.
            elif condition is not Condition.WHOLE or index in prepared.paid:
                waiting.append(index)
        return waiting

    def _refuse_to_pay_twice(self, index: int) -> None:
        """Values that had to be made again may differ, as under another library or processor."""
        earlier = self._prepared.ending(index).get("acquisition")
        if not earlier or not Acquisition(self._prepared.store, earlier).is_paid_for():
            return
        acquisition = self._prepared.model(index).job.acquisition
        if acquisition and acquisition.key != earlier:
            raise RunError(
                f"the counts in acquisitions/{earlier} were paid for, and the run's encoding or "
                "weights were damaged and come out differently now. Restore encodings/ and fits/ "
                "from a copy of the store, or pay for new counts with another run.repeat"
            )

    def _send(self, indices: list[int], wait: bool) -> None:
        """Put every point's jobs in the queue, before any but a pilot is waited for."""
        with self._devices_detached(True):
            for index in indices:
                try:
                    job = self._prepared.model(index).job
                    job.backend.send(job, wait)
                except Detached:
                    continue  # It waits for a bill, or trains on the device a step at a time.
                except DamagedFileError:
                    continue  # It is reported as this point's failure, when its turn comes.
                except OverBudgetError:
                    return  # What is paid for is analysed before this point meets that again.

    def _run_with_account(
        self, indices: list[int], partial: bool, advance: progress.Advance
    ) -> None:
        still_waiting = 0
        for index in indices:
            try:
                self._run_here(index, only_counted_rows=partial and index in self._prepared.paid)
            except Detached:
                still_waiting += 1
            advance(1)
        if still_waiting:
            raise Detached(f"{still_waiting} points wait for a device")

    def _run_offline(self, waiting: deque[int], advance: progress.Advance) -> None:
        """Run points here, until their pace shows that more processes would repay their start."""
        asked_workers = min(self._workers or 1, len(waiting))
        if not self._cluster and asked_workers > 1:
            self._connect(asked_workers)
        if waiting and not self._cluster:
            self._run_here(waiting.popleft())  # It also loads the kernels, so it is not timed.
            advance(1)

        pace = _Pace()
        while waiting and not self._cluster:
            with pace.timing_a_point():
                self._run_here(waiting.popleft())
            advance(1)
            if waiting and self._workers is None:
                self._connect_if_it_repays(waiting, pace)

        if waiting and self._cluster:
            endings = self._cluster.run(self._prepared, list(waiting), pace.seconds_a_point)
            for index, ending in endings:
                self._save_ending(index, ending)
                advance(1)

    def _connect_if_it_repays(self, waiting: deque[int], pace: _Pace) -> None:
        workers = min(thread_count(), len(waiting))
        if not pace.repays_a_cluster(len(waiting), workers):
            return
        memory_a_worker = _WORKER_MEMORY + self._prepared.checked[waiting[0]].memory
        workers = min(workers, int(_USABLE_MEMORY * free_memory()) // memory_a_worker)
        if workers > 1:
            self._connect(workers)

    def _run_here(self, index: int, only_counted_rows: bool = False) -> None:
        prepared = self._prepared
        point = prepared.point(index)
        if index in prepared.paid and not prepared.is_stored(index):
            acquisition = point.model.job.acquisition
            assert acquisition
            # With this, a backend named by the run finds its calibration while it waits.
            self._save_ending(index, Ending(acquisition=acquisition.key))
        run = point.run_in_sweep if self._is_sweep else point.run
        self._save_ending(index, run(only_counted_rows))

    def _save_ending(self, index: int, ending: Ending) -> None:
        prepared = self._prepared
        if "error" in ending:
            # A failure must not cut the point off from the counts and results that it has.
            earlier = prepared.ending(index)
            if "acquisition" in earlier:
                ending["acquisition"] = earlier["acquisition"]
            if prepared.is_stored(index):
                ending["analysis"] = earlier["analysis"]
        prepared.store.write_json(ending, *point_file(prepared.keys[index]))
