"""The modular quantum extreme reservoir (MQERC): encoding, modules, links, a last rotation."""

import math
from collections.abc import Sequence
from itertools import combinations
from numbers import Real

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import UnitaryGate

from qcompile.circuits.angles import parse_angle
from qcompile.circuits.links import Links, link_pairs, module_qubits
from qcompile.circuits.stages import end_stage, repetitions
from qcompile.errors import InputError, unknown, whole_number

LARGEST_RANDOM_MODULE = 12
_DYNAMICS = ("zz", "cue")
_LARGEST_ALPHA = 100


def reservoir_circuit(
    modules: Sequence[int] = (5, 5),
    *,
    dynamics: str = "zz",
    alpha: float = 1.5,
    theta_j: float | str = "2*pi",
    reach: int | None = None,
    links: Links = "parallel",
    theta_c: float | str = "pi/4",
    rx: float | str = "pi/4",
    layers: int = 1,
    seed: int = 0,
) -> QuantumCircuit:
    """Build the circuit of a modular quantum reservoir.

    On n qubits, qubit q starts with RY(π·x[q]) and RZ(π·x[n + q]). Then come each module's
    dynamics, the links between modules, and an RX on every qubit. An angle is a number, or text
    such as "3*pi/4".

    Parameters
    ----------
    modules : sequence of int
        How many qubits each module has.
    dynamics : {"zz", "cue"}
        With "zz", qubits of a module at distance d couple by exp(−i·theta_j/d^alpha·ZZ). With
        "cue", each module is a Haar-random unitary.
    alpha : float
        How quickly a coupling falls with distance.
    theta_j : float or str
        The coupling of neighbours.
    reach : int or None
        The greatest distance that couples. None means any.
    links : str or list
        "none", "parallel", "parallel:10110", "boundary:2", or a list of those and of pairs of
        qubits.
    theta_c : float or str
        Each link is exp(−i·theta_c·ZZ).
    rx : float or str
        Qiskit's angle of the last rotation.
    layers : int
        How often all of that repeats, with the same inputs and the same dynamics.
    seed : int
        Draws the random modules.

    Returns
    -------
    QuantumCircuit
        A measured circuit with 2n parameters x, which expect values from 0 to 1. Its metadata
        names each module's qubits, and how many instructions each stage has.

    Raises
    ------
    InputError
        If an argument is not valid, or a link names a qubit that no module has.

    Examples
    --------
    >>> import qcompile
    >>> circuit = qcompile.reservoir_circuit([3, 3], links="boundary:1")
    >>> circuit.num_qubits, circuit.num_parameters, circuit.count_ops()["rzz"]
    (6, 12, 7)
    """
    groups = module_qubits(modules)
    linked_pairs = link_pairs(modules, links)
    coupling = parse_angle(theta_j, "theta_j")
    link_angle = parse_angle(theta_c, "theta_c")
    last_angle = parse_angle(rx, "rx")
    if dynamics not in _DYNAMICS:
        raise unknown("dynamics", dynamics, _DYNAMICS)
    if not isinstance(alpha, Real) or not abs(alpha) <= _LARGEST_ALPHA:
        raise InputError(
            f"alpha must be a number from -{_LARGEST_ALPHA} to {_LARGEST_ALPHA}, not {alpha!r}"
        )
    width = groups[-1].stop
    farthest = width if reach is None else whole_number("reach", reach, least=0)
    generator = np.random.default_rng(whole_number("the circuit's seed", seed, least=0))
    unitaries = {}
    if dynamics == "cue":
        unitaries = {module: _random_module(len(module), generator) for module in groups}

    metadata = {"modules": [list(module) for module in groups]}
    circuit = QuantumCircuit(width, name="reservoir", metadata=metadata)
    inputs = ParameterVector("x", 2 * width)
    layer_count = repetitions("layers", layers)
    for layer in range(layer_count):
        for qubit in range(width):
            circuit.ry(math.pi * inputs[qubit], qubit)
            circuit.rz(math.pi * inputs[width + qubit], qubit)
        end_stage(circuit, "encoding", layer)

        for module in groups:
            if dynamics == "cue":
                circuit.append(unitaries[module], module)
                continue
            for low, high in combinations(module, 2):
                if high - low <= farthest:
                    circuit.rzz(2 * coupling / (high - low) ** alpha, low, high)
        end_stage(circuit, "modules", layer)

        for pair in linked_pairs:
            circuit.rzz(2 * link_angle, *pair)
        end_stage(circuit, "links", layer)

        circuit.rx(last_angle, range(width))
        if layer < layer_count - 1:
            end_stage(circuit, "rotation", layer)
    circuit.measure_all()
    end_stage(circuit, "readout")
    return circuit


def _random_module(size: int, generator: np.random.Generator) -> UnitaryGate:
    if size > LARGEST_RANDOM_MODULE:
        raise InputError(
            f"a random module of {size} qubits is a matrix of 4^{size} entries, and the limit is "
            f"{LARGEST_RANDOM_MODULE} qubits: split it, or use dynamics 'zz'"
        )
    from scipy.stats import unitary_group

    return UnitaryGate(unitary_group.rvs(1 << size, random_state=generator), check_input=False)
