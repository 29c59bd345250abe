"""The plan's price beside the mock's bill, and what is lost when the bill is higher.

Nothing here is timed.
"""

import timing  # isort: skip

import math
import os
import sys
import tempfile
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from qcompile import InputError, RunError, execute, get_backend, reservoir_circuit
from qcompile.backends.pricing import Price

sys.path.append(str(timing.ROOT / "tests"))
import ibm_mock

RUNS = 24
CIRCUIT = reservoir_circuit([2, 2])
SHORTEST_SECONDS = 10
# Each device, about what a shot takes on it, and how many times the shortest run its longest is.
DEVICES = [("fez", 260e-6, 60), ("miami", 4e-3, 60), ("phoenix", 1e-5, 10)]
# How many times the likely bill the mock charges, and how many seconds more for each row.
BILLS = {
    "as planned": (1.0, 0),
    "1.1 times": (1.1, 0),
    "3 times": (3.0, 0),
    "0.036 s more a row": (1.0, 0.036),
}


class BilledRun(NamedTuple):
    """A run's planned price, its budget, and the mock that billed it."""

    price: Price
    budget: int
    mock: ibm_mock.Mock

    @property
    def has_ended(self):
        return sum(job["executions"] for job in self.mock.jobs) == self.price.executions

    @property
    def price_over_likely_bill(self):
        return self.price.qpu_seconds / sum(job["likely"] for job in self.mock.jobs)

    @property
    def percent_that_bought_counts(self):
        return 100 * (1 - self.mock.wasted / self.mock.charged)

    @property
    def seconds_beyond_budget(self):
        return max(0, self.mock.charged - self.budget)


def billed_run(number, overrun, row_seconds):
    """Make a run of 10 to 600 planned seconds, with 1 to 1.25 times its least budget."""
    generator = np.random.default_rng(number)
    device, shot_seconds, span = DEVICES[number % len(DEVICES)]
    seconds = SHORTEST_SECONDS * span ** generator.random()
    rows = int(100 * 50 ** generator.random())
    shots = math.ceil(seconds / rows / shot_seconds)
    values = generator.random((rows, CIRCUIT.num_parameters))

    with ibm_mock.Mock() as mock:
        ibm_mock.only_reach(mock.server_port)
        os.environ |= ibm_mock.environment(mock.server_port, timing.SCRATCH)
        mock.overrun = overrun
        mock.row_seconds = row_seconds
        mock.late = 2
        store = tempfile.mkdtemp(dir=timing.SCRATCH)

        without_budget = get_backend(f"ibm:{device}", store=store)
        price = without_budget.price(without_budget.job(CIRCUIT, values, shots, None))
        budget = math.ceil(generator.choice([1, 1.1, 1.25]) * price.least_budget)
        # A budget that runs out, or a runtime job that is stopped, is what is being counted.
        with suppress(InputError, RunError):
            backend = get_backend(f"ibm:{device}", budget=budget, store=store)
            execute(CIRCUIT, values, backend, shots=shots)
        mock.shutdown()
    return BilledRun(price, budget, mock)


def bills():
    ibm_mock.speed_up()
    for name, (overrun, row_seconds) in BILLS.items():
        runs = [billed_run(number, overrun, row_seconds) for number in range(RUNS)]
        if name == "as planned":
            ratios = [run.price_over_likely_bill for run in runs]
            timing.report("The price over the likely bill, at least", min(ratios), 1.0, 1.0)
            timing.report("And at most", max(ratios), 1.15, 1.05, lower_is_better=True)

        ended = [run for run in runs if run.has_ended]
        timing.report(
            f"{name}: the least share that bought counts",
            min(run.percent_that_bought_counts for run in runs),
            90,
            98,
            unit="%",
            detail=f"{len(ended)} of {RUNS} ended",
        )
        beyond = max(run.seconds_beyond_budget for run in runs)
        timing.report(
            f"{name}: the most beyond the budget", beyond, 8, 0, lower_is_better=True, unit=" s"
        )


if __name__ == "__main__":
    timing.main(bills=bills)
