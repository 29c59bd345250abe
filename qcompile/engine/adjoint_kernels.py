"""The cross-entropy of a trainable circuit, and its gradient by an adjoint pass, in float64.

For each tile of rows the kernel runs the circuit, scores the outcomes, and starts the adjoint λ as
the slope of the loss by the state ψ. It then undoes the gates on λ, last first, and observes each
trained gate between λ and the ψ of that moment. `adjoint_program` writes the steps.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from qcompile.engine.adjoint_gates import (
    add_row_gradients,
    add_shared_gradients,
    make_row_factors,
    make_row_gates,
    make_shared_gates,
)
from qcompile.engine.adjoint_steps import copy_state, run_adjoint_steps
from qcompile.engine.amplitudes import STRIDE, get, put
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    advance,
    broadcast,
    inlined,
    kernel,
    load,
    pointer,
    step,
    store,
    total,
)
from qcompile.engine.tape_kernels import reverse_tape, run_tape

# What `evaluate` is asked for.
SCORES = 0
LOSS = 1
GRADIENT = 2

LEAST_PROBABILITY = 1e-10


class Sizes(NamedTuple):
    """How many there are of each thing."""

    classes: int
    amplitudes: int
    forward_steps: int
    steps: int
    inputs: int
    data_slots: int
    slots: int
    shared_nodes: int
    nodes: int
    shared_gates: int
    row_factors: int
    gates: int


class Places(NamedTuple):
    """Where each table and each part of the room starts."""

    # Among the integer tables:
    steps: int
    integers: int
    bounds: int
    spans: int
    pieces: int
    nodes: int
    data_slots: int
    outcomes: int
    # Among the float tables:
    numbers: int
    factors: int
    generators: int
    # In the room, which begins with the work array:
    state: int  # The adjoint follows it.
    spare: int
    sums: int
    slots: int
    by_slot: int
    scores: int
    half_angles: int


_SIZES = len(Sizes._fields)
_PLACES = len(Places._fields)
HEADER_SIZE = _SIZES + _PLACES


@inlined
def _score(
    state: Pointer, size: int, outcomes: Pointer, table: Pointer, classes: int, scores: Pointer
) -> None:
    """Write probabilities @ table, a vector for each class. `outcomes` has each amplitude's row.

    Three classes share a trip through the state. Any that are lacking repeat the last.
    """
    for first in range(0, classes, 3):
        second = min(first + 1, classes - 1)
        third = min(first + 2, classes - 1)
        first_score = second_score = third_score = broadcast(0.0)
        for index in range(size):
            real, imaginary = get(state, index)
            probability = real * real + imaginary * imaginary
            row = advance(table, outcomes[index] * classes)
            first_score += probability * row[first]
            second_score += probability * row[second]
            third_score += probability * row[third]
        store(scores, first * LANES, first_score)
        store(scores, second * LANES, second_score)
        store(scores, third * LANES, third_score)


@step
def _write_scores(scores: Pointer, classes: int, rows: int, out: Pointer) -> None:
    for lane in range(rows):
        for label in range(classes):
            out[lane * classes + label] = scores[label * LANES + lane]


@inlined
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


@inlined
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


@inlined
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
        slope = broadcast(0.0)
        for label in range(classes):
            by_score = load(slopes, label * LANES)
            slope += by_score * table[entry + label]
            if softmax:
                by_table[entry + label] += total(by_score * probability)
        put(state, size + index, (real * slope, imaginary * slope))


@inlined
def _clear(start: Pointer, floats: int) -> None:
    for index in range(floats):
        start[index] = 0


@kernel
def evaluate(
    wanted: int,
    weights: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
    softmax: bool,
    states: np.ndarray,
    data: np.ndarray,
    labels: np.ndarray,
    room: np.ndarray,
    integer_tables: np.ndarray,
    float_tables: np.ndarray,
) -> float:
    """Return the loss of some rows, summed, in nats.

    `out` starts as zeros. It gets the (rows, classes) scores if `wanted` is SCORES, and the
    gradient by the weights and then by the table if it is GRADIENT. `states` and `data` are in
    tiles, and `states` holds no amplitudes if the steps make the first state themselves.

    The circuit's tables come packed in two arrays, because each array that is passed slows a call.
    The integer one begins with the `Sizes` and the `Places`.
    """
    count = Sizes(*to_fixed_tuple(integer_tables[:_SIZES], _SIZES))
    at = Places(*to_fixed_tuple(integer_tables[_SIZES:HEADER_SIZE], _PLACES))
    integers, floats = pointer(integer_tables), pointer(float_tables)
    steps = advance(integers, at.steps)
    nodes = advance(integers, at.nodes)
    data_slots = advance(integers, at.data_slots)
    outcomes = advance(integers, at.outcomes)
    generators = advance(floats, at.generators)

    work = pointer(room)
    state = advance(work, at.state)
    spare = advance(work, at.spare)
    sums = advance(work, at.sums)
    slots = advance(work, at.slots)
    by_slot = advance(work, at.by_slot)
    scores = advance(work, at.scores)
    half_angles = advance(work, at.half_angles)
    by_table = advance(pointer(out), len(weights))

    # Arguments that several calls have in common.
    first_row_gate = count.shared_gates + count.row_factors
    row_gates = first_row_gate, count.gates
    rotations = advance(floats, at.factors), advance(integers, at.bounds)
    products = advance(integers, at.spans), advance(integers, at.pieces)
    for_steps = advance(integers, at.integers), advance(floats, at.numbers), work, spare, sums
    readout = state, count.amplitudes, outcomes, pointer(table), count.classes, scores
    shared_tape = nodes, np.int64(0), count.shared_nodes, slots
    row_tape = nodes, count.shared_nodes, count.nodes, slots

    for weight in range(len(weights)):
        store(slots, (count.inputs + weight) * LANES, broadcast(weights[weight]))
    run_tape(*shared_tape)
    make_shared_gates(work, *rotations, count.shared_gates, count.gates, slots, half_angles)
    if wanted == GRADIENT:
        _clear(sums, 2 * count.gates * STRIDE)
        _clear(by_slot, count.slots * LANES)

    loss = 0.0
    for tile in range(len(states)):
        first_row = tile * LANES
        rows = min(LANES, len(labels) - first_row)
        if count.row_factors:
            for column in range(count.data_slots):
                values = load(pointer(data), (tile * count.data_slots + column) * LANES)
                store(slots, data_slots[column] * LANES, values)
            run_tape(*row_tape)
            make_row_factors(work, *rotations, count.shared_gates, first_row_gate, slots)
            make_row_gates(work, *products, *row_gates)
        if states.shape[1]:
            first_state = advance(pointer(states), tile * count.amplitudes * STRIDE)
            copy_state(first_state, state, count.amplitudes)
        run_adjoint_steps(steps, np.int64(0), count.forward_steps, *for_steps)
        _score(*readout)
        if wanted == SCORES:
            tile_out = advance(pointer(out), first_row * count.classes)
            _write_scores(scores, count.classes, rows, tile_out)
            continue

        tile_labels = advance(pointer(labels), first_row)
        if softmax:
            loss += _softmax_loss(scores, count.classes, tile_labels, rows)
        else:
            loss += _probability_loss(scores, count.classes, tile_labels, rows)
        if wanted == LOSS:
            continue

        _clear_spare_lanes(scores, count.classes, rows)
        _start_adjoint(*readout, softmax, by_table)
        run_adjoint_steps(steps, count.forward_steps, count.steps, *for_steps)
        if count.row_factors:
            add_row_gradients(work, *products, generators, *row_gates, sums, by_slot)
            reverse_tape(*row_tape, by_slot)

    if wanted == GRADIENT:
        add_shared_gradients(*rotations, count.shared_gates, half_angles, sums, by_slot)
        reverse_tape(*shared_tape, by_slot)
        for weight in range(len(weights)):
            out[weight] = total(load(by_slot, (count.inputs + weight) * LANES))
    return loss
