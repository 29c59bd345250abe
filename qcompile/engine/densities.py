"""Exact outcome probabilities of a small noisy circuit, from its density matrix.

With many shots this beats trajectories. The state is the 4^n real expectations of Pauli strings,
with a base-4 digit for each qubit: I, X, Y or Z. A channel is then a real matrix, its Pauli
transfer matrix, and all that is fixed between two symbolic rotations multiplies into the gates on
pairs.
"""

import math
from collections.abc import Sequence

import numpy as np
from qiskit.circuit import ParameterExpression

from qcompile.engine import density_kernels
from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.basis_states import subset_sums
from qcompile.engine.density_kernels import NO_STRIDE, SPARE_VECTORS
from qcompile.engine.gates import Rotation, rotation_matrix
from qcompile.engine.lanes import LANES
from qcompile.engine.noise import (
    DAMPING,
    DEPHASING,
    DEPOLARIZING,
    GATE,
    ControlledPhase,
    NoisyCircuit,
    Run,
)
from qcompile.engine.simulate import measured_qubits, spread_over_bits
from qcompile.machine import aligned_empty, slices, thread_map

_PAULIS = np.array(
    [
        [[1, 0], [0, 1]],
        [[0, 1], [1, 0]],
        [[0, -1j], [1j, 0]],
        [[1, 0], [0, -1]],
    ]
)
_Z_DIGIT = 3
_PAIR_PAULIS = np.array([np.kron(high, low) for high in _PAULIS for low in _PAULIS])

# The Kraus operators of each kind of item's event, before they are weighted by its chance.
_EVENT_OPERATORS = {
    GATE: [],
    DAMPING: [np.array([[0, 1], [0, 0]])],
    DEPHASING: [_PAULIS[_Z_DIGIT]],
    DEPOLARIZING: list(_PAULIS[1:] / math.sqrt(3)),
}

# In place of the expectations of I and X, this puts the probabilities of 0 and 1.
_TO_PROBABILITIES = np.array(
    [
        [0.5, 0, 0, 0.5],
        [0.5, 0, 0, -0.5],
        [0, 0, 0, 0],
        [0, 0, 0, 0],
    ]
)

_TASK_WORK = 1 << 22  # expectations × steps
_STEP_OVERHEAD = 64  # in expectations


def _transfer_matrix(*kraus: np.ndarray) -> np.ndarray:
    """Return the transfer matrix of a channel on one or two qubits, from its Kraus operators."""
    dimension = len(kraus[0])
    paulis = _PAULIS if dimension == 2 else _PAIR_PAULIS
    operators = np.array(kraus)[:, None]
    images = (operators @ paulis @ operators.conj().swapaxes(2, 3)).sum(axis=0)
    traces = np.einsum("iab,jba->ij", paulis, images)
    return traces.real / dimension


def _fixed_transfer_matrix(kind: int, chance: float, action: np.ndarray) -> np.ndarray:
    """Return the transfer matrix of an item that is not a symbolic rotation."""
    # Damping's action already holds the loss of norm that its events make up.
    no_event_weight = 1 if kind == DAMPING else math.sqrt(1 - chance)
    events = [math.sqrt(chance) * operator for operator in _EVENT_OPERATORS[kind]]
    return _transfer_matrix(no_event_weight * action, *events)


def _rotation_parts(axis: str) -> np.ndarray:
    """Return A, B and C, where a rotation's transfer matrix is A + cos θ·B + sin θ·C."""
    at_zero = _transfer_matrix(rotation_matrix(axis, 0))
    at_half_pi = _transfer_matrix(rotation_matrix(axis, math.pi / 2))
    at_pi = _transfer_matrix(rotation_matrix(axis, math.pi))
    return np.array([at_zero + at_pi, at_zero - at_pi, 2 * at_half_pi - at_zero - at_pi]) / 2


def _stride(qubit: int) -> int:
    """Return the place value of a qubit's digit."""
    return 4**qubit


class _Tables:
    """A noisy circuit's steps and matrices as lists, in the form that `density_kernels` reads."""

    def __init__(self, circuit: NoisyCircuit, kept: Sequence[int]) -> None:
        self.steps: list[tuple[int, int, int, int]] = []
        self.pair_matrices: list[np.ndarray] = []
        self.factors: list[np.ndarray] = []
        self.angles: list[ParameterExpression] = []  # of the factors, except the measurements'
        # For each qubit, the fixed channels that its next step will apply first.
        self._unapplied = [np.eye(4)] * circuit.width
        # For each qubit whose latest step is on a pair, the index of that step's matrix.
        self._last_pair: dict[int, int] = {}

        for operation in circuit.operations:
            if isinstance(operation, Run):
                self._add_run(operation)
            else:
                self._add_controlled_phase(operation)
        # What follows an unmeasured qubit's last gate cannot change the others.
        for qubit in kept:
            self._add_measurement(qubit)

    def _take_unapplied(self, qubit: int) -> np.ndarray:
        matrix = self._unapplied[qubit]
        self._unapplied[qubit] = np.eye(4)
        return matrix

    def _add_run(self, run: Run) -> None:
        """Add a step for a run's symbolic rotations, if it has any."""
        qubit = run.qubit
        first_factor = len(self.factors)
        for kind, chance, action in run.items:
            if isinstance(action, Rotation):
                self.factors.append(_rotation_parts(action.axis) @ self._take_unapplied(qubit))
                self.angles.append(action.angle)
            else:
                channel = _fixed_transfer_matrix(kind, chance, action)
                self._unapplied[qubit] = channel @ self._unapplied[qubit]
        factor_count = len(self.factors) - first_factor
        if factor_count:
            self.steps.append((_stride(qubit), NO_STRIDE, first_factor, factor_count))
            self._last_pair.pop(qubit, None)

    def _add_controlled_phase(self, gate: ControlledPhase) -> None:
        """Add a step on the pair, or extend the last one if both qubits have had no other since."""
        low, high = sorted(gate.qubits)
        before = np.kron(self._take_unapplied(high), self._take_unapplied(low))
        phase = _transfer_matrix(np.diag([1, 1, 1, np.exp(1j * gate.angle)]))
        matrix = phase @ before
        matrix[1:] *= 1 - gate.strength  # Depolarising shrinks every expectation but the first.

        last = self._last_pair.get(low)
        if last is not None and last == self._last_pair.get(high):
            self.pair_matrices[last] = matrix @ self.pair_matrices[last]
            return
        index = len(self.pair_matrices)
        self.pair_matrices.append(matrix)
        self.steps.append((_stride(low), _stride(high), index, 0))
        self._last_pair[low] = index
        self._last_pair[high] = index

    def _add_measurement(self, qubit: int) -> None:
        """Add a step that leaves a qubit's probabilities, as a factor that ignores its angle."""
        self.steps.append((_stride(qubit), NO_STRIDE, len(self.factors), 1))
        matrix = _TO_PROBABILITIES @ self._take_unapplied(qubit)
        self.factors.append(np.multiply.outer([1, 0, 0], matrix))


class Densities:
    """A noisy circuit, lowered once, as a function from rows of values to probabilities.

    Attributes
    ----------
    rows_a_task : int
        How many rows one thread takes at a time.
    """

    def __init__(self, circuit: NoisyCircuit) -> None:
        self._circuit = circuit
        self._kept = measured_qubits(circuit.measured)
        self._state_size = 4**circuit.width

        tables = _Tables(circuit, self._kept)
        self._steps = np.array(tables.steps)
        self._pair_matrices = np.array(tables.pair_matrices, np.float32).ravel()
        self._factors = np.array(tables.factors).ravel()
        self._angles = LinearAngles(AngleColumns(circuit.parameters), tables.angles)

        # In |0…0⟩, each string of only I and Z has the expectation 1.
        z_digits = [_Z_DIGIT * _stride(qubit) for qubit in range(circuit.width)]
        self._initial_ones = subset_sums(z_digits)
        self._sources = subset_sums([_stride(qubit) for qubit in self._kept])

        tile_work = LANES * len(self._steps) * (self._state_size + _STEP_OVERHEAD)
        self.rows_a_task = LANES * max(1, _TASK_WORK // tile_work)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Return each row's probabilities of the classical bits, before readout errors."""
        # The measurements' factors need angles too, and the kernel takes whole tiles of rows.
        extra_factors = len(self._kept)
        extra_rows = -len(values) % LANES
        padded = np.pad(self._angles(values).T, ((0, extra_factors), (0, extra_rows)))
        angles = np.ascontiguousarray(padded)
        out = np.empty((len(self._sources), angles.shape[1]), np.float32)

        def run(rows: slice) -> None:
            density_kernels.run_rows(
                steps=self._steps,
                pair_matrices=self._pair_matrices,
                factors=self._factors,
                initial_ones=self._initial_ones,
                sources=self._sources,
                angles=angles,
                first_row=rows.start,
                end_row=rows.stop,
                work=aligned_empty((self._state_size * LANES,), np.float32),
                spare=aligned_empty((SPARE_VECTORS * LANES,), np.float32),
                out=out,
            )

        list(thread_map(run, slices(len(values), self.rows_a_task)))
        by_qubits = out.T[: len(values)].copy()
        return spread_over_bits(by_qubits, self._kept, self._circuit.measured, self._circuit.bits)
