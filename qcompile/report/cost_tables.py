"""Gate costs and plans as tables."""

import math
from typing import Any

from qcompile.machine import size_text
from qcompile.report.tables import Row, Shown, Table, figure, filled, interval, percent, settings


def cost_row(name: str, cost: Row) -> Row:
    duration = cost["duration"] and Shown(cost["duration"], f"{1e6 * cost['duration']:.2f} µs")
    counts = {
        "two-qubit": cost["two_qubit"],
        "one-qubit": cost["one_qubit"],
        "depth": cost["depth"],
        "two-qubit depth": cost["two_qubit_depth"],
    }
    others = {
        "parameters": cost["parameters"],
        "on links": cost["link_gates"],
        "duration": duration,
        "fidelity": figure(cost["fidelity"]),
    }
    return {"circuit": name} | counts | others


def compile_tables(report: dict[str, Any]) -> list[Table]:
    costs, causes, notes = [cost_row("as written", report["written"])], [], []
    for result in report["layouts"]:
        beside = {
            "Qiskit level 3": (result["qiskit"] or {}).get("two_qubit"),
            "lower bound": result["lower_bound"],
        }
        costs.append(
            cost_row(result["layout"], result["cost"])
            | beside
            | {"Qiskit's fidelity": figure((result["qiskit"] or {}).get("fidelity"))}
        )
        notes.append(
            f"{result['layout']}: by {result['method']}; {'checked' if result['checked'] else 'NOT checked:'} "
            f"{result['reason']}."
        )
        causes += [
            {
                "layout": result["layout"],
                "cause": cause,
                "two-qubit, written": parts["written_two_qubit"],
                "two-qubit": parts["two_qubit"],
            }
            | {"one-qubit, written": parts["written_one_qubit"], "one-qubit": parts["one_qubit"]}
            for cause, parts in result["by_cause"].items()
        ]
    if report["written"]["link_gates"]:
        notes.append(
            '"on links" counts gates between modules as written, and between chips once compiled.'
        )
    if report["written"]["estimated"]:
        notes.append(
            "As written, a dense unitary counts as Qiskit's decomposition with full coupling."
        )
    rule = "A stage is charged its gates with full coupling, and routing the rest. A saving is shared in proportion."
    overhead = "As in the OQMD paper's Table 4, the depth counts the three rotations as one layer."
    return filled(
        [
            Table("Gate costs", costs, "\n".join(notes)),
            Table("By cause", causes, rule),
            Table("What the rotations add", report.get("oqmd_overhead", []), overhead),
        ]
    )


def cost_rows_with_causes(report: dict[str, Any]) -> list[Row]:
    """One row for the circuit as written and one for each layout, for CSV."""
    written, *compiled = compile_tables(report)[0].values()
    for row, result in zip(compiled, report["layouts"], strict=True):
        row |= {
            f"{cause} {name}": count
            for cause, parts in result["by_cause"].items()
            for name, count in parts.items()
        }
        row["checked"] = result["checked"]
    return [written, *compiled]


def duration_text(seconds: float) -> str:
    size, unit = next(
        (size, unit)
        for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "s"))
        if seconds >= 2 * size or size == 1
    )
    return f"{seconds / size:.3g} {unit}"


def _payer_text(payer: dict[str, Any]) -> str:
    left = "" if payer["seconds_left"] is None else f", with {payer['seconds_left']:,.0f} s left"
    return f"the instance {payer['instance']}: {payer['plan']} plan, {'free' if payer['free'] else 'PAID'}{left}"


def plan_tables(plan: dict[str, Any]) -> list[Table]:
    facts = {
        "points": f"{plan['points_to_run']:,} to run, of {plan['points']:,}",
        "device": ", ".join(plan["devices"]),
        "two-qubit gates": plan["two_qubit"],
        "expected fidelity": figure(plan["fidelity"]),
        "jobs": plan["jobs"],
        "executions": plan["executions"] and f"{plan['executions']:,}",
        "QPU seconds": plan["qpu_seconds"]
        and f"{math.ceil(plan['qpu_seconds']):,} ({duration_text(plan['qpu_seconds'])})",
        "budget to give": plan["jobs"]
        and f"{plan['advised_budget']:,} s, or at least {plan['least_budget']:,}",
        "paid by": "; ".join(dict.fromkeys(map(_payer_text, plan["billing"]))),
        "memory": f"about {size_text(plan['memory_bytes'])}",
        "time on this machine": "local_seconds" in plan
        and f"about {duration_text(plan['local_seconds'])}",
    }
    rehearsed = plan["jobs"] and not plan["real_device"]
    note = (
        "This backend is a simulation, and spends nothing: the price is what the real device would charge."
        if rehearsed
        else ""
    )
    tables = [
        Table(
            "Plan",
            [{"what": name, "estimate": str(value)} for name, value in facts.items() if value],
            note,
        )
    ]
    if advice := plan.get("advice"):
        rows = [
            settings(trial["settings"])
            | {
                "QPU seconds": round(trial["qpu_seconds"]),
                "validation accuracy": percent(trial["validation_accuracy"]),
            }
            | {"95% interval": interval(trial["interval"])}
            for trial in advice["trials"]
        ]
        flags = " ".join(
            f"--set {key}={value}" for key, value in advice["proposal"]["settings"].items()
        )
        note = (
            f"Scored on {advice['proposal']['validation_rows']} validation rows. Those within the best one's interval "
            f"tie, and the most rows win.\nProposed: {flags}"
        )
        tables.append(
            Table(f"Ways to spend {advice['budget']:g} QPU seconds, simulated", rows, note)
        )
    return tables
