"""The OQMD classifier as a scikit-learn estimator."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend, Job
from qcompile.backends.registry import get_backend
from qcompile.circuits.oqmd import OQMDParts, oqmd_parts, own_width
from qcompile.engine.adjoint import TrainableCircuit
from qcompile.errors import InputError, unknown, whole_number
from qcompile.learn.estimator import Classifier, EvalSet, prediction_seed
from qcompile.learn.fits import Fit, train_from
from qcompile.learn.labels import Labels
from qcompile.learn.objectives import (
    DECODERS,
    Decoder,
    ExactObjective,
    MeasuredObjective,
    with_each,
)
from qcompile.learn.optimizers import FROM_LOSSES_ALONE, Objective, TableFit, optimizer_name
from qcompile.learn.projection import Projection, repeated_to
from qcompile.machine import one_blas_thread

DEFAULT_QUBITS = 8  # A wider table is reduced to this many principal components.
DEFAULT_PENALTY = 0.01  # settled on made-up tables, by benchmarks/oqmd_accuracy.py


class OQMDClassifier(Classifier):
    """A variational classifier with trainable rotations before measurement.

    Columns are scaled to [0, 1], after PCA if there are more than the feature map takes. `qubits` defaults to the
    columns, up to 8. See `oqmd_circuit` for the circuit's arguments. `decoder="learned"` trains a table from outcomes
    to classes together with the angles, held back by `penalty`; `"modulo"` is the paper's outcome mod classes.

    It trains from `seeds` starts, start k from `seed + k`, and keeps the one with the lowest training loss, `loss_`.
    A start that ends with a higher loss than it began with raises a `RunError`.
    Training is exact unless `train_backend` or `train_shots` say otherwise; predictions come from `backend`.
    `fit(X, y, eval_set=(X_test, y_test))` also records each start's held-out accuracy in `fits_`.
    """

    def __init__(
        self,
        *,
        qubits: int | None = None,
        feature_map: str | QuantumCircuit = "z",
        feature_reps: int = 1,
        ansatz: QuantumCircuit | None = None,
        ansatz_reps: int = 0,
        rotations: str = "ZXZ",
        decoder: str = "learned",
        penalty: float = DEFAULT_PENALTY,
        optimizer: str = "L-BFGS-B",
        iterations: int = 200,
        seeds: int = 1,
        monitor: int = 50,
        train_backend: str | Backend = "native",
        train_shots: int | None = None,
        backend: str | Backend = "native",
        layout: Any = None,
        shots: int | None = None,
        seed: int | None = 0,
    ) -> None:
        self._keep_arguments(locals())

    def parts(self, columns: int, classes: int) -> OQMDParts:
        """The circuit for a table of that shape, once every argument is found valid."""
        optimizer_name(self.optimizer)
        for name in "iterations", "seeds", "monitor":
            whole_number(name, getattr(self, name))
        if self.decoder not in DECODERS:
            raise unknown("decoder", self.decoder, DECODERS)
        if not isinstance(self.penalty, Real) or not 0 <= float(self.penalty) < np.inf:
            raise InputError(f"penalty must be a number of at least 0, not {self.penalty!r}")
        qubits = (
            own_width(self.feature_map, self.ansatz) or min(columns, DEFAULT_QUBITS)
            if self.qubits is None
            else self.qubits
        )
        parts = oqmd_parts(
            qubits,
            self.feature_map,
            self.feature_reps,
            self.ansatz,
            self.ansatz_reps,
            self.rotations,
        )
        if not parts.feature_map.num_parameters:
            raise InputError("the feature map has no parameters, so no data could enter it")
        if classes > 1 << qubits:
            raise InputError(
                f"{classes} classes are more than the {1 << qubits} outcomes of {qubits} qubits, for {columns} "
                f"feature(s): set qubits (model.qubits) to {(classes - 1).bit_length()} or more, and the columns repeat"
            )
        return parts

    @staticmethod
    def component_count(parts: OQMDParts, columns: int) -> int | None:
        inputs = int(parts.feature_map.num_parameters)
        return inputs if columns > inputs else None

    def fit(self, X: ArrayLike, y: ArrayLike, eval_set: EvalSet = None) -> Self:
        (training, *held_out), labels = self._checked_fit(X, y, eval_set)
        parts = self.parts(training.shape[1], len(labels.classes))
        projection, components = Projection.fit(
            training, self.component_count(parts, training.shape[1])
        )
        components = np.concatenate([components, *map(projection.components, held_out)])
        # A copy trains, so that a failure leaves no half-fitted model.
        fits = copy(self).adopt(parts, projection, labels.classes).train(components, labels)
        return self.adopt(parts, projection, labels.classes).keep(fits)

    def adopt(self, parts: OQMDParts, projection: Projection, classes: np.ndarray) -> Self:
        self.parts_, self.circuit_, self.projection_ = parts, parts.circuit, projection
        self.classes_, self.n_features_in_ = classes, len(projection.mean)
        outcomes, weights = 1 << parts.circuit.num_qubits, parts.trainable.num_parameters
        self.decoder_ = Decoder(
            self.decoder == "learned", outcomes, len(classes), weights, self.penalty
        )
        return self

    def _inputs(self, components: np.ndarray) -> np.ndarray:
        return repeated_to(
            self.projection_.scaled(components, precision=np.float64),
            self.parts_.feature_map.num_parameters,
        )

    def measured_objective(
        self, components: np.ndarray, labels: Labels, seed: int | None
    ) -> MeasuredObjective:
        """The loss on the training rows, from the outcomes of `train_backend`."""
        backend, rows = get_backend(self.train_backend), labels.training
        shots = self.train_shots or backend.default_shots
        return MeasuredObjective(
            self.parts_,
            self._inputs(components[rows]),
            labels.codes[rows],
            self.decoder_,
            backend,
            shots,
            seed,
        )

    def trains_exactly(self) -> bool:
        """Whether losses and gradients come from the engine's adjoint pass, and not from a backend's outcomes."""
        return get_backend(self.train_backend).name == "native" and not self.train_shots

    def trains_in_rounds(self) -> bool:
        """Whether the optimiser moves only the angles, with the decoder's table fitted between its rounds."""
        return self.decoder == "learned" and optimizer_name(self.optimizer) in FROM_LOSSES_ALONE

    def train(self, components: np.ndarray, labels: Labels, allow_rounds: bool = True) -> list[Fit]:
        """One fit for each start. The feature map's states are computed once for them all.

        Without `allow_rounds`, every optimiser moves the decoder's table together with the angles.
        """
        in_rounds = allow_rounds and self.trains_in_rounds()
        inputs = self._inputs(components)
        circuit = TrainableCircuit(self.parts_.circuit, inputs.shape[1])
        exact, held_out = (
            ExactObjective(
                circuit,
                inputs[rows],
                labels.codes[rows],
                self.decoder_,
            )
            if len(rows)
            else None
            for rows in (labels.training, labels.held_out)
        )
        assert exact
        settings = (
            optimizer_name(self.optimizer),
            self.iterations,
            self.monitor,
            get_backend(self.train_backend).is_paid,
        )
        fits = []
        with (
            progress.task("Training the classifier", self.seeds * self.iterations) as advance,
            one_blas_thread(),
        ):
            for start in range(self.seeds):
                seed = (
                    None if self.seed is None else whole_number("seed", self.seed, least=0) + start
                )
                objective: Objective = exact
                table = None
                if in_rounds or not self.trains_exactly():
                    measured = self.measured_objective(components, labels, seed)
                    objective = exact if self.trains_exactly() else measured
                    table = (
                        TableFit(self.decoder_.weights, measured.with_best_table)
                        if in_rounds
                        else None
                    )
                fit = train_from(
                    self.decoder_.start(seed),
                    seed,
                    objective,
                    table,
                    exact,
                    held_out,
                    *settings,
                    advance,
                )
                fit.require_descent(self.optimizer)
                fits.append(fit)
        return fits

    def keep(self, fits: list[Fit]) -> Self:
        best = min(fits, key=lambda fit: fit.loss)
        self.fits_, self.loss_, self.n_iter_ = fits, best.loss, best.steps[-1]
        self.weights_, self.table_ = self.decoder_.split(best.point)
        return self

    def job(self, components: np.ndarray, weights: list[np.ndarray], seed: int | None) -> Job:
        """Every row with each set of weights in turn, as one circuit with a value array."""
        values = with_each(self._inputs(components), np.array(weights))
        job = get_backend(self.backend, layout=self.layout).job(
            self.circuit_, values, self.shots, seed
        )
        return job if job.shots else replace(job, precision=np.float64)

    def _scores(self, features: np.ndarray) -> np.ndarray:
        job = self.job(
            self.projection_.components(features), [self.weights_], prediction_seed(self.seed)
        )
        return self._scored(
            job, lambda outcomes: self.decoder_.log_probabilities(outcomes, self.table_)
        )

    def restore(self, projection: Projection, arrays: Mapping[str, np.ndarray]) -> Self:
        """Become the fitted model whose point, loss and classes were stored."""
        self.adopt(
            self.parts(len(projection.mean), len(arrays["classes"])), projection, arrays["classes"]
        )
        (self.weights_, self.table_), self.loss_ = (
            self.decoder_.split(arrays["point"]),
            float(arrays["loss"]),
        )
        return self
