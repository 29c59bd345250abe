"""Splits a circuit's gates by what they are for, and bounds how few there could be."""

import networkx as nx
from qiskit import QuantumCircuit

from qcompile.compiler.blocks import Block, pair_weights, segments_of
from qcompile.compiler.cost import Cost, apportioned, cost_of, dense_two_qubit_gates
from qcompile.compiler.dense import WIDEST_FITTED, brick_gates, fewest_gates
from qcompile.compiler.steps import Steps, is_dense
from qcompile.engine.gates import read_gates
from qcompile.engine.meaning import NotUnitaryError, unambiguous

ROUTING = "routing"


def stages_of(circuit: QuantumCircuit) -> dict[str, QuantumCircuit]:
    """By the metadata's "stages", pairs of a name and a number of instructions. Without those, one stage."""
    try:
        stages = [(str(name), int(length)) for name, length in circuit.metadata["stages"]]
    except (KeyError, TypeError, ValueError):
        stages = []
    if sum(length for _, length in stages) != len(circuit):
        stages = [("circuit", len(circuit))]
    parts, start = dict[str, QuantumCircuit](), 0
    for name, length in stages:
        part = parts.setdefault(name, circuit.copy_empty_like())
        for instruction in circuit.data[start : start + length]:
            part._append(instruction)
        start += length
    return parts


def unrouted_gates(circuit: QuantumCircuit) -> int:
    """The two-qubit gates it takes with full coupling and nothing shared between couplings."""
    try:
        steps = Steps.of(unambiguous(circuit))
    except NotUnitaryError:
        return cost_of(circuit).two_qubit
    widths = [len(step.qubits) for step in steps.items if is_dense(step)]
    dense = sum(
        (brick_gates if width <= WIDEST_FITTED else dense_two_qubit_gates)(width)
        for width in widths
    )
    return dense + sum(pair_weights(segment).total() for segment in segments_of(steps))


def split_by_cause(circuit: QuantumCircuit, compiled: Cost) -> dict[str, dict[str, int]]:
    """Each stage's gates, as written and as compiled. The parts add up to the whole, by this rule:

    A stage is charged its unrouted two-qubit gates, and routing the rest. If the compiled circuit has fewer than the
    stages together, they share the saving in proportion. One-qubit gates are shared in proportion to those written
    plus two for each two-qubit gate charged.
    """
    stages = stages_of(circuit)
    written = {name: cost_of(stage) for name, stage in stages.items()} | {
        ROUTING: Cost(0, 0, 0, 0, 0)
    }
    alone = {name: unrouted_gates(stage) for name, stage in stages.items()}
    two_qubit = apportioned(
        compiled.two_qubit, alone | {ROUTING: max(0, compiled.two_qubit - sum(alone.values()))}
    )
    one_qubit = apportioned(
        compiled.one_qubit,
        {name: cost.one_qubit + 2 * two_qubit[name] for name, cost in written.items()},
    )
    return {
        name: {
            "written_two_qubit": cost.two_qubit,
            "written_one_qubit": cost.one_qubit,
            "two_qubit": two_qubit[name],
            "one_qubit": one_qubit[name],
        }
        for name, cost in written.items()
    }


def lower_bound(circuit: QuantumCircuit, fractional: bool = False) -> int | None:
    """Two-qubit gates, on any layout, for a compiler that treats each block and dense unitary by itself.

    A block needs a gate for each angled pair and, unless gates are fractional, one more to restore each group that
    those pairs join. A general unitary needs a gate for every four of its free angles. And any circuit needs enough
    gates to join the qubits that interact.
    """
    try:
        measured = read_gates(circuit).measured.values()
    except NotUnitaryError:
        return None
    steps = Steps.of(unambiguous(circuit)).for_outcomes(measured)
    bound, everything = (
        sum(fewest_gates(len(step.qubits)) for step in steps.items if is_dense(step)),
        nx.Graph(),
    )
    for segment in segments_of(steps):
        everything.add_edges_from(pair_weights(segment))
        if isinstance(segment, Block):
            demand = segment.demand(fractional)
            restoring = nx.number_connected_components(nx.Graph(demand.angled - demand.direct))
            bound += max(len(demand.angled) + restoring, _joining(nx.Graph(demand.pairs)))
    return max(bound, _joining(everything))


def _joining(graph: nx.Graph) -> int:
    return len(graph) - nx.number_connected_components(graph)
