"""Commands that only read work on a store that cannot be written."""

import errno
import os
import sys
from pathlib import Path

import pytest

import qcompile

RESERVOIR = {
    "data.source": "iris",
    "model.modules": [2, 1],
    "train.epochs": 2,
    "train.readout": "softmax",
}
NOISY = {"run.backend": "native:manila", "run.shots": 50}
OQMD = {"data.source": "iris", "model.kind": "oqmd", "train.iterations": 3, "train.seeds": 2}
SETS = "--data iris --set model.modules=[2,1] --set train.epochs=2 --set train.readout=softmax"
_CHANGES = ("os.remove", "os.rename", "os.rmdir", "os.chmod", "os.utime")


class ReadOnlyDisk:
    """Refuses changes inside one folder as the system would. Permissions would not bind root."""

    def __init__(self):
        self.folder = None
        sys.addaudithook(self._check)

    def _check(self, event, details):
        if self.folder is None or not details or not isinstance(details[0], str | Path):
            return
        if event == "open":
            is_change = details[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        elif event == "os.mkdir":
            is_change = not Path(details[0]).exists()
        else:
            is_change = event in _CHANGES
        if is_change and Path(details[0]).is_relative_to(self.folder):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), details[0])


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """A read-only store, and the ids of its runs."""
    folder = tmp_path_factory.mktemp("read-only")
    settings = {"exact": RESERVOIR, "noisy": RESERVOIR | NOISY, "oqmd": OQMD}
    runs = {name: qcompile.submit(None, each, store=folder).id for name, each in settings.items()}
    disk = ReadOnlyDisk()
    disk.folder = folder
    yield folder, runs
    disk.folder = None


@pytest.mark.parametrize(
    ("command", "mark"),
    [
        (f"plan {SETS} --json", '"points_to_run": 0'),
        (f"plan {SETS} --data wine --json", '"points_to_run": 1'),
        (f"plan {SETS} --backend native:lima --shots 10 --json", '"executions": 1500'),
        (f"plan {SETS} --backend native:manila --budget 6", "95% interval"),
        (
            "plan --data wine --set model.kind=oqmd --set train.iterations=3 --shots 10 --json",
            '"points_to_run": 1',
        ),
        ("compile --data iris --set model.kind=oqmd --backend native:manila", "manila"),
        ("list", "done"),
        ("status {noisy}", "done"),
        ("export {exact}", "accuracy"),
        ("report {exact} -o report.html", "Wrote report.html"),
        ("compare {exact} {noisy}", "shots"),
        ("stats {oqmd} --by seed", "seed"),
        ("predict {noisy} iris", "setosa"),
        ("predict {exact} iris --backend native:lima", "setosa"),
    ],
)
def test_a_command_that_only_reads(qrun, shelf, command, mark):
    folder, runs = shelf
    assert mark in qrun(*command.format(**runs).split(), "--store", folder).output


def test_a_submit_says_that_it_cannot_write(qrun, shelf):
    errors = qrun("submit", *SETS.split(), "--data", "wine", "--store", shelf[0], status=1).stderr
    assert "cannot write" in errors
    assert "Read-only file system" in errors
