"""All of Qiskit's circuit library means the same on every route, or is refused by its name."""

import numpy as np
import pytest
from helpers import random_values, statevector_outcomes
from qiskit import QuantumCircuit, transpile
from qiskit_aer import AerSimulator
from qiskit_library import example, member_names
from routes import ROUTES

from qcompile import InputError, compile_circuit, execute

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::PendingDeprecationWarning"
)

WIDEST = 6
SHOTS = 4000
# Statevector takes the exact exponential of these. They mean their product formula, which
# decomposing gives.
EVOLUTIONS = {"PauliEvolutionGate", "EvolvedOperatorAnsatz", "evolved_operator_ansatz"}
# These act on qubits that are in use, so they have no one final state. Each has the words of its
# refusal.
NOT_UNITARY = {
    "Initialize": "a reset in 'initialize'",
    "Reset": "a reset",
    "Measure": "after a measurement",
    "PauliProductMeasurement": "'pauli_product_measurement'",
}
COMPILED_ONLY_WHEN_BOUND = {"HamiltonianGate": "'hamiltonian'", "RVGate": "'rv'"}
# It has no definition, so Statevector cannot run it either. Qiskit's transpiler needs spare qubits
# for it.
UNDEFINED = "WeightedSumGate"


def between_rotations(member):
    """A general state goes in, and phases show in the outcomes."""
    angles = np.random.default_rng(0).uniform(0.3, 2.8, (2, max(1, member.num_qubits), 3))
    before, after = (QuantumCircuit(angles.shape[1], member.num_clbits) for _ in range(2))
    for qubit in range(before.num_qubits):
        before.u(*angles[0, qubit], qubit)
        after.u(*angles[1, qubit], qubit)
    return before.compose(member).compose(after)


def forms_of(name):
    """The member bound, and with parameters if it takes any."""
    bound = example(name, symbolic=False)
    bound.assign_parameters(random_values(bound, 1)[0], inplace=True)
    symbolic = example(name, symbolic=True)
    return [bound, symbolic] if symbolic.num_parameters else [bound]


def is_unitary_and_fits(name):
    """Only the templates have a width of their own. Every other member is built to fit."""
    if name.startswith(("template_", "clifford_")):
        return example(name, symbolic=False).num_qubits <= WIDEST
    return name not in (*NOT_UNITARY, UNDEFINED)


@pytest.mark.parametrize("name", list(filter(is_unitary_and_fits, member_names())))
def test_every_route_agrees_with_statevector(name):
    for member in forms_of(name):
        assert member.num_qubits <= WIDEST, "choose arguments that need fewer qubits"
        circuit = between_rotations(member)
        values = random_values(circuit, 2 if circuit.num_parameters else 1, seed=1)
        bound_rows = [circuit.assign_parameters(row) for row in values]
        readings = [row.decompose(reps=3) if name in EVOLUTIONS else row for row in bound_rows]
        expected = [statevector_outcomes(reading, [[]])[0] for reading in readings]
        for route, run in ROUTES.items():
            if route == "compiler" and circuit.num_parameters and name in COMPILED_ONLY_WHEN_BOUND:
                with pytest.raises(InputError, match=COMPILED_ONLY_WHEN_BOUND[name]):
                    run(circuit, values)
            else:
                np.testing.assert_allclose(run(circuit, values), expected, atol=2e-5, err_msg=route)


@pytest.mark.parametrize("route", ROUTES)
def test_a_gate_with_no_definition_is_refused_by_name(route):
    with pytest.raises(InputError, match="'WeightedSum' has no definition"):
        ROUTES[route](example(UNDEFINED, symbolic=False), [[]])


@pytest.mark.parametrize("name", NOT_UNITARY)
def test_what_has_no_final_state_is_refused_by_name_and_runs_with_shots(name):
    circuit = between_rotations(example(name, symbolic=False))
    for route in "native", "aer", "sampler":
        with pytest.raises(InputError, match=NOT_UNITARY[name]):
            ROUTES[route](circuit, [[]])

    measured = circuit if circuit.num_clbits else circuit.measure_all(inplace=False)
    simulator = AerSimulator(seed_simulator=0)
    counts = (
        simulator.run(transpile(measured, simulator, optimization_level=0), shots=SHOTS)
        .result()
        .get_counts()
    )
    expected = np.zeros(1 << measured.num_clbits)
    for bits, count in counts.items():
        expected[int(bits, 2)] = count / SHOTS
    for form in circuit, compile_circuit(circuit, "line:3").circuit:
        np.testing.assert_allclose(
            execute(form, backend="aer", shots=SHOTS, seed=1)[0], expected, atol=0.04
        )
