"""What goes on the page of a run, a comparison or a compilation."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from qcompile.report import cost_tables, run_plots
from qcompile.report.page import Listing, Page, Part
from qcompile.report.study_tables import comparison_tables, statistics_tables
from qcompile.report.tables import Table, filled, record_tables
from qcompile.study.record import Record, StoredPoint
from qcompile.study.spec import Spec, dotted
from qcompile.study.values import describe

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qcompile.compiler.compile import Compiled

_MOST_DRAWN_GATES = 400


def repeating_command(spec: dict[str, Any]) -> str:
    def toml(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {toml(inner)}" for key, inner in value.items()) + "}"
        return (
            f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else tomli_w.dumps({"v": value})[4:].strip()
        )

    defaults = dict(dotted(Spec().model_dump()))
    changed = {key: value for key, value in dotted(spec) if key != "sweep" and value != defaults.get(key)}
    changed |= {f"sweep.{key}": value for key, value in spec["sweep"].items()}
    return " \\\n  ".join(
        ["qrun submit", *(f"--set {shlex.quote(f'{key}={toml(value)}')}" for key, value in changed.items())]
    )


def _drawing(circuit: "QuantumCircuit") -> Listing:
    if len(circuit) > _MOST_DRAWN_GATES:
        return Listing(
            "The circuit",
            f"Too large to draw: {', '.join(f'{count} {name}' for name, count in circuit.count_ops().items())}",
        )
    return Listing("The circuit", str(circuit.draw("text", fold=-1)))


def _point_parts(point: StoredPoint) -> list[Part]:
    from qcompile.compiler.cost import coupler_loads, modules_of
    from qcompile.report.chip_plots import chip_plot

    result, circuit, prepared = point.result, point.acquisition.circuit(), point.acquisition.prepared()
    costs = [cost_tables.cost_row("as written", result["written_cost"])]
    parts: list[Part] = [run_plots.learning_plot(point), run_plots.confusion_plot(point)]
    if prepared.device:
        costs.append(cost_tables.cost_row(f"on {prepared.device.name}", result["cost"]))
        parts.append(
            chip_plot(
                prepared.device.layout, prepared.placement or (), coupler_loads(prepared.circuit), modules_of(circuit)
            )
        )
    return [*parts, Table("Gate costs", costs), _drawing(circuit)]


def _study_parts(record: Record) -> list[Part]:
    parts: list[Part] = []
    if "search" in record.manifest:
        return [run_plots.front_plot(record)]
    if len(record.points) > 1 and any("links" in result for result in record.results):
        from qcompile.report.sweep_plots import sweep_plots

        parts += sweep_plots(record)
    if sum(result.get("starts", 0) for result in record.results) > 1:
        from qcompile.report.oqmd_plots import oqmd_plots
        from qcompile.study.fit_study import fits_of, study_of

        fits = fits_of([record])
        parts += [*oqmd_plots(fits, record.points[0].data["classes"]), *statistics_tables(study_of(fits))]
    return parts


def run_page(record: Record, index: int | None = None) -> Page:
    """The details are those of point `index`, or else of the first that has a result."""
    summary, warnings = record.summary(), list(record.manifest["notes"])
    if record.state != "done":
        warnings.insert(
            0,
            f"This run is not finished ({record.state}): {len(record.points)} of {summary['points']} points "
            "have a result.",
        )
    parts: list[Part] = list(record_tables(record))
    downloads = filled([Table("All results", record.rows()), Table("All fits", record.rows(fits=True))])
    subtitle = (
        f"{summary['model']} on {summary['data']}, backend {summary['backend']}, begun "
        f"{summary['created'][:16].replace('T', ' ')} UTC"
    )
    if record.points:
        point = record.points[0] if index is None else record.point(index)
        shown = [Listing(f"Point {point.index}, in detail", describe(point.changes))] if summary["points"] > 1 else []
        parts += [*_study_parts(record), *shown, *_point_parts(point)]
        counts, classes = run_plots.confusion_counts(point)
        matrix = [
            {"true label": name} | {f"as {guess}": int(count) for guess, count in zip(classes, row, strict=True)}
            for name, row in zip(classes, counts, strict=True)
        ]
        downloads.append(Table("Confusion matrix", matrix))
        subtitle += ". " + ", ".join(f"{name} {version}" for name, version in point.analysis["versions"].items())
    parts.append(Listing("The command that repeats it", repeating_command(record.spec)))
    return Page(f"Run {record.id}: {Path(summary['data']).name}", subtitle, parts, warnings, downloads)


def comparison_page(comparison: dict[str, Any]) -> Page:
    names = " ".join(run["run"] for run in comparison["runs"])
    return Page(
        "Comparison", f"qrun compare {names}", [*run_plots.comparison_plots(comparison), *comparison_tables(comparison)]
    )


def placement_plot(compiled: "Compiled") -> Any:
    from qcompile.compiler.cost import coupler_loads, modules_of
    from qcompile.report.chip_plots import chip_plot

    return chip_plot(
        compiled.layout, compiled.placement, coupler_loads(compiled.circuit), modules_of(compiled.original)
    )


def compile_page(circuit: "QuantumCircuit", report: dict[str, Any], compilations: list["Compiled"]) -> Page:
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
    return Page(f"Gate costs of {circuit.name}", f"{circuit.num_qubits} qubits", parts)
