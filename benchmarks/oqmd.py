"""OQMD's speed, beside qiskit-machine-learning and PennyLane with JAX."""

import timing  # isort: skip

import tempfile
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from qcompile import OQMDClassifier, Sampler, oqmd_circuit
from qcompile.engine.adjoint import TrainableCircuit
from qcompile.models.variational.decoder import Decoder
from qcompile.models.variational.objectives import ExactObjective


def feature_map_and_rest(circuit):
    """The two parts that the peers take, with no measurement."""
    gates = [gate for gate in circuit.data if gate.name not in ("barrier", "measure")]
    _, length = circuit.metadata["stages"][0]
    return [
        QuantumCircuit.from_instructions(part, qubits=circuit.qubits)
        for part in (gates[:length], gates[length:])
    ]


def pennylane_losses(circuit, values, labels):
    """The loss, and the loss with its gradient. The feature map's states are computed once."""
    import jax
    import pennylane as qml

    from qcompile.engine.simulate import StateSimulation

    jax.config.update("jax_enable_x64", True)
    feature_map, trainable = feature_map_and_rest(circuit)
    qubits = circuit.num_qubits
    column = {parameter: index for index, parameter in enumerate(trainable.parameters)}
    states = StateSimulation(feature_map, np.float64).states(values)
    is_of_label = np.arange(2**qubits) % 3 == labels[:, None]

    @qml.qnode(qml.device("default.qubit", wires=qubits), interface="jax")
    def model(weights, states):
        qml.StatePrep(states, range(qubits))
        for gate in trainable.data:
            wires = [qubits - 1 - trainable.find_bit(qubit).index for qubit in gate.qubits]
            if gate.name == "cx":
                qml.CNOT(wires)
            else:
                getattr(qml, gate.name.upper())(weights[column[gate.params[0]]], wires)
        return qml.probs()

    def loss(weights, states, is_of_label):
        return -jax.numpy.log2((model(weights, states) * is_of_label).sum(axis=1)).mean()

    data = jax.numpy.asarray(states), jax.numpy.asarray(is_of_label)

    def finished(compiled, weights):
        return jax.block_until_ready(compiled(weights, *data))

    return partial(finished, jax.jit(loss)), partial(finished, jax.jit(jax.value_and_grad(loss)))


def losses():
    cases = [
        (4, 120, "zz", 2, 2, 20, 50),
        (2, 100, "z", 1, 1, 5, 20),
        (3, 10_000, "z", 1, 3, 5, 20),
        (6, 1000, "zz", 1, 1, 5, 20),
        (9, 300, "z", 1, 2, 5, 20),
        (12, 100, "z", 1, 1, 5, 20),
        (8, 10_000, "z", 1, 1, 5, 20),
    ]
    for qubits, rows, feature_map, feature_reps, ansatz_reps, floor, aim in cases:
        rng = np.random.default_rng(0)
        circuit = oqmd_circuit(
            qubits, feature_map=feature_map, feature_reps=feature_reps, ansatz_reps=ansatz_reps
        )
        values = rng.random((rows, qubits))
        labels = rng.integers(3, size=rows)
        decoder = Decoder(False, 2**qubits, 3, circuit.num_parameters - qubits, 0)
        objective = ExactObjective(TrainableCircuit(circuit, qubits), values, labels, decoder)
        point = decoder.start(0)
        peer_loss, peer_with_gradient = pennylane_losses(circuit, values, labels)
        np.testing.assert_allclose(peer_loss(point), objective.loss(point), atol=1e-9)

        calls = max(1, 200_000 // (rows << qubits))
        for name, ours, peer in (
            ("loss", objective.loss, peer_loss),
            ("with gradient", objective.with_gradient, peer_with_gradient),
        ):
            our_seconds = timing.seconds_a_call(partial(ours, point), calls)
            peer_seconds = timing.seconds_a_call(partial(peer, point), calls)
            work = f"{qubits} qubits, {rows} rows, {name}"
            detail = f"{1e6 * our_seconds:.4g} µs"
            timing.report(work, peer_seconds / our_seconds, floor, aim, detail=detail)


def vqc_seconds(train, labels, **options):
    from qiskit_machine_learning.algorithms import VQC
    from qiskit_machine_learning.optimizers import COBYLA

    circuit = oqmd_circuit(4, feature_map="zz", feature_reps=2, ansatz_reps=2)
    feature_map, trainable = feature_map_and_rest(circuit)
    vqc = VQC(
        feature_map=feature_map,
        ansatz=trainable,
        output_shape=3,
        optimizer=COBYLA(200),
        initial_point=np.random.default_rng(0).random(24),
        **options,
    )
    return timing.seconds(lambda: vqc.fit(minmax_scale(train), labels))


def study():
    X, y = load_iris(return_X_y=True)
    train, _, labels, _ = train_test_split(X, y, test_size=30, stratify=y, random_state=42)
    vqc = vqc_seconds(train, labels)
    with_our_sampler = vqc_seconds(train, labels, sampler=Sampler(exact=True))
    detail = f"VQC alone takes {vqc:.1f} s"
    timing.report("A VQC fit with our Sampler", vqc / with_our_sampler, detail=detail)
    for optimizer in "COBYLA", "L-BFGS-B":
        classifier = OQMDClassifier(
            feature_map="zz", feature_reps=2, ansatz_reps=2, decoder="modulo", optimizer=optimizer
        )
        took = timing.seconds(partial(classifier.fit, train, labels), 3)
        timing.report(f"One fit by {optimizer}", vqc / took, detail=f"{took:.3g} s")

    specs = [
        timing.ROOT / "runs" / f"oqmd-{name}.toml" for name in ("minimal", "complex", "ladder")
    ]
    store = tempfile.mkdtemp(dir=timing.SCRATCH)
    whole = sum(timing.qrun("submit", spec, store=store)[0] for spec in specs)
    with_gradients = 'sweep.train.optimizer=["L-BFGS-B", "CG", "SLSQP"]'
    rest = sum(timing.qrun("submit", spec, "--set", with_gradients)[0] for spec in specs[:2])
    detail = f"{whole:.0f} s; the 2,700 without COBYLA {rest:.0f} s"
    timing.report("All 4,000 fits, in VQC fits", whole / vqc, 4, 2, True, "", detail)
    report(store)


def report(store):
    """One record of all 4,000 fits, from the points that are stored."""
    import tomli_w

    from qcompile.circuits.oqmd import ROTATION_CODES, RUNGS

    keys = ("model.feature_map", "model.feature_reps", "model.ansatz_reps")
    optimizers = ("COBYLA", "L-BFGS-B", "CG", "SLSQP")
    codes = {0: ("none", "ZXZ", "ZXY", "YXY", "YXZ"), 18: ("none", *ROTATION_CODES)}
    points = [
        dict(zip(keys, rung, strict=True)) | {"model.rotations": code, "train.optimizer": optimizer}
        for cnots, rung in RUNGS.items()
        for code in codes.get(cnots, ("none", "ZXZ"))
        for optimizer in optimizers[: 4 if cnots in codes else 1]
    ]
    spec = {
        "data": {"source": "iris"},
        "model": {"kind": "oqmd", "decoder": "modulo"},
        "train": {"seeds": 50},
        "sweep": {"cases": points},
    }
    file = timing.SCRATCH / "all.toml"
    page = timing.SCRATCH / "all.html"
    file.write_text(tomli_w.dumps(spec))
    timing.qrun("submit", file, store=store)
    took = timing.qrun("report", "-o", page, store=store)[0]
    timing.report(
        "A report of 4,000 fits", took, 10, 3, True, " s", f"{page.stat().st_size / 1e6:.2f} MB"
    )
    print(timing.qrun("stats", "last", "--by", "cnots", store=store)[2])


if __name__ == "__main__":
    timing.main(losses=losses, study=study)
