"""The interface through which a backend gets the chip that it compiles for."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import Any, Self

from qiskit import QuantumCircuit

from qcompile.backends.device import DEFAULT_SHOTS, Device, Prepared


class ChipSource(ABC):
    """Where a backend's chip and its calibration come from.

    The source is asked as late as possible, since a pinned acquisition brings its own device.

    Attributes
    ----------
    place
        What follows the engine in the backend's standard name, such as "fez" in "native:fez".
    shots
        The shots of a job that names none, or None if such a job is exact.
    identity
        What decides the counts beside the backend's name, such as the hash of a file's content.
    pinned
        A compiled circuit to run, in place of compiling the circuit that it came from again.
    is_live
        Whether the source needs the user's account.
    """

    is_live = False

    def __init__(
        self,
        place: str,
        shots: int | None = DEFAULT_SHOTS,
        identity: dict[str, Any] | None = None,
        pinned: Prepared | None = None,
    ) -> None:
        self.place = place
        self.shots = shots
        self.identity = identity or {}
        self.pinned = pinned

    @cached_property
    def as_typed(self) -> dict[str, Any]:
        """What stands for `identity` in `Backend.identity_as_typed`."""
        return {}

    def for_profile(self, engine: str, device: str, shots: int | None) -> Self:
        """Return a copy for a profile that names this engine and device, and perhaps shots."""
        source = copy(self)
        source.shots = shots or self.shots
        source.as_typed = {"engine": engine, "device": device}
        return source

    @abstractmethod
    def device(self, circuit: QuantumCircuit) -> Device:
        """Return the device to run this circuit on."""
