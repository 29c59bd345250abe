"""A real device as a backend."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Self

import numpy as np

from qcompile.backends.acquisition import Acquisition
from qcompile.backends.base import Backend, Job
from qcompile.backends.device import Options
from qcompile.backends.ibm.buying import Purchase
from qcompile.backends.ibm.device_account import DeviceAccount
from qcompile.backends.ibm.finding import LiveChip
from qcompile.backends.ibm.paid_acquisitions import PaidAcquisitions
from qcompile.backends.outcomes import Outcomes
from qcompile.backends.pricing import Billing, Price
from qcompile.errors import InputError
from qcompile.store.files import Store
from qcompile.store.ledger import Ledger


class IBMBackend(Backend):
    """A real device, which spends a ledger's budget and keeps its counts in the ledger's store.

    Whatever stops a job, running the same job again goes on where it was.
    """

    is_paid = True

    def __init__(self, name: str, chip: LiveChip, options: Options, ledger: Ledger) -> None:
        super().__init__(name, chip, options, ledger.store, place=f"ibm:{chip.name}")
        self._account = DeviceAccount(chip, options, ledger)
        self._paid_acquisitions = PaidAcquisitions()
        self._is_detached = False

    @property
    def ledger(self) -> Ledger:
        """The budget, and all that has been spent of it."""
        return self._account.ledger

    def with_store(self, store: Store | None) -> Self:
        """Refuse: counts that were kept apart from their ledger would be paid for again."""
        raise InputError(
            f"{self.name} is a real device, which keeps its counts with its ledger: pass store= to "
            "get_backend"
        )

    def charged_to(self, ledger: Ledger) -> Self:
        return type(self)(self.name, self._account.live, self.options, ledger)

    @contextmanager
    def detached(self) -> Iterator[None]:
        was_detached = self._is_detached
        self._is_detached = True
        try:
            yield
        finally:
            self._is_detached = was_detached

    def acquisition_for(self, job: Job, store: Store) -> Acquisition:
        return self._paid_acquisitions.acquisition_for(job, store)

    def price(self, job: Job, tried: int = 0) -> Price:
        return Purchase(self._account, job).price(tried)

    def billing(self, job: Job) -> Billing:
        assert job.prepared.device
        live = self._account.live
        device = job.prepared.device.name
        instance = live.payer(device)
        return Billing(
            device=device,
            instance=instance.name,
            plan=instance.plan,
            free=instance.is_free,
            seconds_left=live.service.seconds_left(instance),
            warning=live.warning(device),
        )

    def mend(self, job: Job) -> None:
        """Mend a request that has been sent. Any other is pinned when it is about to be sent."""
        assert job.acquisition
        if job.acquisition.is_paid_for():
            with self._lock(job):
                Purchase(self._account, job).pin()

    def fetch(self, job: Job) -> None:
        with self._lock(job):
            Purchase(self._account, job).catch_up()

    def send(self, job: Job, wait: bool) -> None:
        self._buy(job, wait, until_sent=True)

    def run(self, job: Job, rows: np.ndarray, rows_a_chunk: int) -> Iterator[Outcomes]:
        self._buy(job, wait=not self._is_detached, until_sent=False)
        missing = np.zeros(len(job.values), bool)
        missing[rows] = True
        yield from job.stored_chunks(missing, rows_a_chunk)

    def _buy(self, job: Job, wait: bool, until_sent: bool) -> None:
        with self._lock(job):
            # The copy has cached nothing. That matters, since another process may have pinned its
            # own calibration while this one waited for the lock.
            fresh_job = replace(job)
            Purchase(self._account, fresh_job).buy(wait, until_sent)

    def _lock(self, job: Job) -> AbstractContextManager[None]:
        """Return the lock that keeps other processes out of the job's acquisition."""
        assert job.acquisition
        return self.ledger.store.lock(job.acquisition.key)
