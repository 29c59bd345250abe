"""Emits LLVM code that converts between vectors of float32 and of float16.

numba has no float16, so it holds one as the bits of a uint16. Where the processor has no
instruction for the conversion, LLVM would call a library that numba does not load, and abort.
There the conversion is done on the bits. Values must be finite and within float16's range.
"""

from typing import Any

from llvmlite import ir

from qcompile.engine.processor import CONVERTS_HALVES

_INT16 = ir.IntType(16)
_INT32 = ir.IntType(32)
_FLOAT16 = ir.HalfType()
_FLOAT32 = ir.FloatType()

_DROPPED_BITS = 13  # of float32's 23-bit fraction
_BIAS_DIFFERENCE = 112  # between the two formats' exponents
_EXTRA_EXPONENT_BITS = 0b111 << 28  # the three that float32 has and float16 lacks
_SIGN_SHIFT = 16  # from float32's sign bit down to float16's
_HALF_SIGN = 1 << 15


def _filled(element: Any, value: float, lanes: int) -> Any:
    """Return a constant vector with the same value in every lane."""
    return ir.Constant(ir.VectorType(element, lanes), [value] * lanes)


def emit_from_halves(builder: Any, bits: Any) -> Any:
    """Emit the float32 values of a vector of float16, given as 16-bit integers."""
    lanes = bits.type.count
    floats_type = ir.VectorType(_FLOAT32, lanes)
    if CONVERTS_HALVES:
        halves = builder.bitcast(bits, ir.VectorType(_FLOAT16, lanes))
        return builder.fpext(halves, floats_type)

    # Extending the sign fills the exponent's extra bits with it too, and the mask clears those.
    extended = builder.sext(bits, ir.VectorType(_INT32, lanes))
    shifted = builder.shl(extended, _filled(_INT32, _DROPPED_BITS, lanes))
    masked = builder.and_(shifted, _filled(_INT32, ~_EXTRA_EXPONENT_BITS, lanes))
    wrongly_biased = builder.bitcast(masked, floats_type)
    return builder.fmul(wrongly_biased, _filled(_FLOAT32, 2.0**_BIAS_DIFFERENCE, lanes))


def emit_to_halves(builder: Any, floats: Any) -> Any:
    """Emit the nearest float16 to each lane of a vector of float32, as 16-bit integers."""
    lanes = floats.type.count
    result_type = ir.VectorType(_INT16, lanes)
    if CONVERTS_HALVES:
        halves = builder.fptrunc(floats, ir.VectorType(_FLOAT16, lanes))
        return builder.bitcast(halves, result_type)

    def integers(value: int) -> Any:
        return _filled(_INT32, value, lanes)

    rebiased = builder.fmul(floats, _filled(_FLOAT32, 2.0**-_BIAS_DIFFERENCE, lanes))
    bits = builder.bitcast(rebiased, ir.VectorType(_INT32, lanes))

    # Adding the last bit that is kept sends a tie to the even neighbour.
    truncated = builder.lshr(bits, integers(_DROPPED_BITS))
    last_kept_bit = builder.and_(truncated, integers(1))
    just_under_half = (1 << (_DROPPED_BITS - 1)) - 1
    rounding = builder.add(integers(just_under_half), last_kept_bit)
    magnitude = builder.lshr(builder.add(bits, rounding), integers(_DROPPED_BITS))

    upper_bits = builder.lshr(bits, integers(_SIGN_SHIFT))
    sign = builder.and_(upper_bits, integers(_HALF_SIGN))
    return builder.trunc(builder.or_(magnitude, sign), result_type)
