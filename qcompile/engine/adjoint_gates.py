"""Kernels that make the one-qubit gates of a trainable circuit, and the gradient of their angles.

A gate is the pair (a, b) of the matrix [[a, −b*], [b, a*]], and a product of factors, each of
which is a rotation by one column. Gates are numbered in three groups:

- shared gates, which are the same for all rows and are made once a call;
- row factors, each a single rotation that differs from row to row;
- row gates, which are products of pieces. A piece is a shared gate or a row factor.

Gate g lies in amplitudes 2g and 2g + 1 of the work array, and the inverses follow all the gates.

A gate's `sums` are the numbers A and B for which Re⟨λ|M|ψ⟩ = Re(a·A + b·B), whatever gate
M = (a, b) is, where ψ is the state and λ its adjoint just after the gate. Those of a shared gate
add up over all tiles, so its chain rule too is worked out once a call.
"""

import math

from qcompile.engine.amplitudes import (
    Amplitude,
    Pair,
    conjugate,
    cosine_and_sine,
    get,
    put,
    turned,
)
from qcompile.engine.fusion import Spin, spin_product
from qcompile.engine.kernels import FACTOR_SIZE
from qcompile.engine.lanes import (
    LANES,
    Pointer,
    Vector,
    advance,
    broadcast,
    inlined,
    load,
    negated,
    step,
    store,
    total,
)

# A row gate's span is (first piece, first piece that depends on a weight, end) in the pieces.
SPAN_SIZE = 3
# A piece is (gate, slot). The slot is that of its angle, or else one of these two marks.
PIECE_SIZE = 2
SHARED_PIECE = -1
DATA_PIECE = -2
# A piece's generator G is the gate for which its derivative by its slot is G/2 times itself. It is
# given as (Im a, Re b, Im b), since Re a is 0.
GENERATOR_SIZE = 3

_product = inlined(spin_product)


@inlined
def _get_pair(pairs: Pointer, index: int) -> Pair:
    return get(pairs, 2 * index), get(pairs, 2 * index + 1)


@inlined
def _put_pair(pairs: Pointer, index: int, pair: Pair) -> None:
    put(pairs, 2 * index, pair[0])
    put(pairs, 2 * index + 1, pair[1])


@inlined
def _in_all_lanes(value: complex) -> Amplitude:
    return broadcast(value.real), broadcast(value.imag)


@inlined
def _inverse(gate: Pair) -> Pair:
    a, b = gate
    return conjugate(a), (negated(b[0]), negated(b[1]))


@inlined
def _weighted(factor: Pointer, rest: Vector, moved: Vector) -> Pair:
    """Return a factor's two constant gates, weighted by two numbers or vectors, and added."""
    a = rest * factor[2] + moved * factor[6], rest * factor[3] + moved * factor[7]
    b = rest * factor[4] + moved * factor[8], rest * factor[5] + moved * factor[9]
    return a, b


@inlined
def _weighted_spin(factor: Pointer, rest: float, moved: float) -> Spin:
    a, b = _weighted(factor, rest, moved)
    return complex(a[0], a[1]), complex(b[0], b[1])


@step
def make_shared_gates(
    work: Pointer,
    factors: Pointer,
    bounds: Pointer,
    count: int,
    gate_count: int,
    slots: Pointer,
    half_angles: Pointer,
) -> None:
    """Write the first `count` gates and their inverses, the same in all lanes.

    `half_angles` keeps the cosine and sine of each factor for `add_shared_gradients`.
    """
    for gate in range(count):
        product = 1 + 0j, 0j
        for index in range(bounds[gate], bounds[gate + 1]):
            factor = advance(factors, index * FACTOR_SIZE)
            column = int(factor[0])
            half_angle = slots[column * LANES] * factor[1] / 2 if column >= 0 else 0.0
            cosine, sine = math.cos(half_angle), math.sin(half_angle)
            half_angles[2 * index] = cosine
            half_angles[2 * index + 1] = sine
            product = _product(_weighted_spin(factor, cosine, sine), product)
        value = _in_all_lanes(product[0]), _in_all_lanes(product[1])
        _put_pair(work, gate, value)
        _put_pair(work, gate_count + gate, _inverse(value))


@step
def add_shared_gradients(
    factors: Pointer,
    bounds: Pointer,
    count: int,
    half_angles: Pointer,
    sums: Pointer,
    by_slot: Pointer,
) -> None:
    """Add the gradient by the angles of the first `count` gates to the first lane of `by_slot`.

    With S the product of a gate's factors from F on, F's angle changes the gate by S·F⁻¹·F′·S⁻¹
    times it.
    """
    for gate in range(count):
        a_sums, b_sums = _get_pair(sums, gate)
        a_sum = complex(total(a_sums[0]), total(a_sums[1]))
        b_sum = complex(total(b_sums[0]), total(b_sums[1]))
        later = 1 + 0j, 0j
        for index in range(bounds[gate + 1] - 1, bounds[gate] - 1, -1):
            factor = advance(factors, index * FACTOR_SIZE)
            cosine, sine = half_angles[2 * index], half_angles[2 * index + 1]
            changed = _product(later, _weighted_spin(factor, -sine, cosine))
            later = _product(later, _weighted_spin(factor, cosine, sine))
            change = _product(changed, (later[0].conjugate(), -later[1]))
            column = int(factor[0])
            if column >= 0:
                slope = (change[0] * a_sum + change[1] * b_sum).real
                by_slot[column * LANES] += factor[1] * slope


@step
def make_row_factors(
    work: Pointer, factors: Pointer, bounds: Pointer, first: int, last: int, slots: Pointer
) -> None:
    """Write the gates from `first` up to `last`, each a single rotation, for the rows in hand."""
    for gate in range(first, last):
        factor = advance(factors, bounds[gate] * FACTOR_SIZE)
        half_angle = load(slots, int(factor[0]) * LANES) * (factor[1] / 2)
        cosine, sine = cosine_and_sine(half_angle)
        _put_pair(work, gate, _weighted(factor, cosine, sine))


@step
def make_row_gates(
    work: Pointer, spans: Pointer, pieces: Pointer, first: int, gate_count: int
) -> None:
    """Multiply out the pieces of each gate from `first` on, and write its inverse too."""
    for gate in range(first, gate_count):
        span = advance(spans, (gate - first) * SPAN_SIZE)
        product = _get_pair(work, pieces[span[0] * PIECE_SIZE])
        for piece in range(span[0] + 1, span[2]):
            later = _get_pair(work, pieces[piece * PIECE_SIZE])
            product = turned(later, product[0], product[1])
        _put_pair(work, gate, product)
        _put_pair(work, gate_count + gate, _inverse(product))


@inlined
def _before(gate: Pair, x: Vector, y: Vector, z: Vector) -> tuple[Vector, Vector, Vector]:
    """Return the sums (Im A, Re B, Im B) before a gate, from those after it.

    They are a Bloch vector, which the gate rotates. So this is the usual v + 2·(s·t + t × q) with
    t = v × q, for the quaternion (s, q).
    """
    (s, qx), (qy, qz) = gate
    qy = negated(qy)  # The sums are conjugates, so Re B has the opposite sign to the other two.
    tx = y * qz - z * qy
    ty = z * qx - x * qz
    tz = x * qy - y * qx
    return (
        x + (s * tx + ty * qz - tz * qy) * 2.0,
        y + (s * ty + tz * qx - tx * qz) * 2.0,
        z + (s * tz + tx * qy - ty * qx) * 2.0,
    )


@step
def add_row_gradients(
    work: Pointer,
    spans: Pointer,
    pieces: Pointer,
    generators: Pointer,
    first: int,
    gate_count: int,
    sums: Pointer,
    by_slot: Pointer,
) -> None:
    """Empty the sums of each gate from `first` on, and carry them back through its pieces.

    A shared piece adds them to its own sums. A row factor adds to the gradient by its angle.
    """
    zero = broadcast(0.0), broadcast(0.0)
    for gate in range(first, gate_count):
        span = advance(spans, (gate - first) * SPAN_SIZE)
        (_, x), (y, z) = _get_pair(sums, gate)
        _put_pair(sums, gate, (zero, zero))
        for piece in range(span[2] - 1, span[1] - 1, -1):
            piece_gate = pieces[piece * PIECE_SIZE]
            slot = pieces[piece * PIECE_SIZE + 1]
            if slot == SHARED_PIECE:
                a, b = _get_pair(sums, piece_gate)
                _put_pair(sums, piece_gate, ((a[0], a[1] + x), (b[0] + y, b[1] + z)))
            elif slot != DATA_PIECE:
                generator = advance(generators, piece * GENERATOR_SIZE)
                slope = y * generator[1] - x * generator[0] - z * generator[2]
                store(by_slot, slot * LANES, load(by_slot, slot * LANES) + slope)
            if piece > span[1]:
                x, y, z = _before(_get_pair(work, piece_gate), x, y, z)
