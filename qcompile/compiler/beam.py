"""Runs the beam search for a parity network on a patch: a small, connected part of a chip.

Within a patch, wires and logical qubits are both numbered from 0, and the latter are called
variables. `beam_state` and `beam_scores` describe the tables that are built here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qcompile.compiler import beam_kernels, beam_scores
from qcompile.compiler.beam_kernels import BUCKETS
from qcompile.compiler.beam_scores import SLOPE_BLOCK
from qcompile.compiler.beam_state import (
    DEPTH,
    INVERSE,
    PARITY,
    PARTS,
    PENDING,
    PENDING_CZ,
    TOTALS,
    TRACKED,
    USERS,
)
from qcompile.compiler.chip import GATE, Chip
from qcompile.compiler.network import Move, Pair, Terms
from qcompile.compiler.weights import Weights, column_for, fitted_weights
from qcompile.machine import aligned_empty

_MOST_CACHED_SLOPES = 1 << 22
_SPARE_SLOPE_ROWS = 512  # more than the summands of any one state
_MOST_HASH_BITS = 18
_JITTER = 0.25  # the largest share by which one attempt changes a weight
# Values and weights are scaled by these and rounded, which makes every score a whole number.
_VALUE_SCALE = 64
_WEIGHT_SCALE = 1 << beam_scores.WEIGHT_BITS


class Partners(NamedTuple):
    """A block's `Terms` as the kernels read them: a bit mask of partners for each variable."""

    general: np.ndarray
    cz: np.ndarray
    fractional: np.ndarray

    @classmethod
    def of(cls, terms: Terms, qubits: Sequence[int]) -> Partners:
        """Return the masks for a patch whose variables are these logical qubits, in order."""
        variable_of = {qubit: variable for variable, qubit in enumerate(qubits)}

        def masks(pairs: frozenset[Pair]) -> np.ndarray:
            partners = np.zeros(len(qubits), np.int32)
            for low, high in pairs:
                partners[variable_of[low]] |= 1 << variable_of[high]
                partners[variable_of[high]] |= 1 << variable_of[low]
            return partners

        return cls(masks(terms.general), masks(terms.cz), masks(terms.fractional))


@dataclass(frozen=True)
class Solution:
    """A parity network in a patch's own numbering.

    Attributes
    ----------
    start, end
        Each variable's wire before and after the network.
    path
        The moves, as indices into `Patch.moves`.
    cost
        The cost of the gates, and of the time for which the qubits wait.
    depth
        The number of layers of two-qubit gates.
    """

    start: np.ndarray
    end: np.ndarray
    path: np.ndarray
    cost: int
    depth: int

    def reversed(self) -> Solution:
        """Return the network run backwards, which applies the same terms at the same cost."""
        return replace(self, start=self.end, end=self.start, path=self.path[::-1])


def as_matrix(masks: np.ndarray) -> np.ndarray:
    """Return n bit masks of n bits each as a square matrix of zeros and ones."""
    return (masks[:, None] >> np.arange(len(masks))) & 1


class Patch:
    """A connected set of a chip's wires, with the tables that every search on it shares.

    Searches write to its cache of slopes, so it serves one thread at a time.

    Attributes
    ----------
    wires
        The chip's number for each of the patch's wires.
    moves, move_costs
        Every move that the patch allows, on the chip's wires, and the cost of each.
    """

    def __init__(self, chip: Chip, wires: Sequence[int], weights: Weights) -> None:
        self.wires = list(wires)
        self._weights = weights
        self._idle_cost = sum(chip.idle_costs[wire] for wire in wires)

        couplers = chip.couplers_among(wires)
        self.moves: list[Move] = []
        for low, high in couplers:
            self.moves += [Move(low, high), Move(high, low)]
        self.moves += [Move(low, high, diagonal=True) for low, high in couplers]
        self.move_costs = np.array([chip.move_cost(move) for move in self.moves])

        index_of = {wire: index for index, wire in enumerate(wires)}
        self._move_table = self._tabulate_moves(index_of)
        neighbours = [0] * len(wires)
        for low, high in couplers:
            neighbours[index_of[low]] |= 1 << index_of[high]
            neighbours[index_of[high]] |= 1 << index_of[low]
        self._spans, self._gathering_costs = _spans_and_costs(tuple(neighbours))
        self._values = _summand_values(weights, len(wires))

        # A row of slopes has an entry for each CNOT, and then one for the value itself.
        width = math.ceil((2 * len(couplers) + 1) / SLOPE_BLOCK) * SLOPE_BLOCK
        keys = 2 << len(wires)  # two kinds of summand for each set of wires
        rows = min(keys + _SPARE_SLOPE_ROWS, _MOST_CACHED_SLOPES // width)
        self._slopes = aligned_empty((rows, width), np.float32)
        self._slope_slots = np.zeros(keys, np.int32)
        self._slope_rows_used = np.zeros(1, np.int64)

    @classmethod
    def with_fitted_weights(cls, chip: Chip, wires: Sequence[int], dense: bool) -> Patch:
        """Return a patch with the weights that suit its shape, for a `dense` block or not."""
        column = column_for(dense, len(wires), len(chip.couplers_among(wires)))
        return cls(chip, wires, fitted_weights(column))

    def _score_of(self, gates: float) -> int:
        """Return the score that the cost of this many usual gates is worth."""
        return round(gates * self._weights.gate * _VALUE_SCALE * _WEIGHT_SCALE)

    def _tabulate_moves(self, index_of: dict[int, int]) -> np.ndarray:
        """Return each move's control, target and extra cost."""
        extra_costs = (self.move_costs - self.move_costs.min()) * self._score_of(1) // GATE
        rows = [
            (index_of[move.control], index_of[move.target], extra_cost)
            for move, extra_cost in zip(self.moves, extra_costs, strict=True)
        ]
        return np.array(rows)

    def _draw_weights(self, generator: np.random.Generator) -> np.ndarray:
        """Return the kernels' table of weights, each changed a little so that attempts differ."""
        factors = generator.uniform(1 - _JITTER, 1 + _JITTER, len(self._weights))
        drawn = Weights(*(np.array(self._weights) * factors))

        counts = np.arange(len(self.wires))
        first = np.minimum(counts, 1)
        further = np.maximum(counts - 1, 0)
        pair = np.maximum(counts, 1) ** -drawn.pending_decay
        cz = drawn.cz_factor * pair
        restore = drawn.restore_busy + drawn.restore_done / (1 + counts) ** drawn.restore_decay
        # The rest multiply no value, so they take the values' scale themselves.
        width = _VALUE_SCALE * (drawn.second_variable * first + drawn.further_variable * further)
        span = _VALUE_SCALE * drawn.span * first

        waiting = self._score_of(self._idle_cost / GATE) / _WEIGHT_SCALE
        scalars = np.empty(beam_scores.SCALAR_COUNT)
        scalars[beam_scores.UNFINISHED] = _VALUE_SCALE * drawn.unfinished
        scalars[beam_scores.IDLE] = _VALUE_SCALE * drawn.idle
        scalars[beam_scores.PER_LAYER] = _VALUE_SCALE * drawn.depth + waiting
        scalars[beam_scores.CZ_BONUS] = drawn.cz_bonus  # a share, and so not scaled
        scalars[beam_scores.PENDING_END] = _VALUE_SCALE * drawn.pending_end

        table = np.concatenate([pair, cz, restore, width, span, scalars])
        return np.round(_WEIGHT_SCALE * table).astype(np.int64)

    def costs_of_missed_pairs(self, start: np.ndarray, path: np.ndarray) -> np.ndarray:
        """Return each pair's gathering cost after the path, or 0 if the path forms its parity."""
        size = len(start)
        nobody = np.zeros(size, np.int32)
        everyone_else = ((1 << size) - 1) ^ (1 << np.arange(size))
        state = np.empty(PARTS * size + TOTALS, np.int32)
        _write_first_state(state, Partners(everyone_else, nobody, nobody), start)
        beam_kernels.replay(state, self._move_table, nobody, path.copy())

        parts = _parts_of(state)
        wires_of_pairs = parts[INVERSE][:, None] ^ parts[INVERSE]
        return self._gathering_costs[wires_of_pairs] * as_matrix(parts[PENDING])

    def search(
        self,
        partners: Partners,
        start: np.ndarray,
        prefix: np.ndarray,
        longest: int,
        beam: int,
        generator: np.random.Generator,
    ) -> Solution | None:
        """Return a network that applies every term, or None if this attempt finds none.

        Parameters
        ----------
        partners
            The terms to apply.
        start
            Each variable's wire.
        prefix
            The moves to begin with. Any that are of no use are left out.
        longest
            The most moves that the network may have.
        beam
            How many states are kept at each level.
        generator
            The source of this attempt's changes to the weights.
        """
        size = len(self.wires)
        states = np.empty((2, beam, PARTS * size + TOTALS), np.int32)
        state = states[0, 0]  # the first, and after the search the last
        _write_first_state(state, partners, start)
        path = np.empty(longest, np.int32)
        path[: len(prefix)] = prefix
        kept = beam_kernels.replay(
            state, self._move_table, partners.fractional, path[: len(prefix)]
        )

        levels = max(1, longest - len(prefix))
        hash_bits = min(_MOST_HASH_BITS, (2 * levels * beam).bit_length())
        length = beam_kernels.search(
            moves=self._move_table,
            spans=self._spans,
            costs=self._gathering_costs,
            values=self._values,
            slopes=self._slopes,
            slope_slots=self._slope_slots,
            slope_rows_used=self._slope_rows_used,
            fractional=partners.fractional,
            weights=self._draw_weights(generator),
            path=path,
            length=kept,
            states=states,
            history=np.empty((longest, beam), np.int32),
            seen=np.zeros(1 << hash_bits, np.int32),
            scores=np.empty(beam * len(self.moves), np.int32),
            order=np.empty(beam * len(self.moves), np.int32),
            scratch=np.empty(BUCKETS + 1, np.int32),
            summands=np.empty(size * (size + 1), np.int32),
            sums=aligned_empty(self._slopes.shape[1:], np.float32),
        )
        if length < 0:
            return None

        path = path[:length]
        end = np.argsort(_parts_of(state)[PARITY])
        depth = int(state[PARTS * size + DEPTH])
        cost = int(self.move_costs[path].sum()) + depth * self._idle_cost
        return Solution(start, end, path, cost, depth)


@lru_cache(32)
def _spans_and_costs(neighbours: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the span and the gathering cost of each set of wires, given each wire's neighbours.

    A set is XORed onto one wire by a CNOT for each member but one, and two for each wire between.
    """
    spans = np.empty(1 << len(neighbours), np.int8)
    beam_kernels.fill_spans(np.array(neighbours), spans)
    members = np.bitwise_count(np.arange(len(spans))).astype(np.int8)
    return spans, np.maximum(2 * spans - members - 1, 0)


def _summand_values(weights: Weights, size: int) -> np.ndarray:
    """Return a row for each gathering cost, with the value of a pair and of a variable."""
    costs = np.arange(2 * size)
    pair = weights.pair_base + costs**weights.pair_exponent + weights.pair_slope * costs
    restore = weights.restore_base + costs**weights.restore_exponent
    values = np.stack([pair, restore], axis=1)
    values[0] = 0  # What is already on one wire leaves no work.
    return np.round(_VALUE_SCALE * values).astype(np.int64)


def _parts_of(state: np.ndarray) -> np.ndarray:
    """Return a view of the state with a row for each of its parts."""
    return state[:-TOTALS].reshape(PARTS, -1)


def _write_first_state(state: np.ndarray, partners: Partners, start: np.ndarray) -> None:
    """Make `state` the one before any move, with variable v on the wire `start[v]`."""
    state[:] = 0
    parts = _parts_of(state)
    parts[PARITY] = parts[USERS] = 1 << np.argsort(start)
    parts[INVERSE] = 1 << start
    parts[PENDING] = partners.general
    parts[PENDING_CZ] = partners.cz
    parts[TRACKED] = ~partners.general
