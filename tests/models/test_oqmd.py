import numpy as np
import pytest
from helpers import random_circuit, statevector_outcomes
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import (
    efficient_su2,
    pauli_feature_map,
    real_amplitudes,
    z_feature_map,
    zz_feature_map,
)
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.neural_networks import SamplerQNN
from qiskit_machine_learning.optimizers import COBYLA
from qiskit_machine_learning.utils import algorithm_globals
from qiskit_machine_learning.utils.loss_functions import CrossEntropyLoss
from scipy.optimize import approx_fprime
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale
from sklearn.utils.estimator_checks import check_estimator

from qcompile import InputError, OQMDClassifier, RunError, Sampler, oqmd_circuit
from qcompile.backends.base import Backend
from qcompile.backends.registry import get_backend
from qcompile.circuits.oqmd import ROTATION_CODES, RUNGS
from qcompile.engine.adjoint import TrainableCircuit
from qcompile.learn.optimizers import OPTIMIZERS
from qcompile.models.variational.decoder import Decoder
from qcompile.models.variational.objectives import ExactObjective, MeasuredObjective

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:qiskit")
X, Y = load_iris(return_X_y=True)
FEW, FEW_LABELS = minmax_scale(X[::25]), Y[::25]


def reference_vqc(rung, code, **options):
    """Built from Qiskit's library alone."""
    kind, feature_reps, ansatz_reps = RUNGS[rung]
    feature_map = (z_feature_map if kind == "z" else zz_feature_map)(
        4, reps=feature_reps, entanglement="linear"
    )
    ansatz, angles = (
        real_amplitudes(4, reps=ansatz_reps, entanglement="linear"),
        ParameterVector("φ", 12),
    )
    for index, axis in enumerate(code.lower() * 4 * (code != "none")):
        getattr(ansatz, f"r{axis}")(angles[index], index // 3)
    return VQC(feature_map=feature_map, ansatz=ansatz, output_shape=3, **options)


def on_rung(rung, code, **settings):
    return OQMDClassifier(
        **dict(zip(("feature_map", "feature_reps", "ansatz_reps"), RUNGS[rung], strict=True)),
        rotations=code,
        decoder="modulo",
        **settings,
    )


@pytest.mark.parametrize("rung", RUNGS)
def test_loss_and_probabilities_equal_vqcs_for_every_code(rung):
    for code in ("none", *ROTATION_CODES):
        ours = on_rung(rung, code, iterations=1, seed=rung).fit(FEW, FEW_LABELS)
        expected = reference_vqc(rung, code).neural_network.forward(FEW, ours.weights_)
        np.testing.assert_allclose(ours.predict_proba(FEW), expected, atol=1e-9, rtol=0)
        assert ours.loss_ == pytest.approx(
            CrossEntropyLoss().evaluate(expected, np.eye(3)[FEW_LABELS]).mean(), abs=1e-9
        )
        assert ours.circuit_.count_ops().get("cx", 0) == rung


@pytest.mark.parametrize(("rung", "code"), [(0, "ZXZ"), (18, "YXY")])
def test_thirty_cobyla_evaluations_end_at_vqcs_loss(rung, code):
    ours = on_rung(rung, code, optimizer="COBYLA", iterations=30, seed=5).fit(FEW, FEW_LABELS)
    start = np.random.default_rng(5).random(len(ours.weights_))
    theirs = reference_vqc(rung, code, optimizer=COBYLA(maxiter=30), initial_point=start).fit(
        FEW, FEW_LABELS
    )
    assert (ours.loss_, ours.fits_[0].evaluations) == (
        pytest.approx(theirs.fit_result.fun, abs=1e-9),
        30,
    )


def test_our_sampler_gives_vqc_the_same_results():
    weights = np.random.default_rng(0).random(16)
    networks = [
        reference_vqc(0, "ZXY", **options).neural_network
        for options in ({}, {"sampler": Sampler(exact=True)})
    ]
    np.testing.assert_allclose(*(network.forward(FEW, weights) for network in networks), atol=1e-12)
    np.testing.assert_allclose(
        *(network.backward(FEW[:2], weights)[1] for network in networks), atol=1e-12
    )
    circuit = oqmd_circuit(2, ansatz_reps=1, rotations="none")
    inputs, trained = circuit.parameters[:2], circuit.parameters[2:]
    sampled = SamplerQNN(
        circuit=circuit,
        input_params=inputs,
        weight_params=trained,
        sampler=Sampler(default_shots=50_000, seed=0),
    )
    np.testing.assert_allclose(
        sampled.forward([[0.2, 0.7]], weights[:4]),
        statevector_outcomes(circuit, [[0.2, 0.7, *weights[:4]]]),
        atol=0.01,
    )


@pytest.mark.parametrize("seed", range(12))
def test_gradients_agree_with_finite_differences_and_parameter_shift(seed):
    """The random ansatz shares and scales its parameters, and puts them in expressions."""
    qubits, rng = 2 + seed % 4, np.random.default_rng(seed)
    circuit = oqmd_circuit(
        feature_map="zz", ansatz=random_circuit(seed, qubits, 25), rotations="XZY"
    )
    values, labels = rng.random((21, qubits)), rng.integers(3, size=21)
    decoder = Decoder(bool(seed % 2), 2**qubits, 3, circuit.num_parameters - qubits, 0.3)
    exact = ExactObjective(TrainableCircuit(circuit, qubits), values, labels, decoder)
    point = 0.4 + 0.5 * rng.random(len(decoder.start(0)))
    loss, gradient = exact.with_gradient(point)
    np.testing.assert_allclose(gradient, approx_fprime(point, exact.loss, 1e-7), atol=2e-5)
    measured = MeasuredObjective(
        circuit, values, labels, decoder, get_backend(), None, 0
    ).with_gradient(point)
    assert measured[0] == pytest.approx(loss, abs=1e-5)
    np.testing.assert_allclose(measured[1], gradient, atol=1e-4)


def test_many_rows_in_several_shares_add_up():
    rng = np.random.default_rng(0)
    values, labels, circuit = (
        rng.random((3000, 7)),
        rng.integers(2, size=3000),
        TrainableCircuit(oqmd_circuit(7, ansatz_reps=1), 7),
    )
    decoder = Decoder(False, 128, 2, circuit.weight_count, 0)
    whole, *thirds = (
        ExactObjective(circuit, values[rows], labels[rows], decoder).with_gradient(
            decoder.start(0)
        )[1]
        for rows in (slice(None), slice(1000), slice(1000, 2000), slice(2000, None))
    )
    np.testing.assert_allclose(whole, np.mean(thirds, axis=0), atol=1e-12)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_descends_within_its_budget_and_repeats(optimizer):
    algorithm_globals.random_seed = 3
    fits = [
        on_rung(3, "ZXZ", optimizer=optimizer.lower(), iterations=40, monitor=15)
        .fit(X, Y, eval)
        .fits_[0]
        for eval in (None, (X[::3], Y[::-3]))
    ]
    assert fits[0].loss < fits[0].losses[0] - 0.02
    assert (
        fits[0].steps
        in ([0, 15, 30, 40], [0, 15, 30, fits[0].steps[-1]], [0, 15, fits[0].steps[-1]])
        and fits[0].steps[-1] <= 40
    )
    np.testing.assert_array_equal(fits[0].points, fits[1].points)
    assert algorithm_globals.random.random() == np.random.default_rng(3).random()


@pytest.mark.parametrize(("optimizer", "settings"), [("ADAM", 1 + 2 * 16), ("SPSA", 2)])
def test_training_under_shots_is_one_call_a_step(optimizer, settings, monkeypatch):
    rows, job = [], Backend.job
    monkeypatch.setattr(
        Backend,
        "job",
        lambda self, circuit, values, *rest: (
            rows.append(len(values)) or job(self, circuit, values, *rest)
        ),
    )
    fit = (
        on_rung(0, "ZXZ", optimizer=optimizer, iterations=25, train_shots=200)
        .fit(X[::3], Y[::3])
        .fits_[0]
    )
    assert rows == [50 * settings] * 25
    assert fit.loss < fit.losses[0] - 0.02


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_every_optimizer_learns_with_either_decoder(optimizer, load):
    features, labels = load(return_X_y=True)
    settings = {
        "optimizer": optimizer,
        "iterations": {"Powell": 2000, "COBYLA": 600}.get(optimizer, 200),
    }
    learned = OQMDClassifier(**settings).fit(features, labels)
    assert learned.score(features, labels) > 0.95 and learned.loss_ < 0.3
    [fit] = OQMDClassifier(decoder="modulo", **settings).fit(features, labels).fits_
    assert fit.loss < fit.losses[0] - 0.02


@pytest.mark.parametrize("optimizer", ["COBYLA", "Powell", "SPSA"])
def test_rounds_move_the_angles_and_each_step_is_one_call(optimizer, monkeypatch):
    calls, job = [], Backend.job
    monkeypatch.setattr(
        Backend, "job", lambda self, *arguments: calls.append(1) or job(self, *arguments)
    )
    model = OQMDClassifier(optimizer=optimizer, iterations=150, monitor=1, train_shots=4000).fit(
        X[::2], Y[::2]
    )
    [fit] = model.fits_
    assert len(calls) == fit.steps[-1] <= 150
    assert fit.loss < 0.8 * fit.losses[1]  # The first step fits the table alone.


def test_the_fitted_table_is_a_logistic_regression_on_the_outcomes():
    outcomes = np.random.default_rng(0).dirichlet(np.ones(8), size=150) + np.eye(8)[Y] / 4
    decoder = Decoder(True, 8, 3, 0, penalty=0.4)
    table = decoder.split(decoder.best_table(outcomes, Y, np.zeros(24))[1])[1]
    expected = LogisticRegression(alpha=2 * 0.4 / 8, fit_intercept=False, tol=1e-8).fit(outcomes, Y)
    np.testing.assert_allclose(
        np.exp(decoder.log_probabilities(outcomes, table)),
        expected.predict_proba(outcomes),
        atol=5e-3,
    )


def test_a_fit_that_ends_worse_than_it_began_is_an_error(monkeypatch):
    monkeypatch.setattr("qcompile.learn.optimizers._ADAM_RATE", 30.0)
    model = OQMDClassifier(optimizer="ADAM", iterations=3)
    with pytest.raises(RunError, match=r"ADAM from seed 0 raised the loss from 1\.585 to"):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def rotating_by(*angles):
    circuit = QuantumCircuit(2)
    for index, angle in enumerate(angles):
        circuit.ry(angle, index % 2)
    return circuit


def test_a_feature_map_with_weights_is_refused_by_name():
    inputs, weights = ParameterVector("x", 2), ParameterVector("w", 2)
    both = rotating_by(*inputs, *weights)
    loose = rotating_by(*map(Parameter, ["x0", "x1", "w_0", "w_1"]))
    for feature_map in both, loose, qasm3.loads(qasm3.dumps(both)):
        with pytest.raises(InputError, match=r"'w' \(2\) and 'x' \(2\)"):
            OQMDClassifier(feature_map=feature_map).fit(X, Y)
    with pytest.raises(InputError, match=r"'x' \(2\) and 'gain'"):
        oqmd_circuit(feature_map=rotating_by(inputs[0] * Parameter("gain"), inputs[1]))
    with pytest.raises(InputError, match=r"ansatz uses 'x\[0\]' of the feature map"):
        OQMDClassifier(feature_map=rotating_by(*inputs), ansatz=both).fit(X, Y)
    named = rotating_by(Parameter("length"), Parameter("width"))
    assert OQMDClassifier(feature_map=named).fit(X, Y).score(X, Y) > 0.9


def test_the_learned_decoder_reaches_95_percent_on_iris_with_no_cnot():
    splits = (
        train_test_split(X, Y, test_size=30, stratify=Y, random_state=seed) for seed in range(20)
    )
    assert (
        np.mean(
            [
                OQMDClassifier().fit(train, y_train).score(test, y_test)
                for train, test, y_train, y_test in splits
            ]
        )
        >= 0.95
    )


def test_the_start_with_the_lowest_training_loss_is_kept():
    several = on_rung(6, "none", seeds=4, seed=10, iterations=5).fit(X, Y)
    singles = [
        on_rung(6, "none", seed=seed, iterations=5).fit(X, Y).loss_ for seed in range(10, 14)
    ]
    assert [fit.loss for fit in several.fits_] == singles and several.loss_ == min(singles)


def test_scikit_learns_checks():
    check_estimator(OQMDClassifier(iterations=30), on_skip=None)


def test_own_circuits_text_labels_wide_tables_and_odd_columns():
    wine, labels = load_wine(return_X_y=True)
    wine, names = (
        np.hstack([minmax_scale(wine), np.ones((178, 1))]),
        np.array(["a", "b", "c"])[labels],
    )
    own = OQMDClassifier(
        feature_map=pauli_feature_map(3, reps=1, parameter_prefix="z"),
        ansatz=efficient_su2(3, reps=1, parameter_prefix="a"),
    )
    assert own.fit(wine, names).score(wine, names) > 0.9
    constant = OQMDClassifier().fit(np.hstack([X, np.ones((150, 1))]), Y)
    assert np.isfinite(constant.predict_proba([[1e6, -1e6, 0, 0, 5]])).all()
    assert OQMDClassifier(iterations=2).fit(wine, names).circuit_.num_qubits == 8


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"qubits": 1}, "3 classes are more than the 2 outcomes.*to 2 or more"),
        ({"rotations": "ZZX"}, "unknown rotation code 'ZZX': choose from XYX"),
        ({"optimizer": "BFGS"}, "did you mean 'L-BFGS-B'"),
        ({"ansatz": QuantumCircuit(3), "qubits": 4}, "circuit on 4 qubits"),
    ],
)
def test_refusals(settings, cause):
    with pytest.raises(InputError, match=cause):
        OQMDClassifier(**settings).fit(X, Y)
