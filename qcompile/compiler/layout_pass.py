"""Placement and routing by parity networks, as a Qiskit pass. It keeps the operator, global phase included."""

from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import QuantumRegister
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.transpiler import Layout, TransformationPass

from qcompile.compiler.blocks import Block, has_fixed_rotations, segments_of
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
    """Leaves the circuit and the layout alone where it has nothing to offer."""

    def __init__(self, target: Any, coupling_map: Any, level: int, seed: int) -> None:
        super().__init__()
        self._target, self._coupling_map, self._level, self._seed = (
            target,
            coupling_map,
            level,
            seed,
        )

    def run(self, dag: Any) -> Any:
        circuit = dag_to_circuit(dag)
        try:
            graph = load_layout(self._target if self._has_gates else self._coupling_map)
            working = working_part(graph, circuit.num_qubits)
            segments = segments_of(Steps.of(circuit))
        except (
            InputError
        ):  # Control flow, or a layout in pieces: Qiskit's own passes run it or say why not.
            return dag
        if (
            dag.num_vars
            or not any(isinstance(segment, Block) for segment in segments)
            or self._reuses_a_bit(circuit)
        ):
            return dag
        fractional = self._target is not None and "rzz" in self._target
        chip = Chip(working, len(graph), fractional and has_fixed_rotations(segments))
        router = Router(
            segments,
            circuit.num_qubits,
            circuit.num_clbits,
            chip,
            modules_of(circuit),
            EFFORTS["quick"],
            self._seed,
            fractional,
        )
        candidates = router.candidates()
        for index, found in enumerate(candidates if fractional else ()):
            unfit = unfit_rzz_positions(found.circuit, working)
            candidates[index] = found._replace(circuit=with_ordinary_gates(found.circuit, unfit))
        gates, routed = min(
            ((self._gates(found.circuit, placed=True), found) for found in candidates),
            key=lambda pair: pair[0],
        )
        return (
            self._applied(dag, circuit, routed)
            if gates < self._gates(circuit, placed=False)
            else dag
        )

    @property
    def _has_gates(self) -> bool:
        return self._target is not None and any(
            gate in self._target for gate in ("cz", "cx", "ecr")
        )

    @staticmethod
    def _reuses_a_bit(circuit: QuantumCircuit) -> bool:
        """Segments keep the order of gates on each qubit, and not of writes to a classical bit."""
        written = [bit for instruction in circuit.data for bit in instruction.clbits]
        return len(set(written)) < len(written)

    def _gates(self, circuit: QuantumCircuit, placed: bool) -> int:
        device = (
            {"target": self._target}
            if self._has_gates
            else {"coupling_map": self._coupling_map, "basis_gates": list(DEFAULT_BASIS)}
        )
        options = {"layout_method": "trivial"} if placed else {}
        return cost_of(
            transpile(
                circuit,
                optimization_level=self._level,
                seed_transpiler=self._seed,
                **device,
                **options,
            )
        ).two_qubit

    def _applied(self, dag: Any, circuit: QuantumCircuit, routed: Routed) -> Any:
        width = routed.circuit.num_qubits
        dead = sorted(set(range(width)) - set(routed.start))
        start, end = [*routed.start, *dead], [*routed.end, *dead]
        ancillas = QuantumRegister(
            width - circuit.num_qubits, "ancilla" + "_" * ("ancilla" in dag.qregs)
        )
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
        result = circuit_to_dag(physical.compose(routed.circuit, clbits=range(circuit.num_clbits)))
        self.property_set["layout"] = layout
        self.property_set["original_qubit_indices"] = {
            qubit: index for index, qubit in enumerate(virtual)
        }
        self.property_set["final_layout"] = Layout(
            {physical.qubits[first]: last for first, last in zip(start, end, strict=True)}
        )
        return result
