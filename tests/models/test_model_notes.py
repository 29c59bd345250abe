"""Every command that shows a reservoir says, once, when it has no effective coupling."""

from pathlib import Path

import pytest

import qcompile
from qcompile.models.notes import say_once

NOTE = "the modules have no effective coupling"
SPEC = {"data.source": "iris", "model.modules": [3, 1], "train.epochs": 5}
SETTINGS = {key.replace(".", "__"): value for key, value in SPEC.items()}


@pytest.mark.parametrize("command", ["submit", "plan", "compile", "compile --csv", "search"])
@pytest.mark.parametrize(("reach", "times"), [(1, 1), (2, 0)])
def test_a_command_says_it_once(qrun, caplog, command, reach, times):
    say_once.cache_clear()
    result = qrun(*command.split(), **SETTINGS, model__reach=reach)
    assert (result.stdout + result.stderr + caplog.text).count(NOTE) == times
    assert "--csv" not in command or NOTE not in result.stdout


@pytest.mark.parametrize("command", ["submit", "plan", "compile"])
def test_json_has_it(qrun, command):
    [note] = qrun.json(command, **SETTINGS, model__reach=1)["notes"]
    assert note.startswith(NOTE)


def test_the_pages_say_it_once(qrun):
    qrun("submit", **SETTINGS, model__reach=1)
    qrun("report", "last", "-o", "run.html")
    qrun("compile", "--html", "compile.html", **SETTINGS, model__reach=1)
    assert [Path(name).read_text().count(NOTE) for name in ("run.html", "compile.html")] == [1, 1]


def test_a_sweep_says_which_points():
    sweep = {
        "sweep.model.reach": [1, 2],
        "sweep.model.theta_c": [0.3, 0.6, "pi/2"],
        "sweep.model.rx": [0.5],
    }
    notes = qcompile.submit(SPEC, sweep).manifest["notes"]
    assert [note.partition(" no effective")[0] for note in notes] == [
        "at points 0, 1 and 2, where model.reach=1: the modules have",
        "at points 2 and 5, where model.theta_c=pi/2: the links have",
        "at point 2, where model.reach=1, model.theta_c=pi/2: the reservoir has",
    ]


def test_a_search_speaks_only_of_the_models_that_it_kept():
    sweep = {"sweep.model.theta_j": ["pi", "2*pi"], "sweep.model.reach": [1, 2]}
    record = qcompile.search(SPEC, sweep, max_two_qubit=3)
    assert record.point().spec.model.reach == 1
    [note] = record.manifest["notes"]
    assert note.startswith(NOTE)
