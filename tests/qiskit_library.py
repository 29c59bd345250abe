"""A small example of every gate and circuit in Qiskit's library, found by introspection."""

import inspect

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, library
from qiskit.quantum_info import Pauli, SparsePauliOp, random_statevector, random_unitary

NOT_CIRCUITS = {"get_standard_gate_name_mapping"}
NONCOMMUTING = SparsePauliOp(["XI", "ZZ", "IY"], [1, 0.8, 0.5])
_ANGLES = {"theta", "phi", "lam", "gamma", "phase", "angle", "time", "v_x", "v_y", "v_z"}


def _two_qubit_circuit(angle):
    circuit = QuantumCircuit(2)
    circuit.ry(angle, 0)
    circuit.cx(0, 1)
    return circuit


def _arguments_by_name(angle):
    """A value for each name of an argument. Arguments with a default other than None keep it."""
    return {
        "num_qubits": 3,
        "num_state_qubits": 2,
        "num_variable_qubits": 3,
        "num_ctrl_qubits": 3,
        "num_target_qubits": 2,
        "num_evaluation_qubits": 2,
        "num_result_qubits": 2,
        "num_ancillas_zero": 0,
        "num_ancillas_dirty": 0,
        "feature_dimension": 3,
        "seed": 1,
        "amount": 5,
        "value": 2,
        "scaling": 0.25,
        "expression": "(a & ~b) | c",
        "diag": np.exp(1j * np.arange(8) ** 2).tolist(),
        "f": [1, -1, -1, -1],
        "g": [1, 1, -1, -1],
        "adjacency_matrix": [[0, 1, 1], [1, 0, 0], [1, 0, 0]],
        "interactions": [[6, 5, 3], [5, 4, 5], [3, 5, 1]],
        "pattern": [2, 0, 1],
        "params": random_statevector(8, seed=1).data,
        "isometry": random_unitary(8, seed=2).data[:, :2],
        "gate_list": [random_unitary(2, seed=seed).data for seed in range(4)],
        "angle_list": [0.3, 1.1, -0.7, 2.0],
        "rot_axis": "Y",
        "gate": library.RYGate(angle),
        "pauli": Pauli("XYZ"),
        "operator": NONCOMMUTING,
        "operators": NONCOMMUTING,
        "hamiltonian": NONCOMMUTING,
        "cost_operator": SparsePauliOp(["ZZI", "IZZ"], [1, -0.5]),
        "oracle": _two_qubit_circuit(angle),
        "unitary": _two_qubit_circuit(0.4),
        "unitary1": _two_qubit_circuit(angle),
        "unitary2": _two_qubit_circuit(0.9),
        "rotation_blocks": [library.RYGate(Parameter("block"))],
        "entanglement_blocks": [library.CRXGate(Parameter("pair"))],
        "entanglement": "linear",
        "slope": 1,
        "offset": 0,
        "domain": (0, 3),
        "image": (0, 3),
        "f_x": lambda x: np.arcsin(1 / (x + 2)),
        "weights": [1, 2],
        "coeffs": [0.2, 0.5, 0.3],
    }


def _arguments_by_member(angle):
    """Where a name has an unusual meaning, or where the usual values need too many qubits."""
    pieces = {"breakpoints": [0, 2], "slopes": [0.3, -0.8], "offsets": [0.1, 0.5]}
    polynomials = {"breakpoints": [0, 2, 4], "coeffs": [[0.2, 0.5], [0.4, -0.3]]}
    form = {"quadratic": [[1, 1], [0, 1]], "linear": [1, 0], "offset": 1}
    chebyshev = {"degree": 1, "breakpoints": [0, 4]}
    return {
        "GMS": {"theta": [[0, angle, 0.2], [0, 0, 0.5], [0, 0, 0]]},
        # These three write their angles into their names, and take no parameter.
        "GR": {"theta": 0.4, "phi": 0.7},
        "GRX": {"theta": 0.4},
        "GRY": {"theta": 0.4},
        "HamiltonianGate": {"data": NONCOMMUTING.to_matrix()},
        "HRSCumulativeMultiplier": {"num_state_qubits": 1},
        "Initialize": {"num_qubits": None},
        "LinearFunction": {"linear": [[1, 1, 0], [0, 1, 1], [0, 0, 1]]},
        "MCGupDiag": {"gate": random_unitary(2, seed=3).data, "num_controls": 2},
        "MCMTVChain": {"num_ctrl_qubits": 2},
        "MCXRecursive": {"num_ctrl_qubits": 4},
        "PauliGate": {"label": "XYZ"},
        "PiecewiseChebyshev": chebyshev,
        "PiecewiseChebyshevGate": chebyshev,
        "PiecewiseLinearPauliRotations": pieces,
        "PiecewiseLinearPauliRotationsGate": pieces,
        "PiecewisePolynomialPauliRotations": polynomials,
        "PiecewisePolynomialPauliRotationsGate": polynomials,
        "QuadraticForm": form,
        "QuadraticFormGate": form,
        "StatePreparation": {"num_qubits": None},
        "UniformSuperpositionGate": {"num_superpos_states": 5},
        "UnitaryGate": {"data": random_unitary(8, seed=4).data},
        "VBERippleCarryAdder": {"num_state_qubits": 1},
    }


def member_names():
    """Every public class and function of the library that makes a gate or a circuit."""
    members = inspect.getmembers(library, callable)
    concrete = [
        name
        for name, member in members
        if not name.startswith("_") and not inspect.isabstract(member)
    ]
    return [name for name in concrete if name not in NOT_CIRCUITS]


def example(name, symbolic):
    """The member as a circuit. With `symbolic`, each angle that it takes is a parameter."""
    member = getattr(library, name)
    signature = inspect.signature(member.__init__ if inspect.isclass(member) else member)
    angle = Parameter("angle") if symbolic else 0.7
    usual = _arguments_by_name(angle)
    arguments = {}
    for position, argument in enumerate(signature.parameters.values()):
        if argument.name in _ANGLES:
            arguments[argument.name] = (
                Parameter(argument.name) if symbolic else 0.4 + 0.3 * position
            )
        elif argument.name in usual and argument.default in (None, argument.empty):
            arguments[argument.name] = usual[argument.name]
    made = member(**arguments | _arguments_by_member(angle).get(name, {}))

    circuit = QuantumCircuit(made.num_qubits, made.num_clbits)
    return circuit.compose(made, range(made.num_qubits), range(made.num_clbits))
