"""Every compiled circuit is checked before anyone gets it."""

from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ControlFlowOp

from qcompile.compiler.parities import same_by_parities
from qcompile.engine.angles import values_for
from qcompile.engine.gates import NotUnitaryError
from qcompile.engine.simulate import Simulation
from qcompile.errors import RunError

WIDEST_SIMULATED = 20
_WIDEST_AT_A_PINCH = 24
_ROWS = 3
# Qiskit's synthesis rounds at 1e-9 in fidelity, which is about 3e-5 in amplitude for each gate.
_LARGEST_DISTANCE = 2e-4
_ALWAYS_ALLOWED = {"measure", "barrier", "delay", "reset"}


class CheckError(RunError):
    def __init__(self, fault: str) -> None:
        super().__init__(
            f"the compiled circuit failed its check: {fault}. This is a bug in the compiler; please report it"
        )


@dataclass(frozen=True)
class Verdict:
    checked: bool
    reason: str  # how it was checked, or why it could not be


def device_fault(
    circuit: QuantumCircuit, graph: nx.Graph, basis: Sequence[str], wires: Sequence[int] | None = None
) -> str | None:
    """The first thing, if any, that the working part of a layout could not run."""
    place = dict(zip(circuit.qubits, wires or range(circuit.num_qubits), strict=True))
    for instruction in circuit.data:
        name, on = instruction.name, [place[qubit] for qubit in instruction.qubits]
        if name in ("barrier", "delay"):
            continue
        if instruction.is_control_flow() and isinstance(instruction.operation, ControlFlowOp):
            fault = next(
                filter(None, (device_fault(body, graph, basis, on) for body in instruction.operation.blocks)), None
            )
            if fault:
                return fault
        elif name not in basis and name not in _ALWAYS_ALLOWED and name != "id":
            return f"{name} is not in the basis {', '.join(basis)}"
        elif not (graph.has_edge(*on) if len(on) == 2 else on[0] in graph):
            return f"{name} acts on {on}, which is no working {'coupler' if len(on) == 2 else 'qubit'}"
        elif len(on) == 2 and name not in ("cz", "rzz") and graph[on[0]][on[1]].get("control", on[0]) != on[0]:
            return f"{name} on {on} runs against its coupler's direction"
        elif name == "rzz" and (instruction.is_parameterized() or not 0 <= instruction.params[0] <= np.pi / 2):
            return f"rzz({instruction.params[0]}) may lie outside [0, π/2]"
    return None


def check_outcomes(
    original: QuantumCircuit,
    compiled: QuantumCircuit,
    plain: QuantumCircuit | None = None,
    end: Sequence[int] = (),
    decisive: bool = True,
) -> Verdict:
    """Raises `CheckError` if the two differ.

    Beyond the engine's size, `compiled` is held against `plain`: the original's gates that affect its outcomes, which
    must end on the wires `end`. Parities are `decisive` unless Qiskit may have blended rotations.
    """
    try:
        before, after = Simulation(original, np.float64), Simulation(compiled, np.float64)
    except NotUnitaryError:
        return Verdict(
            False, "resets and control flow are beyond both checks, so only its gates and couplers were checked"
        )
    wire_of = {before.measured[bit]: after.measured.get(bit) for bit in before.measured}
    if before.bits != after.bits or after.measured != {bit: wire_of[qubit] for bit, qubit in before.measured.items()}:
        raise CheckError("it measures into other bits")
    values = np.random.default_rng(0).uniform(
        0.05, 0.95, (_ROWS if original.num_parameters else 1, original.num_parameters)
    )
    width = max(before.width, after.width)
    if width > WIDEST_SIMULATED and plain is not None:
        bound = dict(zip(original.parameters, values[0].tolist(), strict=True))
        if all(end[qubit] == wire for qubit, wire in wire_of.items()) and same_by_parities(plain, compiled, end, bound):
            return Verdict(True, "by its parities")
        if decisive:
            raise CheckError("its parities differ from the original's")
    if width > _WIDEST_AT_A_PINCH:
        return Verdict(False, f"its {width} qubits are too many to simulate, and its parities prove nothing either way")
    expected, found = (
        before.kept_probabilities(values),
        after.kept_probabilities(values_for(compiled, original.parameters, values)),
    )
    distance = np.abs(expected - found).sum(axis=1).max() / 2 if expected.shape == found.shape else 1
    if distance > _LARGEST_DISTANCE:
        raise CheckError(f"its outcomes differ from the original's by {distance:.2g}")
    return Verdict(True, "by the engine, at random values")
