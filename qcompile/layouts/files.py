"""Layout files: an edge list, JSON or GraphML."""

import json
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from qcompile.errors import InputError
from qcompile.layouts.graph import COUPLER_KEYS, QUBIT_KEYS, checked_layout, refuse_unknown_keys, require_size
from qcompile.text_files import read_text

_COUPLER = re.compile(
    r"""["(\[]*([0-9]{1,9})"?(?:[\s,;]+|\s*-+\s*)"?([0-9]{1,9})[")\]]*"""
    r"""(?:[\s,;]+"?((?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?)"?)?(?:[\s,;]+"?(link)"?)?[\s,;]*(?:\{\})?""",
    re.IGNORECASE,
)


def read_layout(path: Path) -> nx.Graph:
    text = read_text(path)
    try:
        if path.suffix.lower() == ".json":
            return from_document(json.loads(text), path.name)
        if path.suffix.lower() in (".graphml", ".xml"):
            return checked_layout(_graphml(text), path.name)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError, ParseError, nx.NetworkXError) as error:
        raise InputError(
            f"{path} is not a layout ({type(error).__name__}: {error}): see docs/compiler.md for the formats"
        ) from error
    return checked_layout(_edge_list(path, text), path.name)


def from_document(document: Any, name: str) -> nx.Graph:
    """A list of pairs, or a table of "nodes" and "edges", which networkx's node-link form also is."""
    document = {"edges": document} if isinstance(document, list) else dict(document)
    refuse_unknown_keys(name, document, ("name", "basis", "nodes", "edges", "links", "directed", "multigraph", "graph"))
    graph = nx.Graph(**{key: value for key, value in (document.get("graph", {}) | document).items() if key == "basis"})
    require_size(name, len(document.get("nodes", ())), len(document.get("edges", ())))
    for node in document.get("nodes", ()):
        data = dict(node) if isinstance(node, dict) else {"id": node}
        qubit = data.pop("id")
        refuse_unknown_keys(f"qubit {qubit} of {name}", data, QUBIT_KEYS)
        graph.add_node(qubit, **data)
    # Older networkx calls all edges "links". Beside "edges", they are the links between modules.
    marked = [(edge, {"link": True} if "edges" in document else {}) for edge in document.get("links", ())]
    for edge, mark in [(edge, {}) for edge in document.get("edges", ())] + marked:
        data = (
            dict(edge)
            if isinstance(edge, dict)
            else dict(zip(("source", "target", "error")[: max(2, len(edge))], edge, strict=True))
        )
        ends = data.pop("source"), data.pop("target")
        refuse_unknown_keys(f"coupler {ends[0]}-{ends[1]} of {name}", data, (*COUPLER_KEYS, "weight", "key"))
        graph.add_edge(*ends, **data | mark)
    return checked_layout(graph, name)


def _graphml(text: str) -> nx.Graph:
    graph = nx.parse_graphml(text, node_type=lambda node: int(node.removeprefix("n")))
    for _, data in graph.nodes(data=True):
        if "x" in data and "y" in data:
            data["pos"] = data["x"], data["y"]
    return graph


def _edge_list(path: Path, text: str) -> nx.Graph:
    graph = nx.Graph()
    for number, line in enumerate(text.splitlines(), 1):
        content = line.partition("#")[0].strip()
        if match := len(content) < 200 and _COUPLER.fullmatch(content):
            error = match[3] and float(match[3].replace(",", "."))
            graph.add_edge(int(match[1]), int(match[2]), error=error, link=bool(match[4]) or None)
        elif content.strip(",; \t") and (graph or not re.match(r'"?[^\W\d]', content)):  # Words above are a heading.
            raise InputError(
                f"{path}, line {number}: {content[:40]!r} is not a coupler. Write two qubits, then any error "
                "rate, as in '0 1 0.004'"
            )
    return graph
