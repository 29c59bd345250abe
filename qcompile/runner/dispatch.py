"""Decides where each point of a run is worked: here, or on dask workers. Points on a real device always stay here."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from qcompile import progress
from qcompile.backends.acquisition import Acquisition
from qcompile.errors import Detached, InputError, RunError, whole_number
from qcompile.machine import free_memory, thread_count
from qcompile.runner.experiment import Experiment
from qcompile.runner.prepared_run import Condition, PreparedRun
from qcompile.store.files import DamagedFileError
from qcompile.store.ledger import OverBudgetError
from qcompile.store.runs import point_file

if TYPE_CHECKING:
    from qcompile.runner.cluster import Cluster

_CLUSTER_START = 6.0  # seconds, mostly the workers' imports
_WORKER_MEMORY = 500 << 20


def ended(experiment: Experiment, what_there_is: bool = False) -> dict[str, str]:
    """A point that fails is reported, and the others go on."""
    try:
        return experiment.run(what_there_is)
    except OverBudgetError:
        raise
    except (InputError, RunError, MemoryError) as error:
        return {"error": str(error) or "out of memory"}


class Dispatch:
    def __init__(self, prepared: PreparedRun, workers: int | None, scheduler: str | None) -> None:
        self._prepared, self._scheduler = prepared, scheduler
        self._workers = None if workers is None else whole_number("workers", workers)
        self._cluster: Cluster | None = None
        self._stack = ExitStack()

    @contextmanager
    def connected(self) -> Iterator[None]:
        """A scheduler is reached first, so that one that does not answer leaves no record."""
        with self._stack:
            if self._scheduler:
                self._connect(0)
            yield

    def _connect(self, workers: int) -> None:
        from qcompile.runner.cluster import connect

        self._cluster = self._stack.enter_context(connect(self._scheduler, workers))

    def _end(self, index: int, end: dict[str, Any]) -> None:
        if (
            "error" in end
        ):  # A failure must not cut the point off from the counts and results that it has.
            kept = (
                ("acquisition", "analysis") if self._prepared.is_stored(index) else ("acquisition",)
            )
            end = end | {
                name: key for name, key in self._prepared.end(index).items() if name in kept
            }
        self._prepared.store.write_json(end, *point_file(self._prepared.keys[index]))

    def run(self, detach: bool, partial: bool) -> None:
        prepared = self._prepared
        # A single point always goes through its files, which makes good any that are damaged.
        waiting = self._mend_and_list_waiting() if len(prepared.points) > 1 else [0]
        on_device = [index for index in waiting if index in prepared.paid]
        for index in on_device:
            self._refuse_to_pay_twice(index)
        if on_device and not partial:
            with self._detached(True):
                self._send(on_device, wait=not detach)
        with (
            progress.task("Running the sweep", len(waiting))
            if len(waiting) > 1
            else progress.silent("", None) as advance
        ):
            self._run_simulated(
                deque(index for index in waiting if index not in prepared.need_account), advance
            )
            left = 0
            for index in (index for index in waiting if index in prepared.need_account):
                try:
                    with self._detached(detach or partial):
                        self._run_here(index, partial and index in prepared.paid)
                except Detached:
                    left += 1
                advance(1)
            if left:
                raise Detached(f"{left} points wait for a device")

    @contextmanager
    def _detached(self, detach: bool) -> Iterator[None]:
        with ExitStack() as stack:
            if detach:
                for device in self._prepared.bench.devices:
                    stack.enter_context(device.detached())
            yield

    def _mend_and_list_waiting(self) -> list[int]:
        """A simulated point that needs no training is mended here, and a file that many share by the first of them."""
        prepared = self._prepared
        waiting = []
        for index in prepared.distinct():
            condition = prepared.condition(index)
            if condition is Condition.DAMAGED and index not in prepared.need_account:
                with progress.task("Rebuilding damaged files"):
                    self._run_here(index)
            elif (
                condition is not Condition.WHOLE or index in prepared.paid
            ):  # A device has more files to mend.
                waiting.append(index)
        return waiting

    def _refuse_to_pay_twice(self, index: int) -> None:
        """An encoding or weights that had to be made again may differ, as under another library or processor."""
        earlier = self._prepared.end(index).get("acquisition")
        if not earlier or not Acquisition(self._prepared.store, earlier).is_paid_for():
            return
        acquisition = self._prepared.experiment(index).job.acquisition
        if acquisition and acquisition.key != earlier:
            raise RunError(
                f"the counts in acquisitions/{earlier} were paid for, and the run's encoding or weights were damaged "
                "and come out differently now. Restore encodings/ and fits/ from a copy of the store, or pay for new "
                "counts with another run.repeat"
            )

    def _send(self, indices: list[int], wait: bool) -> None:
        """Every point's jobs join the queue before any but a pilot is waited for."""
        for index in indices if len(self._prepared.points) > 1 else ():
            try:
                job = self._prepared.experiment(index).job
                job.backend.send(job, wait)
            except Detached:  # It waits for a bill, or trains on the device a step at a time.
                continue
            except DamagedFileError:  # It is reported as this point's failure, when its turn comes.
                continue
            except (
                OverBudgetError
            ):  # The points that are paid for are analysed before this one meets that again.
                return

    def _run_here(self, index: int, what_there_is: bool = False) -> None:
        experiment = self._prepared.experiment(index)
        if (
            index in self._prepared.paid
            and experiment.job.acquisition
            and not self._prepared.is_stored(index)
        ):
            self._end(
                index, {"acquisition": experiment.job.acquisition.key}
            )  # so that @RUN finds it while it waits
        single = len(self._prepared.points) == 1
        self._end(
            index, experiment.run(what_there_is) if single else ended(experiment, what_there_is)
        )

    def _run_simulated(self, waiting: deque[int], advance: progress.Advance) -> None:
        """Points run here until their pace shows that more processes would repay their start."""
        if not self._cluster and self._workers and min(self._workers, len(waiting)) > 1:
            self._connect(min(self._workers, len(waiting)))
        done, wall, busy = 0, 0.0, 0.0
        while waiting and not self._cluster:
            started, used = time.perf_counter(), time.process_time()
            self._run_here(waiting.popleft())
            advance(1)
            done += 1
            if done > 1:  # The first point also loads the kernels.
                wall, busy = wall + time.perf_counter() - started, busy + time.process_time() - used
            if self._workers is None and waiting and wall > 1:
                workers = min(thread_count(), len(waiting))
                if len(waiting) * (wall - busy / workers) / (
                    done - 1
                ) > _CLUSTER_START + 0.15 * len(waiting) * wall / (done - 1):
                    fitting = int(0.8 * free_memory()) // (
                        _WORKER_MEMORY + self._prepared.experiment(waiting[0]).memory()
                    )
                    if min(workers, fitting) > 1:
                        self._connect(min(workers, fitting))
        if waiting and self._cluster:
            for index, end in self._cluster.run(
                self._prepared, list(waiting), wall / (done - 1) if done > 1 else None
            ):
                self._end(index, end)
                advance(1)
