"""What a request costs on an IBM device at its list price, and how it is cut into jobs."""

import math
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass

from qcompile.backends.device import Device, Options, Prepared
from qcompile.backends.fleet import HERON, family_of
from qcompile.compiler.timing import schedule
from qcompile.errors import InputError

JOB_OVERHEAD = 3.0  # seconds
_MARGIN = 1.02  # on the shots' time, for which bills differ by about a microsecond a shot
LEAST_SLACK = 1.1  # No job's cap is less than this many times its list price.
_BUDGET_MARGIN = 1.25
_LEAST_MARGIN = 20  # seconds

# The service's limits on a job.
MOST_EXECUTIONS = 10_000_000  # rows × shots
LONGEST_JOB = 3 * 3600
MOST_CONTROL_INSTRUCTIONS = (
    26_800_000  # on a qubit. How rows count is not stated, so each counts in full.
)
_TIME_MARGIN = 1.5  # An estimate must stay this far below the longest job.
_CONTROL_WEIGHTS = {"rz": 1, "sx": 2, "x": 2, "rx": 2, "measure": 10}
_TWO_QUBIT_WEIGHT = 5

# A job takes a tenth of the request's seconds, within these bounds. So does the pilot, for its shots.
_SHARE = 0.1
_JOB_SECONDS = 60, 600
_PILOT_SECONDS = 1, 5
_MOST_PILOT_ROWS = 250  # A device may also charge by the row.
_GROWTH = 20  # A bill says too little of a job with more than this many times its rows.
_STRETCH = 1.15  # A job grows this much if that saves another job's overhead.


@dataclass(frozen=True)
class Price:
    """What some jobs cost."""

    jobs: int = 0
    executions: int = 0
    qpu_seconds: float = 0.0
    billed_seconds: int = 0  # with each job's rounded up, as the service bills them
    spare_seconds: int = (
        0  # that a last job needs beyond its price. Those before it borrow theirs from later ones.
    )

    @property
    def least_budget(self) -> int:
        """Enough if every bill is as planned."""
        return self.billed_seconds + self.spare_seconds

    @property
    def advised_budget(self) -> int:
        """With room for higher bills, and in a short run for a pilot job's."""
        if not self.jobs:
            return 0
        return max(math.ceil(_BUDGET_MARGIN * self.qpu_seconds), self.least_budget + _LEAST_MARGIN)

    def __add__(self, other: "Price") -> "Price":
        return Price(
            self.jobs + other.jobs,
            self.executions + other.executions,
            self.qpu_seconds + other.qpu_seconds,
            self.billed_seconds + other.billed_seconds,
            max(self.spare_seconds, other.spare_seconds),
        )

    def __mul__(self, times: int) -> "Price":
        return Price(
            self.jobs * times,
            self.executions * times,
            self.qpu_seconds * times,
            self.billed_seconds * times,
            self.spare_seconds,
        )


def whole_seconds(seconds: float) -> int:
    """As the service bills them."""
    return math.ceil(round(seconds, 6))


def shots_taken(shots: int, twirling: bool) -> int:
    """Twirling runs whole randomisations, so it rounds the shots up."""
    each = max(64, math.ceil(shots / 32)) if twirling else 1
    return math.ceil(shots / each) * each


def _tenth_within(seconds: float, bounds: tuple[int, int]) -> int:
    return min(max(bounds[0], round(_SHARE * seconds)), bounds[1])


def _rep_delay(device: Device, options: Options) -> float:
    return device.rep_delay if options.rep_delay is None else options.rep_delay


def job_kind(device: Device, shots: int, options: Options) -> str:
    """Jobs of one kind are billed alike, so one pilot job serves them all."""
    taken = shots_taken(shots, options.twirling)
    return f"{device.name}, {taken} shots, {_rep_delay(device, options):.3g} s apart{', twirled' * options.twirling}"


class Tariff:
    """The list price of one compiled circuit's rows, and the sizes of the jobs that carry them.

    Attributes
    ----------
    shots
        What a row really takes.
    row_seconds
        The price of a row.
    most_rows
        What the service, and `run.rows_per_job`, allow in a job.
    kind
        See `job_kind`.
    """

    def __init__(self, prepared: Prepared, shots: int, options: Options) -> None:
        device = prepared.device
        assert device
        gates, duration = schedule(prepared.circuit, device.layout)
        shot_seconds = (
            _rep_delay(device, options) + duration + (family_of(device.name) or HERON).shot_overhead
        )
        self.shots = shots_taken(shots, options.twirling)
        self.row_seconds = _MARGIN * self.shots * shot_seconds
        self.kind = job_kind(device, shots, options)

        weights: Counter[int] = Counter()
        for gate in gates:
            weights.update(
                dict.fromkeys(
                    gate.qubits, _CONTROL_WEIGHTS.get(gate.instruction.name, _TWO_QUBIT_WEIGHT)
                )
            )
        self.most_rows = min(
            MOST_EXECUTIONS // self.shots,
            int(LONGEST_JOB / _TIME_MARGIN / self.row_seconds),
            MOST_CONTROL_INSTRUCTIONS // max(weights.values(), default=1),
            options.rows_per_job or MOST_EXECUTIONS,
        )
        if not self.most_rows:
            raise InputError(
                f"one row of {self.shots:,} shots is beyond what a job on {device.name} may take: use fewer shots"
            )

    def seconds(self, rows: float) -> float:
        """The price of one job."""
        return JOB_OVERHEAD + rows * self.row_seconds

    def usual_rows(self, total: int) -> int:
        """The rows of a full job, in a request of `total` rows. It ends just short of a whole second."""
        seconds = _tenth_within(total * self.row_seconds, _JOB_SECONDS)
        return min(self.most_rows, max(1, int((seconds - JOB_OVERHEAD) / self.row_seconds)))

    def _trusted_rows(self, total: int, tried: int) -> int:
        """The most rows that a job may have, once one of `tried` rows has been billed."""
        if tried:
            return _GROWTH * tried
        request_seconds = total * self.row_seconds
        if request_seconds <= 2 * _PILOT_SECONDS[0] and total <= _MOST_PILOT_ROWS:
            return total
        # Just short of a whole second, even a slightly higher rate shows in the bill.
        seconds = min(
            _tenth_within(request_seconds, _PILOT_SECONDS), int(_MOST_PILOT_ROWS * self.row_seconds)
        )
        return max(1, int(seconds / self.row_seconds)) if seconds else _MOST_PILOT_ROWS

    def next_rows(self, left: int, total: int, tried: int) -> int:
        """The rows of the next job, with `left` of `total` to go, where the largest billed job had `tried`."""
        usual = self.usual_rows(total)
        trusted = self._trusted_rows(total, tried)
        if left <= min(_STRETCH * usual, self.most_rows, trusted):
            return left
        return min(usual, trusted)

    def is_pilot(self, left: int, total: int, tried: int) -> bool:
        """Whether the next job's bill is needed before any other job of its kind is sent."""
        return not tried or self._trusted_rows(total, tried) < min(left, self.usual_rows(total))

    def job_sizes(self, left: int, total: int, tried: int = 0) -> list[int]:
        """The rows of each job, if all goes as planned. The arguments are those of `next_rows`."""
        sizes = []
        while left:
            sizes.append(self.next_rows(left, total, tried))
            left -= sizes[-1]
            tried = max(tried, sizes[-1])
        return sizes

    def price_of(self, sizes: list[int], seconds: list[float]) -> Price:
        """The sum over jobs of these sizes, which take these seconds."""
        bills = [whole_seconds(each) for each in seconds]
        least_caps = [whole_seconds(LEAST_SLACK * self.seconds(size)) for size in sizes]
        spare = max([0, *(cap - bill for cap, bill in zip(least_caps, bills, strict=True))])
        return Price(len(sizes), sum(sizes) * self.shots, sum(seconds), sum(bills), spare)

    def price(self, rows: int, tried: int = 0) -> Price:
        """Of a whole request, with its pilot job unless one of `tried` rows comes before it."""
        sizes = self.job_sizes(rows, rows, tried)
        return self.price_of(sizes, [self.seconds(size) for size in sizes])

    def rows_within(self, seconds: float) -> int:
        """The most rows that a budget buys."""
        counts = range(1, int(seconds / self.row_seconds) + 1)
        return bisect_right(counts, seconds, key=lambda rows: self.price(rows).least_budget)
