"""What a run would cost, and ways to spend a budget on it, as tables."""

import math
from collections.abc import Mapping
from typing import Any

from qcompile.machine import size_text
from qcompile.report.table import Table, interval, percent, setting_cells, three_figures

_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60}
_SIMULATION_NOTE = (
    "This backend is a simulation, and spends nothing: "
    "the price is what the real device would charge."
)


def plan_tables(plan: Mapping[str, Any]) -> list[Table]:
    """Return a table of what `qcompile.plan` estimated and, given a budget, one of its advice."""
    tables = [_estimates_table(plan)]
    if plan.get("advice"):
        tables.append(_advice_table(plan["advice"]))
    return tables


def _estimates_table(plan: Mapping[str, Any]) -> Table:
    rows = [
        {"what": name, "estimate": str(estimate)}
        for name, estimate in _estimates(plan).items()
        if estimate
    ]
    prices_a_simulation = plan["jobs"] and not plan["real_device"]
    return Table("Plan", rows, _SIMULATION_NOTE if prices_a_simulation else "")


def _estimates(plan: Mapping[str, Any]) -> dict[str, Any]:
    """Return each estimate under its name. One that does not apply is absent, empty or zero."""
    estimates = {
        "points": f"{plan['points_to_run']:,} to run, of {plan['points']:,}",
        "device": ", ".join(plan["devices"]),
        "two-qubit gates": plan["two_qubit"],
        "expected fidelity": three_figures(plan["fidelity"]),
        "jobs": plan["jobs"],
    }
    if plan["executions"]:
        estimates["executions"] = f"{plan['executions']:,}"
    if plan["qpu_seconds"]:
        seconds = plan["qpu_seconds"]
        estimates["QPU seconds"] = f"{math.ceil(seconds):,} ({_duration_text(seconds)})"
    if plan["jobs"]:
        budgets = f"{plan['advised_budget']:,} s, or at least {plan['least_budget']:,}"
        estimates["budget to give"] = budgets
    distinct_payers = dict.fromkeys(_payer_text(payer) for payer in plan["billing"])
    estimates["paid by"] = "; ".join(distinct_payers)
    estimates["memory"] = f"about {size_text(plan['memory_bytes'])}"
    if "local_seconds" in plan:
        estimates["time on this machine"] = f"about {_duration_text(plan['local_seconds'])}"
    return estimates


def _duration_text(seconds: float) -> str:
    """Give a time in the largest unit of which it holds at least two."""
    for unit, length in _SECONDS_IN.items():
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.3g} s"


def _payer_text(payer: Mapping[str, Any]) -> str:
    price = "free" if payer["free"] else "PAID"
    text = f"the instance {payer['instance']}: {payer['plan']} plan, {price}"
    if payer["seconds_left"] is not None:
        text += f", with {payer['seconds_left']:,.0f} s left"
    return text


def _advice_table(advice: Mapping[str, Any]) -> Table:
    rows = [
        {
            **setting_cells(trial["settings"]),
            "QPU seconds": round(trial["qpu_seconds"]),
            "validation accuracy": percent(trial["validation_accuracy"]),
            "95% interval": interval(trial["interval"]),
        }
        for trial in advice["trials"]
    ]
    proposal = advice["proposal"]
    flags = " ".join(f"--set {key}={value}" for key, value in proposal["settings"].items())
    note = (
        f"Scored on {proposal['validation_rows']} validation rows. "
        "Those within the best one's interval tie, and the most rows win.\n"
        f"Proposed: {flags}"
    )
    return Table(f"Ways to spend {advice['budget']:g} QPU seconds, simulated", rows, note)
