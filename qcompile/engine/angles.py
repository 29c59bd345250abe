"""Turns parameter expressions into columns of numbers, for all rows at once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterExpression

from qcompile.errors import InputError

# Beyond this, the kernels' reduction of an angle to one turn loses digits.
_LARGEST_ANGLE = 1e8


def values_for(
    circuit: QuantumCircuit, parameters: Sequence[Parameter], values: np.ndarray
) -> np.ndarray:
    """The columns that a circuit needs, of values for `parameters`. Compiling can remove a parameter."""
    column_of = {parameter.name: column for column, parameter in enumerate(parameters)}
    return values[:, [column_of[parameter.name] for parameter in circuit.parameters]]


class AngleColumns:
    """The circuit's parameters, then one more column for each expression that is not linear in them."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self._columns: dict[Any, int] = {
            parameter: column for column, parameter in enumerate(parameters)
        }
        self.parameters = list(parameters)
        self.expressions: list[ParameterExpression] = []
        self._largest_scale = 1.0

    def __len__(self) -> int:
        return len(self.parameters) + len(self.expressions)

    def linear_form(self, angle: ParameterExpression) -> tuple[float, list[tuple[int, float]]]:
        """The angle as offset + Σ scale·column."""
        if isinstance(angle, Parameter):
            return 0.0, [(self._columns[angle], 1.0)]
        parameters = sorted(angle.parameters, key=self._columns.__getitem__)
        try:
            terms = [
                (self._columns[parameter], float(angle.gradient(parameter)))
                for parameter in parameters
            ]
            offset = float(angle.bind_all(dict.fromkeys(parameters, 0.0)))
        except (
            TypeError,
            RuntimeError,
            ZeroDivisionError,
        ):  # The slope depends on a parameter, or does not exist.
            self.expressions.append(angle)
            return 0.0, [(len(self) - 1, 1.0)]
        if not np.isfinite(offset + sum(scale for _, scale in terms)):
            raise InputError(f"the circuit's angle {angle} is not a finite number")
        self._largest_scale = max(self._largest_scale, *(abs(scale) for _, scale in terms))
        return offset, terms

    @cached_property
    def _evaluate(self) -> Callable[[np.ndarray], np.ndarray]:
        return evaluator(self.parameters, self.expressions)

    @cached_property
    def _slopes(self) -> Callable[[np.ndarray], np.ndarray]:
        slopes = [
            expression.gradient(parameter)
            for expression in self.expressions
            for parameter in self.parameters
        ]
        return evaluator(self.parameters, slopes)

    def gradient(self, values: np.ndarray, by_column: np.ndarray) -> np.ndarray:
        """From a gradient by the columns to one by the parameters, for one row of values."""
        if not self.expressions:
            return by_column
        count = len(self.parameters)
        return by_column[:count] + by_column[count:] @ self._slopes(values[None]).reshape(-1, count)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The (rows, columns) float64 array that the kernels read."""
        columns = np.hstack([values, self._evaluate(values)]) if self.expressions else values
        if (
            columns.size
            and max(columns.max(), -columns.min()) * self._largest_scale > _LARGEST_ANGLE
        ):
            raise InputError(
                f"an angle is beyond ±{_LARGEST_ANGLE:g} radians: scale the values down"
            )
        return np.require(columns, np.float64, ["C", "W"])


class LinearAngles:
    """A function from rows of values to the values of some symbolic angles."""

    def __init__(self, columns: AngleColumns, angles: Sequence[ParameterExpression]) -> None:
        forms = [columns.linear_form(angle) for angle in angles]
        self._columns, self._offsets = columns, np.array([offset for offset, _ in forms])
        self._scales = np.zeros((len(columns), len(forms)))
        for angle, (_, terms) in enumerate(forms):
            for column, scale in terms:
                self._scales[column, angle] = scale

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self._columns(values) @ self._scales + self._offsets

    def gradient(self, values: np.ndarray, by_angle: np.ndarray) -> np.ndarray:
        """From a gradient by the angles to one by the parameters, for one row of values."""
        return self._columns.gradient(values, self._scales @ by_angle)


def evaluator(
    parameters: Sequence[Parameter], expressions: Sequence[Any]
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from (rows, parameters) values to the (rows, expressions) values of the expressions."""
    import sympy

    column_of = {parameter.name: column for column, parameter in enumerate(parameters)}
    trees = [
        term.sympify() if isinstance(term, ParameterExpression) else sympy.Float(term)
        for term in expressions
    ]
    functions: dict[str, Any] = {
        "Add": np.add,
        "Mul": np.multiply,
        "Pow": np.power,
        "Abs": np.abs,
        "re": np.real,
        "im": np.imag,
    }

    def value_of(tree: Any, columns: np.ndarray) -> Any:
        if tree.is_Symbol:
            return columns[column_of[tree.name]]
        if tree.is_number:
            return float(tree) if tree.is_real else complex(tree)
        name = type(tree).__name__
        function = functions.get(name) or getattr(np, name)
        result, *others = (value_of(argument, columns) for argument in tree.args)
        for other in others:
            result = function(result, other)
        return result if others else function(result)

    def evaluate(values: np.ndarray) -> np.ndarray:
        columns, result = np.ascontiguousarray(values.T), np.empty((len(trees), len(values)))
        with np.errstate(all="ignore"):
            for index, tree in enumerate(trees):
                value = np.real_if_close(value_of(tree, columns))
                result[index] = np.nan if np.iscomplexobj(value) else value
        if not np.isfinite(result).all():
            index, row = np.argwhere(~np.isfinite(result))[0]
            raise InputError(
                f"the angle {expressions[index]} is not a finite real number for row {row} of the values"
            )
        return result.T

    return evaluate
