"""A spec: every setting of a run, checked."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from qcompile.data.settings import DataSettings
from qcompile.errors import InputError
from qcompile.settings import Count, Seed, Settings, or_word
from qcompile.text_files import read_toml, refuse_escapes

Angle = float | str
Positive = Annotated[float, Field(gt=0)]
Whole = Annotated[int, Field(ge=0, le=10**6)]

_PATH_KEYS = ("data.source", "data.test_source", "run.layout", "run.backend", "train.backend")


class ModelSettings(Settings):
    kind: Literal["reservoir", "oqmd"] = "reservoir"
    modules: list[Count] = Field(default_factory=lambda: [5, 5])
    dynamics: Literal["zz", "cue"] = "zz"
    seed: Seed = 0
    alpha: float = 1.5
    theta_j: Angle = "2*pi"
    reach: Annotated[Whole | None, or_word("all")] = None
    links: str | list[Any] = "parallel"
    theta_c: Angle = "pi/4"
    rx: Angle = "pi/4"
    spread: Annotated[Positive | None, or_word("none")] = None
    entropy: bool = False
    qubits: Annotated[Count | None, or_word("auto")] = None
    feature_map: str = "z"
    feature_reps: Count = 1
    ansatz_reps: Whole = 0
    rotations: str = "ZXZ"
    decoder: Literal["learned", "modulo"] = "learned"


class TrainSettings(Settings):
    readout: Literal["auto", "softmax", "slow-softmax", "network"] = "auto"
    runs: Annotated[int, Field(ge=1, le=1000)] = 3
    epochs: Annotated[int, Field(ge=1, le=10**6)] = 100
    window: Count = 20
    batch: Count = 100
    rate: Annotated[Positive | None, or_word("auto")] = None
    mitigate: bool = False
    device_rows: Annotated[Whole | None, or_word("all")] = None
    optimizer: str = "L-BFGS-B"
    iterations: Count = 200
    seeds: Annotated[int, Field(ge=1, le=100_000)] = 1
    monitor: Count = 50
    penalty: Annotated[Annotated[float, Field(ge=0)] | None, or_word("auto")] = None
    backend: str = "native"
    shots: Annotated[Count | None, or_word("exact")] = None


class RunSettings(Settings):
    backend: str = "native"
    shots: Annotated[Count | None, or_word("exact")] = None
    seed: Seed = 0
    layout: Annotated[str | None, or_word("none")] = None
    qubits: Annotated[list[Whole] | None, or_word("all")] = None
    effort: Literal["quick", "thorough"] = "quick"
    fractional: bool = False
    dynamical_decoupling: bool = False
    twirling: bool = False
    rep_delay: Annotated[float | None, or_word("default")] = None
    instance: str | None = None
    rows_per_job: Count | None = None
    repeat: Whole = 0


class ControlSettings(Settings):
    pca: bool | Count | list[Count] = False
    fourier: bool = False


class Spec(Settings):
    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    run: RunSettings = RunSettings()
    controls: ControlSettings = ControlSettings()
    sweep: dict[str, Any] = Field(default_factory=dict)

    def at(self, point: Mapping[str, Any]) -> "Spec":
        """This spec at one point of its sweep."""
        document: dict[str, Any] = {name: table for name, table in self if name != "sweep"}
        for key, value in point.items():
            table, _, name = key.partition(".")
            if not isinstance(document[table], dict):
                document[table] = dict(document[table])
            document[table][name] = value
        return Spec.checked(document)


SpecLike = Spec | Mapping[str, Any] | str | os.PathLike[str] | None


def dotted(document: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted model.links as a table inside a table, and a quoted one as one key. Both mean the same."""
    for key, value in document.items():
        if key in Spec.model_fields and isinstance(value, Mapping) and key != "sweep":
            yield from ((f"{key}.{name}", inner) for name, inner in value.items())
        else:
            yield key, value


def parse_setting(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML, or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(
            f"{text!r} is not a setting: write KEY=VALUE, such as model.links=boundary:1"
        )
    try:
        return key.replace('"', ""), tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.replace('"', ""), value


def _read_spec(path: Path) -> dict[str, Any]:
    try:
        return read_toml(path)
    except InputError as error:
        if path.suffix.lower() == ".toml":
            raise
        raise InputError(
            f"{error}. A spec is a TOML file; for data, write --data {path}"
        ) from error


def load_spec(source: SpecLike = None, overrides: Mapping[str, Any] | None = None) -> Spec:
    """From a TOML file or its tables. An override such as {"model.links": "none"} also ends any sweep over that key."""
    folder = Path()
    if isinstance(source, str | os.PathLike):
        folder, source = Path(source).parent, _read_spec(Path(source))
    settings = dict(dotted(source.model_dump() if isinstance(source, Spec) else source or {}))
    sweep = settings.pop("sweep", {})
    if not isinstance(sweep, Mapping) or not isinstance(cases := sweep.get("cases", []), list):
        raise InputError("sweep must be a table of lists, and its cases a list of tables")
    sweep = dict(dotted(sweep))
    if cases:
        sweep["cases"] = [
            _anchored(dict(dotted(case)), folder) if isinstance(case, Mapping) else case
            for case in cases
        ]
    settings, sweep = _anchored(settings, folder), _anchored(sweep, folder)
    for key, value in (overrides or {}).items():
        if key.startswith("sweep."):
            sweep |= _anchored({key.removeprefix("sweep."): value}, Path())
            continue
        settings |= _anchored({key: value}, Path())
        sweep.pop(key, None)
        for case in sweep.get("cases", ()):
            if isinstance(case, dict):
                case.pop(key, None)
    known = set(Spec.dotted_keys()) - {"sweep"}
    if any(key.rpartition(".")[2] == "budget" for key in [*settings, *sweep]):
        raise InputError(
            "a budget never comes from a spec, so that no file can spend QPU time: pass --budget SECONDS"
        )
    if strays := [key for key in settings if key not in known]:
        inner = settings[strays[0]]
        raise Spec.unknown_key(
            f"{strays[0]}.{next(iter(inner))}" if isinstance(inner, dict) and inner else strays[0]
        )
    return Spec().at(settings).model_copy(update={"sweep": sweep})


def _anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Paths made absolute, so that a record resumes from anywhere. Those in a file are looked for beside it first."""
    from qcompile.data.sources import is_name

    def anchor(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [anchor(key, item) for item in value]
        text = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not isinstance(text, str) or not text:
            return text
        refuse_escapes(key, text)
        if is_name(text) if key.startswith("data.") else "." not in text:
            return text
        engine, colon, profile = text.partition(":")
        if colon and key.endswith("backend") and engine.lower() in ("native", "aer", "ibm"):
            return f"{engine}:{anchor(key, profile)}"
        places = (base / Path(text).expanduser() for base in (folder, Path()))
        return next((str(place.resolve()) for place in places if os.path.exists(place)), text)  # noqa: PTH110

    return {
        key: anchor(key, value) if key in _PATH_KEYS else value for key, value in settings.items()
    }
