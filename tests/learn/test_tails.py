from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import qcompile
from qcompile.learn.projection import Projection
from qcompile.learn.tails import Tails

DRAWS = np.random.default_rng(0).normal(size=(4, 1500, 6))
NORMAL = DRAWS[0]


def with_cells(normal, value, rows):
    features = normal.copy()
    features[:rows, 0] = value
    return features


SPOILERS = {
    "one 9999": lambda normal: with_cells(normal, 9999, 2),
    "a fill value": lambda normal: with_cells(normal, 9.97e36, 3),
    "some -999": lambda normal: with_cells(normal, -999, 20),
    "log-normal": lambda normal: np.exp(2 * normal),
    "heavy on both sides": lambda normal: np.sinh(3 * normal),
}


def accuracy_by_spec(normal, spoil, settings):
    labels = normal[:, 0] + normal[:, 1] ** 2 - normal[:, 2] > 1
    pd.DataFrame(spoil(normal)).add_prefix("x").assign(kind=labels).to_csv("rows.csv", index=False)
    spec = {"data.source": "rows.csv", "data.label": "kind", "data.test_size": 500}
    return qcompile.submit(spec, settings).results[0]["accuracy"]


@pytest.mark.parametrize(
    "settings",
    [
        {"model.modules": [3, 3]},
        {"model.modules": [3, 3], "data.standardize": False},
        {"model.kind": "oqmd"},
    ],
    ids=["reservoir", "unstandardised", "oqmd"],
)
def test_outliers_and_heavy_tails_cost_little_accuracy(settings):
    """Independent columns have arbitrary principal axes, so single draws differ by a few points."""
    clean = np.mean([accuracy_by_spec(normal, np.asarray, settings) for normal in DRAWS])
    assert clean > 0.85
    for name, spoil in SPOILERS.items():
        spoiled = np.mean([accuracy_by_spec(normal, spoil, settings) for normal in DRAWS])
        assert spoiled > clean - 0.06, name


def test_a_scaler_before_the_estimator_does_not_hide_the_column_from_pca():
    features = with_cells(NORMAL, 9999, 1)
    features[:, 3:] = features[:, 1:2] + 0.3 * features[:, 3:]
    labels = NORMAL[:, 0] > 0
    model = make_pipeline(StandardScaler(), qcompile.OQMDClassifier(qubits=3)).fit(
        features[:1000], labels[:1000]
    )
    assert model.score(features[1000:], labels[1000:]) > 0.95


def test_a_stored_model_draws_in_the_tails_of_new_rows():
    features = SPOILERS["log-normal"](NORMAL)
    accuracy_by_spec(NORMAL, SPOILERS["log-normal"], {"model.modules": [3, 3]})
    point = qcompile.load_run("last").point()
    np.testing.assert_array_equal(
        point.model.predict(features[point.rows["test_ids"]]), point.predictions
    )


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_ordinary_tables_get_plain_pca_and_min_max(name):
    features = getattr(datasets, f"load_{name}")().data
    projection, components = Projection.fit(features, 4)
    expected = MinMaxScaler().fit_transform(PCA(4, svd_solver="full").fit_transform(features))
    np.testing.assert_allclose(projection.scaled(components), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_the_map_keeps_each_columns_order_and_ties_and_leaves_no_long_tail(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(40, 6000))
    values = rng.standard_cauchy((rows, 4))
    is_filled = rng.random((rows, 4)) < [1, 1, 0.6, 0.4]
    features = (values * is_filled).round(1)
    features[0] = 1e6
    mapped = Tails.fit(features).drawn_in(features)
    for before, after in zip(features.T, mapped.T, strict=True):
        order = np.argsort(before)
        assert (np.diff(after[order]) >= 0).all()
        assert len(set(zip(before, after, strict=True))) == len(set(before))
        assert np.ptp(after) < 14 * after.std()


@pytest.mark.parametrize("share", [0.15, 0.3])
def test_a_common_code_costs_no_more_than_the_values_that_it_hides(share):
    hidden = np.random.default_rng(1).random(NORMAL.shape) < share

    def accuracy(code):
        spoil = partial(np.where, hidden, code)
        return np.mean(
            [accuracy_by_spec(normal, spoil, {"model.modules": [3, 3]}) for normal in DRAWS]
        )

    assert accuracy(-999) > accuracy(-4) - 0.03
