"""A trainable circuit on fixed input states: class scores, cross-entropy and its exact gradient."""

from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit

from qcompile.engine import adjoint_kernels
from qcompile.engine.adjoint_kernels import GRADIENT, LOSS, OBSERVE_PARITY, OBSERVE_TURN, SCORES
from qcompile.engine.amplitudes import STRIDE
from qcompile.engine.angles import AngleColumns
from qcompile.engine.fusion import Kind, Operation, affecting, fuse
from qcompile.engine.gates import read_gates
from qcompile.engine.lanes import LANES
from qcompile.engine.program import ProgramWriter, Register
from qcompile.engine.row_by_row import state_function
from qcompile.engine.schedule import take_batch
from qcompile.machine import aligned_empty, aligned_full, require_memory, slices, thread_map

# Amplitudes × steps in a share of the rows. Shares do not follow the number of threads, so neither does the rounding.
_SHARE_WORK = 1 << 17
_MOST_SHARES = 16


def input_states(feature_map: QuantumCircuit, values: np.ndarray) -> np.ndarray:
    """The feature map's states, in tiles of one row a lane, as the kernel reads them."""
    size, tiles = 1 << feature_map.num_qubits, -(-len(values) // LANES)
    what = f"the states of {len(values)} rows on {feature_map.num_qubits} qubits"
    require_memory(16 * size * LANES * (tiles + 4 * _MOST_SHARES), what, "use fewer qubits or rows")
    states_of = state_function(feature_map)
    states = aligned_empty((tiles, size, 2, LANES), np.float64)
    for part in slices(tiles, max(1, (1 << 17) // size)):
        rows = np.minimum(np.arange(part.start * LANES, part.stop * LANES), len(values) - 1)
        block = states_of(values[rows]).reshape(-1, LANES, size).transpose(0, 2, 1)
        states[part, :, 0], states[part, :, 1] = block.real, block.imag
    return states


class TrainableCircuit:
    """A circuit whose parameters are weights shared by all rows, lowered once."""

    def __init__(self, circuit: QuantumCircuit) -> None:
        self.columns, self.size = AngleColumns(circuit.parameters), 1 << circuit.num_qubits
        qubits = list(range(circuit.num_qubits))
        pending = affecting(fuse(read_gates(circuit, from_zero=False).gates, self.columns), qubits)
        # The kernel itself inverts a turn's value, so its inverse here only reserves the place.
        inverse = {
            operation: replace(operation, matrix=operation.matrix.conj().T) for operation in pending
        }
        gates = [operation for operation in pending if operation.factors]
        writer = ProgramWriter(gates + [inverse[gate] for gate in gates])
        both = writer.register([*qubits, len(qubits)])
        state, batches = Register(both.start, qubits), list[list[Operation]]()
        while batch := take_batch(pending, lambda operation: True, len(qubits)):
            batches += _commuting_parts(batch)
        for batch in batches:
            writer.apply(batch, state)
        forward_steps = len(writer.steps)
        first_trained = next(
            (index for index, batch in enumerate(batches) if any(op.symbolic for op in batch)),
            len(batches),
        )
        for index in reversed(range(first_trained, len(batches))):
            for operation in filter(lambda operation: operation.symbolic, batches[index]):
                writer.mark(
                    OBSERVE_TURN if operation.kind is Kind.TURN else OBSERVE_PARITY,
                    state,
                    operation,
                )
            if index > first_trained:
                writer.apply([inverse[operation] for operation in reversed(batches[index])], both)
        self.program = writer.finish(np.float64, 0)
        self.shape = [forward_steps, len(gates), state.start, self.size, self.program.work_size]


def _commuting_parts(batch: list[Operation]) -> list[list[Operation]]:
    """Turns are observed together, which is right only while no two are on one qubit."""
    parts: list[list[Operation]] = [[]]
    for operation in batch:
        if operation.kind is Kind.TURN and any(
            other.qubits == operation.qubits for other in parts[-1]
        ):
            parts.append([])
        parts[-1].append(operation)
    return parts


class CrossEntropy:
    """Scores are probabilities @ table. They are the class probabilities or, with `softmax`, their logits.

    Losses are summed over the rows, in nats. One object serves one caller at a time.
    """

    def __init__(
        self,
        circuit: TrainableCircuit,
        states: np.ndarray,
        labels: np.ndarray,
        classes: int,
        softmax: bool,
    ) -> None:
        self._columns, self._rows, self._classes, program = (
            circuit.columns,
            len(labels),
            classes,
            circuit.program,
        )
        shape = np.array([*circuit.shape, classes, softmax])
        room = (
            (program.work_size + circuit.size + 2 * shape[adjoint_kernels.GATES]) * STRIDE
            + classes * LANES
            + 2 * len(program.factors)
        )
        tiles_a_share = max(
            -(-len(states) // _MOST_SHARES),
            _SHARE_WORK // (circuit.size * (len(program.steps) + classes)),
        )
        tables = (
            shape,
            program.steps,
            program.integers,
            program.numbers,
            program.factors,
            program.bounds,
        )
        labels = np.require(labels, np.int64, ["C", "W"])
        self._shares = [
            (
                states[part],
                labels[part.start * LANES : part.stop * LANES],
                *tables,
                aligned_full((room,), 0, np.float64),
            )
            for part in slices(len(states), tiles_a_share)
        ]

    def _run(
        self, wanted: int, weights: np.ndarray, table: np.ndarray
    ) -> list[tuple[float, np.ndarray]]:
        columns = self._columns(weights[None])[0] if self._columns.expressions else weights

        def run(share: tuple[np.ndarray, ...]) -> tuple[float, np.ndarray]:
            size = (
                len(columns) + table.size
                if wanted == GRADIENT
                else len(share[1]) * self._classes * (wanted == SCORES)
            )
            out = np.zeros(size)
            return adjoint_kernels.evaluate(wanted, columns, table, out, *share), out

        return (
            [run(self._shares[0])]
            if len(self._shares) == 1
            else list(thread_map(run, self._shares))
        )

    def scores(self, weights: np.ndarray, table: np.ndarray) -> np.ndarray:
        return np.concatenate([out for _, out in self._run(SCORES, weights, table)]).reshape(
            self._rows, self._classes
        )

    def loss(self, weights: np.ndarray, table: np.ndarray) -> float:
        return sum([loss for loss, _ in self._run(LOSS, weights, table)])

    def with_gradient(
        self, weights: np.ndarray, table: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, its gradient by the weights and, with softmax, by the flattened table."""
        (loss, out), *others = self._run(GRADIENT, weights, table)
        for more_loss, more in others:
            loss, out = loss + more_loss, out + more
        return (
            loss,
            self._columns.gradient(weights, out[: len(out) - table.size]),
            out[len(out) - table.size :],
        )
