"""The script that fits the beam search's weights, run at a tiny size."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from qcompile.compiler.weights import COLUMNS, FITTED, fitted_weights

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "fit_compiler_weights.py"
TINY = ["--generations=2", "--population=4", "--blocks=3", "--work=500"]


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.mark.parametrize("column", COLUMNS)
def test_it_prints_the_table_with_one_column_changed(script, capsys, column):
    script.main([column, *TINY])
    printed = capsys.readouterr()
    assert "Generation 2 of 2" in printed.err
    assert "3 held-out blocks" in printed.out

    pasted = {}
    exec(printed.out, pasted)
    assert list(pasted["FITTED"]) == list(FITTED)
    differs = np.array(list(pasted["FITTED"].values())) != np.array(list(FITTED.values()))
    assert differs.any(axis=0).tolist() == [name == column for name in COLUMNS]


def test_a_seed_fixes_the_table(script, capsys):
    tables = []
    for seed in 1, 1, 2:
        script.main(["sparse-thin", *TINY, f"--seed={seed}"])
        tables.append(capsys.readouterr().out)
    assert tables[0] == tables[1] != tables[2]


def test_held_out_blocks_tell_good_weights_from_bad(script):
    problems = script.draw_problems("sparse-lattice", 6, np.random.default_rng(0))
    good = fitted_weights("sparse-lattice")
    blind_to_distance = good._replace(pair_exponent=0, pair_slope=0)
    assert script.verdict(good, blind_to_distance, problems, 500, 0).endswith("a gain.")
    assert "no clear gain" in script.verdict(blind_to_distance, good, problems, 500, 0)


def test_a_search_that_finds_nothing_is_counted_apart(script):
    problems = script.draw_problems("sparse-lattice", 2, np.random.default_rng(0))
    good = fitted_weights("sparse-lattice")
    blind = good._replace(pair_exponent=0, pair_slope=0, restore_exponent=0)
    verdict = script.verdict(blind, good, problems, 500, 0)
    assert "win 0 and lose 2" in verdict
    assert "no network for 2, and the shipped ones for 0" in verdict
    assert "times as much" not in verdict


def test_an_odd_population_is_refused(script, capsys):
    with pytest.raises(SystemExit):
        script.main(["full", "--population=5"])
    assert "--population must be even, not 5" in capsys.readouterr().err
