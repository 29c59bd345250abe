"""Sizes the next runtime job and its cap, so that none is stopped and no budget is passed."""

import math
from typing import NamedTuple

from qcompile.backends.ibm.forecast import Forecast
from qcompile.backends.pricing import (
    LONGEST_RUNTIME_JOB,
    Price,
    Tariff,
    to_microsecond,
    whole_seconds,
)
from qcompile.store.ledger import Attempt

# A cap is so many times the forecast, as the budget allows, and a little more.
_LEAST_WANTED_SLACK = 1.25
_MOST_WANTED_SLACK = 2.0
_SPARE_SECONDS = 2

# Nothing is known of a pilot's bill, and stopping it would lose its counts.
_PILOT_SLACK = 4
_LEAST_PILOT_CAP = 60

# Where a device bills more than its list price, runtime jobs shrink. They may cost so many times
# the list price of a full one or, if that is more, so many times the forecast for a single row.
_TIMES_A_FULL_ONE = 2
_TIMES_A_SINGLE_ROW = 4

_TOLERANCE = 1e-6  # seconds, for the rounding errors in a sum


class Funds(NamedTuple):
    """What there is to spend."""

    room: float  # the QPU seconds that are left if every open attempt runs until it is stopped
    has_open_attempts: bool  # whose bills may still make more room


class NextAttempt(NamedTuple):
    """A runtime job that may be sent now."""

    rows: int
    estimate: float  # the seconds that it should not exceed
    cap: int  # the seconds after which the service is to stop it
    is_pilot: bool


class Spending:
    """The plan for the rest of one acquisition, at one moment.

    Parameters
    ----------
    tariff
        The acquisition's list price.
    unsent
        The lengths of the stretches of rows that have to be sent.
    total
        The number of the acquisition's rows.
    attempts
        Its own attempts and those of its run, oldest first.
    now
        The time, which decides whether a bill is still waited for.
    """

    def __init__(
        self, tariff: Tariff, unsent: list[int], total: int, attempts: list[Attempt], now: float
    ) -> None:
        self._tariff = tariff
        self._unsent = unsent
        self._total = total
        self.forecast = Forecast(tariff, attempts, now)

        alike = [attempt for attempt in attempts if attempt.kind == tariff.kind]
        self._open_sizes = [attempt.rows for attempt in alike if attempt.is_open(now)]
        # After a runtime job was stopped, no other has more than half its rows.
        halves = [max(1, attempt.rows // 2) for attempt in alike if attempt.was_stopped]
        self._largest_size = min(halves, default=total)

    def price(self, tried: int = 0) -> Price:
        """Return what the unsent rows will cost: the list price, until a bill exceeds it.

        See `Tariff` for `tried`.
        """
        sizes = self._planned_sizes(max([tried, *self._open_sizes]))
        if self.forecast.exceeds_list_price:
            seconds = [self.forecast.most(rows) for rows in sizes]
        else:
            seconds = [self._tariff.seconds(rows) for rows in sizes]
        return self._tariff.price_of(sizes, seconds)

    def next_attempt(self, funds: Funds) -> NextAttempt | None:
        """Return the runtime job to send now.

        It is None if a bill must be waited for or, with no attempt open, if the funds cannot pay
        for all the unsent rows.
        """
        forecast = self.forecast
        is_pilot = self._tariff.is_pilot(self._unsent[0], self._total, forecast.tried)
        # With no bill to go by, only one runtime job is risked at a time.
        goes_alone = is_pilot or not forecast.has_bills
        if goes_alone and self._open_sizes:
            return None
        sizes = self._planned_sizes(tried=0)
        least_for_all = sum(forecast.least(rows) for rows in sizes)
        if least_for_all > funds.room + _TOLERANCE:
            return None

        rows = self._shrunk_if_dear(sizes[0])
        cap = self._wanted_cap(rows, is_pilot, sizes, funds)
        if cap > funds.room:
            if funds.has_open_attempts:
                return None
            cap = math.floor(to_microsecond(funds.room))
        rows = forecast.rows_within(cap, rows)
        if not rows:
            return None
        return NextAttempt(rows, forecast.most(rows), cap, is_pilot)

    def _planned_sizes(self, tried: int) -> list[int]:
        """Return the rows of each runtime job that the unsent stretches need."""
        sizes: list[int] = []
        for stretch in self._unsent:
            largest_tried = max([tried, self.forecast.tried, *sizes])
            for size in self._tariff.planned_sizes(stretch, self._total, largest_tried):
                full_ones, remainder = divmod(size, self._largest_size)
                sizes += [self._largest_size] * full_ones
                if remainder:
                    sizes.append(remainder)
        return sizes

    def _shrunk_if_dear(self, rows: int) -> int:
        """Return how many of these rows one runtime job may take, at the price that is billed."""
        if not self.forecast.exceeds_list_price:
            return rows
        full_price = self._tariff.seconds(self._tariff.usual_rows(self._total))
        dearest = max(_TIMES_A_FULL_ONE * full_price, _TIMES_A_SINGLE_ROW * self.forecast.most(1))
        return self.forecast.rows_within(dearest, rows)

    def _wanted_cap(self, rows: int, is_pilot: bool, sizes: list[int], funds: Funds) -> int:
        """Return the cap for a runtime job of these rows, the first of those of these `sizes`."""
        estimate = self.forecast.most(rows)
        if is_pilot:
            seconds = max(_LEAST_PILOT_CAP, _PILOT_SLACK * estimate)
        else:
            most_for_all = sum(self.forecast.most(size) for size in sizes)
            affordable_slack = funds.room / most_for_all
            slack = min(max(_LEAST_WANTED_SLACK, affordable_slack), _MOST_WANTED_SLACK)
            seconds = slack * estimate + _SPARE_SECONDS
        return min(whole_seconds(seconds), LONGEST_RUNTIME_JOB)
