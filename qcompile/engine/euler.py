"""Splits fixed one-qubit gates by their Euler angles: a phase, a Y rotation, and another phase.

The phases join the fixed gates on either side. The rotation that is left is real, and takes a
third of the arithmetic.
"""

import cmath
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from qcompile.engine.fusion import Kind, Operation, Spin, fixed_operation

_LEAST_COSINE = 1e-3  # The kernel multiplies by tangents, which must stay far from overflow.
_NEGLIGIBLE_PHASE = 1e-14


class _EulerParts(NamedTuple):
    """A gate as a phase on |1⟩, then a real rotation, then another phase on |1⟩."""

    before: complex
    rotation: np.ndarray
    after: complex


def _euler_parts(spin: Spin) -> _EulerParts:
    """Split a one-qubit gate into its three parts, up to a global phase."""
    cosine, first_angle = cmath.polar(spin[0])
    sine, second_angle = cmath.polar(spin[1])
    before = cmath.exp(-1j * (first_angle + second_angle))
    after = cmath.exp(1j * (second_angle - first_angle))
    if before.real < 0:  # Turning the other way spares a real gate both phases.
        before = -before
        sine = -sine
        after = -after
    return _EulerParts(before, np.array([[cosine, -sine], [sine, cosine]]), after)


def _can_split(operation: Operation) -> bool:
    """Return whether an operation is a fixed turn that is neither a phase nor nearly a flip."""
    if operation.kind is not Kind.TURN or operation.symbolic or operation.diagonal:
        return False
    cosine = abs(operation.factors[0].rest[0])
    return cosine > _LEAST_COSINE


def _is_negligible(phase: complex) -> bool:
    return abs(phase - 1) < _NEGLIGIBLE_PHASE


def _can_absorb(operation: Operation, phase: complex) -> bool:
    """Return whether an operation can take in a phase on one of its qubits at no cost."""
    return operation.kind in (Kind.MONOMIAL, Kind.DENSE) or _is_negligible(phase)


def _with_phase(operation: Operation, qubit: int, phase: complex, phase_first: bool) -> Operation:
    """Return the operation with a phase on one of its qubits, either before it or after it."""
    if _is_negligible(phase):
        return operation
    basis_states = np.arange(len(operation.matrix))
    qubit_is_one = (basis_states >> operation.qubits.index(qubit)) & 1
    phases = np.where(qubit_is_one, phase, 1)
    if phase_first:
        return replace(operation, matrix=operation.matrix * phases)
    return replace(operation, matrix=operation.matrix * phases[:, None])


def with_real_rotations(operations: list[Operation]) -> list[Operation]:
    """Return the same circuit up to a global phase, with Y rotations in place of fixed turns.

    A turn is replaced only if the operations on either side of it can absorb its two phases.
    """
    places_by_qubit: dict[int, list[int]] = defaultdict(list)
    for place, operation in enumerate(operations):
        for qubit in operation.qubits:
            places_by_qubit[qubit].append(place)

    result = list(operations)
    for qubit, places in places_by_qubit.items():
        # A qubit's first gate is left out: it only makes a state of two amplitudes.
        for (earlier, place), later in zip_longest(pairwise(places), places[2:]):
            if not _can_split(operations[place]):
                continue
            before, rotation, after = _euler_parts(operations[place].factors[0].rest)
            if not _can_absorb(result[earlier], before):
                continue
            if later is None:
                result.append(fixed_operation((qubit,), np.diag([1, after])))
            elif _can_absorb(result[later], after):
                result[later] = _with_phase(result[later], qubit, after, phase_first=True)
            else:
                continue
            result[earlier] = _with_phase(result[earlier], qubit, before, phase_first=False)
            result[place] = Operation(Kind.Y_ROTATION, (qubit,), diagonal=False, matrix=rotation)
    return result
