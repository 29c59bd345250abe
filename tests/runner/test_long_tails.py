"""Tail maps in stored runs: what they rename, and what a run from before them keeps."""

import numpy as np
import pytest
from tables import measurements, saved

import qcompile
from qcompile.runner import facts

SPEC = {"data.source": "rows.csv", "model.modules": [2, 1], "train.epochs": 30, "controls.pca": 2}


def write_table(outlier, **options):
    table = measurements(300)
    table["kind"] = np.where(table["b"] > 0, "high", "low")
    if outlier:
        table.loc[:2, "b"] *= 9999
    table.to_csv("rows.csv", index=False, **options)


def submit_without_tail_maps(monkeypatch, overrides=None):
    with monkeypatch.context() as patch:
        patch.setattr(facts, "long_tailed_columns", lambda features: np.zeros(0, int))
        return qcompile.submit(SPEC, overrides)


def tail_notes(notes):
    return [note for note in notes if "long tails" in note]


def links(record):
    return [record.point().analysis[name] for name in ("data", "encoding", "acquisition")]


@pytest.mark.parametrize(("outlier", "shared"), [(False, 3), (True, 0)], ids=["clean", "outlier"])
def test_keys_are_those_of_release_0_2_unless_tails_are_mapped(outlier, shared):
    released = {
        False: {"a9dffc103dc66e4b3d04a1d0", "a9cbe7b6a2f096f99c51c59b", "630dad22ebbc75ac8adb1436"},
        True: {"e751489ae09df12375e00fe3", "c00e91e3154e88090ed40da5", "32096aa1be43af597044c423"},
    }
    write_table(outlier)
    assert len(set(links(qcompile.submit(SPEC))) & released[outlier]) == shared


@pytest.mark.parametrize("model", [{}, {"model.kind": "oqmd"}], ids=["reservoir", "oqmd"])
def test_a_new_submit_takes_nothing_from_a_run_without_tail_maps(monkeypatch, model):
    write_table(outlier=True)
    unset = {"model.modules": [5, 5], "train.epochs": 100, "controls.pca": False} if model else {}
    earlier = submit_without_tail_maps(monkeypatch, unset | model)
    record = qcompile.submit(SPEC, unset | model)
    assert record.results == qcompile.submit(SPEC, unset | model, store="empty").results
    assert record.results[0]["accuracy"] > 0.9
    assert record.results[0]["accuracy"] > earlier.results[0]["accuracy"] + 0.1


@pytest.mark.parametrize(
    "lost", [["analyses"], ["encodings"], ["analyses", "encodings", "data"]], ids="+".join
)
def test_a_run_without_tail_maps_resumes_without_them(monkeypatch, store, lost):
    write_table(outlier=True)
    earlier = submit_without_tail_maps(monkeypatch)
    expected = links(earlier), earlier.results
    qcompile.submit(SPEC)
    for folder in lost:
        for path in (store / folder).iterdir():
            path.unlink()
    resumed = qcompile.resume(earlier.id)
    assert (links(resumed), resumed.results) == expected
    assert not tail_notes(resumed.manifest["notes"])


@pytest.mark.parametrize(("header", "name"), [(True, "'b'"), (False, "2")])
def test_a_note_names_the_mapped_column(header, name):
    write_table(outlier=True, header=header)
    [note] = tail_notes(qcompile.submit(SPEC).manifest["notes"])
    assert note.endswith(f"in column {name}")


def test_a_note_lists_only_the_first_of_many_columns():
    table = np.exp(2 * measurements(300, columns="abcdefghijkl")).assign(kind=["x", "y"] * 150)
    [note] = tail_notes(qcompile.plan(SPEC, {"data.source": saved(table)})["notes"])
    assert note.endswith("in columns 'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j' and 2 more")
