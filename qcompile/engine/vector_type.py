"""Teaches numba a type for a vector of floats, and its arithmetic operators.

The functions named `emit_*` write LLVM code with an llvmlite builder while a kernel compiles.
`lanes` and `blocks` use them to define the operations that kernels call.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from qcompile.engine.halves import emit_from_halves, emit_to_halves

INT32 = ir.IntType(32)

# LLVM may fuse a multiplication with an addition and ignore the sign of zero. It may not reorder.
FAST_MATH = ("contract", "nsz")

_SMALLEST_ALIGNMENT = 2  # A vector may start at any element, and float16 takes two bytes.


class VectorType(types.Type):
    """numba's type for `lanes` floats of one precision, which LLVM keeps in vector registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    """Tells numba which LLVM type stands for a `VectorType`."""

    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def loaded_type(start: Any, lanes: int) -> VectorType:
    """Return the type of a vector that is loaded through a pointer of type `start`.

    numba has no float16, so uint16 stands for it, and loads as float32.
    """
    dtype = types.float32 if start.dtype == types.uint16 else start.dtype
    return VectorType(dtype, lanes)


def emit_shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """Emit a vector of chosen lanes. Those of `second` are numbered after those of `first`."""
    choice = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, choice)


def emit_as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    """Emit a value of the type `given` as a vector of the type `wanted`.

    A number goes into every lane, and a vector changes its precision.
    """
    llvm_type = context.get_value_type(wanted)
    if not isinstance(given, VectorType):
        number = context.cast(builder, value, given, wanted.dtype)
        blank = ir.Constant(llvm_type, ir.Undefined)
        in_first_lane = builder.insert_element(blank, number, INT32(0))
        return emit_shuffle(builder, in_first_lane, in_first_lane, [0] * wanted.lanes)
    if given == wanted:
        return value
    if wanted.dtype.bitwidth > given.dtype.bitwidth:
        return builder.fpext(value, llvm_type)
    return builder.fptrunc(value, llvm_type)


def emit_llvm_function(builder: Any, name: str, vector: Any) -> Any:
    """Emit a call of one of LLVM's own functions of a vector, such as "sqrt"."""
    bits = 32 if isinstance(vector.type.element, ir.FloatType) else 64
    full_name = f"llvm.{name}.v{vector.type.count}f{bits}"
    signature = ir.FunctionType(vector.type, [vector.type])
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, [vector])


def emit_load(builder: Any, address: Any, lanes: int) -> Any:
    """Emit a load of the vector that begins at an element's address."""
    stored_type = ir.VectorType(address.type.pointee, lanes)
    vector_address = builder.bitcast(address, stored_type.as_pointer())
    vector = builder.load(vector_address, align=_SMALLEST_ALIGNMENT)
    if isinstance(stored_type.element, ir.IntType):
        return emit_from_halves(builder, vector)
    return vector


def emit_store(builder: Any, address: Any, vector: Any) -> None:
    """Emit a store of a vector, beginning at an element's address."""
    if isinstance(address.type.pointee, ir.IntType):
        vector = emit_to_halves(builder, vector)
    vector_address = builder.bitcast(address, vector.type.as_pointer())
    builder.store(vector, vector_address, align=_SMALLEST_ALIGNMENT)


def define_binary(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let kernels call `function` with two vectors, or with a vector and a number.

    The result has the first vector's precision. `emit(builder, left, right)` writes its code,
    once both operands are vectors of that precision.
    """

    def result_type(left: Any, right: Any) -> VectorType | None:
        for operand in (left, right):
            if isinstance(operand, VectorType):
                return operand
        return None

    @type_callable(function)
    def _typer(context: Any) -> Any:
        return result_type

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (
            emit_as_vector(context, builder, value, given, signature.return_type)
            for value, given in zip(arguments, signature.args, strict=True)
        )
        return emit(builder, left, right)

    lower_builtin(function, VectorType, VectorType)(lower)
    lower_builtin(function, VectorType, types.Number)(lower)
    lower_builtin(function, types.Number, VectorType)(lower)


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    """Let Python's operators stand for one LLVM instruction on vectors."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=FAST_MATH)

    for function in operators:
        define_binary(function, emit)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv)
