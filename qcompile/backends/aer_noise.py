"""A device's noise on Aer, with a noise model of only the qubits in use."""

import math
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Kraus
from qiskit_aer.noise import NoiseModel, thermal_relaxation_error
from qiskit_aer.noise.device import basic_device_gate_errors

from qcompile.backends.aer import AerRunner, ShotRunner
from qcompile.backends.base import Runner
from qcompile.backends.device import Prepared
from qcompile.backends.misreading import misread
from qcompile.backends.pruning import Pruned
from qcompile.compiler.basis import target_of
from qcompile.errors import InputError

# A density matrix costs as much as about 2^n / 7 shots on a statevector.
_SHOTS_AN_OUTCOME = 1 / 7
_WIDEST_DENSITY_MATRIX = 13


class _DensityRunner(AerRunner):
    def __init__(
        self, circuit: QuantumCircuit, parameters: Any, pruned: Pruned, model: NoiseModel, rates: np.ndarray
    ) -> None:
        super().__init__(
            circuit,
            parameters,
            pruned.measured,
            pruned.bits,
            method="density_matrix",
            noise_model=model,
            precision="single",
        )
        self._rates = rates

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return misread(super().probabilities(values), self._rates)  # Aer leaves readout errors out of what it saves.


def noisy_runner(prepared: Prepared, shots: int) -> Runner:
    assert prepared.device
    compiled, pruned = prepared.circuit, Pruned.of(prepared.circuit, prepared.device.layout)
    width = len(pruned.layout)
    circuit = QuantumCircuit(width, pruned.bits)
    as_density = width <= _WIDEST_DENSITY_MATRIX and shots >= _SHOTS_AN_OUTCOME * 2**width
    for gate in pruned.gates:
        for qubit, wait in zip(gate.qubits, gate.waits, strict=True):
            t1, t2 = (pruned.layout.nodes[qubit].get(key, math.inf) for key in ("t1", "t2"))
            if wait and min(t1, t2) < math.inf:
                error = thermal_relaxation_error(t1, min(t2, 2 * t1), wait)
                # Aer fuses a Kraus channel into its neighbours on a density matrix, which halves the time.
                circuit.append((Kraus(error) if as_density else error).to_instruction(), [qubit])
        if gate.instruction.name not in ("measure", "delay", "id"):
            circuit.append(gate.instruction.operation, gate.qubits, copy=False)
    basis = sorted({gate.instruction.name for gate in pruned.gates} - {"measure", "delay", "id"})
    target, model = target_of(pruned.layout, width, basis), NoiseModel()
    for name, qubits, error in basic_device_gate_errors(target=target):
        model.add_quantum_error(error, name, qubits)
    if as_density:
        return _DensityRunner(circuit, compiled.parameters, pruned, model, prepared.bit_flip_rates())
    for qubit, rate in enumerate(pruned.flip_rates):
        model.add_readout_error([[1 - rate, rate], [rate, 1 - rate]], [qubit])
    for bit, qubit in pruned.measured.items():
        circuit.measure(qubit, bit)
    refusal = InputError("a noisy backend needs shots")
    return ShotRunner(
        circuit, compiled.parameters, pruned.bits, refusal, method="statevector", noise_model=model, precision="single"
    )
