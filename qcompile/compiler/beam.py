"""Searches for a parity network on one small patch of a chip, and improves it by searching parts of it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qcompile.compiler import beam_kernels
from qcompile.compiler.beam_kernels import BUCKETS, DEPTH, PARTS, SLOPE_BLOCK
from qcompile.compiler.chip import GATE, Chip
from qcompile.compiler.network import Demand, Move, Network, Pair
from qcompile.machine import aligned_empty

LARGEST_PATCH = 20  # The table of gathering costs has a row for each set of wires.
_SLOPE_CELLS = 1 << 22


class Weights(NamedTuple):
    """The shape of the score."""

    unpaid: float  # an owed pair is worth this, plus its gathering cost to the power `concavity`
    concavity: float
    mixed: float  # the same two for a variable that is not alone on a wire
    mixed_concavity: float
    straggling: float  # a pair weighs (pairs its variable still owes) to minus this power
    cz: float
    alone: float  # the weight of being alone, for a variable that owes much
    alone_finished: float  # and what is added as it comes to owe nothing
    alone_fading: float
    unfinished: float
    cz_bonus: float
    idle: float
    deeper: float
    clutter: float  # for a second variable on a wire
    more_clutter: float  # and for each further one
    owing: float  # for each end of an owed pair, with no weight
    distance: float  # a linear part of a pair's value, which keeps far pairs in sight
    gate: float  # the score that a usual gate's cost is worth


# Each was fitted by an evolution strategy, on reservoirs, feature maps and random graphs of 9 to 16 qubits.
FOR_SPARSE_BLOCKS = Weights(
    unpaid=0.34,
    concavity=0.63,
    mixed=0.19,
    mixed_concavity=0.49,
    straggling=0.33,
    cz=1.1,
    alone=0.009,
    alone_finished=0.87,
    alone_fading=3.6,
    unfinished=0.14,
    cz_bonus=0.7,
    idle=0.002,
    deeper=0.009,
    clutter=0.105,
    more_clutter=1.1,
    owing=0.06,
    distance=0.013,
    gate=0.8,
)
FOR_DENSE_BLOCKS = Weights(
    unpaid=0.4,
    concavity=0.26,
    mixed=0.038,
    mixed_concavity=0.58,
    straggling=0.69,
    cz=1.1,
    alone=0.025,
    alone_finished=0.1,
    alone_fading=4.7,
    unfinished=0.24,
    cz_bonus=0.76,
    idle=0.002,
    deeper=0.009,
    clutter=0.038,
    more_clutter=0.23,
    owing=0.28,
    distance=0.004,
    gate=0.6,
)
_JITTER = 0.25
_KEPT_SHARE = -0.15, 0.85  # of a solution, before the rest is searched again
_VALUE_SCALE, _WEIGHT_SCALE = 64, 256
_BUCKET_BITS = 7  # Scores that differ only in this many low bits rank alike.


@lru_cache(32)
def _gathering_costs(neighbours: tuple[int, ...]) -> np.ndarray:
    costs = np.empty(1 << len(neighbours), np.int8)
    beam_kernels.fill_gathering_costs(np.array(neighbours), costs)
    return costs


class Patch:
    """A connected set of a chip's qubits, with the tables that every search on it shares. For one thread at a time."""

    def __init__(self, chip: Chip, wires: Sequence[int], weights: Weights) -> None:
        self.wires, self.weights = list(wires), weights
        number = {wire: index for index, wire in enumerate(wires)}
        couplers = [(low, high) for low in wires for high in sorted(chip.graph[low]) if low < high and high in number]
        self.moves = [Move(*ends) for pair in couplers for ends in (pair, pair[::-1])]
        self.moves += [Move(*pair, diagonal=True) for pair in couplers]
        self.move_costs = np.array([chip.gate_costs[move[:2]] for move in self.moves])
        self.idle_cost = sum(chip.idle_costs[wire] for wire in wires)
        extra = (self.move_costs - self.move_costs.min()) * self._score_of(1) // GATE
        self._table = np.array(
            [(number[move[0]], number[move[1]], cost) for move, cost in zip(self.moves, extra, strict=True)]
        )
        self._costs = _gathering_costs(
            tuple(sum(1 << number[other] for other in chip.graph[wire] if other in number) for wire in wires)
        )
        costs = np.arange(2 * len(wires))
        values = [
            weights.unpaid + costs**weights.concavity + weights.distance * costs,
            weights.mixed + costs**weights.mixed_concavity,
        ]
        self._values = np.round(_VALUE_SCALE * np.stack(values, axis=1) * (costs > 0)[:, None]).astype(np.int64)
        width = -(-(2 * len(couplers) + 1) // SLOPE_BLOCK) * SLOPE_BLOCK
        self._slots = np.zeros(2 << len(wires), np.int32)
        self._slopes = aligned_empty((min(len(self._slots) + 512, _SLOPE_CELLS // width), width), np.float32)
        self._used = np.zeros(1, np.int64)

    def _score_of(self, gates: float) -> int:
        return round(gates * self.weights.gate * _VALUE_SCALE * _WEIGHT_SCALE)

    def _drawn_weights(self, generator: np.random.Generator) -> np.ndarray:
        """Redrawn a little for each attempt, so that attempts differ."""
        w = Weights(*(np.array(self.weights) * generator.uniform(1 - _JITTER, 1 + _JITTER, len(self.weights))))
        debts = np.arange(len(self.wires))
        pair = np.maximum(debts, 1) ** -w.straggling
        singles = _VALUE_SCALE * np.array([w.unfinished, w.idle, w.deeper, 0, w.owing])
        singles[beam_kernels.CZ_BONUS] = w.cz_bonus
        singles[beam_kernels.DEEPER] += self._score_of(self.idle_cost / GATE) / _WEIGHT_SCALE
        rows = [pair, w.cz * pair, w.alone + w.alone_finished / (1 + debts) ** w.alone_fading]
        rows.append(_VALUE_SCALE * (w.clutter * np.minimum(debts, 1) + w.more_clutter * np.maximum(debts - 1, 0)))
        table = np.concatenate([*rows, singles])
        return np.round(_WEIGHT_SCALE * table).astype(np.int64)

    def search(
        self,
        debts: np.ndarray,
        start: np.ndarray,
        prefix: np.ndarray,
        longest: int,
        beam: int,
        generator: np.random.Generator,
    ) -> "Solution | None":
        """`start` has each variable's wire. `debts` is from `debts_of`."""
        size, moves = len(self.wires), len(self.moves)
        states = np.empty((2, beam, PARTS * size + 2), np.int32)
        first = states[0, 0]
        first[:] = 0
        first[start], first[size : 2 * size], first[2 * size : 5 * size] = (
            1 << np.arange(size),
            1 << start,
            debts[:3].ravel(),
        )
        path = np.empty(longest, np.int32)
        path[: len(prefix)] = prefix
        levels = max(1, longest - len(prefix))
        length = beam_kernels.search(
            self._table,
            self._costs,
            self._values,
            self._slots,
            self._slopes,
            self._used,
            debts[3],
            self._drawn_weights(generator),
            _BUCKET_BITS,
            path,
            len(prefix),
            states,
            np.empty((longest, beam), np.int32),
            np.zeros(1 << min(18, (2 * levels * beam).bit_length()), np.int32),
            np.empty(beam * moves, np.int32),
            np.empty(beam * moves, np.int32),
            np.empty(BUCKETS + 1, np.int32),
            np.empty(size * (size + 1), np.int32),
            aligned_empty(self._slopes.shape[1:], np.float32),
        )
        if length < 0:
            return None
        depth = int(first[PARTS * size + DEPTH])
        cost = int(self.move_costs[path[:length]].sum()) + depth * self.idle_cost
        return Solution(start, np.argsort(first[:size]), path[:length], cost, depth)


@dataclass(frozen=True)
class Solution:
    start: np.ndarray  # each variable's wire, as numbers within the patch
    end: np.ndarray
    path: np.ndarray
    cost: int
    depth: int

    def reversed(self) -> "Solution":
        return replace(self, start=self.end, end=self.start, path=self.path[::-1])


def debts_of(demand: Demand, qubits: Sequence[int]) -> np.ndarray:
    """Rows of bit masks, over these logical qubits: angled partners, CZ partners, those not angled, direct ones."""
    number = {qubit: index for index, qubit in enumerate(qubits)}

    def masks(pairs: frozenset[Pair]) -> np.ndarray:
        rows = np.zeros(len(qubits), np.int32)
        for low, high in pairs:
            rows[number[low]] |= 1 << number[high]
            rows[number[high]] |= 1 << number[low]
        return rows

    return np.array([masks(demand.angled), masks(demand.cz), ~masks(demand.angled), masks(demand.direct)])


class Climb:
    """One line of attempts from one placement. It keeps any solution that is no dearer, and remembers the best."""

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
        self._patch, self._placement, self._generator, self._movable = patch, list(placement), generator, movable
        wires = {wire: index for index, wire in enumerate(patch.wires)}
        self._qubits = [qubit for qubit, wire in enumerate(placement) if wire in wires]
        self._start = np.array([wires[placement[qubit]] for qubit in self._qubits])
        self._debts = debts_of(demand, self._qubits)
        self._end_costs = None if end_costs is None else end_costs[np.ix_(self._qubits, patch.wires)]
        self._longest = 8 + len(demand.pairs) * (4 + len(wires) // 2)
        self._current: Solution | None = None
        self.best: Solution | None = None

    @property
    def price(self) -> tuple[float, int]:
        return (self.best.cost, self.best.depth) if self.best else (np.inf, 0)

    def advance(self, work: int, beam: int) -> None:
        """Attempts until about `work` states have been expanded."""
        while work > 0:
            current, start, prefix, longest = self._current, self._start, np.zeros(0, np.int32), self._longest
            if current:
                current = current.reversed() if self._movable and self._generator.random() < 0.7 else current
                kept = int(len(current.path) * max(0, self._generator.uniform(*_KEPT_SHARE)))
                uneven = self._end_costs is not None or bool(np.ptp(self._patch.move_costs))
                start, prefix, longest = current.start, current.path[:kept], len(current.path) + 4 * uneven
            found = self._patch.search(self._debts, start, prefix, longest, beam, self._generator)
            work -= 300 + beam * ((len(found.path) if found else longest) - len(prefix))
            if found and self._end_costs is not None:
                found = replace(found, cost=found.cost + int(self._end_costs[np.arange(len(start)), found.end].sum()))
            if found and (not current or found.cost <= current.cost):
                self._current = found
                self.best = found if (found.cost, found.depth) < self.price else self.best

    def network(self) -> Network:
        assert self.best
        start = list(self._placement)
        for qubit, wire in zip(self._qubits, self.best.start, strict=True):
            start[qubit] = self._patch.wires[wire]
        return Network(tuple(start), tuple(self._patch.moves[move] for move in self.best.path))
