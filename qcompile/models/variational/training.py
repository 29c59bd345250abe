"""Trains a circuit's weights from several starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend, Job
from qcompile.engine.adjoint import TrainableCircuit
from qcompile.learn.classification import Classification
from qcompile.learn.optimizers import GRADIENT_FREE, Objective, Optimum, TableFit, minimize
from qcompile.machine import one_blas_thread
from qcompile.models.variational.decoder import Decoder
from qcompile.models.variational.fits import Fit
from qcompile.models.variational.objectives import ExactObjective, MeasuredObjective


@dataclass(frozen=True, kw_only=True)
class Training:
    """All that decides how a circuit is trained, but for the start."""

    circuit: QuantumCircuit
    inputs: np.ndarray  # the circuit's, for every row of the task
    task: Classification
    decoder: Decoder
    optimizer: str
    iterations: int
    monitor: int  # steps between the entries of a history
    backend: Backend
    shots: int | None
    is_exact: bool  # whether the adjoint pass takes the place of the backend
    in_rounds: bool  # whether the table is fitted between the optimiser's rounds, and not by it

    def fits(self, seeds: list[int | None]) -> list[Fit]:
        """One fit from each seed's start. One that ends worse than it began is an error."""
        fits = []
        all_steps = len(seeds) * self.iterations
        with progress.task("Training the classifier", all_steps) as advance, one_blas_thread():
            for seed in seeds:
                fit = self._fit(seed, advance)
                fit.require_descent(self.optimizer)
                fits.append(fit)
        return fits

    def calls(self, stand_in: np.ndarray) -> tuple[Job, int]:
        """For pricing one start: a job like each of its calls, and the most calls there are."""
        objective = self._measured(seed=0)
        if not self.decoder.weights:
            return objective.stand_in_job(stand_in, 1), 1
        if self.optimizer in GRADIENT_FREE:
            settings = 1
        elif self.optimizer == "SPSA":
            settings = 2
        else:
            settings = objective.settings_a_gradient
        return objective.stand_in_job(stand_in, settings), self.iterations

    def _fit(self, seed: int | None, advance: progress.Advance) -> Fit:
        # Both are made first, so that a circuit that the engine refuses costs no QPU time.
        on_training, on_held_out = self._exact_objectives
        start = self.decoder.start(seed)
        point_at_step = {0: start}

        def watch(step: int, point: np.ndarray) -> None:
            advance(1)
            if step % self.monitor == 0:
                point_at_step[step] = point

        optimum = self._minimize(start, seed, watch)
        advance(self.iterations - optimum.steps)
        point_at_step[optimum.steps] = optimum.point

        points = np.array(list(point_at_step.values()))
        return Fit(
            seed=seed,
            evaluations=optimum.evaluations,
            steps=list(point_at_step),
            points=points,
            losses=on_training.losses(points),
            accuracies=[on_held_out.accuracy(point) for point in points] if on_held_out else [],
        )

    def _minimize(
        self, start: np.ndarray, seed: int | None, watch: Callable[[int, np.ndarray], None]
    ) -> Optimum:
        if not self.decoder.weights:
            # With only the table to train, one call gives all that any optimiser could use.
            _, point = self._measured(seed).with_best_table(start)
            watch(1, point)
            return Optimum(point, steps=1, evaluations=1)

        objective: Objective = self._exact_objectives[0]
        table_fit = None
        if self.in_rounds or not self.is_exact:
            measured = self._measured(seed)
            if not self.is_exact:
                objective = measured
            if self.in_rounds:
                table_fit = TableFit(self.decoder.weights, measured.with_best_table)
        is_paid = self.backend.is_paid
        return minimize(
            self.optimizer, objective, start, self.iterations, seed, watch, table_fit, is_paid
        )

    @cached_property
    def _exact_objectives(self) -> tuple[ExactObjective, ExactObjective | None]:
        """On the training rows and on any held-out rows. All starts share them."""
        lowered = TrainableCircuit(self.circuit, self.inputs.shape[1])

        def on(rows: np.ndarray) -> ExactObjective:
            return ExactObjective(lowered, self.inputs[rows], self.task.targets[rows], self.decoder)

        held_out = self.task.held_out
        return on(self.task.training), on(held_out) if len(held_out) else None

    def _measured(self, seed: int | None) -> MeasuredObjective:
        rows = self.task.training
        return MeasuredObjective(
            self.circuit,
            self.inputs[rows],
            self.task.targets[rows],
            self.decoder,
            self.backend,
            self.shots or self.backend.default_shots,
            seed,
        )
