"""A layout as a Qiskit target, and the last touches that put a circuit in a device's gates."""

import math
from collections.abc import Sequence
from typing import Any

import networkx as nx
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, get_control_flow_name_mapping
from qiskit.circuit.library import RZGate, RZZGate, XGate, get_standard_gate_name_mapping
from qiskit.providers import QubitProperties
from qiskit.transpiler import InstructionProperties, Target

from qcompile.compiler.fences import has_fences
from qcompile.engine.meaning import is_symbolic
from qcompile.errors import InputError, unknown
from qcompile.layouts.devices import TWO_QUBIT_GATES
from qcompile.layouts.graph import DEFAULT_BASIS, figure_of

VIRTUAL_GATES = {"rz", "u1", "p"}  # done by turning the frame: no time and no error
SCAFFOLD = "qcompile scaffold"  # the label of a barrier that is only there while Qiskit translates
_ONE_QUBIT_DEFAULTS = DEFAULT_BASIS[1:]


def basis_of(
    graph: nx.Graph, given: Sequence[str] | str | None, fractional: bool = False
) -> tuple[str, ...]:
    """Naming only the two-qubit gate keeps rz, sx and x. Naming only rzz adds it to the layout's own gates."""
    own = graph.graph.get("basis", DEFAULT_BASIS)
    names = given.replace(",", " ").split() if isinstance(given, str) else list(given or own)
    gates = {
        name: gate
        for name, gate in get_standard_gate_name_mapping().items()
        if 0 < gate.num_qubits <= 2
    }
    for name in names:
        if name not in gates:
            raise unknown("basis gate", name, gates)
    names = [name for name in names if name not in ("measure", "reset", "delay", "id")]
    if not set(names) & set(TWO_QUBIT_GATES):
        if "rzz" not in names:
            raise InputError(
                f"the basis {', '.join(names)} has no two-qubit gate: add one of {', '.join(TWO_QUBIT_GATES)}"
            )
        names += [name for name in own if name in TWO_QUBIT_GATES]
    if all(gates[name].num_qubits == 2 for name in names):
        names.extend(_ONE_QUBIT_DEFAULTS)
    return tuple(dict.fromkeys(names + ["rzz"] * fractional))


def target_of(graph: nx.Graph, width: int, basis: Sequence[str], dynamic: bool = False) -> Target:
    """Qubits and couplers that `graph` lacks, of a layout of `width` qubits, get no gate.

    A `dynamic` target also has resets, delays and control flow.
    """
    coherence = [
        QubitProperties(*(graph.nodes.get(qubit, {}).get(key) for key in ("t1", "t2")))
        for qubit in range(width)
    ]
    target, gates = (
        Target(num_qubits=width, qubit_properties=coherence),
        get_standard_gate_name_mapping(),
    )

    def properties(name: str, data: dict[str, Any]) -> InstructionProperties:
        if name in VIRTUAL_GATES or name == "delay":
            return InstructionProperties()
        return InstructionProperties(
            figure_of(data, name, "duration"), figure_of(data, name, "error")
        )

    for name in *basis, "measure", *(("reset", "delay") if dynamic else ()):
        if gates[name].num_qubits == 1:
            places = {(qubit,): properties(name, data) for qubit, data in graph.nodes(data=True)}
        else:
            places = {
                (first, second): properties(name, data)
                for low, high, data in graph.edges(data=True)
                for first, second in ((low, high), (high, low))
                if name in ("cz", "rzz") or data.get("control", first) == first
            }
        if places:
            target.add_instruction(gates[name], places)
    for name, operation in get_control_flow_name_mapping().items() if dynamic else ():
        target.add_instruction(operation, name=name)
    return target


def tidied(circuit: QuantumCircuit, like: QuantumCircuit) -> QuantumCircuit:
    """With `like`'s registers, each RZZ folded into [0, π/2], and RZs merged, symbolic ones too.

    Barriers stay only if `like` has fences.
    """
    is_fenced = has_fences(like)
    result = QuantumCircuit(circuit.num_qubits, name=like.name)
    result.add_bits(like.clbits)
    for register in like.cregs:
        result.add_register(register)
    qubit_of = dict(zip(circuit.qubits, result.qubits, strict=True))
    clbit_of = dict(zip(circuit.clbits, result.clbits, strict=True))
    angles: dict[Any, Any] = {}

    def release(qubits: Sequence[Any]) -> None:
        for qubit in qubits:
            angle = angles.pop(qubit, 0)
            if is_symbolic(angle) or abs(angle := math.remainder(angle, math.tau)) > 1e-12:
                result._append(CircuitInstruction(RZGate(angle), [qubit]))

    for instruction in circuit.data:
        qubits, angle = (
            [qubit_of[qubit] for qubit in instruction.qubits],
            next(iter(instruction.params), 0),
        )
        if instruction.name == "rz":
            angles[qubits[0]] = angles[qubits[0]] + angle if qubits[0] in angles else angle
        elif instruction.name == "rzz":
            folded = math.remainder(angle, math.pi)
            release(qubits)
            flip = (
                [(XGate(), qubits[:1])] if folded < 0 else []
            )  # X on one qubit turns the angle round.
            for gate, on in *flip, (RZZGate(abs(folded)), qubits), *flip:
                result.append(gate, on, copy=False)
            angles.update(dict.fromkeys(qubits, angle - folded))
        elif instruction.name != "barrier" or (is_fenced and instruction.label != SCAFFOLD):
            release(qubits)
            result._append(
                instruction.replace(
                    qubits=qubits, clbits=[clbit_of[bit] for bit in instruction.clbits]
                )
            )
    release(list(angles))
    return result
