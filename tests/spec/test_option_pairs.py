"""Every pair of spec options, run through to a model that learned or to a refusal naming both.

An option is a key with one of its values, its default included. The runs are a covering array: each
sets many options, and between them they hold every pair that can run at all. Each other pair is
tried alone, and must be refused.
"""

import random
from functools import cache
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from qiskit import QuantumCircuit, qpy
from qiskit.circuit import Parameter, ParameterVector

import qcompile
from qcompile.models.kinds import model_kinds
from qcompile.spec.tables import Spec, dotted

DEVICES = ("native:manila", "ibm:manila")
VALUES = {
    "data.source": ["rows.xlsx", "images"],
    "data.test_source": ["test"],
    "data.label": [1],
    "data.columns": [[2, 3, 4]],
    "data.encoding": ["utf-16"],
    "data.header": [False],
    "data.sheet": ["rows"],
    "data.decimal": [","],
    "data.image_size": [1],
    "data.standardize": [False, True],
    "data.test_size": [0.3],
    "data.seed": [7],
    "data.train_rows": [50],
    "data.test_rows": [18],
    "model.kind": ["oqmd", "variational"],
    "model.circuit": ["own.qpy"],
    "model.inputs": [["x"]],
    "model.input_range": [[0.2, "pi/2"]],
    "model.projection": ["pca", "columns"],
    "model.layers": [2],
    "model.modules": [[1, 2, 1]],
    "model.dynamics": ["cue"],
    "model.seed": [3],
    "model.alpha": [1.2],
    "model.theta_j": ["pi/3"],
    "model.reach": [1],
    "model.links": ["none", "boundary:2"],
    "model.theta_c": [0.5],
    "model.rx": ["pi/3"],
    "model.spread": [1.5],
    "model.entropy": [True],
    "model.qubits": [2],
    "model.feature_map": ["zz"],
    "model.feature_reps": [2],
    "model.ansatz_reps": [1],
    "model.rotations": ["XYX", "none"],
    "model.decoder": ["modulo"],
    "train.readout": ["softmax", "slow-softmax", "network"],
    "train.runs": [1],
    "train.epochs": [60],
    "train.window": [70],
    "train.batch": [7],
    "train.rate": [0.4],
    "train.mitigate": [True],
    "train.device_rows": [0, 10],
    "train.optimizer": ["COBYLA", "SPSA", "ADAM"],
    "train.iterations": [120],
    "train.seeds": [2],
    "train.monitor": [7],
    "train.penalty": [0.1],
    "train.backend": ["native:manila"],
    "train.shots": [200],
    "run.backend": ["aer", *DEVICES],
    "run.shots": [200],
    "run.seed": [5],
    "run.layout": ["line:5"],
    "run.qubits": [[1, 2, 3, 4]],
    "run.effort": ["thorough"],
    "run.fractional": [True],
    "run.dynamical_decoupling": [True],
    "run.twirling": [True],
    "run.rep_delay": [100e-6],
    "run.instance": ["mock"],
    "run.rows_per_job": [40],
    "run.repeat": [1],
    "controls.pca": [True, [1, 3]],
    "controls.fourier": [True],
    "sweep": [{"cases": [{}, {"run.seed": 9}]}],
}
# A choice gives each of some keys a level: 0 for its default, and n for its nth value.
LEVELS = {key: range(1 + len(values)) for key, values in VALUES.items()}
ENABLING_KEYS = (
    "model.kind",
    "run.backend",
    "run.layout",
    "data.source",
    "model.circuit",
    "data.image_size",
)
MODEL_KEYS = {key for kind in model_kinds().values() for key in kind.keys}
KEYS_OF_OTHER_KINDS = {name: MODEL_KEYS - set(kind.keys) for name, kind in model_kinds().items()}
BUILT_IN_KEYS = {
    f"model.{name}"
    for name in (
        "modules",
        "dynamics",
        "alpha",
        "theta_j",
        "reach",
        "links",
        "theta_c",
        "rx",
        "entropy",
    )
}
SMALL_MODULES = [2, 1]  # in place of the default, which is too large for the device
# The paper's decoder has nothing to train, so these triples learn little: the circuit's best
# weights fall short, or ADAM's small steps do not reach them. No run holds a whole triple, and
# each of its pairs is still run.
MODULO = {"model.decoder": "modulo"}
TOO_WEAK = [
    MODULO | {"model.feature_map": "zz", "model.rotations": "none"},
    MODULO | {"model.feature_map": "zz", "model.ansatz_reps": None},  # its default
    MODULO | {"model.feature_map": "zz", "model.qubits": 2},
    MODULO | {"train.optimizer": "ADAM", "train.iterations": 120},
    # Here scikit-learn too reaches only 71% on Qiskit's probabilities: the random module hides
    # the first component.
    {"model.dynamics": "cue", "model.links": "none", "data.columns": VALUES["data.columns"][0]},
    # Two layers turn the greatest input by 2π, like the least, and these classes lie at those ends.
    # scikit-learn reaches 66% to 86% on the same counts.
    dict.fromkeys(["model.kind", "model.circuit", "model.modules"])
    | {"model.layers": 2, "data.columns": VALUES["data.columns"][0]},
]
ROWS = 90
MARGIN = 0.25


def settings_of(choice):
    return {key: VALUES[key][level - 1] for key, level in choice.items() if level}


def can_run(settings):
    """What the documentation allows. Anything else must be refused."""
    kind = settings.get("model.kind", "reservoir")
    has_circuit = "model.circuit" in settings
    if kind == "variational" and not has_circuit:
        return False
    on_device = settings.get("run.backend") in DEVICES
    has_layout = "run.layout" in settings
    source = settings.get("data.source")
    takes_columns = settings.get("model.projection") == "columns"
    has_one_column = source == "images" and "data.image_size" in settings
    obstacles = [
        (KEYS_OF_OTHER_KINDS[kind], True),
        ({"model.inputs", "model.input_range"}, not has_circuit),
        (BUILT_IN_KEYS, has_circuit),
        # Only an image of one pixel has so few columns.
        ({"model.qubits"}, takes_columns and not has_one_column),
        ({"train.mitigate", "train.device_rows"}, not on_device),
        ({"run.layout"}, on_device),
        ({"run.qubits", "run.fractional"}, not on_device and not has_layout),
        ({"run.fractional"}, settings.get("run.backend") == "ibm:manila"),
        ({"data.label", "data.columns"}, source == "images"),
    ]
    return not any(applies and keys & settings.keys() for keys, applies in obstacles)


def can_complete(choice):
    """Whether some levels of the keys that it leaves open would let it run."""
    open_keys = [key for key in ENABLING_KEYS if key not in choice]
    settings = settings_of(choice)
    for triple in TOO_WEAK:
        if all(key in choice and settings.get(key) == value for key, value in triple.items()):
            return False
    for levels in product(*(LEVELS[key] for key in open_keys)):
        if can_run(settings | settings_of(dict(zip(open_keys, levels, strict=True)))):
            return True
    return False


def pairs_in(choice):
    return set(combinations(sorted(choice.items()), 2))


@cache
def all_pairs():
    options = [(key, level) for key in sorted(LEVELS) for level in LEVELS[key]]
    return [(first, second) for first, second in combinations(options, 2) if first[0] != second[0]]


def next_run(lacking, generator):
    """Starts from a pair that no run has, and gives each other key the level that adds most."""
    choice = dict(generator.choice(sorted(lacking)))
    others = [key for key in LEVELS if key not in choice]
    generator.shuffle(others)

    def gain(option):
        return sum(tuple(sorted((option, chosen))) in lacking for chosen in choice.items())

    for key in sorted(others, key=lambda key: key not in ENABLING_KEYS):
        options = [(key, level) for level in LEVELS[key] if can_complete(choice | {key: level})]
        generator.shuffle(options)
        choice.update([max(options, key=gain)])
    return choice


@cache
def covering_runs():
    generator = random.Random(0)
    lacking = {pair for pair in all_pairs() if can_complete(dict(pair))}
    runs = []
    while lacking:
        runs.append(next_run(lacking, generator))
        lacking -= pairs_in(runs[-1])
    return runs


def write_images(folder, features, labels):
    for number, (row, label) in enumerate(zip(features, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        pixels = (128 + 100 * row).reshape(2, 2)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / label / f"{number}.png")


def write_rows(path, settings, seed):
    """Two classes of equal size that lie well apart, saved as the settings say to read them."""
    codes = np.arange(ROWS) % 2
    place = (2 * codes - 1) * np.random.default_rng(seed).uniform(0.85, 1, ROWS)
    # The rows lie on a curve, so that no principal component is mere noise, which a few qubits
    # could not tell apart.
    features = np.column_stack([place, np.sin(2 * place), place**3, (place + place**2) / 2])
    labels = np.array(["no", "yes"])[codes]
    if not path.suffix:
        write_images(path, features, labels)
        return
    table = pd.DataFrame(features.round(3), columns=["größe", "b", "c", "d"])
    table.insert(0 if "data.label" in settings else 4, "kind", labels)
    header = settings.get("data.header", True)
    if path.suffix == ".xlsx":
        table.to_excel(path, sheet_name="rows", index=False, header=header)
        return
    decimal = settings.get("data.decimal", ".")
    separator = ";" if decimal == "," else ","
    table.to_csv(
        path,
        sep=separator,
        decimal=decimal,
        index=False,
        header=header,
        encoding=settings.get("data.encoding"),
    )


def write_circuit(path):
    """It has one vector, for four columns, and three other parameters."""
    x = ParameterVector("x", 4)
    circuit = QuantumCircuit(3)
    for qubit, name in enumerate("abc"):
        circuit.ry(x[qubit] + Parameter(name), qubit)
    circuit.rz(x[3], 0)
    circuit.cz(0, 1)
    circuit.rx(0.6, range(3))
    with Path(path).open("wb") as file:
        qpy.dump(circuit, file)


def submit(settings):
    """On tiny data. The default source stands for a CSV file."""
    settings = {"data.source": "rows.csv"} | settings
    source = Path(settings["data.source"])
    if not source.exists():
        write_rows(source, settings, seed=0)
    if "data.test_source" in settings:
        test_source = source.with_stem("test")
        write_rows(test_source, settings, seed=1)
        settings["data.test_source"] = str(test_source)
    if "model.circuit" in settings:
        write_circuit(settings["model.circuit"])
    elif "model.kind" not in settings:
        settings.setdefault("model.modules", SMALL_MODULES)
    return qcompile.submit(settings, budget=1000)


def test_every_key_of_the_spec_has_a_value_that_is_not_its_default():
    defaults = {}
    for kind in model_kinds():
        defaults |= dict(dotted(Spec.of({"model.kind": kind}).document()))
    defaults["model.kind"] = Spec.of({}).model.kind
    assert VALUES.keys() == defaults.keys()
    assert not [key for key, values in VALUES.items() if not values or defaults[key] in values]


@pytest.mark.parametrize("number", range(len(covering_runs())))
def test_a_run_of_the_covering_array_learns(mock, number):
    settings = settings_of(covering_runs()[number])
    record = submit(settings)
    assert record.state == "done", (settings, record.failures)
    assert len(record.results) == 1 + ("sweep" in settings)
    [summary] = record.data
    for result in record.results:
        for scored in result, *result.get("controls", ()):
            assert scored["accuracy"] >= summary["commonest_class_accuracy"] + MARGIN, settings


def test_every_pair_that_no_run_holds_is_refused_by_both_keys(mock):
    covered = set().union(*map(pairs_in, covering_runs()))
    unnamed = {}
    for pair in (pair for pair in all_pairs() if pair not in covered):
        settings = settings_of(dict(pair))
        with pytest.raises(qcompile.InputError) as refusal:
            submit(settings)
        # A reader speaks of the source by its path.
        names = [settings.get(key, "rows.csv") if key == "data.source" else key for key, _ in pair]
        if not all(name in str(refusal.value) for name in names):
            unnamed[tuple(names)] = str(refusal.value)
    assert not unnamed
    assert not mock.jobs


@pytest.mark.parametrize(
    "settings",
    [
        {"model.modules": [3, 3], "run.backend": "native:manila"},
        {"model.modules": [3, 3], "run.layout": "line:5"},
        {"model.modules": [2, 2], "run.layout": "line:5", "run.qubits": [0, 1]},
        {"model.kind": "oqmd", "model.qubits": 6, "train.backend": "native:manila"},
    ],
    ids=" ".join,
)
def test_a_circuit_that_is_too_wide_for_its_chip_is_refused_by_both_keys(settings):
    with pytest.raises(qcompile.InputError) as refusal:
        submit(settings)
    assert all(key in str(refusal.value) for key in settings.keys() - {"model.kind"})


def test_too_few_allowed_qubits_are_counted():
    with pytest.raises(
        qcompile.InputError, match=r"has 6 qubits, and run\.qubits allows 4 of line:5"
    ):
        submit({"model.modules": [3, 3], "run.layout": "line:5", "run.qubits": [1, 2, 3, 4]})
