"""Sends one chunk as one job, exactly once."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.device import Options
from qcompile.backends.ibm.attempts import Tracker
from qcompile.backends.ibm.service import Clock, ServiceError
from qcompile.backends.pricing import LONGEST_JOB
from qcompile.store.ledger import Attempt, State

SUBMISSIONS_A_MINUTE = 5
_TRIES = 6


class Sender:
    def __init__(
        self, tracker: Tracker, acquisition: str, device: str, circuit: QuantumCircuit, shots: int, options: Options
    ) -> None:
        self._tracker, self._service, self._ledger = tracker, tracker.service, tracker.ledger
        self._acquisition, self._device, self._circuit, self._shots, self._options = (
            acquisition,
            device,
            circuit,
            shots,
            options,
        )
        self._mode = tracker.backend(device)

    @contextmanager
    def batched(self, jobs: int) -> Iterator[None]:
        """Several jobs go in a Batch, if the plan has those. A Session would bill wall time."""
        from qiskit_ibm_runtime import Batch

        batch = None
        if jobs > 1:
            with suppress(ServiceError), self._service.guarded("opening a batch"):
                self._mode = batch = Batch(self._mode)
        try:
            yield
        finally:
            if batch:
                with suppress(ServiceError), self._service.guarded("closing a batch"):
                    batch.close()

    def _await_turn(self) -> None:
        """The limit is the user's, so every process on this store shares the record of recent sends."""
        store = self._ledger.store
        with store.lock("pace"):
            recent = (store.find_json("pace.json") or {}).get("times", [])[-SUBMISSIONS_A_MINUTE:]
            if len(recent) == SUBMISSIONS_A_MINUTE and (wait := min(62.0, recent[0] + 62 - Clock.now())) > 0:
                with progress.task("Pacing: the service takes five jobs a minute"):
                    Clock.sleep(wait)
            store.write_json({"times": [*recent, Clock.now()]}, "pace.json")

    def _post(self, attempt: Attempt, values: np.ndarray, longest: float) -> str:
        from qiskit_ibm_runtime.executor_sampler import Sampler  # The name SamplerV2 has meant other classes.

        with self._service.guarded("sending a job"):
            sampler = Sampler(self._mode)
            sampler.options.environment.job_tags = ["qrun", attempt.tag]
            sampler.options.max_execution_time = min(LONGEST_JOB, max(math.ceil(attempt.estimate), math.floor(longest)))
            sampler.options.dynamical_decoupling.enable = self._options.dynamical_decoupling
            sampler.options.twirling.enable_gates = sampler.options.twirling.enable_measure = self._options.twirling
            return str(sampler.run([(self._circuit, values)], shots=self._shots).job_id())

    def send(self, chunk: int, values: np.ndarray, estimate: float, longest: float) -> Attempt:
        """`longest` is the time after which the service must stop the job."""
        for number in range(1, _TRIES + 1):
            self._await_turn()
            attempt = self._ledger.reserve(self._acquisition, self._device, chunk, estimate, Clock.now())
            try:
                attempt.state, attempt.job = State.SENT, self._post(attempt, values, longest)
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
