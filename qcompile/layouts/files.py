"""Reads layout files: an edge list, JSON or GraphML."""

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from qcompile.errors import InputError
from qcompile.layouts.checks import (
    COUPLER_KEYS,
    GRAPH_KEYS,
    QUBIT_KEYS,
    add_coupler,
    checked_layout,
    refuse_unknown_keys,
    require_size,
)
from qcompile.layouts.edge_list import read_edge_list
from qcompile.text_files import read_text

# Beside a layout's own keys, these allow those that networkx's node-link form has.
_DOCUMENT_KEYS = ("name", *GRAPH_KEYS, "nodes", "edges", "links", "directed", "multigraph", "graph")
_EDGE_KEYS = (*COUPLER_KEYS, "weight", "key")

# What reading JSON or GraphML of the wrong shape may raise.
_PARSING_ERRORS = (ValueError, TypeError, KeyError, RecursionError, ParseError, nx.NetworkXError)


def read_layout(path: Path) -> nx.Graph:
    """Read a layout from JSON or GraphML if the file's suffix says so, or else from an edge list.

    Raises
    ------
    InputError
        If the file cannot be read, or is not a layout.
    """
    text = read_text(path)
    suffix = path.suffix.lower()
    try:
        if suffix == ".json":
            return from_document(json.loads(text), path.name)
        if suffix in (".graphml", ".xml"):
            return checked_layout(_read_graphml(text, path.name), path.name)
    except InputError:  # It is a ValueError too, but has a better message.
        raise
    except _PARSING_ERRORS as error:
        raise InputError(
            f"{path} is not a layout ({type(error).__name__}: {error}): "
            "see docs/compiler.md for the formats"
        ) from error
    return checked_layout(read_edge_list(path, text), path.name)


def from_document(document: Any, name: str) -> nx.Graph:
    """Build a checked layout from parsed JSON. This undoes `layouts.graph.to_document`.

    Parameters
    ----------
    document
        A list of pairs of qubits, or a table of "nodes" and "edges", as networkx's node-link form
        also is.
    name
        The layout's name, which messages use too.
    """
    document = {"edges": document} if isinstance(document, list) else dict(document)
    refuse_unknown_keys(name, document, _DOCUMENT_KEYS)
    attributes = document.get("graph", {}) | document
    graph = nx.Graph(**{key: attributes[key] for key in GRAPH_KEYS if key in attributes})

    nodes = document.get("nodes", ())
    require_size(name, len(nodes), len(document.get("edges", ())))
    _add_nodes(graph, nodes, name)
    _add_edges(graph, document, name)
    return checked_layout(graph, name)


def _add_nodes(graph: nx.Graph, nodes: Any, name: str) -> None:
    """Add qubits, each of which is a number or a table with an "id"."""
    for node in nodes:
        data = dict(node) if isinstance(node, dict) else {"id": node}
        qubit = data.pop("id")
        refuse_unknown_keys(f"qubit {qubit} of {name}", data, QUBIT_KEYS)
        graph.add_node(qubit, **data)


def _add_edges(graph: nx.Graph, document: dict[str, Any], name: str) -> None:
    """Add the document's couplers. If it declares qubits, the couplers may name no others."""
    # Older networkx calls all edges "links". Beside "edges", they are the links between modules.
    links_join_modules = "edges" in document
    edges = [(edge, False) for edge in document.get("edges", ())]
    edges += [(edge, links_join_modules) for edge in document.get("links", ())]

    declared = set(graph)
    for number, (edge, is_link) in enumerate(edges, start=1):
        data = _edge_as_table(edge)
        source = data.pop("source")
        target = data.pop("target")
        coupler = f"coupler {source}-{target}"
        place = f"{name}, edge {number}"

        refuse_unknown_keys(f"{coupler} of {name}", data, _EDGE_KEYS)
        undeclared = [end for end in (source, target) if declared and end not in declared]
        if undeclared:
            raise InputError(
                f"{place}: {coupler} names qubit {undeclared[0]!r}, which is not among "
                'the "nodes": add it there, or correct the edge'
            )
        if is_link:
            data["link"] = True
        add_coupler(graph, source, target, data, place)


def _edge_as_table(edge: Any) -> dict[str, Any]:
    """Return a new table for an edge that is one, or is a list of two qubits and any error."""
    if isinstance(edge, dict):
        return dict(edge)
    keys = ["source", "target"]
    if len(edge) > len(keys):
        keys.append("error")
    return dict(zip(keys, edge, strict=True))


def _read_graphml(text: str, name: str) -> nx.Graph:
    given = nx.parse_graphml(text, node_type=_qubit_of_node_id)

    # Editors add attributes of their own, so unknown ones are passed over. "Module" or "T1" must
    # not be among those.
    for data in (given.graph, *given.nodes.values(), *given.edges.values()):
        for key in list(data):
            data.setdefault(key.strip().lower(), data[key])

    graph = nx.Graph(nx.create_empty_copy(given))
    for data in graph.nodes.values():
        if "x" in data and "y" in data:
            data["pos"] = (data["x"], data["y"])
    for first, second, data in given.edges(data=True):
        add_coupler(graph, first, second, data, name)
    return graph


def _qubit_of_node_id(node_id: str) -> int:
    """Return 3 for "3", and for "n3", as editors write it."""
    return int(node_id.removeprefix("n"))
