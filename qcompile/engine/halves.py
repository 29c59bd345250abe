"""Emits conversions between vectors of float32 and of float16, which numba holds as the bits of a uint16.

Where the processor has no instruction for them, LLVM would call a library that numba does not load, and abort. There
they are done on the bits. Values must be finite and within float16's range.
"""

from typing import Any

from llvmlite import ir

from qcompile.engine.processor import CONVERTS_HALVES

_DROPPED_BITS = 13  # of float32's 23-bit fraction
_BIAS_DIFFERENCE = 112  # between the two exponents
_HALF_SIGN = 1 << 15


def _filled(element: Any, value: float, count: int) -> Any:
    return ir.Constant(ir.VectorType(element, count), [value] * count)


def emit_from_halves(builder: Any, bits: Any) -> Any:
    """The float32 values of a vector of 16-bit integers."""
    count = bits.type.count
    floats = ir.VectorType(ir.FloatType(), count)
    if CONVERTS_HALVES:
        return builder.fpext(builder.bitcast(bits, ir.VectorType(ir.HalfType(), count)), floats)
    word = ir.IntType(32)
    # Extending the sign fills the exponent's three new bits with it too, and the mask clears those.
    shifted = builder.shl(
        builder.sext(bits, ir.VectorType(word, count)), _filled(word, _DROPPED_BITS, count)
    )
    placed = builder.and_(shifted, _filled(word, ~(0b111 << 28), count))
    return builder.fmul(
        builder.bitcast(placed, floats), _filled(ir.FloatType(), 2.0**_BIAS_DIFFERENCE, count)
    )


def emit_to_halves(builder: Any, floats: Any) -> Any:
    """A vector of float32, rounded to the nearest float16, as 16-bit integers."""
    count = floats.type.count
    shorts = ir.VectorType(ir.IntType(16), count)
    if CONVERTS_HALVES:
        return builder.bitcast(builder.fptrunc(floats, ir.VectorType(ir.HalfType(), count)), shorts)

    def words(value: int) -> Any:
        return _filled(ir.IntType(32), value, count)

    rebiased = builder.fmul(floats, _filled(ir.FloatType(), 2.0**-_BIAS_DIFFERENCE, count))
    bits = builder.bitcast(rebiased, words(0).type)
    is_odd = builder.and_(
        builder.lshr(bits, words(_DROPPED_BITS)), words(1)
    )  # A tie goes to the even neighbour.
    rounding = builder.add(words((1 << _DROPPED_BITS - 1) - 1), is_odd)
    size = builder.lshr(builder.add(bits, rounding), words(_DROPPED_BITS))
    sign = builder.and_(builder.lshr(bits, words(16)), words(_HALF_SIGN))
    return builder.trunc(builder.or_(size, sign), shorts)
