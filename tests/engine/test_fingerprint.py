import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter
from qiskit.circuit.classical import expr
from qiskit.circuit.library import PauliEvolutionGate, zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.circuit.library import raw_feature_vector

from qcompile import execute, get_backend, oqmd_circuit, reservoir_circuit
from qcompile.backends.aer import ShotRunner
from qcompile.engine.fingerprint import fingerprint


def commuting_evolution():
    return QuantumCircuit(3).compose(
        PauliEvolutionGate(SparsePauliOp(["ZZI", "XXI", "III"], [1, 0.4, 2]), 0.7)
    )


def own_swap():
    own = QuantumCircuit(2, name="swap")
    own.ry(0.3, 0)
    own.cx(0, 1)
    return QuantumCircuit(2).compose(own.to_gate())


@pytest.mark.parametrize(
    ("build", "released"),
    [
        (lambda: reservoir_circuit([3, 3]), "b6908c691834e112d82ef7e0"),
        (lambda: oqmd_circuit(3, feature_map="zz", ansatz_reps=1), "98c69972ca6e2969bee2ea95"),
        (lambda: zz_feature_map(3), "b2024d49d98ff387bd1b5544"),
        (commuting_evolution, "f25d0139faae4c01a9591abe"),
        (own_swap, "64c93b56b2333d12157263c9"),
    ],
)
def test_counts_that_release_0_2_0_stored_keep_their_names(build, released):
    assert fingerprint(build()) == released


def around(middle, end=lambda circuit: None, register="c"):
    circuit = QuantumCircuit(QuantumRegister(2), ClassicalRegister(2, register))
    circuit.h([0, 1])
    middle(circuit)
    circuit.cx(0, 1)
    end(circuit)
    circuit.measure([0, 1], [0, 1])
    return circuit


def nothing(circuit):
    pass


def flip(angle=np.pi):
    block = QuantumCircuit(1)
    block.rx(angle, 0)
    return block


def if_register(value, qubit=0, block=None):
    def add(circuit):
        circuit.measure([0, 1], [0, 1])
        inside = QuantumCircuit(circuit.qubits[:1], circuit.cregs[0]).compose(block or flip())
        circuit.if_test((circuit.cregs[0], value), inside, [qubit], [0, 1])

    return add


def if_expression(operator):
    return lambda circuit: circuit.if_test(operator(*circuit.clbits), flip(), [0], [])


def loop(turns, scale):
    counter = Parameter("i")
    return lambda circuit: circuit.for_loop(range(turns), counter, flip(scale * counter), [0], [])


def switch(case):
    return lambda circuit: circuit.switch(circuit.cregs[0], [(case, flip())], [0], [])


def delay_inside_an_instruction(circuit):
    waiting = QuantumCircuit(1)
    waiting.delay(50, 0, "us")
    circuit.append(waiting.to_instruction(), [0])


DIFFERENT = {
    "nothing": nothing,
    "delay": lambda circuit: circuit.delay(50, 0, "us"),
    "delay on the other qubit": lambda circuit: circuit.delay(50, 1, "us"),
    "longer delay": lambda circuit: circuit.delay(51, 0, "us"),
    "delay in ns": lambda circuit: circuit.delay(50, 0, "ns"),
    "delay a little longer": lambda circuit: circuit.delay(50.5, 0, "ns"),
    "delay in s": lambda circuit: circuit.delay(50, 0, "s"),
    "delay in dt": lambda circuit: circuit.delay(50, 0, "dt"),
    "symbolic delay": lambda circuit: circuit.delay(Parameter("t"), 0, "us"),
    "twice that": lambda circuit: circuit.delay(2 * Parameter("t"), 0, "us"),
    "barrier": lambda circuit: circuit.barrier(),
    "narrow barrier": lambda circuit: circuit.barrier(0),
    "reset": lambda circuit: circuit.reset(0),
    "reset of the other qubit": lambda circuit: circuit.reset(1),
    "measurement": lambda circuit: circuit.measure(0, 0),
    "measurement into the other bit": lambda circuit: circuit.measure(0, 1),
    "condition": if_register(1),
    "on another value": if_register(2),
    "for another qubit": if_register(1, qubit=1),
    "with another block": if_register(1, block=flip(0.3)),
    "on the first bit": lambda circuit: circuit.if_test((circuit.clbits[0], 1), flip(), [0], []),
    "on the second bit": lambda circuit: circuit.if_test((circuit.clbits[1], 1), flip(), [0], []),
    "with an else": lambda circuit: circuit.if_else(
        (circuit.clbits[1], 1), flip(), flip(0.3), [0], []
    ),
    "while": lambda circuit: circuit.while_loop((circuit.clbits[1], 1), flip(), [0], []),
    "and": if_expression(expr.logic_and),
    "or": if_expression(expr.logic_or),
    "loop": loop(2, 0.5),
    "longer loop": loop(3, 0.5),
    "loop with other angles": loop(2, 0.6),
    "switch": switch(1),
    "on another case": switch(2),
}


def test_whatever_can_change_the_counts_changes_the_name():
    names = {what: fingerprint(around(middle)) for what, middle in DIFFERENT.items()}
    names["later delay"] = fingerprint(around(nothing, DIFFERENT["delay"]))
    after_measuring = around(nothing)
    DIFFERENT["delay"](after_measuring)
    names["delay after the measurement"] = fingerprint(after_measuring)
    names["amplitude encoding"] = fingerprint(raw_feature_vector(4))
    names["with more gates"] = fingerprint(raw_feature_vector(4).compose(flip()))
    assert [what for what, name in names.items() if list(names.values()).count(name) > 1] == []


@pytest.mark.parametrize("what", DIFFERENT)
def test_a_registers_name_and_a_last_barrier_change_nothing(what):
    other = around(DIFFERENT[what], lambda circuit: circuit.barrier(), register="out")
    assert fingerprint(other) == fingerprint(around(DIFFERENT[what]))


@pytest.mark.parametrize(
    "middle",
    [
        lambda circuit: circuit.delay(50_000, 0, "ns"),
        lambda circuit: circuit.delay(0.05, 0, "ms"),
        lambda circuit: circuit.delay(50e-6, 0, "s"),
        delay_inside_an_instruction,
    ],
)
def test_one_length_has_one_name_however_it_is_written(middle):
    assert fingerprint(around(middle)) == fingerprint(around(DIFFERENT["delay"]))


@pytest.mark.parametrize(
    ("what", "expected"),
    [("reset", [0.5, 0, 0.5, 0]), ("measurement", [0.25] * 4), ("condition", [0.5, 0.25, 0.25, 0])],
)
def test_a_circuit_with_no_final_state_runs_once_with_a_store(what, expected, store, monkeypatch):
    backend = get_backend("aer", store=store)
    first = execute(around(DIFFERENT[what]), None, backend, shots=4000, seed=0)
    np.testing.assert_allclose(first, [expected], atol=0.03)
    monkeypatch.delattr(ShotRunner, "counts")
    np.testing.assert_array_equal(
        execute(around(DIFFERENT[what]), None, backend, shots=4000, seed=0), first
    )
