"""A circuit's stages, which its metadata names so that a report can say what each one costs."""

from qiskit import QuantumCircuit

from qcompile.errors import InputError, whole_number

_MOST_REPETITIONS = 1000


def end_stage(circuit: QuantumCircuit, name: str, layer: int = 0) -> None:
    """Make one stage of the instructions since the last stage. Layers count from 0."""
    stages = circuit.metadata.setdefault("stages", [])
    length = len(circuit) - sum(length for _, length in stages)
    stages.append([f"{name} {layer + 1}" if layer else name, length])


def stage_kind(name: str) -> str:
    """A stage's name without the number of its layer."""
    return name.split()[0]


def repetitions(name: str, count: object, least: int = 1) -> int:
    """Check the setting `name`, which says how often a part of a circuit repeats."""
    number = whole_number(name, count, least)
    if number > _MOST_REPETITIONS:
        raise InputError(f"{name} is {number}, and the limit is {_MOST_REPETITIONS}")
    return number
