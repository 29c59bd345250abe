"""Sweeps on workers, many small points, and searches."""

import timing  # isort: skip

import json
import tempfile
import time

import numpy as np
from distributed import LocalCluster

MNIST = timing.data_folder()


def setting(*assignments):
    """The command's arguments for these `key=value` assignments."""
    arguments = []
    for assignment in assignments:
        arguments += ["--set", assignment]
    return arguments


def workers():
    settings = setting(
        "data.train_rows=15000",
        'sweep.model.links={every="parallel"}',
        'sweep.model.theta_c=["pi/4", "pi/8"]',
    )
    sweep = "submit", "--data", MNIST, *settings
    times = []
    for count in 1, 2:
        with LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            times.append(timing.qrun(*sweep, "--scheduler", cluster.scheduler_address)[0])
    timing.report(
        "Two one-thread workers beside one", times[0] / times[1], 1.7, detail=f"{np.round(times)} s"
    )
    times = [timing.qrun(*sweep, "--workers", count, NUMBA_NUM_THREADS="1")[0] for count in (1, 2)]
    timing.report(
        "Starting two, beside none and one thread",
        times[0] / times[1],
        1.7,
        detail=f"{np.round(times)} s",
    )


def small_points():
    from sklearn.datasets import load_iris

    from qcompile import ReservoirClassifier

    store = tempfile.mkdtemp(dir=timing.SCRATCH)
    settings = setting(
        "model.modules=[2,2]",
        "train.epochs=1",
        "train.runs=1",
        "sweep.model.theta_c={stop=1.0, count=10000}",
    )
    sweep = "submit", "--data", "iris", *settings
    took, _, _ = timing.qrun(*sweep, "--workers", 1, "--json", store=store)

    X, y = load_iris(return_X_y=True)

    def bare_fit():
        ReservoirClassifier([2, 2], epochs=1, runs=1).fit(X[:120], y[:120], (X[120:], y[120:]))

    work = timing.seconds(bare_fit, 50)
    timing.report(
        "Overhead a point, of 10,000",
        took / 10 - 1e3 * work,
        5,
        lower_is_better=True,
        unit=" ms",
        detail=f"{took:.0f} s in all; a bare fit takes {1e3 * work:.2f} ms",
    )
    for command in "list", "status":
        took, _, _ = timing.qrun(command, store=store)
        timing.report(f"qrun {command}", took, 3, lower_is_better=True, unit=" s")


def search():
    winner = "-o", timing.SCRATCH / "best.toml", "--json"
    every_link = setting('sweep.model.links={every="arbitrary", count=[1, 2]}')
    took, _, output = timing.qrun("search", "--data", MNIST, *every_link, *winner)
    best = json.loads(output)["results"][0]

    # Every candidate costs the same, so five of them stand for all 325.
    five_links = setting("sweep.model.links=[[0,5], [1,6], [2,7], [3,8], [4,9]]")
    _, _, output = timing.qrun("submit", "--data", MNIST, *five_links, "--json")
    sample = json.loads(output)
    timing.report(
        "The winner of 325", 100 * best["accuracy"], 96.54, unit="%", detail=str(best["point"])
    )
    timing.report(
        "The exhaustive time over the search's",
        325 * sample["seconds"]["total"] / 5 / took,
        10,
        30,
        detail=f"{took:.0f} s",
    )

    data = "--data", MNIST, *setting("data.train_rows=4000")
    took, _, _ = timing.qrun(
        "search", *data, "--layout", "grid:2x5", "--max-two-qubit", 30, *winner
    )
    timing.report("A search on a 10-qubit layout with 4,000 rows", took, 40, 10, True, " s")


def fronts():
    """The fronts that a search finds, and the paper's schemes as Qiskit's level 3 compiles them."""
    from qcompile import compile_circuit, reservoir_circuit, search

    schemes = [{"links": links} for links in ("none", "boundary:1", "boundary:2", "parallel")]
    schemes.append({"modules": [10]})
    for layout in "heavyhex:5", "grid:6x6", "linked:2x5:2":
        started = time.perf_counter()
        record = search(None, {"data.source": MNIST, "run.layout": layout})
        print(f"{layout}, {time.perf_counter() - started:.0f} s")
        for result in record.results:
            gates = result["cost"]["two_qubit"]
            print(f"  {gates} gates, {100 * result['accuracy']:.2f}%: {result['point']}")
        qiskit_gates = {
            str(scheme): compile_circuit(reservoir_circuit(**scheme), layout).qiskit.two_qubit
            for scheme in schemes
        }
        print("  Qiskit:", qiskit_gates, flush=True)


if __name__ == "__main__":
    timing.main(workers=workers, small_points=small_points, search=search, fronts=fronts)
