"""What a store from 0.2.0 gives a later release: all that was paid for, and nothing wrong."""

import json
from contextlib import contextmanager

import pytest
from helpers import round_encodings_differently

import qcompile
from qcompile import InputError, RunError
from qcompile.models.variational.fits import Fit
from qcompile.models.variational.oqmd import OQMDClassifier
from qcompile.runner import point, prepared_run

OQMD = {
    "data.source": "iris",
    "model.kind": "oqmd",
    "train.optimizer": "COBYLA",
    "train.iterations": 30,
}
SCORED = {"run.backend": "ibm:manila", "run.shots": 40}
TRAINED = {
    "train.backend": "ibm:manila",
    "train.shots": 20,
    "train.optimizer": "SPSA",
    "train.iterations": 3,
}
DIVERGING = {"train.optimizer": "SPSA", "train.iterations": 15}
KEPT = "the weights are kept from an earlier release"


@pytest.fixture
def earlier_release(monkeypatch, store):
    """Inside it, runs are trained, named and stored as 0.2.0 did."""

    @contextmanager
    def inside():
        with monkeypatch.context() as patch:
            patch.setattr(OQMDClassifier, "trains_in_rounds", lambda self: False)
            patch.setattr(Fit, "has_diverged", False)
            for module in point, prepared_run:
                patch.setattr(module, "__version__", "0.2.0")
            yield
        for path in store.glob("runs/*/manifest.json"):
            manifest = json.loads(path.read_text())
            del manifest["begun_by"]
            path.write_text(json.dumps(manifest))

    return inside


def weights_key(record):
    return record.point().details["weights"]


def has_note(record):
    return any(KEPT in note for note in record.manifest["notes"])


@pytest.mark.parametrize(
    ("settings", "is_renamed"),
    [({}, True), ({"model.decoder": "modulo"}, False), ({"train.optimizer": "CG"}, False)],
)
def test_only_fits_in_rounds_have_a_new_key(earlier_release, settings, is_renamed):
    with earlier_release():
        earlier = weights_key(qcompile.submit(OQMD, settings))
    assert (weights_key(qcompile.submit(OQMD, settings)) != earlier) == is_renamed


def test_diverged_fits_stay_with_their_own_run(earlier_release):
    with earlier_release():
        earlier = qcompile.submit(OQMD, DIVERGING)
        results = earlier.results
    assert results[0]["loss"] > 10
    for _ in range(2):
        resumed = qcompile.resume(earlier.id)
        assert resumed.results == results and has_note(resumed)
        record = qcompile.submit(OQMD, DIVERGING)
        assert record.results[0]["loss"] < 0.5 and not has_note(record)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_workers_keep_a_resumed_runs_fits(earlier_release):
    with earlier_release():
        earlier = qcompile.submit(OQMD, {"sweep.run.seed": [0, 1]})
        results = earlier.results
    assert qcompile.resume(earlier.id, workers=2).results == results


@pytest.mark.parametrize(
    "settings",
    [SCORED, TRAINED | {"train.optimizer": "COBYLA"}],
    ids=["scored on a device", "trained on a device"],
)
def test_paid_weights_are_found_by_a_resume_and_by_a_new_submit(earlier_release, mock, settings):
    with earlier_release():
        earlier = qcompile.submit(OQMD, settings, budget=100)
        key = weights_key(earlier)
    jobs = len(mock.jobs)
    for record in qcompile.submit(OQMD, settings), qcompile.resume(earlier.id):
        assert record.state == "done" and weights_key(record) == key and has_note(record)
    assert len(mock.jobs) == jobs


def test_weights_that_cost_nothing_are_trained_anew_for_a_device(earlier_release, mock):
    with earlier_release():
        earlier = weights_key(qcompile.submit(OQMD))
    assert weights_key(qcompile.submit(OQMD, SCORED, budget=100)) != earlier


def test_training_on_a_device_goes_on_where_it_was(earlier_release, mock):
    with earlier_release():
        earlier = qcompile.submit(OQMD, TRAINED | {"train.penalty": 0}, budget=100, detach=True)
    assert (earlier.state, len(mock.jobs)) == ("waiting", 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fit, "has_diverged", False)  # Three steps without rounds may end anywhere.
        assert qcompile.resume(earlier.id).state == "done"
    assert [job["executions"] for job in mock.jobs] == [2 * 120 * 20] * 3


def test_paid_weights_that_diverged_are_neither_used_nor_bought_again(earlier_release, mock):
    with earlier_release():
        qcompile.submit(OQMD, DIVERGING | SCORED, budget=100)
    with pytest.raises(InputError, match=r"QPU time was paid.*another run\.seed"):
        qcompile.submit(OQMD, DIVERGING | SCORED, budget=100)
    assert len(mock.jobs) == 1


def test_a_resume_under_a_new_release_still_refuses_to_pay_twice(
    earlier_release, mock, store, monkeypatch
):
    with earlier_release():
        earlier = qcompile.submit(
            {"data.source": "iris", "model.modules": [2, 1]}, SCORED, budget=100
        )
    next(store.glob("encodings/*")).unlink()
    round_encodings_differently(monkeypatch)
    with pytest.raises(RunError, match="were paid for"):
        qcompile.resume(earlier.id)
    assert len(mock.jobs) == 1


def test_controls_are_trained_again(earlier_release, store):
    spec = {"data.source": "iris", "model.modules": [2, 1], "train.epochs": 5, "controls.pca": True}
    with earlier_release():
        earlier = qcompile.submit(spec)
        [control] = earlier.results[0]["controls"]
    [path] = store.glob("analyses/*.json")
    analysis = json.loads(path.read_text())
    analysis["result"]["controls"][0]["accuracy"] = 0.0
    path.write_text(json.dumps(analysis))
    for record in qcompile.submit(spec), qcompile.resume(earlier.id):
        assert record.results[0]["controls"] == [control]
