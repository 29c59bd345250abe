"""A circuit, lowered once, as a function from rows of values to probabilities or amplitudes."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.engine import kernels
from qcompile.engine.angles import AngleColumns
from qcompile.engine.euler import with_real_rotations
from qcompile.engine.fusion import Operation, affecting, fuse
from qcompile.engine.gates import read_gates
from qcompile.engine.lanes import LANE_BITS, LANES
from qcompile.engine.program import Program, spread_bits
from qcompile.engine.read_kernels import IMAGINARY_PARTS, PROBABILITIES, REAL_PARTS
from qcompile.engine.schedule import TILE_QUBITS, lower
from qcompile.machine import aligned_empty, require_memory, slices, thread_count, thread_map

# float32 stays within 1e-6 of the exact probabilities up to this many mixing gates on a qubit.
_SINGLE_PRECISION_DEPTH = 16
_SINGLE_PRECISION_SUMMED = 4  # unmeasured qubits
# About a millisecond of work, in amplitudes × steps: less is not worth a thread.
_TASK_WORK = 1 << 22


def _precision(operations: Sequence[Operation], summed_qubits: int) -> type:
    depth = Counter(
        qubit
        for operation in operations
        if not operation.diagonal
        for qubit in operation.qubits
        if operation.factors or np.count_nonzero(operation.matrix) > len(operation.matrix)
    )
    deep = max(depth.values(), default=0) > _SINGLE_PRECISION_DEPTH or len(operations) > 2000
    return np.float64 if deep or summed_qubits > _SINGLE_PRECISION_SUMMED else np.float32


def spread_over_bits(
    outcomes: np.ndarray, kept: Sequence[int], measured: dict[int, int], bits: int
) -> np.ndarray:
    """From outcomes of the qubits `kept` to outcomes of the classical bits, which may repeat a qubit or stay 0."""
    if len(kept) == bits:
        return outcomes
    result = np.zeros((len(outcomes), 1 << bits), outcomes.dtype)
    result[:, outcome_columns(kept, measured)] = outcomes
    return result


def outcome_columns(kept: Sequence[int], measured: dict[int, int]) -> np.ndarray:
    return spread_bits(
        [sum(1 << bit for bit, source in measured.items() if source == qubit) for qubit in kept]
    )


def measured_qubits(measured: dict[int, int]) -> list[int]:
    """Each once, in the order of the classical bits."""
    return list(dict.fromkeys(measured[bit] for bit in sorted(measured)))


class Simulation:
    """Exact outcome probabilities of a circuit. Values are finite (rows, parameters) arrays."""

    _reads: tuple[int, ...] = (PROBABILITIES,)

    def __init__(self, circuit: QuantumCircuit, precision: DTypeLike | None = None) -> None:
        gates = read_gates(circuit)
        self._columns = AngleColumns(circuit.parameters)
        self.measured, self.bits = gates.measured, gates.bits
        self.kept = measured_qubits(gates.measured)
        self._operations = self._select(
            with_real_rotations(fuse(gates.gates, self._columns)), circuit
        )
        self._others = sorted(
            {qubit for operation in self._operations for qubit in operation.qubits} - {*self.kept}
        )
        self.width = len(self.kept) + len(self._others)
        self._precision = np.dtype(precision or _precision(self._operations, len(self._others)))
        self._out_type = np.dtype(precision or np.float32)

    def _select(self, operations: list[Operation], circuit: QuantumCircuit) -> list[Operation]:
        return affecting(operations, self.kept)

    @cached_property
    def _written(self) -> list[int]:
        """The lanes of a large state are written out whole, so unmeasured qubits may have to fill them."""
        return (self.kept + self._others)[
            : max(len(self.kept), LANE_BITS if self.width > TILE_QUBITS else 0)
        ]

    @cached_property
    def program(self) -> Program:
        state = 2 * self._precision.itemsize << self.width
        require_memory(
            state * (thread_count() + 1), f"a state of {self.width} qubits", "use fewer qubits"
        )
        return lower(self._operations, self._written, self._reads, self._precision)

    def _run(self, values: np.ndarray) -> np.ndarray:
        program, columns = self.program, self._columns(values)
        out = aligned_empty(
            (len(values), len(self._reads) * max(LANES, 1 << len(self._written))), self._out_type
        )

        def run(rows: slice) -> None:
            kernels.run_rows(
                program.steps,
                program.tile_steps,
                program.integers,
                program.numbers,
                program.factors,
                program.bounds,
                columns[rows],
                np.zeros((columns.shape[1], LANES)),
                *program.workspace(),
                out[rows],
            )

        if not kernels.run_rows.signatures:
            with progress.task("Loading the engine (compiled once, on first use)"):
                run(slice(0, 0))
        grain = LANES if self.width <= TILE_QUBITS + LANE_BITS else 1
        least = _TASK_WORK // (
            int(program.steps[:, 2].sum()) + 8 * len(program.factors) + (1 << self.width)
        )
        share = min(-(-len(values) // thread_count()), 16 * least + 1 << LANE_BITS)
        list(thread_map(run, slices(len(values), -(-max(least, share, 1) // grain) * grain)))
        return out

    def kept_probabilities(self, values: np.ndarray) -> np.ndarray:
        """Over the measured qubits, `kept`."""
        out = self._run(values)[:, : 1 << len(self._written)]
        if len(self._written) > len(self.kept):
            return out.reshape(len(out), -1, 1 << len(self.kept)).sum(axis=1)
        return np.ascontiguousarray(out)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return spread_over_bits(
            self.kept_probabilities(values), self.kept, self.measured, self.bits
        )


class StateSimulation(Simulation):
    """The state before measurement, up to a global phase for each row."""

    _reads = (REAL_PARTS, IMAGINARY_PARTS)

    def _select(self, operations: list[Operation], circuit: QuantumCircuit) -> list[Operation]:
        self.kept = list(range(circuit.num_qubits))
        return operations

    def states(self, values: np.ndarray) -> np.ndarray:
        parts = self._run(values).reshape(len(values), 2, -1)[:, :, : 1 << self.width]
        return parts[:, 0] + 1j * parts[:, 1]
