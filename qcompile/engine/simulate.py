"""A circuit, lowered once, as a function from rows of values to probabilities or amplitudes."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.engine import kernels
from qcompile.engine.angles import AngleColumns
from qcompile.engine.basis_states import subset_sums
from qcompile.engine.euler import with_real_rotations
from qcompile.engine.fusion import Operation, affecting, fuse
from qcompile.engine.gates import read_gates
from qcompile.engine.lanes import LANE_BITS, LANES
from qcompile.engine.program import Program
from qcompile.engine.read_kernels import IMAGINARY_PARTS, PROBABILITIES, REAL_PARTS
from qcompile.engine.schedule import TILE_QUBITS, columns_per_read, lower
from qcompile.machine import aligned_empty, require_memory, slices, thread_count, thread_map

# Within these limits, float32 stays within 1e-6 of the exact probabilities.
_FLOAT32_DEPTH = 16  # gates on one qubit that mix its amplitudes
_FLOAT32_OPERATIONS = 2000
_FLOAT32_SUMMED_QUBITS = 4

# Work is counted in amplitudes × steps. This is about a millisecond: less is not worth a thread.
_TASK_WORK = 1 << 22
_FACTOR_WORK = 8
_LARGEST_TASK_RATIO = 16 * LANES  # to the smallest


def _mixes_amplitudes(operation: Operation) -> bool:
    """Return whether an operation may add amplitudes together, rather than move or rephase them."""
    if operation.diagonal:
        return False
    if operation.factors:
        return True
    return int(np.count_nonzero(operation.matrix)) > len(operation.matrix)


def _precision_needed(operations: Sequence[Operation], summed_qubits: int) -> type:
    """Return float32 if that is accurate enough, and otherwise float64."""
    mixing = filter(_mixes_amplitudes, operations)
    depths = Counter(qubit for operation in mixing for qubit in operation.qubits)
    float32_will_do = (
        max(depths.values(), default=0) <= _FLOAT32_DEPTH
        and len(operations) <= _FLOAT32_OPERATIONS
        and summed_qubits <= _FLOAT32_SUMMED_QUBITS
    )
    return np.float32 if float32_will_do else np.float64


def measured_qubits(measured: dict[int, int]) -> list[int]:
    """Return each measured qubit once, in the order of the classical bits.

    `measured` maps each classical bit to the qubit that it holds.
    """
    return list(dict.fromkeys(measured[bit] for bit in sorted(measured)))


def spread_over_bits(
    outcomes: np.ndarray, kept: Sequence[int], measured: dict[int, int], bits: int
) -> np.ndarray:
    """Turn outcomes of qubits into outcomes of classical bits, which may repeat a qubit or stay 0.

    Parameters
    ----------
    outcomes : numpy.ndarray
        Probabilities or counts, with a column for each outcome of the qubits `kept`.
    kept : sequence of int
        The qubits, as `measured_qubits` orders them.
    measured : dict
        The qubit that each classical bit holds.
    bits : int
        The number of classical bits.

    Returns
    -------
    numpy.ndarray
        The same rows, with 2^bits columns.
    """
    if len(kept) == bits:
        return outcomes
    bits_of_qubit = dict.fromkeys(kept, 0)
    for bit, qubit in measured.items():
        bits_of_qubit[qubit] += 1 << bit
    columns = subset_sums([bits_of_qubit[qubit] for qubit in kept])
    result = np.zeros((len(outcomes), 1 << bits), outcomes.dtype)
    result[:, columns] = outcomes
    return result


class Simulation:
    """The exact outcome probabilities of a circuit, for any rows of values.

    Values are finite (rows, parameters) arrays, in the order of `circuit.parameters`.

    Parameters
    ----------
    circuit : QuantumCircuit
        The circuit, whose measurements all come at the end.
    precision : dtype, optional
        The precision of the arithmetic and of the results. By default results are float32, and
        the arithmetic is float64 only where they need it.

    Attributes
    ----------
    measured : dict
        The qubit that each classical bit holds.
    bits : int
        The number of classical bits.
    kept : list of int
        The qubits whose outcomes are given, from the lowest bit of an outcome up.
    width : int
        The number of qubits that are simulated: the kept ones, and those that can affect them.
    """

    _reads: tuple[int, ...] = (PROBABILITIES,)

    def __init__(self, circuit: QuantumCircuit, precision: DTypeLike | None = None) -> None:
        gate_list = read_gates(circuit)
        self.measured = gate_list.measured
        self.bits = gate_list.bits
        self._columns = AngleColumns(circuit.parameters)

        operations = with_real_rotations(fuse(gate_list.gates, self._columns))
        self.kept, self._operations = self._select(circuit, operations)
        touched = {qubit for operation in self._operations for qubit in operation.qubits}
        self._summed_qubits = sorted(touched.difference(self.kept))
        self.width = len(self.kept) + len(self._summed_qubits)

        self._result_type = np.dtype(precision or np.float32)
        self._precision = np.dtype(
            precision or _precision_needed(self._operations, len(self._summed_qubits))
        )

    @cached_property
    def program(self) -> Program:
        """The lowered circuit. It is made on first use, and refused if its state cannot fit."""
        state_bytes = 2 * self._precision.itemsize * (1 << self.width)
        require_memory(
            state_bytes * (thread_count() + 1),
            f"a state of {self.width} qubits",
            "use fewer qubits",
        )
        return lower(self._operations, self._written_qubits, self._reads, self._precision)

    def kept_probabilities(self, values: np.ndarray) -> np.ndarray:
        """Return each row's probabilities of the outcomes of the qubits `kept`."""
        written = self._run(values)[:, : 1 << len(self._written_qubits)]
        if len(self._written_qubits) > len(self.kept):
            return written.reshape(len(written), -1, 1 << len(self.kept)).sum(axis=1)
        return np.ascontiguousarray(written)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Return each row's probabilities of the outcomes of the classical bits."""
        by_qubits = self.kept_probabilities(values)
        return spread_over_bits(by_qubits, self.kept, self.measured, self.bits)

    def _select(
        self, circuit: QuantumCircuit, operations: list[Operation]
    ) -> tuple[list[int], list[Operation]]:
        """Return the qubits to keep, and the operations that matter to them."""
        kept = measured_qubits(self.measured)
        return kept, affecting(operations, kept)

    @cached_property
    def _written_qubits(self) -> list[int]:
        """The qubits whose outcomes the kernel writes.

        The lanes of a large state are written out whole, so unmeasured qubits may have to fill
        them.
        """
        if self.width > TILE_QUBITS and len(self.kept) < LANE_BITS:
            return (self.kept + self._summed_qubits)[:LANE_BITS]
        return self.kept

    def _rows_a_task(self, rows: int) -> int:
        """Return how many rows a thread takes at a time: an equal share, within limits."""
        program = self.program
        step_work = int(program.steps[:, kernels.STEP_AMPLITUDES].sum())
        row_work = step_work + _FACTOR_WORK * len(program.factors) + (1 << self.width)
        fewest = _TASK_WORK // row_work
        most = _LARGEST_TASK_RATIO * fewest + LANES
        equal_share = math.ceil(rows / thread_count())
        wanted = max(fewest, min(equal_share, most), 1)
        if self.width > TILE_QUBITS + LANE_BITS:  # One such row outweighs the whole tile's steps.
            return wanted
        return math.ceil(wanted / LANES) * LANES

    def _run(self, values: np.ndarray) -> np.ndarray:
        """Return what the kernel writes for each row: every read's columns, side by side."""
        program = self.program
        columns = self._columns(values)
        out_width = len(self._reads) * columns_per_read(len(self._written_qubits))
        out = aligned_empty((len(values), out_width), self._result_type)

        def run(rows: slice) -> None:
            angles = np.zeros((columns.shape[1], LANES))
            work, spare = program.workspace()
            kernels.run_rows(
                program.steps,
                program.tile_steps,
                program.integers,
                program.numbers,
                program.factors,
                program.bounds,
                columns[rows],
                angles,
                work,
                spare,
                out[rows],
            )

        if not kernels.run_rows.signatures:
            with progress.task("Loading the engine (compiled once, on first use)"):
                run(slice(0, 0))
        list(thread_map(run, slices(len(values), self._rows_a_task(len(values)))))
        return out


class StateSimulation(Simulation):
    """The state of all of a circuit's qubits just before measurement, for any rows of values."""

    _reads = (REAL_PARTS, IMAGINARY_PARTS)

    def states(self, values: np.ndarray) -> np.ndarray:
        """Return each row's amplitudes, up to a global phase for each row."""
        parts = self._run(values).reshape(len(values), len(self._reads), -1)
        size = 1 << self.width
        real = parts[:, 0, :size]
        imaginary = parts[:, 1, :size]
        return real + 1j * imaginary

    def _select(
        self, circuit: QuantumCircuit, operations: list[Operation]
    ) -> tuple[list[int], list[Operation]]:
        return list(range(circuit.num_qubits)), operations
