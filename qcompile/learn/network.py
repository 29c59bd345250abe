"""A readout for counts, which are too noisy for the softmax layer to do well on.

The features are projected onto the few principal directions that stand above the shot noise. A
network with one hidden layer of rectified linear units then learns the classes from those.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from qcompile import progress
from qcompile.learn.classification import Classification
from qcompile.learn.projection import Projection
from qcompile.learn.standardize import Chunks, Features, counting
from qcompile.learn.training import Evaluation, Schedule, train
from qcompile.machine import one_blas_thread, slices

# Finding the directions.
_MOST_DIRECTIONS = 80
_FEWEST_DIRECTIONS = 12
_SAMPLED_CELLS = 1 << 26
_FEWEST_SAMPLED_ROWS = 500
_RARE_OUTCOME_FLOOR = 0.01  # Added to each outcome's mean, as a share of the uniform probability.
_LEAST_DEVIATION = 1e-12

# The network and its training.
_HIDDEN_UNITS = 384
_BATCH = 256
_MOST_STEPS = 7_000
_FIRST_RATE = 0.008
_WEIGHT_DECAY = 0.2
_ADAM_BETA_1 = 0.9
_ADAM_BETA_2 = 0.99
_ADAM_EPSILON = 1e-6

# The processor is very slow on subnormal numbers. These two keep them out of tiny probabilities,
# and out of the moments of units that are never active.
_LEAST_LOG_ODDS = -30
_GRADIENT_OFFSET = 1e-12


@dataclass(frozen=True)
class NetworkReadout:
    """A trained network, with the projection that comes before it.

    Attributes
    ----------
    centre : ndarray, shape (features,)
        What is subtracted from each row.
    directions : ndarray, shape (features, directions)
        The matrix that then gives the network's inputs.
    hidden : ndarray, shape (directions + 1, hidden units)
        The hidden layer's weights. The last row is its bias.
    output : ndarray, shape (hidden units + 1, classes)
        The output layer's weights. The last row is its bias.
    """

    centre: np.ndarray
    directions: np.ndarray
    hidden: np.ndarray
    output: np.ndarray

    def scores(self, block: np.ndarray) -> np.ndarray:
        """Return the (rows, classes) scores of raw rows, before the softmax."""
        inputs = (block - self.centre) @ self.directions
        _, scores = _forward(self.hidden, self.output, inputs)
        return scores

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the named arrays to store, from which `from_arrays` makes the readout again."""
        return dict(vars(self))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> NetworkReadout:
        """Return the readout whose `arrays()` were stored. Other names are ignored."""
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})


def _forward(
    hidden: np.ndarray, output: np.ndarray, inputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hidden layer's activations, and the scores."""
    activations = inputs @ hidden[:-1]
    activations += hidden[-1]
    np.maximum(activations, 0, out=activations)
    scores = activations @ output[:-1] + output[-1]
    return activations, scores


def _to_errors_in_place(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Overwrite scores with the cross-entropy's gradient: softmax less the one-hot labels."""
    log_odds = scores - scores.max(axis=1, keepdims=True)
    errors = np.exp(np.maximum(log_odds, _LEAST_LOG_ODDS), out=scores)
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(len(errors)), labels] -= 1
    return errors


class _Layer:
    """A layer in training: its weights, whose last row is the bias, and Adam's moments for them."""

    def __init__(self, inputs: int, outputs: int, generator: np.random.Generator) -> None:
        shape = (inputs + 1, outputs)
        first_weights = generator.standard_normal(shape) / math.sqrt(inputs + 1)
        self.weights = first_weights.astype(np.float32)
        self._mean = np.zeros(shape, np.float32)
        self._mean_square = np.zeros(shape, np.float32)

    def learn(self, inputs: np.ndarray, errors: np.ndarray, rate: float, step: int) -> None:
        """Take AdamW's step number `step`, from a batch's inputs and the errors of its outputs."""
        gradient = np.vstack([inputs.T @ errors, errors.sum(axis=0)]) + _GRADIENT_OFFSET
        self._mean += (1 - _ADAM_BETA_1) * (gradient - self._mean)
        self._mean_square += (1 - _ADAM_BETA_2) * (gradient * gradient - self._mean_square)

        unbiased_rate = rate * math.sqrt(1 - _ADAM_BETA_2**step) / (1 - _ADAM_BETA_1**step)
        self.weights *= 1 - rate * _WEIGHT_DECAY
        self.weights -= unbiased_rate * self._mean / (np.sqrt(self._mean_square) + _ADAM_EPSILON)


class _Run:
    """One training run by AdamW, whose rate falls along a cosine over `steps` batches.

    `noise` is the deviation of the shot noise in each input. Each epoch adds that much once more,
    so that no row's own noise is learned.
    """

    def __init__(
        self, noise: np.ndarray, classes: int, steps: int, generator: np.random.Generator
    ) -> None:
        self.hidden = _Layer(len(noise), _HIDDEN_UNITS, generator)
        self.output = _Layer(_HIDDEN_UNITS, classes, generator)
        self._noise = noise
        self._planned_steps = steps
        self._steps_taken = 0
        self._generator = generator

    def epoch(self, features: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        """Train once on each of the row numbers `rows`, in a new order and with new noise."""
        order = self._generator.permutation(rows)
        noise = self._generator.standard_normal((len(order), len(self._noise)), np.float32)
        noise *= self._noise
        noisy = features[order] + noise
        for batch in slices(len(order), _BATCH):
            self._learn_batch(noisy[batch], labels[order[batch]])

    def _learn_batch(self, inputs: np.ndarray, labels: np.ndarray) -> None:
        activations, scores = _forward(self.hidden.weights, self.output.weights, inputs)
        output_errors = _to_errors_in_place(scores, labels)
        hidden_errors = output_errors @ self.output.weights[:-1].T
        is_active = activations > 0
        hidden_errors *= is_active  # A mask: the rectifier passes errors only where it is active.

        self._steps_taken += 1
        angle = math.pi * self._steps_taken / (self._planned_steps + 1)
        rate = _FIRST_RATE * (1 + math.cos(angle)) / 2
        self.hidden.learn(inputs, hidden_errors, rate, self._steps_taken)
        self.output.learn(activations, output_errors, rate, self._steps_taken)

    def scores(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the (rows, classes) scores of these row numbers, with no noise added."""
        _, scores = _forward(self.hidden.weights, self.output.weights, features[rows])
        return scores


class _Subspace(NamedTuple):
    """Where the features stand above the shot noise."""

    centre: np.ndarray
    directions: np.ndarray  # (features, directions)
    noise: np.ndarray  # the deviation of the shot noise along each direction


def _gather_rows(chunks: Chunks, rows: np.ndarray, total: int, width: int) -> np.ndarray:
    """Return these of a stream's `total` rows, in the order given."""
    place_of_row = np.full(total, -1)
    place_of_row[rows] = np.arange(len(rows))
    gathered = np.empty((len(rows), width), np.float32)
    for numbers, block in chunks():
        places = place_of_row[numbers]
        is_wanted = places >= 0
        gathered[places[is_wanted]] = block[is_wanted]
    return gathered


def _find_subspace(sample: np.ndarray, features: Features) -> _Subspace:
    """Find the principal directions of a sample of the features, which is overwritten."""
    rows, width = sample.shape
    centre = sample.mean(axis=0, dtype=float).astype(np.float32)

    # Divided by the root of its mean, every outcome has the same shot noise: a variance of 1/shots.
    weights = np.ones(width, np.float32)
    if features.are_outcomes:
        weights /= np.sqrt(np.maximum(centre, 0) + _RARE_OUTCOME_FLOOR / width)
    sample *= weights
    shot_noise = 1 / math.sqrt(features.shots) if features.shots else 0.0
    projection, _ = Projection.fit(sample, _MOST_DIRECTIONS, keep_tails=True)

    # Noise alone gives components with deviations up to this edge (Marchenko–Pastur).
    noise_edge = shot_noise * (1 + math.sqrt(width / rows))
    kept = max(_FEWEST_DIRECTIONS, np.count_nonzero(projection.deviation > noise_edge))

    # One scale for all directions gives the network's inputs a mean variance of 1.
    typical_deviation = float(np.sqrt(np.mean(projection.deviation[:kept] ** 2)))
    scale = 1 / max(typical_deviation, _LEAST_DEVIATION)
    directions = scale * weights[:, None] * projection.axes[:kept].T
    noise = np.full(directions.shape[1], scale * shot_noise, np.float32)
    return _Subspace(centre, directions.astype(np.float32), noise)


class NetworkTrainer:
    """Projects the features once, for any number of trainings of the network.

    Parameters
    ----------
    features : Features
        All rows. The stream is read twice.
    task : Classification
        Their targets. The directions are found from training rows alone.
    """

    def __init__(self, features: Features, task: Classification) -> None:
        total = task.row_count
        sample_size = max(_FEWEST_SAMPLED_ROWS, _SAMPLED_CELLS // features.width)
        with (
            progress.task("Finding the features' main directions", 2 * total) as advance,
            one_blas_thread(),
        ):
            chunks = counting(features.chunks, advance)
            sample = _gather_rows(chunks, task.fair_sample(sample_size), total, features.width)
            subspace = _find_subspace(sample, features)

            inputs = np.zeros((total, subspace.directions.shape[1]), np.float32)
            for numbers, block in chunks():
                inputs[numbers] = (block - subspace.centre) @ subspace.directions
        self._subspace = subspace
        self._inputs = inputs

    def fit(
        self, task: Classification, schedule: Schedule
    ) -> tuple[NetworkReadout, Evaluation | None]:
        """Train the network, and return the first run's readout and the evaluation of all runs.

        Many rows take fewer epochs than the schedule's, and its window shrinks with them. Further
        runs serve only the evaluation, so without held-out rows there is one run and no evaluation.
        """
        batches = math.ceil(len(task.training) / _BATCH)
        epochs = min(schedule.epochs, math.ceil(_MOST_STEPS / batches))
        window = max(1, schedule.window * epochs // schedule.epochs)
        schedule = replace(schedule, epochs=epochs, window=window)

        run_count = schedule.runs if len(task.held_out) else 1
        runs = [
            _Run(self._subspace.noise, len(task.classes), epochs * batches, generator)
            for generator in schedule.generators(run_count)
        ]
        with one_blas_thread():
            evaluation = train(runs, self._inputs, task, schedule)

        readout = NetworkReadout(
            centre=self._subspace.centre,
            directions=self._subspace.directions,
            hidden=runs[0].hidden.weights,
            output=runs[0].output.weights,
        )
        return readout, evaluation
