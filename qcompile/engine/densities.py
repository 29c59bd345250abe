"""Exact outcomes of a small noisy circuit, from its density matrix. With many shots this beats trajectories.

The state is the 4^n real expectations of Pauli strings, with a base-4 digit for each qubit: I, X, Y or Z. A channel is
then a real matrix, and all that is fixed between two symbolic rotations multiplies into the gates on pairs.
"""

import math

import numpy as np

from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.density_kernels import run_rows
from qcompile.engine.gates import Rotation, rotation_matrix
from qcompile.engine.lanes import LANES
from qcompile.engine.noise import DAMPING, DEPHASING, DEPOLARIZING, GATE, Item, NoisyCircuit, Run
from qcompile.engine.program import spread_bits
from qcompile.engine.simulate import measured_qubits, spread_over_bits
from qcompile.machine import aligned_empty, slices, thread_map

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_PAIR_PAULIS = np.array([np.kron(high, low) for high in _PAULIS for low in _PAULIS])
# In place of I and X, this puts the chances of 0 and 1.
_TO_CHANCES = np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0] * 4, [0] * 4]) / 2
_TASK_WORK = 1 << 22  # expectations × operations


def _transfer(*kraus: np.ndarray) -> np.ndarray:
    paulis, operators = _PAULIS if len(kraus[0]) == 2 else _PAIR_PAULIS, np.array(kraus)[:, None]
    images = (operators @ paulis @ operators.conj().swapaxes(2, 3)).sum(axis=0)
    return np.einsum("iab,jba->ij", paulis, images).real / len(kraus[0])


def _fixed_transfer(item: Item) -> np.ndarray:
    assert not isinstance(item.action, Rotation)
    events = {
        GATE: [],
        DAMPING: [np.array([[0, 1], [0, 0]])],
        DEPHASING: _PAULIS[3:],
        DEPOLARIZING: _PAULIS[1:] / math.sqrt(3),
    }
    quiet = 1 if item.kind == DAMPING else math.sqrt(1 - item.chance)
    return _transfer(
        quiet * item.action, *(math.sqrt(item.chance) * event for event in events[item.kind])
    )


def _rotation_parts(axis: str) -> np.ndarray:
    """A, B and C, where the rotation's matrix is A + cos θ·B + sin θ·C."""
    none, quarter, half = (
        _transfer(rotation_matrix(axis, angle)) for angle in (0, math.pi / 2, math.pi)
    )
    return np.array([none + half, none - half, 2 * quarter - none - half]) / 2


class Densities:
    def __init__(self, circuit: NoisyCircuit) -> None:
        self._circuit, self._kept = circuit, measured_qubits(circuit.measured)
        steps: list[
            tuple[int, ...]
        ] = []  # (stride, other stride or 0, first matrix or factor, factors)
        pairs, factors, symbolic = list[np.ndarray](), list[np.ndarray](), []
        waiting, last = [np.eye(4)] * circuit.width, [-1] * circuit.width
        for operation in circuit.operations:
            if isinstance(operation, Run):
                qubit, first = operation.qubit, len(factors)
                for item in operation.items:
                    if isinstance(item.action, Rotation):
                        factors.append(_rotation_parts(item.action.axis) @ waiting[qubit])
                        symbolic.append(item.action.angle)
                        waiting[qubit] = np.eye(4)
                    else:
                        waiting[qubit] = _fixed_transfer(item) @ waiting[qubit]
                if len(factors) > first:
                    steps.append((4**qubit, 0, first, len(factors) - first))
                    last[qubit] = -1
                continue
            low, high = sorted(operation.qubits)
            matrix = _transfer(np.diag([1, 1, 1, np.exp(1j * operation.angle)])) @ np.kron(
                waiting[high], waiting[low]
            )
            matrix[1:] *= 1 - operation.strength
            waiting[low] = waiting[high] = np.eye(4)
            if last[low] == last[high] >= 0:
                pairs[last[low]] = matrix @ pairs[last[low]]
                continue
            last[low] = last[high] = len(pairs)
            steps.append((4**low, 4**high, len(pairs), 0))
            pairs.append(matrix)
        for (
            qubit
        ) in self._kept:  # What follows an unmeasured qubit's last gate cannot change the others.
            steps.append((4**qubit, 0, len(factors), 1))
            factors.append(np.multiply.outer([1, 0, 0], _TO_CHANCES @ waiting[qubit]))
        self._angles = LinearAngles(AngleColumns(circuit.parameters), symbolic)
        self._tables = (
            np.array(steps),
            np.array(pairs, np.float32).ravel(),
            np.array(factors).ravel(),
        )
        self._starts = spread_bits(
            [3 * 4**qubit for qubit in range(circuit.width)]
        )  # In |0…0⟩, I and Z are 1.
        self._sources = spread_bits([4**qubit for qubit in self._kept])
        self.rows_a_task = LANES * max(
            1, _TASK_WORK // (LANES * len(steps) * (64 + 4**circuit.width))
        )

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Before readout errors."""
        circuit, padding = self._circuit, ((0, len(self._kept)), (0, -len(values) % LANES))
        angles = np.ascontiguousarray(np.pad(self._angles(values).T, padding))
        out = np.empty((len(self._sources), angles.shape[1]), np.float32)

        def run(rows: slice) -> None:
            state, spare = (
                aligned_empty((size * LANES,), np.float32) for size in (4**circuit.width, 32)
            )
            run_rows(
                *self._tables,
                self._starts,
                self._sources,
                angles,
                rows.start,
                rows.stop,
                state,
                spare,
                out,
            )

        list(thread_map(run, slices(len(values), self.rows_a_task)))
        return spread_over_bits(
            out.T[: len(values)].copy(), self._kept, circuit.measured, circuit.bits
        )
