"""Standardised features in 16 bits, built from a stream of chunks so that the raw ones are never held whole."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from qcompile.engine.blocks import BLOCK_LANES
from qcompile.engine.lanes import LANES, kernel, larger, load, pointer, smaller, store
from qcompile.errors import InputError
from qcompile.machine import (
    CACHE_LINE,
    aligned_empty,
    large_empty,
    slices,
    thread_count,
    thread_map,
)

# Each call gives the same (row numbers, block of rows) pairs again.
Chunks = Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]]

FEATURE_BLOCK = 64  # Whole blocks of vectors on any processor, so a pickled model runs on all.
# No training value lies further out than √rows. Clipping keeps a wild test value inside float16.
_CLIP = 1024.0
_FEATURES_A_LINE = CACHE_LINE // 2
_FEATURES_A_PAGE = 2048
_THREADED_SIZE = 1 << 20


@dataclass(frozen=True)
class Features:
    """What a readout learns from."""

    chunks: Chunks
    width: int
    are_outcomes: bool  # probabilities or frequencies, and not a control's classical features
    shots: int | None = None  # behind each row of frequencies


def chunks_of(*parts: np.ndarray) -> Chunks:
    """Arrays in memory, their rows numbered one after the other."""
    starts = np.cumsum([0, *map(len, parts)])
    return lambda: (
        (start + np.arange(rows.start, rows.stop), part[rows])
        for start, part in zip(starts, parts, strict=False)
        for rows in slices(len(part), 1 + 4 * _THREADED_SIZE // part.shape[1])
    )


def counting(chunks: Chunks, advance: Callable[[int], object]) -> Chunks:
    def counted() -> Iterable[tuple[np.ndarray, np.ndarray]]:
        for rows, block in chunks():
            yield rows, block
            advance(len(rows))

    return counted


def padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@kernel
def _add_moments(
    block: np.ndarray, counted: np.ndarray, first: int, last: int, moments: np.ndarray
) -> None:
    """Add to moments[1] and [2] the deviations from moments[0], and their squares."""
    width, sums = block.shape[1], pointer(moments)
    for row in range(len(block)):
        if counted[row]:
            for column in range(first, last, LANES):
                deviation = load(sums, column) - load(pointer(block), row * width + column)
                store(sums, width + column, load(sums, width + column) - deviation)
                store(
                    sums, 2 * width + column, load(sums, 2 * width + column) + deviation * deviation
                )


@kernel
def _pack(
    block: np.ndarray, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> None:
    width = block.shape[1]
    for row in range(len(block)):
        for column in range(0, width, LANES):
            deviation = load(pointer(mean), column) - load(pointer(block), row * width + column)
            value = 0.0 - deviation * load(pointer(scale), column)
            store(
                pointer(out),
                rows[row] * out.shape[1] + column,
                larger(smaller(value, _CLIP), -_CLIP),
            )


def _gap(width: int) -> int:
    """Spare features after each row, so that the same column of many rows falls into different sets of the cache."""
    pages_apart = width % _FEATURES_A_PAGE == 0
    lines_are_revisited = BLOCK_LANES < _FEATURES_A_LINE
    return _FEATURES_A_LINE if pages_apart or lines_are_revisited else 0


def _widened(array: np.ndarray) -> np.ndarray:
    if extra := -array.shape[-1] % FEATURE_BLOCK:
        array = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, extra)])
    return np.require(array, requirements=["C", "W"])


def _shares(total: int, multiple: int, size: int) -> list[slice]:
    return slices(
        total, padded(-(-total // (thread_count() if size > _THREADED_SIZE else 1)), multiple)
    )


@dataclass(frozen=True)
class Standardizer:
    mean: np.ndarray
    scale: np.ndarray  # 1/σ, or 0 for a feature that never varies

    @classmethod
    def fit(cls, chunks: Chunks, training: np.ndarray, noise: float = 0.0) -> "Standardizer":
        """From the rows that `training` marks. A σ within rounding of the mean, or below `noise`, counts as none."""
        moments = None
        for rows, given in chunks():
            block, counted = _widened(given), training[rows]
            if moments is None and counted.any():
                moments = np.zeros((3, block.shape[1]))
                moments[0] = block[counted.argmax()]
            if moments is not None:
                list(
                    thread_map(
                        lambda part: _add_moments(block, counted, part.start, part.stop, moments),  # noqa: B023
                        _shares(block.shape[1], LANES, block.size),
                    )
                )
        assert moments is not None
        origin, shift, square = moments[:, : given.shape[1]] / [
            [1],
            [training.sum()],
            [training.sum()],
        ]
        mean, deviation = origin + shift, np.sqrt(np.maximum(square - shift**2, 0))
        varies = deviation > np.maximum(noise, 8 * np.finfo(given.dtype).eps * np.abs(mean))
        return cls(mean, np.divide(1, deviation, out=np.zeros_like(mean), where=varies))

    def pack(
        self, block: np.ndarray, rows: np.ndarray | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Write a block's standardised rows to out[rows], as the bits of float16, with zeros up to a whole block."""
        if block.shape[1] != len(self.mean):
            raise InputError(
                f"the readout was trained on {len(self.mean)} features, and these rows have {block.shape[1]}"
            )
        block, mean, scale = _widened(block), _widened(self.mean), _widened(self.scale)
        places = np.arange(len(block)) if rows is None else np.require(rows, np.int64, ["C", "W"])
        packed = aligned_empty(block.shape, np.uint16) if out is None else np.asarray(out)
        parts = _shares(len(block), 1, block.size)
        list(thread_map(lambda part: _pack(block[part], places[part], mean, scale, packed), parts))
        return packed

    def pack_all(self, chunks: Chunks, total: int) -> np.ndarray:
        width = padded(len(self.mean), FEATURE_BLOCK)
        out = large_empty((total, width + _gap(width)), np.uint16, "the features")
        for rows, block in chunks():
            self.pack(block, rows, out)
        return np.asarray(out)
