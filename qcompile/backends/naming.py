"""Names an acquisition by what decides its counts, and finds those that are stored under another name."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qcompile.backends.acquisition import Acquisition
from qcompile.backends.device import Options
from qcompile.engine.fingerprint import fingerprint
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.keys import key_of
from qcompile.store.ledger import Ledger

if TYPE_CHECKING:
    from qcompile.backends.base import Job


def changed_options(options: Options) -> dict[str, Any]:
    """Those that differ from their defaults, but for the ones that only say how jobs are cut and who pays."""
    options = replace(options, rows_per_job=None, instance=None)
    return {key: value for key, value in vars(options).items() if value != getattr(Options, key)}


def deciding_options(options: Options, device: str | None, is_real: bool) -> dict[str, Any]:
    """The changed options that can change the counts. `device` is None where nothing is compiled."""
    options = replace(options, qubits=options.qubits and tuple(sorted(set(options.qubits))))
    if not is_real:  # No simulator models these.
        options = replace(options, dynamical_decoupling=False, twirling=False, rep_delay=None)
    if device is None:
        options = replace(options, effort=Options.effort)
    elif options.rep_delay is not None:
        from qcompile.backends.fleet import family_of

        family = family_of(device)
        if family and options.rep_delay == family.rep_delay:
            options = replace(options, rep_delay=None)
    return changed_options(options)


class PaidAcquisitions:
    """The acquisitions in a store that a real device was sent, by their values and shots. Each is read once."""

    def __init__(self) -> None:
        self._read: set[str] = set()
        self._by_request: dict[tuple[str, int], list[Acquisition]] = {}

    def like(self, store: Store, identity: dict[str, Any]) -> list[Acquisition]:
        """Those with this identity's values and shots."""
        for key in sorted(Ledger(store).acquisitions() - self._read):
            acquisition = Acquisition(store, key)
            if acquisition.is_begun():
                description = acquisition.description()
                self._by_request.setdefault(
                    (description["values"], description["shots"]), []
                ).append(acquisition)
                self._read.add(key)
        return self._by_request.get((identity["values"], identity["shots"]), [])


def _circuit_that_ran(stored: Acquisition) -> str:
    """Its fingerprint. That of format 1 leaves out delays and barriers, which ran only where nothing was compiled."""
    description = stored.description()
    if description["placement"] is not None:
        return description["circuit"]
    return fingerprint(stored.circuit())


def _holds_counts_for(stored: Acquisition, job: "Job") -> bool:
    """Whether a real device's acquisition, of the job's values and shots, is the same in all else that matters."""
    from qcompile.layouts.devices import device_name

    description = stored.description()
    backend = description["backend"]
    device = device_name(description["device"]["layout"]["name"])
    options = Options(**{key: value for key, value in backend.items() if hasattr(Options, key)})

    def deciding(options: Options) -> dict[str, Any]:
        is_default = options.rep_delay is None or math.isclose(
            options.rep_delay, description["device"]["rep_delay"]
        )
        return deciding_options(
            replace(options, rep_delay=None) if is_default else options, device, is_real=True
        )

    return (
        job.backend.place in (f"ibm:{device}", "ibm:least-busy")
        and deciding(job.backend.options) == deciding(options)
        and _circuit_that_ran(stored) == job.identity["circuit"]
    )


def _ran_another_circuit(stored: Acquisition, job: "Job") -> bool:
    try:
        return stored.is_paid_for() and _circuit_that_ran(stored) != job.identity["circuit"]
    except DamagedFileError:  # Whoever reads it next mends it, or says why not.
        return False


def acquisition_for(job: "Job", store: Store) -> Acquisition:
    """Where the job's counts are stored, or will be.

    Format 1 named an acquisition by its backend as typed and by its seed, even on a real device. Counts from the least
    busy device serve its own name too, and those from any device serve a run that asks for the least busy.
    """
    backend = job.backend
    named = Acquisition(store, key_of(**job.identity))
    typed_identity = job.identity | {
        "backend": backend.identity_as_typed(),
        "seed": job.seed if job.shots else None,
    }
    as_typed = Acquisition(store, key_of(**typed_identity))
    if not backend.is_paid:
        return as_typed if as_typed.key != named.key and as_typed.is_begun() else named
    if _ran_another_circuit(named, job):
        named = Acquisition(store, key_of(**job.identity, told_apart=True))
    for acquisition in as_typed, named:
        if acquisition.is_paid_for() and not _ran_another_circuit(acquisition, job):
            return acquisition
    alike = backend.paid_acquisitions.like(store, job.identity)
    return next((stored for stored in alike if _holds_counts_for(stored, job)), named)
