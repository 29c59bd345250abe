"""Fuses a list of gates into the fewer, larger operations that the kernels apply.

Consecutive one-qubit gates become one "turn", and consecutive fixed gates on a pair of qubits
become one matrix. Global phases are dropped throughout.
"""

import cmath
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from qcompile.engine.angles import AngleColumns
from qcompile.engine.gates import Fixed, Gate, Rotation

# A one-qubit gate up to a global phase, as the entries (a, b) of the matrix [[a, −b*], [b, a*]].
Spin = tuple[complex, complex]
NO_COLUMN = -1

_IDENTITY: Spin = (1, 0)
_GENERATORS: dict[str, Spin] = {"x": (0, -1j), "y": (0, 1), "z": (-1j, 0)}  # −i times each Pauli
_NEGLIGIBLE = 1e-14
_CX = np.eye(4)[[0, 3, 2, 1]]
_QUBITS_SWAPPED = np.ix_([0, 2, 1, 3], [0, 2, 1, 3])  # indexes a two-qubit matrix
_NO_MATRIX = np.zeros((0, 4))


class Kind(Enum):
    """The kinds of operation, each of which has its own kernel."""

    TURN = auto()  # any gate on one qubit
    PARITY = auto()  # a symbolic Z rotation of the parity of its qubits
    MONOMIAL = auto()  # a fixed permutation of basis states, with phases
    DENSE = auto()  # any other fixed matrix
    Y_ROTATION = auto()  # a fixed one, which `euler` makes of a turn


class Factor(NamedTuple):
    """The one-qubit gate cos(θ/2)·rest + sin(θ/2)·moved.

    θ is `scale` times a row's value in `column`. With NO_COLUMN, the gate is just `rest`.
    """

    column: int
    scale: float
    rest: Spin
    moved: Spin


@dataclass(eq=False)
class Operation:
    """One or more gates, fused. Operations compare and hash by identity.

    Attributes
    ----------
    kind : Kind
        Which kernel applies it.
    qubits : tuple of int
        What it acts on. The first qubit is the lowest bit of the matrix's indices.
    diagonal : bool
        Whether it changes only phases.
    factors : list of Factor
        For a turn or a parity, the gates whose product it is, in time order.
    matrix : numpy.ndarray
        For the other kinds, the matrix.
    """

    kind: Kind
    qubits: tuple[int, ...]
    diagonal: bool
    factors: list[Factor] = field(default_factory=list)
    matrix: np.ndarray = field(default_factory=lambda: _NO_MATRIX)

    @property
    def symbolic(self) -> bool:
        """Whether it depends on a row's values."""
        return any(factor.column != NO_COLUMN for factor in self.factors)


class _ActsOnQubits(Protocol):
    """What `affecting` needs to know of an operation."""

    @property
    def qubits(self) -> tuple[int, ...]: ...

    @property
    def diagonal(self) -> bool: ...


def spin_product(later: Spin, earlier: Spin) -> Spin:
    """Return the one-qubit gate that does `earlier` and then `later`."""
    a, b = later
    zero, one = earlier
    return a * zero - b.conjugate() * one, b * zero + a.conjugate() * one


def idle_turn(qubit: int) -> Operation:
    """Return a new turn that does nothing to the qubit."""
    identity = Factor(NO_COLUMN, 0.0, _IDENTITY, (0, 0))
    return Operation(Kind.TURN, (qubit,), diagonal=True, factors=[identity])


def fixed_operation(qubits: tuple[int, ...], matrix: np.ndarray) -> Operation:
    """Return the operation for a unitary matrix: a monomial if it is one, and otherwise dense."""
    nonzero = np.abs(matrix) > _NEGLIGIBLE
    if np.count_nonzero(nonzero) != len(matrix):
        return Operation(Kind.DENSE, qubits, diagonal=False, matrix=matrix)
    diagonal = bool(nonzero.diagonal().all())
    return Operation(Kind.MONOMIAL, qubits, diagonal, matrix=matrix)


def fuse(gates: Iterable[Gate], columns: AngleColumns) -> list[Operation]:
    """Return operations that do what the gates do, up to a global phase.

    `columns` gains a column for each angle that is not linear in the circuit's parameters.
    """
    fuser = _Fuser(columns)
    for gate in gates:
        fuser.add(gate)
    return fuser.finish()


def affecting[Acting: _ActsOnQubits](
    operations: list[Acting], measured: Iterable[int]
) -> list[Acting]:
    """Return the operations that can change the outcomes of the measured qubits.

    That leaves out those outside the measurements' light cone, and phases at the end.
    """
    light_cone = set(measured)
    mixed_later: set[int] = set()  # qubits on which a later operation is not diagonal
    kept = []
    for operation in reversed(operations):
        if light_cone.isdisjoint(operation.qubits):
            continue
        if operation.diagonal and mixed_later.isdisjoint(operation.qubits):
            continue
        kept.append(operation)
        light_cone.update(operation.qubits)
        if not operation.diagonal:
            mixed_later.update(operation.qubits)
    return kept[::-1]


def _matrix_of(turn: Operation) -> np.ndarray:
    """Return the matrix of a turn that is not symbolic."""
    a, b = turn.factors[0].rest
    return np.array([[a, -b.conjugate()], [b, a.conjugate()]])


def _is_fixed_monomial(turn: Operation) -> bool:
    """Return whether a turn is fixed, and either diagonal or a bit flip with phases."""
    if turn.symbolic:
        return False
    a, b = turn.factors[0].rest
    return min(abs(a), abs(b)) < _NEGLIGIBLE


def _follow_with(turn: Operation, spin: Spin) -> None:
    """Add a fixed gate to the end of a turn, by multiplying it into the last factor."""
    column, scale, rest, moved = turn.factors[-1]
    turn.factors[-1] = Factor(column, scale, spin_product(spin, rest), spin_product(spin, moved))
    turn.diagonal = all(
        abs(factor.rest[1]) + abs(factor.moved[1]) < _NEGLIGIBLE for factor in turn.factors
    )


class _Fuser:
    """Takes gates in time order, and merges each into an earlier operation where it can."""

    def __init__(self, columns: AngleColumns) -> None:
        self._columns = columns
        self._operations: list[Operation] = []
        self._open_turns: dict[int, Operation] = {}  # by qubit; later gates may still join them
        self._last_index: dict[int, int] = {}  # of each qubit's latest entry in _operations

    def add(self, gate: Gate) -> None:
        """Take the next gate."""
        if not gate.qubits:
            return
        if len(gate.qubits) == 1:
            qubit = gate.qubits[0]
            if qubit not in self._open_turns:
                self._open_turns[qubit] = idle_turn(qubit)
            self._extend(self._open_turns[qubit], gate)
        elif isinstance(gate, Rotation):
            identity = idle_turn(0).factors
            parity = Operation(Kind.PARITY, gate.qubits, diagonal=True, factors=identity)
            self._extend(parity, gate)
            self._append(parity)
        elif not self._merge_with_last_on_pair(gate):
            self._append(fixed_operation(gate.qubits, gate.matrix))

    def finish(self) -> list[Operation]:
        """Return all the operations, in time order."""
        for qubit in list(self._open_turns):
            self._close_turn(qubit)
        return self._operations

    def _extend(self, turn: Operation, gate: Gate) -> None:
        """Add a gate to the end of the factors of a turn or a parity."""
        if isinstance(gate, Fixed):
            (a, upper_right), (b, lower_right) = gate.matrix.tolist()
            global_phase = cmath.sqrt(a * lower_right - upper_right * b)
            _follow_with(turn, (a / global_phase, b / global_phase))
            return

        offset, terms = self._columns.linear_form(gate.angle)
        generator = _GENERATORS[gate.axis]
        # Rotations about one axis add up, so each term is a rotation of its own.
        for column, scale in terms:
            before = _IDENTITY
            if turn.factors[-1].column == NO_COLUMN:  # A fixed factor merges into the new one.
                before = turn.factors.pop().rest
            turn.factors.append(Factor(column, scale, before, spin_product(generator, before)))
        cosine = cmath.cos(offset / 2)
        sine = cmath.sin(offset / 2)
        _follow_with(turn, (cosine + sine * generator[0], sine * generator[1]))

    def _append(self, operation: Operation) -> None:
        """Add an operation on several qubits, after the open turns that must come before it."""
        for qubit in operation.qubits:
            turn = self._open_turns.get(qubit)
            if turn is None:
                continue
            commutes = turn.diagonal and operation.diagonal
            is_first_on_qubit = qubit not in self._last_index
            if is_first_on_qubit or not commutes:
                self._close_turn(qubit)
        for qubit in operation.qubits:
            self._last_index[qubit] = len(self._operations)
        self._operations.append(operation)

    def _close_turn(self, qubit: int) -> None:
        """Move a qubit's open turn to the list of operations."""
        turn = self._open_turns.pop(qubit)
        if qubit in self._last_index and _is_fixed_monomial(turn):
            # As a monomial, it can share a table with its neighbours.
            turn = fixed_operation(turn.qubits, _matrix_of(turn))
        self._last_index[qubit] = len(self._operations)
        self._operations.append(turn)

    def _merge_with_last_on_pair(self, gate: Fixed) -> bool:
        """Try to merge a two-qubit gate into the last one on that pair, and return whether it was.

        The one-qubit gates between the two are merged as well.
        """
        if len(gate.qubits) != 2:
            return False
        index = self._last_index.get(gate.qubits[0])
        if index is None or index != self._last_index.get(gate.qubits[1]):
            return False
        last = self._operations[index]
        if len(last.qubits) != 2 or last.kind is Kind.PARITY:
            return False

        matrix = gate.matrix if gate.qubits == last.qubits else gate.matrix[_QUBITS_SWAPPED]
        low, high = last.qubits
        low_turn = self._open_turns.get(low) or idle_turn(low)
        high_turn = self._open_turns.get(high) or idle_turn(high)
        if not low_turn.symbolic and not high_turn.symbolic:
            product = np.einsum("ab,cd->acbd", _matrix_of(high_turn), _matrix_of(low_turn))
            between = product.reshape(4, 4)
            self._operations[index] = fixed_operation(last.qubits, matrix @ between @ last.matrix)
            self._open_turns.pop(low, None)
            self._open_turns.pop(high, None)
            return True

        # Between two CX gates, a phase on the target is a phase on the pair's parity. One on the
        # control commutes with them, and stays open.
        only_phases = low_turn.diagonal and high_turn.diagonal
        if only_phases and np.array_equal(matrix, _CX) and np.array_equal(last.matrix, _CX):
            parity = Operation(Kind.PARITY, last.qubits, diagonal=True, factors=high_turn.factors)
            self._operations[index] = parity
            self._open_turns.pop(high, None)
            return True
        return False
