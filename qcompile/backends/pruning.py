"""A compiled circuit on only the qubits that it uses, with its schedule and their calibration."""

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
    """What both noisy engines simulate: the scheduled gates, on qubits numbered from 0.

    A qubit that only waits, as a scheduler's padding makes it do, is left out.
    """

    layout: nx.Graph  # of the qubits in use
    gates: list[Timed]  # measurements and resets included
    measured: dict[int, int]  # classical bit → the qubit that it reads last
    bits: int  # in an outcome
    clbits: list[int]  # the classical bit of each measurement among the gates, in order

    @classmethod
    def of(cls, circuit: QuantumCircuit, layout: nx.Graph) -> Pruned:
        """Prune a circuit that is in the layout's gates. With no measurement, all is measured."""
        if circuit.has_control_flow_op():
            raise InputError(
                "device noise is not simulated for control flow: use backend='aer' with shots"
            )
        bits = outcome_bits(circuit)
        if not measures(circuit):
            circuit = QuantumCircuit(bits, max(bits, circuit.num_clbits)).compose(circuit)
            circuit.measure(range(bits), range(bits))

        scheduled, _ = schedule(circuit, layout)
        in_use = sorted({qubit for gate in scheduled for qubit in gate.qubits})
        new_number = {qubit: index for index, qubit in enumerate(in_use)}
        gates = []
        clbits = []
        measured = {}
        for gate in scheduled:
            qubits = tuple(new_number[qubit] for qubit in gate.qubits)
            gates.append(gate._replace(qubits=qubits))
            if gate.instruction.name == "measure":
                clbit = circuit.find_bit(gate.instruction.clbits[0]).index
                clbits.append(clbit)
                measured[clbit] = qubits[0]
        return cls(renumbered(layout, in_use), gates, measured, bits, clbits)

    @property
    def measures_midway(self) -> bool:
        """Whether a measured qubit is used again, so that no one final state holds the outcomes."""
        already_measured: set[int] = set()
        for gate in self.gates:
            is_measurement = gate.instruction.name == "measure"
            # Reading a qubit again at once gives the same value, but it may decay during a wait.
            may_change = not is_measurement or gate.waits[0] > 0
            if may_change and not already_measured.isdisjoint(gate.qubits):
                return True
            if is_measurement:
                already_measured.update(gate.qubits)
        return False

    @property
    def flip_rates(self) -> list[float]:
        """Each qubit's chance of a readout error."""
        calibrations = self.layout.nodes
        return [calibrations[qubit].get("readout_error", 0.0) for qubit in range(len(self.layout))]

    @property
    def bit_flip_rates(self) -> np.ndarray:
        """Each classical bit's chance of a readout error."""
        qubit_rates = self.flip_rates
        rates = np.zeros(self.bits)
        for bit, qubit in self.measured.items():
            rates[bit] = qubit_rates[qubit]
        return rates
