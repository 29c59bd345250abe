"""Finds the couplings of a reservoir that cannot change any outcome, though they count as gates."""

import math

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qcompile.circuits.stages import stage_kind

_NO_TURN = 1e-9
_NOT_ENTANGLING = {
    "modules": (
        "each of their couplings, theta_j/distance^alpha, is a multiple of π/2, which entangles "
        "nothing. Choose another theta_j, a longer reach or larger modules"
    ),
    "links": (
        "theta_c is a multiple of π/2, which entangles nothing. Choose another, such as pi/4"
    ),
}
_NOT_SEEN = (
    "rx is a multiple of π, so no measurement sees their phases. Choose another, such as pi/4"
)


def idle_coupling_notes(reservoir: QuantumCircuit) -> list[str]:
    """Say which stages of a `reservoir_circuit` have no effective coupling, and what to change."""
    stages = reservoir.metadata["stages"]
    stage_of_gate = [stage_kind(name) for name, length in stages for _ in range(length)]
    couplings: dict[str, list[CircuitInstruction]] = {}
    # A second layer's encoding turns phases into probabilities, whatever rx is.
    phases_are_seen = any(name == "rotation" for name, _ in stages)
    for stage, gate in zip(stage_of_gate, reservoir.data, strict=True):
        if gate.name == "rx":
            phases_are_seen = phases_are_seen or not _is_multiple_of_pi(gate.params[0])
        elif stage in _NOT_ENTANGLING and len(gate.qubits) > 1:
            couplings.setdefault(stage, []).append(gate)

    causes = {}
    for stage, gates in couplings.items():
        if not any(map(_entangles, gates)):
            causes[stage] = _NOT_ENTANGLING[stage]
        elif not phases_are_seen and any(gate.name == "rzz" for gate in gates):
            causes[stage] = _NOT_SEEN
    notes = [f"the {stage} have no effective coupling: {cause}" for stage, cause in causes.items()]
    if len(causes) == len(couplings):
        notes.append(
            "the reservoir has no effective coupling at all, so its qubits are independent of "
            "each other"
        )
    return notes


def _entangles(gate: CircuitInstruction) -> bool:
    return gate.name != "rzz" or not _is_multiple_of_pi(gate.params[0])


def _is_multiple_of_pi(angle: float) -> bool:
    return abs(math.sin(angle)) < _NO_TURN
