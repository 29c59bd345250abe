"""Brings the ledger's attempts up to date with what the service knows of them. No device is looked up for that."""

from dataclasses import replace
from functools import partial
from typing import Any

from qcompile.backends.ibm.service import SECONDS_A_UNIT, Clock, Instance, Service, ServiceError
from qcompile.store.ledger import Attempt, Ledger, State

# A job that was accepted may take a moment to be listed.
LISTING_DELAY = 10.0
_ENDS = {"COMPLETED": State.DONE, "FAILED": State.FAILED, "CANCELLED": State.CANCELLED}
_RAN_TOO_LONG = 1305
_PAGE, _MOST_PAGES = 20, 5


class Tracker:
    """Asks the service about attempts, and writes what it says into the ledger."""

    def __init__(self, service: Service, ledger: Ledger) -> None:
        self.service, self.ledger = service, ledger

    def _instances(self, attempt: Attempt) -> list[Instance]:
        """Those that may have the job. An attempt of format 1 names none, and an instance may have been renamed."""
        named = [
            instance for instance in self.service.instances if instance.name == attempt.instance
        ]
        return named or self.service.instances

    def _locate(self, attempt: Attempt) -> tuple[Any, dict[str, Any]]:
        """The connection to the job's instance, and what it says of the job. Raises a 404 if none has the job."""
        for instance in self._instances(attempt):
            api = self.service.api(instance)
            try:
                return api, self.service.ask("asking for a job", partial(api.job_get, attempt.job))
            except ServiceError as error:
                if error.status != 404:
                    raise
        if attempt.instance and attempt.instance not in [
            instance.name for instance in self.service.instances
        ]:
            raise ServiceError(
                f"job {attempt.job} went to the instance {attempt.instance}, which this account lacks: log in with the "
                "account that sent it",
                None,
            )
        raise ServiceError(f"the service no longer has job {attempt.job}", 404)

    def status(self, attempt: Attempt) -> str:
        """In the client's words, such as QUEUED or DONE. Nothing is written."""
        _, description = self._locate(attempt)
        status = description["state"]["status"].upper()
        return {"COMPLETED": "DONE", "FAILED": "ERROR"}.get(status, status)

    def result(self, attempt: Attempt) -> Any:
        """A finished job's decoded result, or None if the service's reply is empty."""
        from qiskit_ibm_runtime import RuntimeJobV2

        api, description = self._locate(attempt)
        job = RuntimeJobV2(
            None, api, attempt.job, description["program"]["id"], self.service.client
        )
        return self.service.ask("fetching a result", job.result)

    def _tagged(self, attempt: Attempt) -> list[str]:
        """The jobs with its tag. The client's own paging never ends if the service overstates their number."""
        found = []
        for instance in self._instances(attempt):
            list_jobs = partial(
                self.service.api(instance).jobs_get, limit=_PAGE, job_tags=[attempt.tag]
            )
            for page in range(_MOST_PAGES):
                jobs = self.service.ask("listing jobs", partial(list_jobs, skip=page * _PAGE))[
                    "jobs"
                ]
                found += [
                    job["id"] for job in jobs if attempt.tag in (job.get("tags") or [attempt.tag])
                ]
                if len(jobs) < _PAGE:
                    break
        return list(dict.fromkeys(found))

    def reconcile(self, attempt: Attempt, wanted: bool = True) -> None:
        """For an attempt that got no answer: adopt the job with its tag, if `wanted`, and cancel any other."""
        found = self._tagged(attempt)
        if not found and attempt.state == State.SENDING:
            Clock.sleep(min(LISTING_DELAY, max(0.0, attempt.time + LISTING_DELAY - Clock.now())))
            found = self._tagged(attempt)
        for number, extra in enumerate(found[1:]):
            self.cancel(
                replace(attempt, tag=f"{attempt.tag}x{number}", state=State.SENT, job=extra)
            )
        if found or attempt.state != State.LOST:
            attempt.state, attempt.job = (State.SENT, found[0]) if found else (State.LOST, None)
            self.ledger.save(attempt)
        if found and not wanted:
            self.cancel(attempt)

    def poll(self, attempt: Attempt) -> None:
        """Write down how a job has ended, if it has."""
        try:
            _, description = self._locate(attempt)
            state = description["state"]
        except ServiceError as error:
            if error.status != 404:
                raise
            state = {"status": "Failed", "reason": "the service no longer has it"}
        end = _ENDS.get(state["status"].upper())
        if not end:
            return
        attempt.was_stopped = (state.get("reasonCode") or state.get("reason_code")) == _RAN_TOO_LONG
        attempt.state = State.FAILED if attempt.was_stopped else end
        attempt.ended = attempt.ended or Clock.now()
        if attempt.was_stopped:
            attempt.error = "the service stopped it for running too long"
        elif end == State.FAILED and state.get("reason"):
            attempt.error = self.service.without_secrets(state["reason"])
        self.ledger.save(attempt)

    def cancel(self, attempt: Attempt) -> None:
        """A job that ended first stays as it is, with its result."""
        api, _ = self._locate(attempt)
        try:
            self.service.ask("cancelling a job", partial(api.job_cancel, attempt.job))
        except ServiceError as error:
            if error.status != 409:
                raise
        self.ledger.save(attempt)
        self.refresh(attempt)

    def refresh(self, attempt: Attempt) -> None:
        """Find out whether a job has ended, and then what it cost."""
        if attempt.state == State.SENT:
            self.poll(attempt)
        if attempt.usage is None and attempt.job and attempt.state != State.SENT:
            attempt.usage = self._billed_seconds(attempt)
            if attempt.usage is not None:
                self.ledger.save(attempt)

    def _billed_seconds(self, attempt: Attempt) -> float | None:
        """None while billing is pending. The service then says 0, which is not the cost."""
        try:
            api, _ = self._locate(attempt)
            metrics = self.service.ask(
                "asking for a job's usage", partial(api.job_metadata, attempt.job)
            )
        except ServiceError:
            return None
        usage = metrics.get("usage") or {}
        if usage.get("status", "pending") == "pending":
            return None
        if usage.get("value") is not None:
            return round(SECONDS_A_UNIT * usage["value"], 2)
        return usage.get("qpu_charge_time_seconds")
