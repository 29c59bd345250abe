"""What an estimator is fitted on, whether it comes from arrays or from a run's store."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qcompile.learn.classification import Classification
from qcompile.learn.projection import Projection
from qcompile.store.files import Store


@dataclass(frozen=True)
class Projected:
    """A projection that was fitted on the training rows, and the components of all rows."""

    projection: Projection
    components: np.ndarray


@dataclass(frozen=True)
class Checkpoint:
    """Where a circuit's trained weights are stored, and found again in place of training.

    `by_format_1_rules` says that the training was begun for a record of format 1, and must go on as
    it did there, since a device may have been paid for its first steps.
    """

    store: Store
    key: str
    by_format_1_rules: bool = False


@dataclass(frozen=True)
class TrainingData:
    """Rows and their task. An estimator's `fit` takes one in place of X and y.

    A run passes one so that the fit uses the projection that the store pins, and needs no source.

    Attributes
    ----------
    task
        The targets, and which rows train.
    column_count
        How many columns the rows have.
    projected
        Gives the rows in that many principal components or, for None, in their own columns.
    circuit
        What the estimator's `build_circuit` gives, if the caller has it already.
    counted_rows
        For a run that was cut short, the rows of its job that have counts. No others are run.
    checkpoint
        For a model that trains its circuit.
    """

    task: Classification
    column_count: int
    projected: Callable[[int | None], Projected]
    circuit: QuantumCircuit | None = None
    counted_rows: np.ndarray | None = None
    checkpoint: Checkpoint | None = None
    _made: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_arrays(cls, task: Classification, *parts: np.ndarray) -> TrainingData:
        """From the columns of the training rows, and then those of any held-out rows."""
        training, *held_out = parts

        @cache
        def projected(count: int | None) -> Projected:
            projection, components = Projection.fit(training, count)
            others = [projection.components(part) for part in held_out]
            return Projected(projection, np.concatenate([components, *others]))

        return cls(task, training.shape[1], projected)

    def once[Made](self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Make something from these rows only once, though both a plan and a fit ask for it.

        A copy from `dataclasses.replace` has other rows, and so remembers nothing.
        """
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]
