"""Finds the couplings of a reservoir that cannot change any outcome, though they count as gates."""

import math
from collections import Counter

from qiskit import QuantumCircuit

_NO_TURN = 1e-9
_REMEDIES = {
    "modules": (
        "each of their couplings, theta_j/distance^alpha, is a multiple of π/2, which entangles nothing. "
        "Choose another theta_j, a longer reach or larger modules"
    ),
    "links": "theta_c is a multiple of π/2, which entangles nothing. Choose another, such as pi/4",
}


def _is_whole_half_turns(angle: float) -> bool:
    return abs(math.sin(angle)) < _NO_TURN


def idle_coupling_notes(reservoir: QuantumCircuit) -> list[str]:
    """Say which stages of a circuit from `reservoir_circuit` have no effective coupling, and what to change."""
    stages = [name for name, length in reservoir.metadata["stages"] for _ in range(length)]
    written, entangling, diagonal = Counter[str](), Counter[str](), Counter[str]()
    reads_phases = False
    for stage, gate in zip(stages, reservoir.data, strict=True):
        if gate.name == "rx":
            reads_phases = not _is_whole_half_turns(gate.params[0])
        elif stage in _REMEDIES and len(gate.qubits) > 1:
            is_diagonal = gate.name == "rzz"
            written[stage] += 1
            diagonal[stage] += is_diagonal
            entangling[stage] += not (is_diagonal and _is_whole_half_turns(gate.params[0]))

    causes = {}
    for stage in written:
        if not entangling[stage]:
            causes[stage] = _REMEDIES[stage]
        elif diagonal[stage] and not reads_phases:
            causes[stage] = (
                "rx is a multiple of π, so no measurement sees their phases. Choose another, such as pi/4"
            )
    notes = [f"the {stage} have no effective coupling: {cause}" for stage, cause in causes.items()]
    if len(causes) == len(written):
        notes.append(
            "the reservoir has no effective coupling at all, so its qubits are independent of each other"
        )
    return notes
