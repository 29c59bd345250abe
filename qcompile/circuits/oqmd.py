"""The OQMD classifier's circuit: a feature map, an ansatz, and three trainable rotations on each qubit."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, z_feature_map, zz_feature_map

from qcompile.circuits.links import MOST_QUBITS
from qcompile.engine.parameter_names import restore_vectors
from qcompile.engine.rewriting import with_parameters
from qcompile.errors import InputError, unknown, whole_number

ROTATION_CODES = tuple(
    "".join(axes) for axes in product("XYZ", repeat=3) if axes[0] != axes[1] != axes[2]
)
CONTROL = "none"
# The paper's ladder, by CNOTs on four qubits: (feature map, its repetitions, the ansatz's).
RUNGS = {
    0: ("z", 1, 0),
    3: ("z", 1, 1),
    6: ("z", 1, 2),
    9: ("z", 1, 3),
    12: ("zz", 2, 0),
    18: ("zz", 2, 2),
}
_MOST_REPETITIONS = 1000
# A vector's element is x[0]. OpenQASM 3 turns that into _x_0_, and people write x0 or x_0.
_NUMBERED = re.compile(r"_?(?P<family>.+?)[_\[]?[0-9]+[_\]]?")


@dataclass(frozen=True)
class OQMDParts:
    feature_map: QuantumCircuit  # with the parameters x
    ansatz: QuantumCircuit  # θ
    rotations: QuantumCircuit  # φ

    @cached_property
    def trainable(self) -> QuantumCircuit:
        return self.ansatz.compose(self.rotations)

    @cached_property
    def circuit(self) -> QuantumCircuit:
        circuit = self.feature_map.compose(self.trainable)
        circuit.measure_all()
        lengths = {"encoding": len(self.feature_map), "ansatz": len(self.ansatz)}
        lengths["readout"] = len(circuit) - sum(lengths.values())
        circuit.name, circuit.metadata = (
            "oqmd",
            {"stages": [list(stage) for stage in lengths.items()]},
        )
        return circuit


def _renamed(circuit: QuantumCircuit, what: str, name: str, qubits: int) -> QuantumCircuit:
    if (
        not isinstance(circuit, QuantumCircuit)
        or circuit.num_qubits != qubits
        or circuit.num_clbits
    ):
        size = (
            f"{circuit.num_qubits} qubits and {circuit.num_clbits} bits"
            if isinstance(circuit, QuantumCircuit)
            else repr(circuit)
        )
        raise InputError(
            f"the {what} must be a circuit on {qubits} qubits with no measurements, not {size}"
        )
    in_order = restore_vectors(circuit)
    return QuantumCircuit(qubits).compose(
        with_parameters(in_order, ParameterVector(name, circuit.num_parameters))
    )


def _require_inputs_apart(feature_map: QuantumCircuit, ansatz: QuantumCircuit) -> None:
    """Every parameter of a feature map gets data, and every one of an ansatz is trained."""
    names = [parameter.name for parameter in feature_map.parameters]
    families = Counter(
        match["family"] if (match := _NUMBERED.fullmatch(name)) else name for name in names
    )
    if len(families) > 1 and any(map(_NUMBERED.fullmatch, names)):
        listed = ", ".join(f"{family!r} ({size})" for family, size in families.items())
        raise InputError(
            f"the feature map has the parameters {listed}, and all of them would get data: give it one "
            "ParameterVector, and move any weights to the ansatz or bind them"
        )
    if shared := [
        parameter.name for parameter in ansatz.parameters if parameter in feature_map.parameters
    ]:
        raise InputError(
            f"the ansatz uses {shared[0]!r} of the feature map, which would be trained there and get no data: "
            "keep the inputs in the feature map, and give the ansatz parameters of its own"
        )


def _repetitions(name: str, count: int, least: int) -> int:
    if whole_number(name, count, least) > _MOST_REPETITIONS:
        raise InputError(f"{name} is {count}, and the limit is {_MOST_REPETITIONS}")
    return int(count)


def oqmd_parts(
    qubits: int,
    feature_map: str | QuantumCircuit,
    feature_reps: int,
    ansatz: QuantumCircuit | None,
    ansatz_reps: int,
    rotations: str,
) -> OQMDParts:
    if (qubits := whole_number("qubits", qubits)) > MOST_QUBITS:
        raise InputError(f"{qubits} qubits are more than the limit of {MOST_QUBITS}")
    if isinstance(feature_map, str):
        if feature_map.lower() not in ("z", "zz"):
            raise unknown("feature map", feature_map, ["z", "zz"])
        build = zz_feature_map if feature_map.lower() == "zz" and qubits > 1 else z_feature_map
        feature_map = build(
            qubits, reps=_repetitions("feature_reps", feature_reps, 1), entanglement="linear"
        )
    if ansatz is None:
        ansatz = real_amplitudes(
            qubits,
            reps=_repetitions("ansatz_reps", ansatz_reps, 0),
            entanglement="linear" if qubits > 1 else [],
        )
    code = "" if str(rotations).lower() == CONTROL else str(rotations).upper()
    if code and code not in ROTATION_CODES:
        raise InputError(
            f"unknown rotation code {rotations!r}: choose from {', '.join(ROTATION_CODES)}, or 'none' for the control"
        )
    last, angles = QuantumCircuit(qubits), iter(ParameterVector("φ", len(code) * qubits))
    for qubit, axis in product(range(qubits), code.lower()):
        getattr(last, f"r{axis}")(next(angles), qubit)
    parts = OQMDParts(
        _renamed(feature_map, "feature map", "x", qubits),
        _renamed(ansatz, "ansatz", "θ", qubits),
        last,
    )
    _require_inputs_apart(feature_map, ansatz)
    return parts


def oqmd_circuit(
    qubits: int | None = None,
    *,
    feature_map: str | QuantumCircuit = "z",
    feature_reps: int = 1,
    ansatz: QuantumCircuit | None = None,
    ansatz_reps: int = 0,
    rotations: str = "ZXZ",
) -> QuantumCircuit:
    """A measured circuit whose parameters are the inputs x, the ansatz's θ, then the rotations φ, qubit by qubit.

    `feature_map` is "z", "zz" or your own circuit, all of whose parameters, one vector, get data.
    The ansatz is yours, or RealAmplitudes with `ansatz_reps`
    repetitions, where 0 is a single layer of RY. `rotations` is a code such as "ZXZ", in time order, or "none".
    Entanglement is linear. `qubits` defaults to that of your own circuits, or 4.
    """
    width = own_width(feature_map, ansatz) or 4 if qubits is None else qubits
    return oqmd_parts(width, feature_map, feature_reps, ansatz, ansatz_reps, rotations).circuit


def own_width(*circuits: object) -> int | None:
    return next(
        (circuit.num_qubits for circuit in circuits if isinstance(circuit, QuantumCircuit)), None
    )
