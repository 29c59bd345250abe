"""Tells whether a `PauliEvolutionGate`'s product formula is its exact exponential."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparseObservable, SparsePauliOp, Statevector, random_statevector

_ROUNDING = 1e-10


def is_exact(evolution: PauliEvolutionGate, formula: QuantumCircuit) -> bool:
    """Whether the formula equals exp(−i·time·H), as it does when the terms commute. The time must be bound."""
    from scipy.sparse.linalg import expm_multiply

    parts = evolution.operator if isinstance(evolution.operator, list) else [evolution.operator]
    hamiltonian = SparsePauliOp.sum([_in_paulis(part) for part in parts])
    exponent = -1j * float(evolution.time) * hamiltonian.to_matrix(sparse=True)
    # Two unitaries that differ do so on almost every state, and one state costs far less than their matrices.
    probe: Statevector = random_statevector(1 << evolution.num_qubits, seed=0)
    difference = probe.evolve(formula).data - expm_multiply(exponent, probe.data)
    return bool(np.linalg.norm(difference) < _ROUNDING)


def _in_paulis(operator: SparsePauliOp | SparseObservable) -> SparsePauliOp:
    if isinstance(operator, SparseObservable):
        return SparsePauliOp.from_sparse_observable(operator)
    return operator
