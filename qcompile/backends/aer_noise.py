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
        self, circuit: QuantumCircuit, parameters: Any, pruned: Pruned, model: NoiseModel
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
        self._rates = pruned.bit_flip_rates

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return misread(
            super().probabilities(values), self._rates
        )  # Aer leaves readout errors out of what it saves.


def _with_waits(pruned: Pruned, as_density: bool) -> QuantumCircuit:
    """The gates, with a channel for each wait. Measurements are left out unless they must stay in their places."""
    circuit = QuantumCircuit(len(pruned.layout), pruned.bits)
    in_place = pruned.measures_midway
    readings = iter(pruned.readings)
    for gate in pruned.gates:
        for qubit, wait in zip(gate.qubits, gate.waits, strict=True):
            t1, t2 = (pruned.layout.nodes[qubit].get(key, math.inf) for key in ("t1", "t2"))
            if wait and min(t1, t2) < math.inf:
                error = thermal_relaxation_error(t1, min(t2, 2 * t1), wait)
                # Aer fuses a Kraus channel into its neighbours on a density matrix, which halves the time.
                circuit.append((Kraus(error) if as_density else error).to_instruction(), [qubit])
        if gate.instruction.name != "measure":
            circuit.append(gate.instruction.operation, gate.qubits, copy=False)
        elif in_place:
            circuit.measure(gate.qubits[0], next(readings))
    return circuit


def _gate_noise(pruned: Pruned) -> NoiseModel:
    """A reset has no error, as in the model that Aer builds of a device."""
    basis = sorted({gate.instruction.name for gate in pruned.gates} - {"measure", "reset"})
    model = NoiseModel()
    for name, qubits, error in basic_device_gate_errors(
        target=target_of(pruned.layout, len(pruned.layout), basis)
    ):
        model.add_quantum_error(error, name, qubits)
    return model


def noisy_runner(prepared: Prepared, shots: int) -> Runner:
    """Aer under the noise of the circuit's device: on a density matrix, or shot by shot where that is cheaper."""
    assert prepared.device
    parameters = prepared.circuit.parameters
    pruned = Pruned.of(prepared.circuit, prepared.device.layout)
    width = len(pruned.layout)
    density_is_cheaper = width <= _WIDEST_DENSITY_MATRIX and shots >= _SHOTS_AN_OUTCOME * 2**width
    as_density = density_is_cheaper and not pruned.measures_midway
    circuit = _with_waits(pruned, as_density)
    model = _gate_noise(pruned)
    if as_density:
        return _DensityRunner(circuit, parameters, pruned, model)
    for qubit, rate in enumerate(pruned.flip_rates):
        model.add_readout_error([[1 - rate, rate], [rate, 1 - rate]], [qubit])
    if not pruned.measures_midway:
        circuit.measure(list(pruned.measured.values()), list(pruned.measured))
    refusal = InputError("a noisy backend needs shots")
    return ShotRunner(
        circuit,
        parameters,
        pruned.bits,
        refusal,
        method="statevector",
        noise_model=model,
        precision="single",
    )
