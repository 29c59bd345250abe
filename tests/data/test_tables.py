import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from tables import rows_of

from qcompile import InputError
from qcompile.data.dataset import read_parts
from qcompile.data.settings import DataSettings
from qcompile.data.sources import read_source

IRIS = load_iris()
LABELS = np.array(["NA", "01", "Été"])[IRIS.target]
TABLE = pd.DataFrame(IRIS.data, columns=["a", "b", "c", "größe"]).assign(kind=LABELS)
CLEAN = TABLE.to_csv(index=False)


def read(tmp_path, text, name="rows.csv", **settings):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_parts(DataSettings(source=str(tmp_path / name), **settings))[0]


def assert_is_iris(rows):
    np.testing.assert_allclose(rows.features, IRIS.data, rtol=1e-15)
    assert rows.labels.tolist() == LABELS.tolist()


AS_SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "spaces": TABLE.to_csv(index=False, sep=" "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Irises, as measured\n\n" + CLEAN,
    "padded title": "Irises,,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("01\n", "01\n\n,,,,\n  \n"),
    "spaces round cells": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "everything quoted": TABLE.to_csv(index=False, quoting=1),
    "decomposed accents": CLEAN.replace("É", "E\u0301", 9),
    "no header": TABLE.to_csv(index=False, header=False),
    "numbered columns": TABLE.set_axis(range(5), axis=1).to_csv(index=False),
    "pandas index": TABLE.to_csv(),
    "R row names": TABLE.to_csv(index_label=False),
    "id column": TABLE.set_axis([f"s{7 * k % 150}" for k in range(150)]).to_csv(
        index_label="Sample ID"
    ),
    "running number": TABLE.set_axis(range(500, 650)).to_csv(index_label="specimen"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_people_save_them(tmp_path, form):
    assert_is_iris(read(tmp_path, AS_SAVED[form], "rows.tsv" if len(form) % 2 else "rows.csv"))


def test_excel_and_parquet(tmp_path):
    TABLE.to_parquet(tmp_path / "rows.parquet")
    with pd.ExcelWriter(tmp_path / "rows.xlsx") as book:
        TABLE.to_excel(book, index=False, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "Irises"
    for name in "rows.parquet", "rows.xlsx":
        assert_is_iris(read_parts(DataSettings(source=str(tmp_path / name)))[0])


def test_a_workbook_of_several_sheets_needs_one_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "rows.xlsx") as book:
        TABLE[:5].to_excel(book, sheet_name="old", index=False)
        TABLE.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(InputError, match=r"'old', 'new'.*data\.sheet"):
        read_parts(DataSettings(source=str(path)))
    assert_is_iris(read_parts(DataSettings(source=str(path), sheet="new"))[0])


def test_labels_that_look_like_numbers_keep_their_form(tmp_path):
    assert read(tmp_path, "x,y\n0.5,01\n0.7,1\n0.1,02\n").labels.tolist() == ["01", "1", "02"]
    assert read(tmp_path, "x,y\n0.5,3.0\n0.7,3\n0.1,-1\n").labels.tolist() == [3, 3, -1]


def test_an_index_is_reported_and_can_be_asked_for(tmp_path):
    assert "'specimen' looks like an index" in read(tmp_path, AS_SAVED["running number"]).notes[0]
    rows = read(tmp_path, AS_SAVED["running number"], columns=["SPECIMEN", "b"], label="Kind")
    assert rows.features[0].tolist() == [500, 3.5]


def with_line(number, line):
    lines = CLEAN.splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number:]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_line(7, "1,,3,4,NA"), "row 7, column 'b': the value is missing"),
        (with_line(7, "1,NaN,3,4,NA"), r"row 7, column 'b': the value is missing \(NaN\)"),
        (with_line(2, "1,2,3,4,"), "row 2, column 'kind': the value is missing"),
        (with_line(9, "1,2,inf,4,NA"), "row 9, column 'c': 'inf' is not a number"),
        (with_line(9, "1,2,3 cm,4,NA"), "row 9, column 'c': '3 cm' is not a number"),
        (with_line(30, "1,2,3,NA"), "row 30, column 5: the row is ragged, with 4 cells"),
        (with_line(30, "1,2,3,4,5,NA"), "row 30, column 6: the row is ragged, with 6 cells"),
        (with_line(2, "1,2,3,4,5,NA"), "row 2, column 6: the row is ragged"),
        (with_line(2, "1"), "row 2, column 2: the row is ragged"),
        (with_line(5, '1,2,3,4,"NA'), "unclosed quote"),
        (
            TABLE.assign(b="red").to_csv(index=False),
            r"row 2, column 'b': 'red' is not a number.*data\.columns",
        ),
        (CLEAN.encode("cp1252"), r"row 1, column 4, is not utf-8.*data\.encoding"),
        (CLEAN.encode("utf-16"), r"data\.encoding"),
        (
            'x,y,z\n"1,234",2,a\n"5,678",3,b\n',
            "row 2, column 1: the comma in '1,234' could mark decimals or thousands",
        ),
        ("x;y;z\n1,5;2,5;a\n1.234;3,5;b\n", "row 3, column 'x': '1.234' is not a number"),
        ("label,x,y\n1,2,3\n0,3,4\n", r"column 'label' looks like it: set data\.label"),
        ("", "is empty"),
        ("a,b,c\n", "holds no data"),
    ],
    ids=range(18),
)
def test_faults_name_the_file_the_row_and_the_column(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"rows\.csv.*{message}"):
        read(tmp_path, text)


def test_the_encoding_key_reads_other_encodings(tmp_path):
    assert_is_iris(read(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16"))


def test_new_rows_match_by_name_in_any_order_and_case(tmp_path):
    schema = read(tmp_path, CLEAN).schema
    new = tmp_path / "new.csv"
    TABLE[["größe", "c", "a", "b"]].rename(columns=str.upper).assign(remark="hm").to_csv(
        new, sep=";", decimal=","
    )
    np.testing.assert_allclose(
        read_source(str(new), DataSettings(), schema, labelled=False)[0].features, IRIS.data
    )
    TABLE.drop(columns="c").to_csv(new)
    with pytest.raises(InputError, match="lacks the column 'c'"):
        read_source(str(new), DataSettings(), schema, labelled=False)


def test_a_missing_value_is_not_blamed_on_a_trailing_separator_above_it():
    table = "a,b,c\n1,2,x,\n3,4,y\n5,6,x\n7,{},y\n8,9,x\n"
    assert rows_of(table.format(1)).features.shape == (5, 2)
    with pytest.raises(InputError, match="row 5, column 'b': the value is missing"):
        rows_of(table.format(""))
