"""What a device will really bill for a job, judged by its bills for the same kind of job so far."""

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qcompile.backends.pricing import LEAST_SLACK, Tariff, whole_seconds
from qcompile.store.ledger import Attempt, State

_LEAST_OVERHEAD = 2.0  # seconds a job, as IBM documents it
_BEYOND_A_STOP = 2.0  # A stopped job is taken to have needed this many times what it was given.


class _Bill(NamedTuple):
    rows: float  # counted in rows of the circuit that is being priced
    seconds: float
    listed: float  # the job's list price


class Forecast:
    """Bounds on the seconds of a job, which are an overhead plus so much a row.

    One bill cannot tell the two apart, and is rounded up, so the bounds close in as larger jobs are billed.

    Parameters
    ----------
    tariff
        The list price, which stands while no bill exceeds it.
    attempts
        Earlier attempts, oldest first. Those of other kinds are passed over.

    Attributes
    ----------
    tried
        The rows of the largest job that has ended well and whose bill is no longer waited for.
    """

    def __init__(self, tariff: Tariff, attempts: list[Attempt], now: float) -> None:
        self._tariff = tariff
        self._bills: list[_Bill] = []
        self._stops: list[_Bill] = []
        self.tried = 0
        for attempt in attempts:
            if attempt.kind != tariff.kind:
                continue
            if attempt.was_stopped:
                self._stops.append(self._bill(attempt))
            elif attempt.state == State.DONE and not attempt.is_open(now):
                self.tried = max(self.tried, attempt.rows)
                if attempt.usage is not None:
                    self._bills.append(self._bill(attempt))
                    self._stops.clear()  # A newer bill knows better.

    def _bill(self, attempt: Attempt) -> _Bill:
        """A longer circuit's rows count for more. A shorter one's never count for less, as a row has its own cost."""
        dearer = max(1.0, self._tariff.row_seconds / attempt.row_seconds)
        listed = self._tariff.seconds(attempt.rows * attempt.row_seconds / self._tariff.row_seconds)
        return _Bill(attempt.rows / dearer, attempt.charge, listed)

    @property
    def has_bills(self) -> bool:
        """Whether the service has said what any job of this kind cost."""
        return bool(self._bills)

    @cached_property
    def _bills_at_most(self) -> list[_Bill]:
        """By size, with what each stopped job is taken to have needed."""
        stops = [stop._replace(seconds=_BEYOND_A_STOP * stop.seconds) for stop in self._stops]
        return sorted(self._bills + stops)

    @cached_property
    def exceeds_list_price(self) -> bool:
        """Whether a job has cost more than was planned."""
        return bool(self._stops) or any(
            bill.seconds > whole_seconds(bill.listed) for bill in self._bills
        )

    def most(self, rows: int) -> float:
        """The seconds that a job of these rows should not exceed."""
        listed = self._tariff.seconds(rows)
        bills = self._bills_at_most
        if not bills:
            return listed
        bound = _upper_bound(bills, rows)
        if self.exceeds_list_price:
            return bound
        hidden_by_rounding = min(bill.seconds / bill.listed for bill in bills)
        return min(bound, listed * max(1.0, hidden_by_rounding))

    def least(self, rows: int) -> float:
        """The seconds that it takes at best: what a job was billed above its list price may all be overhead."""
        excesses = [
            (bill.seconds - 1 - bill.listed) * min(1.0, rows / bill.rows)
            for bill in self._bills + self._stops
        ]
        return min(self.most(rows), self._tariff.seconds(rows) + max([0.0, *excesses]))

    def rows_within(self, seconds: float, rows: int) -> int:
        """How many of these rows a job may have, if it is not to exceed the seconds even on a slow day."""

        def on_a_slow_day(count: int) -> float:
            return round(max(self.most(count), LEAST_SLACK * self._tariff.seconds(count)), 6)

        return bisect_right(range(1, rows + 1), seconds, key=on_a_slow_day)


def _upper_bound(bills: list[_Bill], rows: int) -> float:
    """Straight between the bills, which are sorted by size, and beyond them at the steepest rate that they allow."""
    largest = bills[-1]
    sizes = [bill.rows for bill in bills]
    seconds = np.maximum.accumulate([bill.seconds for bill in bills])
    overhead = min(_LEAST_OVERHEAD, seconds[0] / 2)
    if rows <= largest.rows:
        return float(np.interp(rows, sizes, seconds))
    rates = [(seconds[-1] - overhead) / largest.rows]
    for bill in bills:
        if 2 * bill.rows <= largest.rows:  # Its true seconds were at most one less.
            rates.append((seconds[-1] - (bill.seconds - 1)) / (largest.rows - bill.rows))
    return float(seconds[-1] + min(rates) * (rows - largest.rows))
