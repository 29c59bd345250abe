"""The loss of a point and its gradient: exactly on the engine, or from a backend's outcomes.

A circuit here has the inputs x and then its weights as parameters, and its first stage has no
weight in it.
"""

import math

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qcompile.backends.base import SEED_LIMIT, Backend, Job
from qcompile.engine.adjoint import CrossEntropy, TrainableCircuit
from qcompile.engine.angles import values_for
from qcompile.engine.meaning import is_symbolic
from qcompile.engine.rewriting import OwnAngles, in_simple_gates
from qcompile.models.variational.decoder import Decoder

_SHIFT = math.pi / 2  # Half the difference at ± this is a Pauli rotation's exact derivative.
_SHOTS_OF_EXACT_OUTCOMES = 1e10


def with_each(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A circuit's values for all rows of inputs, with each row of weights in turn."""
    repeated_inputs = np.tile(inputs, (len(weights), 1))
    repeated_weights = np.repeat(weights, len(inputs), axis=0)
    return np.hstack([repeated_inputs, repeated_weights])


class ExactObjective:
    """The loss on some rows, with its gradient by the engine's adjoint pass."""

    def __init__(
        self, circuit: TrainableCircuit, inputs: np.ndarray, targets: np.ndarray, decoder: Decoder
    ) -> None:
        self._decoder = decoder
        self._targets = targets
        self._engine = CrossEntropy(circuit, inputs, targets, decoder.classes, decoder.learned)

    def loss(self, point: np.ndarray) -> float:
        """The loss at one point."""
        weights, table = self._decoder.split(point)
        return self._decoder.loss(self._engine.loss(weights, table), table, len(self._targets))

    def losses(self, points: np.ndarray) -> list[float]:
        """The loss at each row of `points`."""
        return [self.loss(point) for point in np.ascontiguousarray(points)]

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss at one point, and its gradient."""
        weights, table = self._decoder.split(point)
        rows = len(self._targets)
        cross_entropy, by_weights, by_table = self._engine.with_gradient(weights, table)
        loss = self._decoder.loss(cross_entropy, table, rows)
        return loss, self._decoder.gradient(by_weights, by_table, table, rows)

    def accuracy(self, point: np.ndarray) -> float:
        """The share of the rows that a point gets right."""
        predictions = self._engine.scores(*self._decoder.split(point)).argmax(axis=1)
        return float((predictions == self._targets).mean())


class MeasuredObjective:
    """The loss on some rows, from a backend's outcomes.

    Each loss, set of losses or gradient is one call to the backend. For the parameter-shift rule,
    every angle after the first stage is a parameter of its own in the circuit that runs.
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        inputs: np.ndarray,
        targets: np.ndarray,
        decoder: Decoder,
        backend: Backend,
        shots: int | None,
        seed: int | None,
    ) -> None:
        input_count = inputs.shape[1]
        input_parameters = circuit.parameters[:input_count]
        encoding, rest = _split_after_first_stage(circuit)
        simple = in_simple_gates(rest, from_zero=False)
        self._own = OwnAngles(simple, circuit.parameters, "θ")
        self._circuit = encoding.compose(self._own.circuit)
        self._encoding_values = values_for(encoding, input_parameters, inputs)
        self._shifted = _angles_that_depend_on(set(circuit.parameters[input_count:]), simple)
        # Unless data enters again after the first stage, all rows have the same angles there.
        self._reuploads = not set(input_parameters).isdisjoint(rest.parameters)
        self._inputs = inputs if self._reuploads else inputs[:1]

        self._targets = targets
        self._decoder = decoder
        self._backend = backend
        self._shots = shots
        self._seeds = np.random.default_rng(seed)

    @property
    def settings_a_gradient(self) -> int:
        """How often a gradient runs each row: as it is, and with each angle shifted both ways."""
        return 1 + 2 * len(self._shifted)

    def stand_in_job(self, point: np.ndarray, settings: int) -> Job:
        """A job that costs what one call with that many settings does, for pricing."""
        return self._job(np.resize(point, (settings, 1, len(self._own.parameters))))

    def loss(self, point: np.ndarray) -> float:
        """The loss at one point."""
        return self.losses(point[None])[0]

    def losses(self, points: np.ndarray) -> list[float]:
        """The loss at each row of `points`."""
        weights, tables = zip(*map(self._decoder.split, points), strict=True)
        distributions = self._distributions(self._angles(np.array(weights)))
        return list(map(self._loss, distributions, tables, strict=True))

    def with_best_table(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and the point, once the learned table is fitted to the point's weights."""
        weights, entries = np.split(point, [self._decoder.weights])
        [distributions] = self._distributions(self._angles(weights[None]))
        loss, best = self._decoder.best_table(distributions.astype(float), self._targets, entries)
        return loss, np.concatenate([weights, best])

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss at one point, and its gradient by the parameter-shift rule."""
        weights, table = self._decoder.split(point)
        angles = self._angles(weights[None])
        shifts = _SHIFT * np.eye(angles.shape[-1])[self._shifted, None]
        distributions = self._distributions(np.vstack([angles, angles + shifts, angles - shifts]))
        centre = distributions[0]
        raised, lowered = np.split(distributions[1:], 2)

        by_score = self._slopes_by_score(centre, table)
        by_outcome = by_score @ table.reshape(self._decoder.outcomes, -1).T
        by_angle = np.zeros(angles.shape[1:])
        summation = "ark,rk->ra" if self._reuploads else "ark,rk->a"
        by_angle[:, self._shifted] = np.einsum(summation, raised - lowered, by_outcome) / 2
        by_parameter = self._own.angles.gradient(with_each(self._inputs, weights[None]), by_angle)
        by_weights = by_parameter[:, self._inputs.shape[1] :].sum(axis=0)
        by_table = (centre.T @ by_score).ravel()

        gradient = self._decoder.gradient(by_weights, by_table, table, len(centre))
        return self._loss(centre, table), gradient

    def _angles(self, weights: np.ndarray) -> np.ndarray:
        """The angles after the first stage, as (settings, rows or 1, angles)."""
        angles = self._own.angles(with_each(self._inputs, weights))
        return angles.reshape(len(weights), len(self._inputs), len(self._own.parameters))

    def _job(self, angles: np.ndarray) -> Job:
        """Every row, with each setting of the angles in turn."""
        settings, _, angle_count = angles.shape
        rows = len(self._targets)
        for_each_row = np.broadcast_to(angles, (settings, rows, angle_count))
        values = np.hstack(
            [np.tile(self._encoding_values, (settings, 1)), np.concatenate(for_each_row)]
        )
        seed = int(self._seeds.integers(SEED_LIMIT))
        return self._backend.job(self._circuit, values, self._shots, seed)

    def _distributions(self, angles: np.ndarray) -> np.ndarray:
        """The outcomes as (settings, rows, outcomes), from one call to the backend."""
        return self._job(angles).array().reshape(len(angles), len(self._targets), -1)

    def _loss(self, distributions: np.ndarray, table: np.ndarray) -> float:
        rows = len(self._targets)
        logs = self._decoder.log_probabilities(distributions, table)
        cross_entropy = -float(logs[np.arange(rows), self._targets].sum())
        return self._decoder.loss(cross_entropy, table, rows)

    def _slopes_by_score(self, distributions: np.ndarray, table: np.ndarray) -> np.ndarray:
        """The cross-entropy's derivative by each row's score for each class."""
        chances = np.exp(self._decoder.log_probabilities(distributions, table))
        one_hot = np.eye(self._decoder.classes)[self._targets]
        if self._decoder.learned:
            return chances - one_hot
        # A class that no shot showed still had a chance of about one in the shots.
        least_chance = 1 / (self._shots or _SHOTS_OF_EXACT_OUTCOMES)
        return -one_hot / np.maximum(chances, least_chance)


def _split_after_first_stage(circuit: QuantumCircuit) -> tuple[QuantumCircuit, QuantumCircuit]:
    _, length = circuit.metadata["stages"][0]
    first = circuit.copy_empty_like()
    first.metadata = {}
    first.global_phase = 0
    rest = first.copy()
    for index, instruction in enumerate(circuit.data):
        (first if index < length else rest).append(instruction, copy=False)
    return first, rest


def _angles_that_depend_on(weights: set[Parameter], circuit: QuantumCircuit) -> np.ndarray:
    """Which of the circuit's symbolic angles, counted in order, have one of the weights in them."""
    angles = [angle for gate in circuit.data for angle in gate.params if is_symbolic(angle)]
    return np.flatnonzero([not weights.isdisjoint(angle.parameters) for angle in angles])
