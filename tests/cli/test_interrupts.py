"""Ctrl-C gives one line and status 130, whenever it comes."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

SMALL = [
    "--data=iris",
    "--set=model.modules=[2,1]",
    "--set=train.epochs=2",
    "--set=train.readout=softmax",
]
# The program, which interrupts itself as it begins to import the module in its first argument.
DURING_AN_IMPORT = """
import signal, sys

module = sys.argv.pop(1)

def interrupt(event, details):
    if event == "import" and details[0] == module:
        signal.raise_signal(signal.SIGINT)

sys.addaudithook(interrupt)
from qrun.main import main

main()
"""
# Libraries do each of these to a KeyboardInterrupt.
MISHANDLED = """
import signal, time
from qrun.interrupts import ending_on_ctrl_c

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def dropped():
    Finalized()
    time.sleep(600)

def replaced():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError("initialization failed")

def swallowed():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        pass

with ending_on_ctrl_c():
    {}()
"""


@contextmanager
def started(*arguments, **environment):
    """In a process group of its own, all of which a terminal's Ctrl-C reaches."""
    with subprocess.Popen(
        [sys.executable, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
        process_group=0,
        # A shell's background job ignores Ctrl-C, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def last_words(process):
    """The only line that is not progress."""
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130, errors
    lines = [line for line in errors.splitlines() if not line.endswith(("...", " s", " s left"))]
    assert len(lines) == 1, errors
    return lines[0]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("module", ["click", "numpy", "pydantic_core"])
def test_during_an_import(module):
    with started("-c", DURING_AN_IMPORT, module, "submit", *SMALL) as process:
        assert last_words(process) == "Interrupted."


@pytest.mark.parametrize("how", ["dropped", "replaced", "swallowed"])
def test_inside_code_that_mishandles_it(how):
    with started("-c", MISHANDLED.format(how)) as process:
        assert last_words(process) == "Interrupted."


def test_while_numba_compiles(qrun, tmp_path):
    kernels = tmp_path / "kernels"
    with started("-m", "qrun", "submit", *SMALL, NUMBA_CACHE_DIR=str(kernels)) as process:
        wait_until(lambda: any(kernels.rglob("*.nbi")))
        process.send_signal(signal.SIGINT)
        assert last_words(process).startswith("Interrupted.")
    assert qrun.json("submit", *SMALL)["state"] == "done"


@pytest.mark.parametrize("moment", ["workers start", "workers run"])
def test_with_workers_none_is_left_and_the_run_resumes(qrun, store, moment):
    sweep = "--set=sweep.run.seed={stop=59}"
    with started("-m", "qrun", "submit", *SMALL, sweep, "--workers=2") as process:
        children = psutil.Process(process.pid).children
        wait_until(lambda: len(children()) >= 2)
        if moment == "workers run":
            wait_until(lambda: len(list(store.glob("points/*.json"))) > 3)
        workers = children()
        os.killpg(process.pid, signal.SIGINT)
        line = last_words(process)
    wait_until(lambda: all(map(has_ended, workers)))
    [run] = qrun.json("list")["runs"]
    assert run["state"] == "interrupted"
    assert line.endswith(f"qrun resume {run['id']}")
    assert len(qrun.json("resume", run["id"], "--workers", 1)["results"]) == 60
