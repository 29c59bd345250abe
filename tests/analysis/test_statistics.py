import json

import numpy as np
import pytest
from scipy import stats

from qcompile.analysis import statistics
from qcompile.analysis.fit_study import study_of
from qcompile.analysis.paired import paired
from qcompile.learn.classification import wilson_interval


def test_a_summary_worked_by_hand():
    found = statistics.summary([0.2, 0.4, 0.4, 1.0])
    sd = np.sqrt(0.36 / 3)
    assert [found[name] for name in ("peak", "mean", "median", "mode", "sd")] == pytest.approx(
        [1, 0.5, 0.4, 0.4, sd]
    )
    margin = 3.1824 * sd / 20
    assert statistics.summary([0.47, 0.49, 0.49, 0.55])["interval"] == pytest.approx(
        [0.5 - margin, 0.5 + margin], abs=1e-5
    )


def test_intervals_stop_at_what_is_possible():
    assert statistics.summary([29 / 30] * 3 + [1, 1])["interval"] == [
        pytest.approx(0.9573, abs=1e-4),
        1,
    ]
    assert statistics.summary([0, 0, 0.1])["interval"][0] == 0
    assert statistics.contrast([0, 0.9], [0.1, 1])["interval"] == [-1, 1]


def test_wilsons_interval():
    assert wilson_interval(0.8, 10) == pytest.approx([0.4902, 0.9433], abs=1e-4)


def test_a_contrast_against_counting_and_scipys_welch():
    control, treated = [0.1, 0.2, 0.35], [0.3, 0.5, 0.6, 0.9]
    found = statistics.contrast(control, treated)
    # 11 of the 12 pairs favour the treated. 2 of the 35 orders are as extreme on each side.
    assert (found["u"], found["effect_size"], found["p"]) == pytest.approx((11, 10 / 12, 4 / 35))
    assert found["interval"] == pytest.approx(
        stats.ttest_ind(treated, control, equal_var=False).confidence_interval()
    )


def test_welchs_interval_beside_a_constant_sample():
    constant, varying = [0.1] * 5, [0.3, 0.4, 0.5]
    margin = 4.3027 * 0.1 / np.sqrt(3)  # Student's t with two degrees of freedom
    gain = statistics.contrast(constant, varying)["interval"]
    loss = statistics.contrast(varying, constant)["interval"]
    assert gain == pytest.approx([0.3 - margin, 0.3 + margin], abs=1e-5)
    assert loss == pytest.approx([-0.3 - margin, -0.3 + margin], abs=1e-5)


def test_the_papers_pearson_r():
    line = statistics.trend([0, 3, 6, 9, 12, 18], [23.3, 13.3, 0, 16.7, 0, 10])
    assert (line["r"], line["p"]) == pytest.approx((-0.45, 0.37), abs=0.01)
    assert (line["slope"], line["intercept"]) == pytest.approx(
        np.polyfit([0, 3, 6, 9, 12, 18], [23.3, 13.3, 0, 16.7, 0, 10], 1)
    )


def test_chance():
    assert statistics.against_chance(2 / 3, 3, 1 / 3) == pytest.approx(7 / 27)


def test_constant_samples_and_ties_give_plain_answers():
    same, other = [0.1] * 7, [0.3] * 7
    answers = [
        statistics.summary(same),
        statistics.summary([0.5]),
        statistics.contrast(same, same),
        statistics.contrast(same, other),
    ]
    answers += [
        statistics.contrast([0.1], [0.2]),
        statistics.trend([1, 2, 3], [4, 4, 4]),
        statistics.trend([1, 1], [2, 3]),
    ]
    json.dumps(answers, allow_nan=False)
    assert (
        answers[0]["sd"],
        answers[0]["shapiro_p"],
        answers[2]["p"],
        answers[3]["effect_size"],
    ) == (0, None, 1, 1)


def test_paired_intervals_cover_the_truth():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        first = rng.random(150) < 0.8
        low, high = paired(first, np.where(first, rng.random(150) < 0.95, rng.random(150) < 0.5))[
            "interval"
        ]
        covered += low <= 0.2 * 0.5 - 0.8 * 0.05 <= high
    assert 365 <= covered <= 395


def test_each_fit_is_tested_against_its_own_chance():
    def fit(confusion):
        measures = {"accuracy": 0.9, "loss": 1, "improvement": 0, "all_classes": 1, "overfit": 0}
        return {"cnots": 0, "model.rotations": "none", "confusion": confusion, **measures}

    # Both get 36 of 40 rows right, which on the second is what naming the commonest class gets.
    balanced = fit([[18, 2], [2, 18]])
    lopsided = fit([[36, 0], [4, 0]])
    for fits in [balanced, lopsided], [lopsided, balanced]:
        [group] = study_of(fits)["groups"]
        assert group["above_chance"] == 0.5
