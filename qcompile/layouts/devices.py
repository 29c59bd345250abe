"""IBM devices as layouts: from a Qiskit `Target`, or from the snapshots that qiskit-ibm-runtime ships."""

import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

import networkx as nx

from qcompile import progress
from qcompile.errors import RunError
from qcompile.layouts.checks import checked_layout
from qcompile.layouts.files import from_document
from qcompile.layouts.graph import to_document
from qcompile.machine import cache_folder
from qcompile.store.files import Store

TWO_QUBIT_GATES = ("cz", "ecr", "cx")


def device_name(name: str) -> str:
    """torino, from any of Torino, ibm_torino, fake_torino and FakeTorino."""
    return name.strip().lower().removeprefix("ibm_").removeprefix("fake").removeprefix("_").removesuffix("v2")


@cache
def device_names() -> list[str]:
    """Read from the package's folders, since importing it takes seconds."""
    folder = Path(str(distribution("qiskit-ibm-runtime").locate_file("qiskit_ibm_runtime/fake_provider/backends")))
    return sorted({path.parent.name for path in folder.glob("*/conf_*.json")})


def fake_backend(name: str) -> Any:
    module = import_module(f"qiskit_ibm_runtime.fake_provider.backends.{name}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Some say that their figures are not typical.
        return next(value for key, value in vars(module).items() if key.startswith("Fake"))()


@cache
def snapshot(name: str) -> tuple[nx.Graph, float]:
    """A shipped device's layout, and its pause between shots in seconds. Callers must not change the graph."""
    store, file = Store(cache_folder()), ("devices", f"{name}-{version('qiskit-ibm-runtime')}.json")
    if not (document := store.find_json(*file)):
        with progress.task(f"Loading the snapshot of {name}"):
            backend = fake_backend(name)
            document = {"layout": to_document(backend_layout(backend, name)), "rep_delay": rep_delay(backend)}
        with suppress(RunError):  # A cache that cannot be written only costs time.
            store.write_json(document, *file)
    return from_document(document["layout"], name), document["rep_delay"]


def rep_delay(backend: Any) -> float:
    return float(getattr(backend.configuration(), "default_rep_delay", None) or 250e-6)


def backend_layout(backend: Any, name: str) -> nx.Graph:
    graph = target_layout(backend.target, name)
    coordinates = getattr(backend.configuration(), "coords", None) if hasattr(backend, "configuration") else None
    if coordinates and len(coordinates) == len(graph):
        nx.set_node_attributes(graph, {qubit: [float(x), -float(y)] for qubit, (x, y) in enumerate(coordinates)}, "pos")
    return graph


def target_layout(target: Any, name: str) -> nx.Graph:
    """A qubit that the target cannot drive or read, as happens with a faulty one, is marked dead."""
    entangler = next((gate for gate in TWO_QUBIT_GATES if gate in target), None)
    pulse = next((gate for gate in ("sx", "u2", "u", "rx") if gate in target), None)
    graph = nx.Graph()
    if entangler:
        others = ("rz", "sx", "x", "rx", "rzz") if "sx" in target else ("u1", "u2", "u3", "u", "rz", "rx")
        graph.graph["basis"] = [entangler, *(gate for gate in others if gate in target)]

    def figures(gate: str | None, qubits: tuple[int, ...], prefix: str = "") -> dict[str, Any]:
        if gate not in target:
            return {}
        if not target.instruction_supported(gate, qubits):
            return {"error": 1.0}
        found = target[gate].get(qubits)
        return {prefix + key: getattr(found, key, None) for key in ("error", "duration")}

    for qubit in range(target.num_qubits):
        coherence = target.qubit_properties and target.qubit_properties[qubit]
        times = {key: getattr(coherence, key, None) or None for key in ("t1", "t2")}
        graph.add_node(qubit, **times | figures(pulse, (qubit,)) | figures("measure", (qubit,), "readout_"))
    coupling = target.build_coupling_map(entangler) if entangler or any(target.qargs or ()) else None
    pairs = set(coupling.get_edges()) if coupling else set(nx.complete_graph(len(graph)).to_directed().edges)
    for first, second in sorted(pairs, reverse=True):
        graph.add_edge(
            first, second, **figures(entangler, (first, second)), control=None if (second, first) in pairs else first
        )
    return checked_layout(graph, name)
