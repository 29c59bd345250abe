"""Searches for a parity network on one small patch of a chip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from qcompile.compiler import beam_kernels
from qcompile.compiler.beam_kernels import BUCKETS, DEPTH, PARTS, SLOPE_BLOCK
from qcompile.compiler.chip import GATE, Chip
from qcompile.compiler.network import Demand, Move, Pair
from qcompile.compiler.weights import Weights, weights_for
from qcompile.machine import aligned_empty

LARGEST_PATCH = 20  # The table of gathering costs has a row for each set of wires.
_SLOPE_CELLS = 1 << 22
_JITTER = 0.25
_VALUE_SCALE, _WEIGHT_SCALE = 64, 256
_BUCKET_BITS = 7  # Scores that differ only in this many low bits rank alike.


@lru_cache(32)
def _spans_and_costs(neighbours: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A set of wires is XORed onto one by a CNOT for each member but one, and two for each wire between them."""
    spans = np.empty(1 << len(neighbours), np.int8)
    beam_kernels.fill_spans(np.array(neighbours), spans)
    return spans, np.maximum(
        2 * spans - np.bitwise_count(np.arange(len(spans))).astype(np.int8) - 1, 0
    )


def _first_state(debts: np.ndarray, start: np.ndarray) -> np.ndarray:
    parities = 1 << np.argsort(start)
    return np.concatenate(
        [parities, 1 << start, debts[:3].ravel(), parities, np.zeros(len(start) + 2)]
    ).astype(np.int32)


def unpacked(masks: np.ndarray) -> np.ndarray:
    """Bit masks over as many variables, as a square matrix."""
    return masks[:, None] >> np.arange(len(masks)) & 1


class Patch:
    """A connected set of a chip's qubits, with the tables that every search on it shares. For one thread at a time."""

    def __init__(self, chip: Chip, wires: Sequence[int], dense: bool) -> None:
        """`dense` picks the score that suits blocks in which most pairs are coupled."""
        self.wires = list(wires)
        number = {wire: index for index, wire in enumerate(wires)}
        couplers = [
            (low, high)
            for low in wires
            for high in sorted(chip.graph[low])
            if low < high and high in number
        ]
        self.weights = weights = weights_for(dense, len(wires), len(couplers))
        self.moves = [Move(*ends) for pair in couplers for ends in (pair, pair[::-1])]
        self.moves += [Move(*pair, diagonal=True) for pair in couplers]
        self.move_costs = np.array([chip.move_cost(move) for move in self.moves])
        self.idle_cost = sum(chip.idle_costs[wire] for wire in wires)
        extra = (self.move_costs - self.move_costs.min()) * self._score_of(1) // GATE
        self._table = np.array(
            [
                (number[move[0]], number[move[1]], cost)
                for move, cost in zip(self.moves, extra, strict=True)
            ]
        )
        self._spans, self._costs = _spans_and_costs(
            tuple(
                sum(1 << number[other] for other in chip.graph[wire] if other in number)
                for wire in wires
            )
        )
        costs = np.arange(2 * len(wires))
        values = [
            weights.unpaid + costs**weights.concavity + weights.distance * costs,
            weights.mixed + costs**weights.mixed_concavity,
        ]
        self._values = np.round(
            _VALUE_SCALE * np.stack(values, axis=1) * (costs > 0)[:, None]
        ).astype(np.int64)
        width = -(-(2 * len(couplers) + 1) // SLOPE_BLOCK) * SLOPE_BLOCK
        self._slots = np.zeros(2 << len(wires), np.int32)
        self._slopes = aligned_empty(
            (min(len(self._slots) + 512, _SLOPE_CELLS // width), width), np.float32
        )
        self._used = np.zeros(1, np.int64)

    def _score_of(self, gates: float) -> int:
        return round(gates * self.weights.gate * _VALUE_SCALE * _WEIGHT_SCALE)

    def _drawn_weights(self, generator: np.random.Generator) -> np.ndarray:
        """Redrawn a little for each attempt, so that attempts differ."""
        w = Weights(
            *(
                np.array(self.weights)
                * generator.uniform(1 - _JITTER, 1 + _JITTER, len(self.weights))
            )
        )
        debts = np.arange(len(self.wires))
        pair = np.maximum(debts, 1) ** -w.straggling
        singles = _VALUE_SCALE * np.array([w.unfinished, w.idle, w.deeper, 0, w.owing])
        singles[beam_kernels.CZ_BONUS] = w.cz_bonus
        singles[beam_kernels.DEEPER] += self._score_of(self.idle_cost / GATE) / _WEIGHT_SCALE
        rows = [pair, w.cz * pair, w.alone + w.alone_finished / (1 + debts) ** w.alone_fading]
        rows.append(
            _VALUE_SCALE
            * (w.clutter * np.minimum(debts, 1) + w.more_clutter * np.maximum(debts - 1, 0))
        )
        rows.append(_VALUE_SCALE * w.span * np.minimum(debts, 1))
        table = np.concatenate([*rows, singles])
        return np.round(_WEIGHT_SCALE * table).astype(np.int64)

    def unmet_costs(self, start: np.ndarray, path: np.ndarray) -> np.ndarray:
        """For each two variables whose parity the path never forms, what gathering it after the path would cost."""
        size, debts = len(start), np.zeros((4, len(start)), np.int32)
        debts[0] = ((1 << size) - 1) ^ 1 << np.arange(size)
        beam_kernels.replay(state := _first_state(debts, start), self._table, debts[3], path.copy())
        inverse = state[size : 2 * size]
        return self._costs[inverse[:, None] ^ inverse] * unpacked(state[2 * size : 3 * size])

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
        first, path = states[0, 0], np.empty(longest, np.int32)
        first[:], path[: len(prefix)] = _first_state(debts, start), prefix
        kept = beam_kernels.replay(first, self._table, debts[3], path[: len(prefix)])
        levels = max(1, longest - len(prefix))
        length = beam_kernels.search(
            self._table,
            self._spans,
            self._costs,
            self._values,
            self._slots,
            self._slopes,
            self._used,
            debts[3],
            self._drawn_weights(generator),
            _BUCKET_BITS,
            path,
            kept,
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

    return np.array(
        [masks(demand.angled), masks(demand.cz), ~masks(demand.angled), masks(demand.direct)]
    )
