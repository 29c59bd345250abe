"""Backend profiles: an engine, a layout or device, and error rates, in one TOML file."""

from pathlib import Path
from typing import Annotated, Any, Literal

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

# The layout's figure that each key of [seconds] sets. The others set a gate's "duration".
_FIGURE_OF_TIME = {"readout": "readout_duration", "t1": "t1", "t2": "t2"}


class _Errors(Settings):
    """The [errors] table. A link is a coupler between two modules."""

    one_qubit: Rate = None
    two_qubit: Rate = None
    link: Rate = None
    readout: Rate = None


class _Seconds(Settings):
    """The [seconds] table."""

    one_qubit: Seconds = None
    two_qubit: Seconds = None
    link: Seconds = None
    readout: Seconds = None
    t1: Seconds = None
    t2: Seconds = None


class _Options(Settings):
    """The [options] table, which gives defaults for some of a backend's `Options`."""

    qubits: list[int] | None = None
    fractional: bool = False
    dynamical_decoupling: bool = False
    twirling: bool = False
    rep_delay: Annotated[float, Field(ge=0, le=LONGEST_REP_DELAY)] | None = None
    instance: str | None = None


class Profile(Settings):
    """The content of a profile. It names either a device, or a layout to give its own figures."""

    engine: Literal["native", "aer", "ibm"] = "native"
    device: str | None = None
    layout: str | None = None
    shots: Count | None = None
    errors: _Errors = _Errors()
    seconds: _Seconds = _Seconds()
    options: _Options = _Options()

    def own_device(self, folder: Path) -> Device:
        """Load the layout, with the profile's figures in place of any that it has.

        A layout's file is looked for first in `folder`, which is the profile's own.
        """
        assert self.layout
        beside_profile = folder / self.layout
        layout = load_layout(beside_profile if beside_profile.is_file() else self.layout)

        qubit_figures = _given(
            error=self.errors.one_qubit,
            duration=self.seconds.one_qubit,
            t1=self.seconds.t1,
            t2=self.seconds.t2,
            readout_error=self.errors.readout,
            readout_duration=self.seconds.readout,
        )
        for qubit in layout.nodes.values():
            if self.seconds.readout:
                qubit.pop("reset_duration", None)
            qubit.update(qubit_figures)

        coupler_figures = _given(error=self.errors.two_qubit, duration=self.seconds.two_qubit)
        link_figures = _given(error=self.errors.link, duration=self.seconds.link)
        for coupler in layout.edges.values():
            figures = coupler_figures | link_figures if coupler.get("link") else coupler_figures
            coupler.update(figures)
            for name in figures:  # Without figures of its own, rzz takes the coupler's.
                coupler.pop(f"rzz_{name}", None)
        return Device(layout, noisy=has_errors(layout))


def _given(**figures: float | None) -> dict[str, Any]:
    """Return the figures that are not None."""
    return {name: value for name, value in figures.items() if value is not None}


def read_profile(path: Path) -> Profile:
    """Read a profile. If anything in it is wrong, raise an `InputError` that names the file."""
    document = read_toml(path)
    try:
        profile = Profile.checked(document)
        refuse_escapes("layout", profile.layout or "")
        for key, value in profile.seconds.model_dump(exclude_none=True).items():
            require_seconds(f"seconds.{key}", _FIGURE_OF_TIME.get(key, "duration"), value)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    _require_consistent(profile, path)
    return profile


def _require_consistent(profile: Profile, path: Path) -> None:
    """Raise `InputError` for keys that contradict each other, or that would have no effect."""
    if bool(profile.device) == bool(profile.layout):
        raise InputError(f"{path} must name either a device or a layout")

    gives_figures = profile.errors != _Errors() or profile.seconds != _Seconds()
    if profile.device and gives_figures:
        raise InputError(
            f"{path} names a device, which has its own figures: to change them, write "
            f'layout = "{profile.device}"'
        )

    gives_relaxation = profile.seconds.t1 or profile.seconds.t2
    names_a_family = ":" in str(profile.layout)  # such as line:5, whose gates take no time
    if gives_relaxation and names_a_family and not profile.seconds.two_qubit:
        raise InputError(
            f"{path} gives t1 or t2, which act only over time: give seconds.two_qubit and "
            "seconds.one_qubit too"
        )
