"""The sources of a chip that need no account: a layout, a shipped snapshot, or a stored run."""

from functools import cached_property
from typing import Any

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.backends.acquisition import Acquisition
from qcompile.backends.chip_source import ChipSource
from qcompile.backends.device import DEFAULT_SHOTS, Device, Prepared
from qcompile.backends.fleet import LEAST_BUSY, family_of
from qcompile.errors import InputError, unknown
from qcompile.layouts import devices
from qcompile.layouts.graph import to_document
from qcompile.store.files import Store
from qcompile.store.keys import key_of
from qcompile.store.runs import find_run, point_file, split_point

# A layout's figures that are no part of the keys of store format 1.
_FIGURES_NOT_IN_FORMAT_1 = (
    "dt",
    "delay_step",
    "shortest_delay",
    "unsupported",
    "reset_duration",
    "rzz_error",
    "rzz_duration",
)


class GivenChip(ChipSource):
    """A chip that is at hand, from a layout, a profile or a stored calibration.

    Its content decides the acquisition, since a file can change and keep its name.
    """

    def __init__(
        self, device: Device, shots: int | None = None, pinned: Prepared | None = None
    ) -> None:
        if device.noisy and not shots:
            shots = DEFAULT_SHOTS
        super().__init__(
            place="calibration" if device.noisy else "",
            shots=shots,
            identity={"layout": key_of(**to_document(device.layout))},
            pinned=pinned,
        )
        self._device = device

    @cached_property
    def as_typed(self) -> dict[str, Any]:
        layout = self._device.layout.copy()
        for figures in (layout.graph, *layout.nodes.values(), *layout.edges.values()):
            for name in _FIGURES_NOT_IN_FORMAT_1:
                figures.pop(name, None)
        return {"layout": key_of(**to_document(layout))}

    def device(self, circuit: QuantumCircuit) -> Device:
        return self._device


class Snapshot(ChipSource):
    """An IBM device, with the calibration that qiskit-ibm-runtime ships."""

    def __init__(self, name: str) -> None:
        self._name = devices.device_name(name)
        shipped = devices.device_names()
        if self._name not in shipped:
            if family_of(name):
                raise InputError(
                    f"the client has no snapshot of {name}: add @live for its calibration, with "
                    "your account"
                )
            raise InputError(
                f"{unknown('device', name, shipped)} For one with no snapshot, add @live"
            )
        super().__init__(place=self._name)

    def device(self, circuit: QuantumCircuit) -> Device:
        layout, rep_delay = devices.snapshot(self._name)
        return Device(layout, rep_delay=rep_delay)


def layout_chip(layout: nx.Graph) -> GivenChip:
    """Return a chip that circuits are compiled for, and that adds no noise."""
    return GivenChip(Device(layout, noisy=False))


def stored_chip(name: str, run: str, store: Store) -> GivenChip:
    """Return the chip of the device `name`, with the calibration that a stored run pinned.

    Raises
    ------
    InputError
        If the run holds no calibration, or that of another device.
    """
    run, point = split_point(run)
    store, run_id = find_run(store, run)
    device = _pinned_device(store, run_id, point or 0)
    if not device or not device.noisy:
        raise InputError(f"run {run_id} holds no calibration: name a run on a device")
    if devices.device_name(name) not in ("", LEAST_BUSY, devices.device_name(device.name)):
        raise InputError(f"run {run_id} holds the calibration of {device.name}, not of {name}")
    return GivenChip(device)


def _pinned_device(store: Store, run_id: str, point: int) -> Device | None:
    """Return the device of a run's point, or None if there is no such point or it pinned none."""
    point_keys = store.read_json("runs", run_id, "manifest.json")["keys"]
    if point >= len(point_keys):
        return None
    stored_point = store.find_json(*point_file(point_keys[point])) or {}
    key = stored_point.get("acquisition")
    if not key:
        return None
    acquisition = Acquisition(store, key)
    return acquisition.device() if acquisition.is_begun() else None
