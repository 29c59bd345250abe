import io

import numpy as np
import pandas as pd
import pytest
from helpers import random_values, statevector_outcomes
from PIL import Image
from qiskit import qasm3, qpy

from qcompile import reservoir_circuit
from qrun.commands import qrun as command

SMALL = {"model__modules": "[3,3]"}


def test_the_report_as_a_table_json_and_csv(qrun):
    layouts = ("compile", "--layout", "line:6", "--layout", "linked:2x3:1")
    report, table = (
        qrun.json(*layouts, **SMALL),
        pd.read_csv(io.StringIO(qrun(*layouts, "--csv", **SMALL).stdout)),
    )
    assert table["two-qubit"].tolist() == [
        9,
        *(layout["cost"]["two_qubit"] for layout in report["layouts"]),
    ]
    assert (
        table["on links"].tolist() == [3, 0, 3]
        and table["routing two_qubit"][1]
        == report["layouts"][0]["by_cause"]["routing"]["two_qubit"]
    )
    assert "checked by the engine" in qrun(*layouts, **SMALL).stdout


@pytest.mark.parametrize("suffix", ["qpy", "qasm"])
def test_circuit_files_go_in_and_come_out(qrun, tmp_path, suffix):
    qrun("compile", "-o", f"in.{suffix}", **SMALL)
    qrun(
        "compile",
        f"in.{suffix}",
        "--layout",
        "grid:2x3",
        "-o",
        f"out.{suffix}",
        "--draw",
        "chip.png",
    )
    content = (tmp_path / f"out.{suffix}").read_bytes()
    compiled, original = (
        qpy.load(io.BytesIO(content))[0] if suffix == "qpy" else qasm3.loads(content.decode()),
        reservoir_circuit([3, 3]),
    )
    in_order = sorted(compiled.parameters, key=lambda parameter: int(parameter.name.strip("_x[]")))
    values = random_values(original, 1)
    np.testing.assert_allclose(
        statevector_outcomes(compiled, values, in_order),
        statevector_outcomes(original, values),
        atol=1e-7,
    )
    assert np.asarray(Image.open("chip.png")).std() > 10


def test_the_oqmd_papers_table_4_and_the_idle_last_rotation(qrun):
    report = qrun.json("compile", "--data", "iris", "--layout", "line:4", model__kind="oqmd")
    assert [list(row.values())[1:] for row in report["oqmd_overhead"]] == [
        [0, 12, 3, 4],
        [0, 24, 4, 16],
        [0, 12, 1, 12],
    ]
    assert report["written"]["parameters"] - report["layouts"][0]["cost"]["parameters"] == 4


def test_a_broken_circuit_file(qrun, tmp_path):
    (tmp_path / "bad.qasm").write_text("OPENQASM 3; qubit[2] q; frobnicate q[0];")
    assert "cannot read a circuit from bad.qasm" in qrun.refusal("compile", "bad.qasm")


def test_catalogues(qrun):
    assert "torino" in qrun.json("backends")["devices"] and "heavyhex:D" in qrun("layouts").stdout
    assert qrun.json("layouts", "torino", "--draw", "torino.svg")["layouts"][0]["couplers"] == 150


@pytest.mark.parametrize("name", command.commands)
def test_each_commands_help_has_an_example(qrun, name):
    assert f"Example:\n    qrun {name}" in qrun(name, "--help").stdout


def test_version_and_completion(qrun):
    from click.shell_completion import ShellComplete

    assert "version 0." in qrun("--version").stdout
    assert [
        item.value
        for item in ShellComplete(command, {}, "qrun", "_QRUN_COMPLETE").get_completions([], "comp")
    ] == ["compare", "compile"]
