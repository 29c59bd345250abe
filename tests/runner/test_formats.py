"""Stores of both record formats. `tests/store/test_bad_days.py` opens and resumes each run."""

import json
import shutil

import pytest
from helpers import ROOT
from sklearn.datasets import load_iris

import qcompile
from qcompile.runner.record import stored_runs
from qcompile.store import files

RECORDS = ROOT / "tests" / "records"


def test_a_reader_of_format_1_refuses_a_new_run(monkeypatch):
    record = qcompile.submit({"data.source": "iris", "model.modules": [2, 1], "train.epochs": 5})
    monkeypatch.setattr(files, "FORMAT", 1)
    with pytest.raises(qcompile.InputError, match=r"record format 2.*upgrade"):
        qcompile.load_run(record.id)


def test_a_stored_tail_map_is_applied(store):
    shutil.copytree(RECORDS / "format-2" / "store", store)
    iris = load_iris()
    for record in stored_runs():
        encoding = record.store.read_arrays(
            "encodings", f"{record.point().analysis['encoding']}.npz"
        )
        assert 2 in encoding["tail_columns"]
        assert record.model.score(iris.data, iris.target_names[iris.target]) > 0.9


def test_a_store_of_format_1_predicts_compares_reports_and_takes_new_runs(qrun, store):
    shutil.copytree(RECORDS / "format-1" / "store", store)
    expected = json.loads((RECORDS / "format-1" / "expected.json").read_text())
    noisy = next(record for record in stored_runs() if record.spec["run"]["shots"])
    acquisitions = sorted((store / "acquisitions").iterdir())

    new = qcompile.submit(noisy.spec)
    assert new.id not in expected and new.point().acquisition.key == noisy.point().acquisition.key
    assert sorted((store / "acquisitions").iterdir()) == acquisitions
    assert {record.id for record in stored_runs()} == {new.id, *expected}
    for run, stored in expected.items():
        assert qcompile.load_run(run).results == stored["results"]
        [pair] = qrun.json("compare", f"{run}:0", new.id)["pairs"]
        assert pair["rows"] == 30 and pair["agreement"] > 0.85
        assert (qcompile.predict(f"{run}:0", "iris").labels == stored["labels"]).mean() > 0.97
        assert run in qcompile.write_report(run).path.read_text()
