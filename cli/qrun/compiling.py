"""The command that reports gate costs."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from qcompile.errors import InputError
from qcompile.report.file_names import is_stream
from qrun.display import showing_progress
from qrun.options import (
    draw_option,
    ending_in,
    html_option,
    json_option,
    output_file,
    refuse_overwriting,
    spec_options,
    store_option,
)
from qrun.output import print_csv, print_json, print_tables, say, write_file, write_page, write_plot


def _for_layout(path: Path, layout: str, several: bool) -> Path:
    return (
        path.with_stem(f"{path.stem}-{re.sub(r'[^A-Za-z0-9]+', '-', layout)}") if several else path
    )


@click.command("compile")
@spec_options
@click.option("--effort", type=click.Choice(["quick", "thorough"]), help="[default: quick]")
@click.option(
    "--basis",
    metavar="GATES",
    help="Such as cx, ecr, or rzz for fractional gates. [default: the layout's]",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print the costs as CSV.")
@click.option(
    "--output",
    "-o",
    type=output_file,
    callback=ending_in(".qpy", ".qasm", ".qasm3"),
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

    The circuit is a spec's, or a .qpy or .qasm file. With several layouts, each one's name is added to those of
    --output and --draw.

    \b
    Example:
      qrun compile --layout line:10 --layout grid:4x5 --layout fez
    """
    refuse_overwriting(output, spec_file)
    with showing_progress():
        from qcompile.compiler.cost import cost_of
        from qcompile.report.cost_tables import compile_tables
        from qcompile.runner.compiling import circuit_bytes, compile_spec
        from qcompile.store.files import Store

        circuit, extras, compilations = compile_spec(
            spec_file, overrides | ({"run.effort": effort} if effort else {}), basis, Store(store)
        )
        if draw and not compilations:
            raise InputError("--draw shows a circuit on a chip: give a --layout")
        for path in output, draw:
            if path and len(compilations) > 1 and is_stream(path):
                raise InputError(
                    f"each layout gets a file of its own, and {path} is a pipe or device: give one layout"
                )
        for compiled in compilations:
            if output:
                write_file(
                    _for_layout(output, compiled.layout.name, len(compilations) > 1),
                    circuit_bytes(compiled.circuit, output.suffix),
                )
            if draw:
                from qcompile.report.pages import placement_plot

                write_plot(
                    placement_plot(compiled),
                    _for_layout(draw, compiled.layout.name, len(compilations) > 1),
                )
        if output and not compilations:
            write_file(output, circuit_bytes(circuit, output.suffix))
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
    elif as_csv:
        from qcompile.report.cost_tables import cost_rows_with_causes

        for note in report.get("notes", ()):
            click.echo(f"Note: {note}", err=True)
        print_csv(cost_rows_with_causes(report))
    else:
        for note in report.get("notes", ()):
            say(f"Note: {note}")
        print_tables(compile_tables(report))
