"""Reads and writes OpenQASM so that a file means what it says, and its parameters keep their order."""

import re

import openqasm3
from openqasm3 import ast
from openqasm3.visitor import QASMVisitor
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit_qasm3_import import convert

from qcompile.engine.meaning import unambiguous
from qcompile.engine.parameter_names import (
    restore_vectors,
    with_numbered_names,
    with_sortable_names,
)

# Strings are matched too, since a comment's marks inside one start no comment.
_STRING_OR_COMMENT = re.compile(r'(?P<string>"[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_VERSION = re.compile(r"\s*OPENQASM\s+(?P<major>[0-9]+)")
_VERSION_2_LIBRARY = re.compile(r'\binclude\s*"qelib1\.inc"')
_INPUT = re.compile(r"^input \S+ (\w+);", re.MULTILINE)
_GATE_DEFINITION = re.compile(r"\bgate\s+(\w+)")


def from_openqasm(text: str) -> QuantumCircuit:
    """The circuit of an OpenQASM 2 or 3 program. A gate that the program defines means that definition.

    Parameters that were written as `_x_10_` are `x[10]` again. Each parser raises its own kinds of error.
    """
    code = _STRING_OR_COMMENT.sub(lambda match: match["string"] or " ", text)
    version = _VERSION.match(code)
    is_version_2 = version["major"] == "2" if version else bool(_VERSION_2_LIBRARY.search(code))
    return _from_version_2(text, code) if is_version_2 else _from_version_3(text)


def to_openqasm(circuit: QuantumCircuit) -> str:
    """An OpenQASM 3 program from which Qiskit's own reader, too, gets the same gates and order of parameters."""
    # That reader mixes up the arguments of a defined gate, so definitions are written out.
    plain = unambiguous(circuit, from_zero=False)
    text = str(qasm3.dumps(with_sortable_names(plain)))
    inputs = _INPUT.findall(text)
    if inputs == sorted(inputs):
        return text
    # The writer has changed a name that the language uses itself, such as that of the gate t.
    return str(qasm3.dumps(with_numbered_names(plain)))


def _from_version_2(text: str, code: str) -> QuantumCircuit:
    """Qiskit writes gates such as `rzz` with no definition, so its own serve wherever the program gives none."""
    defined = set(_GATE_DEFINITION.findall(code))
    known = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in defined]
    return qasm2.loads(text, include_path=(), custom_instructions=known)


def _from_version_3(text: str) -> QuantumCircuit:
    program = openqasm3.parse(text)
    for statement in program.statements:
        if isinstance(statement, ast.QuantumGateDefinition):
            _SortableArguments(statement).visit(statement)
    return restore_vectors(convert(program))


class _SortableArguments(QASMVisitor[None]):
    """Numbers a gate's arguments, since Qiskit binds them in alphabetical order and not in that of the definition."""

    def __init__(self, definition: ast.QuantumGateDefinition) -> None:
        names = [argument.name for argument in definition.arguments]
        self._new_names = {name: f"argument {position:06}" for position, name in enumerate(names)}

    def visit_QuantumGateDefinition(self, node: ast.QuantumGateDefinition) -> None:
        for part in *node.arguments, *node.body:
            self.visit(part)

    def visit_QuantumGate(self, node: ast.QuantumGate) -> None:
        """Leaves the gate's own name alone, which an argument may share."""
        for part in *node.modifiers, *node.arguments:
            self.visit(part)

    def visit_Identifier(self, node: ast.Identifier) -> None:
        node.name = self._new_names.get(node.name, node.name)
