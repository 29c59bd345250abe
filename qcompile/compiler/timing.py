"""When each gate of a compiled circuit runs, and how likely the whole is to run without a fault."""

import math
from functools import cache
from typing import Any, NamedTuple

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.compiler.basis import VIRTUAL_GATES
from qcompile.compiler.delays import delay_seconds
from qcompile.compiler.fences import IDLE
from qcompile.layouts.graph import figure_of

_SHORTEST_WAIT = 1e-15  # seconds. Anything less is rounding.
_LEAST_FIDELITY = 1e-300  # so that a dead gate has a logarithm
_MEASURING = ("measure", "reset")


class Timed(NamedTuple):
    """A gate, measurement or reset in a schedule.

    Attributes
    ----------
    instruction
        Qiskit's instruction.
    qubits
        The physical qubits that it acts on.
    error, duration
        Its error rate and its seconds on the layout, each 0 if the layout does not say.
    waits
        The seconds for which each of its qubits has stood idle since its last gate.
    """

    instruction: Any
    qubits: tuple[int, ...]
    error: float
    duration: float
    waits: tuple[float, ...]


def schedule(circuit: QuantumCircuit, graph: nx.Graph) -> tuple[list[Timed], float]:
    """Return a compiled circuit's gates with their times, and its duration in seconds.

    Each gate runs as late as possible, so that qubits wait in |0⟩, where it is free. Barriers and
    delays shape the schedule but are not listed: a delay is in the wait before its qubit's next
    gate.
    """
    index_of = {qubit: index for index, qubit in enumerate(circuit.qubits)}
    figures: dict[tuple[str, tuple[int, ...]], tuple[float, float]] = {}

    # Go backwards to find when each gate begins. All times are in seconds before the end.
    busy_from = [0.0] * circuit.num_qubits
    backwards = []
    for instruction in reversed(circuit.data):
        name = instruction.name
        qubits = tuple(map(index_of.__getitem__, instruction.qubits))
        gate = (name, qubits)
        if gate not in figures or name == "delay":  # Each delay has a length of its own.
            figures[gate] = _error_and_duration(instruction, qubits, graph)
        error, duration = figures[gate]
        begin = max(map(busy_from.__getitem__, qubits), default=0) + duration
        for qubit in qubits:
            busy_from[qubit] = begin
        if name not in IDLE:
            backwards.append((instruction, qubits, error, duration, begin))

    # Go forwards to find the waits between them.
    gates = []
    last_end: dict[int, float] = {}
    for instruction, qubits, error, duration, begin in reversed(backwards):
        waits = []
        for qubit in qubits:
            wait = last_end.get(qubit, begin) - begin
            waits.append(wait if wait > _SHORTEST_WAIT else 0)
            last_end[qubit] = begin - duration
        gates.append(Timed(instruction, qubits, error, duration, tuple(waits)))
    return gates, max(busy_from, default=0.0)


def _error_and_duration(
    instruction: Any, qubits: tuple[int, ...], graph: nx.Graph
) -> tuple[float, float]:
    name = instruction.name
    if name == "barrier" or name in VIRTUAL_GATES or len(qubits) not in (1, 2):
        return 0.0, 0.0
    if name == "delay":
        return 0.0, delay_seconds(instruction.operation, graph)
    data = graph.nodes[qubits[0]] if len(qubits) == 1 else graph.get_edge_data(*qubits, {})
    error = figure_of(data, name, "error") or 0.0
    duration = figure_of(data, name, "duration") or 0.0
    return error, duration


def decays(qubit: dict[str, Any], seconds: float) -> tuple[float, float]:
    """Return the shares of a qubit's excitation and of its coherence that outlast this time.

    `qubit` has its attributes in the layout. A T2 above 2·T1, which cannot be, counts as 2·T1.
    """
    t1 = qubit.get("t1", math.inf)
    t2 = min(qubit.get("t2", math.inf), 2 * t1)
    return math.exp(-seconds / t1), math.exp(-seconds / t2)


def relaxed_fidelity(relaxations: list[tuple[float, float]]) -> float:
    """Return the average fidelity of qubits that only relax, given each one's `decays`."""
    dimension = 1 << len(relaxations)
    process_fidelity = math.prod(
        (1 + excitation + 2 * coherence) / 4 for excitation, coherence in relaxations
    )
    return (dimension * process_fidelity + 1) / (dimension + 1)


def log_fidelity(gates: list[Timed], graph: nx.Graph) -> float:
    """Return the logarithm of the product of every gate's, measurement's and wait's fidelity.

    As in the simulation, a gate is no better than relaxation over its duration allows, whatever
    error it states.
    """

    @cache
    def relaxed(qubits: tuple[int, ...], seconds: float) -> float:
        return relaxed_fidelity([decays(graph.nodes[qubit], seconds) for qubit in qubits])

    total = 0.0
    for gate in gates:
        fidelity = max(1 - gate.error, _LEAST_FIDELITY)
        if gate.duration and gate.instruction.name not in _MEASURING:
            fidelity = min(fidelity, relaxed(gate.qubits, gate.duration))
        total += math.log(fidelity)
        for qubit, wait in zip(gate.qubits, gate.waits, strict=True):
            if wait:
                total += math.log(relaxed((qubit,), wait))
    return total
