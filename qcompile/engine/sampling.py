"""Shots from exact probabilities. Each row has its own random stream, so chunks and threads change nothing."""

import numpy as np

from qcompile.engine.lanes import inlined, kernel
from qcompile.machine import slices, thread_map

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SHOTS_A_TASK = 1 << 19
_FEW_OUTCOMES = 32


@inlined
def mixed(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(stream: np.uint64, position: int) -> float:
    """Number `position` of a stream, in [0, 1)."""
    return np.int64(mixed(stream + np.uint64(position + 1) * _GOLDEN) >> np.uint64(11)) * 2.0**-53


@kernel
def _hash_rows(value_bits: np.ndarray, seed: np.uint64, streams: np.ndarray) -> None:
    for row in range(len(streams)):
        stream = mixed(seed + np.uint64(row + 1) * _GOLDEN)
        for column in range(value_bits.shape[1]):
            stream = mixed(stream ^ value_bits[row, column])
        streams[row] = stream


def row_streams(values: np.ndarray, seed: int | None) -> np.ndarray:
    """A stream for each row, from the seed, its number and its values.

    With the values in the hash, two calls with one seed, such as for training and for test rows, share no noise.
    """
    streams = np.empty(len(values), np.uint64)
    bits = np.require(values, np.float64, ["C", "W"]).view(np.uint64)
    _hash_rows(bits, np.random.SeedSequence(seed).generate_state(1, np.uint64)[0], streams)
    return streams


@inlined
def _count_in_bulk(
    cumulative: np.ndarray, stream: np.uint64, shots: int, chances: np.ndarray, counts: np.ndarray
) -> None:
    """The same counts. For few outcomes, comparing every shot with every bound in vectors beats a search."""
    for first in range(0, shots, len(chances)):
        count, before = min(len(chances), shots - first), 0
        for shot in range(count):
            chances[shot] = uniform(stream, first + shot)
        for outcome in range(len(cumulative)):
            bound, below = cumulative[outcome], 0
            for shot in range(count):
                below += chances[shot] < bound
            counts[outcome] += below - before
            before = below


@kernel
def _draw(
    probabilities: np.ndarray,
    streams: np.ndarray,
    shots: int,
    cumulative: np.ndarray,
    guide: np.ndarray,
    chances: np.ndarray,
    counts: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """Invert the cumulative sum, starting each search from a guide table. Shots are listed if `drawn` has room."""
    outcomes = probabilities.shape[1]
    for row in range(len(streams)):
        running = 0.0
        for outcome in range(outcomes):
            running += max(probabilities[row, outcome], 0.0)
            cumulative[outcome] = running
            guide[outcome] = 0
        for outcome in range(outcomes):
            cumulative[outcome] /= running
            cell = int(cumulative[outcome] * outcomes) + 1
            if cell < outcomes:
                guide[cell] = outcome + 1
        if outcomes <= _FEW_OUTCOMES and not drawn.shape[1]:
            _count_in_bulk(cumulative, streams[row], shots, chances, counts[row])
            continue
        for cell in range(1, outcomes):
            guide[cell] = max(guide[cell], guide[cell - 1])
        for shot in range(shots):
            chance = uniform(streams[row], shot)
            outcome = guide[int(chance * outcomes)]
            outcome += cumulative[outcome] <= chance
            while cumulative[outcome] <= chance:
                outcome += 1
            counts[row, outcome] += 1
            if drawn.shape[1]:
                drawn[row, shot] = outcome


def _sample(
    probabilities: np.ndarray, streams: np.ndarray, shots: int, listed: bool
) -> tuple[np.ndarray, np.ndarray]:
    probabilities = np.require(probabilities, np.float32, ["C", "W"])
    rows, outcomes = probabilities.shape
    counts, drawn = (
        np.zeros((rows, outcomes), np.uint32),
        np.empty((rows, shots if listed else 0), np.int64),
    )

    def run(part: slice) -> None:
        tables = np.empty(outcomes), np.empty(outcomes, np.int64), np.empty(1024)
        _draw(probabilities[part], streams[part], shots, *tables, counts[part], drawn[part])

    list(thread_map(run, slices(rows, 1 + _SHOTS_A_TASK // (shots + outcomes))))
    return counts, drawn


def sample_counts(probabilities: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
    """How often each outcome came up, in each row."""
    return _sample(probabilities, streams, shots, listed=False)[0]


def sample_shots(probabilities: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
    """The (rows, shots) outcomes, in the order drawn."""
    return _sample(probabilities, streams, shots, listed=True)[1]
