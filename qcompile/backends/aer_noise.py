"""A device's noise on Aer, with a noise model of only the qubits in use."""

import math
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Kraus
from qiskit_aer.noise import NoiseModel, thermal_relaxation_error
from qiskit_aer.noise.device import basic_device_gate_errors

from qcompile.backends.aer_runners import ExactRunner, ShotRunner
from qcompile.backends.base import Runner
from qcompile.backends.device import Prepared
from qcompile.backends.misreading import misread
from qcompile.backends.pruning import Pruned
from qcompile.compiler.basis import target_of
from qcompile.errors import InputError

# A density matrix costs as much as about 2^n / 7 shots on a statevector.
_SHOTS_AN_OUTCOME = 1 / 7
_WIDEST_DENSITY_MATRIX = 13


def noisy_runner(prepared: Prepared, shots: int) -> Runner:
    """Return a runner on Aer under the noise of the circuit's device.

    It evolves a density matrix, or goes shot by shot where that is cheaper for these `shots`.
    """
    assert prepared.device
    parameters = prepared.circuit.parameters
    pruned = Pruned.of(prepared.circuit, prepared.device.layout)
    width = len(pruned.layout)
    density_is_cheaper = width <= _WIDEST_DENSITY_MATRIX and shots >= _SHOTS_AN_OUTCOME * 2**width
    if density_is_cheaper and not pruned.measures_midway:
        return _DensityRunner(pruned, parameters)
    return _shot_runner(pruned, parameters)


class _DensityRunner(ExactRunner):
    """Computes the noisy probabilities from a density matrix."""

    def __init__(self, pruned: Pruned, parameters: Any) -> None:
        super().__init__(
            _with_relaxation(pruned, as_density=True),
            parameters,
            pruned.measured,
            pruned.bits,
            method="density_matrix",
            noise_model=_gate_noise(pruned),
            precision="single",
        )
        self._flip_rates = pruned.bit_flip_rates

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        # Aer leaves readout errors out of the probabilities that it saves.
        return misread(super().probabilities(values), self._flip_rates)


def _shot_runner(pruned: Pruned, parameters: Any) -> ShotRunner:
    """Return a runner that draws the errors of each shot on a statevector."""
    circuit = _with_relaxation(pruned, as_density=False)
    if not pruned.measures_midway:
        circuit.measure(list(pruned.measured.values()), list(pruned.measured))
    model = _gate_noise(pruned)
    for qubit, rate in enumerate(pruned.flip_rates):
        model.add_readout_error([[1 - rate, rate], [rate, 1 - rate]], [qubit])
    return ShotRunner(
        circuit,
        parameters,
        pruned.bits,
        refusal=InputError("a noisy backend needs shots"),
        method="statevector",
        noise_model=model,
        precision="single",
    )


def _with_relaxation(pruned: Pruned, as_density: bool) -> QuantumCircuit:
    """Return the gates as a circuit, with a channel wherever a qubit waits.

    Measurements are left out, unless they must stay in their places.
    """
    circuit = QuantumCircuit(len(pruned.layout), pruned.bits)
    keeps_measurements = pruned.measures_midway
    clbits = iter(pruned.clbits)
    for gate in pruned.gates:
        for qubit, wait in zip(gate.qubits, gate.waits, strict=True):
            calibration = pruned.layout.nodes[qubit]
            t1 = calibration.get("t1", math.inf)
            t2 = calibration.get("t2", math.inf)
            if wait and min(t1, t2) < math.inf:
                error = thermal_relaxation_error(t1, min(t2, 2 * t1), wait)
                # On a density matrix Aer fuses a Kraus channel into its neighbours, which halves
                # the time.
                channel = Kraus(error) if as_density else error
                circuit.append(channel.to_instruction(), [qubit])
        if gate.instruction.name != "measure":
            circuit.append(gate.instruction.operation, gate.qubits, copy=False)
        elif keeps_measurements:
            circuit.measure(gate.qubits[0], next(clbits))
    return circuit


def _gate_noise(pruned: Pruned) -> NoiseModel:
    """Return the errors of the gates in use. A reset has none, as in Aer's model of a device."""
    names = {gate.instruction.name for gate in pruned.gates}
    basis = sorted(names - {"measure", "reset"})
    target = target_of(pruned.layout, len(pruned.layout), basis)
    model = NoiseModel()
    for name, qubits, error in basic_device_gate_errors(target=target):
        model.add_quantum_error(error, name, qubits)
    return model
