"""A device's noise on the native engine.

The channels are those that Aer builds from the same calibration: a qubit relaxes while it waits,
and each gate is followed by depolarising and by relaxation for its duration.
"""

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

# The tasks that each thread gets in one call. Progress shows between calls.
_DENSITY_TASKS = 32
_QUICK_TRAJECTORY_TASKS = 64
_SLOW_TRAJECTORY_TASKS = 4
_WIDEST_QUICK_TRAJECTORY = 12


def noisy_runner(prepared: Prepared, shots: int) -> Runner:
    """Return a runner on the native engine under the noise of the circuit's device.

    It evolves a density matrix, or draws trajectories where that is cheaper for these `shots`.
    """
    assert prepared.device
    pruned = Pruned.of(prepared.circuit, prepared.device.layout)
    if pruned.measures_midway:
        raise InputError(
            "the circuit uses a qubit again after measuring it, which the native engine does not "
            "simulate: put aer: in place of native: in the backend's name"
        )
    circuit = _noisy_circuit(pruned, prepared.circuit.parameters)
    if circuit.width <= _WIDEST_DENSITY_MATRIX and 4**circuit.width <= _ENTRIES_A_SHOT * shots:
        return _DensityRunner(circuit, pruned.bit_flip_rates)
    return _TrajectoryRunner(circuit, shots)


class _DensityRunner(Runner):
    """Computes the noisy probabilities from a density matrix."""

    def __init__(self, circuit: NoisyCircuit, flip_rates: np.ndarray) -> None:
        self._densities = Densities(circuit)
        self._flip_rates = flip_rates
        self.rows_a_call = _DENSITY_TASKS * thread_count() * self._densities.rows_a_task

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return misread(self._densities.probabilities(values), self._flip_rates)


class _TrajectoryRunner(Runner):
    """Draws the errors of each shot on a statevector."""

    def __init__(self, circuit: NoisyCircuit, shots: int) -> None:
        self._trajectories = Trajectories(circuit)
        is_slow = circuit.width > _WIDEST_QUICK_TRAJECTORY
        tasks = _SLOW_TRAJECTORY_TASKS if is_slow else _QUICK_TRAJECTORY_TASKS
        self.rows_a_call = tasks * thread_count() * self._trajectories.rows_a_task(shots)

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        return self._trajectories.counts(values, streams, shots)


def _noisy_circuit(pruned: Pruned, parameters: Sequence[Parameter]) -> NoisyCircuit:
    """Write the scheduled gates in the engine's form, with their channels."""
    noisy = NoisyCircuit(len(pruned.layout), parameters)
    for gate in pruned.gates:
        calibrations = [pruned.layout.nodes[qubit] for qubit in gate.qubits]
        for qubit, calibration, wait in zip(gate.qubits, calibrations, gate.waits, strict=True):
            noisy.relax(qubit, *decays(calibration, wait))
        if gate.instruction.name == "reset":
            noisy.relax(gate.qubits[0], 0.0, 0.0)  # To relax completely is to be reset.
        elif gate.instruction.name != "measure":
            relaxations = [decays(calibration, gate.duration) for calibration in calibrations]
            _add_gate(noisy, gate, relaxations)
    noisy.measure(pruned.measured, pruned.bits, pruned.flip_rates)
    return noisy


def _add_gate(noisy: NoisyCircuit, gate: Timed, relaxations: list[tuple[float, float]]) -> None:
    """Add a gate, its depolarising, and the relaxation of each of its qubits while it lasts."""
    strength = _depolarizing_strength(gate.error, relaxations)
    if len(gate.qubits) == 2:
        _add_two_qubit_gate(noisy, gate, strength)
    else:
        for part in _one_qubit_gates(gate):
            noisy.gate(part)
        noisy.depolarize(gate.qubits[0], strength)
    for qubit, relaxation in zip(gate.qubits, relaxations, strict=True):
        noisy.relax(qubit, *relaxation)


def _depolarizing_strength(error: float, relaxations: list[tuple[float, float]]) -> float:
    """Return the depolarising that, with the relaxation during a gate, makes up its error."""
    dimension = 1 << len(relaxations)
    fidelity = relaxed_fidelity(relaxations)
    largest_error = dimension / (dimension + 1)
    unexplained = min(error, largest_error) - (1 - fidelity)
    if unexplained > 0:
        strength = dimension * unexplained / (dimension * fidelity - 1)
        largest_strength = dimension**2 / (dimension**2 - 1)
        return min(strength, largest_strength)
    return 0.0


def _as_circuit(gate: Timed, width: int) -> QuantumCircuit:
    """Return a circuit of this gate alone."""
    circuit = QuantumCircuit(width)
    circuit.append(gate.instruction.operation, range(width), copy=False)
    return circuit


def _one_qubit_gates(gate: Timed) -> list[Gate]:
    """Return a one-qubit gate as the engine's matrices and rotations."""
    instruction = gate.instruction
    if not instruction.is_parameterized() and instruction.is_standard_gate():
        return [Fixed(gate.qubits, instruction.matrix)]
    parts = read_gates(_as_circuit(gate, 1)).gates
    return [part._replace(qubits=gate.qubits) for part in parts]


def _add_two_qubit_gate(noisy: NoisyCircuit, gate: Timed, strength: float) -> None:
    """Add the gate as one controlled phase between one-qubit gates.

    The controlled phase carries the depolarising, which commutes with any gate on the pair.
    """
    for step in Steps.of(_as_circuit(gate, 2)).items:
        qubits = [gate.qubits[index] for index in step.qubits]
        if isinstance(step, Coupling):  # a rotation about ZZ
            for qubit in qubits:
                noisy.gate(Fixed((qubit,), np.diag([1, np.exp(1j * step.angle)])))
            noisy.controlled_phase(qubits[0], qubits[1], -2 * step.angle, strength)
        elif len(qubits) == 2:  # a CNOT
            control, target = qubits
            noisy.gate(Fixed((target,), _HADAMARD))
            noisy.controlled_phase(control, target, math.pi, strength)
            noisy.gate(Fixed((target,), _HADAMARD))
        else:
            noisy.gate(Fixed((qubits[0],), step.operation.to_matrix()))
