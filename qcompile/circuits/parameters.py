"""Which of a circuit's parameters take the data."""

import re
from collections.abc import Iterable, Sequence

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qcompile.errors import InputError
from qcompile.phrases import listing

type Name = str | Parameter | ParameterVector
type Inputs = Name | Sequence[Name] | None

# A vector's element is x[0]. OpenQASM 3 turns that into _x_0_, and people write x0 or x_0.
_ELEMENT = re.compile(r"_?(?P<vector>.+?)[_\[]?(?P<index>[0-9]+)[_\]]?")
_BRACKETED_ELEMENT = re.compile(r"(?P<vector>.+)\[(?P<index>[0-9]+)\]")


def vectors_of(circuit: QuantumCircuit) -> dict[str, list[Parameter]]:
    """The circuit's parameter vectors by name, each in the order of its indices.

    Parameters that are numbered like one, such as x0 and x1, count as a vector too.
    """
    indexed: dict[str, list[tuple[int, Parameter]]] = {}
    for parameter in circuit.parameters:
        match = _BRACKETED_ELEMENT.fullmatch(parameter.name) or _ELEMENT.fullmatch(parameter.name)
        if match:
            indexed.setdefault(match["vector"], []).append((int(match["index"]), parameter))
    return {
        name: [parameter for _, parameter in sorted(elements, key=lambda element: element[0])]
        for name, elements in indexed.items()
    }


def describe_parameters(circuit: QuantumCircuit) -> str:
    """What the circuit has, as in "'x' (4), 'w' (8) and 'bias'"."""
    vectors = vectors_of(circuit)
    in_vectors = {parameter for elements in vectors.values() for parameter in elements}
    names = [f"{name!r} ({len(elements)})" for name, elements in vectors.items()]
    names += [repr(single.name) for single in circuit.parameters if single not in in_vectors]
    return listing(names)


def input_parameters(circuit: QuantumCircuit, inputs: Inputs) -> list[Parameter]:
    """The parameters that take a row's values, in order.

    Parameters
    ----------
    circuit
        A user's circuit.
    inputs
        A vector or a parameter, its name, or a list of those. None means the circuit's only
        vector or, if it has none, its only parameter.

    Raises
    ------
    InputError
        If that names nothing, or is ambiguous. The message lists what the circuit has.
    """
    if not circuit.num_parameters:
        gates = listing(list(circuit.count_ops()) or ["no gates"])
        raise InputError(
            f"the circuit has no parameters, so no data could enter it. It has {gates} on "
            f"{circuit.num_qubits} qubits: give its angles a ParameterVector, and leave that "
            "unbound. OpenQASM 2 cannot hold parameters, so save it as QPY or OpenQASM 3"
        )
    if inputs is None:
        return _only_vector(circuit)

    vectors = vectors_of(circuit)
    singles = {parameter.name: parameter for parameter in circuit.parameters}
    chosen: list[Parameter] = []
    for name in _names(inputs):
        if name in singles:
            chosen.append(singles[name])
        elif name in vectors:
            chosen += vectors[name]
        else:
            raise InputError(
                f"the circuit has no parameter or vector called {name!r}, which inputs "
                f"(model.inputs) names: it has {describe_parameters(circuit)}"
            )
    if len(set(chosen)) < len(chosen):
        twice = next(parameter for parameter in chosen if chosen.count(parameter) > 1)
        raise InputError(f"inputs (model.inputs) names {twice.name!r} twice: name it once")
    if not chosen:
        raise InputError(
            "inputs (model.inputs) is empty, so no data could enter the circuit: "
            f"it has {describe_parameters(circuit)}"
        )
    return chosen


def _only_vector(circuit: QuantumCircuit) -> list[Parameter]:
    vectors = list(vectors_of(circuit).values())
    if len(vectors) == 1:
        # Among other names, one such as theta1 is as likely to be a weight.
        is_real_vector = _BRACKETED_ELEMENT.fullmatch(vectors[0][0].name)
        if is_real_vector or len(vectors[0]) == circuit.num_parameters:
            return vectors[0]
    if circuit.num_parameters == 1:
        return list(circuit.parameters)
    raise InputError(
        f"the circuit has the parameters {describe_parameters(circuit)}: say which take the "
        "data with inputs (model.inputs), by a vector's name or a list of names"
    )


def _names(inputs: object) -> list[str]:
    """Names, and not the objects, since a copy of the circuit may have parameters of its own."""
    if isinstance(inputs, str):
        return [inputs]
    if isinstance(inputs, Parameter | ParameterVector):
        return [inputs.name]
    if isinstance(inputs, Iterable):
        return [name for item in inputs for name in _names(item)]
    raise InputError(
        f"inputs (model.inputs) takes parameters, vectors or their names, not {inputs!r}"
    )
