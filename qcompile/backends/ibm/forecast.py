"""What a device will really bill for a runtime job, judged by its bills for others of the kind."""

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qcompile.backends.pricing import Tariff, to_microsecond, whole_seconds
from qcompile.store.ledger import Attempt, State

_LEAST_OVERHEAD = 2.0  # seconds for each runtime job, as IBM documents it
_BEYOND_A_STOP = 2.0  # A stopped attempt is taken to have needed this many times what it was given.


class _Bill(NamedTuple):
    """What one attempt was charged."""

    rows: float  # counted in rows of the circuit that is being priced
    seconds: float
    list_price: float

    @property
    def least_seconds(self) -> float:
        """What it really took at least, since bills are rounded up to whole seconds."""
        return self.seconds - 1


class Forecast:
    """Bounds on the seconds of a runtime job, which are an overhead plus so much for each row.

    One bill cannot tell the two apart, and is rounded up. So the bounds close in as larger runtime
    jobs are billed.

    Parameters
    ----------
    tariff
        The list price, which stands while no bill exceeds it.
    attempts
        Earlier attempts, oldest first. Those of other kinds are passed over.
    now
        The time, which decides whether a bill is still waited for.

    Attributes
    ----------
    tried
        The rows of the largest attempt that has ended well, and whose bill has come or is overdue.
    """

    def __init__(self, tariff: Tariff, attempts: list[Attempt], now: float) -> None:
        self._tariff = tariff
        self._bills: list[_Bill] = []
        self._stops: list[_Bill] = []  # of attempts that were stopped at their caps
        self.tried = 0
        for attempt in attempts:
            if attempt.kind != tariff.kind:
                continue
            if attempt.was_stopped:
                self._stops.append(self._bill_of(attempt))
            elif attempt.state == State.DONE and not attempt.is_open(now):
                self.tried = max(self.tried, attempt.rows)
                if attempt.usage is not None:
                    self._bills.append(self._bill_of(attempt))
                    self._stops.clear()  # A newer bill knows better.

    def _bill_of(self, attempt: Attempt) -> _Bill:
        """Return an attempt's bill in terms of the circuit that is being priced."""
        row_seconds = self._tariff.row_seconds
        # A row of a longer circuit than the attempt's counts as more than one of its rows. That of
        # a shorter one never counts as less, since a row has a cost of its own.
        longer_by = max(1.0, row_seconds / attempt.row_seconds)
        rows_at_same_price = attempt.rows * attempt.row_seconds / row_seconds
        return _Bill(
            rows=attempt.rows / longer_by,
            seconds=attempt.charge,
            list_price=self._tariff.seconds(rows_at_same_price),
        )

    @property
    def has_bills(self) -> bool:
        """Whether the service has said what any runtime job of this kind cost."""
        return bool(self._bills)

    @cached_property
    def exceeds_list_price(self) -> bool:
        """Whether an attempt has cost more than was planned."""
        if self._stops:
            return True
        return any(bill.seconds > whole_seconds(bill.list_price) for bill in self._bills)

    @cached_property
    def _highest_bills(self) -> list[_Bill]:
        """The bills by size, with what each stopped attempt is taken to have needed."""
        stops = [stop._replace(seconds=_BEYOND_A_STOP * stop.seconds) for stop in self._stops]
        return sorted(self._bills + stops)

    def most(self, rows: int) -> float:
        """Return the seconds that a runtime job of these rows should not exceed."""
        list_price = self._tariff.seconds(rows)
        bills = self._highest_bills
        if not bills:
            return list_price
        bound = _upper_bound(bills, rows)
        if self.exceeds_list_price:
            return bound
        hidden_by_rounding = min(bill.seconds / bill.list_price for bill in bills)
        return min(bound, list_price * max(1.0, hidden_by_rounding))

    def least(self, rows: int) -> float:
        """Return the seconds that a runtime job of these rows takes at best."""
        excess = 0.0
        for bill in self._bills + self._stops:
            # What was billed above the list price may all be overhead, which more rows do not
            # raise. Or it may all be for the rows, so that fewer pay only their share.
            share = min(1.0, rows / bill.rows)
            excess = max(excess, (bill.least_seconds - bill.list_price) * share)
        return min(self.most(rows), self._tariff.seconds(rows) + excess)

    def rows_within(self, seconds: float, rows: int) -> int:
        """Return how many of these rows take no more than these seconds, even on a slow day."""

        def on_a_slow_day(count: int) -> float:
            return to_microsecond(max(self.most(count), self._tariff.least_cap(count)))

        return bisect_right(range(1, rows + 1), seconds, key=on_a_slow_day)


def _upper_bound(bills: list[_Bill], rows: int) -> float:
    """Return the most seconds for these rows that agrees with the bills, which are sorted by size.

    It runs straight between the bills, and beyond them at the steepest rate that they allow.
    """
    largest = bills[-1]
    seconds = np.maximum.accumulate([bill.seconds for bill in bills])
    if rows <= largest.rows:
        sizes = [bill.rows for bill in bills]
        return float(np.interp(rows, sizes, seconds))

    highest = seconds[-1]
    overhead = min(_LEAST_OVERHEAD, seconds[0] / 2)
    rate = (highest - overhead) / largest.rows
    for bill in bills:
        if 2 * bill.rows <= largest.rows:
            rate = min(rate, (highest - bill.least_seconds) / (largest.rows - bill.rows))
    return float(highest + rate * (rows - largest.rows))
