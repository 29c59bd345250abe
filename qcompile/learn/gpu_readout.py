"""The softmax readout on a GPU. It starts and shuffles as on the processor, so the two differ by rounding alone."""

from collections.abc import Sequence

import numpy as np

from qcompile import gpu
from qcompile.gpu import GpuArray
from qcompile.learn import gpu_kernels
from qcompile.learn.gpu_kernels import TILE_ROWS
from qcompile.learn.softmax import SoftmaxTraining
from qcompile.learn.standardize import FEATURE_BLOCK, Chunks, Standardizer, padded


def fit_standardizer(chunks: Chunks, training: np.ndarray, noise: float) -> Standardizer:
    moments = None
    for rows, given in chunks():
        if not (counted := training[rows]).any():
            continue
        block, threads = gpu.put(given), min(64, gpu.MOST_THREADS)
        if moments is None:
            moments = gpu.put(block[int(counted.argmax())].copy_to_host() * np.array([[1.0], [0], [0]]))
        with gpu.loading(gpu_kernels.add_moments, "the standardisation"):
            gpu_kernels.add_moments[-(-block.shape[1] // 64), threads](block, gpu.put(counted), moments)
    assert moments is not None
    return Standardizer.of_moments(moments.copy_to_host(), int(training.sum()), block.dtype, noise)


def pack_all(standardizer: Standardizer, chunks: Chunks, total: int) -> GpuArray:
    out = gpu.empty((total, padded(len(standardizer.mean), FEATURE_BLOCK)), np.float16, "the features")
    mean, scale = gpu.put(standardizer.mean), gpu.put(standardizer.scale)
    for rows, block in chunks():
        gpu_kernels.pack[len(rows), gpu.MOST_THREADS](gpu.put(block), gpu.put(rows), mean, scale, out)
    return out


class GpuRuns:
    """Several runs that train as one."""

    def __init__(self, runs: Sequence[SoftmaxTraining], labels: np.ndarray) -> None:
        self._runs, self._labels = runs, gpu.put(labels)
        weights, bias = np.stack([run.layer.weights for run in runs]), np.stack([run.layer.bias for run in runs])
        weight_squares, bias_squares = (np.stack([run.squares[part] for run in runs]) for part in range(2))
        self._state = [gpu.put(part) for part in (weights, weight_squares, bias, bias_squares, weights)]
        self._launch: tuple[int, int, GpuArray, GpuArray] | None = None

    def _plan(self, features: GpuArray, orders: GpuArray) -> tuple[int, int, GpuArray, GpuArray]:
        """The blocks, which must all be running at once to wait for each other; the strips' width; and room."""
        runs, classes, width = self._state[0].shape
        batch = min(self._runs[0].batch, orders.shape[1])
        scores = gpu.empty((runs, classes, batch), np.float32, "a batch's scores")
        arguments = (
            features,
            orders,
            self._labels,
            0.0,
            0,
            *self._state,
            scores.reshape(runs, 1, classes, batch),
            scores,
        )
        with gpu.loading(gpu_kernels.train_epoch, "the readout"):
            most = gpu.most_blocks(gpu_kernels.train_epoch, gpu.MOST_THREADS, arguments)
        strip = padded(-(-width // max(1, most // runs)), FEATURE_BLOCK)
        parts = gpu.empty((runs, -(-width // strip), classes, batch), np.float32, "a batch's scores")
        return min(most, runs * parts.shape[1]), strip, parts, scores

    def epoch(self, features: GpuArray, rows: np.ndarray, labels: np.ndarray) -> None:
        orders = gpu.put(np.stack([run.shuffled(rows) for run in self._runs]))
        blocks, strip, *room = self._launch = self._launch or self._plan(features, orders)
        gpu_kernels.train_epoch[blocks, gpu.MOST_THREADS](
            features, orders, self._labels, float(self._runs[0].rate), strip, *self._state, *room
        )

    def scores(self, features: GpuArray, rows: np.ndarray) -> np.ndarray:
        """(runs, rows, classes)."""
        weights, bias, tiles = self._state[0], self._state[2].copy_to_host(), -(-len(rows) // TILE_ROWS)
        runs, classes, _ = weights.shape
        scores = gpu.empty((runs, tiles, classes, TILE_ROWS), np.float32, "the scores")
        gpu_kernels.score_rows[(tiles, runs), gpu.MOST_THREADS](features, gpu.put(rows), weights, scores)
        by_row = scores.copy_to_host().swapaxes(2, 3).reshape(runs, -1, classes)
        return by_row[:, : len(rows), : bias.shape[1]] + bias[:, None]

    def keep_first(self) -> None:
        """The first run is the model, which predicts on the processor."""
        self._state[0][0].copy_to_host(self._runs[0].layer.weights)
        self._state[2][0].copy_to_host(self._runs[0].layer.bias)
