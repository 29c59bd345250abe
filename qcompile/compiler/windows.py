"""A parity network for a block too wide for one search, built one window at a time.

A window is a small patch around the closest pending pair. One search applies every term inside it.
"""

from collections.abc import Sequence
from itertools import pairwise

import networkx as nx
import numpy as np

from qcompile import progress
from qcompile.compiler.beam import Patch
from qcompile.compiler.chip import GATE, Chip
from qcompile.compiler.local_search import LocalSearch
from qcompile.compiler.network import Move, Pair, ParityNetwork, Terms, swap_moves
from qcompile.compiler.placement import Placer

_WINDOW_WIRES = 12
_DENSE_PAIRS_PER_WIRE = 3  # A window with more is scored as a dense block.
_PAIRS_FOR_FULL_WORK = 100  # A smaller block gets less.


class WindowSearch:
    """Builds networks for wide blocks, with a third of the `beam` that a whole block would get."""

    def __init__(
        self, chip: Chip, placer: Placer, beam: int, generator: np.random.Generator
    ) -> None:
        self._chip = chip
        self._placer = placer
        self._beam = beam // 3
        self._generator = generator

    def network(self, terms: Terms, start: tuple[int, ...], work: float) -> ParityNetwork:
        """Return a network from `start`. Its windows share half of `work` by their terms."""
        # A CZ on a coupler is as cheap as it gets, and is best taken before anything moves.
        adjacent = [
            (low, high)
            for low, high in sorted(terms.cz | terms.fractional)
            if self._chip.graph.has_edge(start[low], start[high])
        ]
        moves = [Move(start[low], start[high], diagonal=True) for low, high in adjacent]
        pending = terms.without(adjacent)

        places = start
        pairs_in_all = max(len(terms.pairs), _PAIRS_FOR_FULL_WORK)
        with progress.task("Searching for parity networks", len(pending.pairs)) as advance:
            while pending.pairs:
                new_moves, applied = self._next_moves(pending, places, work, pairs_in_all)
                moves += new_moves
                pending = pending.without(applied)
                places = ParityNetwork(places, new_moves).end
                advance(len(applied))
        return ParityNetwork(start, tuple(moves))

    def _next_moves(
        self, pending: Terms, places: tuple[int, ...], work: float, pairs_in_all: int
    ) -> tuple[tuple[Move, ...], frozenset[Pair]]:
        """Return moves that apply at least the closest pending pair, and all that they apply."""

        def distance_then_pair(pair: Pair) -> tuple[int, Pair]:
            return self._chip.distances[places[pair[0]], places[pair[1]]], pair

        low, high = min(pending.pairs, key=distance_then_pair)
        path = self._chip.path(places[low], places[high])
        if len(path) <= _WINDOW_WIRES:
            partners = nx.Graph(sorted(pending.pairs))
            wires = self._window_around(path, places, partners)
            inside = pending.among(qubit for qubit in partners if places[qubit] in wires)
            end_costs = self._end_costs(pending.without(inside.pairs), places)
            dense = len(inside.pairs) > _DENSE_PAIRS_PER_WIRE * len(wires)
            patch = Patch.with_fitted_weights(self._chip, wires, dense)
            search = LocalSearch(
                patch, inside, places, self._generator, movable=False, end_costs=end_costs
            )
            window_work = work * len(inside.pairs) / pairs_in_all / 2
            search.advance(int(window_work), self._beam)
            if search.best:
                return search.network().moves, inside.pairs
        return _moves_by_swaps(path), frozenset([(low, high)])

    def _window_around(
        self, path: list[int], places: Sequence[int], partners: nx.Graph
    ) -> list[int]:
        """Grow a path by whichever partner brings the most pending pairs for each wire it adds."""
        wires = set(path)
        while True:
            inside = {qubit for qubit in partners if places[qubit] in wires}
            in_order = sorted(wires)
            options = []
            for qubit in sorted(nx.node_boundary(partners, inside)):
                distances = self._chip.distances[in_order, places[qubit]]
                nearest = in_order[distances.argmin()]
                added = set(self._chip.path(nearest, places[qubit])) - wires
                if len(wires) + len(added) <= _WINDOW_WIRES:
                    pairs_per_wire = len(inside.intersection(partners[qubit])) / len(added)
                    options.append((-pairs_per_wire, qubit, added))
            if not options:
                return in_order
            _, _, added = min(options)
            wires |= added

    def _end_costs(self, later: Terms, places: Sequence[int]) -> np.ndarray:
        """Return each qubit's cost of ending on each wire, by how far its `later` partners are."""
        costs = self._placer.off_module_costs()
        if costs is None:
            costs = np.zeros((len(places), self._chip.width), np.int64)
        for low, high in later.pairs:
            for qubit, partner in (low, high), (high, low):
                distances = self._chip.distances[places[partner]]
                costs[qubit] += np.sqrt(GATE * distances).astype(np.int64)
        return costs


def _moves_by_swaps(path: list[int]) -> tuple[Move, ...]:
    """Return moves that swap a path's first qubit up to its last, then form and undo the parity."""
    moves = []
    for here, there in pairwise(path[:-1]):
        moves += swap_moves(here, there)
    cnot = Move(path[-2], path[-1])
    return (*moves, cnot, cnot)
