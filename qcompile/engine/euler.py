"""Splits fixed one-qubit gates by their Euler angles: a phase, a Y rotation, and another phase.

The phases join the fixed gates on either side. The rotation that is left is real, and takes a third of the arithmetic.
"""

import cmath
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qcompile.engine.fusion import Kind, Operation, Spin, fixed_operation

_LEAST_COSINE = 1e-3  # The kernel multiplies by tangents, which must stay far from overflow.
_NO_PHASE = 1e-14


class _Split(NamedTuple):
    before: complex  # the phase of |1⟩
    rotation: np.ndarray
    after: complex


def _split(spin: Spin) -> _Split:
    cosine, first_angle = cmath.polar(spin[0])
    sine, second_angle = cmath.polar(spin[1])
    before = cmath.exp(-1j * (first_angle + second_angle))
    after = cmath.exp(1j * (second_angle - first_angle))
    if before.real < 0:  # Turning the other way spares a real gate both phases.
        before, sine, after = -before, -sine, -after
    return _Split(before, np.array([[cosine, -sine], [sine, cosine]]), after)


def _is_fixed_turn(operation: Operation) -> bool:
    if operation.kind is not Kind.TURN or operation.symbolic or operation.diagonal:
        return False
    return abs(operation.factors[0].rest[0]) > _LEAST_COSINE


def _takes_phase(operation: Operation, phase: complex) -> bool:
    return operation.kind in (Kind.MONOMIAL, Kind.DENSE) or abs(phase - 1) < _NO_PHASE


def _with_phase(operation: Operation, qubit: int, phase: complex, first: bool) -> Operation:
    """The operation, with a phase on one of its qubits before it if `first`, and else after it."""
    if abs(phase - 1) < _NO_PHASE:
        return operation
    is_one = np.arange(len(operation.matrix)) >> operation.qubits.index(qubit) & 1
    phases = np.where(is_one, phase, 1)
    return replace(operation, matrix=operation.matrix * (phases if first else phases[:, None]))


def with_real_rotations(operations: list[Operation]) -> list[Operation]:
    """The same circuit up to a global phase, with a Y rotation for each fixed turn whose neighbours take its phases."""
    result = list(operations)
    places_on: dict[int, list[int]] = {}
    for place, operation in enumerate(operations):
        for qubit in operation.qubits:
            places_on.setdefault(qubit, []).append(place)
    for qubit, places in places_on.items():
        # A qubit's first gate is left out: it only makes a state of two amplitudes.
        for earlier, place, later in zip(places, places[1:], [*places[2:], None], strict=False):
            if not _is_fixed_turn(operations[place]):
                continue
            before, rotation, after = _split(operations[place].factors[0].rest)
            if not _takes_phase(result[earlier], before):
                continue
            if later is None:
                result.append(fixed_operation((qubit,), np.diag([1, after])))
            elif _takes_phase(result[later], after):
                result[later] = _with_phase(result[later], qubit, after, first=True)
            else:
                continue
            result[earlier] = _with_phase(result[earlier], qubit, before, first=False)
            result[place] = Operation(Kind.Y_ROTATION, (qubit,), False, matrix=rotation)
    return result
