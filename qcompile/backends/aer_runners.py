"""The two ways to run a circuit on Qiskit Aer: for its exact probabilities, or shot by shot."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_aer import AerError, AerSimulator

from qcompile.backends.base import Runner
from qcompile.engine.rewriting import OwnAngles
from qcompile.engine.simulate import measured_qubits, spread_over_bits
from qcompile.errors import InputError, RunError
from qcompile.machine import require_memory, thread_count

_AMPLITUDE_BYTES = 16
_AMPLITUDES_A_CALL = 1 << 23
_MOST_ROWS_A_CALL = 2048


def _result_of(simulator: AerSimulator, circuit: QuantumCircuit, **options: Any) -> Any:
    """Run the circuit, and raise Aer's failures as our own errors."""
    try:
        result = simulator.run(circuit, **options).result()
    except AerError as error:  # such as for an instruction that it does not know
        raise InputError(f"Aer cannot run the circuit: {error.message}") from error
    if not result.success:
        raise RunError(f"Aer failed: {result.status}")
    return result


class ExactRunner(Runner):
    """Computes exact probabilities with Aer.

    Shots are drawn from them by our own sampler, since Aer's seeds repeat between chunks.

    Parameters
    ----------
    circuit
        In simple gates, with no measurement.
    parameters
        The parameter that each column of the values belongs to.
    measured
        The qubit that each classical bit reads.
    bits
        The number of classical bits in an outcome.
    method, **options
        Passed to `AerSimulator`.
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        parameters: Any,
        measured: dict[int, int],
        bits: int,
        method: str,
        **options: Any,
    ) -> None:
        self._kept = measured_qubits(measured)
        self._measured = measured
        self._bits = bits

        used = {circuit.find_bit(qubit).index for item in circuit.data for qubit in item.qubits}
        width = len(used.union(self._kept))
        amplitudes = 4**width if method == "density_matrix" else 2**width
        require_memory(
            _AMPLITUDE_BYTES * amplitudes * thread_count(),
            f"Aer's state of {width} qubits",
            "use fewer qubits",
        )
        rows = min(_MOST_ROWS_A_CALL, _AMPLITUDES_A_CALL // amplitudes)
        self.rows_a_call = max(thread_count(), rows)

        self._own = OwnAngles(circuit, parameters)  # Aer would evaluate expressions row by row.
        self._own.circuit.save_probabilities(self._kept)
        self._simulator = AerSimulator(
            method=method,
            max_parallel_experiments=0,
            max_parallel_threads=thread_count(),
            **options,
        )

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        columns = self._own.angles(values).T
        bindings = dict(zip(self._own.parameters, columns, strict=True))
        result = _result_of(
            self._simulator,
            self._own.circuit,
            parameter_binds=[bindings] if bindings else None,
            shots=1,
        )
        rows = [experiment.data.probabilities for experiment in result.results]
        saved = np.array(rows, np.float32)
        if not bindings:  # With nothing to bind, Aer ran the circuit only once.
            saved = np.repeat(saved, len(values), axis=0)
        return spread_over_bits(saved, self._kept, self._measured, self._bits)


class ShotRunner(Runner):
    """Takes Aer's own shots, for a circuit that has no one final state.

    Each row gets a hashed seed, so that no two rows share shots.

    Parameters
    ----------
    circuit
        With its measurements.
    parameters
        The parameter that each column of the values belongs to.
    bits
        The number of classical bits in an outcome, which are the circuit's last ones.
    refusal
        The error to raise if exact probabilities are asked for.
    **options
        Passed to `AerSimulator`.
    """

    rows_a_call = 4

    def __init__(
        self,
        circuit: QuantumCircuit,
        parameters: Iterable[Parameter],
        bits: int,
        refusal: InputError,
        **options: Any,
    ) -> None:
        self._circuit = circuit
        self._parameters = list(parameters)
        self._bits = bits
        self._refusal = refusal
        self._simulator = AerSimulator(max_parallel_threads=thread_count(), **options)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        raise self._refusal

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        unread_bits = self._circuit.num_clbits - self._bits
        counts = np.zeros((len(values), 1 << self._bits), np.uint32)
        for row, stream in enumerate(streams):
            bindings = dict(zip(self._parameters, values[row], strict=True))
            bound = self._circuit.assign_parameters(bindings, strict=False)
            seed = int(stream) >> 2  # Aer's seed is a signed 64-bit number.
            result = _result_of(self._simulator, bound, shots=shots, seed_simulator=seed)
            for hexadecimal, count in result.data()["counts"].items():
                outcome = int(hexadecimal, 16) >> unread_bits
                counts[row, outcome] += count
        return counts
