"""Tells whether a `PauliEvolutionGate`'s product formula is its exact exponential."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparseObservable, SparsePauliOp, Statevector, random_statevector

# Two states that are closer than this differ only by rounding.
_TOLERANCE = 1e-10


def is_exact(evolution: PauliEvolutionGate, formula: QuantumCircuit) -> bool:
    """Return whether the formula equals exp(−i·time·H), as it does when the terms of H commute.

    Parameters
    ----------
    evolution
        The gate that holds H and the time, which must be bound.
    formula
        The gate's definition.
    """
    from scipy.sparse.linalg import expm_multiply

    parts = evolution.operator if isinstance(evolution.operator, list) else [evolution.operator]
    hamiltonian = SparsePauliOp.sum([_as_pauli_sum(part) for part in parts])
    exponent = -1j * float(evolution.time) * hamiltonian.to_matrix(sparse=True)

    # Two unitaries that differ do so on almost every state, which costs far less than a matrix.
    state: Statevector = random_statevector(1 << evolution.num_qubits, seed=0)
    by_formula = state.evolve(formula).data
    exact = expm_multiply(exponent, state.data)
    return bool(np.linalg.norm(by_formula - exact) < _TOLERANCE)


def _as_pauli_sum(operator: SparsePauliOp | SparseObservable) -> SparsePauliOp:
    if isinstance(operator, SparseObservable):
        return SparsePauliOp.from_sparse_observable(operator)
    return operator
