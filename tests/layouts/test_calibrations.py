"""What a layout learns from a device beside its couplers: rzz, resets and the clock."""

import json
from importlib.metadata import version

import pytest
from qiskit_ibm_runtime.fake_provider import FakeFractionalBackend

from qcompile import InputError, load_layout
from qcompile.layouts.devices import fake_backend, snapshot
from qcompile.layouts.files import from_document
from qcompile.layouts.graph import alive_part, has_live_rzz, to_document


@pytest.mark.parametrize(("device", "dead"), [("kingston", 4), ("fez", 45), ("marrakesh", 57)])
def test_rzz_is_dead_on_couplers_that_work(device, dead):
    layout = load_layout(device)
    properties = fake_backend(device).properties()
    for *pair, data in layout.edges(data=True):
        assert data["rzz_error"] == properties.gate_error("rzz", pair)
        assert data["rzz_duration"] == properties.gate_length("rzz", pair)
    assert (
        sum(data["error"] < 1 and not has_live_rzz(data) for data in layout.edges.values()) == dead
    )


def test_a_target_with_fractional_gates_gives_its_own_figures():
    backend = FakeFractionalBackend()
    rzz = backend.target["rzz"]
    for pair in rzz:
        rzz[pair].error = 0.001 * (1 + sum(pair))
    layout = alive_part(load_layout(backend))
    assert layout.number_of_edges()
    for low, high, error in layout.edges(data="rzz_error"):
        assert error == 0.001 * (1 + low + high)


def test_the_clock_and_the_resets_survive_a_record():
    target = fake_backend("kingston").target
    layout = from_document(json.loads(json.dumps(to_document(load_layout("kingston")))), "stored")
    assert (layout.graph["dt"], layout.graph["shortest_delay"]) == (target.dt, target.min_length)
    assert layout.nodes[7]["reset_duration"] == target["reset"][7,].duration
    assert layout.graph["unsupported"] == ["for_loop", "while_loop", "switch_case"]


def test_a_snapshot_that_an_earlier_release_cached_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("QRUN_CACHE", str(tmp_path))
    (tmp_path / "devices").mkdir()
    earlier = {"layout": {"edges": [[0, 1]]}, "rep_delay": 250e-6}
    (tmp_path / "devices" / f"manila-{version('qiskit-ibm-runtime')}.json").write_text(
        json.dumps(earlier)
    )
    layout, _ = snapshot.__wrapped__("manila")
    assert layout.graph["dt"] == fake_backend("manila").dt


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"dt": 4}, "dt of the clock of chip.json is 4, .* times are in seconds"),
        ({"dt": 0}, "has dt 0: give a positive time"),
        ({"delay_step": 1.5}, "has delay_step 1.5: give a positive whole number"),
        (
            {"edges": [{"source": 0, "target": 1, "rzz_error": 2}]},
            "rzz_error 2: give a rate from 0 to 1",
        ),
    ],
)
def test_bad_figures(tmp_path, document, cause):
    (tmp_path / "chip.json").write_text(json.dumps({"edges": [[0, 1]]} | document))
    with pytest.raises(InputError, match=cause):
        load_layout("chip.json")
