"""The native engine as a Qiskit primitive, against Qiskit's own sampler."""

import numpy as np
import pytest
from helpers import random_values, statevector_outcomes
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.primitives import BaseSamplerV2, StatevectorSampler
from qiskit_machine_learning.neural_networks import SamplerQNN

from qcompile import InputError, Sampler


def two_registers():
    low = ClassicalRegister(2, "low")
    high = ClassicalRegister(9, "high")
    circuit = QuantumCircuit(QuantumRegister(10), low, high)
    circuit.rx(Parameter("a"), 3)
    circuit.x([0, 8, 9])
    circuit.measure([3, 0], low)
    circuit.measure([9, 1, 2, 4, 5, 6, 7, 8], [*high[:6], high[7], high[8]])
    return circuit


def test_registers_shapes_and_bit_order_equal_qiskits():
    pub = (two_registers(), np.array([[[0], [np.pi], [0]], [[np.pi], [np.pi], [0]]]), 5)
    ours, theirs = (sampler.run([pub]).result()[0] for sampler in (Sampler(), StatevectorSampler()))
    assert isinstance(Sampler(), BaseSamplerV2)
    assert ours.data.shape == theirs.data.shape == (2, 3)
    assert (ours.data.low, ours.data.high) == (theirs.data.low, theirs.data.high)
    assert ours.join_data() == theirs.join_data()


def test_shots_are_independent_draws_and_seeded():
    circuit = efficient_su2(10, reps=1)
    circuit.measure_all()
    values = random_values(circuit, 1)
    sampler = Sampler(default_shots=100_000, seed=1)
    first, second = (sampler.run([(circuit, values)]).result()[0].data.meas for _ in range(2))
    assert first != second
    assert first == Sampler(seed=1).run([(circuit, values)], shots=100_000).result()[0].data.meas
    for half in first.slice_shots(range(50_000)), first.slice_shots(range(50_000, 100_000)):
        frequencies = np.zeros(1024)
        frequencies[list(half.get_int_counts())] = (
            np.array(list(half.get_int_counts().values())) / 50_000
        )
        assert np.abs(frequencies - statevector_outcomes(circuit, values)[0]).max() < 0.005


def test_exact_mode_gives_probabilities_and_sees_a_changed_circuit():
    circuit = two_registers()
    sampler = Sampler(exact=True)
    result = sampler.run([(circuit, [[np.pi / 3], [0]])]).result()[0]
    assert result.data.low.get_counts(0) == pytest.approx({"10": 0.75, "11": 0.25}, abs=1e-14)
    assert result.join_data().get_counts(1) == pytest.approx({"10000000110": 1})
    del circuit.data[1]
    assert sampler.run([(circuit, [0])]).result()[0].data.low.get_counts() == pytest.approx(
        {"00": 1}
    )


def test_a_circuit_that_measures_nothing_is_refused():
    with pytest.raises(InputError, match="measure_all"):
        Sampler().run([QuantumCircuit(2)])


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    "registers",
    [{"c": 2}, {"out": 2}, {"meas": 2}, {"values": 2}, {"low": 1, "high": 1}, {"c": 1, "flag": 1}],
    ids=str,
)
def test_a_sampler_qnn_gives_each_row_its_own_result_whatever_the_registers_are_called(
    registers, exact
):
    x = Parameter("x")
    weight = Parameter("w")
    circuit = QuantumCircuit(
        QuantumRegister(2), *(ClassicalRegister(size, name) for name, size in registers.items())
    )
    circuit.ry(x + weight, 0)
    circuit.x(1)
    circuit.measure([0, 1], [0, 1])
    sampler = Sampler(exact=exact, default_shots=20_000, seed=0)
    network = SamplerQNN(circuit=circuit, input_params=[x], weight_params=[weight], sampler=sampler)
    rows = np.array([[0.2], [1.5], [2.6]])
    tolerance = 1e-12 if exact else 0.02
    angles = rows[:, 0] + 0.3

    expected = np.column_stack([np.zeros((3, 2)), np.cos(angles / 2) ** 2, np.sin(angles / 2) ** 2])
    np.testing.assert_allclose(network.forward(rows, [0.3]), expected, atol=tolerance)
    np.testing.assert_allclose(
        network.backward(rows, [0.3])[1][:, 3, 0], np.sin(angles) / 2, atol=tolerance
    )


def test_a_register_that_nothing_is_measured_into_does_not_shift_a_sampler_qnns_outcomes():
    x = Parameter("x")
    circuit = QuantumCircuit(
        QuantumRegister(1), ClassicalRegister(1, "spare"), ClassicalRegister(1, "out")
    )
    circuit.ry(x, 0)
    circuit.measure(0, 1)
    network = SamplerQNN(
        circuit=circuit, input_params=[x], weight_params=[], sampler=Sampler(exact=True)
    )
    np.testing.assert_allclose(
        network.forward([[np.pi / 3], [np.pi]], []), [[0.75, 0.25], [0, 1]], atol=1e-12
    )
