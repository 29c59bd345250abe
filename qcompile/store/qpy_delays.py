"""QPY reads every delay back as a whole number of `dt`, so a stored circuit's metadata carries the others."""

from qiskit import QuantumCircuit
from qiskit.circuit import Delay, ParameterExpression

_KEY = "qcompile_delays"


def with_delays_noted(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit as QPY can hold it."""
    if "delay" not in circuit.count_ops():
        return circuit
    result = circuit.copy()
    notes = []
    for index, instruction in enumerate(circuit.data):
        delay = instruction.operation
        if isinstance(delay, Delay) and delay.unit not in ("dt", "expr"):
            is_symbolic = isinstance(delay.duration, ParameterExpression)
            notes.append([index, None if is_symbolic else delay.duration, delay.unit])
            result.data[index] = instruction.replace(
                operation=Delay(delay.duration if is_symbolic else 0)
            )
    result.metadata = circuit.metadata | {_KEY: notes}
    return result


def restore_delays(circuit: QuantumCircuit) -> None:
    """Undo `with_delays_noted` in a circuit that was just loaded."""
    for index, length, unit in circuit.metadata.pop(_KEY, ()):
        instruction = circuit.data[index]
        delay = Delay(instruction.params[0] if length is None else length, unit)
        circuit.data[index] = instruction.replace(operation=delay)
