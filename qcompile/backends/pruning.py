"""A compiled circuit on only the qubits that it uses, with its schedule and their part of the layout."""

from dataclasses import dataclass

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.compiler.timing import Timed, schedule
from qcompile.engine.gates import NotUnitaryError, read_gates
from qcompile.errors import InputError


@dataclass(frozen=True)
class Pruned:
    layout: nx.Graph  # on 0…k−1
    gates: list[Timed]  # measurements included
    measured: dict[int, int]  # classical bit → qubit
    bits: int

    @classmethod
    def of(cls, circuit: QuantumCircuit, layout: nx.Graph) -> "Pruned":
        try:
            read = read_gates(circuit)
        except NotUnitaryError as error:
            raise InputError(
                "device noise is simulated for unitary gates and final measurements only: use backend='aer' with shots"
            ) from error
        gates = schedule(circuit, layout)[0]
        # Scheduling pads every qubit of a chip with delays, which alone do not make a qubit active.
        active = sorted({qubit for gate in gates if gate.instruction.name != "delay" for qubit in gate.qubits})
        number = {qubit: index for index, qubit in enumerate(active)}
        part = nx.relabel_nodes(layout.subgraph(active), number)
        for *_, data in part.edges(data=True):
            data.pop("control", None)
        kept = [
            gate._replace(qubits=tuple(number[q] for q in gate.qubits)) for gate in gates if gate.qubits[0] in number
        ]
        return cls(part, kept, {bit: number[qubit] for bit, qubit in read.measured.items()}, read.bits)

    @property
    def flip_rates(self) -> list[float]:
        """Each qubit's chance of being misread."""
        return [self.layout.nodes[qubit].get("readout_error", 0.0) for qubit in range(len(self.layout))]
