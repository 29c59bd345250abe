"""The native engine as a backend."""

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.base import Job, Runner, Simulator
from qcompile.engine.simulate import Simulation


class NativeRunner(Runner):
    cheap = True

    def __init__(self, circuit: QuantumCircuit) -> None:
        self._simulation = Simulation(circuit)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return self._simulation.probabilities(values)


class NativeBackend(Simulator):
    def runner(self, job: Job) -> Runner:
        return NativeRunner(job.circuit)
