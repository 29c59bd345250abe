"""Barriers and delays: nothing crosses them, and each stays on the qubits it was written for."""

import itertools

import numpy as np
import pytest
from helpers import random_circuit, random_values, statevector_outcomes
from qiskit import QuantumCircuit, qasm2, qasm3, qpy, transpile
from qiskit.circuit import Parameter
from qiskit.quantum_info import Operator, Statevector, partial_trace
from qiskit.transpiler import CouplingMap

from qcompile import InputError, compile_circuit, load_layout
from qcompile.compiler import candidates
from qcompile.compiler.check import CheckError
from qcompile.layouts.devices import fake_backend

pytestmark = pytest.mark.usefixtures("hasty")


@pytest.fixture
def compared(monkeypatch):
    """The circuit of every candidate that the compiler compares."""
    found = []
    make_candidate = candidates.CandidateSearch._candidate

    def recording(*arguments):
        candidate = make_candidate(*arguments)
        found.append(candidate.circuit)
        return candidate

    monkeypatch.setattr(candidates.CandidateSearch, "_candidate", recording)
    return found


def folded(gate, times=5):
    circuit = QuantumCircuit(2)
    circuit.h([0, 1])
    for _ in range(times):
        getattr(circuit, gate)(0, 1)
        circuit.barrier()
    circuit.h(0)
    circuit.measure_all()
    return circuit


def two_qubit_gates_by_section(circuit):
    counts = [0]
    for item in circuit.data:
        if item.name == "barrier":
            counts.append(0)
        elif len(item.qubits) == 2:
            counts[-1] += 1
    return counts


def states_at_fences(circuit):
    """The state of each barrier's or delay's qubits as it is reached, in a bound circuit."""
    active = list(dict.fromkeys(qubit for item in circuit.data for qubit in item.qubits))
    state = Statevector.from_int(0, 2 ** len(active))
    found = []
    for item in circuit.data:
        on = [active.index(qubit) for qubit in item.qubits]
        if item.name in ("barrier", "delay"):
            reduced = partial_trace(
                state, [index for index in range(len(active)) if index not in on]
            )
            # The spectrum and the populations of each qubit, in an order that does not depend on
            # the wires.
            found.append(
                [
                    *np.linalg.eigvalsh(reduced.data),
                    *sorted(state.probabilities([index])[1] for index in on),
                ]
            )
        elif item.name != "measure":
            state = state.evolve(item.operation, on)
    return found


@pytest.mark.parametrize("layout", ["line:3", "kingston"])
@pytest.mark.parametrize(("gate", "each"), [("cx", 1), ("cz", 1), ("swap", 3)])
def test_folded_gates_stay_in_every_candidate(compared, layout, gate, each):
    assert compile_circuit(folded(gate), layout).checked
    assert len(compared) > 1
    for circuit in compared:
        assert two_qubit_gates_by_section(circuit) == [each] * 5 + [0]


def test_a_barrier_inside_a_composite_gate_holds():
    circuit = QuantumCircuit(2)
    circuit.append(folded("cx").remove_final_measurements(inplace=False).to_instruction(), [1, 0])
    assert compile_circuit(circuit, "line:2").cost.two_qubit == 5


def test_what_no_measurement_sees_stays_between_barriers():
    circuit = QuantumCircuit(3, 1)
    for _ in range(3):
        circuit.barrier(1, 2)
        circuit.cz(1, 2)
    circuit.barrier(1, 2)
    circuit.x([0, 1])
    circuit.measure(0, 0)
    assert compile_circuit(circuit, "line:3").cost.two_qubit == 3


def test_a_barrier_holds_only_its_own_qubits_and_not_before_the_measurements():
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    circuit.cx(0, 1)
    circuit.barrier(2)
    circuit.cx(0, 1)
    circuit.h(2)
    circuit.cz(1, 2)
    circuit.measure_all()
    compiled = compile_circuit(circuit, "line:3")
    assert compiled.cost.two_qubit == 0
    assert compiled.circuit.count_ops()["barrier"] == 1


def test_a_measurement_does_not_cross_a_barrier(compared):
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.measure(0, 0)
    circuit.barrier()
    circuit.h(1)
    circuit.measure(1, 1)
    assert compile_circuit(circuit, "line:2").checked
    for compiled in compared:
        order = [item.name for item in compiled.data if item.name in ("measure", "barrier")]
        assert order == ["measure", "barrier", "measure"]


def fenced_at_random(seed, qubits=4):
    """Blocks and other gates between fences, which all share qubit 0 to fix their order."""
    rng = np.random.default_rng(seed)
    circuit = QuantumCircuit(qubits)
    for section in range(4):
        circuit.compose(random_circuit(10 * seed + section, qubits, 4, widest=2), inplace=True)
        for pair in itertools.combinations(range(qubits), 2):
            circuit.rzz(rng.normal(), *pair)
        for qubit in range(qubits):
            circuit.rx(rng.normal(), qubit)
        if section == 1:
            circuit.delay(160, 0)
        elif section < 3:
            circuit.barrier(
                [0, *rng.permutation(range(1, qubits))[: rng.integers(qubits)].tolist()]
            )
    return circuit.assign_parameters(random_values(circuit, 1)[0])


@pytest.mark.parametrize(
    ("seed", "layout"), list(enumerate(["line:4", "grid:2x2", "kingston", "miami", "manila"]))
)
def test_each_fence_meets_the_state_that_it_was_written_for(compared, seed, layout):
    circuit = fenced_at_random(seed)
    compile_circuit(circuit, layout, basis="rzz" if seed % 2 == 0 else None)
    expected = np.concatenate(states_at_fences(circuit))
    for compiled in compared:
        np.testing.assert_allclose(np.concatenate(states_at_fences(compiled)), expected, atol=1e-4)


def test_the_way_for_wide_circuits_keeps_the_fences_and_none_of_its_own(compared, monkeypatch):
    monkeypatch.setattr(candidates, "WIDEST_SIMULATED", 0)
    monkeypatch.setattr("qcompile.compiler.check.WIDEST_SIMULATED", 0)
    compile_circuit(fenced_at_random(7), "line:4")
    assert [compiled.count_ops()["barrier"] for compiled in compared] == [2] * len(compared)


def test_a_lost_barrier_fails_the_check(monkeypatch):
    monkeypatch.setattr("qcompile.compiler.tidy.has_fences", lambda circuit: False)
    with pytest.raises(CheckError, match="barriers and delays"):
        compile_circuit(folded("cx"), "line:2")


def test_the_cache_tells_fences_apart_and_keeps_them():
    plain = QuantumCircuit(2)
    plain.h([0, 1])
    for _ in range(5):
        plain.cx(0, 1)
    plain.h(0)
    counts = [
        compile_circuit(circuit, "line:2").circuit.count_ops()
        for circuit in [plain, folded("cx")] * 2
    ]
    assert [(count["cz"], count.get("barrier", 0)) for count in counts] == [(1, 0), (5, 5)] * 2


@pytest.mark.parametrize("level", [1, 3])
def test_the_plugin_keeps_fences(level):
    circuit = fenced_at_random(3, qubits=5)
    options = {
        "coupling_map": CouplingMap.from_line(5),
        "basis_gates": ["cz", "rz", "sx", "x"],
        "seed_transpiler": 0,
    }
    ours = transpile(circuit, layout_method="qcompile", optimization_level=level, **options)
    assert (
        ours.count_ops()["cz"]
        < transpile(circuit, optimization_level=level, **options).count_ops()["cz"]
    )
    assert Operator.from_circuit(ours).equiv(Operator(circuit))
    np.testing.assert_allclose(
        *(np.concatenate(states_at_fences(each)) for each in (ours, circuit)), atol=1e-4
    )


def test_the_command_keeps_barriers(qrun):
    qasm2.dump(folded("cx"), "folded.qasm")
    qrun("compile", "folded.qasm", "--layout", "line:2", "-o", "compiled.qpy")
    with open("compiled.qpy", "rb") as file:  # noqa: PTH123
        assert two_qubit_gates_by_section(qpy.load(file)[0]) == [1] * 5 + [0]


def ramsey(duration, unit):
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.delay(duration, 0, unit)
    circuit.h(0)
    circuit.cx(0, 1)
    return circuit


def delays_of(circuit):
    return [(item.params[0], item.operation.unit) for item in circuit.data if item.name == "delay"]


@pytest.mark.parametrize(
    ("layout", "written", "expected"),
    [
        ("kingston", (50, "us"), (12_500, "dt")),  # dt is 4 ns
        ("kingston", (103, "ns"), (26, "dt")),
        ("kingston", (1, "ns"), (2, "dt")),  # its shortest
        ("kingston", (0, "dt"), (0, "dt")),
        ("manila", (1, "us"), (4_496, "dt")),  # 4,500 ticks of 2/9 ns, in steps of 16
        ("manila", (100, "dt"), (96, "dt")),
        ("line:2", (50, "us"), (50, "us")),
        ("line:2", (100, "dt"), (100, "dt")),
    ],
)
def test_a_delay_comes_out_in_what_the_layout_can_wait(layout, written, expected):
    for _ in "compiled", "from the cache":
        assert delays_of(compile_circuit(ramsey(*written), layout).circuit) == [expected]


def test_a_delay_from_a_file_takes_the_time_that_qiskit_estimates():
    text = (
        'OPENQASM 3.0; include "stdgates.inc"; qubit[2] q; '
        "h q[0]; delay[50us] q[0]; h q[0]; cx q[0], q[1];"
    )
    compiled = compile_circuit(qasm3.loads(text), "kingston")
    assert compiled.cost.duration == pytest.approx(
        compiled.circuit.estimate_duration(fake_backend("kingston").target)
    )
    assert compiled.cost.duration > 50e-6
    np.testing.assert_allclose(
        statevector_outcomes(compiled.circuit, [[]]), [[1, 0, 0, 0]], atol=1e-9
    )


def test_a_layout_with_times_and_no_dt_says_so():
    layout = load_layout("line:2")
    layout[0][1]["duration"] = 68e-9
    with pytest.raises(
        InputError, match="delay of 100 dt, and the layout line:2 does not say how long dt is"
    ):
        compile_circuit(ramsey(100, "dt"), layout)
    layout.graph["dt"] = 1e-9
    assert compile_circuit(ramsey(100, "dt"), layout).cost.duration == pytest.approx(168e-9)


def test_a_delay_of_no_fixed_length_is_refused():
    with pytest.raises(InputError, match="delay of t, and a delay needs a fixed length"):
        compile_circuit(ramsey(Parameter("t"), "us"), "line:2")
