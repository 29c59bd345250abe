"""Slips in layout files that would otherwise give another chip than the one that was meant."""

import json
from pathlib import Path

import networkx as nx
import pytest

from qcompile import InputError, load_layout


def from_text(text, name="chip.csv"):
    Path(name).write_text(text, "utf-8")
    return load_layout(name)


def with_modules(modules, name):
    graph = nx.path_graph(len(modules))
    nx.set_node_attributes(graph, dict(enumerate(modules)), "module")
    if name.endswith(".graphml"):
        return from_text("\n".join(nx.generate_graphml(graph)), name)
    nodes = [{"id": qubit, "module": module} for qubit, module in enumerate(modules)]
    return from_text(json.dumps({"nodes": nodes, "edges": list(graph.edges)}), name)


@pytest.mark.parametrize(
    "error", ["#DIV/0!", "#N/A", "#VALUE!", "#REF!", "#NAME?", "#WERT!", "#¡VALOR!", "#####"]
)
@pytest.mark.parametrize("row", ["1,2,{}", "1;2;{};link", "1\t2\t{}", '1,2,"{}"', "1, 2, {}"])
def test_a_spreadsheets_error_is_no_comment(row, error):
    with pytest.raises(InputError, match=r"line 2: .* has the spreadsheet error"):
        from_text(f"0,1,0.01\n{row.format(error)}\n")


@pytest.mark.parametrize(
    "row", ["#REF!,2,0.01", "1 2 #DIV/0!", "1,2,#DIV/0! # from the fit", "1,2,#DIV/0! link"]
)
def test_a_spreadsheets_error_in_other_places(row):
    with pytest.raises(InputError, match="spreadsheet error"):
        from_text(f"0,1,0.01\n{row}\n")


@pytest.mark.parametrize(
    "comment",
    ["# was #DIV/0!", "#note", "#TODO", "#TODO!", "#CHECK?", "#NB! measured twice", "####"],
)
def test_comments_stay_comments(comment):
    graph = from_text(f"{comment}\n0 1 0.01 {comment}\n1 2 0.02\n")
    assert nx.get_edge_attributes(graph, "error") == {(0, 1): 0.01, (1, 2): 0.02}


@pytest.mark.parametrize("name", ["chip.json", "chip.graphml"])
@pytest.mark.parametrize(("first", "second"), [("A", "a"), ("left", "left "), ("1", "01")])
def test_a_module_spelled_two_ways_is_refused_with_both(name, first, second):
    with pytest.raises(InputError, match=f"qubit 0 .* '{first}', and qubit 1 has '{second}'"):
        with_modules([first, second, "B", "B"], name)


@pytest.mark.parametrize("module", ["", "#N/A"])
def test_a_module_needs_a_name(module):
    with pytest.raises(InputError, match=r"qubit 1 .* which is no name"):
        with_modules(["A", module], "chip.json")


def test_distinct_modules_are_kept():
    graph = with_modules(["A", "A", "b", "b"], "chip.json")
    assert nx.get_node_attributes(graph, "module") == {0: "A", 1: "A", 2: "b", 3: "b"}


def test_graphml_attributes_are_read_in_any_case():
    given = nx.path_graph(2)
    given.nodes[0]["T1"] = 1e-4
    given.edges[0, 1]["Error"] = 0.01
    graph = from_text("\n".join(nx.generate_graphml(given)), "chip.graphml")
    assert graph.nodes[0]["t1"] == 1e-4
    assert graph.edges[0, 1]["error"] == 0.01


@pytest.mark.parametrize("error", ["#VALEUR!", "#WERT!", "#¡VALOR!"])
def test_other_languages_errors_after_a_space(error):
    Path("chip.txt").write_text(f"0 1 0.01\n1 2 {error}\n", encoding="utf-8")
    with pytest.raises(InputError, match="line 2"):
        load_layout("chip.txt")
