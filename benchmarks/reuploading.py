"""The loss and gradient of a data re-uploading classifier, beside PennyLane with JAX.

Each layer turns every qubit and ends in a ring of CNOTs. In the "separate" form a qubit gets
RY(x) and then Rot(w₀, w₁, w₂). In the "w·x+b" form it gets one Rot, each of whose three angles is
w·x + b. The class probabilities are softmax(outcome probabilities @ table), and both sides
differentiate by the weights and the table, in double precision.
"""

import timing  # isort: skip

from functools import partial
from itertools import product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qcompile.engine.adjoint import CrossEntropy, TrainableCircuit

FLOOR = 15
AIM = 50
LAYERS = 3
CLASSES = 3
QUBITS = (4, 6, 8)
ROWS = (100, 2000)
WEIGHTS_A_TURN = {"separate": 3, "w·x+b": 6}
AMPLITUDES_A_TIMING = 100_000  # Small cases are called several times, to outlast the clock's noise.


def rot_angles(form, x, weights):
    """The three angles of one qubit's Rot, from its input and its weights."""
    if form == "separate":
        return [weights[axis] for axis in range(3)]
    return [weights[2 * axis] * x + weights[2 * axis + 1] for axis in range(3)]


def our_circuit(form, qubits):
    inputs = ParameterVector("x", qubits)
    flat_weights = ParameterVector("θ", LAYERS * qubits * WEIGHTS_A_TURN[form])
    circuit = QuantumCircuit(qubits)
    for layer in np.array(flat_weights.params).reshape(LAYERS, qubits, -1):
        for qubit, x in enumerate(inputs):
            if form == "separate":
                circuit.ry(x, qubit)
            first, second, third = rot_angles(form, x, layer[qubit])
            circuit.rz(first, qubit)
            circuit.ry(second, qubit)
            circuit.rz(third, qubit)
        for qubit in range(qubits):
            circuit.cx(qubit, (qubit + 1) % qubits)
    return circuit


def pennylane_losses(form, qubits, inputs, labels):
    """The loss with its gradient, compiled with `vmap` and with PennyLane's own broadcasting."""
    import jax
    import pennylane as qml

    jax.config.update("jax_enable_x64", True)
    wires = list(reversed(range(qubits)))  # PennyLane's first wire is the highest bit.

    @qml.qnode(qml.device("default.qubit", wires=qubits), interface="jax", diff_method="backprop")
    def model(weights, row):
        for layer in weights.reshape(LAYERS, qubits, -1):
            for qubit, wire in enumerate(wires):
                x = row[..., qubit]
                if form == "separate":
                    qml.RY(x, wire)
                qml.Rot(*rot_angles(form, x, layer[qubit]), wire)
            for qubit, wire in enumerate(wires):
                qml.CNOT([wire, wires[(qubit + 1) % qubits]])
        return qml.probs()

    def compiled(probabilities):
        def loss(weights, table, inputs, truth):
            scores = probabilities(weights, inputs) @ table.reshape(-1, CLASSES)
            return -(jax.nn.log_softmax(scores) * truth).sum()

        with_gradient = jax.jit(jax.value_and_grad(loss, argnums=(0, 1)))
        return lambda weights, table: jax.block_until_ready(with_gradient(weights, table, *data))

    data = jax.numpy.asarray(inputs), jax.numpy.asarray(np.eye(CLASSES)[labels])
    return [compiled(jax.vmap(model, in_axes=(None, 0))), compiled(model)]


def compare(form, qubits, rows):
    rng = np.random.default_rng(0)
    circuit = our_circuit(form, qubits)
    inputs = rng.uniform(0, np.pi, (rows, qubits))
    labels = rng.integers(CLASSES, size=rows)
    weights = rng.normal(size=circuit.num_parameters - qubits)
    table = rng.normal(size=2**qubits * CLASSES)

    def from_the_circuit():
        engine = CrossEntropy(TrainableCircuit(circuit, qubits), inputs, labels, CLASSES, True)
        engine.with_gradient(weights, table)
        return partial(engine.with_gradient, weights, table)

    our_first = timing.seconds(from_the_circuit)
    ours = from_the_circuit()
    peers = [
        partial(loss, weights, table) for loss in pennylane_losses(form, qubits, inputs, labels)
    ]
    peer_first = min(timing.seconds(peer) for peer in peers)

    loss, by_weights, by_table = ours()
    for peer in peers:
        peer_loss, (peer_by_weights, peer_by_table) = peer()
        np.testing.assert_allclose(loss, peer_loss, rtol=1e-11)
        np.testing.assert_allclose(by_weights, peer_by_weights, atol=1e-9, rtol=0)
        np.testing.assert_allclose(by_table, peer_by_table, atol=1e-9, rtol=0)

    calls = max(1, AMPLITUDES_A_TIMING // (rows << qubits))
    our_seconds = timing.seconds_a_call(ours, calls)
    peer_seconds = min(timing.seconds_a_call(peer, calls) for peer in peers)
    timing.report(
        f"{form}, {qubits} qubits, {rows} rows, with gradient",
        peer_seconds / our_seconds,
        FLOOR,
        AIM,
        detail=(
            f"{1e3 * our_seconds:.3g} ms against {1e3 * peer_seconds:.3g} ms; "
            f"the first call {our_first:.2g} s against {peer_first:.2g} s"
        ),
    )


def with_rows(rows):
    for qubits, form in product(QUBITS, WEIGHTS_A_TURN):
        compare(form, qubits, rows)


if __name__ == "__main__":
    timing.main(small=partial(with_rows, ROWS[0]), large=partial(with_rows, ROWS[1]))
