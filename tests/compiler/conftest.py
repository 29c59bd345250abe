"""Fixtures for the compiler's tests."""

import pytest

from qcompile.compiler import synthesis


@pytest.fixture
def hasty(monkeypatch, tmp_path):
    """Little effort, for tests of rightness, and a cache of its own."""
    monkeypatch.setitem(synthesis.EFFORTS, "quick", synthesis.Effort(100_000, 4, 30, 2, 2))
    monkeypatch.setenv("QRUN_CACHE", str(tmp_path / "cache"))
