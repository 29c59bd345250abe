"""What a layout is: a networkx graph on the qubits 0…N−1, with these optional attributes.

    graph    name; basis (gate names); unsupported (such of reset and control flow as the device does not list);
             dt (the tick of its clock); delay_step and shortest_delay (in ticks)
    qubit    pos (x, y); module; error and duration of sx and x; readout_error, readout_duration; reset_duration; t1, t2
    coupler  error, duration; rzz_error, rzz_duration; link (it joins two modules); control (where the gate runs one
             way only)

Times are in seconds. A coupler with an error of 1 is dead.
"""

from typing import Any

import networkx as nx

from qcompile.errors import InputError

DEFAULT_BASIS = ("cz", "rz", "sx", "x")

# From here on a gate leaves no trace of its input, or a readout none of the state.
_DEAD_COUPLER = 0.75
_DEAD_QUBIT = 0.5
_MOST_NAMED = 3  # dead couplers in a message

# Where an instruction's figures are, and then what stands in for them. A device resets a qubit by reading it.
_PREFIXES = {"measure": ("readout_",), "reset": ("reset_", "readout_"), "rzz": ("rzz_", "")}


def links_of(graph: nx.Graph) -> list[tuple[int, int]]:
    return [(low, high) for low, high, link in graph.edges(data="link") if link]


def chips_of(graph: nx.Graph) -> list[list[int]]:
    """The qubits of each module of the layout, if it has any."""
    chips: dict[Any, list[int]] = {}
    for qubit, module in nx.get_node_attributes(graph, "module").items():
        chips.setdefault(module, []).append(qubit)
    return list(chips.values())


def has_errors(graph: nx.Graph) -> bool:
    """Whether the layout has any error rate or relaxation time."""
    on_couplers = any(
        data.get("error") or data.get("rzz_error") for *_, data in graph.edges(data=True)
    )
    return on_couplers or any(
        data.get("error") or data.get("readout_error") or "t1" in data or "t2" in data
        for _, data in graph.nodes(data=True)
    )


def has_durations(graph: nx.Graph) -> bool:
    """Whether the layout says how long anything takes."""
    parts = [*graph.nodes.values(), *graph.edges.values()]
    return "dt" in graph.graph or any(key.endswith("duration") for data in parts for key in data)


def figure_of(data: dict[str, Any], instruction: str, figure: str) -> float | None:
    """The "error" or "duration" of an instruction, from the attributes of the qubit or coupler that it acts on."""
    for prefix in _PREFIXES.get(instruction, ("",)):
        if prefix + figure in data:
            return float(data[prefix + figure])
    return None


def has_live_rzz(coupler: dict[str, Any]) -> bool:
    """Whether `rzz` works on the coupler with these attributes. It may be dead where the ordinary gate is not."""
    return (figure_of(coupler, "rzz", "error") or 0) < _DEAD_COUPLER


def dead_couplers(graph: nx.Graph) -> list[tuple[int, int]]:
    return [
        (low, high)
        for low, high, error in graph.edges(data="error", default=0)
        if error >= _DEAD_COUPLER
    ]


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
        raise _in_pieces(graph, alive, len(largest), needed)
    alive.remove_nodes_from(set(alive) - largest)
    return alive


def _in_pieces(graph: nx.Graph, alive: nx.Graph, largest: int, needed: int) -> InputError:
    """Dead couplers count only between qubits that may be used."""
    usable = graph.subgraph(alive)
    dead = sorted(sorted(ends) for ends in dead_couplers(usable))
    left_out = len(graph) - len(alive)
    causes = []
    if dead:
        some = ", ".join(f"{low}-{high}" for low, high in dead[:_MOST_NAMED]) + ", …" * (
            len(dead) > _MOST_NAMED
        )
        causes.append(
            f"{len(dead)} of its {usable.number_of_edges()} couplers are dead (error {_DEAD_COUPLER} or more: {some})"
        )
    if left_out:
        causes.append(
            f"{left_out} of its {len(graph)} qubits are left out or dead (error {_DEAD_QUBIT} or more)"
        )
        advice = "Use qubits that working couplers join"
    elif dead:
        advice = "Check that the errors are rates, not fidelities, percentages or weights"
    else:
        advice = "Add couplers"
    return InputError(
        f"the layout {graph.name} is in pieces{', as ' * bool(causes)}{' and '.join(causes)}: the largest has "
        f"{largest} qubits, and the circuit has {needed}. {advice}, or choose a smaller circuit"
    )


def confined(graph: nx.Graph, qubits: list[int]) -> nx.Graph:
    """The layout with every other qubit marked dead."""
    if strays := [qubit for qubit in qubits if qubit not in graph]:
        raise InputError(
            f"run.qubits names qubit {strays[0]}, and {graph.name} has qubits 0 to {len(graph) - 1}"
        )
    result = graph.copy()
    result.graph["name"] = f"{graph.name} (run.qubits)"
    nx.set_node_attributes(result, dict.fromkeys(set(graph) - set(qubits), 1.0), "error")
    return result


def renumbered(graph: nx.Graph, qubits: list[int]) -> nx.Graph:
    """A copy of the part of the layout on these qubits, which become 0, 1, 2… in the order given."""
    number = {qubit: index for index, qubit in enumerate(qubits)}
    part = nx.relabel_nodes(graph.subgraph(qubits), number)
    for *_, data in part.edges(data=True):
        if "control" in data:
            data["control"] = number[data["control"]]
    return part


def to_document(graph: nx.Graph) -> dict[str, Any]:
    """The JSON form of a layout file."""
    return {
        **graph.graph,
        "nodes": [{"id": qubit, **data} for qubit, data in graph.nodes(data=True)],
        "edges": [
            {"source": low, "target": high, **data} for low, high, data in graph.edges(data=True)
        ],
    }


def describe(graph: nx.Graph) -> dict[str, Any]:
    from statistics import median

    dead = dead_couplers(graph)
    coupler_errors = [
        error
        for *ends, error in graph.edges(data="error")
        if error is not None and tuple(ends) not in dead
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
