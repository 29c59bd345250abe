"""Takes a tile of trajectories, one in each lane, through the operations of a noisy circuit.

Noise acts at sites, which are numbered in time order. Each has an event with a chance that does
not depend on the state, so a trajectory can draw the site of its next event in advance.

Damping does depend on the state, so its event marks a candidate, with the chance γ. A candidate
decays with the qubit's chance of being 1; every other shot takes the no-decay operator. That is
exactly the damping channel.
"""

import math
from typing import NamedTuple

from qcompile.engine.amplitudes import add_times, conjugate, get, get_number, put, times
from qcompile.engine.gate_kernels import next_without
from qcompile.engine.lanes import LANES, Pointer, advance, broadcast, inlined, like, step, store
from qcompile.engine.noise import DAMPING, DEPHASING
from qcompile.engine.sampling import STREAM_INCREMENT, as_fraction, mixed
from qcompile.engine.small_matrices import (
    MATRIX_SIZE,
    PAULI_I,
    PAULI_Z,
    Matrix,
    matrix_product,
    pauli,
    read_matrix,
    write_matrix,
)

# The fields of an operation. Its items and its sites end just before ITEMS_END and SITES_END.
FIRST_ITEM, ITEMS_END, QUBIT, OTHER_QUBIT, SITES_END = range(5)
OPERATION_SIZE = 5
NO_QUBIT = -1  # the other qubit of a run

# The fields of an item.
KIND, SITE = range(2)
ITEM_SIZE = 2
NO_SITE = -1

# One qubit's density matrix is four vectors: ρ00, ρ11, and the two parts of ρ01.
DENSITY_SIZE = 4

# The Pauli errors other than the identity.
ONE_QUBIT_ERRORS = 3
TWO_QUBIT_ERRORS = 15


class Circuit(NamedTuple):
    """A noisy circuit for one row of values, as the addresses of its tables."""

    size: int  # amplitudes in a state
    operations: Pointer
    operation_count: int
    items: Pointer
    matrices: Pointer  # what each item does when it has no event
    fused: Pointer  # the product of each operation's matrices
    hazards: Pointer  # see `next_site`
    sites: int


class Tile(NamedTuple):
    """The addresses of what a tile of trajectories keeps for each of its lanes."""

    state: Pointer
    next_sites: Pointer  # the site of the lane's next event
    streams: Pointer  # the state of its random generator
    pending_errors: Pointer  # for each qubit, the code of a Pauli error that its next run applies
    matrices: Pointer  # room for the lane's matrix, and then for a qubit's density matrix


@inlined
def first_above(values: Pointer, count: int, limit: float) -> int:
    """Return the index of the first of some ascending values to exceed the limit, or `count`."""
    low = 0
    while count > 1:
        half = count // 2
        low += half if values[low + half - 1] <= limit else 0
        count -= half
    if count == 1 and values[low] <= limit:
        low += 1
    return low


@inlined
def draw(streams: Pointer, lane: int) -> float:
    """Return a lane's next random number, in [0, 1)."""
    streams[lane] = mixed(streams[lane] + STREAM_INCREMENT)
    return as_fraction(streams[lane])


@inlined
def next_site(hazards: Pointer, sites: int, start: int, uniform: float) -> int:
    """Return the first site from `start` on that has an event, or `sites` if none has.

    `hazards[k]` sums −ln(1 − chance) over the sites before k, and `uniform` is a random number.
    """
    # −ln(1 − x) ≥ x, so most shots need no logarithm.
    if hazards[start] + uniform >= hazards[sites]:
        return sites
    return first_above(advance(hazards, 1), sites, hazards[start] - math.log(1 - uniform))


@inlined
def _draw_next_site(circuit: Circuit, tile: Tile, lane: int, start: int) -> None:
    """Choose a lane's next event, among the sites from `start` on."""
    uniform = draw(tile.streams, lane)
    tile.next_sites[lane] = next_site(circuit.hazards, circuit.sites, start, uniform)


@step
def _apply_matrices(state: Pointer, size: int, bit: int, matrices: Pointer) -> None:
    """Apply each lane's own 2 × 2 matrix to one qubit."""
    a, b, c, d = get(matrices, 0), get(matrices, 1), get(matrices, 2), get(matrices, 3)
    index = 0
    while index < size:
        zero = get(state, index)
        one = get(state, index + bit)
        put(state, index, add_times(times(a, zero), b, one))
        put(state, index + bit, add_times(times(c, zero), d, one))
        index = next_without(index, bit)


@step
def _apply_phase(state: Pointer, size: int, mask: int, phase: Pointer) -> None:
    """Multiply by a complex number wherever all of the mask's qubits are 1."""
    real, imaginary = get_number(phase, 0)
    factor = like(state, real), like(state, imaginary)
    index = 0
    while index < size:
        put(state, index + mask, times(factor, get(state, index + mask)))
        index = next_without(index, mask)


@step
def _write_density(state: Pointer, size: int, bit: int, density: Pointer) -> None:
    """Write one qubit's density matrix in each lane."""
    rho00 = rho11 = like(state, 0.0)
    rho01 = like(state, 0.0), like(state, 0.0)
    index = 0
    while index < size:
        zero = get(state, index)
        one = get(state, index + bit)
        rho00 += zero[0] * zero[0] + zero[1] * zero[1]
        rho11 += one[0] * one[0] + one[1] * one[1]
        rho01 = add_times(rho01, zero, conjugate(one))
        index = next_without(index, bit)
    put(density, 0, (rho00, rho11))
    put(density, 1, rho01)


@step
def _weight(left: complex, right: complex, density: Pointer) -> float:
    """Return the squared norm of one row of a matrix, applied to a qubit with this density."""
    rho00 = density[0]
    rho11 = density[LANES]
    rho01 = complex(density[2 * LANES], density[3 * LANES])
    cross = left * right.conjugate() * rho01
    return abs(left) ** 2 * rho00 + abs(right) ** 2 * rho11 + 2 * cross.real


@inlined
def _damping_operator(
    no_decay: Matrix, earlier: Matrix, density: Pointer, uniform: float
) -> Matrix:
    """Decide whether a candidate decays, and return the operator that follows, normalised.

    `density` is the qubit's density matrix at the start of the run, and `earlier` is what the run
    has done to it since.
    """
    weight_of_zero = _weight(earlier[0], earlier[1], density)
    weight_of_one = _weight(earlier[2], earlier[3], density)
    if uniform * (weight_of_zero + weight_of_one) < weight_of_one:
        return 0j, complex(1 / math.sqrt(weight_of_one)), 0j, 0j
    # Normalising here keeps long, lossy circuits from underflowing.
    scale = 1 / math.sqrt(weight_of_zero + weight_of_one * abs(no_decay[3]) ** 2)
    return no_decay[0] * scale, 0j, 0j, no_decay[3] * scale


@step
def _copy_to_all_lanes(matrices: Pointer, fused: Pointer, operation: int) -> None:
    """Give every lane the matrix that an operation has when it meets no event."""
    for part in range(MATRIX_SIZE):
        store(matrices, part * LANES, broadcast(fused[operation * MATRIX_SIZE + part]))


@step
def advance_without_events(
    circuit: Circuit, state: Pointer, first: int, end: int, room: Pointer
) -> None:
    """Apply the operations from `first` up to `end` alike in all lanes, with no events.

    `room` holds a matrix for each lane.
    """
    for operation in range(first, end):
        fields = advance(circuit.operations, operation * OPERATION_SIZE)
        if fields[OTHER_QUBIT] == NO_QUBIT:
            _copy_to_all_lanes(room, circuit.fused, operation)
            _apply_matrices(state, circuit.size, 1 << fields[QUBIT], room)
        else:
            mask = (1 << fields[QUBIT]) | (1 << fields[OTHER_QUBIT])
            phase = advance(circuit.fused, operation * MATRIX_SIZE)
            _apply_phase(state, circuit.size, mask, phase)


@inlined
def _advance_controlled_phase(circuit: Circuit, tile: Tile, operation: int) -> None:
    """Apply a controlled phase. Where it has an event, note an error for the next runs."""
    fields = advance(circuit.operations, operation * OPERATION_SIZE)
    first_errors = advance(tile.pending_errors, fields[QUBIT] * LANES)
    second_errors = advance(tile.pending_errors, fields[OTHER_QUBIT] * LANES)
    advance_without_events(circuit, tile.state, operation, operation + 1, tile.matrices)
    for lane in range(LANES):
        if tile.next_sites[lane] < fields[SITES_END]:
            codes = 1 + int(TWO_QUBIT_ERRORS * draw(tile.streams, lane))  # two bits for each qubit
            first_errors[lane] ^= codes & 0b11
            second_errors[lane] ^= codes >> 2
            _draw_next_site(circuit, tile, lane, fields[SITES_END])


@inlined
def _advance_run(circuit: Circuit, tile: Tile, operation: int) -> None:
    """Apply a run. A lane with an event or a pending error gets a matrix of its own."""
    fields = advance(circuit.operations, operation * OPERATION_SIZE)
    bit = 1 << fields[QUBIT]
    pending_errors = advance(tile.pending_errors, fields[QUBIT] * LANES)
    density = advance(tile.matrices, MATRIX_SIZE * LANES)
    has_density = False  # It takes a pass over the state, so it waits until a lane needs it.

    _copy_to_all_lanes(tile.matrices, circuit.fused, operation)
    for lane in range(LANES):
        if tile.next_sites[lane] >= fields[SITES_END] and pending_errors[lane] == PAULI_I:
            continue
        matrix = pauli(pending_errors[lane])
        pending_errors[lane] = PAULI_I
        for item in range(fields[FIRST_ITEM], fields[ITEMS_END]):
            kind = circuit.items[item * ITEM_SIZE + KIND]
            site = circuit.items[item * ITEM_SIZE + SITE]
            factor = read_matrix(circuit.matrices, item)
            if site == tile.next_sites[lane]:
                uniform = draw(tile.streams, lane)
                _draw_next_site(circuit, tile, lane, site + 1)
                if kind == DAMPING:
                    if not has_density:
                        _write_density(tile.state, circuit.size, bit, density)
                        has_density = True
                    factor = _damping_operator(factor, matrix, advance(density, lane), uniform)
                else:
                    code = PAULI_Z if kind == DEPHASING else 1 + int(ONE_QUBIT_ERRORS * uniform)
                    factor = pauli(code)
            matrix = matrix_product(factor, matrix)
        write_matrix(advance(tile.matrices, lane), LANES, matrix)
    _apply_matrices(tile.state, circuit.size, bit, tile.matrices)


@step
def advance_tile(circuit: Circuit, tile: Tile, first: int) -> None:
    """Take each lane's trajectory from the operation `first` to the end, with its own events."""
    for operation in range(first, circuit.operation_count):
        if circuit.operations[operation * OPERATION_SIZE + OTHER_QUBIT] == NO_QUBIT:
            _advance_run(circuit, tile, operation)
        else:
            _advance_controlled_phase(circuit, tile, operation)
