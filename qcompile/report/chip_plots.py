"""A layout, with a circuit's place on it and each coupler's load."""

from collections.abc import Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from scipy.spatial import KDTree

from qcompile.layouts.graph import dead_couplers, links_of
from qcompile.report.plots import COLOURS, GREY, Plot, legend_above

_MOST_NUMBERED = 200
_MOST_RELAXED = 400
_SURROUNDINGS = 2  # couplers from the circuit that a close view still shows


def _positions(graph: nx.Graph) -> dict[int, np.ndarray]:
    given = nx.get_node_attributes(graph, "pos")
    if len(given) < len(graph):
        given = (nx.kamada_kawai_layout if len(graph) <= _MOST_RELAXED else nx.spectral_layout)(
            graph
        )
    return {qubit: np.array(place, float) for qubit, place in given.items()}


def chip_plot(
    graph: nx.Graph,
    placement: Sequence[int] = (),
    loads: Mapping[tuple[int, int], int] | None = None,
    modules: Sequence[Sequence[int]] = (),
) -> Plot:
    loads, positions, shown = loads or {}, _positions(graph), set(placement).union(*(loads or ()))
    for _ in range(_SURROUNDINGS):
        shown |= nx.node_boundary(graph, shown)
    part = graph.subgraph(shown) if shown and len(graph) > 60 else graph
    places = np.array([positions[qubit] for qubit in part])
    step = float(np.median(KDTree(places).query(places, 2)[0][:, 1])) if len(part) > 1 else 1.0
    extent = np.ptp(places, axis=0) / (step or 1) + 1.2
    inches = min(0.62, 7.5 / extent[0], 6.5 / extent[1])
    module_of = {qubit: number for number, module in enumerate(modules) for qubit in module}
    couplers = [(min(ends), max(ends)) for ends in part.edges]
    dead, links = (
        {(min(ends), max(ends)) for ends in group}
        for group in (dead_couplers(part), links_of(part))
    )

    def draw(figure: Any) -> None:
        axes = figure.add_subplot(aspect="equal")
        axes.axis("off")
        axes.add_collection(
            LineCollection(
                [[positions[low], positions[high]] for low, high in couplers],
                colors=[
                    "#CC3311" if ends in dead else "#333333" if ends in loads else "#BBBBBB"
                    for ends in couplers
                ],
                linewidths=[
                    1 + 4 * loads.get(ends, 0) / max(loads.values(), default=1) for ends in couplers
                ],
                linestyles=[
                    ":" if ends in dead else "--" if ends in links else "-" for ends in couplers
                ],
                zorder=1,
            )
        )
        holder, size = {wire: qubit for qubit, wire in enumerate(placement)}, min(8.5, 19 * inches)
        colours = [
            COLOURS[module_of.get(holder[wire], 0) % len(COLOURS)] if wire in holder else "white"
            for wire in part
        ]
        axes.scatter(
            *places.T,
            s=min(20, 45 * inches) ** 2,
            c=colours,
            edgecolors=GREY,
            linewidths=0.7,
            zorder=2,
        )
        centred = {"ha": "center", "va": "center", "in_layout": False}
        for wire in part if len(part) <= _MOST_NUMBERED else ():
            text, colour = (f"q{holder[wire]}", "white") if wire in holder else (wire, GREY)
            axes.text(*positions[wire], text, color=colour, size=size, zorder=3, **centred)
            if wire in holder:
                axes.annotate(
                    wire,
                    positions[wire],
                    (9, 9),
                    textcoords="offset points",
                    color=GREY,
                    size=0.8 * size,
                    in_layout=False,
                )
        for (low, high), load in loads.items():
            box = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none"}
            axes.text(
                *(0.55 * positions[low] + 0.45 * positions[high]),
                load,
                size=0.9 * size,
                bbox=box,
                zorder=3,
                **centred,
            )
        low, high = places.min(axis=0) - 0.6 * step, places.max(axis=0) + 0.6 * step
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))

    notes = [
        "Logical qubits are drawn where they start, a colour for each module; a coupler shows its two-qubit gates."
    ] * bool(placement)
    notes += ["Dashed couplers are links."] * bool(links) + [
        "Red dotted couplers are dead."
    ] * bool(dead)
    title = f"On {graph.name}" if placement else str(graph.name)
    return Plot(
        title, draw, " ".join(notes), (max(2.5, inches * extent[0]), max(1.0, inches * extent[1]))
    )


def gates_plot(results: list[dict[str, Any]]) -> Plot:
    def draw(figure: Any) -> None:
        axes, places = figure.add_subplot(), np.arange(len(results))
        series = {
            "qcompile": [result["cost"]["two_qubit"] for result in results],
            "Qiskit level 3": [
                (result["qiskit"] or {}).get("two_qubit", np.nan) for result in results
            ],
            "lower bound": [result["lower_bound"] or np.nan for result in results],
        }
        for shift, (name, counts), colour in zip(
            (-0.27, 0, 0.27), series.items(), (*COLOURS[:2], "#BBBBBB"), strict=True
        ):
            axes.bar_label(axes.bar(places + shift, counts, 0.25, label=name, color=colour), size=8)
        axes.set_xticks(places, [result["layout"] for result in results])
        axes.set(ylabel="two-qubit gates")
        legend_above(figure, 3)

    return Plot("Two-qubit gates", draw)
