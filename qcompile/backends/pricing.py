"""What a request costs on an IBM device at its list price, and how it is cut into runtime jobs.

A runtime job is what IBM's service runs and bills. The first of each kind is a small *pilot*, whose
bill shows whether the list price holds before much is spent. Every runtime job has a *cap*: the
seconds after which the service stops it, and its counts are lost.
"""

import math
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from typing import TypedDict

from qcompile.backends.device import Device, Options, Prepared
from qcompile.backends.fleet import HERON, family_of
from qcompile.compiler.timing import Timed, schedule
from qcompile.errors import InputError

_OVERHEAD_SECONDS = 3.0  # billed for each runtime job
_SHOT_MARGIN = 1.02  # on the shots' time, for which bills differ by about a microsecond a shot
_LEAST_SLACK = 1.1  # No cap is less than this many times the list price.
_BUDGET_MARGIN = 1.25
_LEAST_MARGIN_SECONDS = 20

# The service's limits on a runtime job.
_MOST_EXECUTIONS = 10_000_000  # rows × shots
LONGEST_RUNTIME_JOB = 3 * 3600
_TIME_MARGIN = 1.5  # An estimate must stay this far below the longest runtime job.
# On one qubit. IBM does not state how rows count towards it, so each counts in full.
_MOST_CONTROL_INSTRUCTIONS = 26_800_000
_CONTROL_INSTRUCTIONS = {"rz": 1, "sx": 2, "x": 2, "rx": 2, "measure": 10}
_TWO_QUBIT_CONTROL_INSTRUCTIONS = 5

# Twirling shares a row's shots among at most this many randomisations, of at least so many shots.
_MOST_RANDOMIZATIONS = 32
_LEAST_SHOTS_A_RANDOMIZATION = 64

# A runtime job takes a tenth of the request's seconds, within bounds. So do the pilot's shots.
_SHARE = 0.1
_SHORTEST_USUAL_SECONDS = 60
_LONGEST_USUAL_SECONDS = 600
_SHORTEST_PILOT_SECONDS = 1
_LONGEST_PILOT_SECONDS = 5
_MOST_PILOT_ROWS = 250  # A device may also charge by the row.
_GROWTH = 20  # A bill says too little of a runtime job with more than this many times its rows.
_STRETCH = 1.15  # A runtime job grows this much if that saves the overhead of another.


class Billing(TypedDict):
    """Who would pay for a job on a real device."""

    device: str
    instance: str  # the name of the IBM instance that pays
    plan: str
    free: bool
    seconds_left: float | None  # under the instance's limit, or None if it has no limit
    warning: str | None  # what the service says of a device that is not working as usual


@dataclass(frozen=True)
class Price:
    """What some runtime jobs cost. Prices can be added, and multiplied by a number of repeats.

    Attributes
    ----------
    jobs
        The number of runtime jobs.
    executions
        Their rows times the shots of a row.
    qpu_seconds
        Their expected time on the device.
    billed_seconds
        The same with each one's rounded up, as the service bills them.
    spare_seconds
        What the cap of a last runtime job needs beyond its price. Those before it borrow theirs
        from later ones.
    """

    jobs: int = 0
    executions: int = 0
    qpu_seconds: float = 0.0
    billed_seconds: int = 0
    spare_seconds: int = 0

    def __repr__(self) -> str:
        return (
            f"Price(jobs={self.jobs}, executions={self.executions}, "
            f"qpu_seconds={self.qpu_seconds:.1f}, least_budget={self.least_budget})"
        )

    @property
    def least_budget(self) -> int:
        """The QPU seconds that are enough if every bill is as planned."""
        return self.billed_seconds + self.spare_seconds

    @property
    def advised_budget(self) -> int:
        """A budget with room for higher bills, and in a short run for the pilot's."""
        if not self.jobs:
            return 0
        with_margin = math.ceil(_BUDGET_MARGIN * self.qpu_seconds)
        return max(with_margin, self.least_budget + _LEAST_MARGIN_SECONDS)

    def __add__(self, other: Price) -> Price:
        return Price(
            jobs=self.jobs + other.jobs,
            executions=self.executions + other.executions,
            qpu_seconds=self.qpu_seconds + other.qpu_seconds,
            billed_seconds=self.billed_seconds + other.billed_seconds,
            spare_seconds=max(self.spare_seconds, other.spare_seconds),
        )

    def __mul__(self, times: int) -> Price:
        return Price(
            jobs=self.jobs * times,
            executions=self.executions * times,
            qpu_seconds=self.qpu_seconds * times,
            billed_seconds=self.billed_seconds * times,
            spare_seconds=self.spare_seconds,
        )


def to_microsecond(seconds: float) -> float:
    """Round seconds to a microsecond, so that a float's last digits decide nothing."""
    return round(seconds, 6)


def whole_seconds(seconds: float) -> int:
    """Round seconds up, as the service bills them."""
    return math.ceil(to_microsecond(seconds))


def shots_taken(shots: int, twirling: bool) -> int:
    """Return the shots that a row really takes. Twirling rounds them up to whole randomisations."""
    if not twirling:
        return shots
    each = max(_LEAST_SHOTS_A_RANDOMIZATION, math.ceil(shots / _MOST_RANDOMIZATIONS))
    return math.ceil(shots / each) * each


def job_kind(device: Device, shots: int, options: Options) -> str:
    """Return a label for the runtime jobs that are billed alike, so that one pilot serves them."""
    taken = shots_taken(shots, options.twirling)
    kind = f"{device.name}, {taken} shots, {_rep_delay(device, options):.3g} s apart"
    return f"{kind}, twirled" if options.twirling else kind


def _rep_delay(device: Device, options: Options) -> float:
    return device.rep_delay if options.rep_delay is None else options.rep_delay


def _share_within(seconds: float, shortest: int, longest: int) -> int:
    """Return one runtime job's share of a request's seconds, as whole seconds within bounds."""
    share = round(_SHARE * seconds)
    return min(max(shortest, share), longest)


def _control_instructions(gates: list[Timed]) -> int:
    """Count the control instructions that one row needs on its busiest qubit."""
    by_qubit: Counter[int] = Counter()
    for gate in gates:
        count = _CONTROL_INSTRUCTIONS.get(gate.instruction.name, _TWO_QUBIT_CONTROL_INSTRUCTIONS)
        for qubit in gate.qubits:
            by_qubit[qubit] += count
    return max(by_qubit.values(), default=1)


class Tariff:
    """The list price of one compiled circuit's rows, and the sizes of their runtime jobs.

    In its methods, `total` is the rows of the whole request, `left` is those that are still to be
    sent, and `tried` is the rows of the largest runtime job of this kind that has been billed.

    Attributes
    ----------
    shots
        The shots that a row really takes.
    row_seconds
        The price of a row.
    most_rows
        What the service, and `run.rows_per_job`, allow in a runtime job.
    kind
        See `job_kind`.

    Raises
    ------
    InputError
        If even one row is beyond the service's limits.
    """

    def __init__(self, prepared: Prepared, shots: int, options: Options) -> None:
        device = prepared.device
        assert device
        gates, duration = schedule(prepared.circuit, device.layout)
        family = family_of(device.name) or HERON
        shot_seconds = _rep_delay(device, options) + duration + family.shot_overhead

        self.shots = shots_taken(shots, options.twirling)
        self.row_seconds = _SHOT_MARGIN * self.shots * shot_seconds
        self.kind = job_kind(device, shots, options)
        self.most_rows = min(
            _MOST_EXECUTIONS // self.shots,
            int(LONGEST_RUNTIME_JOB / _TIME_MARGIN / self.row_seconds),
            _MOST_CONTROL_INSTRUCTIONS // _control_instructions(gates),
            options.rows_per_job or _MOST_EXECUTIONS,
        )
        if not self.most_rows:
            raise InputError(
                f"one row of {self.shots:,} shots is beyond what a job on {device.name} may take: "
                "use fewer shots"
            )

    def seconds(self, rows: float) -> float:
        """Return the list price of one runtime job of these rows."""
        return _OVERHEAD_SECONDS + rows * self.row_seconds

    def least_cap(self, rows: int) -> float:
        """Return the seconds that a runtime job of these rows must be allowed, for a slow day."""
        return _LEAST_SLACK * self.seconds(rows)

    def usual_rows(self, total: int) -> int:
        """Return the rows of a full runtime job, which ends just short of a whole second."""
        request_seconds = total * self.row_seconds
        seconds = _share_within(request_seconds, _SHORTEST_USUAL_SECONDS, _LONGEST_USUAL_SECONDS)
        rows = int((seconds - _OVERHEAD_SECONDS) / self.row_seconds)
        return min(self.most_rows, max(1, rows))

    def _pilot_rows(self, total: int) -> int:
        request_seconds = total * self.row_seconds
        if request_seconds <= 2 * _SHORTEST_PILOT_SECONDS and total <= _MOST_PILOT_ROWS:
            return total  # The request is too small to be worth a second overhead.
        # Just short of a whole second, even a slightly higher rate shows in the bill.
        seconds = min(
            _share_within(request_seconds, _SHORTEST_PILOT_SECONDS, _LONGEST_PILOT_SECONDS),
            int(_MOST_PILOT_ROWS * self.row_seconds),
        )
        if not seconds:
            return _MOST_PILOT_ROWS
        return max(1, int(seconds / self.row_seconds))

    def _trusted_rows(self, total: int, tried: int) -> int:
        """Return the most rows that the bills so far allow in one runtime job."""
        return _GROWTH * tried if tried else self._pilot_rows(total)

    def _next_rows(self, left: int, total: int, tried: int) -> int:
        usual = self.usual_rows(total)
        trusted = self._trusted_rows(total, tried)
        if left <= min(_STRETCH * usual, self.most_rows, trusted):
            return left
        return min(usual, trusted)

    def is_pilot(self, left: int, total: int, tried: int) -> bool:
        """Tell whether the next runtime job must be billed before another of its kind is sent."""
        if not tried:
            return True
        return self._trusted_rows(total, tried) < min(left, self.usual_rows(total))

    def planned_sizes(self, left: int, total: int, tried: int = 0) -> list[int]:
        """Return the rows of each runtime job that is still to be sent, if all goes as planned."""
        sizes = []
        while left:
            rows = self._next_rows(left, total, tried)
            sizes.append(rows)
            left -= rows
            tried = max(tried, rows)
        return sizes

    def price_of(self, sizes: list[int], seconds: list[float]) -> Price:
        """Return the price of runtime jobs that have these rows and take these seconds."""
        bills = [whole_seconds(each) for each in seconds]
        spare_seconds = 0
        for rows, bill in zip(sizes, bills, strict=True):
            spare_seconds = max(spare_seconds, whole_seconds(self.least_cap(rows)) - bill)
        return Price(
            jobs=len(sizes),
            executions=sum(sizes) * self.shots,
            qpu_seconds=sum(seconds),
            billed_seconds=sum(bills),
            spare_seconds=spare_seconds,
        )

    def price(self, rows: int, tried: int = 0) -> Price:
        """Return the price of a whole request, which begins with a pilot unless `tried` is set."""
        sizes = self.planned_sizes(rows, rows, tried)
        return self.price_of(sizes, [self.seconds(size) for size in sizes])

    def rows_within(self, seconds: float) -> int:
        """Return the most rows that a budget of these seconds buys."""
        candidates = range(1, int(seconds / self.row_seconds) + 1)
        return bisect_right(candidates, seconds, key=lambda rows: self.price(rows).least_budget)
