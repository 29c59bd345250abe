"""One call for every way of naming a layout."""

import os
from pathlib import Path
from typing import Any

import networkx as nx

from qcompile.errors import InputError, unknown
from qcompile.layouts import devices
from qcompile.layouts.checks import checked_layout, refuse_likely_typos
from qcompile.layouts.families import FORMS, coupling_graph, family_layout, split_name
from qcompile.layouts.files import read_layout

# Whatever `load_layout` takes. Qiskit's types are known by their attributes, to spare the import.
LayoutLike = Any

_DEFAULT_NAME = "given"


def load_layout(layout: LayoutLike) -> nx.Graph:
    """Return the graph of a chip's qubits and couplers, with any calibration that it has.

    Parameters
    ----------
    layout : str, os.PathLike, networkx.Graph, or a Qiskit backend, Target or CouplingMap
        One of these:

        - a shape: "line:10", "ring:10", "grid:4x5", "heavyhex:5", "full:10", or "linked:MxN:K"
          for M fully coupled modules of N qubits, each joined to the next on its first K qubits;
        - the name of an IBM device, such as "kingston", for the snapshot of its calibration that
          qiskit-ibm-runtime ships;
        - the path of an edge list, or of a JSON or GraphML file;
        - a graph on the qubits 0 to N−1, with any of the attributes below;
        - a Qiskit backend, target or coupling map.

    Returns
    -------
    networkx.Graph
        A new graph on the qubits 0 to N−1, which has a `name`. Its other attributes are optional,
        and their times are in seconds.

        - The graph: `basis`, `unsupported`, `dt`, and `delay_step` and `shortest_delay` in dt.
        - A qubit: `pos`, `module`, `error`, `duration`, `readout_error`, `readout_duration`,
          `reset_duration`, `t1` and `t2`.
        - A coupler: `error`, `duration`, `rzz_error`, `rzz_duration`, `link` (it joins two
          modules) and `control` (its gate runs one way only).

    Raises
    ------
    InputError
        If the name is unknown, the file cannot be read, the qubits are not numbered from 0, an
        attribute has an impossible value, or there are over 2,000 qubits or 100,000 couplers.

    Examples
    --------
    >>> import qcompile
    >>> grid = qcompile.load_layout("grid:2x3")
    >>> list(grid.edges)
    [(0, 1), (0, 3), (1, 2), (1, 4), (2, 5), (3, 4), (4, 5)]

    A coupler between two modules is marked as a link:

    >>> qcompile.load_layout("linked:2x3:1").edges[0, 3]
    {'link': True}
    """
    if isinstance(layout, nx.Graph):
        graph = checked_layout(layout, layout.name or _DEFAULT_NAME)
        refuse_likely_typos(graph)
        return graph
    if hasattr(layout, "target"):  # a backend
        return devices.backend_layout(layout, layout.name)
    if hasattr(layout, "build_coupling_map"):  # a Target
        return devices.target_layout(layout, _DEFAULT_NAME)
    if hasattr(layout, "get_edges"):  # a CouplingMap
        return checked_layout(coupling_graph(layout), _DEFAULT_NAME)
    if isinstance(layout, str | os.PathLike):
        return _named_layout(os.fspath(layout).strip())
    raise InputError(
        f"a layout is a networkx graph, a name such as 'grid:4x5', or a file, not {layout!r}"
    )


def _named_layout(name: str) -> nx.Graph:
    """Load the shape, the device or the file of this name, whichever fits first."""
    family, _sizes = split_name(name)
    if family in FORMS:
        return checked_layout(family_layout(name), name)

    device = devices.device_name(name)
    if device in devices.device_names():
        return devices.snapshot(device).layout.copy()

    if _is_meant_as_file(name):
        graph = read_layout(Path(name))
        refuse_likely_typos(graph)
        return graph

    forms = [form.pattern for form in FORMS.values()]
    raise unknown("layout", name, [*forms, *devices.device_names()])


def _is_meant_as_file(name: str) -> bool:
    """Return whether there is such a file, or the name has a suffix as a missing file's would."""
    if os.path.isfile(name):  # noqa: PTH113 - Path raises for a name that is too long
        return True
    return bool(Path(name).suffix) and name.isprintable()
