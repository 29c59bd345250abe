"""Every compiled circuit is checked before anyone gets it."""

from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ControlFlowOp

from qcompile.compiler.fences import fence_counts, has_fences
from qcompile.compiler.parities import same_by_parities
from qcompile.engine.angles import values_for
from qcompile.engine.meaning import NotUnitaryError, Role, role_of
from qcompile.engine.simulate import Simulation
from qcompile.errors import InputError, RunError
from qcompile.layouts.graph import has_live_rzz

WIDEST_SIMULATED = 20
_WIDEST_AT_A_PINCH = 24
_ROWS = 3
# Qiskit's synthesis rounds at 1e-9 in fidelity, which is about 3e-5 in amplitude for each gate.
_LARGEST_DISTANCE = 2e-4
_OUTSIDE_THE_BASIS = {"measure", "reset", "id"}  # A device has these without naming them.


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
    circuit: QuantumCircuit,
    graph: nx.Graph,
    basis: Sequence[str],
    wires: Sequence[int] | None = None,
) -> str | None:
    """The first thing, if any, that the working part of a layout could not run."""
    place = dict(zip(circuit.qubits, wires or range(circuit.num_qubits), strict=True))
    for instruction in circuit.data:
        name, on = instruction.name, [place[qubit] for qubit in instruction.qubits]
        role = role_of(instruction)
        if role in (Role.BARRIER, Role.DELAY):
            continue
        if name in graph.graph.get("unsupported", ()):
            return _unsupported(name, graph)
        if instruction.is_control_flow() and isinstance(instruction.operation, ControlFlowOp):
            fault = next(
                filter(
                    None,
                    (device_fault(body, graph, basis, on) for body in instruction.operation.blocks),
                ),
                None,
            )
            if fault:
                return fault
        elif name not in basis and name not in _OUTSIDE_THE_BASIS:
            return f"{name} is not in the basis {', '.join(basis)}"
        elif role is Role.DEFINED:
            return f"{name} is a gate of the circuit's own, which only borrows that name"
        elif not (graph.has_edge(*on) if len(on) == 2 else on[0] in graph):
            return (
                f"{name} acts on {on}, which is no working {'coupler' if len(on) == 2 else 'qubit'}"
            )
        elif (
            len(on) == 2
            and name not in ("cz", "rzz")
            and graph[on[0]][on[1]].get("control", on[0]) != on[0]
        ):
            return f"{name} on {on} runs against its coupler's direction"
        elif name == "rzz" and (
            instruction.is_parameterized() or not 0 <= instruction.params[0] <= np.pi / 2
        ):
            return f"rzz({instruction.params[0]}) may lie outside [0, π/2]"
        elif name == "rzz" and not has_live_rzz(graph[on[0]][on[1]]):
            return f"rzz is dead on the coupler {on}"
    return None


def require_supported(circuit: QuantumCircuit, graph: nx.Graph) -> None:
    """Raises `InputError` for a reset or control flow that the layout's device does not list, however deep it lies."""
    lacking = graph.graph.get("unsupported", ())
    for instruction in circuit.data:
        if instruction.name in lacking:
            raise InputError(
                f"{_unsupported(instruction.name, graph)}: choose a device that does, or do without it"
            )
        if instruction.is_control_flow():
            for body in instruction.operation.blocks:
                require_supported(body, graph)


def _unsupported(name: str, graph: nx.Graph) -> str:
    return f"the circuit uses {name}, which {graph.name} does not support"


def check_fences(original: QuantumCircuit, compiled: QuantumCircuit) -> None:
    """Raises `CheckError` unless the compiled circuit has the barriers and delays of an original with fences."""
    if has_fences(original) and fence_counts(compiled) != fence_counts(original):
        raise CheckError("its barriers and delays are not the original's")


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
            False,
            "resets and control flow are beyond both checks, so only its gates and couplers were checked",
        )
    wire_of = {before.measured[bit]: after.measured.get(bit) for bit in before.measured}
    if before.bits != after.bits or after.measured != {
        bit: wire_of[qubit] for bit, qubit in before.measured.items()
    }:
        raise CheckError("it measures into other bits")
    values = np.random.default_rng(0).uniform(
        0.05, 0.95, (_ROWS if original.num_parameters else 1, original.num_parameters)
    )
    width = max(before.width, after.width)
    if width > WIDEST_SIMULATED and plain is not None:
        bound = dict(zip(original.parameters, values[0].tolist(), strict=True))
        if all(end[qubit] == wire for qubit, wire in wire_of.items()) and same_by_parities(
            plain, compiled, end, bound
        ):
            return Verdict(True, "by its parities")
        if decisive:
            raise CheckError("its parities differ from the original's")
    if width > _WIDEST_AT_A_PINCH:
        return Verdict(
            False,
            f"its {width} qubits are too many to simulate, and its parities prove nothing either way",
        )
    expected, found = (
        before.kept_probabilities(values),
        after.kept_probabilities(values_for(compiled, original.parameters, values)),
    )
    distance = (
        np.abs(expected - found).sum(axis=1).max() / 2 if expected.shape == found.shape else 1
    )
    if distance > _LARGEST_DISTANCE:
        raise CheckError(f"its outcomes differ from the original's by {distance:.2g}")
    return Verdict(True, "by the engine, at random values")
