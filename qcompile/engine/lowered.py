"""Remembers recently lowered circuits, since training repeats its circuit."""

from collections import deque

from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Instruction

from qcompile.engine.meaning import NeedsValuesError, Role, role_of
from qcompile.engine.row_by_row import RowByRowSimulation
from qcompile.engine.simulate import Simulation

_WIDEST_REMEMBERED = (
    16  # A wider circuit has large tables, and takes far longer to run than to lower.
)
_recent = deque[tuple[object, QuantumCircuit, Simulation]](maxlen=8)


def _compares_exactly(circuit: QuantumCircuit) -> bool:
    """Qiskit takes matrices for equal within 1e-5, so only standard gates, and what is built of them, will do."""
    for instruction in circuit.data:
        role = role_of(instruction)
        if role in (Role.STANDARD, Role.IDENTITY, Role.MEASURE, Role.BARRIER, Role.RESET):
            continue
        gate = instruction.operation
        if (
            type(gate) not in (Gate, Instruction)
            or not gate.definition
            or not _compares_exactly(gate.definition)
        ):
            return False
    return True


def simulation_of(
    circuit: QuantumCircuit, precision: type | None
) -> Simulation | RowByRowSimulation:
    """A copy is kept and compared, because circuits can be changed."""
    form = precision, list(circuit.qubits), list(circuit.clbits), list(circuit.parameters)
    for known_form, known, simulation in _recent.copy():
        if known_form == form and known.data == circuit.data:
            return simulation
    try:
        simulation = Simulation(circuit, precision)
    except NeedsValuesError:
        return RowByRowSimulation(circuit, precision)
    if simulation.width <= _WIDEST_REMEMBERED and _compares_exactly(circuit):
        _recent.appendleft((form, circuit.copy(), simulation))
    return simulation
