"""A circuit with noise channels between its gates, lowered once for the trajectory kernel."""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit.circuit import Parameter

from qcompile.engine import noise_kernels
from qcompile.engine.amplitudes import STRIDE
from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.gates import Fixed, Gate
from qcompile.engine.lanes import LANES
from qcompile.engine.noise_kernels import DAMPING, DEPHASING, DEPOLARIZING, GATE, MATRIX_SIZE
from qcompile.machine import aligned_empty, require_memory, slices, thread_count, thread_map

_SHOTS_A_TASK = 1 << 14
_TASK_WORK = 1 << 26  # shots × amplitudes × operations
_SURE = 1 - 1e-12
_IDENTITY = np.eye(2)


def _hazards(chances: Sequence[float]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(-np.log1p(-np.minimum(chances, _SURE)))])


class NoisyCircuit:
    """Built by calls in time order, and ended by `measure`."""

    def __init__(self, width: int, parameters: Sequence[Parameter]) -> None:
        require_memory(
            2 * thread_count() * STRIDE * 4 << width, f"noisy trajectories on {width} qubits", "use fewer qubits"
        )
        self.width, self._columns = width, AngleColumns(parameters)
        self._runs: list[list[tuple[int, float, Any]]] = [
            [] for _ in range(width)
        ]  # (kind, chance, matrix or rotation)
        self._operations: list[tuple[int, ...]] = []
        self._items: list[tuple[int, int]] = []
        self._matrices: list[np.ndarray] = []
        self._chances: list[float] = []
        self._rotations: list[tuple[int, int]] = []
        self._symbolic: list[Any] = []

    def gate(self, gate: Gate) -> None:
        """On one qubit."""
        self._runs[gate.qubits[0]].append((GATE, 0.0, gate.matrix if isinstance(gate, Fixed) else gate))

    def depolarize(self, qubit: int, strength: float) -> None:
        """With the chance `strength`, the qubit is replaced by the fully mixed state."""
        self._runs[qubit] += [(DEPOLARIZING, 0.75 * strength, _IDENTITY)] * (strength > 0)

    def relax(self, qubit: int, excitation: float, coherence: float) -> None:
        """The channel that leaves these shares of the population of 1 and of the coherence."""
        excitation = max(excitation, 1 - _SURE)
        flip = (1 - coherence / math.sqrt(excitation)) / 2
        self._runs[qubit] += [(DAMPING, 1 - excitation, np.diag([1, math.sqrt(excitation)]))] * (excitation < 1)
        self._runs[qubit] += [(DEPHASING, flip, _IDENTITY)] * (flip > 1e-15)

    def controlled_phase(self, first: int, second: int, angle: float, strength: float) -> None:
        """The phase exp(i·angle) on 11, then depolarisation of the pair."""
        self._end_run(first)
        self._end_run(second)
        self._items.append((GATE, -1))
        self._matrices.append(cmath.exp(1j * angle) * _IDENTITY)
        self._chances += [15 / 16 * strength] * (strength > 0)
        self._operations.append((len(self._items) - 1, len(self._items), first, second, len(self._chances)))

    def _end_run(self, qubit: int) -> None:
        """Even an empty run is kept: it applies the error that the two-qubit gate before it may leave."""
        first = len(self._items)
        for kind, chance, action in self._runs[qubit]:
            symbolic = not isinstance(action, np.ndarray)
            if symbolic:
                self._rotations.append((len(self._items), "xyz".index(action.axis)))
                self._symbolic.append(action.angle)
            self._items.append((kind, len(self._chances) if chance else -1))
            self._matrices.append(_IDENTITY if symbolic else action)
            self._chances += [chance] * (chance > 0)
        self._runs[qubit] = []
        self._operations.append((first, len(self._items), qubit, -1, len(self._chances)))

    def measure(self, measured: dict[int, int], bits: int, flip_rates: Sequence[float]) -> None:
        """`measured` maps bits to qubits, and `flip_rates` has each qubit's chance of being misread."""
        for qubit in range(self.width):
            self._end_run(qubit)
        self._bits, self._angles = bits, LinearAngles(self._columns, self._symbolic)
        self._tables = (
            np.array(self._operations, np.int64),
            np.array(self._items, np.int64).reshape(-1, 2),
            np.array(self._rotations, np.int64).reshape(-1, 2),
            _hazards(self._chances),
            np.array([(qubit, bit) for bit, qubit in measured.items()], np.int64),
            _hazards([flip_rates[qubit] for qubit in measured.values()]),
        )
        self._fixed = np.array(self._matrices, complex).reshape(-1, 4).view(float)

    def rows_a_task(self, shots: int) -> int:
        return max(1, _TASK_WORK // ((shots + 200) * (64 + (1 << self.width)) * len(self._operations)))

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        angles, size = np.ascontiguousarray(self._angles(values)), 1 << self.width

        def run(task: tuple[slice, slice]) -> np.ndarray:
            rows, part = task
            counts = np.zeros((rows.stop - rows.start, 1 << self._bits), np.uint32)
            noise_kernels.run_shots(
                *self._tables,
                angles[rows],
                streams[rows],
                part.start,
                counts,
                self._fixed.copy(),
                np.empty(len(self._operations) * MATRIX_SIZE),
                aligned_empty((2 * size * STRIDE,), np.float32),
                aligned_empty(((MATRIX_SIZE + 4) * LANES,), np.float32),
                np.empty(size),
                np.empty(part.stop - part.start, np.int64),
                np.empty(len(self._chances) + 1, np.int64),
                np.zeros((1 + self.width) * LANES, np.int64),
                np.zeros(LANES, np.uint64),
                np.empty(LANES),
            )
            return counts

        parts = slices(shots, _SHOTS_A_TASK if self.width <= 12 else _SHOTS_A_TASK // 32)
        tasks = [(rows, part) for rows in slices(len(values), self.rows_a_task(shots)) for part in parts]
        total = np.zeros((len(values), 1 << self._bits), np.uint32)
        for (rows, _), counts in zip(tasks, thread_map(run, tasks), strict=True):
            total[rows] += counts
        return total
