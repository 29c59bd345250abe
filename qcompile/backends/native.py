"""The native engine as a backend."""

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.base import Job, Runner, Simulator
from qcompile.engine.lowered import simulation_of
from qcompile.engine.simulate import Simulation


class NativeRunner(Runner):
    def __init__(self, circuit: QuantumCircuit, precision: type | None) -> None:
        self._simulation = simulation_of(circuit, precision)
        self.cheap = isinstance(self._simulation, Simulation)  # Lowering each row by itself is not.

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return self._simulation.probabilities(values)


class NativeBackend(Simulator):
    def runner(self, job: Job) -> Runner:
        prepared = job.prepared
        if not (prepared.device and prepared.device.noisy):
            return NativeRunner(prepared.circuit, job.precision)
        from qcompile.backends.native_noise import noisy_runner

        return noisy_runner(prepared, job.shots or 1)
