"""Finds a device in the account, and the instance that pays for it."""

from functools import cached_property
from typing import Any, NamedTuple

from qiskit import QuantumCircuit

from qcompile.backends.base import ChipSource
from qcompile.backends.device import Device, Options
from qcompile.backends.fleet import family_of, is_retired
from qcompile.backends.ibm.service import Instance, NoAccountError, Service
from qcompile.errors import InputError, unknown
from qcompile.layouts.devices import backend_layout, device_name, rep_delay

LEAST_BUSY = "least-busy"


class Offer(NamedTuple):
    """A device, as one instance lists it."""

    instance: Instance
    name: str
    is_online: bool
    qubits: int
    queue: int


class Found(NamedTuple):
    """A device with the client's object for it, today's calibration, and the instance that it was reached through."""

    backend: Any
    device: Device
    instance: Instance


class _NoFractionalGatesError(InputError):
    pass


def _retired(name: str) -> InputError:
    return InputError(
        f"IBM has retired {name}: choose a current device such as ibm:fez or ibm:kingston, or ibm:least-busy. "
        f"native:{name} still simulates it"
    )


class LiveChip(ChipSource):
    """A device's present calibration, through the user's account."""

    is_live = True

    def __init__(self, name: str, options: Options) -> None:
        super().__init__()
        self.service = Service()
        self._name = device_name(name)
        self.place = f"{self._name}@live"
        self._options = options
        self._found: dict[str, Found] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """The client's objects hold the token, so a copy finds its device anew."""
        return (
            LiveChip,
            (self._name, self._options),
            {"shots": self.shots, "as_typed": self.as_typed},
        )

    def device(self, circuit: QuantumCircuit) -> Device:
        return self.find(self._name, circuit.num_qubits).device

    def find(self, name: str, qubits: int = 1) -> Found:
        """The device of that name or, for least-busy, the one with the shortest queue that has enough qubits."""
        name = device_name(name)
        if name not in self._found:
            found = self._least_busy(qubits) if name == LEAST_BUSY else self._named(name)
            self._found[name] = self._found[device_name(found.device.name)] = found
        return self._found[name]

    def payer(self, name: str) -> Instance:
        """The instance that pays for the device. Raises `InputError` if that is a paid one which nobody chose."""
        instance = self.find(name).instance
        if not self._may_pay(instance):
            raise InputError(
                f"no free instance of your account has {name}, and {instance} has: to pay with it, submit with "
                f"run.instance={instance.name}"
            )
        return instance

    def warning(self, name: str) -> str | None:
        """What the service says of a device that is not working as usual."""
        status = self.service.ask("reading the device's status", self.find(name).backend.status)
        if status.operational and status.status_msg == "active":
            return None
        state = status.status_msg if status.operational else f"offline ({status.status_msg})"
        return f"IBM gives the status of {name} as {state}, so jobs may wait for a long time"

    @cached_property
    def _candidates(self) -> list[Instance]:
        """The instance that was named, or else saved, or else those that the account's saved preferences allow."""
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
                f"your account has {len(named)} instances called {wanted!r}: set run.instance to a CRN"
            )
        return named

    def _may_pay(self, instance: Instance) -> bool:
        account = self.service.client._account
        was_chosen = self._options.instance or account.instance or account.plans_preference
        return bool(instance.is_free or was_chosen or len(self.service.instances) == 1)

    def _offers(self) -> list[Offer]:
        """Those of instances that may pay come first, and of these, those that have seconds left."""

        def rank(instance: Instance) -> tuple[bool, bool]:
            return not self._may_pay(instance), self.service.seconds_left(instance) == 0

        offers = []
        for instance in (
            sorted(self._candidates, key=rank) if len(self._candidates) > 1 else self._candidates
        ):
            for entry in self.service.ask(
                "listing the devices", self.service.api(instance).list_backends
            ):
                is_online = entry["status"]["name"] == "online"
                offers.append(
                    Offer(
                        instance, entry["name"], is_online, entry["qubits"], entry["queue_length"]
                    )
                )
        return offers

    def _named(self, name: str) -> Found:
        try:
            offers = self._offers()
        except NoAccountError:
            if is_retired(name):
                raise _retired(name) from None
            raise
        for offer in offers:
            if device_name(offer.name) == name:
                return self._open(offer)
        if is_retired(name):
            raise _retired(name)
        instances = ", ".join(instance.name for instance in self._candidates)
        if not offers or family_of(name):
            raise InputError(
                f"your instance {instances} does not list {name}: set run.instance to one that does"
            )
        names = dict.fromkeys(device_name(offer.name) for offer in offers)
        raise InputError(
            f"{unknown('device', name, names)} (as listed by the instance {instances}; see run.instance)"
        )

    def _least_busy(self, qubits: int) -> Found:
        for offer in sorted(self._offers(), key=lambda offer: offer.queue):
            if offer.is_online and offer.qubits >= qubits and self._may_pay(offer.instance):
                try:
                    return self._open(offer)
                except _NoFractionalGatesError:
                    continue
        gates = " and fractional gates" if self._options.fractional else ""
        raise InputError(
            f"no free or chosen instance lists an online device with {qubits} qubits{gates}: set run.instance, or try "
            "later"
        )

    def _open(self, offer: Offer) -> Found:
        backend = self.service.ask(
            "reading the device's configuration", lambda: self._backend(offer)
        )
        layout = self.service.ask(
            "reading the calibration", lambda: backend_layout(backend, backend.name)
        )
        delays = getattr(backend.configuration(), "rep_delay_range", None)
        device = Device(
            layout, rep_delay=rep_delay(backend), rep_delay_range=delays and tuple(delays)
        )
        return Found(backend, device, offer.instance)

    def _backend(self, offer: Offer) -> Any:
        from qiskit_ibm_runtime.exceptions import IBMInputValueError

        client = self.service.client_of(offer.instance)
        try:
            return client.backend(offer.name, use_fractional_gates=self._options.fractional)
        except IBMInputValueError as error:
            if "fractional" not in str(error):
                raise
            raise _NoFractionalGatesError(
                f"the device {device_name(offer.name)} has no fractional gates: remove run.fractional, or choose "
                "another run.backend"
            ) from None
