"""OQMD's speed, beside qiskit-machine-learning and PennyLane with JAX."""

import timing  # isort: skip

import tempfile

import numpy as np
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from qcompile import OQMDClassifier, Sampler
from qcompile.circuits.oqmd import oqmd_parts
from qcompile.engine.adjoint import TrainableCircuit
from qcompile.learn.objectives import Decoder, ExactObjective


def pennylane_loss(parts, values, labels):
    """The feature map's states are computed once, as ours are."""
    import jax
    import pennylane as qml

    from qcompile.engine.simulate import StateSimulation

    jax.config.update("jax_enable_x64", True)
    circuit, n = parts.trainable, parts.trainable.num_qubits
    column = {parameter: index for index, parameter in enumerate(circuit.parameters)}
    states, chosen = (
        StateSimulation(parts.feature_map, np.float64).states(values),
        np.arange(2**n) % 3 == labels[:, None],
    )

    @qml.qnode(qml.device("default.qubit", wires=n), interface="jax")
    def model(weights, states):
        qml.StatePrep(states, range(n))
        for item in circuit.data:
            wires = [n - 1 - circuit.find_bit(qubit).index for qubit in item.qubits]
            qml.CNOT(wires) if item.name == "cx" else getattr(qml, item.name.upper())(
                weights[column[item.params[0]]], wires
            )
        return qml.probs()

    def loss(weights, states, chosen):
        return -jax.numpy.log2((model(weights, states) * chosen).sum(axis=1)).mean()

    data = jax.numpy.asarray(states), jax.numpy.asarray(chosen)
    return [
        lambda weights, compiled=compiled: jax.block_until_ready(compiled(weights, *data))
        for compiled in (jax.jit(loss), jax.jit(jax.value_and_grad(loss)))
    ]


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
    for qubits, rows, kind, feature_reps, ansatz_reps, floor, aim in cases:
        rng, parts = (
            np.random.default_rng(0),
            oqmd_parts(qubits, kind, feature_reps, None, ansatz_reps, "ZXZ"),
        )
        values, labels, decoder = (
            rng.random((rows, qubits)),
            rng.integers(3, size=rows),
            Decoder(False, 2**qubits, 3, parts.trainable.num_parameters, 0),
        )
        objective, point = (
            ExactObjective(
                TrainableCircuit(parts.circuit, qubits),
                values,
                labels,
                decoder,
            ),
            decoder.start(0),
        )
        theirs, calls = pennylane_loss(parts, values, labels), max(1, 200_000 // (rows << qubits))
        np.testing.assert_allclose(theirs[0](point), objective.loss(point), atol=1e-9)
        for name, pair in zip(
            ("loss", "with gradient"),
            zip((objective.loss, objective.with_gradient), theirs, strict=True),
            strict=True,
        ):
            ours, peer = (
                timing.seconds(lambda: [work(point) for _ in range(calls)], 4) / calls
                for work in pair
            )  # noqa: B023
            timing.report(
                f"{qubits} qubits, {rows} rows, {name}",
                peer / ours,
                floor,
                aim,
                detail=f"{1e6 * ours:.4g} µs",
            )


def vqc_seconds(**options):
    from qiskit_machine_learning.algorithms import VQC
    from qiskit_machine_learning.optimizers import COBYLA

    X, y = load_iris(return_X_y=True)
    train, _, labels, _ = train_test_split(X, y, test_size=30, stratify=y, random_state=42)
    parts = oqmd_parts(4, "zz", 2, None, 2, "ZXZ")
    vqc = VQC(
        feature_map=parts.feature_map,
        ansatz=parts.trainable,
        output_shape=3,
        optimizer=COBYLA(200),
        initial_point=np.random.default_rng(0).random(24),
        **options,
    )
    return timing.seconds(lambda: vqc.fit(minmax_scale(train), labels)), train, labels


def study():
    vqc, train, labels = vqc_seconds()
    timing.report(
        "A VQC fit with our Sampler",
        vqc / vqc_seconds(sampler=Sampler(exact=True))[0],
        detail=f"VQC alone takes {vqc:.1f} s",
    )
    for optimizer in "COBYLA", "L-BFGS-B":
        classifier = OQMDClassifier(
            feature_map="zz", feature_reps=2, ansatz_reps=2, decoder="modulo", optimizer=optimizer
        )
        timing.report(
            f"One fit by {optimizer}",
            vqc / timing.seconds(lambda: classifier.fit(train, labels), 3),
        )  # noqa: B023
    specs, store = (
        [timing.ROOT / "runs" / f"oqmd-{name}.toml" for name in ("minimal", "complex", "ladder")],
        tempfile.mkdtemp(dir=timing.SCRATCH),
    )
    whole = sum(timing.qrun("submit", spec, store=store)[0] for spec in specs)
    rest = sum(
        timing.qrun("submit", spec, "--set", 'sweep.train.optimizer=["L-BFGS-B", "CG", "SLSQP"]')[0]
        for spec in specs[:2]
    )
    timing.report(
        "All 4,000 fits, in VQC fits",
        whole / vqc,
        4,
        2,
        True,
        "",
        f"{whole:.0f} s; the 2,700 without COBYLA {rest:.0f} s",
    )
    report(store)


def report(store):
    """One record of all 4,000 fits, from the points that are stored."""
    import tomli_w

    from qcompile.circuits.oqmd import ROTATION_CODES, RUNGS

    keys, optimizers = (
        ("model.feature_map", "model.feature_reps", "model.ansatz_reps"),
        ("COBYLA", "L-BFGS-B", "CG", "SLSQP"),
    )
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
    (file := timing.SCRATCH / "all.toml").write_text(tomli_w.dumps(spec))
    timing.qrun("submit", file, store=store)
    took = timing.qrun("report", "-o", page := timing.SCRATCH / "all.html", store=store)[0]
    timing.report(
        "A report of 4,000 fits", took, 10, 3, True, " s", f"{page.stat().st_size / 1e6:.2f} MB"
    )
    print(timing.qrun("stats", "last", "--by", "cnots", store=store)[2])


if __name__ == "__main__":
    timing.main(losses=losses, study=study)
