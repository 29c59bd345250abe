"""Sends rows as one job, exactly once."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.device import Options
from qcompile.backends.ibm.attempts import Tracker
from qcompile.backends.ibm.finding import Found
from qcompile.backends.ibm.service import Clock, ServiceError
from qcompile.store.ledger import Attempt, State

SUBMISSIONS_A_MINUTE = 5
_TRIES = 6
_FREE_BATCH, _PAID_BATCH = (
    600,
    8 * 3600,
)  # seconds from the start of a Batch's first job until its queued jobs fail
_BETWEEN_JOBS = 30  # seconds of a Batch's life that each job is allowed for being sent and loaded


class Sender:
    """Sends jobs of one circuit. Use it in a `with` block, which closes any Batch that it has opened."""

    def __init__(
        self, tracker: Tracker, found: Found, circuit: QuantumCircuit, shots: int, options: Options
    ) -> None:
        self._tracker = tracker
        self._service = tracker.service
        self._ledger = tracker.ledger
        self._found = found
        self._circuit = circuit
        self._shots = shots
        self._options = options
        self._batch: Any = None
        self._batch_life_left = 0.0

    def __enter__(self) -> "Sender":
        return self

    def __exit__(self, *exception: object) -> None:
        self._close_batch()

    def _close_batch(self) -> None:
        """Its jobs still run."""
        batch, self._batch = self._batch, None
        if batch:
            with suppress(ServiceError), self._service.guarded("closing a batch"):
                batch.close()

    def _mode(self, cap: int, has_followers: bool) -> Any:
        """Jobs in a row share a Batch while they will all end within its life. A Session would bill wall time."""
        from qiskit_ibm_runtime import Batch

        life = _FREE_BATCH if self._found.instance.is_free else _PAID_BATCH
        needed = cap + _BETWEEN_JOBS
        if needed > self._batch_life_left:
            self._close_batch()
        if not self._batch and has_followers and 2 * needed <= life:
            with (
                suppress(ServiceError),
                self._service.guarded("opening a batch"),
            ):  # Not every plan has them.
                self._batch = Batch(self._found.backend)
            self._batch_life_left = life
        self._batch_life_left -= needed
        return self._batch or self._found.backend

    def _await_turn(self) -> None:
        """The limit is the user's, so every process on this store shares the record of recent sends."""
        store = self._ledger.store
        with store.lock("pace"):
            recent = (store.find_json("pace.json") or {}).get("times", [])[-SUBMISSIONS_A_MINUTE:]
            wait = (
                min(62.0, recent[0] + 62 - Clock.now())
                if len(recent) == SUBMISSIONS_A_MINUTE
                else 0
            )
            if wait > 0:
                with progress.task("Pacing: the service takes five jobs a minute"):
                    Clock.sleep(wait)
            store.write_json({"times": [*recent, Clock.now()]}, "pace.json")

    def _post(self, attempt: Attempt, values: np.ndarray, mode: Any) -> str:
        from qiskit_ibm_runtime.executor_sampler import (
            Sampler,
        )  # The name SamplerV2 has meant other classes.

        with self._service.guarded("sending a job"):
            sampler = Sampler(mode)
            options = sampler.options
            options.environment.job_tags = ["qrun", attempt.tag]
            options.max_execution_time = attempt.cap
            options.execution.rep_delay = self._options.rep_delay
            options.dynamical_decoupling.enable = self._options.dynamical_decoupling
            options.dynamical_decoupling.skip_reset_qubits = (
                True  # Or it pulses every qubit of the chip.
            )
            options.twirling.enable_gates = options.twirling.enable_measure = self._options.twirling
            if self._options.fractional:
                options.twirling.group = "local_pauli"  # The default group cannot twirl rzz.
            return str(sampler.run([(self._circuit, values)], shots=self._shots).job_id())

    def send(self, order: Attempt, values: np.ndarray, has_followers: bool) -> Attempt:
        """Send the job that `order` describes, as a new attempt for each try, and return the one that arrived."""
        mode = self._mode(order.cap, has_followers)
        for number in range(1, _TRIES + 1):
            self._await_turn()
            attempt = self._ledger.begin(replace(order, time=Clock.now()))
            try:
                attempt.state, attempt.job = State.SENT, self._post(attempt, values, mode)
                self._ledger.save(attempt)
            except ServiceError as error:
                if error.status is not None and 400 <= error.status < 500 and error.status != 408:
                    attempt.state, attempt.error = State.REFUSED, str(error)
                    self._ledger.save(attempt)
                else:  # The job may exist all the same.
                    attempt.time = Clock.now()
                    self._tracker.reconcile(attempt)
                if attempt.state != State.SENT and (not error.may_pass or number == _TRIES):
                    raise
            if attempt.state == State.SENT:
                break
            Clock.sleep(min(60, 4 * 2**number))
        return attempt
