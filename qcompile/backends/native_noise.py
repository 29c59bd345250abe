"""A device's noise on the native engine. The channels are those that Aer builds from the same calibration."""

import math
from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qcompile.backends.base import Runner
from qcompile.backends.device import Prepared
from qcompile.backends.misreading import misread
from qcompile.backends.pruning import Pruned
from qcompile.compiler.steps import Coupling, Steps
from qcompile.compiler.timing import Timed, decays, relaxed_fidelity
from qcompile.engine.densities import Densities
from qcompile.engine.gates import Fixed, Gate, read_gates
from qcompile.engine.noise import NoisyCircuit
from qcompile.engine.trajectories import Trajectories
from qcompile.errors import InputError
from qcompile.machine import thread_count

_WIDEST_DENSITY_MATRIX = 10
_ENTRIES_A_SHOT = 16  # A trajectory costs about as much as this many entries of a density matrix.
_HADAMARD = np.array([[1, 1], [1, -1]]) / math.sqrt(2)


def depolarizing_strength(error: float, relaxations: list[tuple[float, float]]) -> float:
    """What, with the relaxation during a gate, makes up its reported error."""
    size = 1 << len(relaxations)
    fidelity = relaxed_fidelity(relaxations)
    rest = min(error, size / (size + 1)) - (1 - fidelity)
    return min(size * rest / (size * fidelity - 1), size**2 / (size**2 - 1)) if rest > 0 else 0.0


def _alone(instruction: object, qubits: int) -> QuantumCircuit:
    circuit = QuantumCircuit(qubits)
    circuit.append(instruction.operation, range(qubits), copy=False)  # type: ignore[attr-defined]
    return circuit


def _one_qubit_gates(gate: Timed) -> list[Gate]:
    if not gate.instruction.is_parameterized() and gate.instruction.is_standard_gate():
        return [Fixed(gate.qubits, gate.instruction.matrix)]
    return [
        part._replace(qubits=gate.qubits) for part in read_gates(_alone(gate.instruction, 1)).gates
    ]


def _add_two_qubit_gate(noisy: NoisyCircuit, gate: Timed, strength: float) -> None:
    """As one controlled phase between one-qubit gates. Depolarising a pair commutes with any gate on it."""
    for step in Steps.of(_alone(gate.instruction, 2)).items:
        on = [gate.qubits[qubit] for qubit in step.qubits]
        if isinstance(step, Coupling):
            for qubit in on:
                noisy.gate(Fixed((qubit,), np.diag([1, np.exp(1j * step.angle)])))
            noisy.controlled_phase(on[0], on[1], -2 * step.angle, strength)
        elif len(on) == 2:
            noisy.gate(Fixed((on[1],), _HADAMARD))
            noisy.controlled_phase(on[0], on[1], math.pi, strength)
            noisy.gate(Fixed((on[1],), _HADAMARD))
        else:
            noisy.gate(Fixed((on[0],), step.operation.to_matrix()))


def _noisy_circuit(pruned: Pruned, parameters: Sequence[Parameter]) -> NoisyCircuit:
    noisy = NoisyCircuit(len(pruned.layout), parameters)
    for gate in pruned.gates:
        qubits = [pruned.layout.nodes[qubit] for qubit in gate.qubits]
        for qubit, data, wait in zip(gate.qubits, qubits, gate.waits, strict=True):
            noisy.relax(qubit, *decays(data, wait))
        if gate.instruction.name == "measure":
            continue
        if gate.instruction.name == "reset":
            noisy.relax(gate.qubits[0], 0.0, 0.0)  # To relax completely is to be reset.
            continue
        relaxations = [decays(data, gate.duration) for data in qubits]
        strength = depolarizing_strength(gate.error, relaxations)
        if len(qubits) == 2:
            _add_two_qubit_gate(noisy, gate, strength)
        else:
            for part in _one_qubit_gates(gate):
                noisy.gate(part)
            noisy.depolarize(gate.qubits[0], strength)
        for qubit, relaxation in zip(gate.qubits, relaxations, strict=True):
            noisy.relax(qubit, *relaxation)
    noisy.measure(pruned.measured, pruned.bits, pruned.flip_rates)
    return noisy


class _TrajectoryRunner(Runner):
    def __init__(self, circuit: NoisyCircuit, shots: int) -> None:
        self._trajectories = Trajectories(circuit)
        tasks = (4 if circuit.width > 12 else 64) * thread_count()
        self.rows_a_call = tasks * self._trajectories.rows_a_task(shots)

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        return self._trajectories.counts(values, streams, shots)


class _DensityRunner(Runner):
    def __init__(self, circuit: NoisyCircuit, rates: np.ndarray) -> None:
        self._densities, self._rates = Densities(circuit), rates
        self.rows_a_call = 32 * thread_count() * self._densities.rows_a_task

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return misread(self._densities.probabilities(values), self._rates)


def noisy_runner(prepared: Prepared, shots: int) -> Runner:
    """Our engine under the noise of the circuit's device: on a density matrix, or by trajectories if cheaper."""
    assert prepared.device
    pruned = Pruned.of(prepared.circuit, prepared.device.layout)
    if pruned.measures_midway:
        raise InputError(
            "the circuit uses a qubit again after measuring it, which the native engine does not simulate: put aer: "
            "in place of native: in the backend's name"
        )
    circuit = _noisy_circuit(pruned, prepared.circuit.parameters)
    if circuit.width <= _WIDEST_DENSITY_MATRIX and 4**circuit.width <= _ENTRIES_A_SHOT * shots:
        return _DensityRunner(circuit, pruned.bit_flip_rates)
    return _TrajectoryRunner(circuit, shots)
