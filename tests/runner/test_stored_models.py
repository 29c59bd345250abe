from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_wine

import qcompile

WINE = load_wine(as_frame=True)
X, Y = WINE.data, WINE.target
TABLE = X.assign(**{"Sample ID": [f"{row * 7 % 178:04}" for row in X.index]})
SPEC = {"data.source": "wine.csv", "model.modules": [2, 2]}


@pytest.fixture
def record(store):
    TABLE.assign(kind=Y).to_csv("wine.csv", index=False)
    return qcompile.submit(SPEC)


@pytest.mark.parametrize("standardize", [True, False])
def test_a_model_matches_a_frames_columns_by_name(record, standardize):
    model = qcompile.submit(SPEC, {"data.standardize": standardize}).model
    labels = model.predict(X.to_numpy())
    assert (labels == Y).mean() > (0.9 if standardize else 0.6)
    for frame in (
        X,
        X[X.columns[::-1]],
        TABLE,
        X.rename(columns=str.upper),
        X.astype(object),
        pd.DataFrame(X.values),
    ):
        assert (model.predict(frame) == labels).all()
    with pytest.raises(qcompile.InputError, match="lacks the column 'ash'"):
        model.predict(X.drop(columns="ash"))
    with pytest.raises(qcompile.InputError, match="row 2, column 'alcohol': the value is missing"):
        model.predict(X.drop(index=2).reindex(X.index))


def test_predictions_can_be_joined_to_their_rows(record, qrun):
    TABLE[::-1].to_csv("ids.csv", index=False), X[:3].to_csv("plain.csv", index=False)
    qrun("predict", "last", "ids.csv", "-o", "labels.csv", "--ids")
    found = pd.read_csv("labels.csv", dtype={"Sample ID": str})
    assert list(found) == ["label", "Sample ID"]
    joined = TABLE.assign(kind=Y).merge(found, on="Sample ID")
    assert len(joined) == 178 and (joined["label"] == joined["kind"]).mean() > 0.9
    qrun("predict", "last", "plain.csv", "-o", "labels.csv", "--ids")
    assert Path("labels.csv").read_text() == "label,row\n0,1\n0,2\n0,3\n"
    qrun("predict", "last", "plain.csv", "-o", "labels.csv")
    assert Path("labels.csv").read_text() == "label\n0\n0\n0\n"
    assert qrun("predict", "last", "plain.csv").stdout == "0\n0\n0\n"


def test_the_commands_from_python(record):
    assert qcompile.plan(SPEC, {"run.shots": 10})["executions"] == 1780
    [pair] = qcompile.compare(record, f"{record.id[:6]}:0")["pairs"]
    assert (pair["rows"], pair["agreement"], pair["difference"]) == (36, 1, 0)
    assert (qcompile.predict(record.point(), Path("wine.csv")).labels == Y).mean() > 0.9
    report = qcompile.write_report()
    assert report.path == Path(f"report-{record.id}.html") and record.id in report.path.read_text()
    assert list(report.folder.glob("*.csv"))
