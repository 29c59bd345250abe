"""A comparison of runs, as `qcompile.compare` returns it, as tables."""

from collections.abc import Mapping
from typing import Any

from qcompile.report.table import (
    Row,
    Table,
    interval,
    nonempty,
    percent,
    percentage_points,
    three_figures,
)

_PAIRS_NOTE = (
    "Differences are in points, paired by row. "
    "The distance is the mean total variation between outcome distributions."
)
_CHANGE_NOTE = (
    "A change is from the step before, in points; if its interval holds 0, it may be chance."
)


def comparison_tables(comparison: Mapping[str, Any]) -> list[Table]:
    """Return tables of the runs, of each against the first, and of what noise cost each run."""
    run_rows = [_run_row(run) for run in comparison["runs"]]
    pair_rows = [_pair_row(pair) for pair in comparison["pairs"]]
    first_run = comparison["runs"][0]["run"]
    tables = [
        Table("Stored models", run_rows),
        Table(f"Against {first_run}", pair_rows, _PAIRS_NOTE),
    ]
    for loss in comparison["losses"]:
        tables += [_loss_steps_table(loss), _worst_qubits_table(loss)]
    return nonempty(tables)


def _run_row(run: Mapping[str, Any]) -> Row:
    return {
        "run": run["run"],
        "model": run["model"],
        "circuit": run["circuit"],
        "backend": run["backend"],
        "readout": run["readout"],
        "shots": run["shots"] or "exact",
        "two-qubit gates": run["two_qubit"],
        "test rows": run["test_rows"],
        "accuracy": percent(run["accuracy"]),
        "95% interval": interval(run["interval"]),
    }


def _pair_row(pair: Mapping[str, Any]) -> Row:
    return {
        "run": pair["second"],
        "rows": pair["rows"],
        "difference": percentage_points(pair["difference"]),
        "95% interval": interval(pair["interval"]),
        "p": three_figures(pair["p"]),
        "agreement": percent(pair["agreement"]),
        "distance": three_figures(pair["distance"]),
        "by shots alone": three_figures(pair.get("shot_noise_distance")),
        "no distance": pair.get("no_distance"),
    }


def _loss_steps_table(loss: Mapping[str, Any]) -> Table:
    """Tabulate the accuracy at each step from exact simulation to a run's device."""
    rows = [
        {
            "step": step["step"],
            "readout": loss["readout"],
            "accuracy": percent(step["accuracy"]),
            "change": percentage_points(step.get("difference")),
            "95% interval of the change": interval(step.get("interval")),
        }
        for step in loss["steps"]
    ]
    if loss["keeps_weights"]:
        method = "Every step scores this run's trained weights."
    elif not loss["readout"]:
        method = "Every step trains this run's model again."
    else:
        method = (
            f"Every step trains this run's kind of readout, {loss['readout']}, "
            "so its exact step may differ from an exact run with another."
        )
    title = f"Where {loss['run']} lost accuracy on {loss['device']}"
    return Table(title, rows, f"{method} {_CHANGE_NOTE}")


def _worst_qubits_table(loss: Mapping[str, Any]) -> Table:
    """Tabulate the qubits whose measurements are furthest from what was expected."""
    rows = [
        {
            "qubit": qubit["qubit"],
            "bit": qubit["bit"],
            "RMS": three_figures(qubit["rms"]),
            "by shots alone": three_figures(qubit["shot_noise"]),
            "bias": three_figures(qubit["bias"]),
        }
        for qubit in loss["stray_qubits"]
    ]
    note = f"The error in the chance of reading 1, against {loss['against']}."
    return Table(f"Qubits of {loss['run']} that stray most", rows, note)
