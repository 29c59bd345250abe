"""The checks that every compiled circuit passes: of its gates, its fences and its outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ControlFlowOp

from qcompile.compiler.basis import runs_from
from qcompile.compiler.fences import fence_counts, has_fences
from qcompile.compiler.parities import same_by_parities
from qcompile.engine.angles import values_for
from qcompile.engine.meaning import NotUnitaryError, Role, role_of
from qcompile.engine.simulate import Simulation
from qcompile.errors import InputError, RunError
from qcompile.layouts.graph import has_live_rzz

WIDEST_SIMULATED = 20  # active qubits. A wider circuit is checked by its parities.
_WIDEST_AS_LAST_RESORT = 24  # simulated if its parities prove nothing
_ROWS = 3  # of random values for the parameters
_VALUE_RANGE = (0.05, 0.95)
# Qiskit's synthesis rounds at 1e-9 in fidelity, which is about 3e-5 in amplitude for each gate.
_LARGEST_DISTANCE = 2e-4
_OUTSIDE_THE_BASIS = {"measure", "reset", "id"}  # A device has these without naming them.


class CheckError(RunError):
    """A compiled circuit failed a check, so the compiler has a bug."""

    def __init__(self, fault: str) -> None:
        super().__init__(
            f"the compiled circuit failed its check: {fault}. "
            "This is a bug in the compiler; please report it"
        )


@dataclass(frozen=True)
class Verdict:
    """Whether a circuit's outcomes were checked, and how, or why they could not be."""

    checked: bool
    reason: str


def device_fault(
    circuit: QuantumCircuit,
    graph: nx.Graph,
    basis: Sequence[str],
    wires: Sequence[int] | None = None,
) -> str | None:
    """Describe the first instruction that a device could not run, or return None if it runs all.

    Parameters
    ----------
    circuit
        The circuit, on physical qubits.
    graph
        The working part of the device's layout.
    basis
        The names of the device's gates.
    wires
        The physical qubit of each of the circuit's, if it is the body of some control flow.
    """
    wire_of = dict(zip(circuit.qubits, wires or range(circuit.num_qubits), strict=True))
    unsupported = graph.graph.get("unsupported", ())
    for instruction in circuit.data:
        role = role_of(instruction)
        if role in (Role.BARRIER, Role.DELAY):
            continue
        name = instruction.name
        on = [wire_of[qubit] for qubit in instruction.qubits]
        if name in unsupported:
            return _not_supported(name, graph)
        if instruction.is_control_flow() and isinstance(instruction.operation, ControlFlowOp):
            for body in instruction.operation.blocks:
                fault = device_fault(body, graph, basis, on)
                if fault:
                    return fault
        elif name not in basis and name not in _OUTSIDE_THE_BASIS:
            return f"{name} is not in the basis {', '.join(basis)}"
        elif role is Role.DEFINED:
            return f"{name} is a gate of the circuit's own, which only borrows that name"
        elif len(on) == 2:
            fault = _coupler_fault(instruction, on, graph)
            if fault:
                return fault
        elif on[0] not in graph:
            return f"{name} acts on {on}, which is no working qubit"
    return None


def _coupler_fault(instruction: CircuitInstruction, on: list[int], graph: nx.Graph) -> str | None:
    """Describe why a two-qubit gate of the basis cannot run on these wires, if it cannot."""
    name = instruction.name
    coupler = graph.get_edge_data(*on)
    if coupler is None:
        return f"{name} acts on {on}, which is no working coupler"
    if not runs_from(on[0], name, coupler):
        return f"{name} on {on} runs against its coupler's direction"
    if name == "rzz":
        angle = instruction.params[0]
        if instruction.is_parameterized() or not 0 <= angle <= np.pi / 2:
            return f"rzz({angle}) may lie outside [0, π/2]"
        if not has_live_rzz(coupler):
            return f"rzz is dead on the coupler {on}"
    return None


def require_supported(circuit: QuantumCircuit, graph: nx.Graph) -> None:
    """Raise `InputError` for a reset or control flow that the device lacks, at any depth."""
    unsupported = graph.graph.get("unsupported", ())
    for instruction in circuit.data:
        if instruction.name in unsupported:
            fault = _not_supported(instruction.name, graph)
            raise InputError(f"{fault}: choose a device that does, or do without it")
        if instruction.is_control_flow():
            for body in instruction.operation.blocks:
                require_supported(body, graph)


def _not_supported(name: str, graph: nx.Graph) -> str:
    return f"the circuit uses {name}, which {graph.name} does not support"


def check_fences(original: QuantumCircuit, compiled: QuantumCircuit) -> None:
    """Raise `CheckError` if the original has fences, and the compiled circuit not the same ones."""
    if has_fences(original) and fence_counts(compiled) != fence_counts(original):
        raise CheckError("its barriers and delays are not the original's")


def check_outcomes(
    original: QuantumCircuit,
    compiled: QuantumCircuit,
    simplified: QuantumCircuit | None = None,
    end: Sequence[int] = (),
    decisive: bool = True,
) -> Verdict:
    """Check that two circuits have the same outcome distribution, at random parameter values.

    Parameters
    ----------
    original, compiled
        The circuits, which are both simulated if they are narrow enough.
    simplified
        The original's gates that affect its outcomes. A compiled circuit that is too wide to
        simulate is compared with these, by its parities.
    end
        The wire on which each logical qubit ends in the compiled circuit.
    decisive
        Whether other parities prove a fault. They do not where Qiskit may have blended rotations.

    Raises
    ------
    CheckError
        If the circuits differ.
    """
    try:
        before = Simulation(original, np.float64)
        after = Simulation(compiled, np.float64)
    except NotUnitaryError:
        return Verdict(
            False,
            "resets and control flow are beyond both checks, "
            "so only its gates and couplers were checked",
        )
    wire_of = _measured_wires(before, after)
    rows = _ROWS if original.num_parameters else 1
    values = np.random.default_rng(0).uniform(*_VALUE_RANGE, (rows, original.num_parameters))

    width = max(before.width, after.width)
    if width > WIDEST_SIMULATED and simplified is not None:
        first_row = dict(zip(original.parameters, values[0].tolist(), strict=True))
        reads_the_ends = all(end[qubit] == wire for qubit, wire in wire_of.items())
        if reads_the_ends and same_by_parities(simplified, compiled, end, first_row):
            return Verdict(True, "by its parities")
        if decisive:
            raise CheckError("its parities differ from the original's")
    if width > _WIDEST_AS_LAST_RESORT:
        return Verdict(
            False,
            f"its {width} qubits are too many to simulate, "
            "and its parities prove nothing either way",
        )

    expected = before.kept_probabilities(values)
    found = after.kept_probabilities(values_for(compiled, original.parameters, values))
    distance = _total_variation(expected, found)
    if distance > _LARGEST_DISTANCE:
        raise CheckError(f"its outcomes differ from the original's by {distance:.2g}")
    return Verdict(True, "by the engine, at random values")


def _measured_wires(before: Simulation, after: Simulation) -> dict[int, int | None]:
    """Return the wire read in place of each measured qubit. Raises if the bits do not match up."""
    wire_of = {qubit: after.measured.get(bit) for bit, qubit in before.measured.items()}
    expected = {bit: wire_of[qubit] for bit, qubit in before.measured.items()}
    if before.bits != after.bits or after.measured != expected:
        raise CheckError("it measures into other bits")
    return wire_of


def _total_variation(expected: np.ndarray, found: np.ndarray) -> float:
    """Return the largest total variation distance between matching rows of probabilities."""
    if expected.shape != found.shape:
        return 1
    return np.abs(expected - found).sum(axis=1).max() / 2
