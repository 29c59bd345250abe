"""A trained circuit as a point of a run: several starts, each scored on the backend."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.base import Backend, Job
from qcompile.backends.settings import RunSettings
from qcompile.errors import InputError
from qcompile.learn.classification import Classification
from qcompile.learn.task import Validation
from qcompile.learn.training_data import Checkpoint
from qcompile.machine import require_memory
from qcompile.models.base import Model, PlannedJob, StoredModel
from qcompile.models.results import Analysis, Result
from qcompile.models.timing import running_seconds, timed
from qcompile.models.variational.classifier import VariationalClassifier
from qcompile.models.variational.fits import load_fits, stored_checkpoint
from qcompile.models.variational.result import analysis_of
from qcompile.models.variational.settings import DEFAULT_PENALTY, VariationalTables
from qcompile.store.keys import key_of

_TIMED_STEPS = 60
_FEWEST_STEPS = 20  # in a trial on validation rows
_MOST_TRIAL_STARTS = 3
_STATE_BYTES = 16  # a complex amplitude, for each row
_OUTCOME_BYTES = 8  # for each row and start
_EXACT_TRAINING = {"train_backend": "native", "train_shots": None}
_WITHOUT_ROUNDS = (
    "the weights are kept from an earlier release, whose optimiser moved the decoder's table "
    "together with the angles and may have ended far from the lowest loss. Submit with another "
    "run.seed to train anew"
)


class VariationalModel(Model[VariationalTables, VariationalClassifier]):
    """What OQMD and a user's trained circuit have in common."""

    runs_training_rows = False

    @abstractmethod
    def _classifier(self, **training: Any) -> VariationalClassifier:
        """The estimator of the [model] table, with these arguments for the other tables."""

    def make_estimator(self, backend: Backend | str) -> VariationalClassifier:
        return self._estimator_on(backend, self._train_backend)

    @cached_property
    def circuit(self) -> QuantumCircuit:
        shape = self.facts.column_count, len(self.facts.task.classes)
        # Building it also checks the optimiser's name.
        key = self.settings.model.model_dump_json(), self.settings.train.optimizer, shape
        estimator = self._estimator_on("native", "native")
        return self.shared.recent_circuit(key, lambda: estimator.build_circuit(*shape))

    @cached_property
    def component_count(self) -> int | None:
        return self.estimator.component_count(self.circuit, self.facts.column_count)

    @cached_property
    def job(self) -> Job:
        """The test rows with each start's weights, which are trained first if need be."""
        points = [fit.point for fit in self._fitted.fits_]
        return self.estimator.held_out_job(self.data, points)

    def analyse(self, counted_rows: np.ndarray | None = None) -> Analysis:
        fitted = self._fitted
        outcomes = self.job.chunks() if counted_rows is None else self.job.chunks_of(counted_rows)
        task = self.facts.task
        return analysis_of(fitted.fits_, fitted.decoder_, task, outcomes, self.checkpoint.key)

    def restore(self, stored: StoredModel, backend: Backend | str) -> VariationalClassifier:
        # Another fit trains where the run did. A real device is only named, with no budget, so
        # it would refuse.
        train_backend: Backend | str = self.settings.train.backend
        if self._trains_on_run_backend and isinstance(backend, Backend) and not backend.is_paid:
            train_backend = backend
        return self._estimator_on(backend, train_backend).restore(stored.projection, stored.arrays)

    @cached_property
    def _fitted(self) -> VariationalClassifier:
        return self.fit()

    def _estimator_on(
        self, backend: Backend | str, train_backend: Backend | str
    ) -> VariationalClassifier:
        train = self.settings.train
        return self._classifier(
            **train.model_dump(exclude={"penalty", "backend", "shots"}),
            penalty=DEFAULT_PENALTY if train.penalty is None else train.penalty,
            train_backend=train_backend,
            train_shots=train.shots,
            backend=backend,
            shots=self.settings.run.shots,
            seed=self.settings.run.seed,
        )

    @property
    def _trains_on_run_backend(self) -> bool:
        name = self.settings.train.backend
        return name != "native" and name == self.settings.run.backend

    @cached_property
    def _train_backend(self) -> Backend:
        """It has the run's options if it is the run's backend."""
        settings = self.settings.run
        if not self._trains_on_run_backend:
            settings = RunSettings(backend=self.settings.train.backend, instance=settings.instance)
        # A simulator's training shots are not worth storing.
        return self.shared.backend(settings, stored=False)

    # The stored weights. In format 1, no optimiser trained in rounds.

    @cached_property
    def checkpoint(self) -> Checkpoint:
        """Weights from format 1 stand in for those that rounds would give, in two cases.

        A run of that format keeps those that it has, or has begun to pay for. Any other run takes
        them up only if QPU time was paid for them, and none for new ones.
        """
        if self._given_checkpoint_key:
            return stored_checkpoint(self.shared.store, self._given_checkpoint_key)
        if not self.estimator.trains_in_rounds():
            return self._checkpoint(in_rounds=False)
        in_rounds = self._checkpoint(in_rounds=True)
        from_format_1 = replace(self._checkpoint(in_rounds=False), by_format_1_rules=True)
        if self.shared.begun_in_format_1:
            keeps_them = self._train_backend.is_paid or bool(load_fits(from_format_1))
        else:
            keeps_them = self._is_paid_for(from_format_1) and not self._is_paid_for(in_rounds)
        return from_format_1 if keeps_them else in_rounds

    def _checkpoint(self, in_rounds: bool) -> Checkpoint:
        """Its key has no version in it, since the weights decide what a paid acquisition runs."""
        identity = {
            "settings": self.identity,
            "data": self.facts.key,
            "seed": self.settings.run.seed,
            "backend": self._train_backend.identity_as_typed(),
        }
        if in_rounds:
            identity["in_rounds"] = True
        return Checkpoint(self.shared.store, key_of(**identity))

    def _is_paid_for(self, checkpoint: Checkpoint) -> bool:
        """Whether its weights are stored, and a real device trained them or ran rows with them."""
        uses_device = self._train_backend.is_paid or self.backend.is_paid
        fits = load_fits(checkpoint) if uses_device else []
        if not fits:
            return False
        if self._train_backend.is_paid:
            return True
        job = self.estimator.held_out_job(self.data, [fit.point for fit in fits])
        return job.acquisition is not None and job.acquisition.is_paid_for()

    # Checks and plans.

    def check(self) -> None:
        qubits = self.circuit.num_qubits
        way_out = "use fewer qubits, rows or seeds"
        require_memory(self.memory(), f"training on {qubits} qubits", way_out)
        takes_up_old_weights = (
            self.checkpoint.by_format_1_rules and not self.shared.begun_in_format_1
        )
        if takes_up_old_weights and any(fit.has_diverged for fit in load_fits(self.checkpoint)):
            raise InputError(
                f"QPU time was paid for the weights in fits/{self.checkpoint.key}, whose training "
                "by an earlier release raised the loss, so they give no model: train and pay anew "
                "with another run.seed"
            )

    def notes(self) -> list[str]:
        return [_WITHOUT_ROUNDS] if self.checkpoint.by_format_1_rules else []

    def backends(self) -> dict[str, Backend]:
        return {"run.backend": self.backend, "train.backend": self._train_backend}

    @property
    def takes_shots(self) -> bool:
        return bool(self.shots or self.settings.train.shots)

    def memory(self) -> int:
        bytes_an_outcome = _STATE_BYTES + _OUTCOME_BYTES * self.settings.train.seeds
        return bytes_an_outcome * self.facts.task.row_count * 2**self.circuit.num_qubits

    def planned_jobs(self) -> list[PlannedJob]:
        """Training is priced at one call a step. A device gets no more, and may get fewer."""
        if load_fits(self.checkpoint):
            return [PlannedJob(self.job)]
        starts = self.test_passes
        training = self.estimator.training(self.data)
        # These stand in for the trained weights, and like them differ from point to point.
        stand_in = training.decoder.start(int(self.checkpoint.key, 16))
        jobs = [PlannedJob(self.estimator.held_out_job(self.data, [stand_in] * starts))]
        if not training.is_exact:
            call, calls_a_start = training.calls(stand_in)
            jobs.append(PlannedJob(call, calls_a_start * starts))
        return jobs

    def estimate_seconds(self) -> float:
        jobs = self.planned_jobs()
        running = sum(running_seconds(job) * times for job, times in jobs)
        if len(jobs) > 1:  # Training is among them.
            return running
        train = self.settings.train
        steps = min(_TIMED_STEPS, train.iterations)
        short = self.make_estimator(self.backend)
        short.set_params(iterations=steps, seeds=1, **_EXACT_TRAINING)
        seconds = timed(lambda: short.fit(self.data))
        if short.n_iter_ == steps:  # It had not converged.
            seconds *= train.iterations / steps
        return running + seconds * self.test_passes

    # Choosing and comparing.

    def validate(
        self, task: Classification, effort: float, backend: Backend, shots: int | None
    ) -> Validation:
        train = self.settings.train
        estimator = self.make_estimator(backend).set_params(
            iterations=max(_FEWEST_STEPS, round(effort * train.iterations)),
            seeds=min(_MOST_TRIAL_STARTS, train.seeds),
            shots=shots,
            **_EXACT_TRAINING,
        )
        return self._validated(estimator, task)

    @property
    def test_passes(self) -> int:
        return self.estimator.start_count(self.circuit)

    def readout_name(self, result: Result) -> str:
        return self.settings.model.decoder
