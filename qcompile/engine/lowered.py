"""Chooses the processor or the GPU for a circuit, and remembers recent ones, since training repeats its circuit."""

from collections import deque

from qiskit import QuantumCircuit

from qcompile import gpu
from qcompile.engine.simulate import Simulation

_WIDEST_REMEMBERED = 16  # A wider circuit has large tables, and takes far longer to run than to lower.
_recent = deque[tuple[object, QuantumCircuit, Simulation]](maxlen=8)


def simulation_of(circuit: QuantumCircuit, precision: type | None) -> Simulation:
    """A copy is kept and compared, because circuits can be changed."""
    on_gpu = gpu.in_use()
    form = precision, on_gpu, list(circuit.qubits), list(circuit.clbits), list(circuit.parameters)
    for known_form, known, simulation in _recent.copy():
        if known_form == form and known.data == circuit.data:
            return simulation
    if on_gpu:
        from qcompile.engine.gpu_simulation import GpuSimulation

        simulation = GpuSimulation(circuit, precision)
    else:
        simulation = Simulation(circuit, precision)
    if simulation.width <= _WIDEST_REMEMBERED:
        _recent.appendleft((form, circuit.copy(), simulation))
    return simulation
