"""Random circuits, and their outcomes by Qiskit alone."""

from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Statevector, random_unitary

ROOT = Path(__file__).parent.parent
STANDARD_GATES = [
    gate
    for name, gate in sorted(get_standard_gate_name_mapping().items())
    if name not in ("measure", "reset", "delay", "global_phase")
]
PARAMETERS = ParameterVector("p", 12)
# Small enough to train in milliseconds.
QUICK = {"model__modules": "[2,2]", "train__epochs": 10}


def random_angle(rng, parameters):
    a, b = (parameters[int(index)] for index in rng.integers(len(parameters), size=2))
    forms = [
        a,
        a,
        0.7 - 2 * a,
        a + 0.5 * b + 1,
        (np.pi - a) * (np.pi - b),
        a.sin() + b**2,
        1 / (4 + a),
        (a - 0.3).abs(),
    ]
    return (
        forms[rng.integers(len(forms))]
        if rng.random() < 0.6
        else float(rng.choice([rng.normal(), np.pi / 2, np.pi]))
    )


def random_circuit(seed, qubits, gates, widest=4):
    """Every standard gate, dense unitaries, and parameter expressions."""
    rng, parameters = np.random.default_rng(seed), PARAMETERS
    circuit = QuantumCircuit(qubits)
    choices = [gate for gate in STANDARD_GATES if gate.num_qubits <= min(qubits, widest)]
    for _ in range(gates):
        gate = choices[rng.integers(len(choices))]
        if rng.random() < 0.05:
            gate = UnitaryGate(random_unitary(2**gate.num_qubits, seed=int(rng.integers(1000))))
        elif gate.params:
            gate = gate.base_class(*(random_angle(rng, parameters) for _ in gate.params))
        circuit.append(gate, rng.permutation(qubits)[: gate.num_qubits].tolist())
    return circuit


def randomly_measured(circuit, seed):
    """Some qubits, into shuffled bits. A qubit may be read twice, and a bit may stay unused."""
    rng = np.random.default_rng(seed)
    bits = int(rng.integers(1, circuit.num_qubits + 2))
    measured = QuantumCircuit(circuit.num_qubits, bits).compose(circuit)
    for bit in rng.permutation(bits)[: max(1, bits - int(rng.integers(2)))]:
        measured.measure(int(rng.integers(circuit.num_qubits)), int(bit))
    return measured


def random_values(circuit, rows, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, (rows, circuit.num_parameters))


def statevector_outcomes(circuit, values, parameters=None):
    """Idle qubits are left out, so that a circuit for a large chip can be checked."""
    parameters = circuit.parameters if parameters is None else parameters
    gates = [item for item in circuit.data if item.name not in ("barrier", "delay")]
    measured = {
        circuit.find_bit(item.clbits[0]).index: item.qubits[0]
        for item in gates
        if item.name == "measure"
    }
    bits = circuit.num_clbits if measured else circuit.num_qubits
    measured = measured or dict(enumerate(circuit.qubits))
    active = list(
        dict.fromkeys([*measured.values(), *(qubit for item in gates for qubit in item.qubits)])
    )
    bare = QuantumCircuit(len(active))
    for item in gates:
        if item.name != "measure":
            bare.append(item.operation, [active.index(qubit) for qubit in item.qubits])
    states = np.arange(2 ** len(active))
    columns = sum((states >> active.index(qubit) & 1) << bit for bit, qubit in measured.items())
    bound = (
        bare.assign_parameters(dict(zip(parameters, row, strict=True)), strict=False)
        for row in values
    )
    return np.array(
        [np.bincount(columns, Statevector(each).probabilities(), 2**bits) for each in bound]
    )


def round_encodings_differently(monkeypatch):
    """From now on encodings come out a little differently, as they might with another BLAS."""
    from qcompile.runner.preprocessing import Preprocessing

    fit = Preprocessing.fit

    def rounded_differently(*arguments):
        encoding = fit(*arguments)
        encoding.components[0] *= 0.999
        return encoding

    monkeypatch.setattr(Preprocessing, "fit", rounded_differently)
