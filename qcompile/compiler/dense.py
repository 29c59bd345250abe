"""Synthesises a dense unitary on a line of qubits: a brick pattern of CZs, its angles fitted by Levenberg–Marquardt."""

from functools import lru_cache
from itertools import count

import numpy as np
import scipy.linalg
from qiskit.circuit.library import CZGate, UnitaryGate

from qcompile import progress
from qcompile.compiler.steps import Other, Step, Steps, is_dense
from qcompile.engine.meaning import definition_of
from qcompile.machine import one_blas_thread, thread_map

WIDEST_FITTED = 5
_TOLERANCE = 1e-9  # of the matrix's root-mean-square error
_MOST_ITERATIONS = 150
_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def fewest_gates(qubits: int) -> int:
    """Each CZ brings four angles, and a general unitary has 4^n − 1."""
    return -(-(4**qubits - 3 * qubits - 1) // 4)


def brick_gates(qubits: int) -> int:
    """The few spare angles make the fit converge."""
    return fewest_gates(qubits) + -(-fewest_gates(qubits) // 32)


def _bricks(qubits: int, gates: int) -> list[int]:
    """The lower qubit of each CZ."""
    layers = [*range(0, qubits - 1, 2), *range(1, qubits - 1, 2)]
    return [layers[index % len(layers)] for index in range(gates)]


def _turns(angles: np.ndarray) -> np.ndarray:
    """exp(i·a·σ) for each row a."""
    size = np.linalg.norm(angles, axis=1)[:, None, None]
    return np.cos(size) * np.eye(2) + 1j * np.sinc(size / np.pi) * np.einsum(
        "ga,aij->gij", angles, _PAULIS
    )


class _Pattern:
    """A one-qubit gate on each qubit, then two after each CZ. The Z turn of those is left to the ones after them."""

    def __init__(self, qubits: int, gates: int) -> None:
        self._size, self.bricks = 1 << qubits, _bricks(qubits, gates)
        self.wires = [*range(qubits), *(low + step for low in self.bricks for step in (0, 1))]
        self._opening = qubits
        last = {wire: index for index, wire in enumerate(self.wires)}
        self.free = np.ones((len(self.wires), 3), bool)
        self.free[:, 2] = np.isin(np.arange(len(self.wires)), list(last.values()))
        self._signs = [
            1 - 2.0 * ((np.arange(self._size) >> low & 3) == 3)[:, None]
            for low in range(qubits - 1)
        ]

    def opens_brick(self, index: int) -> bool:
        return index >= self._opening and not (index - self._opening) % 2

    def products(self, turns: np.ndarray) -> np.ndarray:
        """The circuit's matrix after each one-qubit gate."""
        after = np.empty((len(turns), self._size, self._size), complex)
        matrix = np.eye(self._size, dtype=complex)
        for index, wire in enumerate(self.wires):
            matrix = matrix * self._signs[wire] if self.opens_brick(index) else matrix
            after[index] = matrix = (
                turns[index] @ matrix.reshape(-1, 2, self._size << wire)
            ).reshape(matrix.shape)
        return after

    def jacobian(self, after: np.ndarray) -> np.ndarray:
        """Each free turn's Pauli, pulled back to the input. A Hermitian H is stored as the real matrix Re H + Im H."""
        size = self._size
        pulled = np.empty((len(after), 3, size, size))
        for index, wire in enumerate(self.wires):
            zero, one = (
                after[index].reshape(-1, 2, size << wire)[:, bit].reshape(-1, size)
                for bit in (0, 1)
            )
            raising = zero.conj().T @ one
            hermitian = [raising + raising.conj().T, -1j * (raising - raising.conj().T)]
            hermitian += [2 * zero.conj().T @ zero - np.eye(size)] if self.free[index, 2] else []
            pulled[index, : len(hermitian)] = [matrix.real + matrix.imag for matrix in hermitian]
        return pulled[self.free].reshape(-1, size * size)


def _residual(reached: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    """The distance but for a global phase, and the Hermitian generator that closes it to first order."""
    left = reached.conj().T @ target
    left *= np.exp(-1j * np.angle(np.trace(left)))
    generator = (left - left.conj().T) / 2j
    return float(np.linalg.norm(left - np.eye(len(left))) / np.sqrt(len(left))), (
        generator.real + generator.imag
    ).ravel()


def _fit(
    pattern: _Pattern, target: np.ndarray, generator: np.random.Generator
) -> np.ndarray | None:
    turns = _turns(generator.uniform(-np.pi, np.pi, pattern.free.shape))
    after = pattern.products(turns)
    distance, residual = _residual(after[-1], target)
    damping = float(len(target))
    for _ in range(_MOST_ITERATIONS):
        jacobian = pattern.jacobian(after)
        normal, slope = jacobian @ jacobian.T, jacobian @ residual
        while damping < 1e9:
            factor = scipy.linalg.cho_factor(
                normal + damping * np.eye(len(normal)), overwrite_a=True, check_finite=False
            )
            step = np.zeros(pattern.free.shape)
            step[pattern.free] = scipy.linalg.cho_solve(factor, slope, check_finite=False)
            moved = _turns(step) @ turns
            products = pattern.products(moved)
            if (found := _residual(products[-1], target))[0] < distance:
                turns, after, (distance, residual), damping = (
                    moved,
                    products,
                    found,
                    max(damping / 3, 1e-10),
                )
                break
            damping *= 4
        if distance < _TOLERANCE:
            return turns
    return None


@lru_cache(64)
def _fitted(matrix_bytes: bytes, qubits: int) -> Steps:
    target = np.frombuffer(matrix_bytes, complex).reshape(1 << qubits, -1)
    for attempt in count():
        pattern = _Pattern(qubits, brick_gates(qubits) + attempt // 3 * qubits)
        if (turns := _fit(pattern, target, np.random.default_rng(attempt))) is not None:
            break
    assert turns is not None
    steps = Steps(
        qubits, [], float(np.angle(np.trace(pattern.products(turns)[-1].conj().T @ target)))
    )
    for index, wire in enumerate(pattern.wires):
        steps.items += [Other((wire, wire + 1), CZGate())] * pattern.opens_brick(index)
        steps.items.append(Other((wire,), UnitaryGate(turns[index], check_input=False)))
    return steps


def _synthesised(step: Step) -> Steps:
    assert isinstance(step, Other)
    general = Steps.of(definition_of(step.operation))
    # Qiskit's decomposition is short for a unitary with structure, and the only way for a wide one.
    if len(step.qubits) > WIDEST_FITTED or sum(
        len(item.qubits) > 1 for item in general.items
    ) < brick_gates(len(step.qubits)):
        return general
    return _fitted(np.asarray(step.operation.to_matrix(), complex).tobytes(), len(step.qubits))


def without_dense(steps: Steps) -> Steps:
    dense = [step for step in steps.items if is_dense(step)]
    if not dense:
        return steps
    result = Steps(steps.width, [], steps.phase)
    with progress.task("Synthesising dense unitaries", len(dense)) as advance, one_blas_thread():
        replacements = thread_map(_synthesised, dense)
        for step in steps.items:
            if not is_dense(step):
                result.items.append(step)
                continue
            inner = next(replacements)
            result.phase += inner.phase
            for item in inner.items:
                on = [step.qubits[qubit] for qubit in item.qubits]
                result.items.append(
                    item._replace(qubits=tuple(on if isinstance(item, Other) else sorted(on)))
                )
            advance(1)
    return result
