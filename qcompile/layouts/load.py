"""One call for every way of naming a layout."""

import os
from pathlib import Path
from typing import Any

import networkx as nx

from qcompile.errors import InputError, unknown
from qcompile.layouts import devices
from qcompile.layouts.checks import checked_layout, without_slips
from qcompile.layouts.families import FORMS, family_layout
from qcompile.layouts.files import read_layout

LayoutLike = Any


def load_layout(layout: LayoutLike) -> nx.Graph:
    """From a networkx graph, a name such as "grid:4x5" or "kingston", a file, or a Qiskit backend, target or map."""
    if isinstance(layout, nx.Graph):
        return without_slips(checked_layout(layout, layout.name or "given"))
    if hasattr(layout, "target"):
        return devices.backend_layout(layout, layout.name)
    if hasattr(layout, "build_coupling_map"):
        return devices.target_layout(layout, "given")
    if hasattr(layout, "get_edges"):
        graph = nx.empty_graph(layout.size())
        graph.add_edges_from(layout.get_edges())
        return checked_layout(graph, "given")
    if not isinstance(layout, str | os.PathLike):
        raise InputError(
            f"a layout is a networkx graph, a name such as 'grid:4x5', or a file, not {layout!r}"
        )
    name = os.fspath(layout).strip()
    if name.lower().partition(":")[0].strip() in FORMS:
        return checked_layout(family_layout(name), name)
    if devices.device_name(name) in devices.device_names():
        return devices.snapshot(devices.device_name(name))[0].copy()
    if os.path.isfile(name) or (Path(name).suffix and name.isprintable()):  # noqa: PTH113 - Path raises for a name that is too long
        return without_slips(read_layout(Path(name)))
    raise unknown("layout", name, [*(form for form, _ in FORMS.values()), *devices.device_names()])
