"""A numba type for the floats of one vector register, with the few operations that the kernels need.

A vector has as many lanes as a register holds of float32, so one of float64 takes two registers. Spelling the vectors
out keeps speed independent of the auto-vectoriser's choices, and compiles sooner.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from qcompile.engine.halves import emit_from_halves, emit_to_halves
from qcompile.engine.processor import REGISTERS

LANES = REGISTERS.lanes
LANE_BITS = LANES.bit_length() - 1

# Inside a kernel these are numba's own types, which mypy cannot see.
Vector = Any
Pointer = Any
Lowering = tuple[Any, Callable[..., Any]]

_INT32 = ir.IntType(32)
_FUSABLE = ("contract", "nsz")


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use, and cached if numba finds a folder that it can write."""
    compiled = njit(nogil=True, error_model="numpy", _nrt=False)(
        function
    )  # Kernels allocate nothing.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


step = njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
inlined = njit(
    error_model="numpy",
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    forceinline=True,
)


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def emit_shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """The chosen lanes of two vectors. Those of the second are numbered after those of the first."""
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
    )


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    target = context.get_value_type(wanted)
    if not isinstance(given, VectorType):
        scalar = context.cast(builder, value, given, wanted.dtype)
        single = builder.insert_element(ir.Constant(target, ir.Undefined), scalar, _INT32(0))
        return emit_shuffle(builder, single, single, [0] * wanted.lanes)
    if given == wanted:
        return value
    return (builder.fpext if wanted.dtype.bitwidth > given.dtype.bitwidth else builder.fptrunc)(
        value, target
    )


def _call_llvm(builder: Any, name: str, arguments: list[Any], flags: tuple[str, ...] = ()) -> Any:
    vector = arguments[0].type
    suffix = f"v{vector.count}f{32 if isinstance(vector.element, ir.FloatType) else 64}"
    signature = ir.FunctionType(vector, [vector] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments, fastmath=flags)


def _define_binary(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let `function` take two vectors, or a vector and a number. The result has the first vector's precision."""

    @type_callable(function)
    def _type(context: Any) -> Any:
        return lambda left, right: next(
            (side for side in (left, right) if isinstance(side, VectorType)), None
        )

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(
            builder, *(_as_vector(context, builder, *pair, signature.return_type) for pair in pairs)
        )

    for sides in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *sides)(lower)


def larger(left: Vector, right: Vector) -> Vector:
    raise TypeError("only kernels can call this")


def smaller(left: Vector, right: Vector) -> Vector:
    raise TypeError("only kernels can call this")


def below(left: Vector, right: Vector) -> Vector:
    """1 in the lanes where left < right, and 0 in the others."""
    raise TypeError("only kernels can call this")


for _functions, _instruction in (
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv,), "fdiv"),
):
    for _function in _functions:
        _define_binary(
            _function, lambda b, x, y, name=_instruction: getattr(b, name)(x, y, flags=_FUSABLE)
        )  # type: ignore[misc]
_define_binary(larger, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define_binary(below, lambda b, x, y: b.uitofp(b.fcmp_ordered("<", x, y), x.type))
_define_binary(smaller, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


@intrinsic
def pointer(typing: Any, array: Any) -> Lowering:
    """The address of an array's first element. Indices into it are neither checked nor wrapped."""
    return types.CPointer(array.dtype)(
        array
    ), lambda c, b, s, a: c.make_array(array)(c, b, a[0]).data


@intrinsic
def advance(typing: Any, start: Any, count: Any) -> Lowering:
    return start(start, types.intp), lambda c, b, s, a: b.gep(a[0], [a[1]])


def loaded_type(start: Any, lanes: int) -> VectorType:
    """What loading from an array gives. numba has no float16, so uint16 stands for it, and loads as float32."""
    return VectorType(types.float32 if start.dtype == types.uint16 else start.dtype, lanes)


def emit_load(builder: Any, address: Any, lanes: int) -> Any:
    """The vector that begins at an element's address."""
    stored = ir.VectorType(address.type.pointee, lanes)
    vector = builder.load(builder.bitcast(address, stored.as_pointer()), align=2)
    return emit_from_halves(builder, vector) if isinstance(stored.element, ir.IntType) else vector


def _emit_store(builder: Any, address: Any, vector: Any) -> None:
    if isinstance(address.type.pointee, ir.IntType):
        vector = emit_to_halves(builder, vector)
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=2)


@intrinsic
def load(typing: Any, start: Any, index: Any) -> Lowering:
    """A vector of the elements from `start[index]` on."""
    result = loaded_type(start, LANES)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_load(builder, builder.gep(arguments[0], [arguments[1]]), LANES)

    return result(start, types.intp), lower


@intrinsic
def store(typing: Any, start: Any, index: Any, value: Any) -> Lowering:
    """Write a vector from `start[index]` on, rounded to the array's precision."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _as_vector(context, builder, arguments[2], value, loaded_type(start, value.lanes))
        _emit_store(builder, builder.gep(arguments[0], [arguments[1]]), vector)

    return types.none(start, types.intp, value), lower


@intrinsic
def spread(typing: Any, value: Any) -> Lowering:
    """One float in every lane."""
    result = VectorType(value)
    return result(value), lambda c, b, s, a: _as_vector(c, b, a[0], value, result)


@intrinsic
def like(typing: Any, start: Any, value: Any) -> Lowering:
    """A number or a vector, as a vector with the precision of the array at `start`."""
    result = VectorType(start.dtype)
    return result(start, value), lambda c, b, s, a: _as_vector(c, b, a[1], value, result)


@intrinsic
def negated(typing: Any, value: Any) -> Lowering:
    return value(value), lambda c, b, s, a: b.fneg(a[0], flags=_FUSABLE)


@intrinsic
def rounded(typing: Any, value: Any) -> Lowering:
    return value(value), lambda c, b, s, a: _call_llvm(b, "rint", a)


@intrinsic
def over_root(typing: Any, value: Any, square: Any) -> Lowering:
    """value / √square."""
    return value(value, square), lambda c, b, s, a: b.fdiv(a[0], _call_llvm(b, "sqrt", [a[1]]))


@intrinsic
def total(typing: Any, value: Any) -> Lowering:
    """The sum of the lanes."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while half := vector.type.count // 2:
            parts = (
                emit_shuffle(builder, vector, vector, range(first, first + half))
                for first in (0, half)
            )
            vector = builder.fadd(*parts)
        return builder.extract_element(vector, _INT32(0))

    return value.dtype(value), lower


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Lowering:
    """2^exponent for whole float32 exponents from −126 to 127, by writing them into a float's exponent field."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(_INT32, LANES)
        biased = builder.add(
            builder.fptosi(arguments[0], integers), ir.Constant(integers, [127] * LANES)
        )
        return builder.bitcast(
            builder.shl(biased, ir.Constant(integers, [23] * LANES)), arguments[0].type
        )

    return exponent(exponent), lower


def _traded(bit: int, side: int) -> list[int]:
    """The shuffle that trades one bit of the lane number for that bit of the row number, for row `side` of a pair.

    Within four lanes it takes every other one, and beyond them it moves whole groups. Each is one instruction.
    """
    if bit < 2:
        return [
            row + group + lane
            for group in range(0, LANES, 4)
            for row in (0, LANES)
            for lane in (side, side + 2)
        ]
    return [(lane >> bit & 1) * LANES + (lane & ~(1 << bit) | side << bit) for lane in range(LANES)]


@intrinsic
def transpose(typing: Any, start: Any) -> Lowering:
    """Transpose, in place, the square of as many vectors as lanes at `start`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = [builder.gep(arguments[0], [_INT32(row * LANES)]) for row in range(LANES)]
        rows = [emit_load(builder, place, LANES) for place in places]
        for bit in range(LANE_BITS):
            for low in (row for row in range(LANES) if not row >> bit & 1):
                pair = rows[low], rows[low | 1 << bit]
                rows[low], rows[low | 1 << bit] = (
                    emit_shuffle(builder, *pair, _traded(bit, side)) for side in (0, 1)
                )
        for row, place in zip(rows, places, strict=True):
            _emit_store(builder, place, row)

    return types.none(start), lower


@intrinsic
def prefetch(typing: Any, start: Any, index: Any) -> Lowering:
    """Ask for the cache line of `start[index]` to be brought to the second-level cache."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])

    return types.none(start, types.intp), lower
