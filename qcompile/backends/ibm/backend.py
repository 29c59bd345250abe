"""A real device as a backend. Whatever stops it, running the same job again goes on where it was."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from qcompile.backends.base import Backend, Job
from qcompile.backends.device import Options
from qcompile.backends.ibm.buying import Purchase
from qcompile.backends.ibm.device_account import DeviceAccount
from qcompile.backends.ibm.finding import LiveChip
from qcompile.backends.outcomes import Outcomes
from qcompile.backends.pricing import Price
from qcompile.store.ledger import Ledger


class IBMBackend(Backend):
    is_paid = True

    def __init__(
        self, name: str, chip: LiveChip, options: Options, ledger: Ledger, place: str
    ) -> None:
        super().__init__(name, chip, options, ledger.store, place)
        self._account = DeviceAccount(chip, options, ledger)
        self.detach = False  # whether to raise `Detached` in place of waiting

    @property
    def ledger(self) -> Ledger:
        """The budget, and all that has been spent of it."""
        return self._account.ledger

    @ledger.setter
    def ledger(self, ledger: Ledger) -> None:
        self._account.ledger = ledger

    def price(self, job: Job, tried: int = 0) -> Price:
        return Purchase(self._account, job).price(tried)

    def billing(self, job: Job) -> dict[str, Any]:
        """The instance that would pay for the job, its plan and seconds left, and any warning about the device."""
        assert job.prepared.device
        live = self._account.live
        device = job.prepared.device.name
        instance = live.payer(device)
        return {
            "device": device,
            "instance": instance.name,
            "plan": instance.plan,
            "free": instance.is_free,
            "seconds_left": live.service.seconds_left(instance),
            "warning": live.warning(device),
        }

    def mend(self, job: Job) -> None:
        """Nothing is pinned here for the first time: that waits until something is about to be sent."""
        assert job.acquisition
        if job.acquisition.is_paid_for():
            with self.ledger.store.lock(job.acquisition.key):
                Purchase(self._account, job).pin()

    def fetch(self, job: Job) -> None:
        assert job.acquisition
        with self.ledger.store.lock(job.acquisition.key):
            Purchase(self._account, job).catch_up()

    def send(self, job: Job, wait: bool) -> None:
        self._buy(job, wait, until_sent=True)

    def run(self, job: Job, rows: np.ndarray, rows_a_chunk: int) -> Iterator[Outcomes]:
        self._buy(job, wait=not self.detach, until_sent=False)
        missing = np.zeros(len(job.values), bool)
        missing[rows] = True
        yield from job.stored_chunks(missing, rows_a_chunk)

    def _buy(self, job: Job, wait: bool, until_sent: bool) -> None:
        assert job.acquisition
        with self.ledger.store.lock(job.acquisition.key):
            # A fresh copy, since another process may have pinned its own calibration while this one waited.
            Purchase(self._account, replace(job)).buy(wait, until_sent)
