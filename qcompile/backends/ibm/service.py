"""IBM's client, with its unsafe habits turned off: no resent POST, no endless read, no token in a message."""

import logging
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

from qiskit import QuantumCircuit
from requests.adapters import HTTPAdapter

from qcompile import progress
from qcompile.backends.base import ChipSource
from qcompile.backends.device import Device
from qcompile.errors import InputError, RunError, unknown
from qcompile.layouts.devices import backend_layout, device_name, rep_delay

Answer = TypeVar("Answer")

LEAST_BUSY = "least-busy"
TIMEOUTS = 10, 300  # seconds to connect, and between bytes
_TRIES = 6
_PAGE, _MOST_PAGES = 20, 5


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
        return self.status is not None and (self.status in (-1, 408, 429) or self.status >= 500)


class _Adapter(HTTPAdapter):
    """Retries nothing: the client's own adapter sends a POST again after a 5xx, which can buy a job twice."""

    def send(self, request: Any, **options: Any) -> Any:
        return super().send(request, **options | {"timeout": TIMEOUTS})


def _status(error: BaseException | None) -> int | None:
    while error:
        if hasattr(error, "status_code"):
            return int(error.status_code)
        if isinstance(error, OSError):
            return -1
        error = error.__cause__ or error.__context__
    return None


class Service:
    """The user's saved account, or the one that the QISKIT_IBM_* variables name."""

    def __init__(self) -> None:
        self._secrets = {os.environ.get("QISKIT_IBM_TOKEN")}
        self._backends: dict[tuple[str, bool], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Service, ()  # A copy logs in anew, so that no token is ever pickled.

    def without_secrets(self, text: object) -> str:
        text = re.sub(r"(?i)(bearer\s+|apikey[=:\s\"']+)[\w.~+/=-]+|eyJ[\w-]+\.[\w.-]+", "[token]", str(text))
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
            failure = ServiceError(f"IBM Runtime failed while {doing}: {self.without_secrets(error)}", _status(error))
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
                    raise InputError(
                        "no IBM Quantum account is saved: run QiskitRuntimeService.save_account(token=..., "
                        "instance=...) "
                        "once, or rehearse with a backend such as native:torino"
                    ) from None
            client = self.ask("logging in", QiskitRuntimeService)
        self._mount(client)
        return client

    @staticmethod
    def _mount(client: Any) -> None:
        for api in client._get_api_clients().values():
            for scheme in "http://", "https://":
                api._session.mount(scheme, _Adapter())

    def backend(self, name: str, fractional: bool, qubits: int = 1) -> Any:
        if (name, fractional) not in self._backends:
            self._backends[name, fractional] = backend = self._find(name, fractional, qubits)
            self._backends[backend.name, fractional] = backend
            self._mount(self.client)  # Looking for a device may have opened other instances.
        return self._backends[name, fractional]

    def _find(self, name: str, fractional: bool, qubits: int) -> Any:
        from qiskit.providers.exceptions import QiskitBackendNotFoundError
        from qiskit_ibm_runtime.exceptions import IBMInputValueError

        def find() -> Any:
            try:
                if name == LEAST_BUSY:
                    return self.client.least_busy(min_num_qubits=qubits, use_fractional_gates=fractional)
                return self.client.backend(name if "_" in name else f"ibm_{name}", use_fractional_gates=fractional)
            except IBMInputValueError as error:
                if not (fractional and "fractional" in str(error)):
                    raise
                raise InputError(
                    f"the device {name} has no fractional gates: remove run.fractional, or choose another run.backend"
                ) from None
            except QiskitBackendNotFoundError:
                listed = (
                    self.client._get_api_client().list_backends()
                )  # A failure to list, which the client hides, shows here.
            if name == LEAST_BUSY or not listed:
                raise InputError(
                    f"your account lists no online device with {qubits} qubits: check its instance, or try later"
                )
            raise unknown("device", name, [device_name(found["name"]) for found in listed])

        return self.ask("looking for the device", find)

    def seconds_left(self) -> float | None:
        usage = self.ask("reading the instance's usage", self.client.usage)
        return 0 if usage.get("usage_limit_reached") else usage.get("usage_remaining_seconds")

    def tagged(self, backend: Any, tag: str) -> list[str]:
        """The ids of the jobs with a tag. The client's own paging never ends if the service overstates their number."""
        api, found = self.client._get_api_client(backend._instance), []
        for page in range(_MOST_PAGES):
            request = partial(api.jobs_get, limit=_PAGE, skip=page * _PAGE, job_tags=[tag])
            jobs = self.ask("listing jobs", request)["jobs"]
            found += [job["id"] for job in jobs if tag in (job.get("tags") or [tag])]
            if len(jobs) < _PAGE:
                break
        return list(dict.fromkeys(found))


class LiveChip(ChipSource):
    """A device's present calibration."""

    is_live = True

    def __init__(self, name: str, fractional: bool) -> None:
        super().__init__()
        self.service, self._name, self.fractional = Service(), name.lower(), fractional
        self._devices: dict[str, Device] = {}

    def today(self, name: str, qubits: int = 1) -> Device:
        backend = self.service.backend(name, self.fractional, qubits)
        if backend.name not in self._devices:
            layout = self.service.ask("reading the calibration", lambda: backend_layout(backend, backend.name))
            self._devices[backend.name] = Device(layout, rep_delay=rep_delay(backend))
        return self._devices[backend.name]

    def device(self, circuit: QuantumCircuit) -> Device:
        return self.today(self._name, circuit.num_qubits)
