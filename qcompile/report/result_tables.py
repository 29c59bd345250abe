"""A run's results, its classical controls and its failed points, as tables."""

from collections.abc import Mapping
from typing import Any

from qcompile.report.controls import control_name, deciding_keys
from qcompile.report.table import (
    Row,
    Shown,
    Table,
    interval,
    nonempty,
    percent,
    percentage_points,
    plus_minus,
    setting_cells,
    three_figures,
)
from qcompile.runner.record import Record

_SEVERAL_STARTS_NOTE = (
    "The stored model is the start with the lowest training loss. "
    "The peak is picked on test rows, so it flatters."
)
_CUT_SHORT_NOTE = "The run was cut short: these results use only the rows that have counts."
_UNEQUAL_CONTROLS_NOTE = (
    "An earlier release gave these controls only the softmax, so they are no fair match. "
    "Submit the run again to score them anew: its stored counts serve."
)


def record_tables(record: Record) -> list[Table]:
    """Return the tables of a run's results, controls and failures, less any that is empty."""
    return nonempty([results_table(record), controls_table(record), failures_table(record)])


def results_table(record: Record) -> Table:
    """Return a row for each point that has a result, with the values of the swept keys."""
    is_sweep = len(record.manifest["points"]) > 1
    rows = []
    for point in record.points:
        row: Row = {"point": point.index} if is_sweep else {}
        row |= setting_cells(record.swept_defaults | point.changes)
        row |= _result_cells(point.result)
        rows.append(row)
    return Table("Results", rows, _results_note(record))


def _accuracy_cells(scores: Mapping[str, Any]) -> Row:
    """Return the cells that a model's result and a control have in common."""
    return {
        "accuracy": percent(scores["accuracy"]),
        "spread": plus_minus(scores["spread"]),
        "balanced": percent(scores["balanced_accuracy"]),
    }


def _has_several_starts(result: Mapping[str, Any]) -> bool:
    return result.get("starts", 1) > 1


def _entropy_cell(result: Mapping[str, Any]) -> Shown | None:
    if "entropy" not in result:
        return None
    return Shown(result["entropy"], f"{result['entropy']:.3f} ± {result['entropy_sd']:.3f}")


def _result_cells(result: Mapping[str, Any]) -> Row:
    return {
        "validation": percent(result.get("validation_accuracy")),
        **_accuracy_cells(result),
        "95% interval": interval(result.get("interval")),
        "stored model": percent(result["model_accuracy"]),
        "peak": percent(result["peak_accuracy"]) if _has_several_starts(result) else None,
        "readout": result.get("readout") if "shots" in result else None,
        "entropy, bits": _entropy_cell(result),
        "two-qubit gates": result["cost"]["two_qubit"],
        "fidelity": three_figures(result["cost"]["fidelity"]),
    }


def _results_note(record: Record) -> str:
    results = record.results
    notes = []
    if "search" in record.manifest:
        notes.append(_search_note(record.manifest["search"]))
    if any(_has_several_starts(result) for result in results):
        notes.append(_SEVERAL_STARTS_NOTE)
    if len(results) == 1 and results[0].get("readout_validation"):
        notes.append(_readout_choice_note(results[0]))
    if any("counted_rows" in result for result in results):
        notes.append(_CUT_SHORT_NOTE)
    return " ".join(notes)


def _search_note(search: Mapping[str, Any]) -> str:
    limit = search["max_two_qubit"]
    if limit is None:
        limit_text = "with no limit on two-qubit gates"
    else:
        limit_text = f"with a limit of {limit} two-qubit gates"
    rounds = ", then ".join(map(str, search["rounds"]))
    return (
        f"The search, {limit_text}, scored {rounds} candidates on validation rows. "
        "These finalists are from its front of accuracy against gates, the best on validation "
        "rows first. Only they were refitted and scored on test rows."
    )


def _readout_choice_note(result: Mapping[str, Any]) -> str:
    accuracies = result["readout_validation"]
    scores = ", ".join(f"{kind} {percent(accuracy)}" for kind, accuracy in accuracies.items())
    return f"The {result['readout']} readout was chosen on validation rows: {scores}."


def controls_table(record: Record) -> Table:
    """Return a row for each different classical control, with the swept keys that it depends on.

    For a run of one point, each row also has the accuracy that the reservoir gained over it.
    """
    results: list[Row] = [
        {**record.swept_defaults, **point.changes, **point.result} for point in record.points
    ]
    keys = deciding_keys(results, record.swept_defaults)
    shows_readout = any(_may_use_another_readout(result) for result in results)

    distinct_rows: dict[str, Row] = {}
    has_unequal_control = False
    for result in results:
        for control in result.get("controls", ()):
            row = setting_cells({key: result[key] for key in keys})
            row["control"] = control_name(control)
            row |= _accuracy_cells(control)
            row["readout"] = control.get("readout", "softmax") if shows_readout else None
            if _had_less_choice(control, result):
                has_unequal_control = True
            elif len(results) == 1:
                gain = result["accuracy"] - control["accuracy"]
                row["reservoir's gain"] = percentage_points(gain)
            distinct_rows.setdefault(str(row), row)

    rows = list(distinct_rows.values())
    if has_unequal_control:
        return Table("Classical controls", rows, _UNEQUAL_CONTROLS_NOTE)
    return Table("Classical controls, with the same rows and choice of readout", rows)


def _may_use_another_readout(result: Mapping[str, Any]) -> bool:
    """Return whether the point, or a control of it, may have a readout other than the softmax."""
    return result.get("readout", "softmax") != "softmax" or "shots" in result


def _had_less_choice(control: Mapping[str, Any], result: Mapping[str, Any]) -> bool:
    """Return whether the control could use only the softmax, while the reservoir could use more.

    A stored control that names no readout comes from a release that gave controls no choice.
    """
    if "readout" in control:
        return False
    return result["readout"] != "softmax" or "readout_validation" in result


def failures_table(record: Record) -> Table:
    """Return a row for each point that failed, with its settings and its error."""
    rows = []
    for failure in record.failures:
        settings = setting_cells(record.swept_defaults | failure["point"])
        rows.append({**settings, "error": failure["error"]})
    return Table("Points that failed", rows)
