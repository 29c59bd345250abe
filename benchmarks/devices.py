"""Noisy simulation beside Aer, what saved gates buy under noise, and a large run through the mock."""

import timing  # isort: skip

import json
import sys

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


def seconds_a_row(circuit, backend, shots):
    """Compiling is cached and left out. The rows grow until they take a second."""
    rows, prepared = 2, rehearsal(get_backend(backend).prepare(circuit), backend)
    execute(circuit, np.ones(circuit.num_parameters), prepared, shots=4)
    while True:
        values = np.random.default_rng(0).random((rows, circuit.num_parameters))
        if (took := timing.seconds(lambda: execute(circuit, values, prepared, shots=shots))) > 1:  # noqa: B023
            return took / rows
        rows *= 4


def noise():
    """The aer backend is Aer at its best: pruned, in single precision, by its faster method."""
    cases = [
        ("[5,5]", reservoir_circuit(), "fez", 1000, 20, 100),
        ("[2,2]", reservoir_circuit([2, 2]), "sherbrooke", 10_000, 5, 30),
    ]
    cases += [
        ("[7]", reservoir_circuit([7]), "miami", 10_000, 5, 30),
        ("efficient_su2 on 6", efficient_su2(6), "fez", 100, 5, 30),
    ]
    cases += [
        ("[6,6]", reservoir_circuit([6, 6]), "fez", 300, 5, 30),
        ("[5,5,5]", reservoir_circuit([5, 5, 5]), "fez", 100, 5, 30),
    ]
    for name, circuit, device, shots, floor, aim in cases:
        ours, aer = (
            seconds_a_row(circuit, f"{engine}:{device}", shots) for engine in ("native", "aer")
        )
        timing.report(
            f"{name} on {device}, {shots} shots",
            aer / ours,
            floor,
            aim,
            detail=f"{1e3 * ours:.3g} ms a row",
        )


def both_compilers(circuit, device):
    ours = get_backend(f"native:{device}").prepare(circuit)
    theirs = Prepared(
        transpile(circuit, fake_backend(device), optimization_level=3, seed_transpiler=0),
        ours.device,
    )
    return [
        (each.circuit.num_nonlocal_gates(), rehearsal(each, "native")) for each in (theirs, ours)
    ]


def what_gates_buy():
    """Each cell is the gates and the accuracy in %, for Qiskit's level 3 and then for our compiler."""
    data = load_dataset(DataSettings(source=timing.data_folder(), train_rows=3000, test_rows=2000))
    train, test = (data.train.features, data.train.labels), (data.test.features, data.test.labels)
    for modules in [10], [5, 5]:
        model = ReservoirClassifier(modules, readout="network", shots=256)
        cells = [
            f"{gates}, {100 * model.set_params(backend=backend).fit(*train, test).eta_:.1f}"
            for device in ("fez", "miami")
            for gates, backend in both_compilers(reservoir_circuit(modules), device)
        ]
        print(f"| {modules} | {' | '.join(cells)} |", flush=True)
    iris = load_dataset(DataSettings(source="iris"))
    for cnots, (kind, feature_reps, ansatz_reps) in RUNGS.items():
        model = OQMDClassifier(
            feature_map=kind,
            feature_reps=feature_reps,
            ansatz_reps=ansatz_reps,
            decoder="modulo",
            seeds=8,
        )
        model.fit(iris.train.features, iris.train.labels)
        repeated = np.tile(iris.test.features, (20, 1)), np.tile(iris.test.labels, 20)
        cells = [
            f"{gates}, {100 * model.set_params(backend=backend).score(*repeated):.1f}"
            for device in ("fez", "miami")
            for gates, backend in both_compilers(model.circuit_, device)
        ]
        print(f"| OQMD, {cnots} CNOTs | {' | '.join(cells)} |", flush=True)


def mitigation():
    options = (
        "--data",
        timing.data_folder(),
        "--backend",
        "native:fez",
        "--set",
        "data.train_rows=4000",
        "--set",
        "data.test_rows=2000",
    )
    output = timing.qrun(
        "submit",
        *options,
        "--json",
        "--set",
        "sweep.train.mitigate=[false, true]",
        "--set",
        'sweep.train.readout=["softmax", "network"]',
    )[2]
    for result in json.loads(output)["results"]:
        print(result["point"], f"{100 * result['accuracy']:.2f}%")


CLIENT = """
import sys, ibm_mock, numpy as np, qcompile
ibm_mock.only_reach(int(sys.argv[1])), ibm_mock.speed_up()
values = np.random.default_rng(0).random((int(sys.argv[2]), 20))
job = qcompile.get_backend("ibm:fez", budget=1e5).job(qcompile.reservoir_circuit(), values, 1024, 0)
assert sum(len(chunk.rows) for chunk in job.chunks()) == len(job.values)
"""


def through_the_mock():
    sys.path.append(tests := str(timing.ROOT / "tests"))
    import ibm_mock

    for rows in 17_500, 70_000:
        with ibm_mock.Mock() as mock:
            environment = ibm_mock.environment(mock.server_port, timing.SCRATCH) | {
                "PYTHONPATH": tests
            }
            took, memory, _ = timing.process("-c", CLIENT, mock.server_port, rows, **environment)
            mock.shutdown()
        timing.report(
            f"{rows} rows in {len(mock.jobs)} jobs",
            memory,
            2,
            lower_is_better=True,
            unit=" GB",
            detail=f"{took:.0f} s, the mock's own work included",
        )


if __name__ == "__main__":
    timing.main(
        noise=noise,
        what_gates_buy=what_gates_buy,
        mitigation=mitigation,
        through_the_mock=through_the_mock,
    )
