import numpy as np
import pandas as pd
import pytest
from tables import rows_of, saved

from qcompile import InputError
from qcompile.data.dataset import read_parts
from qcompile.data.settings import DataSettings

PAST_THE_SAMPLE = 700


def column(cells, separator=";"):
    """A table whose one feature has these cells."""
    return f"x{separator}kind\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["950", "1,200", "-1,234"], ";", [950, 1200, -1234]),
        (["950", "1,200"], ",", [950, 1200]),
        (["950", "1.200"], ";", [950, 1200]),
        (["500", "1.000"], "\t", [500, 1000]),
        (["950", "1.200"], ",", [950, 1.2]),
        (["1.234", "5.678"], "\t", [1.234, 5.678]),
        (["2", "1.125"], "\t", [2, 1.125]),
        (["1,234", "0,567"], ";", [1.234, 0.567]),
        (["1,234", "1,234,567"], ",", [1234, 1234567]),
        (["1.234", "1.234.567"], ";", [1234, 1234567]),
        (["1,234.5", "12.25", "2,000"], ",", [1234.5, 12.25, 2000]),
        (["1.234,5", "12,25", "2.000"], ";", [1234.5, 12.25, 2000]),
        (["1 234,5", "2\u202f000"], ";", [1234.5, 2000]),
        (["1'234.5", "7"], ";", [1234.5, 7]),
    ],
)
@pytest.mark.parametrize("rows_above", [0, PAST_THE_SAMPLE])
def test_thousands_and_decimals(cells, separator, values, rows_above):
    rows = rows_of(column(["0"] * rows_above + cells, separator))
    assert rows.features[rows_above:, 0].tolist() == values


@pytest.mark.parametrize("rows_above", [1, PAST_THE_SAMPLE])
def test_one_column_proves_the_mark_for_another(rows_above):
    rows = rows_of("x;y;kind\n" + "1.234;2;a\n" * rows_above + "950;0,5;b\n")
    assert rows.features[[0, -1]].tolist() == [[1234, 2], [950, 0.5]]
    rows = rows_of("x;y;kind\n" + "1,234;2;a\n" * rows_above + "950;0.5;b\n")
    assert rows.features[[0, -1]].tolist() == [[1234, 2], [950, 0.5]]


@pytest.mark.parametrize(
    ("cells", "mark"),
    [(["1,234", "5,678"], ","), (["1,234", "950"], ","), (["1.234", "5.678"], ".")],
)
@pytest.mark.parametrize("rows_above", [0, PAST_THE_SAMPLE])
def test_a_number_with_two_readings_is_refused_until_the_mark_is_given(cells, mark, rows_above):
    text = column(["0"] * rows_above + cells)
    with pytest.raises(
        InputError, match=rf"row {rows_above + 2}, column 1: .*'{cells[0]}'.*data\.decimal"
    ):
        rows_of(text)
    assert rows_of(text, decimal=mark).features[rows_above, 0] == 1.234
    assert rows_of(text, decimal=",.".replace(mark, "")).features[rows_above, 0] == 1234


def test_a_workbooks_text_cells_follow_the_rule_and_its_numbers_stay():
    def read(cells):
        table = pd.DataFrame({"x": cells, "y": 1.234, "kind": "a"})
        return rows_of(table, "rows.xlsx").features.tolist()

    assert read([950, "1,200"]) == [[950, 1.234], [1200, 1.234]]
    assert read([1.234, "2,5", "1.200,5"]) == [[1.234, 1.234], [2.5, 1.234], [1200.5, 1.234]]
    assert read([950, 1.125]) == [[950, 1.234], [1.125, 1.234]]
    with pytest.raises(InputError, match="row 2, column 1: the comma in '1,234'"):
        read(["1,234", "5,678"])


def test_a_test_file_is_read_in_the_light_of_the_training_files_decimal_comma():
    def test_values(cells):
        settings = DataSettings(
            source=saved(column(["0,5", "1,5"])), test_source=saved(column(cells), "test.csv")
        )
        return read_parts(settings)[1].features[:, 0].tolist()

    assert test_values(["1,234"]) == [1.234]
    with pytest.raises(InputError, match=r"test\.csv, row 2, column 1: the point in '1\.234'"):
        test_values(["1.234"])


@pytest.mark.parametrize("seed", range(12))
def test_formatted_numbers_come_back(seed):
    generator = np.random.default_rng(seed)
    decimals = int(generator.integers(4))
    values = (generator.normal(size=60) * 10.0 ** generator.integers(8, size=60)).round(decimals)
    marks = str.maketrans(",.", [",.", ".,", " ,", "'."][seed % 4])
    cells = [f"{value:,.{decimals}f}".translate(marks) for value in values]
    np.testing.assert_allclose(
        rows_of(column(cells, ";\t,"[seed % 3])).features[:, 0], values, rtol=1e-14
    )
