"""Each stored file is cut short in turn. Running again makes it good, unless that costs money."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import round_encodings_differently
from qiskit import qpy

import qcompile
from qcompile import RunError, load_run
from qcompile.backends import base
from qcompile.models.reservoir.model import ReservoirModel
from qcompile.models.variational.training import Training
from qcompile.store.files import Store

RESERVOIR = {
    "data.source": "iris",
    "model.modules": [2, 1],
    "train.epochs": 5,
    "train.readout": "softmax",
}
OQMD = {"data.source": "iris", "model.kind": "oqmd", "train.iterations": 5}
SWEEP = {"sweep.model.theta_c": [0.3, 0.6]}
NOISY = {"run.backend": "native:manila", "run.shots": 50}
PAID = {"run.backend": "ibm:manila", "run.shots": 40, "run.rows_per_job": 75}


def stored_files(store):
    return sorted(path for path in store.rglob("*.*") if path.suffix != ".lock")


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def content(path):
    """What a file means to its format's library, less the clocks and checksums in it."""
    if path.suffix == ".qpy":
        with path.open("rb") as file:
            return str(qpy.load(file)[0].draw(fold=-1))
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return {name: array.tolist() for name, array in arrays.items()}
    return without_clocks(json.loads(path.read_text()))


def without_clocks(value):
    if isinstance(value, dict):
        varying = ("created", "seconds", "checksums")
        return {key: without_clocks(inner) for key, inner in value.items() if key not in varying}
    return list(map(without_clocks, value)) if isinstance(value, list) else value


def contents(store):
    return {path: content(path) for path in stored_files(store)}


def only(store, pattern):
    [path] = store.glob(pattern)
    return path


@pytest.mark.parametrize(
    ("settings", "files"),
    [
        (RESERVOIR | NOISY, 12),
        (RESERVOIR | NOISY | SWEEP, 19),
        (OQMD | {"run.shots": 50}, 13),
        (OQMD | {"sweep.model.rotations": ["ZXZ", "none"]}, 20),
    ],
    ids=["simulated device", "sweep", "oqmd", "oqmd sweep"],
)
@pytest.mark.parametrize("way", ["submit", "resume"])
def test_every_file_is_rebuilt(store, settings, files, way):
    record = qcompile.submit(None, settings)
    whole = contents(store)
    assert len(whole) == files
    for path in whole:
        cut_short(path)
        if way == "submit" or path.name == "manifest.json":
            qcompile.submit(None, settings)
        else:
            qcompile.resume(record.id)
        assert content(path) == whole[path], path
    assert contents(store) == whole


def test_a_search_rebuilds_its_files(store):
    settings = RESERVOIR | {"sweep.model.links": ["none", "parallel"]}
    qcompile.search(None, settings)
    whole = contents(store)
    for path in whole:
        path.unlink()
        qcompile.search(None, settings)
        assert content(path) == whole[path], path


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_workers_replace_damaged_files_and_keep_stored_weights(store):
    settings = OQMD | NOISY | {"sweep.model.rotations": ["ZXZ", "none", "XYX"]}
    record = qcompile.submit(None, settings)
    kept = store / "fits" / f"{record.point(0).details['weights']}.npz"
    written = kept.stat().st_mtime_ns
    whole = contents(store)
    for path in whole:
        if path.stem != kept.stem:
            cut_short(path)
    qcompile.submit(None, settings, workers=2)
    assert contents(store) == whole
    assert kept.stat().st_mtime_ns == written


def test_a_stored_sweep_reads_shared_files_once_and_parses_no_circuit(store, monkeypatch):
    settings = RESERVOIR | {"sweep.model.theta_c": [0.1, 0.2, 0.3, 0.4, 0.5]}
    qcompile.submit(None, settings)
    shutil.copytree(store, "copy")
    folders_read = []
    read_arrays = Store.read_arrays

    def watched(self, *parts):
        folders_read.append(parts[0])
        return read_arrays(self, *parts)

    monkeypatch.setattr(Store, "read_arrays", watched)
    monkeypatch.delattr(qpy, "load")
    monkeypatch.delattr(ReservoirModel, "analyse")
    assert qcompile.submit(None, settings, store="copy").state == "done"
    assert sorted(folders_read) == ["analyses"] * 5 + ["encodings", "values"]


def test_any_wrong_byte_in_an_array_file_is_damage_or_harmless(store):
    values = np.arange(5.0)
    Store().write_arrays({"values": values}, "a.npz")
    whole = (store / "a.npz").read_bytes()
    for place in range(len(whole)):
        (store / "a.npz").write_bytes(
            whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :]
        )
        found = Store().find_arrays("a.npz")
        assert not found or found["values"].tolist() == values.tolist(), place


@pytest.fixture
def compiling_differently(monkeypatch):
    """Call it, and later circuits are compiled as another release might: with two more gates."""
    prepare = base.prepare

    def other(*arguments):
        prepared = prepare(*arguments)
        start = prepared.circuit.copy_empty_like()
        start.x([prepared.placement[0]] * 2)
        return base.Prepared(start.compose(prepared.circuit), prepared.device, prepared.placement)

    return lambda: monkeypatch.setattr(base, "prepare", other)


def test_simulated_counts_go_with_a_compiled_circuit_that_comes_out_differently(
    store, compiling_differently
):
    qcompile.submit(None, RESERVOIR | NOISY)
    compiled = only(store, "acquisitions/*/compiled.qpy")
    before = content(compiled)
    chunk = only(store, "acquisitions/*/counts/*")
    written = chunk.stat().st_mtime_ns
    cut_short(compiled)
    compiling_differently()
    assert (qcompile.resume("last").counts.sum(axis=1) == 50).all()
    assert content(compiled) != before
    assert chunk.stat().st_mtime_ns != written


def test_a_paid_run_rebuilds_what_is_free_and_promises_nothing_else(mock, store):
    qcompile.submit(None, RESERVOIR | PAID, budget=100)
    whole = contents(store)
    refused = []
    for path in whole:
        if (
            path.name == "pace.json" or path.parent.name == "grants"
        ):  # They matter only when something is sent.
            continue
        copy = path.read_bytes()
        cut_short(path)
        try:
            qcompile.submit(None, RESERVOIR | PAID)
        except RunError as error:
            assert str(path) in str(error) and "nothing can rebuild" in str(error)
            refused.append(path.name if path.parent.name != "ledger" else "ledger")
            path.write_bytes(copy)
            qcompile.submit(None, RESERVOIR | PAID)
        assert content(path) == whole[path], path
    assert refused == ["acquisition.json", "ledger", "ledger"]
    assert len(mock.jobs) == 2


def test_what_a_device_ran_is_never_guessed(mock, store, compiling_differently):
    run = qcompile.submit(None, RESERVOIR | PAID | SWEEP, budget=100).id
    plan = min(store.glob("acquisitions/*/chunks.npz"))
    copy = plan.read_bytes()
    for chunk in plan.parent.glob("counts/*"):
        chunk.unlink()
    cut_short(plan)
    [failure] = qcompile.resume(run).failures
    assert str(plan) in failure["error"] and "Restore it from a copy" in failure["error"]
    plan.write_bytes(copy)
    results = qcompile.resume(run).results
    cut_short(plan.with_name("compiled.qpy"))
    compiling_differently()
    record = qcompile.resume(run)
    [failure] = record.failures
    assert "only if compiling gives the same circuit" in failure["error"]
    assert record.results == results
    assert len(mock.jobs) == 4


def test_an_encoding_that_comes_out_differently_buys_nothing(mock, store, monkeypatch):
    qcompile.submit(None, RESERVOIR | PAID, budget=100)
    cut_short(only(store, "encodings/*"))
    round_encodings_differently(monkeypatch)
    with pytest.raises(RunError, match=r"were paid for.*come out differently"):
        qcompile.resume("last")
    assert len(mock.jobs) == 2


class Disk:
    """Knows what a power cut would leave: files that were flushed, in folders that were."""

    def __init__(self, monkeypatch):
        self._files = set()
        self._listings = {}
        fsync = os.fsync

        def watched(descriptor):
            status = os.fstat(descriptor)
            if os.path.isdir(descriptor):  # noqa: PTH112 - a descriptor is no path
                self._listings[status.st_ino] = {
                    entry.name: entry.inode() for entry in os.scandir(descriptor)
                }
            else:
                self._files.add((status.st_ino, status.st_mtime_ns))
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", watched)

    def listing(self, folder):
        return self._listings.get(folder.stat().st_ino, {})

    def would_keep(self, path):
        """Under the working folder, which stands for all that was on disk before."""
        named = [place for place in (path, *path.parents) if Path.cwd() in place.parents]
        listed = all(
            self.listing(place.parent).get(place.name) == place.stat().st_ino for place in named
        )
        return listed and (path.stat().st_ino, path.stat().st_mtime_ns) in self._files


@pytest.mark.parametrize("model", [RESERVOIR, OQMD], ids=["reservoir", "oqmd"])
def test_all_that_a_paid_run_depends_on_survives_a_power_cut(mock, tmp_path, monkeypatch, model):
    from qcompile.backends.ibm.sending import Sender

    store = tmp_path / "new" / "store"
    disk = Disk(monkeypatch)
    qcompile.submit(
        None, model | NOISY, store=store
    )  # The paid run takes up this one's values and weights.
    rehearsed = {*store.glob("acquisitions/**/*"), *store.glob("runs/*/*")}
    monkeypatch.delattr(Training, "fits")

    def at_risk():
        needed = [
            path
            for path in stored_files(store)
            if path not in rehearsed and path.name != "pace.json"
        ]
        return {path.parent.name for path in needed if not disk.would_keep(path)} - {
            "points",
            "analyses",
        }

    at_risk_when_sent = []
    post = Sender._post

    def watched(*arguments):
        at_risk_when_sent.append(at_risk())
        return post(*arguments)

    monkeypatch.setattr(Sender, "_post", watched)
    qcompile.submit(None, model | PAID, budget=100, store=store)
    assert at_risk_when_sent == [set()] * len(mock.jobs) != []
    assert at_risk() == set()


def test_a_cancelled_budget_stays_cancelled_after_a_power_cut(mock, qrun, store, monkeypatch):
    disk = Disk(monkeypatch)
    run = qcompile.submit(None, RESERVOIR | PAID, budget=100, detach=True).id
    assert len(disk.listing(store / "grants")) == 1
    qrun("cancel", run)
    assert disk.listing(store / "grants") == {}
    assert (
        disk.would_keep(store / "runs" / run / "manifest.json")
        and load_run(run).state == "cancelled"
    )
