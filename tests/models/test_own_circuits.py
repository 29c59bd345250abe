"""A user's circuit as a reservoir and as a trained classifier, through the estimators."""

import math

import numpy as np
import pytest
from helpers import random_circuit, randomly_measured, statevector_outcomes
from qiskit import QuantumCircuit, qasm3, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.datasets import load_iris, make_circles
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import minmax_scale
from sklearn.utils.estimator_checks import check_estimator

from qcompile import (
    InputError,
    OQMDClassifier,
    ReservoirClassifier,
    ReservoirFeatures,
    VariationalClassifier,
    get_backend,
    oqmd_circuit,
    reservoir_circuit,
)
from qcompile.backends.base import Backend
from qcompile.circuits.own import OwnCircuit
from qcompile.engine.adjoint import TrainableCircuit
from qcompile.learn.optimizers import OPTIMIZERS
from qcompile.models.notes import say_once
from qcompile.models.variational.decoder import Decoder
from qcompile.models.variational.objectives import ExactObjective, MeasuredObjective

X, Y = load_iris(return_X_y=True)
RINGS, RING_LABELS = make_circles(80, noise=0.05, factor=0.5, random_state=0)

UNUSED_INPUT = 'include "stdgates.inc"; input float x0; input float x1; qubit q; ry(x0) q;'


def reuploading(qubits=2):
    """Its weights sort before and after its inputs, and share their angles."""
    a, x, z = (ParameterVector(name, qubits) for name in "axz")
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits):
        circuit.ry(a[qubit] * x[qubit] + z[qubit], qubit)
    for qubit in range(qubits - 1):
        circuit.cz(qubit, qubit + 1)
    return circuit


def named(*names):
    circuit = QuantumCircuit(len(names))
    for qubit, name in enumerate(names):
        circuit.ry(Parameter(name), qubit)
    return circuit


def test_a_reservoir_gets_the_columns_over_its_input_range():
    circuit = zz_feature_map(4, reps=2)
    features = ReservoirFeatures(circuit=circuit, projection="columns", input_range=(-1, "pi/2"))
    values = minmax_scale(X, (-1, math.pi / 2))
    expected = statevector_outcomes(circuit, values[::10])
    np.testing.assert_allclose(features.fit_transform(X)[::10], expected, atol=1e-5)


def test_by_default_it_gets_principal_components_from_0_to_pi():
    circuit = zz_feature_map(2, reps=2)
    values = minmax_scale(PCA(2).fit_transform(X), (0, math.pi))
    found = ReservoirFeatures(circuit=circuit).fit_transform(X)
    np.testing.assert_allclose(found[::10], statevector_outcomes(circuit, values[::10]), atol=1e-5)


def test_other_parameters_are_drawn_once_and_layers_repeat_them():
    layer = reuploading()
    features = ReservoirFeatures(
        circuit=layer, inputs="x", projection="columns", layers=3, circuit_seed=5
    )
    found = features.fit_transform(RINGS)
    a0, a1, z0, z1 = np.random.default_rng(5).uniform(0, 2 * math.pi, 4)
    values = [[a0, a1, x0, x1, z0, z1] for x0, x1 in minmax_scale(RINGS, (0, math.pi))]
    expected = statevector_outcomes(layer.compose(layer).compose(layer), values)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("dynamics", ["zz", "cue"])
def test_the_built_in_reservoir_is_the_same_as_a_users_circuit(dynamics):
    built_in = ReservoirFeatures([2, 3], dynamics=dynamics, layers=2)
    circuit = reservoir_circuit([2, 3], dynamics=dynamics)
    own = ReservoirFeatures(circuit=circuit, input_range=(0, 1), layers=2)
    np.testing.assert_allclose(built_in.fit_transform(X), own.fit_transform(X), atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_layers_come_before_a_users_own_measurements(seed):
    gates = random_circuit(seed, 3, 12)
    measured = randomly_measured(gates, seed)
    twice = measured.compose(gates, front=True)
    rows = np.random.default_rng(seed).random((6, gates.num_parameters))
    features = ReservoirFeatures(
        circuit=measured, projection="columns", input_range=(0, 1), layers=2
    )
    expected = statevector_outcomes(twice, minmax_scale(rows).astype(np.float32))
    written = {twice.find_bit(bit).index for gate in twice.data for bit in gate.clbits}
    unwritten = sum(1 << bit for bit in range(twice.num_clbits) if bit not in written)
    expected = expected[:, np.arange(expected.shape[1]) & unwritten == 0]
    np.testing.assert_allclose(features.fit_transform(rows), expected, atol=1e-4)


def test_classical_bits_that_nothing_measures_are_no_part_of_the_outcomes():
    circuit = QuantumCircuit(2, 5).compose(named("x0", "x1"))
    unmeasured = ReservoirFeatures(circuit=circuit).fit_transform(X)
    assert unmeasured.shape == (150, 4)
    circuit.measure_all()
    np.testing.assert_array_equal(ReservoirFeatures(circuit=circuit).fit_transform(X), unmeasured)


def test_layers_repeat_no_opening_reset_and_no_measurement_before_a_barrier():
    gates = named("x0", "x1")
    gates.cx(0, 1)
    written = QuantumCircuit(2, 2)
    written.reset(1)
    written.initialize([0.6, 0.8], 0)
    written.compose(gates, inplace=True)
    written.measure(0, 0)
    written.barrier()
    written.h(1)
    written.measure(1, 1)
    features = ReservoirFeatures(circuit=written, projection="columns", layers=2)

    # What prepares the state from |0⟩ is a gate like any other in the second layer.
    layer = QuantumCircuit(2)
    layer.prepare_state([0.6, 0.8], 0)
    layer.compose(gates, inplace=True)
    layer.h(1)
    expected = statevector_outcomes(layer.compose(layer), minmax_scale(RINGS, (0, math.pi)))
    np.testing.assert_allclose(features.fit_transform(RINGS), expected, atol=1e-5)


def test_a_transpiled_circuit_is_measured_on_its_own_qubits_and_has_no_layers_if_routed():
    logical = named("x0", "x1", "x2")
    for qubit in range(3):
        logical.cx(qubit, (qubit + 1) % 3)
    line = CouplingMap.from_line(30)
    routed = transpile(logical, coupling_map=line, initial_layout=[7, 8, 9], optimization_level=0)
    found, expected = (
        ReservoirFeatures(circuit=each).fit_transform(X) for each in (routed, logical)
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)
    with pytest.raises(InputError, match="would act on the wrong ones"):
        ReservoirFeatures(circuit=routed, layers=2).fit(X)


@pytest.mark.parametrize("estimator", [ReservoirClassifier, VariationalClassifier])
def test_a_guess_at_the_inputs_and_a_circuit_that_ignores_them_are_logged(estimator, caplog):
    say_once.cache_clear()
    estimator(circuit=reuploading(), inputs="x").fit(X, Y)
    assert not caplog.text
    phases = QuantumCircuit(2)
    phases.ry(Parameter("w"), range(2))
    for qubit, value in enumerate(ParameterVector("x", 2)):
        phases.rz(value, qubit)
    estimator(circuit=phases).fit(X, Y)
    assert "through its only vector" in caplog.text and "whatever the data" in caplog.text


@pytest.mark.parametrize(
    ("circuit", "inputs", "expected"),
    [
        (named("t"), None, ["t"]),
        (named("x10", "x2"), None, ["x2", "x10"]),
        (named("x_1", "x_0", "w_0"), "x", ["x_0", "x_1"]),
        (named("b", "a", "c"), ["c", "a"], ["c", "a"]),
        (reuploading(), ["z[1]", "a"], ["z[1]", "a[0]", "a[1]"]),
        (reuploading(), ParameterVector("x", 2), ["x[0]", "x[1]"]),
        (qasm3.loads(qasm3.dumps(efficient_su2(3, reps=1))), None, [f"θ[{k}]" for k in range(12)]),
    ],
)
def test_inputs_are_found_in_their_order(circuit, inputs, expected):
    assert [parameter.name for parameter in OwnCircuit.of(circuit, inputs).inputs] == expected


def without_parameters():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    return circuit


@pytest.mark.parametrize("estimator", [ReservoirClassifier, VariationalClassifier])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"circuit": without_parameters()}, "no parameters.*h and cx on 2 qubits"),
        ({"circuit": reuploading()}, r"'a' \(2\), 'x' \(2\) and 'z' \(2\).*model.inputs"),
        ({"circuit": named("x", "theta1")}, r"'theta' \(1\) and 'x'.*model.inputs"),
        ({"circuit": [named("x")]}, r"add \[0\]"),
        ({"circuit": "OPENQASM 3.0;"}, "save it to a file"),
        ({"circuit": qasm3.loads(UNUSED_INPUT)}, "'x1', and no gate uses it"),
        ({"circuit": named("a", "b")}, "'a' and 'b'.*model.inputs"),
        ({"circuit": reuploading(), "inputs": "y"}, r"called 'y'.*'a' \(2\), 'x' \(2\)"),
        ({"circuit": reuploading(), "inputs": ["x", "x[1]"]}, r"'x\[1\]' twice"),
        ({"circuit": reuploading(), "inputs": []}, "is empty"),
        ({"circuit": reuploading(), "inputs": [0]}, "or their names, not 0"),
        ({"circuit": named("x"), "input_range": (1, 1.0)}, "both ends"),
        ({"circuit": named("x"), "input_range": "pi"}, "two angles"),
        ({"circuit": named("x"), "layers": 0}, "layers must be"),
        ({"circuit": named("x"), "projection": "columns"}, "4 columns and the circuit takes 1"),
        ({"circuit": named("x"), "projection": "PCB"}, "did you mean 'pca'"),
        ({"circuit": 3}, "must be a QuantumCircuit"),
    ],
)
def test_a_wrong_circuit_is_refused_with_what_it_has(estimator, settings, message):
    with pytest.raises(InputError, match=message):
        estimator(**settings).fit(X, Y)


def test_a_circuit_in_the_place_of_modules_is_pointed_to_its_argument():
    with pytest.raises(InputError, match="circuit="):
        ReservoirClassifier(named("x")).fit(X, Y)


@pytest.mark.parametrize("decoder", ["learned", "modulo"])
def test_trained_weights_give_the_users_circuit_the_same_probabilities(decoder):
    layer = reuploading()
    model = VariationalClassifier(layer, "x", layers=2, decoder=decoder, input_range=(-1, 1))
    model.fit(RINGS, RING_LABELS)
    assert layer == reuploading().assign_parameters(list(layer.parameters))

    outcomes = []
    for x0, x1 in minmax_scale(RINGS, (-1, 1)):
        whole = QuantumCircuit(2)
        for a0, a1, z0, z1 in model.weights_.reshape(2, 4):
            whole.compose(layer.assign_parameters([a0, a1, x0, x1, z0, z1]), inplace=True)
        outcomes.append(Statevector(whole).probabilities())
    scores = np.array(outcomes) @ model.table_.reshape(4, 2)
    expected = softmax(scores, axis=1) if decoder == "learned" else scores
    np.testing.assert_allclose(model.predict_proba(RINGS), expected, atol=1e-8)
    assert model.fits_[0].loss < model.fits_[0].losses[0] - 0.1


def angle_forms(form):
    x = ParameterVector("x", 2)
    v, w = Parameter("v"), Parameter("w")
    angles = {
        "shared": [w, x[0], w, v + x[1], w - v],
        "scaled": [2.5 * w, x[0] / 3, -0.7 * v + 1, 4 * x[1] - w, 0.1 * w],
        "multiplied": [w * x[0], v * w, x[0] * x[1] * v, (w + x[1]) * (v - 1), w * w],
    }[form]
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    circuit.rz(x[1], 2)
    circuit.ry(angles[0], 0)
    circuit.rzz(angles[1], 0, 1)
    circuit.crx(angles[2], 1, 2)
    circuit.u(angles[3], angles[4], x[0], 1)
    circuit.cx(2, 0)
    return circuit


@pytest.mark.parametrize("learned", [True, False])
@pytest.mark.parametrize("form", ["shared", "scaled", "multiplied"])
def test_both_gradients_agree_with_finite_differences_of_qiskits_loss(form, learned):
    written = angle_forms(form)
    rng = np.random.default_rng(0)
    inputs = rng.random((9, 2))
    targets = rng.integers(2, size=9)
    decoder = Decoder(learned, outcomes=8, classes=2, weights=2, penalty=0)
    point = 0.3 + rng.random(len(decoder.start(0)))

    def loss(point):
        weights, table = decoder.split(point)
        outcomes = statevector_outcomes(written, [[*weights, *row] for row in inputs])
        scores = outcomes @ table.reshape(8, 2)
        chances = softmax(scores, axis=1) if learned else scores
        return -np.log2(chances[np.arange(9), targets]).mean()

    expected = approx_fprime(point, loss, 1e-7)
    circuit = OwnCircuit.of(written, "x").as_trainable(1)
    adjoint = ExactObjective(TrainableCircuit(circuit, 2), inputs, targets, decoder)
    shifted = MeasuredObjective(circuit, inputs, targets, decoder, get_backend(), None, 0)
    for objective, tolerance in (adjoint, 1e-5), (shifted, 1e-4):
        found, gradient = objective.with_gradient(point)
        assert found == pytest.approx(loss(point), abs=tolerance)
        np.testing.assert_allclose(gradient, expected, atol=tolerance)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_trains_a_reuploading_circuit(optimizer):
    steps = 2000 if optimizer == "Powell" else 400  # Each of its losses is a step.
    model = VariationalClassifier(
        reuploading(), "x", layers=3, optimizer=optimizer, iterations=steps
    )
    assert model.fit(RINGS, RING_LABELS).score(RINGS, RING_LABELS) > 0.9


@pytest.fixture
def rows_of_jobs(monkeypatch):
    rows = []
    job = Backend.job

    def counted(self, circuit, values, *rest):
        rows.append(len(values))
        return job(self, circuit, values, *rest)

    monkeypatch.setattr(Backend, "job", counted)
    return rows


def test_an_angle_of_data_alone_is_never_shifted(rows_of_jobs):
    x, w = ParameterVector("x", 2), Parameter("w")
    circuit = QuantumCircuit(1)
    circuit.ry(x[0], 0)
    circuit.rx(w, 0)
    circuit.ry(x[1], 0)
    settings = {"layers": 2, "optimizer": "ADAM", "iterations": 4, "train_shots": 500}
    VariationalClassifier(circuit, **settings).fit(RINGS, RING_LABELS)
    assert rows_of_jobs == [80 * (1 + 2 * 2)] * 4


@pytest.mark.parametrize("optimizer", ["L-BFGS-B", "COBYLA", "SPSA"])
def test_with_no_weights_one_call_fits_the_table_as_logistic_regression_does(
    optimizer, rows_of_jobs
):
    circuit = named("x0", "x1")
    model = VariationalClassifier(circuit, optimizer=optimizer, penalty=0.5, seeds=3).fit(
        X[:, 2:], Y
    )
    assert rows_of_jobs == [150]
    outcomes = statevector_outcomes(circuit, minmax_scale(X[:, 2:], (0, math.pi)))
    reference = LogisticRegression(alpha=0.25, fit_intercept=False, tol=1e-8).fit(outcomes, Y)
    expected = reference.predict_proba(outcomes)
    np.testing.assert_allclose(model.predict_proba(X[:, 2:]), expected, atol=5e-3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (VariationalClassifier(), "pass it as circuit"),
        (VariationalClassifier(named("x0", "x1"), decoder="modulo"), "nothing is left to train"),
        (VariationalClassifier(reuploading(1), "x", decoder="modulo"), "3 classes.*2 outcomes"),
    ],
)
def test_what_cannot_be_trained_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, Y)


def test_oqmd_is_a_variational_classifier_with_the_papers_circuit():
    shape = {"feature_map": "zz", "ansatz_reps": 1, "layers": 2}
    oqmd = OQMDClassifier(**shape, iterations=15).fit(X, Y)
    own = VariationalClassifier(oqmd_circuit(4, **shape), "x", input_range=(0, 1), iterations=15)
    np.testing.assert_allclose(own.fit(X, Y).weights_, oqmd.weights_, atol=1e-9)
    assert oqmd.circuit_.count_ops()["cx"] == 2 * (6 + 3)
    assert len(oqmd.weights_) == 2 * 8 + 12


def test_a_grid_search_clones_a_circuit_with_its_vector():
    layer = reuploading()
    vector = layer.parameters[2].vector
    search = GridSearchCV(VariationalClassifier(layer, vector), {"layers": [1, 3]}, cv=2)
    assert search.fit(RINGS, RING_LABELS).best_score_ > 0.9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        VariationalClassifier(reuploading(3), "x", iterations=30),
        ReservoirClassifier(circuit=reuploading(3), inputs="x", epochs=30),
    ],
    ids=["variational", "reservoir"],
)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator)
