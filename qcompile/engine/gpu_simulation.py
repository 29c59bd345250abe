"""Exact probabilities on a GPU, from the same lowering as on the processor."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from qcompile import gpu
from qcompile.engine import gpu_kernels
from qcompile.engine.kernels import DENSE
from qcompile.engine.program import Program
from qcompile.engine.schedule import lower
from qcompile.engine.simulate import Simulation
from qcompile.gpu import GpuArray
from qcompile.machine import slices

_AMPLITUDES_AT_ONCE = 1 << 26
_AMPLITUDES_A_THREAD = 16


class _Loaded:
    """A program in the GPU's memory, cut into launches."""

    def __init__(self, program: Program, precision: np.dtype, width: int) -> None:
        *steps, self._read = program.steps.tolist()
        codes = {DENSE: (gpu_kernels.MULTIPLY, gpu_kernels.COPY_BACK)}
        steps = [[code, *step[1:]] for step in steps for code in codes.get(step[0], step[:1])]
        self._spare, self._type = program.work_size, np.result_type(precision, np.complex64)
        self.work_size = self._spare + max((step[2] for step in steps if step[0] == gpu_kernels.MULTIPLY), default=0)
        self._threads = min(gpu.MOST_THREADS, max(1, (1 << width) // 8))
        teams = [min(1024, 1 + (step[2] - 1) // (_AMPLITUDES_A_THREAD * self._threads)) for step in steps]
        cuts = [index for index in range(len(steps)) if not index or max(teams[index - 1 : index + 1]) > 1]
        self._launches = [(first, last, teams[first]) for first, last in pairwise([*cuts, len(steps)])]
        self._steps, self._integers = gpu.put(np.array(steps or [self._read])), gpu.put(program.integers)
        self._numbers = gpu.put(program.numbers.view(self._type))
        spins = np.ascontiguousarray(program.factors[:, 2:]).view(complex)
        self._factors = gpu.put(program.factors[:, :2]), gpu.put(spins), gpu.put(program.bounds)

    def workspace(self, rows: int) -> GpuArray:
        return gpu.empty((rows, self.work_size), self._type, "the circuit's state")

    def run(self, columns: np.ndarray, work: GpuArray, out: GpuArray) -> None:
        rows, (_, start, size, sources, summed, *_) = len(columns), self._read
        padded = columns if columns.size else np.zeros((rows, 1))  # An array on the GPU cannot be empty.
        gpu_kernels.make_gates[rows, min(32, self._threads)](gpu.put(padded), *self._factors, work)
        for first, last, team in self._launches:
            gpu_kernels.run_steps[(rows, team), self._threads](
                self._steps, first, last, self._integers, self._numbers, self._spare, work
            )
        gpu_kernels.read[rows, self._threads](work, start, size, self._integers[sources:], summed, out)


class GpuSimulation(Simulation):
    @cached_property
    def _loaded(self) -> _Loaded:
        program = lower(self._operations, self.kept, self._reads, self._precision, tile_qubits=self.width)
        return _Loaded(program, self._precision, self.width)

    def blocks(self, values: np.ndarray) -> Iterator[tuple[slice, GpuArray]]:
        """Rows, and their probabilities over the measured qubits, which stay on the GPU until the next block."""
        gpu.require_room(2 * self._precision.itemsize << self.width, f"a state of {self.width} qubits")
        loaded, columns = self._loaded, self._columns(values)
        most = max(1, min(len(values), _AMPLITUDES_AT_ONCE // loaded.work_size))
        work, out = loaded.workspace(most), gpu.empty((most, 1 << len(self.kept)), self._out_type, "the outcomes")
        for rows in slices(len(values), most):
            with gpu.loading(gpu_kernels.read, "the engine"):
                loaded.run(columns[rows], work, out)
            yield rows, out[: rows.stop - rows.start]

    def kept_probabilities(self, values: np.ndarray) -> np.ndarray:
        result = np.empty((len(values), 1 << len(self.kept)), self._out_type)
        for rows, block in self.blocks(values):
            block.copy_to_host(result[rows])
        return result
