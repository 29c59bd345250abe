"""The one place that decides what an operation is.

Qiskit's transpiler and Aer go by an operation's name, which anyone may borrow. Here only its type counts: an operation
is a standard gate, has one of a few other roles, or means its own matrix or definition.
"""

from enum import Enum, auto
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    BreakLoopOp,
    CircuitInstruction,
    ContinueLoopOp,
    ControlFlowOp,
    ControlledGate,
    Delay,
    Instruction,
    Measure,
    ParameterExpression,
    Qubit,
    Reset,
    Store,
)
from qiskit.circuit.exceptions import CircuitError
from qiskit.circuit.library import (
    HamiltonianGate,
    Initialize,
    LinearFunction,
    MCMTGate,
    MCXGate,
    PauliEvolutionGate,
    PermutationGate,
    QFTGate,
    StatePreparation,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford
from qiskit.synthesis import QDrift

from qcompile.engine.evolution import is_exact
from qcompile.engine.preparation import checked_preparation
from qcompile.errors import InputError

UNIT_SECONDS = {
    "s": 1.0,
    "ms": 1e-3,
    "us": 1e-6,
    "ns": 1e-9,
    "ps": 1e-12,
}  # a delay's units, but for dt
_STANDARD_GATES = get_standard_gate_name_mapping()
_WIDEST_MATRIX = 3
_WIDEST_EXPONENTIAL = 10
# The transpiler has better circuits for these than their definitions, and each of those is the same unitary.
_SYNTHESISED = {
    "clifford": Clifford,
    "linear_function": LinearFunction,
    "mcx": MCXGate,
    "permutation": PermutationGate,
    "qft": QFTGate,
}
# The names that Qiskit acts on when it controls, inverts or raises a gate.
_RESERVED_NAMES = {
    *_STANDARD_GATES,
    *_SYNTHESISED,
    *("barrier", "unitary", "annotated", "mcmt", "mcphase", "PauliEvolution"),
    *("FullAdder", "HalfAdder", "IntComp", "ModularAdder", "Multiplier", "WeightedSum"),
}


class Role(Enum):
    """What an instruction does in a circuit."""

    STANDARD = auto()  # one of Qiskit's standard gates, whose name can be trusted
    IDENTITY = auto()  # the standard gates that change no outcome: id and global_phase
    MEASURE = auto()
    RESET = auto()
    BARRIER = auto()
    DELAY = auto()
    CONTROL_FLOW = (
        auto()
    )  # with the classical instructions that serve it: store, break and continue
    DEFINED = auto()  # anything else, which means its own matrix or definition


_CONTROL_FLOW_TYPES = (ControlFlowOp, Store, BreakLoopOp, ContinueLoopOp)
# Exactly these types, since another subclass of ControlledGate may lay out its qubits in its own way.
_MODIFIED_TYPES = (ControlledGate, MCMTGate, AnnotatedOperation)
_ROLE_TYPES = (
    (Role.MEASURE, Measure),
    (Role.BARRIER, Barrier),
    (Role.DELAY, Delay),
    (Role.RESET, Reset),
    (Role.CONTROL_FLOW, _CONTROL_FLOW_TYPES),
)
LEAVE_QUBITS_FRESH = (Role.IDENTITY, Role.BARRIER, Role.DELAY)


class NotUnitaryError(InputError):
    """The circuit has no single final state, so it runs shot by shot only."""

    def __init__(self, cause: str) -> None:
        self.cause = cause
        super().__init__(
            f"the circuit has {cause}, and only unitary gates with final measurements run exactly or on the native "
            "engine: use backend='aer' with shots"
        )

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.cause,)


class NeedsValuesError(InputError):
    """A gate has a definition only once its parameters are bound, as that of `raw_feature_vector` has."""

    def __init__(self, name: str) -> None:
        self.name = name
        super().__init__(
            f"the gate {name!r} has no definition until its parameters have values, so it cannot be compiled or "
            "trained: bind them with assign_parameters, or run it on 'native' or 'aer' with no device or layout"
        )

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.name,)


def is_symbolic(value: object) -> bool:
    """Whether a gate's parameter still waits for a value."""
    return isinstance(value, ParameterExpression) and bool(value.parameters)


def role_of(instruction: CircuitInstruction) -> Role:
    """What the instruction does, whatever it is called."""
    if instruction.is_standard_gate():
        return Role.IDENTITY if instruction.name in ("id", "global_phase") else Role.STANDARD
    operation = instruction.operation
    for role, types in _ROLE_TYPES:
        if isinstance(operation, types):
            return role
    return Role.DEFINED


def own_matrix(operation: Any) -> np.ndarray | None:
    """The operation's matrix, or None where its definition is the better or the only way to read it."""
    if not hasattr(operation, "to_matrix") or isinstance(operation, StatePreparation):
        return None
    if _has_free_parameters(operation):
        return None
    # The definitions of these are long, or come from their matrix.
    is_exponential = isinstance(operation, HamiltonianGate | PauliEvolutionGate)
    widest = _WIDEST_EXPONENTIAL if is_exponential else _WIDEST_MATRIX
    if (
        operation.num_qubits > widest
        and not isinstance(operation, UnitaryGate)
        and not _is_opaque(operation)
    ):
        return None
    if isinstance(operation, PauliEvolutionGate) and not is_exact(
        operation, definition_of(operation)
    ):
        return None
    try:
        return np.asarray(operation.to_matrix(), complex)
    except CircuitError:  # Qiskit's way to say that a gate has a definition only.
        return None


def definition_of(operation: Any) -> QuantumCircuit:
    """The circuit that an operation stands for. That of a `PauliEvolutionGate` is its product formula.

    Raises
    ------
    NotUnitaryError
        For a reset or control flow.
    NeedsValuesError
        If there is a definition only once the parameters are bound.
    InputError
        If there is none at all, or a new one each time.
    """
    if isinstance(operation, _CONTROL_FLOW_TYPES):
        raise NotUnitaryError(f"control flow ({operation.name})")
    if isinstance(operation, Reset):
        raise NotUnitaryError("a reset")
    if isinstance(operation, PauliEvolutionGate) and isinstance(operation.synthesis, QDrift):
        raise InputError(
            f"the gate {operation.name!r} uses QDrift, which draws another circuit each time: "
            "keep one draw with circuit.decompose()"
        )
    if _is_raw_feature_vector(operation):
        return _amplitude_encoding(operation)
    if type(operation) in _MODIFIED_TYPES and _borrows_a_name(_base_of(operation)):
        operation = _on_a_plain_base(operation)
    if not isinstance(operation, Instruction) or isinstance(operation, PermutationGate):
        return _synthesised(operation)
    definition = _written_definition(operation)
    if definition is not None:
        return definition
    matrix = own_matrix(operation)
    if matrix is not None:
        return _alone(UnitaryGate(matrix))
    if hasattr(operation, "__array__") and _has_free_parameters(operation):
        raise NeedsValuesError(operation.name)
    raise InputError(
        f"the gate {operation.name!r} has no definition and no matrix: give it one, or remove it"
    )


def unambiguous(circuit: QuantumCircuit, *, from_zero: bool = True) -> QuantumCircuit:
    """An equivalent circuit that Qiskit's transpiler and Aer cannot misread.

    Parameters
    ----------
    circuit
        Any circuit. It is not changed.
    from_zero
        Whether the qubits start in 0, so that a reset before a qubit's first gate can be left out. Pass False for a
        part that follows other gates.

    Returns
    -------
    QuantumCircuit
        `circuit` itself if nothing needs changing. Otherwise a new one with the same bits, registers, parameters and
        metadata, in which every name tells the truth: it holds standard gates, measurements, later resets, barriers,
        delays, control flow, dense unitaries, and the few library gates that Qiskit synthesises exactly.

    Raises
    ------
    InputError
        If a gate has no definition, or none until its parameters are bound. The message names it.
    """
    result = _written_out(circuit, set(circuit.qubits) if from_zero else set())
    if result is not circuit:
        # A definition may ignore a parameter of its gate, whose column of values must keep its place.
        for parameter in set(circuit.parameters) - set(result.parameters):
            result.global_phase += 0 * parameter
    return result


def _written_out(circuit: QuantumCircuit, fresh: set[Qubit]) -> QuantumCircuit:
    """With definitions in place of what could be misread. A qubit leaves `fresh` at its first gate or measurement."""
    replacements: dict[int, QuantumCircuit | CircuitInstruction | None] = {}
    for index, instruction in enumerate(circuit.data):
        role = role_of(instruction)
        if role is Role.RESET and instruction.qubits[0] in fresh:
            replacements[index] = None
            continue
        if role is Role.DEFINED and not _is_read_rightly(instruction.operation):
            replacements[index] = _definition_written_out(instruction, fresh)
            continue
        if instruction.is_standard_gate() and instruction.operation.name != instruction.name:
            # A standard gate that was given another name keeps its meaning, but Aer would go by the name.
            standard = _STANDARD_GATES[instruction.name].base_class(*instruction.params)
            replacements[index] = instruction.replace(operation=standard)
        if role is Role.CONTROL_FLOW and isinstance(instruction.operation, ControlFlowOp):
            blocks = instruction.operation.blocks
            written = [_written_out(block, set()) for block in blocks]
            if any(new is not old for new, old in zip(written, blocks, strict=True)):
                replacements[index] = instruction.replace(
                    operation=instruction.operation.replace_blocks(written)
                )
        if fresh and role not in LEAVE_QUBITS_FRESH:
            fresh.difference_update(instruction.qubits)
    if not replacements:
        return circuit

    result = circuit.copy_empty_like()
    for index, instruction in enumerate(circuit.data):
        replacement = replacements.get(index, instruction)
        if isinstance(replacement, QuantumCircuit):
            result.compose(replacement, instruction.qubits, instruction.clbits, inplace=True)
        elif replacement is not None:
            result.append(replacement.operation, instruction.qubits, instruction.clbits)
    return result


def _definition_written_out(instruction: CircuitInstruction, fresh: set[Qubit]) -> QuantumCircuit:
    """The instruction's definition, written out in turn. `fresh` loses the qubits that it uses."""
    definition = definition_of(instruction.operation)
    outer_qubit = dict(zip(definition.qubits, instruction.qubits, strict=True))
    fresh_inside = {inner for inner, outer in outer_qubit.items() if outer in fresh}
    written = _written_out(definition, fresh_inside)
    fresh.difference_update(
        outer for inner, outer in outer_qubit.items() if inner not in fresh_inside
    )
    return written


def _is_read_rightly(operation: Any) -> bool:
    """Whether the operation is the very one that the transpiler and Aer take its name for."""
    if operation.name == "unitary":
        return isinstance(operation, UnitaryGate)
    return type(operation) is _SYNTHESISED.get(operation.name)


def _has_free_parameters(operation: Any) -> bool:
    return any(is_symbolic(value) for value in getattr(operation, "params", ()))


def _is_opaque(operation: Any) -> bool:
    return isinstance(operation, Instruction) and _written_definition(operation) is None


def _written_definition(operation: Instruction) -> QuantumCircuit | None:
    """Qiskit's `definition`. Library gates build it on first use, and fail then if they cannot."""
    try:
        if isinstance(operation, StatePreparation):
            return checked_preparation(operation)
        return operation.definition
    except (QiskitError, TypeError, ValueError) as error:
        raise _undefined(operation, error) from error


def _undefined(operation: Any, error: Exception) -> InputError:
    if _has_free_parameters(operation):
        return NeedsValuesError(operation.name)
    return InputError(f"Qiskit cannot define the gate {operation.name!r}: {error}")


def _alone(operation: Any) -> QuantumCircuit:
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits)
    return circuit


def _synthesised(operation: Any) -> QuantumCircuit:
    """Cliffords, permutations and annotated operations have no definition but the transpiler's."""
    try:
        return transpile(
            _alone(operation),
            basis_gates=["u", "cx"],
            optimization_level=0,
            qubits_initially_zero=False,
        )
    except (QiskitError, TypeError, ValueError) as error:
        raise _undefined(operation, error) from error


def _is_raw_feature_vector(operation: Any) -> bool:
    """Known by its class's name, since importing qiskit-machine-learning is slow."""
    kind = type(operation)
    return kind.__name__ == "ParameterizedInitialize" and kind.__module__.startswith(
        "qiskit_machine_learning."
    )


def _amplitude_encoding(operation: Instruction) -> QuantumCircuit:
    """Always normalised. The gate's own definition fails on a norm that is nearly 1, as rows in float32 have."""
    name = f"{operation.name} (raw_feature_vector)"
    if _has_free_parameters(operation):
        raise NeedsValuesError(name)
    amplitudes = np.array([complex(value) for value in operation.params])
    if not 0 < np.linalg.norm(amplitudes) < np.inf:
        raise InputError(
            f"the gate {name!r} got amplitudes that are all 0 or not finite, which make no state"
        )
    return _alone(Initialize(amplitudes, normalize=True))


def _base_of(operation: ControlledGate | AnnotatedOperation) -> Any:
    return operation.base_gate if isinstance(operation, ControlledGate) else operation.base_op


def _borrows_a_name(operation: Any) -> bool:
    """Whether a user's gate, or any gate inside it, has a name that Qiskit takes for one of its own."""
    if type(operation) in _MODIFIED_TYPES:
        return _borrows_a_name(_base_of(operation))
    if not isinstance(operation, Instruction) or operation.base_class.__module__.startswith(
        "qiskit.circuit.library"
    ):
        return False
    if operation.name in _RESERVED_NAMES:
        return True
    inside = _written_definition(operation) or ()
    return any(_borrows_a_name(item.operation) for item in inside if role_of(item) is Role.DEFINED)


def _on_a_plain_base(operation: ControlledGate | AnnotatedOperation) -> Any:
    """The operation built again, since Qiskit controlled or inverted the gate whose name its base had borrowed."""
    written = unambiguous(_bound_definition(_base_of(operation)), from_zero=False)
    written.name = "own"
    base = written.to_gate()
    if isinstance(operation, AnnotatedOperation):
        return AnnotatedOperation(base, operation.modifiers)
    if isinstance(operation, MCMTGate):
        return MCMTGate(
            base, operation.num_ctrl_qubits, operation.num_target_qubits, operation.ctrl_state
        )
    return base.control(operation.num_ctrl_qubits, ctrl_state=operation.ctrl_state, annotated=False)


def _bound_definition(base: Any) -> QuantumCircuit:
    """Binding a controlled gate sets its base's `params`, but leaves the old parameters in the base's definition."""
    definition = definition_of(base)
    free = {
        parameter for value in base.params if is_symbolic(value) for parameter in value.parameters
    }
    if set(definition.parameters) <= free:
        return definition
    if definition.num_parameters != len(base.params):
        raise InputError(
            f"the controlled gate {base.name!r} has the name of one of Qiskit's own: give it another"
        )
    return definition.assign_parameters(base.params)
