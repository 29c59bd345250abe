"""The cross-entropy of a trainable circuit, and its gradient by an adjoint pass, in float64.

For each tile of rows the kernel runs the circuit, scores the outcomes, and starts the adjoint λ as
the slope of the loss by the state ψ. It then undoes the gates on λ, last first, and observes each
trained gate between λ and the ψ of that moment. `adjoint_program` writes the steps.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from qcompile.engine import adjoint_gates
from qcompile.engine.amplitudes import STRIDE, add_times, conjugate, get, put
from qcompile.engine.kernels import STEP_SIZE, is_odd, next_without, run_steps
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    advance,
    kernel,
    load,
    negated,
    pointer,
    spread,
    step,
    store,
    total,
)
from qcompile.engine.tape_kernels import reverse_tape, run_tape

# The codes of this kernel's own steps, among those of `kernels`.
OBSERVE_TURN = -1
OBSERVE_PARITY = -2
KEEP_STATE = -3

# What `evaluate` is asked for.
SCORES = 0
LOSS = 1
GRADIENT = 2

LEAST_PROBABILITY = 1e-10


class Layout(NamedTuple):
    """The sizes that `evaluate` needs, and where things lie in its room, counted in floats."""

    classes: int
    softmax: int
    state_size: int  # in amplitudes
    forward_steps: int
    first_weight: int  # its slot
    slot_count: int
    shared_nodes: int
    first_row_factor: int  # its gate
    first_row_gate: int
    gate_count: int
    state_at: int  # The adjoint follows the state.
    spare_at: int
    sums_at: int
    slots_at: int
    by_slot_at: int
    scores_at: int
    half_angles_at: int


_LAYOUT_SIZE = len(Layout._fields)


@step
def _copy(source: Pointer, target: Pointer, size: int) -> None:
    for index in range(size):
        put(target, index, get(source, index))


@step
def _observe_turn(state: Pointer, adjoint: Pointer, size: int, bit: int, sums: Pointer) -> None:
    """Add to the sums A and B for which Re⟨λ|M|ψ⟩ = Re(a·A + b·B), for any gate M on the qubit."""
    a = get(sums, 0)
    b = get(sums, 1)
    index = 0
    while index < size:
        zero, one = get(state, index), get(state, index + bit)
        zero_adjoint, one_adjoint = get(adjoint, index), get(adjoint, index + bit)
        a = add_times(a, conjugate(zero_adjoint), zero)
        a = add_times(a, one_adjoint, conjugate(one))
        b = add_times(b, conjugate(one_adjoint), zero)
        b = add_times(b, zero_adjoint, (negated(one[0]), one[1]))
        index = next_without(index, bit)
    put(sums, 0, a)
    put(sums, 1, b)


@step
def _observe_parity(state: Pointer, adjoint: Pointer, size: int, mask: int, sums: Pointer) -> None:
    """The same for a rotation of the parity of some qubits. It is diagonal, so it has no B."""
    a = get(sums, 0)
    for index in range(size):
        if is_odd(index & mask):
            a = add_times(a, get(adjoint, index), conjugate(get(state, index)))
        else:
            a = add_times(a, get(state, index), conjugate(get(adjoint, index)))
    put(sums, 0, a)


@step
def _run(
    steps: Pointer,
    first: int,
    last: int,
    integers: Pointer,
    numbers: Pointer,
    work: Pointer,
    spare: Pointer,
    state: Pointer,
    sums: Pointer,
) -> None:
    """Run the steps from `first` up to `last`: this kernel's own, and those of `kernels`."""
    whole_tile = np.int64(-1)
    position = first
    while position < last:
        fields = advance(steps, position * STEP_SIZE)
        code = fields[0]
        end = position + 1
        if code >= 0:
            while end < last and steps[end * STEP_SIZE] >= 0:
                end += 1
            run_steps(steps, position, end, integers, numbers, work, spare, whole_tile)
        else:
            register = advance(work, fields[1] * STRIDE)
            size = fields[2]
            adjoint = advance(state, size * STRIDE)
            gate_sums = advance(sums, 2 * fields[4] * STRIDE)
            if code == OBSERVE_TURN:
                _observe_turn(register, adjoint, size, fields[3], gate_sums)
            elif code == OBSERVE_PARITY:
                _observe_parity(register, adjoint, size, fields[3], gate_sums)
            else:
                _copy(state, register, size)
        position = end


@step
def _score(
    state: Pointer, size: int, outcomes: Pointer, table: Pointer, classes: int, scores: Pointer
) -> None:
    """Write probabilities @ table, a vector for each class. `outcomes` has each amplitude's row."""
    for label in range(classes):
        score = spread(0.0)
        for index in range(size):
            real, imaginary = get(state, index)
            probability = real * real + imaginary * imaginary
            score += probability * table[outcomes[index] * classes + label]
        store(scores, label * LANES, score)


@step
def _write_scores(scores: Pointer, classes: int, rows: int, out: Pointer) -> None:
    for lane in range(rows):
        for label in range(classes):
            out[lane * classes + label] = scores[label * LANES + lane]


@step
def _softmax_loss(scores: Pointer, classes: int, labels: Pointer, rows: int) -> float:
    """Return the rows' loss, for scores that are logits. Each becomes the loss's slope by it."""
    loss = 0.0
    product = 1.0  # One logarithm serves many rows.
    for lane in range(rows):
        row = advance(scores, lane)
        highest = row[0]
        for label in range(1, classes):
            highest = max(highest, row[label * LANES])
        loss += highest - row[labels[lane] * LANES]
        norm = 0.0
        for label in range(classes):
            row[label * LANES] = math.exp(row[label * LANES] - highest)
            norm += row[label * LANES]
        for label in range(classes):
            truth = 1.0 if label == labels[lane] else 0.0
            row[label * LANES] = row[label * LANES] / norm - truth
        product /= norm
    return loss - math.log(product)


@step
def _probability_loss(scores: Pointer, classes: int, labels: Pointer, rows: int) -> float:
    """The same for scores that are the classes' probabilities."""
    product = 1.0
    for lane in range(rows):
        row = advance(scores, lane)
        right = row[labels[lane] * LANES]
        for label in range(classes):
            row[label * LANES] = 0
        product *= max(right, LEAST_PROBABILITY)
        if right > LEAST_PROBABILITY:
            row[labels[lane] * LANES] = -1 / right
    return -math.log(product)


@step
def _clear_spare_lanes(slopes: Pointer, classes: int, rows: int) -> None:
    """Keep the lanes that hold no row out of the gradient."""
    for lane in range(rows, LANES):
        for label in range(classes):
            slopes[label * LANES + lane] = 0


@step
def _start_adjoint(
    state: Pointer,
    size: int,
    outcomes: Pointer,
    table: Pointer,
    classes: int,
    slopes: Pointer,
    softmax: bool,
    by_table: Pointer,
) -> None:
    """Write the adjoint after the state and, with softmax, add to the gradient by the table."""
    for index in range(size):
        real, imaginary = get(state, index)
        probability = real * real + imaginary * imaginary
        entry = outcomes[index] * classes
        slope = spread(0.0)
        for label in range(classes):
            by_score = load(slopes, label * LANES)
            slope += by_score * table[entry + label]
            if softmax:
                by_table[entry + label] += total(by_score * probability)
        put(state, size + index, (real * slope, imaginary * slope))


@step
def _clear(start: Pointer, vectors: int) -> None:
    for index in range(vectors):
        store(start, index * LANES, spread(0.0))


@kernel
def evaluate(
    wanted: int,
    weights: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
    # One share of the rows:
    states: np.ndarray,
    data: np.ndarray,
    labels: np.ndarray,
    room: np.ndarray,
    # The circuit:
    layout_entries: np.ndarray,
    steps: np.ndarray,
    integers: np.ndarray,
    numbers: np.ndarray,
    factors: np.ndarray,
    bounds: np.ndarray,
    spans: np.ndarray,
    pieces: np.ndarray,
    generators: np.ndarray,
    nodes: np.ndarray,
    data_slots: np.ndarray,
    outcomes: np.ndarray,
) -> float:
    """Return the loss of some rows, summed, in nats.

    `out` starts as zeros. It gets the (rows, classes) scores if `wanted` is SCORES, and the gradient
    by the weights and then by the table if it is GRADIENT. `states` and `data` are in tiles, and
    `states` holds no amplitudes if the steps make the first state themselves.
    """
    layout = Layout(*to_fixed_tuple(layout_entries, _LAYOUT_SIZE))
    classes = layout.classes
    softmax = layout.softmax != 0
    size = layout.state_size
    shared_gates = layout.first_row_factor
    row_gates = layout.first_row_gate, layout.gate_count
    has_row_gates = layout.first_row_gate < layout.gate_count

    work = pointer(room)
    state = advance(work, layout.state_at)
    sums = advance(work, layout.sums_at)
    slots = advance(work, layout.slots_at)
    by_slot = advance(work, layout.by_slot_at)
    scores = advance(work, layout.scores_at)
    half_angles = advance(work, layout.half_angles_at)
    by_table = advance(pointer(out), len(weights))

    # Arguments that several calls have in common.
    registers = pointer(integers), pointer(numbers), work, advance(work, layout.spare_at), state
    rotations = pointer(factors), pointer(bounds)
    products = pointer(spans), pointer(pieces)
    readout = state, size, pointer(outcomes), pointer(table), classes, scores
    shared_tape = pointer(nodes), np.int64(0), layout.shared_nodes, slots
    row_tape = pointer(nodes), layout.shared_nodes, len(nodes), slots

    for weight in range(len(weights)):
        store(slots, (layout.first_weight + weight) * LANES, spread(weights[weight]))
    run_tape(*shared_tape)
    adjoint_gates.make_shared_gates(
        work, *rotations, shared_gates, layout.gate_count, slots, half_angles
    )
    if wanted == GRADIENT:
        _clear(sums, 4 * layout.gate_count)
        _clear(by_slot, layout.slot_count)

    loss = 0.0
    for tile in range(len(states)):
        first_row = tile * LANES
        rows = min(LANES, len(labels) - first_row)
        if has_row_gates:
            for column in range(len(data_slots)):
                values = load(pointer(data), (tile * len(data_slots) + column) * LANES)
                store(slots, data_slots[column] * LANES, values)
            run_tape(*row_tape)
            adjoint_gates.make_row_factors(
                work, *rotations, shared_gates, layout.first_row_gate, slots
            )
            adjoint_gates.make_row_gates(work, *products, *row_gates)
        if states.shape[1]:
            _copy(advance(pointer(states), tile * size * STRIDE), state, size)
        _run(pointer(steps), np.int64(0), layout.forward_steps, *registers, sums)
        _score(*readout)
        if wanted == SCORES:
            _write_scores(scores, classes, rows, advance(pointer(out), first_row * classes))
            continue

        tile_labels = advance(pointer(labels), first_row)
        if softmax:
            loss += _softmax_loss(scores, classes, tile_labels, rows)
        else:
            loss += _probability_loss(scores, classes, tile_labels, rows)
        if wanted == LOSS:
            continue

        _clear_spare_lanes(scores, classes, rows)
        _start_adjoint(*readout, softmax, by_table)
        _run(pointer(steps), layout.forward_steps, len(steps), *registers, sums)
        if has_row_gates:
            adjoint_gates.add_row_gradients(
                work, *products, pointer(generators), *row_gates, sums, by_slot
            )
            reverse_tape(*row_tape, by_slot)

    if wanted == GRADIENT:
        adjoint_gates.add_shared_gradients(*rotations, shared_gates, half_angles, sums, by_slot)
        reverse_tape(*shared_tape, by_slot)
        for weight in range(len(weights)):
            out[weight] = total(load(by_slot, (layout.first_weight + weight) * LANES))
    return loss
