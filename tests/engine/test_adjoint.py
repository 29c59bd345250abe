import numba
import numpy as np
import pytest
from helpers import STANDARD_GATES, randomly_measured, statevector_outcomes
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, RVGate, UnitaryGate, zz_feature_map
from qiskit.quantum_info import SparsePauliOp, random_unitary
from scipy.special import log_softmax

from qcompile import InputError, execute
from qcompile.engine import adjoint_program
from qcompile.engine.adjoint import CrossEntropy, TrainableCircuit
from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.gates import outcome_bits
from qcompile.engine.lanes import LANES

CLASSES = 3
X = ParameterVector("x", 3)
W = ParameterVector("θ", 4)  # It sorts after x.

ANGLES = {
    "shared": W[0],
    "scaled": 0.3 - 2.5 * W[0],
    "added": X[0] + 2 * W[0] - W[1],
    "multiplied weights": W[0] * W[1] * W[2],
    "re-uploading": W[0] * X[0] + W[1],
    "a linear layer": W[0] * X[0] + W[1] * X[1] + W[2] * X[2] + W[3] + 0.5 + X[0],
    "two inputs": (np.pi - X[0]) * (np.pi - X[1]) * W[0],
    "many factors": 2 * X[0] * X[1] * W[0] * W[1] * (W[2] + X[2]) * (W[3] - X[0]),
    "square": (W[0] * X[0] + W[1]) ** 2,
    "powers": (2 + W[0]) ** X[0] + (2 + X[1]) ** W[1] + W[2] ** 3,
    "quotients": X[0] / (2 + W[0]) + W[1] / (2 + X[1] * W[2]),
    "circular": (W[0] * X[0]).sin() * (W[1] + X[1]).cos() + (W[2] * X[2]).tan(),
    "inverse": (W[0] * X[0]).arcsin() + (W[1] * X[1]).arccos() + (W[2] + X[2]).arctan(),
    "exponential": (W[0] * X[0]).exp() + (2 + W[1] * X[1]).log() + W[2].exp().abs(),
    "kinks": (W[0] - X[0]).abs() + (W[1] * X[1]).sign() * W[2],
    "functions of data": W[0] * X[0].arcsin() + X[1].sign() * W[1],
    "functions of weights": W[0].sin() * X[0] + W[1].conjugate() * W[2],
    "through complex numbers": (1j * W[0] * X[0]).exp() + (-1j * W[0] * X[0]).exp(),
    "cancelled": (W[0] - W[0] + X[0]) * W[1],
}


def input_count(circuit):
    return sum(parameter in X.params for parameter in circuit.parameters)


def finite_differences(function, point, step=1e-6):
    shifts = step * np.eye(len(point))
    return np.array([function(point + h) - function(point - h) for h in shifts]) / (2 * step)


def check(circuit, seed=0, rows=5, softmax=True):
    """Compare the scores and the loss with Qiskit's, and the gradients with finite differences."""
    rng = np.random.default_rng(seed)
    count = input_count(circuit)
    inputs = rng.uniform(-1, 1, (rows, count))
    labels = rng.integers(CLASSES, size=rows)
    weights = rng.uniform(-1, 1, circuit.num_parameters - count)
    table = rng.uniform(0.1, 2, CLASSES << outcome_bits(circuit))
    engine = CrossEntropy(TrainableCircuit(circuit, count), inputs, labels, CLASSES, softmax)

    values = np.hstack([inputs, np.tile(weights, (rows, 1))])
    probabilities = statevector_outcomes(circuit, values)
    scores = probabilities @ table.reshape(-1, CLASSES)
    np.testing.assert_allclose(engine.scores(weights, table), scores, atol=1e-11, rtol=0)

    loss, by_weights, by_table = engine.with_gradient(weights, table)
    logs = log_softmax(scores, axis=1) if softmax else np.log(scores)
    truth = np.eye(CLASSES)[labels]
    assert loss == engine.loss(weights, table) == pytest.approx(-np.vdot(logs, truth), abs=1e-10)
    expected = finite_differences(lambda point: engine.loss(point, table), weights)
    np.testing.assert_allclose(by_weights, expected, atol=1e-7, rtol=1e-6)
    if softmax:
        expected = probabilities.T @ (np.exp(logs) - truth)
        np.testing.assert_allclose(by_table, expected.ravel(), atol=1e-11)
    # The first call must have left nothing behind.
    np.testing.assert_array_equal(engine.with_gradient(weights, table)[1], by_weights)
    return by_weights


def reuploading(qubits, layers=2):
    circuit = QuantumCircuit(qubits)
    for layer in range(layers):
        for qubit in range(qubits):
            circuit.ry(X[qubit % 3], qubit)
            circuit.rz(W[layer], qubit)
            circuit.rx(W[2] * X[(qubit + layer) % 3] + W[3], qubit)
        for qubit in range(qubits - 1):
            circuit.cx(qubit, qubit + 1)
    return circuit


def random_circuit(seed, qubits, length):
    """Every standard gate and dense unitaries, with inputs and weights anywhere."""
    rng = np.random.default_rng(seed)
    choices = [gate for gate in STANDARD_GATES if gate.num_qubits <= qubits]
    parameterised = [gate for gate in choices if gate.params]

    def angle():
        x, y = (X[index] for index in rng.integers(len(X), size=2).tolist())
        v, w = (W[index] for index in rng.integers(len(W), size=2).tolist())
        forms = [x, w, 1 - 2 * w, w * x + v, x * y * w, x * y, v * w, x + w, (w * x).sin(), 0.7]
        return forms[rng.integers(len(forms))]

    circuit = QuantumCircuit(qubits)
    for _ in range(length):
        among = choices if rng.random() < 0.6 else parameterised
        gate = among[rng.integers(len(among))]
        if rng.random() < 0.05:
            gate = UnitaryGate(random_unitary(2**gate.num_qubits, seed=seed))
        elif gate.params:
            gate = gate.base_class(*(angle() for _ in gate.params))
        circuit.append(gate, rng.permutation(qubits)[: gate.num_qubits].tolist())
    return circuit


@pytest.mark.parametrize("name", ANGLES)
def test_each_form_of_angle_in_each_kind_of_rotation(name):
    angle = ANGLES[name]
    circuit = QuantumCircuit(2)
    circuit.ry(angle, 0)
    circuit.u(W[0], angle, X[0], 1)
    circuit.rzz(angle, 0, 1)
    circuit.crx(angle, 1, 0)
    circuit.h(1)
    assert np.abs(check(circuit)).max() > 1e-3


@pytest.mark.parametrize("seed", range(30))
def test_random_circuits_with_random_measurements(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(adjoint_program, "_LEAST_TURNS_A_LAYER", 2)
    circuit = random_circuit(seed, qubits=1 + seed % 5, length=20)
    if seed % 3:
        circuit = randomly_measured(circuit, seed)
    check(circuit, seed, rows=3, softmax=seed % 4 > 0)


@pytest.mark.parametrize("rows", [1, LANES - 1, LANES, 2 * LANES + 1])
@pytest.mark.parametrize("qubits", [1, 3])
def test_rows_need_not_fill_the_lanes(qubits, rows):
    check(reuploading(qubits), rows=rows, softmax=rows != LANES - 1)


@pytest.mark.parametrize("qubits", [2, 5, 6, 7, 9])
@pytest.mark.parametrize("setting", [("_MOST_KEPT_BYTES", 0), ("_LEAST_TURNS_A_LAYER", 2)])
def test_every_way_to_run_a_circuit_gives_the_same_gradient(qubits, setting, monkeypatch):
    circuit = reuploading(qubits, layers=3)
    usual = check(circuit, rows=2)
    monkeypatch.setattr(adjoint_program, *setting)
    np.testing.assert_allclose(check(circuit, rows=2), usual, atol=1e-13)


def test_a_layer_of_turns_may_flip_its_qubits():
    """A layer divides by the turns' diagonal entries, which are 0 or nearly so here."""
    circuit = reuploading(7, layers=1)
    circuit.x(range(0, 7, 2))
    circuit.ry(np.pi, range(1, 7, 2))
    circuit.rz(W[1] * X[0], range(7))
    circuit.ry(1e-12 * W[1] * X[0], 0)
    circuit.cx(range(6), range(1, 7))
    check(circuit.compose(reuploading(7, layers=1)), rows=2)


def test_permutations_with_phases_between_the_layers_and_at_the_end():
    circuit = QuantumCircuit(3)
    for _ in range(2):
        circuit.compose(reuploading(3, layers=1), inplace=True)
        circuit.y(1)
        circuit.t(1)
        circuit.cswap(1, 0, 2)
        circuit.iswap(0, 1)
    check(circuit)


def test_an_encoding_with_no_gates_until_it_is_bound():
    encoding = QuantumCircuit(3)
    encoding.append(RVGate(*X), [1])
    check(encoding.compose(reuploading(3)))
    with pytest.raises(InputError, match="no definition until its parameters have values"):
        TrainableCircuit(reuploading(3).compose(encoding), 3)


def test_evolutions_and_blocks():
    operator = SparsePauliOp(["XXI", "IYY", "ZIZ"], [0.5, -1.0, 0.3])
    block = zz_feature_map(3, reps=1).assign_parameters(X).compose(reuploading(3))
    circuit = QuantumCircuit(3)
    circuit.append(block.to_gate(), [2, 0, 1])
    circuit.barrier()
    for term in operator:
        circuit.append(PauliEvolutionGate(term, W[0] * X[1]), range(3))
    circuit.h(range(3))
    circuit.measure_all()
    assert TrainableCircuit(circuit, 3).encoding.num_parameters == 3
    check(circuit)


def test_a_block_may_begin_by_resetting_fresh_qubits():
    block = QuantumCircuit(2)
    block.initialize([0.6, 0, 0, 0.8])
    block.compose(reuploading(2), inplace=True)
    circuit = QuantumCircuit(2)
    circuit.append(block.to_instruction(), [0, 1])
    check(circuit)


def test_outcomes_are_numbered_as_execute_numbers_them():
    circuit = QuantumCircuit(70, 4)  # Idle qubits cost nothing.
    circuit.compose(reuploading(3), [60, 5, 9], inplace=True)
    circuit.measure([9, 60, 9], [0, 3, 1])
    values = np.random.default_rng(0).random((1, 7))
    engine = CrossEntropy(TrainableCircuit(circuit, 3), values[:, :3], [0], 16, False)
    scores = engine.scores(values[0, 3:], np.eye(16).ravel())
    np.testing.assert_allclose(scores, execute(circuit, values), atol=1e-6)


def test_a_circuit_may_have_no_weights_or_no_inputs():
    assert check(zz_feature_map(3).assign_parameters(X)).shape == (0,)
    check(reuploading(3).assign_parameters({X: [0.1, 0.2, 0.3]}))


def test_weights_that_change_no_outcome_have_no_gradient():
    circuit = QuantumCircuit(2, 1, global_phase=W[0])
    circuit.ry(X[0], 0)
    circuit.ry(W[1] * X[0], 1)
    circuit.rz(W[2], 0)
    circuit.measure(0, 0)
    np.testing.assert_allclose(check(circuit), 0, atol=1e-15)


def test_many_rows_add_up_whatever_the_threads(monkeypatch):
    rng = np.random.default_rng(0)
    circuit = TrainableCircuit(reuploading(7), 3)
    inputs = rng.random((1001, 3))
    labels = rng.integers(CLASSES, size=1001)
    point = rng.random(4), rng.random(CLASSES << 7)

    def results(rows):
        engine = CrossEntropy(circuit, inputs[rows], labels[rows], CLASSES, True)
        return engine.scores(*point), np.hstack(engine.with_gradient(*point))

    scores, whole = results(slice(None))
    parts = [results(slice(start, start + 77)) for start in range(0, 1001, 77)]
    np.testing.assert_array_equal(scores, np.vstack([part[0] for part in parts]))
    np.testing.assert_allclose(whole, sum(part[1] for part in parts), atol=1e-10)
    for threads in 1, 3:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        np.testing.assert_array_equal(results(slice(None))[1], whole)


def test_a_product_of_a_weight_and_data_is_one_node():
    circuit = QuantumCircuit(2)
    circuit.ry(W[0] * X[0] + W[1], 0)
    circuit.ry(2 * X[0] * X[1] * W[2] * W[3], 1)
    tape = TrainableCircuit(circuit, 2).tape
    assert (len(tape.nodes), tape.shared_nodes) == (3, 1)


def measure_then_turn(circuit):
    circuit.measure(0, 0)
    circuit.x(0)


def branch(circuit):
    circuit.measure(1, 0)
    with circuit.if_test((0, 1)):
        circuit.x(0)


@pytest.mark.parametrize("angle", [X[0], W[0]])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (measure_then_turn, "a gate after a measurement"),
        (lambda circuit: circuit.reset(0), "a reset"),
        (branch, "control flow"),
        (lambda circuit: circuit.add_var("flag", True), "control flow"),
        (lambda circuit: circuit.for_loop(range(2), None, reuploading(1), [0], []), "control flow"),
    ],
)
def test_what_cannot_be_trained_is_refused(spoil, cause, angle):
    circuit = QuantumCircuit(2, 1)
    circuit.ry(angle, 0)
    spoil(circuit)
    with pytest.raises(InputError, match=f"the circuit has {cause}.*can be trained"):
        TrainableCircuit(circuit, input_count(circuit))


def test_arrays_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="7 parameters, so 8 of them cannot be inputs"):
        TrainableCircuit(reuploading(3), 8)
    circuit = TrainableCircuit(reuploading(3), 3)
    for inputs, labels, cause in [
        (np.zeros((2, 2)), [0, 1], "rows of 3 values"),
        (np.zeros((0, 3)), [], "one or more rows"),
        (np.zeros((2, 3)), [0, 2], "from 0 to 1"),
        (np.full((2, 3), np.nan), [0, 1], "finite"),
        (np.full((2, 3), 1e9), [0, 1], "beyond ±1e"),
    ]:
        with pytest.raises(InputError, match=cause):
            CrossEntropy(circuit, inputs, labels, 2, True)
    engine = CrossEntropy(circuit, np.zeros((2, 3)), [0, 1], 2, True)
    with pytest.raises(InputError, match=r"\(4,\) and \(16,\), not \(3,\) and \(16,\)"):
        engine.loss(np.zeros(3), np.zeros(16))
    with pytest.raises(InputError, match=r"2 rows on 80 qubits would need.*fewer qubits"):
        CrossEntropy(TrainableCircuit(reuploading(80), 3), np.zeros((2, 3)), [0, 1], 2, True)


@pytest.mark.parametrize("softmax", [False, True])
def test_an_angle_outside_its_domain_is_named(softmax):
    circuit = QuantumCircuit(1)
    circuit.ry((W[0] * X[0]).arcsin(), 0)
    engine = CrossEntropy(TrainableCircuit(circuit, 1), [[0.1], [0.5]], [0, 1], 2, softmax)
    table = np.array([0.9, 0.1, 0.2, 0.8])
    for call in engine.scores, engine.loss, engine.with_gradient:
        with pytest.raises(InputError, match=r"asin.* not a finite real number for row 1"):
            call(np.array([3.0]), table)
    with pytest.raises(InputError, match="no finite slope"):
        engine.with_gradient(np.array([2.0]), table)


def test_the_gradient_of_linear_angles_row_by_row():
    rng = np.random.default_rng(0)
    angles = LinearAngles(AngleColumns([*X, *W]), list(ANGLES.values()))
    values = rng.uniform(-1, 1, (3, 7))
    by_angle = rng.normal(size=(3, len(ANGLES)))
    gradient = angles.gradient(values, by_angle)
    for row in range(3):
        slopes = finite_differences(lambda point: angles(point[None])[0], values[row])
        np.testing.assert_allclose(gradient[row], slopes @ by_angle[row], atol=1e-7)
        alone = angles.gradient(values[[row]], by_angle[[row]])
        np.testing.assert_array_equal(alone[0], gradient[row])


def test_an_input_with_no_slope_leaves_the_weights_theirs():
    angles = LinearAngles(AngleColumns([X[0], W[0]]), [W[0] * X[0].arcsin()])
    [[by_input, by_weight]] = angles.gradient(np.array([[1.0, 0.3]]), np.array([[2.0]]))
    assert not np.isfinite(by_input)
    assert by_weight == pytest.approx(np.pi)
