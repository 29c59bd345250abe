"""The cross-entropy of a trainable circuit on fixed input states, and its gradient by an adjoint pass, in float64.

The state ψ and its adjoint λ lie one after the other, so that a single step undoes a gate on both.
"""

import math

import numpy as np

from qcompile.engine.amplitudes import STRIDE, Amplitude, add_times, conjugate, get, put
from qcompile.engine.fusion import Spin, spin_product
from qcompile.engine.kernels import FACTOR_SIZE, STEP_SIZE, is_odd, next_without, run_steps
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    advance,
    inlined,
    kernel,
    load,
    negated,
    pointer,
    spread,
    step,
    store,
    total,
)

OBSERVE_TURN, OBSERVE_PARITY = -1, -2
# The entries of `shape`.
FORWARD_STEPS, GATES, STATE_START, STATE_SIZE, SPARE_START, CLASSES, SOFTMAX = range(7)
SCORES, LOSS, GRADIENT = range(3)
LEAST_PROBABILITY = 1e-10

_product = inlined(spin_product)


@inlined
def _mix(factor: Pointer, rest: float, moved: float) -> Spin:
    return (
        complex(rest * factor[2] + moved * factor[6], rest * factor[3] + moved * factor[7]),
        complex(rest * factor[4] + moved * factor[8], rest * factor[5] + moved * factor[9]),
    )


@inlined
def _spread(value: complex) -> Amplitude:
    return spread(value.real), spread(value.imag)


@step
def _make_gates(
    work: Pointer, factors: Pointer, bounds: Pointer, gates: int, columns: Pointer, turns: Pointer
) -> None:
    """Each gate, the same in all lanes, and after them all their inverses. `turns` keeps the cosines and sines."""
    for gate in range(gates):
        product = 1 + 0j, 0j
        for index in range(bounds[gate], bounds[gate + 1]):
            factor = advance(factors, index * FACTOR_SIZE)
            half = columns[int(factor[0])] * factor[1] / 2 if factor[0] >= 0 else 0.0
            turns[2 * index], turns[2 * index + 1] = math.cos(half), math.sin(half)
            product = _product(_mix(factor, turns[2 * index], turns[2 * index + 1]), product)
        put(work, 2 * gate, _spread(product[0]))
        put(work, 2 * gate + 1, _spread(product[1]))
        put(work, 2 * (gates + gate), _spread(product[0].conjugate()))
        put(work, 2 * (gates + gate) + 1, _spread(-product[1]))


@step
def _observe(state: Pointer, size: int, mask: int, parity: bool, sums: Pointer) -> None:
    """Add to the two sums A and B for which Re⟨λ|M|ψ⟩ = Re(a·A + b·B), whatever gate M = (a, b) is."""
    adjoint, a, b = advance(state, size * STRIDE), get(sums, 0), get(sums, 1)
    index = 0
    while index < size:
        zero, zero_adjoint = get(state, index), get(adjoint, index)
        if parity:
            odd = is_odd(index & mask)
            a = add_times(
                a, zero_adjoint if odd else zero, conjugate(zero if odd else zero_adjoint)
            )
            index += 1
            continue
        one, one_adjoint = get(state, index + mask), get(adjoint, index + mask)
        a = add_times(add_times(a, conjugate(zero_adjoint), zero), one_adjoint, conjugate(one))
        b = add_times(
            add_times(b, conjugate(one_adjoint), zero), zero_adjoint, (negated(one[0]), one[1])
        )
        index = next_without(index, mask)
    put(sums, 0, a)
    put(sums, 1, b)


@step
def _add_angle_gradients(
    factors: Pointer, bounds: Pointer, gates: int, turns: Pointer, sums: Pointer, gradient: Pointer
) -> None:
    """With S the product of a gate's factors from F on, F's angle changes the gate by S·F⁻¹·F′·S⁻¹ times it."""
    for gate in range(gates):
        a, b = get(sums, 2 * gate), get(sums, 2 * gate + 1)
        first, second = complex(total(a[0]), total(a[1])), complex(total(b[0]), total(b[1]))
        later = 1 + 0j, 0j
        for index in range(bounds[gate + 1] - 1, bounds[gate] - 1, -1):
            factor, cosine, sine = (
                advance(factors, index * FACTOR_SIZE),
                turns[2 * index],
                turns[2 * index + 1],
            )
            changed, later = (
                _product(later, _mix(factor, -sine, cosine)),
                _product(later, _mix(factor, cosine, sine)),
            )
            change = _product(changed, (later[0].conjugate(), -later[1]))
            if factor[0] >= 0:
                gradient[int(factor[0])] += (
                    factor[1] * (change[0] * first + change[1] * second).real
                )


@step
def _score(state: Pointer, size: int, table: Pointer, classes: int, scores: Pointer) -> None:
    for label in range(classes):
        score = spread(0.0)
        for outcome in range(size):
            real, imaginary = get(state, outcome)
            score += (real * real + imaginary * imaginary) * table[outcome * classes + label]
        store(scores, label * LANES, score)


@step
def _to_slopes(scores: Pointer, classes: int, labels: Pointer, rows: int, softmax: bool) -> float:
    """Returns the rows' loss in nats, and leaves its slope by each score where that score was."""
    loss, product = 0.0, 1.0  # One logarithm serves many rows.
    for lane in range(LANES):
        row = advance(scores, lane)
        if lane < rows and softmax:
            highest, norm = row[0], 0.0
            for label in range(1, classes):
                highest = max(highest, row[label * LANES])
            loss += highest - row[labels[lane] * LANES]
            for label in range(classes):
                row[label * LANES] = math.exp(row[label * LANES] - highest)
                norm += row[label * LANES]
            for label in range(classes):
                row[label * LANES] = row[label * LANES] / norm - (label == labels[lane])
            product /= norm
            continue
        right = row[labels[lane] * LANES] if lane < rows else 1.0
        for label in range(classes):
            row[label * LANES] = 0
        product *= max(right, LEAST_PROBABILITY)
        if lane < rows and right > LEAST_PROBABILITY:
            row[labels[lane] * LANES] = -1 / right
    return loss - math.log(product)


@step
def _start_adjoint(
    state: Pointer,
    size: int,
    table: Pointer,
    classes: int,
    slopes: Pointer,
    softmax: bool,
    by_table: Pointer,
) -> None:
    for outcome in range(size):
        real, imaginary = get(state, outcome)
        slope = spread(0.0)
        for label in range(classes):
            slope += load(slopes, label * LANES) * table[outcome * classes + label]
            if softmax:
                by_table[outcome * classes + label] += total(
                    load(slopes, label * LANES) * (real * real + imaginary * imaginary)
                )
        put(state, size + outcome, (real * slope, imaginary * slope))


@kernel
def evaluate(
    wanted: int, columns: np.ndarray, table: np.ndarray, out: np.ndarray, states: np.ndarray, labels: np.ndarray,
    shape: np.ndarray, steps: np.ndarray, integers: np.ndarray, numbers: np.ndarray, factors: np.ndarray,
    bounds: np.ndarray, room: np.ndarray,
) -> float:  # fmt: skip
    """The summed loss in nats. `out` gets the (rows, classes) scores, or the gradient by the columns and the table."""
    gates, size, classes, softmax = (
        shape[GATES],
        shape[STATE_SIZE],
        shape[CLASSES],
        shape[SOFTMAX] != 0,
    )
    work, program = pointer(room), pointer(steps)
    state, spare = (
        advance(work, shape[STATE_START] * STRIDE),
        advance(work, shape[SPARE_START] * STRIDE),
    )
    sums = advance(spare, size * STRIDE)
    scores = advance(sums, 2 * gates * STRIDE)
    turns = advance(scores, classes * LANES)
    _make_gates(work, pointer(factors), pointer(bounds), gates, pointer(columns), turns)
    for index in range(2 * gates * STRIDE if wanted == GRADIENT else 0):
        sums[index] = 0
    loss, lane = 0.0, np.int64(-1)
    for tile in range(len(states)):
        rows = min(LANES, len(labels) - tile * LANES)
        for index in range(size):
            put(state, index, get(pointer(states), tile * size + index))
        run_steps(
            program,
            np.int64(0),
            shape[FORWARD_STEPS],
            pointer(integers),
            pointer(numbers),
            work,
            spare,
            lane,
        )
        _score(state, size, pointer(table), classes, scores)
        if wanted == SCORES:
            for index in range(rows * classes):
                out[tile * LANES * classes + index] = scores[
                    index % classes * LANES + index // classes
                ]
            continue
        loss += _to_slopes(scores, classes, advance(pointer(labels), tile * LANES), rows, softmax)
        if wanted == LOSS:
            continue
        _start_adjoint(
            state,
            size,
            pointer(table),
            classes,
            scores,
            softmax,
            advance(pointer(out), len(columns)),
        )
        for position in range(shape[FORWARD_STEPS], len(steps)):
            fields = advance(program, position * STEP_SIZE)
            if fields[0] < 0:
                _observe(
                    state,
                    size,
                    fields[3],
                    fields[0] == OBSERVE_PARITY,
                    advance(sums, 2 * fields[4] * STRIDE),
                )
            else:
                run_steps(
                    program,
                    position,
                    position + 1,
                    pointer(integers),
                    pointer(numbers),
                    work,
                    spare,
                    lane,
                )
    if wanted == GRADIENT:
        _add_angle_gradients(pointer(factors), pointer(bounds), gates, turns, sums, pointer(out))
    return loss
