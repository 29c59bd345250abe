"""The last pass over a circuit that Qiskit has put in a device's gates."""

import math
from collections.abc import Iterable
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Qubit
from qiskit.circuit.library import RZGate, RZZGate, XGate

from qcompile.compiler.fences import has_fences
from qcompile.engine.meaning import is_symbolic

TEMPORARY_BARRIER = "qcompile scaffold"  # the label of one that stays only while Qiskit translates
_NEGLIGIBLE_ANGLE = 1e-12


def tidied(circuit: QuantumCircuit, like: QuantumCircuit) -> QuantumCircuit:
    """Return a copy with each RZZ folded into [0, π/2], and adjacent RZs merged, symbolic ones too.

    It takes the name and classical registers of `like`, and keeps barriers only if that has fences.
    """
    keeps_barriers = has_fences(like)
    result = QuantumCircuit(circuit.num_qubits, name=like.name)
    result.add_bits(like.clbits)
    for register in like.cregs:
        result.add_register(register)
    qubit_of = dict(zip(circuit.qubits, result.qubits, strict=True))
    clbit_of = dict(zip(circuit.clbits, result.clbits, strict=True))
    pending: dict[Qubit, Any] = {}  # each qubit's RZ angle that is not yet written

    def write_pending(qubits: Iterable[Qubit]) -> None:
        for qubit in qubits:
            if qubit not in pending:
                continue
            angle = pending.pop(qubit)
            if not is_symbolic(angle):
                angle = math.remainder(angle, math.tau)
                if abs(angle) <= _NEGLIGIBLE_ANGLE:
                    continue
            result._append(CircuitInstruction(RZGate(angle), [qubit]))

    for instruction in circuit.data:
        name = instruction.name
        qubits = [qubit_of[qubit] for qubit in instruction.qubits]
        if name == "rz":
            qubit = qubits[0]
            angle = instruction.params[0]
            pending[qubit] = pending[qubit] + angle if qubit in pending else angle
        elif name == "rzz":
            angle = instruction.params[0]
            folded = math.remainder(angle, math.pi)
            write_pending(qubits)
            _append_rzz(result, folded, qubits)
            # What is left is a multiple of π, at which an RZZ is an RZ on each qubit.
            pending.update(dict.fromkeys(qubits, angle - folded))
        elif name != "barrier" or (keeps_barriers and instruction.label != TEMPORARY_BARRIER):
            write_pending(qubits)
            clbits = [clbit_of[bit] for bit in instruction.clbits]
            result._append(instruction.replace(qubits=qubits, clbits=clbits))
    write_pending(list(pending))
    return result


def _append_rzz(circuit: QuantumCircuit, angle: float, qubits: list[Qubit]) -> None:
    """Append an RZZ of either sign as one that is not negative: an X on either side negates it."""
    is_negative = angle < 0
    if is_negative:
        circuit.append(XGate(), qubits[:1], copy=False)
    circuit.append(RZZGate(abs(angle)), qubits, copy=False)
    if is_negative:
        circuit.append(XGate(), qubits[:1], copy=False)
