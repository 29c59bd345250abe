"""The names that Qiskit's transpiler and Aer act on, whichever operation carries them."""

from typing import Any

from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import (
    LinearFunction,
    MCXGate,
    PermutationGate,
    QFTGate,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import Clifford

_STANDARD_GATES = get_standard_gate_name_mapping()

# The transpiler has better circuits for these than their definitions, with the same unitary.
_SYNTHESISED_TYPES = {
    "clifford": Clifford,
    "linear_function": LinearFunction,
    "mcx": MCXGate,
    "permutation": PermutationGate,
    "qft": QFTGate,
}

# The names that Qiskit acts on when it controls, inverts or raises a gate to a power.
RESERVED_NAMES = {
    *_STANDARD_GATES,
    *_SYNTHESISED_TYPES,
    *("barrier", "unitary", "annotated", "mcmt", "mcphase", "PauliEvolution"),
    *("FullAdder", "HalfAdder", "IntComp", "ModularAdder", "Multiplier", "WeightedSum"),
}


def has_truthful_name(operation: Any) -> bool:
    """Return whether a non-standard operation is what the transpiler and Aer take its name for."""
    if operation.name == "unitary":
        return isinstance(operation, UnitaryGate)
    return type(operation) is _SYNTHESISED_TYPES.get(operation.name)


def with_standard_name(instruction: CircuitInstruction) -> CircuitInstruction:
    """Return a standard gate that was given another name, under its usual name again."""
    gate_type = _STANDARD_GATES[instruction.name].base_class
    return instruction.replace(operation=gate_type(*instruction.params))
