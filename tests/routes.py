"""The ways to run a circuit exactly.

Each takes a circuit and rows of values, and gives rows of probabilities.
"""

import numpy as np
from helpers import statevector_outcomes

from qcompile import Sampler, compile_circuit, execute


def on_native(circuit, values):
    return execute(circuit, values, "native")


def on_aer(circuit, values):
    return execute(circuit, values, "aer")


def compiled(circuit, values):
    """Qiskit runs the compiled circuit, so that a fault shared by compiler and engine shows."""
    result = compile_circuit(circuit, f"line:{max(2, circuit.num_qubits)}")
    assert result.checked
    return statevector_outcomes(result.circuit, values, circuit.parameters)


def on_sampler(circuit, values):
    measured = circuit if circuit.num_clbits else circuit.measure_all(inplace=False)
    outcomes = (
        Sampler(exact=True).run([(measured, np.array(values, float))]).result()[0].join_data()
    )
    probabilities = np.zeros((len(values), 1 << measured.num_clbits))
    for row in range(len(values)):
        for outcome, probability in outcomes.get_int_counts(row).items():
            probabilities[row, outcome] = probability
    return probabilities


ROUTES = {"native": on_native, "aer": on_aer, "compiler": compiled, "sampler": on_sampler}
