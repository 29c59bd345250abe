"""The places that a backend's chip can come from."""

from functools import cached_property
from typing import Any

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.backends.acquisition import Acquisition
from qcompile.backends.base import ChipSource
from qcompile.backends.device import DEFAULT_SHOTS, Device, Prepared
from qcompile.backends.fleet import family_of
from qcompile.errors import InputError, unknown
from qcompile.layouts import devices
from qcompile.layouts.graph import to_document
from qcompile.store.files import Store
from qcompile.store.keys import key_of
from qcompile.store.runs import find_run, point_file, split_point


def _with_format_1_figures(layout: nx.Graph) -> nx.Graph:
    """Only those that went into the names of format 1."""
    older = layout.copy()
    for figures in older.graph, *older.nodes.values(), *older.edges.values():
        for key in (
            "dt",
            "delay_step",
            "shortest_delay",
            "unsupported",
            "reset_duration",
            "rzz_error",
            "rzz_duration",
        ):
            figures.pop(key, None)
    return older


class GivenChip(ChipSource):
    """A layout, a profile or a stored calibration. Its content decides the acquisition, since a file can change."""

    def __init__(
        self, device: Device, shots: int | None = None, pinned: Prepared | None = None
    ) -> None:
        super().__init__()
        self._device, self.shots, self.pinned = (
            device,
            shots or (DEFAULT_SHOTS if device.noisy else None),
            pinned,
        )
        self.identity = {"layout": key_of(**to_document(device.layout))}
        self.place = "calibration" if device.noisy else ""

    @cached_property
    def as_typed(self) -> dict[str, Any]:
        return {"layout": key_of(**to_document(_with_format_1_figures(self._device.layout)))}

    def device(self, circuit: QuantumCircuit) -> Device:
        return self._device


class Snapshot(ChipSource):
    """A device as qiskit-ibm-runtime ships it."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = devices.device_name(name)
        self.place = self._name
        if self._name not in devices.device_names() and family_of(name):
            raise InputError(
                f"the client has no snapshot of {name}: add @live for its calibration, with your account"
            )
        if self._name not in devices.device_names():
            raise InputError(
                f"{unknown('device', name, devices.device_names())} For one with no snapshot, add @live"
            )

    def device(self, circuit: QuantumCircuit) -> Device:
        layout, rep_delay = devices.snapshot(self._name)
        return Device(layout, rep_delay=rep_delay)


def layout_chip(layout: nx.Graph) -> GivenChip:
    return GivenChip(Device(layout, noisy=False))


def stored_chip(name: str, run: str, store: Store) -> GivenChip:
    """The calibration that a record pinned."""
    run, index = split_point(run)
    store, found = find_run(store, run)
    points = store.read_json("runs", found, "manifest.json")["keys"][index or 0 :]
    key = points and (store.find_json(*point_file(points[0])) or {}).get("acquisition")
    device = (
        Acquisition(store, key).device() if key and Acquisition(store, key).is_begun() else None
    )
    if not device or not device.noisy:
        raise InputError(f"run {found} holds no calibration: name a run on a device")
    if devices.device_name(name) not in ("", "least-busy", devices.device_name(device.name)):
        raise InputError(f"run {found} holds the calibration of {device.name}, not of {name}")
    return GivenChip(device)
