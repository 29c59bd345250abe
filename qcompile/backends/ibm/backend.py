"""A real device as a backend. Whatever stops it, running the same job again goes on where it was."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from qcompile import progress
from qcompile.backends.acquisition import RESTORE_OR_PAY
from qcompile.backends.base import Backend, ChipSource, Chunk, Job
from qcompile.backends.device import Options
from qcompile.backends.ibm.attempts import Tracker
from qcompile.backends.ibm.sending import Sender
from qcompile.backends.ibm.service import Clock, LiveChip
from qcompile.backends.pricing import Price, Tariff
from qcompile.compiler.basis import basis_of
from qcompile.compiler.check import device_fault
from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.gates import is_symbolic
from qcompile.errors import Detached, InputError, RunError
from qcompile.layouts.graph import alive_part
from qcompile.machine import require_memory, slices
from qcompile.store.files import DamagedFileError
from qcompile.store.ledger import Attempt, Ledger, OverBudgetError, State
from qcompile.strata import stratified_order

DEADLINE = 7 * 24 * 3600
_POLL_SECONDS = 1.0, 60.0  # at first, and at most
_EMPTY_RESULTS = 4
_PLAN_FILE = "chunks.npz"
_MOST_SLACK = 2.0  # times its estimate that a job may run, if the budget has room


class IBMBackend(Backend):
    is_paid = True

    def __init__(self, name: str, chip: ChipSource | None, options: Options, ledger: Ledger) -> None:
        super().__init__(name, chip, options, ledger.store)
        assert isinstance(chip, LiveChip)
        self.live, self.ledger = chip, ledger
        self.detach = False  # whether to raise `Detached` in place of waiting
        self.planned = 0.0  # QPU seconds of all that the budget is known to be meant for

    def price(self, job: Job) -> Price:
        return _Acquiring(self, job).unpaid()

    def mend(self, job: Job) -> None:
        """Nothing is pinned here for the first time: that waits until something is about to be sent."""
        assert job.acquisition
        if job.acquisition.is_paid_for():
            with self.ledger.store.lock(job.acquisition.key):
                _Acquiring(self, job).pin()

    def fetch(self, job: Job) -> None:
        assert job.acquisition
        with self.ledger.store.lock(job.acquisition.key):
            _Acquiring(self, job).catch_up()

    def send(self, job: Job) -> None:
        """Put the job's chunks in the queue, if none has been tried yet. Whatever else it needs is left to `run`."""
        assert job.acquisition
        with self.ledger.store.lock(job.acquisition.key):
            if not self.ledger.attempts(job.acquisition.key) and (acquiring := _Acquiring(self, job)).unsent():
                acquiring.send(acquiring.unsent())

    def run(self, job: Job, rows: np.ndarray, rows_a_chunk: int) -> Iterator[Chunk]:
        assert job.acquisition
        with self.ledger.store.lock(job.acquisition.key):
            # A fresh copy, since another process may have pinned its own calibration while this one waited.
            _Acquiring(self, replace(job)).complete()
        missing = np.zeros(len(job.values), bool)
        missing[rows] = True
        yield from job.stored_chunks(missing, rows_a_chunk)


class _Acquiring:
    def __init__(self, backend: IBMBackend, job: Job) -> None:
        assert job.acquisition and job.shots and job.prepared.device
        self._backend, self._job, self._acquisition, self._ledger = backend, job, job.acquisition, backend.ledger
        self._device, self._shots = job.prepared.device, job.shots
        self._tariff = Tariff(job.prepared, job.shots, backend.options)
        self._tracker = Tracker(backend.live.service, backend.ledger, backend.options.fractional)

    @cached_property
    def _plan(self) -> dict[str, np.ndarray]:
        """Fixed at the first send. Kinds of row take turns, so drift is no label and any chunk is a fair sample."""
        if not self._acquisition.is_paid_for():
            return self._new_plan()
        try:
            return self._ledger.store.read_arrays(*self._acquisition.folder, _PLAN_FILE)
        except DamagedFileError as error:
            plan = self._new_plan()
            # A first chunk with the same rows in the same order shows that the plan is the one that was sent.
            first_rows = plan["order"][: int(plan["size"])]
            if any(np.array_equal(rows, first_rows) for rows, _ in self._acquisition.sparse_chunks()):
                return plan
            raise error.with_way_out(
                f"it says which rows each job on the device holds, and no stored counts show that. {RESTORE_OR_PAY}"
            ) from error

    def _new_plan(self) -> dict[str, np.ndarray]:
        strata = np.zeros(len(self._job.values)) if self._job.strata is None else self._job.strata
        return {"order": stratified_order(strata, 0), "size": np.array(self._tariff.rows_per_job)}

    @cached_property
    def _chunks(self) -> list[np.ndarray]:
        return [self._plan["order"][part] for part in slices(len(self._job.values), int(self._plan["size"]))]

    def _uncounted(self) -> set[int]:
        counted = np.zeros(len(self._job.values), bool)
        counted[self._acquisition.counted_rows()] = True
        return {number for number, rows in enumerate(self._chunks) if not counted[rows].all()}

    def _attempts(self, *states: State) -> list[Attempt]:
        return [attempt for attempt in self._ledger.attempts(self._acquisition.key) if attempt.state in states]

    def unsent(self) -> list[int]:
        """A finished job whose chunk is damaged needs no new job: its result is fetched again."""
        return sorted(
            self._uncounted() - {attempt.chunk for attempt in self._attempts(State.SENDING, State.SENT, State.DONE)}
        )

    def _price(self, chunks: list[int]) -> Price:
        return sum((self._tariff.price(len(self._chunks[chunk])) for chunk in chunks), Price())

    def unpaid(self) -> Price:
        return self._price(self.unsent())

    def complete(self) -> None:
        for attempt in self._attempts(State.SENDING):
            self._tracker.reconcile(attempt)
        self._look_for_lost()
        self.catch_up()
        refusal = None
        if unsent := self.unsent():
            try:
                self.send(unsent)
            except OverBudgetError as error:  # What is already paid for is still collected.
                if not self._attempts(State.SENT):
                    raise
                refusal = error
        self._wait()
        if refusal:
            raise refusal
        if missing := self._uncounted():
            ended = [attempt for attempt in self._attempts(State.FAILED, State.CANCELLED) if attempt.chunk in missing][
                -1
            ]
            raise RunError(
                f"job {ended.job} on {ended.device} {ended.state}{f' ({ended.error})' if ended.error else ''}. "
                f"{len(missing)} of {len(self._chunks)} chunks lack counts, and the others are stored: resume "
                "to send those again"
            )

    def _look_for_lost(self) -> None:
        for attempt in self._attempts(State.LOST):
            self._tracker.reconcile(attempt, wanted=attempt.chunk in self.unsent())

    def _check(self) -> None:
        """The client sends anything, and the service would charge for finding out."""
        circuit, values = self._job.prepared.circuit, self._job.prepared_values
        today = self._backend.live.today(self._device.name)
        if fault := device_fault(circuit, alive_part(today.layout), basis_of(today.layout, None)):
            raise InputError(
                f"{today.name} cannot run the compiled circuit today: {fault}. Use --again to compile afresh"
            )
        if not circuit.cregs:
            raise InputError("a device needs measurements into a classical register: call measure_all() on the circuit")
        angles = [value for item in circuit.data for value in item.params if is_symbolic(value)]
        evaluate = LinearAngles(AngleColumns(circuit.parameters), angles)
        for part in slices(len(values), 4096):
            evaluate(values[part])
        executions = len(self._chunks[0]) * self._tariff.shots
        require_memory(executions * (3 * circuit.num_clbits + 32), "one job's result", "set run.rows_per_job lower")

    def pin(self) -> None:
        """Put all that the jobs' results will need on disk."""
        self._job.pin()
        plan_file = (*self._acquisition.folder, _PLAN_FILE)
        if not (self._acquisition.is_paid_for() and self._ledger.store.is_whole(*plan_file)):
            self._ledger.store.write_arrays(self._plan, *plan_file, durable=True)

    def send(self, chunks: list[int]) -> None:
        needed, service = self._price(chunks).qpu_seconds, self._tracker.service
        self._ledger.require(needed)
        self._check()
        if (left := service.seconds_left()) is not None and left < needed:
            raise InputError(
                f"this would take about {needed:.0f} QPU seconds, and your IBM instance has {left:.0f} left: "
                "use fewer rows or shots"
            )
        self.pin()
        # The service stops each job at its share of the budget, so that even a wrong estimate cannot overspend.
        slack = min(_MOST_SLACK, (self._ledger.budget or 0) / max(self._backend.planned, self._ledger.spent() + needed))
        sender = Sender(
            self._tracker,
            self._acquisition.key,
            self._device.name,
            self._job.prepared.circuit,
            self._shots,
            self._backend.options,
        )
        with sender.batched(len(chunks)), progress.task(f"Sending jobs to {self._device.name}", len(chunks)) as advance:
            for chunk in chunks:
                estimate = self._price([chunk]).qpu_seconds
                sender.send(chunk, self._job.prepared_values[self._chunks[chunk]], estimate, slack * estimate)
                advance(1)

    def catch_up(self) -> int:
        """Collect what has finished, and settle what has been billed. Returns how many jobs are still out."""
        uncounted, waiting = self._uncounted(), 0
        for attempt in self._attempts(State.SENT, State.DONE, State.FAILED, State.CANCELLED):
            if attempt.state == State.SENT or (attempt.state == State.DONE and attempt.chunk in uncounted):
                job, status = self._tracker.poll(attempt)
                if status == "DONE":
                    if attempt.chunk in uncounted:
                        self._collect(attempt, job)
                    attempt.state = State.DONE
                    self._ledger.save(attempt)
                    uncounted.discard(attempt.chunk)
                waiting += attempt.state == State.SENT
            self._tracker.settle(attempt)
        return waiting

    def _wait(self) -> None:
        waiting, pause, deadline = len(self._attempts(State.SENT)), _POLL_SECONDS[0], Clock.now() + DEADLINE
        with progress.task(f"Waiting for {self._device.name}", waiting) as advance:
            while waiting:
                if self._backend.detach or Clock.now() > deadline:
                    raise Detached(f"{waiting} jobs are with {self._device.name}")
                Clock.sleep(pause)
                self._look_for_lost()
                still_out = self.catch_up()
                advance(waiting - still_out)
                waiting = still_out
                pause = min(1.5 * pause, _POLL_SECONDS[1])

    def _collect(self, attempt: Attempt, job: Any) -> None:
        for _ in range(_EMPTY_RESULTS):
            if (result := self._tracker.service.ask("fetching a result", job.result)) is not None:
                break
            Clock.sleep(5)
        else:
            raise RunError(f"job {attempt.job} is done, and its result is empty: resume later to fetch it")
        rows, circuit = self._chunks[attempt.chunk], self._job.prepared.circuit
        outcomes = np.zeros((len(rows), self._tariff.shots), np.int64)
        for register in circuit.cregs:
            bits = result[0].data[register.name] if len(result) == 1 and register.name in result[0].data else None
            if bits is None or (bits.size, bits.num_shots, bits.num_bits) != (*outcomes.shape, len(register)):
                raise RunError(
                    f"job {attempt.job} returned {bits}, where {outcomes.shape} shots of {len(register)} bits "
                    "were asked for"
                )
            packed = bits.array.reshape(*outcomes.shape, -1)
            for index, clbit in enumerate(register):  # Bit 0 is the lowest bit of the last byte.
                outcomes |= (packed[..., -1 - index // 8] >> index % 8 & 1).astype(np.int64) << circuit.find_bit(
                    clbit
                ).index
        outcomes += np.arange(len(rows))[:, None] * self._job.width
        self._acquisition.save_counts(rows, self._job.width, *np.unique(outcomes, return_counts=True), durable=True)
