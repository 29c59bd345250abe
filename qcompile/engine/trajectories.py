"""A noisy circuit, lowered once for the trajectory kernel."""

import cmath
from collections.abc import Sequence

import numpy as np

from qcompile.engine import trajectory_kernels
from qcompile.engine.amplitudes import STRIDE
from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.gates import Rotation
from qcompile.engine.lanes import LANES
from qcompile.engine.noise import GATE, SURE, NoisyCircuit, Run
from qcompile.engine.trajectory_kernels import MATRIX_SIZE
from qcompile.machine import aligned_empty, require_memory, slices, thread_count, thread_map

_SHOTS_A_TASK = 1 << 14
_TASK_WORK = 1 << 26  # shots × amplitudes × operations


def _hazards(chances: Sequence[float]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(-np.log1p(-np.minimum(chances, SURE)))])


class Trajectories:
    def __init__(self, circuit: NoisyCircuit) -> None:
        width = self.width = circuit.width
        self._bits = circuit.bits
        require_memory(
            2 * thread_count() * STRIDE * 4 << width,
            f"noisy trajectories on {width} qubits",
            "use fewer qubits",
        )
        items, chances = list[tuple[int, int]](), list[float]()
        operations, matrices, rotations, symbolic = [], [], [], []
        for operation in circuit.operations:
            first = len(items)
            if isinstance(
                operation, Run
            ):  # Even an empty run is kept: it applies the error that a pair's gate left.
                for kind, chance, action in operation.items:
                    if isinstance(action, Rotation):
                        rotations.append((len(items), "xyz".index(action.axis)))
                        symbolic.append(action.angle)
                    items.append((kind, len(chances) if chance else -1))
                    matrices.append(np.eye(2) if isinstance(action, Rotation) else action)
                    chances += [chance] * (chance > 0)
            else:
                items.append((GATE, -1))
                matrices.append(cmath.exp(1j * operation.angle) * np.eye(2))
                chances += [15 / 16 * operation.strength] * (operation.strength > 0)
            qubits = (operation.qubit, -1) if isinstance(operation, Run) else operation.qubits
            operations.append((first, len(items), *qubits, len(chances)))
        self._operations, self._sites = len(operations), len(chances)
        self._angles = LinearAngles(AngleColumns(circuit.parameters), symbolic)
        self._tables = (
            np.array(operations, np.int64),
            np.array(items, np.int64).reshape(-1, 2),
            np.array(rotations, np.int64).reshape(-1, 2),
            _hazards(chances),
            np.array([(qubit, bit) for bit, qubit in circuit.measured.items()], np.int64),
            _hazards([circuit.flip_rates[qubit] for qubit in circuit.measured.values()]),
        )
        self._fixed = np.array(matrices, complex).reshape(-1, 4).view(float)

    def rows_a_task(self, shots: int) -> int:
        return max(1, _TASK_WORK // ((shots + 200) * (64 + (1 << self.width)) * self._operations))

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        angles, size = np.ascontiguousarray(self._angles(values)), 1 << self.width

        def run(task: tuple[slice, slice]) -> np.ndarray:
            rows, part = task
            counts = np.zeros((rows.stop - rows.start, 1 << self._bits), np.uint32)
            trajectory_kernels.run_shots(
                *self._tables,
                angles[rows],
                streams[rows],
                part.start,
                counts,
                self._fixed.copy(),
                np.empty(self._operations * MATRIX_SIZE),
                aligned_empty((2 * size * STRIDE,), np.float32),
                aligned_empty(((MATRIX_SIZE + 4) * LANES,), np.float32),
                np.empty(size),
                np.empty(part.stop - part.start, np.int64),
                np.empty(self._sites + 1, np.int64),
                np.zeros((1 + self.width) * LANES, np.int64),
                np.zeros(LANES, np.uint64),
                np.empty(LANES),
            )
            return counts

        parts = slices(shots, _SHOTS_A_TASK if self.width <= 12 else _SHOTS_A_TASK // 32)
        tasks = [
            (rows, part) for rows in slices(len(values), self.rows_a_task(shots)) for part in parts
        ]
        total = np.zeros((len(values), 1 << self._bits), np.uint32)
        for (rows, _), counts in zip(tasks, thread_map(run, tasks), strict=True):
            total[rows] += counts
        return total
