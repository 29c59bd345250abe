"""The command that reports gate costs."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcompile.errors import InputError
from qcompile.report.file_names import is_stream
from qrun.display import showing_progress
from qrun.options import (
    draw_option,
    format_by_suffix_option,
    html_option,
    json_option,
    refuse_overwriting,
    spec_options,
    store_option,
)
from qrun.output import (
    print_csv,
    print_json,
    print_notes,
    print_tables,
    write_file,
    write_page,
    write_plot,
)

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qcompile.compiler.compile import Compiled


@click.command("compile")
@spec_options
@click.option("--effort", type=click.Choice(["quick", "thorough"]), help="[default: quick]")
@click.option(
    "--basis",
    metavar="GATES",
    help="Such as cx, ecr, or rzz for fractional gates. [default: the layout's]",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print the costs as CSV.")
@format_by_suffix_option(
    "--output",
    "-o",
    suffixes=(".qpy", ".qasm", ".qasm3"),
    help="Export as QPY or OpenQASM 3.",
)
@draw_option
@html_option
@store_option
@json_option
def compile_command(
    spec_file: Path | None,
    overrides: dict[str, Any],
    effort: str | None,
    basis: str | None,
    as_csv: bool,
    output: Path | None,
    draw: Path | None,
    html: Path | None,
    store: Path | None,
    as_json: bool,
) -> None:
    """Report the gate costs of a circuit on one layout or several.

    The circuit is a spec's, or a .qpy or .qasm file. With several layouts, each one's name is added
    to those of --output and --draw.

    \b
    Example:
      qrun compile --layout line:10 --layout grid:4x5 --layout fez
    """
    refuse_overwriting(output, spec_file)
    if effort:
        overrides = overrides | {"run.effort": effort}

    with showing_progress():
        from qcompile.compiler.cost import cost_of
        from qcompile.runner.compiling import compile_spec
        from qcompile.store.files import Store

        circuit, extras, compilations = compile_spec(spec_file, overrides, basis, Store(store))
        _check_outputs(len(compilations), output, draw)
        _write_outputs(circuit, compilations, output, draw)
        report = {
            "written": asdict(cost_of(circuit)),
            "layouts": [compiled.summary() for compiled in compilations],
            **extras,
        }
        if html:
            from qcompile.report.pages import compile_page

            write_page(compile_page(circuit, report, compilations), html)

    if as_json:
        print_json(report)
    else:
        _print_costs(report, as_csv)


def _check_outputs(layout_count: int, output: Path | None, draw: Path | None) -> None:
    """Refuse an --output or a --draw that does not suit the number of layouts."""
    if draw and layout_count == 0:
        raise InputError("--draw shows a circuit on a chip: give a --layout")
    for path in (output, draw):
        if path and layout_count > 1 and is_stream(path):
            raise InputError(
                f"each layout gets a file of its own, and {path} is a pipe or device: "
                "give one layout"
            )


def _write_outputs(
    circuit: QuantumCircuit,
    compilations: list[Compiled],
    output: Path | None,
    draw: Path | None,
) -> None:
    """Write each layout's circuit and picture or, with no layout, the circuit as it is written."""
    from qcompile.circuits.files import circuit_bytes

    def path_for(compiled: Compiled, path: Path) -> Path:
        if len(compilations) == 1:
            return path
        layout_name = re.sub("[^A-Za-z0-9]+", "-", compiled.layout.name)
        return path.with_stem(f"{path.stem}-{layout_name}")

    if output and not compilations:
        write_file(output, circuit_bytes(circuit, output.suffix))
    for compiled in compilations:
        if output:
            write_file(path_for(compiled, output), circuit_bytes(compiled.circuit, output.suffix))
        if draw:
            from qcompile.report.pages import placement_plot

            write_plot(placement_plot(compiled), path_for(compiled, draw))


def _print_costs(report: Mapping[str, Any], as_csv: bool) -> None:
    from qcompile.report.cost_tables import compile_tables, cost_rows_with_causes

    print_notes(report.get("notes", ()), on_stderr=as_csv)
    if as_csv:
        print_csv(cost_rows_with_causes(report))
    else:
        print_tables(compile_tables(report))
