"""Keeps the units of delays through QPY, which reads every delay back as a whole number of `dt`.

A stored circuit's metadata carries the index, duration and unit of each delay in another unit.
"""

from qiskit import QuantumCircuit
from qiskit.circuit import Delay, ParameterExpression

_METADATA_KEY = "qcompile_delays"


def with_delays_noted(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy with the delays noted in its metadata, or the circuit itself if it has none."""
    if "delay" not in circuit.count_ops():
        return circuit

    result = circuit.copy()
    notes = []
    for index, instruction in enumerate(circuit.data):
        delay = instruction.operation
        if not isinstance(delay, Delay) or delay.unit in ("dt", "expr"):
            continue
        if isinstance(delay.duration, ParameterExpression):
            # Metadata is JSON, so a symbolic duration stays in the instruction.
            notes.append([index, None, delay.unit])
            stand_in = Delay(delay.duration)
        else:
            notes.append([index, delay.duration, delay.unit])
            stand_in = Delay(0)
        result.data[index] = instruction.replace(operation=stand_in)
    result.metadata = circuit.metadata | {_METADATA_KEY: notes}
    return result


def restore_delays(circuit: QuantumCircuit) -> None:
    """Undo `with_delays_noted`, in place, in a circuit that was just loaded."""
    for index, duration, unit in circuit.metadata.pop(_METADATA_KEY, ()):
        instruction = circuit.data[index]
        if duration is None:
            duration = instruction.params[0]
        circuit.data[index] = instruction.replace(operation=Delay(duration, unit))
