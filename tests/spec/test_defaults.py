"""A default is written once, in a model's settings. Signatures and the manual must agree."""

import re
import tomllib
from inspect import signature

import pytest
from helpers import ROOT

import qcompile
from qcompile.learn.training import Schedule
from qcompile.models.kinds import model_kinds
from qcompile.models.variational.settings import DEFAULT_PENALTY
from qcompile.spec.tables import Spec, dotted, known_keys

NOT_IN_A_SPEC = {"ansatz"}


def arguments_of(kind):
    """The defaults of a kind of model, by the names that its estimators use."""
    spec = Spec.of({"model.kind": kind})
    model = dict(spec.model)
    train = dict(spec.train)
    run = {name: getattr(spec.run, name) for name in ("backend", "layout", "shots", "seed")}
    renamed = {
        "circuit_seed": model.get("seed"),
        "train_backend": train.get("backend"),
        "train_shots": train.get("shots"),
        "penalty": DEFAULT_PENALTY,
    }
    arguments = model | train | run | renamed
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in arguments.items()
    }


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (qcompile.ReservoirClassifier, "reservoir"),
        (qcompile.ReservoirFeatures, "reservoir"),
        (qcompile.SoftmaxReadout, "reservoir"),
        (qcompile.reservoir_circuit, "reservoir"),
        (Schedule, "reservoir"),
        (qcompile.OQMDClassifier, "oqmd"),
        (qcompile.oqmd_circuit, "oqmd"),
        (qcompile.VariationalClassifier, "variational"),
    ],
)
def test_a_signature_has_the_specs_defaults(function, kind):
    parameters = signature(function).parameters
    defaults = {name: parameters[name].default for name in parameters.keys() - NOT_IN_A_SPEC}
    expected = arguments_of(kind)
    assert defaults == {name: expected[name] for name in defaults}


def documented_defaults():
    """Each key of the manual's tables, with the text that stands for its default."""
    rows = re.findall(r"^\| (`\w+\.\w+`.*?) \|(.*?)\|", (ROOT / "docs/specs.md").read_text(), re.M)
    for keys_cell, defaults_cell in rows:
        keys = re.findall(r"`(\w+\.\w+)`", keys_cell)
        separator = ";" if ";" in defaults_cell else r",(?![^\[]*\])"
        texts = re.split(separator, defaults_cell) if len(keys) > 1 else [defaults_cell]
        yield from zip(keys, texts * len(keys) if len(texts) == 1 else texts, strict=True)


def test_the_manual_gives_each_key_with_its_default():
    documented = dict(documented_defaults())
    assert sorted(documented) == sorted(known_keys())
    for kind in model_kinds():
        defaults = dict(dotted(Spec.of({"model.kind": kind}).document()))
        for key in defaults.keys() - {"sweep", "model.kind"}:
            text = documented[key].strip()
            word = re.match(r'\(`"(\w+)"`\)', text)
            if word:  # It stands for None.
                assert defaults[key] is None, key
                assert Spec.of({"model.kind": kind, key: word[1]}) == Spec.of({"model.kind": kind})
            elif defaults[key] is not None:
                assert tomllib.loads(f"value = {text.strip('`')}")["value"] == defaults[key], key
