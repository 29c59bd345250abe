"""A rough count of a circuit's two-qubit gates on a layout, for ranking many circuits."""

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.compiler.blocks import gates_by_pair, segments_of
from qcompile.compiler.chip import Chip
from qcompile.compiler.cost import modules_of
from qcompile.compiler.dense import without_dense
from qcompile.compiler.fractional import unfit_rzz_positions
from qcompile.compiler.routing import Router
from qcompile.compiler.steps import Steps
from qcompile.compiler.synthesis import ROUGH
from qcompile.engine.meaning import unambiguous
from qcompile.layouts.graph import working_part


class GateCountEstimator:
    """Counts gates after a short search, with nothing translated or checked.

    `fractional` says whether the layout's device has an RZZ of its own.
    """

    def __init__(self, layout: nx.Graph, fractional: bool) -> None:
        self._chip = Chip(working_part(layout, 1), len(layout), fractional)
        self._fractional = fractional

    def two_qubit(self, circuit: QuantumCircuit) -> int:
        """Return about how many two-qubit gates the circuit takes, with every qubit measured."""
        steps = Steps.of(unambiguous(circuit)).for_outcomes(range(circuit.num_qubits))
        segments = segments_of(without_dense(steps))
        if not any(map(gates_by_pair, segments)):
            return 0
        router = Router(
            segments,
            self._chip,
            qubits=circuit.num_qubits,
            modules=modules_of(circuit),
            effort=ROUGH,
            seed=0,
            fractional=self._fractional,
        )
        return min(self._count(routed.circuit) for routed in router.candidates())

    def _count(self, routed: QuantumCircuit) -> int:
        """Return the two-qubit gates that a routed circuit will have in the device's basis."""
        gates_each = {"cx": 1, "cz": 1, "rzz": 1 if self._fractional else 2, "swap": 3}
        counts = routed.count_ops()
        total = sum(gates * counts.get(name, 0) for name, gates in gates_each.items())
        if self._fractional:  # An rzz that must be replaced takes a second gate.
            total += len(unfit_rzz_positions(routed, self._chip.graph))
        return total
