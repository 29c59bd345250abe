"""Blocks: several vectors that a kernel treats as one long vector.

A block takes the arithmetic of any vector, and LLVM keeps it in as many registers as it has
vectors. The readout's matrix products hold five blocks of sums at a time, so the same source works
on a larger piece of the matrix where the processor has more registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from qcompile.engine.lanes import LANES, Lowering
from qcompile.engine.processor import REGISTERS
from qcompile.engine.vector_type import VectorType, emit_load, emit_shuffle, loaded_type

# Five blocks of sums, one of features and a vector of weights take 25 of 32 registers, or 13 of 16.
BLOCK_VECTORS = REGISTERS.number // 8
BLOCK_LANES = BLOCK_VECTORS * LANES

_FLOAT32_ALIGNMENT = 4


def _emit_joined(builder: Any, vectors: list[Any]) -> Any:
    """Emit vectors end to end as one. Their number is a power of two."""
    while len(vectors) > 1:
        lanes_of_both = range(2 * vectors[0].type.count)
        neighbours = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [emit_shuffle(builder, low, high, lanes_of_both) for low, high in neighbours]
    return vectors[0]


@intrinsic
def load_block(typing: Any, start: Any, index: Any) -> Lowering:
    """Return a block of consecutive elements, from `start[index]` on."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, offset = arguments
        return emit_load(builder, builder.gep(base, [offset]), BLOCK_LANES)

    result = loaded_type(start, BLOCK_LANES)
    return result(start, types.intp), lower


@intrinsic
def load_rows(typing: Any, start: Any, offsets: Any, index: Any) -> Lowering:
    """Return a block whose k-th vector is loaded from `start[offsets[k] + index]`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, row_offsets, column = arguments
        vectors = []
        for row in range(BLOCK_VECTORS):
            offset_address = builder.gep(row_offsets, [context.get_constant(types.intp, row)])
            row_start = builder.gep(base, [builder.load(offset_address)])
            vectors.append(emit_load(builder, builder.gep(row_start, [column]), LANES))
        return _emit_joined(builder, vectors)

    result = loaded_type(start, BLOCK_LANES)
    return result(start, offsets, types.intp), lower


@intrinsic
def repeated(typing: Any, vector: Any) -> Lowering:
    """Return a block whose vectors are all this one."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_joined(builder, [arguments[0]] * BLOCK_VECTORS)

    result = VectorType(vector.dtype, BLOCK_LANES)
    return result(vector), lower


@intrinsic
def add_totals(typing: Any, start: Any, block: Any) -> Lowering:
    """Add the sum of the block's k-th vector to `start[k]`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, sums = arguments
        # Each round adds the upper half of what is left of each vector to its lower half.
        half = LANES // 2
        while half:
            lanes = range(sums.type.count)
            lower_lanes = [lane for lane in lanes if not lane & half]
            upper_lanes = [lane for lane in lanes if lane & half]
            lower_halves = emit_shuffle(builder, sums, sums, lower_lanes)
            upper_halves = emit_shuffle(builder, sums, sums, upper_lanes)
            sums = builder.fadd(lower_halves, upper_halves)
            half //= 2
        address = builder.bitcast(base, ir.PointerType(sums.type))
        before = builder.load(address, align=_FLOAT32_ALIGNMENT)
        builder.store(builder.fadd(before, sums), address, align=_FLOAT32_ALIGNMENT)

    return types.none(start, block), lower
