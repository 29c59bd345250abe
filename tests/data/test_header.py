from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import rows_of

from qcompile import InputError
from qcompile.data.dataset import read_parts
from qcompile.data.settings import DataSettings


@pytest.fixture(params=["text", "workbook"])
def read(request):
    def rows_of_lines(*lines, **settings):
        if request.param == "text":
            return rows_of("\n".join(lines), **settings)
        pd.DataFrame([line.split(",") for line in lines]).to_excel(
            "rows.xlsx", header=False, index=False
        )
        return read_parts(DataSettings(source="rows.xlsx", **settings))[0]

    return rows_of_lines


@pytest.mark.parametrize(
    ("lines", "settings", "first"),
    [
        (["True,1.5,a", "False,1.7,b", "True,1.1,b"], {}, [1, 1.5]),
        (["TRUE,false,a", "FALSE,true,b", "TRUE,true,b"], {}, [1, 0]),
        (["s01,1.5,a", "s02,1.7,b", "s03,1.1,b"], {"columns": [2]}, [1.5]),
        (["Ann,1.5,a", "Bob,1.7,b", "Cy,1.1,a"], {"columns": [2]}, [1.5]),
        (["0,1,2,a", "5,3,2,b", "4,4,1,a"], {}, [0, 1, 2]),
        (["0.5,,,,a", "0.7,1,2,3,b", "0.1,4,5,6,a"], {"columns": [1]}, [0.5]),
    ],
)
def test_a_first_row_of_data_is_kept(read, lines, settings, first):
    rows = read(*lines, **settings)
    assert rows.features[0].tolist() == first
    assert rows.labels[0] == "a"


@pytest.mark.parametrize(
    "first", ["5.1,,,", ",,,a", "5.1,,,a", ",3.5,,", "NA,NA,NA,a", "True,,,", "?,,,"]
)
@pytest.mark.parametrize("header", [None, False])
def test_an_incomplete_first_row_is_an_error_like_any_other(read, first, header):
    with pytest.raises(InputError, match=r"row 1, column \d: the value is missing"):
        read(first, "5.0,3.4,1.5,a", "6.7,3.0,5.2,b", header=header)


@pytest.mark.parametrize("header", ["Na,Mg,type", "true,false,kind", "p,q,y", "age,2020,kind"])
def test_headings_that_could_be_values_are_headings(read, header):
    rows = read(header, "1.5,2,y", "1.7,3,n")
    assert rows.schema.columns == header.split(",")[:2]
    assert rows.features.tolist() == [[1.5, 2], [1.7, 3]]


@pytest.mark.parametrize("cell", ["inf", "#DIV/0!", "about 7"])
def test_a_faulty_cell_does_not_make_a_header_of_the_first_row(read, cell):
    with pytest.raises(InputError, match="row 1, column 2: "):
        read(f"True,{cell},a", "False,3,b", "True,5,a")


def test_anything_above_a_header_is_a_title(read):
    rows = read("2024,,", "x,y,kind", "1.5,2,a", "1.7,3,b")
    assert rows.features.tolist() == [[1.5, 2], [1.7, 3]]
    assert not rows.cautions


def test_a_row_that_might_have_been_data_is_reported(read):
    [caution] = read("Irises,,", "1.5,2,a", "1.7,3,b").cautions
    assert "starts at row 2: 'Irises' is taken for a title" in caution
    [caution] = read("Ann,1.5,c", "Bob,1.7,b", "Cy,1.1,a", columns=[2]).cautions
    assert "'Ann, 1.5, c'" in caution and "data.header=false" in caution


def test_numpys_commented_header():
    np.savetxt("rows.txt", [[0.5, 1.5, 0], [2.5, 3.5, 1]], header="a b kind", fmt="%g")
    assert rows_of(Path("rows.txt").read_text()).schema.columns == ["a", "b"]


def test_wavelengths_beside_a_label_are_headings():
    assert rows_of("400,450,class\n0.1,0.2,oak\n0.3,0.4,elm\n").schema.columns == ["400", "450"]
