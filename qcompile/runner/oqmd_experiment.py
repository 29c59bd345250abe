"""An OQMD classifier as a point of a run: several starts, each scored on the backend."""

import json
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qcompile.backends.base import Backend, Job
from qcompile.circuits.oqmd import OQMDParts
from qcompile.errors import InputError
from qcompile.learn.fits import Fit
from qcompile.learn.labels import Labels
from qcompile.learn.optimizers import GRADIENT_FREE, optimizer_name
from qcompile.learn.oqmd import DEFAULT_PENALTY, OQMDClassifier
from qcompile.learn.projection import Projection
from qcompile.machine import require_memory
from qcompile.runner.experiment import Analysis, Experiment, Validation, running_seconds, timed
from qcompile.spec.tables import RunSettings, Spec
from qcompile.store.files import StoredFile
from qcompile.store.keys import key_of
from qcompile.store.runs import fit_files

_MODEL_KEYS = ("qubits", "feature_map", "feature_reps", "ansatz_reps", "rotations", "decoder")
_TRAIN_KEYS = ("optimizer", "iterations", "seeds", "monitor")
_TIMED_STEPS = 60
_WITHOUT_ROUNDS = (
    "the weights are kept from an earlier release, whose optimiser moved the decoder's table together with the angles "
    "and may have ended far from the lowest loss. Submit with another run.seed to train anew"
)


def _estimator(
    spec: Spec, backend: Backend | str, train_backend: Backend | str = "native"
) -> OQMDClassifier:
    settings = {name: getattr(spec.model, name) for name in _MODEL_KEYS} | {
        name: getattr(spec.train, name) for name in _TRAIN_KEYS
    }
    return OQMDClassifier(
        **settings,
        penalty=DEFAULT_PENALTY if spec.train.penalty is None else spec.train.penalty,
        train_backend=train_backend,
        train_shots=spec.train.shots,
        backend=backend,
        shots=spec.run.shots,
        seed=spec.run.seed,
    )


def _trains_on_run_backend(spec: Spec) -> bool:
    return spec.train.backend == spec.run.backend != "native"


class OQMDExperiment(Experiment):
    width_key = "model.qubits"
    own_keys = frozenset(
        [f"model.{name}" for name in _MODEL_KEYS]
        + [f"train.{name}" for name in (*_TRAIN_KEYS, "penalty", "backend", "shots")]
    )

    @classmethod
    def restore(
        cls,
        spec: Spec,
        backend: Backend | str,
        circuit: QuantumCircuit,
        projection: Projection,
        arrays: dict[str, np.ndarray],
    ) -> OQMDClassifier:
        # Another fit trains where the run did. A real device is named without a budget, so it would refuse.
        is_simulator = isinstance(backend, Backend) and not backend.is_paid
        train_backend = (
            backend if is_simulator and _trains_on_run_backend(spec) else spec.train.backend
        )
        return _estimator(spec, backend, train_backend).restore(projection, arrays)

    @cached_property
    def train_backend(self) -> Backend:
        """With the run's options if it is the run's backend. A simulator's training shots are not worth storing."""
        same = _trains_on_run_backend(self.spec)
        its_own = RunSettings(backend=self.spec.train.backend, instance=self.spec.run.instance)
        return self.bench.backend(self.spec.run if same else its_own, stored=False)

    def backends(self) -> list[Backend]:
        return [self.backend, self.train_backend]

    @cached_property
    def parts(self) -> OQMDParts:
        shape = self.facts.columns, len(self.labels.classes)
        settings = json.dumps(
            [self.spec.model.model_dump(include=set(_MODEL_KEYS)), self.spec.train.optimizer, shape]
        )
        return self.bench.once(
            ("parts", settings), lambda: _estimator(self.spec, "native").parts(*shape)
        )

    @property
    def circuit(self) -> QuantumCircuit:
        return self.parts.circuit

    @property
    def component_count(self) -> int | None:
        return OQMDClassifier.component_count(self.parts, self.facts.columns)

    def memory(self) -> int:
        return (16 + 8 * self.spec.train.seeds) * len(self.labels.codes) << self.circuit.num_qubits

    def check_model(self) -> None:
        require_memory(
            self.memory(),
            f"training on {self.circuit.num_qubits} qubits",
            "use fewer qubits, rows or seeds",
        )
        is_new_run = not self.bench.begun_without_rounds
        if is_new_run and self.keeps_fits_without_rounds:
            paid_fits = self._stored_fits(self.fits_key) or []
            if any(fit.has_diverged for fit in paid_fits):
                raise InputError(
                    f"QPU time was paid for the weights in fits/{self.fits_key}, whose training by an earlier release "
                    "raised the loss, so they give no model: train and pay anew with another run.seed"
                )

    def notes(self) -> list[str]:
        return [_WITHOUT_ROUNDS] if self.keeps_fits_without_rounds else []

    def _adopted(self, spec: Spec, backend: Backend) -> OQMDClassifier:
        return _estimator(spec, backend, self.train_backend).adopt(
            self.parts, self.encoding.projection, self.labels.classes
        )

    @cached_property
    def classifier(self) -> OQMDClassifier:
        return self._adopted(self.spec, self.backend)

    def _fits_key(self, in_rounds: bool) -> str:
        """With no version in it: trained weights are pinned, as they decide what a paid acquisition runs."""
        marker = {"in_rounds": True} if in_rounds else {}
        backend = self.train_backend.identity_as_typed()
        return key_of(
            settings=self.settings,
            data=self.facts.key,
            seed=self.spec.run.seed,
            backend=backend,
            **marker,
        )

    @cached_property
    def _trains_in_rounds(self) -> bool:
        return _estimator(self.spec, "native").trains_in_rounds()

    @cached_property
    def keeps_fits_without_rounds(self) -> bool:
        """Whether weights that were trained without rounds stand in for those that rounds would give.

        They do for the stored run that has them or has begun to pay for them, and for any run once they are paid for.
        """
        if not self._trains_in_rounds:
            return False
        without_rounds = self._fits_key(in_rounds=False)
        if self.bench.begun_without_rounds:
            return self.train_backend.is_paid or bool(self._stored_fits(without_rounds))
        return self._are_paid_for(without_rounds) and not self._are_paid_for(
            self._fits_key(in_rounds=True)
        )

    def _are_paid_for(self, fits_key: str) -> bool:
        """Whether those weights are stored, and a real device trained them or was sent this point's rows with them."""
        uses_device = self.train_backend.is_paid or self.backend.is_paid
        fits = self._stored_fits(fits_key) if uses_device else None
        if not fits:
            return False
        if self.train_backend.is_paid:
            return True
        scoring = self._job_for([fit.point for fit in fits]).acquisition
        return scoring is not None and scoring.is_paid_for()

    @cached_property
    def fits_key(self) -> str:
        return self._fits_key(self._trains_in_rounds and not self.keeps_fits_without_rounds)

    @cached_property
    def key(self) -> str:
        """Runs share a point by this key, and one with kept weights is not the point that others train."""
        usual = super().key
        return key_of(point=usual, fits=self.fits_key) if self.keeps_fits_without_rounds else usual

    def pinned_files(self) -> list[StoredFile]:
        return fit_files(self.fits_key)

    def _stored_fits(self, key: str) -> list[Fit] | None:
        store = self.bench.store
        histories, arrays = (
            store.find_json("fits", f"{key}.json"),
            store.find_arrays("fits", f"{key}.npz"),
        )
        if not histories or not arrays:
            return None
        ends = np.cumsum([len(fit["steps"]) for fit in histories["fits"]])
        return [
            Fit(points=points, **fit)
            for fit, points in zip(
                histories["fits"], np.split(arrays["points"], ends[:-1]), strict=True
            )
        ]

    @cached_property
    def fits(self) -> list[Fit]:
        fits = self._stored_fits(self.fits_key)
        if not fits:
            allow_rounds = self.fits_key == self._fits_key(in_rounds=True)
            fits = self.classifier.train(self.encoding.components, self.labels, allow_rounds)
            histories = [
                {name: value for name, value in vars(fit).items() if name != "points"}
                for fit in fits
            ]
            # Flushed whatever the backend, since a run on a real device may take these weights up later.
            histories_file, points_file = self.pinned_files()
            points = np.vstack([fit.points for fit in fits])
            self.bench.store.write_arrays({"points": points}, *points_file, durable=True)
            self.bench.store.write_json({"fits": histories}, *histories_file, durable=True)
        return fits

    def _job_for(self, points: list[np.ndarray]) -> Job:
        rows, weights = (
            self.labels.held_out,
            [self.classifier.decoder_.split(point)[0] for point in points],
        )
        job = self.classifier.job(self.encoding.components[rows], weights, self.spec.run.seed)
        return replace(job, strata=np.tile(self.labels.codes[rows], len(points)))

    @cached_property
    def job(self) -> Job:
        return self._job_for([fit.point for fit in self.fits])

    def planned_jobs(self) -> list[tuple[Job, int]]:
        """Training is priced at one call for each step. A real device gets no more, and an early end makes fewer."""
        if self._stored_fits(self.fits_key):
            return [(self.job, 1)]
        # Stand-in weights, which differ from point to point as the trained ones will.
        start, train = self.classifier.decoder_.start(int(self.fits_key, 16)), self.spec.train
        jobs = [(self._job_for([start] * train.seeds), 1)]
        if not self.classifier.trains_exactly():
            objective = self.classifier.measured_objective(self.encoding.components, self.labels, 0)
            name = optimizer_name(train.optimizer)
            settings = (
                1
                if name in GRADIENT_FREE
                else 2
                if name == "SPSA"
                else 1 + 2 * objective.angle_count
            )
            jobs.append(
                (
                    objective.job(np.resize(start, (settings, objective.angle_count))),
                    train.iterations * train.seeds,
                )
            )
        return jobs

    def estimate_seconds(self) -> float:
        (scoring, _), *training = self.planned_jobs()
        if training:
            return running_seconds(scoring) + running_seconds(training[0][0]) * training[0][1]
        steps = min(_TIMED_STEPS, self.spec.train.iterations)
        short = self._adopted(
            self.spec.at({"train.iterations": steps, "train.seeds": 1, "train.shots": None}),
            self.backend,
        )
        short.train_backend, fits = "native", []
        seconds = timed(lambda: fits.extend(short.train(self.encoding.components, self.labels)))
        growth = self.spec.train.iterations / steps if fits[0].steps[-1] == steps else 1
        return running_seconds(scoring) + seconds * growth * self.spec.train.seeds

    def validate(
        self, labels: Labels, share: float, backend: Backend, shots: int | None
    ) -> Validation:
        changes = {
            "train.iterations": max(20, round(share * self.spec.train.iterations)),
            "train.seeds": min(3, self.spec.train.seeds),
        }
        classifier = self._adopted(
            self.spec.at(changes | {"train.shots": None, "run.shots": shots}), backend
        )
        classifier.train_backend, components = "native", self.encoding.components
        classifier.keep(classifier.train(components, replace(labels, held_out=labels.held_out[:0])))
        outcomes = classifier.job(
            components[labels.held_out], [classifier.weights_], self.spec.run.seed
        ).array()
        return Validation.of(
            classifier.decoder_.log_probabilities(outcomes, classifier.table_),
            labels.codes[labels.held_out],
        )

    def analyse(self, counted: np.ndarray | None = None) -> Analysis:
        fits, decoder, truth = (
            self.fits,
            self.classifier.decoder_,
            self.labels.codes[self.labels.held_out],
        )
        predictions: np.ndarray = np.full(len(fits) * len(truth), -1)
        for chunk in self.job.chunks() if counted is None else self.job.chunks_of(counted):
            rows, outcomes = chunk.rows, chunk.distribution()
            for number in np.unique(rows // len(truth)):
                own = rows // len(truth) == number
                predictions[rows[own]] = decoder.log_probabilities(
                    outcomes[own], decoder.split(fits[number].point)[1]
                ).argmax(axis=1)
        predictions = predictions.reshape(len(fits), -1)
        if not (predictions >= 0).any(axis=1).all():
            raise InputError(
                "a start has no counted test row yet, so there is nothing to score it on: resume the run"
            )
        reports = [
            fit.report(row[row >= 0], truth[row >= 0], decoder.classes)
            for fit, row in zip(fits, predictions, strict=True)
        ]
        accuracies, best = (
            np.array([report["accuracy"] for report in reports]),
            int(np.argmin([fit.loss for fit in fits])),
        )
        result: dict[str, Any] = {
            "accuracy": float(accuracies.mean()),
            "spread": float(accuracies.std(ddof=1)) if len(fits) > 1 else 0.0,
            "balanced_accuracy": float(
                np.mean([report["balanced_accuracy"] for report in reports])
            ),
            "model_accuracy": reports[best]["accuracy"],
            "peak_accuracy": float(accuracies.max()),
            "loss": fits[best].loss,
            "starts": len(fits),
            "weights": decoder.weights,
        }
        tested = np.flatnonzero(predictions[best] >= 0)
        arrays = {
            "classes": self.labels.classes,
            "point": fits[best].point,
            "loss": np.array(fits[best].loss),
        }
        arrays |= {
            "predictions": predictions[best][tested],
            "tested": tested,
            "job_rows": best * len(truth) + tested,
        }
        return Analysis(result, {"fits": reports, "weights": self.fits_key}, arrays)
