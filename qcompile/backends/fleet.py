"""What IBM's documentation and users' bills say of its devices, for when no account is at hand."""

from typing import NamedTuple

from qcompile.layouts.devices import device_name, device_names

LEAST_BUSY = "least-busy"  # stands for a device's name, to ask for the shortest queue


class Family(NamedTuple):
    """The timing of a kind of device, in seconds."""

    rep_delay: float  # the default pause between shots
    rep_delay_range: tuple[float, float]
    shot_overhead: float = 9e-6  # billed for each shot, beyond the pause and the circuit


HERON = Family(rep_delay=250e-6, rep_delay_range=(20e-6, 2e-3))
_NIGHTHAWK = Family(rep_delay=4e-3, rep_delay_range=(1e-3, 4e-3))
_QUICK_NIGHTHAWK = Family(rep_delay=1e-6, rep_delay_range=(0.0, 2e-3))

CURRENT_DEVICES = {
    "fez": HERON,
    "kingston": HERON,
    "marrakesh": HERON,
    "boston": HERON,
    "pittsburgh": HERON,
    "aachen": HERON,
    "miami": _NIGHTHAWK,
    "berlin": _NIGHTHAWK,
    "chicago": _QUICK_NIGHTHAWK,
    "phoenix": _QUICK_NIGHTHAWK._replace(shot_overhead=5e-6),
}
_NEVER_BUILT = {"fractional", "nighthawk"}  # snapshots that the client made up


def family_of(name: str) -> Family | None:
    """Return the family of a current device, in any spelling of its name, or else None."""
    return CURRENT_DEVICES.get(device_name(name))


def is_retired(name: str) -> bool:
    """Tell whether the client has a snapshot of the device, and IBM has stopped running it."""
    device = device_name(name)
    return device in device_names() and device not in CURRENT_DEVICES and device not in _NEVER_BUILT
