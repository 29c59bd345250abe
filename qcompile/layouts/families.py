"""Layouts named by their shape, such as grid:4x5.

To add a family, give it an entry in `FORMS` and one in `_BUILDERS`.
"""

import math
import re
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx

from qcompile.errors import InputError
from qcompile.layouts.checks import require_size


class Form(NamedTuple):
    """How a family's names are written, with a capital letter for each size, and what they mean."""

    pattern: str
    meaning: str


FORMS = {
    "line": Form("line:N", "N qubits in a row"),
    "ring": Form("ring:N", "N qubits in a circle"),
    "grid": Form("grid:RxC", "A square lattice of R rows and C columns"),
    "heavyhex": Form("heavyhex:D", "Qiskit's heavy-hex lattice of odd distance D"),
    "full": Form("full:N", "N qubits, all coupled"),
    "linked": Form(
        "linked:MxN:K",
        "M fully coupled modules of N qubits, each joined to the next on its first K qubits",
    ),
}

_POSITION_DECIMALS = 6
# Modules are drawn as circles of radius 1, with their centres this far apart.
_MODULE_SPACING = 3
# Every other module stands this much higher, so that links do not run along one line.
_MODULE_STAGGER = 0.35

_Position = tuple[float, float]


def split_name(name: str) -> tuple[str, str]:
    """Return the family and the sizes in a name: "grid" and "2x3" for " Grid: 2 × 3"."""
    family, _, sizes = name.lower().partition(":")
    return family.strip(), "".join(sizes.split()).replace("×", "x")


def family_layout(name: str) -> nx.Graph:
    """Build the layout with a name such as "grid:4x5", whose family must be in `FORMS`.

    Raises
    ------
    InputError
        If the sizes are not written as the family's form asks, or are too large.
    """
    family, written_sizes = split_name(name)
    pattern = FORMS[family].pattern
    _, _, size_letters = pattern.partition(":")
    match = re.fullmatch(re.sub("[A-Z]", "([0-9]{1,9})", size_letters), written_sizes)
    sizes = [int(size) for size in match.groups()] if match else []
    if not sizes or 0 in sizes:
        raise InputError(f"{name!r} is not a layout: write {pattern}, with whole numbers from 1")
    return _BUILDERS[family](name, *sizes)


def coupling_graph(coupling_map: Any) -> nx.Graph:
    """Return a Qiskit `CouplingMap` as an undirected graph, with any qubits that are uncoupled."""
    graph = nx.empty_graph(coupling_map.size())
    graph.add_edges_from(coupling_map.get_edges())
    return graph


def _grid(name: str, rows: int, columns: int) -> nx.Graph:
    couplers = rows * (columns - 1) + columns * (rows - 1)
    require_size(name, rows * columns, couplers)
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(rows, columns))
    _set_positions(graph, [(column, -row) for row in range(rows) for column in range(columns)])
    return graph


def _line(name: str, qubits: int) -> nx.Graph:
    return _grid(name, 1, qubits)


def _ring(name: str, qubits: int) -> nx.Graph:
    graph = _line(name, qubits)
    if qubits > 2:
        graph.add_edge(0, qubits - 1)
    _set_positions(graph, _circle(qubits))
    return graph


def _full(name: str, qubits: int) -> nx.Graph:
    require_size(name, qubits, math.comb(qubits, 2))
    graph = nx.complete_graph(qubits)
    _set_positions(graph, _circle(qubits))
    return graph


def _heavy_hex(name: str, distance: int) -> nx.Graph:
    from qiskit.transpiler import CouplingMap

    if distance % 2 == 0:
        raise InputError(f"the distance in {name!r} must be odd, such as {distance + 1}")
    qubits = (5 * distance**2 - 2 * distance - 1) // 2
    couplers = 3 * distance**2 - 2 * distance - 1
    require_size(name, qubits, couplers)
    return coupling_graph(CouplingMap.from_heavy_hex(distance))


def _linked(name: str, modules: int, size: int, links: int) -> nx.Graph:
    if links > size:
        raise InputError(
            f"{name!r} asks for {links} links between modules of {size} qubits: "
            "at most one a qubit fits"
        )
    couplers = modules * math.comb(size, 2) + (modules - 1) * links
    require_size(name, modules * size, couplers)

    graph = nx.Graph()
    positions = []
    for module in range(modules):
        qubits = range(module * size, (module + 1) * size)
        graph.add_nodes_from(qubits, module=module)
        graph.add_edges_from(combinations(qubits, 2))
        if module > 0:
            graph.add_edges_from((qubit - size, qubit) for qubit in qubits[:links])

        height = _MODULE_STAGGER if module % 2 else 0.0
        circle = _circle(size, centre=_MODULE_SPACING * module)
        positions += [(x, y + height) for x, y in circle]
    _set_positions(graph, positions)
    return graph


# Each takes the layout's name, for messages, and then the sizes in the order of its form.
_BUILDERS: dict[str, Callable[..., nx.Graph]] = {
    "line": _line,
    "ring": _ring,
    "grid": _grid,
    "heavyhex": _heavy_hex,
    "full": _full,
    "linked": _linked,
}


def _circle(count: int, centre: float = 0) -> list[_Position]:
    """Return evenly spaced points on a unit circle around (centre, 0), clockwise from the top."""
    angles = [2 * math.pi * index / count for index in range(count)]
    return [(centre + math.sin(angle), math.cos(angle)) for angle in angles]


def _set_positions(graph: nx.Graph, positions: list[_Position]) -> None:
    for qubit, (x, y) in enumerate(positions):
        graph.nodes[qubit]["pos"] = [round(x, _POSITION_DECIMALS), round(y, _POSITION_DECIMALS)]
