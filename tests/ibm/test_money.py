"""The price beside the mock's bill, and what a run does when the bill is another."""

import math

import ibm_fleet
import numpy as np
import pytest
from helpers import random_values

import qcompile
from qcompile import InputError, RunError, execute, get_backend, load_run, reservoir_circuit

IRIS = {
    "data.source": "iris",
    "model.modules": [2, 2],
    "train.readout": "softmax",
    "train.epochs": 30,
}
DIGITS = IRIS | {"data.source": "digits"}
# Each takes between one and ten minutes.
RUNS = {
    "manila": DIGITS | {"run.backend": "ibm:manila", "run.shots": 1000},
    "fez": DIGITS | {"run.backend": "ibm:fez", "run.shots": 200},
    "miami": IRIS | {"run.backend": "ibm:miami", "run.shots": 300},
    "miami, sooner": IRIS | {"run.backend": "ibm:miami", "run.shots": 500, "run.rep_delay": 1e-3},
    "phoenix": DIGITS | {"run.backend": "ibm:phoenix", "run.shots": 2000},
}
BILLS = {
    "as listed": (1.0, 0),
    "a tenth more": (1.1, 0),
    "threefold": (3.0, 0),
    "more a row": (1.0, 0.036),
}
CIRCUIT = reservoir_circuit([2, 1])


@pytest.fixture(autouse=True)
def unpaced(mock, monkeypatch):
    mock.enforce_pace = False
    monkeypatch.setattr("qcompile.backends.ibm.sending.SUBMISSIONS_A_MINUTE", 1000)


def submit_within(spec, budget):
    """The record, whether the budget lasts or not."""
    try:
        return qcompile.submit(spec, budget=budget)
    except InputError as stop:
        assert "rows are stored, and the rest would take" in str(stop)
        return load_run("last")


@pytest.mark.parametrize("name", RUNS)
def test_the_plan_is_the_bill_and_its_least_budget_is_enough(mock, name):
    plan = qcompile.plan(RUNS[name])
    assert qcompile.submit(RUNS[name], budget=plan["least_budget"]).state == "done"
    assert 1.0 <= plan["qpu_seconds"] / sum(job["likely"] for job in mock.jobs) <= 1.05
    assert (len(mock.jobs), mock.wasted) == (plan["jobs"], 0)
    assert mock.charged <= plan["least_budget"]
    assert mock.jobs[0]["seconds"] <= 8 and max(job["seconds"] for job in mock.jobs) <= 70


@pytest.mark.parametrize("bill", list(BILLS)[1:])
@pytest.mark.parametrize("name", ["manila", "phoenix"])
def test_a_higher_bill_wastes_nothing_and_keeps_the_budget(mock, name, bill):
    mock.overrun, mock.row_seconds = BILLS[bill]
    budget = math.ceil(1.25 * qcompile.plan(RUNS[name])["qpu_seconds"])
    record = submit_within(RUNS[name], budget)
    assert mock.charged <= budget and mock.wasted == 0
    assert record.state == "done" or bill != "a tenth more"

    rest = qcompile.plan(RUNS[name])["least_budget"]
    enough = mock.charged + rest
    assert qcompile.resume(record.id, budget=enough).state == "done"
    assert mock.charged <= enough and mock.wasted == 0
    assert sum(job["rows"] for job in mock.jobs) == 1797


@pytest.mark.parametrize("seed", range(12))
def test_any_bill_and_budget_waste_nothing(mock, seed):
    generator = np.random.default_rng(seed)
    mock.overrun, mock.row_seconds = list(BILLS.values())[seed % 4]
    rows = int(generator.integers(200, 900))
    shots = int(generator.choice([100, 400, 1500]))
    values = random_values(CIRCUIT, rows)
    unpaid = get_backend("ibm:manila")
    budget = math.ceil(
        generator.choice([1, 1.1, 1.3, 4])
        * unpaid.price(unpaid.job(CIRCUIT, values, shots, 0)).least_budget
    )
    try:
        execute(CIRCUIT, values, get_backend("ibm:manila", budget=budget), shots=shots)
    except InputError:
        assert seed % 4
    assert 0 < mock.charged <= budget and mock.wasted == 0


def test_a_run_that_cannot_finish_stops_after_its_pilot_and_is_usable(mock, qrun):
    mock.overrun = 3
    arguments = (
        "--data",
        "iris",
        "--backend",
        "ibm:manila",
        "--shots",
        400,
        "--set",
        "model.modules=[2,2]",
    )
    message = qrun.refusal("submit", *arguments, "--budget", 28)
    [pilot] = mock.jobs
    assert f"bills more than was planned. {pilot['rows']} of 150 rows are stored" in message
    assert "--partial" in message and "--budget" in message
    assert qrun.json("resume", "last", "--partial")["results"][0]["counted_rows"] == pilot["rows"]
    asked = int(message.partition("a budget of ")[2].split(",")[0])
    assert qrun.json("resume", "last", "--budget", asked)["state"] == "done"
    assert mock.charged <= asked


def change_the_rate_after_the_pilot(mock, overrun):
    submit = mock.submit

    def at_the_rate(*request):
        mock.overrun = overrun if mock.jobs else 1
        return submit(*request)

    mock.submit = at_the_rate


def test_a_stopped_job_is_split(mock):
    values = random_values(CIRCUIT, 150)
    backend = get_backend("ibm:manila", budget=900)
    change_the_rate_after_the_pilot(mock, 2.5)
    mock.late = 2
    with pytest.raises(RunError, match=r"stopped it for running too long.*in smaller jobs"):
        execute(CIRCUIT, values, backend, shots=1000)
    [_, stopped] = mock.jobs
    assert execute(CIRCUIT, values, backend, shots=1000).sum() == pytest.approx(150)
    assert max(job["rows"] for job in mock.jobs[2:]) <= stopped["rows"] / 2
    assert mock.wasted == stopped["seconds"]


def test_a_sweep_has_one_pilot_and_keeps_the_points_that_it_could_pay_for(mock):
    spec = RUNS["miami"] | {
        "run.backend": "ibm:manila",
        "run.shots": 1000,
        "sweep": {"model.theta_c": [0.3, 0.5, 0.7]},
    }
    plan = qcompile.plan(spec)
    mock.overrun = 1.25
    with pytest.raises(InputError) as stop:
        qcompile.submit(spec, budget=plan["least_budget"])
    assert len(load_run("last").results) == 2
    assert plan["jobs"] == 4 and mock.charged <= plan["least_budget"] and mock.wasted == 0
    asked = int(str(stop.value).rpartition("at least ")[2])
    assert len(qcompile.resume("last", budget=asked).results) == 3


def test_the_advice_fits_its_budget(mock):
    spec = IRIS | {"run.backend": "native:manila"}
    settings = qcompile.plan(spec, budget=60)["advice"]["proposal"]["settings"]
    assert (
        qcompile.submit(spec | settings | {"run.backend": "ibm:manila"}, budget=60).state == "done"
    )
    assert 30 < mock.charged <= 60


def test_jobs_end_within_their_batchs_life(mock):
    execute(
        CIRCUIT, random_values(CIRCUIT, 1500), get_backend("ibm:manila", budget=5000), shots=3000
    )
    assert mock.charged > 1.5 * ibm_fleet.BATCH_LIFETIMES["free"]
    assert {job["status"] for job in mock.jobs} == {"Completed"}
    assert len(mock.sessions) > 1


def test_a_shorter_delay_is_a_quarter_of_the_price_on_miami(mock):
    spec = IRIS | {"run.backend": "native:miami", "run.shots": 1000}
    usual, short = (
        qcompile.plan(spec | delay)["qpu_seconds"] for delay in ({}, {"run.rep_delay": 1e-3})
    )
    assert 3.7 < usual / short < 4.1
    for backend in "native:miami", "ibm:miami":
        with pytest.raises(
            InputError, match=r"run\.rep_delay is 0\.00025 seconds.*takes 0\.001 to 0\.004"
        ):
            qcompile.submit(spec | {"run.backend": backend, "run.rep_delay": 250e-6}, budget=999)
    with pytest.raises(InputError, match="such as 250e-6 for 250 µs"):
        qcompile.submit(spec | {"run.rep_delay": 250})
    assert not mock.jobs


@pytest.mark.parametrize("optimizer", ["L-BFGS-B", "CG", "SLSQP", "TNC"])
def test_training_on_a_device_keeps_to_its_plan(mock, optimizer):
    spec = {
        "data.source": "iris",
        "model.kind": "oqmd",
        "train.optimizer": optimizer,
        "train.iterations": 4,
    }
    spec |= {"data.train_rows": 30, "train.backend": "ibm:manila", "train.shots": 50}
    plan = qcompile.plan(spec)
    assert qcompile.submit(spec, budget=plan["least_budget"]).state == "done"
    assert sum(job["executions"] for job in mock.jobs) <= plan["executions"]


def test_a_last_job_that_runs_a_tenth_long_is_not_lost(mock):
    spec = IRIS | {"run.backend": "ibm:manila", "run.shots": 1500}
    change_the_rate_after_the_pilot(mock, 1.1)
    assert qcompile.submit(spec, budget=qcompile.plan(spec)["least_budget"]).state == "done"


@pytest.mark.parametrize("shots", [40, 100, 300, 500])
@pytest.mark.parametrize("bill", list(BILLS)[1:])
def test_the_advised_budget_has_room_for_a_short_run(mock, shots, bill):
    mock.overrun, mock.row_seconds = BILLS[bill]
    spec = IRIS | {"run.backend": "ibm:manila", "run.shots": shots}
    record = submit_within(spec, qcompile.plan(spec)["advised_budget"])
    assert mock.wasted == 0 and (record.state == "done" or bill == "threefold")


@pytest.mark.parametrize("overrun", [1.1, 1.25])
def test_bills_that_stay_pending_do_not_let_a_run_pass_its_budget(mock, qrun, overrun):
    mock.overrun = overrun
    mock.billing_pending = True
    spec = IRIS | {
        "run.backend": "ibm:manila",
        "run.shots": 1500,
        "sweep": {"model.theta_c": [0.3, 0.5, 0.7]},
    }
    budget = qcompile.plan(spec)["least_budget"]
    with pytest.raises(InputError):
        qcompile.submit(spec, budget=budget)
    pilots_excess = mock.jobs[0]["seconds"] - mock.jobs[0]["likely"]
    assert 0 < mock.charged <= budget + pilots_excess
    mock.billing_pending = False
    assert qrun.json("status", "last")["qpu_seconds"] == mock.charged


def test_again_buys_new_counts_whatever_else_changed(mock):
    spec = IRIS | {"run.backend": "ibm:manila", "run.shots": 20}
    qcompile.submit(spec, budget=9)
    qcompile.submit(spec | {"run.seed": 4})
    assert len(mock.jobs) == 1
    qcompile.submit(spec | {"run.seed": 5}, budget=9, again=True)
    assert len(mock.jobs) == 2
