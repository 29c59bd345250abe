"""Noisy simulation beside Aer, what saved gates buy under noise, and a large run on the mock."""

import timing  # isort: skip

import json
import sys
from functools import partial

import numpy as np
from qiskit import transpile
from qiskit.circuit.library import efficient_su2

from qcompile import OQMDClassifier, ReservoirClassifier, execute, get_backend, reservoir_circuit
from qcompile.backends.device import Prepared
from qcompile.backends.registry import rehearsal
from qcompile.circuits.oqmd import RUNGS
from qcompile.data.dataset import load_dataset
from qcompile.data.settings import DataSettings
from qcompile.layouts.devices import fake_backend


def seconds_a_row(circuit, backend_name, shots):
    """Time a row, with compiling left out. The rows grow until they take a second."""
    backend = rehearsal(get_backend(backend_name).prepare(circuit), backend_name)
    execute(circuit, np.ones(circuit.num_parameters), backend, shots=4)
    rows = 2
    while True:
        values = np.random.default_rng(0).random((rows, circuit.num_parameters))
        seconds = timing.seconds(partial(execute, circuit, values, backend, shots=shots))
        if seconds > 1:
            return seconds / rows
        rows *= 4


def noise():
    """The aer backend is Aer at its best: pruned, in single precision, by its faster method."""
    cases = [
        ("[5,5]", reservoir_circuit(), "fez", 1000, 20, 100),
        ("[2,2]", reservoir_circuit([2, 2]), "sherbrooke", 10_000, 5, 30),
        ("[7]", reservoir_circuit([7]), "miami", 10_000, 5, 30),
        ("efficient_su2 on 6", efficient_su2(6), "fez", 100, 5, 30),
        ("[6,6]", reservoir_circuit([6, 6]), "fez", 300, 5, 30),
        ("[5,5,5]", reservoir_circuit([5, 5, 5]), "fez", 100, 5, 30),
    ]
    for name, circuit, device, shots, floor, aim in cases:
        ours = seconds_a_row(circuit, f"native:{device}", shots)
        aer = seconds_a_row(circuit, f"aer:{device}", shots)
        timing.report(
            f"{name} on {device}, {shots} shots",
            aer / ours,
            floor,
            aim,
            detail=f"{1e3 * ours:.3g} ms a row",
        )


def compilations(circuit):
    """Yield each device's two-qubit gates and noisy backend: by Qiskit's level 3, then by ours."""
    for device in ("fez", "miami"):
        ours = get_backend(f"native:{device}").prepare(circuit)
        level_3 = transpile(circuit, fake_backend(device), optimization_level=3, seed_transpiler=0)
        for prepared in (Prepared(level_3, ours.device), ours):
            yield prepared.circuit.num_nonlocal_gates(), rehearsal(prepared, "native")


def what_gates_buy():
    """Each cell is the gates and the accuracy in %, for Qiskit's level 3 and then for ours."""
    reservoirs_under_noise()
    oqmd_under_noise()


def reservoirs_under_noise():
    data = load_dataset(DataSettings(source=timing.data_folder(), train_rows=3000, test_rows=2000))
    test = (data.test.features, data.test.labels)
    for modules in ([10], [5, 5]):
        model = ReservoirClassifier(modules, readout="network", shots=256)
        cells = []
        for gates, backend in compilations(reservoir_circuit(modules)):
            model.set_params(backend=backend).fit(data.train.features, data.train.labels, test)
            cells.append(f"{gates}, {100 * model.eta_:.1f}")
        print(f"| {modules} | {' | '.join(cells)} |", flush=True)


def oqmd_under_noise():
    iris = load_dataset(DataSettings(source="iris"))
    repeats = 20  # of each test row, to average over its shots
    test_features = np.tile(iris.test.features, (repeats, 1))
    test_labels = np.tile(iris.test.labels, repeats)
    for cnots, (kind, feature_reps, ansatz_reps) in RUNGS.items():
        model = OQMDClassifier(
            feature_map=kind,
            feature_reps=feature_reps,
            ansatz_reps=ansatz_reps,
            decoder="modulo",
            seeds=8,
        )
        model.fit(iris.train.features, iris.train.labels)
        cells = []
        for gates, backend in compilations(model.circuit_):
            accuracy = model.set_params(backend=backend).score(test_features, test_labels)
            cells.append(f"{gates}, {100 * accuracy:.1f}")
        print(f"| OQMD, {cnots} CNOTs | {' | '.join(cells)} |", flush=True)


def mitigation():
    """The accuracy of each readout, with and without undoing the readout errors."""
    arguments = ["submit", "--data", timing.data_folder(), "--backend", "native:fez", "--json"]
    settings = [
        "data.train_rows=4000",
        "data.test_rows=2000",
        "sweep.train.mitigate=[false, true]",
        'sweep.train.readout=["softmax", "network"]',
    ]
    for setting in settings:
        arguments += ["--set", setting]
    _, _, output = timing.qrun(*arguments)
    for result in json.loads(output)["results"]:
        print(result["point"], f"{100 * result['accuracy']:.2f}%")


CLIENT = """
import sys, ibm_mock, numpy as np, qcompile
ibm_mock.only_reach(int(sys.argv[1]))
ibm_mock.speed_up()
values = np.random.default_rng(0).random((int(sys.argv[2]), 20))
job = qcompile.get_backend("ibm:fez", budget=1e5).job(qcompile.reservoir_circuit(), values, 1024, 0)
assert sum(len(chunk.rows) for chunk in job.chunks()) == len(job.values)
"""


def through_the_mock():
    """The peak memory of a process that buys a large job from the mock."""
    tests = str(timing.ROOT / "tests")
    sys.path.append(tests)
    import ibm_mock

    for rows in (17_500, 70_000):
        with ibm_mock.Mock() as mock:
            port = mock.server_port
            environment = ibm_mock.environment(port, timing.SCRATCH)
            seconds, memory, _ = timing.process(
                "-c", CLIENT, port, rows, PYTHONPATH=tests, **environment
            )
            mock.shutdown()
        timing.report(
            f"{rows} rows in {len(mock.jobs)} jobs",
            memory,
            2,
            lower_is_better=True,
            unit=" GB",
            detail=f"{seconds:.0f} s, the mock's own work included",
        )


if __name__ == "__main__":
    timing.main(
        noise=noise,
        what_gates_buy=what_gates_buy,
        mitigation=mitigation,
        through_the_mock=through_the_mock,
    )
