import json
import random

import networkx as nx
import pytest
from helpers import ROOT
from qiskit.transpiler import CouplingMap

from qcompile import InputError, load_layout
from qcompile.layouts.devices import fake_backend
from qcompile.layouts.graph import chips_of, dead_couplers, links_of


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("line:4", nx.path_graph(4)),
        ("ring:5", nx.cycle_graph(5)),
        (" Grid: 2 × 3", nx.grid_2d_graph(2, 3)),
        ("full:4", nx.complete_graph(4)),
        ("heavyhex:3", nx.Graph(list(CouplingMap.from_heavy_hex(3).get_edges()))),
        ("linked:2x4:1", nx.barbell_graph(4, 0)),
    ],
)
def test_families(name, expected):
    assert nx.is_isomorphic(load_layout(name), expected)


def test_linked_modules_know_their_links():
    graph = load_layout("linked:3x3:2")
    assert (links_of(graph), chips_of(graph)) == ([(0, 3), (1, 4), (3, 6), (4, 7)], [[0, 1, 2], [3, 4, 5], [6, 7, 8]])


@pytest.mark.parametrize(
    ("name", "qubits", "couplers"), [("ibm_torino", 133, 150), ("FakeSherbrooke", 127, 144), ("miami", 120, 218)]
)
def test_devices_have_their_snapshots_figures(name, qubits, couplers):
    graph = load_layout(name)
    target = fake_backend(graph.name).target
    assert (len(graph), graph.number_of_edges()) == (qubits, couplers) and dead_couplers(graph)
    for pair, gate in target[graph.graph["basis"][0]].items():
        assert (graph.edges[pair]["error"], graph.edges[pair].get("control", pair[0])) == (gate.error, pair[0])
    assert graph.nodes[7]["t1"] == target.qubit_properties[7].t1


PATH = nx.path_graph(3)
nx.set_edge_attributes(PATH, {(0, 1): 0.01, (1, 2): 0.02}, "error")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "0 1 0.01\n1 2 0.02"),
        ("a.csv", "\ufeffMy chip\r\nfrom;to;error\r\n0;1;0,01\r\n;;\r\n 2 ; 1 ; 2e-2 # the last\r\n"),
        ("a.edges", '0-1 0.01\n"1","2","0.02"'),
        ("a.json", "[[0, 1, 0.01], [1, 2, 0.02]]"),
        ("a.json", json.dumps(nx.node_link_data(PATH, edges="links"))),
        ("a.graphml", "\n".join(nx.generate_graphml(PATH))),
    ],
    ids=range(6),
)
def test_files_as_people_write_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert list(load_layout(name).edges(data=True)) == list(PATH.edges(data=True))


def test_the_shipped_files():
    found = {path.name: load_layout(path) for path in (ROOT / "layouts").iterdir()}
    assert [len(chip) for chip in chips_of(found["ladder-2x5.txt"])] == [5, 5]
    assert found["two-chips.json"].edges[2, 6] == {"error": 0.03, "link": True}
    assert found["grid-with-a-hole.graphml"].nodes[14]["pos"] == [3, -3]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "0 1\n1 1", "couples qubit 1 to itself"),
        ("a.txt", "0 1\n1 two", "line 2: '1 two' is not a coupler"),
        ("a.txt", "1 2\n2 3", "numbered 0 to 2, and one is 3"),
        ("a.txt", "0 1 7", "a rate from 0 to 1"),
        ("a.txt", "", "has no qubits"),
        ("a.json", '{"edges": [{"source": 0, "target": 1, "eror": 0.1}]}', "did you mean 'error'"),
        ("a.json", '{"edges": [[0, 1]', "is not a layout"),
        ("a.graphml", "<graphml", "is not a layout"),
    ],
)
def test_bad_files(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        load_layout(name)


def test_fuzzed_names_give_a_layout_or_a_quick_refusal():
    rng, accepted = random.Random(0), 0
    sizes = [":", ":", "x", "3", "3", "0", "-1", "9" * 9, "9" * 5000, " ", "²", "\0", "/", "."]
    for _ in range(10_000):
        name = rng.choice(["line", "ring", "grid", "heavyhex", "full", "linked", ""]) + "".join(
            rng.choices(sizes, k=rng.randint(0, 6))
        )
        try:
            assert nx.is_connected(load_layout(name))
            accepted += 1
        except InputError:
            pass
    assert accepted > 10
