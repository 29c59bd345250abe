"""What a layout is, and what can be asked of one.

A layout is a networkx graph on the qubits 0 to N−1. Its attributes are optional, and their times
are in seconds.

    On the graph
        name
        basis                            the names of its gates
        unsupported                      such of reset and control flow as the device does not list
        dt                               the tick of its clock
        delay_step, shortest_delay       in ticks
    On a qubit
        pos                              x and y, for drawing
        module                           the name or number of the module that holds it
        error, duration                  of sx and x
        readout_error, readout_duration
        reset_duration
        t1, t2
    On a coupler
        error, duration                  of the two-qubit gate
        rzz_error, rzz_duration
        link                             whether it joins two modules
        control                          the control qubit, where the gate runs one way only

A qubit or coupler whose error is too high to be of any use is called dead.
"""

from typing import Any, TypedDict

import networkx as nx

from qcompile.errors import InputError

DEFAULT_BASIS = ("cz", "rz", "sx", "x")

# The error that marks a qubit or a gate as dead.
DEAD_ERROR = 1.0
# From these errors on, a gate leaves no trace of its input, or a measurement none of the state.
_DEAD_COUPLER_FROM = 0.75
_DEAD_QUBIT_FROM = 0.5

_MOST_COUPLERS_IN_A_MESSAGE = 3

# The prefix of an instruction's own figures, and then that of the figures which stand in for them.
# A device resets a qubit by reading it.
_FIGURE_PREFIXES = {"measure": ("readout_",), "reset": ("reset_", "readout_"), "rzz": ("rzz_", "")}


class LayoutSummary(TypedDict):
    """A layout's sizes and typical errors. A median is None if the layout has no such errors."""

    name: str
    qubits: int
    couplers: int
    dead_couplers: int
    most_neighbours: int
    modules: int
    links: int
    basis: list[str]
    median_coupler_error: float | None
    median_readout_error: float | None


def links_of(graph: nx.Graph) -> list[tuple[int, int]]:
    """Return the couplers that join two modules."""
    return [(low, high) for low, high, is_link in graph.edges(data="link") if is_link]


def chips_of(graph: nx.Graph) -> list[list[int]]:
    """Return the qubits of each module, or an empty list if the layout has no modules."""
    modules: dict[int | str, list[int]] = {}
    for qubit, module in nx.get_node_attributes(graph, "module").items():
        modules.setdefault(module, []).append(qubit)
    return list(modules.values())


def has_errors(graph: nx.Graph) -> bool:
    """Return whether the layout has any error rate above 0, or any relaxation time."""
    for *_, coupler in graph.edges(data=True):
        if coupler.get("error") or coupler.get("rzz_error"):
            return True
    for _, qubit in graph.nodes(data=True):
        if qubit.get("error") or qubit.get("readout_error") or "t1" in qubit or "t2" in qubit:
            return True
    return False


def has_durations(graph: nx.Graph) -> bool:
    """Return whether the layout says how long anything takes."""
    if "dt" in graph.graph:
        return True
    parts = [*graph.nodes.values(), *graph.edges.values()]
    return any(key.endswith("duration") for data in parts for key in data)


def figure_of(data: dict[str, Any], instruction: str, figure: str) -> float | None:
    """Return an instruction's error or duration, or None if the layout does not give it.

    Parameters
    ----------
    data
        The attributes of the qubit or coupler that the instruction acts on.
    instruction
        Its name, such as "cz" or "measure".
    figure
        Either "error" or "duration".
    """
    for prefix in _FIGURE_PREFIXES.get(instruction, ("",)):
        if prefix + figure in data:
            return float(data[prefix + figure])
    return None


def has_live_rzz(coupler: dict[str, Any]) -> bool:
    """Return whether `rzz` works on the coupler with these attributes.

    It may be dead where the ordinary two-qubit gate is not.
    """
    error = figure_of(coupler, "rzz", "error") or 0
    return error < _DEAD_COUPLER_FROM


def dead_couplers(graph: nx.Graph) -> list[tuple[int, int]]:
    """Return the couplers whose error is too high for them to be used."""
    return [
        (low, high)
        for low, high, error in graph.edges(data="error", default=0)
        if error >= _DEAD_COUPLER_FROM
    ]


def _dead_qubits(graph: nx.Graph) -> list[int]:
    return [
        qubit
        for qubit, data in graph.nodes(data=True)
        if max(data.get("error", 0), data.get("readout_error", 0)) >= _DEAD_QUBIT_FROM
    ]


def alive_part(graph: nx.Graph) -> nx.Graph:
    """Return a copy without dead qubits and couplers, which may be in several pieces."""
    alive = graph.copy()
    alive.remove_edges_from(dead_couplers(graph))
    alive.remove_nodes_from(_dead_qubits(graph))
    return alive


def working_part(graph: nx.Graph, needed: int) -> nx.Graph:
    """Return the largest connected piece without dead qubits and couplers.

    Qubits keep their numbers.

    Raises
    ------
    InputError
        If that piece has fewer qubits than the circuit's `needed`.
    """
    if len(graph) < needed:
        raise InputError(
            f"the circuit has {needed} qubits, and the layout {graph.name} has {len(graph)}: "
            "choose a larger layout or a smaller circuit"
        )
    alive = alive_part(graph)
    largest: set[int] = max(nx.connected_components(alive), key=len, default=set())
    if len(largest) < needed:
        raise _in_pieces_error(graph, alive, len(largest), needed)
    alive.remove_nodes_from(set(alive) - largest)
    return alive


def _in_pieces_error(graph: nx.Graph, alive: nx.Graph, largest: int, needed: int) -> InputError:
    """Explain why the largest piece of a layout is too small for a circuit."""
    usable = graph.subgraph(alive)  # Dead couplers count only between qubits that may be used.
    dead = sorted(sorted(ends) for ends in dead_couplers(usable))
    left_out = len(graph) - len(alive)

    causes = []
    if dead:
        named = [f"{low}-{high}" for low, high in dead[:_MOST_COUPLERS_IN_A_MESSAGE]]
        if len(dead) > len(named):
            named.append("…")
        causes.append(
            f"{len(dead)} of its {usable.number_of_edges()} couplers are dead "
            f"(error {_DEAD_COUPLER_FROM} or more: {', '.join(named)})"
        )
    if left_out:
        causes.append(
            f"{left_out} of its {len(graph)} qubits are left out or dead "
            f"(error {_DEAD_QUBIT_FROM} or more)"
        )
    because = f", as {' and '.join(causes)}" if causes else ""

    if left_out:
        advice = "Use qubits that working couplers join"
    elif dead:
        advice = "Check that the errors are rates, not fidelities, percentages or weights"
    else:
        advice = "Add couplers"
    return InputError(
        f"the layout {graph.name} is in pieces{because}: the largest has {largest} qubits, "
        f"and the circuit has {needed}. {advice}, or choose a smaller circuit"
    )


def confined(graph: nx.Graph, qubits: list[int]) -> nx.Graph:
    """Return a copy in which all qubits but these, which `run.qubits` names, are marked dead.

    Raises
    ------
    InputError
        If the layout lacks one of the qubits.
    """
    for qubit in qubits:
        if qubit not in graph:
            raise InputError(
                f"run.qubits names qubit {qubit}, and {graph.name} has qubits 0 to {len(graph) - 1}"
            )
    result = graph.copy()
    result.graph["name"] = f"{graph.name} (run.qubits)"
    for other in set(graph) - set(qubits):
        result.nodes[other]["error"] = DEAD_ERROR
    return result


def renumbered(graph: nx.Graph, qubits: list[int]) -> nx.Graph:
    """Return a copy of the part on these qubits, which become 0, 1, 2… in the order given."""
    new_numbers = {qubit: index for index, qubit in enumerate(qubits)}
    part = nx.relabel_nodes(graph.subgraph(qubits), new_numbers)
    for *_, data in part.edges(data=True):
        if "control" in data:
            data["control"] = new_numbers[data["control"]]
    return part


def to_document(graph: nx.Graph) -> dict[str, Any]:
    """Return the layout in the form of a JSON layout file, with whichever attributes it has."""
    nodes = [{"id": qubit, **data} for qubit, data in graph.nodes(data=True)]
    edges = [{"source": low, "target": high, **data} for low, high, data in graph.edges(data=True)]
    return {**graph.graph, "nodes": nodes, "edges": edges}


def describe(graph: nx.Graph) -> LayoutSummary:
    """Return a layout's sizes and median errors. Dead couplers are left out of their median."""
    from statistics import median

    dead = dead_couplers(graph)
    coupler_errors = [
        error
        for low, high, error in graph.edges(data="error")
        if error is not None and (low, high) not in dead
    ]
    readout_errors = list(nx.get_node_attributes(graph, "readout_error").values())
    return LayoutSummary(
        name=graph.name,
        qubits=len(graph),
        couplers=graph.number_of_edges(),
        dead_couplers=len(dead),
        most_neighbours=max(degree for _, degree in graph.degree),
        modules=max(1, len(chips_of(graph))),
        links=len(links_of(graph)),
        basis=list(graph.graph.get("basis", DEFAULT_BASIS)),
        median_coupler_error=median(coupler_errors) if coupler_errors else None,
        median_readout_error=median(readout_errors) if readout_errors else None,
    )
