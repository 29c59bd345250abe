import errno
import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, ROOT
from sklearn.datasets import load_iris

from qcompile import load_run

SHOTS = ("--shots", 50, "--set", "train.readout=softmax")


@pytest.mark.parametrize("writes_left", range(4))
def test_a_disk_that_fills_at_any_write_loses_nothing(
    qrun, store, tmp_path, monkeypatch, writes_left
):
    expected, savez, left = (
        qrun.json("submit", *SHOTS, "--store", tmp_path / "other", **QUICK)["results"],
        np.savez,
        iter(range(writes_left)),
    )

    def filling(file, **arrays):
        if next(left, None) is None:
            file.write(b"half of a file")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        savez(file, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", filling)
        assert "No space left on device" in qrun("submit", *SHOTS, status=1, **QUICK).stderr
    assert not list(store.rglob("*.partial"))
    assert qrun.json("submit", *SHOTS, **QUICK)["results"] == expected


def test_a_store_that_cannot_be_written(qrun, tmp_path):
    (tmp_path / "file").touch()
    assert (
        "cannot write"
        in qrun("submit", "--store", tmp_path / "file" / "store", status=1, **QUICK).stderr
    )


def test_any_damaged_file_is_an_error_or_harmless_and_a_submit_makes_it_good(qrun, store):
    first = qrun.json("submit", *SHOTS, "--data", "iris", **QUICK)
    labels, counts = (
        qrun.json("predict", first["id"], "iris"),
        load_run(first["id"]).counts.toarray(),
    )
    for path in sorted(path for path in store.rglob("*.*") if path.suffix != ".lock"):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        assert (
            qrun.json("submit", *SHOTS, "--data", "iris", **QUICK)["results"] == first["results"]
        ), path
        assert qrun.json("predict", first["id"], "iris") == labels, path
        np.testing.assert_array_equal(load_run(first["id"]).counts.toarray(), counts)
        assert len(load_run(first["id"]).point().acquisition.values()) == 150


def test_a_sweeps_damaged_model_and_counts_are_made_good(qrun, store):
    first = qrun.json("submit", *SHOTS, sweep__model__theta_c="[0.1, 0.2]", **QUICK)
    record = load_run(first["id"])
    counts = record.point(0).counts.toarray()
    next(store.glob(f"acquisitions/{record.point(0).acquisition.key}/counts/*")).write_bytes(b"")
    (store / "analyses" / f"{record.point(1).key}.npz").write_bytes(b"")
    assert "damaged" in qrun("predict", f"{record.id}:1", "digits", status=1).stderr
    assert qrun.json("resume", record.id)["results"] == first["results"]
    qrun("predict", f"{record.id}:1", "digits")
    np.testing.assert_array_equal(record.point(0).counts.toarray(), counts)


def edited(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_newer_format_is_refused_by_name(qrun, store):
    run = qrun.json("submit", **QUICK)["id"]
    edited(store / "runs" / run / "manifest.json", format=99)
    assert "record format 99" in qrun.refusal("report", run)


def test_someone_elses_record_runs_no_code_and_stays_inside_its_store(qrun, store, tmp_path):
    run = qrun.json("submit", **QUICK)["id"]
    [model], [end] = store.glob("analyses/*.npz"), store.glob("points/*.json")

    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    np.savez(model, weights=np.array([Trap()]))
    assert "damaged" in qrun("predict", run, "digits", status=1).stderr
    edited(end, analysis="../../outside")
    assert "not a name that the store" in qrun.refusal("predict", run, "digits")
    shutil.rmtree(store / "analyses")
    (tmp_path / "outside").mkdir()
    (store / "analyses").symlink_to(tmp_path / "outside")
    assert "symbolic link" in qrun.refusal("resume", run)
    assert not (tmp_path / "sprung").exists() and not list((tmp_path / "outside").iterdir())


@pytest.mark.parametrize(
    "version", sorted((ROOT / "tests" / "records").iterdir()), ids=lambda path: path.name
)
def test_records_of_every_released_format_open_whole(qrun, store, version):
    shutil.copytree(version / "store", store)
    for run, stored in json.loads((version / "expected.json").read_text()).items():
        record = load_run(run)
        assert record.results == stored["results"]
        point = record.point(0)
        assert (None if point.counts is None else int(point.counts.sum())) == stored["shots"]
        assert np.mean(point.model.predict(load_iris().data) == stored["labels"]) > 0.97
        qrun("report", run)


@pytest.mark.parametrize(
    "version", sorted((ROOT / "tests" / "records").iterdir()), ids=lambda path: path.name
)
def test_an_earlier_releases_runs_resume_with_no_new_acquisition(qrun, store, version):
    shutil.copytree(version / "store", store)
    acquired = sorted((store / "acquisitions").rglob("*"))
    for run, stored in json.loads((version / "expected.json").read_text()).items():
        accuracies = [result["accuracy"] for result in qrun.json("resume", run)["results"]]
        assert accuracies == pytest.approx(
            [result["accuracy"] for result in stored["results"]], abs=0.02
        )
    assert sorted((store / "acquisitions").rglob("*")) == acquired


def test_an_install_that_cannot_be_written_still_runs(tmp_path):
    for package in ROOT / "qcompile", ROOT / "cli" / "qrun":
        shutil.copytree(
            package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for folder in [path.parent for path in tmp_path.rglob("__init__.py")]:
        (folder / "__pycache__").touch()  # A file in a folder's place stops even root.
    (tmp_path / "home").touch()
    environment = os.environ | {
        name: str(tmp_path / "home" / "inside") for name in ("HOME", "XDG_CACHE_HOME", "QRUN_CACHE")
    }
    done = subprocess.run(
        [sys.executable, "-m", "qrun", "submit", "--json"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (
        json.loads(done.stdout or "null")
        and json.loads(done.stdout)["results"][0]["accuracy"] > 0.95
    ), done.stderr


def test_what_is_past_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    (tmp_path / "idx").mkdir()
    (tmp_path / "idx" / "train-images-idx3-ubyte").write_bytes(
        bytes([0, 0, 8, 3]) + np.array([2**31, 28, 28], ">u4").tobytes()
    )
    (tmp_path / "idx" / "train-labels-idx1-ubyte").touch()
    (tmp_path / "wide.csv").write_text(("1," * 250_000 + "a\n") * 2)
    (tmp_path / "images" / "a").mkdir(parents=True)
    (tmp_path / "images" / "a" / "huge.pgm").write_bytes(b"P5 60000 60000 255 ")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(20 * 10**9)
    cases = [f"--data {name}" for name in ("idx", "wide.csv", "images", "huge.csv")]
    cases += [
        "--set model.modules=[999999]",
        "--set model.modules=[40]",
        "--layout full:99999",
        "--set sweep.run.seed={stop=999999999}",
    ]
    cases += [
        "--set model.dynamics=cue --set model.modules=[16]",
        "--set model.kind=oqmd --set model.qubits=40",
    ]
    code = (
        "import sys; from qrun.commands import qrun; "
        "print([qrun(['submit', *case.split()], standalone_mode=False) "
        "for case in sys.argv[1:]])"
    )

    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    done = subprocess.run(
        [sys.executable, "-c", code, *cases], preexec_fn=capped, capture_output=True, text=True
    )
    assert done.stdout.strip() == str([2] * len(cases)), done.stderr
