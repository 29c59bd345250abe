"""Decides what goes on the page of a run, a comparison or a compilation.

Plots that only some pages have are imported where they are needed, since they load slow libraries.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qcompile.report.comparison_plots import comparison_plots
from qcompile.report.comparison_tables import comparison_tables
from qcompile.report.cost_tables import compile_tables, cost_row
from qcompile.report.data_tables import data_tables
from qcompile.report.oqmd_tables import statistics_tables
from qcompile.report.page import Listing, Page, Part
from qcompile.report.plots import Plot
from qcompile.report.result_tables import record_tables
from qcompile.report.run_plots import confusion_counts, confusion_plot, front_plot, learning_plots
from qcompile.report.submit_command import submit_command
from qcompile.report.table import Table, minute_text, nonempty, setting_cells
from qcompile.runner.record import Record
from qcompile.runner.stored_point import StoredPoint

if TYPE_CHECKING:
    import networkx as nx
    from qiskit import QuantumCircuit

    from qcompile.compiler.compile import Compiled

_MOST_DRAWN_GATES = 400


def run_page(record: Record, index: int | None = None) -> Page:
    """Return the page of a stored run or search.

    It shows point number `index` in detail. Without one it chooses a point, and says why.
    """
    summary = record.summary()
    kind = "Search" if _is_search(record) else "Run"
    title = f"{kind} {record.id}: {Path(summary['data']).name}"
    subtitle = (
        f"{summary['model']} on {summary['data']}, backend {summary['backend']}, "
        f"begun {minute_text(summary['created'])} UTC"
    )
    parts: list[Part] = [*data_tables(record), *record_tables(record)]
    downloads = [Table("All results", record.rows()), Table("All fits", record.rows(fits=True))]

    if record.points:
        point, reason = _point_to_detail(record, index)
        parts += _overview_parts(record)
        if summary["points"] > 1:
            parts.append(_point_heading(record, point, reason))
        parts += _point_parts(point)
        downloads.append(_confusion_table(point))
        subtitle += f". {_versions_text(point)}"

    parts.append(_command_listing(record))
    return Page(title, subtitle, parts, _warnings(record), nonempty(downloads))


def _is_search(record: Record) -> bool:
    return "search" in record.manifest


def _warnings(record: Record) -> list[str]:
    warnings = []
    if record.state != "done":
        warnings.append(
            f"This run is not finished ({record.state}): "
            f"{len(record.points)} of {len(record.manifest['points'])} points have a result."
        )
    return [*warnings, *record.manifest["notes"]]


def _versions_text(point: StoredPoint) -> str:
    versions = point.analysis["versions"]
    return ", ".join(f"{package} {version}" for package, version in versions.items())


def _overview_parts(record: Record) -> list[Part]:
    """Return the plots and tables that set a run's points, or its many fits, side by side."""
    if _is_search(record):
        return [front_plot(record)]

    parts: list[Part] = []
    outside_the_study = [point for point in record.points if not point.kind.has_fit_study]
    if outside_the_study and len(record.points) > 1:
        from qcompile.report.sweep_plots import sweep_plots

        parts += sweep_plots(outside_the_study, list(record.swept_defaults))

    if record.studied_fit_count > 1:
        from qcompile.analysis.fit_study import CNOTS, CODE, fits_of, study_of
        from qcompile.report.oqmd_plots import oqmd_study_parts

        fits = fits_of(point for point in record.points if point.kind.has_fit_study)
        study = study_of(fits, by=(CNOTS, CODE))
        parts += oqmd_study_parts(fits, study, record.points[0].data["classes"])
        parts += statistics_tables(study)
    return parts


def _point_to_detail(record: Record, index: int | None) -> tuple[StoredPoint, str]:
    """Return the point to show in detail, and the reason for it. Test rows never choose."""
    if index is not None:
        return record.point(index), "This is the point that was asked for."
    if _is_search(record):
        return record.points[0], "This is the finalist that did best on validation rows."
    if all(point.starts for point in record.points):
        reason = (
            "This is the point with the lowest training loss; test rows play no part in the choice."
        )
        return min(record.points, key=_lowest_training_loss), reason
    reason = "This is the first point with a result, not the best: test rows never choose a model."
    return record.points[0], reason


def _lowest_training_loss(point: StoredPoint) -> float:
    return min(start["loss"] for start in point.starts)


def _point_heading(record: Record, point: StoredPoint, reason: str) -> Listing:
    settings = setting_cells(record.swept_defaults | point.changes)
    text = ", ".join(f"{key}={value}" for key, value in settings.items())
    note = f"{reason} For point K: qrun report {record.id}:K"
    return Listing(f"Point {point.index}, in detail", text, note)


def _point_parts(point: StoredPoint) -> list[Part]:
    """Return how one point trained and scored, its place on any chip, its costs and its circuit."""
    circuit = point.acquisition.circuit()
    prepared = point.acquisition.prepared()
    parts: list[Part] = [*learning_plots(point), confusion_plot(point)]
    cost_rows = [cost_row("as written", point.result["written_cost"])]
    if prepared.device:
        cost_rows.append(cost_row(f"on {prepared.device.name}", point.result["cost"]))
        placement = prepared.placement or ()
        parts.append(_circuit_on_chip(prepared.device.layout, placement, circuit, prepared.circuit))
    return [*parts, Table("Gate costs", cost_rows), _circuit_listing(circuit)]


def _confusion_table(point: StoredPoint) -> Table:
    counts, classes = confusion_counts(point)
    columns = [f"as {label}" for label in classes]
    rows = []
    for label, predicted in zip(classes, counts.tolist(), strict=True):
        cells = dict(zip(columns, predicted, strict=True))
        rows.append({"true label": label, **cells})
    return Table("Confusion matrix", rows)


def _command_listing(record: Record) -> Listing:
    command = submit_command(record.spec)
    if not _is_search(record):
        return Listing("The command that repeats it", command)
    note = (
        "It repeats their results on the test rows, as a sweep. "
        "It does not repeat the search that chose them."
    )
    return Listing("The command that refits the finalists", command, note)


def _circuit_listing(circuit: QuantumCircuit) -> Listing:
    if len(circuit) > _MOST_DRAWN_GATES:
        gates = ", ".join(f"{count} {name}" for name, count in circuit.count_ops().items())
        return Listing("The circuit", f"Too large to draw: {gates}")
    return Listing("The circuit", str(circuit.draw("text", fold=-1)))


def _circuit_on_chip(
    layout: nx.Graph,
    placement: Sequence[int],
    written: QuantumCircuit,
    compiled: QuantumCircuit,
) -> Plot:
    from qcompile.compiler.cost import coupler_loads, modules_of
    from qcompile.report.chip_plots import chip_plot

    return chip_plot(layout, placement, coupler_loads(compiled), modules_of(written))


def placement_plot(compiled: Compiled) -> Plot:
    """Plot where a compiled circuit lies on its chip, and the gates on each coupler."""
    return _circuit_on_chip(
        compiled.layout, compiled.placement, compiled.original, compiled.circuit
    )


def comparison_page(comparison: Mapping[str, Any]) -> Page:
    """Return the page of a comparison, as `qcompile.compare` returns it."""
    names = " ".join(run["run"] for run in comparison["runs"])
    parts: list[Part] = [*comparison_plots(comparison), *comparison_tables(comparison)]
    return Page("Comparison", f"qrun compare {names}", parts)


def compile_page(
    circuit: QuantumCircuit, report: Mapping[str, Any], compilations: list[Compiled]
) -> Page:
    """Return the page of a circuit's gate costs.

    Parameters
    ----------
    circuit : QuantumCircuit
        The circuit as it is written.
    report : mapping
        Its costs, as `qrun compile --json` prints them.
    compilations : list of Compiled
        The circuit compiled for each layout, if any was given.
    """
    from qcompile.report.chip_plots import gates_plot

    costs_table, *other_tables = compile_tables(report)
    parts: list[Part] = [costs_table]
    if compilations:
        parts.append(gates_plot(report["layouts"]))
    for compiled in compilations:
        # A circuit whose gates were only counted, by formula, has no place on the chip.
        if compiled.method != "formula":
            parts.append(placement_plot(compiled))
    parts += [*other_tables, _circuit_listing(circuit)]

    title = f"Gate costs of {circuit.name}"
    return Page(title, f"{circuit.num_qubits} qubits", parts, warnings=report.get("notes", []))
