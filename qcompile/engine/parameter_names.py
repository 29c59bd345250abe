"""Keeps the order of a circuit's parameters through OpenQASM 3, which has no vectors of them.

Qiskit writes `x[10]` as `_x_10_`, and sorts such plain names as text, so that `_x_10_` comes before `_x_2_`.
"""

import re
import warnings
from collections import defaultdict

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, ParameterVectorElement

from qcompile.engine.rewriting import with_parameters

_WRITTEN_ELEMENT = re.compile(r"_(?P<vector>.+)_(?P<index>[0-9]{1,6})_")


def restore_vectors(circuit: QuantumCircuit) -> QuantumCircuit:
    """Undo OpenQASM 3's renaming of parameters, so that columns of values are in the order that they had before.

    Parameters
    ----------
    circuit
        A circuit from `qasm3.loads`. It is not changed.

    Returns
    -------
    QuantumCircuit
        A copy with `x[10]` in place of `_x_10_`, and so on, or `circuit` itself if it has no such names.
    """
    elements = _vector_elements(circuit)
    return circuit.assign_parameters(elements) if elements else circuit


def warn_if_reordered(circuit: QuantumCircuit) -> None:
    """Warn if OpenQASM 3 has put a vector's elements out of order. Columns still follow `circuit.parameters`."""
    latest: dict[
        str, tuple[int, str]
    ] = {}  # vector → the index and name of its last element so far
    for parameter, element in _vector_elements(circuit).items():
        index, name = latest.get(element.vector.name, (-1, ""))
        if element.index < index:
            warnings.warn(
                f"the columns of the values follow circuit.parameters, where OpenQASM 3 has put {name} before "
                f"{parameter.name}: for the order that the circuit had before, pass it through "
                "qcompile.engine.parameter_names.restore_vectors",
                stacklevel=3,
            )
            return
        latest[element.vector.name] = element.index, parameter.name


def with_sortable_names(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit with names that OpenQASM 3 keeps, and that sort as text into the order of its parameters."""
    widest_index: dict[str, int] = defaultdict(int)
    for parameter in circuit.parameters:
        if isinstance(parameter, ParameterVectorElement):
            widest_index[parameter.vector.name] = len(
                str(parameter.index)
            )  # The highest comes last.

    names = []
    for parameter in circuit.parameters:
        if isinstance(parameter, ParameterVectorElement):
            vector = parameter.vector.name
            name = f"_{vector}_{parameter.index:0{widest_index[vector]}}_"
        else:
            name = parameter.name
        names.append(_as_identifier(name))
    if names != sorted(
        set(names)
    ):  # Plain names stand among the vectors, whose leading underscore would move them.
        return with_numbered_names(circuit)
    return with_parameters(circuit, [Parameter(name) for name in names])


def with_numbered_names(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit with its column before each parameter's name, as in `p03_x_2`."""
    digits = len(str(circuit.num_parameters - 1))
    numbered = []
    for column, parameter in enumerate(circuit.parameters):
        name = _as_identifier(parameter.name).strip("_")
        numbered.append(Parameter(f"p{column:0{digits}}_{name}"))
    return with_parameters(circuit, numbered)


def _as_identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _vector_elements(circuit: QuantumCircuit) -> dict[Parameter, ParameterVectorElement]:
    """The element of a new vector for each parameter that is named as one, in the order of the parameters."""
    families: dict[str, dict[Parameter, int]] = defaultdict(dict)
    for parameter in circuit.parameters:
        match = _WRITTEN_ELEMENT.fullmatch(parameter.name)
        if match:
            families[match["vector"]][parameter] = int(match["index"])

    elements: dict[Parameter, ParameterVectorElement] = {}
    for name, indices in families.items():
        vector = ParameterVector(name, max(indices.values()) + 1)
        repeats_an_index = len(set(indices.values())) < len(indices)
        is_taken = any(circuit.has_parameter(vector[index].name) for index in indices.values())
        if not repeats_an_index and not is_taken:
            elements |= {parameter: vector[index] for parameter, index in indices.items()}
    return elements
