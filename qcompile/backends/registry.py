"""Backends by name, and the one call that runs a circuit on any of them.

Aer, IBM's client and the layouts are slow to import, so each is imported only when it is named.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.backends.base import Backend, Simulator
from qcompile.backends.chip_source import ChipSource
from qcompile.backends.device import LONGEST_REP_DELAY, Options, Prepared
from qcompile.backends.native import NativeBackend
from qcompile.engine.gates import is_unitary
from qcompile.engine.parameter_names import warn_if_reordered
from qcompile.errors import InputError, unknown
from qcompile.store.files import Store, StoreLike
from qcompile.store.ledger import Ledger

_ENGINES = ("native", "aer", "ibm")


class _Choice(NamedTuple):
    """What a backend's name stands for."""

    engine: str
    chip: ChipSource | None
    options: Options


def execute(
    circuit: QuantumCircuit,
    values: ArrayLike | None = None,
    backend: str | Backend = "native",
    *,
    layout: Any = None,
    shots: int | None = None,
    seed: int | None = None,
) -> np.ndarray:
    """Run a circuit once for each row of values, and return the distributions of its outcomes.

    Parameters
    ----------
    circuit : QuantumCircuit
        The circuit to run. One with no measurement is measured whole.
    values : array-like of shape (rows, parameters), optional
        The columns follow `circuit.parameters`. A flat list is one row. Leave it out for a circuit
        with no parameters.
    backend : str or Backend, default "native"
        A name that `get_backend` takes, or the object that it returns. A real device needs the
        object, which carries the budget. A backend with a device compiles the circuit first.
    layout : str, path or graph, optional
        A layout to compile the circuit for, in any form that `load_layout` takes. It adds no noise.
    shots : int, optional
        The shots of each row. By default a noiseless simulator is exact, and a real or simulated
        device takes 1024.
    seed : int, optional
        Fixes a simulator's shots. Without it they differ each time.

    Returns
    -------
    numpy.ndarray of shape (rows, 2^bits)
        Probabilities as float32, or frequencies when there are shots. Column k is the outcome
        whose classical bits read k, as in Qiskit.

    Raises
    ------
    InputError
        If an argument is wrong, the backend cannot run the circuit, or the budget is too small.
    RunError
        If the simulator or the service fails. Counts that a real device returned stay stored.

    Examples
    --------
    >>> import math
    >>> import qcompile
    >>> from qiskit.circuit import Parameter, QuantumCircuit
    >>> circuit = QuantumCircuit(2)
    >>> _ = circuit.ry(Parameter("angle"), 0)
    >>> _ = circuit.cx(0, 1)
    >>> qcompile.execute(circuit, [[0], [math.pi / 3]]).round(3)
    array([[1.  , 0.  , 0.  , 0.  ],
           [0.75, 0.  , 0.  , 0.25]], dtype=float32)
    >>> qcompile.execute(circuit, [math.pi], shots=100, seed=0)
    array([[0., 0., 0., 1.]], dtype=float32)
    """
    job = get_backend(backend, layout=layout).job(circuit, values, shots, seed)
    warn_if_reordered(circuit)
    with progress.task("Running the circuit", len(job.values)) as advance:
        return job.array(advance)


def get_backend(
    name: str | Path | Backend = "native",
    *,
    budget: float | None = None,
    store: StoreLike = None,
    layout: Any = None,
    qubits: Sequence[int] | None = None,
    **options: Any,
) -> Backend:
    """Return a simulator or a real device, for `execute` or for an estimator's `backend`.

    Nothing is sent, and no account is read, until the backend is used.

    Parameters
    ----------
    name : str, path or Backend, default "native"
        "native" or "aer" for a noiseless simulator, "native:fez" or "aer:fez" for one with a
        device's noise, "ibm:fez" or "ibm:least-busy" for a real device, or a profile's TOML file.
        `qrun backends` lists every form. A backend object is returned as it is, or as a copy that
        has the `layout`.
    budget : float, optional
        The QPU seconds that a real device may spend, on everything that this object and its copies
        run. Without a budget it sends nothing.
    store : str or path, optional
        The folder to keep counts in. What is stored is not run again. A real device always keeps
        its counts, by default in the user's store, and a simulator only if it is given one.
    layout : str, path or graph, optional
        A layout to compile circuits for, in any form that `load_layout` takes. It is for a backend
        that has no device, and adds no noise.
    qubits : sequence of int, optional
        The physical qubits that circuits must stay on.
    **options
        Other keys of a spec's [run] table: effort, fractional, dynamical_decoupling, twirling,
        rep_delay, instance, rows_per_job and repeat.

    Returns
    -------
    Backend
        The backend. Clones of an estimator share it, and so its budget.

    Raises
    ------
    InputError
        If the name or an option is unknown, a value is out of range, or the arguments contradict
        each other.

    Examples
    --------
    A triangle of gates has to be compiled to fit a line, and gives the same outcomes there.

    >>> import qcompile
    >>> from qiskit import QuantumCircuit
    >>> backend = qcompile.get_backend("native", layout="line:3")
    >>> circuit = QuantumCircuit(3)
    >>> _ = circuit.x(0)
    >>> _ = circuit.cx([0, 1, 2], [1, 2, 0])
    >>> int(qcompile.execute(circuit, backend=backend).argmax())
    6

    A real device takes a budget.

    >>> qcompile.get_backend("ibm:fez", budget=30).is_paid
    True
    """
    _require_known(options)
    if isinstance(name, Backend):
        if options or qubits or budget is not None or store is not None:
            raise InputError(
                "a backend object already has its budget, store and options: pass those with its "
                "name"
            )
        if layout is None:
            return name
        return name.with_chip(_chip_of_layout(layout, name.name, name.chip))

    _require_budget(budget)
    given = Options(qubits=tuple(qubits) if qubits else None, **options)
    _require_rep_delay(given.rep_delay)
    name = str(name).strip()
    engine, chip, chosen = _choice_of_name(name, given, store)
    if layout is not None:
        chip = _chip_of_layout(layout, name, chip)

    if engine == "ibm":
        from qcompile.backends.ibm.backend import IBMBackend
        from qcompile.backends.ibm.finding import LiveChip

        assert isinstance(chip, LiveChip)
        return IBMBackend(name, chip, chosen, Ledger(Store(store), budget))

    place = f"{engine}:{chip.place}" if chip and chip.place else engine
    counts_store = None if store is None else Store(store)
    return _simulator_class(engine)(name, chip, chosen, counts_store, place)


def rehearsal(prepared: Prepared, name: str, store: Store | None = None) -> Backend:
    """Return a simulator with the noise of a compiled circuit's device.

    For the circuit that was compiled, it runs that very compilation. Any other circuit is compiled
    with the same options. The engine is Aer if the backend's `name` says so, or the circuit has no
    exact outcomes, and otherwise native.
    """
    from qcompile.backends.chips import GivenChip

    engine = "aer" if name.lower().startswith("aer") else ideal_engine(prepared.circuit)
    simulator = _simulator_class(engine)
    if not prepared.device:
        return simulator(engine, None, Options(), store)
    chip = GivenChip(prepared.device, pinned=prepared)
    return simulator(f"{engine}:{prepared.device.name}@pinned", chip, prepared.options, store)


def ideal_engine(circuit: QuantumCircuit) -> str:
    """Return the name of the quickest simulator that can run the circuit."""
    return "native" if is_unitary(circuit) else "aer"


def _require_known(options: dict[str, Any]) -> None:
    known = [field.name for field in fields(Options)]
    for key in sorted(options):
        if key not in known:
            raise unknown("option", key, known)


def _require_budget(budget: float | None) -> None:
    if budget is not None and not (isinstance(budget, Real) and isfinite(budget) and budget >= 0):
        raise InputError(f"the budget must be a number of QPU seconds, not {budget!r}")


def _require_rep_delay(delay: float | None) -> None:
    if delay is not None and not (isinstance(delay, Real) and 0 <= delay <= LONGEST_REP_DELAY):
        raise InputError(
            "run.rep_delay must be the seconds between shots, such as 250e-6 for 250 µs, "
            f"not {delay!r}"
        )


def _simulator_class(engine: str) -> type[Simulator]:
    if engine == "native":
        return NativeBackend
    from qcompile.backends.aer import AerBackend

    return AerBackend


def _choice_of_name(name: str, options: Options, store: StoreLike) -> _Choice:
    """Interpret ENGINE, ENGINE:DEVICE, PROFILE.toml or ENGINE:PROFILE.toml."""
    prefix, colon, rest = name.partition(":")
    engine = prefix.lower()
    if name.lower().endswith(".toml"):
        if engine in _ENGINES:
            return _choice_of_profile(Path(rest), engine, options, store)
        return _choice_of_profile(Path(name), None, options, store)
    if engine not in _ENGINES:
        raise InputError(
            f"{unknown('backend', engine, _ENGINES)} A device goes after its engine, as in "
            "native:fez"
        )
    if not colon and engine != "ibm":
        return _Choice(engine, None, options)
    return _Choice(engine, _chip_of_device(engine, rest.strip(), options, store), options)


def _choice_of_profile(path: Path, engine: str | None, given: Options, store: StoreLike) -> _Choice:
    """Read a profile. An engine or an option that the caller gave overrides the profile's."""
    from qcompile.backends.chips import GivenChip
    from qcompile.backends.profiles import read_profile

    profile = read_profile(path)
    engine = engine or profile.engine
    from_profile: dict[str, Any] = {}
    for key, value in profile.options:
        if getattr(given, key) == getattr(Options, key):
            from_profile[key] = tuple(value) if isinstance(value, list) else value
    options = replace(given, **from_profile)

    if profile.device:
        chip = _chip_of_device(engine, profile.device, options, store)
        return _Choice(engine, chip.for_profile(engine, profile.device, profile.shots), options)
    if engine == "ibm":
        raise InputError(f"{path} names a layout, and the ibm engine needs a device")
    return _Choice(engine, GivenChip(profile.own_device(path.parent), profile.shots), options)


def _chip_of_device(engine: str, place: str, options: Options, store: StoreLike) -> ChipSource:
    """Return the source that DEVICE, DEVICE@live or DEVICE@RUN names."""
    device, at_sign, calibration = place.partition("@")
    if engine == "ibm" and (at_sign or not device):
        raise InputError(f"ibm:{place} names no real device: write ibm:fez or ibm:least-busy")
    if engine == "ibm" or calibration == "live":
        from qcompile.backends.ibm.finding import LiveChip

        return LiveChip(device, options)

    from qcompile.backends.chips import Snapshot, stored_chip

    if at_sign:
        return stored_chip(device, calibration, Store(store))
    return Snapshot(device)


def _chip_of_layout(layout: Any, backend_name: str, own_chip: ChipSource | None) -> ChipSource:
    """Return the source of a layout's chip. Raise `InputError` if the backend has its own."""
    if own_chip:
        raise InputError(
            f"{backend_name} (run.backend) brings its own layout, so it cannot take another "
            "(run.layout): use run.qubits to choose its qubits"
        )
    from qcompile.backends.chips import layout_chip
    from qcompile.layouts.load import load_layout

    return layout_chip(load_layout(layout))
