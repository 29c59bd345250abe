"""Rewrites circuits into forms that Aer, the parameter-shift rule and QPY can take."""

from collections.abc import Sequence

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    BreakLoopOp,
    CircuitInstruction,
    ContinueLoopOp,
    Gate,
    Instruction,
    Parameter,
    ParameterVector,
    get_control_flow_name_mapping,
)
from qiskit.circuit.library import PauliEvolutionGate, UnitaryGate
from qiskit.synthesis import MatrixExponential
from qiskit.transpiler import Target

from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.meaning import NeedsValuesError, Role, is_symbolic, role_of, unambiguous

# Each angle of these gates is that of one Pauli rotation, so the parameter-shift rule holds for it.
# Aer binds them rightly too, whereas it runs a symbolic cp, crx, cry, crz, cu1 or cu3 with angle 0.
_SIMPLE_GATES = [
    *("id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "sxdg"),
    *("rx", "ry", "rz", "p", "u", "u1", "u2", "u3"),
    *("cx", "cy", "cz", "ecr", "swap"),
    *("rxx", "ryy", "rzz", "rzx"),
    "ccx",
    *("measure", "reset", "delay"),
]


def in_simple_gates(circuit: QuantumCircuit, *, from_zero: bool = True) -> QuantumCircuit:
    """Return an equivalent circuit in gates that Aer and the parameter-shift rule both take.

    Parameters
    ----------
    circuit
        Any circuit. It is returned itself if it has only such gates.
    from_zero
        Whether the qubits start in 0. Pass False for a part that follows other gates.
    """
    plain = unambiguous(circuit, from_zero=from_zero)
    if plain is circuit and set(circuit.count_ops()) <= {*_SIMPLE_GATES, "barrier", "unitary"}:
        return circuit

    also_kept = {
        "unitary": UnitaryGate,
        "break_loop": BreakLoopOp,
        "continue_loop": ContinueLoopOp,
        **get_control_flow_name_mapping(),
    }
    target = Target.from_configuration([*_SIMPLE_GATES, *also_kept], custom_name_mapping=also_kept)
    return transpile(plain, target=target, optimization_level=0, qubits_initially_zero=from_zero)


def with_parameters(circuit: QuantumCircuit, parameters: Sequence[Parameter]) -> QuantumCircuit:
    """Return a copy of the circuit with `parameters` in place of its own, in their order."""
    # Old and new parameters may share names, which one circuit cannot hold at the same time.
    stand_ins = ParameterVector("stand-in", len(parameters))
    return circuit.assign_parameters(stand_ins).assign_parameters(list(parameters))


def storable(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit in a form that QPY can write, to be kept as a record.

    QPY asks each gate for its definition, so a gate that has none until it is bound keeps only its
    name and parameters. The circuit itself is returned if QPY can write it as it is.
    """
    result = circuit
    for index, instruction in enumerate(circuit.data):
        if not _needs_values(instruction):
            continue
        if result is circuit:
            result = circuit.copy()
        opaque = Instruction(
            instruction.name,
            len(instruction.qubits),
            len(instruction.clbits),
            instruction.params,
        )
        result.data[index] = instruction.replace(operation=opaque)
    return unambiguous(result) if _has_matrix_exponential(result) else result


def _needs_values(instruction: CircuitInstruction) -> bool:
    """Return whether the instruction has no definition until its parameters are bound."""
    if role_of(instruction) is not Role.DEFINED or not instruction.is_parameterized():
        return False
    try:
        unambiguous(QuantumCircuit.from_instructions([instruction]))
    except NeedsValuesError:
        return True
    return False


def _has_matrix_exponential(circuit: QuantumCircuit) -> bool:
    """Return whether an evolution, at any depth, has the synthesis that QPY has no form for."""
    for instruction in circuit.data:
        if instruction.is_standard_gate():
            continue
        operation = getattr(instruction.operation, "base_gate", instruction.operation)
        if isinstance(operation, PauliEvolutionGate):
            if isinstance(operation.synthesis, MatrixExponential):
                return True
        elif type(operation) in (Gate, Instruction):
            definition = operation.definition
            if definition and _has_matrix_exponential(definition):
                return True
    return False


class OwnAngles:
    """A circuit rewritten so that each symbolic angle is a plain parameter of its own.

    Parameters
    ----------
    circuit
        A circuit from `in_simple_gates`.
    parameters
        The parameters that the columns of values stand for.
    name
        The name of the vector of new parameters.

    Attributes
    ----------
    circuit
        The rewritten circuit, with no global phase.
    parameters
        The new parameters, in the order of the gates.
    angles
        Turns rows of values for the old parameters into rows of values for the new ones.
    """

    def __init__(
        self, circuit: QuantumCircuit, parameters: Sequence[Parameter], name: str = "angle"
    ) -> None:
        symbolic_angles = []
        for instruction in circuit.data:
            symbolic_angles += [value for value in instruction.params if is_symbolic(value)]
        self.angles = LinearAngles(AngleColumns(parameters), symbolic_angles)
        self.parameters = ParameterVector(name, len(symbolic_angles))
        self.circuit = _with_angles_replaced(circuit, self.parameters)


def _with_angles_replaced(circuit: QuantumCircuit, angles: ParameterVector) -> QuantumCircuit:
    """Return a copy with the next of `angles` in place of each symbolic angle."""
    unused = iter(angles)
    result = circuit.copy_empty_like()
    result.global_phase = 0
    for instruction in circuit.data:
        if instruction.is_parameterized():
            operation = instruction.operation.copy()
            operation.params = [
                next(unused) if is_symbolic(value) else value for value in operation.params
            ]
            instruction = instruction.replace(operation=operation)
        result._append(instruction)
    return result
