"""Reads a spec from a file or a mapping, with overrides from the command line."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qcompile.errors import InputError
from qcompile.spec.tables import Spec, dotted, known_keys, unknown_spec_key
from qcompile.text_files import read_toml, refuse_escapes

SpecLike = Spec | Mapping[str, Any] | str | os.PathLike[str] | None

_DATA_KEYS = ("data.source", "data.test_source")
_BACKEND_KEYS = ("run.backend", "train.backend")
_PATH_KEYS = (*_DATA_KEYS, *_BACKEND_KEYS, "run.layout", "model.circuit")
_ENGINES = ("native", "aer", "ibm")
_WORKING_FOLDER = Path()


def load_spec(source: SpecLike = None, overrides: Mapping[str, Any] | None = None) -> Spec:
    """Read and check a spec.

    Parameters
    ----------
    source
        A TOML file, or its tables. None gives the defaults.
    overrides
        Dotted keys with new values. One such as {"model.links": "none"} also ends any sweep over
        that key, and one that starts with "sweep." adds to the sweep.
    """
    folder = _WORKING_FOLDER
    if isinstance(source, str | os.PathLike):
        folder = Path(source).parent
        source = _read_spec(Path(source))
    elif isinstance(source, Spec):
        source = source.changed_keys() | {"sweep": source.sweep}
    settings = dict(dotted(source or {}))
    sweep = _read_sweep(settings.pop("sweep", {}), folder)
    settings = _with_full_paths(settings, folder)

    for key, value in (overrides or {}).items():
        if key.startswith("sweep."):
            sweep |= _with_full_paths({key.removeprefix("sweep."): value}, _WORKING_FOLDER)
        else:
            settings |= _with_full_paths({key: value}, _WORKING_FOLDER)
            _end_sweep_over(key, sweep)
    _require_known(settings, sweep)
    return Spec.of(settings, sweep)


def parse_setting(text: str) -> tuple[str, Any]:
    """Read KEY=VALUE, where the value is TOML, or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(
            f"{text!r} is not a setting: write KEY=VALUE, such as model.links=boundary:1"
        )
    key = key.replace('"', "")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError, RecursionError:
        return key, value


def _read_spec(path: Path) -> dict[str, Any]:
    try:
        return read_toml(path)
    except InputError as error:
        if path.suffix.lower() == ".toml":
            raise
        raise InputError(
            f"{error}. A spec is a TOML file; for data, write --data {path}, and for a circuit, "
            f"--set model.circuit={path}"
        ) from error


def _read_sweep(table: Any, folder: Path) -> dict[str, Any]:
    """The [sweep] table with dotted keys and full paths, in its cases too."""
    if not isinstance(table, Mapping) or not isinstance(table.get("cases", []), list):
        raise InputError("sweep must be a table of lists, and its cases a list of tables")
    sweep = _with_full_paths(dict(dotted(table)), folder)
    if sweep.get("cases"):
        sweep["cases"] = [
            _with_full_paths(dict(dotted(case)), folder) if isinstance(case, Mapping) else case
            for case in sweep["cases"]
        ]
    return sweep


def _end_sweep_over(key: str, sweep: dict[str, Any]) -> None:
    sweep.pop(key, None)
    for case in sweep.get("cases", ()):
        if isinstance(case, dict):
            case.pop(key, None)


def _require_known(settings: Mapping[str, Any], sweep: Mapping[str, Any]) -> None:
    if any(key.rpartition(".")[2] == "budget" for key in [*settings, *sweep]):
        raise InputError(
            "a budget never comes from a spec, so that no file can spend QPU time: "
            "pass --budget SECONDS"
        )
    known = set(known_keys())
    for key, value in settings.items():
        if key not in known:
            raise unknown_spec_key(key, value)


def _with_full_paths(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make paths absolute, so that a record resumes from anywhere."""
    return {
        key: _full_path(key, value, folder) if key in _PATH_KEYS else value
        for key, value in settings.items()
    }


def _is_a_name(key: str, text: str) -> bool:
    """Whether a value names something built in, even if a file happens to be called the same."""
    from qcompile.data.sources import is_name

    if key in _DATA_KEYS:
        return is_name(text)
    if key == "model.circuit":
        return text == "none"
    return "." not in text


def _full_path(key: str, value: Any, folder: Path) -> Any:
    """A file is looked for in `folder`, and then in the working folder. A name stays as it is."""
    if isinstance(value, list):
        return [_full_path(key, item, folder) for item in value]
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text:
        return text
    refuse_escapes(key, text)
    if _is_a_name(key, text):
        return text
    engine, colon, profile = text.partition(":")
    if colon and key in _BACKEND_KEYS and engine.lower() in _ENGINES:
        return f"{engine}:{_full_path(key, profile, folder)}"
    for base in folder, _WORKING_FOLDER:
        path = base / Path(text).expanduser()
        # Path.exists raises for a name that is too long, which its reader reports better.
        if os.path.exists(path):  # noqa: PTH110
            return str(path.resolve())
    return text
