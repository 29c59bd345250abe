"""A compiled circuit on only the qubits that it uses, with its schedule and their part of the layout."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
from qiskit import QuantumCircuit

from qcompile.compiler.timing import Timed, schedule
from qcompile.engine.gates import measures, outcome_bits
from qcompile.errors import InputError
from qcompile.layouts.graph import renumbered


@dataclass(frozen=True)
class Pruned:
    """What both noise engines simulate. A qubit that only waits, as a scheduler's padding makes it, is left out."""

    layout: nx.Graph  # on 0…k−1
    gates: list[Timed]  # measurements and resets included
    measured: dict[int, int]  # classical bit → the qubit that it reads last
    bits: int
    readings: list[int]  # the classical bit of each measurement among the gates, in order

    @classmethod
    def of(cls, circuit: QuantumCircuit, layout: nx.Graph) -> "Pruned":
        """`circuit` is in the layout's gates. One with no measurement is measured whole."""
        if circuit.has_control_flow_op():
            raise InputError(
                "device noise is not simulated for control flow: use backend='aer' with shots"
            )
        bits = outcome_bits(circuit)
        if not measures(circuit):
            circuit = QuantumCircuit(bits, max(bits, circuit.num_clbits)).compose(circuit)
            circuit.measure(range(bits), range(bits))
        gates = schedule(circuit, layout)[0]
        active = sorted({qubit for gate in gates for qubit in gate.qubits})
        number = {qubit: index for index, qubit in enumerate(active)}
        kept = [
            gate._replace(qubits=tuple(number[qubit] for qubit in gate.qubits)) for gate in gates
        ]
        measurements = [gate for gate in kept if gate.instruction.name == "measure"]
        readings = [circuit.find_bit(gate.instruction.clbits[0]).index for gate in measurements]
        measured = {bit: gate.qubits[0] for bit, gate in zip(readings, measurements, strict=True)}
        return cls(renumbered(layout, active), kept, measured, bits, readings)

    @property
    def measures_midway(self) -> bool:
        """Whether a qubit is used again after it was measured, so that no one final state holds the outcomes."""
        finished: set[int] = set()
        for gate in self.gates:
            is_measurement = gate.instruction.name == "measure"
            # Reading a qubit again at once gives the same value, whereas it may decay during a wait.
            may_change = not is_measurement or gate.waits[0] > 0
            if may_change and not finished.isdisjoint(gate.qubits):
                return True
            if is_measurement:
                finished.update(gate.qubits)
        return False

    @property
    def flip_rates(self) -> list[float]:
        """Each qubit's chance of being misread."""
        return [
            self.layout.nodes[qubit].get("readout_error", 0.0) for qubit in range(len(self.layout))
        ]

    @property
    def bit_flip_rates(self) -> np.ndarray:
        """Each classical bit's chance of being wrong."""
        rates = np.zeros(self.bits)
        for bit, qubit in self.measured.items():
            rates[bit] = self.flip_rates[qubit]
        return rates
