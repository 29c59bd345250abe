"""Compiled circuits against Qiskit's simulation, with the check, the cache and the plugin."""

import itertools

import networkx as nx
import numpy as np
import pytest
from helpers import random_circuit, random_values, randomly_measured, statevector_outcomes
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import qaoa_ansatz, real_amplitudes, zz_feature_map
from qiskit.quantum_info import Operator, SparsePauliOp, random_unitary
from qiskit.transpiler import CouplingMap
from qiskit_ibm_runtime.utils.validations import validate_isa_circuits

from qcompile import InputError, compile_circuit, load_layout, reservoir_circuit
from qcompile.compiler import beam, candidates
from qcompile.compiler.check import CheckError, check_outcomes
from qcompile.compiler.cost import Cost, cost_of
from qcompile.compiler.parities import same_by_parities
from qcompile.compiler.steps import Steps
from qcompile.layouts.devices import fake_backend
from qcompile.layouts.graph import dead_couplers


def couplers_used(circuit):
    return {
        tuple(sorted(circuit.find_bit(qubit).index for qubit in item.qubits))
        for item in circuit.data
        if len(item.qubits) == 2
    }


def assert_right(circuit, layout, **options):
    compiled = compile_circuit(circuit, layout, **options)
    values = random_values(circuit, 2)
    assert compiled.checked
    assert all(load_layout(layout).has_edge(*pair) for pair in couplers_used(compiled.circuit))
    assert set(compiled.circuit.count_ops()) <= {*compiled.basis, "measure"}
    assert compiled.cost.two_qubit == compiled.circuit.num_nonlocal_gates()
    np.testing.assert_allclose(
        statevector_outcomes(compiled.circuit, values, circuit.parameters),
        statevector_outcomes(circuit, values),
        atol=1e-6,
    )
    return compiled


def random_graph(qubits, seed):
    graph = nx.random_labeled_tree(qubits, seed=seed)
    graph.add_edges_from(nx.gnm_random_graph(qubits, seed % 4, seed=seed).edges)
    return graph


def blocks_circuit(seed, qubits):
    """ZZ blocks in each way that people write them, between other gates."""
    rng = np.random.default_rng(seed)
    circuit = QuantumCircuit(qubits)
    angle = Parameter("a")
    circuit.ry(angle, range(qubits))
    for _ in range(1 + seed % 3):
        for a, b in itertools.permutations(range(qubits), 2):
            value = [np.pi / 2, -np.pi / 2, np.pi, 2 * np.pi, rng.normal(), rng.normal() * angle][
                rng.integers(6)
            ]
            form = rng.integers(12)
            if form < 2:
                circuit.rzz(value, a, b)
            elif form < 4:
                circuit.cp(value, a, b) if form == 2 else circuit.cz(a, b)
            elif form == 4:
                circuit.cx(a, b)
                circuit.rz(value, b)
                circuit.t(a)
                circuit.cx(a, b)
        circuit.compose(random_circuit(seed, qubits, seed % 5, widest=2), inplace=True)
        circuit.rx(0.7, range(qubits))
    return circuit


@pytest.mark.parametrize("seed", range(30))
def test_random_blocks_on_random_graphs(hasty, seed):
    circuit = blocks_circuit(seed, 3 + seed % 5)
    basis = [None, "cx", "ecr", "rzz"][seed % 4]
    assert_right(
        randomly_measured(circuit, seed) if seed % 2 else circuit,
        random_graph(circuit.num_qubits + seed % 3, seed),
        basis=basis,
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_on_random_graphs(hasty, seed):
    circuit = random_circuit(seed, 1 + seed % 5, 16, widest=3)
    assert_right(
        randomly_measured(circuit, seed), random_graph(circuit.num_qubits + seed % 2, seed)
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_way_for_wide_circuits_on_ones_that_qiskit_can_check(hasty, monkeypatch, seed):
    for name, value in (
        ("synthesis.LARGEST_PATCH", 2),
        ("windows._WINDOW_WIRES", 4),
        ("candidates.WIDEST_SIMULATED", 0),
        ("check.WIDEST_SIMULATED", 0),
    ):
        monkeypatch.setattr(f"qcompile.compiler.{name}", value)
    monkeypatch.setattr(
        candidates.CandidateSearch,
        "choose",
        lambda self: (
            candidates.cheapest(self._by_networks()),
            self._by_qiskit(self._circuit, 0),
        ),
    )
    assert assert_right(blocks_circuit(seed, 7), random_graph(9, seed)).reason == "by its parities"


@pytest.mark.parametrize("seed", range(10))
def test_steps_keep_the_operator_with_its_phase(seed):
    circuit = blocks_circuit(seed, 4).compose(
        random_circuit(seed, 4, 10).assign_parameters(
            np.ones(random_circuit(seed, 4, 10).num_parameters)
        )
    )
    rebuilt = QuantumCircuit(4)
    Steps.of(circuit).append_to(rebuilt, range(4))
    values = dict(zip(circuit.parameters, random_values(circuit, 1)[0], strict=True))
    assert Operator(rebuilt.assign_parameters(values, strict=False)) == Operator(
        circuit.assign_parameters(values)
    )


def test_gathering_costs_equal_a_breadth_first_search():
    graph = random_graph(7, 3)
    costs = beam._spans_and_costs(
        tuple(sum(1 << other for other in graph[wire]) for wire in range(7))
    )[1]
    moves = nx.Graph(
        (wires, wires ^ 1 << c)
        for wires in range(1, 128)
        for t in range(7)
        if wires >> t & 1
        for c in graph[t]
    )
    distances = nx.multi_source_dijkstra_path_length(moves, [1 << wire for wire in range(7)])
    assert costs[1:].tolist() == [distances[wires] for wires in range(1, 128)]


def level_3(circuit, layout, seeds=3):
    coupling = CouplingMap(list(load_layout(layout).to_directed().edges))
    return min(
        transpile(
            circuit,
            basis_gates=["cz", "rz", "sx", "x"],
            coupling_map=coupling,
            optimization_level=3,
            seed_transpiler=seed,
        ).num_nonlocal_gates()
        for seed in range(seeds)
    )


def qaoa():
    terms = [("ZZ", pair, 1.0) for pair in nx.random_regular_graph(5, 8, seed=1).edges]
    return qaoa_ansatz(SparsePauliOp.from_sparse_list(terms, 8), reps=2).measure_all(inplace=False)


@pytest.mark.parametrize(
    ("build", "layout", "share"),
    [
        (lambda: reservoir_circuit([9], alpha=1.2), "heavyhex:3", 0.7),
        (lambda: reservoir_circuit([4, 5]), "line:9", 0.7),
        (qaoa, "grid:3x3", 0.75),
        (
            lambda: (
                zz_feature_map(7, reps=2)
                .compose(real_amplitudes(7, reps=1))
                .measure_all(inplace=False)
            ),
            "ring:7",
            0.8,
        ),
        (lambda: random_circuit(5, 6, 40).measure_all(inplace=False), "grid:2x3", 1),
    ],
)
def test_fewer_gates_than_qiskit(build, layout, share):
    assert assert_right(build(), layout).cost.two_qubit <= share * level_3(build(), layout)


def test_what_cannot_change_the_outcomes_is_dropped():
    circuit = QuantumCircuit(4)
    circuit.h(range(4))
    for angle, pair in (4 * np.pi, (0, 1)), (np.pi, (1, 2)), (np.pi / 2, (2, 3)):
        circuit.rzz(angle, *pair)
    circuit.rx(0.3, range(4))
    circuit.rzz(Parameter("last"), 0, 3)
    cost = assert_right(circuit, "line:4").cost
    assert (cost.two_qubit, cost.parameters) == (1, 0)


def test_a_random_module_of_five_takes_260_gates_on_a_line():
    assert assert_right(reservoir_circuit([5], dynamics="cue"), "line:5").cost.two_qubit <= 260


def test_a_result_and_its_cost_show_what_matters(hasty):
    compiled = compile_circuit(reservoir_circuit([4], theta_j=1.0), "line:4")
    assert repr(compiled) == (
        f"<Compiled for line:4: {compiled.circuit.num_nonlocal_gates()} two-qubit gates "
        f"(Qiskit: {compiled.qiskit.two_qubit}), checked>"
    )
    assert repr(Cost(5, 4, 3, 2, 0, link_gates=0, duration=1.23456e-6, fidelity=0.987654)) == (
        "Cost(two_qubit=5, one_qubit=4, depth=3, two_qubit_depth=2, parameters=0, link_gates=0, "
        "duration=1.235e-06, fidelity=0.9877)"
    )


def test_linked_random_modules(hasty):
    assert (
        assert_right(reservoir_circuit([3, 3], dynamics="cue"), "grid:2x3").cost.two_qubit
        <= 2 * 15 + 3
    )


def test_a_large_unitary_is_counted_by_formula_until_it_must_run(hasty):
    circuit = QuantumCircuit(6)
    circuit.unitary(random_unitary(64, seed=0), range(6))
    compiled = compile_circuit(circuit, "full:6")
    assert repr(compiled) == "<Compiled for full:6: 1783 two-qubit gates (by formula), not checked>"
    assert (compiled.cost.estimated, compiled.checked, compiled.cost.two_qubit) == (
        True,
        False,
        1783,
    )
    assert compiled.circuit.num_nonlocal_gates() == compiled.cost.two_qubit <= 1783
    assert compiled.checked and not compiled.cost.estimated


@pytest.mark.parametrize("device", ["torino", "sherbrooke"])
def test_ibms_own_check_passes_and_dead_couplers_are_avoided(device):
    circuit = reservoir_circuit([4, 4])
    backend = fake_backend(device)
    compiled = assert_right(circuit, device)
    validate_isa_circuits([compiled.circuit], backend.target)
    assert dead_couplers(compiled.layout) and not couplers_used(compiled.circuit) & set(
        dead_couplers(compiled.layout)
    )

    def success(built):
        gates = (
            (item.name, tuple(built.find_bit(qubit).index for qubit in item.qubits))
            for item in built.data
            if item.name != "barrier"
        )
        return np.prod([1 - (backend.target[name][on].error or 0) for name, on in gates])

    assert success(transpile(circuit, backend, optimization_level=3, seed_transpiler=0)) < success(
        compiled.circuit
    )
    assert 0.7 * success(compiled.circuit) < compiled.cost.fidelity < success(compiled.circuit)


def test_fidelity_and_duration_by_hand():
    graph = nx.path_graph(2)
    nx.set_node_attributes(
        graph,
        {
            qubit: {
                "error": 0.01,
                "duration": 1e-7,
                "readout_error": 0.02,
                "readout_duration": 1e-6,
                "t1": 1e-5,
                "t2": 1e-5,
            }
            for qubit in graph
        },
    )
    graph[0][1].update(error=0.05, duration=3e-7)
    circuit = QuantumCircuit(2)
    circuit.sx([0, 1])
    circuit.cz(0, 1)
    circuit.sx(0)
    circuit.measure_all()
    cost = cost_of(circuit, graph)
    assert cost.duration == pytest.approx(1.5e-6)
    assert cost.fidelity == pytest.approx(0.99**3 * 0.95 * 0.98**2 * (1 + np.exp(-0.01)) / 2)


def test_modules_stay_on_their_chips_and_links_are_spared():
    compiled = assert_right(reservoir_circuit([5, 5], links="parallel:10101"), "linked:2x6:1")
    for placement in compiled.placement, compiled.final_placement:
        assert [wire // 6 for wire in placement] == [0] * 5 + [1] * 5
    assert compiled.cost.link_gates == 3


def test_fractional_gates_lie_in_the_devices_range():
    compiled = assert_right(reservoir_circuit([6]), "full:6", basis="rzz")
    angles = [item.params[0] for item in compiled.circuit.data if item.name == "rzz"]
    assert angles and all(0 <= angle <= np.pi / 2 for angle in angles)
    assert compiled.cost.two_qubit <= 10


def test_a_seed_fixes_the_circuit_and_the_cache_returns_the_callers_parameters(
    hasty, monkeypatch, tmp_path
):
    first = compile_circuit(reservoir_circuit([7]), "grid:3x3").circuit
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)
    monkeypatch.setenv("QRUN_CACHE", str(tmp_path / "other"))
    assert str(compile_circuit(reservoir_circuit([7]), "grid:3x3").circuit) == str(first)
    monkeypatch.delattr(candidates.CandidateSearch, "choose")
    again = reservoir_circuit([7])
    assert set(assert_right(again, "grid:3x3").circuit.parameters) == set(again.parameters)


def test_the_causes_add_up_and_the_bound_holds():
    compiled = compile_circuit(reservoir_circuit([4, 5]), "line:9")
    assert list(compiled.by_cause) == ["encoding", "modules", "links", "readout", "routing"]
    for name in "two_qubit", "one_qubit":
        assert sum(parts[name] for parts in compiled.by_cause.values()) == getattr(
            compiled.cost, name
        )
        assert sum(parts[f"written_{name}"] for parts in compiled.by_cause.values()) == getattr(
            compiled.written, name
        )
    assert (compiled.by_cause["links"]["two_qubit"], compiled.lower_bound) == (4, 8 + 2)


def changed(circuit, index):
    """With one gate changed: an angle nudged, or else the gate removed."""
    result = circuit.copy()
    item = result.data.pop(index)
    if item.name == "rz":
        result.data.insert(index, item.replace(params=[item.params[0] + 0.1]))
    return result


def test_the_engines_check_catches_one_changed_gate(hasty):
    circuit = reservoir_circuit([3, 3], theta_j=1.0)
    compiled = compile_circuit(circuit, "line:6").circuit
    for index in [index for index, item in enumerate(compiled.data) if item.name in ("cz", "sx")][
        8::5
    ]:
        with pytest.raises(CheckError, match="outcomes differ"):
            check_outcomes(circuit, changed(compiled, index))


def test_a_wide_circuit_is_checked_by_parities_which_catch_one_changed_gate(hasty):
    circuit = reservoir_circuit([5] * 6)
    compiled = compile_circuit(circuit, "grid:6x6")
    assert (compiled.checked, compiled.reason) == (True, "by its parities")
    assert compiled.cost.two_qubit < compiled.qiskit.two_qubit
    values = dict(zip(circuit.parameters, random_values(circuit, 1)[0], strict=True))
    assert same_by_parities(circuit, compiled.circuit, compiled.final_placement, values)
    for index in range(250, len(compiled.circuit) - 200, 37):
        with pytest.raises(CheckError, match="parities differ"):
            check_outcomes(
                circuit, changed(compiled.circuit, index), circuit, compiled.final_placement
            )


def test_a_failed_check_is_an_error_and_never_a_circuit(hasty, monkeypatch):
    tidied = candidates.tidied

    def without_first_cz(circuit, like):
        done = tidied(circuit, like)
        names = [item.name for item in done.data]
        return changed(done, names.index("cz"))

    monkeypatch.setattr(candidates, "tidied", without_first_cz)
    with pytest.raises(CheckError):
        compile_circuit(reservoir_circuit([4], theta_j=1.0), "line:4")


def test_a_dynamic_circuit_compiles_and_says_that_it_is_unchecked(hasty):
    circuit = QuantumCircuit(3, 3)
    circuit.h(0)
    circuit.cx(0, 2)
    circuit.measure(0, 0)
    circuit.reset(0)
    with circuit.if_test((0, 1)):
        circuit.cx(2, 1)
    circuit.measure([1, 2], [1, 2])
    compiled = compile_circuit(circuit, "line:4")
    assert (
        not compiled.checked
        and "control flow" in compiled.reason
        and compiled.summary()["cost"]["two_qubit"] == 2
    )


def opaque():
    circuit = QuantumCircuit(2)
    circuit.append(Gate("mystery", 2, []), [0, 1])
    return circuit


@pytest.mark.parametrize(
    ("circuit", "layout", "options", "cause"),
    [
        (reservoir_circuit(), "line:9", {}, "circuit has 10 qubits, and the layout line:9 has 9"),
        (
            reservoir_circuit(),
            nx.disjoint_union(nx.path_graph(6), nx.path_graph(6)),
            {},
            "in pieces.*6 qubits, and the circuit has 10",
        ),
        (opaque(), "line:2", {}, "'mystery' has no definition"),
        (reservoir_circuit(), "line:10", {"effort": "thorogh"}, "did you mean 'thorough'"),
        (reservoir_circuit(), "line:10", {"basis": ["rz", "sx"]}, "no two-qubit gate"),
    ],
)
def test_refusals(circuit, layout, options, cause):
    with pytest.raises(InputError, match=cause):
        compile_circuit(circuit, layout, **options)


@pytest.mark.parametrize(("seed", "level"), [(0, 0), (1, 1), (2, 2), (3, 3), (4, 2), (6, 1)])
def test_the_plugin_keeps_the_operator(hasty, seed, level):
    circuit = blocks_circuit(seed, 5)
    circuit.barrier()
    circuit.swap(0, 3)
    options = {
        "coupling_map": CouplingMap.from_grid(2, 3),
        "basis_gates": ["cx", "rz", "sx", "x"],
        "optimization_level": level,
        "seed_transpiler": 0,
    }
    ours = transpile(circuit, layout_method="qcompile", **options)
    values = dict(zip(circuit.parameters, random_values(circuit, 1)[0], strict=True))
    widened = QuantumCircuit(6).compose(circuit.assign_parameters(values), range(5))
    assert Operator.from_circuit(ours.assign_parameters(values, strict=False)) == Operator(widened)
    assert ours.num_nonlocal_gates() <= transpile(circuit, **options).num_nonlocal_gates()


def test_the_plugin_gains_on_a_device():
    circuit = reservoir_circuit([8])
    backend = fake_backend("sherbrooke")
    ours = transpile(circuit, backend, layout_method="qcompile", seed_transpiler=0)
    values = random_values(circuit, 1)
    validate_isa_circuits([ours], backend.target)
    assert (
        ours.count_ops()["ecr"]
        < 0.7 * transpile(circuit, backend, seed_transpiler=0).count_ops()["ecr"]
    )
    np.testing.assert_allclose(
        statevector_outcomes(ours, values, circuit.parameters),
        statevector_outcomes(circuit, values),
        atol=1e-7,
    )
