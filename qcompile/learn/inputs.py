"""From a table's columns to the values of a circuit's inputs."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from qcompile.errors import InputError, unknown
from qcompile.learn.names import ProjectionName
from qcompile.learn.projection import Projection, repeated_to

PROJECTIONS = get_args(ProjectionName)
UNIT_RANGE = (0.0, 1.0)  # what the built-in circuits expect


def component_count(projection: str, inputs: int, columns: int, *, prefer_pca: bool) -> int | None:
    """How many principal components a circuit takes, or None if it takes the columns as they are.

    Parameters
    ----------
    projection
        The setting `model.projection`.
    inputs, columns
        How many values the circuit takes, and how many the data has.
    prefer_pca
        Whether "auto" takes components even where the columns would fit.
    """
    if projection not in PROJECTIONS:
        raise unknown("projection", projection, PROJECTIONS)
    columns_fit = columns <= inputs
    if projection == "columns" and not columns_fit:
        raise InputError(
            f"the data has {columns} columns and the circuit takes {inputs}, so "
            'model.projection="columns" would lose some: choose them with data.columns, '
            'or use "pca"'
        )
    if projection == "auto":
        projection = "columns" if columns_fit and not prefer_pca else "pca"
    return inputs if projection == "pca" else None


@dataclass(frozen=True)
class InputMap:
    """A fitted projection, with the scaling that takes its components to a circuit's inputs."""

    projection: Projection
    input_count: int  # With fewer components than this, they repeat in order.
    input_range: tuple[float, float] = UNIT_RANGE  # for a component's least and greatest value
    spread: float | None = None  # see Projection.scaled
    precision: type = np.float32

    @property
    def column_count(self) -> int:
        """How many columns the data has."""
        return len(self.projection.mean)

    def values(self, components: np.ndarray) -> np.ndarray:
        """The (rows, inputs) values for rows that are already projected."""
        scaled = self.projection.scaled(components, self.spread, self.precision)
        if self.input_range != UNIT_RANGE:
            low, high = self.input_range
            scaled = low + (high - low) * scaled.astype(np.float64)
        return repeated_to(scaled, self.input_count)
