import re
import shutil

import numpy as np
from helpers import QUICK, ROOT
from tables import dataset_of, measurements, saved

import qcompile
from qcompile.data.dataset import load_dataset
from qcompile.data.settings import DataSettings
from qcompile.report.data_tables import data_tables
from qcompile.runner.facts import facts_of

TABLE = measurements(100).assign(PassengerId=range(100), kind=["<b>"] * 70 + ["[no]"] * 30)
SMALL = {"model.modules": [2, 2], "train.epochs": 1, "train.window": 1, "train.runs": 1}


def facts_shown(record):
    return dict(data_tables(record)[0].cells())


def test_submit_shows_what_it_learned_from(qrun):
    arguments = ("submit", "--data", saved(TABLE))
    printed = re.sub(" +", " ", qrun(*arguments, **QUICK).stdout)
    for line in (
        "label column kind",
        "classes (rows) 2: <b> (70), [no] (30)",
        "columns used 3: a, b, c",
        "columns left out 1: PassengerId",
        "guessing scores 70.00% on the test rows",
    ):
        assert line in printed
    [data] = qrun.json(*arguments, **QUICK)["data"]
    assert data["classes"][1] == {"label": "[no]", "train_rows": 24, "test_rows": 6}
    assert (data["label"], data["columns"], data["left_out"]) == (
        "kind",
        ["a", "b", "c"],
        ["PassengerId"],
    )
    assert "2: &lt;b&gt; (70), [no] (30)" in qcompile.write_report().path.read_text()


def test_the_guess_comes_from_training_rows_and_is_scored_on_test_rows():
    test = measurements(10, seed=1).assign(kind=["<b>"] * 2 + ["[no]"] * 7 + ["new"])
    [data] = qcompile.submit(
        SMALL, {"data.source": saved(TABLE), "data.test_source": saved(test, "test.csv")}
    ).data
    assert (data["commonest_class"], data["commonest_class_accuracy"]) == ("<b>", 0.2)
    assert data["classes"][-1] == {"label": "new", "train_rows": 0, "test_rows": 1}


def test_many_columns_and_classes_take_one_line_each():
    table = measurements(500, columns=[f"p{number}" for number in range(784)])
    facts = facts_shown(
        qcompile.submit(SMALL, {"data.source": saved(table.assign(kind=np.arange(500) % 100))})
    )
    assert facts["columns used"] == "784: p0, p1, p2, p3, …, p782, p783"
    assert facts["classes (rows)"] == "100: 0 (5), 1 (5), 2 (5), 3 (5), …, 98 (5), 99 (5)"


def test_a_sweep_shows_only_what_differs_for_each_point():
    sweep = {"data.train_rows": [30, 60], "data.seed": [0, 1]}
    common, by_point = data_tables(qcompile.submit(SMALL | {"data.source": "iris", "sweep": sweep}))
    assert by_point.columns == ["points", "classes (rows)", "rows"]
    assert [row["points"] for row in by_point.rows] == ["0, 1", "2, 3"]
    assert by_point.rows[1]["rows"] == "60 for training, 30 for testing"
    assert dict(common.cells())["guessing scores"].startswith("33.33%")


def test_a_record_of_the_first_release_is_summarised_and_keeps_its_key():
    shutil.copytree(ROOT / "tests/records/format-1/store", "old")
    record = qcompile.load_run("523e75d11a4c", "old")
    assert (
        facts_shown(record)["classes (rows)"] == "3: setosa (50), versicolor (50), virginica (50)"
    )
    assert [facts_of(load_dataset(DataSettings(source="iris"))).key] == record.manifest["data"]


def test_a_table_with_an_id_keeps_the_key_that_the_first_release_gave_it():
    rows = [f"{row},{row * 37 % 41 / 4},{'ab'[row % 2]}\n" for row in range(40)]
    assert facts_of(dataset_of("id,x,kind\n" + "".join(rows))).key == "b9da5cf493caacd9041832ac"
