"""The native engine as a backend."""

import numpy as np
from qiskit import QuantumCircuit

from qcompile import gpu
from qcompile.backends.base import Job, Runner, Simulator
from qcompile.engine.simulate import Simulation


class NativeRunner(Runner):
    cheap = True

    def __init__(self, circuit: QuantumCircuit, precision: type | None) -> None:
        self._simulation = Simulation(circuit, precision)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return self._simulation.probabilities(values)


class GpuRunner(NativeRunner):
    def __init__(self, circuit: QuantumCircuit, precision: type | None) -> None:
        from qcompile.engine.gpu_simulation import GpuSimulation

        self._simulation = simulation = GpuSimulation(circuit, precision)
        self.blocks_on_gpu = simulation.blocks if len(simulation.kept) == simulation.bits else None


class NativeBackend(Simulator):
    def runner(self, job: Job) -> Runner:
        prepared = job.prepared
        if not (prepared.device and prepared.device.noisy):
            return (GpuRunner if gpu.in_use() else NativeRunner)(prepared.circuit, job.precision)
        from qcompile.backends.native_noise import noisy_runner

        return noisy_runner(prepared, job.shots or 1)
