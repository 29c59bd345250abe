"""Brings the ledger's attempts up to date with what the service knows. No device is looked up."""

from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any

from qcompile.backends.ibm.service import Clock, Instance, Service, ServiceError, seconds_of_units
from qcompile.store.ledger import Attempt, Ledger, State

_LISTING_DELAY = 10.0  # seconds. A runtime job that was accepted may take a moment to be listed.
_PAGE_LENGTH = 20
_MOST_PAGES = 5

# What the service's statuses are called in the ledger, and by IBM's client.
_END_STATES = {"COMPLETED": State.DONE, "FAILED": State.FAILED, "CANCELLED": State.CANCELLED}
_CLIENT_STATUSES = {"COMPLETED": "DONE", "FAILED": "ERROR"}
_RAN_TOO_LONG = 1305  # the service's reason code for a runtime job that it stopped at its cap


class Tracker:
    """Asks the service about attempts, and writes what it says into them and into the ledger."""

    def __init__(self, service: Service, ledger: Ledger) -> None:
        self.service = service
        self.ledger = ledger

    def status(self, attempt: Attempt) -> str:
        """Return the status in the client's words, such as QUEUED or DONE. Nothing is written."""
        _, description = self._locate(attempt)
        status = description["state"]["status"].upper()
        return _CLIENT_STATUSES.get(status, status)

    def result(self, attempt: Attempt) -> Any:
        """Fetch and decode a finished attempt's result. It is None if the reply is empty."""
        from qiskit_ibm_runtime import RuntimeJobV2

        api, description = self._locate(attempt)
        program = description["program"]["id"]
        runtime_job = RuntimeJobV2(None, api, attempt.job, program, self.service.client)
        return self.service.ask("fetching a result", runtime_job.result)

    def reconcile(self, attempt: Attempt, wanted: bool = True) -> None:
        """Find out, by its tag, whether an attempt that got no answer reached the service.

        The attempt becomes SENT or LOST. If its runtime job is not `wanted` that is cancelled, and
        any duplicate always is.
        """
        found = self._tagged(attempt)
        if not found and attempt.state == State.SENDING:
            until_listed = attempt.time + _LISTING_DELAY - Clock.now()
            Clock.sleep(min(_LISTING_DELAY, max(0.0, until_listed)))
            found = self._tagged(attempt)

        if not found:
            if attempt.state != State.LOST:
                attempt.state = State.LOST
                attempt.job = None
                self.ledger.save(attempt)
            return

        first, *duplicates = found
        for number, duplicate in enumerate(duplicates):
            # It gets its own entry in the ledger, since it may be billed.
            tag = f"{attempt.tag}x{number}"
            self.cancel(replace(attempt, tag=tag, state=State.SENT, job=duplicate))
        attempt.state = State.SENT
        attempt.job = first
        self.ledger.save(attempt)
        if not wanted:
            self.cancel(attempt)

    def poll(self, attempt: Attempt) -> None:
        """Write down how an attempt has ended, if it has."""
        try:
            _, description = self._locate(attempt)
            state = description["state"]
        except ServiceError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            state = {"status": "Failed", "reason": "the service no longer has it"}
        end = _END_STATES.get(state["status"].upper())
        if not end:
            return

        reason_code = state.get("reasonCode") or state.get("reason_code")
        attempt.was_stopped = reason_code == _RAN_TOO_LONG
        attempt.ended = attempt.ended or Clock.now()
        if attempt.was_stopped:
            attempt.state = State.FAILED
            attempt.error = "the service stopped it for running too long"
        else:
            attempt.state = end
            if end == State.FAILED and state.get("reason"):
                attempt.error = self.service.without_secrets(state["reason"])
        self.ledger.save(attempt)

    def cancel(self, attempt: Attempt) -> None:
        """Cancel an attempt's runtime job. One that ended first stays as it is, with its result."""
        api, _ = self._locate(attempt)
        try:
            self.service.ask("cancelling a job", partial(api.job_cancel, attempt.job))
        except ServiceError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
        self.ledger.save(attempt)
        self.refresh(attempt)

    def refresh(self, attempt: Attempt) -> None:
        """Find out whether an attempt has ended, and then what it cost."""
        if attempt.state == State.SENT:
            self.poll(attempt)
        has_ended = attempt.job and attempt.state != State.SENT
        if has_ended and attempt.usage is None:
            attempt.usage = self._billed_seconds(attempt)
            if attempt.usage is not None:
                self.ledger.save(attempt)

    def _instances(self, attempt: Attempt) -> list[Instance]:
        """Return the instances that may have the attempt's runtime job."""
        instances = self.service.instances
        named = [instance for instance in instances if instance.name == attempt.instance]
        # An attempt of store format 1 names none, and an instance may have been renamed.
        return named or instances

    def _locate(self, attempt: Attempt) -> tuple[Any, dict[str, Any]]:
        """Return the API of the instance that has the runtime job, and its description of it.

        Raises a `ServiceError` with the status 404 if the service has dropped the runtime job.
        """
        for instance in self._instances(attempt):
            api = self.service.api(instance)
            try:
                return api, self.service.ask("asking for a job", partial(api.job_get, attempt.job))
            except ServiceError as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    raise
        names = [instance.name for instance in self.service.instances]
        if attempt.instance and attempt.instance not in names:
            raise ServiceError(
                f"job {attempt.job} went to the instance {attempt.instance}, which this account "
                "lacks: log in with the account that sent it",
                status=None,
            )
        raise ServiceError(f"the service no longer has job {attempt.job}", HTTPStatus.NOT_FOUND)

    def _tagged(self, attempt: Attempt) -> list[str]:
        """Return the ids of the runtime jobs that have the attempt's tag, each once."""
        found = []
        for instance in self._instances(attempt):
            api = self.service.api(instance)
            list_page = partial(api.jobs_get, limit=_PAGE_LENGTH, job_tags=[attempt.tag])
            # The client's own paging never ends if the service overstates the number of entries.
            for page in range(_MOST_PAGES):
                request = partial(list_page, skip=page * _PAGE_LENGTH)
                entries = self.service.ask("listing jobs", request)["jobs"]
                for entry in entries:
                    tags = entry.get("tags")
                    if not tags or attempt.tag in tags:
                        found.append(entry["id"])
                if len(entries) < _PAGE_LENGTH:
                    break
        return list(dict.fromkeys(found))

    def _billed_seconds(self, attempt: Attempt) -> float | None:
        """Return what an attempt cost, or None while that is not known."""
        try:
            api, _ = self._locate(attempt)
            request = partial(api.job_metadata, attempt.job)
            metrics = self.service.ask("asking for a job's usage", request)
        except ServiceError:
            return None
        usage = metrics.get("usage") or {}
        if usage.get("status", "pending") == "pending":
            return None  # The service then says 0, which is not the cost.
        if usage.get("value") is not None:
            return seconds_of_units(usage["value"])
        return usage.get("qpu_charge_time_seconds")
