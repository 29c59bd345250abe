"""Circuits rewritten so that their symbolic angles are simple to handle."""

from collections.abc import Sequence

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    BreakLoopOp,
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

# Each angle of these is that of one Pauli rotation, so the parameter-shift rule holds for it. Aer binds them rightly
# too, whereas it runs a symbolic cp, crx, cry, crz, cu1 or cu3 with angle 0.
_SIMPLE_GATES = [
    *(
        "id",
        "x",
        "y",
        "z",
        "h",
        "s",
        "sdg",
        "t",
        "tdg",
        "sx",
        "sxdg",
        "rx",
        "ry",
        "rz",
        "p",
        "u",
        "u1",
        "u2",
        "u3",
    ),
    *(
        "cx",
        "cy",
        "cz",
        "ecr",
        "swap",
        "rxx",
        "ryy",
        "rzz",
        "rzx",
        "ccx",
        "measure",
        "reset",
        "delay",
    ),
]


def in_simple_gates(circuit: QuantumCircuit, *, from_zero: bool = True) -> QuantumCircuit:
    """An equivalent circuit in gates that Aer and the parameter-shift rule both take.

    Pass `from_zero=False` for a part that follows other gates, where no qubit is fresh.
    """
    plain = unambiguous(circuit, from_zero=from_zero)
    if plain is circuit and set(circuit.count_ops()) <= {*_SIMPLE_GATES, "barrier", "unitary"}:
        return circuit
    others = {"unitary": UnitaryGate, "break_loop": BreakLoopOp, "continue_loop": ContinueLoopOp}
    others |= get_control_flow_name_mapping()
    target = Target.from_configuration([*_SIMPLE_GATES, *others], custom_name_mapping=others)
    return transpile(plain, target=target, optimization_level=0, qubits_initially_zero=from_zero)


def with_parameters(circuit: QuantumCircuit, parameters: Sequence[Parameter]) -> QuantumCircuit:
    """A copy with these in place of `circuit.parameters`, by way of stand-ins, as old and new may share names."""
    return circuit.assign_parameters(
        ParameterVector("stand-in", len(parameters))
    ).assign_parameters(list(parameters))


def storable(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit in a form that QPY can write, as a record of it.

    QPY asks each gate for its definition, so a gate that has none until it is bound keeps only its name and parameters.
    """
    result = circuit
    for index, instruction in enumerate(circuit.data):
        if role_of(instruction) is not Role.DEFINED or not instruction.is_parameterized():
            continue
        try:
            unambiguous(QuantumCircuit.from_instructions([instruction]))
        except NeedsValuesError:
            bare = Instruction(
                instruction.name,
                len(instruction.qubits),
                len(instruction.clbits),
                instruction.params,
            )
            result = circuit.copy() if result is circuit else result
            result.data[index] = instruction.replace(operation=bare)
    return unambiguous(result) if _has_matrix_exponential(result) else result


def _has_matrix_exponential(circuit: QuantumCircuit) -> bool:
    """QPY has no form for an evolution with that synthesis, however deep it lies."""
    for instruction in circuit.data:
        if instruction.is_standard_gate():
            continue
        operation = getattr(instruction.operation, "base_gate", instruction.operation)
        if isinstance(operation, PauliEvolutionGate):
            if isinstance(operation.synthesis, MatrixExponential):
                return True
        elif (
            type(operation) in (Gate, Instruction)
            and operation.definition
            and _has_matrix_exponential(operation.definition)
        ):
            return True
    return False


class OwnAngles:
    """A circuit in which each symbolic angle is a plain parameter of its own. `angles` gives their values."""

    def __init__(
        self, circuit: QuantumCircuit, parameters: Sequence[Parameter], name: str = "angle"
    ) -> None:
        """`circuit` is in simple gates. `parameters` name the columns of the values."""
        symbolic = [value for item in circuit.data for value in item.params if is_symbolic(value)]
        self.angles, self.parameters = (
            LinearAngles(AngleColumns(parameters), symbolic),
            ParameterVector(name, len(symbolic)),
        )
        self.circuit, unused = circuit.copy_empty_like(), iter(self.parameters)
        self.circuit.global_phase = 0
        for instruction in circuit.data:
            if instruction.is_parameterized():
                operation = instruction.operation.copy()
                operation.params = [
                    next(unused) if is_symbolic(value) else value for value in operation.params
                ]
                instruction = instruction.replace(operation=operation)
            self.circuit._append(instruction)
