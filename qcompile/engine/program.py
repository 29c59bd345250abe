"""Writes operations on registers as the steps and tables that the kernels read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import DTypeLike

from qcompile.engine import kernels
from qcompile.engine.amplitudes import STRIDE
from qcompile.engine.fusion import Kind, Operation
from qcompile.engine.lanes import LANES
from qcompile.engine.processor import REGISTERS
from qcompile.machine import aligned_empty

PARITY_TABLE_QUBITS = 8
_BEYOND_CACHE = 1 << 17  # complex numbers


@dataclass(eq=False)
class Register:
    start: int  # in amplitudes, from the start of the work array
    qubits: list[int]  # from the lowest index bit up

    @property
    def size(self) -> int:
        return 1 << len(self.qubits)

    def bit(self, qubit: int) -> int:
        return 1 << self.qubits.index(qubit)

    def offsets(self, qubits: Sequence[int]) -> np.ndarray:
        """The index in this register of each basis state of `qubits`."""
        return spread_bits([self.bit(qubit) for qubit in qubits])


@dataclass(frozen=True)
class Program:
    steps: np.ndarray
    tile_steps: int
    integers: np.ndarray
    numbers: np.ndarray
    factors: np.ndarray
    bounds: np.ndarray
    work_size: int  # in amplitudes
    spare_size: int

    def workspace(self) -> tuple[np.ndarray, np.ndarray]:
        work, spare = (
            aligned_empty((size * STRIDE,), self.numbers.dtype)
            for size in (self.work_size, self.spare_size)
        )
        spare[:] = (
            0  # A register of fewer outcomes than lanes reads the rest of its block from here.
        )
        return work, spare


def spread_bits(bits: Sequence[int]) -> np.ndarray:
    """Entry k is the sum of the `bits` that k's binary digits pick."""
    sums = np.zeros(1 << len(bits), np.int64)
    for digit, bit in enumerate(bits):
        sums[1 << digit : 2 << digit] = sums[: 1 << digit] + bit
    return sums


def support(operations: Sequence[Operation], register: Register) -> list[int]:
    touched = {qubit for operation in operations for qubit in operation.qubits}
    return [qubit for qubit in register.qubits if qubit in touched]


class ProgramWriter:
    def __init__(self, gates: Sequence[Operation]) -> None:
        """`gates` are all the turns and parities. Their values open the work array, two amplitudes each."""
        self._gates = {gate: number for number, gate in enumerate(gates)}
        self._work_size = 2 * len(gates)
        self._spare_size = LANES
        self._phase_table = -1
        self.steps: list[tuple[int, ...]] = []
        self._integers: list[np.ndarray] = [np.zeros(1, np.int64)]
        self._numbers: list[np.ndarray] = [np.zeros(1, complex)]
        self._sizes = [1, 1]

    def fresh_qubit(self, gate: Operation) -> Register:
        """A gate's first column is the state that it makes from |0⟩."""
        return Register(2 * self._gates[gate], list(gate.qubits))

    def register(self, qubits: list[int]) -> Register:
        register = Register(self._work_size, qubits)
        self._work_size += register.size
        return register

    def join(self, low: Register, high: Register) -> Register:
        joined = self.register(low.qubits + high.qubits)
        self._step(kernels.JOIN, joined, low.start, low.size, high.start)
        return joined

    def take_lane(self, source: Register, lanes: Sequence[int]) -> Register:
        """One row's copy of a register, with the qubits `lanes` in the lanes."""
        row = self.register([qubit for qubit in source.qubits if qubit not in lanes])
        offsets = source.offsets([*lanes, *row.qubits])
        self._step(kernels.TAKE_LANE, row, source.start, self._add_integers(offsets))
        return row

    def mark(self, code: int, register: Register, gate: Operation) -> None:
        """A step of the caller's own, with the gate's qubits as a mask, and its number."""
        self._step(code, register, sum(map(register.bit, gate.qubits)), self._gates[gate])

    def exchange(self, register: Register, leaving: Sequence[int], entering: Sequence[int]) -> None:
        """Move the qubits `leaving` into the lanes, and the lanes' qubits, `entering`, into their places."""
        offsets = register.offsets(leaving)
        self._step(kernels.EXCHANGE, register, offsets[-1], self._add_integers(offsets))
        replacement = dict(zip(leaving, entering, strict=True))
        register.qubits = [replacement.get(qubit, qubit) for qubit in register.qubits]

    def read(self, register: Register, kept: Sequence[int], what: int, column: int) -> None:
        """Write the outcomes of `kept` from `column` on, summed over the other qubits."""
        others = [qubit for qubit in register.qubits if qubit not in kept]
        sources = self._add_integers(register.offsets([*others, *kept]))
        self._step(kernels.READ, register, sources, 1 << len(others), what, column)

    def apply(self, batch: Sequence[Operation], register: Register) -> None:
        """Apply operations of one kind."""
        {
            Kind.TURN: self._apply_turns,
            Kind.PARITY: self._apply_parities,
            Kind.MONOMIAL: self._apply_monomials,
            Kind.DENSE: self._apply_dense,
            Kind.Y_ROTATION: self._apply_rotations,
        }[batch[0].kind](batch, register)

    def finish(self, precision: DTypeLike, tile_steps: int) -> Program:
        factors = [factor for gate in self._gates for factor in gate.factors]
        spins = np.array([[*factor.rest, *factor.moved] for factor in factors], complex).reshape(
            -1, 4
        )
        return Program(
            steps=np.array(self.steps, np.int64).reshape(-1, kernels.STEP_SIZE),
            tile_steps=tile_steps,
            integers=np.concatenate(self._integers),
            numbers=np.concatenate(self._numbers).view(float).astype(precision),
            factors=np.hstack(
                [np.reshape([factor[:2] for factor in factors], (-1, 2)), spins.view(float)]
            ),
            bounds=np.array([0, *accumulate(len(gate.factors) for gate in self._gates)]),
            work_size=self._work_size,
            spare_size=self._spare_size,
        )

    def _step(self, code: int, register: Register, *arguments: int) -> None:
        self.steps.append(
            (code, register.start, register.size, *arguments, 0, 0, 0, 0)[: kernels.STEP_SIZE]
        )

    def _add_integers(self, table: np.ndarray) -> int:
        self._integers.append(table.ravel())
        self._sizes[0] += table.size
        return self._sizes[0] - table.size

    def _add_numbers(self, table: np.ndarray) -> int:
        self._numbers.append(table.ravel())
        self._sizes[1] += table.size
        return 2 * (self._sizes[1] - table.size)

    def _apply_turns(self, turns: Sequence[Operation], register: Register) -> None:
        # Two turns at once halve the trips through memory, but with their operands they take 16 registers and more.
        in_pairs = REGISTERS.number > 16 or register.size * LANES >= _BEYOND_CACHE
        waiting: tuple[int, ...] = ()
        for turn in turns:
            arguments = register.bit(turn.qubits[0]), self._gates[turn]
            if in_pairs and waiting and waiting[0] != arguments[0]:
                self._step(kernels.TURN_TWO, register, *waiting, *arguments)
                waiting = ()
                continue
            if waiting:
                self._step(kernels.TURN, register, *waiting)
            waiting = arguments
        if waiting:
            self._step(kernels.TURN, register, *waiting)

    def _apply_rotations(self, rotations: Sequence[Operation], register: Register) -> None:
        """Three qubits at a time. A rotation is written as one complex number: its cosine, and i times its sine."""
        by_bit = {
            register.bit(rotation.qubits[0]): complex(*rotation.matrix[:, 0])
            for rotation in rotations
        }
        bits = sorted(by_bit)
        for start in range(0, len(bits), 3):
            group = bits[start : start + 3]
            idle_bits = [bit for bit in map(register.bit, register.qubits) if bit not in group]
            if len(group) == 1 or len(register.qubits) < 3:
                for bit in group:
                    self._step(
                        kernels.ROTATE, register, bit, self._add_numbers(np.array([by_bit[bit]]))
                    )
                continue
            first, second, third = [*(by_bit[bit] for bit in group), 1 + 0j][:3]
            tangents = complex(first.imag / first.real, second.imag / second.real)
            numbers = self._add_numbers(np.array([tangents, third * first.real * second.real]))
            self._step(kernels.ROTATE_THREE, register, *[*group, *idle_bits][:3], numbers)

    def _apply_parities(self, parities: Sequence[Operation], register: Register) -> None:
        """Several parities on a few qubits of a large register first multiply into one table of phases."""
        qubits = support(parities, register)
        tabled = len(parities) > 1 and len(qubits) <= min(
            PARITY_TABLE_QUBITS, len(register.qubits) - 2
        )
        target = register
        if tabled:
            if self._phase_table < 0:
                self._phase_table = self.register([0] * PARITY_TABLE_QUBITS).start
            target = Register(self._phase_table, qubits)
            self._step(kernels.FILL, target)
        for parity in parities:
            self._step(
                kernels.PARITY, target, sum(map(target.bit, parity.qubits)), self._gates[parity]
            )
        if tabled:
            offsets = register.offsets(qubits)
            self._step(
                kernels.SCALE_BY,
                register,
                offsets[-1],
                self._add_integers(offsets),
                target.size,
                target.start,
            )

    def _apply_monomials(self, gates: Sequence[Operation], register: Register) -> None:
        """Follow every basis state through the run, which leaves one table of phases and one permutation."""
        local = Register(0, support(gates, register))
        image, phases = np.arange(local.size), np.ones(local.size, complex)
        for gate in gates:
            column = sum(
                (image >> local.qubits.index(qubit) & 1) << digit
                for digit, qubit in enumerate(gate.qubits)
            )
            if gate.diagonal:
                phases *= gate.matrix.diagonal()[column]
                continue
            rows, places = np.abs(gate.matrix).argmax(axis=0), local.offsets(gate.qubits)
            phases *= gate.matrix[rows, np.arange(len(rows))][column]
            image ^= (places ^ places[rows])[column]
        offsets = register.offsets(local.qubits)
        phases /= phases[0]
        changed = np.abs(phases - 1) > 1e-13
        if changed.any():
            tables = (
                self._add_integers(offsets[changed]),
                int(changed.sum()),
                self._add_numbers(phases[changed]),
            )
            self._step(kernels.SCALE, register, offsets[-1], *tables)
        if swaps := _swaps(image):
            self._step(
                kernels.PERMUTE,
                register,
                offsets[-1],
                self._add_integers(offsets[swaps]),
                len(swaps) // 2,
            )

    def _apply_dense(self, gates: Sequence[Operation], register: Register) -> None:
        for gate in gates:
            offsets = register.offsets(gate.qubits)
            self._spare_size = max(self._spare_size, len(offsets))
            tables = self._add_integers(offsets), len(offsets), self._add_numbers(gate.matrix)
            self._step(kernels.DENSE, register, offsets[-1], *tables)


def _swaps(image: np.ndarray) -> list[int]:
    """Pairs of places, flattened, whose swaps in turn carry each k to image[k]."""
    swaps, following = [], image.tolist()
    for start in np.flatnonzero(image != np.arange(len(image))).tolist():
        while (target := following[start]) != start:
            swaps += [start, target]
            following[start], following[target] = following[target], target
    return swaps
