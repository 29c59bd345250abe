"""Accounts for a circuit's gates: how many, how deep, how long, how faithful, and what they are for."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ControlFlowOp
from qiskit.circuit.library import UnitaryGate

from qcompile.engine.meaning import Role, definition_of, role_of

if TYPE_CHECKING:
    import networkx as nx

_NOT_GATES = (Role.BARRIER, Role.DELAY, Role.MEASURE, Role.RESET)


@dataclass(frozen=True)
class Cost:
    """Depths leave measurements out. What a circuit or its layout cannot tell is None."""

    two_qubit: int
    one_qubit: int
    depth: int
    two_qubit_depth: int
    parameters: int
    link_gates: int | None = None  # two-qubit gates between modules
    duration: float | None = None  # seconds, measurement included
    fidelity: float | None = None
    estimated: bool = False  # whether a dense unitary was counted by formula


def dense_two_qubit_gates(qubits: int) -> int:
    """What Qiskit's Shannon decomposition needs for a general unitary, with full coupling."""
    return (22 * 4**qubits - 72 * 2**qubits + 80) // 48 if qubits > 2 else 3


def is_dense_unitary(instruction: CircuitInstruction) -> bool:
    """Whether the instruction is a gate given by its matrix, and not just named like one."""
    return instruction.name == "unitary" and isinstance(instruction.operation, UnitaryGate)


def counted_gates(
    circuit: QuantumCircuit, qubits: list[int] | None = None
) -> Iterator[tuple[list[int], int]]:
    """Each gate's qubits, and how many gates it stands for. A composite gate counts as what is in it."""
    place = dict(zip(circuit.qubits, qubits or range(circuit.num_qubits), strict=True))
    for instruction in circuit.data:
        on = [place[qubit] for qubit in instruction.qubits]
        if role_of(instruction) in _NOT_GATES or not on:
            continue
        if is_dense_unitary(instruction):
            yield on, dense_two_qubit_gates(len(on)) if len(on) > 1 else 1
        elif len(on) <= 2 and instruction.is_standard_gate():
            yield on, 1
        else:
            operation = instruction.operation
            for body in (
                operation.blocks
                if isinstance(operation, ControlFlowOp)
                else [definition_of(operation)]
            ):
                yield from counted_gates(body, on)


def modules_of(circuit: QuantumCircuit) -> list[list[int]]:
    """From the metadata, if it names disjoint groups of the circuit's qubits."""
    modules: Any = (circuit.metadata or {}).get("modules")
    if not isinstance(modules, list | tuple) or not all(
        isinstance(module, list | tuple) for module in modules
    ):
        return []
    qubits = [qubit for module in modules for qubit in module]
    valid = all(qubit in range(circuit.num_qubits) for qubit in qubits) and len(set(qubits)) == len(
        qubits
    )
    return [list(module) for module in modules if module] if valid else []


def cost_of(circuit: QuantumCircuit, graph: "nx.Graph | None" = None) -> Cost:
    """As written, or, given the layout that it is compiled for, with that layout's links, times and errors."""
    counts, pairs, estimated = [0, 0], Counter[tuple[int, ...]](), False
    depths = [[0] * circuit.num_qubits for _ in range(2)]
    for qubits, count in counted_gates(circuit):
        counts[len(qubits) > 1] += count
        estimated |= count > 1
        pairs[tuple(qubits)] += count * (len(qubits) == 2)
        for depth in depths[: 1 + (len(qubits) > 1)]:
            reached = max(depth[qubit] for qubit in qubits) + count
            for qubit in qubits:
                depth[qubit] = reached
    plain = counts[1], counts[0], max(depths[0]), max(depths[1]), circuit.num_parameters
    if graph is None:
        module_of = {
            qubit: number for number, module in enumerate(modules_of(circuit)) for qubit in module
        }
        crossing = sum(
            count for on, count in pairs.items() if module_of.get(on[0]) != module_of.get(on[-1])
        )
        return Cost(*plain, link_gates=crossing if module_of else None, estimated=estimated)
    from qcompile.compiler.timing import log_fidelity, schedule
    from qcompile.layouts.graph import has_durations, has_errors

    on_links = sum(
        count for on, count in (+pairs).items() if graph.get_edge_data(*on, {}).get("link")
    )
    if not (has_durations(graph) or has_errors(graph)):
        return Cost(*plain, on_links)
    gates, duration = schedule(circuit, graph)
    return Cost(
        *plain,
        on_links,
        duration or None,
        math.exp(log_fidelity(gates, graph)) if has_errors(graph) else None,
    )


def coupler_loads(circuit: QuantumCircuit) -> Counter[tuple[int, int]]:
    return Counter((min(on), max(on)) for on, _ in counted_gates(circuit) if len(on) == 2)


def apportioned(total: int, weights: Mapping[str, float]) -> dict[str, int]:
    """Whole shares of `total` in proportion to the weights. The largest remainders round up."""
    scale = total / (sum(weights.values()) or math.inf)
    shares = {name: int(weight * scale) for name, weight in weights.items()}
    for name in sorted(weights, key=lambda name: shares[name] - weights[name] * scale)[
        : total - sum(shares.values())
    ]:
        shares[name] += 1
    return shares
