"""Estimates how long work takes on this machine, by timing a small part of it."""

import time
from collections.abc import Callable
from functools import partial

from qcompile.backends.base import Job

_LONG_ENOUGH = 0.01  # seconds, beside which the overhead of a call is small
_GROWTH = 8


def timed(work: Callable[[], object]) -> float:
    """The seconds of a second call, since the first may compile kernels."""
    work()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def running_seconds(job: Job) -> float:
    """What a simulator would take for a job, from ever more of its rows. For a device it is 0."""
    if job.backend.is_paid:
        return 0.0
    all_rows = len(job.values)
    rows = min(2, all_rows)
    while True:
        values = job.prepared_values[:rows]
        if job.shots:
            seconds = timed(partial(job.runner.counts, values, job.streams[:rows], job.shots))
        else:
            seconds = timed(partial(job.runner.probabilities, values))
        if seconds > _LONG_ENOUGH or rows == all_rows:
            return seconds * all_rows / rows
        rows = min(_GROWTH * rows, all_rows)
