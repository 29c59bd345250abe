"""Searches for a parity network on one small patch of a chip, and improves it by searching parts of it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
    """The shape of the score. Fitted on reservoirs, feature maps and random graphs of 7 to 14 qubits."""

    unpaid: float = 0.28  # an owed pair is worth this, plus its gathering cost to the power `concavity`
    concavity: float = 0.28
    mixed: float = 0.51  # the same two for a variable that is not alone on a wire
    mixed_concavity: float = 0.79
    straggling: float = 0.24  # a pair weighs (pairs its variable still owes) to minus this power
    cz: float = 0.83
    alone: float = 0.02  # the weight of being alone, for a variable that owes much
    alone_finished: float = 0.1  # and what is added as it comes to owe nothing
    alone_fading: float = 1.55
    unfinished: float = 0.165
    cz_bonus: float = 0.86
    idle: float = 0.002
    deeper: float = 0.07
    gate: float = 0.6  # the score that a usual gate's cost is worth


WEIGHTS = Weights()
_JITTER = 0.25
_VALUE_SCALE, _WEIGHT_SCALE = 64, 256
_BUCKET_BITS = 7  # Scores that differ only in this many low bits rank alike.


class Patch:
    """A connected set of a chip's qubits, with the tables that every search on it shares. For one thread at a time."""

    def __init__(self, chip: Chip, wires: Sequence[int], weights: Weights = WEIGHTS) -> None:
        self.wires, self.weights = list(wires), weights
        number = {wire: index for index, wire in enumerate(wires)}
        couplers = [(low, high) for low in wires for high in sorted(chip.graph[low]) if low < high and high in number]
        self.moves = [Move(*ends) for pair in couplers for ends in (pair, pair[::-1])]
        self.moves += [Move(*pair, diagonal=True) for pair in couplers]
        self.move_costs = np.array([chip.gate_costs[move[:2]] for move in self.moves])
        self.idle_cost = sum(chip.idle_costs[wire] for wire in wires)
        extra = (self.move_costs - self.move_costs.min()) * self._score_of(1) // GATE
        self._table = np.array([(number[move[0]], number[move[1]], cost) for move, cost in zip(self.moves, extra, strict=True)])
        self._costs = np.empty(1 << len(wires), np.int8)
        neighbours = [sum(1 << number[other] for other in chip.graph[wire] if other in number) for wire in wires]
        beam_kernels.fill_gathering_costs(np.array(neighbours), self._costs)
        costs = np.arange(2 * len(wires))
        values = [weights.unpaid + costs**weights.concavity, weights.mixed + costs**weights.mixed_concavity]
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
        debts = np.arange(max(len(self.wires), 4))
        pair = np.maximum(debts, 1) ** -w.straggling
        singles = np.zeros(len(debts))
        singles[:4] = w.unfinished * _VALUE_SCALE, w.idle * _VALUE_SCALE, w.deeper * _VALUE_SCALE, w.cz_bonus
        singles[beam_kernels.DEEPER] += self._score_of(self.idle_cost / GATE) / _WEIGHT_SCALE
        rows = [pair, w.cz * pair, w.alone + w.alone_finished / (1 + debts) ** w.alone_fading]
        table = np.concatenate([*(row[: len(self.wires)] for row in rows), singles])
        return np.round(_WEIGHT_SCALE * table).astype(np.int64)

    def search(
        self, debts: np.ndarray, start: np.ndarray, prefix: np.ndarray, longest: int, beam: int, generator: np.random.Generator
    ) -> "Solution | None":
        """`start` has each variable's wire. `debts` is from `debts_of`."""
        size, moves = len(self.wires), len(self.moves)
        states = np.empty((2, beam, PARTS * size + 2), np.int32)
        first = states[0, 0]
        first[:] = 0
        first[start], first[size : 2 * size], first[2 * size : 4 * size] = 1 << np.arange(size), 1 << start, debts[:2].ravel()
        path = np.empty(longest, np.int32)
        path[: len(prefix)] = prefix
        levels = max(1, longest - len(prefix))
        length = beam_kernels.search(
            self._table, self._costs, self._values, self._slots, self._slopes, self._used, debts[2], debts[3],
            self._drawn_weights(generator), _BUCKET_BITS, path, len(prefix), states, np.empty((longest, beam), np.int32),
            np.zeros(1 << min(18, (2 * levels * beam).bit_length()), np.int32), np.empty(beam * moves, np.int32),
            np.empty(beam * moves, np.int32), np.empty(BUCKETS + 1, np.int32), np.empty(size * (size + 1), np.int32),
            aligned_empty(self._slopes.shape[1:], np.float32),
        )  # fmt: skip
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
        self, patch: Patch, demand: Demand, placement: Sequence[int], generator: np.random.Generator, movable: bool,
        end_costs: np.ndarray | None = None,
    ) -> None:  # fmt: skip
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
                kept = int(len(current.path) * max(0, self._generator.uniform(-0.15, 0.85)))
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
