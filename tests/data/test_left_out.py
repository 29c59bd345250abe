"""Ids, and columns that repeat the label."""

import numpy as np
import pandas as pd
import pytest
from tables import measurements, rows_of

from qcompile import InputError

ROWS = 90
GENERATOR = np.random.default_rng(0)
CODES = GENERATOR.integers(3, size=ROWS)
NAMES = np.array(["ash", "elm", "oak"])[CODES]
SCATTERED = GENERATOR.choice(10**6, ROWS, replace=False)
COUNTS = GENERATOR.poisson(30, ROWS)
FRACTIONS = GENERATOR.gamma(2, 10, ROWS).round(2)
TABLE = measurements(ROWS)


@pytest.mark.parametrize("file", ["rows.csv", "rows.xlsx"])
@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("PassengerId", SCATTERED, True),
        ("ID number", np.repeat(SCATTERED[::2], 2), True),
        ("customerID", [f"{number}-AB" for number in SCATTERED], True),
        ("customerid", SCATTERED, True),
        ("id", [f"{number:,}" for number in SCATTERED], True),
        ("Sample code number", SCATTERED, True),
        ("No.", SCATTERED, True),
        ("index", np.arange(ROWS) % 30, True),
        ("specimen", GENERATOR.permutation(ROWS) + 1, True),
        ("patient", np.sort(SCATTERED), True),
        ("order", COUNTS % 6, False),
        ("population", np.sort(SCATTERED), False),
        ("NO", FRACTIONS, False),
        ("NO", COUNTS, False),
        ("index", FRACTIONS, False),
        ("row", COUNTS % 6, False),
        ("pipe ID", FRACTIONS, False),
        ("lipid", SCATTERED, False),
        ("Reynolds number", SCATTERED, False),
    ],
    ids=range(19),
)
def test_ids_are_told_by_values_and_name(name, values, is_id, file):
    schema = rows_of(TABLE.assign(**{name: values}, kind=NAMES), file).schema
    assert schema.left_out == ([name] if is_id else [])
    assert schema.width == (3 if is_id else 4)


@pytest.mark.parametrize(
    "options", [{"dtype": int}, {"dtype": bool}, {"dtype": float, "drop_first": True}]
)
@pytest.mark.parametrize("prefix", ["", "class_"])
def test_a_label_in_one_hot_form_is_no_feature(options, prefix):
    one_hot = pd.get_dummies(NAMES, **options).add_prefix(prefix)
    rows = rows_of(TABLE.join(one_hot).assign(kind=NAMES))
    assert rows.schema.left_out == list(one_hot)
    np.testing.assert_allclose(rows.features, TABLE)
    assert f"'{prefix}oak'" in rows.notes[0]


@pytest.mark.parametrize(
    ("prefix", "drop_first"), [("", False), ("class_", False), ("class_", True)]
)
@pytest.mark.parametrize("dtype", [int, bool])
def test_one_column_of_a_one_hot_set_is_the_label_only_if_it_is_named(prefix, drop_first, dtype):
    table = TABLE.join(pd.get_dummies(NAMES, dtype=dtype, drop_first=drop_first).add_prefix(prefix))
    with pytest.raises(
        InputError, match=rf"'{prefix}oak', is one of a one-hot set with .*'{prefix}elm'"
    ):
        rows_of(table)
    np.testing.assert_allclose(rows_of(table, label=f"{prefix}elm").features, TABLE)


@pytest.mark.parametrize(
    "copy", [CODES, 7.5 - CODES, np.char.upper(NAMES)], ids=["codes", "scaled", "text"]
)
def test_a_recoded_label_is_no_feature(copy):
    assert rows_of(TABLE.assign(copy=copy, kind=NAMES)).schema.left_out == ["copy"]


def test_chosen_columns_are_taken_as_they_are():
    rows = rows_of(TABLE.assign(copy=CODES, kind=NAMES), columns=["copy"])
    assert rows.features[:, 0].tolist() == CODES.tolist()
    assert rows.schema.left_out == ["a", "b", "c"]


def test_features_that_are_merely_good_stay():
    nearly = np.where(np.arange(ROWS) == 37, 2 - CODES + (CODES == 1), CODES)
    good = TABLE.assign(separates=CODES + FRACTIONS / 1000, marks_one=CODES == 0, nearly=nearly)
    assert rows_of(good.assign(kind=NAMES)).schema.columns == list(good)
    colours = TABLE.join(pd.get_dummies(COUNTS % 5, prefix="colour", dtype=int))
    assert rows_of(colours.assign(ripe=(COUNTS % 5 < 2).astype(int))).schema.columns == list(
        colours
    )


def test_the_index_of_joined_tables_is_no_feature():
    table = TABLE.assign(kind=NAMES)
    rows = rows_of(pd.concat([table[:60], table[60:].reset_index(drop=True)]).to_csv())
    assert (rows.schema.columns, rows.schema.left_out) == (list("abc"), ["column 1"])


def test_whole_numbers_that_always_rise_are_pointed_out():
    assert (
        "'visit' holds whole numbers that rise"
        in rows_of(TABLE.assign(visit=np.sort(SCATTERED), kind=NAMES)).cautions[0]
    )
    assert not rows_of(TABLE.assign(visit=SCATTERED, kind=NAMES)).cautions
