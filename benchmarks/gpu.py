"""The GPU path beside our own processor path, Aer on the processor, and hand-written JAX on the same GPU."""

import timing  # isort: skip

import json
import os
from functools import partial

import numpy as np
from engine import aer, fixed_gates, values_for
from main_job import MNIST, jax_epochs
from qiskit.circuit.library import efficient_su2

import qcompile
from qcompile import gpu

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX would take most of the GPU's memory.


def on_both(work, repeats):
    """Seconds on the processor and on the GPU, after a first call."""
    times = []
    for on in False, True:
        qcompile.use_gpu(on)
        times.append(timing.seconds(work, repeats + 1))
    return times


def jax_reservoir(circuit, values):
    import jax
    import jax.numpy as jnp

    n = circuit.num_qubits
    signs = 1 - 2 * (np.arange(1 << n)[:, None] >> np.arange(n) & 1)
    couplings = sum(angle * signs[:, on].prod(axis=1) for name, on, angle in fixed_gates(circuit) if name == "rzz")
    phases, (cosine, sine) = np.exp(-0.5j * couplings), (np.cos(np.pi / 8), np.sin(np.pi / 8))

    def row(x):
        state = jnp.ones(1)
        for tilt, turn in zip(np.pi * x[:n], np.pi * x[n:], strict=True):
            state = jnp.concatenate([jnp.cos(tilt / 2) * state, jnp.sin(tilt / 2) * jnp.exp(1j * turn) * state])
        state *= phases
        for qubit in range(n):
            pairs = state.reshape(-1, 2, 1 << qubit)
            state = (cosine * pairs - 1j * sine * pairs[:, ::-1]).ravel()
        return state.real**2 + state.imag**2

    run = jax.jit(jax.vmap(row))
    np.testing.assert_allclose(np.asarray(run(values))[:3], qcompile.execute(circuit, values[:3]), atol=1e-5)
    return timing.seconds(lambda: np.asarray(run(values)), 3), timing.seconds(
        lambda: run(values).block_until_ready(), 3
    )


def left_on_gpu(circuit, values):
    for _ in qcompile.get_backend().job(circuit, values, None, 0).resident_chunks():
        gpu.cuda().synchronize()


def engine():
    circuits = {str(modules): qcompile.reservoir_circuit(modules) for modules in ([5, 5], [5, 5, 5], [7, 7, 6])}
    circuits["[4,4,4], random modules"] = qcompile.reservoir_circuit([4, 4, 4], dynamics="cue")
    circuits |= {f"efficient_su2 on {width}": efficient_su2(width) for width in (6, 16, 24)}
    for name, circuit in circuits.items():
        values = values_for(circuit, min(100_000, 1 << 28 >> circuit.num_qubits))
        processor, ours = on_both(partial(qcompile.execute, circuit, values), 2)
        times = {
            "processor": processor,
            "GPU": ours,
            "left there": timing.seconds(partial(left_on_gpu, circuit, values), 2),
        }
        if circuit.name == "reservoir" and "random" not in name:
            times["JAX"], times["JAX, left there"] = jax_reservoir(circuit, values)
        times["Aer"] = aer(circuit) * len(values)
        cells = ", ".join(f"{what} {1e6 * took / len(values):.3g}" for what, took in times.items())
        print(f"{name}, µs a row: {cells}", flush=True)


def readout():
    rng = np.random.default_rng(0)
    for rows, width in (60_000, 1024), (6_000, 32_768):
        features = rng.standard_normal((rows * 7 // 6, width), np.float32)
        labels = (features[:, :10] + rng.standard_normal((len(features), 10))).argmax(axis=1)
        train, test = (features[:rows], labels[:rows]), (features[rows:], labels[rows:])
        processor, ours = on_both(partial(qcompile.SoftmaxReadout().fit, *train, eval_set=test), 1)
        peer = jax_epochs(*train, 100)
        print(f"{rows} × {width}: processor {processor:.2f} s, GPU {ours:.2f} s, JAX {peer:.2f} s", flush=True)


def whole_job():
    qcompile.use_gpu(False)
    timing.qrun("submit")
    print(f"The first submit with --gpu: {timing.qrun('submit', '--gpu')[0]:.1f} s", flush=True)
    for modules in "[5,5]", "[5,5,5]":
        for flags in ["--gpu"], []:
            took, memory, output = timing.qrun(
                "submit", "--data", MNIST, f"--set=model.modules={modules}", "--json", *flags
            )
            eta = json.loads(output)["results"][0]["accuracy"]
            print(f"{modules} {flags}: {took:.1f} s, {memory:.1f} GB, η {eta:.5f}", flush=True)


if __name__ == "__main__":
    timing.main(whole_job=whole_job, engine=engine, readout=readout)
