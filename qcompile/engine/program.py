"""Writes operations on registers as the steps and tables that `kernels` runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import DTypeLike

from qcompile.engine import kernels
from qcompile.engine.amplitudes import STRIDE
from qcompile.engine.basis_states import follow_basis_states, subset_sums, swaps_for
from qcompile.engine.fusion import Factor, Kind, Operation
from qcompile.engine.lanes import LANES
from qcompile.engine.processor import REGISTERS
from qcompile.machine import aligned_empty

PARITY_TABLE_QUBITS = 8  # the most that a table of parities' phases spans
_BEYOND_CACHE = 1 << 17  # complex numbers
_NEGLIGIBLE_PHASE = 1e-13


@dataclass(eq=False)
class Register:
    """The amplitudes of some qubits, as a place in the work array.

    Attributes
    ----------
    start : int
        Where it begins, in amplitudes from the start of the work array.
    qubits : list of int
        Its qubits, from the lowest bit of an amplitude's index up.
    """

    start: int
    qubits: list[int]

    @property
    def size(self) -> int:
        """The number of amplitudes."""
        return 1 << len(self.qubits)

    def bit(self, qubit: int) -> int:
        """Return the value of a qubit's binary digit in an amplitude's index."""
        return 1 << self.qubits.index(qubit)

    def mask(self, qubits: Sequence[int]) -> int:
        """Return the sum of the qubits' bits."""
        return sum(map(self.bit, qubits))

    def offsets(self, qubits: Sequence[int]) -> np.ndarray:
        """Return the index in this register of each basis state of `qubits`."""
        return subset_sums([self.bit(qubit) for qubit in qubits])


@dataclass(frozen=True)
class Program:
    """A circuit, lowered to the arrays that the kernels read.

    Attributes
    ----------
    steps : numpy.ndarray
        A row for each step, as `kernels` describes.
    tile_steps : int
        How many of the first steps run once for a whole tile of rows. The rest run once a row.
    integers, numbers : numpy.ndarray
        The tables that steps point into: offsets, and complex numbers as pairs of floats. The
        precision of `numbers` is that of the whole run.
    factors : numpy.ndarray
        A row for each `Factor` of each turn and parity.
    bounds : numpy.ndarray
        Gate g has the factors from `bounds[g]` up to `bounds[g + 1]`.
    work_size, spare_size : int
        The room that a run needs, in amplitudes.
    """

    steps: np.ndarray
    tile_steps: int
    integers: np.ndarray
    numbers: np.ndarray
    factors: np.ndarray
    bounds: np.ndarray
    work_size: int
    spare_size: int

    def workspace(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a new work array and a new spare array, for one thread."""
        work = aligned_empty((self.work_size * STRIDE,), self.numbers.dtype)
        spare = aligned_empty((self.spare_size * STRIDE,), self.numbers.dtype)
        # A register of fewer outcomes than lanes reads the rest of its block from here.
        spare[:] = 0
        return work, spare


class _Table:
    """A flat array that grows by whole parts."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._parts = [np.zeros(1, dtype)]
        self._size = 1

    def add(self, part: np.ndarray) -> int:
        """Append an array's entries, and return the position of the first."""
        position = self._size
        self._parts.append(part.ravel())
        self._size += part.size
        return position

    def as_array(self) -> np.ndarray:
        return np.concatenate(self._parts)


def _touched_qubits(operations: Sequence[Operation], register: Register) -> list[int]:
    """Return the qubits that the operations act on, in the register's order."""
    touched = {qubit for operation in operations for qubit in operation.qubits}
    return [qubit for qubit in register.qubits if qubit in touched]


def _factor_table(factors: Sequence[Factor]) -> np.ndarray:
    """Return a row of floats for each factor: its column, its scale, and its two gates."""
    angles = np.reshape([(factor.column, factor.scale) for factor in factors], (-1, 2))
    spins = np.array([(*factor.rest, *factor.moved) for factor in factors], complex)
    return np.hstack([angles, spins.reshape(-1, 4).view(float)])


class ProgramWriter:
    """Collects steps in time order, and lays out the work array. `finish` gives the program.

    Parameters
    ----------
    gates : sequence of Operation
        All the turns and parities that will be applied. The kernel works out their values for
        each tile, and keeps them at the start of the work array, in two amplitudes each.
    """

    def __init__(self, gates: Sequence[Operation]) -> None:
        self.steps: list[tuple[int, ...]] = []
        self._gate_numbers = {gate: number for number, gate in enumerate(gates)}
        self._work_size = 2 * len(gates)
        self._spare_size = LANES
        self._phase_table_start: int | None = None
        self._integers = _Table(np.int64)
        self._numbers = _Table(complex)

    def fresh_qubit(self, gate: Operation) -> Register:
        """Return a register of one qubit that holds what a turn makes of |0⟩.

        That state is the gate's first column, which is already in the work array.
        """
        return Register(2 * self._gate_numbers[gate], list(gate.qubits))

    def register(self, qubits: list[int]) -> Register:
        """Reserve room for a new register, and return it."""
        register = Register(self._work_size, qubits)
        self._work_size += register.size
        return register

    def join(self, low: Register, high: Register) -> Register:
        """Return a new register that holds the tensor product of two."""
        joined = self.register(low.qubits + high.qubits)
        self._add_step(kernels.JOIN, joined, low.start, low.size, high.start)
        return joined

    def take_lane(self, source: Register, lanes: Sequence[int]) -> Register:
        """Return one row's copy of a register, with the qubits `lanes` moved into the lanes."""
        copy = self.register([qubit for qubit in source.qubits if qubit not in lanes])
        offsets = source.offsets([*lanes, *copy.qubits])
        self._add_step(kernels.TAKE_LANE, copy, source.start, self._integers.add(offsets))
        return copy

    def mark(self, code: int, register: Register, gate: Operation) -> None:
        """Add a step with a code of the caller's own. Its arguments are the mask and the gate."""
        self._add_step(code, register, register.mask(gate.qubits), self._gate_numbers[gate])

    def exchange(self, register: Register, leaving: Sequence[int], entering: Sequence[int]) -> None:
        """Trade the register's qubits `leaving` for those in the lanes, which are `entering`."""
        offsets_at = self._integers.add(register.offsets(leaving))
        self._add_step(kernels.EXCHANGE, register, register.mask(leaving), offsets_at)
        replacement = dict(zip(leaving, entering, strict=True))
        register.qubits = [replacement.get(qubit, qubit) for qubit in register.qubits]

    def read(self, register: Register, kept: Sequence[int], quantity: int, column: int) -> None:
        """Write a quantity for each outcome of `kept` to the result, from `column` on.

        Probabilities are summed over the register's other qubits.
        """
        others = [qubit for qubit in register.qubits if qubit not in kept]
        sources_at = self._integers.add(register.offsets([*others, *kept]))
        self._add_step(kernels.READ, register, sources_at, 1 << len(others), quantity, column)

    def apply(self, batch: Sequence[Operation], register: Register) -> None:
        """Add the steps for some operations, which are all of one kind."""
        match batch[0].kind:
            case Kind.TURN:
                self._apply_turns(batch, register)
            case Kind.PARITY:
                self._apply_parities(batch, register)
            case Kind.MONOMIAL:
                self._apply_monomials(batch, register)
            case Kind.DENSE:
                self._apply_dense(batch, register)
            case Kind.Y_ROTATION:
                self._apply_rotations(batch, register)

    def finish(self, precision: DTypeLike, tile_steps: int) -> Program:
        """Return the program, of which the first `tile_steps` steps run once for a whole tile."""
        gates = list(self._gate_numbers)
        factors = [factor for gate in gates for factor in gate.factors]
        factor_counts = [len(gate.factors) for gate in gates]
        return Program(
            steps=np.array(self.steps, np.int64).reshape(-1, kernels.STEP_SIZE),
            tile_steps=tile_steps,
            integers=self._integers.as_array(),
            numbers=self._numbers.as_array().view(float).astype(precision),
            factors=_factor_table(factors),
            bounds=np.array([0, *accumulate(factor_counts)]),
            work_size=self._work_size,
            spare_size=self._spare_size,
        )

    def _add_step(self, code: int, register: Register, *arguments: int) -> None:
        fields = (code, register.start, register.size, *arguments)
        padding = (0,) * (kernels.STEP_SIZE - len(fields))
        self.steps.append(fields + padding)

    def _add_numbers(self, numbers: np.ndarray) -> int:
        """Add complex numbers to their table, and return their position in floats."""
        return 2 * self._numbers.add(numbers)

    def _apply_turns(self, turns: Sequence[Operation], register: Register) -> None:
        """Apply turns, two at a time where that pays and they are on different qubits."""
        # Two turns at once halve the trips through memory, but with their operands they take 16
        # of the processor's registers and more.
        in_pairs = REGISTERS.number > 16 or register.size * LANES >= _BEYOND_CACHE
        waiting: tuple[int, int] | None = None  # the bit and gate of a turn with no partner yet
        for turn in turns:
            bit = register.bit(turn.qubits[0])
            gate = self._gate_numbers[turn]
            if in_pairs and waiting and waiting[0] != bit:
                self._add_step(kernels.TURN_TWO, register, *waiting, bit, gate)
                waiting = None
                continue
            if waiting:
                self._add_step(kernels.TURN, register, *waiting)
            waiting = bit, gate
        if waiting:
            self._add_step(kernels.TURN, register, *waiting)

    def _apply_rotations(self, rotations: Sequence[Operation], register: Register) -> None:
        """Apply Y rotations, on three qubits at a time."""
        # Each rotation is held as one complex number: its cosine, plus i times its sine.
        by_bit = {}
        for rotation in rotations:
            cosine, sine = rotation.matrix[:, 0]
            by_bit[register.bit(rotation.qubits[0])] = complex(cosine, sine)
        bits = sorted(by_bit)
        for start in range(0, len(bits), 3):
            group = {bit: by_bit[bit] for bit in bits[start : start + 3]}
            if len(group) > 1 and len(register.qubits) >= 3:
                self._rotate_together(group, register)
                continue
            for bit, number in group.items():
                self._add_step(kernels.ROTATE, register, bit, self._add_numbers(np.array([number])))

    def _rotate_together(self, by_bit: dict[int, complex], register: Register) -> None:
        """Apply two or three Y rotations in one step. Two get a third that does nothing."""
        if len(by_bit) == 2:
            idle_bit = next(bit for bit in map(register.bit, register.qubits) if bit not in by_bit)
            by_bit = by_bit | {idle_bit: 1 + 0j}
        first, second, third = by_bit.values()
        tangents = complex(first.imag / first.real, second.imag / second.real)
        scaled_third = third * first.real * second.real
        numbers_at = self._add_numbers(np.array([tangents, scaled_third]))
        self._add_step(kernels.ROTATE_THREE, register, *by_bit, numbers_at)

    def _apply_parities(self, parities: Sequence[Operation], register: Register) -> None:
        """Apply parities. Several on a few qubits of a large register first make one table."""
        qubits = _touched_qubits(parities, register)
        widest_table = min(PARITY_TABLE_QUBITS, len(register.qubits) - 2)
        if len(parities) == 1 or len(qubits) > widest_table:
            for parity in parities:
                self.mark(kernels.PARITY, register, parity)
            return

        if self._phase_table_start is None:  # All tables take turns in the same room.
            self._phase_table_start = self._work_size
            self._work_size += 1 << PARITY_TABLE_QUBITS
        table = Register(self._phase_table_start, qubits)
        self._add_step(kernels.FILL, table)
        for parity in parities:
            self.mark(kernels.PARITY, table, parity)
        mask = register.mask(qubits)
        offsets_at = self._integers.add(register.offsets(qubits))
        self._add_step(kernels.SCALE_BY, register, mask, offsets_at, table.size, table.start)

    def _apply_monomials(self, gates: Sequence[Operation], register: Register) -> None:
        """Apply a run of monomials as one table of phases and one permutation."""
        qubits = _touched_qubits(gates, register)
        images, phases = follow_basis_states(gates, qubits)
        mask = register.mask(qubits)
        offsets = register.offsets(qubits)

        changed = np.abs(phases - 1) > _NEGLIGIBLE_PHASE
        if changed.any():
            offsets_at = self._integers.add(offsets[changed])
            phases_at = self._add_numbers(phases[changed])
            self._add_step(kernels.SCALE, register, mask, offsets_at, int(changed.sum()), phases_at)

        swaps = swaps_for(images)
        if swaps:
            swaps_at = self._integers.add(offsets[swaps])
            self._add_step(kernels.PERMUTE, register, mask, swaps_at, len(swaps) // 2)

    def _apply_dense(self, gates: Sequence[Operation], register: Register) -> None:
        for gate in gates:
            mask = register.mask(gate.qubits)
            offsets = register.offsets(gate.qubits)
            offsets_at = self._integers.add(offsets)
            matrix_at = self._add_numbers(gate.matrix)
            self._add_step(kernels.DENSE, register, mask, offsets_at, len(offsets), matrix_at)
            self._spare_size = max(self._spare_size, len(offsets))
