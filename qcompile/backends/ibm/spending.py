"""Sizes the next job and its cap, so that no job is stopped and no budget is passed."""

import math
from typing import NamedTuple

from qcompile.backends.ibm.forecast import Forecast
from qcompile.backends.pricing import LONGEST_JOB, Price, Tariff, whole_seconds
from qcompile.store.ledger import Attempt

# A job's cap is so many times its forecast, as the budget allows, and a little more.
_SLACK = 1.25, 2.0
_SPARE_SECONDS = 2
# Nothing is known of a pilot's bill, and stopping it would lose its counts.
_PILOT_SLACK = 4
_LEAST_PILOT_CAP = 60
_DEAREST_JOB = 2  # times the list price of a full job. Where the device bills more, jobs shrink.


class Funds(NamedTuple):
    """What there is to spend, in QPU seconds."""

    room: float  # if every open job runs until it is stopped
    has_open_jobs: bool  # whose bills may still make more room


class NextJob(NamedTuple):
    """A job that may be sent now."""

    rows: int
    estimate: float
    cap: int
    is_pilot: bool


class Spending:
    """The rest of one acquisition, at one moment.

    Parameters
    ----------
    unsent
        The lengths of the stretches of rows that need a job.
    total
        All of the acquisition's rows.
    attempts
        Its own attempts and those of its run, oldest first.
    """

    def __init__(
        self, tariff: Tariff, unsent: list[int], total: int, attempts: list[Attempt], now: float
    ) -> None:
        self._tariff = tariff
        self._unsent = unsent
        self._total = total
        self.forecast = Forecast(tariff, attempts, now)
        alike = [attempt for attempt in attempts if attempt.kind == tariff.kind]
        self._open_rows = [attempt.rows for attempt in alike if attempt.is_open(now)]
        self._largest_rows = min(
            (max(1, attempt.rows // 2) for attempt in alike if attempt.was_stopped), default=total
        )

    def _job_sizes(self, tried: int) -> list[int]:
        sizes: list[int] = []
        for rows in self._unsent:
            planned = self._tariff.job_sizes(
                rows, self._total, max([tried, self.forecast.tried, *sizes])
            )
            for size in planned:
                whole, remainder = divmod(size, self._largest_rows)
                sizes += [self._largest_rows] * whole + [remainder] * bool(remainder)
        return sizes

    def price(self, tried: int = 0) -> Price:
        """What the unsent rows will cost: the list price, until a bill exceeds it. See `Tariff.price` for `tried`."""
        sizes = self._job_sizes(max([tried, *self._open_rows]))
        seconds = self.forecast.most if self.forecast.exceeds_list_price else self._tariff.seconds
        return self._tariff.price_of(sizes, list(map(seconds, sizes)))

    def next_job(self, funds: Funds) -> NextJob | None:
        """None if a bill must be waited for or, with no job open, if the funds cannot pay for all unsent rows."""
        stage = self._unsent[0], self._total, self.forecast.tried
        is_pilot = self._tariff.is_pilot(*stage)
        sizes = self._job_sizes(0)
        goes_alone = (
            is_pilot or not self.forecast.has_bills
        )  # With no bill to go by, only one job is risked at a time.
        if (goes_alone and self._open_rows) or sum(
            map(self.forecast.least, sizes)
        ) > funds.room + 1e-6:
            return None

        rows = sizes[0]
        dearest = _DEAREST_JOB * self._tariff.seconds(self._tariff.usual_rows(self._total))
        if self.forecast.exceeds_list_price:
            rows = self.forecast.rows_within(max(dearest, 4 * self.forecast.most(1)), rows)
        estimate = self.forecast.most(rows)
        if is_pilot:
            wanted = max(_LEAST_PILOT_CAP, _PILOT_SLACK * estimate)
        else:
            affordable_slack = funds.room / sum(map(self.forecast.most, sizes))
            wanted = min(max(_SLACK[0], affordable_slack), _SLACK[1]) * estimate + _SPARE_SECONDS
        cap = min(whole_seconds(wanted), LONGEST_JOB)
        if cap > funds.room:
            if funds.has_open_jobs:
                return None
            cap = math.floor(round(funds.room, 6))
        rows = self.forecast.rows_within(cap, rows)
        return NextJob(rows, self.forecast.most(rows), cap, is_pilot) if rows else None
