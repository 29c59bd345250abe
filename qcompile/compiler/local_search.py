"""Improves a parity network by keeping its first moves and searching for the rest again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qcompile.compiler.beam import Partners, Patch, Solution, as_matrix
from qcompile.compiler.chip import GATE
from qcompile.compiler.network import ParityNetwork, Terms
from qcompile.compiler.placement import best_order

# The share of a solution that an attempt keeps is drawn from this range. Below 0, it keeps nothing.
_KEPT_SHARES = (-0.15, 0.85)
_REVERSAL_CHANCE = 0.7
_RELABELLING_CHANCE = 0.6
# A solution up to this many gates above the best is followed this often, to escape a local minimum.
_DETOUR_GATES = 2
_DETOUR_CHANCE = 0.3
_EXTRA_MOVES = 4  # allowed where costs are uneven, since a longer network may then be cheaper
_WORK_PER_ATTEMPT = 300  # what it takes to set up a search, in states

# For relabelling.
_MISSED_PAIR_LENGTH = 6  # added for a pair whose parity the solution never forms
_CZ_WEIGHT = 0.6  # of a π/4 coupling, beside a general one
_RELABELLING_TEMPERATURE = 3


class _Attempt(NamedTuple):
    start: np.ndarray
    prefix: np.ndarray
    longest: int


class LocalSearch:
    """A series of beam searches from one placement, each of which redoes part of the last result.

    It follows any result that is no dearer, and sometimes a slightly dearer one. `best` is the
    best solution so far, or None.

    Parameters
    ----------
    patch
        The wires to search on, which hold every coupled qubit.
    terms
        The terms to apply.
    placement
        Where each logical qubit starts.
    generator
        The source of all its random choices.
    movable
        Whether the qubits may start in another order on the patch. Solutions are then reversed
        too, which makes the order in which they happened to end a new placement.
    end_costs
        The cost of each logical qubit's ending on each of the chip's wires, if that matters.
    """

    def __init__(
        self,
        patch: Patch,
        terms: Terms,
        placement: Sequence[int],
        generator: np.random.Generator,
        *,
        movable: bool,
        end_costs: np.ndarray | None = None,
    ) -> None:
        self._patch = patch
        self._placement = list(placement)
        self._generator = generator
        self._movable = movable
        self._may_relabel = movable and end_costs is None

        index_of = {wire: index for index, wire in enumerate(patch.wires)}
        self._qubits = [qubit for qubit, wire in enumerate(placement) if wire in index_of]
        self._partners = Partners.of(terms, self._qubits)
        general = as_matrix(self._partners.general)
        self._pair_weights = general + _CZ_WEIGHT * as_matrix(self._partners.cz)
        self._end_costs = None
        if end_costs is not None:
            self._end_costs = end_costs[np.ix_(self._qubits, patch.wires)]
        self._has_uneven_costs = end_costs is not None or bool(np.ptp(patch.move_costs))

        start = np.array([index_of[placement[qubit]] for qubit in self._qubits])
        ample_length = 8 + len(terms.pairs) * (4 + len(patch.wires) // 2)
        self._first_attempt = _Attempt(start, np.zeros(0, np.int32), ample_length)
        self._current: Solution | None = None
        self.best: Solution | None = None

    def advance(self, work: int, beam: int) -> None:
        """Make attempts with this width of beam until about `work` states have been expanded."""
        while work > 0:
            start, prefix, longest = self._next_attempt()
            found = self._patch.search(
                self._partners, start, prefix, longest, beam, self._generator
            )
            length = len(found.path) if found else longest
            work -= _WORK_PER_ATTEMPT + beam * (length - len(prefix))
            allow_detour = self._chance(_DETOUR_CHANCE)
            if found:
                self._consider(self._with_end_costs(found), allow_detour)

    def network(self) -> ParityNetwork:
        """Return the best solution, which must exist, on the chip's own wires."""
        assert self.best
        start = list(self._placement)
        for qubit, index in zip(self._qubits, self.best.start, strict=True):
            start[qubit] = self._patch.wires[index]
        moves = tuple(self._patch.moves[move] for move in self.best.path)
        return ParityNetwork(tuple(start), moves)

    def _chance(self, probability: float) -> bool:
        return self._generator.random() < probability

    def _next_attempt(self) -> _Attempt:
        """Choose at random how much of the current solution to keep, and from which end."""
        solution = self._current
        if solution is None:
            return self._first_attempt
        if self._movable and self._chance(_REVERSAL_CHANCE):
            solution = solution.reversed()
        kept_share = max(0, self._generator.uniform(*_KEPT_SHARES))
        prefix = solution.path[: int(len(solution.path) * kept_share)]

        longest = len(solution.path) + _DETOUR_GATES
        if self._has_uneven_costs:
            longest += _EXTRA_MOVES
        start = solution.start
        if self._may_relabel and self._chance(_RELABELLING_CHANCE):
            start = self._relabelled_start(solution, prefix)
        return _Attempt(start, prefix, longest)

    def _relabelled_start(self, solution: Solution, prefix: np.ndarray) -> np.ndarray:
        """Return a start from which the same prefix leaves less to do.

        A dense block needs most of the pairs that any network forms. So its variables may trade
        places, until the pairs that it does not need are those that the prefix leaves far apart,
        and those that the solution never forms.
        """
        after_prefix = self._patch.costs_of_missed_pairs(solution.start, prefix)
        at_end = self._patch.costs_of_missed_pairs(solution.start, solution.path)
        lengths = np.sqrt(after_prefix) + np.where(at_end > 0, _MISSED_PAIR_LENGTH, 0)
        order = best_order(self._pair_weights, lengths, _RELABELLING_TEMPERATURE, self._generator)
        return solution.start[order]

    def _with_end_costs(self, solution: Solution) -> Solution:
        if self._end_costs is None:
            return solution
        variables = np.arange(len(solution.end))
        end_cost = int(self._end_costs[variables, solution.end].sum())
        return replace(solution, cost=solution.cost + end_cost)

    def _consider(self, found: Solution, allow_detour: bool) -> None:
        """Follow a new solution if it is cheap enough, and keep it if it is the best."""
        if self._current is None or self.best is None:
            self._current = self.best = found
            return
        highest_cost = self._current.cost
        if allow_detour:
            highest_cost = max(highest_cost, self.best.cost + _DETOUR_GATES * GATE)
        if found.cost > highest_cost:
            return
        self._current = found
        if (found.cost, found.depth) < (self.best.cost, self.best.depth):
            self.best = found
