"""A reservoir as a point of a run, with its controls."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend, Job
from qcompile.errors import InputError
from qcompile.learn import controls
from qcompile.learn.choice import readout_kinds, train_readout
from qcompile.learn.classification import Classification
from qcompile.learn.softmax import SoftmaxTraining
from qcompile.learn.standardize import FEATURE_BLOCK, padded
from qcompile.learn.task import Validation
from qcompile.machine import thread_count
from qcompile.models.base import Model, StoredModel
from qcompile.models.own_search_space import own_circuit_candidates
from qcompile.models.reservoir.classifier import ReservoirClassifier
from qcompile.models.reservoir.result import ReservoirResult, readout_scores
from qcompile.models.reservoir.room import feature_bytes, require_room_for
from qcompile.models.reservoir.search_space import link_candidates, link_neighbours
from qcompile.models.reservoir.settings import ReservoirTables
from qcompile.models.reservoir.structure import add_entropy, add_links
from qcompile.models.results import Analysis, Changes, ControlResult, Details, Result
from qcompile.models.timing import running_seconds, timed
from qcompile.phrases import listing
from qcompile.store.keys import array_key

_FEWEST_EPOCHS = 4  # in a trial on validation rows
_TIMED_FEATURES = 1 << 23
_FEWEST_TIMED_ROWS = 100
_RUNS_TO_CHOOSE = 4  # Choosing a readout on counts costs about this many more runs.
_BEYOND_EPOCHS = 1.35  # Scoring and standardising add about a third to the epochs' time.
# Scalings that use more of an angle's range, and so stand out better from shot noise.
_WIDE_SCALINGS = (
    {"model.spread": 0.55, "model.rx": "pi/6"},
    {"model.spread": 0.4, "model.rx": "pi/4"},
)


class ReservoirModel(Model[ReservoirTables, ReservoirClassifier]):
    """The built-in modular reservoir, or a user's circuit in its place."""

    def make_estimator(self, backend: Backend | str) -> ReservoirClassifier:
        model = self.settings.model
        run = self.settings.run
        return ReservoirClassifier(
            **model.model_dump(exclude={"kind", "circuit", "seed", "entropy"}),
            **self.settings.train.model_dump(),
            circuit=self.circuit_file.circuit if self.circuit_file else None,
            circuit_seed=model.seed,
            backend=backend,
            shots=run.shots,
            seed=run.seed,
        )

    @cached_property
    def circuit(self) -> QuantumCircuit:
        key = self.settings.model.model_dump_json()
        return self.shared.recent_circuit(key, lambda: self.estimator.build_circuit())

    @cached_property
    def component_count(self) -> int | None:
        return self.estimator.component_count(self.circuit, self.facts.column_count)

    @property
    def job(self) -> Job:
        return self.estimator.fitting_job(self.data)

    def analyse(self, counted_rows: np.ndarray | None = None) -> Analysis:
        fitted = self.fit(counted_rows)
        evaluation = fitted.evaluation_
        assert evaluation
        result = cast(ReservoirResult, readout_scores(fitted.trained_))
        result["model_accuracy"] = evaluation.model_accuracy

        # The test rows come last in the job.
        first_test_row = len(self.job.values) - len(self.facts.task.held_out)
        settings = self.settings.model
        if not self.circuit_file:
            add_links(result, self.circuit, settings)
            if settings.entropy and len(settings.modules) > 1:
                add_entropy(result, self.circuit, self.job.values[first_test_row:])
        control_results = self._controls(fitted.task_)
        if control_results:
            result["controls"] = control_results

        details = Details(epochs=evaluation.epochs, curves=evaluation.curves.round(6).tolist())
        arrays = fitted.arrays()
        arrays["predictions"] = evaluation.predictions
        arrays["job_rows"] = fitted.scored_job_rows_
        arrays["tested"] = fitted.scored_job_rows_ - first_test_row
        return Analysis(result, details, arrays)

    def restore(self, stored: StoredModel, backend: Backend | str) -> ReservoirClassifier:
        estimator = self.make_estimator(backend)
        return estimator.restore(stored.circuit, stored.projection, stored.arrays)

    # Checks and plans.

    @property
    def width_key(self) -> str:
        return "model.circuit" if self.circuit_file else "model.modules"

    def check(self) -> None:
        self._require_noise()
        if self.circuit_file and not self.has_exact_outcomes:
            self._require_shot_by_shot()
        task = self.facts.task
        runs = self.estimator.schedule().runs
        sizes = (
            self.circuit.num_clbits,
            task.row_count,
            len(task.classes),
            runs,
            self.estimator.runs_twice(),
        )
        self.shared.once(("room", *sizes), partial(require_room_for, *sizes))

    def notes(self) -> list[str]:
        return self.once_for_circuit("notes", partial(self.estimator.circuit_notes, self.circuit))

    def compile_report(self) -> dict[str, Any]:
        notes = self.notes()
        return {"notes": notes} if notes else {}

    def component_counts(self) -> list[int | None]:
        return list(dict.fromkeys([self.component_count, *self._pca_control_counts()]))

    def memory(self) -> int:
        rows = self.facts.task.row_count
        return feature_bytes(self.circuit.num_clbits, rows, self.estimator.runs_twice())

    def estimate_seconds(self) -> float:
        schedule = self.estimator.schedule()
        runs = schedule.runs
        if len(self._readout_kinds) > 1:
            runs += _RUNS_TO_CHOOSE
        if self.settings.controls.fourier:
            runs *= 2
        epochs_a_thread = schedule.epochs * runs / min(thread_count(), runs)
        training = _BEYOND_EPOCHS * self._epoch_seconds() * epochs_a_thread
        passes = 2 if self.estimator.runs_twice() else 1
        return training + passes * running_seconds(self.job)

    @property
    def _readout_kinds(self) -> tuple[str, ...]:
        return readout_kinds(self.settings.train.readout, self.shots)

    def _keys_that_need_noise(self) -> list[str]:
        """Those of the point's keys that correct for a device's noise."""
        train = self.settings.train
        keys = []
        if train.mitigate:
            keys.append("train.mitigate")
        if train.device_rows is not None:
            keys.append("train.device_rows")
        return keys

    def _require_noise(self) -> None:
        keys = self._keys_that_need_noise()
        chip = self.backend.chip
        # A real device is noisy, and is not asked.
        if not keys or (chip and (chip.is_live or chip.device(self.circuit).noisy)):
            return
        where = f"run.backend={self.settings.run.backend}"
        if self.settings.run.layout:
            where += " with a run.layout"
        raise InputError(
            f"there is no device's noise on {where}: remove {listing(keys)}, or name a device, "
            "as in native:fez"
        )

    def _require_shot_by_shot(self) -> None:
        """Refuse the backends that cannot run a circuit which has no exact outcomes."""
        runs_on_aer = self.backend.name.lower().startswith("aer")
        if not self.shots or not (runs_on_aer or self.backend.default_shots):
            raise InputError(
                "model.circuit has a later reset, a gate after a measurement or control flow, so "
                "it runs only shot by shot: add --backend aer --shots 1000 (run.backend, run.shots)"
            )
        keys = self._keys_that_need_noise()
        if keys and self.circuit.has_control_flow_op():
            raise InputError(
                f"{keys[0]} needs a model of the device's noise, and there is none for the control "
                "flow in model.circuit: remove one of them"
            )

    def _epoch_seconds(self) -> float:
        """One epoch of one softmax run, from timing it on some rows of zeros."""
        task = self.facts.task
        width = self.job.width
        timed_rows = min(len(task.training), max(_FEWEST_TIMED_ROWS, _TIMED_FEATURES // width))
        batch = self.settings.train.batch
        run = SoftmaxTraining(width, len(task.classes), batch, 0.01, np.random.default_rng(0))
        features = np.zeros((timed_rows, padded(width, FEATURE_BLOCK)), np.uint16)
        seconds = timed(partial(run.epoch, features, np.arange(timed_rows), task.targets))
        return seconds * len(task.training) / timed_rows

    # Choosing between models, on validation rows.

    def validate(
        self, task: Classification, effort: float, backend: Backend, shots: int | None
    ) -> Validation:
        epochs = max(_FEWEST_EPOCHS, round(effort * self.settings.train.epochs))
        readout = self.settings.train.readout
        if readout == "auto":
            readout = "network" if shots else "softmax"
        estimator = self.make_estimator(backend).set_params(
            shots=shots,
            epochs=epochs,
            window=max(1, epochs // 4),
            runs=1,
            readout=readout,
            mitigate=False,
            device_rows=None,
        )
        evaluation = estimator.fit(replace(self.data, task=task)).evaluation_
        # η is a mean over several epochs, and so steadier than the last epoch's accuracy.
        return Validation(evaluation.eta, task.validation(evaluation.scores).loss)

    def search_candidates(self, generator: np.random.Generator) -> list[Changes]:
        if self.circuit_file:
            return own_circuit_candidates(self.settings.model, self.circuit_file.circuit)
        return link_candidates(self.settings.model.modules, generator)

    def search_neighbours(
        self, changes: Changes, generator: np.random.Generator
    ) -> Iterator[Changes]:
        if self.circuit_file:
            return iter(())
        return link_neighbours(self.settings.model, changes, generator)

    def settings_for_few_shots(self) -> list[Changes]:
        unread = self.settings.model.unread_keys()
        return [
            {key: value for key, value in scaling.items() if key not in unread}
            for scaling in _WIDE_SCALINGS
        ]

    # Comparing stored runs.

    def readout_name(self, result: Result) -> str:
        return cast(ReservoirResult, result)["readout"]

    def repeating(self, result: Result, noisy: bool) -> Changes:
        changes: Changes = {
            "train.readout": self.readout_name(result),
            "train.runs": 1,
            "model.entropy": False,
            "controls.pca": False,
            "controls.fourier": False,
        }
        if not noisy:
            changes |= {"train.mitigate": False, "train.device_rows": None}
        return changes

    # Controls.

    def _pca_control_counts(self) -> list[int | None]:
        wanted = self.settings.controls.pca
        if wanted is True:
            return [self.component_count]
        return np.atleast_1d(wanted or []).tolist()

    def _controls(self, task: Classification) -> list[ControlResult]:
        """Each gets the reservoir's rows, scaling, schedule and choice of readouts."""
        wanted = [("pca", count) for count in self._pca_control_counts()]
        if self.settings.controls.fourier:
            wanted.append(("fourier", self.component_count))
        if not wanted:
            return []
        # Points of a sweep share a control if they agree in all of this.
        conditions = (
            self.facts.key,
            array_key(task.training, task.held_out),
            self.settings.model.spread,
            self.estimator.schedule(),
            self._readout_kinds,
        )
        results = []
        for kind, count in wanted:
            width = self.job.width if kind == "fourier" else None
            train = partial(self._control, kind, count, task)
            results.append(self.shared.once((kind, count, width, *conditions), train))
        return results

    def _control(self, kind: str, count: int | None, task: Classification) -> ControlResult:
        schedule = self.estimator.schedule()
        with progress.task(f"Training the {kind} control"):
            # Only the model's own projection decides what a device runs, and so is stored.
            is_the_models = count == self.component_count
            projected = self.shared.preprocessing(self.settings.data, count, stored=is_the_models)
            values = projected.projection.scaled(projected.components, self.settings.model.spread)
            if kind == "pca":
                features = controls.without_reservoir(values)
            else:
                width = self.job.width
                features = controls.fourier_features(values, width, task.training, schedule.seed)
            trained = train_readout(self._readout_kinds, features, task, schedule)
        return ControlResult(control=kind, features=features.width, **readout_scores(trained))
