"""Finds a device in the user's account, and the instance that pays for it."""

from functools import cached_property, partial
from typing import Any, NamedTuple

from qiskit import QuantumCircuit

from qcompile.backends.chip_source import ChipSource
from qcompile.backends.device import Device, Options
from qcompile.backends.fleet import LEAST_BUSY, family_of, is_retired
from qcompile.backends.ibm.service import Instance, NoAccountError, Service
from qcompile.errors import InputError, unknown
from qcompile.layouts.devices import backend_layout, device_name, rep_delay


class _Listing(NamedTuple):
    """A device, as one instance lists it."""

    instance: Instance
    name: str
    is_online: bool
    qubits: int
    queue_length: int


class FoundDevice(NamedTuple):
    """A device that the account can reach."""

    backend: Any  # the client's object for it
    device: Device  # with today's calibration
    instance: Instance  # through which it was reached


class _NoFractionalGatesError(InputError):
    """Fractional gates were asked for, and the device has none."""


def _retired(name: str) -> InputError:
    return InputError(
        f"IBM has retired {name}: choose a current device such as ibm:fez or ibm:kingston, or "
        f"ibm:least-busy. native:{name} still simulates it"
    )


class LiveChip(ChipSource):
    """A device with its present calibration, read through the user's account when first needed.

    Attributes
    ----------
    name
        The device's name in its standard spelling, or "least-busy".
    service
        The connection to the account.
    """

    is_live = True

    def __init__(self, name: str, options: Options) -> None:
        self.name = device_name(name)
        super().__init__(place=f"{self.name}@live")
        self.service = Service()
        self._options = options
        self._found: dict[str, FoundDevice] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # The client's objects hold the token, so a copy finds its device anew.
        state = {"shots": self.shots, "as_typed": self.as_typed}
        return LiveChip, (self.name, self._options), state

    def device(self, circuit: QuantumCircuit) -> Device:
        return self.find(self.name, circuit.num_qubits).device

    def find(self, name: str, qubits: int = 1) -> FoundDevice:
        """Return the device of that name, which is looked up only once.

        For "least-busy" it is the device with the shortest queue that has so many qubits.
        """
        name = device_name(name)
        if name not in self._found:
            found = self._least_busy(qubits) if name == LEAST_BUSY else self._named(name)
            self._found[name] = found
            self._found[device_name(found.device.name)] = found
        return self._found[name]

    def payer(self, name: str) -> Instance:
        """Return the instance that pays for the device.

        Raises
        ------
        InputError
            If that is a paid instance which nobody chose.
        """
        instance = self.find(name).instance
        if not self._may_pay(instance):
            raise InputError(
                f"no free instance of your account has {name}, and {instance} has: to pay with it, "
                f"submit with run.instance={instance.name}"
            )
        return instance

    def warning(self, name: str) -> str | None:
        """Return what the service says of the device, or None if it is working as usual."""
        backend = self.find(name).backend
        status = self.service.ask("reading the device's status", backend.status)
        if status.operational and status.status_msg == "active":
            return None
        state = status.status_msg if status.operational else f"offline ({status.status_msg})"
        return f"IBM gives the status of {name} as {state}, so jobs may wait for a long time"

    @cached_property
    def _candidates(self) -> list[Instance]:
        """The instance that was named or else saved, or else those that saved preferences allow."""
        instances = self.service.instances
        client = self.service.client
        wanted = self._options.instance or client._account.instance
        if not wanted:
            by_crn = {instance.crn: instance for instance in instances}
            return [by_crn[group["crn"]] for group in client._backend_instance_groups]

        named = [instance for instance in instances if wanted in (instance.name, instance.crn)]
        if not named:
            raise unknown("run.instance", wanted, [instance.name for instance in instances])
        if len(named) > 1:
            raise InputError(
                f"your account has {len(named)} instances called {wanted!r}: set run.instance to a "
                "CRN"
            )
        return named

    def _may_pay(self, instance: Instance) -> bool:
        """Tell whether the instance is free, or was chosen by the user, or is the only one."""
        account = self.service.client._account
        was_chosen = self._options.instance or account.instance or account.plans_preference
        return bool(instance.is_free or was_chosen or len(self.service.instances) == 1)

    def _rank(self, instance: Instance) -> tuple[bool, bool]:
        """Sort the instances that may pay first, and of these, those that have seconds left."""
        may_not_pay = not self._may_pay(instance)
        is_used_up = self.service.seconds_left(instance) == 0
        return may_not_pay, is_used_up

    def _listings(self) -> list[_Listing]:
        """Return the devices of every candidate instance, with the best instance's first."""
        instances = self._candidates
        if len(instances) > 1:  # Ranking costs a request for each.
            instances = sorted(instances, key=self._rank)
        listings = []
        for instance in instances:
            api = self.service.api(instance)
            for entry in self.service.ask("listing the devices", api.list_backends):
                listing = _Listing(
                    instance=instance,
                    name=entry["name"],
                    is_online=entry["status"]["name"] == "online",
                    qubits=entry["qubits"],
                    queue_length=entry["queue_length"],
                )
                listings.append(listing)
        return listings

    def _named(self, name: str) -> FoundDevice:
        try:
            listings = self._listings()
        except NoAccountError:
            if is_retired(name):  # Saving an account would not help.
                raise _retired(name) from None
            raise
        for listing in listings:
            if device_name(listing.name) == name:
                return self._open(listing)
        raise self._not_listed(name, listings)

    def _not_listed(self, name: str, listings: list[_Listing]) -> InputError:
        """Return the error for a device that is retired, out of the instance's reach or unknown."""
        if is_retired(name):
            return _retired(name)
        instances = ", ".join(instance.name for instance in self._candidates)
        if not listings or family_of(name):
            return InputError(
                f"your instance {instances} does not list {name}: set run.instance to one that does"
            )
        names = dict.fromkeys(device_name(listing.name) for listing in listings)
        return InputError(
            f"{unknown('device', name, names)} (as listed by the instance {instances}; see "
            "run.instance)"
        )

    def _least_busy(self, qubits: int) -> FoundDevice:
        for listing in sorted(self._listings(), key=lambda listing: listing.queue_length):
            if listing.is_online and listing.qubits >= qubits and self._may_pay(listing.instance):
                try:
                    return self._open(listing)
                except _NoFractionalGatesError:
                    continue
        gates = " and fractional gates" if self._options.fractional else ""
        raise InputError(
            f"no free or chosen instance lists an online device with {qubits} qubits{gates}: set "
            "run.instance, or try later"
        )

    def _open(self, listing: _Listing) -> FoundDevice:
        """Read a listed device's configuration and calibration."""
        read_backend = partial(self._client_backend, listing)
        backend = self.service.ask("reading the device's configuration", read_backend)
        read_layout = partial(backend_layout, backend, backend.name)
        layout = self.service.ask("reading the calibration", read_layout)
        delays = getattr(backend.configuration(), "rep_delay_range", None)
        device = Device(
            layout,
            rep_delay=rep_delay(backend),
            rep_delay_range=tuple(delays) if delays else None,
        )
        return FoundDevice(backend, device, listing.instance)

    def _client_backend(self, listing: _Listing) -> Any:
        """Return the client's object for a listed device."""
        from qiskit_ibm_runtime.exceptions import IBMInputValueError

        client = self.service.client_of(listing.instance)
        try:
            return client.backend(listing.name, use_fractional_gates=self._options.fractional)
        except IBMInputValueError as error:
            if "fractional" not in str(error):
                raise
            raise _NoFractionalGatesError(
                f"the device {device_name(listing.name)} has no fractional gates: remove "
                "run.fractional, or choose another run.backend"
            ) from None
