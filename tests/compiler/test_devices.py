"""Compiling for what a device really has: its rzz calibration, its resets, a few chosen qubits."""

import itertools

import networkx as nx
import numpy as np
import pytest
from helpers import random_values, statevector_outcomes
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate
from qiskit.circuit.library import CZGate, PauliEvolutionGate, RZZGate
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit.transpiler import InstructionProperties
from qiskit_ibm_runtime.utils.validations import validate_isa_circuits

from qcompile import InputError, compile_circuit, get_backend, load_layout, reservoir_circuit
from qcompile.compiler.basis import target_of
from qcompile.compiler.check import device_fault
from qcompile.compiler.cost import cost_of
from qcompile.layouts.devices import fake_backend
from qcompile.layouts.graph import working_part

pytestmark = pytest.mark.usefixtures("hasty")

FRACTIONAL_BASIS = ["cz", "rz", "sx", "x", "rzz"]


def coupled(qubits, pairs):
    circuit = QuantumCircuit(qubits)
    circuit.h(range(qubits))
    for number, pair in enumerate(pairs):
        circuit.rzz(0.3 + 0.1 * number, *pair)
    circuit.rx(0.7, range(qubits))
    return circuit


def line_with(rzz_errors):
    layout = nx.path_graph(len(rzz_errors) + 1)
    for qubit, error in enumerate(rzz_errors):
        layout[qubit][qubit + 1].update(error=0.01, rzz_error=error)
    return layout


def places_of(circuit, gate):
    chosen = [item for item in circuit.data if item.name == gate]
    return sorted(
        tuple(sorted(circuit.find_bit(qubit).index for qubit in item.qubits)) for item in chosen
    )


def assert_same_outcomes(compiled, circuit):
    values = random_values(circuit, 1)
    found = statevector_outcomes(compiled, values, circuit.parameters)
    np.testing.assert_allclose(found, statevector_outcomes(circuit, values), atol=1e-6)


@pytest.mark.parametrize("error", [1.0, 0.05])
def test_two_czs_stand_in_for_an_rzz_that_is_dead_or_worse(error):
    circuit = coupled(4, itertools.pairwise(range(4)))
    compiled = compile_circuit(circuit, line_with([0.015, error, 0.005]), basis="rzz")
    assert places_of(compiled.circuit, "rzz") == [(0, 1), (2, 3)]
    assert places_of(compiled.circuit, "cz") == [(1, 2), (1, 2)]
    assert compiled.cost.fidelity == pytest.approx(0.985 * 0.99**2 * 0.995)
    assert_same_outcomes(compiled.circuit, circuit)


@pytest.mark.parametrize("first", [0, 3, 6])
def test_the_placement_follows_the_errors_of_rzz(first):
    errors = [1.0, 0.018, 0.018] * 3
    errors[first : first + 3] = [0.004] * 3
    compiled = compile_circuit(
        coupled(4, itertools.pairwise(range(4))), line_with(errors), basis="rzz"
    )
    assert sorted(compiled.placement) == list(range(first, first + 4))


def test_a_dead_rzz_is_a_fault_though_cz_works_there():
    layout = line_with([1.0, 0.01])
    faults = []
    for gate, pair in (CZGate(), [0, 1]), (RZZGate(0.3), [1, 2]), (RZZGate(0.3), [1, 0]):
        circuit = QuantumCircuit(3)
        circuit.append(gate, pair)
        faults.append(device_fault(circuit, layout, FRACTIONAL_BASIS))
    assert faults == [None, None, "rzz is dead on the coupler [1, 0]"]


def test_the_plugin_writes_no_rzz_where_it_is_dead():
    target = target_of(line_with([0.01] * 4), 5, FRACTIONAL_BASIS)
    for pair in (1, 2), (2, 1):
        target.update_instruction_properties("rzz", pair, InstructionProperties(error=1.0))
    circuit = coupled(5, itertools.combinations(range(5), 2))
    ours = transpile(
        circuit, target=target, layout_method="qcompile", optimization_level=1, seed_transpiler=0
    )
    assert places_of(ours, "rzz")
    assert (1, 2) not in places_of(ours, "rzz")


@pytest.mark.parametrize("fractional", [False, True])
@pytest.mark.parametrize(
    ("device", "qubits"),
    [
        ("kingston", [80, 81, 82, 83, 84]),
        ("fez", [73, 74, 75, 79, 93]),
        ("miami", [50, 51, 52, 60, 61]),
        ("sherbrooke", [120, 121, 122, 123, 111]),
    ],
)
def test_a_circuit_that_needs_routing_stays_on_a_few_chosen_qubits(device, qubits, fractional):
    circuit = reservoir_circuit([5])
    compiled = (
        get_backend(f"native:{device}", qubits=qubits, fractional=fractional)
        .prepare(circuit)
        .circuit
    )
    assert {
        compiled.find_bit(qubit).index for item in compiled.data for qubit in item.qubits
    } == set(qubits)
    assert_same_outcomes(compiled, circuit)


@pytest.mark.parametrize("qubits", [range(80, 85), range(20, 100)])
def test_a_toffoli_compiles_where_the_first_qubits_are_left_out(qubits):
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    circuit.rccx(2, 0, 1)
    circuit.ccz(0, 1, 2)
    circuit.ccx(0, 1, 2)
    circuit.ry(0.4, range(3))
    assert_same_outcomes(
        get_backend("native:aachen", qubits=qubits).prepare(circuit).circuit, circuit
    )


def test_chosen_qubits_with_a_dead_coupler_between_them_are_refused_with_its_name():
    with pytest.raises(
        InputError,
        match=r"1 of its 3 couplers are dead .*139-155.*Use qubits that working couplers",
    ):
        get_backend("native:fez", qubits=[139, 153, 154, 155]).prepare(reservoir_circuit([4]))


def test_one_chosen_qubit():
    circuit = QuantumCircuit(1)
    circuit.h(0)
    assert get_backend("native:kingston", qubits=[80]).prepare(circuit).read_qubits() == {0: 80}


def reusing_a_qubit():
    circuit = QuantumCircuit(2, 3)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.measure(0, 2)
    circuit.reset(0)
    circuit.h([0, 1])
    circuit.rzz(-2.2, 0, 1)
    circuit.h([0, 1])
    circuit.measure([0, 1], [0, 1])
    return circuit


def test_a_reset_compiles_and_takes_the_time_that_qiskit_estimates():
    target = fake_backend("kingston").target
    compiled = compile_circuit(reusing_a_qubit(), "kingston")
    validate_isa_circuits([compiled.circuit], target)
    assert compiled.circuit.count_ops()["reset"] == 1
    assert compiled.cost.duration == pytest.approx(compiled.circuit.estimate_duration(target))


def test_an_rzz_after_a_reset_is_folded_into_range():
    compiled = compile_circuit(reusing_a_qubit(), "line:2", basis="rzz").circuit
    angles = [item.params[0] for item in compiled.data if item.name == "rzz"]
    assert angles
    assert all(0 <= angle <= np.pi / 2 for angle in angles)


def test_a_square_device_refuses_resets_and_control_flow_by_name():
    layout = working_part(load_layout("miami"), 2)
    branching = QuantumCircuit(1, 1)
    branching.measure(0, 0)
    with branching.if_test((0, 1)):
        branching.x(0)
    resetting = QuantumCircuit(1, 1)
    resetting.x(0)
    resetting.reset(0)
    resetting.measure(0, 0)
    for circuit, name in (resetting, "reset"), (branching, "if_else"):
        refusal = f"the circuit uses {name}, which miami does not support"
        assert device_fault(circuit, layout, FRACTIONAL_BASIS) == refusal
        with pytest.raises(InputError, match=refusal):
            compile_circuit(circuit, "miami")
        assert device_fault(circuit, load_layout("kingston"), FRACTIONAL_BASIS) is None


def test_a_state_preparation_needs_no_reset():
    circuit = QuantumCircuit(2)
    circuit.initialize([0.6, 0, 0, 0.8])
    compiled = compile_circuit(circuit, "miami")
    assert compiled.checked
    assert compiled.lower_bound == 1
    np.testing.assert_allclose(
        statevector_outcomes(compiled.circuit, [[]]), [[0.36, 0, 0, 0.64]], atol=1e-9
    )


@pytest.mark.parametrize("name", ["cz", "barrier", "unitary"])
def test_a_gate_that_borrows_a_name_means_its_definition(name):
    own = Gate(name, 2, [])
    own.definition = QuantumCircuit(2)
    own.definition.ry(0.8, 0)
    own.definition.cx(0, 1)
    circuit = QuantumCircuit(2)
    circuit.append(own, [0, 1])
    assert device_fault(circuit, load_layout("line:2"), FRACTIONAL_BASIS)
    assert cost_of(circuit).two_qubit == 1
    found = statevector_outcomes(compile_circuit(circuit, "line:2").circuit, [[]])
    np.testing.assert_allclose(found, [[np.cos(0.4) ** 2, 0, 0, np.sin(0.4) ** 2]], atol=1e-9)


def test_a_pauli_evolution_compiles_to_its_product_formula():
    circuit = QuantumCircuit(2)
    circuit.append(
        PauliEvolutionGate(SparsePauliOp(["XI", "ZZ", "IY"], [1, 0.8, 0.5]), 0.9), [0, 1]
    )
    found = statevector_outcomes(compile_circuit(circuit, "line:2").circuit, [[]])
    np.testing.assert_allclose(found, [Statevector(circuit.decompose()).probabilities()], atol=1e-6)
