"""Keeps the order of a circuit's parameters through OpenQASM 3, which has no vectors of them.

Qiskit writes `x[10]` as `_x_10_`. It sorts such plain names as text, so that `_x_10_` comes before
`_x_2_`, and a row's values would reach the wrong gates.
"""

import re
import warnings
from collections import defaultdict

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, ParameterVectorElement

from qcompile.engine.rewriting import with_parameters

_WRITTEN_ELEMENT = re.compile(r"_(?P<vector>.+)_(?P<index>[0-9]{1,6})_")


def restore_vectors(circuit: QuantumCircuit) -> QuantumCircuit:
    """Undo OpenQASM 3's renaming of parameters, so that they are in their earlier order again.

    Columns of values follow `circuit.parameters`. OpenQASM 3 has no vectors, so Qiskit writes
    `x[10]` as `_x_10_`, which sorts before `_x_2_` once it is read back. A vector of more than ten
    elements thus comes back with its columns in another order.

    Parameters
    ----------
    circuit : QuantumCircuit
        A circuit from `qiskit.qasm3.loads` or `load`. It is not changed.

    Returns
    -------
    QuantumCircuit
        A copy with `x[10]` in place of `_x_10_`, and so on, or `circuit` itself if it has no such
        names. A vector is left as it is if that would give two parameters the same name.

    Examples
    --------
    >>> from qiskit import qasm3
    >>> from qiskit.circuit.library import z_feature_map
    >>> from qcompile import restore_vectors
    >>> loaded = qasm3.loads(qasm3.dumps(z_feature_map(11, reps=1)))
    >>> [parameter.name for parameter in loaded.parameters[:3]]
    ['_x_0_', '_x_10_', '_x_1_']
    >>> restored = restore_vectors(loaded)
    >>> [parameter.name for parameter in restored.parameters[:3]]
    ['x[0]', 'x[1]', 'x[2]']
    """
    elements = _vector_elements(circuit)
    return circuit.assign_parameters(elements) if elements else circuit


def warn_if_reordered(circuit: QuantumCircuit) -> None:
    """Warn if OpenQASM 3 has put a vector's elements out of order.

    Nothing is changed: columns of values still follow `circuit.parameters`.
    """
    elements = _vector_elements(circuit)
    latest: dict[str, Parameter] = {}  # each vector's last parameter so far
    for parameter, element in elements.items():
        previous = latest.get(element.vector.name)
        if previous is not None and element.index < elements[previous].index:
            warnings.warn(
                "the columns of the values follow circuit.parameters, where OpenQASM 3 has put "
                f"{previous.name} before {parameter.name}: for the order that the circuit had "
                "before, pass it through qcompile.restore_vectors",
                stacklevel=3,
            )
            return
        latest[element.vector.name] = parameter


def with_sortable_names(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy whose parameters have names that OpenQASM 3 keeps, in the same order.

    The elements of a vector get indices of equal width, as in `_x_02_`, which sort as text.
    """
    index_digits: dict[str, int] = {}
    for parameter in circuit.parameters:
        if isinstance(parameter, ParameterVectorElement):
            # A vector's highest index comes last, so its width is the one that stays.
            index_digits[parameter.vector.name] = len(str(parameter.index))

    names = []
    for parameter in circuit.parameters:
        if isinstance(parameter, ParameterVectorElement):
            vector = parameter.vector.name
            name = f"_{vector}_{parameter.index:0{index_digits[vector]}}_"
        else:
            name = parameter.name
        names.append(_as_identifier(name))

    # Plain names may stand among the vectors, whose leading underscore would move them.
    is_distinct_and_sorted = names == sorted(set(names))
    if not is_distinct_and_sorted:
        return with_numbered_names(circuit)
    return with_parameters(circuit, [Parameter(name) for name in names])


def with_numbered_names(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy in which each parameter's name starts with its column, as in `p03_x_2`."""
    digits = len(str(circuit.num_parameters - 1))
    numbered = []
    for column, parameter in enumerate(circuit.parameters):
        name = _as_identifier(parameter.name).strip("_")
        numbered.append(Parameter(f"p{column:0{digits}}_{name}"))
    return with_parameters(circuit, numbered)


def _as_identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _vector_elements(circuit: QuantumCircuit) -> dict[Parameter, ParameterVectorElement]:
    """Map each parameter that is named like `_x_10_` to that element of a new vector.

    The parameters of one vector keep their order in the circuit.
    """
    indices_by_vector: dict[str, dict[Parameter, int]] = defaultdict(dict)
    for parameter in circuit.parameters:
        match = _WRITTEN_ELEMENT.fullmatch(parameter.name)
        if match:
            indices_by_vector[match["vector"]][parameter] = int(match["index"])

    elements: dict[Parameter, ParameterVectorElement] = {}
    for name, indices in indices_by_vector.items():
        vector = ParameterVector(name, max(indices.values()) + 1)
        repeats_an_index = len(set(indices.values())) < len(indices)
        is_taken = any(circuit.has_parameter(vector[index].name) for index in indices.values())
        if not repeats_an_index and not is_taken:
            elements |= {parameter: vector[index] for parameter, index in indices.items()}
    return elements
