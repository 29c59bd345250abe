"""Results as rows of text, for the terminal and for pages alike."""

from typing import Any

from qcompile.study.record import Record
from qcompile.study.sweep import value_text

Row = dict[str, Any]

_CONTROLS = {"pca": "no reservoir, {features} components", "fourier": "{features} random Fourier features"}


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.2f}%"


def _accuracy_cells(result: Row) -> Row:
    return {
        "accuracy": percent(result["accuracy"]),
        "spread": f"±{100 * result['spread']:.2f}",
        "balanced": percent(result["balanced_accuracy"]),
    }


def result_rows(record: Record) -> list[Row]:
    rows = []
    for point in record.points:
        result = point.result
        row = {"point": point.index} if len(record.manifest["points"]) > 1 else {}
        row |= {key: value_text(value) for key, value in point.changes.items()} | _accuracy_cells(result)
        row["stored model"] = percent(result["model_accuracy"])
        if "entropy" in result:
            row["entropy, bits"] = f"{result['entropy']:.3f} ± {result['entropy_sd']:.3f}"
        rows.append(row | {"two-qubit gates": result["cost"]["two_qubit"]})
    return rows


def control_rows(record: Record) -> list[Row]:
    """Each different control once. With one point, also what the reservoir gains over it."""
    rows: dict[tuple[Any, ...], Row] = {}
    for point in record.points:
        for control in point.result.get("controls", ()):
            row = {
                key: value_text(value) for key, value in point.changes.items() if key.startswith(("data.", "train."))
            }
            row |= {"control": _CONTROLS[control["control"]].format(**control)} | _accuracy_cells(control)
            if len(record.points) == 1:
                row["reservoir's gain"] = f"{100 * (point.result['accuracy'] - control['accuracy']):+.2f}"
            rows.setdefault(tuple(row.values()), row)
    return list(rows.values())
