"""Qiskit Aer as a backend."""

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.aer_runners import ExactRunner, ShotRunner
from qcompile.backends.base import Job, Runner, Simulator
from qcompile.engine.gates import measures, outcome_bits, read_gates
from qcompile.engine.meaning import NeedsValuesError, NotUnitaryError, Role, role_of
from qcompile.engine.rewriting import in_simple_gates
from qcompile.engine.row_by_row import NO_VALUES, bound_rows


class AerBackend(Simulator):
    """Runs jobs on Aer, under the noise of the backend's device if it has any."""

    def runner(self, job: Job) -> Runner:
        prepared = job.prepared
        if prepared.is_noisy:
            from qcompile.backends.aer_noise import noisy_runner

            return noisy_runner(prepared, job.shots or 1)
        try:
            return _noiseless_runner(prepared.circuit)
        except NeedsValuesError:
            return _RowByRowRunner(prepared.circuit)


def _noiseless_runner(circuit: QuantumCircuit) -> Runner:
    """Return an exact runner if the circuit has one final state, and otherwise one by shots."""
    simple = in_simple_gates(circuit)
    try:
        gates = read_gates(circuit)
    except NotUnitaryError as refusal:
        measured = simple if measures(circuit) else simple.measure_all(inplace=False)
        return ShotRunner(measured, circuit.parameters, outcome_bits(circuit), refusal)

    unitary = circuit.copy_empty_like()
    for instruction in simple.data:
        if role_of(instruction) not in (Role.MEASURE, Role.BARRIER, Role.DELAY):
            unitary._append(instruction)
    return ExactRunner(unitary, circuit.parameters, gates.measured, gates.bits, "statevector")


class _RowByRowRunner(Runner):
    """Runs each row as a circuit of its own, for a gate that has a definition only once bound."""

    rows_a_call = 16

    def __init__(self, circuit: QuantumCircuit) -> None:
        self._circuit = circuit

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        rows = []
        for bound in bound_rows(self._circuit, values):
            rows.append(_noiseless_runner(bound).probabilities(NO_VALUES))
        return np.concatenate(rows)

    def counts(self, values: np.ndarray, streams: np.ndarray, shots: int) -> np.ndarray:
        rows = []
        for row, bound in enumerate(bound_rows(self._circuit, values)):
            stream = streams[row : row + 1]
            rows.append(_noiseless_runner(bound).counts(NO_VALUES, stream, shots))
        return np.concatenate(rows)
