"""What goes on the page of a run, a comparison or a compilation."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from qcompile.report import cost_tables, run_plots
from qcompile.report.data_tables import data_tables
from qcompile.report.page import Listing, Page, Part
from qcompile.report.plots import Plot
from qcompile.report.study_tables import comparison_tables, statistics_tables
from qcompile.report.tables import Table, filled, record_tables, settings
from qcompile.runner.record import Record, StoredPoint
from qcompile.spec.tables import Spec, dotted

if TYPE_CHECKING:
    import networkx as nx
    from qiskit import QuantumCircuit

    from qcompile.compiler.compile import Compiled

_MOST_DRAWN_GATES = 400


def _submit_command(spec: dict[str, Any]) -> str:
    def toml(value: Any) -> str:
        if isinstance(value, dict):
            return (
                "{"
                + ", ".join(f"{json.dumps(key)} = {toml(inner)}" for key, inner in value.items())
                + "}"
            )
        return (
            f"[{', '.join(map(toml, value))}]"
            if isinstance(value, list)
            else tomli_w.dumps({"v": value})[4:].strip()
        )

    defaults = dict(dotted(Spec().model_dump()))
    changed = {
        key: value for key, value in dotted(spec) if key != "sweep" and value != defaults.get(key)
    }
    changed |= {f"sweep.{key}": value for key, value in spec["sweep"].items()}
    return " \\\n  ".join(
        [
            "qrun submit",
            *(f"--set {shlex.quote(f'{key}={toml(value)}')}" for key, value in changed.items()),
        ]
    )


def _drawing(circuit: "QuantumCircuit") -> Listing:
    if len(circuit) > _MOST_DRAWN_GATES:
        return Listing(
            "The circuit",
            f"Too large to draw: {', '.join(f'{count} {name}' for name, count in circuit.count_ops().items())}",
        )
    return Listing("The circuit", str(circuit.draw("text", fold=-1)))


def _command_listing(record: Record) -> Listing:
    command = _submit_command(record.spec)
    if "search" not in record.manifest:
        return Listing("The command that repeats it", command)
    note = "It repeats their results on the test rows, as a sweep. It does not repeat the search that chose them."
    return Listing("The command that refits the finalists", command, note)


def _placed_plot(
    layout: "nx.Graph",
    placement: Sequence[int],
    written: "QuantumCircuit",
    compiled: "QuantumCircuit",
) -> Plot:
    from qcompile.compiler.cost import coupler_loads, modules_of
    from qcompile.report.chip_plots import chip_plot

    return chip_plot(layout, placement, coupler_loads(compiled), modules_of(written))


def _detailed_point(record: Record, index: int | None) -> tuple[StoredPoint, str]:
    """With the reason for it. Test rows never choose."""
    if index is not None:
        return record.point(index), "This is the point that was asked for."
    if "search" in record.manifest:
        return record.points[0], "This is the finalist that did best on validation rows."
    if all("loss" in result for result in record.results):
        lowest = min(record.points, key=lambda point: point.result["loss"])
        return (
            lowest,
            "This is the point with the lowest training loss; test rows play no part in the choice.",
        )
    return record.points[
        0
    ], "This is the first point with a result, not the best: test rows never choose a model."


def _point_heading(point: StoredPoint, reason: str) -> Listing:
    changes = settings(point.record.swept_defaults | point.changes)
    return Listing(
        f"Point {point.index}, in detail",
        ", ".join(f"{key}={value}" for key, value in changes.items()),
        f"{reason} For point K: qrun report {point.record.id}:K",
    )


def _point_parts(point: StoredPoint) -> list[Part]:
    result, circuit, prepared = (
        point.result,
        point.acquisition.circuit(),
        point.acquisition.prepared(),
    )
    costs = [cost_tables.cost_row("as written", result["written_cost"])]
    parts: list[Part] = [run_plots.learning_plot(point), run_plots.confusion_plot(point)]
    if prepared.device:
        costs.append(cost_tables.cost_row(f"on {prepared.device.name}", result["cost"]))
        parts.append(
            _placed_plot(
                prepared.device.layout, prepared.placement or (), circuit, prepared.circuit
            )
        )
    return [*parts, Table("Gate costs", costs), _drawing(circuit)]


def _study_parts(record: Record) -> list[Part]:
    if "search" in record.manifest:
        return [run_plots.front_plot(record)]
    parts: list[Part] = []
    if len(record.points) > 1 and any("links" in result for result in record.results):
        from qcompile.report.sweep_plots import sweep_plots

        parts += sweep_plots(record)
    if sum(result.get("starts", 0) for result in record.results) > 1:
        from qcompile.analysis.fit_study import fits_of, study_of
        from qcompile.report.oqmd_plots import oqmd_study_parts

        fits = fits_of([record])
        study = study_of(fits)
        parts += [
            *oqmd_study_parts(fits, study, record.points[0].data["classes"]),
            *statistics_tables(study),
        ]
    return parts


def run_page(record: Record, index: int | None = None) -> Page:
    """The details are those of point `index`, or else of one that the page gives its reason for."""
    summary, warnings = record.summary(), list(record.manifest["notes"])
    if record.state != "done":
        warnings.insert(
            0,
            f"This run is not finished ({record.state}): {len(record.points)} of {summary['points']} points "
            "have a result.",
        )
    parts: list[Part] = [*data_tables(record), *record_tables(record)]
    downloads = filled(
        [Table("All results", record.rows()), Table("All fits", record.rows(fits=True))]
    )
    subtitle = (
        f"{summary['model']} on {summary['data']}, backend {summary['backend']}, begun "
        f"{summary['created'][:16].replace('T', ' ')} UTC"
    )
    if record.points:
        point, reason = _detailed_point(record, index)
        shown = [_point_heading(point, reason)] if summary["points"] > 1 else []
        parts += [*_study_parts(record), *shown, *_point_parts(point)]
        counts, classes = run_plots.confusion_counts(point)
        matrix = [
            {"true label": name}
            | {f"as {guess}": int(count) for guess, count in zip(classes, row, strict=True)}
            for name, row in zip(classes, counts, strict=True)
        ]
        downloads.append(Table("Confusion matrix", matrix))
        subtitle += ". " + ", ".join(
            f"{name} {version}" for name, version in point.analysis["versions"].items()
        )
    kind = "Search" if "search" in record.manifest else "Run"
    title = f"{kind} {record.id}: {Path(summary['data']).name}"
    return Page(title, subtitle, [*parts, _command_listing(record)], warnings, downloads)


def comparison_page(comparison: dict[str, Any]) -> Page:
    names = " ".join(run["run"] for run in comparison["runs"])
    return Page(
        "Comparison",
        f"qrun compare {names}",
        [*run_plots.comparison_plots(comparison), *comparison_tables(comparison)],
    )


def placement_plot(compiled: "Compiled") -> Plot:
    return _placed_plot(compiled.layout, compiled.placement, compiled.original, compiled.circuit)


def compile_page(
    circuit: "QuantumCircuit", report: dict[str, Any], compilations: list["Compiled"]
) -> Page:
    from qcompile.report.chip_plots import gates_plot

    costs, *others = cost_tables.compile_tables(report)
    drawn = [placement_plot(compiled) for compiled in compilations if compiled.method != "formula"]
    parts: list[Part] = [
        costs,
        *[gates_plot(report["layouts"])] * bool(compilations),
        *drawn,
        *others,
        _drawing(circuit),
    ]
    return Page(
        f"Gate costs of {circuit.name}",
        f"{circuit.num_qubits} qubits",
        parts,
        report.get("notes", []),
    )
