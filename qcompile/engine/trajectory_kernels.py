"""The kernel that draws shots of a noisy circuit, each from its own trajectory.

Shots that meet no event of the noise share one state. The others are sorted by the site of their
first event, and start, a tile at a time, from that shared state as it stands just before it.
`trajectory_steps` takes a tile from there to the end of the circuit.
"""

from typing import NamedTuple

import numpy as np

from qcompile.engine.amplitudes import STRIDE, get, put
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    advance,
    below,
    broadcast,
    inlined,
    kernel,
    load,
    pointer,
    step,
    store,
)
from qcompile.engine.sampling import mixed, uniform
from qcompile.engine.small_matrices import (
    MATRIX_SIZE,
    PAULI_I,
    matrix_product,
    pauli,
    read_matrix,
    rotation,
    write_matrix,
)
from qcompile.engine.trajectory_steps import (
    FIRST_ITEM,
    ITEMS_END,
    OPERATION_SIZE,
    SITES_END,
    Circuit,
    Tile,
    advance_tile,
    advance_without_events,
    draw,
    first_above,
    next_site,
)

_NO_SHOT = -1


class _Shots(NamedTuple):
    """Some consecutive shots of one row, in a linked list for each site of a first event."""

    row_stream: np.uint64
    first: int  # the number, among all of the row's shots, of shot 0 here
    number: int
    heads: Pointer  # each site's first shot. The last list is of the shots with no event.
    links: Pointer  # the shot that follows each one in its list


class _Tally(NamedTuple):
    """The circuit's measurements, and one row's counts of their outcomes."""

    qubits_and_bits: Pointer  # a pair for each measurement
    error_hazards: Pointer  # of readout errors, with a site for each measurement
    measurements: int
    counts: Pointer


@inlined
def _bind_row(circuit: Circuit, rotations: np.ndarray, angles: Pointer) -> None:
    """Write the matrices of a row's symbolic rotations, and then each operation's product."""
    for index in range(len(rotations)):
        item = rotations[index, 0]
        axis = rotations[index, 1]
        matrix = rotation(axis, angles[index])
        write_matrix(advance(circuit.matrices, item * MATRIX_SIZE), 1, matrix)
    for operation in range(circuit.operation_count):
        fields = advance(circuit.operations, operation * OPERATION_SIZE)
        product = pauli(PAULI_I)
        for item in range(fields[FIRST_ITEM], fields[ITEMS_END]):
            product = matrix_product(read_matrix(circuit.matrices, item), product)
        write_matrix(advance(circuit.fused, operation * MATRIX_SIZE), 1, product)


@inlined
def _sort_by_first_event(circuit: Circuit, shots: _Shots) -> None:
    """Draw the site of each shot's first event, and put the shot in that site's list."""
    for site in range(circuit.sites + 1):
        shots.heads[site] = _NO_SHOT
    for shot in range(shots.number):
        first_draw = uniform(shots.row_stream, 2 * (shots.first + shot))
        site = next_site(circuit.hazards, circuit.sites, 0, first_draw)
        shots.links[shot] = shots.heads[site]
        shots.heads[site] = shot


@inlined
def _stream_of(shots: _Shots, shot: int) -> np.uint64:
    """Return the random stream for all of a shot's draws after the first."""
    return mixed(shots.row_stream ^ mixed(np.uint64(2 * (shots.first + shot) + 1)))


@inlined
def _operation_with(circuit: Circuit, site: int, first: int) -> int:
    """Return the operation that holds a site, searching from the operation `first` on."""
    operation = first
    while circuit.operations[operation * OPERATION_SIZE + SITES_END] <= site:
        operation += 1
    return operation


@step
def _measure_tile(state: Pointer, size: int, draws: Pointer) -> None:
    """Replace each lane's random number by its outcome: how many partial sums are not above it."""
    running = outcome = norm = broadcast(0.0)
    for index in range(size):
        real, imaginary = get(state, index)
        norm += real * real + imaginary * imaginary
    limit = norm * load(draws, 0)
    for index in range(size - 1):
        real, imaginary = get(state, index)
        running += real * real + imaginary * imaginary
        outcome += 1.0 - below(limit, running)
    store(draws, 0, outcome)


@inlined
def _count_shot(tally: _Tally, outcome: int, streams: Pointer, lane: int) -> None:
    """Count an outcome of the qubits as one of the classical bits, with its readout errors."""
    pairs, hazards, measurements, counts = tally
    misread = next_site(hazards, measurements, 0, draw(streams, lane))
    result = 0
    for measurement in range(measurements):
        qubit = pairs[2 * measurement]
        bit = pairs[2 * measurement + 1]
        result |= ((outcome >> qubit) & 1) << bit
    while misread < measurements:
        bit = pairs[2 * misread + 1]
        result ^= 1 << bit
        misread = next_site(hazards, measurements, misread + 1, draw(streams, lane))
    counts[result] += 1


@inlined
def _finish_tile(
    circuit: Circuit,
    tile: Tile,
    filled: int,
    shared: Pointer,
    reached: int,
    draws: Pointer,
    tally: _Tally,
) -> None:
    """Run and count the shots in the first `filled` lanes.

    They start from the shared state, which stands just before the operation `reached`.
    """
    for lane in range(filled, LANES):
        tile.next_sites[lane] = circuit.sites
    for index in range(circuit.size):
        put(tile.state, index, get(shared, index))
    advance_tile(circuit, tile, reached)
    for lane in range(LANES):
        draws[lane] = draw(tile.streams, lane)
    _measure_tile(tile.state, circuit.size, draws)
    for lane in range(filled):
        _count_shot(tally, int(draws[lane]), tile.streams, lane)


@inlined
def _count_shots_with_events(
    circuit: Circuit, shots: _Shots, tile: Tile, shared: Pointer, draws: Pointer, tally: _Tally
) -> None:
    """Take the shared state from |0…0⟩ to the end, and branch the shots with events off it."""
    for index in range(circuit.size * STRIDE):
        shared[index] = 1 if index < LANES else 0
    reached = 0  # the operation that the shared state stands just before
    site = 0
    shot = shots.heads[site]
    while site < circuit.sites:
        filled = 0  # lanes of the tile
        while filled < LANES and site < circuit.sites:
            if shot == _NO_SHOT:
                site += 1
                shot = shots.heads[site]
                continue
            if filled == 0:  # A tile branches off before the earliest of its events.
                operation = _operation_with(circuit, site, reached)
                advance_without_events(circuit, shared, reached, operation, tile.matrices)
                reached = operation
            tile.next_sites[filled] = site
            tile.streams[filled] = _stream_of(shots, shot)
            filled += 1
            shot = shots.links[shot]
        if filled:
            _finish_tile(circuit, tile, filled, shared, reached, draws, tally)
    advance_without_events(circuit, shared, reached, circuit.operation_count, tile.matrices)


@inlined
def _count_shots_without_events(
    circuit: Circuit,
    shots: _Shots,
    shared: Pointer,
    cumulative: Pointer,
    streams: Pointer,
    tally: _Tally,
) -> None:
    """Sample the shots that met no event from the shared state, which has reached the end."""
    norm = 0.0
    for index in range(circuit.size):
        real = np.float64(shared[index * STRIDE])
        imaginary = np.float64(shared[index * STRIDE + LANES])
        norm += real**2 + imaginary**2
        cumulative[index] = norm
    shot = shots.heads[circuit.sites]
    while shot != _NO_SHOT:
        streams[0] = _stream_of(shots, shot)
        outcome = first_above(cumulative, circuit.size - 1, draw(streams, 0) * norm)
        _count_shot(tally, outcome, streams, 0)
        shot = shots.links[shot]


@kernel
def run_shots(
    operations: np.ndarray,
    items: np.ndarray,
    rotations: np.ndarray,
    hazards: np.ndarray,
    measurements: np.ndarray,
    error_hazards: np.ndarray,
    angles: np.ndarray,
    row_streams: np.ndarray,
    first_shot: int,
    counts: np.ndarray,
    matrices: np.ndarray,
    fused: np.ndarray,
    states: np.ndarray,
    lane_matrices: np.ndarray,
    cumulative: np.ndarray,
    links: np.ndarray,
    heads: np.ndarray,
    lane_events: np.ndarray,
    lane_streams: np.ndarray,
    lane_draws: np.ndarray,
) -> None:
    """Add `len(links)` shots of each row to `counts`.

    Parameters
    ----------
    operations, items, hazards
        The circuit's tables, as `trajectory_steps` describes them.
    rotations
        The item and the axis of each symbolic rotation.
    measurements, error_hazards
        The qubit and the bit of each measurement, and the hazards of their readout errors.
    angles, row_streams
        Each row's angles of the rotations, and its random stream.
    first_shot
        The number of the first shot, which decides the random draws.
    counts
        The (rows, outcomes) result.
    matrices
        Each item's matrix. Those of the rotations are overwritten for each row.
    fused, states, cumulative, links, heads
        Room for a matrix for each operation, two states, a sum for each amplitude, a link for each
        shot, and a list for each site and one more.
    lane_matrices, lane_events, lane_streams, lane_draws
        Room for each lane's part of a `Tile`, and for a draw. `lane_events` starts as zeros.
    """
    size = len(cumulative)
    circuit = Circuit(
        size=size,
        operations=pointer(operations),
        operation_count=len(operations),
        items=pointer(items),
        matrices=pointer(matrices),
        fused=pointer(fused),
        hazards=pointer(hazards),
        sites=len(hazards) - 1,
    )
    shared = pointer(states)
    tile = Tile(
        state=advance(shared, size * STRIDE),
        next_sites=pointer(lane_events),
        streams=pointer(lane_streams),
        pending_errors=advance(pointer(lane_events), LANES),
        matrices=pointer(lane_matrices),
    )
    for row in range(len(angles)):
        shots = _Shots(row_streams[row], first_shot, len(links), pointer(heads), pointer(links))
        row_counts = advance(pointer(counts), row * counts.shape[1])
        tally = _Tally(pointer(measurements), pointer(error_hazards), len(measurements), row_counts)
        _bind_row(circuit, rotations, advance(pointer(angles), row * angles.shape[1]))
        _sort_by_first_event(circuit, shots)
        _count_shots_with_events(circuit, shots, tile, shared, pointer(lane_draws), tally)
        _count_shots_without_events(
            circuit, shots, shared, pointer(cumulative), tile.streams, tally
        )
