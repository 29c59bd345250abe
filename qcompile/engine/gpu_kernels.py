"""The steps of a lowered program on a GPU, where each row has a complex work array and a team of threads.

A team is one block, which runs many steps in a launch, or several blocks, which run one.
"""

import math

from numba import cuda

from qcompile.engine.kernels import FILL, JOIN, PARITY, PERMUTE, SCALE, SCALE_BY, TURN, TURN_TWO
from qcompile.gpu import MOST_THREADS, GpuArray, inlined, kernel

# Threads cannot multiply by a matrix in place, so DENSE is two steps: into the spare register, and back.
MULTIPLY, COPY_BACK = -1, -2


@inlined
def _without(number: int, mask: int) -> int:
    """The `number`-th index that has none of the mask's bits."""
    while mask:
        number += number & -(mask & -mask)
        mask &= mask - 1
    return number


@inlined
def _turned(a: complex, b: complex, zero: complex, one: complex) -> tuple[complex, complex]:
    return a * zero - b.conjugate() * one, b * zero + a.conjugate() * one


@kernel
def make_gates(columns: GpuArray, scales: GpuArray, spins: GpuArray, bounds: GpuArray, work: GpuArray) -> None:
    """Multiply out each one-qubit gate's factors, in float64. `scales` has each factor's column and scale."""
    row = cuda.blockIdx.x
    for gate in range(cuda.threadIdx.x, len(bounds) - 1, cuda.blockDim.x):
        zero, one = 1 + 0j, 0j
        for factor in range(bounds[gate], bounds[gate + 1]):
            half = 0.0 if scales[factor, 0] < 0 else columns[row, int(scales[factor, 0])] * scales[factor, 1] / 2
            cosine, sine = math.cos(half), math.sin(half)
            a = cosine * spins[factor, 0] + sine * spins[factor, 2]
            zero, one = _turned(a, cosine * spins[factor, 1] + sine * spins[factor, 3], zero, one)
        work[row, 2 * gate], work[row, 2 * gate + 1] = zero, one


@inlined
def _turn_two(work: GpuArray, index: int, bit: int, gate: int, other_bit: int, other_gate: int) -> None:
    other = index + other_bit
    a, b = _turned(work[2 * gate], work[2 * gate + 1], work[index], work[index + bit])
    c, d = _turned(work[2 * gate], work[2 * gate + 1], work[other], work[other + bit])
    first, second = work[2 * other_gate], work[2 * other_gate + 1]
    work[index], work[other] = _turned(first, second, a, c)
    work[index + bit], work[other + bit] = _turned(first, second, b, d)


@kernel
def run_steps(
    steps: GpuArray, first: int, last: int, integers: GpuArray, numbers: GpuArray, spare: int, rows: GpuArray
) -> None:
    work = rows[cuda.blockIdx.x]
    member, team = cuda.blockIdx.y * cuda.blockDim.x + cuda.threadIdx.x, cuda.gridDim.y * cuda.blockDim.x
    for position in range(first, last):
        code, start, size = steps[position, 0], steps[position, 1], steps[position, 2]
        a, b, c, d = steps[position, 3], steps[position, 4], steps[position, 5], steps[position, 6]
        bases = max(1, size >> cuda.popc(a))  # for the steps whose `a` is a mask
        base_bits = cuda.popc(bases - 1)
        if code == JOIN:
            for index in range(member, size, team):
                work[start + index] = work[c + (index >> cuda.popc(b - 1))] * work[a + (index & b - 1)]
        elif code == TURN:
            for number in range(member, size // 2, team):
                index = start + _without(number, a)
                work[index], work[index + a] = _turned(work[2 * b], work[2 * b + 1], work[index], work[index + a])
        elif code == TURN_TWO:
            for number in range(member, size // 4, team):
                _turn_two(work, start + _without(number, a | c), a, b, c, d)
        elif code == PARITY:
            for index in range(member, size, team):
                work[start + index] *= work[2 * b].conjugate() if cuda.popc(index & a) & 1 else work[2 * b]
        elif code == FILL:
            for index in range(member, size, team):
                work[start + index] = 1
        else:  # Each of `c` entries, at each base.
            for number in range(member, bases * c, team):
                # Neighbouring threads take neighbouring amplitudes.
                which, entry = divmod(number, c) if a & 1 else (number & bases - 1, number >> base_bits)
                base = start + _without(which, a)
                if code == SCALE:
                    work[base + integers[b + entry]] *= numbers[d // 2 + entry]
                elif code == SCALE_BY:
                    work[base + integers[b + entry]] *= work[d + entry]
                elif code == PERMUTE:
                    low, high = base + integers[b + 2 * entry], base + integers[b + 2 * entry + 1]
                    work[low], work[high] = work[high], work[low]
                elif code == MULTIPLY:
                    value = numbers[d // 2 + entry * c] * work[base + integers[b]]
                    for source in range(1, c):
                        value += numbers[d // 2 + entry * c + source] * work[base + integers[b + source]]
                    work[spare + number] = value
                else:
                    work[base + integers[b + entry]] = work[spare + number]
        cuda.syncthreads()


@kernel
def read(rows: GpuArray, start: int, size: int, sources: GpuArray, summed: int, out: GpuArray) -> None:
    """Write each outcome, the sum over its `summed` sources. Dividing by the norm removes rounding's drift."""
    work, member, team = rows[cuda.blockIdx.x], cuda.threadIdx.x, cuda.blockDim.x
    norms = cuda.shared.array(MOST_THREADS, "float64")
    norm = 0.0
    for index in range(start + member, start + size, team):
        norm += work[index].real * work[index].real + work[index].imag * work[index].imag
    norms[member], half = norm, team // 2
    cuda.syncthreads()
    while half:
        if member < half:
            norms[member] += norms[member + half]
        half //= 2
        cuda.syncthreads()
    scale = 1 / norms[0]
    for outcome in range(member, size // summed, team):
        value = 0.0
        for entry in range(outcome * summed, (outcome + 1) * summed):
            amplitude = work[start + sources[entry]]
            value += amplitude.real * amplitude.real + amplitude.imag * amplitude.imag
        out[cuda.blockIdx.x, outcome] = value * scale
