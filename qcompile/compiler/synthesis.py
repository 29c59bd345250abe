"""Finds parity networks for a block of any size.

Effort is counted in states expanded, never in seconds, so a seed gives the same network anywhere.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from qcompile import progress
from qcompile.compiler.beam import Patch
from qcompile.compiler.beam_kernels import LARGEST_PATCH
from qcompile.compiler.chip import Chip
from qcompile.compiler.line_network import find_line, line_network
from qcompile.compiler.local_search import LocalSearch
from qcompile.compiler.network import ParityNetwork, Terms
from qcompile.compiler.placement import Placer
from qcompile.compiler.windows import WindowSearch
from qcompile.machine import thread_map


class Effort(NamedTuple):
    """How hard the compiler tries.

    Attributes
    ----------
    work
        The states to expand for a block of about 100 gates.
    starts
        The placements to search from.
    beam
        The most states that a beam search keeps at each level.
    qiskit_seeds
        The most seeds with which Qiskit's level 3 is run.
    patience
        The rounds of successive halving with no cheaper network, after which it ends.
    """

    work: int
    starts: int
    beam: int
    qiskit_seeds: int
    patience: int


EFFORTS = {
    "quick": Effort(work=4_000_000, starts=48, beam=100, qiskit_seeds=20, patience=2),
    "thorough": Effort(work=48_000_000, starts=128, beam=250, qiskit_seeds=40, patience=5),
}
# For ranking many circuits, as a search over models does.
ROUGH = Effort(work=80_000, starts=6, beam=30, qiskit_seeds=0, patience=2)

_MOST_QUBITS_FOR_ALL_STARTS = 16  # A wider circuit gets a quarter of them.
_ANNEALING_STEPS = 150  # for each qubit and each other one that it may meet
_MOST_QUBITS_MET = 100
_PAIRS_FOR_FULL_WORK = 32  # A smaller block gets less.
_COUPLERS_FOR_FULL_WORK = 30  # A patch with more gets less.
_NARROWEST_BEAM = 8
_LEVELS_PER_PAIR = 12  # that a round should afford each search, which limits its beam
_NO_NETWORK = (1 << 60, 0)  # a price above any other


class _Start(NamedTuple):
    """A placement, and a connected set of wires that holds the block's qubits under it."""

    placement: tuple[int, ...]
    wires: list[int]


class Synthesis:
    """Searches for the placements and parity networks of a circuit of `count` qubits on a chip."""

    def __init__(self, chip: Chip, placer: Placer, count: int, effort: Effort, seed: int) -> None:
        self._chip = chip
        self._placer = placer
        self._count = count
        self._effort = effort
        self._generator = np.random.default_rng(seed)

    def placements(self) -> list[tuple[int, ...]]:
        """Return newly annealed placements, the best first."""
        number = self._effort.starts
        if self._count > _MOST_QUBITS_FOR_ALL_STARTS:
            number = max(2, number // 4)
        steps = _ANNEALING_STEPS * self._count * min(self._count, _MOST_QUBITS_MET)
        placements = self._placer.placements(number, steps, self._generator)
        return sorted(placements, key=self._placer.cost)

    def networks(
        self, terms: Terms, placement: Sequence[int] | None, share: float
    ) -> list[ParityNetwork]:
        """Return a few networks for a block, the cheapest first.

        Parameters
        ----------
        terms
            The terms to apply.
        placement
            Where the qubits start, or None to start from wherever is best.
        share
            The share of the effort's work that this block gets.
        """
        movable = not placement
        placements = [tuple(placement)] if placement else self.placements()
        coupled = sorted({qubit for pair in terms.pairs for qubit in pair})
        work = share * self._effort.work

        starts = []
        for places in placements:
            wires = self._chip.connected(places[qubit] for qubit in coupled)
            if len(wires) <= LARGEST_PATCH:
                starts.append(_Start(places, wires))
        if not movable:
            starts *= 2  # once for each of the two scores

        found = self._by_halving(terms, starts, work, movable) if starts else []
        if not found:
            windows = WindowSearch(self._chip, self._placer, self._effort.beam, self._generator)
            found = [windows.network(terms, places, work) for places in placements[:2]]
        if movable and not self._chip.modules:
            line = find_line(self._chip.graph, len(coupled))
            if line:
                found.append(line_network(coupled, line, placements[0]))
        return sorted(found, key=lambda network: self._chip.price(network, self._count))

    def _by_halving(
        self, terms: Terms, starts: list[_Start], work: float, movable: bool
    ) -> list[ParityNetwork]:
        """Run successive halving: each round shares the same work among half as many searches."""
        searches = self._local_searches(terms, starts, movable)
        rounds = max(1, (len(searches) - 1).bit_length())
        pairs = len(terms.pairs)
        round_work = work * min(1.0, (pairs / _PAIRS_FOR_FULL_WORK) ** 1.5) / rounds
        # A state with many couplers has many moves, and so takes longer to expand.
        couplers = len(self._chip.couplers_among(starts[0].wires))
        round_work /= max(1.0, couplers / _COUPLERS_FOR_FULL_WORK) ** 0.5

        best_costs = []  # after each round
        with progress.task("Searching for parity networks", rounds) as advance:
            for number in range(rounds):
                if number > 0:
                    survivors = max(2, (len(searches) + 1) // 2)
                    searches = searches[:survivors]
                work_each = int(round_work / len(searches))
                affordable_beam = work_each // (_LEVELS_PER_PAIR * pairs)
                beam = max(_NARROWEST_BEAM, min(self._effort.beam, affordable_beam))
                list(thread_map(partial(LocalSearch.advance, work=work_each, beam=beam), searches))
                searches.sort(key=self._price)
                advance(1)

                best_cost, _ = self._price(searches[0])
                best_costs.append(best_cost)
                has_stalled = best_costs.count(best_cost) > self._effort.patience
                if has_stalled and searches[0].best:
                    break
        return [search.network() for search in searches if search.best]

    def _local_searches(
        self, terms: Terms, starts: list[_Start], movable: bool
    ) -> list[LocalSearch]:
        """Return a search from each start, with the scores for sparse and dense blocks in turn."""
        generators = self._generator.spawn(len(starts))
        end_costs = self._placer.off_module_costs()
        searches = []
        for index, (placement, wires) in enumerate(starts):
            patch = Patch.with_fitted_weights(self._chip, wires, dense=index % 2 == 1)
            search = LocalSearch(
                patch, terms, placement, generators[index], movable=movable, end_costs=end_costs
            )
            searches.append(search)
        return searches

    def _price(self, search: LocalSearch) -> tuple[int, int]:
        if not search.best:
            return _NO_NETWORK
        return self._chip.price(search.network(), self._count)
