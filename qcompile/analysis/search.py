"""Finds the models with the best accuracy for their two-qubit gates, by successive halving on validation rows."""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qcompile import progress
from qcompile.analysis.candidates import Changes, first_candidates, neighbours
from qcompile.backends.registry import get_backend, rehearsal
from qcompile.compiler.causes import lower_bound, unrouted_gates
from qcompile.compiler.cost import cost_of
from qcompile.compiler.estimate import Estimator
from qcompile.errors import InputError, whole_number
from qcompile.learn.labels import Labels
from qcompile.machine import fits_in_memory, thread_count, thread_map
from qcompile.runner.experiment import Experiment, Validation
from qcompile.runner.models import experiment_for
from qcompile.runner.prepared_run import PreparedRun
from qcompile.runner.record import Record
from qcompile.runner.submit import How, execute_run
from qcompile.spec.tables import Spec, SpecLike, load_spec
from qcompile.store.files import Store, StoreLike
from qcompile.store.keys import key_of

# For each round: the most training and validation rows, the share of the usual epochs, and the folds.
_ROUNDS = ((6_000, 5_000, 0.04, 1), (24_000, 12_000, 0.25, 1), (math.inf, 12_000, 0.5, 3))
_KEPT = (1 / 3, 1 / 7)  # after the first and the second round
_FEWEST_KEPT = (24, 12)
_VALIDATION_SHARE, _FEW_ROWS = (
    0.2,
    1_000,
)  # With fewer training rows than this, each round takes more folds.
_FEWEST_STEPS = 30_000  # rows × epochs, so that small data is still trained
_MOST_NOISY_SHOTS = 4_000_000  # for each candidate
_ESTIMATE_SLACK = 1.25  # A rough compilation may take this much more than the real one.
_PARENTS, _MOST_FINALISTS = 5, 6


@dataclass(eq=False)
class _Candidate:
    changes: Changes
    experiment: Experiment
    gates: int  # refined as the rounds go on
    score: Validation = Validation(0, math.inf)  # noqa: RUF009


def _by_fronts(
    candidates: list[_Candidate], badness: Callable[[_Candidate], Any]
) -> list[list[_Candidate]]:
    """The first front holds those that nothing as cheap beats, the second those that only these beat, and so on."""
    fronts: list[list[_Candidate]] = []
    for candidate in sorted(
        candidates, key=lambda candidate: (badness(candidate), candidate.gates)
    ):
        front = next((front for front in fronts if candidate.gates < front[-1].gates), None)
        if front is None:
            fronts.append(front := [])
        front.append(candidate)
    return fronts


def _promoted(candidates: list[_Candidate], count: int) -> list[_Candidate]:
    """Half for being the best at their cost, and half for being the best at all."""
    by_loss = sorted(candidates, key=lambda candidate: candidate.score.loss)
    fronts = [
        candidate
        for front in _by_fronts(candidates, lambda candidate: candidate.score.loss)
        for candidate in front
    ]
    cheapest = min(by_loss, key=lambda candidate: candidate.gates)
    return list(dict.fromkeys([cheapest, *fronts[: count // 2], *by_loss]))[:count]


class _Search:
    def __init__(self, prepared: PreparedRun, budget: float) -> None:
        self._spec, self._bench, self._budget = prepared.spec, prepared.bench, budget
        self._generator, self._seen = np.random.default_rng(prepared.spec.run.seed), set[str]()
        self._own_sweep = bool(prepared.spec.sweep)
        given = (
            [point.changes for point in prepared.points]
            if self._own_sweep
            else first_candidates(self._spec, self._generator)
        )
        if any(key.startswith(("data.", "run.")) for changes in given for key in changes):
            raise InputError(
                "a search compares models on one data set and backend: its sweep may not set data or run keys"
            )
        self._first = self._new(given)
        sample = self._first[0].experiment
        self._backend, self._labels = sample.backend, sample.labels
        self._shots = self._spec.run.shots or sample.backend.default_shots
        self._estimator = None
        if chip := sample.backend.chip:
            layout = chip.device(sample.circuit).require_fits(
                sample.circuit, sample.backend.options
            )
            self._estimator = Estimator(layout, sample.backend.options.fractional)
        self.rounds: list[int] = []

    def _new(self, given: list[Changes]) -> list[_Candidate]:
        candidates = []
        for changes in given:
            if (text := json.dumps(changes, sort_keys=True)) not in self._seen:
                self._seen.add(text)
                experiment = experiment_for(self._spec.at(changes), self._bench)
                gates = (
                    unrouted_gates(experiment.circuit)
                    if experiment.backend.chip
                    else cost_of(experiment.circuit).two_qubit
                )
                candidates.append(_Candidate(changes, experiment, gates))
                experiment.encoding  # noqa: B018 - fitted here, before the threads share it
        return candidates

    def _folds(self, most_training: float, most_validation: int, folds: int) -> list[Labels]:
        folds = min(
            round(1 / _VALIDATION_SHARE), folds + 2 * (len(self._labels.training) < _FEW_ROWS)
        )
        held_back = (
            self._labels.for_validation(_VALIDATION_SHARE, most_validation, fold)
            for fold in range(folds)
        )
        return [
            replace(
                labels, training=labels.fair_sample(int(min(most_training, len(labels.training))))
            )
            for labels in held_back
        ]

    def _score(self, candidates: list[_Candidate], number: int) -> None:
        """The device's noise, which is slow to simulate, joins in the last round."""
        most_training, most_validation, share, count = _ROUNDS[number]
        last, noisy = number == len(_ROUNDS) - 1, bool(self._backend.default_shots)
        if last and noisy and self._shots:
            count = 1
            most_training, most_validation = (
                0.7 * _MOST_NOISY_SHOTS / self._shots,
                int(0.3 * _MOST_NOISY_SHOTS / self._shots) + 1,
            )
        folds = self._folds(max(most_training, len(self._labels.classes)), most_validation, count)
        share = min(
            1, max(share, (1 + 2 * number) * _FEWEST_STEPS / 100 / len(folds[0].training) / 2)
        )

        def score(candidate: _Candidate) -> None:
            experiment = candidate.experiment
            backend = (
                rehearsal(self._backend.prepare(experiment.circuit), "native")
                if last and noisy
                else get_backend()
            )
            scores = [experiment.validate(labels, share, backend, self._shots) for labels in folds]
            candidate.score = Validation(*np.mean(scores, axis=0).tolist())
            advance(1)

        together = fits_in_memory(3 * thread_count() * candidates[0].experiment.memory())
        with progress.task(
            f"Round {number + 1} of {len(_ROUNDS)}: {len(candidates)} candidates", len(candidates)
        ) as advance:
            list((thread_map if together else map)(score, candidates))
        self.rounds.append(len(candidates))

    def _within_budget(
        self,
        candidates: list[_Candidate],
        count: Callable[[_Candidate], int],
        slack: float,
        doing: str,
    ) -> list[_Candidate]:
        with progress.task(doing, len(candidates)) as advance:
            for candidate, gates in zip(candidates, thread_map(count, candidates), strict=True):
                candidate.gates = gates
                advance(1)
        return [candidate for candidate in candidates if candidate.gates <= slack * self._budget]

    def _compiled_gates(self, candidate: _Candidate) -> int:
        return cost_of(self._backend.prepare(candidate.experiment.circuit).circuit).two_qubit

    def front(self) -> list[_Candidate]:
        """The most accurate first."""
        cheapest, estimator = (
            min(self._first, key=lambda candidate: candidate.gates),
            self._estimator,
        )
        if (least := self._compiled_gates(cheapest)) > self._budget:
            raise InputError(
                f"no circuit fits in {self._budget:g} two-qubit gates: the cheapest takes {least}. Raise "
                "--max-two-qubit, "
                "or choose smaller modules or a shorter reach"
            )
        alive = [
            candidate
            for candidate in self._first
            if candidate.gates <= self._budget
            or (estimator and (lower_bound(candidate.experiment.circuit) or 0) <= self._budget)
        ]
        self._score(alive, 0)
        alive = _promoted(alive, max(_FEWEST_KEPT[0], int(_KEPT[0] * len(alive))))
        if not self._own_sweep:
            parents = _promoted(alive, _PARENTS + 1)
            alive += self._new(
                [
                    child
                    for parent in parents
                    for child in neighbours(self._spec, parent.changes, self._generator)
                ]
            )
        if estimator:
            alive = self._within_budget(
                alive,
                lambda found: estimator.two_qubit(found.experiment.circuit),
                _ESTIMATE_SLACK,
                "Estimating gate counts",
            )
        alive = list(
            dict.fromkeys(
                [
                    cheapest,
                    *(
                        candidate
                        for candidate in alive
                        if estimator or candidate.gates <= self._budget
                    ),
                ]
            )
        )
        self._score(alive, 1)
        # Those that are only just over the budget get their chance, but may not crowd out those that surely fit.
        count = max(_FEWEST_KEPT[1], int(_KEPT[1] * len(alive)))
        sure = [candidate for candidate in alive if candidate.gates <= self._budget]
        alive = list(
            dict.fromkeys(
                [cheapest, *_promoted(alive, count), *(_promoted(sure, count // 2) if sure else [])]
            )
        )
        alive = self._within_budget(alive, self._compiled_gates, 1, "Compiling the best")
        self._score(alive, 2)
        return _by_fronts(
            alive, lambda candidate: (-candidate.score.accuracy, candidate.score.loss)
        )[0]


def search(
    spec: SpecLike = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    max_two_qubit: int | None = None,
    store: StoreLike = None,
) -> Record:
    """Search a reservoir's links and θ_c, or OQMD's rungs and codes, or else the points of the spec's own sweep.

    The record holds the front of accuracy against two-qubit gates, the best on validation rows first. Only those are
    refitted on all training rows and scored on the test rows.
    """
    started, prepared = time.perf_counter(), PreparedRun(load_spec(spec, overrides), Store(store))
    if prepared.paid:
        raise InputError(
            "a search runs hundreds of circuits, so never on a real device: use its noise, as in native:fez@live"
        )
    budget = (
        math.inf if max_two_qubit is None else whole_number("max_two_qubit", max_two_qubit, least=0)
    )
    searching = _Search(prepared, budget)
    front = searching.front()
    finalists = [
        front[round(place)]
        for place in np.linspace(0, len(front) - 1, min(len(front), _MOST_FINALISTS))
    ]
    final = prepared.spec.model_copy(
        update={"sweep": {"cases": [finalist.changes for finalist in finalists]}}
    )
    extras = {
        "search": {"max_two_qubit": max_two_qubit, "rounds": searching.rounds},
        "annotations": {
            str(index): {"validation_accuracy": found.score.accuracy}
            for index, found in enumerate(finalists)
        },
    }
    run = PreparedRun(final, prepared.store, prepared.bench)
    return execute_run(run, key_of(run=run.id, **extras)[: len(run.id)], How(), started, extras)


def winner_spec(record: Record) -> str:
    """As TOML, with only what differs from the defaults."""
    import tomli_w

    chosen, defaults = record.point(0).spec.model_dump(exclude={"sweep"}), Spec().model_dump()
    tables = {
        name: {key: value for key, value in table.items() if value != defaults[name][key]}
        for name, table in chosen.items()
    }
    return tomli_w.dumps({name: table for name, table in tables.items() if table})
