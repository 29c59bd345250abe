"""The measurements of a user's circuit: which bits make its outcomes, and which come last."""

from qiskit import QuantumCircuit
from qiskit.circuit import Bit, ClassicalRegister, Clbit

from qcompile.engine.gates import measures
from qcompile.engine.meaning import Role, role_of


def with_outcome_bits(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit with just the classical bits that tell something.

    A bit that nothing writes would double the outcomes, half of which could never happen. If the
    circuit measures nothing, each qubit is measured: of a transpiled one, each that it was given.
    """
    layout = circuit.layout
    used = {clbit for instruction in circuit.data for clbit in instruction.clbits}
    if len(used) < circuit.num_clbits:
        circuit = _with_only(used, circuit)
    if measures(circuit):
        return circuit
    if layout is None:
        return circuit.measure_all(inplace=False)
    qubits = layout.final_index_layout()
    register = ClassicalRegister(len(qubits), "meas")
    measured = circuit.copy()
    measured.add_register(register)
    measured.measure(qubits, register)
    return measured


def final_measurements(circuit: QuantumCircuit) -> list[int]:
    """The places of the measurements that no gate follows, with the barriers among them."""
    used_by_a_gate: set[Bit] = set()
    measured_later: set[Bit] = set()
    final = []
    for index in reversed(range(len(circuit))):
        instruction = circuit.data[index]
        role = role_of(instruction)
        bits = {*instruction.qubits, *instruction.clbits}
        # A delay before a measurement is part of the circuit, and one after it is not.
        only_waits = role is Role.DELAY and bits.isdisjoint(measured_later)
        can_be_final = role in (Role.MEASURE, Role.BARRIER) or only_waits
        if can_be_final and bits.isdisjoint(used_by_a_gate):
            final.append(index)
            if role is Role.MEASURE:
                measured_later |= bits
        elif role is not Role.BARRIER:
            used_by_a_gate |= bits
    return final[::-1]


def _with_only(kept: set[Clbit], circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit without its other classical bits. Those that stay keep their order."""
    clbits = [clbit for clbit in circuit.clbits if clbit in kept]
    result = QuantumCircuit(circuit.qubits, clbits, name=circuit.name)
    for register in circuit.qregs:
        result.add_register(register)
    for register in circuit.cregs:
        bits = [clbit for clbit in register if clbit in kept]
        if len(bits) == len(register):
            result.add_register(register)
        elif bits:
            result.add_register(ClassicalRegister(name=register.name, bits=bits))
    result.global_phase = circuit.global_phase
    for instruction in circuit.data:
        result.append(instruction)
    return result
