"""Draws shots of a noisy circuit by following a random trajectory of its state for each."""

import cmath
from collections.abc import Sequence

import numpy as np
from qiskit.circuit import ParameterExpression

from qcompile.engine import trajectory_kernels
from qcompile.engine.amplitudes import STRIDE
from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.gates import Rotation
from qcompile.engine.lanes import LANES
from qcompile.engine.noise import GATE, HIGHEST_CHANCE, ControlledPhase, NoisyCircuit, Run
from qcompile.engine.small_matrices import AXES, MATRIX_SIZE
from qcompile.engine.trajectory_steps import (
    DENSITY_SIZE,
    ITEM_SIZE,
    NO_QUBIT,
    NO_SITE,
    TWO_QUBIT_ERRORS,
)
from qcompile.machine import aligned_empty, require_memory, slices, thread_count, thread_map

_SHOTS_A_TASK = 1 << 14
_SHOTS_A_WIDE_TASK = 1 << 9
_WIDE_BEYOND = 12  # qubits

_TASK_WORK = 1 << 26  # shots × amplitudes × operations
_ROW_OVERHEAD = 200  # in shots
_OPERATION_OVERHEAD = 64  # in amplitudes


def _hazards(chances: Sequence[float]) -> np.ndarray:
    """Return the running sums of −ln(1 − chance), starting with 0."""
    each = -np.log1p(-np.minimum(chances, HIGHEST_CHANCE))
    return np.concatenate([[0], np.cumsum(each)])


class _Tables:
    """A noisy circuit's operations as lists, in the form that `trajectory_steps` describes."""

    def __init__(self, circuit: NoisyCircuit) -> None:
        self.operations: list[tuple[int, ...]] = []
        self.items: list[tuple[int, int]] = []
        self.matrices: list[np.ndarray] = []  # for each item
        self.chances: list[float] = []  # for each site
        self.rotations: list[tuple[int, int]] = []  # the item and axis of each symbolic rotation
        self.angles: list[ParameterExpression] = []  # for each of those
        for operation in circuit.operations:
            first_item = len(self.items)
            if isinstance(operation, Run):
                # Even an empty run is kept: it applies the error that a pair's gate left.
                self._add_run(operation)
                qubits = operation.qubit, NO_QUBIT
            else:
                self._add_controlled_phase(operation)
                qubits = operation.qubits
            self.operations.append((first_item, len(self.items), *qubits, len(self.chances)))

    def _add_run(self, run: Run) -> None:
        for kind, chance, action in run.items:
            if isinstance(action, Rotation):
                self.rotations.append((len(self.items), AXES.index(action.axis)))
                self.angles.append(action.angle)
                self.matrices.append(np.eye(2))  # The kernel replaces it for each row.
            else:
                self.matrices.append(action)
            if chance > 0:
                self.items.append((kind, len(self.chances)))
                self.chances.append(chance)
            else:
                self.items.append((kind, NO_SITE))

    def _add_controlled_phase(self, gate: ControlledPhase) -> None:
        self.items.append((GATE, NO_SITE))
        self.matrices.append(cmath.exp(1j * gate.angle) * np.eye(2))
        if gate.strength > 0:
            # The fully mixed state is a random pair of Pauli operators, and I ⊗ I is no event.
            self.chances.append(TWO_QUBIT_ERRORS / (TWO_QUBIT_ERRORS + 1) * gate.strength)


class Trajectories:
    """A noisy circuit, lowered once, as a function from rows of values to counts of shots.

    Raises
    ------
    InputError
        If its states cannot fit in memory.
    """

    def __init__(self, circuit: NoisyCircuit) -> None:
        self.width = circuit.width
        self._amplitudes = 1 << circuit.width
        self._outcomes = 1 << circuit.bits
        state_bytes = self._amplitudes * STRIDE * np.dtype(np.float32).itemsize
        require_memory(
            2 * state_bytes * thread_count(),
            f"noisy trajectories on {circuit.width} qubits",
            "use fewer qubits",
        )

        tables = _Tables(circuit)
        self._operations = np.array(tables.operations, np.int64)
        self._items = np.array(tables.items, np.int64).reshape(-1, ITEM_SIZE)
        self._matrices = np.array(tables.matrices, complex).reshape(-1, 4).view(float)
        self._hazards = _hazards(tables.chances)
        self._rotations = np.array(tables.rotations, np.int64).reshape(-1, 2)
        self._angles = LinearAngles(AngleColumns(circuit.parameters), tables.angles)

        measurements = [(qubit, bit) for bit, qubit in circuit.measured.items()]
        self._measurements = np.array(measurements, np.int64)
        self._error_hazards = _hazards([circuit.flip_rates[qubit] for qubit, _ in measurements])

    def rows_a_task(self, shots: int) -> int:
        """Return how many rows one thread takes at a time, with this many shots for each."""
        shot_work = (self._amplitudes + _OPERATION_OVERHEAD) * len(self._operations)
        row_work = (shots + _ROW_OVERHEAD) * shot_work
        return max(1, _TASK_WORK // row_work)

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        """Return how often each outcome comes up in each row, with readout errors.

        `streams` has a random stream for each row of values, from `sampling.row_streams`.
        """
        angles = np.ascontiguousarray(self._angles(values))

        def run(task: tuple[slice, slice]) -> np.ndarray:
            rows, shot_range = task
            return self._run_shots(angles[rows], streams[rows], shot_range)

        row_ranges = slices(len(values), self.rows_a_task(shots))
        shots_a_task = _SHOTS_A_WIDE_TASK if self.width > _WIDE_BEYOND else _SHOTS_A_TASK
        shot_ranges = slices(shots, shots_a_task)
        tasks = [(rows, shot_range) for rows in row_ranges for shot_range in shot_ranges]
        total = np.zeros((len(values), self._outcomes), np.uint32)
        for (rows, _), counts in zip(tasks, thread_map(run, tasks), strict=True):
            total[rows] += counts
        return total

    def _run_shots(self, angles: np.ndarray, streams: np.ndarray, shot_range: slice) -> np.ndarray:
        """Return the counts of a range of shots for some rows. Threads may call it at once."""
        counts = np.zeros((len(angles), self._outcomes), np.uint32)
        trajectory_kernels.run_shots(
            operations=self._operations,
            items=self._items,
            rotations=self._rotations,
            hazards=self._hazards,
            measurements=self._measurements,
            error_hazards=self._error_hazards,
            angles=angles,
            row_streams=streams,
            first_shot=shot_range.start,
            counts=counts,
            matrices=self._matrices.copy(),
            fused=np.empty(len(self._operations) * MATRIX_SIZE),
            states=aligned_empty((2 * self._amplitudes * STRIDE,), np.float32),
            lane_matrices=aligned_empty(((MATRIX_SIZE + DENSITY_SIZE) * LANES,), np.float32),
            cumulative=np.empty(self._amplitudes),
            links=np.empty(shot_range.stop - shot_range.start, np.int64),
            heads=np.empty(len(self._hazards), np.int64),
            lane_events=np.zeros((1 + self.width) * LANES, np.int64),
            lane_streams=np.zeros(LANES, np.uint64),
            lane_draws=np.empty(LANES),
        )
        return counts
