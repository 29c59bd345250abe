"""Backends by name, and the one call that runs a circuit on any of them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import fields, replace
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend, ChipSource, Simulator
from qcompile.backends.device import LONGEST_REP_DELAY, Options, Prepared
from qcompile.backends.native import NativeBackend
from qcompile.engine.parameter_names import warn_if_reordered
from qcompile.errors import InputError, unknown
from qcompile.store.files import Store, StoreLike
from qcompile.store.ledger import Ledger

_ENGINES = ("native", "aer", "ibm")


def get_backend(
    name: str | Path | Backend = "native",
    *,
    budget: float | None = None,
    store: StoreLike = None,
    layout: Any = None,
    qubits: Sequence[int] | None = None,
    **options: Any,
) -> Backend:
    """The backend called `name`: see `qrun backends`.

    A real device needs a `budget` in QPU seconds, which covers everything that this object and its copies run, and it
    always keeps its counts in a store. A simulator does so if given one. What is stored is not run again. The other
    options are the spec's [run] keys: effort, fractional, dynamical_decoupling, twirling, rep_delay, instance,
    rows_per_job and repeat.
    """
    if strays := sorted(options.keys() - {field.name for field in fields(Options)}):
        raise unknown("option", strays[0], [field.name for field in fields(Options)])
    if isinstance(name, Backend):
        if options or qubits or budget is not None or store is not None:
            raise InputError(
                "a backend object already has its budget, store and options: pass those with its name"
            )
        backend = name if layout is None else copy(name)
        backend.chip = _with_layout(name.name, name.chip, layout)
        return backend
    if budget is not None and not (isinstance(budget, Real) and isfinite(budget) and budget >= 0):
        raise InputError(f"the budget must be a number of QPU seconds, not {budget!r}")
    name, chosen = str(name).strip(), Options(qubits=tuple(qubits) if qubits else None, **options)
    delay = chosen.rep_delay
    if delay is not None and not (isinstance(delay, Real) and 0 <= delay <= LONGEST_REP_DELAY):
        raise InputError(
            f"run.rep_delay must be the seconds between shots, such as 250e-6 for 250 µs, not {delay!r}"
        )
    chip: ChipSource | None
    engine, colon, place = name.partition(":")
    if name.lower().endswith(".toml"):
        engine, place = (engine, place) if engine.lower() in _ENGINES else ("", name)
        engine, chip, chosen = _from_profile(engine.lower(), Path(place), chosen, store)
    elif (engine := engine.lower()) in _ENGINES:
        chip = _chip(engine, place.strip(), chosen, store) if colon or engine == "ibm" else None
    else:
        raise InputError(
            f"{unknown('backend', engine, _ENGINES)} A device goes after its engine, as in native:fez"
        )
    chip = _with_layout(name, chip, layout)
    if engine != "ibm":
        place = f"{engine}:{chip.place}" if chip and chip.place else engine
        return _simulator(engine)(
            name, chip, chosen, None if store is None else Store(store), place
        )
    from qcompile.backends.ibm.backend import IBMBackend
    from qcompile.backends.ibm.finding import LiveChip

    assert isinstance(chip, LiveChip)
    return IBMBackend(
        name, chip, chosen, Ledger(Store(store), budget), f"ibm:{chip.place.removesuffix('@live')}"
    )


def _simulator(engine: str) -> type[Simulator]:
    if engine == "native":
        return NativeBackend
    from qcompile.backends.aer import AerBackend

    return AerBackend


def _with_layout(name: str, chip: ChipSource | None, layout: Any) -> ChipSource | None:
    if layout is None:
        return chip
    if chip:
        raise InputError(
            f"{name} (run.backend) brings its own layout, so it cannot take another (run.layout): use run.qubits to "
            "choose its qubits"
        )
    from qcompile.backends.chips import layout_chip
    from qcompile.layouts.load import load_layout

    return layout_chip(load_layout(layout))


def _chip(engine: str, place: str, options: Options, store: StoreLike) -> ChipSource:
    device, at, calibration = place.partition("@")
    if engine == "ibm" and (at or not device):
        raise InputError(f"ibm:{place} names no real device: write ibm:fez or ibm:least-busy")
    if engine == "ibm" or calibration == "live":
        from qcompile.backends.ibm.finding import LiveChip

        return LiveChip(device, options)
    from qcompile.backends import chips

    return chips.stored_chip(device, calibration, Store(store)) if at else chips.Snapshot(device)


def _from_profile(
    engine: str, path: Path, given: Options, store: StoreLike
) -> tuple[str, ChipSource, Options]:
    from qcompile.backends.chips import GivenChip
    from qcompile.backends.profiles import read_profile

    profile = read_profile(path)
    own: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in profile.options
    }
    engine = engine or profile.engine
    options = replace(
        given, **{key: own[key] for key in own if getattr(given, key) == getattr(Options, key)}
    )
    if profile.device:
        chip = _chip(engine, profile.device, options, store)
        chip.shots, chip.as_typed = (
            profile.shots or chip.shots,
            {"engine": engine, "device": profile.device},
        )
    elif engine == "ibm":
        raise InputError(f"{path} names a layout, and the ibm engine needs a device")
    else:
        chip = GivenChip(profile.own_device(path.parent), profile.shots)
    return engine, chip, options


def rehearsal(prepared: Prepared, name: str, store: Store | None = None) -> Backend:
    """A simulator with the noise of a compiled circuit's device: Aer for an aer backend, else our engine.

    It runs that very compilation for the circuit that was compiled. Any other is compiled with the same options.
    """
    from qcompile.backends.chips import GivenChip

    engine = "aer" if name.lower().startswith("aer") else "native"
    if not prepared.device:
        return _simulator(engine)(engine, None, Options(), store)
    chip = GivenChip(prepared.device, pinned=prepared)
    return _simulator(engine)(
        f"{engine}:{prepared.device.name}@pinned", chip, prepared.options, store
    )


def execute(
    circuit: QuantumCircuit,
    values: ArrayLike | None = None,
    backend: str | Backend = "native",
    *,
    layout: Any = None,
    shots: int | None = None,
    seed: int | None = None,
) -> np.ndarray:
    """Run a circuit for each row of `values`, whose columns follow `circuit.parameters`.

    Returns a float32 (rows, 2^bits) array of probabilities, or of frequencies when there are shots. Column k is the
    outcome whose classical bits read k, as in Qiskit. A circuit with no measurement is measured whole. A backend
    with a device, or a `layout`, compiles the circuit first. A real device needs the object from `get_backend`.
    """
    job = get_backend(backend, layout=layout).job(circuit, values, shots, seed)
    warn_if_reordered(circuit)
    with progress.task("Running the circuit", len(job.values)) as advance:
        return job.array(advance)
