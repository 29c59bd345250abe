import io
import pickle

import numpy as np
import pytest
from helpers import statevector_outcomes
from qiskit import QuantumCircuit, qpy
from qiskit.circuit import Gate, Instruction, Parameter, ParameterVector
from qiskit.circuit.library import (
    MCMTGate,
    MCXGate,
    PauliEvolutionGate,
    RXGate,
    RYGate,
    StatePreparation,
    real_amplitudes,
)
from qiskit.quantum_info import Operator, Statevector
from qiskit.synthesis import MatrixExponential, QDrift, SuzukiTrotter
from qiskit_library import NONCOMMUTING
from qiskit_machine_learning.circuit.library import raw_feature_vector
from routes import ROUTES
from scipy.linalg import expm

from qcompile import InputError, OQMDClassifier, compile_circuit, execute, reservoir_circuit
from qcompile.backends.registry import get_backend
from qcompile.circuits.oqmd import oqmd_circuit
from qcompile.engine.meaning import NeedsValuesError, NotUnitaryError, unambiguous
from qcompile.engine.rewriting import storable
from qcompile.models.variational.decoder import Decoder
from qcompile.models.variational.objectives import MeasuredObjective

NAMES = [
    "swap",
    "cx",
    "cz",
    "rzz",
    "id",
    "measure",
    "barrier",
    "delay",
    "reset",
    "unitary",
    "mcx",
    "qft",
    "if_else",
]
ANGLE = Parameter("a")
NOISY = ["native:fez", "aer:fez"]
STATE = np.array([0.1, 0.7, 0.5, 0.5])


def body(name="own"):
    circuit = QuantumCircuit(2, name=name, global_phase=0.4)
    circuit.ry(ANGLE, 0)
    circuit.cx(0, 1)
    circuit.rx(0.5, 1)
    return circuit


def nested(gate):
    outer = QuantumCircuit(2)
    outer.append(gate, [0, 1])
    return outer.to_instruction()


WRAPPINGS = {
    "plain": lambda gate: gate,
    "nested": nested,
    "controlled": lambda gate: gate.control(1, ctrl_state=0, annotated=False),
    "annotated": lambda gate: gate.control(1, annotated=True),
    "inverse": lambda gate: gate.inverse(annotated=True),
}


def holding(operation):
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.ry(1.1, circuit.qubits)
    circuit.append(operation, circuit.qubits)
    circuit.rx(0.6, circuit.qubits)
    return circuit


def assert_every_route_gives(expected, circuit, values):
    """With the values as a row, and bound beforehand."""
    for route, run in ROUTES.items():
        np.testing.assert_allclose(run(circuit, [values])[0], expected, atol=2e-5, err_msg=route)
        np.testing.assert_allclose(
            run(circuit.assign_parameters(values), [[]])[0], expected, atol=2e-5, err_msg=route
        )


@pytest.mark.parametrize(
    ("name", "wrapping"),
    [
        *((name, "plain") for name in NAMES),
        *(
            (name, wrapping)
            for name in ("cx", "swap", "measure")
            for wrapping in list(WRAPPINGS)[1:]
        ),
    ],
)
def test_a_gate_runs_as_its_own_definition_whatever_it_is_called(name, wrapping):
    borrowed, honest = (
        holding(WRAPPINGS[wrapping](body(each).to_gate())) for each in (name, "own")
    )
    assert_every_route_gives(statevector_outcomes(honest, [[0.7]])[0], borrowed, [0.7])


def test_a_borrowed_name_on_several_targets():
    own = QuantumCircuit(1, name="z")
    own.ry(ANGLE, 0)
    expected = Statevector(holding(MCMTGate(RYGate(0.7), 2, 2, ctrl_state=1))).probabilities()
    assert_every_route_gives(expected, holding(MCMTGate(own.to_gate(), 2, 2, ctrl_state=1)), [0.7])


def test_a_standard_gate_keeps_its_meaning_under_another_name():
    renamed = RXGate(ANGLE)
    renamed.name = "ry"
    assert_every_route_gives(
        Statevector(holding(RXGate(0.7))).probabilities(), holding(renamed), [0.7]
    )


@pytest.mark.parametrize("backend", NOISY)
def test_a_borrowed_name_under_noise(backend):
    circuit = holding(body("cz").to_gate())
    found = execute(circuit, [[0.7]], backend, shots=4000, seed=0)
    np.testing.assert_allclose(found, statevector_outcomes(circuit, [[0.7]]), atol=0.05)


@pytest.mark.parametrize("name", ["swap", "measure", "reset"])
def test_a_borrowed_name_inside_control_flow(name):
    circuit = QuantumCircuit(2, 2)
    circuit.measure(0, 0)
    with circuit.if_test((0, 0)):
        circuit.append(body(name).to_gate(), [0, 1])
    circuit.measure([0, 1], [0, 1])
    for form in circuit, compile_circuit(circuit, "line:2").circuit:
        found = execute(form, [[1.7]], "aer", shots=4000, seed=0)
        np.testing.assert_allclose(found, statevector_outcomes(body(), [[1.7]]), atol=0.03)


def test_an_instruction_named_measure_that_measures_nothing():
    flip = Instruction("measure", 1, 1, [])
    flip.definition = QuantumCircuit(1, 1)
    flip.definition.x(0)
    circuit = QuantumCircuit(2, 1)
    circuit.append(flip, [1], [0])
    for backend in "native", "aer":
        np.testing.assert_allclose(execute(circuit, backend=backend), [[0, 0, 1, 0]], atol=1e-6)


def test_a_plain_circuit_is_left_as_it_is():
    circuit = reservoir_circuit([2, 3], dynamics="cue")
    circuit.delay(5, 0)
    circuit.reset(1)
    with circuit.if_test((0, 1)):
        circuit.append(MCXGate(3), range(4))
    assert unambiguous(circuit) is circuit


def test_writing_out_keeps_the_unitary_and_all_else():
    ignored = Parameter("ignored")
    idle = Gate("x", 1, [ignored])
    idle.definition = QuantumCircuit(1)
    circuit = QuantumCircuit(2, 1, metadata={"modules": [[0, 1]]})
    circuit.append(body("swap").to_gate(), [1, 0])
    circuit.barrier(0)
    circuit.delay(3, 1, "us")
    circuit.append(idle, [0])
    plain = unambiguous(circuit)
    assert [item.name for item in plain.data] == ["ry", "cx", "rx", "barrier", "delay"]
    assert plain.data[-1].operation.unit == "us"
    for part in "qubits", "clbits", "cregs", "parameters", "metadata":
        assert getattr(plain, part) == getattr(circuit, part)
    assert Operator(plain.assign_parameters([0.7, 1])) == Operator(
        circuit.assign_parameters([0.7, 1])
    )


def evolving(synthesis=None):
    circuit = QuantumCircuit(2)
    circuit.append(PauliEvolutionGate(NONCOMMUTING, ANGLE, synthesis=synthesis), [0, 1])
    return circuit


@pytest.mark.parametrize("order", [1, 2])
def test_an_evolution_means_its_product_formula(order):
    factors = [expm(-0.9j / order * term.to_matrix()) for term in NONCOMMUTING]
    state = np.eye(4)[0]
    for factor in factors if order == 1 else factors + factors[::-1]:
        state = factor @ state
    assert_every_route_gives(
        np.abs(state) ** 2, evolving(SuzukiTrotter(2) if order == 2 else None), [0.9]
    )


def test_the_exact_exponential_can_be_asked_for():
    expected = np.abs(expm(-0.9j * NONCOMMUTING.to_matrix())[:, 0]) ** 2
    circuit = evolving(MatrixExponential())
    for route, run in ROUTES.items():
        np.testing.assert_allclose(
            run(circuit.assign_parameters([0.9]), [[]])[0], expected, atol=2e-5
        )
        if route != "compiler":
            np.testing.assert_allclose(run(circuit, [[0.9]])[0], expected, atol=2e-5)


@pytest.mark.parametrize("route", ROUTES)
def test_a_random_formula_is_refused(route):
    with pytest.raises(InputError, match="'PauliEvolution' uses QDrift"):
        ROUTES[route](evolving(QDrift()).assign_parameters([0.9]), [[]])


def test_preparations_of_fresh_qubits_run_on_every_route():
    circuit = QuantumCircuit(4)
    circuit.ry(ANGLE, 3)
    circuit.reset([0, 0, 1])
    circuit.barrier()
    circuit.initialize(STATE * [1, 1j, -1, 1], [2, 0])
    circuit.initialize("r", 1)
    circuit.cx(3, 0)
    circuit.rx(0.8, range(4))
    assert_every_route_gives(
        Statevector(circuit.assign_parameters([0.7])).probabilities(), circuit, [0.7]
    )


def test_a_state_that_qiskits_synthesis_misses():
    amplitudes = [
        0.0022648637301959868,
        1.2668536388573398e-09,
        -0.9997669272513725,
        0,
        0.0025701917433851654,
    ]
    amplitudes += [-0.007418897058671688, 0.019982883862633898, -1.9035871355619028e-09]
    turn = QuantumCircuit(3)
    turn.h(range(3))
    expected = Statevector(amplitudes).evolve(turn).probabilities()
    assert_every_route_gives(
        expected, QuantumCircuit(3).compose(StatePreparation(amplitudes)).compose(turn), []
    )

    undone = QuantumCircuit(3)
    undone.initialize(amplitudes)
    undone.append(StatePreparation(amplitudes).inverse(), range(3))
    np.testing.assert_allclose(execute(undone), np.eye(8)[:1], atol=1e-6)


def test_an_amplitude_encoding_runs_row_by_row_and_compiles_once_bound():
    ansatz = real_amplitudes(2, reps=1).assign_parameters([0.3, 0.6, 0.9, 1.2])
    circuit = raw_feature_vector(4).compose(ansatz)
    rows = np.array(
        [[1, -2, 0, 4], STATE.astype(np.float32)]
    )  # The norm of the second is nearly 1.
    expected = [
        Statevector(row / np.linalg.norm(row)).evolve(ansatz).probabilities() for row in rows
    ]
    for route in "native", "aer", "sampler":
        np.testing.assert_allclose(ROUTES[route](circuit, rows), expected, atol=1e-6)
        with pytest.raises(InputError, match=r"raw_feature_vector.*all 0"):
            ROUTES[route](circuit, [[0, 0, 0, 0]])
    for backend in "native", "aer":
        np.testing.assert_allclose(
            execute(circuit, rows, backend, shots=4000, seed=0), expected, atol=0.03
        )
    np.testing.assert_allclose(
        ROUTES["compiler"](circuit.assign_parameters(rows[0]), [[]]), expected[:1], atol=2e-5
    )
    with pytest.raises(InputError, match=r"raw_feature_vector.*cannot be compiled"):
        compile_circuit(circuit, "line:2")


def test_an_amplitude_encoding_can_be_written_as_a_record():
    circuit, file = raw_feature_vector(4), io.BytesIO()
    qpy.dump(storable(circuit), file)
    stored = qpy.load(io.BytesIO(file.getvalue()))[0]
    assert (stored.count_ops(), stored.parameters) == (circuit.count_ops(), circuit.parameters)
    np.testing.assert_allclose(execute(circuit, [STATE]), [STATE**2], atol=1e-6)


def test_an_amplitude_encoding_as_a_feature_map():
    rows = np.random.default_rng(0).random((40, 4))
    labels = rows[:, 0] > rows[:, 1]
    assert (
        OQMDClassifier(feature_map=raw_feature_vector(4)).fit(rows, labels).score(rows, labels)
        > 0.85
    )


def test_a_reset_in_an_ansatz_is_not_taken_for_one_of_a_fresh_qubit():
    ansatz = QuantumCircuit(2)
    ansatz.reset(0)
    ansatz.ry(ANGLE, 0)
    with pytest.raises(InputError, match="a reset"):
        OQMDClassifier(ansatz=ansatz).fit(np.eye(4)[:, :2], [0, 1, 0, 1])


def ansatz_with_a_borrowed_name():
    ansatz = QuantumCircuit(2)
    ansatz.append(body("rzz").to_gate(), [0, 1])
    return ansatz


def ansatz_with_an_idle_qubit():
    """The transpiler must not take the idle qubit for a clean ancilla: the feature map used it."""
    ansatz = QuantumCircuit(5)
    ansatz.ry(ANGLE, 3)
    ansatz.append(MCXGate(3), [1, 2, 3, 0])
    return ansatz


@pytest.mark.parametrize(
    "build", [ansatz_with_a_borrowed_name, ansatz_with_an_idle_qubit, evolving]
)
def test_parameter_shift_training_reads_an_ansatz_as_it_runs(build):
    ansatz = build()
    width = ansatz.num_qubits
    feature_map = QuantumCircuit(width)
    for qubit, feature in enumerate(ParameterVector("x", width)):
        feature_map.ry(feature, qubit)
    inputs = np.linspace(1, 2.5, width)

    def loss(weight):
        whole = feature_map.assign_parameters(inputs).compose(
            ansatz.assign_parameters([weight]).decompose()
        )
        return -np.log2(Statevector(whole).probabilities([0])[1])

    circuit = oqmd_circuit(width, feature_map=feature_map, ansatz=ansatz, rotations="none")
    decoder = Decoder(learned=False, outcomes=1 << width, classes=2, weights=1, penalty=0)
    objective = MeasuredObjective(
        circuit, inputs[None], np.array([1]), decoder, get_backend("aer"), None, 0
    )
    found, gradient = objective.with_gradient(np.array([0.7]))
    assert found == pytest.approx(loss(0.7), abs=1e-5)
    assert gradient[0] == pytest.approx((loss(0.7001) - loss(0.6999)) / 0.0002, abs=1e-4)


def test_a_loop_may_end_early_on_aer():
    circuit = QuantumCircuit(1, 1)
    with circuit.for_loop(range(2)):
        circuit.h(0)
        circuit.measure(0, 0)
        with circuit.if_test((0, 1)):
            circuit.break_loop()
    np.testing.assert_allclose(
        execute(circuit, backend="aer", shots=4000, seed=0), [[0.25, 0.75]], atol=0.03
    )


@pytest.mark.parametrize("kind", [NotUnitaryError, NeedsValuesError])
def test_an_error_keeps_its_message_between_processes(kind):
    error = kind("a {name} in braces")
    copy = pickle.loads(pickle.dumps(error))
    assert type(copy) is kind
    assert str(copy) == str(error)
    assert "a {name} in braces" in str(copy)


def test_a_circuit_that_is_not_unitary_gives_its_cause_for_other_messages():
    copy = pickle.loads(pickle.dumps(NotUnitaryError("a reset")))
    assert copy.cause == "a reset"
