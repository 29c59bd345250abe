import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK
from sklearn.datasets import load_digits, load_wine

from qcompile import execute, load_run
from qcompile.learn.linear import LinearTrainer


def wine_file(path, **changes):
    wine = load_wine(as_frame=True)
    table = wine.data.assign(**{"kind": np.array(["=1+1", "[bold]b", "c"])[wine.target]} | changes)
    table.to_csv(path, index=False)
    return table


def test_the_default_job_is_stored_listed_and_reloaded(qrun, store):
    output = qrun.json("submit")
    [result] = output["results"]
    assert (output["state"], result["point"], result["cost"]["two_qubit"]) == ("done", {}, 25)
    assert result["accuracy"] > 0.95
    assert f"{100 * result['accuracy']:.2f}%" in qrun("submit").stdout
    assert [run["id"] for run in qrun.json("list")["runs"]] == [output["id"]]
    record = load_run(store / "runs" / output["id"])
    assert record.results == output["results"]
    X, y = load_digits(return_X_y=True)
    test_rows = record.point().rows["test_ids"]
    assert record.model.score(X[test_rows], y[test_rows]) == result["model_accuracy"]
    assert {path.suffix for path in store.rglob("*.*")} <= {".json", ".npz", ".qpy", ".lock"}


def test_the_same_submit_trains_nothing_and_a_new_readout_takes_no_shots(qrun, store, monkeypatch):
    first = qrun.json("submit", "--shots", 64, **QUICK)
    chunks = {path: path.stat().st_mtime_ns for path in store.glob("acquisitions/*/counts/*")}
    assert (
        qrun.json("submit", "--shots", 64, train__rate=0.01, **QUICK)["results"] != first["results"]
    )
    assert chunks == {
        path: path.stat().st_mtime_ns for path in store.glob("acquisitions/*/counts/*")
    }
    monkeypatch.delattr(LinearTrainer, "fit")
    assert qrun.json("submit", "--shots", 64, **QUICK) == first


def test_a_records_counts_are_those_of_its_circuit(qrun):
    point = load_run(qrun.json("submit", "--shots", 64, "--seed", 3, **QUICK)["id"]).point()
    expected = execute(point.acquisition.circuit(), point.acquisition.values(), shots=64, seed=3)
    np.testing.assert_array_equal(point.counts.toarray(), expected * 64)


def test_predict_applies_the_stored_preprocessing_and_returns_the_users_labels(qrun, tmp_path):
    table = wine_file("wine.csv")
    output = qrun.json("submit", "--data", "wine.csv", model__modules="[2,2]")
    held_out = table.iloc[load_run(output["id"]).point().rows["test_ids"]]
    held_out[held_out.columns[-2::-1]].to_csv("new.csv", index=False)
    labels = qrun("predict", output["id"][:6], "new.csv").stdout.splitlines()
    assert np.mean(labels == held_out["kind"]) == output["results"][0]["model_accuracy"] > 0.85
    qrun("predict", "last", "new.csv", "-o", "labels.csv")
    assert set(pd.read_csv("labels.csv")["label"]) == {"'=1+1", "[bold]b", "c"}
    assert "overwrite" in qrun.refusal("predict", "last", "new.csv", "-o", "new.csv")


def test_controls_and_entropy(qrun):
    def result(**settings):
        return qrun.json("submit", "--controls", model__entropy="true", **QUICK | settings)[
            "results"
        ][0]

    linked = result(controls__pca="[4, 30]")
    assert [(row["control"], row["features"]) for row in linked["controls"]] == [
        ("pca", 4),
        ("pca", 30),
        ("fourier", 16),
    ]
    assert linked["controls"][0]["accuracy"] + 0.1 < linked["controls"][1]["accuracy"]
    assert 0.5 < linked["entropy"] < 2
    assert result(model__theta_c="pi/2")["entropy"] == pytest.approx(0, abs=1e-9)
    apart = result(model__modules="[2,2,2]", model__links="parallel:1000")["entropy_by_module"]
    assert [round(module["entropy"], 6) > 0 for module in apart] == [True, True, False]


def cut_off_idx(folder):
    folder.mkdir()
    header = bytes([0, 0, 8, 3]) + np.array([10, 28, 28], ">u4").tobytes()
    (folder / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(header + bytes(100)))
    (folder / "train-labels-idx1-ubyte").write_bytes(b"")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--data", "nan.csv"], "nan.csv, row 2, column 'ash': the value is missing"),
        (["--set", "model.links=[[0, 12]]"], "names qubit 12"),
        (["--set", "model.link=none"], "unknown key 'model.link': did you mean 'model.links'?"),
        (["--set", "shots=10"], "or 'run.shots'?"),
        (["--set", "model.theta_c=nan"], "model.theta_c cannot be nan"),
        (["--set", "model.modules=[5,0]"], "model.modules cannot be 0"),
        (["--set", "model.modules=[25,25]"], "would need"),
        (["--data", "idx"], "is cut off"),
        (["--data", "one.csv"], "one class only"),
        (["--data", "irsi"], "did you mean 'iris'?"),
        (["--backend", "aerr"], "did you mean 'aer'?"),
        (["missing.toml"], "cannot read missing.toml"),
        (["typo.toml"], "unknown key 'modle.links': did you mean 'model.links'?"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_record(qrun, store, tmp_path, arguments, cause):
    wine_file("nan.csv", ash=np.nan)
    wine_file("one.csv", kind="red")
    cut_off_idx(tmp_path / "idx")
    (tmp_path / "typo.toml").write_text('[modle]\nlinks = "none"')
    assert cause in qrun.refusal("submit", *arguments)
    assert not store.exists()


def test_a_spec_finds_its_data_beside_itself(qrun, tmp_path):
    (tmp_path / "study").mkdir()
    wine_file(tmp_path / "study" / "wine.csv")
    (tmp_path / "study" / "a.toml").write_bytes(
        b'\xef\xbb\xbf[data]\r\nsource = "wine.csv"\r\n[model]\r\nmodules = [2, 1]\r\n'
    )
    assert qrun.json("submit", "study/a.toml")["results"][0]["cost"]["parameters"] == 6


def test_help_imports_nothing_heavy_and_json_stands_alone():
    code = (
        "import sys, qrun.main, qrun.commands; "
        "assert not {'numpy', 'qiskit', 'rich', 'pydantic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    done = subprocess.run(
        [sys.executable, "-m", "qrun", "submit", "--data", "iris", "--json"],
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout)["results"][0]["accuracy"] > 0.85
    assert b"Training the readout" in done.stderr


@pytest.mark.parametrize(
    ("variable", "links", "eta"),
    [("QRUN_TEST_MNIST", "boundary:1", 96.02), ("QRUN_TEST_FASHION_MNIST", "boundary:2", 85.93)],
)
def test_the_papers_accuracy(qrun, needs, variable, links, eta):
    [result] = qrun.json(
        "submit", "--data", needs(variable), model__links=links, model__entropy="true"
    )["results"]
    assert 100 * result["accuracy"] == pytest.approx(eta, abs=0.15)
    if links == "boundary:1":
        assert result["entropy"] == pytest.approx(0.73, abs=0.03)


@pytest.mark.parametrize(
    ("error", "size"),
    [
        (MemoryError(), "no size given"),
        (MemoryError("cannot allocate 9 GiB"), "cannot allocate 9 GiB"),
    ],
)
def test_running_out_of_memory_gets_one_line(qrun, monkeypatch, error, size):
    def submit(*arguments, **options):
        raise error

    monkeypatch.setattr("qcompile.runner.submit.submit", submit)
    said = qrun("submit", status=1).stderr
    assert said == f"Error: out of memory ({size}): use fewer rows or qubits\n"
