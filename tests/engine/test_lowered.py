import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import RYGate, UnitaryGate

from qcompile import execute
from qcompile.engine.lowered import simulation_of


def turned(gate, wrapped):
    circuit = QuantumCircuit(1, name="turn")
    circuit.append(gate, [0])
    outer = QuantumCircuit(1)
    outer.append(circuit.to_gate(), [0])
    return outer if wrapped else circuit


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("make", [RYGate, lambda angle: UnitaryGate(RYGate(angle).to_matrix())])
def test_a_nearly_equal_circuit_is_not_taken_for_the_last(make, wrapped):
    for angle in 1.5, 1.500008:
        probabilities = execute(turned(make(angle), wrapped))
        assert probabilities[0, 1] == pytest.approx(np.sin(angle / 2) ** 2, abs=5e-7)


def test_a_circuit_is_lowered_again_only_once_it_changes():
    circuit = turned(RYGate(1.0), wrapped=True)
    assert simulation_of(circuit, None) is simulation_of(circuit.copy(), None)
    circuit.x(0)
    assert execute(circuit)[0, 0] == pytest.approx(np.sin(0.5) ** 2)
