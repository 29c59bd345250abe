"""What a request costs on an IBM device, and how it is cut into jobs within the service's limits."""

import math
from collections import Counter
from dataclasses import dataclass

from qcompile.backends.device import Options, Prepared
from qcompile.compiler.timing import schedule
from qcompile.errors import InputError

MOST_EXECUTIONS = 10_000_000  # rows × shots in a job
LONGEST_JOB = 3 * 3600
MOST_CONTROL_INSTRUCTIONS = 26_800_000  # on a qubit. How rows count is not stated, so each counts in full.
JOB_OVERHEAD = 2.0  # seconds
_TIME_MARGIN = 1.5  # An estimate must stay this far below the longest job.
_CONTROL_WEIGHTS = {"rz": 1, "sx": 2, "x": 2, "rx": 2, "measure": 10}
_TWO_QUBIT_WEIGHT = 5


@dataclass(frozen=True)
class Price:
    jobs: int = 0
    executions: int = 0
    qpu_seconds: float = 0.0

    def __add__(self, other: "Price") -> "Price":
        return Price(self.jobs + other.jobs, self.executions + other.executions, self.qpu_seconds + other.qpu_seconds)

    def __mul__(self, times: int) -> "Price":
        return Price(self.jobs * times, self.executions * times, self.qpu_seconds * times)


def shots_taken(shots: int, twirling: bool) -> int:
    """Twirling runs whole randomisations, so it rounds the shots up."""
    each = max(64, math.ceil(shots / 32)) if twirling else 1
    return math.ceil(shots / each) * each


class Tariff:
    def __init__(self, prepared: Prepared, shots: int, options: Options) -> None:
        assert prepared.device
        gates, duration = schedule(prepared.circuit, prepared.device.layout)
        self.shots = shots_taken(shots, options.twirling)
        self.row_seconds = self.shots * (prepared.device.rep_delay + duration)
        weights: Counter[int] = Counter()
        for gate in gates:
            weights.update(dict.fromkeys(gate.qubits, _CONTROL_WEIGHTS.get(gate.instruction.name, _TWO_QUBIT_WEIGHT)))
        self.rows_per_job = min(
            MOST_EXECUTIONS // self.shots,
            int(LONGEST_JOB / _TIME_MARGIN / self.row_seconds),
            MOST_CONTROL_INSTRUCTIONS // max(weights.values(), default=1),
            options.rows_per_job or MOST_EXECUTIONS,
        )
        if not self.rows_per_job:
            raise InputError(
                f"one row of {self.shots:,} shots is beyond what a job on {prepared.device.name} may take: "
                "use fewer shots"
            )

    def price(self, rows: int) -> Price:
        jobs = math.ceil(rows / self.rows_per_job)
        return Price(jobs, rows * self.shots, jobs * JOB_OVERHEAD + rows * self.row_seconds)

    def rows_within(self, seconds: float) -> int:
        jobs = math.ceil(seconds / self.price(self.rows_per_job).qpu_seconds)
        return max(0, int((seconds - jobs * JOB_OVERHEAD) / self.row_seconds))
