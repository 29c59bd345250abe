"""What each command that writes does with the name that it is given."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import qcompile
from qcompile.report.page import Page
from qcompile.report.plots import Plot

SMALL = {
    "data.source": "iris",
    "model.modules": [2, 1],
    "train.epochs": 2,
    "train.readout": "softmax",
}
SETS = "--data iris --set model.modules=[2,1] --set train.epochs=2 --set train.readout=softmax"
SEARCH = f"search {SETS} --layout line:3 --set sweep.model.theta_c=[0.3]"
# Each command up to the name, a suffix that fits, and something that its output holds.
WRITERS = {
    "export": ("export last -o", ".csv", b"accuracy"),
    "predict": ("predict last iris -o", ".csv", b"setosa"),
    "report": ("report last -o", ".html", b"</html>"),
    "compare": ("compare last last --html", ".html", b"</html>"),
    "compile": (f"compile {SETS} -o", ".qasm", b"OPENQASM 3"),
    "compile --html": (f"compile {SETS} --html", ".html", b"</html>"),
    "compile --draw": (f"compile {SETS} --layout line:3 --draw", ".svg", b"</svg>"),
    "layouts": ("layouts line:3 --draw", ".svg", b"</svg>"),
    "search": (f"{SEARCH} -o", ".toml", b"[model]"),
    "search --html": (f"{SEARCH} --html", ".html", b"</html>"),
}
each_writer = pytest.mark.parametrize(("command", "suffix", "mark"), WRITERS.values(), ids=WRITERS)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    qcompile.submit(None, SMALL, store=folder)
    return folder


@pytest.fixture(autouse=True)
def stored_run(finished, store):
    shutil.copytree(finished, store)


@pytest.fixture(autouse=True)
def pages_without_plots(monkeypatch):
    """Drawing them would take most of the time."""
    write = Page.write

    def write_the_rest(page, path):
        page.parts[:] = [part for part in page.parts if not isinstance(part, Plot)]
        return write(page, path)

    monkeypatch.setattr(Page, "write", write_the_rest)


@each_writer
def test_a_symbolic_link_is_written_through(qrun, command, suffix, mark):
    target = Path(f"target{suffix}")
    target.write_text("old")
    target.chmod(0o600)
    link = Path(f"link{suffix}")
    link.symlink_to(target)
    qrun(*command.split(), link)
    assert link.is_symlink()
    assert mark in target.read_bytes()
    assert target.stat().st_mode & 0o777 == 0o600


@each_writer
def test_a_pipe_is_written_to(qrun, command, suffix, mark):
    pipe = Path("pipe")
    os.mkfifo(pipe)
    # With a writer of the test's own, the reader ends even if the command never opens the pipe.
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        with pipe.open("wb"):
            qrun(*command.split(), pipe)
    assert pipe.is_fifo()
    assert mark in received.result()
    assert not Path("pipe-files").exists()


@each_writer
def test_a_name_that_promises_another_format_is_refused(qrun, command, suffix, mark):
    errors = qrun(*command.split(), "x.tex", status=2).stderr
    assert suffix in errors
    assert list(Path().iterdir()) == [Path("store")]


def test_a_link_to_a_file_that_is_not_there_yet(qrun):
    Path("link.csv").symlink_to("new.csv")
    qrun("export", "last", "-o", "link.csv")
    assert Path("new.csv").read_text().startswith("point,")


@pytest.mark.parametrize("name", ["results", "results.txt", "results.CSV", "results-0.25"])
def test_a_name_that_promises_nothing_else_gets_csv(qrun, name):
    qrun("export", "last", "-o", name)
    assert Path(name).read_text().startswith("point,")


def test_several_layouts_cannot_share_a_pipe(qrun):
    os.mkfifo("pipe")
    assert "give one layout" in qrun.refusal(
        "compile", *SETS.split(), "--layout=line:3", "--layout=ring:3", "-o", "pipe"
    )


def test_standard_output_is_written_to_where_it_stands():
    # Through a link of the test's own, so that code which replaces its output cannot replace the
    # system's.
    Path("stdout").symlink_to("/dev/stdout")
    log = Path("log")
    log.write_text("earlier\n")
    with log.open("a") as appended:
        subprocess.run(
            [sys.executable, "-m", "qrun", "export", "last", "-o", "stdout"],
            stdout=appended,
            check=True,
        )
    assert log.read_text().startswith("earlier\npoint,")
