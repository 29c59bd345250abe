"""Brings the ledger's attempts up to date with what the service knows of them."""

from typing import Any

from qcompile.backends.ibm.service import Clock, Service, ServiceError
from qcompile.store.ledger import Attempt, Ledger, State

# A job that was accepted may take a moment to be listed.
LISTING_DELAY = 10.0
_ENDS = {"ERROR": State.FAILED, "CANCELLED": State.CANCELLED}


class Tracker:
    def __init__(self, service: Service, ledger: Ledger, fractional: bool = False) -> None:
        self.service, self.ledger, self._fractional = service, ledger, fractional

    def backend(self, device: str) -> Any:
        return self.service.backend(device, self._fractional)

    def job(self, attempt: Attempt) -> Any:
        self.backend(attempt.device)
        return self.service.ask("asking for a job", lambda: self.service.client.job(attempt.job))

    def reconcile(self, attempt: Attempt, wanted: bool = True) -> None:
        """For an attempt that got no answer: adopt the job with its tag, if `wanted`, and cancel any other."""
        backend = self.backend(attempt.device)
        found = self.service.tagged(backend, attempt.tag)
        if not found and attempt.state == State.SENDING:
            Clock.sleep(min(LISTING_DELAY, max(0.0, attempt.time + LISTING_DELAY - Clock.now())))
            found = self.service.tagged(backend, attempt.tag)
        for number, extra in enumerate(found[1:]):
            self.cancel(
                Attempt(
                    f"{attempt.tag}x{number}",
                    attempt.device,
                    attempt.chunk,
                    attempt.estimate,
                    attempt.time,
                    State.SENT,
                    extra,
                )
            )
        if found or attempt.state != State.LOST:
            attempt.state, attempt.job = (State.SENT, found[0]) if found else (State.LOST, None)
            self.ledger.save(attempt)
        if found and not wanted:
            self.cancel(attempt)

    def poll(self, attempt: Attempt) -> tuple[Any, str]:
        """The job and its status. One that failed or was cancelled is written down as such."""
        try:
            job = self.job(attempt)
        except ServiceError as error:
            if error.status != 404:
                raise
            attempt.state, attempt.error = State.FAILED, "the service no longer has it"
            self.ledger.save(attempt)
            return None, "ERROR"
        status = self.service.ask("asking for a job's status", job.status)
        if status in _ENDS:
            cause = self.service.ask("asking why a job failed", job.error_message) if status == "ERROR" else None
            attempt.state, attempt.error = _ENDS[status], cause and self.service.without_secrets(cause)
            self.ledger.save(attempt)
            self.settle(attempt)
        return job, status

    def cancel(self, attempt: Attempt) -> None:
        """A job that ended first stays as it is, with its result."""
        job = self.job(attempt)
        try:
            self.service.ask("cancelling a job", job.cancel)
        except ServiceError as error:
            if error.status != 409:
                raise
        self.ledger.save(attempt)
        self.poll(attempt)

    def settle(self, attempt: Attempt) -> None:
        """While billing is pending the service says 0, which is not the cost: the estimate then stays reserved."""
        if attempt.usage is None and attempt.job and attempt.state != State.SENT:
            try:
                usage = self.service.ask("asking for a job's usage", self.job(attempt).metrics).get("usage") or {}
            except ServiceError:
                return
            if usage.get("status", "pending") != "pending" and usage.get("qpu_charge_time_seconds") is not None:
                attempt.usage = float(usage["qpu_charge_time_seconds"])
                self.ledger.save(attempt)
