"""Accounts for a circuit's gates: how many, how deep, how long and how faithful."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ControlFlowOp
from qiskit.circuit.library import UnitaryGate

from qcompile.engine.meaning import Role, definition_of, role_of

if TYPE_CHECKING:
    import networkx as nx

_NOT_GATES = (Role.BARRIER, Role.DELAY, Role.MEASURE, Role.RESET)


@dataclass(frozen=True, repr=False)
class Cost:
    """What a circuit takes to run. Whatever the circuit or its layout cannot tell is None.

    Attributes
    ----------
    two_qubit, one_qubit : int
        The numbers of gates. Measurements, resets, barriers and delays are not gates, and a
        composite gate counts as what is in it.
    depth, two_qubit_depth : int
        The number of layers of gates, and of two-qubit gates alone.
    parameters : int
        The number of free parameters.
    link_gates : int or None
        The two-qubit gates between modules: the circuit's own if it is counted as written, and the
        layout's once it is compiled.
    duration : float or None
        The seconds that one shot takes, with measurements, resets and delays.
    fidelity : float or None
        The chance of a shot with no fault, from the layout's error rates and relaxation times.
    estimated : bool
        Whether a gate that is given by its matrix was counted by formula.

    Examples
    --------
    >>> import qcompile
    >>> from qiskit import QuantumCircuit
    >>> bell = QuantumCircuit(2)
    >>> _ = bell.h(0)
    >>> _ = bell.cx(0, 1)
    >>> qcompile.compile_circuit(bell, "line:2").written
    Cost(two_qubit=1, one_qubit=1, depth=2, two_qubit_depth=1, parameters=0)
    """

    two_qubit: int
    one_qubit: int
    depth: int
    two_qubit_depth: int
    parameters: int
    link_gates: int | None = None
    duration: float | None = None
    fidelity: float | None = None
    estimated: bool = False

    def __repr__(self) -> str:
        """Show the fields that are not at their defaults, with floats to four digits."""
        shown = []
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not field.default:
                text = f"{value:.4g}" if isinstance(value, float) else str(value)
                shown.append(f"{field.name}={text}")
        return f"Cost({', '.join(shown)})"


def cost_of(circuit: QuantumCircuit, graph: nx.Graph | None = None) -> Cost:
    """Return a circuit's cost as written or, given the layout that it is compiled for, on that."""
    one_qubit = 0
    two_qubit = 0
    estimated = False
    gates_on: Counter[tuple[int, ...]] = Counter()  # for each pair of qubits
    depths = [0] * circuit.num_qubits
    two_qubit_depths = [0] * circuit.num_qubits
    for qubits, count in _counted_gates(circuit):
        if len(qubits) == 1:
            one_qubit += count
            depths[qubits[0]] += count
            continue
        two_qubit += count
        _add_layers(depths, qubits, count)
        _add_layers(two_qubit_depths, qubits, count)
        if len(qubits) == 2:
            gates_on[tuple(qubits)] += count
        if count > 1:
            estimated = True

    cost = Cost(two_qubit, one_qubit, max(depths), max(two_qubit_depths), circuit.num_parameters)
    if graph is None:
        link_gates = _gates_between(modules_of(circuit), gates_on)
        return replace(cost, link_gates=link_gates, estimated=estimated)
    link_gates = sum(
        count for pair, count in gates_on.items() if graph.get_edge_data(*pair, {}).get("link")
    )
    duration, fidelity = _duration_and_fidelity(circuit, graph)
    return replace(cost, link_gates=link_gates, duration=duration, fidelity=fidelity)


def _add_layers(depths: list[int], qubits: list[int], layers: int) -> None:
    reached = max(depths[qubit] for qubit in qubits) + layers
    for qubit in qubits:
        depths[qubit] = reached


def _gates_between(modules: list[list[int]], gates_on: Counter[tuple[int, ...]]) -> int | None:
    """Return how many gates join one module to another, or None if there are no modules."""
    if not modules:
        return None
    module_of: dict[int, int] = {}
    for number, module in enumerate(modules):
        module_of.update(dict.fromkeys(module, number))
    return sum(
        count
        for (first, second), count in gates_on.items()
        if module_of.get(first) != module_of.get(second)
    )


def _duration_and_fidelity(
    circuit: QuantumCircuit, graph: nx.Graph
) -> tuple[float | None, float | None]:
    # These load networkx, which a circuit that is counted as written does not need.
    from qcompile.compiler.timing import log_fidelity, schedule
    from qcompile.layouts.graph import has_durations, has_errors

    if not (has_durations(graph) or has_errors(graph)):
        return None, None
    gates, duration = schedule(circuit, graph)
    fidelity = math.exp(log_fidelity(gates, graph)) if has_errors(graph) else None
    return duration or None, fidelity


def _counted_gates(
    circuit: QuantumCircuit, qubits: list[int] | None = None
) -> Iterator[tuple[list[int], int]]:
    """Yield each gate's qubits, and how many gates it stands for. Composite gates are opened."""
    index_of = dict(zip(circuit.qubits, qubits or range(circuit.num_qubits), strict=True))
    for instruction in circuit.data:
        on = [index_of[qubit] for qubit in instruction.qubits]
        if role_of(instruction) in _NOT_GATES or not on:
            continue
        if is_dense_unitary(instruction):
            count = dense_two_qubit_gates(len(on)) if len(on) > 1 else 1
            yield on, count
        elif len(on) <= 2 and instruction.is_standard_gate():
            yield on, 1
        elif isinstance(instruction.operation, ControlFlowOp):
            for body in instruction.operation.blocks:
                yield from _counted_gates(body, on)
        else:
            yield from _counted_gates(definition_of(instruction.operation), on)


def dense_two_qubit_gates(qubits: int) -> int:
    """Return what Qiskit's Shannon decomposition needs for a general unitary, if fully coupled."""
    if qubits <= 2:
        return 3
    return (22 * 4**qubits - 72 * 2**qubits + 80) // 48


def is_dense_unitary(instruction: CircuitInstruction) -> bool:
    """Return whether the instruction is a gate given by its matrix, and not just named like one."""
    return instruction.name == "unitary" and isinstance(instruction.operation, UnitaryGate)


def modules_of(circuit: QuantumCircuit) -> list[list[int]]:
    """Return the metadata's "modules", or none unless they are disjoint groups of its qubits."""
    modules: Any = (circuit.metadata or {}).get("modules")
    if not isinstance(modules, list | tuple):
        return []
    if not all(isinstance(module, list | tuple) for module in modules):
        return []
    qubits = [qubit for module in modules for qubit in module]
    if not all(qubit in range(circuit.num_qubits) for qubit in qubits):
        return []
    if len(set(qubits)) < len(qubits):
        return []
    return [list(module) for module in modules if module]


def coupler_loads(circuit: QuantumCircuit) -> Counter[tuple[int, int]]:
    """Return the number of gates on each pair of qubits, with the lower qubit first."""
    return Counter((min(on), max(on)) for on, _ in _counted_gates(circuit) if len(on) == 2)
