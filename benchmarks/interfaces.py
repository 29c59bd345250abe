"""Every public function and command, small and large.

Each runs in a new process, beside what a user would do otherwise.
"""

import timing  # isort: skip

import json
import os
import tempfile

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import make_classification

# A case is (name, shared set-up, our call, the peer's call). Calls import what they need, so a
# first call pays for that.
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
for k in range({count}):
    transpile(circuit, backend, optimization_level=3, seed_transpiler=20 * seed + k, **{options})
"""
VQC = """
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.optimizers import COBYLA
VQC(num_qubits=3, optimizer=COBYLA(20)).fit(X[:, :3], y)
"""
OURS = "import qcompile; qcompile."


def table_setup(size):
    """Loads that table as X and y, and lets the peer's script be imported."""
    folder = str(timing.ROOT / "benchmarks")
    return f"X, y = np.load('{size}.npz').values(); sys.path.append({folder!r})"


def execute_cases():
    ours = OURS + "execute(circuit, values)"
    deep = "random_circuit(9, 300, seed=1).compose(z_feature_map(9))"
    for name, circuit, rows, peer in (
        ("1 row of 3 qubits", "real_amplitudes(3)", 1, STATEVECTOR),
        ("5,000 rows of 11 qubits", "real_amplitudes(11)", 5000, AER),
        ("1 row of 23 qubits", "real_amplitudes(23)", 1, AER),
        ("1 row of 300 random layers", deep, 1, AER),
    ):
        yield f"execute, {name}", CIRCUIT.format(circuit, rows), ours, peer


def sampler_cases():
    ours = SAMPLE.format("qcompile import Sampler")
    qiskit = SAMPLE.format("qiskit.primitives import StatevectorSampler")
    aer = SAMPLE.format("qiskit_aer.primitives import SamplerV2")
    for name, circuit, rows, peer in (
        ("1 row of 3 qubits", "real_amplitudes(3)", 1, qiskit),
        ("1,000 rows of 9 qubits", "real_amplitudes(9)", 1000, aer),
    ):
        yield f"Sampler, {name}", MEASURED.format(circuit, rows), ours, peer


def compiler_cases():
    ours = OURS + "compile_circuit(circuit, 'kingston', seed=seed)"
    peer = TRANSPILE.format(options={}, count=20)
    for name, circuit in (
        ("4 qubits that fit", "real_amplitudes(4)"),
        ("a ZZ map of 6", "zz_feature_map(6)"),
        ("a Fourier transform of 16", "synth_qft_full(16)"),
        ("30 random layers of 40 qubits", "random_circuit(40, 30, max_operands=2, seed=1)"),
    ):
        yield f"compile_circuit, {name}", MEASURED.format(circuit, 0), ours, peer

    plugin = TRANSPILE.format(options={"layout_method": "qcompile"}, count=1)
    yield "The plugin, a ZZ map of 8", MEASURED.format("zz_feature_map(8)", 0), plugin, peer

    coupling = (
        "from qiskit_ibm_runtime.fake_provider import FakeKingston; FakeKingston().coupling_map"
    )
    yield "load_layout", "", OURS + "load_layout('kingston')", coupling


def estimator_cases():
    script = "import peer_script; "
    for size, qubits in ("small", 6), ("large", 9):
        setup = table_setup(size)
        modules = [3] * (qubits // 3)
        peer_features = f"peer_script.reservoir(X, {qubits})"

        ours = OURS + f"ReservoirFeatures({modules}).fit_transform(X)"
        yield f"ReservoirFeatures, {size}", setup, ours, script + peer_features

        ours = OURS + f"ReservoirClassifier({modules}).fit(X, y).predict(X)"
        peer = script + f"peer_script.fit(peer_script.standardised({peer_features}), y)"
        yield f"ReservoirClassifier, {size}", setup, ours, peer

        ours = OURS + "SoftmaxReadout().fit(X, y)"
        yield f"SoftmaxReadout, {size}", setup, ours, script + "peer_script.fit(X, y)"

    ours = OURS + (
        "OQMDClassifier(feature_map='zz', feature_reps=2, ansatz_reps=3, optimizer='COBYLA', "
        "iterations=20).fit(X[:, :3], y)"
    )
    yield "OQMDClassifier, small", table_setup("small"), ours, VQC


def function_cases():
    yield from execute_cases()
    yield from sampler_cases()
    yield from compiler_cases()
    yield from estimator_cases()


def write_data():
    os.chdir(tempfile.mkdtemp(dir=timing.SCRATCH))
    for size, rows, columns in ("small", 200, 12), ("large", 50_000, 120):
        X, y = make_classification(rows, columns, n_informative=8, n_classes=4, random_state=0)
        np.savez(f"{size}.npz", X=X.astype(np.float32), y=y)
        table = pd.DataFrame(X.round(5)).add_prefix("x").assign(label=y)
        table.to_csv(f"{size}.csv", index=False)
        table.to_parquet(f"{size}.parquet")
    table[:5000].to_excel("large.xlsx", index=False)
    images = np.random.default_rng(0).integers(256, size=(6000, 40, 40, 3), dtype=np.uint8)
    for number, pixels in enumerate(images):
        os.makedirs(f"images/{number % 3}", exist_ok=True)  # noqa: PTH103
        Image.fromarray(pixels).save(f"images/{number % 3}/{number}.png")


def call_times(setup, call):
    """The seconds of a first and a second call in a new process."""
    _, _, output = timing.process("-c", HARNESS, setup, call)
    return json.loads(output.splitlines()[-1])


def side_by_side(name, setup, ours, peer):
    # An untimed run fills numba's cache on disk, as the first use of an install does.
    call_times(setup, ours.replace("seed=seed", "seed=seed + 2"))
    times = zip(call_times(setup, ours), call_times(setup, peer), strict=True)
    cells = [f"{mine:.3g} s, {theirs / mine:.3g}×" for mine, theirs in times]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def functions():
    write_data()
    for case in function_cases():
        side_by_side(*case)


def reading():
    write_data()
    ours = (
        "from qcompile.data import dataset, settings; "
        "dataset.read_parts(settings.DataSettings(source='{}'))"
    )
    for file, call in ("large.csv", "csv"), ("large.parquet", "parquet"), ("large.xlsx", "excel"):
        peer = f"import pandas; pandas.read_{call}('{file}').to_numpy()"
        side_by_side(file, "", ours.format(file), peer)
    images = (
        "import glob, PIL.Image; "
        "np.array([PIL.Image.open(file) for file in glob.glob('images/*/*')])"
    )
    side_by_side("6,000 images", "", ours.format("images"), images)


def commands():
    """No peer has these, so they stand beside the imports that any such script starts with."""
    write_data()
    imports = timing.seconds(
        lambda: timing.process("-c", "import qiskit, qiskit_aer, sklearn.decomposition, pandas"), 2
    )
    print(f"Importing Qiskit, Aer, scikit-learn and pandas: {imports:.2f} s")
    for size in "small", "small", "large":  # The first round fills the caches.
        store = tempfile.mkdtemp(dir=timing.SCRATCH)
        file = f"{size}.csv"
        data = "--data", file
        noise = "--backend", "native:kingston", "--set", "model.modules=[3,3]", "--shots", 200
        lines = [
            ("submit", *data),
            ("submit", *data),
            ("predict", "last", file),
            ("report", "last"),
            ("plan", *data),
            ("plan", *data, *noise, "--budget", 60),
            ("submit", *data, *noise),
            ("compare", "last"),
            ("resume", "last"),
            ("status", "last"),
            ("export", "last"),
            ("search", *data),
            ("compile", "--layout", "kingston"),
            ("submit", *data, "--set", "model.kind=oqmd", "--set", "model.qubits=4"),
            ("stats", "last"),
            ("list",),
            ("layouts",),
            ("backends",),
        ]
        for line in lines:
            took, _, _ = timing.qrun(*line, store=store)
            print(f"{size}: {took:5.2f} s  {' '.join(map(str, line))}", flush=True)


if __name__ == "__main__":
    timing.main(functions=functions, reading=reading, commands=commands)
