"""A user's circuit in a spec: through every command, and after its file is gone."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from qiskit import QuantumCircuit, qasm3, qpy
from qiskit.circuit import Parameter, ParameterVector
from sklearn.datasets import load_iris

import qcompile
from qcompile import InputError, RunError
from qcompile.report.sweep_plots import sweep_plots

IRIS = load_iris()
KINDS = {
    "reservoir": {"model.kind": "reservoir", "train.epochs": 40},
    "variational": {"model.kind": "variational", "train.iterations": 25},
}


def own_circuit(coupling=0.8):
    x = ParameterVector("x", 4)
    w = ParameterVector("w", 3)
    circuit = QuantumCircuit(3)
    for qubit in range(3):
        circuit.ry(0.7 * x[qubit] + w[qubit], qubit)
    circuit.rz(x[3], 2)
    circuit.rzz(coupling, 0, 1)
    circuit.rzz(coupling, 1, 2)
    circuit.rx(0.5, range(3))
    return circuit


def save(circuit, name="own.qpy"):
    path = Path(name)
    if path.suffix == ".qpy":
        with path.open("wb") as file:
            qpy.dump(circuit, file)
    else:
        path.write_text(qasm3.dumps(circuit))
    return path


@pytest.fixture(params=KINDS)
def spec(request):
    save(own_circuit())
    own = {"data.source": "iris", "model.circuit": "own.qpy", "model.inputs": "x"}
    return own | KINDS[request.param]


def test_a_run_outlives_its_file(spec, qrun, store):
    record = qcompile.submit(spec, {"model.layers": 2, "run.backend": "native:manila"})
    assert record.results[0]["accuracy"] > 0.75
    assert record.results[0]["written_cost"]["two_qubit"] == 4
    labels = qcompile.predict(record, "iris").labels
    assert np.mean(labels == IRIS.target_names[IRIS.target]) > 0.75

    Path("own.qpy").unlink()
    np.testing.assert_array_equal(qcompile.predict(record.id, "iris").labels, labels)
    assert qrun.json("compare", record.id)["losses"][0]["steps"][0]["accuracy"] > 0.75
    qrun("report", record.id)
    assert record.model.fit(IRIS.data, IRIS.target).score(IRIS.data, IRIS.target) > 0.75
    results = record.results
    for path in store.glob("analyses/*"):
        path.unlink()
    assert qcompile.resume(record.id).results == results


def test_a_resume_keeps_the_circuit_that_a_new_submit_replaces(spec, store):
    first = qcompile.submit(spec)
    acquisition = first.point().acquisition.key
    save(own_circuit(coupling=0.3))
    second = qcompile.submit(spec)
    assert second.id != first.id and second.point().acquisition.key != acquisition
    assert qcompile.resume(first.id).point().acquisition.key == acquisition
    assert len(list(store.glob("circuits/*"))) == 2


def test_a_device_is_not_paid_again_for_the_same_circuit_in_another_file(spec, mock):
    paid = spec | {"run.backend": "ibm:manila", "run.shots": 50}
    executions = qcompile.plan(paid)["executions"]
    first = qcompile.submit(paid, budget=60)
    assert sum(job["executions"] for job in mock.jobs) == executions
    jobs = len(mock.jobs)
    again = save(own_circuit(), "again.qpy")
    assert qcompile.submit(paid, {"model.circuit": again}).results == first.results
    assert len(mock.jobs) == jobs


def test_training_on_a_device_costs_no_more_than_its_plan(mock):
    save(own_circuit())
    spec = {
        "data": {"source": "iris", "train_rows": 12},
        "model": {
            "kind": "variational",
            "circuit": "own.qpy",
            "inputs": "x",
            "layers": 2,
            "decoder": "modulo",
        },
        "train": {"backend": "ibm:manila", "shots": 100, "optimizer": "ADAM", "iterations": 2},
    }
    # Each step runs the rows as they are, and with each of six angles shifted both ways.
    assert qcompile.plan(spec)["executions"] == 2 * 12 * 13 * 100
    qcompile.submit(spec, budget=100)
    assert sum(job["executions"] for job in mock.jobs) == 2 * 12 * 13 * 100


def test_a_damaged_copy_is_rebuilt_only_from_the_same_circuit(spec, store):
    record = qcompile.submit(spec)
    [copy] = store.glob("circuits/*")
    copy.write_bytes(b"damaged")
    save(own_circuit(coupling=0.3))
    with pytest.raises(RunError, match=r"put the run's circuit back in .*own\.qpy"):
        qcompile.resume(record.id)
    save(own_circuit())
    assert qcompile.resume(record.id).results == record.results
    Path("own.qpy").unlink()
    assert len(qcompile.predict(record.id, "iris").labels) == 150


def test_a_gate_with_a_standard_name_keeps_its_meaning_in_the_store():
    own_gate = QuantumCircuit(2, name="swap")
    own_gate.ry(Parameter("x0"), 0)
    own_gate.ry(Parameter("x1"), 1)
    own_gate.cx(0, 1)
    circuit = QuantumCircuit(2)
    circuit.append(own_gate.to_gate(), [0, 1])
    path = save(circuit)
    record = qcompile.submit({"data.source": "iris", "model.circuit": path, "train.epochs": 20})
    path.unlink()
    stored = record.model[-1].circuit
    values = [[0.3, 1.1]]
    np.testing.assert_allclose(qcompile.execute(stored, values), qcompile.execute(circuit, values))


def test_a_spec_finds_its_circuit_beside_it_and_compiles_it(qrun):
    Path("study").mkdir()
    save(own_circuit(), "study/own.qasm")
    Path("study/own.toml").write_text('[model]\ncircuit = "own.qasm"\ninputs = "x"\nlayers = 3\n')
    report = qrun.json("compile", "study/own.toml", "--layout", "line:3")
    # Qiskit's file defines each of a layer's two rzz gates by two CNOTs.
    assert report["written"]["two_qubit"] == 3 * 2 * 2


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_sweep_sets_it_beside_the_built_in_reservoir_on_workers():
    save(own_circuit())
    spec = {
        "data.source": "iris",
        "model.modules": [2, 2],
        "model.inputs": "x",
        "sweep": {"model.circuit": ["none", "own.qpy"], "model.layers": [1, 2]},
    }
    record = qcompile.submit(spec, workers=2)
    assert [result["cost"]["two_qubit"] for result in record.results] == [4, 8, 2, 4]
    assert record.results == qcompile.submit(spec, store="here").results
    assert "Accuracy against model.layers" in qcompile.write_report(record).path.read_text()


def test_a_sweep_over_files_is_plotted_by_their_names_and_has_statistics(spec, qrun):
    save(own_circuit(coupling=0.3), "weak.qpy")
    record = qcompile.submit(spec, {"sweep.model.circuit": ["own.qpy", "weak.qpy"]})
    [plot] = sweep_plots(record.points, ["model.circuit"])
    figure = Figure()
    plot.draw(figure)
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == [
        "own.qpy",
        "weak.qpy",
    ]
    assert plot.title in qcompile.write_report(record).path.read_text()

    oqmd = qcompile.submit({"data.source": "iris", "model.kind": "oqmd", "model.rotations": "none"})
    study = qrun.json("stats", oqmd.id, record.id, "--by", "model.kind")
    trained = [] if spec["model.kind"] == "reservoir" else record.results
    assert sum(group["fits"] for group in study["groups"]) == 1 + len(trained)
    assert study["contrasts"] == []


def test_a_search_tries_layers_and_ranges_and_writes_a_spec_that_runs(spec, qrun):
    sets = {key.replace(".", "__"): value for key, value in spec.items()}
    found = qrun.json("search", "--max-two-qubit", 5, "-o", "best.toml", **sets)
    assert found["search"]["rounds"][0] == 2 * 4
    assert (
        qrun.json("submit", "best.toml")["results"][0]["accuracy"]
        == found["results"][0]["accuracy"]
    )


def test_advice_on_a_budget_proposes_settings_that_run(spec):
    noisy = spec | {"run.backend": "native:manila"}
    for trial in qcompile.plan(noisy, budget=15)["advice"]["trials"][-2:]:
        assert qcompile.plan(noisy, trial["settings"])["qpu_seconds"] <= 15


def measuring_midway(control_flow=False):
    x = ParameterVector("x", 2)
    circuit = QuantumCircuit(2, 3)
    circuit.ry(x[0], 0)
    circuit.measure(0, 0)
    if control_flow:
        with circuit.if_test((0, 1)):
            circuit.x(1)
    circuit.ry(x[1], 0)
    circuit.cx(0, 1)
    circuit.measure([0, 1], [1, 2])
    return {"data.source": "iris", "model.circuit": save(circuit), "train.readout": "softmax"}


def test_a_reservoir_that_measures_midway_goes_through_a_device_and_every_analysis(mock):
    spec = measuring_midway() | {"run.shots": 60, "train.epochs": 30}
    paid = {"run.backend": "ibm:manila", "train.device_rows": 6}
    record = qcompile.submit(spec, paid, budget=60)
    assert record.results[0]["accuracy"] > 0.6
    assert qcompile.predict(record, "iris").labels[0] == "setosa"

    ideal = qcompile.submit(spec, {"run.backend": "aer"})
    comparison = qcompile.compare(ideal, record)
    assert comparison["runs"][0]["circuit"] == "own.qpy"
    assert comparison["pairs"][0]["agreement"] > 0.6
    steps = [step["step"] for step in comparison["losses"][0]["steps"]]
    assert steps == ["shots", "noise model", "device"]
    sweep = {"run.backend": "aer", "sweep.model.layers": [1, 2]}
    assert qcompile.search(spec, sweep).results[0]["validation_accuracy"] > 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "--backend aer --shots"),
        ({"run.backend": "aer"}, "--backend aer --shots"),
        ({"run.backend": "ibm:fez", "train.device_rows": 5}, "none for the control flow"),
        ({"model.kind": "variational", "train.readout": "auto"}, "can be trained"),
    ],
)
def test_control_flow_is_refused_at_once_where_it_cannot_run(settings, message, store, mock):
    with pytest.raises(InputError, match=message):
        qcompile.submit(measuring_midway(control_flow=True), settings, budget=60)
    assert not list(store.glob("*/*"))


def test_files_that_share_a_key_give_the_same_layers():
    with_reset = QuantumCircuit(3)
    with_reset.reset(range(3))
    spec = {"data.source": "iris", "model.inputs": "x", "model.layers": 2, "train.epochs": 5}
    acquisitions = []
    for name, circuit in ("a", own_circuit()), ("b", with_reset.compose(own_circuit())):
        record = qcompile.submit(spec, {"model.circuit": save(circuit, f"{name}.qpy")}, store=name)
        acquisitions.append(record.point().acquisition.key)
    assert acquisitions[0] == acquisitions[1]


def test_a_comparison_never_trains_weights_that_are_gone(store):
    save(own_circuit())
    spec = {"data.source": "iris", "model.circuit": "own.qpy", "model.inputs": "x"}
    record = qcompile.submit(spec | KINDS["variational"], {"run.backend": "native:manila"})
    for path in store.glob("fits/*"):
        path.unlink()
    with pytest.raises(RunError, match=r"fits.*missing or damaged"):
        qcompile.compare(record)
    assert not list(store.glob("fits/*"))


def test_statistics_keep_different_circuits_apart(qrun):
    files = [str(save(own_circuit(angle), f"{angle}.qpy")) for angle in (0.3, 0.8)]
    spec = {"data.source": "iris", "model.inputs": "x"} | KINDS["variational"]
    record = qcompile.submit(spec, {"sweep.model.circuit": files})
    groups = qrun.json("stats", record.id)["groups"]
    assert [list(group["group"]) for group in groups] == [["cnots", "model.circuit"]] * 2


def test_lists_may_be_typed_without_inner_quotes(qrun):
    save(own_circuit())
    typed = {"model__circuit": "own.qpy", "model__input_range": "[0,pi/2]", "model__inputs": "x,w"}
    model = qrun.json("submit", "--data", "iris", **typed)["spec"]["model"]
    assert (model["input_range"], model["inputs"]) == (["0", "pi/2"], ["x", "w"])


def test_a_broken_file_is_refused_in_one_plain_line(qrun):
    Path("cut.qpy").write_bytes(save(own_circuit()).read_bytes()[:300])
    assert "\\" not in qrun.refusal("submit", model__circuit="cut.qpy")
    Path("typo.qasm").write_text("OPENQASM 3.0;\ninput float x;\nqubit q;\nU(x, 0 0) q;\n")
    with pytest.raises(InputError, match=r"typo\.qasm: its syntax is wrong in line 4"):
        qcompile.submit({"model.circuit": "typo.qasm"})


def test_a_guess_at_the_inputs_is_said():
    circuit = QuantumCircuit(2)
    circuit.ry(Parameter("x"), 0)
    circuit.ry(ParameterVector("θ", 1)[0], 1)
    record = qcompile.submit({"data.source": "iris", "model.circuit": save(circuit)})
    assert "'θ' (1) and 'x'. The data enters through its only vector" in record.manifest["notes"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.circuit": "own.qpy"}, r"'w' \(3\) and 'x' \(4\).*model.inputs"),
        ({"model.circuit": "own.qpy", "model.inputs": "X"}, r"called 'X'.*'x' \(4\)"),
        ({"model.circuit": "gone.qpy"}, "model.circuit: .*gone.qpy"),
        ({"model.circuit": "own.qpy", "model.links": "none"}, "model.circuit replaces"),
        ({"model.circuit": "own.qpy", "model.kind": "oqmd"}, "reservoir and variational models"),
        ({"model.kind": "variational"}, "model.circuit"),
        ({"model.circuit": own_circuit()}, "qpy.dump"),
        ({"model.inputs": "x"}, "for your own circuit"),
        (
            {"model.modules": [1], "model.projection": "columns"},
            "4 columns and the circuit takes 2",
        ),
    ],
)
def test_a_wrong_spec_is_refused_before_anything_is_stored(settings, message, store):
    save(own_circuit())
    with pytest.raises(InputError, match=message):
        qcompile.submit({"data.source": "iris"}, settings)
    assert not list(store.glob("*/*"))
