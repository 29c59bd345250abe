"""Bit counting for the compiler's kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from qcompile.engine.lanes import Lowering


@intrinsic
def count_bits(typing: Any, value: Any) -> Lowering:
    return types.int64(types.int64), lambda c, builder, s, a: builder.ctpop(a[0])


@intrinsic
def lowest_bit(typing: Any, value: Any) -> Lowering:
    """The position of the lowest set bit."""
    return types.int64(types.int64), lambda c, builder, s, a: builder.cttz(a[0], ir.IntType(1)(0))
