"""Describes the classical side of control flow in plain values, with each bit given by its index."""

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


def classical_part(operation: Any, place: Mapping[Any, int]) -> Any:
    """What steers an instruction of control flow, as lists, numbers and text. `place` gives each bit's index."""
    if isinstance(operation, IfElseOp | WhileLoopOp):
        return _described(operation.condition, place)
    if isinstance(operation, ForLoopOp):
        return _described(operation.params[0], place)
    if isinstance(operation, SwitchCaseOp):
        cases = [values for values, _ in operation.cases_specifier()]
        return _described([operation.target, cases], place)
    if isinstance(operation, Store):
        return _described([operation.lvalue, operation.rvalue], place)
    return None


def _described(value: Any, place: Mapping[Any, int]) -> Any:
    if isinstance(value, Clbit):
        return {"bit": place[value]}
    if isinstance(value, ClassicalRegister | list | tuple | range):
        return [_described(item, place) for item in value]
    if isinstance(value, expr.Var):
        return {"variable": value.name} if value.standalone else _described(value.var, place)
    if isinstance(value, expr.Expr):
        parts = {
            name: _described(getattr(value, name), place)
            for name in _NODE_PARTS
            if hasattr(value, name)
        }
        return {"node": type(value).__name__, "type": str(value.type), **parts}
    if value is CASE_DEFAULT:
        return "default"
    return int(value) if hasattr(value, "__index__") else str(value)
