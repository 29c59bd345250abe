"""What a researcher writes without us: Aer, scikit-learn and NumPy.

Prints η for MNIST in the folder given.
"""

import gzip
import math
import sys
from itertools import combinations
from pathlib import Path

import numpy as np


def numpy_readout(train, labels, test, truth, runs=3, epochs=100):
    """The runs train together, which is NumPy's fastest way."""
    rng = np.random.default_rng(0)
    width = train.shape[1]
    limit = np.sqrt(6 / (width + 10))
    targets = np.eye(10, dtype=np.float32)[labels][:, None]
    weights = rng.uniform(-limit, limit, (width, runs * 10)).astype(np.float32)
    bias = np.zeros(runs * 10, np.float32)
    squares = np.full_like(weights, 0.1), np.full_like(bias, 0.1)
    scores = []
    for epoch in range(epochs):
        for rows in rng.permutation(len(train)).reshape(-1, 100):
            batch = train[rows]
            logits = (batch @ weights + bias).reshape(100, runs, 10)
            chances = np.exp(logits - logits.max(axis=2, keepdims=True))
            chances = chances / chances.sum(axis=2, keepdims=True)
            errors = (chances - targets[rows]).reshape(100, -1) / 100
            gradients = batch.T @ errors, errors.sum(axis=0)
            for values, gradient, square in zip((weights, bias), gradients, squares, strict=True):
                square += gradient * gradient
                values -= 0.05 * gradient / np.sqrt(square)
        if epoch >= 0.8 * epochs:
            predictions = (test @ weights + bias).reshape(len(test), runs, 10).argmax(axis=2)
            scores.append((predictions == truth[:, None]).mean())
    return np.mean(scores)


def fit(features, labels):
    return numpy_readout(features, labels, features[:1], labels[:1], runs=1)


def reservoir(rows, qubits=10, training=None):
    """Two modules, with one link."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import ParameterVector
    from qiskit_aer import AerSimulator
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import MinMaxScaler

    components = PCA(2 * qubits).fit(rows[:training]).transform(rows)
    scaler = MinMaxScaler(clip=True).fit(components[:training])
    angles = np.pi * scaler.transform(components).astype(float)

    circuit = QuantumCircuit(qubits)
    x = ParameterVector("x", 2 * qubits)
    half = qubits // 2
    for qubit in range(qubits):
        circuit.ry(x[qubit], qubit)
        circuit.rz(x[qubits + qubit], qubit)
    for a, b in [*combinations(range(half), 2), *combinations(range(half, qubits), 2)]:
        circuit.rzz(4 * np.pi / (b - a) ** 1.5, a, b)
    circuit.rzz(np.pi / 2, half - 1, half)
    circuit.rx(np.pi / 4, range(qubits))
    circuit.save_probabilities()

    simulator = AerSimulator(method="statevector", precision="single", max_parallel_experiments=0)
    features = []
    for part in np.array_split(angles, math.ceil(len(rows) / 2000)):
        binds = [dict(zip(x, part.T, strict=True))]
        result = simulator.run(circuit, parameter_binds=binds, shots=1).result()
        probabilities = [experiment.data.probabilities for experiment in result.results]
        features.append(np.array(probabilities, np.float32))
    return np.concatenate(features)


def standardised(features, training=None):
    return (features - features[:training].mean(axis=0)) / features[:training].std(axis=0)


def main(folder):
    def read(name, offset):
        packed = (Path(folder) / f"{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=offset)

    images = np.concatenate([read("train-images-idx3", 16), read("t10k-images-idx3", 16)])
    images = images.reshape(-1, 784)
    labels = read("train-labels-idx1", 8)
    truth = read("t10k-labels-idx1", 8)
    features = standardised(reservoir(images.astype(np.float32), training=60_000), 60_000)
    print(numpy_readout(features[:60_000], labels, features[60_000:], truth))


if __name__ == "__main__":
    main(sys.argv[1])
