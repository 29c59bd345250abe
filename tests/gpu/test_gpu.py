import os
import subprocess
import sys
from pathlib import Path

import pytest

import qcompile


def test_the_checks_pass_in_the_simulator():
    """numba-cuda reads its switch on import, so this takes a process of its own."""
    checks = Path(__file__).with_name("checks.py")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", checks],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


def test_asking_for_a_gpu_that_is_not_there_stores_nothing(store):
    done = subprocess.run(
        [sys.executable, "-m", "qrun", "submit", "--gpu"],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "no NVIDIA GPU" in done.stderr
    assert not store.exists()


def test_the_switch_is_0_or_1(monkeypatch):
    monkeypatch.setenv("QRUN_GPU", "yes")
    with pytest.raises(qcompile.InputError, match="QRUN_GPU must be 0 or 1"):
        qcompile.execute(qcompile.reservoir_circuit([1]), [0.1, 0.2])
