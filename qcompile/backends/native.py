"""The native engine as a backend."""

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.base import Job, Runner, Simulator
from qcompile.engine.lowered import simulation_of
from qcompile.engine.simulate import Simulation


class NativeBackend(Simulator):
    """Runs jobs on the native engine, under the noise of the backend's device if it has any."""

    def runner(self, job: Job) -> Runner:
        prepared = job.prepared
        if prepared.is_noisy:
            from qcompile.backends.native_noise import noisy_runner

            return noisy_runner(prepared, job.shots or 1)
        return NativeRunner(prepared.circuit, job.precision)


class NativeRunner(Runner):
    """Computes a circuit's exact probabilities, with no noise."""

    def __init__(self, circuit: QuantumCircuit, precision: type | None) -> None:
        self._simulation = simulation_of(circuit, precision)
        # The other kind of simulation lowers each row by itself, which is slow.
        self.cheap = isinstance(self._simulation, Simulation)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return self._simulation.probabilities(values)
