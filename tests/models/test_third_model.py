"""A kind of model that the package knows nothing of, defined here and run like its own."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.datasets import load_iris
from sklearn.neighbors import NearestCentroid

import qcompile
from qcompile.learn.classification import metrics_of
from qcompile.learn.estimator import CircuitClassifier
from qcompile.learn.inputs import InputMap
from qcompile.models.base import Model
from qcompile.models.kinds import ModelKind, model_kinds
from qcompile.models.results import Analysis
from qcompile.models.settings import ModelSettings
from qcompile.settings import Count


class CentroidSettings(ModelSettings):
    width: Count = 2
    turn: float = 2.0


class CentroidClassifier(CircuitClassifier):
    """A row gets the class whose mean distribution of outcomes is nearest to its own."""

    def __init__(self, width=2, turn=2.0, backend="native", layout=None, shots=None, seed=0):
        self._keep_arguments(locals())

    def build_circuit(self):
        circuit = QuantumCircuit(self.width)
        for qubit, value in enumerate(ParameterVector("x", self.width)):
            circuit.ry(self.turn * value, qubit)
        circuit.cx(0, 1)
        circuit.measure_all()
        return circuit

    def job_for(self, data):
        projected = data.projected(self.width)
        values = InputMap(projected.projection, self.width).values(projected.components)
        return self._job(self.build_circuit(), values, self.seed)

    def fit(self, X, y=None, eval_set=None):
        data = self._training_data(X, y, eval_set)
        task = data.task
        distributions = self.job_for(data).array()
        training = distributions[task.training]
        targets = task.targets[task.training]
        centroids = [training[targets == each].mean(axis=0) for each in range(len(task.classes))]
        self.restore(data.projected(self.width).projection, np.array(centroids), task.classes)
        self.held_out_scores_ = self._nearness(distributions[task.held_out])
        return self

    def restore(self, projection, centroids, classes):
        self.centroids_ = centroids
        self._keep_fitted(self.build_circuit(), InputMap(projection, self.width), classes)
        return self

    def component_scores(self, components, seed):
        job = self._job(self.circuit_, self.input_map_.values(components), seed)
        return self._nearness(job.array())

    def _nearness(self, distributions):
        return -((distributions[:, None] - self.centroids_) ** 2).sum(axis=2)


class CentroidModel(Model):
    def make_estimator(self, backend):
        model = self.settings.model
        run = self.settings.run
        return CentroidClassifier(model.width, model.turn, backend, None, run.shots, run.seed)

    @cached_property
    def circuit(self):
        return self.estimator.build_circuit()

    @property
    def component_count(self):
        return self.settings.model.width

    @cached_property
    def job(self):
        return self.estimator.job_for(self.data)

    def analyse(self, counted_rows=None):
        fitted = self.fit(counted_rows)
        task = self.facts.task
        predictions = fitted.held_out_scores_.argmax(axis=1)
        metrics = metrics_of(predictions, task.held_out_targets)
        result = metrics._asdict() | {"spread": 0.0, "model_accuracy": metrics.accuracy}
        arrays = {
            "classes": fitted.classes_,
            "centroids": fitted.centroids_,
            "predictions": predictions,
            "tested": np.arange(len(predictions)),
            "job_rows": task.held_out,
        }
        return Analysis(result, {}, arrays)

    def restore(self, stored, backend):
        arrays = stored.arrays
        estimator = self.make_estimator(backend)
        return estimator.restore(stored.projection, arrays["centroids"], arrays["classes"])


CENTROID = ModelKind("centroid", lambda: CentroidModel, CentroidSettings)
SPEC = {"data.source": "iris", "model.kind": "centroid"}
IRIS = load_iris()


@pytest.fixture(autouse=True)
def third_kind(monkeypatch):
    monkeypatch.setitem(model_kinds(), "centroid", CENTROID)


def test_a_submit_gives_what_scikit_learn_does_on_the_same_outcomes():
    point = qcompile.submit(SPEC).point()
    outcomes = qcompile.execute(point.acquisition.circuit(), point.acquisition.values())
    reference = NearestCentroid().fit(outcomes[:120], point.rows["train_labels"])
    np.testing.assert_array_equal(point.predictions, reference.predict(outcomes[120:]))
    assert point.result["accuracy"] == np.mean(point.predictions == point.truth) > 0.6
    assert point.result["cost"]["two_qubit"] == 1


def test_a_point_is_fitted_by_the_estimators_own_fit(monkeypatch):
    monkeypatch.delattr(CentroidClassifier, "fit")
    with pytest.raises(AttributeError, match="fit"):
        qcompile.submit(SPEC)


def test_its_keys_are_checked_like_any_others(qrun):
    assert "model.width cannot be 0" in qrun.refusal(
        "submit", model__kind="centroid", model__width=0
    )
    assert "set model.kind=centroid" in qrun.refusal("submit", model__turn=1)
    assert "set model.kind=reservoir" in qrun.refusal("submit", model__kind="centroid", model__rx=1)


def test_a_sweep_with_another_kind_is_exported_searched_and_reported(qrun):
    cases = [{"model.turn": turn} for turn in (0.5, 1.0, 2.0)] + [{"model.kind": "reservoir"}]
    sweep = {"model.modules": [2, 1], "sweep.cases": cases}
    record = qcompile.submit(SPEC, sweep)
    assert record.state == "done"
    assert len({point.analysis["acquisition"] for point in record.points}) == 4

    qrun("export", record.id, "-o", "sweep.csv")
    assert pd.read_csv("sweep.csv")["model.turn"].tolist() == [0.5, 1.0, 2.0, 2.0]
    page = qcompile.write_report(record, "sweep.html").path.read_text()
    assert "Accuracy against model.turn" in page and "Confusion matrix" in page
    assert qcompile.search(SPEC, sweep).results[0]["validation_accuracy"] > 0.6


def test_a_noisy_run_is_planned_compared_and_predicts(qrun):
    noisy = SPEC | {"run.backend": "native:manila", "run.shots": 300}
    assert qcompile.plan(noisy)["executions"] == 150 * 300
    record = qcompile.submit(noisy)
    assert (record.counts.sum(axis=1) == 300).all()

    comparison = qcompile.compare(qcompile.submit(SPEC), record)
    assert comparison["pairs"][0]["distance"] > comparison["pairs"][0]["shot_noise_distance"]
    steps = [step["step"] for step in comparison["losses"][0]["steps"]]
    assert steps == ["exact", "shots", "noise model"]
    assert "lost accuracy" in qrun("compare", record.id).stdout

    labels = qcompile.predict(record, "iris").labels
    assert np.mean(labels == IRIS.target_names[IRIS.target]) > 0.6
    qrun("report", record.id, "-o", "noisy.html")
    assert "manila" in Path("noisy.html").read_text()


def test_a_device_is_paid_once(mock):
    paid = SPEC | {"run.backend": "ibm:manila", "run.shots": 50}
    record = qcompile.submit(paid, budget=60)
    assert sum(job["executions"] for job in mock.jobs) == 150 * 50
    jobs = len(mock.jobs)
    assert qcompile.submit(paid).results == record.results and len(mock.jobs) == jobs
