"""The gates that a layout runs: their names, and the layout as a Qiskit target."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
from qiskit.circuit import get_control_flow_name_mapping
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import QubitProperties
from qiskit.transpiler import InstructionProperties, Target

from qcompile.errors import InputError, unknown
from qcompile.layouts.devices import TWO_QUBIT_GATES
from qcompile.layouts.graph import DEFAULT_BASIS, figure_of

VIRTUAL_GATES = {"rz", "u1", "p"}  # done by turning the frame: no time and no error
_SYMMETRIC_GATES = ("cz", "rzz")
_NEVER_LISTED = ("measure", "reset", "delay", "id")
_ONE_QUBIT_DEFAULTS = DEFAULT_BASIS[1:]


def basis_of(
    graph: nx.Graph, given: Sequence[str] | str | None, fractional: bool = False
) -> tuple[str, ...]:
    """Return the names of the gates to compile to.

    Parameters
    ----------
    graph
        The layout, whose own basis is the default.
    given
        The names that the user gave, if any. Naming only the two-qubit gate keeps rz, sx and x.
        Naming only rzz adds it to the layout's own two-qubit gate.
    fractional
        Whether to add rzz.

    Raises
    ------
    InputError
        If a name is unknown, or none is of a two-qubit gate.
    """
    own = graph.graph.get("basis", DEFAULT_BASIS)
    names = given.replace(",", " ").split() if isinstance(given, str) else list(given or own)
    widths = {
        name: gate.num_qubits
        for name, gate in get_standard_gate_name_mapping().items()
        if gate.num_qubits in (1, 2)
    }
    for name in names:
        if name not in widths:
            raise unknown("basis gate", name, widths)
    names = [name for name in names if name not in _NEVER_LISTED]

    if set(names).isdisjoint(TWO_QUBIT_GATES):
        if "rzz" not in names:
            raise InputError(
                f"the basis {', '.join(names)} has no two-qubit gate: "
                f"add one of {', '.join(TWO_QUBIT_GATES)}"
            )
        names += [name for name in own if name in TWO_QUBIT_GATES]
    if all(widths[name] == 2 for name in names):
        names.extend(_ONE_QUBIT_DEFAULTS)
    if fractional:
        names.append("rzz")
    return tuple(dict.fromkeys(names))


def runs_from(control: int, name: str, coupler: dict[str, Any]) -> bool:
    """Return whether a coupler with these attributes runs the named gate with this end first."""
    return name in _SYMMETRIC_GATES or coupler.get("control", control) == control


def target_of(graph: nx.Graph, width: int, basis: Sequence[str], dynamic: bool = False) -> Target:
    """Return part of a layout as a Qiskit target, with its errors and durations.

    Parameters
    ----------
    graph
        The qubits and couplers that get gates.
    width
        The number of qubits of the whole layout, and so of the target.
    basis
        The names of the gates.
    dynamic
        Whether the target also has resets, delays and control flow.
    """
    coherence = []
    for qubit in range(width):
        data = graph.nodes.get(qubit, {})
        coherence.append(QubitProperties(data.get("t1"), data.get("t2")))
    target = Target(num_qubits=width, qubit_properties=coherence)

    names = [*basis, "measure"]
    if dynamic:
        names += ["reset", "delay"]
    gates = get_standard_gate_name_mapping()
    for name in names:
        places = _places_of(name, gates[name].num_qubits, graph)
        if places:
            target.add_instruction(gates[name], places)
    if dynamic:
        for name, operation in get_control_flow_name_mapping().items():
            target.add_instruction(operation, name=name)
    return target


def _places_of(
    name: str, qubits: int, graph: nx.Graph
) -> dict[tuple[int, ...], InstructionProperties]:
    """Return each place where a gate on this many qubits runs, with its properties there."""
    if qubits == 1:
        return {(qubit,): _properties(name, data) for qubit, data in graph.nodes(data=True)}
    places: dict[tuple[int, ...], InstructionProperties] = {}
    for low, high, data in graph.edges(data=True):
        for first, second in (low, high), (high, low):
            if runs_from(first, name, data):
                places[first, second] = _properties(name, data)
    return places


def _properties(name: str, data: dict[str, Any]) -> InstructionProperties:
    if name in VIRTUAL_GATES or name == "delay":
        return InstructionProperties()
    return InstructionProperties(figure_of(data, name, "duration"), figure_of(data, name, "error"))
