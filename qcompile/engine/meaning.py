"""The one place that decides what an operation is.

Qiskit's transpiler and Aer go by an operation's name, which anyone may borrow. Here only its type
counts: an operation is a standard gate, has one of a few other roles, or means its own matrix or
definition.
"""

from collections.abc import Hashable, Iterable, Sequence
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
    Reset,
    Store,
)
from qiskit.circuit.exceptions import CircuitError
from qiskit.circuit.library import (
    HamiltonianGate,
    MCMTGate,
    PauliEvolutionGate,
    PermutationGate,
    StatePreparation,
    UnitaryGate,
)
from qiskit.exceptions import QiskitError
from qiskit.synthesis import QDrift

from qcompile.engine.evolution import is_exact
from qcompile.engine.gate_names import RESERVED_NAMES, has_truthful_name, with_standard_name
from qcompile.engine.preparation import (
    checked_preparation,
    is_raw_feature_vector,
    normalised_initialisation,
)
from qcompile.errors import InputError

# The seconds in each unit of a delay, except dt, which depends on the device.
UNIT_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12}

# The most qubits on which a gate is read by its matrix rather than by its definition.
_WIDEST_MATRIX = 3
_WIDEST_EXPONENTIAL = 10


class Role(Enum):
    """What an instruction does in a circuit."""

    STANDARD = auto()  # one of Qiskit's standard gates, whose name can be trusted
    IDENTITY = auto()  # the standard gates that change no outcome: id and global_phase
    MEASURE = auto()
    RESET = auto()
    BARRIER = auto()
    DELAY = auto()
    CONTROL_FLOW = auto()  # with the classical instructions that serve it: store, break, continue
    DEFINED = auto()  # anything else, which means its own matrix or definition


_CONTROL_FLOW_TYPES = (ControlFlowOp, Store, BreakLoopOp, ContinueLoopOp)
_ROLE_TYPES = (
    (Role.MEASURE, Measure),
    (Role.BARRIER, Barrier),
    (Role.DELAY, Delay),
    (Role.RESET, Reset),
    (Role.CONTROL_FLOW, _CONTROL_FLOW_TYPES),
)
_ROLES_THAT_LEAVE_QUBITS_FRESH = (Role.IDENTITY, Role.BARRIER, Role.DELAY)

# The operations that control, invert or raise a base gate. Only these exact types count, since
# another subclass of ControlledGate may lay out its qubits in its own way.
_MODIFIED_TYPES = (ControlledGate, MCMTGate, AnnotatedOperation)


class _TemplatedError(InputError):
    """An error whose message is its class's `template`, filled in with one subject."""

    template: str

    def __init__(self, subject: str) -> None:
        self._subject = subject
        super().__init__(self.template.format(subject))

    def __reduce__(self) -> tuple[type, tuple[str]]:
        # By default, unpickling would pass the whole message back in as the subject.
        return type(self), (self._subject,)


class NotUnitaryError(_TemplatedError):
    """The circuit has no single final state, so it runs only shot by shot.

    It is made from its `cause`.
    """

    template = (
        "the circuit has {}, and only unitary gates with final measurements run exactly or on the "
        "native engine: use backend='aer' with shots"
    )

    @property
    def cause(self) -> str:
        """What the circuit has, in a few words such as "a reset"."""
        return self._subject


class NeedsValuesError(_TemplatedError):
    """A gate has a definition only once its parameters are bound, as `raw_feature_vector` has.

    It is made from the gate's name.
    """

    template = (
        "the gate {!r} has no definition until its parameters have values, so it cannot be "
        "compiled or trained: bind them with assign_parameters, or run it on 'native' or 'aer' "
        "with no device or layout"
    )


class FreshQubits:
    """The qubits that are still in their initial 0, while a circuit is read from its start.

    A reset of such a qubit does nothing, so it is no part of what the circuit means.
    """

    def __init__(self, qubits: Iterable[Hashable] = ()) -> None:
        self._qubits = set(qubits)

    def __contains__(self, qubit: Hashable) -> bool:
        return qubit in self._qubits

    def is_idle_reset(self, role: Role, qubits: Sequence[Hashable]) -> bool:
        """Return whether an operation with this role, on these qubits, resets a fresh qubit."""
        return role is Role.RESET and qubits[0] in self._qubits

    def record(self, role: Role, qubits: Iterable[Hashable]) -> None:
        """Take note of an operation. Its qubits stay fresh only if it cannot change them."""
        if self._qubits and role not in _ROLES_THAT_LEAVE_QUBITS_FRESH:
            self._qubits.difference_update(qubits)


def is_symbolic(value: object) -> bool:
    """Return whether a gate's parameter still waits for a value."""
    return isinstance(value, ParameterExpression) and bool(value.parameters)


def role_of(instruction: CircuitInstruction) -> Role:
    """Return what the instruction does, whatever it is called."""
    if instruction.is_standard_gate():
        return Role.IDENTITY if instruction.name in ("id", "global_phase") else Role.STANDARD
    operation = instruction.operation
    for role, types in _ROLE_TYPES:
        if isinstance(operation, types):
            return role
    return Role.DEFINED


def own_matrix(operation: Any) -> np.ndarray | None:
    """Return the operation's matrix, or None if its definition is the better or only reading."""
    if not hasattr(operation, "to_matrix") or isinstance(operation, StatePreparation):
        return None
    if _has_free_parameters(operation) or _is_too_wide_for_a_matrix(operation):
        return None
    if isinstance(operation, PauliEvolutionGate):
        # The gate means its product formula, whereas its matrix is the exact exponential.
        formula = definition_of(operation)
        if not is_exact(operation, formula):
            return None
    try:
        return np.asarray(operation.to_matrix(), complex)
    except CircuitError:  # Qiskit's way to say that a gate has a definition only.
        return None


def definition_of(operation: Any) -> QuantumCircuit:
    """Return the circuit that an operation stands for.

    That of a `PauliEvolutionGate` is its product formula.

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

    if is_raw_feature_vector(operation):
        return _amplitude_encoding(operation)
    if type(operation) in _MODIFIED_TYPES and _borrows_a_name(_base_of(operation)):
        operation = _on_a_renamed_base(operation)
    if not isinstance(operation, Instruction) or isinstance(operation, PermutationGate):
        return _synthesised(operation)

    definition = _qiskit_definition(operation)
    if definition is not None:
        return definition
    matrix = own_matrix(operation)
    if matrix is not None:
        return _circuit_of(UnitaryGate(matrix))

    if hasattr(operation, "__array__") and _has_free_parameters(operation):
        raise NeedsValuesError(operation.name)
    raise InputError(
        f"the gate {operation.name!r} has no definition and no matrix: give it one, or remove it"
    )


def unambiguous(circuit: QuantumCircuit, *, from_zero: bool = True) -> QuantumCircuit:
    """Return an equivalent circuit that Qiskit's transpiler and Aer cannot misread.

    Parameters
    ----------
    circuit
        Any circuit. It is not changed.
    from_zero
        Whether the qubits start in 0, so that a reset before a qubit's first gate can be left out.
        Pass False for a part that follows other gates.

    Returns
    -------
    QuantumCircuit
        `circuit` itself if nothing needs changing. Otherwise a new one with the same bits,
        registers, parameters and metadata, in which every name tells the truth: it holds standard
        gates, measurements, later resets, barriers, delays, control flow, dense unitaries, and the
        few library gates that Qiskit synthesises exactly.

    Raises
    ------
    InputError
        If a gate has no definition, or none until its parameters are bound. The message names it.
    """
    fresh = FreshQubits(circuit.qubits if from_zero else ())
    result = _written_out(circuit, fresh)
    if result is not circuit:
        # A definition may ignore a parameter, whose column of values must keep its place.
        for parameter in set(circuit.parameters) - set(result.parameters):
            result.global_phase += 0 * parameter
    return result


# What takes an instruction's place: its definition, another instruction, or nothing.
type _Replacement = QuantumCircuit | CircuitInstruction | None


def _written_out(circuit: QuantumCircuit, fresh: FreshQubits) -> QuantumCircuit:
    """Put definitions in place of what could be misread, and keep `fresh` up to date."""
    replacements: dict[int, _Replacement] = {}
    for index, instruction in enumerate(circuit.data):
        role = role_of(instruction)
        if fresh.is_idle_reset(role, instruction.qubits):
            replacements[index] = None
            continue
        if role is Role.DEFINED and not has_truthful_name(instruction.operation):
            replacements[index] = _definition_written_out(instruction, fresh)
            continue

        if instruction.is_standard_gate() and instruction.operation.name != instruction.name:
            # A standard gate keeps its meaning under another name, but Aer would go by the name.
            replacements[index] = with_standard_name(instruction)
        elif role is Role.CONTROL_FLOW and isinstance(instruction.operation, ControlFlowOp):
            written = _blocks_written_out(instruction)
            if written is not instruction:
                replacements[index] = written
        fresh.record(role, instruction.qubits)
    return _with_replacements(circuit, replacements) if replacements else circuit


def _definition_written_out(instruction: CircuitInstruction, fresh: FreshQubits) -> QuantumCircuit:
    """Write out the instruction's definition in turn. `fresh` loses the qubits that it uses."""
    definition = definition_of(instruction.operation)
    outer_qubits = dict(zip(definition.qubits, instruction.qubits, strict=True))
    fresh_inside = FreshQubits(inner for inner, outer in outer_qubits.items() if outer in fresh)
    written = _written_out(definition, fresh_inside)
    used = (outer for inner, outer in outer_qubits.items() if inner not in fresh_inside)
    fresh.record(Role.DEFINED, used)
    return written


def _blocks_written_out(instruction: CircuitInstruction) -> CircuitInstruction:
    """Write out the blocks of control flow. If none changes, return the instruction itself."""
    blocks = instruction.operation.blocks
    written = [_written_out(block, FreshQubits()) for block in blocks]
    if all(new is old for new, old in zip(written, blocks, strict=True)):
        return instruction
    return instruction.replace(operation=instruction.operation.replace_blocks(written))


def _with_replacements(
    circuit: QuantumCircuit, replacements: dict[int, _Replacement]
) -> QuantumCircuit:
    """Return a copy in which the instructions at these indices are replaced."""
    result = circuit.copy_empty_like()
    for index, instruction in enumerate(circuit.data):
        replacement = replacements.get(index, instruction)
        if isinstance(replacement, QuantumCircuit):
            result.compose(replacement, instruction.qubits, instruction.clbits, inplace=True)
        elif replacement is not None:
            result.append(replacement.operation, instruction.qubits, instruction.clbits)
    return result


def _has_free_parameters(operation: Any) -> bool:
    return any(is_symbolic(value) for value in getattr(operation, "params", ()))


def _is_too_wide_for_a_matrix(operation: Any) -> bool:
    """Return whether the gate is wide, and has a definition that is more than its matrix."""
    # The definitions of exponentials are long, or come from their matrix.
    is_exponential = isinstance(operation, HamiltonianGate | PauliEvolutionGate)
    widest = _WIDEST_EXPONENTIAL if is_exponential else _WIDEST_MATRIX
    if operation.num_qubits <= widest or isinstance(operation, UnitaryGate):
        return False
    is_opaque = isinstance(operation, Instruction) and _qiskit_definition(operation) is None
    return not is_opaque


def _qiskit_definition(operation: Instruction) -> QuantumCircuit | None:
    """Return Qiskit's `definition`. Library gates build it on first use, and may fail then."""
    try:
        if isinstance(operation, StatePreparation):
            return checked_preparation(operation)
        return operation.definition
    except (QiskitError, TypeError, ValueError) as error:
        raise _cannot_define(operation, error) from error


def _synthesised(operation: Any) -> QuantumCircuit:
    """Define a Clifford, permutation or annotated operation, which only the transpiler can do."""
    try:
        return transpile(
            _circuit_of(operation),
            basis_gates=["u", "cx"],
            optimization_level=0,
            qubits_initially_zero=False,
        )
    except (QiskitError, TypeError, ValueError) as error:
        raise _cannot_define(operation, error) from error


def _cannot_define(operation: Any, error: Exception) -> InputError:
    if _has_free_parameters(operation):
        return NeedsValuesError(operation.name)
    return InputError(f"Qiskit cannot define the gate {operation.name!r}: {error}")


def _circuit_of(operation: Any) -> QuantumCircuit:
    """Return a circuit that holds this operation alone."""
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits)
    return circuit


def _amplitude_encoding(operation: Instruction) -> QuantumCircuit:
    """Define the gate of `raw_feature_vector`, whose parameters are a state's amplitudes."""
    name = f"{operation.name} (raw_feature_vector)"
    if _has_free_parameters(operation):
        raise NeedsValuesError(name)
    return _circuit_of(normalised_initialisation(operation.params, name))


def _base_of(operation: ControlledGate | AnnotatedOperation) -> Any:
    """Return the gate that is controlled, inverted or raised to a power."""
    return operation.base_gate if isinstance(operation, ControlledGate) else operation.base_op


def _borrows_a_name(operation: Any) -> bool:
    """Return whether a user's gate, or any gate inside it, has the name of one of Qiskit's."""
    if type(operation) in _MODIFIED_TYPES:
        return _borrows_a_name(_base_of(operation))
    if not isinstance(operation, Instruction):
        return False
    if operation.base_class.__module__.startswith("qiskit.circuit.library"):
        return False
    if operation.name in RESERVED_NAMES:
        return True
    inside = _qiskit_definition(operation) or ()
    return any(_borrows_a_name(item.operation) for item in inside if role_of(item) is Role.DEFINED)


def _on_a_renamed_base(operation: ControlledGate | AnnotatedOperation) -> Any:
    """Build the operation again, on a base that borrows no name.

    Qiskit has controlled or inverted its own gate of the borrowed name, and not the user's.
    """
    definition = _bound_definition(_base_of(operation))
    written = unambiguous(definition, from_zero=False)
    written.name = "own"
    base = written.to_gate()
    if isinstance(operation, AnnotatedOperation):
        return AnnotatedOperation(base, operation.modifiers)
    controls = operation.num_ctrl_qubits
    if isinstance(operation, MCMTGate):
        return MCMTGate(base, controls, operation.num_target_qubits, operation.ctrl_state)
    return base.control(controls, ctrl_state=operation.ctrl_state, annotated=False)


def _bound_definition(base: Any) -> QuantumCircuit:
    """Return the definition of a controlled gate's base, with the base's present parameters.

    Binding a controlled gate sets its base's `params`, but leaves the old parameters in the base's
    definition.
    """
    definition = definition_of(base)
    free = set()
    for value in base.params:
        if is_symbolic(value):
            free.update(value.parameters)
    if set(definition.parameters) <= free:
        return definition
    if definition.num_parameters != len(base.params):
        raise InputError(
            f"the controlled gate {base.name!r} has the name of one of Qiskit's own: "
            "give it another"
        )
    return definition.assign_parameters(base.params)
