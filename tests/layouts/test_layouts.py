import json
import random

import networkx as nx
import numpy as np
import pytest
from helpers import ROOT
from qiskit.transpiler import CouplingMap

from qcompile import InputError, load_layout
from qcompile.layouts.devices import fake_backend
from qcompile.layouts.files import from_document
from qcompile.layouts.graph import chips_of, dead_couplers, links_of, to_document, working_part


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
    assert (links_of(graph), chips_of(graph)) == (
        [(0, 3), (1, 4), (3, 6), (4, 7)],
        [[0, 1, 2], [3, 4, 5], [6, 7, 8]],
    )


@pytest.mark.parametrize(
    ("name", "qubits", "couplers"),
    [("ibm_torino", 133, 150), ("FakeSherbrooke", 127, 144), ("miami", 120, 218)],
)
def test_devices_have_their_snapshots_figures(name, qubits, couplers):
    graph = load_layout(name)
    target = fake_backend(graph.name).target
    assert (len(graph), graph.number_of_edges()) == (qubits, couplers) and dead_couplers(graph)
    for pair, gate in target[graph.graph["basis"][0]].items():
        assert (graph.edges[pair]["error"], graph.edges[pair].get("control", pair[0])) == (
            gate.error,
            pair[0],
        )
    assert graph.nodes[7]["t1"] == target.qubit_properties[7].t1


PATH = nx.path_graph(3)
nx.set_edge_attributes(PATH, {(0, 1): 0.01, (1, 2): 0.02}, "error")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "0 1 0.01\n1 2 0.02"),
        (
            "a.csv",
            "\ufeffMy chip\r\nfrom;to;error\r\n0;1;0,01\r\n;;\r\n 2 ; 1 ; 2e-2 # the last\r\n",
        ),
        ("a.edges", '0-1 0.01\n"1","2","0.02"'),
        ("a.csv", "q1,q2,Fidelity\n0,1,0.99\n1,2,0.98"),
        ("a.csv", ",error_rate,target,source\n0,0.01,1,0\n1,0.02,2,1"),
        ("a.txt", "Chip 2\n0 1 0.01\n1 0\n1 2 0.02\n2 1 0.02"),
        ("a.json", "[[0, 1, 0.01], [1, 2, 0.02]]"),
        ("a.json", json.dumps(nx.node_link_data(PATH, edges="links"))),
        ("a.graphml", "\n".join(nx.generate_graphml(PATH))),
    ],
    ids=range(9),
)
def test_files_as_people_write_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert list(load_layout(name).edges(data=True)) == list(PATH.edges(data=True))


def test_a_heading_says_what_the_columns_hold(tmp_path):
    (tmp_path / "a.csv").write_text(
        "source;target;link;duration;control\n0;1;0;6,8e-8;1\n1;2;yes\n"
    )
    assert list(load_layout("a.csv").edges(data=True)) == [
        (0, 1, {"duration": 68e-9, "link": False, "control": 1}),
        (1, 2, {"link": True}),
    ]
    (tmp_path / "a.txt").write_text("source target\n4 3\n0 1\n1 2\n2 3")
    assert nx.utils.edges_equal(load_layout("a.txt").edges, nx.path_graph(5).edges)


def test_a_stored_calibration_opens_with_times_that_are_now_refused():
    graph = nx.path_graph(2)
    graph.nodes[0]["t1"] = 180
    with pytest.raises(InputError, match="times are in seconds"):
        load_layout(graph)
    assert from_document(to_document(graph), "stored").nodes[0]["t1"] == 180


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 1 0.99\n1 2 0.98", "2 of its 2 couplers are dead"),
        ("0 1\n2 3", "in pieces: .*Add couplers"),
    ],
)
def test_a_layout_in_pieces_says_why(tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        working_part(load_layout("a.txt"), 3)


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
        ("a.txt", "1 2\n2 3", "numbers its qubits from 1 to 3.*subtract 1"),
        ("a.txt", "0 1\n1 3", "numbered 0 to 2, and one is 3"),
        ("a.csv", "source,target,weight\n0,1,0.5", "line 1: unknown column 'weight'"),
        ("a.txt", "left right latency\n0 1 0.5", "line 1: unknown column 'left'"),
        ("a.csv", "source,target,error,fidelity\n0,1,0.1,0.9", "line 1: .* not both"),
        (
            "a.csv",
            "source,target,fidelity\n0,1,99.5",
            "line 2: .* as its fidelity: give a number from 0 to 1",
        ),
        ("a.csv", "source,target,fidelity\n0,1,0,99", "line 2: .* does not fit the heading"),
        ("a.txt", "O 3\n0 1\n1 2\n2 3", "line 1: 'O 3' is not a coupler"),
        ("a.txt", "q0 q3\n0 1\n1 2\n2 3", "line 1: 'q0 q3' is not a coupler"),
        ("a.txt", "q0 q1\n1 2\n2 0", "line 1: 'q0 q1' is not a coupler"),
        (
            "a.txt",
            "Q0 Q1\nQ1 Q2",
            "line 1: 'Q0 Q1' is not a coupler. Write qubits as plain numbers",
        ),
        ("a.txt", "4 3\n0 1\n1 2\n2 3", "line 1: '4 3' could count the 4 qubits and 3 couplers"),
        ("a.txt", "0 1 0\n1 0 1\n0 1 0", "line 1: .* adjacency matrix"),
        ("a.csv", "0,1,0,1\n1,0,1,0\n0,1,0,1\n1,0,1,0", "line 1: .* adjacency matrix"),
        ("a.txt", "0 1 0.01\n1 0 0.2", "line 2: coupler 1-0 has error 0.2 here, and 0.01 above"),
        ("a.json", "[[0, 1, 0.01], [1, 0, 0.2]]", "edge 2: coupler 1-0 has error 0.2 here"),
        (
            "a.json",
            '{"nodes": [0, 1], "edges": [[0, 1], [1, 2]]}',
            "edge 2: coupler 1-2 names qubit 2",
        ),
        (
            "a.csv",
            "source,target,duration\n0,1,68",
            "duration of coupler 0-1 .* times are in seconds",
        ),
        ("a.json", '{"nodes": [{"id": 0, "t1": 180}]}', "t1 of qubit 0 .* times are in seconds"),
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


def test_mangled_edge_lists_load_or_are_refused_with_a_message(tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "chip.txt"
    pieces = [
        *'0123 \t,;-#"\n\n.e\0',
        "source",
        "target",
        "link",
        "fidelity",
        "control",
        "q1",
        "1e999",
        "é",
        "\r",
    ]
    outcomes = set()
    for start in "0 1\n1 2 0.01\n2 3 link\n", "source,target,fidelity,control\n0,1,0.9,1\n1,2,,\n":
        for _ in range(1500):
            text = list(start)
            for place in rng.integers(len(text), size=rng.integers(1, 5)):
                text[place] = pieces[rng.integers(len(pieces))]
            file.write_text("".join(text))
            try:
                outcomes.add(type(load_layout(file)))
            except InputError as error:
                assert "chip.txt" in str(error)
                outcomes.add(InputError)
    assert outcomes == {nx.Graph, InputError}
