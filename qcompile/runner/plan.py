"""What a submit would cost, found without running it."""

from typing import NotRequired, TypedDict

import numpy as np

from qcompile import progress
from qcompile.backends.pricing import Billing
from qcompile.compiler.cost import cost_of
from qcompile.machine import thread_count
from qcompile.runner.prepared_run import PreparedRun, billing_of, naming, total_price

_TIMED_POINTS = 8
_BASE_MEMORY = 400 << 20  # Python and the libraries
_BYTES_A_CELL = 2  # of the data, as for images: the rows as read, and as split


class Plan(TypedDict):
    """What is left to do of a run, and its price."""

    jobs: int
    executions: int
    qpu_seconds: float
    least_budget: float
    advised_budget: float
    points: int
    points_to_run: int
    real_device: bool
    devices: list[str]
    two_qubit: int | None  # the most of any compiled circuit
    fidelity: float | None  # the least
    memory_bytes: int
    billing: list[Billing]
    notes: list[str]
    local_seconds: NotRequired[float]  # on this machine's `cores`
    cores: NotRequired[int]


def plan_of(prepared: PreparedRun, timed: bool = True) -> Plan:
    """Plan the points that the store lacks. With `timed`, also how long this machine would take."""
    waiting = prepared.waiting()
    with progress.task("Pricing the run"):
        priced = list(prepared.priced_jobs(_points_to_price(prepared, set(waiting))))
        billing = billing_of(priced)
        costs = []
        devices = set()
        for job, _ in priced:
            device = job.prepared.device
            if device:
                costs.append(cost_of(job.prepared.circuit, device.layout))
                devices.add(device.name)

    price = total_price(priced)
    warnings = [payer["warning"] for payer in billing if payer["warning"]]
    plan = Plan(
        jobs=price.jobs,
        executions=price.executions,
        qpu_seconds=price.qpu_seconds,
        least_budget=price.least_budget,
        advised_budget=price.advised_budget,
        points=len(prepared.points),
        points_to_run=len(waiting),
        real_device=bool(prepared.paid),
        devices=sorted(devices),
        two_qubit=max((cost.two_qubit for cost in costs), default=None),
        fidelity=min((cost.fidelity for cost in costs if cost.fidelity), default=None),
        memory_bytes=_memory(prepared),
        billing=billing,
        notes=prepared.notes + warnings,
    )
    if timed:
        plan["local_seconds"] = _local_seconds(prepared, waiting)
        plan["cores"] = thread_count()
    return plan


def _points_to_price(prepared: PreparedRun, waiting: set[int]) -> list[int]:
    """Those with shots still to take. A simulated device is priced even if its run is stored."""
    indices = []
    for index in prepared.distinct():
        model = prepared.model(index)
        is_on_device = any(backend.default_shots for backend in model.backends().values())
        is_rehearsal = is_on_device and index not in prepared.paid
        if is_rehearsal or (index in waiting and (is_on_device or model.takes_shots)):
            indices.append(index)
    return indices


def _memory(prepared: PreparedRun) -> int:
    cells = max(facts.column_count * facts.task.row_count for facts in prepared.facts.values())
    largest_point = max(checked.memory for checked in prepared.checked)
    return _BASE_MEMORY + _BYTES_A_CELL * cells + largest_point


def _local_seconds(prepared: PreparedRun, waiting: list[int]) -> float:
    if not waiting:
        return 0.0
    # At random, since even steps could keep meeting one value of the sweep's fastest list.
    sample = sorted(np.random.default_rng(0).permutation(waiting)[:_TIMED_POINTS].tolist())
    estimates = []
    with progress.task("Timing a few points", len(sample)) as advance:
        for index in sample:
            with naming(prepared.points[index]):
                estimates.append(prepared.model(index).estimate_seconds())
            advance(1)
    return float(np.mean(estimates) * len(waiting))
