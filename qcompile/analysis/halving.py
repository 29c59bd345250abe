"""Successive halving: many candidates train briefly, and the best train longer on more rows."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qcompile import progress
from qcompile.backends.registry import get_backend, ideal_engine, rehearsal
from qcompile.compiler.causes import lower_bound, unrouted_gates
from qcompile.compiler.cost import cost_of
from qcompile.compiler.estimate import GateCountEstimator
from qcompile.errors import InputError
from qcompile.learn.classification import Classification
from qcompile.learn.task import Validation
from qcompile.machine import fits_in_memory, thread_count, thread_map
from qcompile.models.base import Model
from qcompile.models.results import Changes
from qcompile.runner.point import model_at
from qcompile.runner.prepared_run import PreparedRun


class _Round(NamedTuple):
    most_training_rows: float
    most_validation_rows: int
    effort: float  # the share of the usual training
    least_rows_of_effort: int  # rows × effort, so that small data is still trained
    folds: int


_FIRST = _Round(6_000, 5_000, effort=0.04, least_rows_of_effort=150, folds=1)
_SECOND = _Round(24_000, 12_000, effort=0.25, least_rows_of_effort=450, folds=1)
_LAST = _Round(math.inf, 12_000, effort=0.5, least_rows_of_effort=750, folds=3)
_ROUNDS = (_FIRST, _SECOND, _LAST)

_KEPT_OF_FIRST = 1 / 3
_FEWEST_KEPT_OF_FIRST = 24
_KEPT_OF_SECOND = 1 / 7
_FEWEST_KEPT_OF_SECOND = 12
_PARENTS = 6  # whose neighbours join the second round

_VALIDATION_SHARE = 0.2
_FEW_ROWS = 1_000
_MORE_FOLDS_FOR_FEW_ROWS = 2
_MOST_NOISY_SHOTS = 4_000_000  # for each candidate
_NOISY_TRAINING_SHARE = 0.7
_NOISY_VALIDATION_SHARE = 0.3
_ESTIMATE_SLACK = 1.25  # A rough compilation may take this much more than the real one.
_MEMORY_SLACK = 3
_NOT_SCORED = Validation(0, math.inf)


@dataclass(eq=False)
class Candidate:
    """Settings that a search tries. Its gates and its validation are refined round by round."""

    changes: Changes
    model: Model
    gates: int  # two-qubit ones
    validation: Validation = _NOT_SCORED


class Halving:
    """One search among a run's points, or else among what its model proposes.

    Attributes
    ----------
    round_sizes
        How many candidates each round has scored.
    """

    def __init__(self, prepared: PreparedRun, most_gates: float) -> None:
        self._spec = prepared.spec
        self._workspace = prepared.workspace
        self._most_gates = most_gates
        self._generator = np.random.default_rng(prepared.spec.run.seed)
        self._tried: set[str] = set()
        self.round_sizes: list[int] = []

        self._proposer = None if prepared.spec.sweep else prepared.model(0)
        if self._proposer:
            proposed = self._proposer.search_candidates(self._generator)
        else:
            proposed = [point.changes for point in prepared.points]
        if any(key.startswith(("data.", "run.")) for changes in proposed for key in changes):
            raise InputError(
                "a search compares models on one data set and backend: its sweep may not set data "
                "or run keys"
            )
        self._first_candidates = self._new_candidates(proposed)

        sample = self._first_candidates[0].model
        self._backend = sample.backend
        self._task = sample.facts.task
        self._shots = sample.shots
        self._gate_estimator = None
        if self._backend.chip:
            device = self._backend.chip.device(sample.circuit)
            layout = device.require_fits(sample.circuit, self._backend.options)
            self._gate_estimator = GateCountEstimator(layout, self._backend.options.fractional)

    def front(self) -> list[Candidate]:
        """Run the rounds. Return those that nothing as cheap beats, the most accurate first."""
        # The cheapest stays in every round, so that something is sure to fit.
        cheapest = min(self._first_candidates, key=lambda candidate: candidate.gates)
        least_gates = self._compiled_gates(cheapest)
        if least_gates > self._most_gates:
            raise InputError(
                f"no circuit fits in {self._most_gates:g} two-qubit gates: the cheapest takes "
                f"{least_gates}. Raise --max-two-qubit, or choose smaller modules or a shorter "
                "reach"
            )
        candidates = list(filter(self._might_fit, self._first_candidates))
        self._score(candidates, _FIRST)

        candidates = _distinct([cheapest, *self._for_second_round(candidates)])
        self._score(candidates, _SECOND)

        candidates = _distinct([cheapest, *self._for_last_round(candidates)])
        self._count_gates(candidates, self._compiled_gates, "Compiling the best")
        candidates = self._within(self._most_gates, candidates)
        self._score(candidates, _LAST)
        return _fronts(candidates, _by_accuracy)[0]

    def _new_candidates(self, proposed: Iterable[Changes]) -> list[Candidate]:
        candidates = []
        for changes in proposed:
            text = json.dumps(changes, sort_keys=True)
            if text in self._tried:
                continue
            self._tried.add(text)
            model = model_at(self._spec.at(changes), self._workspace)
            if model.backend.chip:
                gates = unrouted_gates(model.circuit)
            else:
                gates = cost_of(model.circuit).two_qubit
            model.data.projected(model.component_count)  # fitted here, before threads share it
            candidates.append(Candidate(changes, model, gates))
        return candidates

    def _might_fit(self, candidate: Candidate) -> bool:
        """Compiling can save gates, down to a bound."""
        if candidate.gates <= self._most_gates:
            return True
        if not self._gate_estimator:
            return False
        return (lower_bound(candidate.model.circuit) or 0) <= self._most_gates

    def _for_second_round(self, scored: list[Candidate]) -> list[Candidate]:
        count = max(_FEWEST_KEPT_OF_FIRST, int(_KEPT_OF_FIRST * len(scored)))
        candidates = _promoted(scored, count)
        if self._proposer:
            for parent in _promoted(candidates, _PARENTS):
                neighbours = self._proposer.search_neighbours(parent.changes, self._generator)
                candidates += self._new_candidates(neighbours)
        estimator = self._gate_estimator
        if not estimator:
            return self._within(self._most_gates, candidates)

        def estimated_gates(candidate: Candidate) -> int:
            return estimator.two_qubit(candidate.model.circuit)

        self._count_gates(candidates, estimated_gates, "Estimating gate counts")
        return self._within(_ESTIMATE_SLACK * self._most_gates, candidates)

    def _for_last_round(self, scored: list[Candidate]) -> list[Candidate]:
        """Those just over the limit get their chance, but may not crowd out those that fit."""
        count = max(_FEWEST_KEPT_OF_SECOND, int(_KEPT_OF_SECOND * len(scored)))
        surely_fitting = self._within(self._most_gates, scored)
        return [*_promoted(scored, count), *_promoted(surely_fitting, count // 2)]

    def _compiled_gates(self, candidate: Candidate) -> int:
        return cost_of(self._backend.prepare(candidate.model.circuit).circuit).two_qubit

    @staticmethod
    def _count_gates(
        candidates: list[Candidate], count: Callable[[Candidate], int], doing: str
    ) -> None:
        with progress.task(doing, len(candidates)) as advance:
            for candidate, gates in zip(candidates, thread_map(count, candidates), strict=True):
                candidate.gates = gates
                advance(1)

    @staticmethod
    def _within(gates: float, candidates: list[Candidate]) -> list[Candidate]:
        return [candidate for candidate in candidates if candidate.gates <= gates]

    def _score(self, candidates: list[Candidate], this_round: _Round) -> None:
        """Validate each candidate. A device's noise is slow to simulate, so it joins last."""
        is_noisy = this_round is _LAST and bool(self._backend.default_shots)
        folds = self._folds(self._with_noise(this_round) if is_noisy else this_round)
        least_effort = this_round.least_rows_of_effort / len(folds[0].training)
        effort = min(1, max(this_round.effort, least_effort))

        def score(candidate: Candidate) -> None:
            model = candidate.model
            if is_noisy:
                backend = rehearsal(self._backend.prepare(model.circuit), "native")
            else:
                backend = get_backend(ideal_engine(model.circuit))
            by_fold = [model.validate(task, effort, backend, self._shots) for task in folds]
            candidate.validation = Validation(*np.mean(by_fold, axis=0).tolist())
            advance(1)

        memory = _MEMORY_SLACK * thread_count() * candidates[0].model.memory()
        each = thread_map if fits_in_memory(memory) else map
        number = _ROUNDS.index(this_round) + 1
        doing = f"Round {number} of {len(_ROUNDS)}: {len(candidates)} candidates"
        with progress.task(doing, len(candidates)) as advance:
            list(each(score, candidates))
        self.round_sizes.append(len(candidates))

    def _with_noise(self, this_round: _Round) -> _Round:
        """One fold, of as many rows as can be simulated."""
        assert self._shots
        return this_round._replace(
            most_training_rows=_NOISY_TRAINING_SHARE * _MOST_NOISY_SHOTS / self._shots,
            most_validation_rows=int(_NOISY_VALIDATION_SHARE * _MOST_NOISY_SHOTS / self._shots) + 1,
            folds=1,
        )

    def _folds(self, this_round: _Round) -> list[Classification]:
        count = this_round.folds
        if len(self._task.training) < _FEW_ROWS:
            count += _MORE_FOLDS_FOR_FEW_ROWS
        most_rows = max(this_round.most_training_rows, len(self._task.classes))
        folds = []
        for fold in range(min(count, round(1 / _VALIDATION_SHARE))):
            task = self._task.for_validation(
                _VALIDATION_SHARE, this_round.most_validation_rows, fold
            )
            folds.append(task.with_training_sample(int(min(most_rows, len(task.training)))))
        return folds


def _by_loss(candidate: Candidate) -> float:
    return candidate.validation.loss


def _by_accuracy(candidate: Candidate) -> tuple[float, float]:
    return -candidate.validation.score, candidate.validation.loss


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    return list(dict.fromkeys(candidates))


def _fronts(candidates: list[Candidate], rank: Callable[[Candidate], Any]) -> list[list[Candidate]]:
    """Pareto fronts of rank against gates: the first holds those that nothing as cheap beats."""
    fronts: list[list[Candidate]] = []
    for candidate in sorted(candidates, key=lambda candidate: (rank(candidate), candidate.gates)):
        for front in fronts:
            if candidate.gates < front[-1].gates:
                front.append(candidate)
                break
        else:
            fronts.append([candidate])
    return fronts


def _promoted(candidates: list[Candidate], count: int) -> list[Candidate]:
    """That many: half for being the best at their cost, and half for being the best of all."""
    if not candidates:
        return []
    best_first = sorted(candidates, key=_by_loss)
    front_by_front = [candidate for front in _fronts(candidates, _by_loss) for candidate in front]
    cheapest = min(best_first, key=lambda candidate: candidate.gates)
    return _distinct([cheapest, *front_by_front[: count // 2], *best_first])[:count]
