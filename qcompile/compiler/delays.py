"""How long a delay lasts on a layout, and the nearest length that a device can wait.

A device counts time in ticks, whose length Qiskit calls `dt`.
"""

import math

import networkx as nx
from qiskit import QuantumCircuit
from qiskit.circuit import ControlFlowOp, Delay

from qcompile.engine.meaning import UNIT_SECONDS, Role, is_symbolic, role_of, unambiguous
from qcompile.errors import InputError


def delay_seconds(delay: Delay, graph: nx.Graph) -> float:
    """Return the delay's length in seconds.

    Raises
    ------
    InputError
        If it has no fixed length, or is in `dt` and the layout does not say how long that is.
    """
    _require_fixed(delay)
    length = float(delay.duration)
    if delay.unit != "dt":
        return length * UNIT_SECONDS[delay.unit]
    if "dt" not in graph.graph:
        raise InputError(
            f"the circuit has a delay of {length:g} dt, and the layout {graph.name} does not say "
            "how long dt is: give the delay a unit, as in delay(50, unit='us'), or give the layout "
            "a dt in seconds"
        )
    return length * graph.graph["dt"]


def has_delay_in_seconds(circuit: QuantumCircuit) -> bool:
    """Return whether any delay, however deep it lies, has a unit that QPY would lose."""
    for instruction in unambiguous(circuit).data:
        operation = instruction.operation
        if role_of(instruction) is Role.DELAY and operation.unit not in ("dt", "expr"):
            return True
        if instruction.is_control_flow() and any(map(has_delay_in_seconds, operation.blocks)):
            return True
    return False


def with_delays_in_ticks(circuit: QuantumCircuit, graph: nx.Graph) -> QuantumCircuit:
    """Return a copy with each delay at the nearest number of ticks that the layout allows.

    On a layout with no `dt`, delays stay as written.
    """
    result = circuit.copy_empty_like()
    for instruction in circuit.data:
        if instruction.name == "delay":
            instruction = instruction.replace(operation=_in_ticks(instruction.operation, graph))
        elif instruction.is_control_flow() and isinstance(instruction.operation, ControlFlowOp):
            operation = instruction.operation
            bodies = [with_delays_in_ticks(body, graph) for body in operation.blocks]
            instruction = instruction.replace(operation=operation.replace_blocks(bodies))
        result._append(instruction)
    return result


def _in_ticks(delay: Delay, graph: nx.Graph) -> Delay:
    _require_fixed(delay)
    if "dt" not in graph.graph:
        return delay
    ticks = delay_seconds(delay, graph) / graph.graph["dt"]
    ticks_per_step = graph.graph.get("delay_step", 1)
    steps = round(ticks / ticks_per_step)
    if ticks:  # A delay of no length stays so.
        fewest_steps = math.ceil(graph.graph.get("shortest_delay", 1) / ticks_per_step)
        steps = max(steps, fewest_steps)
    return Delay(ticks_per_step * steps, "dt")


def _require_fixed(delay: Delay) -> None:
    if delay.unit == "expr" or is_symbolic(delay.duration):
        raise InputError(
            f"the circuit has a delay of {delay.duration}, and a delay needs a fixed length on a "
            "chip: assign it a number first, with one circuit for each length"
        )
    if not math.isfinite(delay.duration):
        raise InputError(f"the circuit has a delay of {delay.duration}: give it a finite length")
