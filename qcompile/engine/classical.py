"""Describes the classical side of control flow in plain values, so that it can be hashed."""

from collections.abc import Mapping
from typing import Any

from qiskit.circuit import (
    CASE_DEFAULT,
    ClassicalRegister,
    Clbit,
    ForLoopOp,
    IfElseOp,
    Store,
    SwitchCaseOp,
    WhileLoopOp,
)
from qiskit.circuit.classical import expr

# Between them, these hold all the parts of every kind of node in a classical expression.
_NODE_PARTS = (
    "op",
    "operand",
    "left",
    "right",
    "target",
    "index",
    "value",
    "start",
    "stop",
    "step",
)


def classical_part(operation: Any, bit_indices: Mapping[Any, int]) -> Any:
    """Return what steers an instruction of control flow, in values that JSON can hold.

    Parameters
    ----------
    operation
        An if, while, for, switch or store instruction. Any other gives None.
    bit_indices
        The index of each bit that the instruction can name, which stands for that bit.
    """
    if isinstance(operation, IfElseOp | WhileLoopOp):
        return _as_plain_value(operation.condition, bit_indices)
    if isinstance(operation, ForLoopOp):
        counter_values = operation.params[0]
        return _as_plain_value(counter_values, bit_indices)
    if isinstance(operation, SwitchCaseOp):
        cases = [values for values, _block in operation.cases_specifier()]
        return _as_plain_value([operation.target, cases], bit_indices)
    if isinstance(operation, Store):
        return _as_plain_value([operation.lvalue, operation.rvalue], bit_indices)
    return None


def _as_plain_value(value: Any, bit_indices: Mapping[Any, int]) -> Any:
    """Turn bits, registers, expressions and constants into lists, dicts, numbers and text."""
    if isinstance(value, Clbit):
        return {"bit": bit_indices[value]}
    if isinstance(value, ClassicalRegister | list | tuple | range):
        return [_as_plain_value(item, bit_indices) for item in value]
    if isinstance(value, expr.Var):
        if value.standalone:
            return {"variable": value.name}
        return _as_plain_value(value.var, bit_indices)  # It wraps a bit or a register.
    if isinstance(value, expr.Expr):
        node = {"node": type(value).__name__, "type": str(value.type)}
        for part in _NODE_PARTS:
            if hasattr(value, part):
                node[part] = _as_plain_value(getattr(value, part), bit_indices)
        return node
    if value is CASE_DEFAULT:
        return "default"
    is_whole_number = hasattr(value, "__index__")
    return int(value) if is_whole_number else str(value)
