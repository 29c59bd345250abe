"""When each gate of a compiled circuit runs, and how likely the whole is to run without a fault."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.compiler.basis import VIRTUAL_GATES
from qcompile.compiler.delays import delay_seconds
from qcompile.compiler.fences import IDLE
from qcompile.layouts.graph import figure_of

_ROUNDING = 1e-15  # seconds
_READOUTS = ("measure", "reset")


class Timed(NamedTuple):
    instruction: Any
    qubits: tuple[int, ...]
    error: float
    duration: float
    waits: tuple[float, ...]  # how long each of the qubits has stood idle since its last gate


def _figures(instruction: Any, qubits: tuple[int, ...], graph: nx.Graph) -> tuple[float, float]:
    if instruction.name in VIRTUAL_GATES or len(qubits) not in (1, 2):
        return 0.0, 0.0
    if instruction.name == "delay":
        return 0.0, delay_seconds(instruction.operation, graph)
    data = graph.nodes[qubits[0]] if len(qubits) == 1 else graph.get_edge_data(*qubits, {})
    return figure_of(data, instruction.name, "error") or 0.0, figure_of(
        data, instruction.name, "duration"
    ) or 0.0


def schedule(circuit: QuantumCircuit, graph: nx.Graph) -> tuple[list[Timed], float]:
    """Each gate as late as possible, so that qubits wait in |0⟩, where it is free. Also the duration, in seconds.

    Barriers and delays shape the schedule, and are not listed: a delay is in the wait before its qubit's next gate.
    """
    index_of = {qubit: index for index, qubit in enumerate(circuit.qubits)}
    busy = [0.0] * circuit.num_qubits  # counted back from the end
    spans, known = [], dict[tuple[str, tuple[int, ...]], tuple[float, float]]()
    for instruction in reversed(circuit.data):
        qubits = tuple(map(index_of.__getitem__, instruction.qubits))
        if (gate := (instruction.name, qubits)) not in known or gate[0] == "delay":
            known[gate] = (
                (0.0, 0.0) if gate[0] == "barrier" else _figures(instruction, qubits, graph)
            )
        error, duration = known[gate]
        begin = max(map(busy.__getitem__, qubits), default=0) + duration
        for qubit in qubits:
            busy[qubit] = begin
        spans.append((instruction, qubits, error, duration, begin))

    def timed() -> Iterator[Timed]:
        ended: dict[int, float] = {}
        for instruction, qubits, error, duration, begin in reversed(spans):
            if instruction.name not in IDLE:
                waits = tuple(
                    [
                        wait if (wait := ended.get(qubit, begin) - begin) > _ROUNDING else 0
                        for qubit in qubits
                    ]
                )
                ended.update(dict.fromkeys(qubits, begin - duration))
                yield Timed(instruction, qubits, error, duration, waits)

    return list(timed()), max(busy, default=0.0)


def decays(qubit: dict[str, Any], seconds: float) -> tuple[float, float]:
    """What is left, after that time, of a qubit's excitation and of its coherence. T2 cannot exceed 2·T1."""
    t1 = qubit.get("t1", math.inf)
    return math.exp(-seconds / t1), math.exp(-seconds / min(qubit.get("t2", math.inf), 2 * t1))


def relaxed_fidelity(relaxations: list[tuple[float, float]]) -> float:
    """The average fidelity of qubits that only relax, from each one's `decays`."""
    size = 1 << len(relaxations)
    process = math.prod(
        (1 + excitation + 2 * coherence) / 4 for excitation, coherence in relaxations
    )
    return (size * process + 1) / (size + 1)


def log_fidelity(gates: list[Timed], graph: nx.Graph) -> float:
    """Of the product of every gate's and readout's fidelity, and of each wait's average fidelity.

    As in the simulation, a gate is no better than relaxation over its duration allows, whatever error it states.
    """

    @cache
    def relaxed(qubits: tuple[int, ...], seconds: float) -> float:
        return relaxed_fidelity([decays(graph.nodes[qubit], seconds) for qubit in qubits])

    total = 0.0
    for gate in gates:
        fidelity = max(1 - gate.error, 1e-300)
        if gate.duration and gate.instruction.name not in _READOUTS:
            fidelity = min(fidelity, relaxed(gate.qubits, gate.duration))
        total += math.log(fidelity)
        for qubit, wait in zip(gate.qubits, gate.waits, strict=True):
            if wait:
                total += math.log(relaxed((qubit,), wait))
    return total
