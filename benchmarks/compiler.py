"""The compiler's two-qubit gates and depth, beside those of its peers.

The peers are Qiskit's default, its level 3 at 20 seeds, its SWAP strategy, and pytket.
"""

import timing  # isort: skip

import time
import warnings
from functools import cache
from statistics import geometric_mean
from typing import NamedTuple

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
from qcompile.compiler.cost import cost_of
from qcompile.compiler.line_network import find_line
from qcompile.compiler.steps import Steps

warnings.filterwarnings("ignore", module="scipy.sparse")  # from Qiskit's Pauli evolutions
BASIS = ["cz", "rz", "sx", "x"]
QISKIT_SEEDS = 20
# Each reservoir with the counts to reach on a line, a grid, heavy-hex and full coupling.
TABLE = {
    "[10]": ({"modules": [10]}, (60, 43, 48, 42)),
    "[10], reach 4": ({"modules": [10], "reach": 4}, (43, 33, 37, 30)),
    "[15]": ({"modules": [15]}, (161, 107, 132, 98)),
    "[5,5], 5 parallel links": ({}, (40, 27, 33, 25)),
    "[5,5], boundary range 2": ({"links": "boundary:2"}, (31, 24, 24, 23)),
    "[5,5,5], 10 parallel links": ({"modules": [5, 5, 5]}, (72, 43, 59, 40)),
}


class Peers(NamedTuple):
    """The two-qubit gates of Qiskit's default, and the gates and depth of the peer with fewest."""

    default: int
    best: int
    best_depth: int


def with_numbers(circuit):
    """Return the circuit bound to values, which lets peers do more than they could with symbols."""
    values = np.random.default_rng(0).uniform(0.1, 0.9, circuit.num_parameters)
    return circuit.assign_parameters(values)


def as_evolutions(circuit):
    """Return the circuit with each block as one Pauli evolution, which a SWAP strategy needs."""
    width = circuit.num_qubits
    qubits = range(width)
    evolutions = QuantumCircuit(width)
    for segment in segments_of(Steps.of(circuit).for_outcomes(qubits)):
        if isinstance(segment, Block):
            pairs = sorted(segment.terms().pairs)
            terms = [("ZZ", pair, float(segment.angles[pair]) / 2) for pair in pairs]
            operator = SparsePauliOp.from_sparse_list(terms, width)
            evolutions.append(PauliEvolutionGate(operator, 1), qubits)
        else:
            segment.append_to(evolutions, qubits)
    return evolutions


def by_swap_strategy(circuit):
    """Return the circuit as Qiskit's SWAP strategy routes it on a line."""
    width = circuit.num_qubits
    strategy = SwapStrategy.from_line(list(range(width)))
    router = PassManager([FindCommutingPauliEvolutions(), Commuting2qGateRouter(strategy)])
    return transpile(
        router.run(as_evolutions(circuit)),
        basis_gates=BASIS,
        coupling_map=CouplingMap.from_line(width),
        initial_layout=range(width),
        optimization_level=3,
        seed_transpiler=0,
    )


def by_pytket(circuit, graph):
    """Return pytket's two-qubit gates and their depth."""
    from pytket import OpType, passes
    from pytket.architecture import Architecture
    from pytket.extensions.qiskit import qiskit_to_tk

    unmeasured = circuit.remove_final_measurements(inplace=False)
    gates = QuantumCircuit(circuit.num_qubits).compose(unmeasured)
    program = qiskit_to_tk(transpile(gates, basis_gates=["u", "cx", "rzz"], optimization_level=0))
    steps = [
        passes.FullPeepholeOptimise(),
        passes.DefaultMappingPass(Architecture(list(graph.edges))),
        passes.DecomposeBoxes(),
        passes.AutoRebase({OpType.CX, OpType.TK1}),
        passes.FullPeepholeOptimise(allow_swaps=False),
    ]
    passes.SequencePass(steps).apply(program)
    return program.n_2qb_gates(), program.depth_2q()


def run_peers(circuit, layout):
    """Return what the peers make of a circuit on a layout."""
    graph = load_layout(layout)
    numeric = with_numbers(circuit)
    options = {"basis_gates": BASIS, "coupling_map": CouplingMap(list(graph.to_directed().edges))}
    circuits = [
        transpile(numeric, optimization_level=3, seed_transpiler=seed, **options)
        for seed in range(QISKIT_SEEDS)
    ]
    if find_line(graph, circuit.num_qubits):
        circuits.append(by_swap_strategy(numeric))
    results = [(cost.two_qubit, cost.two_qubit_depth) for cost in map(cost_of, circuits)]
    results.append(by_pytket(numeric, graph))
    best, best_depth = min(results)
    default = cost_of(transpile(circuit, seed_transpiler=0, **options)).two_qubit
    return Peers(default, best, best_depth)


@cache
def timed(name, layout, effort):
    """Return our cost for one of the table's reservoirs, and the seconds that it took."""
    settings, _ = TABLE[name]
    started = time.perf_counter()
    cost = compile_circuit(reservoir_circuit(**settings), layout, effort=effort).cost
    return cost, time.perf_counter() - started


def table():
    """Print a row for each reservoir, with a cell for each kind of layout."""
    gains = []
    depth_ratios = []
    quick_ratios = []
    missed = 0
    for name, (settings, targets) in TABLE.items():
        circuit = reservoir_circuit(**settings)
        width = circuit.num_qubits
        layouts = [f"line:{width}", "grid:6x6", "heavyhex:5", f"full:{width}"]
        cells = []
        for layout, target in zip(layouts, targets, strict=True):
            thorough, seconds = timed(name, layout, "thorough")
            peers = run_peers(circuit, layout)
            quick, _ = timed(name, layout, "quick")
            counts = f"{peers.default} / {peers.best} / {quick.two_qubit} / {thorough.two_qubit}"
            cells.append(f"{counts} (to reach: {target}; {seconds:.0f} s)")
            if thorough.two_qubit > target:
                missed += 1
            quick_ratios.append(quick.two_qubit / thorough.two_qubit)
            if not layout.startswith("full"):
                gains.append(peers.best / thorough.two_qubit)
                depth_ratios.append(thorough.two_qubit_depth / peers.best_depth)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    timing.report("Cells above the count to reach", missed, floor=0, lower_is_better=True, unit="")
    timing.report("The best peer's gates over ours", geometric_mean(gains), floor=1.67, aim=2)
    timing.report(
        "Our two-qubit depth over the best peer's",
        geometric_mean(depth_ratios),
        floor=0.85,
        aim=0.6,
        lower_is_better=True,
    )
    timing.report(
        "Quick over thorough", geometric_mean(quick_ratios), floor=1.05, lower_is_better=True
    )


def untuned_workloads():
    """Return circuits and layouts, by name, that played no part in tuning the compiler."""
    holed = nx.grid_2d_graph(5, 5)
    holed.remove_nodes_from([(1, 1), (2, 3), (3, 1)])
    holed = nx.convert_node_labels_to_integers(holed)
    tree = nx.random_labeled_tree(16, seed=4)
    terms = [("ZZ", pair, 1.0) for pair in nx.random_regular_graph(4, 11, seed=7).edges]
    qaoa = qaoa_ansatz(SparsePauliOp.from_sparse_list(terms, 11), reps=2)
    boundary_links = reservoir_circuit([7, 6], links="boundary:3")

    def measured(circuit):
        return circuit.measure_all(inplace=False)

    return {
        "[8], α 1.1, on a ring": (reservoir_circuit([8], alpha=1.1), "ring:8"),
        "[11], θ_J 1.3, on a grid with holes": (reservoir_circuit([11], theta_j=1.3), holed),
        "[7,6], boundary:3, on heavy-hex": (boundary_links, "heavyhex:5"),
        "[6,5], θ_c 0.5, on a tree": (reservoir_circuit([6, 5], theta_c=0.5), tree),
        "[4,4,4] on a ladder": (reservoir_circuit([4, 4, 4]), "grid:2x7"),
        "[7,7] on a grid with holes": (reservoir_circuit([7, 7]), holed),
        "[18] on heavy-hex": (reservoir_circuit([18]), "heavyhex:5"),
        "full ZZ map of 7 on a line": (measured(zz_feature_map(7)), "line:7"),
        "full ZZ map of 10 on heavy-hex": (measured(zz_feature_map(10)), "heavyhex:3"),
        "QAOA on a 4-regular graph, on a grid": (measured(qaoa), "grid:4x4"),
    }


def untuned():
    """Print a row for each untuned workload, at the quick effort."""
    gains = []
    for name, (circuit, layout) in untuned_workloads().items():
        ours = compile_circuit(circuit, layout).cost.two_qubit
        peers = run_peers(circuit, layout)
        gains.append(peers.best / ours)
        print(f"| {name} | {peers.default} | {peers.best} | {ours} |", flush=True)
    timing.report("Untuned, at quick", geometric_mean(gains), floor=1.5, aim=2)
    timing.report("The least of those", min(gains), floor=1)


def report_seconds(work, seconds, floor, aim, detail):
    """Print a time beside its floor and its aim."""
    timing.report(work, seconds, floor, aim, lower_is_better=True, unit=" s", detail=detail)


def times():
    """Print how long each effort takes on a device."""
    compile_circuit(reservoir_circuit([4]), "fez")  # This loads the kernels and the device.
    for name in "[5,5], 5 parallel links", "[15]":
        for effort, floor, aim in ("quick", 4, 1), ("thorough", 60, 10):
            cost, seconds = timed(name, "fez", effort)
            detail = f"{cost.two_qubit} gates, fidelity {cost.fidelity:.3f}"
            report_seconds(f"{name} on Fez, {effort}", seconds, floor, aim, detail)


def modules():
    """Print how long reservoirs of up to 100 qubits take."""
    for count in 5, 10, 20:
        started = time.perf_counter()
        compiled = compile_circuit(reservoir_circuit([5] * count), "grid:10x12")
        seconds = time.perf_counter() - started
        detail = (
            f"{compiled.cost.two_qubit} gates, Qiskit {compiled.qiskit.two_qubit}; "
            f"checked {compiled.reason}"
        )
        report_seconds(f"{count} modules of 5", seconds, floor=60, aim=10, detail=detail)


if __name__ == "__main__":
    timing.main(table=table, untuned=untuned, times=times, modules=modules)
