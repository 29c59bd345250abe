"""Several vectors that the kernels treat as one long one. The readout's tile is five such blocks of sums.

A block takes the arithmetic of any vector, and LLVM keeps it in as many registers as it has vectors. So the same source
gives a larger tile on a processor with more registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from qcompile.engine.lanes import LANES, Lowering, VectorType, emit_load, emit_shuffle, loaded_type
from qcompile.engine.processor import REGISTERS

# Five blocks of sums, one of features and a vector of weights take 25 of 32 registers, or 13 of 16.
BLOCK_VECTORS = REGISTERS.number // 8
BLOCK_LANES = BLOCK_VECTORS * LANES


def _emit_joined(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        both = range(2 * vectors[0].type.count)
        vectors = [
            emit_shuffle(builder, *pair, both)
            for pair in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


@intrinsic
def load_block(typing: Any, start: Any, index: Any) -> Lowering:
    """A block of consecutive elements, from `start[index]` on."""
    block = loaded_type(start, BLOCK_LANES)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(arguments[0], [arguments[1]])
        return emit_load(builder, address, BLOCK_LANES)

    return block(start, types.intp), lower


@intrinsic
def load_rows(typing: Any, start: Any, offsets: Any, index: Any) -> Lowering:
    """A block whose k-th vector is loaded from `start[offsets[k] + index]`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = []
        for row in range(BLOCK_VECTORS):
            offset = builder.load(
                builder.gep(arguments[1], [context.get_constant(types.intp, row)])
            )
            row_start = builder.gep(arguments[0], [offset])
            vectors.append(emit_load(builder, builder.gep(row_start, [arguments[2]]), LANES))
        return _emit_joined(builder, vectors)

    return loaded_type(start, BLOCK_LANES)(start, offsets, types.intp), lower


@intrinsic
def repeated(typing: Any, vector: Any) -> Lowering:
    """A block whose vectors are all this one."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_joined(builder, [arguments[0]] * BLOCK_VECTORS)

    return VectorType(vector.dtype, BLOCK_LANES)(vector), lower


@intrinsic
def add_totals(typing: Any, start: Any, block: Any) -> Lowering:
    """Add the sum of the block's k-th vector to `start[k]`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[1]
        run = LANES // 2
        while (
            run
        ):  # Each round adds the upper half of what is left of each vector to its lower half.
            lanes = range(sums.type.count)
            lower_halves = emit_shuffle(
                builder, sums, sums, [lane for lane in lanes if not lane & run]
            )
            upper_halves = emit_shuffle(builder, sums, sums, [lane for lane in lanes if lane & run])
            sums = builder.fadd(lower_halves, upper_halves)
            run //= 2
        place = builder.bitcast(arguments[0], ir.PointerType(sums.type))
        builder.store(builder.fadd(builder.load(place, align=4), sums), place, align=4)

    return types.none(start, block), lower
