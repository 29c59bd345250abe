import numpy as np
from sklearn.datasets import load_digits

from qcompile import compile_circuit, load_run, reservoir_circuit

SMALL = {"model__modules": "[3,3]", "train__epochs": 20}


def test_the_front_fits_the_budget_and_the_winners_spec_repeats_it(qrun):
    output = qrun.json(
        "search", "--layout", "line:6", "--max-two-qubit", 9, "-o", "best.toml", **SMALL
    )
    gates, scores = (
        [read(result) for result in output["results"]]
        for read in (lambda r: r["cost"]["two_qubit"], lambda r: r["validation_accuracy"])
    )
    assert len(gates) > 1 and gates == sorted(set(gates), reverse=True) and gates[0] <= 9
    assert scores == sorted(scores, reverse=True)
    [again] = qrun.json("submit", "best.toml")["results"]
    assert (again["accuracy"], again["cost"]) == (
        output["results"][0]["accuracy"],
        output["results"][0]["cost"],
    )
    assert load_run(output["id"]).model.score(*load_digits(return_X_y=True)) > 0.85


def test_test_labels_do_not_change_what_is_picked(qrun):
    X, y = load_digits(return_X_y=True)
    outputs = []
    for labels in y[1200:], np.roll(y[1200:], 1):
        np.savez("rows.npz", X_train=X[:1200], y_train=y[:1200], X_test=X[1200:], y_test=labels)
        outputs.append(qrun.json("search", "--data", "rows.npz", **SMALL)["results"])
    assert [
        [(result["point"], result["validation_accuracy"]) for result in results]
        for results in outputs[:1]
    ] * 2 == [
        [(result["point"], result["validation_accuracy"]) for result in results]
        for results in outputs
    ]
    assert outputs[0][0]["accuracy"] > 0.7 > 0.3 > outputs[1][0]["accuracy"]


def test_a_budget_that_nothing_fits_names_the_cheapest(qrun):
    cheapest = compile_circuit(reservoir_circuit([4, 4], links="none"), "ring:8").cost.two_qubit
    assert f"the cheapest takes {cheapest}" in qrun.refusal(
        "search", "--layout", "ring:8", "--max-two-qubit", 3, model__modules="[4,4]"
    )


def test_oqmd_rungs_and_codes(qrun):
    results = qrun.json(
        "search",
        "--data",
        "iris",
        "--max-two-qubit",
        9,
        model__kind="oqmd",
        model__decoder="modulo",
        train__iterations=40,
    )["results"]
    assert 3 <= results[0]["cost"]["two_qubit"] <= 9 and results[-1]["cost"]["two_qubit"] == 0
    assert results[0]["accuracy"] > results[-1]["accuracy"]


def test_under_noise_gates_stop_paying(qrun, tmp_path):
    (tmp_path / "awful.toml").write_text('layout = "ring:4"\nerrors = {two_qubit = 0.7}')
    options = (
        "--backend",
        "awful.toml",
        "--shots",
        200,
        "--set",
        'sweep.model.links=["none", "parallel"]',
    )
    results = qrun.json("search", *options, model__modules="[2,2]", train__readout="softmax")[
        "results"
    ]
    assert [result["point"] for result in results] == [{"model.links": "none"}]


def test_a_search_never_uses_a_real_device(qrun):
    assert "never on a real device" in qrun.refusal("search", "--backend", "ibm:torino")
