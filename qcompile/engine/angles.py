"""Turns a circuit's symbolic angles into columns of numbers, for all rows at once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterExpression

from qcompile.errors import InputError

# An expression in sympy's form. sympy is slow to import, and linear angles do without it.
Tree = Any
Evaluator = Callable[[np.ndarray], np.ndarray]

# Beyond this, the kernels' reduction of an angle to one turn loses digits.
_LARGEST_ANGLE = 1e8
# The functions that sympy and NumPy name differently.
_NUMPY_FUNCTIONS: dict[str, Any] = {
    "Add": np.add,
    "Mul": np.multiply,
    "Pow": np.power,
    "Abs": np.abs,
    "re": np.real,
    "im": np.imag,
}


class LinearForm(NamedTuple):
    """An angle as offset + Σ scale·column."""

    offset: float
    terms: list[tuple[int, float]]  # (column, scale)


class _Slopes(NamedTuple):
    """The slope of each expression by each parameter that occurs in it."""

    expressions: list[int]
    parameters: list[int]
    evaluate: Evaluator


def values_for(
    circuit: QuantumCircuit, parameters: Sequence[Parameter], values: np.ndarray
) -> np.ndarray:
    """Return the columns that a circuit needs, out of `values`, whose columns are `parameters`.

    The two can differ, since compiling can remove a parameter.
    """
    column_of = {parameter.name: column for column, parameter in enumerate(parameters)}
    needed = [column_of[parameter.name] for parameter in circuit.parameters]
    return values[:, needed]


class AngleColumns:
    """The columns of numbers in which every angle of a circuit is linear.

    The circuit's parameters come first. Each expression that `linear_form` finds not to be linear
    in them adds one more column, so ask for all forms before evaluating any values.

    Attributes
    ----------
    parameters
        The parameters of the first columns.
    expressions
        The expressions of the other columns.
    """

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = list(parameters)
        self.expressions: list[ParameterExpression] = []
        self._column_of = {parameter: column for column, parameter in enumerate(parameters)}
        self._largest_scale = 1.0

    def __len__(self) -> int:
        return len(self.parameters) + len(self.expressions)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the (rows, columns) float64 array for some (rows, parameters) values."""
        columns = values
        if self.expressions:
            columns = np.hstack([values, self._evaluate(values)])
        self.require_in_range(columns)
        return np.require(columns, np.float64, ["C", "W"])

    def linear_form(self, angle: ParameterExpression) -> LinearForm:
        """Return the angle as offset + Σ scale·column, with a new column if it needs one."""
        if isinstance(angle, Parameter):
            return LinearForm(0.0, [(self._column_of[angle], 1.0)])
        parameters = sorted(angle.parameters, key=self._column_of.__getitem__)
        try:
            scales = [float(angle.gradient(parameter)) for parameter in parameters]
            offset = float(angle.bind_all(dict.fromkeys(parameters, 0.0)))
        except TypeError, RuntimeError, ZeroDivisionError:
            # The slope depends on a parameter, or does not exist.
            new_column = len(self)
            self.expressions.append(angle)
            return LinearForm(0.0, [(new_column, 1.0)])
        if not np.isfinite(offset + sum(scales)):
            raise InputError(f"the circuit's angle {angle} is not a finite number")
        self._largest_scale = max(self._largest_scale, *map(abs, scales))
        columns = [self._column_of[parameter] for parameter in parameters]
        return LinearForm(offset, list(zip(columns, scales, strict=True)))

    def require_in_range(self, columns: np.ndarray) -> None:
        """Raise an `InputError` if these values would make an angle too large to be accurate."""
        if not columns.size:
            return
        largest_value = max(columns.max(), -columns.min())
        if largest_value * self._largest_scale > _LARGEST_ANGLE:
            raise InputError(
                f"an angle is beyond ±{_LARGEST_ANGLE:g} radians: scale the values down"
            )

    def gradient(self, values: np.ndarray, by_column: np.ndarray) -> np.ndarray:
        """Turn a (rows, columns) gradient at `values` into a (rows, parameters) one."""
        if not self.expressions:
            return by_column
        count = len(self.parameters)
        slopes = self._slopes
        result = by_column[:, :count].copy()
        # One row's Jacobian at a time, since those of all rows would be large, and nearly all 0.
        jacobian = np.zeros((len(self.expressions), count))
        with np.errstate(invalid="ignore"):
            for row, row_slopes in enumerate(slopes.evaluate(values)):
                jacobian[slopes.expressions, slopes.parameters] = row_slopes
                result[row] += by_column[row, count:] @ jacobian
        return result

    @cached_property
    def _evaluate(self) -> Evaluator:
        return evaluator(self.parameters, self.expressions)

    @cached_property
    def _slopes(self) -> _Slopes:
        numbers = []
        columns = []
        trees = []
        for number, expression in enumerate(self.expressions):
            for parameter in expression.parameters:
                numbers.append(number)
                columns.append(self._column_of[parameter])
                trees.append(_slope(expression, parameter))
        return _Slopes(numbers, columns, _unchecked_evaluator(self.parameters, trees))


class LinearAngles:
    """A function from rows of parameter values to the values of some symbolic angles."""

    def __init__(self, columns: AngleColumns, angles: Sequence[ParameterExpression]) -> None:
        forms = [columns.linear_form(angle) for angle in angles]
        self._columns = columns
        self._offsets = np.array([form.offset for form in forms])
        self._scales = np.zeros((len(columns), len(forms)))
        for angle, form in enumerate(forms):
            for column, scale in form.terms:
                self._scales[column, angle] = scale

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the (rows, angles) array for some (rows, parameters) values."""
        return self._columns(values) @ self._scales + self._offsets

    def gradient(self, values: np.ndarray, by_angle: np.ndarray) -> np.ndarray:
        """Turn a gradient by the angles into one by the parameters, row by row.

        Parameters
        ----------
        values
            The (rows, parameters) values at which the gradient was taken.
        by_angle
            The (rows, angles) gradient.

        Returns
        -------
        numpy.ndarray
            The (rows, parameters) gradient. Where an angle has no slope by a parameter, as
            w·arcsin(x) has none by x at 1, that parameter's entry alone is not finite.
        """
        # A product for each row, so that a row's rounding does not depend on the other rows.
        by_column = (self._scales @ by_angle[:, :, np.newaxis])[:, :, 0]
        return self._columns.gradient(values, by_column)


def tree_of(term: ParameterExpression | Tree | float) -> Tree:
    """Return a Qiskit expression or a number in sympy's form. A tree is returned as it is."""
    import sympy

    if isinstance(term, sympy.Basic):
        return term
    if not isinstance(term, ParameterExpression):
        return sympy.Float(term)
    if term.is_symbol():
        # Qiskit's own conversion may name a parameter that has cancelled, as w has in w − w + x.
        return sympy.Symbol(str(term))
    return term.sympify()


def with_real_symbols(tree: Tree, rewrite: Callable[[Tree], Tree]) -> Tree:
    """Return `rewrite(tree)`, worked out with sympy knowing that all parameters are real."""
    import sympy

    real = {symbol: sympy.Symbol(symbol.name, real=True) for symbol in tree.free_symbols}
    plain = {real_symbol: symbol for symbol, real_symbol in real.items()}
    return rewrite(tree.xreplace(real)).xreplace(plain)


def evaluator(
    parameters: Sequence[Parameter], expressions: Sequence[ParameterExpression | Tree]
) -> Evaluator:
    """Return a function from (rows, parameters) values to the (rows, expressions) values.

    That function raises an `InputError` if any value is not a finite real number.
    """
    unchecked = _unchecked_evaluator(parameters, [tree_of(term) for term in expressions])

    def evaluate(values: np.ndarray) -> np.ndarray:
        result = unchecked(values)
        if not np.isfinite(result).all():
            index, row = np.argwhere(~np.isfinite(result.T))[0]
            raise InputError(
                f"the angle {expressions[index]} is not a finite real number "
                f"for row {row} of the values"
            )
        return result

    return evaluate


def _unchecked_evaluator(parameters: Sequence[Parameter], trees: Sequence[Tree]) -> Evaluator:
    """Like `evaluator`, but its function gives NaN for what is not real, and raises nothing."""

    names = [parameter.name for parameter in parameters]

    def evaluate(values: np.ndarray) -> np.ndarray:
        columns = dict(zip(names, np.ascontiguousarray(values.T), strict=True))
        result = np.empty((len(trees), len(values)))
        with np.errstate(all="ignore"):
            for index, tree in enumerate(trees):
                value = np.real_if_close(_value_of(tree, columns))
                result[index] = np.nan if np.iscomplexobj(value) else value
        return result.T

    return evaluate


def _value_of(tree: Tree, columns: dict[str, np.ndarray]) -> Any:
    """Return the tree's value in each row, given each parameter's column by its name."""
    if tree.is_Symbol:
        return columns[tree.name]
    if tree.is_number:
        return float(tree) if tree.is_real else complex(tree)
    name = type(tree).__name__
    function = _NUMPY_FUNCTIONS.get(name) or getattr(np, name)
    result = _value_of(tree.args[0], columns)
    if len(tree.args) == 1:
        return function(result)
    for argument in tree.args[1:]:
        result = function(result, _value_of(argument, columns))
    return result


def _slope(expression: ParameterExpression, parameter: Parameter) -> Tree:
    """Return the expression's derivative by one of its parameters."""
    import sympy

    def derivative(tree: Tree) -> Tree:
        slope = tree.diff(sympy.Symbol(parameter.name, real=True))
        return slope.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)

    try:
        return tree_of(expression.gradient(parameter))
    except RuntimeError:  # Qiskit differentiates nothing that holds a sign().
        return with_real_symbols(tree_of(expression), derivative)
