"""The check of the values that a caller gives for a circuit's parameters."""

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile.errors import InputError


def checked_values(circuit: QuantumCircuit, values: ArrayLike | None) -> np.ndarray:
    """Return the values as a float64 array of (rows, parameters).

    A flat list is one row, and so is None for a circuit with no parameters.

    Raises
    ------
    InputError
        If the values have another shape, or one of them is not a finite real number.
    """
    count = circuit.num_parameters
    try:
        given = np.asarray([] if values is None else values)
        if given.dtype == object:
            real = given.astype(np.float64)
        else:  # "same_kind" refuses complex numbers and text.
            real = given.astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the values must be a (rows, {count}) array of real numbers: {error}"
        ) from error

    matrix = np.atleast_2d(real)
    if matrix.ndim != 2 or matrix.shape[1] != count:
        raise InputError(
            f"the circuit has {count} parameters, so the values must be (rows, {count}), "
            f"not {given.shape}"
        )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        name = circuit.parameters[int(column)].name
        raise InputError(
            f"row {row} of the values has {matrix[row, column]} for {name}: "
            "every value must be finite"
        )
    return matrix
