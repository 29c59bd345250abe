"""What `predict` says of rows that are unlike the training rows."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from sklearn.datasets import load_iris
from tables import saved

import qcompile

IRIS = load_iris()
X = pd.DataFrame(IRIS.data, columns=list("abcd"))
Y = IRIS.target_names[IRIS.target]


def trained(table=None, header=True):
    table = X.assign(kind=Y) if table is None else table
    source = saved(table.to_csv(index=False, header=header))
    return qcompile.submit({"data.source": source, "model.modules": [2, 2]})


def predicted(record, table, header=False):
    return qcompile.predict(record, saved(table.to_csv(index=False, header=header), "new.csv"))


def after(ids, table):
    return table.assign(first=ids)[["first", *table]]


def test_rows_far_outside_the_training_range_are_reported(qrun):
    record = trained()
    assert not predicted(record, X * 1.1, header=True).notes
    in_millimetres = X.assign(b=X["b"].mask(X.index >= 140, X["b"] * 10))
    said = qrun("predict", "last", saved(in_millimetres, "new.csv"))
    assert "10 of 150 rows lie far outside the training range" in said.stderr
    assert "data row 141, 'b' is 31," in said.stderr
    assert len(said.stdout.splitlines()) == 150
    with pytest.warns(UserWarning, match="10 of 150 rows lie far outside"):
        record.model.predict(in_millimetres)


def test_a_record_without_ranges_is_judged_by_its_scaling():
    shutil.copytree(ROOT / "tests/records/format-1/store", "old")
    record = qcompile.load_run("523e75d11a4c", "old")
    assert not predicted(record, X).notes
    assert "150 of 150 rows lie far outside" in predicted(record, X * 10).notes[0]


@pytest.mark.parametrize("header", [True, False])
def test_an_id_in_front_does_not_shift_the_columns(header):
    record = trained(header=header)
    labels = predicted(record, X).labels
    assert (labels == Y).mean() > 0.9
    for ids in np.arange(150), np.arange(150) * 7919 % 10007, [f"s{row}" for row in range(150)]:
        for table in X, X.assign(kind=Y), X[:3]:
            found = predicted(record, after(ids[-len(table) :], table))
            assert found.labels.tolist() == labels[: len(table)].tolist()
            assert "column 1 looks like an index or id" in found.notes[0]
    with pytest.warns(UserWarning, match="column 1 looks like an index or id"):
        assert (record.model.predict(pd.DataFrame(after(X.index, X).values)) == labels).all()


@pytest.mark.parametrize("header", [True, False])
def test_a_file_without_a_header_may_end_in_a_column_that_was_left_out(header):
    table = X.assign(kind=Y, note=np.arange(150))
    source = saved(table.to_csv(index=False, header=header))
    headless = saved(table.to_csv(index=False, header=False), "test.csv")
    settings = {
        "data.source": source,
        "data.test_source": headless,
        "data.label": 5,
        "model.modules": [2, 2],
    }
    record = qcompile.submit(settings)
    assert record.results[0]["accuracy"] > 0.9
    assert (predicted(record, table).labels == predicted(record, X).labels).all()
    shutil.rmtree(record.store.root / "encodings")
    assert qcompile.resume(record.id).results[0]["accuracy"] == record.results[0]["accuracy"]


@pytest.mark.filterwarnings("error")
def test_a_model_that_is_fitted_again_judges_rows_by_its_new_range():
    model = trained().model.fit(X * 10, Y)
    assert model.score(X * 10, Y) > 0.9
    with pytest.warns(UserWarning, match="150 of 150 rows lie far outside"):
        model.predict(X * 100)


def test_a_whole_first_feature_is_not_taken_for_an_id():
    record = trained()
    found = predicted(record, pd.DataFrame([[5, 3.4, 1.5, 0.2, 0], [7, 3.0, 6.0, 2.2, 2]]))
    assert found.labels.tolist() == ["setosa", "virginica"]
    assert not found.notes


def test_an_id_in_the_place_of_a_feature_is_refused():
    with pytest.raises(
        qcompile.InputError, match="column 1 looks like an index or id, which leaves 3 columns"
    ):
        predicted(trained(), after(X.index, X.drop(columns="d")))


def test_guarded_labels_and_ids_go_round(qrun):
    trained(X.assign(kind=np.array(["'+1", "'-1", "0"])[IRIS.target]))
    new = saved(X[:2].assign(id=["'-a", "'-b"]), "new.csv")
    assert qcompile.predict("last", new).rows() == [
        {"label": "+1", "id": "-a"},
        {"label": "+1", "id": "-b"},
    ]
    qrun("predict", "last", new, "--ids", "-o", "labels.csv")
    assert Path("labels.csv").read_text() == "label,id\n'+1,'-a\n'+1,'-b\n"


@pytest.mark.parametrize("odd", ["", "c"])
def test_a_blank_or_repeated_heading_does_not_hide_swapped_columns(odd):
    table = X.set_axis(["a", "b", "c", odd], axis=1)
    record = trained(table.assign(kind=Y))
    assert record.data[0]["columns"] == ["a", "b", "c", odd or "4"]
    assert (predicted(record, table, header=True).labels == Y).mean() > 0.9
    with pytest.raises(qcompile.InputError, match="column 'b' in the place of 'a'"):
        predicted(record, table.iloc[:, [1, 0, 2, 3]], header=True)


def test_a_missing_column_is_named():
    with pytest.raises(qcompile.InputError, match="lacks the column 'b', which the model needs"):
        trained().model.predict(X.drop(columns="b"))


@pytest.mark.parametrize(("decimal", "thousands"), [".,", ",."])
def test_the_runs_decimal_mark_settles_new_numbers_with_two_readings(decimal, thousands):
    typed = (X * 1000).map(lambda value: f"{value:,.0f}".replace(",", thousands))
    source = saved(typed.assign(kind=Y).to_csv(index=False, sep=";"))
    record = qcompile.submit(
        {"data.source": source, "data.decimal": decimal, "model.modules": [2, 2]}
    )
    found = qcompile.predict(record, saved(typed[-3:].to_csv(index=False, sep=";"), "new.csv"))
    assert (found.labels.tolist(), found.notes) == (["virginica"] * 3, [])
