import math
import random
from functools import reduce

import numpy as np
import pytest
from helpers import statevector_outcomes
from scipy.linalg import expm

from qcompile import InputError, reservoir_circuit
from qcompile.circuits.angles import parse_angle
from qcompile.circuits.links import link_pairs


def test_the_circuit_is_the_papers_formula():
    inputs, modules, links = (
        np.random.default_rng(0).random(10),
        [[0, 1, 2], [3, 4]],
        [(2, 3), (0, 4)],
    )
    state = reduce(
        np.kron,
        [
            [
                np.cos(np.pi * inputs[q] / 2),
                np.exp(1j * np.pi * inputs[5 + q]) * np.sin(np.pi * inputs[q] / 2),
            ]
            for q in reversed(range(5))
        ],
    )
    z = 1 - 2 * (np.arange(32)[:, None] >> np.arange(5) & 1)
    energy = sum(
        1.1 / (j - i) ** 1.3 * z[:, i] * z[:, j]
        for module in modules
        for i in module
        for j in module
        if i < j
    )
    energy += sum(0.4 * z[:, i] * z[:, j] for i, j in links)
    last = reduce(np.kron, [expm(-1j * np.pi / 8 * np.array([[0, 1], [1, 0]]))] * 5)
    circuit = reservoir_circuit(
        [3, 2], alpha=1.3, theta_j=1.1, links=["boundary:1", [4, 0]], theta_c=0.4
    )
    np.testing.assert_allclose(
        statevector_outcomes(circuit, [inputs])[0], abs(last @ (np.exp(-1j * energy) * state)) ** 2
    )


def test_reach_cuts_the_long_couplings():
    assert reservoir_circuit([10], reach=4).count_ops()["rzz"] == 9 + 8 + 7 + 6


def test_random_modules_follow_their_seed_and_differ_from_each_other():
    def matrices(seed):
        return [
            item.matrix
            for item in reservoir_circuit([2, 2], dynamics="cue", seed=seed).data
            if item.name == "unitary"
        ]

    np.testing.assert_array_equal(matrices(1), matrices(1))
    assert not np.allclose(*matrices(1))
    assert not np.allclose(matrices(1), matrices(2))


@pytest.mark.parametrize(
    ("modules", "links", "pairs"),
    [
        ([5, 5], "none", []),
        ([10], "parallel", []),
        ([5, 5], "boundary:2", [(3, 5), (4, 5), (4, 6)]),
        ([5, 5], " Parallel: 10110", [(0, 5), (2, 7), (3, 8)]),
        ([2, 3, 2], "parallel", [(0, 2), (1, 3), (2, 5), (3, 6)]),
        ([2, 2, 2], "boundary:1", [(1, 2), (3, 4)]),
        ([5, 5], ["boundary:1", [5, 4], (9, 0)], [(0, 9), (4, 5)]),
        ([5, 5], [0, 9], [(0, 9)]),
    ],
)
def test_link_schemes(modules, links, pairs):
    assert link_pairs(modules, links) == pairs


def test_boundary_ranges_count_as_in_the_paper():
    assert [len(link_pairs([5, 5], f"boundary:{reach}")) for reach in range(5)] == [0, 1, 3, 6, 10]


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ([[0, 10]], "names qubit 10.*0 to 9"),
        ([[0, 3]], "inside one module"),
        ("parallel:101", "3 digits.*need 5"),
        ("boundry:1", "not a link"),
        ("boundary:²", "not a link"),
        ([[0, 5, 6]], "not a link"),
        (None, "not a link"),
    ],
)
def test_bad_links(links, message):
    with pytest.raises(InputError, match=message):
        link_pairs([5, 5], links)


@pytest.mark.parametrize(
    ("text", "turns"),
    [("pi/4", 0.25), ("2*pi", 2), ("3π/4", 0.75), (" -0.5 * PI ", -0.5), ("pi*3/2", 1.5), ("0", 0)],
)
def test_angles(text, turns):
    assert parse_angle(text) == pytest.approx(turns * math.pi)


@pytest.mark.parametrize(
    "text", ["", "pi/0", "1e999", "__import__('os')", "0,5", "1 2", math.nan, True, 10**400, None]
)
def test_bad_angles(text):
    with pytest.raises(InputError, match="such as 'pi/4'"):
        parse_angle(text)


def test_fuzzed_angles_agree_with_python_or_are_refused():
    rng, accepted = random.Random(0), 0
    for _ in range(20_000):
        text = "".join(
            rng.choices(
                ["pi", "*", "/", "-", "2", "3", ".", "e", " ", "0", "٣", "+"], k=rng.randint(1, 5)
            )
        )
        try:
            value = parse_angle(text)
            expected = (
                eval(compile(text.strip(), "angle", "eval"), {"pi": math.pi})
                if "2p" not in text and "3p" not in text and "0p" not in text
                else value
            )
        except InputError, SyntaxError:
            continue
        accepted += 1
        assert value == pytest.approx(expected), text
    assert accepted > 500


def test_fuzzed_links_give_real_pairs_or_are_refused():
    rng, accepted = random.Random(0), 0
    parts = ["parallel", "boundary", "none", ":", ":", "1", "0", "10", "-", " ", "²", "9" * 5000]
    atoms = [0, 4, 7, -1, 10**30, 1.5, None, True, [], {}, [0, 4]]
    for _ in range(5000):
        text = "".join(rng.choices(parts, k=rng.randint(1, 4)))
        try:
            pairs = link_pairs(
                [3, 3], rng.choice([text, [text, rng.choices(atoms, k=2)], rng.choices(atoms, k=2)])
            )
        except InputError:
            continue
        accepted += 1
        assert all(0 <= low < 3 <= high < 6 for low, high in pairs)
    assert accepted > 50
