"""What the built-in reservoir reports of its modules: their links, and their entanglement."""

import numpy as np
from qiskit import QuantumCircuit
from scipy.cluster.hierarchy import DisjointSet

from qcompile.circuits.links import link_pairs
from qcompile.engine.entropy import entanglement_entropy
from qcompile.models.reservoir.result import Entropy, ReservoirResult
from qcompile.models.reservoir.settings import ReservoirSettings


def add_links(
    result: ReservoirResult, circuit: QuantumCircuit, settings: ReservoirSettings
) -> None:
    """Add how many links there are, and whether they join all modules."""
    modules = circuit.metadata["modules"]
    module_of = {qubit: number for number, qubits in enumerate(modules) for qubit in qubits}
    pairs = link_pairs(settings.modules, settings.links)
    joined = DisjointSet(range(len(modules)))
    for low, high in pairs:
        joined.merge(module_of[low], module_of[high])
    result["links"] = len(pairs)
    result["connected"] = joined.n_subsets == 1


def add_entropy(result: ReservoirResult, circuit: QuantumCircuit, values: np.ndarray) -> None:
    """Add the entanglement of the ideal state, whatever the backend, as a mean over the modules."""
    modules = circuit.metadata["modules"]
    if len(modules) == 2:
        modules = modules[:1]  # The two parts of a pure state have the same entropy.
    entropies = entanglement_entropy(circuit, values, modules)
    result["entropy"] = float(entropies.mean())
    result["entropy_sd"] = float(entropies.mean(axis=1).std())
    if len(modules) > 2:
        result["entropy_by_module"] = [
            Entropy(entropy=float(of_module.mean()), entropy_sd=float(of_module.std()))
            for of_module in entropies.T
        ]
