"""Layouts named by their shape, such as grid:4x5."""

import math
import re
from itertools import combinations

import networkx as nx

from qcompile.errors import InputError
from qcompile.layouts.checks import require_size

FORMS = {
    "line": ("line:N", "N qubits in a row"),
    "ring": ("ring:N", "N qubits in a circle"),
    "grid": ("grid:RxC", "A square lattice of R rows and C columns"),
    "heavyhex": ("heavyhex:D", "Qiskit's heavy-hex lattice of odd distance D"),
    "full": ("full:N", "N qubits, all coupled"),
    "linked": (
        "linked:MxN:K",
        "M fully coupled modules of N qubits, each joined to the next on its first K qubits",
    ),
}


def family_layout(name: str) -> nx.Graph:
    family, _, sizes = "".join(name.lower().split()).replace("×", "x").partition(":")
    form = FORMS[family][0]
    match = re.fullmatch(re.sub("[A-Z]", "([0-9]{1,9})", form.partition(":")[2]), sizes)
    if not match or 0 in (numbers := [int(number) for number in match.groups()]):
        raise InputError(f"{name!r} is not a layout: write {form}, with whole numbers from 1")
    builders = {
        "line": _line,
        "ring": _ring,
        "grid": _grid,
        "heavyhex": _heavy_hex,
        "full": _full,
        "linked": _linked,
    }
    return builders[family](name, *numbers)  # type: ignore[operator]


def _circle(count: int, centre: float = 0) -> list[tuple[float, float]]:
    return [
        (centre + math.sin(2 * math.pi * k / count), math.cos(2 * math.pi * k / count))
        for k in range(count)
    ]


def _placed(graph: nx.Graph, positions: list[tuple[float, float]]) -> nx.Graph:
    nx.set_node_attributes(
        graph, {qubit: [round(x, 6), round(y, 6)] for qubit, (x, y) in enumerate(positions)}, "pos"
    )
    return graph


def _grid(name: str, rows: int, columns: int) -> nx.Graph:
    require_size(name, rows * columns, 2 * rows * columns - rows - columns)
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(rows, columns))
    return _placed(graph, [(column, -row) for row in range(rows) for column in range(columns)])


def _line(name: str, qubits: int) -> nx.Graph:
    return _grid(name, 1, qubits)


def _ring(name: str, qubits: int) -> nx.Graph:
    graph = _line(name, qubits)
    graph.add_edges_from([(0, qubits - 1)] * (qubits > 2))
    return _placed(graph, _circle(qubits))


def _full(name: str, qubits: int) -> nx.Graph:
    require_size(name, qubits, math.comb(qubits, 2))
    return _placed(nx.complete_graph(qubits), _circle(qubits))


def _heavy_hex(name: str, distance: int) -> nx.Graph:
    from qiskit.transpiler import CouplingMap

    if not distance % 2:
        raise InputError(f"the distance in {name!r} must be odd, such as {distance + 1}")
    require_size(
        name, (5 * distance**2 - 2 * distance - 1) // 2, 3 * distance**2 - 2 * distance - 1
    )
    coupling = CouplingMap.from_heavy_hex(distance)
    graph = nx.empty_graph(coupling.size())
    graph.add_edges_from(coupling.get_edges())
    return graph


def _linked(name: str, modules: int, size: int, links: int) -> nx.Graph:
    if links > size:
        raise InputError(
            f"{name!r} asks for {links} links between modules of {size} qubits: at most one a qubit fits"
        )
    require_size(name, modules * size, modules * math.comb(size, 2) + (modules - 1) * links)
    graph = nx.Graph()
    for module in range(modules):
        qubits = range(module * size, (module + 1) * size)
        graph.add_nodes_from(qubits, module=module)
        graph.add_edges_from(combinations(qubits, 2))
        graph.add_edges_from((qubit - size, qubit) for qubit in qubits[: links if module else 0])
    # Every other module stands higher, so that links do not run along one line.
    return _placed(
        graph,
        [
            (x, y + module % 2 * 0.35)
            for module in range(modules)
            for x, y in _circle(size, 3 * module)
        ],
    )
