"""Checks a graph that someone gave, and puts it in the form that `layouts.graph` describes."""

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

_QUBIT_FIGURES = (
    "error",
    "duration",
    "readout_error",
    "readout_duration",
    "reset_duration",
    "t1",
    "t2",
)
_COUPLER_FIGURES = ("error", "duration", "rzz_error", "rzz_duration")
_FIGURES = {*_QUBIT_FIGURES, *_COUPLER_FIGURES}
_RELAXATION_TIMES = ("t1", "t2")

# The attributes that a layout, a qubit and a coupler may have.
GRAPH_KEYS = ("basis", "unsupported", "dt", "delay_step", "shortest_delay")
QUBIT_KEYS = (*_QUBIT_FIGURES, "pos", "module")
COUPLER_KEYS = (*_COUPLER_FIGURES, "link", "control")

# Far above any superconducting chip's figures in seconds, and below those figures in µs or ns.
_LONGEST_SECONDS = {
    "dt": 1e-4,
    "duration": 0.01,
    "rzz_duration": 0.01,
    "readout_duration": 0.1,
    "reset_duration": 0.1,
    "t1": 10,
    "t2": 10,
}

# What a spreadsheet exports for a formula that failed, in any language: #DIV/0!, #NAME?, #¡VALOR!,
# #N/A, #NV.
SPREADSHEET_ERROR = re.compile(
    r"#(?:[¡¿]?[A-ZÀ-ÞА-Я][A-ZÀ-ÞА-Я0/_.]+[!?]|N/[ABD]|NV|Н/Д|GETTING_DATA)"
)


def checked_layout(given: nx.Graph, name: str) -> nx.Graph:
    """Return a plain copy of a graph, in a fixed order, with only the attributes of a layout.

    Parameters
    ----------
    given
        Any networkx graph. It is not changed.
    name
        The layout's name, which messages use too.

    Raises
    ------
    InputError
        If the graph is empty or too large, its qubits are not numbered from 0, or an attribute has
        an impossible value.
    """
    require_size(name, len(given), given.number_of_edges())
    _require_numbers_from_zero(given, name)

    graph = nx.Graph(name=name, **_graph_attributes(name, given.graph))
    for qubit in sorted(given):
        attributes = _part_attributes(f"qubit {qubit} of {name}", given.nodes[qubit], QUBIT_KEYS)
        graph.add_node(int(qubit), **attributes)

    couplers = {(int(min(ends)), int(max(ends))): data for *ends, data in given.edges(data=True)}
    for (low, high), data in sorted(couplers.items()):
        graph.add_edge(low, high, **_coupler_attributes(name, low, high, data))

    _complete_modules_and_links(graph)
    return graph


def require_size(name: object, qubits: int, couplers: int) -> None:
    """Raise `InputError` if the layout called `name` has too many qubits or couplers."""
    if qubits > MOST_QUBITS or couplers > MOST_COUPLERS:
        raise InputError(
            f"the layout {name} has {qubits:,} qubits and {couplers:,} couplers, "
            f"and the limits are {MOST_QUBITS:,} and {MOST_COUPLERS:,}"
        )


def refuse_unknown_keys(what: str, data: dict[str, Any], known: tuple[str, ...]) -> None:
    """Raise `InputError` if `data` has a key that is not known. The message starts with `what`."""
    for key in data:
        if key not in known:
            raise InputError(f"{what}: {unknown('key', key, known)}")


def add_coupler(graph: nx.Graph, first: Any, second: Any, data: dict[str, Any], place: str) -> None:
    """Add a coupler from a file to the graph, with the attributes in `data` that a coupler has.

    A file may list a coupler twice, as for each direction, but not with different values.

    Raises
    ------
    InputError
        If a value differs from an earlier one. The message starts with `place`.
    """
    given = _known_values(data, COUPLER_KEYS)
    earlier = graph.get_edge_data(first, second, {})
    for key, value in given.items():
        if key in earlier and earlier[key] != value:
            raise InputError(
                f"{place}: coupler {first}-{second} has {key} {value!r} here, and "
                f"{earlier[key]!r} above. A coupler has one value for both directions: keep one"
            )
    graph.add_edge(first, second, **given)


def refuse_likely_typos(graph: nx.Graph) -> None:
    """Raise `InputError` if a layout's times or its modules' names look mistyped.

    This is apart from `checked_layout`, which a stored calibration also passes: a record must open
    whatever it holds.
    """
    _require_times_in_seconds(graph)
    _require_one_spelling_per_module(graph)


def require_seconds(what: str, kind: str, value: float) -> None:
    """Raise `InputError` if a time is so long that it must be in another unit than seconds.

    Parameters
    ----------
    what
        The words for this time in the message.
    kind
        The attribute that the time is for, such as "t1" or "duration".
    value
        The time.
    """
    limit = _LONGEST_SECONDS[kind]
    if value > limit:
        example = "180e-6 for 180 µs" if kind in _RELAXATION_TIMES else "68e-9 for 68 ns"
        raise InputError(
            f"{what} is {value:g}, over the limit of {limit:g}: "
            f"times are in seconds, so write {example}"
        )


def _require_numbers_from_zero(given: nx.Graph, name: str) -> None:
    qubits = len(given)
    if not qubits:
        raise InputError(f"the layout {name} has no qubits")
    if set(given) == set(range(1, qubits + 1)):
        raise InputError(
            f"the layout {name} numbers its qubits from 1 to {qubits}, and they must start at 0: "
            "subtract 1 from each"
        )
    for node in given:
        if not isinstance(node, Integral) or not 0 <= int(node) < qubits:
            raise InputError(
                f"the layout {name} has {qubits} qubits, which must be numbered 0 to {qubits - 1}, "
                f"and one is {node!r}: renumber them, as networkx.convert_node_labels_to_integers "
                "does"
            )


def _known_values(data: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    """Return the known attributes that have a value, in the order of `known`."""
    return {key: data[key] for key in known if data.get(key) is not None}


def _graph_attributes(name: str, data: dict[str, Any]) -> dict[str, Any]:
    """Return the checked attributes of the layout as a whole."""
    attributes = _known_values(data, GRAPH_KEYS)
    for key, value in attributes.items():
        if key in ("basis", "unsupported"):
            attributes[key] = _instruction_names(value)
        elif key == "dt":
            attributes[key] = _checked_dt(name, value)
        else:
            attributes[key] = _checked_ticks(name, key, value)
    return attributes


def _instruction_names(value: Any) -> list[str]:
    """Return names that were given as a list, or as text with commas or spaces between them."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return list(value)


def _checked_dt(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"the layout {name} has dt {value!r}: give a positive time in seconds")
    return float(value)


def _checked_ticks(name: str, key: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) <= 0:
        raise InputError(
            f"the layout {name} has {key} {value!r}: give a positive whole number of dt"
        )
    return int(value)


def _coupler_attributes(name: str, low: int, high: int, data: dict[str, Any]) -> dict[str, Any]:
    """Return the checked attributes of the coupler between two qubits of the layout `name`."""
    if low == high:
        raise InputError(f"the layout {name} couples qubit {low} to itself: remove that coupler")
    coupler = f"coupler {low}-{high} of {name}"
    attributes = _part_attributes(coupler, data, COUPLER_KEYS)
    if "control" in attributes and attributes["control"] not in (low, high):
        raise InputError(f"the control of {coupler} must be one of its two qubits")
    return attributes


def _part_attributes(what: str, data: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    """Return the checked attributes of a qubit or coupler, which messages call `what`."""
    attributes = _known_values(data, known)
    for key, value in attributes.items():
        if key in _FIGURES:
            attributes[key] = _checked_figure(what, key, value)
        elif key == "pos":
            attributes[key] = _checked_position(what, value)
        elif key == "module":
            attributes[key] = int(value) if isinstance(value, Integral) else str(value)
        elif key == "link" and value not in (True, False):
            raise InputError(f"{what} has link {value!r}: give true or false")
    return attributes


def _checked_figure(what: str, key: str, value: Any) -> float:
    """Return an error rate or a time as a float. A duration may be 0, and t1 or t2 may not."""
    is_number = isinstance(value, Real)
    is_rate = key.endswith("error")
    if is_rate:
        is_valid = is_number and 0 <= value <= 1
    elif key in _RELAXATION_TIMES:
        is_valid = is_number and 0 < value < math.inf
    else:
        is_valid = is_number and 0 <= value < math.inf
    if not is_valid:
        wanted = "a rate from 0 to 1" if is_rate else "a positive time in seconds"
        raise InputError(f"{what} has {key} {value!r}: give {wanted}")
    return float(value)


def _checked_position(what: str, position: Any) -> list[float]:
    try:
        x, y = map(float, position)
    except TypeError, ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise InputError(f"{what} has the position {position!r}: give two numbers")
    return [x, y]


def _complete_modules_and_links(graph: nx.Graph) -> None:
    """Fill in what is implied: modules show which couplers are links, and links show modules."""
    modules = nx.get_node_attributes(graph, "module")
    if not modules:
        modules = _modules_between_links(graph)
        nx.set_node_attributes(graph, modules, "module")
    if not modules:
        return

    if len(modules) < len(graph):
        left_out = min(set(graph) - set(modules))
        raise InputError(
            f"qubit {left_out} of {graph.name} has no module, and others have: give each one"
        )
    for low, high, data in graph.edges(data=True):
        if modules[low] != modules[high]:
            data.setdefault("link", True)


def _modules_between_links(graph: nx.Graph) -> dict[int, int]:
    """Give each qubit the number of its piece once the links are cut, if there are any links."""
    links = links_of(graph)
    if not links:
        return {}
    without_links = nx.restricted_view(graph, nodes=[], edges=links)
    modules = {}
    for number, piece in enumerate(nx.connected_components(without_links)):
        modules.update(dict.fromkeys(piece, number))
    return modules


def _require_times_in_seconds(graph: nx.Graph) -> None:
    parts = [("the clock", graph.graph)]
    parts += [(f"qubit {qubit}", data) for qubit, data in graph.nodes(data=True)]
    parts += [(f"coupler {low}-{high}", data) for low, high, data in graph.edges(data=True)]
    for part, data in parts:
        for kind in _LONGEST_SECONDS:
            if kind in data:
                require_seconds(f"the {kind} of {part} of {graph.name}", kind, data[kind])


def _require_one_spelling_per_module(graph: nx.Graph) -> None:
    """Refuse two spellings, which would make two modules, and links of the couplers between."""
    first_spellings: dict[str, tuple[int, int | str]] = {}
    for qubit, module in nx.get_node_attributes(graph, "module").items():
        plain = _plain_name(module)
        if plain in ("", "nan") or SPREADSHEET_ERROR.fullmatch(str(module).strip()):
            raise InputError(
                f"qubit {qubit} of {graph.name} has the module {module!r}, which is no name: "
                "give it one"
            )
        first_qubit, first_spelling = first_spellings.setdefault(plain, (qubit, module))
        if module != first_spelling:
            raise InputError(
                f"qubit {first_qubit} of {graph.name} has the module {first_spelling!r}, and qubit "
                f"{qubit} has {module!r}: spell them alike if they are one module, or else rename "
                "one"
            )


def _plain_name(module: int | str) -> str:
    """Return a module's name without case or padding, and with 1, "01" and 1.0 alike."""
    folded = unicodedata.normalize("NFKC", str(module)).casefold()
    text = " ".join(folded.split())
    whole_number = re.fullmatch(r"0*([0-9]+)(?:\.0)?", text)
    return whole_number[1] if whole_number else text
