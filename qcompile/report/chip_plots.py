"""Plots of a chip with a circuit's place on it, and of the gates that each layout needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from qcompile.layouts.graph import dead_couplers, links_of
from qcompile.report.plots import COLOURS, GREY, LIGHT_GREY, Plot, legend_above

Coupler = tuple[int, int]  # two physical qubits, the lower number first

_MOST_QUBITS_SHOWN_WHOLE = 60  # Of a larger chip, only the part around the circuit is drawn.
_SURROUNDINGS = 2  # That part reaches this many couplers beyond the circuit.
_MOST_NUMBERED_QUBITS = 200
_MOST_QUBITS_FOR_SPRINGS = 400  # Kamada and Kawai's spring layout is too slow for more.

# The drawing is measured in pitches: a pitch is the usual distance between nearest qubits.
_MARGIN_IN_PITCHES = 0.6
_MOST_INCHES_A_PITCH = 0.62
_MOST_WIDTH, _MOST_HEIGHT = 7.5, 6.5  # in inches
_LEAST_WIDTH, _LEAST_HEIGHT = 2.5, 1.0

_DEAD_COLOUR = "#CC3311"
_USED_COLOUR = "#333333"
_CENTRED_TEXT: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False, "zorder": 3}
_PLACEMENT_NOTE = (
    "Logical qubits are drawn where they start, a colour for each module; "
    "a coupler shows its two-qubit gates."
)


def chip_plot(
    graph: nx.Graph,
    placement: Sequence[int] = (),
    loads: Mapping[Coupler, int] | None = None,
    modules: Sequence[Sequence[int]] = (),
) -> Plot:
    """Plot a chip's qubits and couplers and, if one is given, a circuit's place on them.

    Parameters
    ----------
    graph : networkx.Graph
        The chip's layout.
    placement : sequence of int, optional
        The physical qubit on which each logical qubit starts.
    loads : mapping, optional
        The number of two-qubit gates on each coupler that the circuit uses.
    modules : sequence of sequences of int, optional
        The logical qubits of each module, which share a colour.
    """
    loads = loads or {}
    positions = _positions(graph)
    shown = _shown_part(graph, placement, loads)
    places = np.array([positions[qubit] for qubit in shown])
    pitch = _pitch(places)
    width, height = np.ptp(places, axis=0) / (pitch or 1) + 2 * _MARGIN_IN_PITCHES
    inches_a_pitch = min(_MOST_INCHES_A_PITCH, _MOST_WIDTH / width, _MOST_HEIGHT / height)

    drawing = _ChipDrawing(
        graph=shown,
        positions=positions,
        margin=_MARGIN_IN_PITCHES * pitch,
        font_size=min(8.5, 19 * inches_a_pitch),
        qubit_diameter=min(20, 45 * inches_a_pitch),
        logical_on={physical: logical for logical, physical in enumerate(placement)},
        module_of={qubit: number for number, module in enumerate(modules) for qubit in module},
        loads=loads,
        dead=set(_couplers(dead_couplers(shown))),
        links=set(_couplers(links_of(shown))),
    )

    notes = []
    if placement:
        notes.append(_PLACEMENT_NOTE)
    if drawing.links:
        notes.append("Dashed couplers are links.")
    if drawing.dead:
        notes.append("Red dotted couplers are dead.")
    title = f"On {graph.name}" if placement else str(graph.name)
    size = (max(_LEAST_WIDTH, inches_a_pitch * width), max(_LEAST_HEIGHT, inches_a_pitch * height))
    return Plot(title, drawing.draw, " ".join(notes), size)


def _positions(graph: nx.Graph) -> dict[int, np.ndarray]:
    """Return where each qubit is drawn: where the layout says or, failing that, by its couplers."""
    positions = nx.get_node_attributes(graph, "pos")
    if len(positions) < len(graph):
        if len(graph) <= _MOST_QUBITS_FOR_SPRINGS:
            positions = nx.kamada_kawai_layout(graph)
        else:
            positions = nx.spectral_layout(graph)
    return {qubit: np.array(position, float) for qubit, position in positions.items()}


def _shown_part(graph: nx.Graph, placement: Sequence[int], used: Iterable[Coupler]) -> nx.Graph:
    """Return the whole of a small chip, or the part of a large one that is near the circuit."""
    qubits = set(placement).union(*used)
    if not qubits or len(graph) <= _MOST_QUBITS_SHOWN_WHOLE:
        return graph
    for _ in range(_SURROUNDINGS):
        qubits |= nx.node_boundary(graph, qubits)
    return graph.subgraph(qubits)


def _pitch(places: np.ndarray) -> float:
    """Return the median distance from a qubit to the one nearest to it."""
    if len(places) <= 1:
        return 1.0
    # The nearest point to each is the point itself.
    distances, _ = KDTree(places).query(places, k=2)
    return float(np.median(distances[:, 1]))


def _couplers(edges: Iterable[Sequence[int]]) -> list[Coupler]:
    return [(min(ends), max(ends)) for ends in edges]


@dataclass(frozen=True)
class _ChipDrawing:
    """All that the picture of a chip shows."""

    graph: nx.Graph
    positions: Mapping[int, np.ndarray]
    margin: float  # in the units of `positions`
    font_size: float  # in points
    qubit_diameter: float  # in points
    logical_on: Mapping[int, int]  # the logical qubit that starts on a physical one
    module_of: Mapping[int, int]  # the number of a logical qubit's module
    loads: Mapping[Coupler, int]
    dead: set[Coupler]
    links: set[Coupler]

    def draw(self, figure: Figure) -> None:
        axes = figure.add_subplot(aspect="equal")
        axes.axis("off")
        places = np.array([self.positions[qubit] for qubit in self.graph])
        self._draw_couplers(axes)
        self._draw_qubits(axes, places)
        if len(self.graph) <= _MOST_NUMBERED_QUBITS:
            self._number_qubits(axes)
        self._write_loads(axes)
        left, bottom = places.min(axis=0) - self.margin
        right, top = places.max(axis=0) + self.margin
        axes.set(xlim=(left, right), ylim=(bottom, top))

    def _draw_couplers(self, axes: Axes) -> None:
        couplers = _couplers(self.graph.edges)
        heaviest = max(self.loads.values(), default=1)
        lines = LineCollection(
            [[self.positions[low], self.positions[high]] for low, high in couplers],
            colors=[self._coupler_colour(coupler) for coupler in couplers],
            linewidths=[1 + 4 * self.loads.get(coupler, 0) / heaviest for coupler in couplers],
            linestyles=[self._coupler_style(coupler) for coupler in couplers],
            zorder=1,
        )
        axes.add_collection(lines)

    def _coupler_colour(self, coupler: Coupler) -> str:
        if coupler in self.dead:
            return _DEAD_COLOUR
        return _USED_COLOUR if coupler in self.loads else LIGHT_GREY

    def _coupler_style(self, coupler: Coupler) -> str:
        if coupler in self.dead:
            return ":"
        return "--" if coupler in self.links else "-"

    def _draw_qubits(self, axes: Axes, places: np.ndarray) -> None:
        axes.scatter(
            places[:, 0],
            places[:, 1],
            s=self.qubit_diameter**2,
            c=[self._qubit_colour(qubit) for qubit in self.graph],
            edgecolors=GREY,
            linewidths=0.7,
            zorder=2,
        )

    def _qubit_colour(self, physical: int) -> str:
        if physical not in self.logical_on:
            return "white"
        module = self.module_of.get(self.logical_on[physical], 0)
        return COLOURS[module % len(COLOURS)]

    def _number_qubits(self, axes: Axes) -> None:
        """Write each qubit's number in it or, if a logical qubit's name goes there, beside it."""
        for physical in self.graph:
            x, y = self.positions[physical]
            if physical not in self.logical_on:
                axes.text(x, y, str(physical), color=GREY, size=self.font_size, **_CENTRED_TEXT)
                continue
            name = f"q{self.logical_on[physical]}"
            axes.text(x, y, name, color="white", size=self.font_size, **_CENTRED_TEXT)
            axes.annotate(
                str(physical),
                (x, y),
                xytext=(9, 9),
                textcoords="offset points",
                color=GREY,
                size=0.8 * self.font_size,
                in_layout=False,
            )

    def _write_loads(self, axes: Axes) -> None:
        background = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none"}
        for (low, high), load in self.loads.items():
            x, y = 0.55 * self.positions[low] + 0.45 * self.positions[high]
            axes.text(x, y, str(load), size=0.9 * self.font_size, bbox=background, **_CENTRED_TEXT)


def gates_plot(compilations: Sequence[Mapping[str, Any]]) -> Plot:
    """Plot each layout's two-qubit gates beside Qiskit's and the lower bound.

    `compilations` has the summary of each layout's compiled circuit.
    """
    layouts = [compiled["layout"] for compiled in compilations]
    ours = [compiled["cost"]["two_qubit"] for compiled in compilations]
    qiskit_costs = [compiled["qiskit"] or {} for compiled in compilations]
    qiskits = [cost.get("two_qubit", np.nan) for cost in qiskit_costs]
    bounds = [compiled["lower_bound"] or np.nan for compiled in compilations]

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot()
        centres = np.arange(len(layouts))
        for name, counts, shift, colour in (
            ("qcompile", ours, -0.27, COLOURS[0]),
            ("Qiskit level 3", qiskits, 0, COLOURS[1]),
            ("lower bound", bounds, 0.27, LIGHT_GREY),
        ):
            bars = axes.bar(centres + shift, counts, width=0.25, label=name, color=colour)
            axes.bar_label(bars, size=8)
        axes.set_xticks(centres, layouts)
        axes.set(ylabel="two-qubit gates")
        legend_above(figure, columns=3)

    return Plot("Two-qubit gates", draw)
