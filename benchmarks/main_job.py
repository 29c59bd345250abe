"""The readout, the whole MNIST job as a process, and the command's start-up.

MNIST is in $QRUN_TEST_MNIST.
"""

import timing  # isort: skip

import json
from pathlib import Path

import numpy as np
from peer_script import numpy_readout

MNIST = timing.data_folder()


def jax_epochs(features, labels, epochs):
    import jax
    import jax.numpy as jnp

    @jax.jit
    def epoch(state, features, targets, order):
        def step(state, rows):
            layer, squares = state
            weights, bias = layer
            batch = features[rows]
            chances = jax.nn.softmax((batch @ weights + bias).reshape(100, 3, 10))
            errors = (chances - targets[rows][:, None]).reshape(100, 30) / 100
            gradients = batch.T @ errors, errors.sum(axis=0)
            squares = tuple(
                square + gradient**2 for square, gradient in zip(squares, gradients, strict=True)
            )
            stepped = tuple(
                values - 0.05 * gradient / jnp.sqrt(square)
                for values, gradient, square in zip(layer, gradients, squares, strict=True)
            )
            return (stepped, squares), None

        return jax.lax.scan(step, state, order)[0]

    start = jnp.zeros((1024, 30)), jnp.zeros(30)
    state = start, tuple(part + 0.1 for part in start)
    data = jnp.asarray(features), jnp.eye(10)[labels]
    order = jnp.asarray(np.random.default_rng(0).permutation(len(labels)).reshape(-1, 100))
    return epochs * timing.seconds(lambda: jax.block_until_ready(epoch(state, *data, order)), 4)


def matrix_product_rate():
    """float32 multiply-adds a second, on all cores, at a size where BLAS is at its best."""
    matrix = np.random.default_rng(0).standard_normal((4096, 4096), np.float32)
    return len(matrix) ** 3 / timing.seconds(lambda: matrix @ matrix, 5)


def readout():
    from qcompile import SoftmaxReadout

    rng = np.random.default_rng(0)
    features = rng.standard_normal((70_000, 1024), np.float32)
    labels = (features[:, :10] + rng.standard_normal((70_000, 10))).argmax(axis=1)
    train = features[:60_000], labels[:60_000]
    test = features[60_000:], labels[60_000:]
    took = timing.seconds(lambda: SoftmaxReadout().fit(*train, eval_set=test), 2)
    # The peers' epochs all cost the same, so a fifth of them, or one, is timed.
    peers = {
        "NumPy": 5 * timing.seconds(lambda: numpy_readout(*train, *test, epochs=20)),
        "JAX": jax_epochs(*train, 100),
    }
    detail = f"{took:.2f} s; {peers}"
    timing.report(
        "The readout", min(peers.values()) / took, *timing.targets((5, 10), (3.5, 6)), detail=detail
    )
    # runs, epochs, rows, two products, features, classes
    multiply_adds = 3 * 100 * 60_000 * 2 * 1024 * 10
    timing.report(
        "Its rate, beside a matrix product's",
        100 * multiply_adds / took / matrix_product_rate(),
        50,
        70,
        unit="%",
    )


def whole_job():
    took, memory, output = min(
        timing.qrun("submit", "--data", MNIST, "--set", "model.links=boundary:1", "--json")
        for _ in range(3)
    )
    peer, _, peer_eta = timing.process(Path(__file__).with_name("peer_script.py"), MNIST)
    eta = json.loads(output)["results"][0]["accuracy"]
    detail = f"{took:.2f} s, η {eta:.4f}; the script {peer:.1f} s, η {float(peer_eta):.4f}"
    timing.report(
        "The whole MNIST job", peer / took, *timing.targets((5, 10), (3.5, 6)), detail=detail
    )
    timing.report("Peak memory at 10 qubits", memory, 1.2, lower_is_better=True, unit=" GB")
    masks, _, _ = timing.qrun("submit", timing.ROOT / "runs/full/figure-4a.toml", "--data", MNIST)
    timing.report("The 32 parallel masks", 32 * peer / masks, 7, 15, detail=f"{masks:.1f} s")


def fifteen_qubits():
    took, memory, output = timing.qrun(
        "submit", "--data", MNIST, "--set", "model.modules=[5,5,5]", "--json"
    )
    detail = f"{took:.0f} s, η {json.loads(output)['results'][0]['accuracy']:.4f}"
    timing.report(
        "Peak memory at 15 qubits", memory, 6, lower_is_better=True, unit=" GB", detail=detail
    )


def start_up():
    empty = {"NUMBA_CACHE_DIR": str(timing.SCRATCH / "numba")}
    for work, floor, arguments in (
        ("The very first submit", 20, ["submit"]),
        ("A second, with a new seed", 4, ["submit", "--seed", 1]),
        ("qrun --help", 0.3, ["--help"]),
    ):
        timing.report(
            work, timing.qrun(*arguments, **empty)[0], floor, lower_is_better=True, unit=" s"
        )


def growth():
    """Ten times MNIST's rows, and ten times its columns, with a tenth of the epochs."""
    from qcompile.data.idx import read_idx_folder

    rows = read_idx_folder(Path(MNIST))[0]
    file = timing.SCRATCH / "grown.npz"
    for name, down, across in (
        ("MNIST", 1, 1),
        ("10 × the rows", 10, 1),
        ("10 × the columns", 1, 10),
    ):
        np.savez(file, X=np.tile(rows.features, (down, across)), y=np.tile(rows.labels, down))
        took, memory, _ = timing.qrun("submit", "--data", file, "--set", "train.epochs=10")
        print(f"{name}: {took:.1f} s, {memory:.2f} GB", flush=True)


def shots():
    for variable, name, floor, aim in (
        ("QRUN_TEST_MNIST", "mnist", 95.5, 96),
        ("QRUN_TEST_FASHION_MNIST", "fashion-mnist", 83.5, 85.3),
    ):
        took, _, output = timing.qrun(
            "submit", "--data", timing.data_folder(variable, name), "--shots", 1000, "--json"
        )
        [result] = json.loads(output)["results"]
        timing.report(
            f"{name} at 1,000 shots",
            100 * result["accuracy"],
            floor,
            aim,
            unit="%",
            detail=f"{result['readout']}, {took:.0f} s",
        )


if __name__ == "__main__":
    # The readout goes last: Linux counts this process's own peak memory into that of each child.
    timing.main(
        whole_job=whole_job,
        start_up=start_up,
        growth=growth,
        shots=shots,
        fifteen_qubits=fifteen_qubits,
        readout=readout,
    )
