"""The commands that say which backends and layouts there are."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from qcompile.errors import InputError
from qrun import completion
from qrun.display import showing_progress
from qrun.options import draw_option, json_option
from qrun.output import print_json, print_tables, write_plot

_DEVICE_LIST_WIDTH = 100


@click.command()
@json_option
def backends(as_json: bool) -> None:
    """List the backends.

    \b
    Example:
      qrun backends
    """
    from qcompile.backends.names import FORMS

    _print_catalogue("backends", FORMS, as_json)


@click.command()
@click.argument("names", metavar="[LAYOUT]...", nargs=-1, shell_complete=completion.layouts)
@draw_option
@json_option
def layouts(names: tuple[str, ...], draw: Path | None, as_json: bool) -> None:
    """List the layouts, or describe and draw some.

    \b
    Example:
      qrun layouts fez --draw fez.png
    """
    from qcompile.layouts.graph import describe
    from qcompile.layouts.load import load_layout

    if draw and len(names) != 1:
        raise InputError("--draw takes one layout, as in qrun layouts grid:4x5 --draw chip.png")
    if not names:
        _print_catalogue("layouts", _layout_forms(), as_json)
        return

    with showing_progress():
        graphs = [load_layout(name) for name in names]
        if draw:
            from qcompile.report.chip_plots import chip_plot

            write_plot(chip_plot(graphs[0]), draw)
    descriptions = [describe(graph) for graph in graphs]
    if as_json:
        print_json({"layouts": descriptions})
    else:
        _print_layouts(descriptions)


def _layout_forms() -> dict[str, str]:
    """Return each way to name a layout, with its description."""
    from qcompile.layouts.families import FORMS

    forms = dict(FORMS.values())
    forms["DEVICE"] = "An IBM device, with its error rates"
    forms["FILE"] = "An edge list, or a .json or .graphml file"
    return forms


def _print_catalogue(title: str, forms: Mapping[str, str], as_json: bool) -> None:
    """Print each form that a name can take with its description, and then the devices."""
    from qcompile.layouts.devices import device_names
    from qcompile.report.table import Table

    rows = [{"name": form, "description": description} for form, description in forms.items()]
    if as_json:
        print_json({title: rows, "devices": device_names()})
        return
    devices = click.wrap_text(f"Devices: {', '.join(device_names())}", _DEVICE_LIST_WIDTH)
    print_tables([Table(title, rows, note=f"\n{devices}")], titled=False)


def _print_layouts(descriptions: Sequence[Mapping[str, Any]]) -> None:
    from qcompile.report.table import Table, three_figures

    rows = []
    for description in descriptions:
        row = {}
        for key, value in description.items():
            column = key.replace("_", " ")
            row[column] = three_figures(value) if "error" in key else value
        row["basis"] = " ".join(description["basis"])
        rows.append(row)
    print_tables([Table("Layouts", rows)], titled=False)
