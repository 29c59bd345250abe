"""Reads and writes OpenQASM so that a file means what it says, with its parameters in order."""

import re

import openqasm3
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError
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
    """Return the circuit of an OpenQASM 2 or 3 program.

    A gate that the program defines means that definition, whatever its name. Parameters that were
    written as `_x_10_` are `x[10]` again. For a faulty program, each version's parser raises its
    own kinds of error.
    """
    code = _without_comments(text)
    if _is_version_2(code):
        return _from_version_2(text, defined_gates=set(_GATE_DEFINITION.findall(code)))
    return _from_version_3(text)


def to_openqasm(circuit: QuantumCircuit) -> str:
    """Return the circuit as an OpenQASM 3 program.

    Qiskit's own reader, too, gets the same gates and the same order of parameters from it.
    """
    # That reader mixes up the arguments of a defined gate, so definitions are written out.
    plain = unambiguous(circuit, from_zero=False)
    text = str(qasm3.dumps(with_sortable_names(plain)))
    inputs = _INPUT.findall(text)
    if inputs == sorted(inputs):
        return text
    # The writer has changed a name that the language uses itself, such as that of the gate t.
    return str(qasm3.dumps(with_numbered_names(plain)))


def _without_comments(text: str) -> str:
    """Put a space in place of each comment."""
    return _STRING_OR_COMMENT.sub(lambda match: match["string"] or " ", text)


def _is_version_2(code: str) -> bool:
    """Go by the version that the program states, or else by the library that it includes."""
    version = _VERSION.match(code)
    if version:
        return version["major"] == "2"
    return bool(_VERSION_2_LIBRARY.search(code))


def _from_version_2(text: str, defined_gates: set[str]) -> QuantumCircuit:
    # Qiskit writes gates such as rzz with no definition, so its own serve where a program has none.
    built_in = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in defined_gates]
    return qasm2.loads(text, include_path=(), custom_instructions=built_in)


def _from_version_3(text: str) -> QuantumCircuit:
    try:
        program = openqasm3.parse(text)
    except QASM3ParsingError as error:
        # The parser says only "parse failed", and keeps the place in the error that stopped it.
        stops = getattr(error.__cause__, "args", ())
        if not stops or not hasattr(stops[0], "offendingToken"):
            raise
        line = stops[0].offendingToken.line
        raise ValueError(f"its syntax is wrong in line {line}, or just before it") from error
    for statement in program.statements:
        if isinstance(statement, ast.QuantumGateDefinition):
            _ArgumentRenamer(statement).visit(statement)
    return restore_vectors(convert(program))


class _ArgumentRenamer(QASMVisitor[None]):
    """Renames the arguments of a gate's definition by their positions, in place.

    Qiskit binds arguments in alphabetical order, and not in the order of the definition.
    """

    def __init__(self, definition: ast.QuantumGateDefinition) -> None:
        names = [argument.name for argument in definition.arguments]
        self._new_names = {name: f"argument {position:06}" for position, name in enumerate(names)}

    def visit_QuantumGateDefinition(self, node: ast.QuantumGateDefinition) -> None:
        for part in (*node.arguments, *node.body):
            self.visit(part)

    def visit_QuantumGate(self, node: ast.QuantumGate) -> None:
        # The called gate's own name is left alone, since an argument may share it.
        for part in (*node.modifiers, *node.arguments):
            self.visit(part)

    def visit_Identifier(self, node: ast.Identifier) -> None:
        node.name = self._new_names.get(node.name, node.name)
