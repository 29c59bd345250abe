"""The plan's price beside the mock's bill, and what is lost when the bill is higher. Nothing here is timed."""

import timing  # isort: skip

import math
import os
import sys
import tempfile
from contextlib import suppress

import numpy as np

from qcompile import InputError, RunError, execute, get_backend, reservoir_circuit

sys.path.append(str(timing.ROOT / "tests"))
import ibm_mock

RUNS = 24
CIRCUIT = reservoir_circuit([2, 2])
# Times the likely bill, and seconds more a row.
BILLS = {
    "as planned": (1.0, 0),
    "1.1 times": (1.1, 0),
    "3 times": (3.0, 0),
    "0.036 s more a row": (1.0, 0.036),
}


def billed_run(number, overrun, row_seconds):
    """A run of 10 to 600 planned seconds, with 1 to 1.25 times its least budget. Returns its price, budget and mock."""
    generator = np.random.default_rng(number)
    device, shot_seconds = [("fez", 260e-6), ("miami", 4e-3), ("phoenix", 1e-5)][number % 3]
    seconds = 10 * (10 if device == "phoenix" else 60) ** generator.random()
    rows = int(100 * 50 ** generator.random())
    shots = math.ceil(seconds / rows / shot_seconds)
    values = generator.random((rows, CIRCUIT.num_parameters))
    with ibm_mock.Mock() as mock:
        ibm_mock.only_reach(mock.server_port)
        os.environ |= ibm_mock.environment(mock.server_port, timing.SCRATCH)
        mock.overrun, mock.row_seconds, mock.late = overrun, row_seconds, 2
        store = tempfile.mkdtemp(dir=timing.SCRATCH)
        unpaid = get_backend(f"ibm:{device}", store=store)
        price = unpaid.price(unpaid.job(CIRCUIT, values, shots, None))
        budget = math.ceil(generator.choice([1, 1.1, 1.25]) * price.least_budget)
        with suppress(
            InputError, RunError
        ):  # A budget that runs out, or a job that is stopped, is what is counted.
            execute(
                CIRCUIT,
                values,
                get_backend(f"ibm:{device}", budget=budget, store=store),
                shots=shots,
            )
        mock.shutdown()
    return price, budget, mock


def bills():
    ibm_mock.speed_up()
    for name, bill in BILLS.items():
        runs = [billed_run(number, *bill) for number in range(RUNS)]
        finished = sum(
            sum(job["executions"] for job in mock.jobs) == price.executions
            for price, _, mock in runs
        )
        if bill == (1.0, 0):
            ratios = [
                price.qpu_seconds / sum(job["likely"] for job in mock.jobs)
                for price, _, mock in runs
            ]
            timing.report("The price over the likely bill, at least", min(ratios), 1.0, 1.0)
            timing.report("And at most", max(ratios), 1.15, 1.05, lower_is_better=True)
        share = min(100 * (1 - mock.wasted / mock.charged) for _, _, mock in runs)
        timing.report(
            f"{name}: the least share that bought counts",
            share,
            90,
            98,
            unit="%",
            detail=f"{finished} of {RUNS} ended",
        )
        beyond = max(max(0, mock.charged - budget) for _, budget, mock in runs)
        timing.report(
            f"{name}: the most beyond the budget", beyond, 8, 0, lower_is_better=True, unit=" s"
        )


if __name__ == "__main__":
    timing.main(bills=bills)
