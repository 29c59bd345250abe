"""Where a fractional gate, a device's own `rzz`, is worth using.

It has a calibration of its own on each coupler, and two ordinary gates can stand in for it.
"""

import math

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.layouts.graph import figure_of, has_live_rzz


def gate_loss(graph: nx.Graph, low: int, high: int, gate: str = "cz") -> float:
    """Return minus the logarithm of a two-qubit gate's fidelity on a coupler.

    That includes the one-qubit pulse that usually goes with it at each end.
    """
    errors = [
        figure_of(graph[low][high], gate, "error") or 0,
        graph.nodes[low].get("error", 0),
        graph.nodes[high].get("error", 0),
    ]
    return -sum(math.log1p(-error) for error in errors)


def prefers_ordinary_gates(graph: nx.Graph, low: int, high: int) -> bool:
    """Return whether the coupler's `rzz` is dead, or worse than the two gates that can stand in."""
    if not has_live_rzz(graph[low][high]):
        return True
    return gate_loss(graph, low, high, "rzz") > 2 * gate_loss(graph, low, high)


def with_effective_rzz_errors(graph: nx.Graph) -> nx.Graph:
    """Return a copy in which an `rzz` that will be replaced has the error of what replaces it.

    Qiskit places circuits by these errors.
    """
    result = graph.copy()
    for low, high, data in result.edges(data=True):
        if prefers_ordinary_gates(graph, low, high):
            data["rzz_error"] = -math.expm1(-2 * gate_loss(graph, low, high))
    return result


def unfit_rzz_positions(circuit: QuantumCircuit, graph: nx.Graph) -> set[int]:
    """Return the positions in a routed circuit of each `rzz` that ordinary gates should replace.

    Those are the ones on a coupler that prefers it, and the symbolic ones: a device refuses an
    angle outside [0, π/2], and a symbolic angle may be anything.
    """
    unfit = set()
    for position, instruction in enumerate(circuit.data):
        if instruction.name == "rzz":
            first, second = (circuit.find_bit(qubit).index for qubit in instruction.qubits)
            if instruction.is_parameterized() or prefers_ordinary_gates(graph, first, second):
                unfit.add(position)
    return unfit


def with_ordinary_gates(circuit: QuantumCircuit, positions: set[int]) -> QuantumCircuit:
    """Return a copy with the `rzz` at each of these positions as two CNOTs round a phase."""
    result = circuit.copy_empty_like()
    for position, instruction in enumerate(circuit.data):
        if position in positions:
            result.compose(instruction.operation.definition, instruction.qubits, inplace=True)
        else:
            result._append(instruction)
    return result
