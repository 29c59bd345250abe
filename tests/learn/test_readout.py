import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_digits, make_classification
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from qcompile import SoftmaxReadout, machine
from qcompile.learn import softmax_kernels
from qcompile.learn.projection import Projection
from qcompile.learn.softmax import SoftmaxTraining, default_rate
from qcompile.learn.standardize import Standardizer, chunks_of


def plain_epoch(features, labels, order, batch, rate, weights, bias, squares):
    """Keras's Adagrad on a mean cross-entropy, in float64."""
    for rows in np.split(order, range(batch, len(order), batch)):
        probabilities = softmax(features[rows] @ weights.T + bias, axis=1)
        errors = (probabilities - np.eye(len(bias))[labels[rows]]) / len(rows)
        gradients = errors.T @ features[rows], errors.sum(0)
        for values, gradient, square in zip((weights, bias), gradients, squares, strict=True):
            square += gradient**2
            values -= rate * gradient / np.sqrt(square + 1e-7)


@pytest.mark.parametrize(
    ("rows", "width", "classes", "batch"),
    [(250, 20, 3, 100), (203, 1100, 10, 37), (5, 64, 2, 100), (90, 1, 13, 1), (30, 4200, 7, 10)],
)
def test_the_kernel_equals_plain_adagrad(rows, width, classes, batch, monkeypatch):
    monkeypatch.setattr(softmax_kernels, "shuffle", lambda order, stream: None)
    rng = np.random.default_rng(rows)
    raw, labels = rng.normal(size=(rows, width)), rng.integers(classes, size=rows)
    packed = Standardizer.fit(chunks_of(raw), np.ones(rows, bool)).pack(raw)
    features = packed.view(np.float16)[:, :width].astype(float)
    np.testing.assert_allclose(features, StandardScaler().fit_transform(raw), rtol=1e-3, atol=1e-6)
    run = SoftmaxTraining(width, classes, batch, 0.05, rng)
    weights, bias = run.layer.weights[:classes, :width].astype(float), np.zeros(classes)
    assert np.abs(weights).max() <= np.sqrt(6 / (width + classes))
    squares = [np.full_like(weights, 0.1), np.full_like(bias, 0.1)]
    for _ in range(3):
        order = rng.permutation(rows)
        run.epoch(packed, order, labels)
        plain_epoch(features, labels, order, batch, 0.05, weights, bias, squares)
    np.testing.assert_allclose(run.layer.weights[:classes, :width], weights, atol=2e-5)
    np.testing.assert_allclose(run.layer.scores(packed), features @ weights.T + bias, atol=2e-4)


def test_packed_features_round_as_numpy_does():
    # All normal float16 values up to 1,024.
    halves = np.arange(0x400, 0x6400, dtype=np.uint16).view(np.float16).astype(float)
    ties = (halves[1:] + halves[:-1]) / 2
    values = np.concatenate([[0], halves, -halves, ties, -ties, ties * 1.00001])[None]
    packed = Standardizer(np.zeros(values.size), np.ones(values.size)).pack(values)
    np.testing.assert_array_equal(
        packed.view(np.float16)[:, : values.size], values.astype(np.float16)
    )


def test_the_shuffle_is_uniform():
    firsts = []
    for stream in np.random.default_rng(0).integers(2**63, size=4000, dtype=np.uint64):
        order = np.arange(4)
        softmax_kernels.shuffle(order, stream)
        firsts.append(order[0])
    assert np.abs(np.bincount(firsts) - 1000).max() < 100


def test_the_rate_is_the_papers_at_its_sizes():
    assert (default_rate(2**10), default_rate(2**15)) == pytest.approx((0.05, 0.002))


def test_eta_is_the_mean_over_the_window_and_held_out_rows_steer_nothing():
    X, y = make_classification(
        600, n_informative=6, n_classes=3, weights=[0.7, 0.2], random_state=0
    )
    train, test = (X[:400], y[:400]), (X[400:], y[400:])
    ends = [SoftmaxReadout(epochs=epochs).fit(*train).predict(test[0]) for epochs in (4, 5, 6)]
    readout = SoftmaxReadout(runs=1, epochs=6, window=3).fit(*train, eval_set=test)
    assert readout.eta_ == pytest.approx(np.mean([end == test[1] for end in ends]))
    assert readout.balanced_accuracy_ == pytest.approx(
        np.mean([balanced_accuracy_score(test[1], end) for end in ends])
    )
    np.testing.assert_array_equal(readout.predict(test[0]), ends[-1])
    assert SoftmaxReadout(epochs=3).fit(*train, eval_set=test).eta_spread_ > 0


def test_constant_features_and_wild_test_values_give_no_nan():
    X, y = make_classification(200, random_state=0)
    X = np.hstack([X, np.zeros((200, 1)), np.full((200, 1), 0.1)])
    readout = SoftmaxReadout().fit(X, y)
    assert readout.score(X, y) > 0.9
    assert np.isfinite(readout.predict_proba(X * 1e20 + 1)).all()


def test_a_class_that_training_never_saw_counts_as_wrong():
    X, y = np.array([[0.0], [1.0]] * 20), np.array(["a", "b"] * 20)
    assert SoftmaxReadout().fit(X, y, eval_set=(X[:4], ["a", "b", "a", "c"])).eta_ == 0.75


def test_threads_and_disk_change_nothing(monkeypatch):
    X, y = make_classification(3000, 500, random_state=0)
    usual = SoftmaxReadout(epochs=4).fit(X, y, eval_set=(X, y))
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)
    monkeypatch.setattr(machine, "fits_in_memory", lambda size: False)
    assert isinstance(machine.large_empty((2, 2), np.uint16, "a test"), np.memmap)
    other = SoftmaxReadout(epochs=4).fit(X, y, eval_set=(X, y))
    np.testing.assert_array_equal(other.predict_proba(X), usual.predict_proba(X))
    assert other.eta_ == usual.eta_


@pytest.mark.parametrize(
    ("rows", "kind", "count"), [(1500, float, 20), (1500, np.uint8, 6), (40, float, 20)]
)
def test_the_projection_is_scikit_learns_pca_and_min_max(rows, kind, count):
    X = load_digits().data
    pca = PCA(count, svd_solver="full").fit(X[:rows])
    expected = (
        MinMaxScaler(clip=True).fit(pca.transform(X[:rows])).transform(pca.transform(X[1500:]))
    )
    projection, _ = Projection.fit(X[:rows].astype(kind), count)
    np.testing.assert_allclose(
        projection.scaled(projection.components(X[1500:].astype(kind))), expected, atol=1e-4
    )


def test_directions_without_variance_are_not_blown_up():
    X = np.random.default_rng(0).normal(size=(50, 2))
    assert len(Projection.fit(np.hstack([X, X @ [[1], [2]], np.ones((50, 1))]), 4)[0].axes) == 2
