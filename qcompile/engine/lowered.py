"""Remembers recently lowered circuits, since training runs the same circuit again and again."""

from collections import deque
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit import Clbit, Gate, Instruction, Parameter, Qubit

from qcompile.engine.meaning import NeedsValuesError, Role, role_of
from qcompile.engine.row_by_row import RowByRowSimulation
from qcompile.engine.simulate import Simulation

# A wider circuit has large tables, and takes far longer to run than to lower.
_WIDEST_REMEMBERED = 16
_CIRCUITS_REMEMBERED = 8
_EXACT_ROLES = (Role.STANDARD, Role.IDENTITY, Role.MEASURE, Role.BARRIER, Role.RESET)


class _Frame(NamedTuple):
    """All that a simulation depends on besides its circuit's instructions."""

    precision: type | None
    qubits: list[Qubit]
    clbits: list[Clbit]
    parameters: list[Parameter]


class _Remembered(NamedTuple):
    frame: _Frame
    circuit: QuantumCircuit  # a copy, because the caller may change the original
    simulation: Simulation


_recent: deque[_Remembered] = deque(maxlen=_CIRCUITS_REMEMBERED)


def _compares_exactly(circuit: QuantumCircuit) -> bool:
    """Return whether a circuit that Qiskit finds equal to this one really is the same.

    Qiskit takes matrices for equal within 1e-5, so only standard gates, and what is built of
    them, will do.
    """
    for instruction in circuit.data:
        if role_of(instruction) in _EXACT_ROLES:
            continue
        gate = instruction.operation
        if type(gate) not in (Gate, Instruction) or not gate.definition:
            return False
        if not _compares_exactly(gate.definition):
            return False
    return True


def simulation_of(
    circuit: QuantumCircuit, precision: type | None
) -> Simulation | RowByRowSimulation:
    """Return a simulation of a circuit, which is a recent one if that circuit was the same.

    A circuit with a gate that means nothing until it is bound gets a `RowByRowSimulation`.
    """
    frame = _Frame(precision, list(circuit.qubits), list(circuit.clbits), list(circuit.parameters))
    for known in _recent.copy():  # Another thread may add to it meanwhile.
        if known.frame == frame and known.circuit.data == circuit.data:
            return known.simulation
    try:
        simulation = Simulation(circuit, precision)
    except NeedsValuesError:
        return RowByRowSimulation(circuit, precision)
    if simulation.width <= _WIDEST_REMEMBERED and _compares_exactly(circuit):
        _recent.appendleft(_Remembered(frame, circuit.copy(), simulation))
    return simulation
