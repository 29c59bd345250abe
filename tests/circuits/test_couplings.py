import logging
from itertools import product

import numpy as np
import pytest
from helpers import statevector_outcomes
from sklearn.datasets import load_iris

from qcompile import ReservoirClassifier, reservoir_circuit
from qcompile.circuits.couplings import idle_coupling_notes


def qubits_are_independent(circuit):
    """By Qiskit's state vector: whether outcomes are a product of one distribution per qubit."""
    [outcomes] = statevector_outcomes(
        circuit, np.random.default_rng(0).random((1, circuit.num_parameters))
    )
    table = outcomes.reshape([2] * circuit.num_qubits)
    ranks = [
        np.linalg.matrix_rank(np.moveaxis(table, qubit, 0).reshape(2, -1), 1e-10)
        for qubit in range(table.ndim)
    ]
    return max(ranks) == 1


def test_the_notes_agree_with_the_outcomes():
    grid = {
        "modules": [[1, 1], [2, 2], [3, 2]],
        "dynamics": ["zz", "cue"],
        "theta_j": ["2*pi", "pi/2", 1.0],
        "reach": [0, 1, None],
        "theta_c": ["pi/4", "pi/2", 0],
        "rx": ["pi/4", "pi"],
    }
    for values in product(*grid.values()):
        settings = dict(zip(grid, values, strict=True))
        circuit = reservoir_circuit(**settings)
        notes = " ".join(idle_coupling_notes(circuit))
        assert ("at all" in notes) == qubits_are_independent(circuit), settings
        if "the modules have" in notes:
            assert qubits_are_independent(reservoir_circuit(**settings, links="none")), settings


@pytest.mark.parametrize(
    ("settings", "starts"),
    [
        ({}, []),
        ({"reach": 1}, ["the modules"]),
        ({"theta_c": "pi/2"}, ["the links"]),
        ({"reach": 1, "links": "none"}, ["the modules", "the reservoir"]),
    ],
)
def test_each_idle_stage_is_named(settings, starts):
    assert [
        " ".join(note.split()[:2]) for note in idle_coupling_notes(reservoir_circuit(**settings))
    ] == starts


def test_an_estimator_says_so_too(caplog):
    with caplog.at_level(logging.WARNING, "qcompile"):
        ReservoirClassifier([3, 3], rx="pi", epochs=1).fit(*load_iris(return_X_y=True))
    assert "rx is a multiple of π" in caplog.text
