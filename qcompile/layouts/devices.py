"""IBM devices as layouts: from a Qiskit `Target`, or from the snapshots that qiskit-ibm-runtime ships."""

import math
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
# What a device may or may not list beside its gates.
DYNAMIC_INSTRUCTIONS = ("reset", "if_else", "for_loop", "while_loop", "switch_case")
_CACHE_FORMAT = (
    2  # Raise it whenever a layout gains a figure, so that entries without it are passed over.
)


def device_name(name: str) -> str:
    """fez, from any of Fez, ibm_fez, fake_fez and FakeFez."""
    return (
        name.strip()
        .lower()
        .removeprefix("ibm_")
        .removeprefix("fake")
        .removeprefix("_")
        .removesuffix("v2")
    )


@cache
def device_names() -> list[str]:
    """Read from the package's folders, since importing it takes seconds."""
    folder = Path(
        str(
            distribution("qiskit-ibm-runtime").locate_file(
                "qiskit_ibm_runtime/fake_provider/backends"
            )
        )
    )
    return sorted({path.parent.name for path in folder.glob("*/conf_*.json")})


def fake_backend(name: str) -> Any:
    module = import_module(f"qiskit_ibm_runtime.fake_provider.backends.{name}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Some say that their figures are not typical.
        return next(value for key, value in vars(module).items() if key.startswith("Fake"))()


@cache
def snapshot(name: str) -> tuple[nx.Graph, float]:
    """A shipped device's layout, and its pause between shots in seconds. Callers must not change the graph."""
    store = Store(cache_folder())
    file = ("devices", f"{name}-{version('qiskit-ibm-runtime')}-format-{_CACHE_FORMAT}.json")
    if not (document := store.find_json(*file)):
        with progress.task(f"Loading the snapshot of {name}"):
            backend = fake_backend(name)
            document = {
                "layout": to_document(backend_layout(backend, name)),
                "rep_delay": rep_delay(backend),
            }
        with suppress(RunError):  # A cache that cannot be written only costs time.
            store.write_json(document, *file)
    return from_document(document["layout"], name), document["rep_delay"]


def rep_delay(backend: Any) -> float:
    return float(getattr(backend.configuration(), "default_rep_delay", None) or 250e-6)


def backend_layout(backend: Any, name: str) -> nx.Graph:
    """The layout of a Qiskit backend, with its calibration and, if it has them, its qubits' positions."""
    graph = target_layout(backend.target, name)
    if "rzz" not in backend.target:
        _add_rzz_figures(graph, _rzz_in_properties(backend))
    coordinates = (
        getattr(backend.configuration(), "coords", None)
        if hasattr(backend, "configuration")
        else None
    )
    if coordinates and len(coordinates) == len(graph):
        nx.set_node_attributes(
            graph, {qubit: [float(x), -float(y)] for qubit, (x, y) in enumerate(coordinates)}, "pos"
        )
    return graph


def _rzz_in_properties(backend: Any) -> dict[tuple[int, ...], dict[str, Any]]:
    """A snapshot's target has no `rzz`, though its properties hold that gate's calibration."""
    properties = backend.properties() if hasattr(backend, "properties") else None
    if properties is None or not any(gate.gate == "rzz" for gate in properties.gates):
        return {}
    found = {}
    for pair, dated in properties.gate_property("rzz").items():
        values = {key: value for key, (value, _) in dated.items()}
        if properties.is_gate_operational("rzz", pair):
            found[pair] = {
                "rzz_error": values.get("gate_error"),
                "rzz_duration": values.get("gate_length"),
            }
        else:
            found[pair] = {"rzz_error": 1.0}
    return found


def _rzz_in_target(target: Any) -> dict[tuple[int, ...], dict[str, Any]]:
    return {
        pair: {
            "rzz_error": getattr(gate, "error", None),
            "rzz_duration": getattr(gate, "duration", None),
        }
        for pair, gate in target.get("rzz", {}).items()
        if pair is not None  # None stands for every pair, with no figures.
    }


def _add_rzz_figures(graph: nx.Graph, calibrated: dict[tuple[int, ...], dict[str, Any]]) -> None:
    """Where some couplers list `rzz`, it is dead on those that do not."""
    if not calibrated:
        return
    for low, high, data in graph.edges(data=True):
        figures = calibrated.get((low, high)) or calibrated.get((high, low)) or {"rzz_error": 1.0}
        data.update({key: float(value) for key, value in figures.items() if value is not None})


def _clock(target: Any) -> dict[str, Any]:
    """A delay that is a whole number of steps keeps the pulses and readouts after it aligned."""
    if not target.dt:
        return {}
    step = math.lcm(target.granularity, target.pulse_alignment, target.acquire_alignment)
    return {"dt": target.dt, "delay_step": step, "shortest_delay": target.min_length}


def target_layout(target: Any, name: str) -> nx.Graph:
    """A qubit that the target cannot drive or read, as happens with a faulty one, is marked dead."""
    entangler = next((gate for gate in TWO_QUBIT_GATES if gate in target), None)
    pulse = next((gate for gate in ("sx", "u2", "u", "rx") if gate in target), None)
    graph = nx.Graph(**_clock(target))
    if entangler:
        graph.graph["unsupported"] = [name for name in DYNAMIC_INSTRUCTIONS if name not in target]
        others = (
            ("rz", "sx", "x", "rx", "rzz")
            if "sx" in target
            else ("u1", "u2", "u3", "u", "rz", "rx")
        )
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
        graph.add_node(
            qubit, **times | figures(pulse, (qubit,)) | figures("measure", (qubit,), "readout_")
        )
        graph.nodes[qubit]["reset_duration"] = figures("reset", (qubit,)).get("duration")
    coupling = (
        target.build_coupling_map(entangler) if entangler or any(target.qargs or ()) else None
    )
    pairs = (
        set(coupling.get_edges())
        if coupling
        else set(nx.complete_graph(len(graph)).to_directed().edges)
    )
    for first, second in sorted(pairs, reverse=True):
        graph.add_edge(
            first,
            second,
            **figures(entangler, (first, second)),
            control=None if (second, first) in pairs else first,
        )
    _add_rzz_figures(graph, _rzz_in_target(target))
    return checked_layout(graph, name)
