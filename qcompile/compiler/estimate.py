"""A rough count of a circuit's two-qubit gates on a layout, for ranking many circuits. Nothing is checked."""

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.compiler.blocks import pair_weights, segments_of
from qcompile.compiler.chip import Chip
from qcompile.compiler.cost import modules_of
from qcompile.compiler.dense import without_dense
from qcompile.compiler.fractional import unfit_rzz_positions
from qcompile.compiler.routing import Router
from qcompile.compiler.steps import Steps
from qcompile.compiler.synthesis import ROUGH
from qcompile.engine.meaning import unambiguous
from qcompile.layouts.graph import working_part


class Estimator:
    def __init__(self, layout: nx.Graph, fractional: bool) -> None:
        self._chip, self._fractional = (
            Chip(working_part(layout, 1), len(layout), fractional),
            fractional,
        )

    def two_qubit(self, circuit: QuantumCircuit) -> int:
        steps = Steps.of(unambiguous(circuit)).for_outcomes(range(circuit.num_qubits))
        segments = segments_of(without_dense(steps))
        if not any(map(pair_weights, segments)):
            return 0
        router = Router(
            segments,
            circuit.num_qubits,
            0,
            self._chip,
            modules_of(circuit),
            ROUGH,
            0,
            self._fractional,
        )
        return min(self._count(routed.circuit) for routed in router.candidates())

    def _count(self, routed: QuantumCircuit) -> int:
        gates = {"cx": 1, "cz": 1, "rzz": 1 if self._fractional else 2, "swap": 3}
        replaced = len(unfit_rzz_positions(routed, self._chip.graph)) if self._fractional else 0
        return replaced + sum(
            gates.get(name, 0) * count for name, count in routed.count_ops().items()
        )
