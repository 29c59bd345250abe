"""Finds counts that a real device has been paid for, under whichever key they are stored."""

from typing import Any

from qcompile.backends.acquisition import Acquisition
from qcompile.backends.base import Job
from qcompile.backends.device import Options
from qcompile.backends.fleet import LEAST_BUSY
from qcompile.backends.naming import deciding_options
from qcompile.engine.fingerprint import fingerprint
from qcompile.layouts.devices import device_name
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.keys import key_of
from qcompile.store.ledger import Ledger


class PaidAcquisitions:
    """An index of the acquisitions in one store that were sent to a real device."""

    def __init__(self) -> None:
        self._indexed_keys: set[str] = set()
        self._by_values_and_shots: dict[tuple[str, int], list[Acquisition]] = {}

    def acquisition_for(self, job: Job, store: Store) -> Acquisition:
        """Return the acquisition that has been paid for the job's counts, or else a new one.

        Store format 1 named an acquisition by its backend as typed and by its seed. And counts from
        the least busy device serve that device's own name too, as those from any device serve a job
        that asks for the least busy. So the job's own key is not the only place to look.
        """
        named = Acquisition(store, key_of(**job.identity))
        as_typed = Acquisition(store, key_of(**job.identity_as_typed()))
        if _ran_another_circuit(named, job):
            named = Acquisition(store, key_of(**job.identity, told_apart=True))
        for acquisition in (as_typed, named):
            if acquisition.is_paid_for() and not _ran_another_circuit(acquisition, job):
                return acquisition
        for acquisition in self._with_values_and_shots(job.identity, store):
            if _holds_counts_for(acquisition, job):
                return acquisition
        return named

    def _with_values_and_shots(self, identity: dict[str, Any], store: Store) -> list[Acquisition]:
        """Return those with this identity's values and shots. Each is read only once."""
        for key in sorted(Ledger(store).acquisitions() - self._indexed_keys):
            acquisition = Acquisition(store, key)
            if acquisition.is_begun():
                description = acquisition.description()
                request = (description["values"], description["shots"])
                self._by_values_and_shots.setdefault(request, []).append(acquisition)
                self._indexed_keys.add(key)
        return self._by_values_and_shots.get((identity["values"], identity["shots"]), [])


def _circuit_that_ran(stored: Acquisition) -> str:
    """Return the fingerprint of the logical circuit that an acquisition's counts belong to."""
    description = stored.description()
    if description["placement"] is not None:
        return description["circuit"]
    # A fingerprint of store format 1 leaves out delays and barriers. Those ran only where nothing
    # was compiled, so only there must it be taken again.
    return fingerprint(stored.circuit())


def _ran_another_circuit(stored: Acquisition, job: Job) -> bool:
    """Tell whether the acquisition was paid for with a circuit that is not the job's."""
    try:
        return stored.is_paid_for() and _circuit_that_ran(stored) != job.identity["circuit"]
    except DamagedFileError:  # Whoever reads it next mends it, or says why not.
        return False


def _holds_counts_for(stored: Acquisition, job: Job) -> bool:
    """Tell whether an acquisition of the job's values and shots agrees in all else that matters."""
    description = stored.description()
    device = device_name(description["device"]["layout"]["name"])
    if job.backend.place not in (f"ibm:{device}", f"ibm:{LEAST_BUSY}"):
        return False

    stored_options = Options(
        **{key: value for key, value in description["backend"].items() if hasattr(Options, key)}
    )
    delay = description["device"]["rep_delay"]
    wanted = deciding_options(job.backend.options, device, is_real=True, pinned_delay=delay)
    found = deciding_options(stored_options, device, is_real=True, pinned_delay=delay)
    return wanted == found and _circuit_that_ran(stored) == job.identity["circuit"]
