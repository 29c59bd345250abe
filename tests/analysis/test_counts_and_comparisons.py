import re

import numpy as np
import pytest
from helpers import QUICK
from sklearn.datasets import load_digits

from qcompile import ReservoirClassifier, load_run
from qcompile.learn import network


def test_auto_chooses_on_validation_rows_alone_and_beats_the_papers_readout_on_counts():
    X, y = load_digits(return_X_y=True)
    fits = [
        ReservoirClassifier(shots=100, runs=1).fit(X[:1400], y[:1400], (X[1400:], labels))
        for labels in (y[1400:], y[:397])
    ]
    assert fits[0].trained_.validation == fits[1].trained_.validation
    assert (
        fits[0].readout_kind_
        == max(fits[0].trained_.validation, key=fits[0].trained_.validation.get)
        == "network"
    )
    assert (
        fits[0].eta_
        > ReservoirClassifier(shots=100, runs=1, readout="softmax")
        .fit(X[:1400], y[:1400], (X[1400:], y[1400:]))
        .eta_
        + 0.03
    )


def test_the_network_learns_what_no_line_separates():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2000, 2)).astype(np.float32)
    labels, run = (
        (points.prod(axis=1) > 0).astype(int),
        network._Run(np.zeros(2, np.float32), 2, 30 * 8, rng),
    )
    for _ in range(30):
        run.epoch(points, np.arange(1800), labels)
    assert (run.scores(points, np.arange(1800, 2000)).argmax(axis=1) == labels[1800:]).mean() > 0.95


def test_a_noisy_run_says_what_it_chose_and_predicts_under_its_own_noise(qrun):
    settings = {"model__modules": "[3,2]", "train__mitigate": "true", "train__runs": 1}
    printed = qrun("submit", "--backend", "native:manila", **settings).stdout
    [result] = (record := load_run("last")).results
    assert f"The {result['readout']} readout was chosen on validation rows" in printed
    assert result["accuracy"] > 0.85 and result["shots"] == 1024
    margin = 1.96 * np.sqrt(
        result["accuracy"] * (1 - result["accuracy"]) / 360
    )  # the normal one, on 360 test rows
    assert result["interval"] == pytest.approx(
        [result["accuracy"] - margin, result["accuracy"] + margin], abs=0.012
    )
    X, y = load_digits(return_X_y=True)
    rows = record.point().rows["test_ids"]
    assert record.model.score(X[rows], y[rows]) == pytest.approx(result["model_accuracy"], abs=0.06)
    assert (record.model.predict(X[rows]) != record.point().predictions).any()


def test_a_layout_changes_the_cost_and_not_the_result(qrun):
    plain, compiled = (
        qrun.json("submit", *layout, **QUICK | {"model__modules": "[3,3]"})["results"][0]
        for layout in ([], ["--layout", "line:6"])
    )
    assert compiled["accuracy"] == pytest.approx(plain["accuracy"], abs=0.003)
    assert compiled["written_cost"] == plain["cost"]
    assert (
        compiled["cost"]["two_qubit"]
        == qrun.json("compile", "--layout", "line:6", model__modules="[3,3]")["layouts"][0]["cost"][
            "two_qubit"
        ]
    )


def test_compare(qrun):
    settings = QUICK | {"train__readout": "softmax"}
    changes = {}, {"run__shots": 30}, {"model__modules": "[3,2]", "data__test_rows": 100}
    exact, sampled, other = (qrun.json("submit", **settings | more)["id"] for more in changes)
    found = qrun.json("compare", exact, sampled, other, "--html", "comparison.html")
    first, second = (load_run(run).point() for run in (exact, sampled))
    shots, wider = found["pairs"]
    assert shots["difference"] == pytest.approx(
        second.result["model_accuracy"] - first.result["model_accuracy"]
    )
    assert shots["interval"][1] < 0 and shots["agreement"] == np.mean(
        first.predictions == second.predictions
    )
    assert shots["distance"] == pytest.approx(shots["shot_noise_distance"], rel=0.08)
    assert (wider["rows"], wider["distance"]) == (100, None)
    assert "different data" in qrun.refusal(
        "compare", exact, qrun.json("submit", "--data", "iris", **QUICK)["id"]
    )


def test_the_steps_of_a_loss_name_their_readout_and_have_intervals(qrun):
    run = qrun.json(
        "submit", "--data", "iris", "--backend", "native:manila", train__readout="softmax", **QUICK
    )["id"]
    found = qrun.json("compare", run)
    [loss] = found["losses"]
    assert (loss["readout"], loss["test_rows"]) == ("softmax", 30)
    assert loss["steps"][-1]["accuracy_interval"] == found["runs"][0]["interval"]
    assert re.search(r"^exact +softmax ", qrun("compare", run).stdout, re.MULTILINE)


def test_oqmd_through_the_whole_pipeline(qrun):
    output = qrun.json(
        "submit",
        "--data",
        "iris",
        "--backend",
        "aer:manila",
        model__kind="oqmd",
        model__ansatz_reps=1,
        train__seeds=3,
    )
    [result], fits = output["results"], load_run(output["id"]).to_frame(fits=True)
    assert result["accuracy"] == pytest.approx(fits["accuracy"].mean())
    assert result["model_accuracy"] == fits["accuracy"][fits["loss"].idxmin()] > 0.8
    assert [step["step"] for step in qrun.json("compare", output["id"])["losses"][0]["steps"]] == [
        "exact",
        "shots",
        "noise model",
    ]
    assert qrun.json("predict", output["id"], "iris")["labels"][:3] == ["setosa"] * 3
    assert (
        qrun.json("stats", output["id"], "--by", "seed")["groups"][2]["mean"] == fits["accuracy"][2]
    )


def test_plan_prices_a_device_with_no_account_and_proposes_a_split(qrun):
    options = (
        "plan",
        "--backend",
        "native:torino",
        "--set",
        "model.modules=[3,2]",
        "--set",
        "train.epochs=30",
    )
    plan = qrun.json(*options, "--budget", 30)
    assert (plan["jobs"], plan["executions"]) == (10, 1797 * 1024) and 0.7 < plan["fidelity"] < 1
    assert plan["qpu_seconds"] == pytest.approx(10 * 3 + 1797 * 1024 * 262e-6, rel=0.03)
    proposal = plan["advice"]["proposal"]
    best = max(plan["advice"]["trials"], key=lambda trial: trial["validation_accuracy"])
    assert proposal["validation_accuracy"] >= best["interval"][0] > 0.3  # Guessing scores 0.1.
    assert proposal["settings"]["data.train_rows"] >= best["settings"]["data.train_rows"]
    assert (
        20
        < qrun.json(
            *options, *(f"--set={key}={value}" for key, value in proposal["settings"].items())
        )["qpu_seconds"]
        <= 30
    )
