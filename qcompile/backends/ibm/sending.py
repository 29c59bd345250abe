"""Sends rows as one runtime job, exactly once."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.device import Options
from qcompile.backends.ibm.attempts import Tracker
from qcompile.backends.ibm.finding import FoundDevice
from qcompile.backends.ibm.service import Clock, ServiceError
from qcompile.store.ledger import Attempt, State

SUBMISSIONS_A_MINUTE = 5
_PACING_SECONDS = 62.0  # a minute, and a margin

_TRIES = 6
_FIRST_PAUSE = 8  # seconds after a try that failed. It doubles each time.
_LONGEST_PAUSE = 60

# The seconds from the start of a Batch's first runtime job until those still queued in it fail.
_FREE_BATCH_LIFE = 600
_PAID_BATCH_LIFE = 8 * 3600
_LOADING_SECONDS = 30  # of a Batch's life, allowed for sending and loading each runtime job


class Sender:
    """Sends runtime jobs of one circuit. Use it in a `with` block, which closes any open Batch."""

    def __init__(
        self,
        tracker: Tracker,
        found: FoundDevice,
        circuit: QuantumCircuit,
        shots: int,
        options: Options,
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close_batch()

    def send(self, template: Attempt, values: np.ndarray, has_followers: bool) -> Attempt:
        """Send one runtime job, and return the attempt that arrived.

        Each try is a new attempt, which is in the ledger before anything is posted.

        Parameters
        ----------
        template
            What every try's attempt is to say, but for its tag and time.
        values
            The rows to send.
        has_followers
            Whether more runtime jobs are to come at once, so that a Batch is worth opening.

        Raises
        ------
        ServiceError
            If the service refuses the runtime job for good, or every try fails.
        """
        mode = self._execution_mode(template.cap, has_followers)
        pause = _FIRST_PAUSE
        for number in range(1, _TRIES + 1):
            self._await_turn()
            attempt = self._ledger.begin(replace(template, time=Clock.now()))
            try:
                attempt.job = self._post(attempt, values, mode)
                attempt.state = State.SENT
                self._ledger.save(attempt)
            except ServiceError as error:
                self._record_failed_post(attempt, error)
                is_last_try = number == _TRIES or not error.may_pass
                if attempt.state != State.SENT and is_last_try:
                    raise
            if attempt.state == State.SENT:
                break
            Clock.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        return attempt

    def _record_failed_post(self, attempt: Attempt, error: ServiceError) -> None:
        """Write the attempt down as refused or lost, or as sent if it arrived all the same."""
        if error.is_refusal:
            attempt.state = State.REFUSED
            attempt.error = str(error)
            self._ledger.save(attempt)
        else:
            attempt.time = Clock.now()
            self._tracker.reconcile(attempt)

    def _post(self, attempt: Attempt, values: np.ndarray, mode: Any) -> str:
        """Post the runtime job, and return its id."""
        # The name SamplerV2 has meant other classes in other releases of the client.
        from qiskit_ibm_runtime.executor_sampler import Sampler

        with self._service.guarded("sending a job"):
            sampler = Sampler(mode)
            options = sampler.options
            options.environment.job_tags = ["qrun", attempt.tag]
            options.max_execution_time = attempt.cap
            options.execution.rep_delay = self._options.rep_delay
            options.dynamical_decoupling.enable = self._options.dynamical_decoupling
            # Otherwise it pulses every qubit of the chip.
            options.dynamical_decoupling.skip_reset_qubits = True
            options.twirling.enable_gates = self._options.twirling
            options.twirling.enable_measure = self._options.twirling
            if self._options.fractional:
                options.twirling.group = "local_pauli"  # The default group cannot twirl rzz.
            runtime_job = sampler.run([(self._circuit, values)], shots=self._shots)
            return str(runtime_job.job_id())

    def _await_turn(self) -> None:
        """Wait until one more runtime job stays within the service's limit for a minute."""
        # The limit is the user's, so every process on this store shares the times of recent sends.
        store = self._ledger.store
        with store.lock("pace"):
            pace = store.find_json("pace.json") or {}
            recent = pace.get("times", [])[-SUBMISSIONS_A_MINUTE:]
            if len(recent) == SUBMISSIONS_A_MINUTE:
                wait = min(_PACING_SECONDS, recent[0] + _PACING_SECONDS - Clock.now())
                if wait > 0:
                    with progress.task("Pacing: the service takes five jobs a minute"):
                        Clock.sleep(wait)
            store.write_json({"times": [*recent, Clock.now()]}, "pace.json")

    def _execution_mode(self, cap: int, has_followers: bool) -> Any:
        """Return the Batch to send the next runtime job in, or else the bare device.

        Runtime jobs in a row share a Batch while they will all end within its life. A Session is
        never used, as it would bill wall time.
        """
        from qiskit_ibm_runtime import Batch

        life = _FREE_BATCH_LIFE if self._found.instance.is_free else _PAID_BATCH_LIFE
        needed = cap + _LOADING_SECONDS
        if needed > self._batch_life_left:
            self._close_batch()
        holds_two = 2 * needed <= life
        if not self._batch and has_followers and holds_two:
            # Not every plan has Batches.
            with suppress(ServiceError), self._service.guarded("opening a batch"):
                self._batch = Batch(self._found.backend)
            self._batch_life_left = life
        self._batch_life_left -= needed
        return self._batch or self._found.backend

    def _close_batch(self) -> None:
        """Close the open Batch, if there is one. Its runtime jobs still run."""
        batch = self._batch
        self._batch = None
        if batch:
            with suppress(ServiceError), self._service.guarded("closing a batch"):
                batch.close()
