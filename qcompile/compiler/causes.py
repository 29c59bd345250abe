"""Splits a circuit's gates by what they are for, and bounds how few there could be."""

import math
from collections.abc import Mapping
from typing import TypedDict

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.compiler.blocks import Block, gates_by_pair, segments_of
from qcompile.compiler.cost import Cost, cost_of, dense_two_qubit_gates
from qcompile.compiler.dense import WIDEST_FITTED, brick_gates, fewest_gates
from qcompile.compiler.steps import Steps, is_dense
from qcompile.engine.gates import read_gates
from qcompile.engine.meaning import NotUnitaryError, unambiguous

_ROUTING = "routing"


class StageGates(TypedDict):
    """The gates of one stage of a circuit, as written and as compiled."""

    written_two_qubit: int
    written_one_qubit: int
    two_qubit: int
    one_qubit: int


def unrouted_gates(circuit: QuantumCircuit) -> int:
    """Return the two-qubit gates it takes with full coupling, and none shared between couplings."""
    try:
        steps = Steps.of(unambiguous(circuit))
    except NotUnitaryError:
        return cost_of(circuit).two_qubit
    total = sum(gates_by_pair(segment).total() for segment in segments_of(steps))
    for step in filter(is_dense, steps.items):
        width = len(step.qubits)
        total += brick_gates(width) if width <= WIDEST_FITTED else dense_two_qubit_gates(width)
    return total


def split_by_cause(circuit: QuantumCircuit, compiled: Cost) -> dict[str, StageGates]:
    """Return the gates of each of the circuit's stages, and of routing, given its compiled cost.

    Stages share gates, so a rule makes the parts add up to the whole. A stage is charged its
    unrouted two-qubit gates, and routing the rest. If the compiled circuit has fewer than the
    stages together, they share the saving in proportion. One-qubit gates are shared in proportion
    to those written plus two for each two-qubit gate charged.
    """
    stages = _stages_of(circuit)
    written = {name: cost_of(stage) for name, stage in stages.items()}
    written[_ROUTING] = Cost(two_qubit=0, one_qubit=0, depth=0, two_qubit_depth=0, parameters=0)

    charged = {name: unrouted_gates(stage) for name, stage in stages.items()}
    charged[_ROUTING] = max(0, compiled.two_qubit - sum(charged.values()))
    two_qubit = _apportioned(compiled.two_qubit, charged)

    weights = {name: cost.one_qubit + 2 * two_qubit[name] for name, cost in written.items()}
    one_qubit = _apportioned(compiled.one_qubit, weights)
    return {
        name: StageGates(
            written_two_qubit=cost.two_qubit,
            written_one_qubit=cost.one_qubit,
            two_qubit=two_qubit[name],
            one_qubit=one_qubit[name],
        )
        for name, cost in written.items()
    }


def _stages_of(circuit: QuantumCircuit) -> dict[str, QuantumCircuit]:
    """Split a circuit by its metadata's "stages": pairs of a name and a number of instructions.

    If those are missing or do not add up, the whole is one stage.
    """
    try:
        lengths = [(str(name), int(length)) for name, length in circuit.metadata["stages"]]
    except KeyError, TypeError, ValueError:
        lengths = []
    if sum(length for _, length in lengths) != len(circuit):
        lengths = [("circuit", len(circuit))]
    stages: dict[str, QuantumCircuit] = {}
    start = 0
    for name, length in lengths:
        stage = stages.setdefault(name, circuit.copy_empty_like())
        for instruction in circuit.data[start : start + length]:
            stage._append(instruction)
        start += length
    return stages


def _apportioned(total: int, weights: Mapping[str, float]) -> dict[str, int]:
    """Return whole shares of `total` in proportion to the weights, by largest remainders."""
    scale = total / (sum(weights.values()) or math.inf)
    exact = {name: weight * scale for name, weight in weights.items()}
    shares = {name: int(share) for name, share in exact.items()}
    left_over = total - sum(shares.values())
    by_remainder = sorted(weights, key=lambda name: shares[name] - exact[name])
    for name in by_remainder[:left_over]:
        shares[name] += 1
    return shares


def lower_bound(circuit: QuantumCircuit, fractional: bool = False) -> int | None:
    """Return a bound on the two-qubit gates on any layout, or None if the circuit is not unitary.

    It holds for a compiler that treats each block and dense unitary by itself. A block needs a gate
    for each pair with a general angle and, unless gates are `fractional`, one more to restore each
    group that those pairs join. A general unitary needs a gate for every four of its free angles.
    And any circuit needs enough gates to join the qubits that interact.
    """
    try:
        measured = read_gates(circuit).measured.values()
    except NotUnitaryError:
        return None
    steps = Steps.of(unambiguous(circuit)).for_outcomes(measured)
    bound = sum(fewest_gates(len(step.qubits)) for step in steps.items if is_dense(step))
    interactions = nx.Graph()
    for segment in segments_of(steps):
        interactions.add_edges_from(gates_by_pair(segment))
        if isinstance(segment, Block):
            terms = segment.terms(fractional)
            groups = nx.number_connected_components(nx.Graph(terms.general - terms.fractional))
            bound += max(len(terms.general) + groups, _gates_to_join(nx.Graph(terms.pairs)))
    return max(bound, _gates_to_join(interactions))


def _gates_to_join(graph: nx.Graph) -> int:
    """Return the number of edges in a spanning forest."""
    return len(graph) - nx.number_connected_components(graph)
