"""Writes the angles that are not linear as a tape of arithmetic, which `tape_kernels` runs.

Every value has a numbered slot. The first slots are the columns of an `AngleColumns`: the inputs,
the weights and the expressions. Constants and intermediate values follow. Each part of an
expression is computed as rarely as it can be:

- a part without weights once for all, by NumPy, as a column of data;
- a part without inputs once a call, by a shared node;
- a part with both once a tile of rows, by a row node.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from qiskit.circuit import ParameterExpression

from qcompile.engine import tape_kernels
from qcompile.engine.angles import AngleColumns, Tree, evaluator, tree_of, with_real_symbols
from qcompile.errors import InputError

# By sympy's names. These are all the functions that a Qiskit expression can hold.
_FUNCTION_CODES = {
    "Pow": tape_kernels.POWER,
    "sin": tape_kernels.SINE,
    "cos": tape_kernels.COSINE,
    "tan": tape_kernels.TANGENT,
    "asin": tape_kernels.ARCSINE,
    "acos": tape_kernels.ARCCOSINE,
    "atan": tape_kernels.ARCTANGENT,
    "exp": tape_kernels.EXPONENTIAL,
    "log": tape_kernels.LOGARITHM,
    "Abs": tape_kernels.ABSOLUTE,
    "sign": tape_kernels.SIGN,
}
_FUNCTION_SLOTS = 3  # its value and two slopes


@dataclass(frozen=True)
class Tape:
    """The arithmetic that leads from a row's inputs and the weights to the columns of its angles.

    Attributes
    ----------
    columns
        What the first slots stand for.
    input_count
        How many of the parameters are inputs.
    slot_count
        The number of slots.
    nodes
        The shared nodes and then the row nodes, one a row.
    shared_nodes
        The number of shared nodes.
    constants
        The value of each slot that never changes.
    used_inputs
        The slots of the inputs that are read as they are.
    data_trees
        The expression of each slot that is a function of the inputs alone.
    varying
        The slots that differ from row to row.
    trained
        The slots that depend on a weight.
    """

    columns: AngleColumns
    input_count: int
    slot_count: int
    nodes: np.ndarray
    shared_nodes: int
    constants: dict[int, float]
    used_inputs: list[int]
    data_trees: dict[int, Tree]
    varying: frozenset[int]
    trained: frozenset[int]

    @property
    def data_slots(self) -> list[int]:
        """The slot for each of the columns that `data` returns."""
        return [*self.used_inputs, *self.data_trees]

    @property
    def has_functions(self) -> bool:
        """Whether there is more than sums and products, so that a value may not exist."""
        return bool((self.nodes[:, 0] != tape_kernels.MULTIPLY_ADD).any())

    def data(self, inputs: np.ndarray) -> np.ndarray:
        """Return the (rows, data slots) values that depend on the inputs and on no weight."""
        data = inputs[:, self.used_inputs]
        if self.data_trees:
            parameters = self.columns.parameters[: self.input_count]
            evaluate = evaluator(parameters, list(self.data_trees.values()))
            data = np.hstack([data, evaluate(inputs)])
        self.columns.require_in_range(data)
        return data


def write_tape(columns: AngleColumns, input_count: int, needed: Iterable[int]) -> Tape:
    """Return the tape that fills the columns `needed`. The first parameters are the inputs."""
    writer = _TapeWriter(columns, input_count)
    for column in sorted(needed):
        writer.add_column(column)
    return writer.finish()


def _real_tree(angle: ParameterExpression) -> Tree:
    """Return the angle's tree with no complex number in it, as cos(w) for (eⁱʷ + e⁻ⁱʷ)/2."""
    import sympy

    def real_part(tree: Tree) -> Tree:
        real, imaginary = tree.as_real_imag()
        if sympy.simplify(imaginary) != 0:
            raise InputError(f"the angle {angle} is not a real number, so it cannot be trained")
        return real

    tree = tree_of(angle)
    if tree.has(sympy.I):
        return with_real_symbols(tree, real_part)
    # sympy takes parameters for complex, and writes abs(exp(w)) as exp(re(w)).
    return tree.replace(sympy.conjugate, sympy.Id).replace(sympy.re, sympy.Id)


class _TapeWriter:
    def __init__(self, columns: AngleColumns, input_count: int) -> None:
        self._columns = columns
        self._input_count = input_count
        self._column_of = {
            parameter.name: column for column, parameter in enumerate(columns.parameters)
        }
        self._slot_count = len(columns)
        self._slots: dict[Tree, int] = {}  # of the trees that are written
        self._constants: dict[int, float] = {}
        self._used_inputs: set[int] = set()
        self._data_trees: dict[int, Tree] = {}
        self._shared_nodes: list[tuple[int, ...]] = []
        self._row_nodes: list[tuple[int, ...]] = []
        self._varying = set(range(input_count))
        self._trained = set(range(input_count, len(columns.parameters)))
        self._zero = self._constant(0.0)
        self._one = self._constant(1.0)

    def add_column(self, column: int) -> None:
        """See to it that the column's slot gets its value."""
        parameter_count = len(self._columns.parameters)
        if column < self._input_count:
            self._used_inputs.add(column)
        elif column >= parameter_count:
            angle = self._columns.expressions[column - parameter_count]
            tree = tree_of(angle)
            self._write(_real_tree(angle) if self._has_weights(tree) else tree, column)

    def finish(self) -> Tape:
        nodes = np.array(self._shared_nodes + self._row_nodes, np.int64)
        return Tape(
            columns=self._columns,
            input_count=self._input_count,
            slot_count=self._slot_count,
            nodes=nodes.reshape(-1, tape_kernels.NODE_SIZE),
            shared_nodes=len(self._shared_nodes),
            constants=self._constants,
            used_inputs=sorted(self._used_inputs),
            data_trees=self._data_trees,
            varying=frozenset(self._varying),
            trained=frozenset(self._trained),
        )

    def _has_inputs(self, tree: Tree) -> bool:
        return any(self._column_of[s.name] < self._input_count for s in tree.free_symbols)

    def _has_weights(self, tree: Tree) -> bool:
        return any(self._column_of[s.name] >= self._input_count for s in tree.free_symbols)

    def _new_slots(self, count: int = 1) -> int:
        """Reserve consecutive slots, and return the first."""
        first = self._slot_count
        self._slot_count += count
        return first

    def _constant(self, value: float) -> int:
        slot = self._new_slots()
        self._constants[slot] = value
        return slot

    def _node(self, code: int, result: int, left: int, right: int, addend: int) -> int:
        """Append a node, to the shared ones if it can be, and return its result's slot."""
        node = code, result, left, right, addend
        self._trained.add(result)
        if self._varying.isdisjoint((left, right, addend)):
            self._shared_nodes.append(node)
        else:
            self._row_nodes.append(node)
            self._varying.add(result)
        return result

    def _multiply_add(self, result: int, left: int, right: int, addend: int) -> int:
        return self._node(tape_kernels.MULTIPLY_ADD, result, left, right, addend)

    def _slot_of(self, tree: Tree) -> int:
        """Return the slot that has the tree's value. A tree that recurs is computed once."""
        if tree.is_Symbol:
            column = self._column_of[tree.name]
            self.add_column(column)
            return column
        if tree not in self._slots:
            is_function = not (tree.is_Add or tree.is_Mul) and self._has_weights(tree)
            if is_function:
                self._slots[tree] = self._function(tree)
            else:
                self._slots[tree] = self._write(tree, self._new_slots())
        return self._slots[tree]

    def _write(self, tree: Tree, slot: int) -> int:
        """Have the tree's value computed into `slot`, and return that."""
        if tree.is_number and tree.is_real:
            self._constants[slot] = float(tree)
            return slot
        if not self._has_weights(tree):
            self._data_trees[slot] = tree
            self._varying.add(slot)
            return slot
        if not tree.is_Add:
            return self._multiply_add(slot, *self._two_factors(tree), self._zero)
        first, *between, last = self._operands(tree)
        so_far = self._slot_of(first)
        for term in between:
            so_far = self._multiply_add(self._new_slots(), *self._two_factors(term), so_far)
        return self._multiply_add(slot, *self._two_factors(last), so_far)

    def _two_factors(self, tree: Tree) -> tuple[int, int]:
        """Return two slots whose product is the tree's value."""
        if not (tree.is_Mul and self._has_weights(tree)):
            return self._slot_of(tree), self._one
        so_far, *between, last = map(self._slot_of, self._operands(tree))
        for factor in between:
            so_far = self._multiply_add(self._new_slots(), so_far, factor, self._zero)
        return so_far, last

    def _operands(self, tree: Tree) -> list[Tree]:
        """Return the operands of a sum or product. If it has inputs, those of a kind are merged.

        So 2·x₀·x₁·w₀·w₁ becomes one row node, of the shared w₀·w₁ and the data 2·x₀·x₁.
        """
        if not self._has_inputs(tree):
            return list(tree.args)
        without_weights = []
        without_inputs = []
        with_both = []
        for operand in tree.args:
            if not self._has_weights(operand):
                without_weights.append(operand)
            elif not self._has_inputs(operand):
                without_inputs.append(operand)
            else:
                with_both.append(operand)
        merged = [tree.func(*kind) for kind in (without_inputs, without_weights) if kind]
        return merged + with_both

    def _function(self, tree: Tree) -> int:
        """Write a power or a function of one argument, and return the slot of its value."""
        if tree.is_Pow and (tree.exp - 2).is_zero:  # A product is far quicker than a power.
            base = self._slot_of(tree.base)
            return self._multiply_add(self._new_slots(), base, base, self._zero)
        code = _FUNCTION_CODES.get(type(tree).__name__)
        if code is None:
            raise InputError(
                f"an angle holds {tree}, which cannot be trained: "
                "write it with real numbers and Qiskit's own functions"
            )
        left = self._slot_of(tree.args[0])
        right = self._slot_of(tree.exp) if tree.is_Pow else self._zero
        return self._node(code, self._new_slots(_FUNCTION_SLOTS), left, right, self._zero)
