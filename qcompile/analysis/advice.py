"""How best to spend a QPU budget: rows against shots, and how wide an encoding, by simulation on training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qcompile import progress
from qcompile.analysis.statistics import wilson
from qcompile.backends.pricing import Tariff
from qcompile.backends.registry import rehearsal
from qcompile.errors import InputError
from qcompile.runner.experiment import Experiment
from qcompile.runner.models import experiment_for
from qcompile.runner.prepared_run import PreparedRun

_SHOTS = (64, 128, 256, 512, 1024, 2048, 4096)
_TEST_SHARE = 0.2
_ROOM = 1.1  # A proposal leaves this much for estimates that are too low.
_MOST_VALIDATION_ROWS, _MOST_SIMULATED_SHOTS = 1500, 8_000_000
_WIDE_ENCODINGS = (
    {"model.spread": 0.55, "model.rx": "pi/6"},
    {"model.spread": 0.4, "model.rx": "pi/4"},
)


@dataclass(frozen=True)
class _Split:
    shots: int
    train_rows: int
    test_rows: int
    qpu_seconds: float


def _validated(experiment: Experiment, shots: int, rows: int) -> dict[str, Any]:
    held_back = experiment.labels.for_validation(0.25, _MOST_VALIDATION_ROWS)
    labels = replace(
        held_back, training=held_back.fair_sample(min(rows, _MOST_SIMULATED_SHOTS // shots))
    )
    simulator = rehearsal(experiment.planned_jobs()[0][0].prepared, "native")
    accuracy, scored = (
        experiment.validate(labels, 1.0, simulator, shots).accuracy,
        len(labels.held_out),
    )
    return {
        "validation_accuracy": accuracy,
        "validation_rows": scored,
        "interval": wilson(accuracy, scored),
    }


def _accuracy(trial: dict[str, Any]) -> float:
    return trial["validation_accuracy"]


def preferred(trials: list[dict[str, Any]]) -> dict[str, Any]:
    """Of those that lie within the most accurate one's interval, the one with most rows, and then the most accurate."""
    floor = max(trials, key=_accuracy)["interval"][0]
    return max(
        (trial for trial in trials if _accuracy(trial) >= floor),
        key=lambda trial: (
            trial["settings"]["data.train_rows"] + trial["settings"]["data.test_rows"],
            _accuracy(trial),
        ),
    )


def _splits(experiment: Experiment, budget: float) -> list[_Split]:
    job, labels = experiment.planned_jobs()[0][0], experiment.labels
    trains_here = experiment.spec.model.kind == "reservoir"
    copies, classes, splits = (
        1 if trains_here else experiment.spec.train.seeds,
        len(labels.classes),
        list[_Split](),
    )
    for shots in _SHOTS:
        tariff = Tariff(job.prepared, shots, job.backend.options)
        rows = tariff.rows_within(budget / _ROOM) // copies
        test = min(len(labels.held_out), int(_TEST_SHARE * rows) if trains_here else rows)
        train = min(len(labels.training), rows - test) if trains_here else len(labels.training)
        # OQMD trains off the device, so its only choice is the most shots that leave every test row in.
        if min(train, test) >= (classes if trains_here or not splits else len(labels.held_out)):
            splits.append(
                _Split(
                    shots,
                    train,
                    test,
                    tariff.price(copies * (test + train * trains_here)).qpu_seconds,
                )
            )
    # Where two splits have the same rows, the one with fewer shots cannot be better.
    return list({(split.train_rows, split.test_rows): split for split in splits}.values())


def advice_for(prepared: PreparedRun, budget: float) -> dict[str, Any]:
    """Test rows play no part: each choice is scored on rows held back from training, under the device's noise."""
    if len(prepared.points) > 1:
        raise InputError(
            "a budget's best split is found for one point: plan without the sweep, or without --budget"
        )
    experiment = prepared.experiment(0)
    if not experiment.backend.default_shots:
        raise InputError("a budget is spent on a device: name one, as in --backend native:fez")
    if not (np.isfinite(budget) and budget > 0 and (splits := _splits(experiment, budget))):
        raise InputError(
            f"{budget:g} QPU seconds do not buy a training and a test row of each class: raise the budget"
        )
    encodings = _WIDE_ENCODINGS if experiment.spec.model.kind == "reservoir" else ()
    with progress.task(
        "Simulating ways to spend the budget", len(splits) + len(encodings)
    ) as advance:

        def tried(split: _Split, changes: dict[str, Any]) -> dict[str, Any]:
            scores = _validated(
                experiment_for(experiment.spec.at(changes), prepared.bench),
                split.shots,
                split.train_rows,
            )
            advance(1)
            settings = {
                "run.shots": split.shots,
                "data.train_rows": split.train_rows,
                "data.test_rows": split.test_rows,
            }
            return {"settings": settings | changes, "qpu_seconds": split.qpu_seconds} | scores

        trials = [tried(split, {}) for split in splits]
        best_split = splits[trials.index(preferred(trials))]
        trials += [tried(best_split, dict(changes)) for changes in encodings]
    return {"budget": budget, "proposal": preferred(trials), "trials": trials}
