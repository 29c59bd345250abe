"""Placement and routing by parity networks, as a Qiskit pass.

Unlike `compile_circuit`, it keeps the operator, global phase included.
"""

from typing import Any

import networkx as nx
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import QuantumRegister
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.dagcircuit import DAGCircuit
from qiskit.transpiler import CouplingMap, Layout, Target, TransformationPass

from qcompile.compiler.blocks import Block, Segment, has_fixed_rotations, segments_of
from qcompile.compiler.chip import Chip
from qcompile.compiler.cost import cost_of, modules_of
from qcompile.compiler.fractional import unfit_rzz_positions, with_ordinary_gates
from qcompile.compiler.routing import Routed, Router
from qcompile.compiler.steps import Steps
from qcompile.compiler.synthesis import EFFORTS
from qcompile.errors import InputError
from qcompile.layouts.graph import DEFAULT_BASIS, working_part
from qcompile.layouts.load import load_layout


class ParityLayout(TransformationPass):
    """Places and routes a circuit if that saves two-qubit gates, and otherwise sets no layout.

    Its arguments are those of the `transpile` call: the device's target, if there is one, its
    coupling map, the optimisation level and the seed.
    """

    def __init__(
        self, target: Target | None, coupling_map: CouplingMap, level: int, seed: int
    ) -> None:
        super().__init__()
        self._coupling_map = coupling_map
        self._level = level
        self._seed = seed
        self._fractional = target is not None and "rzz" in target
        has_gates = target is not None and any(gate in target for gate in ("cz", "cx", "ecr"))
        self._target = target if has_gates else None

    def run(self, dag: DAGCircuit) -> DAGCircuit:
        """Return the circuit on physical qubits, or as it is where the pass cannot gain."""
        circuit = dag_to_circuit(dag)
        try:
            graph = load_layout(self._coupling_map if self._target is None else self._target)
            working = working_part(graph, circuit.num_qubits)
            segments = segments_of(Steps.of(circuit))
        except InputError:
            # Control flow, or a layout in pieces: Qiskit's own passes run it or say why not.
            return dag
        has_blocks = any(isinstance(segment, Block) for segment in segments)
        if dag.num_vars or not has_blocks or _writes_a_bit_twice(circuit):
            return dag

        candidates = self._candidates(circuit, segments, working, len(graph))
        counts = [self._gates(routed.circuit, layout_method="trivial") for routed in candidates]
        fewest = min(counts)
        if fewest >= self._gates(circuit):
            return dag
        return self._adopt(circuit, candidates[counts.index(fewest)])

    def _candidates(
        self, circuit: QuantumCircuit, segments: list[Segment], working: nx.Graph, width: int
    ) -> list[Routed]:
        router = Router(
            segments,
            Chip(working, width, self._fractional and has_fixed_rotations(segments)),
            qubits=circuit.num_qubits,
            clbits=circuit.num_clbits,
            modules=modules_of(circuit),
            effort=EFFORTS["quick"],
            seed=self._seed,
            fractional=self._fractional,
        )
        candidates = []
        for routed in router.candidates():
            if self._fractional:
                unfit = unfit_rzz_positions(routed.circuit, working)
                routed = routed._replace(circuit=with_ordinary_gates(routed.circuit, unfit))
            candidates.append(routed)
        return candidates

    def _gates(self, circuit: QuantumCircuit, **options: Any) -> int:
        """Return the two-qubit gates that are left once Qiskit has transpiled the circuit."""
        if self._target is None:
            options.update(coupling_map=self._coupling_map, basis_gates=list(DEFAULT_BASIS))
        else:
            options.update(target=self._target)
        transpiled = transpile(
            circuit, optimization_level=self._level, seed_transpiler=self._seed, **options
        )
        return cost_of(transpiled).two_qubit

    def _adopt(self, circuit: QuantumCircuit, routed: Routed) -> DAGCircuit:
        """Record the routing's layouts as Qiskit's own passes do, and return its circuit."""
        width = routed.circuit.num_qubits
        left_out = sorted(set(range(width)) - set(routed.start))
        start = [*routed.start, *left_out]
        end = [*routed.end, *left_out]

        name_is_taken = any(register.name == "ancilla" for register in circuit.qregs)
        ancilla_name = "ancilla_" if name_is_taken else "ancilla"
        ancillas = QuantumRegister(width - circuit.num_qubits, ancilla_name)
        virtual = [*circuit.qubits, *ancillas]
        layout = Layout(dict(zip(virtual, start, strict=True)))
        for register in *circuit.qregs, ancillas:
            layout.add_register(register)

        physical = QuantumCircuit(
            QuantumRegister(width, "q"),
            circuit.clbits,
            *circuit.cregs,
            name=circuit.name,
            metadata=circuit.metadata,
        )
        final_wires = {physical.qubits[first]: last for first, last in zip(start, end, strict=True)}
        indices = {qubit: index for index, qubit in enumerate(virtual)}
        self.property_set["layout"] = layout
        self.property_set["original_qubit_indices"] = indices
        self.property_set["final_layout"] = Layout(final_wires)
        return circuit_to_dag(physical.compose(routed.circuit, clbits=range(circuit.num_clbits)))


def _writes_a_bit_twice(circuit: QuantumCircuit) -> bool:
    """Segments keep the order of the gates on each qubit, but not of the writes to a bit."""
    written = [bit for instruction in circuit.data for bit in instruction.clbits]
    return len(set(written)) < len(written)
