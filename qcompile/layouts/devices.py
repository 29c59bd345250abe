"""IBM devices as layouts: from a Qiskit backend or target, or from qiskit-ibm-runtime's snapshots.

A snapshot is the calibration of a device on one day, which that package ships as a fake backend.
"""

import math
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx

from qcompile import progress
from qcompile.errors import RunError
from qcompile.layouts.checks import checked_layout
from qcompile.layouts.files import from_document
from qcompile.layouts.graph import DEAD_ERROR, to_document
from qcompile.machine import cache_folder
from qcompile.store.files import Store

# Of each of these two lists, a device's figures are those of the first gate that it has.
TWO_QUBIT_GATES = ("cz", "ecr", "cx")
_ONE_QUBIT_GATES = ("sx", "u2", "u", "rx")

# The seconds between shots on a device that does not say.
USUAL_REP_DELAY = 250e-6

# What a device may or may not list beside its gates.
_DYNAMIC_INSTRUCTIONS = ("reset", "if_else", "for_loop", "while_loop", "switch_case")

# Raise it whenever a layout gains a figure, so that cached snapshots without it are passed over.
_CACHE_FORMAT = 2

# The attributes "rzz_error" and "rzz_duration" of each pair of qubits that lists the gate.
_RzzFigures = dict[tuple[int, ...], dict[str, float | None]]


class Snapshot(NamedTuple):
    """A device's layout with its calibration, and its pause between shots in seconds."""

    layout: nx.Graph
    rep_delay: float


def device_name(name: str) -> str:
    """Return a device's short name: "fez" for any of Fez, ibm_fez, fake_fez and FakeFez."""
    short = name.strip().lower()
    for prefix in "ibm_", "fake", "_":
        short = short.removeprefix(prefix)
    return short.removesuffix("v2")


@cache
def device_names() -> list[str]:
    """Return the sorted short names of the devices that have a snapshot."""
    # They are read from the package's folders, since importing it takes seconds.
    package = distribution("qiskit-ibm-runtime")
    folder = Path(str(package.locate_file("qiskit_ibm_runtime/fake_provider/backends")))
    return sorted({path.parent.name for path in folder.glob("*/conf_*.json")})


def fake_backend(name: str) -> Any:
    """Return qiskit-ibm-runtime's fake backend for the device with this short name."""
    module = import_module(f"qiskit_ibm_runtime.fake_provider.backends.{name}")
    backend_type = next(value for key, value in vars(module).items() if key.startswith("Fake"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Some say that their figures are not typical.
        return backend_type()


@cache
def snapshot(name: str) -> Snapshot:
    """Return the snapshot of the device with this short name, from a cache on disk if it is there.

    Callers share the graph, and must not change it.
    """
    store = Store(cache_folder())
    file = ("devices", f"{name}-{version('qiskit-ibm-runtime')}-format-{_CACHE_FORMAT}.json")
    document = store.find_json(*file)
    if not document:
        with progress.task(f"Loading the snapshot of {name}"):
            backend = fake_backend(name)
            document = {
                "layout": to_document(backend_layout(backend, name)),
                "rep_delay": rep_delay(backend),
            }
        with suppress(RunError):  # A cache that cannot be written only costs time.
            store.write_json(document, *file)
    return Snapshot(from_document(document["layout"], name), document["rep_delay"])


def rep_delay(backend: Any) -> float:
    """Return the seconds that a Qiskit backend pauses between shots by default."""
    delay = getattr(backend.configuration(), "default_rep_delay", None)
    return float(delay or USUAL_REP_DELAY)


def backend_layout(backend: Any, name: str) -> nx.Graph:
    """Return the layout of a Qiskit backend, with its calibration and any positions of qubits."""
    graph = target_layout(backend.target, name)
    if "rzz" not in backend.target:
        _add_rzz_figures(graph, _rzz_in_properties(backend))

    configuration = backend.configuration() if hasattr(backend, "configuration") else None
    coordinates = getattr(configuration, "coords", None)
    if coordinates and len(coordinates) == len(graph):
        for qubit, (column, row) in enumerate(coordinates):
            graph.nodes[qubit]["pos"] = [float(column), -float(row)]
    return graph


def target_layout(target: Any, name: str) -> nx.Graph:
    """Return the layout of a Qiskit `Target`, with its calibration.

    A qubit that the target cannot drive or read, as happens with a faulty one, is marked dead.
    """
    two_qubit_gate = _first_listed(target, TWO_QUBIT_GATES)
    one_qubit_gate = _first_listed(target, _ONE_QUBIT_GATES)

    graph = nx.Graph(**_clock(target))
    if two_qubit_gate:
        graph.graph["unsupported"] = [item for item in _DYNAMIC_INSTRUCTIONS if item not in target]
        graph.graph["basis"] = _basis(target, two_qubit_gate)

    for qubit in range(target.num_qubits):
        graph.add_node(qubit, **_qubit_figures(target, qubit, one_qubit_gate))

    pairs = _directed_pairs(target, two_qubit_gate)
    # Where both directions are listed, the one from the lower qubit comes last and so counts.
    for first, second in sorted(pairs, reverse=True):
        figures = _instruction_figures(target, two_qubit_gate, (first, second))
        runs_both_ways = (second, first) in pairs
        graph.add_edge(first, second, **figures, control=None if runs_both_ways else first)
    _add_rzz_figures(graph, _rzz_in_target(target))
    return checked_layout(graph, name)


def _first_listed(target: Any, gates: tuple[str, ...]) -> str | None:
    """Return the first of the gates that the target has, if any."""
    return next((gate for gate in gates if gate in target), None)


def _clock(target: Any) -> dict[str, Any]:
    """Return the layout's attributes that say which delays the device can run."""
    if not target.dt:
        return {}
    # A delay that is a whole number of steps keeps the pulses and measurements after it aligned.
    step = math.lcm(target.granularity, target.pulse_alignment, target.acquire_alignment)
    return {"dt": target.dt, "delay_step": step, "shortest_delay": target.min_length}


def _basis(target: Any, two_qubit_gate: str) -> list[str]:
    """Return the gates of the target that circuits are compiled to."""
    if "sx" in target:
        candidates = ["rz", "sx", "x", "rx", "rzz"]
    else:
        candidates = ["u1", "u2", "u3", "u", "rz", "rx"]
    return [two_qubit_gate, *(gate for gate in candidates if gate in target)]


def _directed_pairs(target: Any, two_qubit_gate: str | None) -> set[tuple[int, int]]:
    """Return each control and target of the gate. A target with no coupling map allows all."""
    if two_qubit_gate or any(target.qargs or ()):
        coupling = target.build_coupling_map(two_qubit_gate)
        if coupling:
            return set(coupling.get_edges())
    return set(nx.complete_graph(target.num_qubits).to_directed().edges)


def _qubit_figures(target: Any, qubit: int, one_qubit_gate: str | None) -> dict[str, float | None]:
    """Return a qubit's attributes, with None for each figure that the target lacks."""
    properties = target.qubit_properties[qubit] if target.qubit_properties else None
    reset = _instruction_figures(target, "reset", (qubit,))
    return {
        "t1": getattr(properties, "t1", None) or None,
        "t2": getattr(properties, "t2", None) or None,
        **_instruction_figures(target, one_qubit_gate, (qubit,)),
        **_instruction_figures(target, "measure", (qubit,), prefix="readout_"),
        "reset_duration": reset.get("duration"),
    }


def _instruction_figures(
    target: Any, instruction: str | None, qubits: tuple[int, ...], prefix: str = ""
) -> dict[str, float | None]:
    """Return an instruction's error and duration on the qubits, under keys with this prefix.

    If the target has the instruction only on other qubits, these ones are dead.
    """
    if instruction not in target:
        return {}
    if not target.instruction_supported(instruction, qubits):
        return {"error": DEAD_ERROR}
    return _error_and_duration(target[instruction].get(qubits), prefix)


def _error_and_duration(properties: Any, prefix: str) -> dict[str, float | None]:
    """Return the figures of a Qiskit `InstructionProperties`, which may itself be None."""
    return {prefix + key: getattr(properties, key, None) for key in ("error", "duration")}


def _rzz_in_target(target: Any) -> _RzzFigures:
    return {
        pair: _error_and_duration(properties, prefix="rzz_")
        for pair, properties in target.get("rzz", {}).items()
        if pair is not None  # None stands for every pair, with no figures.
    }


def _rzz_in_properties(backend: Any) -> _RzzFigures:
    """Read the calibration of `rzz` from a snapshot's properties, as its target lacks the gate."""
    properties = backend.properties() if hasattr(backend, "properties") else None
    if properties is None or not any(gate.gate == "rzz" for gate in properties.gates):
        return {}

    figures: _RzzFigures = {}
    for pair, dated_values in properties.gate_property("rzz").items():
        values = {key: value for key, (value, _date) in dated_values.items()}
        if properties.is_gate_operational("rzz", pair):
            figures[pair] = {
                "rzz_error": values.get("gate_error"),
                "rzz_duration": values.get("gate_length"),
            }
        else:
            figures[pair] = {"rzz_error": DEAD_ERROR}
    return figures


def _add_rzz_figures(graph: nx.Graph, calibrated: _RzzFigures) -> None:
    """Give the couplers their figures for `rzz`. If only some list it, it is dead on the rest."""
    if not calibrated:
        return
    for low, high, data in graph.edges(data=True):
        figures = calibrated.get((low, high)) or calibrated.get((high, low))
        if not figures:
            figures = {"rzz_error": DEAD_ERROR}
        data.update({key: float(value) for key, value in figures.items() if value is not None})
