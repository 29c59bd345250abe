"""Bit counting for the compiler's kernels, each as one processor instruction."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from qcompile.engine.lanes import Lowering


@intrinsic
def count_bits(typing: Any, value: Any) -> Lowering:
    """Return the number of set bits in an integer."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


@intrinsic
def lowest_bit(typing: Any, value: Any) -> Lowering:
    """Return the position of an integer's lowest set bit, or 64 if it has none."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero_is_undefined = ir.IntType(1)(0)
        return builder.cttz(arguments[0], zero_is_undefined)

    return types.int64(types.int64), emit
