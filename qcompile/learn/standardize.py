"""Standardises a readout's features, and keeps them in 16 bits.

The raw features arrive as a stream of chunks, so they are never held whole. The stream is read
twice: once for each feature's mean and deviation, and once to write the standardised values.
"""

import math
from collections.abc import Callable, Iterable, Iterator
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
from qcompile.progress import Advance

# A stream that can be read many times. Each call gives the same (row numbers, block of rows) pairs.
Chunks = Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]]

# Rows are padded to a multiple of this many features. That is whole blocks of vectors on any
# processor, so a pickled model runs on all.
FEATURE_BLOCK = 64

# No training value lies further out than √rows. Clipping keeps a wild test value inside float16.
_CLIP = 1024.0
# A deviation within this many units in the last place of the mean is only rounding.
_ROUNDING_ULPS = 8

_BYTES_PER_FEATURE = 2
_FEATURES_PER_LINE = CACHE_LINE // _BYTES_PER_FEATURE
_FEATURES_PER_PAGE = 4096 // _BYTES_PER_FEATURE
_MOST_CELLS_FOR_ONE_THREAD = 1 << 20
_CELLS_PER_CHUNK = 4 * _MOST_CELLS_FOR_ONE_THREAD


@dataclass(frozen=True)
class Features:
    """The rows that a readout learns from, and what is known of their noise.

    Attributes
    ----------
    chunks : Chunks
        The rows, a block at a time.
    width : int
        The number of features in a row.
    are_outcomes : bool
        True for a circuit's probabilities or frequencies, and False for classical features.
    shots : int or None
        The shots behind each row of frequencies, or None if the features are exact.
    """

    chunks: Chunks
    width: int
    are_outcomes: bool
    shots: int | None = None


def chunks_of(*parts: np.ndarray) -> Chunks:
    """Return a stream over arrays in memory, whose rows are numbered one array after the other."""

    def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        first_row = 0
        for part in parts:
            rows_per_chunk = 1 + _CELLS_PER_CHUNK // part.shape[1]
            for rows in slices(len(part), rows_per_chunk):
                yield first_row + np.arange(rows.start, rows.stop), part[rows]
            first_row += len(part)

    return chunks


def counting(chunks: Chunks, advance: Advance) -> Chunks:
    """Return the same stream, which also tells `advance` the rows of each chunk once it is used."""

    def counted() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows, block in chunks():
            yield rows, block
            advance(len(rows))

    return counted


def padded(size: int, multiple: int) -> int:
    """Return `size`, rounded up to a multiple of `multiple`."""
    return size + -size % multiple


@kernel
def _add_moments(
    block: np.ndarray, is_counted: np.ndarray, first: int, last: int, moments: np.ndarray
) -> None:
    """Add the counted rows to the sums in `moments`, for the columns from `first` up to `last`.

    The three rows of `moments` are an origin, the sums of the differences from it, and the sums of
    their squares.
    """
    width = block.shape[1]
    values = pointer(block)
    flat_moments = pointer(moments)
    for row in range(len(block)):
        if is_counted[row]:
            for column in range(first, last, LANES):
                sum_index = width + column
                square_index = 2 * width + column
                # The origin comes first, because a difference has its first operand's precision.
                shortfall = load(flat_moments, column) - load(values, row * width + column)
                store(flat_moments, sum_index, load(flat_moments, sum_index) - shortfall)
                squares = load(flat_moments, square_index) + shortfall * shortfall
                store(flat_moments, square_index, squares)


@kernel
def _pack(
    block: np.ndarray, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> None:
    """Write (block − mean) · scale to out[rows], clipped and rounded to float16."""
    width = block.shape[1]
    for row in range(len(block)):
        for column in range(0, width, LANES):
            # The mean comes first, because a difference has its first operand's precision.
            shortfall = load(pointer(mean), column) - load(pointer(block), row * width + column)
            standardised = 0.0 - shortfall * load(pointer(scale), column)
            clipped = larger(smaller(standardised, _CLIP), -_CLIP)
            store(pointer(out), rows[row] * out.shape[1] + column, clipped)


def _row_gap(width: int) -> int:
    """Return how many spare features follow each packed row.

    They make the same column of many rows fall into different sets of the cache.
    """
    rows_are_whole_pages = width % _FEATURES_PER_PAGE == 0
    lines_are_revisited = BLOCK_LANES < _FEATURES_PER_LINE
    if rows_are_whole_pages or lines_are_revisited:
        return _FEATURES_PER_LINE
    return 0


def _padded_columns(array: np.ndarray) -> np.ndarray:
    """Return the array as the kernels take it: contiguous, writable, and zero-padded to blocks."""
    missing = -array.shape[-1] % FEATURE_BLOCK
    if missing:
        other_axes = [(0, 0)] * (array.ndim - 1)
        array = np.pad(array, [*other_axes, (0, missing)])
    return np.require(array, requirements=["C", "W"])


def _thread_shares(total: int, multiple: int, cells: int) -> list[slice]:
    """Split `total` rows or columns among the threads, if that many cells are worth it."""
    threads = thread_count() if cells > _MOST_CELLS_FOR_ONE_THREAD else 1
    share = math.ceil(total / threads)
    return slices(total, padded(share, multiple))


def _add_moments_in_threads(block: np.ndarray, is_counted: np.ndarray, moments: np.ndarray) -> None:
    """Give each thread its own columns, so that no sum depends on the number of threads."""

    def add_columns(columns: slice) -> None:
        _add_moments(block, is_counted, columns.start, columns.stop, moments)

    list(thread_map(add_columns, _thread_shares(block.shape[1], LANES, block.size)))


@dataclass(frozen=True)
class Standardizer:
    """Gives each feature a mean of 0 and a deviation of 1 on the training rows.

    Attributes
    ----------
    mean : ndarray, shape (features,)
        Each feature's mean.
    scale : ndarray, shape (features,)
        One over each feature's standard deviation, or 0 for a feature that never varies.
    """

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, chunks: Chunks, training: np.ndarray, noise: float = 0.0) -> Standardizer:
        """Measure the features in one pass over the stream.

        Parameters
        ----------
        chunks : Chunks
            All rows.
        training : ndarray of bool
            For each row, whether it is measured. At least one must be.
        noise : float
            A feature counts as constant if its deviation is no more than this, or is within
            rounding of its mean.
        """
        moments = None
        for rows, raw_block in chunks():
            block = _padded_columns(raw_block)
            is_counted = training[rows]
            if moments is None and is_counted.any():
                # Differences from the first training row are small, so their squares keep digits.
                moments = np.zeros((3, block.shape[1]))
                moments[0] = block[is_counted.argmax()]
            if moments is not None:
                _add_moments_in_threads(block, is_counted, moments)
        assert moments is not None

        origin, sums, squares = moments[:, : raw_block.shape[1]]
        count = training.sum()
        shift = sums / count
        mean = origin + shift
        variance = squares / count - shift**2
        deviation = np.sqrt(np.maximum(variance, 0))

        rounding = _ROUNDING_ULPS * np.finfo(raw_block.dtype).eps * np.abs(mean)
        varies = deviation > np.maximum(noise, rounding)
        scale = np.divide(1, deviation, out=np.zeros_like(mean), where=varies)
        return cls(mean, scale)

    def pack(
        self, block: np.ndarray, rows: np.ndarray | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Standardise a block of rows into the form that the softmax layer reads.

        Parameters
        ----------
        block : ndarray, shape (rows, features)
            The raw rows.
        rows : ndarray of int, optional
            The row of `out` for each of them. By default they keep their places.
        out : ndarray of uint16, optional
            The array to write to. By default it is a new one.

        Returns
        -------
        ndarray of uint16
            The bits of float16 values, with zeros up to a multiple of `FEATURE_BLOCK` columns.

        Raises
        ------
        InputError
            If the rows have another number of features than the training rows had.
        """
        if block.shape[1] != len(self.mean):
            raise InputError(
                f"the readout was trained on {len(self.mean)} features, "
                f"and these rows have {block.shape[1]}"
            )
        block = _padded_columns(block)
        mean = _padded_columns(self.mean)
        scale = _padded_columns(self.scale)
        places = np.arange(len(block)) if rows is None else np.require(rows, np.int64, ["C", "W"])
        packed = aligned_empty(block.shape, np.uint16) if out is None else np.asarray(out)

        def pack_rows(share: slice) -> None:
            _pack(block[share], places[share], mean, scale, packed)

        list(thread_map(pack_rows, _thread_shares(len(block), 1, block.size)))
        return packed

    def pack_all(self, chunks: Chunks, total: int) -> np.ndarray:
        """Pack a stream's `total` rows into one array, which is on disk if memory is short."""
        width = padded(len(self.mean), FEATURE_BLOCK)
        packed = large_empty((total, width + _row_gap(width)), np.uint16, "the features")
        for rows, block in chunks():
            self.pack(block, rows, packed)
        return np.asarray(packed)
