"""A circuit's gate costs as tables.

A `report` here is what `qrun compile --json` prints: the cost of the circuit as it is written under
"written", and the summary of each compilation under "layouts".
"""

from collections.abc import Mapping
from typing import Any

from qcompile.report.table import Row, Shown, Table, nonempty, three_figures

_LINKS_NOTE = '"on links" counts gates between modules as written, and between chips once compiled.'
_ESTIMATE_NOTE = "As written, a dense unitary counts as Qiskit's decomposition with full coupling."
_CAUSES_NOTE = (
    "A stage is charged its gates with full coupling, and routing the rest. "
    "A saving is shared in proportion."
)
_OVERHEAD_NOTE = (
    "As in the OQMD paper's Table 4, the depth counts the three rotations as one layer."
)


def cost_row(name: str, cost: Mapping[str, Any]) -> Row:
    """Return the row, headed by `name`, for one circuit's gate counts, duration and fidelity."""
    seconds = cost["duration"]
    duration = Shown(seconds, f"{1e6 * seconds:.2f} µs") if seconds else seconds
    return {
        "circuit": name,
        "two-qubit": cost["two_qubit"],
        "one-qubit": cost["one_qubit"],
        "depth": cost["depth"],
        "two-qubit depth": cost["two_qubit_depth"],
        "parameters": cost["parameters"],
        "on links": cost["link_gates"],
        "duration": duration,
        "fidelity": three_figures(cost["fidelity"]),
    }


def compile_tables(report: Mapping[str, Any]) -> list[Table]:
    """Return the table of gate costs, then any that says what causes them."""
    overhead = Table("What the rotations add", report.get("oqmd_overhead", []), _OVERHEAD_NOTE)
    return nonempty([_costs_table(report), _causes_table(report), overhead])


def cost_rows_with_causes(report: Mapping[str, Any]) -> list[Row]:
    """Return the costs and their causes for CSV: a row as written, and one for each layout."""
    written_row, *layout_rows = _costs_table(report).values()
    for row, compiled in zip(layout_rows, report["layouts"], strict=True):
        for cause, counts in compiled["by_cause"].items():
            row |= {f"{cause} {name}": count for name, count in counts.items()}
        row["checked"] = compiled["checked"]
    return [written_row, *layout_rows]


def _costs_table(report: Mapping[str, Any]) -> Table:
    written = report["written"]
    rows = [cost_row("as written", written)]
    notes = []
    for compiled in report["layouts"]:
        rows.append(_layout_row(compiled))
        notes.append(_method_note(compiled))
    if written["link_gates"]:
        notes.append(_LINKS_NOTE)
    if written["estimated"]:
        notes.append(_ESTIMATE_NOTE)
    return Table("Gate costs", rows, "\n".join(notes))


def _layout_row(compiled: Mapping[str, Any]) -> Row:
    qiskit_cost = compiled["qiskit"] or {}
    return {
        **cost_row(compiled["layout"], compiled["cost"]),
        "Qiskit level 3": qiskit_cost.get("two_qubit"),
        "lower bound": compiled["lower_bound"],
        "Qiskit's fidelity": three_figures(qiskit_cost.get("fidelity")),
    }


def _method_note(compiled: Mapping[str, Any]) -> str:
    verdict = "checked" if compiled["checked"] else "NOT checked:"
    return f"{compiled['layout']}: by {compiled['method']}; {verdict} {compiled['reason']}."


def _causes_table(report: Mapping[str, Any]) -> Table:
    rows = []
    for compiled in report["layouts"]:
        for cause, counts in compiled["by_cause"].items():
            row = {
                "layout": compiled["layout"],
                "cause": cause,
                "two-qubit, written": counts["written_two_qubit"],
                "two-qubit": counts["two_qubit"],
                "one-qubit, written": counts["written_one_qubit"],
                "one-qubit": counts["one_qubit"],
            }
            rows.append(row)
    return Table("By cause", rows, _CAUSES_NOTE)
