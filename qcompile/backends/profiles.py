"""Backend profiles: an engine, a layout or device, and error rates, in one TOML file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from qcompile.backends.device import LONGEST_REP_DELAY, Device
from qcompile.errors import InputError
from qcompile.layouts.checks import require_seconds
from qcompile.layouts.graph import has_errors
from qcompile.layouts.load import load_layout
from qcompile.settings import Count, Settings
from qcompile.text_files import read_toml, refuse_escapes

Rate = Annotated[float, Field(ge=0, le=1)] | None
Seconds = Annotated[float, Field(gt=0)] | None
_TIME_KINDS = {"readout": "readout_duration", "t1": "t1", "t2": "t2"}


class _Errors(Settings):
    one_qubit: Rate = None
    two_qubit: Rate = None
    link: Rate = None
    readout: Rate = None


class _Seconds(Settings):
    one_qubit: Seconds = None
    two_qubit: Seconds = None
    link: Seconds = None
    readout: Seconds = None
    t1: Seconds = None
    t2: Seconds = None


class _Options(Settings):
    qubits: list[int] | None = None
    fractional: bool = False
    dynamical_decoupling: bool = False
    twirling: bool = False
    rep_delay: Annotated[float, Field(ge=0, le=LONGEST_REP_DELAY)] | None = None
    instance: str | None = None


class Profile(Settings):
    engine: Literal["native", "aer", "ibm"] = "native"
    device: str | None = None
    layout: str | None = None
    shots: Count | None = None
    errors: _Errors = _Errors()
    seconds: _Seconds = _Seconds()
    options: _Options = _Options()

    def own_device(self, folder: Path) -> Device:
        """The layout, with the profile's figures in place of any that it has."""
        assert self.layout
        layout = load_layout(
            folder / self.layout if (folder / self.layout).is_file() else self.layout
        )
        errors, seconds = self.errors, self.seconds
        qubit = {
            "error": errors.one_qubit,
            "duration": seconds.one_qubit,
            "t1": seconds.t1,
            "t2": seconds.t2,
        }
        qubit |= {"readout_error": errors.readout, "readout_duration": seconds.readout}
        coupler = {"error": errors.two_qubit, "duration": seconds.two_qubit}
        link = {"error": errors.link, "duration": seconds.link}
        for _, data in layout.nodes(data=True):
            if seconds.readout:
                data.pop("reset_duration", None)
            data.update({key: value for key, value in qubit.items() if value is not None})
        for *_, data in layout.edges(data=True):
            for figures in (coupler, link) if data.get("link") else (coupler,):
                given = {key: value for key, value in figures.items() if value is not None}
                data.update(given)
                for key in given:  # They then hold for rzz too.
                    data.pop(f"rzz_{key}", None)
        return Device(layout, noisy=has_errors(layout))


def read_profile(path: Path) -> Profile:
    document = read_toml(path)
    try:
        profile = Profile.checked(document)
        refuse_escapes("layout", profile.layout or "")
        for key, value in profile.seconds.model_dump(exclude_none=True).items():
            require_seconds(f"seconds.{key}", _TIME_KINDS.get(key, "duration"), value)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if bool(profile.device) == bool(profile.layout):
        raise InputError(f"{path} must name either a device or a layout")
    if profile.device and (profile.errors != _Errors() or profile.seconds != _Seconds()):
        raise InputError(
            f'{path} names a device, which has its own figures: to change them, write layout = "{profile.device}"'
        )
    if (
        (profile.seconds.t1 or profile.seconds.t2)
        and not profile.seconds.two_qubit
        and ":" in str(profile.layout)
    ):
        raise InputError(
            f"{path} gives t1 or t2, which act only over time: give seconds.two_qubit and seconds.one_qubit too"
        )
    return profile
