"""The native engine as a backend."""

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.base import Runner, Simulator
from qcompile.backends.device import Prepared
from qcompile.engine.simulate import Simulation


class NativeRunner(Runner):
    cheap = True

    def __init__(self, circuit: QuantumCircuit) -> None:
        self._simulation = Simulation(circuit)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return self._simulation.probabilities(values)


class NativeBackend(Simulator):
    def runner(self, prepared: Prepared, shots: int | None) -> Runner:
        if not (prepared.device and prepared.device.noisy):
            return NativeRunner(prepared.circuit)
        from qcompile.backends.native_noise import TrajectoryRunner

        return TrajectoryRunner(prepared.circuit, prepared.device.layout, shots or 1)
