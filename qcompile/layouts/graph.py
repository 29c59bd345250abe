"""What a layout is: a networkx graph on the qubits 0…N−1, with these optional attributes.

    graph    name; basis (gate names)
    qubit    pos (x, y); module; error and duration of sx and x; readout_error, readout_duration; t1, t2
    coupler  error, duration; link (it joins two modules); control (where the gate runs one way only)

Times are in seconds. A coupler with an error of 1 is dead.
"""

import math
from numbers import Integral, Real
from typing import Any

import networkx as nx

from qcompile.errors import InputError, unknown

MOST_QUBITS = 2_000
MOST_COUPLERS = 100_000
DEFAULT_BASIS = ("cz", "rz", "sx", "x")

QUBIT_NUMBERS = ("error", "duration", "readout_error", "readout_duration", "t1", "t2")
COUPLER_NUMBERS = ("error", "duration")
QUBIT_KEYS = (*QUBIT_NUMBERS, "pos", "module")
COUPLER_KEYS = (*COUPLER_NUMBERS, "link", "control")
# From here on a gate leaves no trace of its input, or a readout none of the state.
_DEAD_COUPLER = 0.75
_DEAD_QUBIT = 0.5


def require_size(name: object, qubits: int, couplers: int) -> None:
    if qubits > MOST_QUBITS or couplers > MOST_COUPLERS:
        raise InputError(
            f"the layout {name} has {qubits:,} qubits and {couplers:,} couplers, and the limits are {MOST_QUBITS:,} "
            f"and {MOST_COUPLERS:,}"
        )


def checked_layout(given: nx.Graph, name: str) -> nx.Graph:
    """A plain copy in a fixed order, with only the attributes above."""
    require_size(name, len(given), given.number_of_edges())
    if not len(given):
        raise InputError(f"the layout {name} has no qubits")
    strays = [node for node in given if not isinstance(node, Integral) or not 0 <= int(node) < len(given)]
    if strays:
        raise InputError(
            f"the layout {name} has {len(given)} qubits, which must be numbered 0 to {len(given) - 1}, and one is "
            f"{strays[0]!r}: renumber them, as networkx.convert_node_labels_to_integers does"
        )
    graph = nx.Graph(name=name)
    if "basis" in given.graph:
        basis = given.graph["basis"]
        graph.graph["basis"] = basis.replace(",", " ").split() if isinstance(basis, str) else list(basis)
    for qubit in sorted(given):
        graph.add_node(int(qubit), **_attributes(f"qubit {qubit} of {name}", given.nodes[qubit], QUBIT_KEYS))
    couplers = {(int(min(ends)), int(max(ends))): data for *ends, data in given.edges(data=True)}
    for (low, high), data in sorted(couplers.items()):
        if low == high:
            raise InputError(f"the layout {name} couples qubit {low} to itself: remove that coupler")
        graph.add_edge(low, high, **_attributes(f"coupler {low}-{high} of {name}", data, COUPLER_KEYS))
        if graph[low][high].get("control", low) not in (low, high):
            raise InputError(f"the control of coupler {low}-{high} of {name} must be one of its two qubits")
    _complete_modules(graph)
    return graph


def refuse_unknown_keys(what: str, data: dict[str, Any], known: tuple[str, ...]) -> None:
    for key in data:
        if key not in known:
            raise InputError(f"{what}: {unknown('key', key, known)}")


def _attributes(what: str, data: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    kept = {key: value for key in known if (value := data.get(key)) is not None}
    for key in kept.keys() & QUBIT_NUMBERS:
        value, limit = kept[key], 1 if "error" in key else math.inf
        if not isinstance(value, Real) or not 0 <= value <= limit or value == math.inf or (key[0] == "t" and not value):  # type: ignore[operator]
            raise InputError(
                f"{what} has {key} {value!r}: give "
                f"{'a rate from 0 to 1' if limit == 1 else 'a positive time in seconds'}"
            )
        kept[key] = float(value)
    if kept.get("link", True) not in (True, False):
        raise InputError(f"{what} has link {kept['link']!r}: give true or false")
    if "module" in kept:
        kept["module"] = int(kept["module"]) if isinstance(kept["module"], Integral) else str(kept["module"])
    if "pos" in kept:
        try:
            x, y = map(float, kept["pos"])
        except (TypeError, ValueError):
            x = y = math.nan
        if not math.isfinite(x + y):
            raise InputError(f"{what} has the position {kept['pos']!r}: give two numbers")
        kept["pos"] = [x, y]
    return kept


def _complete_modules(graph: nx.Graph) -> None:
    """Modules show which couplers are links, and links show where the modules are."""
    modules = nx.get_node_attributes(graph, "module")
    if not modules and links_of(graph):
        pieces = nx.connected_components(nx.restricted_view(graph, [], links_of(graph)))
        modules = {qubit: number for number, piece in enumerate(pieces) for qubit in piece}
        nx.set_node_attributes(graph, modules, "module")
    if modules and len(modules) < len(graph):
        raise InputError(
            f"qubit {min(set(graph) - set(modules))} of {graph.name} has no module, and others have: give each one"
        )
    for low, high, data in graph.edges(data=True):
        if modules and modules[low] != modules[high]:
            data.setdefault("link", True)


def links_of(graph: nx.Graph) -> list[tuple[int, int]]:
    return [(low, high) for low, high, link in graph.edges(data="link") if link]


def chips_of(graph: nx.Graph) -> list[list[int]]:
    """The qubits of each module of the layout, if it has any."""
    chips: dict[Any, list[int]] = {}
    for qubit, module in nx.get_node_attributes(graph, "module").items():
        chips.setdefault(module, []).append(qubit)
    return list(chips.values())


def has_errors(graph: nx.Graph) -> bool:
    return any(error for *_, error in graph.edges(data="error")) or any(
        data.get("error") or data.get("readout_error") or "t1" in data or "t2" in data
        for _, data in graph.nodes(data=True)
    )


def dead_couplers(graph: nx.Graph) -> list[tuple[int, int]]:
    return [(low, high) for low, high, error in graph.edges(data="error", default=0) if error >= _DEAD_COUPLER]


def alive_part(graph: nx.Graph) -> nx.Graph:
    alive = graph.copy()
    alive.remove_edges_from(dead_couplers(graph))
    alive.remove_nodes_from(
        [
            qubit
            for qubit, data in graph.nodes(data=True)
            if max(data.get("error", 0), data.get("readout_error", 0)) >= _DEAD_QUBIT
        ]
    )
    return alive


def working_part(graph: nx.Graph, needed: int) -> nx.Graph:
    """The largest connected piece without dead qubits and couplers. Qubits keep their numbers."""
    if len(graph) < needed:
        raise InputError(
            f"the circuit has {needed} qubits, and the layout {graph.name} has {len(graph)}: choose a larger "
            "layout or a smaller circuit"
        )
    alive = alive_part(graph)
    largest: set[int] = max(nx.connected_components(alive), key=len, default=set())
    if len(largest) < needed:
        raise InputError(
            f"the layout {graph.name} is in pieces, without any dead qubits and couplers: the largest has "
            f"{len(largest)} qubits, and the circuit has {needed}. Add couplers, or choose a smaller circuit"
        )
    alive.remove_nodes_from(set(alive) - largest)
    return alive


def confined(graph: nx.Graph, qubits: list[int]) -> nx.Graph:
    """The layout with every other qubit marked dead."""
    if strays := [qubit for qubit in qubits if qubit not in graph]:
        raise InputError(f"run.qubits names qubit {strays[0]}, and {graph.name} has qubits 0 to {len(graph) - 1}")
    result = graph.copy()
    result.graph["name"] = f"{graph.name} (run.qubits)"
    nx.set_node_attributes(result, dict.fromkeys(set(graph) - set(qubits), 1.0), "error")
    return result


def to_document(graph: nx.Graph) -> dict[str, Any]:
    """The JSON form of a layout file."""
    return {
        **graph.graph,
        "nodes": [{"id": qubit, **data} for qubit, data in graph.nodes(data=True)],
        "edges": [{"source": low, "target": high, **data} for low, high, data in graph.edges(data=True)],
    }


def describe(graph: nx.Graph) -> dict[str, Any]:
    from statistics import median

    dead = dead_couplers(graph)
    coupler_errors = [
        error for *ends, error in graph.edges(data="error") if error is not None and tuple(ends) not in dead
    ]
    readout_errors = list(nx.get_node_attributes(graph, "readout_error").values())
    return {
        "name": graph.name,
        "qubits": len(graph),
        "couplers": graph.number_of_edges(),
        "dead_couplers": len(dead),
        "most_neighbours": max(degree for _, degree in graph.degree),
        "modules": max(1, len(chips_of(graph))),
        "links": len(links_of(graph)),
        "basis": list(graph.graph.get("basis", DEFAULT_BASIS)),
        "median_coupler_error": median(coupler_errors) if coupler_errors else None,
        "median_readout_error": median(readout_errors) if readout_errors else None,
    }
