"""Qiskit Aer as a backend."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerError, AerSimulator

from qcompile.backends.base import Job, Runner, Simulator
from qcompile.engine.gates import measures, outcome_bits, read_gates
from qcompile.engine.meaning import NeedsValuesError, NotUnitaryError, Role, role_of
from qcompile.engine.rewriting import OwnAngles, in_simple_gates
from qcompile.engine.row_by_row import NO_VALUES, bound_rows
from qcompile.engine.simulate import measured_qubits, spread_over_bits
from qcompile.errors import InputError, RunError
from qcompile.machine import require_memory, thread_count


def _result_of(simulator: AerSimulator, circuit: QuantumCircuit, **options: Any) -> Any:
    try:
        result = simulator.run(circuit, **options).result()
    except AerError as error:  # such as for an instruction that it does not know
        raise InputError(f"Aer cannot run the circuit: {error.message}") from error
    if not result.success:
        raise RunError(f"Aer failed: {result.status}")
    return result


class AerRunner(Runner):
    """Exact probabilities. Shots are drawn from them by our own sampler, as Aer's seeds repeat between chunks."""

    def __init__(
        self,
        circuit: QuantumCircuit,
        parameters: Any,
        measured: dict[int, int],
        bits: int,
        **options: Any,
    ) -> None:
        """`circuit` is in simple gates, with no measurement. The options are Aer's."""
        self._kept, self._measured, self._bits = measured_qubits(measured), measured, bits
        width = len(
            {circuit.find_bit(qubit).index for item in circuit.data for qubit in item.qubits}.union(
                self._kept
            )
        )
        state_bits = width * (2 if options["method"] == "density_matrix" else 1)
        require_memory(
            16 * thread_count() << state_bits, f"Aer's state of {width} qubits", "use fewer qubits"
        )
        self.rows_a_call = max(thread_count(), min(2048, 1 << 23 >> state_bits))
        self._own = OwnAngles(circuit, parameters)  # Aer would evaluate expressions row by row.
        self._own.circuit.save_probabilities(self._kept)
        self._simulator = AerSimulator(
            max_parallel_experiments=0, max_parallel_threads=thread_count(), **options
        )

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        binds = dict(zip(self._own.parameters, self._own.angles(values).T, strict=True))
        result = _result_of(
            self._simulator, self._own.circuit, parameter_binds=[binds] if binds else None, shots=1
        )
        saved = np.array(
            [experiment.data.probabilities for experiment in result.results], np.float32
        )
        return spread_over_bits(
            saved if binds else np.repeat(saved, len(values), axis=0),
            self._kept,
            self._measured,
            self._bits,
        )


class ShotRunner(Runner):
    """Aer's own shots, for what has no one final state. Each row gets a hashed seed, so no two share shots."""

    rows_a_call = 4

    def __init__(
        self,
        circuit: QuantumCircuit,
        parameters: Any,
        bits: int,
        refusal: InputError,
        **options: Any,
    ) -> None:
        self._circuit, self._parameters, self._bits, self._refusal = (
            circuit,
            list(parameters),
            bits,
            refusal,
        )
        self._simulator = AerSimulator(max_parallel_threads=thread_count(), **options)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        raise self._refusal

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        counts = np.zeros((len(values), 1 << self._bits), np.uint32)
        for row, stream in enumerate(streams):
            bound = self._circuit.assign_parameters(
                dict(zip(self._parameters, values[row], strict=True)), strict=False
            )
            result = _result_of(
                self._simulator, bound, shots=shots, seed_simulator=int(stream) >> 2
            )
            for outcome, count in result.data()["counts"].items():
                counts[row, int(outcome, 16) >> self._circuit.num_clbits - self._bits] += count
        return counts


class RowByRowRunner(Runner):
    """For a circuit with a gate that has a definition only once it is bound: each row is a circuit of its own."""

    rows_a_call = 16

    def __init__(self, circuit: QuantumCircuit) -> None:
        self._circuit = circuit

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        rows = [
            _noiseless_runner(bound).probabilities(NO_VALUES)
            for bound in bound_rows(self._circuit, values)
        ]
        return np.concatenate(rows)

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        rows = []
        for index, bound in enumerate(bound_rows(self._circuit, values)):
            rows.append(
                _noiseless_runner(bound).counts(NO_VALUES, streams[index : index + 1], shots)
            )
        return np.concatenate(rows)


def _noiseless_runner(circuit: QuantumCircuit) -> Runner:
    simple = in_simple_gates(circuit)
    try:
        gates = read_gates(circuit)
    except NotUnitaryError as refusal:
        measured = simple if measures(circuit) else simple.measure_all(inplace=False)
        return ShotRunner(measured, circuit.parameters, outcome_bits(circuit), refusal)
    bare = circuit.copy_empty_like()
    for instruction in simple.data:
        if role_of(instruction) not in (Role.MEASURE, Role.BARRIER, Role.DELAY):
            bare._append(instruction)
    return AerRunner(bare, circuit.parameters, gates.measured, gates.bits, method="statevector")


class AerBackend(Simulator):
    def runner(self, job: Job) -> Runner:
        prepared = job.prepared
        if prepared.device and prepared.device.noisy:
            from qcompile.backends.aer_noise import noisy_runner

            return noisy_runner(prepared, job.shots or 1)
        try:
            return _noiseless_runner(prepared.circuit)
        except NeedsValuesError:
            return RowByRowRunner(prepared.circuit)
