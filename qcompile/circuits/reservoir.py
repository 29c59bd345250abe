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
from qcompile.errors import InputError, unknown, whole_number

LARGEST_RANDOM_MODULE = 12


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
    seed: int = 0,
) -> QuantumCircuit:
    """A measured circuit on n = sum(modules) qubits, with 2n parameters x that expect values from 0 to 1.

    Qubit q starts with RY(π·x[q]) and RZ(π·x[n + q]). With `dynamics="zz"`, qubits of a module at distance d ≤ `reach`
    couple by exp(−i·theta_j/d^alpha·ZZ); with `"cue"`, each module is a Haar-random unitary drawn from `seed`. Each
    link is exp(−i·theta_c·ZZ), and every qubit ends with Qiskit's `rx(rx)`.

    The metadata names each module's qubits, and how many instructions each stage has, in order.
    """
    groups, pairs = module_qubits(modules), link_pairs(modules, links)
    coupling, link_angle = parse_angle(theta_j, "theta_j"), parse_angle(theta_c, "theta_c")
    if dynamics not in ("zz", "cue"):
        raise unknown("dynamics", dynamics, ["zz", "cue"])
    if not isinstance(alpha, Real) or not abs(alpha) <= 100:
        raise InputError(f"alpha must be a number from -100 to 100, not {alpha!r}")
    width = groups[-1].stop
    farthest = width if reach is None else whole_number("reach", reach, least=0)
    circuit = QuantumCircuit(width, name="reservoir")
    stages: list[tuple[str, int]] = []

    def end_stage(name: str) -> None:
        stages.append((name, len(circuit) - sum(length for _, length in stages)))

    inputs = ParameterVector("x", 2 * width)
    for qubit in range(width):
        circuit.ry(math.pi * inputs[qubit], qubit)
        circuit.rz(math.pi * inputs[width + qubit], qubit)
    end_stage("encoding")

    generator = np.random.default_rng(whole_number("the circuit's seed", seed, least=0))
    for module in groups:
        if dynamics == "cue":
            circuit.append(_random_module(len(module), generator), module)
            continue
        for low, high in combinations(module, 2):
            if high - low <= farthest:
                circuit.rzz(2 * coupling / (high - low) ** alpha, low, high)
    end_stage("modules")

    for pair in pairs:
        circuit.rzz(2 * link_angle, *pair)
    end_stage("links")

    circuit.rx(parse_angle(rx, "rx"), range(width))
    circuit.measure_all()
    end_stage("readout")
    circuit.metadata = {
        "modules": [list(module) for module in groups],
        "stages": [list(stage) for stage in stages],
    }
    return circuit


def _random_module(size: int, generator: np.random.Generator) -> UnitaryGate:
    if size > LARGEST_RANDOM_MODULE:
        raise InputError(
            f"a random module of {size} qubits is a matrix of 4^{size} entries, and the limit is "
            f"{LARGEST_RANDOM_MODULE} qubits: split it, or use dynamics 'zz'"
        )
    from scipy.stats import unitary_group

    return UnitaryGate(unitary_group.rvs(1 << size, random_state=generator), check_input=False)
