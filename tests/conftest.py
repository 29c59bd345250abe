import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from qrun.commands import qrun as command


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QRUN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("QRUN_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "store"


@dataclass
class Qrun:
    """The command, run in this process. Settings are given as keywords, with __ for the dot."""

    def __call__(self, *arguments, status=0, input=None, **settings):
        sets = [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]
        result = CliRunner().invoke(
            command, [*map(str, arguments), *sets], input=input, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, **settings):
        return json.loads(self(*arguments, "--json", **settings).stdout)

    def refusal(self, *arguments, **settings):
        """The one line of an exit with status 2."""
        result = self(*arguments, status=2, **settings)
        lines = [line for line in result.stderr.splitlines() if not line.endswith("...")]
        assert len(lines) == 1 and not result.stdout, result.output
        return lines[0]


@pytest.fixture
def qrun():
    return Qrun()


@pytest.fixture
def needs():
    """Gives what an environment variable names. Without it a test is skipped, or in CI fails."""

    def find(variable):
        if variable not in os.environ:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{variable} is not set")
        return Path(os.environ[variable])

    return find


@pytest.fixture
def mock(tmp_path, monkeypatch):
    """IBM Runtime on loopback, with every other address out of reach and time running fast."""
    import ibm_mock

    with ibm_mock.Mock() as server:
        ibm_mock.only_reach(server.server_port)
        for name, value in ibm_mock.environment(server.server_port, tmp_path).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(
            "qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE",
            str(tmp_path / "account.json"),
        )
        ibm_mock.speed_up(monkeypatch.setattr)
        yield server
        ibm_mock.only_reach()
        server.shutdown()
