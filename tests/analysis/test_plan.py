import pytest
from helpers import QUICK

from qcompile.analysis.advice import preferred
from qcompile.learn.classification import wilson_interval

REHEARSAL = ("--data", "iris", "--backend", "native:torino", "--shots", 100)


def test_a_stored_rehearsal_still_has_the_devices_price(qrun):
    qrun("submit", *REHEARSAL, **QUICK)
    plan = qrun.json("plan", *REHEARSAL, **QUICK)
    assert (plan["points_to_run"], plan["jobs"], plan["executions"], plan["devices"]) == (
        0,
        2,
        15_000,
        ["torino"],
    )
    assert plan["qpu_seconds"] == pytest.approx(2 * 3 + 15_000 * 259e-6, rel=0.03)
    assert "95% interval" in qrun("plan", *REHEARSAL, "--budget", 9, **QUICK).stdout


def test_wilsons_interval_is_newcombes_example():
    assert wilson_interval(81 / 263, 263) == pytest.approx([0.2553, 0.3662], abs=1e-4)


@pytest.mark.parametrize(
    ("right", "rows"), [((55, 56, 57), 240), ((40, 56, 57), 160), ((40, 45, 57), 78)]
)
def test_more_rows_win_a_tie_and_lose_to_a_clear_lead(right, rows):
    trials = [
        {
            "settings": {"data.train_rows": train, "data.test_rows": train // 4},
            "validation_accuracy": count / 60,
            "interval": wilson_interval(count / 60, 60),
        }
        for train, count in zip((240, 160, 78), right, strict=True)
    ]
    assert preferred(trials)["settings"]["data.train_rows"] == rows
