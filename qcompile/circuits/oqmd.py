"""The OQMD classifier's circuit: a feature map, an ansatz, and three rotations on each qubit."""

from itertools import product

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, z_feature_map, zz_feature_map

from qcompile.circuits.links import MOST_QUBITS
from qcompile.circuits.parameters import describe_parameters, vectors_of
from qcompile.circuits.stages import end_stage, repetitions
from qcompile.engine.parameter_names import restore_vectors
from qcompile.engine.rewriting import with_parameters
from qcompile.errors import InputError, unknown, whole_number

# Two rotations in a row about one axis would be one rotation.
ROTATION_CODES = tuple(
    "".join(axes) for axes in product("XYZ", repeat=3) if axes[0] != axes[1] != axes[2]
)
CONTROL = "none"  # the code of the paper's control, which has no rotations
# The paper's ladder, by CNOTs on four qubits: (feature map, its repetitions, the ansatz's).
RUNGS = {
    0: ("z", 1, 0),
    3: ("z", 1, 1),
    6: ("z", 1, 2),
    9: ("z", 1, 3),
    12: ("zz", 2, 0),
    18: ("zz", 2, 2),
}
_PAPER_QUBITS = 4
_FEATURE_MAPS = ("z", "zz")


def oqmd_circuit(
    qubits: int | None = None,
    *,
    feature_map: str | QuantumCircuit = "z",
    feature_reps: int = 1,
    ansatz: QuantumCircuit | None = None,
    ansatz_reps: int = 0,
    rotations: str = "ZXZ",
    layers: int = 1,
) -> QuantumCircuit:
    """Build the circuit of an OQMD classifier. Its built-in parts entangle along a line.

    Parameters
    ----------
    qubits : int or None
        None means as many as your own feature map or ansatz has, or else 4.
    feature_map : {"z", "zz"} or QuantumCircuit
        Qiskit's feature map of that name, or your own. All of its parameters, which must be one
        vector, take the data.
    feature_reps : int
        Repetitions of a built-in feature map.
    ansatz : QuantumCircuit or None
        Your own, or None for RealAmplitudes.
    ansatz_reps : int
        Repetitions of RealAmplitudes, where 0 is a single layer of RY.
    rotations : str
        The axes of the three trainable rotations before each measurement, in time order, such as
        "ZXZ". "none" gives the paper's control.
    layers : int
        How often the feature map and the ansatz repeat. Each layer has weights of its own.

    Returns
    -------
    QuantumCircuit
        A measured circuit. Its parameters are the inputs x, the ansatz's θ, and then the
        rotations' φ, qubit by qubit.

    Raises
    ------
    InputError
        If an argument is not valid, or your feature map and ansatz share parameters.

    Examples
    --------
    >>> import qcompile
    >>> circuit = qcompile.oqmd_circuit(4, feature_map="zz", feature_reps=2, ansatz_reps=2)
    >>> circuit.count_ops()["cx"], circuit.num_parameters
    (18, 28)
    """
    if qubits is None:
        qubits = own_width(feature_map, ansatz) or _PAPER_QUBITS
    width = whole_number("qubits", qubits)
    if width > MOST_QUBITS:
        raise InputError(f"{width} qubits are more than the limit of {MOST_QUBITS}")
    if isinstance(feature_map, str):
        feature_map = _built_in_feature_map(feature_map, width, feature_reps)
    if ansatz is None:
        reps = repetitions("ansatz_reps", ansatz_reps, least=0)
        ansatz = real_amplitudes(width, reps=reps, entanglement="linear" if width > 1 else [])
    last_rotations = _rotations(rotations, width)
    _require_part(feature_map, "feature map", width)
    _require_part(ansatz, "ansatz", width)
    _require_inputs_apart(feature_map, ansatz)

    layer_count = repetitions("layers", layers)
    inputs = ParameterVector("x", feature_map.num_parameters)
    weights_a_layer = ansatz.num_parameters
    weights = ParameterVector("θ", layer_count * weights_a_layer)
    encoding = with_parameters(restore_vectors(feature_map), inputs)
    circuit = QuantumCircuit(width, name="oqmd")
    for layer in range(layer_count):
        circuit.compose(encoding, inplace=True)
        end_stage(circuit, "encoding", layer)
        own_weights = weights[layer * weights_a_layer : (layer + 1) * weights_a_layer]
        circuit.compose(with_parameters(restore_vectors(ansatz), own_weights), inplace=True)
        end_stage(circuit, "ansatz", layer)
    circuit.compose(last_rotations, inplace=True)
    circuit.measure_all()
    end_stage(circuit, "readout")
    return circuit


def own_width(*parts: object) -> int | None:
    """The qubits of the first part that is a circuit, or None if all are built in."""
    for part in parts:
        if isinstance(part, QuantumCircuit):
            return part.num_qubits
    return None


def _built_in_feature_map(name: str, qubits: int, reps: int) -> QuantumCircuit:
    if name.lower() not in _FEATURE_MAPS:
        raise unknown("feature map", name, _FEATURE_MAPS)
    build = zz_feature_map if name.lower() == "zz" and qubits > 1 else z_feature_map
    return build(qubits, reps=repetitions("feature_reps", reps), entanglement="linear")


def _rotations(code: str, qubits: int) -> QuantumCircuit:
    circuit = QuantumCircuit(qubits)
    if str(code).lower() == CONTROL:
        return circuit
    if str(code).upper() not in ROTATION_CODES:
        raise InputError(
            f"unknown rotation code {code!r}: choose from {', '.join(ROTATION_CODES)}, "
            "or 'none' for the control"
        )
    rotation_about = {"X": circuit.rx, "Y": circuit.ry, "Z": circuit.rz}
    places = list(product(range(qubits), code.upper()))
    for angle, (qubit, axis) in zip(ParameterVector("φ", len(places)), places, strict=True):
        rotation_about[axis](angle, qubit)
    return circuit


def _require_part(part: object, what: str, qubits: int) -> None:
    found = repr(part)
    if isinstance(part, QuantumCircuit):
        if part.num_qubits == qubits and not part.num_clbits:
            return
        found = f"{part.num_qubits} qubits and {part.num_clbits} bits"
    raise InputError(
        f"the {what} must be a circuit on {qubits} qubits with no measurements, not {found}"
    )


def _require_inputs_apart(feature_map: QuantumCircuit, ansatz: QuantumCircuit) -> None:
    """Every parameter of a feature map gets data, and every one of an ansatz is trained."""
    vectors = list(vectors_of(feature_map).values())
    if vectors and len(vectors[0]) < feature_map.num_parameters:
        raise InputError(
            f"the feature map has the parameters {describe_parameters(feature_map)}, and all of "
            "them would get data: give it one ParameterVector, and move any weights to the "
            "ansatz or bind them"
        )
    for parameter in ansatz.parameters:
        if parameter in feature_map.parameters:
            raise InputError(
                f"the ansatz uses {parameter.name!r} of the feature map, which would be trained "
                "there and get no data: keep the inputs in the feature map, and give the ansatz "
                "parameters of its own, or use VariationalClassifier"
            )
