"""Sweeps on workers, many small points, and searches."""

import timing  # isort: skip

import json
import tempfile
import time

import numpy as np
from distributed import LocalCluster

MNIST = timing.data_folder()


def workers():
    sweep = (
        "submit",
        "--data",
        MNIST,
        "--set",
        "data.train_rows=15000",
        "--set",
        'sweep.model.links={every="parallel"}',
        "--set",
        'sweep.model.theta_c=["pi/4", "pi/8"]',
    )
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

    store, (X, y) = tempfile.mkdtemp(dir=timing.SCRATCH), load_iris(return_X_y=True)
    small = (
        "--data",
        "iris",
        "--set",
        "model.modules=[2,2]",
        "--set",
        "train.epochs=1",
        "--set",
        "train.runs=1",
    )
    took = timing.qrun(
        "submit",
        *small,
        "--set",
        "sweep.model.theta_c={stop=1.0, count=10000}",
        "--workers",
        1,
        "--json",
        store=store,
    )[0]
    work = timing.seconds(
        lambda: ReservoirClassifier([2, 2], epochs=1, runs=1).fit(
            X[:120], y[:120], (X[120:], y[120:])
        ),
        50,
    )
    timing.report(
        "Overhead a point, of 10,000",
        took / 10 - 1e3 * work,
        5,
        lower_is_better=True,
        unit=" ms",
        detail=f"{took:.0f} s in all; a bare fit takes {1e3 * work:.2f} ms",
    )
    for command in "list", "status":
        timing.report(
            f"qrun {command}",
            timing.qrun(command, store=store)[0],
            3,
            lower_is_better=True,
            unit=" s",
        )


def search():
    winner = "-o", timing.SCRATCH / "best.toml", "--json"
    took, _, output = timing.qrun(
        "search",
        "--data",
        MNIST,
        "--set",
        'sweep.model.links={every="arbitrary", count=[1, 2]}',
        *winner,
    )
    best = json.loads(output)["results"][0]
    # Every candidate costs the same, so five of them stand for all 325.
    sample = json.loads(
        timing.qrun(
            "submit",
            "--data",
            MNIST,
            "--set",
            "sweep.model.links=[[0,5], [1,6], [2,7], [3,8], [4,9]]",
            "--json",
        )[2]
    )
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
    took = timing.qrun(
        "search",
        "--data",
        MNIST,
        "--set",
        "data.train_rows=4000",
        "--layout",
        "grid:2x5",
        "--max-two-qubit",
        30,
        *winner,
    )[0]
    timing.report("A search on a 10-qubit layout with 4,000 rows", took, 40, 10, True, " s")


def fronts():
    """The fronts that a search finds, and the paper's schemes as Qiskit's level 3 compiles them."""
    from qcompile import compile_circuit, reservoir_circuit, search

    for layout in "heavyhex:5", "grid:6x6", "linked:2x5:2":
        started, record = (
            time.perf_counter(),
            search(None, {"data.source": MNIST, "run.layout": layout}),
        )
        print(f"{layout}, {time.perf_counter() - started:.0f} s")
        for result in record.results:
            print(
                f"  {result['cost']['two_qubit']} gates, {100 * result['accuracy']:.2f}%: {result['point']}"
            )
        schemes = [
            {"links": links} for links in ("none", "boundary:1", "boundary:2", "parallel")
        ] + [{"modules": [10]}]
        print(
            "  Qiskit:",
            {
                str(scheme): compile_circuit(reservoir_circuit(**scheme), layout).qiskit.two_qubit
                for scheme in schemes
            },
            flush=True,
        )


if __name__ == "__main__":
    timing.main(workers=workers, small_points=small_points, search=search, fronts=fronts)
