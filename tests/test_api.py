"""The public names: each is documented, typed for editors, and has an example that runs."""

import ast
import doctest
import inspect
from pathlib import Path

import pytest
from helpers import ROOT

import qcompile


@pytest.mark.filterwarnings("ignore::DeprecationWarning:qiskit")
@pytest.mark.parametrize("name", qcompile.__all__)
def test_a_public_name_has_sections_and_an_example_that_runs(name):
    public = getattr(qcompile, name)
    text = inspect.getdoc(public)
    if inspect.isfunction(public):
        assert "Parameters\n---" in text and "Returns\n---" in text
    if inspect.isfunction(public) or hasattr(public, "get_params"):
        described = text.partition("Parameters\n---")[2]
        parameters = inspect.signature(public).parameters.values()
        named = [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
        assert [each for each in named if each not in described] == []

    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted and not outcome.failed


def test_the_reference_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in qcompile.__all__ if f"| `{name}" not in text] == []


def test_an_editor_sees_the_names_that_load_on_first_use():
    source = Path(qcompile.__file__)
    imported = {
        alias.name: node.module
        for node in ast.walk(ast.parse(source.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("qcompile.")
        for alias in node.names
    }
    assert imported == {name: getattr(qcompile, name).__module__ for name in qcompile.__all__}
    assert source.with_name("py.typed").exists()


def test_what_a_notebook_shows_says_what_it_is():
    spec = {"data.source": "iris", "model.modules": [2, 2], "train.epochs": 10}
    record = qcompile.submit(spec)
    accuracy = f"{record.results[0]['accuracy']:.2%}"
    assert repr(record) == (
        f"<Record {record.id}, done: reservoir on iris, backend native, accuracy {accuracy}>"
    )
    sweep = qcompile.submit(spec, {"sweep.model.layers": [1, 2]})
    assert "2 of 2 points" in repr(sweep)
    assert (
        repr(sweep.point(0)) == f"<StoredPoint {sweep.id}:0 at model.layers=1: accuracy {accuracy}>"
    )
    shown = repr(qcompile.predict(record, "iris"))
    assert "150 rows" in shown and "setosa" in shown and len(shown) < 200
