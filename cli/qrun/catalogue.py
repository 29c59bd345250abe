"""Commands that say what is available."""

from pathlib import Path

import click

from qcompile.errors import InputError
from qrun import completion
from qrun.display import showing_progress
from qrun.options import draw_option, json_option
from qrun.output import print_json, print_tables, write_plot


def _print_catalogue(name: str, forms: dict[str, str], as_json: bool) -> None:
    from qcompile.layouts.devices import device_names
    from qcompile.report.tables import Table

    rows = [{"name": form, "description": description} for form, description in forms.items()]
    if as_json:
        print_json({name: rows, "devices": device_names()})
    else:
        print_tables(
            [
                Table(
                    name, rows, "\n" + click.wrap_text(f"Devices: {', '.join(device_names())}", 100)
                )
            ],
            titled=False,
        )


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
    from qcompile.layouts.families import FORMS
    from qcompile.layouts.graph import describe
    from qcompile.layouts.load import load_layout
    from qcompile.report.tables import Table, figure

    if draw and len(names) != 1:
        raise InputError("--draw takes one layout, as in qrun layouts grid:4x5 --draw chip.png")
    if not names:
        others = {
            "DEVICE": "An IBM device, with its error rates",
            "FILE": "An edge list, or a .json or .graphml file",
        }
        _print_catalogue("layouts", dict(FORMS.values()) | others, as_json)
        return
    with showing_progress():
        graphs = [load_layout(name) for name in names]
        if draw:
            from qcompile.report.chip_plots import chip_plot

            write_plot(chip_plot(graphs[0]), draw)
    described = list(map(describe, graphs))
    if as_json:
        print_json({"layouts": described})
        return
    rows = [
        {
            key.replace("_", " "): figure(value) if "error" in key else value
            for key, value in facts.items()
        }
        | {"basis": " ".join(facts["basis"])}
        for facts in described
    ]
    print_tables([Table("Layouts", rows)], titled=False)
