"""The OQMD classifier: a variational one with the paper's circuits."""

from typing import Any

from qiskit import QuantumCircuit

from qcompile.backends.base import Backend
from qcompile.circuits.oqmd import oqmd_circuit, own_width
from qcompile.errors import InputError
from qcompile.learn.inputs import UNIT_RANGE
from qcompile.models.variational.classifier import VariationalClassifier, input_count
from qcompile.models.variational.settings import DEFAULT_PENALTY

_MOST_AUTOMATIC_QUBITS = 8  # A wider table is reduced to this many principal components.
_CIRCUIT_ARGUMENTS = ("feature_map", "feature_reps", "ansatz", "ansatz_reps", "rotations", "layers")


class OQMDClassifier(VariationalClassifier):
    """A variational classifier with three trainable rotations before each measurement.

    Its feature map gets the columns scaled from 0 to 1.

    Parameters
    ----------
    qubits : int or None
        None means as many as your own feature map or ansatz has, or else one for each column, up
        to 8.
    feature_map, feature_reps, ansatz, ansatz_reps, rotations, layers
        The circuit: see `oqmd_circuit`.
    projection, decoder, penalty, optimizer, iterations, seeds, monitor
        How the data enters, and how it is trained: see `VariationalClassifier`.
    train_backend, train_shots, backend, layout, shots, seed
        Where it trains and predicts: see `VariationalClassifier`.

    Attributes
    ----------
    classes_, circuit_, weights_, table_, loss_, n_iter_, fits_
        See `VariationalClassifier`. The ansatz's weights come before the rotations'.

    Examples
    --------
    >>> import qcompile
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = qcompile.OQMDClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    qubits: int | None
    feature_map: str | QuantumCircuit
    ansatz: QuantumCircuit | None

    def __init__(
        self,
        *,
        qubits: int | None = None,
        feature_map: str | QuantumCircuit = "z",
        feature_reps: int = 1,
        ansatz: QuantumCircuit | None = None,
        ansatz_reps: int = 0,
        rotations: str = "ZXZ",
        projection: str = "auto",
        layers: int = 1,
        decoder: str = "learned",
        penalty: float = DEFAULT_PENALTY,
        optimizer: str = "L-BFGS-B",
        iterations: int = 200,
        seeds: int = 1,
        monitor: int = 50,
        train_backend: str | Backend = "native",
        train_shots: int | None = None,
        backend: str | Backend = "native",
        layout: Any = None,
        shots: int | None = None,
        seed: int | None = 0,
    ) -> None:
        self._keep_arguments(locals())

    def circuit_notes(self, circuit: QuantumCircuit) -> list[str]:
        return []

    def _trainable_circuit(self, columns: int, classes: int) -> QuantumCircuit:
        qubits = self.qubits
        if qubits is None:
            automatic = min(columns, _MOST_AUTOMATIC_QUBITS)
            qubits = own_width(self.feature_map, self.ansatz) or automatic
        circuit = oqmd_circuit(qubits, **self._arguments(_CIRCUIT_ARGUMENTS))
        if not input_count(circuit):
            raise InputError("the feature map has no parameters, so no data could enter it")
        if classes > 2**qubits:
            enough = (classes - 1).bit_length()
            raise InputError(
                f"{classes} classes are more than the {2**qubits} outcomes of {qubits} qubits, for "
                f"{columns} feature(s): set qubits (model.qubits) to {enough} or more, and the "
                "columns repeat"
            )
        return circuit

    def _input_range(self) -> tuple[float, float]:
        return UNIT_RANGE
