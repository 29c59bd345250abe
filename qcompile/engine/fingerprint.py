"""A hash of what a circuit does, which does not change with the machine or with Qiskit's way of writing it down."""

import numpy as np
from qiskit import QuantumCircuit

from qcompile.engine.gates import Fixed, read_gates
from qcompile.store.keys import array_key

_DECIMALS = 8  # Linear algebra differs between machines in the last few bits.


def fingerprint(circuit: QuantumCircuit) -> str:
    """Symbolic angles count by their values at three fixed points: small, negative and large."""
    gates = read_gates(circuit)
    spots = np.arange(1, circuit.num_parameters + 1) * 0.6180339887498949 % 1
    points = [dict(zip(circuit.parameters, (spots * scale).tolist(), strict=True)) for scale in (0.9, -0.7, 11.0)]
    structure = [
        circuit.num_parameters,
        gates.bits,
        *(number for pair in sorted(gates.measured.items()) for number in pair),
    ]
    numbers = [np.zeros(0, complex)]
    for gate in gates.gates:
        if isinstance(gate, Fixed):
            structure += [-1, *gate.qubits]
            numbers.append(gate.matrix.ravel())
        else:
            structure += [-ord(gate.axis), *gate.qubits]
            numbers.append(np.array([gate.angle.bind_all(point) for point in points]))
    return array_key(np.array(structure, "<i8"), np.concatenate(numbers).view(float).round(_DECIMALS) + 0.0)
