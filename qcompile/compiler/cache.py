"""Compiled circuits on disk: a QPY file for each, and a JSON file with what is known of it."""

from dataclasses import asdict, dataclass

import networkx as nx
import qiskit
from qiskit import QuantumCircuit

from qcompile import __version__
from qcompile.compiler.check import Verdict
from qcompile.compiler.cost import Cost, modules_of
from qcompile.compiler.tidy import tidied
from qcompile.engine.fingerprint import fingerprint
from qcompile.engine.meaning import NotUnitaryError
from qcompile.engine.rewriting import with_parameters
from qcompile.errors import RunError
from qcompile.layouts.graph import to_document
from qcompile.store.files import Store
from qcompile.store.keys import key_of

_CACHE_FORMAT = 2  # Raise it whenever the same request should compile to other gates.
_FOLDER = "compiled"


@dataclass(frozen=True)
class CheckedCircuit:
    """A compiled circuit that has been through the check, as the cache holds it."""

    circuit: QuantumCircuit
    start: tuple[int, ...]
    end: tuple[int, ...]
    method: str
    cost: Cost
    qiskit: Cost  # of Qiskit's level 3, for comparison
    verdict: Verdict


def cache_key(
    circuit: QuantumCircuit, graph: nx.Graph, basis: tuple[str, ...], effort: str, seed: int
) -> str | None:
    """Return a hash of all that decides the compiled circuit, or None if it cannot be cached."""
    # The conditions of control flow could not be tied to another circuit's registers.
    if circuit.has_control_flow_op():
        return None
    try:
        gates = fingerprint(circuit)
    except NotUnitaryError:
        return None
    angles = []
    for instruction in circuit.data:
        if instruction.is_parameterized():
            angles += [str(value) for value in instruction.params]
    return key_of(
        gates=gates,
        qubits=circuit.num_qubits,
        modules=modules_of(circuit),
        layout=to_document(graph),
        basis=basis,
        angles=angles,
        names=[parameter.name for parameter in circuit.parameters],
        effort=effort,
        seed=seed,
        format=_CACHE_FORMAT,
        versions=[__version__, qiskit.__version__],
    )


def write_cached(cache: Store, key: str, result: CheckedCircuit) -> None:
    """Store a result under its key. Raises `RunError` if the cache cannot be written."""
    cache.write_circuit(result.circuit, _FOLDER, f"{key}.qpy")
    document = {
        "cost": asdict(result.cost),
        "qiskit": asdict(result.qiskit),
        "verdict": asdict(result.verdict),
        "start": result.start,
        "end": result.end,
        "method": result.method,
        "gates": fingerprint(result.circuit),
    }
    cache.write_json(document, _FOLDER, f"{key}.json")


def read_cached(cache: Store, key: str, original: QuantumCircuit) -> CheckedCircuit | None:
    """Return the stored result, with the original's own parameters and registers.

    It is None if there is none, or if the stored circuit is not the one that was checked.
    """
    try:
        document = cache.read_json(_FOLDER, f"{key}.json")
        stored = cache.read_circuit(_FOLDER, f"{key}.qpy")
    except RunError:
        return None
    if fingerprint(stored) != document["gates"]:
        return None
    by_name = {parameter.name: parameter for parameter in original.parameters}
    parameters = [by_name[parameter.name] for parameter in stored.parameters]
    return CheckedCircuit(
        circuit=tidied(with_parameters(stored, parameters), original),
        start=tuple(document["start"]),
        end=tuple(document["end"]),
        method=document["method"],
        cost=Cost(**document["cost"]),
        qiskit=Cost(**document["qiskit"]),
        verdict=Verdict(**document["verdict"]),
    )
