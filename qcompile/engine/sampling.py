"""Draws shots from exact probabilities.

Each row has its own random stream, so neither chunks nor threads change the shots. A stream is one
64-bit number: the seed of a SplitMix64 generator, whose draws can be computed in any order.
"""

import numpy as np

from qcompile.engine.lanes import inlined, kernel
from qcompile.machine import slices, thread_map

# SplitMix64 adds this to its state for each draw. It is 2^64 over the golden ratio.
STREAM_INCREMENT = np.uint64(0x9E3779B97F4A7C15)

_SHOTS_A_TASK = 1 << 19
_FEW_OUTCOMES = 32
_DRAWS_AT_ONCE = 1024


@inlined
def mixed(bits: np.uint64) -> np.uint64:
    """Return 64 bits scrambled by SplitMix64's output function."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def as_fraction(bits: np.uint64) -> float:
    """Return the highest 53 of 64 random bits as a float in [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@inlined
def uniform(stream: np.uint64, position: int) -> float:
    """Return the draw number `position` of a stream, in [0, 1)."""
    state = stream + np.uint64(position + 1) * STREAM_INCREMENT
    return as_fraction(mixed(state))


@kernel
def _hash_rows(value_bits: np.ndarray, seed: np.uint64, streams: np.ndarray) -> None:
    """Fill `streams` with a hash of the seed, each row's number and the bits of its values."""
    for row in range(len(streams)):
        stream = mixed(seed + np.uint64(row + 1) * STREAM_INCREMENT)
        for column in range(value_bits.shape[1]):
            stream = mixed(stream ^ value_bits[row, column])
        streams[row] = stream


def row_streams(values: np.ndarray, seed: int | None) -> np.ndarray:
    """Return a random stream for each row, made from the seed, the row's number and its values.

    With the values in the hash, two calls with one seed, such as for training and for test rows,
    share no noise.
    """
    value_bits = np.require(values, np.float64, ["C", "W"]).view(np.uint64)
    seed_bits = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    streams = np.empty(len(values), np.uint64)
    _hash_rows(value_bits, seed_bits, streams)
    return streams


@inlined
def _count_in_bulk(
    cumulative: np.ndarray, stream: np.uint64, shots: int, draws: np.ndarray, counts: np.ndarray
) -> None:
    """Add one row's shots to `counts`, just as a search for each shot would.

    For few outcomes, comparing every shot with every bound in vectors beats the search.
    """
    for first in range(0, shots, len(draws)):
        count = min(len(draws), shots - first)
        for shot in range(count):
            draws[shot] = uniform(stream, first + shot)
        below_previous = 0
        for outcome in range(len(cumulative)):
            bound = cumulative[outcome]
            below = 0
            for shot in range(count):
                below += 1 if draws[shot] < bound else 0
            counts[outcome] += below - below_previous
            below_previous = below


@kernel
def _draw(
    probabilities: np.ndarray,
    streams: np.ndarray,
    shots: int,
    cumulative: np.ndarray,
    guide: np.ndarray,
    draws: np.ndarray,
    counts: np.ndarray,
    listed: np.ndarray,
) -> None:
    """Add each row's shots to `counts`, and write them to `listed` too if that has columns.

    A shot is the first outcome whose cumulative probability exceeds a uniform draw. The guide
    table cuts [0, 1) into as many cells as there are outcomes, and says for each cell where that
    search can start. `cumulative`, `guide` and `draws` are room to work in.
    """
    outcomes = probabilities.shape[1]
    lists_shots = listed.shape[1] != 0
    for row in range(len(streams)):
        running = 0.0
        for outcome in range(outcomes):
            running += max(probabilities[row, outcome], 0.0)
            cumulative[outcome] = running
            guide[outcome] = 0
        for outcome in range(outcomes):
            cumulative[outcome] /= running
            next_cell = int(cumulative[outcome] * outcomes) + 1
            if next_cell < outcomes:
                guide[next_cell] = outcome + 1

        if outcomes <= _FEW_OUTCOMES and not lists_shots:
            _count_in_bulk(cumulative, streams[row], shots, draws, counts[row])
            continue

        for cell in range(1, outcomes):
            guide[cell] = max(guide[cell], guide[cell - 1])
        for shot in range(shots):
            draw = uniform(streams[row], shot)
            outcome = guide[int(draw * outcomes)]
            # The first move is too common to predict, so it is made without a branch.
            outcome += 1 if cumulative[outcome] <= draw else 0
            while cumulative[outcome] <= draw:
                outcome += 1
            counts[row, outcome] += 1
            if lists_shots:
                listed[row, shot] = outcome


def _sample(
    probabilities: np.ndarray, streams: np.ndarray, shots: int, list_shots: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the counts, and the shots themselves, which have no columns unless asked for."""
    probabilities = np.require(probabilities, np.float32, ["C", "W"])
    rows, outcomes = probabilities.shape
    counts = np.zeros((rows, outcomes), np.uint32)
    listed = np.empty((rows, shots if list_shots else 0), np.int64)

    def run(part: slice) -> None:
        _draw(
            probabilities[part],
            streams[part],
            shots,
            cumulative=np.empty(outcomes),
            guide=np.empty(outcomes, np.int64),
            draws=np.empty(_DRAWS_AT_ONCE),
            counts=counts[part],
            listed=listed[part],
        )

    rows_a_task = 1 + _SHOTS_A_TASK // (shots + outcomes)
    list(thread_map(run, slices(rows, rows_a_task)))
    return counts, listed


def sample_counts(probabilities: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
    """Return how often each outcome comes up in `shots` shots, as a (rows, outcomes) array.

    `probabilities` has the same shape, and `streams` comes from `row_streams`.
    """
    counts, _ = _sample(probabilities, streams, shots, list_shots=False)
    return counts


def sample_shots(probabilities: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
    """Return the (rows, shots) outcomes that `sample_counts` counts, in the order drawn."""
    _, listed = _sample(probabilities, streams, shots, list_shots=True)
    return listed
