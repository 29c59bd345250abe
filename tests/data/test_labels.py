from collections import Counter

import numpy as np
import pytest
from tables import dataset_of, measurements, rows_of, saved

from qcompile import InputError
from qcompile.report.csv_text import csv_text


def with_labels(labels, seed=0):
    return measurements(len(labels), seed).assign(kind=labels)


@pytest.mark.parametrize(
    ("typed", "classes"),
    [
        (["1", "1,000", "10", "10,000"], ["1", "1,000", "10", "10,000"]),
        (["1", "1.000"], ["1", "1.000"]),
        (["1,000", "2,000"], ["1,000", "2,000"]),
        (["0.000", "1.000", "2.000"], [0, 1, 2]),
    ],
)
def test_labels_in_thousands_stay_apart(typed, classes):
    assert rows_of(with_labels(typed)).labels.tolist() == classes


def test_exported_text_comes_back_as_it_was():
    labels = ["+1", "-1", "=a", "@b", "'s-Hertogenbosch"]
    rows = rows_of(csv_text({"-log p": 0.5, "+/-": label} for label in labels))
    assert rows.labels.tolist() == labels
    assert (rows.schema.columns, rows.schema.label_name) == (["-log p"], "+/-")


@pytest.mark.parametrize(
    ("typed", "classes"),
    [
        ({"yes": 9, "Yes": 8, "YES": 1, "No": 7, "no": 6}, {"yes": 18, "No": 13}),
        ({"Y": 40, "y": 1, "N": 30}, {"Y": 41, "N": 30}),
        ({"été": 3, "ÉTÉ": 2, "hiver": 4}, {"été": 5, "hiver": 4}),
    ],
)
def test_one_word_in_several_cases_is_one_class(typed, classes):
    rows = rows_of(with_labels(list(Counter(typed).elements())))
    assert Counter(rows.labels.tolist()) == classes
    assert f"is read as {next(iter(classes))!r}" in rows.notes[0]


@pytest.mark.parametrize(
    "typed",
    [
        {"a": 9, "A": 9, "b": 20, "B": 1, "space": 5},
        {"AA": 30, "Aa": 20, "aa": 1, "BB": 5},
        {"AaBb": 9, "AABB": 4, "aabb": 4, "none": 3},
        {"Polish": 5, "polish": 5},
    ],
)
def test_codes_whose_case_matters_stay_apart_with_a_word(typed):
    rows = rows_of(with_labels(list(Counter(typed).elements())))
    assert Counter(rows.labels.tolist()) == typed
    assert "kept apart" in rows.cautions[0]


@pytest.mark.parametrize(
    ("training", "test", "read"),
    [
        (["cat", "dog"], ["Cat", "DOG"], ["cat", "dog"]),
        (["m", "f"], ["M", "F"], ["m", "f"]),
        (["a", "A", "b"], ["A", "a", "B"], ["A", "a", "B"]),
    ],
)
def test_a_test_file_takes_the_training_files_spelling(training, test, read):
    dataset = dataset_of(
        with_labels(training * 3), test_source=saved(with_labels(test, 1), "test.csv")
    )
    assert dataset.test.labels.tolist() == read


def passengers(first):
    """The first column follows the age. The last follows nothing."""
    table = measurements(300, columns=["age", "fare"])
    table.insert(0, first, (table["age"] > 0).astype(int))
    return table.assign(children=np.random.default_rng(1).integers(4, size=300))


@pytest.mark.parametrize("name", ["survived", "q7"])
def test_a_label_in_the_first_column_is_not_passed_over(name):
    table = passengers(name)
    with pytest.raises(
        InputError, match=rf"last column, 'children'.*column '{name}' looks like it.*data\.label"
    ):
        rows_of(table)
    assert rows_of(table, label=name).labels.tolist() == table[name].tolist()
    assert rows_of(table, label="children").labels.tolist() == table["children"].tolist()
    with pytest.raises(InputError, match="column 1 looks like it"):
        rows_of(table.to_csv(header=False, index=False))


@pytest.mark.parametrize("first", ["adult", "diagnosis"])
def test_a_last_column_that_can_be_learned_is_the_label(first):
    table = passengers(first)
    labels = (table["fare"].abs() > 0.7).astype(int)  # Its classes have the same means.
    table.loc[::8, first] = 0
    assert rows_of(table.assign(children=labels)).labels.tolist() == labels.tolist()


def test_a_diagnosis_in_front_of_text_that_nothing_predicts():
    table = passengers("diagnosis")
    with pytest.raises(InputError, match="'diagnosis' looks like it"):
        rows_of(table.assign(children="site " + table["children"].astype(str)))


def test_a_last_column_of_measurements_points_to_the_key():
    with pytest.raises(InputError, match=r"as a measurement would.*data\.label=1"):
        dataset_of(measurements(50))
