import json
import math
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROOT

from qcompile import RunError, load_run, submit
from qcompile.models.reservoir.model import ReservoirModel
from qcompile.runner import cluster
from qcompile.runner.prepared_run import PreparedRun
from qcompile.runner.workspace import Workspace
from qcompile.spec.loading import load_spec
from qcompile.spec.sweep import points_of
from qcompile.store.files import Store

SWEEP = """
[model]
modules = [3, 3]
[train]
epochs = 20
readout = "softmax"
[sweep]
model.theta_c = {start = "pi/8", stop = "pi/4", count = 3}
"model.links" = {every = "parallel"}
cases = [{run.shots = "exact"}, {"run.shots" = 50, "data.train_rows" = 900}]
"""


def points(**sweep):
    return [
        point.changes
        for point in points_of(
            load_spec({"sweep": {key.replace("__", "."): value for key, value in sweep.items()}})
        )
    ]


def test_lists_ranges_cases_and_every_linking():
    assert points(model__alpha=[1, 2], cases=[{"run": {"shots": 5}}]) == [
        {"run.shots": 5, "model.alpha": alpha} for alpha in (1, 2)
    ]
    assert [point["model.seed"] for point in points(model__seed={"stop": 3})] == [0, 1, 2, 3]
    assert [
        point["model.rx"] for point in points(model__rx={"stop": "pi", "step": "pi/2"})
    ] == pytest.approx([0, math.pi / 2, math.pi])
    assert (
        len(points(model__links={"every": "parallel"}, model__modules=[[5, 5], [5, 5, 5]]))
        == 32 + 1024
    )
    assert len(points(model__links={"every": "arbitrary", "count": [1, 2]})) == 325
    assert len(points(model__links={"every": "arbitrary", "count": 1, "base": "boundary:2"})) == 22


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("sweep.model.alpha=[]", "one or more values"),
        ("sweep.model.alfa=[1]", "did you mean 'model.alpha'"),
        (
            'sweep.model.links=["none", [[0, 77]]]',
            "at model.links=[[0, 77]]: the link [0, 77] names qubit 77",
        ),
        ('sweep.model.links={every="arbitrary", count=12}', "more than 200,000 points"),
        ("sweep.model.seed={stop=1e15}", "more than 200,000 points"),
        ('sweep.run.layout=["line:10", "line:3"]', "has 10 qubits, and the layout line:3 has 3"),
        ("model.rotations=ZYZ", "set model.kind=oqmd"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(qrun, store, setting, cause):
    assert cause in qrun.refusal("submit", "--set", setting)
    assert not (store / "runs").exists()


def test_a_widened_sweep_runs_only_new_points_and_a_failure_stops_no_other(qrun, monkeypatch):
    ran, analyse = [], ReservoirModel.analyse

    def watched(self, counted):
        ran.append(self.settings.model.alpha)
        if ran.count(3) == 1 and ran[-1] == 3:
            raise RunError("made to fail")
        return analyse(self, counted)

    monkeypatch.setattr(ReservoirModel, "analyse", watched)
    settings = QUICK | {"model__modules": "[3,1]"}
    first = qrun.json("submit", sweep__model__alpha="[1.1, 2]", **settings)
    wider = json.loads(
        qrun("submit", "--json", status=1, sweep__model__alpha="[1.1, 3, 2, 4]", **settings).stdout
    )
    assert (wider["state"], wider["failures"]) == (
        "failed",
        [{"point": {"model.alpha": 3}, "error": "made to fail"}],
    )
    assert wider["results"][:2] == first["results"]
    assert len(qrun.json("resume", wider["id"])["results"]) == 4
    assert ran == [1.1, 2, 3, 4, 3]
    qrun("export", wider["id"], "-o", "all.csv")
    pd.testing.assert_series_equal(
        pd.read_csv("all.csv")["accuracy"], load_run(wider["id"]).to_frame()["accuracy"]
    )
    assert "choose one of its points" in qrun.refusal("predict", wider["id"], "digits")
    assert len(qrun.json("predict", f"{wider['id']}:2", "digits")["labels"]) == 1797


def test_three_modules_are_marked_connected_or_not():
    record = submit(
        {
            "model": {"modules": [1, 1, 1]},
            "train": {"epochs": 1},
            "sweep": {"model.links": {"every": "parallel"}},
        }
    )
    assert [result["connected"] for result in record.results] == [False, False, False, True]


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    (folder / "sweep.toml").write_text(SWEEP)
    return folder / "sweep.toml", submit(folder / "sweep.toml", store=folder).results


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
        # A shell's background job ignores Ctrl-C, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for_points(store, count, process):
    deadline = time.monotonic() + 120
    while len(list(store.glob("points/*.json"))) < count:
        assert process.poll() is None and time.monotonic() < deadline, process.communicate()
        time.sleep(0.005)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_sweep_resumes_to_the_same_results(qrun, store, serial, stop):
    process = start("qrun", "submit", serial[0], "--workers", 1)
    wait_for_points(store, 26, process)
    process.send_signal(stop)
    errors = process.communicate()[1]
    [run] = qrun.json("list")["runs"]
    assert run["state"] == "interrupted" and run["ended"] < 48
    assert stop == signal.SIGKILL or (
        process.returncode == 130
        and f"qrun resume {run['id']}" in errors
        and "Traceback" not in errors
    )
    assert qrun.json("resume", run["id"])["results"] == serial[1]


def test_two_processes_on_one_run(serial):
    outputs = [
        process.communicate()[0]
        for process in [
            start("qrun", "submit", serial[0], "--json", "--workers", 1) for _ in range(2)
        ]
    ]
    assert [json.loads(output)["results"] for output in outputs] == [serial[1]] * 2


def test_local_workers_give_the_serial_results(serial):
    output, errors = start("qrun", "submit", serial[0], "--json", "--workers", 2).communicate()
    assert "Starting 2 workers" in errors and "Traceback" not in errors
    assert json.loads(output)["results"] == serial[1]
    assert load_run("last").point(30).counts.sum() == 50 * (900 + 360)


def test_a_small_sweep_starts_no_cluster(qrun):
    assert "workers" not in qrun("submit", sweep__model__alpha="[1, 2, 3]", **QUICK).stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def dask_cluster(folder, workers, *options):
    """Real processes on loopback. Each worker has its own store, cache and working folder."""
    address, quiet = (
        f"tcp://127.0.0.1:{free_port()}",
        {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL},
    )
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", "scheduler", "--host", address, *local], **quiet
        )
    ]
    for number in range(workers):
        (home := folder / f"worker{number}").mkdir()
        command = [
            sys.executable,
            "-m",
            "dask",
            "worker",
            address,
            "--host",
            "127.0.0.1",
            "--no-nanny",
            "--nthreads",
            "1",
            *local,
            *options,
        ]
        processes.append(
            subprocess.Popen(
                command,
                cwd=home,
                env=os.environ | {"QRUN_STORE": str(home), "QRUN_CACHE": str(home)},
                **quiet,
            )
        )
    try:
        with cluster.distributed.Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(workers, 60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_cluster_with_a_worker_killed_midway_gives_the_serial_results(store, serial, tmp_path):
    with dask_cluster(tmp_path, 2) as (address, workers):
        process = start("qrun", "submit", serial[0], "--json", "--scheduler", address)
        wait_for_points(store, 8, process)
        workers[0].kill()
        output, errors = process.communicate()
    assert json.loads(output)["results"] == serial[1], errors
    assert not list(tmp_path.glob("worker*/analyses"))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_worker_with_another_version_is_named(qrun, store, tmp_path):
    with dask_cluster(
        tmp_path, 1, "--preload", "import qcompile; qcompile.__version__ = '0.0.1'"
    ) as (address, _):
        assert "has qcompile 0.0.1" in qrun.refusal("submit", "--scheduler", address)
    assert not (store / "runs").exists()


def test_a_scheduler_that_does_not_answer(qrun, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    assert "no dask scheduler" in qrun.refusal("submit", "--scheduler", f"127.0.0.1:{free_port()}")


def test_plan_estimates_time_and_runs_nothing(qrun, store, serial):
    plan = qrun.json("plan", serial[0])
    assert (plan["points"], plan["jobs"], plan["executions"]) == (48, 0, 22 * 50 * (900 + 360))
    assert (
        0.01 < plan["local_seconds"] < 600
    )  # These points take a few seconds, so another unit would show.
    assert not store.exists()


@pytest.mark.parametrize(
    "spec",
    sorted((ROOT / "runs").glob("*/*.toml")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_the_reservoir_papers_specs_on_made_up_cifar_files(spec, tmp_path, store):
    """A full spec is expanded, and a reduced one runs its first and last point."""
    assert {point.spec.data.source for point in points_of(load_spec(spec))} == {
        "mnist",
        "fashion-mnist",
        "cifar10",
    }
    if spec.parent.name == "full":
        return
    # Each class is one picture under noise, and guessing scores 0.1.
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 10
    pictures = rng.integers(250, size=(10, 3072))
    pixels = pictures[labels] + rng.integers(6, size=(60, 3072))
    records = np.column_stack([labels, pixels]).astype(np.uint8)
    records[:40].tofile("data_batch_1.bin")
    records[40:].tofile("test_batch.bin")
    prepared = PreparedRun(
        load_spec(spec, {"data.source": str(tmp_path), "train.epochs": 10}), Workspace(Store(store))
    )
    for index in 0, len(prepared.points) - 1:
        assert prepared.model(index).analyse().result["accuracy"] >= 0.9


def test_the_oqmd_papers_specs_hold_its_4000_fits(store):
    runs = [
        PreparedRun(load_spec(ROOT / "runs" / f"oqmd-{name}.toml"), Workspace(Store(store)))
        for name in ("minimal", "complex", "ladder")
    ]
    assert [50 * len(run.points) for run in runs] == [1000, 2600, 600]
    assert 50 * len({key for run in runs for key in run.keys}) == 4000
    assert {
        (point.spec.model.decoder, point.spec.train.seeds) for run in runs for point in run.points
    } == {("modulo", 50)}
