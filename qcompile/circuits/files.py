"""Circuits in QPY and OpenQASM files."""

import io
from pathlib import Path

from qiskit import QuantumCircuit, qpy

from qcompile.circuits.openqasm import from_openqasm, to_openqasm
from qcompile.compiler.delays import has_delay_in_seconds
from qcompile.errors import InputError
from qcompile.store.files import QPY_VERSION
from qcompile.text_files import read_text

CIRCUIT_SUFFIXES = (".qpy", ".qasm", ".qasm3")
_LONGEST_CAUSE = 200


def read_circuit(path: Path) -> QuantumCircuit:
    """The one circuit of a QPY file, or else of an OpenQASM 2 or 3 file."""
    try:
        if path.suffix.lower() == ".qpy":
            circuits = qpy.load(io.BytesIO(path.read_bytes()))
        else:
            circuits = [from_openqasm(read_text(path))]
    except InputError:
        raise
    except Exception as error:  # Each parser raises its own kinds.
        # A damaged QPY file's message goes on with the parser's backtrace.
        cause, _, _ = str(error)[:_LONGEST_CAUSE].partition("\\n")
        cause = cause.strip('": ') or "its syntax is wrong"
        raise InputError(f"cannot read a circuit from {path}: {cause}") from error
    if len(circuits) != 1:
        raise InputError(f"{path} holds {len(circuits)} circuits: save the one to use by itself")
    return circuits[0]


def circuit_bytes(circuit: QuantumCircuit, suffix: str) -> bytes:
    """The content of a file with this suffix: QPY, or else OpenQASM 3."""
    if suffix.lower() != ".qpy":
        return to_openqasm(circuit).encode()
    if has_delay_in_seconds(circuit):
        raise InputError(
            "QPY reads every delay back as one in dt, and this circuit has one in seconds: "
            "write .qasm"
        )
    file = io.BytesIO()
    qpy.dump(circuit, file, version=QPY_VERSION)
    return file.getvalue()
