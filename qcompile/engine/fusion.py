"""Fuses a list of gates into the fewer, larger operations that the kernels apply."""

import cmath
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from qcompile.engine.angles import AngleColumns
from qcompile.engine.gates import Fixed, Gate, Rotation

Spin = tuple[complex, complex]  # (a, b) of the matrix [[a, −b*], [b, a*]]
NO_COLUMN = -1

_IDENTITY: Spin = (1, 0)
_GENERATORS: dict[str, Spin] = {"x": (0, -1j), "y": (0, 1), "z": (-1j, 0)}  # −i times each Pauli
_ZERO = 1e-14
_CX = np.eye(4)[[0, 3, 2, 1]]
_SWAPPED = np.ix_([0, 2, 1, 3], [0, 2, 1, 3])


class Kind(Enum):
    TURN = auto()  # any gate on one qubit
    PARITY = auto()  # a symbolic Z rotation of the parity of its qubits
    MONOMIAL = auto()  # a fixed permutation of basis states, with phases
    DENSE = auto()
    Y_ROTATION = auto()  # a fixed one, which `euler` makes of a turn


class Factor(NamedTuple):
    """cos(θ/2)·rest + sin(θ/2)·moved, where θ = scale·column."""

    column: int
    scale: float
    rest: Spin
    moved: Spin


@dataclass(eq=False)
class Operation:
    kind: Kind
    qubits: tuple[int, ...]
    diagonal: bool
    factors: list[Factor] = field(default_factory=list)  # of a turn or a parity, in time order
    matrix: np.ndarray = field(default_factory=lambda: _CX[:0])  # of the other kinds

    @property
    def symbolic(self) -> bool:
        return any(factor.column != NO_COLUMN for factor in self.factors)


class _ActsOnQubits(Protocol):
    @property
    def qubits(self) -> tuple[int, ...]: ...

    @property
    def diagonal(self) -> bool: ...


Acting = TypeVar("Acting", bound=_ActsOnQubits)


def spin_product(later: Spin, earlier: Spin) -> Spin:
    (a, b), (zero, one) = later, earlier
    return a * zero - b.conjugate() * one, b * zero + a.conjugate() * one


def idle_turn(qubit: int) -> Operation:
    return Operation(Kind.TURN, (qubit,), True, [Factor(NO_COLUMN, 0.0, _IDENTITY, (0, 0))])


def fixed_operation(qubits: tuple[int, ...], matrix: np.ndarray) -> Operation:
    present = np.abs(matrix) > _ZERO
    monomial = np.count_nonzero(present) == len(matrix)
    diagonal = monomial and present.diagonal().all()
    return Operation(
        Kind.MONOMIAL if monomial else Kind.DENSE, qubits, bool(diagonal), matrix=matrix
    )


def fuse(gates: Iterable[Gate], columns: AngleColumns) -> list[Operation]:
    fuser = _Fuser(columns)
    for gate in gates:
        fuser.add(gate)
    return fuser.finish()


def affecting(operations: list[Acting], measured: Iterable[int]) -> list[Acting]:
    """The operations that can change what is read: not those outside its light cone, nor phases at the end."""
    reaching, mixed = set(measured), set[int]()
    kept = []
    for operation in reversed(operations):
        if reaching.isdisjoint(operation.qubits) or (
            operation.diagonal and mixed.isdisjoint(operation.qubits)
        ):
            continue
        kept.append(operation)
        reaching.update(operation.qubits)
        if not operation.diagonal:
            mixed.update(operation.qubits)
    return kept[::-1]


def _matrix_of(turn: Operation) -> np.ndarray:
    a, b = turn.factors[0].rest
    return np.array([[a, -b.conjugate()], [b, a.conjugate()]])


def _multiply(turn: Operation, spin: Spin) -> None:
    column, scale, rest, moved = turn.factors[-1]
    turn.factors[-1] = Factor(column, scale, spin_product(spin, rest), spin_product(spin, moved))
    turn.diagonal = all(
        abs(factor.rest[1]) + abs(factor.moved[1]) < _ZERO for factor in turn.factors
    )


class _Fuser:
    def __init__(self, columns: AngleColumns) -> None:
        self._columns = columns
        self._done: list[Operation] = []
        self._waiting: dict[int, Operation] = {}  # one-qubit gates that later ones may still join
        self._last: dict[int, int] = {}  # qubit → index in _done

    def add(self, gate: Gate) -> None:
        if len(gate.qubits) == 1:
            if gate.qubits[0] not in self._waiting:
                self._waiting[gate.qubits[0]] = idle_turn(gate.qubits[0])
            self._extend(self._waiting[gate.qubits[0]], gate)
        elif isinstance(gate, Rotation):
            parity = Operation(Kind.PARITY, gate.qubits, True, idle_turn(0).factors)
            self._extend(parity, gate)
            self._append(parity)
        elif gate.qubits and not self._join_last_on_pair(gate):
            self._append(fixed_operation(gate.qubits, gate.matrix))

    def finish(self) -> list[Operation]:
        for qubit in list(self._waiting):
            self._release(qubit)
        return self._done

    def _extend(self, turn: Operation, gate: Gate) -> None:
        if isinstance(gate, Fixed):
            (a, upper), (b, lower) = gate.matrix.tolist()
            phase = cmath.sqrt(a * lower - upper * b)
            _multiply(turn, (a / phase, b / phase))
            return
        offset, terms = self._columns.linear_form(gate.angle)
        generator = _GENERATORS[gate.axis]
        for (
            column,
            scale,
        ) in terms:  # Rotations about one axis add up, so each term is a rotation of its own.
            before = turn.factors.pop().rest if turn.factors[-1].column == NO_COLUMN else _IDENTITY
            turn.factors.append(Factor(column, scale, before, spin_product(generator, before)))
        cosine, sine = cmath.cos(offset / 2), cmath.sin(offset / 2)
        _multiply(turn, (cosine + sine * generator[0], sine * generator[1]))

    def _append(self, operation: Operation) -> None:
        for qubit in operation.qubits:
            turn = self._waiting.get(qubit)
            if turn and not (turn.diagonal and operation.diagonal and qubit in self._last):
                self._release(qubit)
        self._last.update(dict.fromkeys(operation.qubits, len(self._done)))
        self._done.append(operation)

    def _release(self, qubit: int) -> None:
        turn = self._waiting.pop(qubit)
        if (
            qubit in self._last
            and not turn.symbolic
            and min(map(abs, turn.factors[0].rest)) < _ZERO
        ):
            turn = fixed_operation(
                turn.qubits, _matrix_of(turn)
            )  # It can share a table with its neighbours.
        self._last[qubit] = len(self._done)
        self._done.append(turn)

    def _join_last_on_pair(self, gate: Fixed) -> bool:
        """Merge a two-qubit gate into the one before it on the same pair, with the one-qubit gates between them."""
        index = self._last.get(gate.qubits[0])
        if len(gate.qubits) != 2 or index is None or index != self._last.get(gate.qubits[1]):
            return False
        last = self._done[index]
        if len(last.qubits) != 2 or last.kind is Kind.PARITY:
            return False
        matrix = gate.matrix if gate.qubits == last.qubits else gate.matrix[_SWAPPED]
        low, high = (self._waiting.get(qubit) or idle_turn(qubit) for qubit in last.qubits)
        if not (low.symbolic or high.symbolic):
            between = np.einsum("ab,cd->acbd", _matrix_of(high), _matrix_of(low)).reshape(4, 4)
            self._done[index] = fixed_operation(last.qubits, matrix @ between @ last.matrix)
            self._waiting.pop(last.qubits[0], None)
        elif (
            low.diagonal
            and high.diagonal
            and np.array_equal(matrix, _CX)
            and np.array_equal(last.matrix, _CX)
        ):
            self._done[index] = Operation(Kind.PARITY, last.qubits, True, high.factors)
        else:
            return False
        self._waiting.pop(last.qubits[1], None)
        return True
