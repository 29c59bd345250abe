"""A layout as the searches see it: what each gate and qubit costs, in whole numbers."""

import math
from collections.abc import Iterable
from functools import cached_property
from statistics import median

import networkx as nx
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from qcompile.compiler.fractional import gate_loss, prefers_ordinary_gates
from qcompile.compiler.network import Move, Network
from qcompile.layouts.graph import chips_of, has_errors

GATE = 100  # the cost of a usual two-qubit gate
LINK_FACTOR = 10  # what a gate on a link counts for, where no error rates say
_DEAREST = 60 * GATE


class Chip:
    def __init__(self, graph: nx.Graph, width: int, fractional: bool = False) -> None:
        """`graph` is the working part of a layout of `width` qubits. If `fractional`, a diagonal move is an rzz."""
        self.graph, self.width, self.qubits = graph, width, list(graph)
        self.noisy, self.modules = has_errors(graph), chips_of(graph)
        losses = {(low, high): gate_loss(graph, low, high) for low, high in graph.edges}
        rated = any(losses.values())
        self._unit = median([loss for loss in losses.values() if loss]) if rated else 0.01
        self.gate_costs: dict[tuple[int, int], int] = {}
        for (low, high), loss in losses.items():
            cost = (
                self._cost(loss)
                if rated
                else GATE * (LINK_FACTOR if graph[low][high].get("link") else 1)
            )
            self.gate_costs[low, high] = self.gate_costs[high, low] = max(GATE // 10, cost)
        self._diagonal_costs = dict(self.gate_costs)
        for low, high, data in graph.edges(data=True):
            if fractional and "rzz_error" in data:
                cost = self._rotation_cost(low, high)
                self._diagonal_costs[low, high] = self._diagonal_costs[high, low] = cost
        # Which kind of gate a coupler will carry is not known when qubits are placed.
        self._lengths = {
            ends: (cost + self._diagonal_costs[ends]) // 2 for ends, cost in self.gate_costs.items()
        }
        self.qubit_costs = np.zeros(width, np.int64)
        for qubit, error in graph.nodes(data="readout_error", default=0):
            self.qubit_costs[qubit] = self._cost(-math.log1p(-error))
        duration = median([time for *_, time in graph.edges(data="duration", default=0)] or [0])
        # What each qubit loses while it waits for one layer of gates.
        self.idle_costs = {
            qubit: self._cost(
                duration * (2 / data.get("t2", math.inf) + 1 / data.get("t1", math.inf)) / 6
            )
            for qubit, data in graph.nodes(data=True)
        }

    def _rotation_cost(self, low: int, high: int) -> int:
        if prefers_ordinary_gates(self.graph, low, high):
            return 2 * self.gate_costs[low, high]
        return max(GATE // 10, self._cost(gate_loss(self.graph, low, high, "rzz")))

    def move_cost(self, move: Move) -> int:
        """What the gate of one move of a network costs."""
        costs = self._diagonal_costs if move.diagonal else self.gate_costs
        return costs[move.control, move.target]

    def _cost(self, loss: float) -> int:
        return min(_DEAREST, round(GATE * loss / self._unit))

    @cached_property
    def distances(self) -> np.ndarray:
        """The cost of one gate on each coupler of the cheapest path between two qubits."""
        ends = np.array(list(self._lengths), np.int32).reshape(-1, 2).T
        matrix = csr_array(
            (list(self._lengths.values()), tuple(ends)), shape=(self.width, self.width)
        )
        return np.minimum(shortest_path(matrix), 1 << 24).astype(np.int64)

    def path(self, start: int, end: int) -> list[int]:
        path = [start]
        while (here := path[-1]) != end:
            path.append(
                min(
                    self.graph[here],
                    key=lambda step: self._lengths[here, step] + self.distances[step, end],
                )
            )
        return path

    def connected(self, qubits: Iterable[int]) -> list[int]:
        """The qubits, and any between them that it takes to join them up."""
        chosen = set(qubits)
        while (
            len(pieces := sorted(map(sorted, nx.connected_components(self.graph.subgraph(chosen)))))
            > 1
        ):
            others = sorted(chosen.difference(pieces[0]))
            nearest = np.unravel_index(
                self.distances[np.ix_(pieces[0], others)].argmin(), (len(pieces[0]), len(others))
            )
            chosen.update(self.path(pieces[0][nearest[0]], others[nearest[1]]))
        return sorted(chosen)

    def price(self, network: Network, qubits: int) -> tuple[int, int]:
        """What to minimise, for a circuit of that many qubits: the cost, then the depth."""
        depth, used = network.depth, network.start[:qubits]
        waiting = sum(
            depth * self.idle_costs[qubit] + int(self.qubit_costs[qubit]) for qubit in used
        )
        return sum(map(self.move_cost, network.moves)) + waiting, depth
