"""What IBM's documentation and users' bills say of its current devices, for when no account can be asked."""

from typing import NamedTuple

from qcompile.layouts.devices import device_name, device_names


class Family(NamedTuple):
    """The timing of a kind of device, in seconds."""

    rep_delay: float  # the default pause between shots
    rep_delay_range: tuple[float, float]
    shot_overhead: float = 9e-6  # billed for each shot, beyond the pause and the circuit


HERON = Family(250e-6, (20e-6, 2e-3))
_NIGHTHAWK = Family(4e-3, (1e-3, 4e-3))
_QUICK_NIGHTHAWK = Family(1e-6, (0.0, 2e-3))

CURRENT_DEVICES = {
    **dict.fromkeys(("fez", "kingston", "marrakesh", "boston", "pittsburgh", "aachen"), HERON),
    **dict.fromkeys(("miami", "berlin"), _NIGHTHAWK),
    "chicago": _QUICK_NIGHTHAWK,
    "phoenix": _QUICK_NIGHTHAWK._replace(shot_overhead=5e-6),
}
_NEVER_BUILT = {"fractional", "nighthawk"}  # snapshots that the client made up


def family_of(name: str) -> Family | None:
    """The family of a current device, in any spelling of its name."""
    return CURRENT_DEVICES.get(device_name(name))


def is_retired(name: str) -> bool:
    """Whether the client has a snapshot of the device, and IBM no longer runs it."""
    device = device_name(name)
    return device in device_names() and device not in CURRENT_DEVICES and device not in _NEVER_BUILT
