"""Checks a graph that someone gave, and puts it in the form that graph.py describes."""

import math
import re
import unicodedata
from numbers import Integral, Real
from typing import Any

import networkx as nx

from qcompile.errors import InputError, unknown
from qcompile.layouts.graph import links_of

MOST_QUBITS = 2_000
MOST_COUPLERS = 100_000

QUBIT_NUMBERS = (
    "error",
    "duration",
    "readout_error",
    "readout_duration",
    "reset_duration",
    "t1",
    "t2",
)
COUPLER_NUMBERS = ("error", "duration", "rzz_error", "rzz_duration")
GRAPH_KEYS = ("basis", "unsupported", "dt", "delay_step", "shortest_delay")
QUBIT_KEYS = (*QUBIT_NUMBERS, "pos", "module")
COUPLER_KEYS = (*COUPLER_NUMBERS, "link", "control")
# Far above any superconducting chip's figures in seconds, and below those figures in µs or ns.
_LONGEST = {
    "dt": 1e-4,
    "duration": 0.01,
    "rzz_duration": 0.01,
    "readout_duration": 0.1,
    "reset_duration": 0.1,
    "t1": 10,
    "t2": 10,
}
# What a spreadsheet exports for a formula that failed, in any language: #DIV/0!, #NAME?, #¡VALOR!, #N/A, #NV.
SPREADSHEET_ERROR = re.compile(
    r"#(?:[¡¿]?[A-ZÀ-ÞА-Я][A-ZÀ-ÞА-Я0/_.]+[!?]|N/[ABD]|NV|Н/Д|GETTING_DATA)"
)


def require_size(name: object, qubits: int, couplers: int) -> None:
    if qubits > MOST_QUBITS or couplers > MOST_COUPLERS:
        raise InputError(
            f"the layout {name} has {qubits:,} qubits and {couplers:,} couplers, and the limits are {MOST_QUBITS:,} "
            f"and {MOST_COUPLERS:,}"
        )


def checked_layout(given: nx.Graph, name: str) -> nx.Graph:
    """A plain copy in a fixed order, with only the attributes that a layout has."""
    require_size(name, len(given), given.number_of_edges())
    if not len(given):
        raise InputError(f"the layout {name} has no qubits")
    strays = [
        node for node in given if not isinstance(node, Integral) or not 0 <= int(node) < len(given)
    ]
    if set(given) == set(range(1, len(given) + 1)):
        raise InputError(
            f"the layout {name} numbers its qubits from 1 to {len(given)}, and they must start at 0: "
            "subtract 1 from each"
        )
    if strays:
        raise InputError(
            f"the layout {name} has {len(given)} qubits, which must be numbered 0 to {len(given) - 1}, and one is "
            f"{strays[0]!r}: renumber them, as networkx.convert_node_labels_to_integers does"
        )
    graph = nx.Graph(name=name, **_graph_attributes(name, given.graph))
    for qubit in sorted(given):
        graph.add_node(
            int(qubit), **_attributes(f"qubit {qubit} of {name}", given.nodes[qubit], QUBIT_KEYS)
        )
    couplers = {(int(min(ends)), int(max(ends))): data for *ends, data in given.edges(data=True)}
    for (low, high), data in sorted(couplers.items()):
        if low == high:
            raise InputError(
                f"the layout {name} couples qubit {low} to itself: remove that coupler"
            )
        graph.add_edge(
            low, high, **_attributes(f"coupler {low}-{high} of {name}", data, COUPLER_KEYS)
        )
        if graph[low][high].get("control", low) not in (low, high):
            raise InputError(
                f"the control of coupler {low}-{high} of {name} must be one of its two qubits"
            )
    _complete_modules(graph)
    return graph


def refuse_unknown_keys(what: str, data: dict[str, Any], known: tuple[str, ...]) -> None:
    for key in data:
        if key not in known:
            raise InputError(f"{what}: {unknown('key', key, known)}")


def _graph_attributes(name: str, data: dict[str, Any]) -> dict[str, Any]:
    kept = {key: data[key] for key in GRAPH_KEYS if data.get(key) is not None}
    for key, value in kept.items():
        if key in ("basis", "unsupported"):
            kept[key] = value.replace(",", " ").split() if isinstance(value, str) else list(value)
        elif key == "dt":
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                raise InputError(
                    f"the layout {name} has dt {value!r}: give a positive time in seconds"
                )
            kept[key] = float(value)
        elif isinstance(value, Integral) and int(value) > 0:
            kept[key] = int(value)
        else:
            raise InputError(
                f"the layout {name} has {key} {value!r}: give a positive whole number of dt"
            )
    return kept


def _attributes(what: str, data: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    kept = {key: value for key in known if (value := data.get(key)) is not None}
    for key in kept.keys() & {*QUBIT_NUMBERS, *COUPLER_NUMBERS}:
        value, limit = kept[key], 1 if "error" in key else math.inf
        if (
            not isinstance(value, Real)
            or not 0 <= value <= limit
            or value == math.inf
            or (key[0] == "t" and not value)
        ):  # type: ignore[operator]
            raise InputError(
                f"{what} has {key} {value!r}: give "
                f"{'a rate from 0 to 1' if limit == 1 else 'a positive time in seconds'}"
            )
        kept[key] = float(value)
    if kept.get("link", True) not in (True, False):
        raise InputError(f"{what} has link {kept['link']!r}: give true or false")
    if "module" in kept:
        kept["module"] = (
            int(kept["module"]) if isinstance(kept["module"], Integral) else str(kept["module"])
        )
    if "pos" in kept:
        try:
            x, y = map(float, kept["pos"])
        except (TypeError, ValueError):
            x = y = math.nan
        if not math.isfinite(x + y):
            raise InputError(f"{what} has the position {kept['pos']!r}: give two numbers")
        kept["pos"] = [x, y]
    return kept


def _complete_modules(graph: nx.Graph) -> None:
    """Modules show which couplers are links, and links show where the modules are."""
    modules = nx.get_node_attributes(graph, "module")
    if not modules and links_of(graph):
        pieces = nx.connected_components(nx.restricted_view(graph, [], links_of(graph)))
        modules = {qubit: number for number, piece in enumerate(pieces) for qubit in piece}
        nx.set_node_attributes(graph, modules, "module")
    if modules and len(modules) < len(graph):
        raise InputError(
            f"qubit {min(set(graph) - set(modules))} of {graph.name} has no module, and others have: give each one"
        )
    for low, high, data in graph.edges(data=True):
        if modules and modules[low] != modules[high]:
            data.setdefault("link", True)


def require_seconds(what: str, kind: str, value: float) -> None:
    """`kind` is the attribute that the time is for."""
    if value > _LONGEST[kind]:
        example = "180e-6 for 180 µs" if kind in ("t1", "t2") else "68e-9 for 68 ns"
        raise InputError(
            f"{what} is {value:g}, over the limit of {_LONGEST[kind]:g}: times are in seconds, so write {example}"
        )


def without_slips(graph: nx.Graph) -> nx.Graph:
    """The layout itself, unless its times or its modules' names look mistyped.

    This is apart from `checked_layout`, which a stored calibration also passes: a record must open whatever it holds.
    """
    _require_times_in_seconds(graph)
    _require_one_name_a_module(graph)
    return graph


def _require_times_in_seconds(graph: nx.Graph) -> None:
    parts = [("the clock", graph.graph)]
    parts += [(f"qubit {qubit}", data) for qubit, data in graph.nodes(data=True)]
    parts += [(f"coupler {low}-{high}", data) for low, high, data in graph.edges(data=True)]
    for part, data in parts:
        for kind in filter(data.__contains__, _LONGEST):
            require_seconds(f"the {kind} of {part} of {graph.name}", kind, data[kind])


def _require_one_name_a_module(graph: nx.Graph) -> None:
    """Two spellings would make two modules, and every coupler between them a link."""
    first_spellings: dict[str, tuple[int, int | str]] = {}
    for qubit, module in nx.get_node_attributes(graph, "module").items():
        plain = _plain_name(module)
        if plain in ("", "nan") or SPREADSHEET_ERROR.fullmatch(str(module).strip()):
            raise InputError(
                f"qubit {qubit} of {graph.name} has the module {module!r}, which is no name: give it one"
            )
        first_qubit, first_spelling = first_spellings.setdefault(plain, (qubit, module))
        if module != first_spelling:
            raise InputError(
                f"qubit {first_qubit} of {graph.name} has the module {first_spelling!r}, and qubit {qubit} has "
                f"{module!r}: spell them alike if they are one module, or else rename one"
            )


def _plain_name(module: int | str) -> str:
    """Without case or padding, and with 1, "01" and 1.0 alike."""
    text = " ".join(unicodedata.normalize("NFKC", str(module)).casefold().split())
    whole_number = re.fullmatch(r"0*([0-9]+)(?:\.0)?", text)
    return whole_number[1] if whole_number else text


def add_coupler(graph: nx.Graph, first: Any, second: Any, data: dict[str, Any], place: str) -> None:
    """A file may list a coupler twice, as for each direction, but not with different values."""
    given = {key: data[key] for key in COUPLER_KEYS if data.get(key) is not None}
    earlier = graph.get_edge_data(first, second, {})
    for key, value in given.items():
        if key in earlier and earlier[key] != value:
            raise InputError(
                f"{place}: coupler {first}-{second} has {key} {value!r} here, and {earlier[key]!r} above. A coupler "
                "has one value for both directions: keep one"
            )
    graph.add_edge(first, second, **given)
