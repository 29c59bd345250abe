import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from tables import dataset_of, measurements, saved

import qcompile
from qcompile.data.dataset import load_dataset
from qcompile.data.settings import DataSettings
from qcompile.runner.facts import facts_of


def copied(seed, distinct=100, most=6):
    """Rows with random labels, each there once or more, shuffled."""
    generator = np.random.default_rng(seed)
    table = measurements(distinct, seed).assign(kind=generator.choice(["p", "q", "r"], distinct))
    return table.loc[
        generator.permutation(table.index.repeat(generator.integers(1, most + 1, distinct)))
    ]


def patterns(features):
    return set(map(tuple, features.tolist()))


def assert_split_as_by_scikit_learn(dataset, labels, seed=42):
    test_rows = train_test_split(
        np.arange(len(labels)), test_size=0.2, stratify=labels, random_state=seed
    )[1]
    assert dataset.test.ids.tolist() == test_rows.tolist()
    assert not dataset.notes


@pytest.mark.parametrize("seed", range(6))
def test_copies_stay_on_one_side_of_a_fair_split(seed):
    table = copied(seed)
    dataset = dataset_of(table, seed=seed)
    assert not patterns(dataset.train.features) & patterns(dataset.test.features)
    assert sorted([*dataset.train.ids, *dataset.test.ids]) == list(range(len(table)))
    for name, size in table["kind"].value_counts().items():
        assert abs((dataset.test.labels == name).sum() - 0.2 * size) <= 7
    assert dataset.notes[0].startswith(f"{len(table) - 100} of {len(table)} rows are copies")


def test_a_single_copy_among_measurements_is_found():
    table = copied(0, distinct=30, most=1)
    table = pd.concat([table, table[:1]])
    for seed in range(15):
        test_rows = dataset_of(table, seed=seed).test.ids
        assert (0 in test_rows) == (30 in test_rows)


def test_many_copies_of_two_measurements_are_found():
    dataset = dataset_of(copied(0, distinct=30, most=60).drop(columns="c"))
    assert not patterns(dataset.train.features) & patterns(dataset.test.features)


def test_copied_images_stay_on_one_side():
    images = np.random.default_rng(0).integers(256, size=(40, 5, 5), dtype=np.uint8)
    np.savez("images.npz", X=np.tile(images, (3, 1, 1)), y=np.arange(120) % 2)
    dataset = load_dataset(DataSettings(source="images.npz"))
    assert len(dataset.test.ids) == 24
    assert not set(dataset.train.ids % 40) & set(dataset.test.ids % 40)


def test_random_labels_score_no_better_than_guessing():
    record = qcompile.submit(
        {"data.source": saved(copied(0, distinct=60, most=12)), "model.modules": [3, 3]}
    )
    assert record.results[0]["accuracy"] < 0.65


def test_the_natural_pair_in_iris_changes_no_split():
    for seed in range(10):
        assert_split_as_by_scikit_learn(
            load_dataset(DataSettings(source="iris", seed=seed)), load_iris().target, seed
        )


def repeating_by_nature():
    generator = np.random.default_rng(0)
    bits = np.tile(list(itertools.product([0, 1], repeat=2)), (25, 1))
    party = generator.integers(2, size=400)
    votes = party[:, None] ^ (generator.random((400, 16)) < 0.1)
    return {
        "xor": (bits, bits[:, 0] ^ bits[:, 1]),
        "xor with redundant columns": (np.tile(bits, 6), bits[:, 0] ^ bits[:, 1]),
        "votes": (votes, party),
        "coarse measurements": (load_iris().data[:, 2:], load_iris().target),
    }


@pytest.mark.parametrize("name", repeating_by_nature())
def test_rows_that_repeat_by_nature_are_split_like_any_others(name):
    features, labels = repeating_by_nature()[name]
    assert len(patterns(features)) < 0.9 * len(features)
    assert_split_as_by_scikit_learn(
        dataset_of(pd.DataFrame(features).add_prefix("x").assign(y=labels)), labels
    )


def test_validation_rows_have_no_copy_among_the_rows_that_train():
    dataset = dataset_of(copied(0), train_rows=200)
    task = facts_of(dataset).task
    rows = np.concatenate([task.training[::-1], task.held_out])
    renumbered = task.of_rows(task.training[::-1], task.held_out)
    held_out = []
    for fold in range(5):
        validation = renumbered.for_validation(0.2, 1000, fold)
        training, scored = (
            dataset.train.features[rows[part]]
            for part in (validation.training, validation.held_out)
        )
        assert not patterns(training) & patterns(scored)
        assert 25 < len(scored) < 55
        held_out += validation.held_out.tolist()
    assert len(set(held_out)) == len(held_out)


def test_an_estimator_picks_its_readout_on_rows_that_it_has_not_seen():
    table = copied(0, distinct=60, most=12)
    model = qcompile.ReservoirClassifier([3, 3], shots=2000, runs=1).fit(
        table[["a", "b", "c"]], table["kind"]
    )
    assert max(model.trained_.validation.values()) < 0.7


def test_a_test_file_that_repeats_training_rows_is_kept_and_reported():
    training = copied(0, most=1)
    test = pd.concat([training[:7], copied(1, distinct=13, most=1)])
    facts = facts_of(dataset_of(training, test_source=saved(test, "test.csv")))
    assert facts.description["test_rows"] == 20
    assert facts.description["notes"][0].startswith("7 of the 20 test rows repeat a training row")
