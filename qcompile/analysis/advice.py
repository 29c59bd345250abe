"""How best to spend a QPU budget: rows against shots, and then the model's own settings.

Test rows play no part. Each choice is scored on rows held back from training, under the device's
simulated noise.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from qcompile import progress
from qcompile.backends.pricing import Tariff
from qcompile.backends.registry import rehearsal
from qcompile.errors import InputError
from qcompile.learn.classification import wilson_interval
from qcompile.models.base import Model
from qcompile.models.results import Changes
from qcompile.runner.plan import Plan, plan_of
from qcompile.runner.point import model_at
from qcompile.runner.prepared_run import PreparedRun
from qcompile.runner.workspace import Workspace
from qcompile.spec.loading import SpecLike, load_spec
from qcompile.store.files import Store, StoreLike

_SHOTS = (64, 128, 256, 512, 1024, 2048, 4096)
_TEST_SHARE = 0.2  # of the rows that a budget buys
_ROOM = 1.1  # A proposal leaves this much for estimates that are too low.
_VALIDATION_SHARE = 0.25
_MOST_VALIDATION_ROWS = 1500
_MOST_SIMULATED_SHOTS = 8_000_000


class Trial(TypedDict):
    """One way to spend the budget, and how it did in simulation."""

    settings: Changes
    qpu_seconds: float
    validation_accuracy: float
    validation_rows: int
    interval: list[float]


class Advice(TypedDict):
    """The ways that were tried, and the one that is proposed."""

    budget: float
    proposal: Trial
    trials: list[Trial]


class AdvisedPlan(Plan):
    """A plan, with advice if there was a budget."""

    advice: NotRequired[Advice]


@dataclass(frozen=True)
class _Allocation:
    """The shots and rows that a budget buys."""

    shots: int
    train_rows: int
    test_rows: int
    qpu_seconds: float


def plan(
    spec: SpecLike = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    budget: float | None = None,
    store: StoreLike = None,
) -> AdvisedPlan:
    """Say what `submit` would cost. Nothing is sent, and nothing is stored.

    A simulated device is priced as the real one, with no account.

    Parameters
    ----------
    spec, overrides, store
        See `submit`.
    budget : float, optional
        QPU seconds. With them the plan proposes shots and rows, which it finds by simulation.

    Returns
    -------
    dict
        What `qrun plan --json` prints: "jobs", "executions", "qpu_seconds", "advised_budget",
        "two_qubit", "fidelity", "memory_bytes", "local_seconds" and more, and with a budget
        "advice".

    Raises
    ------
    InputError
        If the spec or the data is not valid, or the budget buys too few rows.

    Examples
    --------
    >>> import qcompile
    >>> spec = {"data.source": "iris", "model.modules": [2, 2], "run.backend": "native:manila"}
    >>> qcompile.plan(spec, {"run.shots": 100})["executions"]
    15000
    """
    workspace = Workspace(Store(store), read_only=True)
    prepared = PreparedRun(load_spec(spec, overrides), workspace)
    if budget is None:
        return cast(AdvisedPlan, plan_of(prepared))
    return AdvisedPlan(advice=advice_for(prepared, budget), **plan_of(prepared))


def advice_for(prepared: PreparedRun, budget: float) -> Advice:
    """Try each split of a budget between rows and shots, and then other settings on the best."""
    if len(prepared.points) > 1:
        raise InputError(
            "a budget's best split is found for one point: plan without the sweep, or without "
            "--budget"
        )
    model = prepared.model(0)
    if not model.backend.default_shots:
        raise InputError("a budget is spent on a device: name one, as in --backend native:fez")
    allocations = _allocations(model, budget) if np.isfinite(budget) and budget > 0 else []
    if not allocations:
        raise InputError(
            f"{budget:g} QPU seconds do not buy a training and a test row of each class: "
            "raise the budget"
        )

    other_settings = model.settings_for_few_shots()
    trials = []
    trial_count = len(allocations) + len(other_settings)
    with progress.task("Simulating ways to spend the budget", trial_count) as advance:
        for allocation in allocations:
            trials.append(_trial(prepared, allocation, {}))
            advance(1)
        best_allocation = allocations[trials.index(preferred(trials))]
        for changes in other_settings:
            trials.append(_trial(prepared, best_allocation, changes))
            advance(1)
    return Advice(budget=budget, proposal=preferred(trials), trials=trials)


def preferred(trials: list[Trial]) -> Trial:
    """Of the trials that tie with the best within its interval, the one with the most rows."""

    def rows_then_accuracy(trial: Trial) -> tuple[int, float]:
        settings = trial["settings"]
        rows = settings["data.train_rows"] + settings["data.test_rows"]
        return rows, trial["validation_accuracy"]

    most_accurate = max(trials, key=lambda trial: trial["validation_accuracy"])
    least_accuracy = most_accurate["interval"][0]
    tied = [trial for trial in trials if trial["validation_accuracy"] >= least_accuracy]
    return max(tied, key=rows_then_accuracy)


def _allocations(model: Model, budget: float) -> list[_Allocation]:
    """For each number of shots, the rows that the budget buys, if every class can have one."""
    job = model.planned_jobs()[0].job
    task = model.facts.task
    all_training = len(task.training)
    all_test = len(task.held_out)
    by_rows: dict[tuple[int, int], _Allocation] = {}
    for shots in _SHOTS:
        tariff = Tariff(job.prepared, shots, job.backend.options)
        affordable = tariff.rows_within(budget / _ROOM) // model.test_passes
        fewest = len(task.classes)
        if model.runs_training_rows:
            test = min(all_test, int(_TEST_SHARE * affordable))
            training = min(all_training, affordable - test)
            paid_rows = training + test
        else:
            test = min(all_test, affordable)
            training = all_training
            paid_rows = test
            if by_rows:  # More shots are then worth trying only if every test row stays in.
                fewest = all_test
        if min(training, test) >= fewest:
            seconds = tariff.price(model.test_passes * paid_rows).qpu_seconds
            # This replaces one with the same rows and fewer shots, which cannot be better.
            by_rows[training, test] = _Allocation(shots, training, test, seconds)
    return list(by_rows.values())


def _trial(prepared: PreparedRun, allocation: _Allocation, changes: Changes) -> Trial:
    model = model_at(prepared.points[0].spec.at(changes), prepared.workspace)
    held_back = model.facts.task.for_validation(_VALIDATION_SHARE, _MOST_VALIDATION_ROWS)
    rows = min(allocation.train_rows, _MOST_SIMULATED_SHOTS // allocation.shots)
    task = held_back.with_training_sample(rows)
    simulator = rehearsal(model.planned_jobs()[0].job.prepared, "native")
    accuracy = model.validate(task, 1.0, simulator, allocation.shots).score
    settings = {
        "run.shots": allocation.shots,
        "data.train_rows": allocation.train_rows,
        "data.test_rows": allocation.test_rows,
    }
    return Trial(
        settings=settings | changes,
        qpu_seconds=allocation.qpu_seconds,
        validation_accuracy=accuracy,
        validation_rows=len(task.held_out),
        interval=wilson_interval(accuracy, len(task.held_out)),
    )
