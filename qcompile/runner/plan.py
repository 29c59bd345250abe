"""What a submit would cost, found without running it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qcompile import progress
from qcompile.analysis.advice import advice_for
from qcompile.backends.pricing import Price
from qcompile.compiler.cost import cost_of
from qcompile.machine import thread_count
from qcompile.runner.prepared_run import PreparedRun, billing_of, naming
from qcompile.runner.workspace import Workbench
from qcompile.spec.tables import SpecLike, load_spec
from qcompile.store.files import Store, StoreLike

_TIMED_POINTS = 8
_BASE_MEMORY = 400 << 20  # Python and the libraries


def plan(
    spec: SpecLike = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    budget: float | None = None,
    store: StoreLike = None,
) -> dict[str, Any]:
    """What `submit` would cost, as `qrun plan --json` gives it. With a `budget`, also "advice" on how to spend it."""
    bench = Workbench(Store(store), read_only=True)
    prepared = PreparedRun(load_spec(spec, overrides), bench.store, bench)
    return ({} if budget is None else {"advice": advice_for(prepared, budget)}) | plan_of(prepared)


def plan_of(prepared: PreparedRun, timed: bool = True) -> dict[str, Any]:
    """For the points that the store lacks. A simulated device is priced as the real one, stored or not."""
    waiting, price, costs, devices = prepared.waiting(), Price(), [], set()
    with progress.task("Pricing the run"):
        rehearsed = {
            index for index in prepared.distinct() if _on_device(prepared, index)
        } - prepared.paid
        counted = {index for index in waiting if _has_shots(prepared, index)}
        priced = list(prepared.priced_jobs(sorted(counted | rehearsed)))
        billing = billing_of(priced)
        for job, job_price in priced:
            price += job_price
            if device := job.prepared.device:
                costs.append(cost_of(job.prepared.circuit, device.layout))
                devices.add(device.name)
    experiments = [
        prepared.experiment(index) for index in _spread(list(range(len(prepared.points))), 200)
    ]
    data = max(facts.columns * len(facts.labels.codes) for facts in prepared.facts.values())
    found = {
        "jobs": price.jobs,
        "executions": price.executions,
        "qpu_seconds": price.qpu_seconds,
        "least_budget": price.least_budget,
        "advised_budget": price.advised_budget,
        "points": len(prepared.points),
        "points_to_run": len(waiting),
        "real_device": bool(prepared.paid),
        "devices": sorted(devices),
        "two_qubit": max((cost.two_qubit for cost in costs), default=None),
        "fidelity": min((cost.fidelity for cost in costs if cost.fidelity), default=None),
        "memory_bytes": _BASE_MEMORY
        + 2 * data
        + max(experiment.memory() for experiment in experiments),
        "billing": billing,
        "notes": prepared.notes + [payer["warning"] for payer in billing if payer["warning"]],
    }
    return found | (
        {"local_seconds": _local_seconds(prepared, waiting), "cores": thread_count()}
        if timed
        else {}
    )


def _on_device(prepared: PreparedRun, index: int) -> bool:
    return any(backend.default_shots for backend in prepared.experiment(index).backends())


def _has_shots(prepared: PreparedRun, index: int) -> bool:
    spec = prepared.points[index].spec
    return bool(spec.run.shots or spec.train.shots) or _on_device(prepared, index)


def _spread(indices: list[int], count: int) -> list[int]:
    """At random, since even steps could keep meeting one value of the fastest list."""
    return sorted(np.random.default_rng(0).permutation(indices)[:count].tolist())


def _local_seconds(prepared: PreparedRun, waiting: list[int]) -> float:
    estimates = []
    with progress.task("Timing a few points", min(len(waiting), _TIMED_POINTS)) as advance:
        for index in _spread(waiting, _TIMED_POINTS):
            with naming(prepared.points[index]):
                estimates.append(prepared.experiment(index).estimate_seconds())
            advance(1)
    return float(np.mean(estimates or [0]) * len(waiting))
