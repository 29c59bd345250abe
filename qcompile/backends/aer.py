"""Qiskit Aer as a backend."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector, get_control_flow_name_mapping
from qiskit.circuit.library import UnitaryGate
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator

from qcompile.backends.base import Job, Runner, Simulator
from qcompile.engine.angles import AngleColumns
from qcompile.engine.gates import NotUnitaryError, is_symbolic, outcome_bits, read_gates
from qcompile.engine.simulate import measured_qubits, spread_over_bits
from qcompile.errors import RunError
from qcompile.machine import require_memory, thread_count

# Under parameter_binds Aer runs a symbolic cp, crx, cry, crz, cu1 or cu3 with angle 0, so these are not in the list.
_SAFE_GATES = [
    *("id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "sxdg", "rx", "ry", "rz", "p", "u"),
    *("cx", "cy", "cz", "ecr", "swap", "rxx", "ryy", "rzz", "rzx", "ccx", "measure", "reset", "delay"),
]


def _translated(circuit: QuantumCircuit) -> QuantumCircuit:
    if set(circuit.count_ops()) <= {*_SAFE_GATES, "barrier", "unitary"}:
        return circuit
    others = {"unitary": UnitaryGate, **get_control_flow_name_mapping()}
    target = Target.from_configuration([*_SAFE_GATES, *others], custom_name_mapping=others)
    return transpile(circuit, target=target, optimization_level=0)


def _finished(job: Any) -> Any:
    result = job.result()
    if not result.success:
        raise RunError(f"Aer failed: {result.status}")
    return result


class BoundColumns:
    """A circuit in which each symbolic angle is a plain parameter, since Aer evaluates expressions row by row."""

    def __init__(self, circuit: QuantumCircuit, parameters: Any) -> None:
        self._columns = AngleColumns(parameters)
        self._forms = []
        self.circuit = circuit.copy_empty_like()
        self.circuit.global_phase = 0
        self._plain = ParameterVector("angle", sum(sum(map(is_symbolic, item.params)) for item in circuit.data))
        for instruction in circuit.data:
            if instruction.is_parameterized():
                operation = instruction.operation.copy()
                operation.params = [self._replace(value) if is_symbolic(value) else value for value in operation.params]
                instruction = instruction.replace(operation=operation)
            if instruction.name not in ("measure", "barrier"):
                self.circuit.append(instruction)

    def _replace(self, angle: Any) -> Any:
        self._forms.append(self._columns.linear_form(angle))
        return self._plain[len(self._forms) - 1]

    def results(self, simulator: AerSimulator, values: np.ndarray, name: str, **options: Any) -> np.ndarray:
        """Each row's saved result called `name`."""
        columns = self._columns(values)
        angles = [offset + sum(scale * columns[:, column] for column, scale in terms) for offset, terms in self._forms]
        binds = [dict(zip(self._plain, angles, strict=True))] if angles else None
        result = _finished(simulator.run(self.circuit, parameter_binds=binds, **options))
        saved = np.array([getattr(experiment.data, name) for experiment in result.results])
        return saved if angles else np.repeat(saved, len(values), axis=0)


class AerRunner(Runner):
    """Exact probabilities. Shots are drawn from them by our own sampler, as Aer's seeds repeat between chunks."""

    def __init__(self, circuit: QuantumCircuit) -> None:
        gates = read_gates(circuit)
        self._kept, self._measured, self._bits = measured_qubits(gates.measured), gates.measured, gates.bits
        width = len({qubit for gate in gates.gates for qubit in gate.qubits}.union(self._kept))
        require_memory(16 * thread_count() << width, f"a state of {width} qubits", "use fewer qubits")
        self.rows_a_call = max(thread_count(), min(2048, 1 << 23 >> width))
        self._bound = BoundColumns(_translated(circuit), circuit.parameters)
        self._bound.circuit.save_probabilities(self._kept)
        self._simulator = AerSimulator(
            method="statevector", max_parallel_experiments=0, max_parallel_threads=thread_count()
        )
        self._simulator.set_max_qubits(circuit.num_qubits)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        outcomes = self._bound.results(self._simulator, values, "probabilities", shots=1).astype(np.float32)
        return spread_over_bits(outcomes, self._kept, self._measured, self._bits)


class DynamicRunner(Runner):
    """Resets, control flow and gates after measurements, a shot at a time."""

    rows_a_call = 16

    def __init__(self, circuit: QuantumCircuit, refusal: NotUnitaryError) -> None:
        self._parameters, self._refusal, self._bits = list(circuit.parameters), refusal, outcome_bits(circuit)
        self._circuit = _translated(circuit)
        if not any(instruction.clbits for instruction in self._circuit.data):
            self._circuit = self._circuit.measure_all(inplace=False)
        self._unused_bits = self._circuit.num_clbits - self._bits

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        raise self._refusal

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        counts = np.zeros((len(values), 1 << self._bits), np.uint32)
        simulator = AerSimulator()
        for row, stream in enumerate(streams):
            bound = self._circuit.assign_parameters(dict(zip(self._parameters, values[row], strict=True)), strict=False)
            result = _finished(simulator.run(bound, shots=shots, seed_simulator=int(stream) >> 2))
            for outcome, count in result.data()["counts"].items():
                counts[row, int(outcome, 16) >> self._unused_bits] += count
        return counts


class AerBackend(Simulator):
    def runner(self, job: Job) -> Runner:
        try:
            return AerRunner(job.circuit)
        except NotUnitaryError as refusal:
            return DynamicRunner(job.circuit, refusal)
