"""IBM's client, with its unsafe habits turned off: no resent POST, no endless read, no token in a message."""

import logging
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from qiskit.providers.exceptions import QiskitBackendNotFoundError
from requests.adapters import HTTPAdapter

from qcompile import progress
from qcompile.errors import InputError, RunError

Answer = TypeVar("Answer")

TIMEOUTS = 10, 300  # seconds to connect, and between bytes
SECONDS_A_UNIT = 60  # A resource unit is a minute of standard QPU time.
_TRIES = 6
_NO_ANSWER = -1
_NOT_AUTHORISED = (
    "it did not accept your API key (401). Save a valid one with QiskitRuntimeService.save_account"
)


class Clock:
    """All waiting goes through this, so that tests can speed it up."""

    now = staticmethod(time.time)
    sleep = staticmethod(time.sleep)


class ServiceError(RunError):
    """`status` is the HTTP status, −1 where no answer came, and None where no request failed."""

    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        return self.status is not None and (
            self.status in (_NO_ANSWER, 408, 429) or self.status >= 500
        )


class NoAccountError(InputError):
    pass


class Instance(NamedTuple):
    """One of an account's instances. Each has its own devices, plan and bill."""

    name: str
    crn: str
    plan: str
    is_free: bool

    def __str__(self) -> str:
        return f"{self.name} ({self.plan} plan, {'free' if self.is_free else 'paid'})"


class _Adapter(HTTPAdapter):
    """Retries nothing: the client's own adapter sends a POST again after a 5xx, which can buy a job twice."""

    def send(self, request: Any, **options: Any) -> Any:
        return super().send(request, **options | {"timeout": TIMEOUTS})


def _status(error: BaseException | None) -> int | None:
    """From the error or its causes. The client's own error for a 401 has no status, but the response behind it has."""
    while error:
        status = getattr(error, "status_code", None) or getattr(
            getattr(error, "response", None), "status_code", None
        )
        if status:
            return int(status)
        # Asked for a device that is listed, the client says "not found" when it has swallowed a failed request.
        if isinstance(error, OSError | QiskitBackendNotFoundError):
            return _NO_ANSWER
        error = error.__cause__ or error.__context__
    return None


class Service:
    """The user's saved account, or the one that the QISKIT_IBM_* variables name."""

    def __init__(self) -> None:
        self._secrets = {os.environ.get("QISKIT_IBM_TOKEN")}
        self._clients: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Service, ()  # A copy logs in anew, so that no token is ever pickled.

    def without_secrets(self, text: object) -> str:
        text = re.sub(
            r"(?i)(bearer\s+|apikey[=:\s\"']+)[\w.~+/=-]+|eyJ[\w-]+\.[\w.-]+", "[token]", str(text)
        )
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "[token]")
        return " ".join(text.split())[:400]

    @contextmanager
    def guarded(self, doing: str) -> Iterator[None]:
        """The client's log and errors can quote a request, so the first is silenced and the second cleaned."""
        log = logging.getLogger("qiskit_ibm_runtime")
        level, failure = log.level, None
        log.setLevel(logging.CRITICAL)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except (InputError, RunError):
            raise
        except Exception as error:  # The client has no common error class.
            status = _status(error)
            cause = _NOT_AUTHORISED if status == 401 else self.without_secrets(error)
            failure = ServiceError(f"IBM Runtime failed while {doing}: {cause}", status)
        finally:
            log.setLevel(level)
        if failure:
            failure.__suppress_context__ = True
            raise failure

    def ask(self, doing: str, request: Callable[[], Answer]) -> Answer:
        """For requests that are safe to repeat."""
        for attempt in range(1, _TRIES):
            try:
                with self.guarded(doing):
                    return request()
            except ServiceError as error:
                if not error.may_pass:
                    raise
            Clock.sleep(2**attempt)
        with self.guarded(doing):
            return request()

    @cached_property
    def client(self) -> Any:
        with progress.task("Connecting to IBM Runtime"):
            from qiskit_ibm_runtime import QiskitRuntimeService
            from qiskit_ibm_runtime.accounts import AccountManager, AccountNotFoundError

            with self.guarded("reading the account"):
                try:
                    self._secrets.add(AccountManager.get().token)
                except AccountNotFoundError:
                    raise NoAccountError(
                        "no IBM Quantum account is saved: run QiskitRuntimeService.save_account(token=..., "
                        "instance=...) once, or rehearse with a backend such as native:fez"
                    ) from None
            return self.ask("logging in", QiskitRuntimeService)

    @cached_property
    def instances(self) -> list[Instance]:
        """All that the account has."""
        return [
            Instance(
                found["name"],
                found["crn"],
                found["plan"],
                found["pricing_type"] in ("free", "trial"),
            )
            for found in self.ask("listing the instances", self.client.instances)
        ]

    def client_of(self, instance: Instance) -> Any:
        """A client for that instance alone. Another would send a job through whichever instance it finds first."""
        from qiskit_ibm_runtime import QiskitRuntimeService

        if instance.crn not in self._clients:
            is_saved = self.client._account.instance == instance.crn
            log_in = partial(QiskitRuntimeService, instance=instance.crn)
            client = self.client if is_saved else self.ask("opening the instance", log_in)
            for scheme in "http://", "https://":
                client._get_api_client(instance.crn)._session.mount(scheme, _Adapter())
            self._clients[instance.crn] = client
        return self._clients[instance.crn]

    def api(self, instance: Instance) -> Any:
        """The requests beneath an instance's client, whose own methods hide failures and look devices up."""
        return self.client_of(instance)._get_api_client(instance.crn)

    def seconds_left(self, instance: Instance) -> float | None:
        """Under the instance's limit, if it has one. An allocation is none: it only sets the priority."""
        usage = self.ask("reading the instance's usage", self.api(instance).cloud_usage)
        if usage.get("usage_limit_reached"):
            return 0
        for unit, seconds in ("ru", SECONDS_A_UNIT), ("seconds", 1):
            limit = usage.get(f"usage_limit_{unit}")
            if limit:
                return max(0, round(seconds * (limit - usage.get(f"usage_consumed_{unit}", 0)), 2))
        return None
