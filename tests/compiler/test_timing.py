"""A circuit's expected fidelity, against Aer's relaxation channels."""

import networkx as nx
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import average_gate_fidelity
from qiskit_aer.noise import thermal_relaxation_error

from qcompile.compiler.cost import cost_of


@pytest.mark.parametrize("error", [0.004, 0.5])
def test_a_gate_is_no_better_than_relaxation_allows(error):
    graph = nx.path_graph(2)
    nx.set_node_attributes(graph, {0: {"t1": 180e-9, "t2": 140e-9}, 1: {"t1": 1e-6, "t2": 1e-6}})
    graph[0][1].update(error=error, duration=68e-9)
    circuit = QuantumCircuit(2)
    circuit.cz(0, 1)
    relaxation = thermal_relaxation_error(180e-9, 140e-9, 68e-9).tensor(
        thermal_relaxation_error(1e-6, 1e-6, 68e-9)
    )
    assert cost_of(circuit, graph).fidelity == pytest.approx(
        min(1 - error, average_gate_fidelity(relaxation))
    )
