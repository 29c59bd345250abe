"""A circuit as a classifier: its class scores, its cross-entropy, and the exact gradient of that.

The circuit may take data and weights in any order, and in one angle too.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qcompile.engine import adjoint_kernels
from qcompile.engine.adjoint_kernels import GRADIENT, LOSS, SCORES
from qcompile.engine.adjoint_packing import pack
from qcompile.engine.adjoint_program import AdjointProgram, lower_with_adjoint
from qcompile.engine.angles import AngleColumns
from qcompile.engine.encoding_stage import Stages, encoded_states, split_stages, tile_rows
from qcompile.engine.fusion import NO_COLUMN, Operation, affecting, fuse
from qcompile.engine.gates import read_gates, require_unitary
from qcompile.engine.lanes import LANES
from qcompile.engine.meaning import NotUnitaryError
from qcompile.engine.tape import write_tape
from qcompile.errors import InputError, whole_number
from qcompile.machine import aligned_empty, require_memory, slices, thread_map

# Amplitudes × steps in a share of the rows. Shares do not follow the number of threads, so neither
# does the rounding.
_SHARE_WORK = 1 << 17
_MOST_SHARES = 16
_FACTOR_WORK = 16  # that of a rotation by an angle which differs from row to row
_STATES_A_SHARE = 4  # for the estimate of memory
_AMPLITUDE_BYTES = 16


class TrainableCircuit:
    """A circuit of inputs and weights, lowered once for `CrossEntropy`.

    Parameters
    ----------
    circuit
        Any circuit that starts from |0…0⟩ and has nothing but gates before its measurements. One
        that measures nothing is measured whole. Outcomes are numbered as `execute` numbers them.
    input_count
        How many of `circuit.parameters`, from the first on, take a row's data. The others are the
        weights, of which there may be none.

    Attributes
    ----------
    input_count, weight_count
        The numbers of inputs and weights.
    outcome_count
        The number of outcomes.
    qubit_count
        The number of qubits that are simulated: not those that are idle and unmeasured.
    encoding
        The gates whose states are computed once and kept, or None if no states are kept.
    tape
        The arithmetic of the angles in the other gates.

    Raises
    ------
    InputError
        If the circuit has a gate after a measurement, a later reset or control flow, or a gate that
        has no definition until it is bound and comes after a weight.
    """

    def __init__(self, circuit: QuantumCircuit, input_count: int) -> None:
        if whole_number("input_count", input_count, least=0) > circuit.num_parameters:
            raise InputError(
                f"the circuit has {circuit.num_parameters} parameters, "
                f"so {input_count} of them cannot be inputs"
            )
        self.input_count = int(input_count)
        self.weight_count = circuit.num_parameters - self.input_count

        if not circuit.num_qubits:
            raise InputError("the circuit has no qubits")

        stages = split_stages(circuit, self.input_count)
        self.qubit_count = stages.trained.num_qubits
        self.encoding: QuantumCircuit | None = stages.encoding
        trained = stages.trained
        if _is_quicker_from_zero(stages, circuit.parameters[: self.input_count]):
            self.encoding = None
            trained = trained.compose(stages.encoding, front=True)
        try:
            require_unitary(stages.encoding)
            gates = read_gates(trained, from_zero=False)
        except NotUnitaryError as error:
            raise InputError(
                f"the circuit has {error.cause}, and only unitary gates with final measurements "
                "can be trained: remove it"
            ) from error
        self._measured = gates.measured
        self.outcome_count = 1 << gates.bits

        columns = AngleColumns(circuit.parameters)
        self._operations = affecting(fuse(gates.gates, columns), gates.measured.values())
        needed = {factor.column for operation in self._operations for factor in operation.factors}
        self.tape = write_tape(columns, self.input_count, needed - {NO_COLUMN})

    @cached_property
    def lowered(self) -> AdjointProgram:
        """The steps. They are written on first use, once the states are known to fit in memory."""
        return lower_with_adjoint(
            self._operations, self.qubit_count, self.tape, from_zero=self.encoding is None
        )

    def outcomes(self) -> np.ndarray:
        """Return the outcome that each amplitude of the final state belongs to."""
        basis_states = np.arange(1 << self.qubit_count)
        for gate in self.lowered.last_permutations:
            basis_states = _permuted(basis_states, gate)
        outcomes = np.zeros_like(basis_states)
        for bit, qubit in self._measured.items():
            outcomes |= (basis_states >> qubit & 1) << bit
        return outcomes


def _is_quicker_from_zero(stages: Stages, inputs: Sequence[Parameter]) -> bool:
    """Whether to make the first state anew in each call, because that saves a layer of gates.

    If the encoding entangles nothing, then it and the first turns with weights make a product
    state, which costs about one gate. Circuits that take all data first are left as they are, since
    their stored fits must be reproducible.
    """
    takes_data_again = not set(inputs).isdisjoint(stages.trained.parameters)
    is_product = all(
        instruction.is_standard_gate() and len(instruction.qubits) == 1
        for instruction in stages.encoding.data
    )
    return takes_data_again and is_product and stages.trained.num_qubits > 1


def _permuted(basis_states: np.ndarray, gate: Operation) -> np.ndarray:
    """Return where a gate that only permutes basis states takes each of these."""
    before = np.zeros_like(basis_states)
    for digit, qubit in enumerate(gate.qubits):
        before |= (basis_states >> qubit & 1) << digit
    flipped = before ^ np.abs(gate.matrix).argmax(axis=0)[before]
    for digit, qubit in enumerate(gate.qubits):
        basis_states = basis_states ^ (flipped >> digit & 1) << qubit
    return basis_states


class CrossEntropy:
    """The cross-entropy of a trainable circuit on some labelled rows, summed over them, in nats.

    A row's scores are its outcome probabilities @ table, where the table has a row for each outcome
    and a column for each class, and is passed flat. One object serves one caller at a time.

    Parameters
    ----------
    circuit
        The circuit.
    inputs
        The (rows, `circuit.input_count`) data.
    labels
        Each row's class, from 0 to `classes` − 1.
    classes
        The number of classes.
    softmax
        Whether the scores are the logits of the classes. Otherwise they are their probabilities.

    Raises
    ------
    InputError
        If the rows do not fit the circuit, make an angle that is not finite, or have states that
        need more memory than is free.
    """

    def __init__(
        self,
        circuit: TrainableCircuit,
        inputs: np.ndarray,
        labels: np.ndarray,
        classes: int,
        softmax: bool,
    ) -> None:
        inputs = np.asarray(inputs, np.float64)
        labels = np.require(labels, np.int64, ["C", "W"])
        _require_rows_fit(circuit, inputs, labels, classes)
        self._tape = circuit.tape
        self._has_functions = circuit.tape.has_functions
        self._inputs = inputs
        self._classes = classes
        self._weights_shape = (circuit.weight_count,)
        self._table_shape = (circuit.outcome_count * classes,)

        states = _first_states(circuit, inputs)
        data = _in_tiles(circuit.tape.data(inputs))
        packed = pack(circuit.lowered, circuit.tape, circuit.outcomes(), classes)
        tiles_a_share = _tiles_a_share(circuit, len(states), classes)
        self._shares = []  # the kernel's arguments after `out`
        for tiles in slices(len(states), tiles_a_share):
            share_labels = labels[tiles.start * LANES : tiles.stop * LANES]
            room = _aligned(packed.room)
            rows = states[tiles], data[tiles], share_labels
            self._shares.append((bool(softmax), *rows, room, packed.integers, packed.floats))
        self._scores_a_share = tiles_a_share * LANES * classes

    def scores(self, weights: np.ndarray, table: np.ndarray) -> np.ndarray:
        """Return the (rows, classes) scores."""
        rows = len(self._inputs)
        out_size = min(self._scores_a_share, rows * self._classes)
        shares = self._run(SCORES, weights, table, out_size)
        scores = np.concatenate([out for _, out in shares]).reshape(-1, self._classes)[:rows]
        if self._has_functions:
            self._require_finite(scores, weights)
        return scores

    def loss(self, weights: np.ndarray, table: np.ndarray) -> float:
        """Return the loss."""
        loss = sum([share_loss for share_loss, _ in self._run(LOSS, weights, table, 0)])
        if self._has_functions:
            self._require_finite(loss, weights)
        return loss

    def with_gradient(
        self, weights: np.ndarray, table: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the loss, its gradient by the weights, and that by the flat table.

        The last is 0 without softmax, where the table is fixed.
        """
        count = len(weights)
        (loss, gradient), *others = self._run(GRADIENT, weights, table, count + len(table))
        for share_loss, share_gradient in others:
            loss += share_loss
            gradient += share_gradient
        if self._has_functions:
            self._require_finite(np.append(gradient, loss), weights)
        return loss, gradient[:count], gradient[count:]

    def _run(
        self, wanted: int, weights: np.ndarray, table: np.ndarray, out_size: int
    ) -> list[tuple[float, np.ndarray]]:
        """Return each share's loss, and the `out_size` numbers that the kernel wrote for it."""
        weights = np.ascontiguousarray(weights, np.float64)
        table = np.ascontiguousarray(table, np.float64)
        if weights.shape != self._weights_shape or table.shape != self._table_shape:
            raise InputError(
                f"the weights and the table must have the shapes {self._weights_shape} and "
                f"{self._table_shape}, not {weights.shape} and {table.shape}"
            )
        if len(self._shares) == 1:
            return [_run_share(wanted, weights, table, out_size, self._shares[0])]
        run = partial(_run_share, wanted, weights, table, out_size)
        return list(thread_map(run, self._shares))

    def _require_finite(self, result: np.ndarray | float, weights: np.ndarray) -> None:
        """Raise an `InputError` if the weights took a function in an angle out of its domain."""
        if np.isfinite(result).all() or not np.isfinite(weights).all():
            return
        # This names the angle and the row, unless it is only a slope that does not exist.
        self._tape.columns(np.hstack([self._inputs, np.tile(weights, (len(self._inputs), 1))]))
        raise InputError(
            "an angle has no finite slope at these weights, as √w has none at 0: "
            "write the angle so that it has one for all weights"
        )


def _run_share(
    wanted: int, weights: np.ndarray, table: np.ndarray, out_size: int, share: Sequence[object]
) -> tuple[float, np.ndarray]:
    out = np.zeros(out_size)
    return adjoint_kernels.evaluate(wanted, weights, table, out, *share), out


def _require_rows_fit(
    circuit: TrainableCircuit, inputs: np.ndarray, labels: np.ndarray, classes: int
) -> None:
    """The kernel checks no index, so whatever it indexes by is checked here."""
    if not len(labels) or inputs.shape != (len(labels), circuit.input_count):
        raise InputError(
            f"the inputs must be one or more rows of {circuit.input_count} values, one for each "
            f"of the {len(labels)} labels, not an array of shape {inputs.shape}"
        )
    if not np.isfinite(inputs).all():
        raise InputError("the inputs must be finite numbers")
    if labels.min() < 0 or labels.max() >= classes:
        raise InputError(f"the labels of {classes} classes must be from 0 to {classes - 1}")


def _first_states(circuit: TrainableCircuit, inputs: np.ndarray) -> np.ndarray:
    """Return the encoding's states in tiles, or tiles of no amplitudes if none are to be kept."""
    tiles = -(-len(inputs) // LANES)
    kept_tiles = 0 if circuit.encoding is None else tiles
    tile_bytes = _AMPLITUDE_BYTES * LANES << circuit.qubit_count
    require_memory(
        tile_bytes * (kept_tiles + _STATES_A_SHARE * _MOST_SHARES),
        f"the states of {len(inputs)} rows on {circuit.qubit_count} qubits",
        "use fewer qubits or rows",
    )
    if circuit.encoding is None:
        return np.empty((tiles, 0, 2, LANES))
    parameters = circuit.tape.columns.parameters[: circuit.input_count]
    return encoded_states(circuit.encoding, parameters, inputs)


def _tiles_a_share(circuit: TrainableCircuit, tiles: int, classes: int) -> int:
    """Return how many tiles of rows a thread takes at a time."""
    tile_work = (circuit.lowered.cost + classes) << circuit.qubit_count
    if not circuit.lowered.table.row_factors:
        return max(-(-tiles // _MOST_SHARES), _SHARE_WORK // tile_work)
    # Equal shares, in a number that divides among threads. The shares of other circuits cannot be
    # so, because they decide the rounding of stored fits.
    tile_work += _FACTOR_WORK * len(circuit.lowered.table.pieces)
    shares = 1
    while shares < _MOST_SHARES and 2 * shares * _SHARE_WORK <= tiles * tile_work:
        shares *= 2
    return -(-tiles // shares)


def _in_tiles(columns: np.ndarray) -> np.ndarray:
    """Return a (rows, columns) array as (tiles, columns, lanes)."""
    return _aligned(columns[tile_rows(len(columns))].transpose(0, 2, 1))


def _aligned(array: np.ndarray) -> np.ndarray:
    """Return a copy that starts on a cache line."""
    copy = aligned_empty(array.shape, np.float64)
    copy[...] = array
    return copy
