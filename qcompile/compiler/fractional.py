"""Where a fractional `rzz` is worth using. It has a calibration of its own, and two ordinary gates can stand in."""

import math

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.layouts.graph import figure_of, has_live_rzz


def gate_loss(graph: nx.Graph, low: int, high: int, gate: str = "cz") -> float:
    """Minus the logarithm of a two-qubit gate's fidelity, with the two pulses that usually go with it."""
    errors = [
        figure_of(graph[low][high], gate, "error") or 0,
        *(graph.nodes[end].get("error", 0) for end in (low, high)),
    ]
    return -sum(math.log1p(-error) for error in errors)


def prefers_ordinary_gates(graph: nx.Graph, low: int, high: int) -> bool:
    """Whether the coupler's `rzz` is dead, or worse than the two ordinary gates that make the same rotation."""
    if not has_live_rzz(graph[low][high]):
        return True
    return gate_loss(graph, low, high, "rzz") > 2 * gate_loss(graph, low, high)


def with_rzz_as_made(graph: nx.Graph) -> nx.Graph:
    """A copy in which an `rzz` that will be replaced has the error of what replaces it, for Qiskit to place by."""
    result = graph.copy()
    for low, high, data in result.edges(data=True):
        if prefers_ordinary_gates(graph, low, high):
            data["rzz_error"] = -math.expm1(-2 * gate_loss(graph, low, high))
    return result


def unfit_rzz_positions(circuit: QuantumCircuit, graph: nx.Graph) -> set[int]:
    """Which instructions of a routed circuit are `rzz` gates that ordinary gates should replace.

    Those are the ones on a coupler that prefers it, and the symbolic ones: a device refuses an angle outside [0, π/2],
    and a symbolic angle may be anything.
    """
    unfit = set()
    for position, instruction in enumerate(circuit.data):
        if instruction.name == "rzz":
            first, second = (circuit.find_bit(qubit).index for qubit in instruction.qubits)
            if instruction.is_parameterized() or prefers_ordinary_gates(graph, first, second):
                unfit.add(position)
    return unfit


def with_ordinary_gates(circuit: QuantumCircuit, positions: set[int]) -> QuantumCircuit:
    """A copy with the `rzz` at each of these positions written as two CNOTs round a phase."""
    result = circuit.copy_empty_like()
    for position, instruction in enumerate(circuit.data):
        if position in positions:
            result.compose(instruction.operation.definition, instruction.qubits, inplace=True)
        else:
            result._append(instruction)
    return result
