"""Synthesises a dense unitary, one given only by its matrix, on a line of qubits.

The circuit is a brick pattern of CZs between neighbours, with one-qubit gates between them whose
angles are fitted by Levenberg–Marquardt.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.linalg
from qiskit.circuit.library import CZGate, UnitaryGate

from qcompile import progress
from qcompile.compiler.steps import OtherStep, Step, Steps, is_dense
from qcompile.engine.meaning import definition_of
from qcompile.machine import one_blas_thread, thread_map

WIDEST_FITTED = 5
_GATES_PER_SPARE = 32
_ATTEMPTS_PER_PATTERN = 3  # Then it gets another CZ for each qubit.
_TOLERANCE = 1e-9  # of the matrix's root-mean-square error
_MOST_ITERATIONS = 150
_LEAST_DAMPING = 1e-10
_MOST_DAMPING = 1e9
_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_Z = 2  # the index of that Pauli


def fewest_gates(qubits: int) -> int:
    """Return the fewest CZs that can make a general unitary.

    It has 4^n − 1 angles. Each qubit's first gate brings three, and each CZ four more.
    """
    angles_left = 4**qubits - 1 - 3 * qubits
    return (angles_left + 3) // 4


def brick_gates(qubits: int) -> int:
    """Return the CZs of the pattern that is fitted. A few spare ones make the fit converge."""
    fewest = fewest_gates(qubits)
    return fewest + math.ceil(fewest / _GATES_PER_SPARE)


def without_dense(steps: Steps) -> Steps:
    """Return the steps with each dense unitary replaced by gates on one and two qubits."""
    dense = [step for step in steps.items if is_dense(step)]
    if not dense:
        return steps
    items = []
    global_phase = steps.global_phase
    with progress.task("Synthesising dense unitaries", len(dense)) as advance, one_blas_thread():
        replacements = thread_map(_synthesised, dense)
        for step in steps.items:
            if not is_dense(step):
                items.append(step)
                continue
            replacement = next(replacements)
            global_phase += replacement.global_phase
            items += [_moved_to(step.qubits, item) for item in replacement.items]
            advance(1)
    return Steps(steps.width, items, global_phase)


def _moved_to(qubits: tuple[int, ...], step: Step) -> Step:
    """Return the step with each of its qubits q replaced by `qubits[q]`."""
    on = [qubits[qubit] for qubit in step.qubits]
    if not isinstance(step, OtherStep):
        on.sort()
    return step._replace(qubits=tuple(on))


def _synthesised(step: Step) -> Steps:
    assert isinstance(step, OtherStep)
    width = len(step.qubits)
    by_qiskit = Steps.of(definition_of(step.operation))
    two_qubit = [item for item in by_qiskit.items if len(item.qubits) > 1]
    # Qiskit's decomposition is short for a unitary with structure, and the only way for a wide one.
    if width > WIDEST_FITTED or len(two_qubit) < brick_gates(width):
        return by_qiskit
    matrix = np.asarray(step.operation.to_matrix(), complex)
    return _fitted(matrix.tobytes(), width)


class _Pattern:
    """A one-qubit gate on each qubit, and then bricks: a CZ and a gate on each of its two qubits.

    Attributes
    ----------
    wires
        The qubit of each one-qubit gate, in order.
    free
        Which of each gate's X, Y and Z angles are fitted. A Z rotation commutes with a CZ, so it is
        left to the last gate on its qubit.
    """

    def __init__(self, qubits: int, bricks: int) -> None:
        self._qubits = qubits
        self._size = 1 << qubits
        lower_qubits = [*range(0, qubits - 1, 2), *range(1, qubits - 1, 2)]  # of two layers
        self.wires = list(range(qubits))
        for brick in range(bricks):
            low = lower_qubits[brick % len(lower_qubits)]
            self.wires += [low, low + 1]

        last_gate = {wire: index for index, wire in enumerate(self.wires)}
        self.free = np.ones((len(self.wires), len(_PAULIS)), bool)
        self.free[:, _Z] = False
        self.free[list(last_gate.values()), _Z] = True

        states = np.arange(self._size)
        self._cz_signs = []  # the diagonal of the CZ on each qubit and the next, as a column
        for low in range(qubits - 1):
            both_set = (states >> low) & 0b11 == 0b11
            self._cz_signs.append(np.where(both_set, -1.0, 1.0)[:, None])

    def follows_cz(self, index: int) -> bool:
        """Return whether this one-qubit gate is the first of its brick."""
        return index >= self._qubits and (index - self._qubits) % 2 == 0

    def products(self, gates: np.ndarray) -> np.ndarray:
        """Return the circuit's matrix after each of its one-qubit gates, given their matrices."""
        products = np.empty((len(gates), self._size, self._size), complex)
        matrix = np.eye(self._size, dtype=complex)
        for index, wire in enumerate(self.wires):
            if self.follows_cz(index):
                matrix = matrix * self._cz_signs[wire]
            by_bit = matrix.reshape(-1, 2, self._size << wire)
            matrix = (gates[index] @ by_bit).reshape(matrix.shape)
            products[index] = matrix
        return products

    def jacobian(self, products: np.ndarray) -> np.ndarray:
        """Return a row for each free angle: its Pauli, conjugated back to the circuit's input."""
        size = self._size
        rows = np.empty((len(products), len(_PAULIS), size, size))
        for index, wire in enumerate(self.wires):
            by_bit = products[index].reshape(-1, 2, size << wire)
            zero = by_bit[:, 0].reshape(-1, size)
            one = by_bit[:, 1].reshape(-1, size)
            raising = zero.conj().T @ one
            lowering = raising.conj().T
            rows[index, 0] = _as_real(raising + lowering)
            rows[index, 1] = _as_real(-1j * (raising - lowering))
            if self.free[index, _Z]:
                rows[index, _Z] = _as_real(2 * zero.conj().T @ zero - np.eye(size))
        return rows[self.free].reshape(-1, size * size)


def _as_real(hermitian: np.ndarray) -> np.ndarray:
    """Return Re H + Im H, which holds all of a Hermitian H and keeps inner products."""
    return hermitian.real + hermitian.imag


def _rotations(angles: np.ndarray) -> np.ndarray:
    """Return exp(i·a·σ) for each row a."""
    lengths = np.linalg.norm(angles, axis=1)[:, None, None]
    generators = np.einsum("ga,aij->gij", angles, _PAULIS)
    return np.cos(lengths) * np.eye(2) + 1j * np.sinc(lengths / np.pi) * generators


class _Iterate(NamedTuple):
    """One point of the fit."""

    gates: np.ndarray  # the one-qubit gates' matrices
    products: np.ndarray
    distance: float  # from the target, but for a global phase
    residual: np.ndarray  # the Hermitian generator that closes that distance, to first order


def _evaluate(pattern: _Pattern, gates: np.ndarray, target: np.ndarray) -> _Iterate:
    products = pattern.products(gates)
    left = products[-1].conj().T @ target
    left *= np.exp(-1j * np.angle(np.trace(left)))
    distance = np.linalg.norm(left - np.eye(len(left))) / np.sqrt(len(left))
    generator = (left - left.conj().T) / 2j
    return _Iterate(gates, products, float(distance), _as_real(generator).ravel())


def _fit(pattern: _Pattern, target: np.ndarray, generator: np.random.Generator) -> _Iterate | None:
    """Fit the pattern from random angles. Return None if that does not converge."""
    angles = generator.uniform(-np.pi, np.pi, pattern.free.shape)
    current = _evaluate(pattern, _rotations(angles), target)
    damping = float(len(target))
    for _ in range(_MOST_ITERATIONS):
        jacobian = pattern.jacobian(current.products)
        normal = jacobian @ jacobian.T
        gradient = jacobian @ current.residual
        # Damp the step more and more, until it is an improvement.
        while damping < _MOST_DAMPING:
            damped = normal + damping * np.eye(len(normal))
            factor = scipy.linalg.cho_factor(damped, overwrite_a=True, check_finite=False)
            step = np.zeros(pattern.free.shape)
            step[pattern.free] = scipy.linalg.cho_solve(factor, gradient, check_finite=False)
            trial = _evaluate(pattern, _rotations(step) @ current.gates, target)
            if trial.distance < current.distance:
                current = trial
                damping = max(damping / 3, _LEAST_DAMPING)
                break
            damping *= 4
        if current.distance < _TOLERANCE:
            return current
    return None


@lru_cache(64)
def _fitted(matrix_bytes: bytes, qubits: int) -> Steps:
    """Return a brick pattern that equals the unitary, which comes as bytes so as to be hashable."""
    target = np.frombuffer(matrix_bytes, complex).reshape(1 << qubits, -1)
    attempt = 0
    fit = None
    while fit is None:
        extra_bricks = attempt // _ATTEMPTS_PER_PATTERN * qubits
        pattern = _Pattern(qubits, brick_gates(qubits) + extra_bricks)
        fit = _fit(pattern, target, np.random.default_rng(attempt))
        attempt += 1

    items: list[Step] = []
    for index, wire in enumerate(pattern.wires):
        if pattern.follows_cz(index):
            items.append(OtherStep((wire, wire + 1), CZGate()))
        items.append(OtherStep((wire,), UnitaryGate(fit.gates[index], check_input=False)))
    overlap = np.trace(fit.products[-1].conj().T @ target)
    return Steps(qubits, items, float(np.angle(overlap)))
