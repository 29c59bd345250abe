"""What kernels are written with: three decorators, raw pointers, and vectors of floats.

A vector has as many lanes as one of the processor's registers holds of float32, so a vector of
float64 takes two registers. Vectors take +, −, * and /, with each other and with numbers. Spelling
them out keeps speed independent of the auto-vectoriser's choices, and compiles sooner.

An `@intrinsic` runs while a kernel compiles. It receives the types of its arguments, and returns
its signature and a function that writes its LLVM code. A kernel calls it without the first
argument, as in `load(start, index)`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from qcompile.engine.processor import REGISTERS
from qcompile.engine.vector_type import (
    FAST_MATH,
    INT32,
    VectorType,
    define_binary,
    emit_as_vector,
    emit_llvm_function,
    emit_load,
    emit_shuffle,
    emit_store,
    loaded_type,
)

LANES = REGISTERS.lanes
LANE_BITS = LANES.bit_length() - 1

# Inside a kernel these are numba's own types, which mypy cannot see.
Vector = Any
Pointer = Any
Lowering = tuple[Any, Callable[..., Any]]  # what an intrinsic returns

_FLOAT32_BIAS = 127
_FLOAT32_FRACTION_BITS = 23

# Kernels raise no errors and allocate nothing, so they do without numba's runtime.
_BARE = {"error_model": "numpy", "_nrt": False}
_NOT_FROM_PYTHON = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Decorate a function that Python calls, and that runs without the interpreter's lock.

    It is compiled on first use, and cached if numba finds a folder that it can write.
    """
    compiled = njit(nogil=True, **_BARE)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


# These decorate functions that only compiled code calls. An inlined one is copied into each caller.
# numba passes that setting on, so a step that an inlined function is first to call is copied too.
step = njit(**_BARE, **_NOT_FROM_PYTHON)
inlined = njit(**_BARE, **_NOT_FROM_PYTHON, forceinline=True)


def larger(left: Vector, right: Vector) -> Vector:
    """Return the larger of two values in each lane."""
    raise TypeError("only kernels can call this")


def smaller(left: Vector, right: Vector) -> Vector:
    """Return the smaller of two values in each lane."""
    raise TypeError("only kernels can call this")


def below(left: Vector, right: Vector) -> Vector:
    """Return 1 in the lanes where left < right, and 0 in the others."""
    raise TypeError("only kernels can call this")


def _emit_larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _emit_below(builder: Any, left: Any, right: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered("<", left, right), left.type)


define_binary(larger, _emit_larger)
define_binary(smaller, _emit_smaller)
define_binary(below, _emit_below)


@intrinsic
def pointer(typing: Any, array: Any) -> Lowering:
    """Return the address of an array's first element. Its indices are not checked or wrapped."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array_structure = context.make_array(array)
        return array_structure(context, builder, arguments[0]).data

    result = types.CPointer(array.dtype)
    return result(array), lower


@intrinsic
def advance(typing: Any, start: Any, count: Any) -> Lowering:
    """Return the address `count` elements after `start`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, offset = arguments
        return builder.gep(base, [offset])

    return start(start, types.intp), lower


@intrinsic
def load(typing: Any, start: Any, index: Any) -> Lowering:
    """Return a vector of the elements from `start[index]` on."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, offset = arguments
        return emit_load(builder, builder.gep(base, [offset]), LANES)

    result = loaded_type(start, LANES)
    return result(start, types.intp), lower


@intrinsic
def store(typing: Any, start: Any, index: Any, value: Any) -> Lowering:
    """Write a vector from `start[index]` on, rounded to the array's precision."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, offset, vector = arguments
        wanted = loaded_type(start, value.lanes)
        converted = emit_as_vector(context, builder, vector, value, wanted)
        emit_store(builder, builder.gep(base, [offset]), converted)

    return types.none(start, types.intp, value), lower


@intrinsic
def broadcast(typing: Any, value: Any) -> Lowering:
    """Return a vector with one float in every lane."""
    result = VectorType(value, LANES)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_as_vector(context, builder, arguments[0], value, result)

    return result(value), lower


@intrinsic
def like(typing: Any, start: Any, value: Any) -> Lowering:
    """Return a number or a vector as a vector with the precision of the array at `start`."""
    result = VectorType(start.dtype, LANES)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_as_vector(context, builder, arguments[1], value, result)

    return result(start, value), lower


@intrinsic
def negated(typing: Any, value: Any) -> Lowering:
    """Return a vector with the sign of each lane changed."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fneg(arguments[0], flags=FAST_MATH)

    return value(value), lower


@intrinsic
def rounded(typing: Any, value: Any) -> Lowering:
    """Return a vector with each lane rounded to the nearest whole number."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_llvm_function(builder, "rint", arguments[0])

    return value(value), lower


@intrinsic
def over_root(typing: Any, value: Any, square: Any) -> Lowering:
    """Return value / √square in each lane."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numerator, radicand = arguments
        return builder.fdiv(numerator, emit_llvm_function(builder, "sqrt", radicand))

    return value(value, square), lower


@intrinsic
def total(typing: Any, value: Any) -> Lowering:
    """Return the sum of a vector's lanes."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        while sums.type.count > 1:
            half = sums.type.count // 2
            lower_half = emit_shuffle(builder, sums, sums, range(half))
            upper_half = emit_shuffle(builder, sums, sums, range(half, 2 * half))
            sums = builder.fadd(lower_half, upper_half)
        return builder.extract_element(sums, INT32(0))

    return value.dtype(value), lower


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Lowering:
    """Return 2^exponent in each lane, for whole float32 exponents from −126 to 127."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # The exponent is written straight into the exponent field of a float with no fraction.
        floats = arguments[0]
        integers_type = ir.VectorType(INT32, LANES)
        bias = ir.Constant(integers_type, [_FLOAT32_BIAS] * LANES)
        shift = ir.Constant(integers_type, [_FLOAT32_FRACTION_BITS] * LANES)
        biased = builder.add(builder.fptosi(floats, integers_type), bias)
        return builder.bitcast(builder.shl(biased, shift), floats.type)

    return exponent(exponent), lower


def _transposing_shuffle(bit: int, side: int) -> list[int]:
    """Return the lanes that make row `side` (0 or 1) of a pair, in one round of a transposition.

    A round trades one bit of the lane's number for that bit of the row's number. Within a group
    of four lanes it takes every other one, and beyond that it moves whole groups. Either shuffle
    is a single instruction.
    """
    chosen = []
    if bit < 2:
        for group in range(0, LANES, 4):
            for row_start in (0, LANES):
                first = row_start + group + side
                chosen += [first, first + 2]
        return chosen
    for lane in range(LANES):
        source_row = (lane >> bit) & 1
        source_lane = (lane & ~(1 << bit)) | (side << bit)
        chosen.append(source_row * LANES + source_lane)
    return chosen


@intrinsic
def transpose(typing: Any, start: Any) -> Lowering:
    """Transpose, in place, the square of LANES vectors at `start`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = [builder.gep(arguments[0], [INT32(row * LANES)]) for row in range(LANES)]
        rows = [emit_load(builder, address, LANES) for address in addresses]
        for bit in range(LANE_BITS):
            distance = 1 << bit
            for low in range(LANES):
                if low & distance:
                    continue
                high = low + distance
                pair = rows[low], rows[high]
                rows[low] = emit_shuffle(builder, *pair, _transposing_shuffle(bit, side=0))
                rows[high] = emit_shuffle(builder, *pair, _transposing_shuffle(bit, side=1))
        for address, row in zip(addresses, rows, strict=True):
            emit_store(builder, address, row)

    return types.none(start), lower


@intrinsic
def prefetch(typing: Any, start: Any, index: Any) -> Lowering:
    """Ask for the cache line of `start[index]` to be brought to the second-level cache."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, offset = arguments
        address = builder.bitcast(builder.gep(base, [offset]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading = INT32(0)
        second_level = INT32(2)
        data_cache = INT32(1)
        builder.call(function, [address, for_reading, second_level, data_cache])

    return types.none(start, types.intp), lower
