"""A numba type of sixteen floats that move together, with the few operations that the kernels need.

LLVM maps it onto whatever the processor has: one AVX-512 register, two of AVX2 or four of NEON. Spelling the vectors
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

LANE_BITS = 4
LANES = 1 << LANE_BITS

# Inside a kernel these are numba's own types, which mypy cannot see.
Vector = Any
Pointer = Any
Lowering = tuple[Any, Callable[..., Any]]

_INT32 = ir.IntType(32)
_FUSABLE = ("contract", "nsz")


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use, and cached if numba finds a folder that it can write."""
    compiled = njit(nogil=True, error_model="numpy", _nrt=False)(function)  # Kernels allocate nothing.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


step = njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
inlined = njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


class VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes)))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    target = context.get_value_type(wanted)
    if not isinstance(given, VectorType):
        scalar = context.cast(builder, value, given, wanted.dtype)
        single = builder.insert_element(ir.Constant(target, ir.Undefined), scalar, _INT32(0))
        return _shuffle(builder, single, single, [0] * LANES)
    if given == wanted:
        return value
    return (builder.fpext if wanted.dtype.bitwidth > given.dtype.bitwidth else builder.fptrunc)(value, target)


def _call_llvm(builder: Any, name: str, arguments: list[Any], flags: tuple[str, ...] = ()) -> Any:
    vector = arguments[0].type
    suffix = f"v{LANES}f{32 if isinstance(vector.element, ir.FloatType) else 64}"
    signature = ir.FunctionType(vector, [vector] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments, fastmath=flags)


def _define_binary(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let `function` take two vectors, or a vector and a number. The result has the first vector's precision."""

    @type_callable(function)
    def _type(context: Any) -> Any:
        return lambda left, right: next((side for side in (left, right) if isinstance(side, VectorType)), None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair, signature.return_type) for pair in pairs))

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
        _define_binary(_function, lambda b, x, y, name=_instruction: getattr(b, name)(x, y, flags=_FUSABLE))  # type: ignore[misc]
_define_binary(larger, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define_binary(below, lambda b, x, y: b.uitofp(b.fcmp_ordered("<", x, y), x.type))
_define_binary(smaller, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


@intrinsic
def pointer(typing: Any, array: Any) -> Lowering:
    """The address of an array's first element. Indices into it are neither checked nor wrapped."""
    return types.CPointer(array.dtype)(array), lambda c, b, s, a: c.make_array(array)(c, b, a[0]).data


@intrinsic
def advance(typing: Any, start: Any, count: Any) -> Lowering:
    return start(start, types.intp), lambda c, b, s, a: b.gep(a[0], [a[1]])


def _address(builder: Any, start: Any, index: Any, element: Any) -> Any:
    return builder.bitcast(builder.gep(start, [index]), ir.VectorType(element, LANES).as_pointer())


@intrinsic
def load(typing: Any, start: Any, index: Any) -> Lowering:
    """Sixteen elements from `start[index]` on. numba has no float16, so uint16 stands for it, and loads as float32."""
    half = start.dtype == types.uint16
    result = VectorType(types.float32 if half else start.dtype)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(result)
        value = builder.load(
            _address(builder, arguments[0], arguments[1], ir.HalfType() if half else vector.element), align=2
        )
        return builder.fpext(value, vector) if half else value

    return result(start, types.intp), lower


@intrinsic
def store(typing: Any, start: Any, index: Any, value: Any) -> Lowering:
    """Write sixteen elements, rounding them to the array's precision."""
    half = start.dtype == types.uint16

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _as_vector(context, builder, arguments[2], value, VectorType(types.float32 if half else start.dtype))
        if half:
            vector = builder.fptrunc(vector, ir.VectorType(ir.HalfType(), LANES))
        builder.store(vector, _address(builder, arguments[0], arguments[1], vector.type.element), align=2)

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
    """The sum of the lanes, in an order that is the same on every processor."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while half := vector.type.count // 2:
            parts = (_shuffle(builder, vector, vector, range(first, first + half)) for first in (0, half))
            vector = builder.fadd(*parts)
        return builder.extract_element(vector, _INT32(0))

    return value.dtype(value), lower


@intrinsic
def add_totals(typing: Any, start: Any, four: Any) -> Lowering:
    """Add the sums of four vectors to start[0] to start[3]. They share the work, in the order that `total` has."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts, run = cgutils.unpack_tuple(builder, arguments[1]), LANES
        while run := run // 2:
            pairs = list(zip(parts[::2], parts[1::2], strict=False)) or [(parts[0], parts[0])]
            lanes = range(parts[0].type.count * min(2, len(parts)))
            halves = [[lane for lane in lanes if lane // run % 2 == side] for side in (0, 1)]
            parts = [builder.fadd(*(_shuffle(builder, *pair, half) for half in halves)) for pair in pairs]
        place = builder.bitcast(arguments[0], parts[0].type.as_pointer())
        builder.store(builder.fadd(builder.load(place, align=4), parts[0]), place, align=4)

    return types.none(start, four), lower


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Lowering:
    """2^exponent for whole float32 exponents from −126 to 127, by writing them into a float's exponent field."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(_INT32, LANES)
        biased = builder.add(builder.fptosi(arguments[0], integers), ir.Constant(integers, [127] * LANES))
        return builder.bitcast(builder.shl(biased, ir.Constant(integers, [23] * LANES)), arguments[0].type)

    return exponent(exponent), lower


@intrinsic
def transpose(typing: Any, start: Any) -> Lowering:
    """Transpose, in place, the 16 × 16 block at `start`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = context.get_value_type(start.dtype)
        places = [_address(builder, arguments[0], _INT32(row * LANES), element) for row in range(LANES)]
        rows = [builder.load(place, align=2) for place in places]
        for bit in range(LANE_BITS):  # Each round trades the lowest lane bit for one bit of the row number.
            for low in (row for row in range(LANES) if not row >> bit & 1):
                pair = rows[low], rows[low | 1 << bit]
                rows[low], rows[low | 1 << bit] = (_shuffle(builder, *pair, range(k, 2 * LANES, 2)) for k in (0, 1))
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place, align=2)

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
