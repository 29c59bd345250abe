"""A rough count of a circuit's two-qubit gates on a layout, for ranking many circuits. Nothing is checked."""

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.compiler.blocks import pair_weights, segments_of
from qcompile.compiler.chip import Chip
from qcompile.compiler.cost import modules_of
from qcompile.compiler.dense import without_dense
from qcompile.compiler.routing import Router
from qcompile.compiler.steps import Steps
from qcompile.compiler.synthesis import ROUGH
from qcompile.layouts.graph import working_part


class Estimator:
    def __init__(self, layout: nx.Graph, fractional: bool) -> None:
        self._chip, self._fractional = Chip(working_part(layout, 1), len(layout)), fractional

    def two_qubit(self, circuit: QuantumCircuit) -> int:
        segments = segments_of(without_dense(Steps.of(circuit).for_outcomes(range(circuit.num_qubits))))
        if not any(map(pair_weights, segments)):
            return 0
        router = Router(segments, circuit.num_qubits, 0, self._chip, modules_of(circuit), ROUGH, 0, self._fractional)
        gates = {"cx": 1, "cz": 1, "rzz": 2 - self._fractional, "swap": 3}
        return min(
            sum(gates.get(name, 0) * count for name, count in routed.circuit.count_ops().items())
            for routed in router.candidates()
        )
