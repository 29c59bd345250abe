import numpy as np

from qcompile.learn.choice import train_readout
from qcompile.learn.classification import Classification
from qcompile.learn.controls import without_reservoir
from qcompile.learn.training import Schedule


def test_a_slow_readout_outgrows_its_random_start_on_one_feature_and_few_rows():
    codes = np.arange(60) % 2
    values = (codes + 0.1 * np.random.default_rng(0).random(60)).astype(np.float32)[:, None]
    labels = Classification.of_labels(codes[:40], codes[40:])
    trained = train_readout(
        ["slow-softmax"], without_reservoir(values), labels, Schedule(runs=50, epochs=40)
    )
    assert trained.evaluation.eta == 1
