"""Layout files: an edge list, JSON or GraphML."""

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


def read_layout(path: Path) -> nx.Graph:
    text = read_text(path)
    try:
        if path.suffix.lower() == ".json":
            return from_document(json.loads(text), path.name)
        if path.suffix.lower() in (".graphml", ".xml"):
            return checked_layout(_graphml(text, path.name), path.name)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError, ParseError, nx.NetworkXError) as error:
        raise InputError(
            f"{path} is not a layout ({type(error).__name__}: {error}): see docs/compiler.md for the formats"
        ) from error
    return checked_layout(read_edge_list(path, text), path.name)


def from_document(document: Any, name: str) -> nx.Graph:
    """A list of pairs, or a table of "nodes" and "edges", which networkx's node-link form also is."""
    document = {"edges": document} if isinstance(document, list) else dict(document)
    refuse_unknown_keys(
        name,
        document,
        ("name", *GRAPH_KEYS, "nodes", "edges", "links", "directed", "multigraph", "graph"),
    )
    attributes = document.get("graph", {}) | document
    graph = nx.Graph(**{key: attributes[key] for key in GRAPH_KEYS if key in attributes})
    require_size(name, len(document.get("nodes", ())), len(document.get("edges", ())))
    for node in document.get("nodes", ()):
        data = dict(node) if isinstance(node, dict) else {"id": node}
        qubit = data.pop("id")
        refuse_unknown_keys(f"qubit {qubit} of {name}", data, QUBIT_KEYS)
        graph.add_node(qubit, **data)
    # Older networkx calls all edges "links". Beside "edges", they are the links between modules.
    marked = [
        (edge, {"link": True} if "edges" in document else {}) for edge in document.get("links", ())
    ]
    declared = set(graph)
    for number, (edge, mark) in enumerate(
        [(edge, {}) for edge in document.get("edges", ())] + marked, 1
    ):
        data = (
            dict(edge)
            if isinstance(edge, dict)
            else dict(zip(("source", "target", "error")[: max(2, len(edge))], edge, strict=True))
        )
        ends = data.pop("source"), data.pop("target")
        refuse_unknown_keys(
            f"coupler {ends[0]}-{ends[1]} of {name}", data, (*COUPLER_KEYS, "weight", "key")
        )
        if declared and (strays := [end for end in ends if end not in declared]):
            raise InputError(
                f"{name}, edge {number}: coupler {ends[0]}-{ends[1]} names qubit {strays[0]!r}, which is not among "
                'the "nodes": add it there, or correct the edge'
            )
        add_coupler(graph, *ends, data | mark, f"{name}, edge {number}")
    return checked_layout(graph, name)


def _graphml(text: str, name: str) -> nx.Graph:
    given = nx.parse_graphml(text, node_type=lambda node: int(node.removeprefix("n")))
    # Editors add attributes of their own, so unknown ones are passed over, and "Module" or "T1" must not be.
    for data in (given.graph, *given.nodes.values(), *given.edges.values()):
        for key in list(data):
            data.setdefault(key.strip().lower(), data[key])
    graph = nx.Graph(nx.create_empty_copy(given))
    for _, data in graph.nodes(data=True):
        if "x" in data and "y" in data:
            data["pos"] = data["x"], data["y"]
    for first, second, data in given.edges(data=True):
        add_coupler(graph, first, second, data, name)
    return graph
