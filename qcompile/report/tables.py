"""Results as tables, for the terminal, for pages and for CSV alike."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from qcompile.phrases import value_text
from qcompile.report.controls import control_name, deciding_keys
from qcompile.runner.record import Record

Row = dict[str, Any]

_UNEQUAL_CONTROLS = (
    "An earlier release gave these controls only the softmax, so they are no fair match. "
    "Submit the run again to score them anew: its stored counts serve."
)


@dataclass(frozen=True)
class Shown:
    """A value with the text that people read. CSV gets the value."""

    value: Any
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    note: str = ""
    columns: list[str] = field(init=False)

    def __post_init__(self) -> None:
        filled = (column for row in self.rows for column, value in row.items() if value is not None)
        object.__setattr__(self, "columns", list(dict.fromkeys(filled)))

    def cells(self, most: int | None = None) -> list[list[str]]:
        return [
            ["" if row.get(column) is None else str(row[column]) for column in self.columns]
            for row in self.rows[:most]
        ]

    def is_numeric(self, column: str) -> bool:
        values = (getattr(row.get(column), "value", row.get(column)) for row in self.rows)
        return all(value is None or isinstance(value, int | float) for value in values)

    def values(self) -> list[Row]:
        return [
            {column: getattr(row.get(column), "value", row.get(column)) for column in self.columns}
            for row in self.rows
        ]


def _shown(text: Callable[[Any], str]) -> Callable[[Any], Shown | None]:
    return lambda value: None if value is None else Shown(value, text(value))


percent = _shown(lambda share: f"{100 * share:.2f}%")
points = _shown(lambda share: f"{100 * share:+.2f}")
spread = _shown(lambda share: f"±{100 * share:.2f}")
figure = _shown(lambda number: f"{number:.3g}")
interval = _shown(lambda ends: f"{100 * ends[0]:.2f} to {100 * ends[1]:.2f}")


def settings(changes: Mapping[str, Any]) -> Row:
    return {
        key: Shown(value, "default" if value is None else value_text(value))
        for key, value in changes.items()
    }


def _accuracy_cells(result: Row) -> Row:
    return {
        "accuracy": percent(result["accuracy"]),
        "spread": spread(result["spread"]),
        "balanced": percent(result["balanced_accuracy"]),
    }


def _result_row(result: Row) -> Row:
    row = {"validation": percent(result.get("validation_accuracy"))} | _accuracy_cells(result)
    row["95% interval"] = interval(result.get("interval"))
    row["stored model"] = percent(result["model_accuracy"])
    row["peak"] = percent(result["peak_accuracy"]) if result.get("starts", 1) > 1 else None
    row["readout"] = result.get("readout") if "shots" in result else None
    if "entropy" in result:
        row["entropy, bits"] = Shown(
            result["entropy"], f"{result['entropy']:.3f} ± {result['entropy_sd']:.3f}"
        )
    return row | {
        "two-qubit gates": result["cost"]["two_qubit"],
        "fidelity": figure(result["cost"]["fidelity"]),
    }


def _search_note(search: Row) -> str:
    limit = search["max_two_qubit"]
    within = (
        "with no limit on two-qubit gates"
        if limit is None
        else f"with a limit of {limit} two-qubit gates"
    )
    return (
        f"The search, {within}, scored {', then '.join(map(str, search['rounds']))} candidates on validation rows. "
        "These finalists are from its front of accuracy against gates, the best on validation rows first. Only they "
        "were refitted and scored on test rows."
    )


def results_table(record: Record) -> Table:
    several, results, defaults = (
        len(record.manifest["points"]) > 1,
        record.results,
        record.swept_defaults,
    )
    rows = [
        ({"point": point.index} if several else {})
        | settings(defaults | point.changes)
        | _result_row(point.result)
        for point in record.points
    ]
    notes = [_search_note(record.manifest["search"])] if "search" in record.manifest else []
    if any(result.get("starts", 1) > 1 for result in results):
        notes.append(
            "The stored model is the start with the lowest training loss. The peak is picked on test rows, "
            "so it flatters."
        )
    if len(results) == 1 and (tried := results[0].get("readout_validation")):
        scores = ", ".join(f"{kind} {percent(share)}" for kind, share in tried.items())
        notes.append(
            f"The {results[0]['readout']} readout was chosen on validation rows: {scores}."
        )
    if any("counted_rows" in result for result in results):
        notes.append("The run was cut short: these results use only the rows that have counts.")
    return Table("Results", rows, " ".join(notes))


def controls_table(record: Record) -> Table:
    """Each different control once, beside the keys that it depends on. With one point, also the reservoir's gain."""
    results = [record.swept_defaults | point.changes | point.result for point in record.points]
    keys = deciding_keys(results, record.swept_defaults)
    several_readouts = any(
        result.get("readout", "softmax") != "softmax" or "shots" in result for result in results
    )
    rows: dict[str, Row] = {}
    notes = set()
    for result in results:
        for control in result.get("controls", ()):
            row = settings({key: result[key] for key in keys})
            row |= {"control": control_name(control)} | _accuracy_cells(control)
            row["readout"] = control.get("readout", "softmax") if several_readouts else None
            if "readout" not in control and (
                result["readout"] != "softmax" or "readout_validation" in result
            ):
                notes.add(_UNEQUAL_CONTROLS)
            elif len(results) == 1:
                row["reservoir's gain"] = points(result["accuracy"] - control["accuracy"])
            rows.setdefault(str(row), row)
    title = (
        "Classical controls"
        if notes
        else "Classical controls, with the same rows and choice of readout"
    )
    return Table(title, list(rows.values()), " ".join(notes))


def failures_table(record: Record) -> Table:
    defaults = record.swept_defaults
    rows = [
        settings(defaults | failure["point"]) | {"error": failure["error"]}
        for failure in record.failures
    ]
    return Table("Points that failed", rows)


def record_tables(record: Record) -> list[Table]:
    return filled([results_table(record), controls_table(record), failures_table(record)])


def filled(tables: Iterable[Table]) -> list[Table]:
    return [table for table in tables if table.rows]
