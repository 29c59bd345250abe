"""Runs circuits with a gate that has a definition only once its parameters are bound.

Qiskit's `raw_feature_vector` is one. Such a circuit is bound and lowered anew for each row.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike
from qiskit import QuantumCircuit

from qcompile.engine.meaning import NeedsValuesError
from qcompile.engine.simulate import Simulation, StateSimulation, spread_over_bits

NO_VALUES = np.zeros((1, 0))  # the one row of a circuit that is bound


def bound_rows(circuit: QuantumCircuit, values: np.ndarray) -> Iterator[QuantumCircuit]:
    """Yield the circuit with its parameters bound to each row of values in turn."""
    for row in values:
        yield circuit.assign_parameters(row.tolist())


class RowByRowSimulation:
    """Stands in for a `Simulation`, with the same arguments, and lowers the circuit for each row.

    It has the attributes `measured`, `bits` and `kept` of a `Simulation`.
    """

    def __init__(self, circuit: QuantumCircuit, precision: DTypeLike | None = None) -> None:
        self._circuit = circuit.copy()
        self._precision = precision
        # What is measured does not depend on the values.
        any_row = [1.0] * circuit.num_parameters
        example = Simulation(circuit.assign_parameters(any_row), precision)
        self.measured = example.measured
        self.bits = example.bits
        self.kept = example.kept

    def kept_probabilities(self, values: np.ndarray) -> np.ndarray:
        """Return each row's probabilities of the outcomes of the qubits `kept`."""
        result = np.empty((len(values), 1 << len(self.kept)), self._precision or np.float32)
        for index, bound in enumerate(bound_rows(self._circuit, values)):
            simulation = Simulation(bound, self._precision)
            result[index] = simulation.kept_probabilities(NO_VALUES)[0]
        return result

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Return each row's probabilities of the outcomes of the classical bits."""
        by_qubits = self.kept_probabilities(values)
        return spread_over_bits(by_qubits, self.kept, self.measured, self.bits)


def state_function(circuit: QuantumCircuit) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from rows of values to the circuit's states, in double precision.

    The circuit is lowered once if it can be, and otherwise once for each row.
    """

    def row_by_row(values: np.ndarray) -> np.ndarray:
        states = [
            StateSimulation(bound, np.float64).states(NO_VALUES)
            for bound in bound_rows(circuit, values)
        ]
        return np.concatenate(states)

    try:
        return StateSimulation(circuit, np.float64).states
    except NeedsValuesError:
        return row_by_row
