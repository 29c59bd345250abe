"""Every public function and command, small and large, each in a new process beside what a user would do otherwise."""

import timing  # isort: skip

import json
import os
import tempfile

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import make_classification

# A case is (shared set-up, our call, the peer's call). Calls import what they need, so a first call pays for that.
HARNESS = """
import json, sys, time, warnings
import numpy as np
warnings.simplefilter("ignore")
exec(sys.argv[1])
times = []
for seed in range(2):
    started = time.perf_counter()
    exec(sys.argv[2])
    times.append(time.perf_counter() - started)
print(json.dumps(times))
"""
CIRCUIT = """
from qiskit.circuit.library import *
from qiskit.circuit.random import random_circuit
from qiskit.synthesis import synth_qft_full
circuit = {}
values = np.random.default_rng(0).random(({}, circuit.num_parameters))
"""
MEASURED = CIRCUIT + "circuit.measure_all()"
AER = """
from qiskit import transpile
from qiskit_aer import AerSimulator
simulator = AerSimulator(precision="single", max_parallel_experiments=0)
bare = transpile(circuit, simulator, optimization_level=0)
bare.save_probabilities()
simulator.run(bare, parameter_binds=[dict(zip(circuit.parameters, values.T))], shots=1).result()
"""
STATEVECTOR = """
from qiskit.quantum_info import Statevector
[Statevector(circuit.assign_parameters(row)).probabilities() for row in values]
"""
SAMPLE = "from {} as Sampler; Sampler().run([(circuit, values)]).result()"
TRANSPILE = """
from qiskit import transpile
from qiskit_ibm_runtime.fake_provider import FakeKingston
backend = FakeKingston()
[transpile(circuit, backend, optimization_level=3, seed_transpiler=20 * seed + k, **{}) for k in range({})]
"""
TABLE = (
    "X, y = np.load('{0}.npz').values(); sys.path.append("
    + repr(str(timing.ROOT / "benchmarks"))
    + ")"
)
OURS = "import qcompile; qcompile."


def script(qubits, call):
    return f"import peer_script; peer_script.{call.format(f'peer_script.reservoir(X, {qubits})')}"


def function_cases():
    execute, compiling = (
        OURS + "execute(circuit, values)",
        OURS + "compile_circuit(circuit, 'kingston', seed=seed)",
    )
    yield (
        "execute, 1 row of 3 qubits",
        CIRCUIT.format("real_amplitudes(3)", 1),
        execute,
        STATEVECTOR,
    )
    yield (
        "execute, 5,000 rows of 11 qubits",
        CIRCUIT.format("real_amplitudes(11)", 5000),
        execute,
        AER,
    )
    yield "execute, 1 row of 23 qubits", CIRCUIT.format("real_amplitudes(23)", 1), execute, AER
    deep = "random_circuit(9, 300, seed=1).compose(z_feature_map(9))"
    yield "execute, 1 row of 300 random layers", CIRCUIT.format(deep, 1), execute, AER
    for name, circuit, rows, peer in (
        (
            "1 row of 3 qubits",
            "real_amplitudes(3)",
            1,
            "qiskit.primitives import StatevectorSampler",
        ),
        (
            "1,000 rows of 9 qubits",
            "real_amplitudes(9)",
            1000,
            "qiskit_aer.primitives import SamplerV2",
        ),
    ):
        setup = MEASURED.format(circuit, rows)
        yield (
            f"Sampler, {name}",
            setup,
            SAMPLE.format("qcompile import Sampler"),
            SAMPLE.format(peer),
        )
    for name, circuit in {
        "4 qubits that fit": "real_amplitudes(4)",
        "a ZZ map of 6": "zz_feature_map(6)",
        "a Fourier transform of 16": "synth_qft_full(16)",
        "30 random layers of 40 qubits": "random_circuit(40, 30, max_operands=2, seed=1)",
    }.items():
        yield (
            f"compile_circuit, {name}",
            MEASURED.format(circuit, 0),
            compiling,
            TRANSPILE.format({}, 20),
        )
    plugin = TRANSPILE.format({"layout_method": "qcompile"}, 1)
    yield (
        "The plugin, a ZZ map of 8",
        MEASURED.format("zz_feature_map(8)", 0),
        plugin,
        TRANSPILE.format({}, 20),
    )
    coupling = (
        "from qiskit_ibm_runtime.fake_provider import FakeKingston; FakeKingston().coupling_map"
    )
    yield "load_layout", "", OURS + "load_layout('kingston')", coupling
    for size, qubits in ("small", 6), ("large", 9):
        setup, modules = TABLE.format(size), [3] * (qubits // 3)
        features = OURS + f"ReservoirFeatures({modules}).fit_transform(X)"
        yield (
            f"ReservoirFeatures, {size}",
            setup,
            features,
            f"import peer_script; peer_script.reservoir(X, {qubits})",
        )
        fit = OURS + f"ReservoirClassifier({modules}).fit(X, y).predict(X)"
        yield (
            f"ReservoirClassifier, {size}",
            setup,
            fit,
            script(qubits, "fit(peer_script.standardised({}), y)"),
        )
        yield (
            f"SoftmaxReadout, {size}",
            setup,
            OURS + "SoftmaxReadout().fit(X, y)",
            script(0, "fit(X, y)"),
        )
    vqc = """
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.optimizers import COBYLA
VQC(num_qubits=3, optimizer=COBYLA(20)).fit(X[:, :3], y)
"""
    oqmd = (
        OURS
        + "OQMDClassifier(feature_map='zz', feature_reps=2, ansatz_reps=3, optimizer='COBYLA', iterations=20)"
    )
    yield "OQMDClassifier, small", TABLE.format("small"), oqmd + ".fit(X[:, :3], y)", vqc


def write_data():
    os.chdir(tempfile.mkdtemp(dir=timing.SCRATCH))
    for size, rows, columns in ("small", 200, 12), ("large", 50_000, 120):
        X, y = make_classification(rows, columns, n_informative=8, n_classes=4, random_state=0)
        np.savez(f"{size}.npz", X=X.astype(np.float32), y=y)
        table = pd.DataFrame(X.round(5)).add_prefix("x").assign(label=y)
        table.to_csv(f"{size}.csv", index=False), table.to_parquet(f"{size}.parquet")
    table[:5000].to_excel("large.xlsx", index=False)
    for number, pixels in enumerate(
        np.random.default_rng(0).integers(256, size=(6000, 40, 40, 3), dtype=np.uint8)
    ):
        os.makedirs(f"images/{number % 3}", exist_ok=True)  # noqa: PTH103
        Image.fromarray(pixels).save(f"images/{number % 3}/{number}.png")


def side_by_side(name, setup, ours, peer):
    """Ours runs twice, so that numba's cache on disk is full, as it is after the first use of an install."""
    runs = [
        json.loads(timing.process("-c", HARNESS, setup, call)[2].splitlines()[-1])
        for call in (ours.replace("seed=seed", "seed=seed + 2"), ours, peer)
    ]
    cells = [f"{mine:.3g} s, {theirs / mine:.3g}×" for mine, theirs in zip(*runs[1:], strict=True)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def functions():
    write_data()
    for case in function_cases():
        side_by_side(*case)


def reading():
    write_data()
    ours = "from qcompile.data import dataset, settings; dataset.read_parts(settings.DataSettings(source='{}'))"
    for file, call in ("large.csv", "csv"), ("large.parquet", "parquet"), ("large.xlsx", "excel"):
        side_by_side(
            file, "", ours.format(file), f"import pandas; pandas.read_{call}('{file}').to_numpy()"
        )
    images = "import glob, PIL.Image; np.array([PIL.Image.open(file) for file in glob.glob('images/*/*')])"
    side_by_side("6,000 images", "", ours.format("images"), images)


def commands():
    """No peer has these, so they stand beside the imports that any script of the kind would start with."""
    write_data()
    imports = timing.seconds(
        lambda: timing.process("-c", "import qiskit, qiskit_aer, sklearn.decomposition, pandas"), 2
    )
    print(f"Importing Qiskit, Aer, scikit-learn and pandas: {imports:.2f} s")
    for size in "small", "small", "large":  # The first round fills the caches.
        data, store = ("--data", f"{size}.csv"), tempfile.mkdtemp(dir=timing.SCRATCH)
        noisy = (
            *data,
            "--backend",
            "native:kingston",
            "--set",
            "model.modules=[3,3]",
            "--shots",
            200,
        )
        lines = [
            ("submit", *data), ("submit", *data), ("predict", "last", data[1]), ("report", "last"), ("plan", *data),
            ("plan", *noisy, "--budget", 60), ("submit", *noisy), ("compare", "last"), ("resume", "last"),
            ("status", "last"), ("export", "last"), ("search", *data), ("compile", "--layout", "kingston"),
            ("submit", *data, "--set", "model.kind=oqmd", "--set", "model.qubits=4"), ("stats", "last"), ("list",),
            ("layouts",), ("backends",),
        ]  # fmt: skip
        for line in lines:
            print(
                f"{size}: {timing.qrun(*line, store=store)[0]:5.2f} s  {' '.join(map(str, line))}",
                flush=True,
            )


if __name__ == "__main__":
    timing.main(functions=functions, reading=reading, commands=commands)
