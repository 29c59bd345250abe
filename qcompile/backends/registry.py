"""Backends by name, and the one call that runs a circuit on any of them."""

import os

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend
from qcompile.backends.native import NativeBackend
from qcompile.errors import unknown
from qcompile.store.files import Store


def get_backend(name: str | Backend = "native", *, store: str | os.PathLike[str] | Store | None = None) -> Backend:
    """The backend called `name`. With a `store`, counts are kept there, and the same request is not run again."""
    if isinstance(name, Backend):
        return name
    kept = None if store is None else Store(store)
    if name == "native":
        return NativeBackend(name, kept)
    if name == "aer":
        from qcompile.backends.aer import AerBackend

        return AerBackend(name, kept)
    raise unknown("backend", name, ["native", "aer"])


def execute(
    circuit: QuantumCircuit,
    values: ArrayLike | None = None,
    backend: str | Backend = "native",
    *,
    shots: int | None = None,
    seed: int | None = None,
) -> np.ndarray:
    """Run a circuit for each row of `values`, whose columns follow `circuit.parameters`.

    Returns a float32 (rows, 2^bits) array of probabilities, or of frequencies when there are shots. Column k is the
    outcome whose classical bits read k, as in Qiskit. A circuit with no measurement is measured whole.
    """
    job = get_backend(backend).job(circuit, values, shots, seed)
    with progress.task("Running the circuit", len(job.values)) as advance:
        return job.array(advance)
