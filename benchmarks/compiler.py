"""Two-qubit gates and depth, beside Qiskit's default, its level 3 at 20 seeds, its SWAP strategy, and pytket."""

import timing  # isort: skip

import time
import warnings
from functools import cache
from statistics import geometric_mean

import networkx as nx
import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import PauliEvolutionGate, qaoa_ansatz, zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import CouplingMap, PassManager
from qiskit.transpiler.passes.routing.commuting_2q_gate_routing import (
    Commuting2qGateRouter,
    FindCommutingPauliEvolutions,
    SwapStrategy,
)

from qcompile import compile_circuit, load_layout, reservoir_circuit
from qcompile.compiler.blocks import Block, segments_of
from qcompile.compiler.chip import Chip
from qcompile.compiler.cost import cost_of
from qcompile.compiler.steps import Steps
from qcompile.compiler.synthesis import line_of

warnings.filterwarnings("ignore", module="scipy.sparse")  # from Qiskit's Pauli evolutions
BASIS = ["cz", "rz", "sx", "x"]
# Each reservoir with the counts to reach on a line, a grid, heavy-hex and full coupling.
TABLE = {
    "[10]": ({"modules": [10]}, (60, 43, 48, 42)),
    "[10], reach 4": ({"modules": [10], "reach": 4}, (43, 33, 37, 30)),
    "[15]": ({"modules": [15]}, (161, 107, 132, 98)),
    "[5,5], 5 parallel links": ({}, (40, 27, 33, 25)),
    "[5,5], boundary range 2": ({"links": "boundary:2"}, (31, 24, 24, 23)),
    "[5,5,5], 10 parallel links": ({"modules": [5, 5, 5]}, (72, 43, 59, 40)),
}


def bound(circuit):
    """Peers get numbers, which lets them do more than they could with symbols."""
    return circuit.assign_parameters(
        np.random.default_rng(0).uniform(0.1, 0.9, circuit.num_parameters)
    )


def by_swap_strategy(circuit, graph):
    if not line_of(Chip(graph, len(graph)), width := circuit.num_qubits):
        return []
    evolutions = QuantumCircuit(width)
    for segment in segments_of(Steps.of(circuit).for_outcomes(range(width))):
        if isinstance(segment, Block):
            terms = [
                ("ZZ", pair, float(segment.angles[pair]) / 2)
                for pair in sorted(segment.demand().pairs)
            ]
            evolutions.append(
                PauliEvolutionGate(SparsePauliOp.from_sparse_list(terms, width), 1), range(width)
            )
        else:
            segment.append_to(evolutions, range(width))
    routed = PassManager(
        [
            FindCommutingPauliEvolutions(),
            Commuting2qGateRouter(SwapStrategy.from_line(list(range(width)))),
        ]
    ).run(evolutions)
    return [
        transpile(
            routed,
            basis_gates=BASIS,
            coupling_map=CouplingMap.from_line(width),
            initial_layout=range(width),
            optimization_level=3,
            seed_transpiler=0,
        )
    ]


def by_pytket(circuit, graph):
    from pytket import OpType, passes
    from pytket.architecture import Architecture
    from pytket.extensions.qiskit import qiskit_to_tk

    circuit = QuantumCircuit(circuit.num_qubits).compose(circuit.remove_final_measurements(False))
    program = qiskit_to_tk(transpile(circuit, basis_gates=["u", "cx", "rzz"], optimization_level=0))
    steps = [
        passes.FullPeepholeOptimise(),
        passes.DefaultMappingPass(Architecture(list(graph.edges))),
        passes.DecomposeBoxes(),
    ]
    passes.SequencePass(
        [
            *steps,
            passes.AutoRebase({OpType.CX, OpType.TK1}),
            passes.FullPeepholeOptimise(allow_swaps=False),
        ]
    ).apply(program)
    return program.n_2qb_gates(), program.depth_2q()


def peers(circuit, layout):
    """Qiskit's default count, and the count and depth of the peer with the fewest gates."""
    graph, numeric = load_layout(layout), bound(circuit)
    options = {"basis_gates": BASIS, "coupling_map": CouplingMap(list(graph.to_directed().edges))}
    circuits = [
        transpile(numeric, optimization_level=3, seed_transpiler=seed, **options)
        for seed in range(20)
    ] + by_swap_strategy(numeric, graph)
    costs = [(cost.two_qubit, cost.two_qubit_depth) for cost in map(cost_of, circuits)] + [
        by_pytket(numeric, graph)
    ]
    return cost_of(transpile(circuit, seed_transpiler=0, **options)).two_qubit, *min(costs)


@cache
def timed(name, layout, effort):
    started = time.perf_counter()
    cost = compile_circuit(reservoir_circuit(**TABLE[name][0]), layout, effort=effort).cost
    return cost, time.perf_counter() - started


def table():
    gains, depths, excess, missed = [], [], [], 0
    for name, (settings, targets) in TABLE.items():
        circuit, cells = reservoir_circuit(**settings), []
        for layout, target in zip(
            f"line:{circuit.num_qubits} grid:6x6 heavyhex:5 full:{circuit.num_qubits}".split(),
            targets,
            strict=True,
        ):
            (cost, took), (default, best, depth) = (
                timed(name, layout, "thorough"),
                peers(circuit, layout),
            )
            quick = timed(name, layout, "quick")[0].two_qubit
            cells.append(
                f"{default} / {best} / {quick} / {cost.two_qubit} (to reach: {target}; {took:.0f} s)"
            )
            missed, excess = missed + (cost.two_qubit > target), [*excess, quick / cost.two_qubit]
            if not layout.startswith("full"):
                gains.append(best / cost.two_qubit), depths.append(cost.two_qubit_depth / depth)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    timing.report("Cells above the count to reach", missed, 0, lower_is_better=True, unit="")
    timing.report("The best peer's gates over ours", geometric_mean(gains), 1.67, 2)
    timing.report(
        "Our two-qubit depth over the best peer's",
        geometric_mean(depths),
        0.85,
        0.6,
        lower_is_better=True,
    )
    timing.report("Quick over thorough", geometric_mean(excess), 1.05, lower_is_better=True)


def untuned():
    holed = nx.grid_2d_graph(5, 5)
    holed.remove_nodes_from([(1, 1), (2, 3), (3, 1)])
    holed, tree = nx.convert_node_labels_to_integers(holed), nx.random_labeled_tree(16, seed=4)
    terms = [("ZZ", pair, 1.0) for pair in nx.random_regular_graph(4, 11, seed=7).edges]
    workloads = {
        "[8], α 1.1, on a ring": (reservoir_circuit([8], alpha=1.1), "ring:8"),
        "[11], θ_J 1.3, on a grid with holes": (reservoir_circuit([11], theta_j=1.3), holed),
        "[7,6], boundary:3, on heavy-hex": (
            reservoir_circuit([7, 6], links="boundary:3"),
            "heavyhex:5",
        ),
        "[6,5], θ_c 0.5, on a tree": (reservoir_circuit([6, 5], theta_c=0.5), tree),
        "[4,4,4] on a ladder": (reservoir_circuit([4, 4, 4]), "grid:2x7"),
        "[7,7] on a grid with holes": (reservoir_circuit([7, 7]), holed),
        "[18] on heavy-hex": (reservoir_circuit([18]), "heavyhex:5"),
        "full ZZ map of 7 on a line": (zz_feature_map(7).measure_all(inplace=False), "line:7"),
        "full ZZ map of 10 on heavy-hex": (
            zz_feature_map(10).measure_all(inplace=False),
            "heavyhex:3",
        ),
        "QAOA on a 4-regular graph, on a grid": (
            qaoa_ansatz(SparsePauliOp.from_sparse_list(terms, 11), reps=2).measure_all(
                inplace=False
            ),
            "grid:4x4",
        ),
    }
    gains = []
    for name, (circuit, layout) in workloads.items():
        count, (default, best, _) = (
            compile_circuit(circuit, layout).cost.two_qubit,
            peers(circuit, layout),
        )
        gains.append(best / count)
        print(f"| {name} | {default} | {best} | {count} |", flush=True)
    timing.report("Untuned, at quick", geometric_mean(gains), 1.5, 2)
    timing.report("The least of those", min(gains), 1)


def times():
    compile_circuit(reservoir_circuit([4]), "fez")
    for name in "[5,5], 5 parallel links", "[15]":
        for effort, floor, aim in ("quick", 4, 1), ("thorough", 60, 10):
            cost, took = timed(name, "fez", effort)
            timing.report(
                f"{name} on Fez, {effort}",
                took,
                floor,
                aim,
                True,
                " s",
                f"{cost.two_qubit} gates, fidelity {cost.fidelity:.3f}",
            )


def modules():
    for count in 5, 10, 20:
        started, compiled = (
            time.perf_counter(),
            compile_circuit(reservoir_circuit([5] * count), "grid:10x12"),
        )
        detail = f"{compiled.cost.two_qubit} gates, Qiskit {compiled.qiskit.two_qubit}; checked {compiled.reason}"
        timing.report(
            f"{count} modules of 5", time.perf_counter() - started, 60, 10, True, " s", detail
        )


if __name__ == "__main__":
    timing.main(table=table, untuned=untuned, times=times, modules=modules)
