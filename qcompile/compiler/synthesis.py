"""Finds parity networks for a block of any size. Effort is counted in states expanded, never in seconds."""

from collections.abc import Sequence
from itertools import cycle, pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np

from qcompile import progress
from qcompile.compiler.beam import LARGEST_PATCH, Patch
from qcompile.compiler.chip import GATE, Chip
from qcompile.compiler.climb import Climb
from qcompile.compiler.network import Demand, Move, Network, swap_moves
from qcompile.compiler.placement import Placer
from qcompile.machine import thread_map


class Effort(NamedTuple):
    work: int  # states, for a block of about 100 gates
    starts: int  # placements that enter the race
    beam: int
    qiskit_seeds: int
    patience: int  # rounds of a race with no cheaper network, after which it ends


EFFORTS = {
    "quick": Effort(4_000_000, 48, 100, 20, 2),
    "thorough": Effort(48_000_000, 128, 250, 40, 5),
}
ROUGH = Effort(80_000, 6, 30, 0, 2)  # to rank many circuits, as a search does
_WINDOW = 12  # wires
_ANNEALING_STEPS = 150  # times the square of the qubits, up to 100 of them


class Synthesis:
    def __init__(self, chip: Chip, placer: Placer, count: int, effort: Effort, seed: int) -> None:
        """For a circuit of `count` qubits."""
        self._chip, self._placer, self._count, self._effort = chip, placer, count, effort
        self._generator = np.random.default_rng(seed)

    def placements(self) -> list[tuple[int, ...]]:
        """The best first."""
        number = self._effort.starts if self._count <= 16 else max(2, self._effort.starts // 4)
        steps = _ANNEALING_STEPS * self._count * min(self._count, 100)
        return sorted(
            self._placer.placements(number, steps, self._generator), key=self._placer.cost
        )

    def networks(
        self, demand: Demand, placement: Sequence[int] | None, share: float
    ) -> list[Network]:
        """A few, the cheapest first: from a given placement, or from wherever is best. `share` scales the effort."""
        starts = [tuple(placement)] if placement else self.placements()
        coupled = sorted({qubit for pair in demand.pairs for qubit in pair})
        patches = [
            (start, self._chip.connected(start[qubit] for qubit in coupled)) for start in starts
        ]
        small = [(start, wires) for start, wires in patches if len(wires) <= LARGEST_PATCH]
        found = (
            self._race(demand, small * (2 if placement else 1), share, movable=not placement)
            if small
            else []
        )
        if not found:
            found = [self._by_windows(demand, start, share) for start in starts[:2]]
        if not placement and not self._chip.modules and (line := line_of(self._chip, len(coupled))):
            found.append(_twine(demand, coupled, line, starts[0]))
        return sorted(found, key=lambda network: self._chip.price(network, self._count))

    def _race(
        self,
        demand: Demand,
        starts: list[tuple[tuple[int, ...], list[int]]],
        share: float,
        movable: bool,
    ) -> list[Network]:
        """Successive halving: each round has the same work, shared by half as many climbs."""
        dense = cycle([False, True])
        climbs = [
            Climb(
                Patch(self._chip, wires, next(dense)),
                demand,
                start,
                generator,
                movable,
                self._placer.stray_costs,
            )
            for (start, wires), generator in zip(
                starts, self._generator.spawn(len(starts)), strict=True
            )
        ]
        rounds = max(1, (len(climbs) - 1).bit_length())
        work = share * self._effort.work * min(1.0, (len(demand.pairs) / 32) ** 1.5) / rounds
        # A state with many couplers has many moves, and so takes longer to expand.
        work /= max(1.0, self._chip.graph.subgraph(starts[0][1]).number_of_edges() / 30) ** 0.5
        leads: list[int] = []
        with progress.task("Searching for parity networks", rounds) as advance:
            for number in range(rounds):
                climbs = climbs[: max(2, (len(climbs) + 1) // 2)] if number else climbs
                each = int(work / len(climbs))
                beam = max(8, min(self._effort.beam, each // (12 * len(demand.pairs))))
                list(thread_map(lambda climb: climb.advance(each, beam), climbs))  # noqa: B023
                climbs.sort(key=self._price)
                advance(1)
                leads.append(self._price(climbs[0])[0])
                if climbs[0].best and leads.count(leads[-1]) > self._effort.patience:
                    break
        return [climb.network() for climb in climbs if climb.best]

    def _price(self, climb: Climb) -> tuple[int, int]:
        return self._chip.price(climb.network(), self._count) if climb.best else (1 << 60, 0)

    def _by_windows(self, demand: Demand, start: tuple[int, ...], share: float) -> Network:
        """For a block too wide for one search: pay what lies inside one small window after another."""
        chip, places, total = self._chip, start, len(demand.pairs)
        # A CZ on a coupler is as cheap as it gets, and is best taken before anything moves.
        at_hand = sorted(
            pair
            for pair in demand.cz | demand.direct
            if chip.graph.has_edge(*(start[q] for q in pair))
        )
        moves, demand = (
            [Move(start[low], start[high], diagonal=True) for low, high in at_hand],
            demand.without(at_hand),
        )
        with progress.task("Searching for parity networks", len(demand.pairs)) as advance:
            while demand.pairs:
                partners = nx.Graph(sorted(demand.pairs))
                low, high = min(
                    demand.pairs,
                    key=lambda pair: (chip.distances[places[pair[0]], places[pair[1]]], pair),
                )
                path = chip.path(places[low], places[high])
                step = [move for ends in pairwise(path[:-1]) for move in swap_moves(*ends)]
                step, paid = (
                    [*step, Move(path[-2], path[-1]), Move(path[-2], path[-1])],
                    {(low, high)},
                )
                if len(path) <= _WINDOW:
                    wires = self._window(path, places, partners)
                    inside = demand.among(qubit for qubit in partners if places[qubit] in wires)
                    ends = self._pulls(demand.without(inside.pairs), places)
                    dense = len(inside.pairs) > 3 * len(wires)
                    climb = Climb(
                        Patch(chip, wires, dense), inside, places, self._generator, False, ends
                    )
                    work = share * self._effort.work * len(inside.pairs) / max(total, 100) / 2
                    climb.advance(int(work), self._effort.beam // 3)
                    if climb.best:
                        step, paid = list(climb.network().moves), set(inside.pairs)
                moves, demand, places = (
                    moves + step,
                    demand.without(paid),
                    Network(places, tuple(step)).end,
                )
                advance(len(paid))
        return Network(start, tuple(moves))

    def _window(self, seed: list[int], places: Sequence[int], partners: nx.Graph) -> list[int]:
        """Grown from a path by whichever partner brings the most owed pairs for the wires that it adds."""
        wires = set(seed)
        while True:
            inside = {qubit for qubit in partners if places[qubit] in wires}
            offers = []
            for qubit in sorted(nx.node_boundary(partners, inside)):
                nearest = min(
                    sorted(wires), key=lambda wire: self._chip.distances[wire, places[qubit]]
                )
                added = set(self._chip.path(nearest, places[qubit])) - wires
                if len(wires) + len(added) <= _WINDOW:
                    offers.append(
                        (-len(inside.intersection(partners[qubit])) / len(added), qubit, added)
                    )
            if not offers:
                return sorted(wires)
            wires |= min(offers)[2]

    def _pulls(self, later: Demand, places: Sequence[int]) -> np.ndarray:
        """(logical, physical) costs of ending far from the partners that are still owed."""
        strays = self._placer.stray_costs
        costs = np.zeros((len(places), self._chip.width), np.int64) if strays is None else strays
        for pair in later.pairs:
            for qubit, partner in pair, pair[::-1]:
                costs[qubit] += np.sqrt(GATE * self._chip.distances[places[partner]]).astype(
                    np.int64
                )
        return costs


def line_of(chip: Chip, length: int) -> list[int] | None:
    """A path of that many qubits, by a bounded depth-first search that tries cramped neighbours first."""
    graph, budget = chip.graph, 200 * length
    stack = [[root] for root in sorted(graph, key=lambda wire: (-graph.degree[wire], wire))]
    while stack and (budget := budget - 1):
        if len(path := stack.pop()) == length:
            return path
        free = set(graph) - set(path)
        steps = sorted(
            free.intersection(graph[path[-1]]),
            key=lambda wire: (-len(free.intersection(graph[wire])), wire),
        )
        stack += [[*path, wire] for wire in steps]
    return None


def _twine(
    demand: Demand, coupled: list[int], line: list[int], placement: Sequence[int]
) -> Network:
    """Every pair's parity in n² − 1 CNOTs on a line, which a large, dense block cannot easily beat."""
    spare = iter(wire for wire in placement if wire not in line)
    on_line = dict(zip(coupled, line, strict=True))
    moves = [
        move
        for length in range(len(line), 1, -1)
        for left, right in pairwise(line[:length])
        for move in (Move(right, left), Move(left, right))
    ]
    moves += [Move(left, right) for left, right in pairwise(line[::-1])]
    return Network(
        tuple(
            on_line[qubit] if qubit in on_line else next(spare) for qubit in range(len(placement))
        ),
        tuple(moves),
    )
