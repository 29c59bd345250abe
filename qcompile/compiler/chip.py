"""A layout as the searches see it: what each gate and qubit costs, in whole numbers.

A *loss* is minus the logarithm of a fidelity. A *cost* is a loss scaled so that the layout's
median two-qubit gate costs `GATE`, and rounded, so that every machine ranks alike.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import median

import networkx as nx
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from qcompile.compiler.fractional import gate_loss, prefers_ordinary_gates
from qcompile.compiler.network import Move, Pair, ParityNetwork
from qcompile.layouts.graph import chips_of, has_errors

GATE = 100  # the cost of a usual two-qubit gate
LINK_FACTOR = 10  # how many gates one on a link counts for, where no error rates say
_LOWEST_GATE_COST = GATE // 10
_HIGHEST_COST = 60 * GATE
_ASSUMED_GATE_LOSS = 0.01  # where no gate has an error rate
_UNREACHABLE = 1 << 24  # the distance between qubits that no path joins


class Chip:
    """The costs of running gates on a layout.

    Parameters
    ----------
    graph
        The working part of the layout.
    width
        The number of qubits of the whole layout.
    fractional
        Whether a diagonal move is an RZZ, at its own error rate, and not a CZ.

    Attributes
    ----------
    qubits
        The working qubits.
    noisy
        Whether the layout has error rates.
    modules
        The qubits of each of the layout's modules, if it has any.
    gate_costs
        The cost of an ordinary gate on each coupler, listed in both directions.
    readout_error_costs
        The cost of measuring each qubit.
    idle_costs
        What each qubit loses while it waits for one layer of gates.
    """

    def __init__(self, graph: nx.Graph, width: int, fractional: bool = False) -> None:
        self.graph = graph
        self.width = width
        self.qubits = list(graph)
        self.noisy = has_errors(graph)
        self.modules = chips_of(graph)

        losses = {(low, high): gate_loss(graph, low, high) for low, high in graph.edges}
        known_losses = [loss for loss in losses.values() if loss]
        self._usual_loss = median(known_losses) if known_losses else _ASSUMED_GATE_LOSS
        self.gate_costs = self._gate_costs(losses)
        self._diagonal_costs = self._rzz_costs() if fractional else self.gate_costs
        # Which kind of gate a coupler will carry is not known when qubits are placed.
        self._lengths = {
            ends: (cost + self._diagonal_costs[ends]) // 2 for ends, cost in self.gate_costs.items()
        }
        self.readout_error_costs = self._readout_error_costs()
        self.idle_costs = self._idle_costs()

    def _cost(self, loss: float) -> int:
        return min(_HIGHEST_COST, round(GATE * loss / self._usual_loss))

    def _gate_costs(self, losses: dict[Pair, float]) -> dict[Pair, int]:
        has_rates = any(losses.values())
        costs = {}
        for (low, high), loss in losses.items():
            if has_rates:
                cost = max(_LOWEST_GATE_COST, self._cost(loss))
            elif self.graph[low][high].get("link"):
                cost = LINK_FACTOR * GATE
            else:
                cost = GATE
            costs[low, high] = costs[high, low] = cost
        return costs

    def _rzz_costs(self) -> dict[Pair, int]:
        costs = dict(self.gate_costs)
        for low, high, data in self.graph.edges(data=True):
            if "rzz_error" not in data:
                continue
            if prefers_ordinary_gates(self.graph, low, high):
                cost = 2 * self.gate_costs[low, high]
            else:
                loss = gate_loss(self.graph, low, high, "rzz")
                cost = max(_LOWEST_GATE_COST, self._cost(loss))
            costs[low, high] = costs[high, low] = cost
        return costs

    def _readout_error_costs(self) -> np.ndarray:
        costs = np.zeros(self.width, np.int64)
        for qubit, error in self.graph.nodes(data="readout_error", default=0):
            costs[qubit] = self._cost(-math.log1p(-error))
        return costs

    def _idle_costs(self) -> dict[int, int]:
        durations = [duration for *_, duration in self.graph.edges(data="duration", default=0)]
        layer_duration = median(durations or [0])
        costs = {}
        for qubit, data in self.graph.nodes(data=True):
            # To first order, a wait of t lowers the average fidelity by t·(2/T2 + 1/T1)/6.
            rate = 2 / data.get("t2", math.inf) + 1 / data.get("t1", math.inf)
            costs[qubit] = self._cost(layer_duration * rate / 6)
        return costs

    def move_cost(self, move: Move) -> int:
        """Return what the gate of one move costs."""
        costs = self._diagonal_costs if move.diagonal else self.gate_costs
        return costs[move.control, move.target]

    def price(self, network: ParityNetwork, qubits: int) -> tuple[int, int]:
        """Return what to minimise for a circuit of that many qubits: the cost, then the depth."""
        depth = network.depth
        cost = sum(map(self.move_cost, network.moves))
        for wire in network.start[:qubits]:
            cost += depth * self.idle_costs[wire] + int(self.readout_error_costs[wire])
        return cost, depth

    @cached_property
    def distances(self) -> np.ndarray:
        """For each two qubits, the cost of a gate on every coupler of the cheapest path between."""
        rows, columns = np.array(list(self._lengths), np.int32).reshape(-1, 2).T
        lengths = list(self._lengths.values())
        matrix = csr_array((lengths, (rows, columns)), shape=(self.width, self.width))
        return np.minimum(shortest_path(matrix), _UNREACHABLE).astype(np.int64)

    def path(self, start: int, end: int) -> list[int]:
        """Return the qubits of a cheapest path, both ends included."""
        path = [start]
        while path[-1] != end:
            path.append(self._next_towards(path[-1], end))
        return path

    def _next_towards(self, here: int, end: int) -> int:
        def length_by(neighbour: int) -> int:
            return self._lengths[here, neighbour] + self.distances[neighbour, end]

        return min(self.graph[here], key=length_by)

    def connected(self, qubits: Iterable[int]) -> list[int]:
        """Return the qubits in order, with any between them that it takes to join them up."""
        chosen = set(qubits)
        while True:
            components = nx.connected_components(self.graph.subgraph(chosen))
            pieces = sorted(sorted(component) for component in components)
            if len(pieces) <= 1:
                return sorted(chosen)
            first = pieces[0]
            others = sorted(chosen.difference(first))
            gaps = self.distances[np.ix_(first, others)]
            row, column = np.unravel_index(gaps.argmin(), gaps.shape)
            chosen.update(self.path(first[row], others[column]))

    def couplers_among(self, wires: Sequence[int]) -> list[Pair]:
        """Return the couplers that join two of these wires, each with its lower end first."""
        inside = set(wires)
        couplers = []
        for low in wires:
            for high in sorted(self.graph[low]):
                if low < high and high in inside:
                    couplers.append((low, high))
        return couplers
