"""Improves a parity network by searching parts of it again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qcompile.compiler.beam import Patch, Solution, debts_of, unpacked
from qcompile.compiler.chip import GATE
from qcompile.compiler.network import Demand, Network
from qcompile.compiler.placement import best_order

_KEPT_SHARE = -0.15, 0.85  # of a solution, before the rest is searched again
_REVERSED_SHARE, _RENAMED_SHARE = 0.7, 0.6  # of the attempts
_DETOUR, _DETOUR_SHARE = (
    2,
    0.3,
)  # A solution this many gates above the best is followed, this often.
_UNMET_COST, _CZ_SHARE, _RENAMING_HEAT = 6, 0.6, 3


class Climb:
    """One line of attempts from one placement. It follows what is no dearer, or a detour, and keeps the best."""

    def __init__(
        self,
        patch: Patch,
        demand: Demand,
        placement: Sequence[int],
        generator: np.random.Generator,
        movable: bool,
        end_costs: np.ndarray | None = None,
    ) -> None:
        """If the start is `movable`, solutions are also reversed, which makes their free last order a new placement.

        `end_costs[logical, physical]` prices where a qubit ends.
        """
        self._patch, self._placement, self._generator, self._movable = (
            patch,
            list(placement),
            generator,
            movable,
        )
        wires = {wire: index for index, wire in enumerate(patch.wires)}
        self._qubits = [qubit for qubit, wire in enumerate(placement) if wire in wires]
        self._start = np.array([wires[placement[qubit]] for qubit in self._qubits])
        self._debts = debts_of(demand, self._qubits)
        self._end_costs = (
            None if end_costs is None else end_costs[np.ix_(self._qubits, patch.wires)]
        )
        self._longest = 8 + len(demand.pairs) * (4 + len(wires) // 2)
        self._needs = unpacked(self._debts[0]) + _CZ_SHARE * unpacked(self._debts[1])
        self._renames = movable and end_costs is None
        self._current: Solution | None = None
        self.best: Solution | None = None

    @property
    def price(self) -> tuple[float, int]:
        return (self.best.cost, self.best.depth) if self.best else (np.inf, 0)

    def _chance(self, share: float) -> bool:
        return self._generator.random() < share

    def _renamed(self, solution: Solution, prefix: np.ndarray) -> np.ndarray:
        """A start from which the same prefix leaves less to do.

        A dense block needs most of the pairs that any network forms. So its variables may trade places, until the pairs
        that it does not need are those that the prefix leaves far apart, and those that the solution never forms.
        """
        after_prefix, at_end = (
            self._patch.unmet_costs(solution.start, path) for path in (prefix, solution.path)
        )
        lengths = np.sqrt(after_prefix) + _UNMET_COST * (at_end > 0)
        return solution.start[best_order(self._needs, lengths, _RENAMING_HEAT, self._generator)]

    def advance(self, work: int, beam: int) -> None:
        """Attempts until about `work` states have been expanded."""
        while work > 0:
            current, start, prefix, longest = (
                self._current,
                self._start,
                np.zeros(0, np.int32),
                self._longest,
            )
            if current:
                current = (
                    current.reversed()
                    if self._movable and self._chance(_REVERSED_SHARE)
                    else current
                )
                kept = int(len(current.path) * max(0, self._generator.uniform(*_KEPT_SHARE)))
                uneven = self._end_costs is not None or bool(np.ptp(self._patch.move_costs))
                start, prefix, longest = (
                    current.start,
                    current.path[:kept],
                    len(current.path) + 4 * uneven + _DETOUR,
                )
                if self._renames and self._chance(_RENAMED_SHARE):
                    start = self._renamed(current, prefix)
            found = self._patch.search(self._debts, start, prefix, longest, beam, self._generator)
            work -= 300 + beam * ((len(found.path) if found else longest) - len(prefix))
            if found and self._end_costs is not None:
                found = replace(
                    found,
                    cost=found.cost + int(self._end_costs[np.arange(len(start)), found.end].sum()),
                )
            detour = self.price[0] + _DETOUR * GATE if self._chance(_DETOUR_SHARE) else 0
            if found and (not current or found.cost <= max(current.cost, detour)):
                self._current = found
                self.best = found if (found.cost, found.depth) < self.price else self.best

    def network(self) -> Network:
        assert self.best
        start = list(self._placement)
        for qubit, wire in zip(self._qubits, self.best.start, strict=True):
            start[qubit] = self._patch.wires[wire]
        return Network(tuple(start), tuple(self._patch.moves[move] for move in self.best.path))
