import numpy as np
import pytest
from helpers import statevector_outcomes
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from qcompile import (
    InputError,
    ReservoirClassifier,
    ReservoirFeatures,
    SoftmaxReadout,
    reservoir_circuit,
)


@pytest.mark.parametrize("estimator", [ReservoirClassifier, ReservoirFeatures, SoftmaxReadout])
def test_scikit_learns_checks(estimator):
    check_estimator(estimator(), on_skip=None)


def test_features_are_the_outcomes_of_the_scaled_components_repeated_to_fill_the_angles():
    X = load_iris().data
    values = MinMaxScaler().fit_transform(PCA(4).fit_transform(X))[
        :5, [0, 1, 2, 3, 0, 1, 2, 3, 0, 1]
    ]
    expected = statevector_outcomes(reservoir_circuit([3, 2]), values)
    np.testing.assert_allclose(
        ReservoirFeatures([3, 2]).fit(X).transform(X[:5]), expected, atol=1e-6
    )


def test_the_classifier_is_its_features_and_the_readout():
    X, y = load_digits(return_X_y=True)
    features = ReservoirFeatures([3, 3]).fit(X[:1400])
    readout = SoftmaxReadout().fit(
        features.transform(X[:1400]), y[:1400], (features.transform(X[1400:]), y[1400:])
    )
    for backend in "native", "aer":
        classifier = ReservoirClassifier([3, 3], backend=backend).fit(
            X[:1400], y[:1400], (X[1400:], y[1400:])
        )
        assert classifier.eta_ == pytest.approx(readout.eta_, abs=1e-3)
    assert readout.eta_ > 0.85


def test_pipelines_and_grid_search():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(
        StandardScaler(), ReservoirFeatures([2, 2]), StandardScaler(), LogisticRegression()
    )
    assert cross_val_score(pipeline, X, y).mean() > 0.9
    search = GridSearchCV(
        ReservoirClassifier([2, 2]), {"epochs": [1, 100], "links": ["none", "parallel"]}
    ).fit(X, y)
    assert search.best_params_["epochs"] == 100
    assert search.best_score_ > 0.9


def test_features_that_cannot_fit_are_refused_at_once():
    with pytest.raises(InputError, match="150 rows on 40 qubits would need 330 TB"):
        ReservoirClassifier([20, 20]).fit(*load_iris(return_X_y=True))
