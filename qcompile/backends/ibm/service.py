"""IBM's client, made safe: no POST is sent again, no read is endless, and no token is shown."""

import logging
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

from qiskit.providers.exceptions import QiskitBackendNotFoundError
from requests.adapters import HTTPAdapter

from qcompile import progress
from qcompile.errors import InputError, RunError

Answer = TypeVar("Answer")

TIMEOUTS = (10, 300)  # seconds to connect, and between bytes
_SECONDS_A_UNIT = 60  # A resource unit is a minute of standard QPU time.
_TRIES = 6
_NO_ANSWER = -1
_NOT_AUTHORISED = (
    "it did not accept your API key (401). Save a valid one with QiskitRuntimeService.save_account"
)
_FREE_PRICING = ("free", "trial")

# What follows "Bearer" or "apikey", and any JSON web token.
_TOKEN = re.compile(r"(?i)(bearer\s+|apikey[=:\s\"']+)[\w.~+/=-]+|eyJ[\w-]+\.[\w.-]+")
_LONGEST_QUOTE = 400  # characters


class Clock:
    """The time and all waiting go through this, so that tests can speed them up."""

    now = staticmethod(time.time)
    sleep = staticmethod(time.sleep)


class ServiceError(RunError):
    """A call to IBM Runtime failed.

    `status` is the HTTP status, −1 where no answer came, and None where no request failed.
    """

    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        """Whether the same request may succeed later."""
        if self.status is None:
            return False
        if self.status in (_NO_ANSWER, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            return True
        return self.status >= HTTPStatus.INTERNAL_SERVER_ERROR

    @property
    def is_refusal(self) -> bool:
        """Whether the service turned the request down, so that it surely had no effect."""
        if self.status is None or self.status == HTTPStatus.REQUEST_TIMEOUT:
            return False
        return HTTPStatus.BAD_REQUEST <= self.status < HTTPStatus.INTERNAL_SERVER_ERROR


class NoAccountError(InputError):
    """No IBM Quantum account is saved, or named by the environment."""


class Instance(NamedTuple):
    """One of an account's instances. Each has its own devices, plan and bill."""

    name: str
    crn: str  # IBM Cloud's unique name for it
    plan: str
    is_free: bool

    def __str__(self) -> str:
        pricing = "free" if self.is_free else "paid"
        return f"{self.name} ({self.plan} plan, {pricing})"


def seconds_of_units(units: float, seconds_a_unit: int = _SECONDS_A_UNIT) -> float:
    """Convert usage to QPU seconds. It is in the service's resource units, unless told."""
    return round(seconds_a_unit * units, 2)


class _Adapter(HTTPAdapter):
    """Sets our timeouts, and retries nothing.

    The client's own adapter sends a POST again after a 5xx, which can buy a runtime job twice.
    """

    def send(self, request: Any, **options: Any) -> Any:
        options["timeout"] = TIMEOUTS
        return super().send(request, **options)


def _status(error: BaseException | None) -> int | None:
    """Return a `ServiceError`'s status, from an error of the client's or from its causes."""
    while error:
        # The client's own error for a 401 has no status, but the response behind it has.
        response = getattr(error, "response", None)
        status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
        if status:
            return int(status)
        # Of a device that is listed, the client says "not found" when it has swallowed a failure.
        if isinstance(error, OSError | QiskitBackendNotFoundError):
            return _NO_ANSWER
        error = error.__cause__ or error.__context__
    return None


class Service:
    """The user's saved account, or the one that the QISKIT_IBM_* variables name.

    It logs in when it is first used.
    """

    def __init__(self) -> None:
        self._secrets = {os.environ.get("QISKIT_IBM_TOKEN")}
        self._clients: dict[str, Any] = {}  # by the instance's CRN

    def __reduce__(self) -> tuple[Any, ...]:
        return Service, ()  # A copy logs in anew, so that no token is ever pickled.

    def without_secrets(self, text: object) -> str:
        """Return the text as one short line, with every token taken out."""
        cleaned = _TOKEN.sub("[token]", str(text))
        for secret in self._secrets:
            if secret:
                cleaned = cleaned.replace(secret, "[token]")
        one_line = " ".join(cleaned.split())
        return one_line[:_LONGEST_QUOTE]

    @contextmanager
    def guarded(self, doing: str) -> Iterator[None]:
        """Silence the client inside, and raise its errors as a `ServiceError` without secrets.

        Its log and its errors can quote a request. `doing` completes "failed while ...".
        """
        log = logging.getLogger("qiskit_ibm_runtime")
        level = log.level
        log.setLevel(logging.CRITICAL)
        failure = None
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except InputError, RunError:
            raise
        except Exception as error:  # The client has no common error class.
            status = _status(error)
            if status == HTTPStatus.UNAUTHORIZED:
                cause = _NOT_AUTHORISED
            else:
                cause = self.without_secrets(error)
            failure = ServiceError(f"IBM Runtime failed while {doing}: {cause}", status)
        finally:
            log.setLevel(level)
        if failure:
            failure.__suppress_context__ = True  # A traceback must not show the client's error.
            raise failure

    def ask(self, doing: str, request: Callable[[], Answer]) -> Answer:
        """Make a request that is safe to repeat, and repeat it after a failure that may pass."""
        for number in range(1, _TRIES):
            try:
                with self.guarded(doing):
                    return request()
            except ServiceError as error:
                if not error.may_pass:
                    raise
            Clock.sleep(2**number)
        with self.guarded(doing):
            return request()

    @cached_property
    def client(self) -> Any:
        """IBM's `QiskitRuntimeService`, logged in to the account."""
        with progress.task("Connecting to IBM Runtime"):
            from qiskit_ibm_runtime import QiskitRuntimeService
            from qiskit_ibm_runtime.accounts import AccountManager, AccountNotFoundError

            with self.guarded("reading the account"):
                try:
                    self._secrets.add(AccountManager.get().token)
                except AccountNotFoundError:
                    raise NoAccountError(
                        "no IBM Quantum account is saved: run "
                        "QiskitRuntimeService.save_account(token=..., instance=...) once, or "
                        "rehearse with a backend such as native:fez"
                    ) from None
            return self.ask("logging in", QiskitRuntimeService)

    @cached_property
    def instances(self) -> list[Instance]:
        """All the instances that the account has."""
        instances = []
        for entry in self.ask("listing the instances", self.client.instances):
            is_free = entry["pricing_type"] in _FREE_PRICING
            instances.append(Instance(entry["name"], entry["crn"], entry["plan"], is_free))
        return instances

    def client_of(self, instance: Instance) -> Any:
        """Return a client for that instance alone.

        Any other would send a runtime job through whichever instance it finds first.
        """
        from qiskit_ibm_runtime import QiskitRuntimeService

        if instance.crn not in self._clients:
            if self.client._account.instance == instance.crn:
                client = self.client
            else:
                log_in = partial(QiskitRuntimeService, instance=instance.crn)
                client = self.ask("opening the instance", log_in)
            session = client._get_api_client(instance.crn)._session
            for scheme in ("http://", "https://"):
                session.mount(scheme, _Adapter())
            self._clients[instance.crn] = client
        return self._clients[instance.crn]

    def api(self, instance: Instance) -> Any:
        """Return the plain requests beneath an instance's client.

        The client's own methods hide failures, and look devices up.
        """
        return self.client_of(instance)._get_api_client(instance.crn)

    def seconds_left(self, instance: Instance) -> float | None:
        """Return the QPU seconds left under the instance's limit, or None if it has no limit.

        An allocation is no limit: it only sets the priority.
        """
        usage = self.ask("reading the instance's usage", self.api(instance).cloud_usage)
        if usage.get("usage_limit_reached"):
            return 0
        for unit, seconds_a_unit in (("ru", _SECONDS_A_UNIT), ("seconds", 1)):
            limit = usage.get(f"usage_limit_{unit}")
            if limit:
                consumed = usage.get(f"usage_consumed_{unit}", 0)
                return max(0, seconds_of_units(limit - consumed, seconds_a_unit))
        return None
