"""What helps someone who types specs and commands: messages, help and completion."""

from pathlib import Path

import pytest
from click.shell_completion import ShellComplete
from helpers import QUICK

from qcompile import get_backend
from qcompile.spec.loading import load_spec
from qrun.commands import qrun as command


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("source = “a.csv”", '. Text takes straight quotes, as in "pi/4"'),
        ("source = iris", '. Text takes quotes, as in "pi/4"'),
        ("test_size = 0,2", ". Numbers take a decimal point, and no thousands separator"),
        ("header = True", ". Write true and false in lower case"),
        ('source: "a.csv"', ". Write key = value"),
        (
            r'source = "C:\Users\a.csv"',
            ". In double quotes a backslash starts an escape: "
            "write a path with / or in single quotes",
        ),
        ("[data]", ""),
        ("columns = [1, 2", ""),
    ],
)
def test_a_toml_error_shows_its_line_and_only_a_hint_that_fits(qrun, line, hint):
    Path("a.toml").write_text(f"[data]\n{line}\n", encoding="utf-8")
    message = qrun.refusal("submit", "a.toml")
    assert "a.toml, line 2," in message and message.endswith(f"`{line}`{hint}")


def test_data_given_as_a_spec_and_a_path_with_escapes(qrun):
    Path("wells.csv").write_text("a,b\n1,2\n")
    assert "--data wells.csv" in qrun.refusal("submit", "wells.csv")
    Path("a.toml").write_text(r'data.source = "data\new\train.csv"')
    message = qrun.refusal("submit", "a.toml")
    assert r"data\new\train.csv" in message and "a backslash starts an escape" in message


def test_choices_ignore_case():
    assert load_spec({"model": {"kind": "OQMD"}}).model.kind == "oqmd"
    Path("a.toml").write_text('engine = "Native"\nlayout = "line:4"')
    assert type(get_backend("a.toml")) is type(get_backend("native"))


def test_no_summary_is_cut_off(qrun):
    assert "..." not in qrun("--help").stdout.partition("Commands:")[2]


def offered(*words):
    items = ShellComplete(command, {}, "qrun", "_QRUN_COMPLETE").get_completions(
        list(words[:-1]), words[-1]
    )
    return [item.value if item.type == "plain" else item.type for item in items]


def test_completion(qrun):
    Path("grid.txt").touch()
    assert (
        offered("compile", "--layout", "gri") == offered("layouts", "gri") == ["grid:", "grid.txt"]
    )
    assert offered("compile", "--layout", "tori") == ["torino"]
    assert offered("compile", "--layout", "chips/") == ["file"]
    assert offered("submit", "--backend", "native:tori") == ["native:torino"]
    assert offered("submit", "--set", "model.the") == ["model.theta_j=", "model.theta_c="]
    assert offered("predict", "--set", "data.s") == ["data.sheet="]
    run = qrun.json("submit", "--data", "iris", "--store", "other", **QUICK)["id"]
    assert offered("report", "") == ["last"]
    assert offered("compare", "--store", "other", "last", run[:2]) == [run]
