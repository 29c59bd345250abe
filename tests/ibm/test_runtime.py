"""Runs on a real device, through IBM's own client and the mock, and recovery from failures."""

import os
import pickle
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, random_values, statevector_outcomes
from ibm_mock import TOKEN
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV

from qcompile import (
    InputError,
    ReservoirClassifier,
    execute,
    get_backend,
    load_run,
    reservoir_circuit,
)
from qcompile.backends.device import Options
from qcompile.backends.ibm import service
from qcompile.backends.pricing import Tariff, shots_taken
from qcompile.store.files import Store
from qcompile.store.ledger import Ledger

# A pilot job of 37 rows and then jobs of 50, 50 and 13, billed 4, 5, 5 and 4 QPU seconds.
RUN = ("--data", "iris", "--backend", "ibm:manila", "--shots", 100, "--set", "run.rows_per_job=50")
RUN += ("--set", "model.modules=[2,2]", "--set", "train.readout=softmax")


def assert_whole(output):
    assert output["state"] == "done"
    assert output["results"][0]["accuracy"] > 0.75
    assert (load_run(output["id"]).counts.sum(axis=1) == 100).all()


def test_the_guard_lets_nothing_else_through(mock):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(PermissionError):
        socket.create_connection(other.getsockname())


@pytest.mark.parametrize("device", ["fez", "sherbrooke"])
def test_outcomes_and_bit_order_through_the_real_client(mock, device):
    mock.instances[0].devices = [device]
    low = ClassicalRegister(1, "low")
    high = ClassicalRegister(9, "high")
    circuit = QuantumCircuit(QuantumRegister(4), low, high)
    circuit.compose(reservoir_circuit([2, 2]).remove_final_measurements(False), inplace=True)
    circuit.rz(Parameter("dropped"), 0)
    circuit.measure([2, 0, 3, 1], [low[0], high[8], high[1], high[0]])
    values = random_values(circuit, 5)
    found = execute(circuit, values, get_backend(f"ibm:{device}", budget=60), shots=20_000)
    np.testing.assert_allclose(found, statevector_outcomes(circuit, values), atol=0.015)
    assert [job["rows"] for job in mock.jobs] == [1, 4]


def test_a_run_is_chunked_interleaved_batched_and_paid_for_once(mock, qrun):
    plan = qrun.json("plan", *RUN)
    output = qrun.json("submit", *RUN, "--budget", 20)
    assert_whole(output)
    assert (
        (len(mock.jobs), sum(job["executions"] for job in mock.jobs))
        == (plan["jobs"], plan["executions"])
        == (4, 15_000)
    )
    assert output["seconds"]["qpu"] == pytest.approx(mock.charged) == 18 <= plan["least_budget"]
    assert [session["mode"] for session in mock.sessions] == ["batch"]
    point = load_run(output["id"]).point()
    kinds = [*point.rows["train_labels"], *(f"test {label}" for label in point.rows["test_labels"])]
    for rows, _ in point.acquisition.sparse_chunks():
        counts = Counter(kinds[row] for row in rows)
        assert all(
            abs(count - kinds.count(kind) * len(rows) / 150) < 2 for kind, count in counts.items()
        )
        assert len(counts) == 6 or len(rows) < 30
    assert qrun.json("submit", *RUN) == output
    assert qrun.json("submit", *RUN, train__rate=0.01)["id"] != output["id"]
    assert qrun.json("predict", output["id"], "iris")["labels"].count("setosa") >= 45
    assert len(mock.jobs) == 4
    assert qrun.json("submit", *RUN, "--again", "--budget", 20)["id"] != output["id"]
    assert len(mock.jobs) == 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no budget is set: pass --budget"),
        (["--budget", 5], "budget of 5 has 5 left"),
        (["--budget", "nan"], "must be a number"),
        (["--set", "run.budget=50"], "never comes from a spec"),
        (["--budget", 50, "--backend", "ibm:kingstn"], "did you mean 'kingston'"),
        (
            ["--budget", 50, "--set", "model.modules=[3,3]"],
            "6 qubits, and the layout ibm_manila has 5",
        ),
        (["--budget", 50, "--layout", "line:4"], "brings its own layout"),
        (["--budget", 20, "--set", 'sweep.model.links=["none", "parallel"]'], "budget of 20"),
    ],
)
def test_refusals_come_before_anything_is_sent(mock, qrun, store, arguments, cause):
    assert cause in qrun.refusal("submit", *RUN, *arguments)
    assert not mock.jobs and not (store / "runs").exists()


def test_no_account_and_an_exhausted_instance(mock, qrun, monkeypatch):
    mock.instances[0].usage = {"usage_limit_seconds": 600, "usage_consumed_seconds": 597}
    assert "instance has 3 left" in qrun.refusal("submit", *RUN, "--budget", 20)
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    assert "no IBM Quantum account" in qrun.refusal(
        "submit", *RUN, "--backend", "ibm:fez", "--budget", 20
    )
    assert not mock.jobs


def test_a_failure_to_list_devices_is_not_taken_for_a_wrong_name(mock, qrun):
    mock.faults["GET backends"].extend([403] * 50)
    assert "unknown device" not in qrun("submit", *RUN, "--budget", 20, status=1).stderr


@pytest.mark.parametrize(("answer", "jobs"), [("n", 0), ("y", 4)])
def test_on_a_terminal_it_shows_the_plan_and_asks(mock, qrun, monkeypatch, answer, jobs):
    from qrun import running

    monkeypatch.setattr(running, "_approval", lambda: running._ask)
    result = qrun("submit", *RUN, input=answer, status=0 if jobs else 2)
    assert "QPU seconds" in result.stderr and "expected fidelity" in result.stderr
    assert len(mock.jobs) == jobs


@pytest.mark.parametrize(
    ("step", "faults"),
    [
        ("POST jobs", [("after", 502)]),
        ("POST jobs", [None, ("after", "drop"), ("after", 503)]),
        ("POST jobs", [("after", "hang")]),
        ("POST jobs", [500, "drop", None, 429, 429]),
        ("POST sessions", [403]),
        ("GET jobs job", [503, "drop", 429]),
        ("GET jobs results", [204, 502, "drop"]),
        ("GET jobs metrics", [500] * 30),
    ],
)
def test_passing_faults_lose_no_chunk_and_buy_none_twice(mock, qrun, monkeypatch, step, faults):
    if ("after", "hang") in faults:
        monkeypatch.setattr(service, "TIMEOUTS", (5, 1))
    mock.faults[step].extend(faults)
    assert_whole(qrun.json("submit", *RUN, "--budget", 40 if "metrics" in step else 19))
    assert len(mock.jobs) == 4
    assert len(mock.faults[step]) < len(faults)


def test_a_lasting_fault_ends_the_run_cleanly_and_leaks_no_token(mock, qrun, store, caplog):
    mock.faults["POST jobs"].extend([None, *[502] * 6])
    texts = [
        qrun("submit", *RUN, "--budget", 20, status=1).output,
        qrun("resume", "last", status=0).output,
    ]
    assert "qrun resume" in texts[0] and "[token]" in texts[0]
    assert len(mock.jobs) == 4
    qrun("report", "last", "-o", store / "report.html")
    texts += [qrun("status").output, caplog.text]
    assert not any(TOKEN in text for text in texts)
    assert not any(
        TOKEN.encode() in path.read_bytes() for path in store.rglob("*") if path.is_file()
    )


def test_a_job_that_turns_up_late_is_cancelled(mock, qrun):
    mock.faults["POST jobs"].append(("after", 502))
    mock.hidden = {0}
    mock.held = True
    qrun("submit", *RUN, "--budget", 20, "--detach")
    mock.hidden = set()
    qrun("resume", "last", "--detach")
    mock.held = False
    assert_whole(qrun.json("resume", "last"))
    assert [job["status"] for job in mock.jobs] == ["Cancelled", *["Completed"] * 4]


def test_a_failed_job_is_sent_again_only_within_the_budget(mock, qrun):
    mock.failing = {3}
    assert "13 of 150 rows lack counts" in qrun("submit", *RUN, "--budget", 19, status=1).stderr
    assert "budget of 19" in qrun.refusal("resume", "last")
    assert len(mock.jobs) == 4
    assert_whole(qrun.json("resume", "last", "--budget", 22))
    assert len(mock.jobs) == 5 and mock.charged <= 22


def test_pending_billing_is_never_taken_for_free(mock, qrun):
    mock.billing_pending = True
    reserved = qrun.json("submit", *RUN, "--budget", 40)["seconds"]["qpu"]
    assert reserved == pytest.approx(sum(job["likely"] for job in mock.jobs), rel=0.01)


def test_many_jobs_are_paced(mock, qrun):
    assert_whole(qrun.json("submit", *RUN, "--budget", 90, run__rows_per_job=12))
    assert (len(mock.jobs), mock.too_fast) == (13, 0)
    times = [job["time"] for job in mock.jobs]
    assert min(np.subtract(times[5:], times[:-5])) > 45


def test_detached_seconds_are_only_reserved(mock, qrun):
    mock.held = True
    assert (
        "0 QPU seconds billed, with 4 reserved:"
        in qrun("submit", *RUN, "--budget", 20, "--detach").stdout
    )
    mock.held = False
    assert "and 18 QPU seconds:" in qrun("resume", "last").stdout


def finish_the_pilot(mock, qrun):
    """And send the other jobs, which stay in the queue."""
    mock.jobs[0]["status"] = "Completed"
    qrun("resume", "last", "--detach")


def test_detach_status_and_resume_of_a_sweep(mock, qrun):
    mock.held = True
    sweep = {"sweep__model__links": '["none", "parallel"]'}
    output = qrun.json("submit", *RUN, "--budget", 90, "--detach", "--workers", 2, **sweep)
    assert (output["state"], len(mock.jobs)) == ("waiting", 1)
    finish_the_pilot(mock, qrun)
    assert [job.get("service_status") for job in qrun.json("status", output["id"])["jobs"]] == [
        None,
        *["QUEUED"] * 6,
    ]
    qrun("report", output["id"], "-o", "early.html")
    assert "not finished (waiting)" in Path("early.html").read_text()
    mock.held = False
    assert len(qrun.json("resume", output["id"])["results"]) == 2
    assert len(mock.jobs) == qrun.json("plan", *RUN, "--store", "empty", **sweep)["jobs"] == 7


def test_a_cancelled_run_keeps_what_was_paid_for_and_is_usable(mock, qrun):
    mock.held = True
    run = qrun.json("submit", *RUN, "--budget", 50, "--detach")["id"]
    finish_the_pilot(mock, qrun)
    mock.jobs[1]["status"] = "Completed"
    assert qrun.json("cancel", run)["state"] == "cancelled"
    output = qrun.json("resume", run, "--partial")
    assert (output["state"], output["results"][0]["counted_rows"]) == ("partial", 87)
    assert output["results"][0]["accuracy"] > 0.7
    assert [step["step"] for step in qrun.json("compare", run)["losses"][0]["steps"]][
        -1
    ] == "device"
    assert "no budget" in qrun.refusal("resume", run)
    mock.held = False
    assert_whole(qrun.json("resume", run, "--budget", 18))
    assert len(mock.jobs) == 6


def test_a_damaged_chunk_is_fetched_again_and_not_bought_again(mock, qrun, store):
    qrun("submit", *RUN, "--budget", 20)
    next(store.glob("acquisitions/*/counts/*.npz")).write_bytes(b"damaged")
    assert_whole(qrun.json("resume", "last"))
    assert len(mock.jobs) == 4


def test_a_record_that_travels_carries_no_budget(mock, qrun, store, tmp_path):
    mock.failing = {0}
    qrun("submit", *RUN, "--budget", 100, status=1)
    store.rename(tmp_path / "elsewhere")
    assert "no budget" in qrun.refusal("resume", "last", "--store", tmp_path / "elsewhere")


def test_kills_at_many_moments(mock, store):
    mock.enforce_pace = False
    moments = np.random.default_rng(0).permutation(np.arange(8, 100))[:20].tolist()
    script = [
        sys.executable,
        Path(__file__).with_name("killed_runs.py"),
        mock.server_port,
        *moments,
    ]
    done = subprocess.run(
        map(str, script),
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
        capture_output=True,
        text=True,
    )
    statuses = [tuple(map(int, line.split())) for line in done.stdout.splitlines()]
    assert [second for _, second in statuses] == [0] * len(moments), done.stderr
    assert sum(first == -9 for first, _ in statuses) >= 15
    acquisitions = Counter(job["request"]["tags"][1].split("-")[0] for job in mock.jobs)
    assert list(acquisitions.values()) == [3] * len(moments)
    assert all(
        len(list(store.glob(f"acquisitions/{key}/counts/*.npz"))) == 3 for key in acquisitions
    )


def test_one_budget_covers_clones_and_copies(mock, store):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(InputError, match="no budget"):
        ReservoirClassifier([2, 1], backend="ibm:manila").fit(X, y)
    backend = get_backend("ibm:manila", budget=15)
    search = GridSearchCV(
        ReservoirClassifier([2, 1], backend=backend, shots=50, readout="softmax"),
        {"links": ["none", "parallel"]},
        cv=2,
        error_score="raise",
    )
    with pytest.raises(InputError, match="budget of 15"):
        search.fit(X, y)
    assert len(mock.jobs) == 3 and mock.charged <= 15
    pickled = pickle.dumps(backend)
    assert TOKEN.encode() not in pickled
    assert (
        pickle.loads(pickled).ledger.spent()
        == Ledger(Store(store), account=backend.ledger.account).spent()
        == pytest.approx(mock.charged)
    )


def test_least_busy_twirling_and_decoupling(mock):
    circuit = reservoir_circuit([2, 1])
    values = random_values(circuit, 3)
    backend = get_backend("ibm:least-busy", budget=30, twirling=True, dynamical_decoupling=True)
    np.testing.assert_allclose(
        execute(circuit, values, backend, shots=5000),
        statevector_outcomes(circuit, values),
        atol=0.03,
    )
    assert (mock.jobs[0]["request"]["backend"], mock.jobs[0]["executions"]) == ("ibm_fez", 5024)


def test_live_and_stored_calibrations_and_the_steps_of_the_loss(mock, qrun):
    mock.flips = {2: 0.3}
    run = qrun.json("submit", *RUN, "--budget", 20)["id"]
    rehearsals = [
        qrun.json("submit", *RUN, "--backend", f"native:manila@{when}") for when in ("live", run)
    ]
    assert rehearsals[0]["results"] == rehearsals[1]["results"]
    comparison = qrun.json("compare", rehearsals[0]["id"], run)
    loss = comparison["losses"][1]
    [pair] = comparison["pairs"]
    assert [step["step"] for step in loss["steps"]] == ["exact", "shots", "noise model", "device"]
    assert loss["stray_qubits"][0]["bit"] == 2
    assert pair["distance"] > pair["shot_noise_distance"]
    assert len(mock.jobs) == 4


def test_a_few_device_rows_adapt_a_readout_that_was_trained_in_simulation(mock, qrun):
    mock.flips = {0: 0.8, 3: 0.8}
    accuracies = [
        qrun.json("submit", *RUN, "--budget", 20, train__device_rows=rows)["results"][0]["accuracy"]
        for rows in (0, 18)
    ]
    assert accuracies[1] > accuracies[0] + 0.1
    assert [job["executions"] for job in mock.jobs] == [3000, 4800]


def test_oqmd_is_scored_and_can_be_trained_on_a_device(mock, qrun):
    oqmd = ("--data", "iris", "--backend", "ibm:manila", "--set", "model.kind=oqmd", "--budget", 60)
    assert qrun.json("submit", *oqmd, train__seeds=2)["results"][0]["accuracy"] > 0.85
    assert sum(job["executions"] for job in mock.jobs) == 60 * 1024
    mock.jobs.clear()
    qrun(
        "submit",
        *oqmd,
        train__backend="ibm:manila",
        train__shots=20,
        train__optimizer="SPSA",
        train__iterations=3,
    )
    # The first and the last step fit the decoder's table, from one loss each.
    assert [job["rows"] for job in mock.jobs] == [120, 2 * 120, 120, 3, 27]


def test_jobs_keep_the_services_limits():
    prepared = get_backend("native:fez").prepare(reservoir_circuit([2, 2]))
    for shots, delay in (1024, None), (100_000, 2e-3), (1, 20e-6), (1024, 20e-6):
        tariff = Tariff(prepared, shots, Options(rep_delay=delay))
        sizes = tariff.planned_sizes(700_000, 700_000)
        assert sum(sizes) == 700_000
        assert max(sizes) * shots <= 10_000_000 and tariff.seconds(max(sizes)) < 3 * 3600
        rows = tariff.rows_within(600)
        assert tariff.price(rows).least_budget <= 600 < tariff.price(rows + 1).least_budget
    assert [shots_taken(shots, True) for shots in (100, 1000, 5000)] == [128, 1024, 5024]
